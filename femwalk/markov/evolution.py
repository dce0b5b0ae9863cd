"""The heat equation with supply, decay and walls that have values, and its books."""

from functools import cached_property, partial

import numpy as np
import scipy.sparse as sp

from femwalk.errors import recording, warn
from femwalk.fem.accuracy.answers import Answer, Question, answered, time_tol, tolerated
from femwalk.fem.assembly import DiscreteProblem
from femwalk.fem.expressions.base import Expression, borders_of, releases
from femwalk.fem.expressions.tabulated import Interpolant
from femwalk.fem.fitting.layout import Features
from femwalk.fem.forms import facet_integrals, stiffness_matrix, wall_matrix
from femwalk.fem.problem.walls import Fixed, Flux, Robin, Wall, name_of_all
from femwalk.geometry.cells.topology import find_rows
from femwalk.markov.timing import check_resolution, spots_at
from femwalk.numerics.linear.steady import steady
from femwalk.numerics.time.forcing import driven
from femwalk.numerics.time.integrator import SMALLEST_TOL
from femwalk.numerics.time.series import check_many_times
from femwalk.results.evolution import EvolutionResult, MassBalance

# At a node that leaks this many times faster than it exchanges, φ − outside drowns in rounding,
# while what the node itself stores is of no account.
PINNED = 1e5
# By dimension, the smallest cells round a point supply, in the chart.
ROUND_A_WELL = {1: 2e-6, 2: 2e-6, 3: 1e-4}
# A start of high order may pass its own range by this share.
RINGING = 0.01


def evolve(
    first: DiscreteProblem,
    initial: Expression,
    times: np.ndarray,
    supply: Expression,
    decay: Expression,
    amounts: bool,
    tol: float,
) -> EvolutionResult:
    """See `Walk.evolve`."""
    space, flat, tol = first.space, times.reshape(-1), time_tol(first, tol)
    check_many_times(len(flat), space.size)
    with recording() as warnings:
        given = initial.function.name if isinstance(initial, Interpolant) else None
        others = ("phi",) if amounts else ("amount", "probability")
        if given in others and (first.capacity != 1).any():
            warn(f"the start is named {given!r}; should the run have amounts={not amounts}?")
        initial, supply, decay = (each.pinned(space) for each in (initial, supply, decay))
        starts, wells = releases(initial, space), releases(supply, space)
        soonest = flat[flat > 0].min(initial=np.inf)

        def ask(discrete: DiscreteProblem, _: slice) -> Answer:
            space, bound = discrete.space, initial.bind(discrete.space)
            start = space.load(bound, "the initial field", True, None if amounts else discrete.w)
            rates = space.project(decay.bind(space), "the decay").coefficient()
            added = space.load(supply.bind(space), "the supply", True)
            equation = DrivenEquation(discrete, added, rates)
            phi = equation.states(start, flat, tol)
            if space.order > 1 and (flat == 0).any():
                phi[flat == 0] = _calm(discrete, bound, phi[flat.argmin()], start.sum(), amounts)
            return Answer(phi[None], partial(equation.balance, start, flat))

        spots = spots_at(first, starts, soonest)
        features = Features(
            np.vstack([wells, spots.spots.reshape(-1, wells.shape[1])]),
            np.r_[np.full(len(wells), ROUND_A_WELL[first.mesh.dim]), spots.sizes],
            borders_of([initial, supply, decay], first.mesh),
        )
        discrete, answer, error = answered(first, Question(ask, features, judged=flat > 0))
        if len(starts) and error.may_exceed(tolerated(first)):
            check_resolution(discrete, discrete.space.source_loads(starts), starts, soonest)
    name, own = ("amount", discrete.amounts) if amounts else ("phi", discrete.space)
    values = answer.fields[0] * discrete.amounts.node_weight if amounts else answer.fields[0]
    rest = tol, answer.more, tuple(dict.fromkeys(first.warnings + warnings)), error
    if discrete is first or first.problem.accuracy is not None:
        return EvolutionResult(discrete, name, times, values, *rest)
    return EvolutionResult(first, name, times, values, *rest, own)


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


class DrivenEquation:
    """M φ' + (K + decay) φ = `supply` + what the walls let in, with decay at these `rates`."""

    def __init__(self, discrete: DiscreteProblem, supply: np.ndarray, rates: np.ndarray) -> None:
        self._discrete, self._supply, self._force = discrete, supply, supply.copy()
        self._decay = discrete.decay_matrix(rates)
        # Where two fixed walls meet, a node takes the mean of their values.
        sums, counts = np.zeros((2, len(supply)))
        for wall in discrete.walls:
            if isinstance(wall.condition, Fixed):
                sums[wall.nodes] += wall.values
                counts[wall.nodes] += 1
            elif isinstance(wall.condition, Flux):
                self._force += wall_matrix(discrete.space, wall.facets) @ self._values(wall)
            else:
                self._force += discrete.leaks[wall.name] @ self._values(wall)
        self._held, self._system = sums / np.maximum(counts, 1), discrete.decaying(rates)
        taken = discrete.coupling @ self._held + self._decay.apply(self._held)
        self._free_force = (self._force - taken)[discrete.free]

    @cached_property
    def _conduction(self) -> sp.csr_array:
        """K without the leaks of walls."""
        return stiffness_matrix(self._discrete.space, self._discrete.kappa)

    def _values(self, wall: Wall) -> np.ndarray:
        return np.bincount(wall.nodes, wall.values, len(self._supply))

    def states(self, start: np.ndarray, times: np.ndarray, tol: float) -> np.ndarray:
        """φ `(times, nodes)` from M φ(0) = `start`, at `times` in any order."""
        free, order = self._discrete.free, np.argsort(times)
        phi = np.tile(self._held, (len(times), 1))
        start = (start - self._discrete.mass.apply(self._held))[free]
        phi[order[:, None], free] = driven(self._system, start, self._free_force, times[order], tol)
        return phi

    def balance(self, start: np.ndarray, times: np.ndarray) -> MassBalance:
        """The books of a run. Sums over an infinite time are NaN.

        Flows are small differences of φ, as of temperatures in kelvin, so φ is found afresh here,
        as exactly as it can be.
        """
        phi = self.states(start, times, SMALLEST_TOL)
        discrete, free = self._discrete, self._discrete.free
        spent = np.where(np.isinf(times), 0, times)[:, None]
        # The equation, integrated over time, gives ∫ φ dt from one solve. Closed pieces are left
        # with a wrong constant, which nothing below depends on.
        lost = start - discrete.mass.apply(phi)
        integral = spent * self._held
        if not self._system.closed.all():
            loads = lost[:, free] + spent * self._free_force
            integral[:, free] = steady(self._system, loads, 1e-10)
        unknown = np.where(np.isinf(times), np.nan, 0)
        flow = self._by_name(self._by_facet(phi, np.ones_like(spent), 0))
        outflow = self._by_name(self._by_facet(integral, spent, lost))
        supplied = spent[:, 0] * self._supply.sum() + unknown
        outflow = {name: values + unknown for name, values in outflow.items()}
        decayed = integral @ self._decay.totals + unknown
        return MassBalance(phi @ discrete.mass.totals, supplied, decayed, flow, outflow)

    def _by_facet(self, phi: np.ndarray, spent: np.ndarray, lost: np.ndarray | float) -> np.ndarray:
        """What leaves through each facet of the walls, `(times, facets)`.

        `phi` is integrated over the time `spent`, in which the nodes `lost` so much. A node that is
        held, or as good as held, passes on whatever its own equation leaves over.
        """
        discrete, walls = self._discrete, self._discrete.walls
        integrals = [facet_integrals(discrete.space, wall.facets) for wall in walls]
        areas = [each.sum(axis=1) for each in integrals]
        surplus = spent * self._supply - phi @ self._conduction - self._decay.apply(phi) + lost
        (held, leaking), flows = np.zeros((2, len(self._held))), []
        for wall, area, integral in zip(walls, areas, integrals, strict=True):
            facets, condition, values = wall.facets, wall.condition, self._values(wall)
            if isinstance(condition, Fixed):
                np.add.at(held, facets, area[:, None])
                flows.append(np.zeros((len(phi), len(facets))))
            elif isinstance(condition, Flux):
                surplus += spent * (wall_matrix(discrete.space, facets) @ values)
                flows.append(-spent * (integral @ values))
            else:
                np.add.at(leaking, facets, condition.h * area[:, None])
                excess = phi - spent * values
                surplus -= excess @ discrete.leaks[wall.name]
                flows.append(condition.h * (excess @ integral.T))
        pinned = (held == 0) & (leaking > PINNED * self._conduction.diagonal())
        for wall, area, flow in zip(walls, areas, flows, strict=True):
            if isinstance(wall.condition, Fixed):
                flow += area * (surplus[:, wall.facets] / held[wall.facets]).sum(axis=2)
            elif isinstance(wall.condition, Robin):
                shares = wall.condition.h / np.where(pinned, leaking, np.inf)[wall.facets]
                flow += area * (surplus[:, wall.facets] * shares).sum(axis=2)
        return np.hstack([np.empty((len(phi), 0)), *flows])

    def _by_name(self, flows: np.ndarray) -> dict[str, np.ndarray]:
        mesh = self._discrete.mesh
        active = np.vstack([mesh.cells[:0, 1:], *(wall.facets for wall in self._discrete.walls)])
        named = {n: flows[:, find_rows(active, f) >= 0].sum(1) for n, f in mesh.boundaries.items()}
        return {name_of_all(mesh): flows.sum(axis=1)} | named
