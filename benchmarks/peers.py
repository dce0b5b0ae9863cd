"""femwalk beside its peers: python benchmarks/peers.py [WORD ...], after `make bench` has run once.

Words pick the jobs with those in their names, and SKIP=recipe,ngsolve leaves peers out.
docs/benchmarks.md has the method.
"""

import json
import os
import subprocess
import sys
from functools import cache
from itertools import count
from operator import itemgetter
from pathlib import Path

import numpy as np
import rslab
import scipy.sparse as sp
from contest import heat
from scipy.sparse.linalg import LinearOperator, eigsh
from scipy.spatial import KDTree
from scipy.stats import spearmanr
from sklearn.datasets import make_swiss_roll

import femwalk as fw
from femwalk.front import unwrap

HERE = Path(__file__).parent
WORK = HERE.parent / ".bench"
SIZES, CONTRAST, RADIUS = {2: 0.0034, 3: 0.0303}, 200.0, 0.3
CONTOUR_POINTS = 20
# BLAS threads can get in a solver's way, so a peer that is done this soon also runs with one.
SECOND_CHANCE = 15
# A machine's speed drifts, so those that are done this soon take so many turns.
QUICK, TURNS = 5, 3
SECONDS = itemgetter("seconds")
SKIPPED = os.getenv("SKIP", "").split(",")


@cache
def medium(dim):
    mesh = fw.Domain.box([0] * dim, [1] * dim).mesh(SIZES[dim])
    slow = np.linalg.norm(mesh.points[mesh.cells].mean(axis=1) - 0.5, axis=1) < RADIUS
    job = {"points": mesh.points, "cells": mesh.cells, "capacity": np.where(slow, CONTRAST, 1.0)}
    return mesh, job, *heat.assemble(job)


def converged(mass, stiffness, loads, time):
    """The inverse Laplace transform, along the parabola of Weideman and Trefethen (2007)."""
    angles = np.pi * np.arange(1, CONTOUR_POINTS, 2) / CONTOUR_POINTS
    places = CONTOUR_POINTS * (0.1309 - 0.1194 * angles**2 + 0.25j * angles)
    slopes = -0.2388 * angles + 0.25j
    total = 0
    for place, slope in zip(places, slopes, strict=True):
        factor = rslab.ldlt(sp.diags(place * mass) + time * stiffness)
        total += (2 * np.exp(place) * slope * factor.solve_many(loads + 0j)).imag
    return total.T


def worst_error(found, exact, mass):
    """The largest relative error of any source, in the M norm or the max norm."""
    errors = found - exact
    in_max = np.abs(errors).max(axis=1) / exact.max(axis=1)
    return max(in_max.max(), np.sqrt((errors**2 @ mass) / (exact**2 @ mass)).max())


def fewest_steps(mass, stiffness, loads, time, exact):
    """The steps, and the damped ones among them, with which Crank–Nicolson passes soonest."""
    best, worst = (np.inf, 0, 0), slice(8)  # a few sources rule most choices out
    for steps in count(16):
        if steps + 1 >= best[0]:
            return best[1:]
        solve = rslab.ldlt(sp.diags(mass) + time / steps / 2 * stiffness).solve_many
        for damped in (2, 3):
            for rows in (worst, slice(None)) if steps + damped < best[0] else ():
                found = heat.crank_nicolson(solve, mass, loads[:, rows], steps, damped)
                if worst_error(found, exact[rows], mass) > heat.TOL:
                    if rows is not worst:
                        worst = np.argsort(np.abs(found - exact).max(axis=1) / exact.max(axis=1))[
                            -8:
                        ]
                    break
            else:
                best = min(best, (steps + damped, steps, damped))


def walks(dim, sources, spread=0.15, within=0.45):
    """Sources at random, each coordinate `within` so much of the middle."""
    mesh, job, mass, stiffness = medium(dim)
    points = 0.5 + np.random.default_rng(0).uniform(-within, within, (sources, dim))
    place, time = unwrap(mesh).locator.locate(points), spread**2 / 2 * CONTRAST
    loads = place.matrix(len(mass)).T.toarray()
    known = WORK / f"{len(mass)}-{sources}-{spread}-{within}.npz"
    if not known.exists():
        exact = converged(mass, stiffness, loads, time)
        np.savez(known, exact=exact, steps=fewest_steps(mass, stiffness, loads, time, exact))
    exact, (steps, damped) = np.load(known).values()
    job = job | {"sources": points, "time": time, "nodes": place.nodes, "weights": place.weights}
    print(f"{mesh}; Crank–Nicolson takes {steps} steps, {damped} of them damped")
    job |= {"steps": steps, "damped": damped}
    return "heat", job, lambda found: worst_error(found, exact, mass), ["recipe", "ngsolve", "lapy"]


def modes(dim):
    _, job, mass, stiffness = medium(dim)
    solve = rslab.ldlt(stiffness + heat.SHIFT * sp.diags(mass)).solve
    inverse = LinearOperator(stiffness.shape, solve, dtype=float)
    rates, exact = eigsh(stiffness, heat.MODES + 10, sp.diags(mass), -heat.SHIFT, OPinv=inverse)

    def error(found):
        """Of the rates, and of each mode from the span of the true ones within 5% of its rate."""
        found = found[np.argsort(found[:, 0])]
        near = np.abs(found[:, :1] - rates) < 0.05 * np.maximum(rates, rates[1])
        rest = found[:, 1:] - (near * ((found[:, 1:] * mass) @ exact)) @ exact.T
        misses = np.abs(found[1:, 0] / rates[1 : heat.MODES] - 1)
        return max(misses.max(), np.sqrt(rest**2 @ mass).max())

    return "heat", job, error, ["recipe", "ngsolve", "lapy"]


def roll(size):
    points, along = make_swiss_roll(size, random_state=0)
    job = {"points": points, "reach": np.median(KDTree(points).query(points, [12])[0])}
    peers = ["sklearn_arpack", "sklearn_amg"] + ["pydiffmap", "datafold"] * (size <= 20_000)
    # The methods differ, so each has only to unroll the sheet, to a rank correlation of 0.99.
    return "maps", job, lambda found: (1 - abs(spearmanr(found[:, 0].real, along)[0])) / 10, peers


JOBS = {
    "2D, 1 source": lambda: walks(2, 1, within=0.05),
    "2D, 64 sources": lambda: walks(2, 64),
    "3D, 1 source": lambda: walks(3, 1, within=0.05),
    "3D, 64 sources": lambda: walks(3, 64),
    "2D, 50 eigenpairs": lambda: modes(2),
    "3D, 50 eigenpairs": lambda: modes(3),
    "2D, spread 1%, in the slow part": lambda: walks(2, 64, 0.01, within=RADIUS / np.sqrt(2)),
    "2D, spread 1%, anywhere": lambda: walks(2, 64, 0.01),
    "map, 20k": lambda: roll(20_000),
    "map, 100k": lambda: roll(100_000),
}


def entered(command, variables):
    output = subprocess.check_output(command, text=True, env=os.environ | variables)
    return json.loads(output.splitlines()[-1])


def timed(module, name, error):
    home = "datafold" if name == "datafold" else "peers"
    python = sys.executable if name == "femwalk" else WORK / home / "bin" / "python"
    files = WORK / "job.npz", WORK / "answer.npy"
    command = [python, "-W", "ignore", HERE / "contest" / "entry.py", module, name, *files]
    result = entered(command, {})
    if name != "femwalk" and result["seconds"] < SECOND_CHANCE:
        result = min(result, entered(command, {"OPENBLAS_NUM_THREADS": "1"}), key=SECONDS)
    return result | {"error": error(np.load(files[1]))}


def contest(module, job, error, peers):
    np.savez(WORK / "job.npz", **job)
    found = {name: [] for name in ["femwalk", *peers] if name not in SKIPPED}
    for _ in range(TURNS):
        for name, runs in found.items():
            if not runs or runs[0]["seconds"] < QUICK:
                runs.append(timed(module, name, error))
    ours = min(map(SECONDS, found["femwalk"]))
    for name, runs in found.items():
        best, megabytes = min(runs, key=SECONDS), np.median([each["MB"] for each in runs])
        missed = max(each["error"] for each in runs)
        print(
            f"  {name:15}{best['seconds']:7.2f} s{best['seconds'] / ours:6.1f}×"
            f"{megabytes:7.0f} MB  error {missed:.0e}{' FAILS' * (not missed <= heat.TOL)}"
            f"  {best['method']}"
        )


if __name__ == "__main__":
    for title, make in JOBS.items():
        if all(word in title for word in sys.argv[1:]):
            print(title)
            contest(*make())
