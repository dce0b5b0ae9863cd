"""The heat equation with supply, decay and walls that have values, and its books."""

from functools import cached_property, partial

import numpy as np
import scipy.sparse as sp

from femwalk.errors import recording, warn
from femwalk.fem.assembly import DiscreteProblem
from femwalk.fem.expressions.base import Expression
from femwalk.fem.expressions.tabulated import Interpolant
from femwalk.fem.forms import facet_integrals, stiffness_matrix, wall_matrix
from femwalk.fem.problem.walls import Fixed, Flux, Robin, Wall, name_of_all
from femwalk.geometry.cells.topology import find_rows
from femwalk.markov.timing import check_resolution
from femwalk.numerics.linear.steady import steady
from femwalk.numerics.time.forcing import driven
from femwalk.numerics.time.integrator import SMALLEST_TOL
from femwalk.numerics.time.series import check_many_times
from femwalk.results.evolution import EvolutionResult, MassBalance

# At a node that leaks this many times faster than it exchanges, φ − outside drowns in rounding,
# while what the node itself stores is of no account.
PINNED = 1e5


def evolve(
    discrete: DiscreteProblem,
    initial: Expression,
    times: np.ndarray,
    supply: Expression,
    decay: Expression,
    amounts: bool,
    tol: float,
) -> EvolutionResult:
    """See `Walk.evolve`."""
    space, flat = discrete.space, times.reshape(-1)
    check_many_times(len(flat), space.size)
    with recording() as warnings:
        given = initial.function.name if isinstance(initial, Interpolant) else None
        others = ("phi",) if amounts else ("amount", "probability")
        if given in others and (discrete.capacity != 1).any():
            warn(f"the start is named {given!r}; should the run have amounts={not amounts}?")
        initial = initial.bind(space)
        for _, location, _ in initial.point_masses():
            loads = space.interpolation(location)
            first = flat[flat > 0].min(initial=np.inf)
            check_resolution(discrete, loads, loads @ space.points, first)
        weight = None if amounts else discrete.w
        start = space.load(initial, "the initial field", True, weight)
        rates = decay.bind(space).project(space.mesh, "the decay").mean()
        added = space.load(supply.bind(space), "the supply", True)
        equation = DrivenEquation(discrete, added, rates)
        phi = equation.states(start, flat, tol)
    name, values = ("amount", phi * discrete.amounts.node_weight) if amounts else ("phi", phi)
    said = dict.fromkeys(discrete.warnings + warnings)
    balance = partial(equation.balance, start, flat)
    return EvolutionResult(discrete, name, times, values, tol, balance, tuple(said))


class DrivenEquation:
    """M φ' + (K + decay) φ = `supply` + what the walls let in, with decay at `rates` in cells."""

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
