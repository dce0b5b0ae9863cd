"""The heat equation on a mesh, as matrices."""

import math
from collections.abc import Iterator, Mapping
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from femwalk.errors import InputError
from femwalk.fem.forms import mass_and_stiffness, wall_mass
from femwalk.fem.walls import Condition, Fixed, Robin, assign
from femwalk.formats.files import PathLike
from femwalk.formats.store import stream
from femwalk.geometry.mesh.mesh import Mesh
from femwalk.numerics.linear.mass import DiagonalMass
from femwalk.numerics.linear.system import System
from femwalk.numerics.memory import require_memory
from femwalk.numerics.time.integrator import Integrator

# Squares of the entries, and of their inverses, must still fit in floating point.
LARGEST = 1e140


class Operator:
    """w ∂φ/∂t = ∇·(κ ∇φ), with `capacity` w and `conductivity` κ given for each cell.

    `mass` covers every node. `system` covers the `free` ones: those off the absorbing and fixed
    walls. `coupling` has the stiffness's columns of the others.
    `walls` are those that do not reflect.
    """

    def __init__(
        self,
        mesh: Mesh,
        capacity: np.ndarray,
        conductivity: np.ndarray,
        conditions: Mapping[str, Condition],
    ) -> None:
        self.mesh, self.capacity, self.conductivity = mesh, capacity, conductivity
        self.conditions = conditions
        nodes = len(mesh.points)
        with np.errstate(all="ignore"):
            self.mass, stiffness = mass_and_stiffness(
                mesh.cells, mesh._flat, nodes, capacity, conductivity
            )
        diagonals = np.r_[self.mass, stiffness.diagonal()]
        if not ((diagonals > 1 / LARGEST) & (diagonals < LARGEST)).all():
            raise InputError(
                "the coefficients are too large or too small for floating point. Rescale the "
                "density or the rate, or raise the density's smallest values with floor=."
            )
        leak, held = np.zeros(nodes), np.zeros(nodes, bool)
        self.walls = [(facets, condition) for _, facets, condition in assign(mesh, conditions)]
        for facets, condition in self.walls:
            if isinstance(condition, Robin):
                exchange = condition.h * wall_mass(facets, mesh._flat_facets(facets), nodes)
                stiffness, leak = stiffness + exchange, leak + exchange.sum(axis=1)
            elif isinstance(condition, Fixed):
                held[facets] = True
        self.free = np.flatnonzero(~held)
        if not len(self.free):
            raise InputError("every node lies on an absorbing wall. Use a finer mesh.")
        self.coupling = sp.csr_array(
            stiffness @ sp.diags_array(held * 1.0) if held.any() else (nodes, nodes)
        )
        if held.any():
            leak = (leak - self.coupling.sum(axis=1))[self.free]
            stiffness = stiffness[self.free][:, self.free]
        self.system = System(DiagonalMass(self.mass[self.free]), stiffness, leak, mesh.dim)
        self._decaying = (np.zeros(nodes), self.system)

    def decaying(self, decay: np.ndarray) -> System:
        """The system with `decay` on its diagonal. The last one is kept, with its factors."""
        known, system = self._decaying
        if not decay.any():
            return self.system
        if not np.array_equal(decay, known):
            system = self.system.losing(sp.diags_array(decay[self.free]))
            self._decaying = (decay, system)
        return system

    def restricted(self, rows: sp.csr_array) -> sp.csr_array:
        """The columns of the free nodes, from loads or interpolation weights on all nodes."""
        return rows if len(self.free) == len(self.mass) else rows[:, self.free]

    def extended(self, states: np.ndarray) -> np.ndarray:
        """States on all nodes, from those on the free ones."""
        if len(self.free) == len(self.mass):
            return states
        values = np.zeros((*states.shape[:-1], len(self.mass)))
        values[..., self.free] = states
        return values

    def solve(self, loads: sp.csr_array, times: np.ndarray, integrator: Integrator) -> np.ndarray:
        """φ `(loads, times, nodes)` from M φ(0) = each row of `loads`; `times` in any order."""
        shape = (loads.shape[0], len(times), len(self.mass))
        require_memory(
            8.0 * math.prod(shape),
            "the fields of {:,} sources at {:,} times on {:,} nodes".format(*shape),
            "Take fewer at once, stream them to disk with store=, or use kernel.",
        )
        phi = np.empty(shape)
        for sources, steps, block in self._blocks(loads, times, integrator):
            phi[np.ix_(sources, steps)] = block
        return phi

    def fields(
        self, loads: sp.csr_array, times: np.ndarray, integrator: Integrator, store: PathLike | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The same, in memory or mapped from the file `store`, and each field's total."""
        if store is None:
            phi = self.solve(loads, times, integrator)
            return phi, phi @ self.mass
        totals = np.empty((loads.shape[0], len(times)))

        def weighed() -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
            for sources, steps, block in self._blocks(loads, times, integrator):
                totals[np.ix_(sources, steps)] = block @ self.mass
                yield sources, steps, block

        return stream(store, (loads.shape[0], len(times), len(self.mass)), weighed()), totals

    def _blocks(
        self, loads: sp.csr_array, times: np.ndarray, integrator: Integrator
    ) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """The same in parts: the numbers of some loads and of some times, and φ for those."""
        order = np.argsort(times)
        for when, which, states in integrator.blocks(
            self.system, self.restricted(loads), times[order]
        ):
            yield which, order[when], self.extended(states).swapaxes(0, 1)

    @cached_property
    def crossing_times(self) -> np.ndarray:
        """At each node, h²/D: about the time that a walker needs to cross the cells there."""
        return self.mesh._at_nodes(self.mesh._sizes**2 * self.capacity / self.conductivity)
