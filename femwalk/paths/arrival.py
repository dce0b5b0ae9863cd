"""How many walkers are left by each time, and which walls have taken the others."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from femwalk.checks import ByName
from femwalk.fem.assembly import DiscreteProblem
from femwalk.fem.space.space import Source
from femwalk.limits import require_memory
from femwalk.markov.timing import check_resolution
from femwalk.numerics.linear.system import System
from femwalk.numerics.time.integrator import Integrator
from femwalk.paths.hitting import Passage, as_target, fates

# A source with less than this weight on the nodes where walkers go on has stopped already.
STOPPED = 1e-9


def survival(
    discrete: DiscreteProblem, source: Source, times: np.ndarray, target: Any, tol: float
) -> np.ndarray:
    """See `Walk.survival`."""
    points, loads = _started(discrete, source, times)
    system, rest, tests = discrete.system, discrete.free, []
    if target is not None:
        found = as_target(discrete.mesh, target, "the target")
        passage, tests = Passage(discrete, [found]), found.tests
        system, rest = passage.system, passage.rest
    left = _remaining(system, loads[:, rest], np.ones((1, len(rest))), times, tol)[0]
    if points is not None:  # a point within a cell of a wall or a target is not partly in it
        left[:, times.reshape(-1) == 0] = loads[:, rest].sum(axis=1)[:, None] > STOPPED
        for test in tests:
            left[test(np.atleast_2d(points))] = 0
    return _shaped(left, points, times)


def absorbed(
    discrete: DiscreteProblem, source: Source, times: np.ndarray, tol: float
) -> dict[str, np.ndarray]:
    """See `Walk.absorbed`."""
    points, loads = _started(discrete, source, times)
    chances, free = fates(discrete), discrete.free
    values = np.array(list(chances.values()))
    later = _remaining(discrete.system, loads[:, free], values[:, free], times, tol)
    shares = np.clip((loads @ values.T).T[..., None] - later, 0, 1)
    if points is not None:
        shares[..., times.reshape(-1) == 0] *= loads[:, free].sum(axis=1)[:, None] <= STOPPED
    return ByName(zip(chances, (_shaped(each, points, times) for each in shares), strict=True))


def _started(
    discrete: DiscreteProblem, source: Source, times: np.ndarray
) -> tuple[np.ndarray | None, sp.csr_array]:
    """The source if it is points, and its loads."""
    loads = discrete.space.source_loads(source)
    if not isinstance(source, np.ndarray):
        return None, loads
    check_resolution(discrete, loads, np.atleast_2d(source), times[times > 0].min(initial=np.inf))
    return source, loads


def _shaped(values: np.ndarray, points: np.ndarray | None, times: np.ndarray) -> np.ndarray:
    """`(S, T)` values, without the axes that the arguments did not have."""
    return values.reshape((*(() if points is None else points.shape[:-1]), *times.shape))[()]


def _remaining(
    system: System, loads: sp.csr_array, values: np.ndarray, times: np.ndarray, tol: float
) -> np.ndarray:
    """The sum of each row of `values` over the walkers that are left: `(rows, loads, times)`.

    The kernel is symmetric, so it is the values that are spread, whatever the number of loads.
    """
    times, integrator = times.reshape(-1), Integrator(tol=tol)
    what = f"{loads.shape[0]:,} sources at {len(times):,} times"
    require_memory(24.0 * len(values) * loads.shape[0] * len(times), what, "Take fewer at once.")
    found = np.zeros((len(values), loads.shape[0], len(times)))
    if not values.any():
        return found
    starts = system.mass.apply(values)
    ends = np.broadcast_to(system.equilibrium(starts), values.shape)
    for moment, fields in ((0, values), (np.inf, ends)):
        found[..., times == moment] = (loads @ fields.T).T[..., None]
    running = np.flatnonzero((times > 0) & (times < np.inf))
    running = running[np.argsort(times[running])]
    blocks = integrator.blocks(system, sp.csr_array(starts), times[running])
    for when, which, states, _ in blocks:
        for column, fields in zip(running[when], states, strict=True):
            found[which, :, column] = (loads @ fields.T).T
    return np.clip(found, 0, 1)
