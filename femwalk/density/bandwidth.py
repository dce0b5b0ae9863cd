"""Smoothing samples by diffusion on the mesh, as far as cross-validation says."""

from collections.abc import Callable
from functools import partial

import numpy as np
import scipy.sparse as sp

from femwalk.density.folds import Folds
from femwalk.errors import ResolutionWarning, progress, stage, warn
from femwalk.fem.assembly import DiscreteProblem
from femwalk.fem.problem.medium import FLOOR, ONE, Given, GivenMedium
from femwalk.fem.problem.problem import Problem
from femwalk.fem.solving import solve
from femwalk.fem.space.space import Space
from femwalk.numerics.parallel.threads import mapped
from femwalk.numerics.quadrature import quantile
from femwalk.numerics.time.integrator import Integrator

# Below this share of the cell size, the mesh and not the bandwidth sets the spread.
FINEST = 0.5
# One of so many cells would be about the same on any finer mesh.
AMPLE = 2.0
# Twice as much smoothing costs a cluster this much log-likelihood along each axis, if the least
# adds about half to its variance.
BLUR = 0.04
# Times are tried in doublings, this many to a factorisation.
BATCH = 7
# The pilot's bandwidths that are tried, in turn, as multiples of the best fixed one.
PILOTS = (1.0, 2.0, 4.0, 8.0)
# Folds that are solved at once. Each holds a factor in memory.
THREADS = 2
TRIAL = Integrator(tol=1e-4)


def estimate(
    folds: Folds, bandwidth: float | None, adaptive: bool, coarse: Folds | None = None
) -> tuple[np.ndarray, dict]:
    """The density at the nodes, and the settings behind it.

    Those are chosen on the same folds on a `coarse` mesh, if that is fine enough.
    """
    mesh, load = folds.mesh, folds.loads.sum(axis=0)
    walk, pilot = uniform_walk(folds.space), None
    size = _size(walk, load)
    if bandwidth is not None:
        if bandwidth < FINEST * size:
            length = mesh.frame.length(bandwidth)
            warn(
                f"a bandwidth of {length} is finer than the cells, so the mesh sets the spread. "
                f"It needs a mesh size of {length} or less.",
                ResolutionWarning,
            )
        time = min(bandwidth, 1e6 * size) ** 2 / 2
    elif len(folds.numbers) < 2:  # all in one place: nothing can be held out
        time = max(mesh.measure ** (1 / mesh.dim) / 10, size) ** 2 / 2
    else:
        with stage("Choosing the bandwidth"):
            pilot, time = _chosen(folds, walk, adaptive, coarse)
    with stage("Smoothing the samples"):
        if pilot is not None:
            walk = _slowed_by(folds.space, smoothed(walk, load, pilot))
        values = smoothed(walk, load, time)
    settings = {
        # However long a walk goes on, it ends on its pilot, and so spreads no further than that.
        "bandwidth": bandwidth or float(np.sqrt(2 * min(time, pilot or time))),
        "pilot_bandwidth": pilot and float(np.sqrt(2 * pilot)),
    }
    return values, settings


def _size(walk: DiscreteProblem, load: np.ndarray) -> float:
    """That of the cells round a typical sample."""
    return float(np.sqrt(quantile(walk.crossing_times, load)))


def _chosen(
    folds: Folds, fine: DiscreteProblem, adaptive: bool, coarse: Folds | None
) -> tuple[float | None, float]:
    """The pilot's time, if there is to be one, and the walk's."""
    for own in filter(None, (coarse, folds)):
        walk, load = fine if own is folds else uniform_walk(own.space), own.loads.sum(axis=0)
        size = _size(walk, load)
        least = (FINEST * size) ** 2 / 2
        time, score = _best_time(own, partial(_spread, walk, own.training), least)
        if 2 * time > (AMPLE * size) ** 2:
            break
    if time <= least and _blurred(walk, load, least):
        warn(
            "the samples cluster more tightly than the cells round them, which are "
            f"{folds.mesh.frame.length(size)} wide, so the mesh sets the spread. Give a bandwidth, "
            "or use smaller cells there, as Walk(domain, samples).mesh has.",
            ResolutionWarning,
        )
    return _best_pilot(own, walk, time, score) if adaptive else (None, time)


def _spread(walk: DiscreteProblem, loads: sp.csr_array, times: np.ndarray) -> np.ndarray:
    return solve(walk, loads, times, TRIAL).phi


def _blurred(walk: DiscreteProblem, load: np.ndarray, time: float) -> bool:
    """Whether the samples of a `load` have detail that even smoothing for this `time` loses."""
    finest, wider = (smoothed(walk, load, each)[load > 0] for each in (time, 2 * time))
    return bool(np.average(np.log(finest / wider), weights=load[load > 0]) > BLUR * walk.mesh.dim)


def _slowed_by(space: Space, pilot: np.ndarray) -> DiscreteProblem:
    """The eq. 17 walk under a pilot density at the nodes, with D = 1 where that is typical."""
    density = space.at_corners(np.maximum(pilot, 0)).mean(axis=1)
    density /= quantile(density, density * space.mesh.volumes)
    return uniform_walk(space, np.maximum(density, FLOOR) ** (2 / space.mesh.dim))


def _best_pilot(
    folds: Folds, uniform: DiscreteProblem, fixed: float, score: float
) -> tuple[float | None, float]:
    """The pilot's time and the walk's; None and `fixed`, if no pilot beats that time's `score`.

    Each fold has a pilot of its own, from the other folds. One that had seen the held-out points
    would make the longest time look best, since the walk ends on its pilot.
    """
    previous = -np.inf
    best: tuple[float, float | None, float] = (score, None, fixed)
    times = fixed * np.square(PILOTS)
    pilots = solve(uniform, folds.training, times, TRIAL).phi
    for number, pilot_time in enumerate(times.tolist()):
        progress("Choosing the bandwidth", number / len(times))

        def densities(times: np.ndarray, number: int = number) -> np.ndarray:
            def of_fold(row: int) -> np.ndarray:
                walk = _slowed_by(folds.space, pilots[row, number])
                phi = solve(walk, folds.training[[row]], times, TRIAL).phi[0]
                return phi * walk.mass.totals / folds.space.weights

            return np.array(list(mapped(of_fold, range(len(pilots)), THREADS)))

        time, score = _best_time(folds, densities, fixed / 4, patience=1)
        if score > best[0]:
            best = (score, pilot_time, time)
        if score < previous:
            break
        previous = score
    return best[1:]


def _best_time(
    folds: Folds, densities: Callable[[np.ndarray], np.ndarray], first: float, patience: int = 3
) -> tuple[float, float]:
    """The time from `first` on under which each fold is likeliest given the others, and its score.

    The search ends once `patience` later times have scored less, or the domain is mixed.
    """
    mixed, scores = 2 * folds.mesh.measure ** (2 / folds.mesh.dim), np.empty(0)
    while True:
        times = first * 2.0 ** np.arange(len(scores), len(scores) + BATCH)
        scores = np.r_[scores, folds.score(densities(times))]
        best = int(scores.argmax())
        if best < len(scores) - patience or times[-1] > mixed:
            break
    shift = 0.0
    if 0 < best < len(scores) - 1:  # the top of the parabola through three scores
        before, here, after = scores[best - 1 : best + 2]
        shift = (after - before) / (2 * (2 * here - before - after))
    return float(first * 2 ** (best + shift)), float(scores[best])


def uniform_walk(space: Space, capacity: np.ndarray | None = None) -> DiscreteProblem:
    """The walk with κ = 1. With no `capacity`, it spreads a point by √(2t) along each axis."""
    given = ONE if capacity is None else Given.in_cells(space.front, capacity)
    return DiscreteProblem(Problem(space.front, GivenMedium("smoothing", given, ONE)), space)


def smoothed(walk: DiscreteProblem, load: np.ndarray, time: float) -> np.ndarray:
    """The density at the nodes of the mass in `load`, after it has walked for `time`."""
    phi = solve(walk, sp.csr_array(load[None]), np.array([time]), Integrator(tol=1e-8)).phi[0, 0]
    # The solver's noise below zero goes, and each piece keeps the mass that it was given.
    piece, masses = walk.system.piece, np.maximum(phi, 0) * walk.mass.totals
    held = np.bincount(piece, masses)
    masses *= (np.bincount(piece, load) / np.where(held > 0, held, 1))[piece]
    return masses / walk.space.weights
