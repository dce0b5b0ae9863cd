"""The jobs of `shapes.py`, their true answers, and a way to run one in a process of its own."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
from scipy.linalg import eigh_tridiagonal

import femwalk as fw

HERE = Path(__file__).parent
WORK = HERE.parents[1] / ".bench"
PEERS = WORK / "peers" / "bin" / "python"
PROBES = 4000
# For each public file: the spread as a share of the shape's length, and the size of cells, the
# first order and the last for its true answer.
FILES = {
    "lake_huron.geojson": (0.1, 0.025, 5, 6),
    "gorillas_boundary.geojson": (0.1, 60.0, 4, 5),
    "component8.step": (0.15, 3.0, 4, 5),
}


def inside(domain, count, seed=0, margin=0.0):
    """Random points of a domain, which keep a `margin` from its wall, as a share of its length."""
    low, high = domain.bounds
    points = np.random.default_rng(seed).uniform(low, high, (8 * count + 1000, len(low)))
    steps = margin * (high - low).max() * np.vstack([np.eye(len(low)), -np.eye(len(low))])
    return points[np.all([domain.contains(points + step) for step in steps], axis=0)][:count]


def radial(points, time, core=20.0, shells=8000):
    """φ from the centre of the unit ball, whose core has this capacity, by finite volumes."""
    dim, answers = points.shape[1], []
    for count in (shells // 2, shells):
        edges, sphere = np.linspace(0, 1, count + 1), 2 * np.pi * (dim - 1)
        radii = (edges[1:] + edges[:-1]) / 2
        mass = sphere * np.diff(edges**dim) / dim * np.where(radii < 0.5, core, 1)
        links = sphere * edges[1:-1] ** (dim - 1) * count
        matrix = (np.r_[links, 0] + np.r_[0, links]) / mass, -links / np.sqrt(mass[1:] * mass[:-1])
        rates, modes = eigh_tridiagonal(*matrix, select="v", select_range=(-1, 50 / time))
        modes /= np.sqrt(mass)[:, None]
        field = modes @ (np.exp(-np.where(rates < 1e-5, 0, rates) * time) * modes[0])
        answers.append(np.interp(np.linalg.norm(points, axis=1), radii, field))
    return (4 * answers[1] - answers[0]) / 3


def cored(dim):
    """The job of the cored ball, and its answer."""
    probes = inside(fw.Domain.ball(np.zeros(dim), 0.97), PROBES)
    job = {"shape": "cored", "geographic": False, "probes": probes, "time": 0.4}
    return job | {"sources": np.zeros((1, dim))}, radial(probes, 0.4)[None]


def ball():
    """The job of a plain ball, and its answer."""
    job = cored(3)[0] | {"shape": "ball", "time": 0.03}
    return job, radial(job["probes"], job["time"], 1.0)[None]


def from_file(folder, name, sources=1):
    """The job on a public file, and its answer by NGSolve on far finer cells, which is kept."""
    path, (spread, size, first, last) = Path(folder, name).resolve(), FILES[name]
    domain = fw.Domain.read(path)
    length = np.ptp(domain.bounds, axis=0).max() * (80 if domain.geographic else 1)
    job = {"shape": "file", "path": str(path), "geographic": domain.geographic}
    job |= {"probes": inside(domain, PROBES, margin=0.002), "time": (spread * length) ** 2 / 2}
    job["sources"] = inside(domain, sources, 1, 0.02)
    if name.startswith("gorillas"):
        nests = np.loadtxt(
            Path(folder, "gorillas_nests.csv"), delimiter=",", skiprows=1, usecols=(0, 1)
        )
        job |= {"nests": nests, "width": 150.0, "height": 0.3, "sources": nests[:sources]}
    if not (kept := WORK / f"{path.stem}-{sources}.npy").exists():
        finest = {"size": size, "first": first, "last": last, "accuracy": 1e-7}
        found, said = entered("ngsolve", job | finest, PEERS)
        print(f"the true answer on {name}: {said['method']}")
        np.save(kept, found)
    return job, np.load(kept)


def error(found, true):
    """The relative L2 error of the worst source."""
    return np.max(np.linalg.norm(found - true, axis=-1) / np.linalg.norm(true, axis=-1))


def entered(name, job, python=sys.executable, package="", module="shapes"):
    """A contender's answer, and what `entry.py` says of it. femwalk may be another `package`."""
    WORK.mkdir(exist_ok=True)
    np.savez(given := WORK / "shape.npz", **job)
    command = [python, HERE / "entry.py", module, name, given, answer := WORK / "answer.npy"]
    environment = os.environ | {"PYTHONPATH": str(package)}
    done = subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True)
    return np.load(answer), json.loads(done.stdout.splitlines()[-1])
