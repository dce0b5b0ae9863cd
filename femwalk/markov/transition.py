"""From a source to where its walkers are."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from femwalk.errors import InputError, muted, recording
from femwalk.fem.accuracy.answers import (
    WHOLE,
    Answer,
    Question,
    answered,
    meeting,
    time_tol,
    tolerated,
)
from femwalk.fem.accuracy.ringing import Found, calmed
from femwalk.fem.assembly import DiscreteProblem
from femwalk.fem.expressions.base import Expression, borders_of, releases
from femwalk.fem.fitting.layout import Features
from femwalk.fem.solving import Solution, fill_dips, solve
from femwalk.files import PathLike
from femwalk.markov.evolution.changing import ChangingEquation
from femwalk.markov.evolution.march import March
from femwalk.markov.timing import (
    RESOLVED,
    check_resolution,
    check_survivors,
    default_times,
    round_sources,
    spots_at,
)
from femwalk.numerics.time.integrator import Integrator
from femwalk.results.transition import TransitionResult

# The film of a single time starts at most this many times earlier.
RUN_UP = 100
# A kernel's cells are refined for so many of its sources at a time.
AT_ONCE = 256
_WATCHER = ContextVar[Callable[[TransitionResult], None] | None]("femwalk_watcher", default=None)


@contextmanager
def previewing(watcher: Callable[[TransitionResult], None]) -> Iterator[None]:
    """A block in which the `watcher` sees each transition's final fields, before their error."""
    token = _WATCHER.set(watcher)
    try:
        yield
    finally:
        _WATCHER.reset(token)


def transition(
    first: DiscreteProblem,
    source: np.ndarray | Expression,
    times: np.ndarray | None,
    integrator: Integrator,
    estimate: bool | None = None,
    store: PathLike | None = None,
) -> TransitionResult:
    """See `Walk.transition`."""
    problem, points = first.problem, source if isinstance(source, np.ndarray) else None
    if integrator.solver == "products" and not (problem.fixed_order or problem.accuracy):
        first = first.linear
    integrator = meeting(first, integrator)
    with recording() as warnings:
        source = source if isinstance(source, np.ndarray) else source.pinned(first.space)
        loads = first.space.source_loads(source)
        times = default_times(first, loads) if times is None else times
        flat = times.reshape(-1)

        def ask(discrete: DiscreteProblem, rows: slice) -> Answer:
            with muted():
                own = loads if discrete is first else discrete.space.source_loads(source)
            method, whole = integrator, rows is WHOLE
            if method.solver == "products" and not whole:
                method = replace(method, solver="auto")
            found = _walked(discrete, own[rows], flat, method, store if whole else None)
            if whole and problem.accuracy is None and (watcher := _WATCHER.get()):
                watcher(TransitionResult(discrete, points, times, *found[:2], {"tol": method.tol}))
            return Answer(found.phi, (found, own))

        question = Question(ask, _features(first, source, flat.min()), divisible=True)
        discrete, answer, error = answered(first, question, estimate)
        (phi, mass, methods), own = answer.more
        if points is not None and error.may_exceed(tolerated(first)):
            check_resolution(discrete, own, np.atleast_2d(points), times.min())
        check_survivors(mass, flat)
    said, method = tuple(dict.fromkeys(first.warnings + warnings)), integrator.settings(methods)
    return TransitionResult(discrete, points, times, phi, mass, method, said, error)


def _walked(
    discrete: DiscreteProblem,
    loads: sp.csr_array,
    times: np.ndarray,
    integrator: Integrator,
    store: PathLike | None = None,
) -> Solution:
    """As `solve`, but the walk may change with time, and fields that ring are calmed."""
    plain = integrator == Integrator(tol=integrator.tol) and store is None
    of_time = all("u" not in each.names for each in discrete.changing)
    marched = (
        discrete.changing and plain and of_time and "capacity" not in discrete.transport.varying
    )

    later = store is None and bool(discrete.problem.drift or marched)

    def solved(each: DiscreteProblem) -> Found:
        if marched:
            equation = ChangingEquation(each, valued=False)
            marches = ((March(equation, 0, integrator.tol, False), row) for row in loads)
            phi = np.array([march.states(row.toarray().ravel(), times) for march, row in marches])
            solution = Solution(phi, phi @ each.mass.totals, {"radau"})
        else:
            solution = solve(each, loads, times, integrator, store, not later)
        return Found(solution.phi, solution, (0, np.inf))

    phi, runs, found = calmed(discrete, solved)
    if later and discrete.space.order > 1:
        fill_dips(phi, discrete.mass.totals)
    return Solution(phi, np.choose(runs, [each.totals for each in found]), found[0].methods)


def _features(first: DiscreteProblem, source: np.ndarray | Expression, time: float) -> Features:
    if first.problem.accuracy is None:
        return Features()
    if isinstance(source, np.ndarray):
        return spots_at(first, np.atleast_2d(source), time)
    spots = spots_at(first, releases(source, first.space), time)
    return spots._replace(borders=borders_of([source], first.mesh))


def refined_for(first: DiscreteProblem, points: np.ndarray, time: np.ndarray) -> DiscreteProblem:
    """The problem on cells where the walks from `points` have the accuracy that was asked for."""
    discrete, integrator = first, Integrator(tol=time_tol(first, 1.0))
    for start in range(0, len(points), AT_ONCE) if first.problem.accuracy else ():
        discrete = transition(discrete, points[start : start + AT_ONCE], time, integrator).discrete
    return discrete


def resampled(result: TransitionResult, sources: np.ndarray, count: int) -> TransitionResult:
    """The walks from some `sources` at `count` times in equal ratios, over the result's span."""
    discrete, given, integrator = result.discrete, result.times, Integrator(tol=result.tol)
    first, last = given.min(), given.max()
    points = None if result.points is None else result.points[sources]
    if points is not None:
        loads = discrete.space.source_loads(points)
        if first == last:
            resolved = RESOLVED * round_sources(loads, discrete.crossing_times).max()
            first = np.clip(resolved, last / RUN_UP, last / 2)
    elif first == last:
        raise InputError("a film from a density needs a result with at least two times.")
    times = np.geomspace(first, last, count)
    digits = 2 - int(np.floor(np.log10(min(times[1] / times[0] - 1, 1))))
    times[:-1] = np.clip([float(f"{time:.{digits}g}") for time in times[:-1]], first, last)
    if points is not None:
        phi = _walked(discrete, loads, times, integrator).phi
    else:  # the start is not kept, but the walk goes on from any of its states
        phi = result.phi[:, [given.argmin()]].repeat(count, axis=1)
        later, loads = times > first, sp.csr_array(discrete.mass.apply(phi[:, 0]))
        discrete.require_constant()
        phi[:, later] = _walked(discrete, loads, times[later] - first, integrator).phi
    mass = phi @ discrete.mass.totals
    return TransitionResult(discrete, points, times, phi, mass, {"tol": result.tol})
