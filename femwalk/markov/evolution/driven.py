"""A linear equation whose terms stay as they are."""

from functools import cached_property

import numpy as np

from femwalk.fem.assembly import DiscreteProblem
from femwalk.fem.forms import wall_matrix
from femwalk.fem.problem.conditions import Flux, Robin
from femwalk.fem.problem.walls import Wall
from femwalk.fem.transport.passing import Passed
from femwalk.markov.evolution.ledger import Ledger, held_values
from femwalk.numerics.linear.factor import one_blas_thread
from femwalk.numerics.linear.steady import steady
from femwalk.numerics.time.forcing import drifted, driven
from femwalk.numerics.time.integrator import SMALLEST_TOL
from femwalk.results.evolution import MassBalance

# At a node that leaks this many times faster than it exchanges, φ − outside drowns in rounding,
# while what the node itself stores is of no account.
PINNED = 1e5
# Under a drift, the books are found to this tolerance.
DRIFTING_TOL = 1e-10


class DrivenEquation:
    """M φ' + (K + decay) φ = `supply` + what the walls let in, with decay at these `rates`."""

    def __init__(self, discrete: DiscreteProblem, supply: np.ndarray, rates: np.ndarray) -> None:
        self._discrete, self._supply, self._force = discrete, supply, supply.copy()
        self._decay = discrete.decay_matrix(rates)
        for number, wall in enumerate(discrete.walls):
            if isinstance(wall.condition, Flux):
                self._force += wall_matrix(discrete.space, wall.facets) @ self._values(wall)
            elif isinstance(wall.condition, Robin):
                self._force += discrete.leaks[number] @ self._values(wall)
        self._held, self._system = held_values(discrete, 0), discrete.decaying(rates)
        taken = discrete.coupling @ self._held + self._decay.apply(self._held)
        self._free_force = (self._force - taken)[discrete.free]

    @cached_property
    def _exchange(self) -> Passed:
        return self._discrete.transport.operator()

    def _values(self, wall: Wall) -> np.ndarray:
        return wall.spread(wall.value.fixed, len(self._supply))

    def _free(self, start: np.ndarray) -> np.ndarray:
        return (start - self._discrete.mass.apply(self._held))[self._discrete.free]

    def states(self, start: np.ndarray, times: np.ndarray, tol: float) -> np.ndarray:
        """φ `(times, nodes)` from M φ(0) = `start`, at `times` in any order."""
        phi, order = np.tile(self._held, (len(times), 1)), np.argsort(times)
        found = driven(self._system, self._free(start), self._free_force, times[order], tol)
        phi[order[:, None], self._discrete.free] = found
        return phi

    def _summed(self, start: np.ndarray, times: np.ndarray, spent: np.ndarray) -> list[np.ndarray]:
        """φ, as exactly as it can be found, and ∫ φ dt."""
        discrete, free, integral = self._discrete, self._discrete.free, spent * self._held
        if not self._system.symmetric:
            phi, order = np.tile(self._held, (len(times), 1)), np.argsort(times)
            given = self._free(start), self._free_force, times[order], DRIFTING_TOL, True
            with one_blas_thread:
                found = drifted(self._system, *given)
            phi[order[:, None], free], integral[order[:, None], free] = found
            return [phi, integral]
        # The equation, integrated over time, gives ∫ φ dt from one solve. Closed pieces are left
        # with a wrong constant, which no flow depends on.
        phi = self.states(start, times, SMALLEST_TOL)
        if not self._system.closed.all() or self._exchange.flows:
            loads = (start - discrete.mass.apply(phi))[:, free] + spent * self._free_force
            integral[:, free] = steady(self._system, loads, 1e-10)
        return [phi, integral]

    def balance(self, start: np.ndarray, times: np.ndarray) -> MassBalance:
        """The books of a run. Sums over an infinite time are NaN.

        Flows are small differences of φ, as of temperatures in kelvin, so φ is found afresh here.
        """
        discrete, ledger = self._discrete, Ledger(self._discrete)
        spent = np.where(np.isinf(times), 0, times)[:, None]
        phi, integral = self._summed(start, times, spent)
        unknown = np.where(np.isinf(times), np.nan, 0)
        flow = self._flows(ledger, phi, np.ones_like(spent), 0)
        outflow = self._flows(ledger, integral, spent, start - discrete.mass.apply(phi)) + unknown
        supplied = spent[:, 0] * self._supply.sum() + unknown
        decayed = integral @ self._decay.totals + unknown
        by_name = (dict(zip(ledger.names, each, strict=True)) for each in (flow, outflow))
        return MassBalance(phi @ discrete.mass.totals, supplied, decayed, *by_name)

    def _flows(
        self, ledger: Ledger, phi: np.ndarray, spent: np.ndarray, lost: np.ndarray | float
    ) -> np.ndarray:
        """What leaves, `(names, times)`, of `phi` summed over the time `spent`, and the `lost`."""
        discrete, (matrix, rows, _) = self._discrete, self._exchange
        surplus = spent * self._supply - (matrix @ phi.T).T - self._decay.apply(phi) + lost
        known = ledger.passed(rows, phi)
        for number, (wall, integral) in enumerate(
            zip(discrete.walls, ledger.integrals, strict=True)
        ):
            values = self._values(wall)
            if isinstance(wall.condition, Flux):
                surplus += spent * (wall_matrix(discrete.space, wall.facets) @ values)
                known[number] = -spent * (integral @ values)
            elif isinstance(wall.condition, Robin):
                excess = phi - spent * values
                surplus -= excess @ discrete.leaks[number]
                known[number] = excess @ integral.T
        return ledger.flows(surplus, known, PINNED * matrix.diagonal()).T
