"""How many walkers are left by each time, and which walls have taken the others."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from femwalk.fem.operator import Operator
from femwalk.fem.passage import Passage, as_target, fates
from femwalk.numerics.linear.system import System
from femwalk.numerics.time.integrator import Integrator
from femwalk.walk.timing import as_times, check_resolution

# A source with less than this weight on the nodes where walkers go on has stopped already.
STOPPED = 1e-9


def survival(
    operator: Operator,
    points: np.ndarray | None,
    loads: sp.csr_array,
    t: Any,
    target: Any,
    tol: float,
) -> np.ndarray:
    """See `Walk.survival`. `points` are the sources as given, or None for a density."""
    times, system, rest, tests = (
        _times(operator, points, loads, t),
        operator.system,
        operator.free,
        [],
    )
    if target is not None:
        found = as_target(operator.mesh, target, "the target")
        passage, tests = Passage(operator, [found]), found.tests
        system, rest = passage.system, passage.rest
    left = _remaining(system, loads[:, rest], np.ones((1, len(rest))), times, tol)[0]
    if points is not None:  # a point within a cell of a wall or a target is not partly in it
        left[:, times.reshape(-1) == 0] = loads[:, rest].sum(axis=1)[:, None] > STOPPED
        for test in tests:
            left[test(np.atleast_2d(points))] = 0
    return _shaped(left, points, times)


def absorbed(
    operator: Operator, points: np.ndarray | None, loads: sp.csr_array, t: Any, tol: float
) -> dict[str, np.ndarray]:
    """See `Walk.absorbed`."""
    times, chances, free = _times(operator, points, loads, t), fates(operator), operator.free
    values = np.array(list(chances.values()))
    later = _remaining(operator.system, loads[:, free], values[:, free], times, tol)
    shares = np.clip((loads @ values.T).T[..., None] - later, 0, 1)
    if points is not None:
        shares[..., times.reshape(-1) == 0] *= loads[:, free].sum(axis=1)[:, None] <= STOPPED
    return {name: _shaped(each, points, times) for name, each in zip(chances, shares, strict=True)}


def _times(
    operator: Operator, points: np.ndarray | None, loads: sp.csr_array, t: Any
) -> np.ndarray:
    times = as_times(t, closed=True)
    if points is not None:
        first = times[times > 0].min(initial=np.inf)
        check_resolution(operator, loads, np.atleast_2d(points), first)
    return times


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
    found = np.zeros((len(values), loads.shape[0], len(times)))
    if not values.any():
        return found
    starts = values * system.mass.totals
    ends = np.broadcast_to(system.equilibrium(starts), values.shape)
    for moment, fields in ((0, values), (np.inf, ends)):
        found[..., times == moment] = (loads @ fields.T).T[..., None]
    running = np.flatnonzero((times > 0) & (times < np.inf))
    running = running[np.argsort(times[running])]
    for when, which, states in integrator.blocks(system, sp.csr_array(starts), times[running]):
        for column, fields in zip(running[when], states, strict=True):
            found[which, :, column] = (loads @ fields.T).T
    return np.clip(found, 0, 1)
