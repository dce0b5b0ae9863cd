"""From a start to the field at some times, on cells that suit the run."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from femwalk.errors import InputError, recording, warn
from femwalk.fem.accuracy.answers import WHOLE, Answer, Question, answered, time_tol, tolerated
from femwalk.fem.accuracy.ringing import Found, calmed
from femwalk.fem.assembly import DiscreteProblem
from femwalk.fem.expressions.base import Expression, borders_of, releases
from femwalk.fem.expressions.changing import changes
from femwalk.fem.expressions.tabulated import Interpolant
from femwalk.fem.fitting.layout import Features
from femwalk.fem.problem.conditions import Fixed, Flux, Robin
from femwalk.markov.evolution.changing import ChangingEquation, extremes
from femwalk.markov.evolution.driven import DrivenEquation
from femwalk.markov.evolution.march import March
from femwalk.markov.timing import check_resolution, spots_at
from femwalk.numerics.time.series import check_many_times
from femwalk.results.evolution import EvolutionResult, MassBalance

# By dimension, the smallest cells round a point supply, in the chart.
ROUND_A_WELL = {1: 2e-6, 2: 2e-6, 3: 1e-4}
# A start of high order may pass its own range by this share.
RINGING = 0.01
# A current gathers or thins a level field if its terms at some node leave over this share.
SQUEEZED = 1e-6


class Run(NamedTuple):
    """What `Walk.evolve` is given. Its clock starts at `epoch`. Only `judged` times have errors."""

    initial: Expression
    times: np.ndarray
    supply: Expression
    decay: Expression
    amounts: bool
    tol: float
    epoch: float
    judged: np.ndarray | bool = True


class Outcome(NamedTuple):
    """What finds the books, the `solver` that ran, and whether the field stayed `positive`."""

    balance: Callable[[], MassBalance]
    solver: str
    positive: bool = False


def evolve(first: DiscreteProblem, run: Run) -> EvolutionResult:
    """See `Walk.evolve`."""
    space, flat, amounts = first.space, run.times.reshape(-1), run.amounts
    check_many_times(len(flat), space.size)
    with recording() as warnings:
        given = run.initial.function.name if isinstance(run.initial, Interpolant) else None
        others = ("phi",) if amounts else ("amount", "probability")
        if given in others and (first.capacity != 1).any():
            warn(f"the start is named {given!r}; should the run have amounts={not amounts}?")
        initial, supply, decay = (
            each.pinned(space) for each in (run.initial, run.supply, run.decay)
        )
        run = run._replace(
            initial=initial, supply=supply, decay=decay, tol=time_tol(first, run.tol)
        )
        starts, wells = releases(initial, space), releases(supply, space)
        if "capacity" in first.transport.varying and (amounts or len(starts)):
            raise InputError(
                "under a capacity that is Varying, the start and the result are φ. Leave out "
                "amounts=True and Points."
            )
        soonest = flat[flat > 0].min(initial=np.inf)

        def ask(discrete: DiscreteProblem, rows: slice) -> Answer:
            # What is only to be compared with need not stop at times that are not judged.
            own = run if rows is WHOLE else run._replace(times=np.where(run.judged, flat, flat[-1]))
            found = calmed(discrete, partial(_solved, own, booked=rows is WHOLE), flat > 0)
            return Answer(found.fields[None], found)

        spots = spots_at(first, starts, soonest)
        features = Features(
            np.vstack([wells, spots.spots.reshape(-1, wells.shape[1])]),
            np.r_[np.full(len(wells), ROUND_A_WELL[first.mesh.dim]), spots.sizes],
            borders_of([initial, supply, decay], first.mesh),
        )
        question = Question(ask, features, judged=(flat > 0) & run.judged)
        discrete, answer, error = answered(first, question)
        if len(starts) and error.may_exceed(tolerated(first)):
            check_resolution(discrete, discrete.space.source_loads(starts), starts, soonest)
    name, (_, runs, outcomes) = "amount" if amounts else "phi", answer.more
    values = answer.fields[0] * discrete.amounts.node_weight if amounts else answer.fields[0]
    said, own = tuple(dict.fromkeys(first.warnings + warnings)), None
    if discrete is not first and first.problem.accuracy is None:
        own = discrete.amounts if amounts else discrete.space
    books, (_, solver, positive) = partial(_merged, outcomes, runs), outcomes[0]
    return EvolutionResult(
        first if own else discrete, name, run.times, values, run.tol, books, said, error, own,
        run.epoch, solver, positive, discrete, wells if len(wells) and first.mesh.dim > 1 else None,
    )  # fmt: skip


def _solved(run: Run, discrete: DiscreteProblem, booked: bool) -> Found:
    space, bound, flat = discrete.space, run.initial.bind(discrete.space), run.times.reshape(-1)
    start = space.load(bound, "the initial field", True, None if run.amounts else discrete.w)
    varying = discrete.changing or any(wall.value.names for wall in discrete.walls)
    if varying or changes(run.supply) or changes(run.decay):
        low, high = extremes(bound, space, "the initial field")
        positive = low >= -RINGING * high * _was_solved(run.initial)
        changing = ChangingEquation(discrete, run.supply, run.decay, positive=positive)
        phi = (march := March(changing, run.epoch, run.tol, booked)).states(start, flat)
        books = march.balance() if booked else None
        outcome = Outcome(partial(MassBalance._make, books or ()), march.solver, changing.positive)
        limits = 0.0 if changing.positive else -np.inf, np.inf
    else:
        rates = space.project(run.decay.bind(space), "the decay").coefficient()
        added = space.load(run.supply.bind(space), "the supply", True)
        phi = (equation := DrivenEquation(discrete, added, rates)).states(start, flat, run.tol)
        solver = "arnoldi" if discrete.problem.drift else "chebyshev"
        outcome = Outcome(partial(equation.balance, start, flat), solver)
        limits = (
            _limits(run, discrete, bool(rates.any()))
            if discrete.problem.drift
            else (-np.inf, np.inf)
        )
    if space.order > 1 and (flat == 0).any():
        phi[flat == 0] = _calm(discrete, bound, phi[flat.argmin()], start.sum(), run.amounts)
    return Found(phi, outcome, limits)


def _limits(run: Run, discrete: DiscreteProblem, decays: bool) -> tuple[float, float]:
    """What the maximum principle says of a run that does not vary."""
    space, bound = discrete.space, run.initial.bind(discrete.space)
    start = space.project(bound, "the initial field", True)
    levels, sources = (
        [start.smallest, start.largest],
        [*extremes(run.supply.bind(space), space, "the supply")],
    )
    sources += [amount for each in bound.point_masses() for amount in each.amounts]
    for wall in discrete.walls:
        if isinstance(wall.condition, Fixed | Robin | Flux):
            own = sources if isinstance(wall.condition, Flux) else levels
            own += [wall.value.fixed.min(), wall.value.fixed.max()]
    matrix = discrete.transport.operator().matrix[discrete.free]
    if run.amounts or (np.abs(matrix.sum(axis=1)) > SQUEEZED * abs(matrix).sum(axis=1)).any():
        sources, decays = sources + levels, True  # a level field would not stay so
    low, high = min(*levels, 0 if decays else np.inf), max(*levels, 0 if decays else -np.inf)
    return low if min(sources) >= 0 else -np.inf, high if max(sources) <= 0 else np.inf


def _was_solved(given: Expression) -> bool:
    """Whether it is an earlier result, whose dips are no part of the true field."""
    return isinstance(given, Interpolant) and given.function.times is not None


def _merged(outcomes: list[Outcome], runs: np.ndarray) -> MassBalance:
    """At each time, the books of the run that gave the field."""
    used, rows = np.unique(runs, return_inverse=True)

    def chosen(*entries: Any) -> Any:
        if isinstance(entries[0], np.ndarray):
            return np.choose(rows, entries)
        return {name: chosen(*(each[name] for each in entries)) for name in entries[0]}

    return MassBalance._make(map(chosen, *(outcomes[run].balance() for run in used)))


def _calm(
    discrete: DiscreteProblem, bound: Expression, phi: np.ndarray, total: float, amounts: bool
) -> np.ndarray:
    """The start `phi`, unless it rings round a jump or a point. Then it is lumped at the nodes."""
    space, free, weights = discrete.space, discrete.free, discrete.mass.totals
    given = space.project(bound, "the initial field", True)
    low, high = given.smallest, given.largest
    shown = (phi * discrete.amounts.node_weight if amounts else phi)[free]
    beyond = max(low - shown.min(), shown.max() - high)
    if beyond <= RINGING * (high - low + RINGING * max(high, -low)) and not bound.point_masses():
        return phi
    load = space.linear.load(
        bound, "the initial field", True, None if amounts else discrete.capacity
    )
    lumped = load / discrete.mesh.lumped(discrete.capacity)
    spare = np.abs(lumped - np.median(lumped)) * (weights > 0)  # which make up the total
    if spare @ weights > 0:
        lumped += spare * (total - lumped @ weights) / (spare @ weights)
    phi = phi.copy()
    phi[free] = lumped[free]
    return phi
