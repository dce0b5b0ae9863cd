"""A problem on a space, as a system of matrices."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from femwalk.checks import frozen
from femwalk.errors import InputError, muted, progress, recording, stage
from femwalk.fem.expressions.base import Constant, Expression
from femwalk.fem.expressions.changing import Forgotten
from femwalk.fem.expressions.tabulated import Interpolant
from femwalk.fem.fields.function import Display, GridFunction
from femwalk.fem.fitting.choice import first_layout, layout_of, linear_mesh, refinable, space_on
from femwalk.fem.fitting.layout import Features, Layout
from femwalk.fem.forms import leak_matrix, mass_matrix
from femwalk.fem.problem.conditions import Fixed, Robin
from femwalk.fem.problem.medium import StoredMedium
from femwalk.fem.problem.problem import Problem, overlay_of
from femwalk.fem.problem.stored import stored_conditions
from femwalk.fem.problem.walls import walls_on
from femwalk.fem.space.space import CellSpace, Space, Weighted
from femwalk.fem.transport.operator import Transport
from femwalk.geometry.domain import Domain
from femwalk.numerics.linear.mass import Mass
from femwalk.numerics.linear.system import System
from femwalk.view.scene import Overlay

# Squares of the entries, and of their inverses, must still fit in floating point.
LARGEST = 1e140


class DiscreteProblem:
    """A `problem` on a `space`, with its `density`, `capacity` and `conductivity` in each cell.

    `rho`, `w` and `kappa` are the same as the space's forms take them.

    `mass` covers every unknown. `system` covers the `free` ones: those off the absorbing and fixed
    walls. `coupling` has the stiffness's columns of the others, and `backward_coupling` those of
    its transpose. `walls` are those that do not reflect, and `leaks` the terms of the Robin ones,
    by their number. `transport` has the rest of the stiffness, and `changing` whatever in either
    varies. `settings` is what was chosen, and `warnings` what was said on the way here. If it
    stands in for a `first` one, it has those of that, and its simple expressions, the `parts`.
    """

    def __init__(
        self,
        problem: Problem,
        space: Space,
        layout: Layout | None = None,
        first: "DiscreteProblem | None" = None,
    ) -> None:
        self._layout, self._asked = layout, list[tuple[Features, DiscreteProblem]]()
        self.problem, self.space, self.mesh, size = problem, space, space.mesh, space.size
        with recording() as said:
            self.walls, found = walls_on(space, problem.walls), problem.medium.on(space)
            self.rho, self.w, self.kappa = found.forms
            self.transport = Transport(problem, space, self.walls, self.w, self.kappa)
        self.density, self.capacity, self.conductivity = map(frozen, found[:3])
        self._pinned = found.pinned
        self.settings: dict[str, Any] = first.settings if first else found.settings
        self.warnings: list[str] = first.warnings if first else said
        self.parts: list[Expression] = first.parts if first else problem.medium.parts()
        with np.errstate(all="ignore"):
            self.mass = mass_matrix(space, self.w)
            stiffness, _, lost = self.transport.operator()
        diagonals = self.mass.diagonal, stiffness.diagonal()
        sizes = np.r_[diagonals[0], np.abs(diagonals[1]).clip(1 if problem.drift else 0)]
        if not ((sizes > 1 / LARGEST) & (sizes < LARGEST)).all():
            raise InputError(
                "the coefficients are too large or too small for floating point. Rescale the "
                "density or the rate, or raise the density's smallest values with floor=."
            )
        even, analysis = not problem.drift, None if problem.drift else space.analysis
        system = System(
            self.mass, stiffness, np.array(lost), self.mesh.dim, even, analysis=analysis
        )
        self.leaks: dict[int, sp.csr_array] = {}
        self.changing, held = list(self.transport.changing), np.zeros(size)
        for number, wall in enumerate(self.walls):
            if isinstance(wall.condition, Fixed):
                held[wall.nodes] = 1
            elif isinstance(wall.condition, Robin) and wall.h.names:
                self.changing.append(wall.h)
            elif isinstance(wall.condition, Robin):
                h = wall.spread(wall.h.fixed, size)
                self.leaks[number] = leak_matrix(space, wall.facets, h, system.stiffness)
                system = system.losing(self.leaks[number])
        self.free = np.flatnonzero(held == 0)
        self.coupling = self.backward_coupling = sp.csr_array((size, size))
        if not len(self.free):
            raise InputError("every node lies on an absorbing wall. Use a finer mesh.")
        if held.any():
            self.coupling, self.backward_coupling = (
                sp.csr_array(each.stiffness @ sp.diags_array(held))
                for each in (system, system.backward)
            )
            leak = system.leak - self.backward_coupling.sum(axis=1)
            system = system.part(self.free, leak[self.free])
        self._system, self._decaying = system, (np.empty(0), system)

    @property
    def system(self) -> System:
        """M and K, for whatever needs them to stay as they are."""
        self.require_constant()
        return self._system

    def require_whole(self) -> None:
        """Refuse to solve a stored problem that has lost a function."""
        for what in self.problem.forgotten:
            Forgotten(what)()

    def require_constant(self) -> None:
        """Refuse what needs a walk that is the same at all times."""
        self.require_whole()
        if self.changing:
            names = " and ".join(sorted(self.changing[0].names - {"x"}))
            raise InputError(
                f"this needs a walk that stays as it is, but {self.changing[0].name} is Varying "
                f"with {names}. Use evolve; or transition at given times, if only t comes into it."
            )

    def require_symmetry(self, what: str) -> None:
        """Refuse `what` needs walkers to go back as readily as they came."""
        self.require_constant()
        if self.problem.drift:
            raise InputError(f"{what} needs symmetry, which a drift breaks. Leave drift= out.")

    @property
    def closed(self) -> bool:
        """Whether it is known to lose no walker."""
        return not self.changing and bool(self._system.closed.all())

    def __reduce__(self) -> tuple[Any, ...]:  # a user's function is seldom picklable
        return DiscreteProblem, (self.stored(), self.space), {"warnings": self.warnings}

    @property
    def coefficients(self) -> tuple[Sequence[np.ndarray], Sequence[np.ndarray]]:
        """ρ, w and c κ: their means in each cell, and as the forms take them."""
        return (self.density, self.capacity, self.conductivity), (self.rho, self.w, self.kappa)

    def stored(self) -> Problem:
        """The same problem with its functions as their values here, which files can hold."""
        problem, medium = self.problem, self.problem.medium
        rest: Any = *self.coefficients, medium.model, medium.rate, self.settings
        given = StoredMedium(medium.name, self.space, *rest)
        walls, transport = stored_conditions(problem.walls, self.walls), self.transport
        bound = problem.max_nodes if problem.accuracy else None
        rest = bound, problem.time_unit, "auto", problem.accuracy, self.overlay
        lost = (each.name for each in (*transport.varying.values(), *transport.drift) if each.names)
        drift = problem.drift and self._kept(problem.drift, transport.velocity())
        tensor = problem.tensor and self._kept(problem.tensor, transport.tensor)
        rest = *rest, drift, tensor, False, 0.0, (*problem.forgotten, *dict.fromkeys(lost))
        return Problem(self.space.front, given, walls, None, None, *rest)

    def _kept(self, parts: tuple[Expression, ...], values: Any) -> tuple[Expression, ...]:
        """A vector or a tensor with these `values` at the points, as polynomials in each cell."""
        if all(isinstance(part, Constant) for part in parts):
            return parts
        calculus = self.transport.calculus
        rows = calculus.fitted(values).reshape(-1, len(parts)).T
        return tuple(Interpolant(GridFunction(calculus.broken, row.copy())) for row in rows)

    @cached_property
    def layout(self) -> Layout:
        """What its cells were made from."""
        return self._layout or layout_of(self.problem, self.space)

    @property
    def chosen(self) -> bool:
        """Whether femwalk chose its cells, and not the user."""
        return isinstance(self.problem.shape, Domain)

    def on(self, layout: Layout, space: Space | None = None) -> "DiscreteProblem":
        """The problem on another layout. Its functions are called afresh, but not its estimates."""
        with muted():  # whatever there is to say has been said
            space, problem = space or layout.space(layout.order), self.problem
            return DiscreteProblem(replace(problem, medium=self._pinned), space, layout, self)

    def thickened(self, viscosity: float) -> "DiscreteProblem":
        """The problem with an artificial `viscosity` where the cells cannot show the current."""
        with muted():
            problem = replace(self.problem, medium=self._pinned, viscosity=viscosity)
            return DiscreteProblem(problem, self.space, self._layout, self)

    def having(self, features: Features) -> "DiscreteProblem":
        """The problem on cells with these `features`. The last is kept, with its factors."""
        if not features:
            return self
        for known, found in self._asked:
            if known.is_like(features):
                return found
        layout, own = refinable(self.layout).having(features), self.layout.final
        same = layout.final.first is own.first and np.array_equal(layout.final.places, own.places)
        if same and not layout.is_cut:
            return self
        self._asked = [(features, self.on(layout))]
        return self._asked[0][1]

    @cached_property
    def reference(self) -> "DiscreteProblem":
        """The problem at one order more, on cells that see whatever these miss."""
        with muted():
            layout, order = self.layout.reference(), self.space.order + 1
            return self.on(layout, layout.space(order, wary=True))

    @cached_property
    def _linear(self) -> "DiscreteProblem":
        self.require_constant()
        problem = replace(self.problem, medium=self._pinned, accuracy=None, max_nodes=None, order=1)
        with muted():
            if self.chosen and self.problem.accuracy:  # whose first cells are too coarse to serve
                return DiscreteProblem(problem, *space_on(problem, linear_mesh(problem)), self)
            own: Any = {"drift": problem.drift, "tensor": problem.tensor}
            stored = replace(self.stored(), accuracy=None, max_nodes=None, **own)
            return DiscreteProblem(stored, self.space.linear, None, self)

    @property
    def linear(self) -> "DiscreteProblem":
        """The problem with linear cells and a lumped mass, whose tails are positive."""
        return self._linear if self.space.order > 1 or self.problem.accuracy else self

    def decay_matrix(self, rates: np.ndarray) -> Mass:
        """∫ decay w N_i N_j, for `rates` as the forms take them."""
        return mass_matrix(self.space, rates * self.w)

    def decaying(self, rates: np.ndarray) -> System:
        """The system with decay at these `rates`. The last is kept, with its factors."""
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
        return self.problem.overlay or overlay_of(self.parts, self.mesh)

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
        return self.space.weighted(self.density, self.rho)

    @cached_property
    def crossing_times(self) -> np.ndarray:
        """At each node, h²/D: about the time that a walker needs to cross the cells there."""
        return self.mesh.at_nodes(self.mesh.sizes**2 * self.capacity / self.conductivity)


def discretise(problem: Problem) -> DiscreteProblem:
    """`problem` on the space that suits it."""
    with recording():
        with stage("Meshing") if isinstance(problem.shape, Domain) else nullcontext():
            space, layout = first_layout(problem)
        progress("Assembling")
        return DiscreteProblem(problem, space, layout)
