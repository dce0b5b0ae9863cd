"""An answer with its error, on cells that are refined until it is as good as was asked."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from femwalk.checks import percent
from femwalk.errors import InputError, ResolutionWarning, muted, stage, warn
from femwalk.fem.accuracy.comparison import Comparison
from femwalk.fem.assembly import DiscreteProblem
from femwalk.fem.fields.function import MeshError
from femwalk.fem.fitting.choice import MOST_NODES, refinable
from femwalk.fem.fitting.layout import Features, Layout
from femwalk.fem.problem.problem import HIGHEST_ORDER
from femwalk.numerics.time.integrator import SMALLEST_TOL, Integrator

# With no accuracy asked for, a larger error is worth a warning.
NOTABLE = 0.01
# The time integration gets this share of the accuracy.
TIME_SHARE = 0.1
# Refining aims at this share of the accuracy, since a near miss costs a whole round.
AIM = 0.5
# One order more gains at least this factor where all is smooth.
BY_ORDER = 6.0
# A round that keeps this share of the error has not helped. It stops after so many of those.
STALLED, PATIENCE = 0.75, 3
MOST_ROUNDS = 14
# By dimension, the least share of its size that a cell keeps in one round.
SHRINKS = {1: 1 / 16, 2: 1 / 6, 3: 1 / 2.5}
# The values of the better answer that are held at once.
VALUES = 1 << 24
WHOLE = slice(None)


class Answer(NamedTuple):
    """`fields` `(rows, ..., unknowns)`, and `more` that was found with them.

    If they are modes, their `rates` are what is to be right.
    """

    fields: np.ndarray
    more: Any = None
    rates: np.ndarray | None = None


@dataclass(frozen=True)
class Question:
    """What `ask` answers on any cells: the `WHOLE` for the user, or some rows to compare with.

    Cells are to have its `features`, and the `least` unknowns if they may be refined. The error of
    what is not `judged` counts as 0. If an answer is near, `improve` is quicker than `ask`.
    """

    ask: Callable[[DiscreteProblem, slice], Answer]
    features: Features = Features()  # noqa: RUF009
    divisible: bool = False
    least: int = 0
    judged: np.ndarray | bool = True
    improve: Callable[[DiscreteProblem, Answer], Answer] | None = None


class Answered(NamedTuple):
    discrete: DiscreteProblem
    answer: Answer
    error: MeshError


class Verdict(NamedTuple):
    """The `errors` of an answer, where they arise, and how much is `lost` by the first mesh."""

    errors: np.ndarray
    indicators: np.ndarray
    lost: float


def time_tol(discrete: DiscreteProblem, tol: float) -> float:
    """`tol`, or less if the accuracy needs that."""
    return max(min(tol, TIME_SHARE * (discrete.problem.accuracy or np.inf)), SMALLEST_TOL)


def tolerated(discrete: DiscreteProblem) -> float:
    """The error up to which the cells need no remark."""
    return max(NOTABLE, discrete.problem.accuracy or 0)


def meeting(discrete: DiscreteProblem, integrator: Integrator) -> Integrator:
    """The same for the `tol` of an integrator."""
    return replace(integrator, tol=time_tol(discrete, integrator.tol))


def answered(first: DiscreteProblem, question: Question, estimate: bool | None = None) -> Answered:
    """The answer. Its error is found now if femwalk chose the cells, or as `estimate` says."""
    accuracy, discrete = first.problem.accuracy, suited(first, question.features)
    while accuracy is not None and discrete.space.size < question.least:
        layout = refinable(discrete.layout)
        if not layout.fits(cells := layout.cells.finer(0.6 * layout.cells.sizes)):
            break
        discrete = discrete.on(replace(layout, cells=cells))
    answer = question.ask(discrete, WHOLE)
    if accuracy is not None:
        return _refined(discrete, answer, question, accuracy)

    def find() -> np.ndarray:
        own = first.having(question.features) if discrete is first else discrete
        return _verdict(discrete, own.reference, answer, question).errors

    error = MeshError(None if estimate is False else find)
    if estimate or (estimate is None and first.chosen and _affordable(discrete)):
        try:
            error = MeshError(known=(errors := find()))
        except InputError as fault:
            if estimate:
                raise
            warn(f"the mesh's error could not be found: {fault}", ResolutionWarning)
            return Answered(discrete, answer, MeshError())
        if (worst := errors.max()) > NOTABLE and first.chosen:
            warn(
                f"the mesh's error is about {percent(worst)}. Ask for accuracy= (--accuracy).",
                ResolutionWarning,
            )
    return Answered(discrete, answer, error)


def _affordable(discrete: DiscreteProblem) -> bool:
    """Whether the error is worth finding unasked. A rough scan is meshed anew for that."""
    order, size, mesh = discrete.space.order, discrete.space.size, discrete.mesh
    scanned = mesh.shape is not None and mesh.shape.scans() and discrete.layout.cells.rough
    more = (1 + 1 / order) ** mesh.dim * 2 if scanned else 1
    return bool(size * more <= MOST_NODES[mesh.dim] / AIM)


def suited(first: DiscreteProblem, features: Features) -> DiscreteProblem:
    """The problem on cells with these `features`. A user's linear cells stay as they are."""
    free = first.chosen or first.space.order > 1 or first.problem.accuracy is not None
    return first.having(features) if free else first


@stage("Finding the error")
def _verdict(
    discrete: DiscreteProblem,
    reference: DiscreteProblem,
    answer: Answer,
    question: Question,
    accuracy: float = np.inf,
) -> Verdict:
    comparison, count = Comparison(discrete, reference), len(answer.fields)
    each = answer.fields[0].size * reference.space.size // discrete.space.size
    step = max(1, VALUES // each) if question.divisible else count
    errors, indicators = [], np.zeros(len(reference.space.elements))
    for rows in (slice(row, row + step) for row in range(0, count, step)):
        with muted():  # whatever there is to say has been said
            if question.improve is None:
                better = question.ask(reference, rows)
            else:
                guess = answer._replace(fields=comparison.carried(answer.fields))
                better = question.improve(reference, guess)
        if answer.rates is None or better.rates is None:
            found = question.judged * comparison.of_fields(answer.fields[rows], better.fields)
        else:
            found = comparison.of_rates(answer.rates, better.rates)
        errors.append(found)
        if found.max() > accuracy:
            indicators += comparison.indicators(better.fields, found**2 * (found > AIM * accuracy))
    return Verdict(np.concatenate(errors), indicators, comparison.most_lost)


def _refined(
    discrete: DiscreteProblem, answer: Answer, question: Question, accuracy: float
) -> Answered:
    before, stalled, smooth = np.inf, 0, discrete.problem.fixed_order is None
    for round in range(MOST_ROUNDS + 1):
        verdict = _verdict(discrete, reference := discrete.reference, answer, question, accuracy)
        if (worst := verdict.errors.max()) <= accuracy:
            return Answered(discrete, answer, MeshError(known=verdict.errors))
        stalled, before = (stalled + 1) * (worst > STALLED * before), worst
        if verdict.lost > accuracy and discrete.layout.mesher is None:
            stalled = PATIENCE
        if stalled >= PATIENCE or round == MOST_ROUNDS:
            break
        layout, gain = refinable(discrete.layout), worst / accuracy
        higher = replace(layout, order=layout.order + 1)
        may_rise = smooth and higher.order <= HIGHEST_ORDER[layout.cells.dim]
        if verdict.lost > AIM * accuracy and layout.mesher is not None:
            finer = layout.anew(2.0)
        elif may_rise and (gain < BY_ORDER or layout.order == 1) and higher.fits(layout.final):
            finer = higher
        else:
            rate = 2 * layout.order if answer.rates is not None else layout.order + 1
            finer = _finer(layout, reference.layout, verdict.indicators, gain / AIM, rate, stalled)
        if finer is None:
            break
        with muted(), stage("Refining"):
            discrete = discrete.on(finer)
            answer = question.ask(discrete, WHOLE)
    cure = "Raise max_nodes" if stalled < PATIENCE else "Finer cells no longer help"
    warn(
        f"the accuracy of {accuracy:g} is missed: the error is about {worst:.2g}, on "
        f"{discrete.space.size:,} nodes. {cure}.",
        ResolutionWarning,
    )
    return Answered(discrete, answer, MeshError(known=verdict.errors))


def _finer(
    layout: Layout, seen: Layout, indicators: np.ndarray, gain: float, rate: int, stalled: int
) -> Layout | None:
    """Cells whose error, which goes as their size to the `rate`, is less by about `gain`.

    They share the energy of the `indicators`, which are on the cells of the layout `seen`, evenly.
    None if the budget leaves no room.
    """
    cells, order, dim = layout.cells, layout.order, layout.cells.dim
    nodes = layout.final.nodes(order)
    if cells.rough and layout.mesher is not None:
        return layout.anew(min(gain ** (dim / 2), 4.0))
    energies = np.bincount(seen.final.parents, indicators, len(cells.cells))
    if stalled or not energies.any():  # the error arises where it does not show
        energies = energies + (energies.max() or 1) / 2**dim * (cells.sizes / cells.sizes.max())
    levels = np.geomspace(energies.max(), 1e-20 * energies.max(), 161)[1:, None]
    with np.errstate(divide="ignore"):
        shares = np.clip((levels / energies) ** (1 / (2 * order + dim)), SHRINKS[dim], 1)
    kept = shares ** (2 * order) @ energies / energies.sum()
    enough = int(np.argmax(kept <= max(gain ** (-2 * order / rate), 2 * kept[-1])))
    affordable = np.searchsorted((shares**-dim).mean(axis=1), 2 * layout.budget / nodes)
    goal = (layout.goal or 1) / (10 if stalled else 2)
    for level in range(min(enough, int(affordable)), -1, -1):
        sizes = np.where(shares[level] < 0.9, np.minimum(1.2 * shares[level], 0.95), np.inf)
        sizes[energies.argmax()] = min(sizes[energies.argmax()], 0.95)
        finer = replace(layout, cells=cells.finer(sizes * cells.sizes), goal=goal)
        if finer.fits(finer.cells) and finer.needed <= layout.budget:
            return finer if level == enough or finer.final.nodes(order) > 1.1 * nodes else None
    return None
