"""Times: checking them, choosing them, and whether the mesh resolves them."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from femwalk.checks import as_numbers, show
from femwalk.errors import InputError, ResolutionWarning, warn
from femwalk.fem.assembly import DiscreteProblem
from femwalk.fem.fitting.layout import Features
from femwalk.geometry.meshing.sizing import DEFAULT_NODES, EDGE_PER_SIZE
from femwalk.numerics.eigen.slowest import relaxation_time

# In units of h²/D. Before this the spread is under two cells, the error of the peak is about 5%,
# and on tetrahedra the field dips below zero.
RESOLVED = 2.0
# The default times run from a spread of three cells …
LADDER_START = 4.5
# … or, on a very fine mesh, of this share of the domain, which is the least that a picture shows, …
SMALLEST_SPREAD = 0.018
# … to this many relaxation times, when the slowest mode has 5% of its size left.
LADDER_END = 3.0
LADDER_STEPS = 6
# With nodes a spread apart, cells of any order leave up to this error in a bell.
BELL_ERROR = 0.7
# The mixing time hardly depends on the source, so a few stand for all.
TRIAL_SOURCES = 8


def as_times(given: Any, *, closed: bool = False) -> np.ndarray:
    """One positive time, with no axis, or several. If `closed`, 0 and infinity are times too."""
    times = as_numbers(given, "t")
    if times.ndim > 1 or not times.size:
        raise InputError(f"t must be one time or a list of times; got shape {times.shape}.")
    bad = ~((times >= np.finfo(float).tiny) & (times < np.inf))
    if closed:
        bad &= (times != 0) & (times != np.inf)
    if bad.any():
        allowed = "0, positive or inf" if closed else "positive and finite"
        raise InputError(f"t must be {allowed}; got {times[bad][0]:g}.")
    return times


def round_sources(loads: sp.csr_array, values: np.ndarray) -> np.ndarray:
    """The mean of some `values` at nodes round each source, whose load may be partly negative."""
    return abs(loads) @ values / abs(loads).sum(axis=1)


def spots_at(discrete: DiscreteProblem, points: np.ndarray, time: float) -> Features:
    """What cells need to show the spread from `points` by `time`, if they are to be refined."""
    if (accuracy := discrete.problem.accuracy) is None or not np.isfinite(time):
        return Features()
    mesh, loads = discrete.mesh, discrete.space.linear.source_loads(points)
    paces = mesh.at_nodes(mesh.plain_sizes) / np.sqrt(discrete.crossing_times)
    order, spreads = discrete.space.order, np.sqrt(2 * time) * (loads @ paces) / mesh.chart.length
    sizes = order * spreads * min(accuracy / BELL_ERROR, 1) ** (1 / (order + 1))
    return Features(points, sizes)


def default_times(discrete: DiscreteProblem, loads: sp.csr_array) -> np.ndarray:
    """Round times in equal ratios, from just resolved at every source to nearly mixed."""
    mesh = discrete.mesh
    sizes = round_sources(loads, mesh.at_nodes(mesh.plain_sizes))
    finer = 1.0  # cells that are still to be refined do not set the times
    if discrete.problem.accuracy is not None:
        finer = min(discrete.space.size / DEFAULT_NODES[mesh.dim], 1) ** (2 / mesh.dim)
    least = (SMALLEST_SPREAD * mesh.chart.length / sizes) ** 2 / 2
    steps = np.clip(least, LADDER_START * finer, 200)
    first = (steps * round_sources(loads, discrete.crossing_times)).max()
    trial = discrete.restricted(loads[:: -(-loads.shape[0] // TRIAL_SOURCES)]).toarray()
    if discrete.system.symmetric:
        last = max(LADDER_END * relaxation_time(discrete.system, trial), 4 * first)
    else:  # until the current has carried walkers across, or they have spread as far
        speeds = np.linalg.norm(discrete.transport.velocity(), axis=2)
        speed = np.average(speeds, weights=discrete.transport.calculus.measure)
        spread = np.average(discrete.conductivity / discrete.capacity, weights=mesh.volumes)
        last = 1 / (
            speed / mesh.chart.length + np.pi**2 / LADDER_END * spread / mesh.chart.length**2
        )
        first = min(first, last / 8)
    return np.array([float(f"{time:.2g}") for time in np.geomspace(first, last, LADDER_STEPS)])


def check_resolution(
    discrete: DiscreteProblem, loads: sp.csr_array, points: np.ndarray, time: float
) -> None:
    """Warn if a walker from one of `points` has not crossed enough cells by `time`."""
    if not len(points) or discrete.transport.varying:
        return
    needed = RESOLVED * round_sources(loads, discrete.crossing_times)
    worst = int(needed.argmax())
    if time < needed[worst]:
        mesh = discrete.mesh
        size = round_sources(loads[[worst]], mesh.at_nodes(mesh.plain_sizes))[0]
        wanted = size / EDGE_PER_SIZE[mesh.dim] * np.sqrt(time) / np.sqrt(needed[worst])
        warn(
            f"t = {time:g} is too short for the cells round {show(points[worst])}, which are "
            f"{mesh.frame.length(size)} wide. It needs a mesh size of "
            f"{mesh.frame.length(0.9 * wanted)} there; this mesh resolves t from "
            f"{1.05 * needed[worst]:.2g}.",
            ResolutionWarning,
        )


def check_survivors(mass: np.ndarray, times: np.ndarray) -> None:
    """Warn of a time at which the `(S, T)` `mass` is not positive."""
    if (mass < 0).any():
        first = times[(mass < 0).any(axis=0)].min()
        warn(f"the mass at t = {first:g} is negative. Take more time_steps.")
    elif (mass == 0).any():
        warn(
            f"no walker is left at t = {times[(mass == 0).any(axis=0)].min():g}, so the fields are "
            "zero. The source is on an absorbing wall, or the time is very long."
        )
