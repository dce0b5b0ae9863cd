"""The equation, where any of its terms may depend on the time or on the field."""

from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from femwalk.checks import show
from femwalk.errors import UnfitError
from femwalk.fem.assembly import DiscreteProblem
from femwalk.fem.expressions.base import Constant, Expression
from femwalk.fem.expressions.changing import NUDGE, Pointwise, terms_of
from femwalk.fem.expressions.composite import Sum
from femwalk.fem.forms import wall_matrix
from femwalk.fem.problem.conditions import Flux, Robin
from femwalk.fem.problem.walls import Wall
from femwalk.fem.space.space import Space
from femwalk.fem.transport.passing import Passed
from femwalk.markov.evolution.ledger import Ledger, held_values

NOTHING = Constant(0.0)
# The operators at so many times are kept: those of one step.
KEPT = 4


def extremes(bound: Expression, space: Space, name: str) -> tuple[float, float]:
    """Numbers with the signs of the least and the greatest of its values and its amounts."""
    found = space.project(Sum([NOTHING, *bound.summands()]), name, True)
    amounts = np.concatenate([[0], *(each.amounts for each in bound.point_masses())])
    return min(found.smallest, amounts.min()), max(found.largest, amounts.max())


def _is_bent(given: Pointwise, t: float) -> bool:
    """Whether it is other than linear in u, so that a dip might run away."""
    levels = np.resize(np.geomspace(1e-6, 1e6, 7), len(given.points))
    try:
        below, none, above = (given(t, sign * levels) for sign in (-1, 0, 1))
    except UnfitError:
        return True
    halfway = given(t, levels / 2)
    gaps = np.abs(above + below - 2 * none) + np.abs(above + none - 2 * halfway)
    return bool((gaps > 1e-9 * (np.abs(above) + np.abs(none))).any())


class Inflow(NamedTuple):
    """What a `wall`, by its `number`, lets in: values at its nodes, which `loads` spreads."""

    number: int
    wall: Wall
    loads: sp.csr_array


class ChangingEquation:
    """M(t, φ) φ' = F(t, φ) on a `discrete` problem; see `radau.Equation`.

    Unless it is `valued`, the walls have no values, as for walkers. While it is `positive`, nothing
    could take the true field below zero, so functions are not shown the dips that cells leave: a
    population would blow up from them.
    """

    def __init__(
        self,
        discrete: DiscreteProblem,
        supply: Expression = NOTHING,
        decay: Expression = NOTHING,
        valued: bool = True,
        positive: bool = False,
    ) -> None:
        discrete.require_whole()
        self.discrete, self.free, self._valued = discrete, discrete.free, valued
        self._transport, self._operators = discrete.transport, dict[float, Passed]()
        self.decay = self._transport.pointwise(decay, "the decay", False)
        self._loads, self._spread, self._signs, self._points = self._supplies(supply)
        kinds = Flux | Robin if valued else Robin
        walls = ((n, w) for n, w in enumerate(discrete.walls) if isinstance(w.condition, kinds))
        self._inflows = [Inflow(n, wall, self._wall_loads(n, wall)) for n, wall in walls]
        values = [wall.value for wall in discrete.walls if valued]
        self.forces = [self._loads, self._spread, *(each for each, _ in self._points), *values]
        self.every = [*self.forces, self.decay, *discrete.changing]
        self.nonlinear = any("u" in each.names for each in self.every)
        self.constant = not (self.nonlinear or self.decay.names or discrete.changing)
        skewing = [*self._transport.changing, *values]
        skew = any("u" in e.names for e in skewing) or any(i.wall.h.names for i in self._inflows)
        self.symmetric, self.bulky = not (skew or self._transport.drift), discrete.mesh.dim == 3
        self.positive, self._late, self._started = positive, False, False
        self._guarded: list[Pointwise] = []

    def _supplies(
        self, supply: Expression
    ) -> tuple[Pointwise, Pointwise, Pointwise, list[tuple[Pointwise, sp.csr_array]]]:
        """Loads for what depends on the time alone, the rest at points, signs, and releases."""
        space, calculus, name = self.discrete.space, self._transport.calculus, "the supply"
        loads, signs, spread, points = [], [], [], []
        for term in terms_of(supply):
            bound = term.fixed.bind(space)
            if term.names <= {"t"}:
                loads.append((space.load(bound, name, True), term.factors))
                signs.append((np.array(extremes(bound, space, name)), term.factors))
                continue
            values = calculus.averaged(Sum([NOTHING, *bound.summands()]), name, True)
            spread.append((values.ravel(), term.factors))
            for _, location, amounts in bound.point_masses():
                rows = space.interpolation(location)
                at = Pointwise([(amounts, term.factors)], rows @ space.points, name)
                points.append((at, rows))
        return (
            Pointwise(loads, space.points, name),
            Pointwise(spread, calculus.quadrature.points, name),
            Pointwise(signs, np.zeros((2, space.mesh.width)), name),
            points,
        )

    def _wall_loads(self, number: int, wall: Wall) -> sp.csr_array:
        discrete = self.discrete
        if (matrix := discrete.leaks.get(number)) is None:
            matrix = wall_matrix(discrete.space, wall.facets)
            if discrete.space.lumped and (wall.h.names or "u" in wall.value.names):
                matrix = sp.csr_array(sp.diags_array(matrix.sum(axis=1)))
        return matrix[:, wall.nodes]

    @cached_property
    def ledger(self) -> Ledger:
        return Ledger(self.discrete)

    def _seen(self, values: np.ndarray) -> np.ndarray:
        return np.maximum(values, 0).ravel() if self.positive else values.ravel()

    def _slope(self, given: Pointwise, t: float, values: np.ndarray) -> np.ndarray:
        seen = self._seen(values)
        return given.slope(t, seen) * (seen == values.ravel())

    def _source(self, given: Pointwise, t: float, values: np.ndarray) -> np.ndarray:
        """What a source adds. In a dip it may fill, as a decay would, but never deepen."""
        values = values.ravel()
        if given not in self._guarded or not (dips := values < 0).any():
            return given(t, values)
        found, none = given(t, np.abs(values)), given(t, np.zeros(len(values)))
        return np.where(dips, none + np.maximum(none - found, 0), found)

    def _rise(self, given: Pointwise, t: float, values: np.ndarray) -> np.ndarray:
        """The derivative of that."""
        values = values.ravel()
        if given not in self._guarded:
            return given.slope(t, values)
        slopes = given.slope(t, np.abs(values))
        return np.where(values < 0, np.minimum(slopes, 0), slopes)

    def outlast(self) -> None:
        """From now on, its time is infinite."""
        self._late = True

    def _time(self, t: float) -> float:
        return np.inf if self._late else t

    def held(self, t: float, u: np.ndarray) -> np.ndarray:
        if len(self.free) == len(u):
            return u
        values = held_values(self.discrete, self._time(t)) if self._valued else np.zeros(len(u))
        values[self.free] = u[self.free]
        return values

    def _operator(self, t: float, u: np.ndarray, at: np.ndarray) -> Passed:
        transport, kept = self._transport, self._operators
        of_u = any("u" in each.names for each in transport.changing)
        if (key := t if transport.changing else 0.0) not in kept or of_u:
            state = transport.state(t, self._seen(at)) if transport.changing else None
            rates = [gap.wall.h(t, self._seen(gap.level(u))) for gap in transport.gaps]
            if len(kept) >= KEPT:
                del kept[next(iter(kept))]
            kept[key] = transport.operator(state, rates)
        return kept[key]

    def _capacity(self, t: float, at: np.ndarray) -> np.ndarray:
        return self._transport.coefficient("capacity", t, self._seen(at))

    def mass(self, t: float, u: np.ndarray) -> sp.csr_array:
        """M on all unknowns."""
        if "capacity" not in self._transport.varying:
            return sp.csr_array(self.discrete.mass.matrix)
        calculus = self._transport.calculus
        return calculus.gathered(calculus.storing(self._capacity(self._time(t), calculus.at(u))))

    def _inflow(self, wall: Wall, t: float, u: np.ndarray) -> np.ndarray:
        """What comes in at each of its nodes, where the field is `u`; but for a fixed h."""
        value = self._source(wall.value, t, u) if self._valued else 0
        if isinstance(wall.condition, Flux):
            return np.asarray(value)
        return (value - u) * (wall.h(t, self._seen(u)) if wall.h.names else 1)

    def _terms(self, t: float, u: np.ndarray, rate: np.ndarray, booked: bool) -> np.ndarray:
        """F − M `rate` on all unknowns, or else what is to be `booked`."""
        calculus, t, stored = (
            self._transport.calculus,
            self._time(t),
            self.discrete.mass.apply(rate),
        )
        at = calculus.at(u) if not self.constant or self.decay.fixed.any() else u[:0]
        if "capacity" in self._transport.varying:
            stored = calculus.load(self._capacity(t, at) * calculus.at(rate))
        supplied, decayed = self._loads(t), np.zeros(1)
        if self._spread.names:
            values = self._source(self._spread, t, at)
            supplied = supplied + calculus.load(values.reshape(calculus.measure.shape))
        for amounts, rows in self._points:
            supplied = supplied + self._source(amounts, t, rows @ u) @ rows
        if self.decay.names or self.decay.fixed.any():
            rates = self.decay(t, self._seen(at)).reshape(at.shape)
            decayed = calculus.load(rates * self._capacity(t, at) * at)
        operator = self._operator(t, u, at)
        surplus = supplied - decayed - operator.matrix @ u - stored
        entering = [self._inflow(each.wall, t, u[each.wall.nodes]) for each in self._inflows]
        for each, values in zip(self._inflows, entering, strict=True):
            surplus += each.loads @ values
        if not booked:
            return surplus
        known = self.ledger.passed(operator.flows, u[None])
        for (number, wall, _), values in zip(self._inflows, entering, strict=True):
            known[number] = -(self.ledger.integrals[number] @ wall.spread(values, len(u)))[None]
        sums = stored.sum(), supplied.sum(), decayed.sum()
        return np.r_[sums, self.ledger.flows(surplus[None], known)[0]]

    def residual(self, t: float, u: np.ndarray, rate: np.ndarray) -> np.ndarray:
        return self._terms(t, u, rate, False)[self.free]

    def accounts(self, t: float, u: np.ndarray, rate: np.ndarray) -> np.ndarray:
        """How fast things are stored, supplied and decay, and then flow out by each name."""
        return self._terms(t, u, rate, True)

    def _losses(self, t: float, at: np.ndarray) -> np.ndarray:
        """For each unit more of the field, how much more decays than is supplied."""
        losses = self.decay(t, self._seen(at)) + at.ravel() * self._slope(self.decay, t, at)
        return losses * self._capacity(t, at).ravel() - self._rise(self._spread, t, at)

    def growth(self, times: np.ndarray, u: np.ndarray) -> np.ndarray:
        """See `seeds.Growth`. An unknown has the fastest of its cells' rates."""
        calculus, names = self._transport.calculus, self._spread.names | self.decay.names
        if "u" not in names:
            return np.zeros(1)
        at, times = calculus.at(u), times if "t" in names else times[:1]
        rates, found = np.zeros(at.shape), np.zeros(len(u))
        for t in times:
            with suppress(UnfitError):  # the field may be another by then
                rates -= np.minimum(self._losses(t, at), 0).reshape(at.shape) / self._capacity(
                    t, at
                )
        np.maximum.at(found, calculus.unknowns, rates.max(axis=1, keepdims=True) / len(times))
        return found

    def linearised(
        self, t: float, u: np.ndarray, rate: np.ndarray
    ) -> tuple[sp.csr_array, sp.csr_array]:
        calculus, mass, t = self._transport.calculus, self.mass(t, u), self._time(t)
        losses = self._losses(t, at := calculus.at(u))
        if capacity := self._transport.varying.get("capacity"):
            losses += self._slope(capacity, t, at) * calculus.at(rate).ravel()
        matrix = self._operator(t, u, at).matrix
        if losses.any():
            matrix = matrix + calculus.gathered(calculus.storing(losses.reshape(at.shape)))
        if any("u" in each.names for each in self._transport.changing):
            with suppress(UnfitError):  # at the end of a function's range; it only costs iterations
                matrix = matrix + calculus.gathered(calculus.carrying(self._response(t, u, at)))
        for amounts, rows in self._points:
            matrix = matrix - rows.T @ sp.diags_array(self._rise(amounts, t, rows @ u)) @ rows
        for _, wall, loads in self._inflows:
            picks = (
                self._wall_slopes(wall, t, u[wall.nodes]),
                wall.nodes,
                np.arange(loads.shape[1] + 1),
            )
            matrix = matrix - loads @ sp.csr_array(picks, shape=loads.shape[::-1])
        if len(self.free) == len(u):
            return mass, sp.csr_array(matrix)
        return mass[self.free][:, self.free], sp.csr_array(matrix)[self.free][:, self.free]

    def _wall_slopes(self, wall: Wall, t: float, u: np.ndarray) -> np.ndarray:
        slopes = self._rise(wall.value, t, u) if self._valued else np.zeros(len(u))
        if isinstance(wall.condition, Flux):
            return slopes
        if not wall.h.names:
            return slopes - 1
        gaps = (self._source(wall.value, t, u) if self._valued else 0) - u
        return wall.h(t, self._seen(u)) * (slopes - 1) + self._slope(wall.h, t, u) * gaps

    def _response(self, t: float, u: np.ndarray, at: np.ndarray) -> np.ndarray:
        """How the flux along edges changes with the field, through its coefficients."""
        transport, seen = self._transport, self._seen(at)
        nudges = NUDGE * (np.abs(seen) + (0.01 * np.abs(seen).max() or 1))
        before, after = transport.state(t, seen), transport.state(t, seen + nudges)
        conduction = transport.cells.conduction(after.kappa - before.kappa)
        change = -np.einsum("mqab,mqb->mqa", conduction, transport.calculus.along(u))
        if before.current is not None and after.current is not None:
            change += (after.current - before.current) * at[..., None]
        return change * ((seen == at.ravel()) / nudges).reshape(*at.shape, 1)

    def grows(self, u: np.ndarray) -> bool:
        """Whether more of the field may bring still more, so that it has several steady states."""
        at, t = self._transport.calculus.at(u), np.inf
        levels = np.linspace(min(u.min(), 0), 2 * np.abs(u).max(), 9)
        for level in (at, *(np.full(at.shape, each) for each in levels)):
            with suppress(UnfitError):
                if (self._rise(self._spread, t, level) > 0).any():
                    return True
        inflows = ((each.wall, u[each.wall.nodes]) for each in self._inflows)
        rising = any((self._wall_slopes(wall, t, own) > 0).any() for wall, own in inflows)
        return rising or "u" in self.decay.names or bool(self._points)

    def passed(self, t: float) -> None:
        sources = [self._signs, *self.forces[1:]]
        if not self.positive or (self._started and not any("t" in s.names for s in sources)):
            return
        self._started, self._guarded, self.positive = True, [], False
        with suppress(UnfitError):
            self.positive = all(each(t, np.zeros(len(each.points))).min() >= 0 for each in sources)
            self._guarded = [each for each in sources if self.positive and _is_bent(each, t)]

    def place(self, unknown: int) -> str:
        return show(self.discrete.space.points[unknown], 6)
