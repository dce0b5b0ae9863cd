"""Times: checking them, choosing them, and whether the mesh resolves them."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from femwalk.checks import as_numbers, show
from femwalk.errors import InputError, ResolutionWarning, warn
from femwalk.fem.assembly import DiscreteProblem
from femwalk.geometry.meshing.sizing import EDGE_PER_SIZE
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


def default_times(discrete: DiscreteProblem, loads: sp.csr_array) -> np.ndarray:
    """Round times in equal ratios, from just resolved at every source to nearly mixed."""
    mesh = discrete.mesh
    sizes = loads @ mesh.at_nodes(mesh.plain_sizes)
    steps = np.clip((SMALLEST_SPREAD * mesh.chart.length / sizes) ** 2 / 2, LADDER_START, 200)
    first = (steps * (loads @ discrete.crossing_times)).max()
    trial = discrete.restricted(loads[:: -(-loads.shape[0] // TRIAL_SOURCES)]).toarray()
    last = max(LADDER_END * relaxation_time(discrete.system, trial), 4 * first)
    return np.array([float(f"{time:.2g}") for time in np.geomspace(first, last, LADDER_STEPS)])


def check_resolution(
    discrete: DiscreteProblem, loads: sp.csr_array, points: np.ndarray, time: float
) -> None:
    """Warn if a walker from one of `points` has not crossed enough cells by `time`."""
    if not len(points):
        return
    needed = RESOLVED * (loads @ discrete.crossing_times)
    worst = int(needed.argmax())
    if time < needed[worst]:
        mesh = discrete.mesh
        size = (loads[[worst]] @ mesh.at_nodes(mesh.plain_sizes))[0]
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
