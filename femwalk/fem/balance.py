"""The heat equation with supply, decay and walls that have values, and its books."""

from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np

from femwalk.fem.forms import wall_mass
from femwalk.fem.operator import Operator
from femwalk.fem.walls import Fixed, Flux, Robin, name_of_all, values_at
from femwalk.geometry.cells.simplices import volumes
from femwalk.geometry.cells.topology import find_rows
from femwalk.numerics.linear.steady import steady
from femwalk.numerics.time.forcing import driven
from femwalk.numerics.time.integrator import SMALLEST_TOL


class Books(NamedTuple):
    """At each time: what there is, and since the start what has come and gone.

    `flow` is the rate out through each named wall, and `outflow` its sum over time.
    """

    total: np.ndarray
    supplied: np.ndarray
    decayed: np.ndarray
    flow: Mapping[str, np.ndarray]
    outflow: Mapping[str, np.ndarray]


class Balance:
    """M φ' + (K + diag(`decay`)) φ = `supply` + what the walls let in.

    Both are loads on the nodes.
    """

    def __init__(self, operator: Operator, supply: np.ndarray, decay: np.ndarray) -> None:
        self._operator, self._supply, self._decay = operator, supply, decay
        mesh, nodes = operator.mesh, len(supply)
        self._values, self._force = [], supply.copy()
        # Where two fixed walls meet, a node takes the mean of their values.
        sums, counts = np.zeros(nodes), np.zeros(nodes)
        for facets, condition in operator.walls:
            used, values = np.unique(facets), np.zeros(nodes)
            values[used] = values_at(condition, mesh.points[used])
            self._values.append(values)
            if isinstance(condition, Fixed):
                sums += values
                counts[used] += 1
            else:
                inflow = wall_mass(facets, mesh._flat_facets(facets), nodes) @ values
                self._force += inflow * (condition.h if isinstance(condition, Robin) else 1)
        self._held = sums / np.maximum(counts, 1)
        self._system = operator.decaying(decay)

    def states(self, start: np.ndarray, times: np.ndarray, tol: float) -> np.ndarray:
        """φ `(times, nodes)` from M φ(0) = `start`, at `times` in any order."""
        free, order = self._operator.free, np.argsort(times)
        phi = np.tile(self._held, (len(times), 1))
        phi[order[:, None], free] = driven(
            self._system, start[free], self._free_force, times[order], tol
        )
        return phi

    @cached_property
    def _free_force(self) -> np.ndarray:
        return (self._force - self._operator.coupling @ self._held)[self._operator.free]

    def books(self, start: np.ndarray, times: np.ndarray) -> Books:
        """The books of a run. Sums over an infinite time are NaN.

        Flows are small differences of φ, as of temperatures in kelvin, so φ is found afresh here,
        as exactly as it can be.
        """
        phi = self.states(start, times, SMALLEST_TOL)
        operator, free = self._operator, self._operator.free
        spent = np.where(np.isinf(times), 0, times)[:, None]
        # The equation, integrated over time, gives ∫ φ dt from one solve. Closed pieces are left
        # with a wrong constant, which nothing below depends on.
        lost = start - operator.mass * phi
        integral = spent * self._held
        if not self._system.closed.all():
            integral[:, free] = steady(
                self._system, lost[:, free] + spent * self._free_force, 1e-10
            )
        unknown = np.where(np.isinf(times), np.nan, 0)
        flow = self._by_name(self._through_facets(phi, np.ones_like(spent), 0))
        outflow = self._by_name(self._through_facets(integral, spent, lost))
        return Books(
            phi @ operator.mass,
            spent[:, 0] * self._supply.sum() + unknown,
            integral @ self._decay + unknown,
            flow,
            {name: values + unknown for name, values in outflow.items()},
        )

    def _through_facets(
        self, phi: np.ndarray, spent: np.ndarray, lost: np.ndarray | float
    ) -> np.ndarray:
        """What leaves through each facet of the operator's walls, `(times, facets)`.

        `phi` is integrated over the time `spent`, in which the nodes `lost` so much.
        """
        operator, mesh = self._operator, self._operator.mesh
        areas = [volumes(mesh._flat_facets(facets)) for facets, _ in operator.walls]
        # A held node passes on whatever its own equation leaves over, shared among its facets.
        surplus = spent * self._force - phi @ operator.coupling - phi * self._decay + lost
        held = np.zeros(len(self._held))
        for (facets, condition), area in zip(operator.walls, areas, strict=True):
            if isinstance(condition, Fixed):
                np.add.at(held, facets, area[:, None])
        flows = [np.empty((len(phi), 0))]
        for (facets, condition), area, values in zip(
            operator.walls, areas, self._values, strict=True
        ):
            if isinstance(condition, Fixed):
                flows.append(area * (surplus[:, facets] / held[facets]).sum(axis=2))
            elif isinstance(condition, Flux):
                flows.append(-spent * area * values[facets].mean(axis=1))
            else:
                flows.append(condition.h * area * (phi - spent * values)[:, facets].mean(axis=2))
        return np.hstack(flows)

    def _by_name(self, flows: np.ndarray) -> dict[str, np.ndarray]:
        mesh = self._operator.mesh
        active = np.vstack([mesh.cells[:0, 1:], *(facets for facets, _ in self._operator.walls)])
        named = {
            n: flows[:, find_rows(active, f) >= 0].sum(axis=1) for n, f in mesh.boundaries.items()
        }
        return {name_of_all(mesh): flows.sum(axis=1)} | named
