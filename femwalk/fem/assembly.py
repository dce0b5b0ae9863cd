"""A problem on a space, as a system of matrices."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from femwalk.checks import frozen
from femwalk.errors import InputError, progress, recording
from femwalk.fem.fields.function import Display, GridFunction
from femwalk.fem.fitting import space_for
from femwalk.fem.forms import leak_matrix, mass_matrix, stiffness_matrix
from femwalk.fem.problem.medium import Given, GivenMedium
from femwalk.fem.problem.problem import Problem, overlay_of
from femwalk.fem.problem.walls import Fixed, Robin, stored_conditions, walls_on
from femwalk.fem.space.lagrange import LagrangeSpace
from femwalk.fem.space.space import CellSpace, Space, Weighted
from femwalk.numerics.linear.mass import Mass
from femwalk.numerics.linear.system import System
from femwalk.view.scene import Overlay

# Squares of the entries, and of their inverses, must still fit in floating point.
LARGEST = 1e140


class DiscreteProblem:
    """A `problem` on a `space`, with its `density`, `capacity` and `conductivity` in each cell.

    `w` and `kappa` are the last two as the space's forms take them.

    `mass` covers every unknown. `system` covers the `free` ones: those off the absorbing and fixed
    walls. `coupling` has the stiffness's columns of the others. `walls` are those that do not
    reflect, and `leaks` their terms in the stiffness. `settings` is what was chosen, and `warnings`
    what was said on the way here.
    """

    def __init__(self, problem: Problem, space: Space) -> None:
        self.problem, self.space, self.mesh, size = problem, space, space.mesh, space.size
        with recording() as self.warnings:
            self.walls, found = walls_on(space.mesh, problem.walls), problem.medium.on(space)
        self.density, self.capacity, self.conductivity = map(frozen, found[:3])
        self.settings, self._pinned = found.settings, found.pinned
        with np.errstate(all="ignore"):
            self._rho, self.w, self.kappa = (
                found.at(space.quadrature) if isinstance(space, LagrangeSpace) else found[:3]
            )
            self.mass = mass_matrix(space, self.w)
            stiffness = stiffness_matrix(space, self.kappa)
        diagonals = np.r_[self.mass.diagonal, stiffness.diagonal()]
        if not ((diagonals > 1 / LARGEST) & (diagonals < LARGEST)).all():
            raise InputError(
                "the coefficients are too large or too small for floating point. Rescale the "
                "density or the rate, or raise the density's smallest values with floor=."
            )
        system, held = System(self.mass, stiffness, np.zeros(size), self.mesh.dim), np.zeros(size)
        self.leaks: dict[str, sp.csr_array] = {}
        for name, facets, condition, nodes, _ in self.walls:
            if isinstance(condition, Robin):
                self.leaks[name] = leak_matrix(space, facets, condition.h, system.stiffness)
                system = system.losing(self.leaks[name])
            elif isinstance(condition, Fixed):
                held[nodes] = 1
        self.free, self.coupling = np.flatnonzero(held == 0), sp.csr_array((size, size))
        if not len(self.free):
            raise InputError("every node lies on an absorbing wall. Use a finer mesh.")
        if held.any():
            self.coupling = sp.csr_array(system.stiffness @ sp.diags_array(held))
            system = system.part(self.free, (system.leak - self.coupling.sum(axis=1))[self.free])
        self.system, self._decaying = system, (np.empty(0), system)

    def __reduce__(self) -> tuple[Any, ...]:  # a user's function is seldom picklable
        return DiscreteProblem, (self.stored(), self.space), {"warnings": self.warnings}

    def stored(self) -> Problem:
        """The same problem with its functions as their values here, which files can hold."""
        mesh, (problem, medium) = self.space.front, (self.problem, self.problem.medium)
        tables = self.capacity, self.conductivity, self.density
        w, kappa, rho = (Given.in_cells(mesh, each) for each in tables)
        given = GivenMedium(medium.name, w, kappa, rho, medium.model, medium.rate, self.settings)
        walls = stored_conditions(self.mesh, problem.walls, self.walls)
        return Problem(mesh, given, walls, time_unit=problem.time_unit, overlay=self.overlay)

    def refined(self) -> "DiscreteProblem":
        """The problem on the next level of the mesh. Its functions are called afresh."""
        return DiscreteProblem(replace(self.problem, medium=self._pinned), self.space.refined())

    def decay_matrix(self, rates: np.ndarray) -> Mass:
        """∫ decay w N_i N_j, for these `rates` in cells."""
        return mass_matrix(self.space, self.space.at_quadrature(rates) * self.w)

    def decaying(self, rates: np.ndarray) -> System:
        """The system with decay at these `rates` in cells. The last is kept, with its factors."""
        known, system = self._decaying
        if not rates.any():
            return self.system
        if not np.array_equal(rates, known):
            loss = self.decay_matrix(rates).part(self.free)
            system = self.system.losing(loss.matrix)
            self._decaying = (rates, system)
        return system

    def restricted(self, rows: sp.csr_array) -> sp.csr_array:
        """The columns of the free unknowns, from loads or interpolation weights on all."""
        return rows if len(self.free) == self.space.size else rows[:, self.free]

    def extended(self, states: np.ndarray) -> np.ndarray:
        """States on all unknowns, from those on the free ones."""
        if len(self.free) == self.space.size:
            return states
        values = np.zeros((*states.shape[:-1], self.space.size))
        values[..., self.free] = states
        return values

    @cached_property
    def overlay(self) -> Overlay:
        """What pictures show of the medium."""
        return self.problem.overlay or overlay_of(self.problem.medium.parts(), self.mesh)

    @property
    def density_function(self) -> GridFunction:
        """ρ in each cell."""
        cells, display = CellSpace(self.space.front), Display(overlay=self.overlay)
        return GridFunction(cells, self.density, "density", display=display)

    @cached_property
    def amounts(self) -> Weighted:
        """The space of w φ."""
        return self.space.weighted(self.capacity, self.w)

    @cached_property
    def data(self) -> Weighted:
        """The space of ρ φ."""
        return self.space.weighted(self.density, self._rho)

    @cached_property
    def crossing_times(self) -> np.ndarray:
        """At each node, h²/D: about the time that a walker needs to cross the cells there."""
        return self.mesh.at_nodes(self.mesh.sizes**2 * self.capacity / self.conductivity)


def discretise(problem: Problem) -> DiscreteProblem:
    """`problem` on the space that suits it."""
    with recording():
        space = space_for(problem)
        progress("Assembling")
        return DiscreteProblem(problem, space)
