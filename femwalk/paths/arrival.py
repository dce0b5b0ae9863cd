"""How many walkers are left by each time, and which walls have taken the others."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from femwalk.checks import ByName
from femwalk.errors import muted
from femwalk.fem.accuracy.answers import Answer, Question, answered, meeting, suited
from femwalk.fem.assembly import DiscreteProblem
from femwalk.fem.fitting.layout import Features
from femwalk.fem.problem.targets import Target
from femwalk.fem.space.space import Source
from femwalk.limits import require_memory
from femwalk.markov.timing import check_resolution
from femwalk.numerics.linear.system import System
from femwalk.numerics.time.integrator import Integrator
from femwalk.paths.hitting import Passage, fates, features_for, held_by

# A source with less than this weight on the nodes where walkers go on has stopped already.
STOPPED = 1e-9


class Spread(NamedTuple):
    """Rows of `values` at all nodes, which walkers carry while they are on the `rest`."""

    system: System
    rest: np.ndarray
    values: np.ndarray


def survival(
    first: DiscreteProblem, source: Source, times: np.ndarray, given: Any, tol: float
) -> np.ndarray:
    """See `Walk.survival`."""
    targets = [] if given is None else [Target.of(given, "the target", first.mesh)]

    def spread(discrete: DiscreteProblem) -> Spread:
        ones = np.ones((1, discrete.space.size))
        if not targets:
            return Spread(discrete.system.backward, discrete.free, ones)
        passage = Passage(discrete, [held_by(discrete, targets[0])])
        return Spread(passage.system, passage.rest, ones)

    discrete = _fitted(first, features_for(first, targets), spread, times, tol)
    (points, loads), carried = _started(first, discrete, source, times), spread(discrete)
    left = _remaining(discrete, carried, loads, times, tol)[0]
    if points is not None:  # a point within a cell of a wall or a target is not partly in it
        left[:, times.reshape(-1) == 0] = _going(loads, carried.rest)[:, None]
        for test in (test for target in targets for test in target.tests(discrete.mesh)):
            left[test(np.atleast_2d(points))] = 0
    return _shaped(left.clip(0, 1), points, times)


def absorbed(
    first: DiscreteProblem, source: Source, times: np.ndarray, tol: float
) -> dict[str, np.ndarray]:
    """See `Walk.absorbed`."""
    known = cache(fates)

    def spread(discrete: DiscreteProblem) -> Spread:
        return Spread(
            discrete.system.backward, discrete.free, np.array(list(known(discrete).values()))
        )

    discrete = _fitted(first, Features(), spread, times, tol)
    (points, loads), carried = _started(first, discrete, source, times), spread(discrete)
    later = _remaining(discrete, carried, loads, times, tol)
    shares = np.clip((loads @ carried.values.T).T[..., None] - later.clip(0, 1), 0, 1)
    if points is not None:
        shares[..., times.reshape(-1) == 0] *= ~_going(loads, carried.rest)[:, None]
    shaped = (_shaped(each, points, times) for each in shares)
    return ByName(zip(known(discrete), shaped, strict=True))


def _going(loads: sp.csr_array, rest: np.ndarray) -> np.ndarray:
    return abs(loads[:, rest]).sum(axis=1) > STOPPED


def _fitted(
    first: DiscreteProblem,
    features: Features,
    spread: Callable[[DiscreteProblem], Spread],
    times: np.ndarray,
    tol: float,
) -> DiscreteProblem:
    """The problem on cells that suit the values, and their fields at the first and last time."""
    if first.problem.accuracy is None:
        return suited(first, features)
    running = times[(times > 0) & (times < np.inf)]
    ends = np.unique([running.min(), running.max()]) if running.size else running

    def ask(discrete: DiscreteProblem, _: slice) -> Answer:
        with muted():  # it is said of the answer itself
            carried, every = spread(discrete), sp.eye_array(discrete.space.size, format="csr")
        later = _remaining(discrete, carried, every, ends, tol).swapaxes(1, 2)
        return Answer(np.concatenate([carried.values[:, None], later], axis=1))

    return answered(first, Question(ask, features)).discrete


def _started(
    first: DiscreteProblem, discrete: DiscreteProblem, source: Source, times: np.ndarray
) -> tuple[np.ndarray | None, sp.csr_array]:
    """The source if it is points, and its loads."""
    if not isinstance(source, np.ndarray):
        return None, discrete.space.source_loads(source.pinned(first.space))
    loads, soonest = discrete.space.source_loads(source), times[times > 0].min(initial=np.inf)
    if first.problem.accuracy is None:
        check_resolution(discrete, loads, np.atleast_2d(source), soonest)
    return source, loads


def _shaped(values: np.ndarray, points: np.ndarray | None, times: np.ndarray) -> np.ndarray:
    """`(S, T)` values, without the axes that the arguments did not have."""
    return values.reshape((*(() if points is None else points.shape[:-1]), *times.shape))[()]


def _remaining(
    discrete: DiscreteProblem, spread: Spread, loads: sp.csr_array, times: np.ndarray, tol: float
) -> np.ndarray:
    """The sum of each row of values over the walkers that are left: `(rows, loads, times)`.

    It is the values that are spread, by the backward equation, whatever the number of loads.
    """
    times, integrator = times.reshape(-1), meeting(discrete, Integrator(tol=tol))
    system, loads, values = spread.system, loads[:, spread.rest], spread.values[:, spread.rest]
    what = f"{loads.shape[0]:,} sources at {len(times):,} times"
    require_memory(24.0 * len(values) * loads.shape[0] * len(times), what, "Take fewer at once.")
    found = np.zeros((len(values), loads.shape[0], len(times)))
    if not values.any():
        return found
    starts = discrete.mass.apply(spread.values)[:, spread.rest]
    ends = np.broadcast_to(system.equilibrium(starts), values.shape)
    for moment, fields in ((0, values), (np.inf, ends)):
        found[..., times == moment] = (loads @ fields.T).T[..., None]
    running = np.flatnonzero((times > 0) & (times < np.inf))
    running = running[np.argsort(times[running])]
    blocks = integrator.blocks(system, sp.csr_array(starts), times[running])
    for when, which, states, _ in blocks:
        for column, fields in zip(running[when], states, strict=True):
            found[which, :, column] = (loads @ fields.T).T
    return found
