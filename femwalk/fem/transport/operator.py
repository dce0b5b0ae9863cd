"""K without the leaks of Robin walls: conduction, a current, and what walls pass on."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from femwalk.errors import InputError
from femwalk.fem.expressions.base import Expression
from femwalk.fem.expressions.changing import Pointwise
from femwalk.fem.forms import stiffness_matrix
from femwalk.fem.problem.conditions import Contact, Open, Periodic
from femwalk.fem.problem.problem import Problem
from femwalk.fem.problem.walls import Wall
from femwalk.fem.space.calculus import Calculus
from femwalk.fem.space.space import Space
from femwalk.fem.transport.cells import CellTerms
from femwalk.fem.transport.passing import Gap, Outlet, Passed, Seam


class State(NamedTuple):
    """At the points of a calculus: w, κ, and any `current` w v along edges."""

    w: np.ndarray
    kappa: np.ndarray
    current: np.ndarray | None


class Transport:
    """The terms of a `problem` on a `space`, with its `walls`, `w` and `kappa`.

    Where those two vary, `varying` has them by name, and they only stand in.
    """

    def __init__(
        self, problem: Problem, space: Space, walls: list[Wall], w: np.ndarray, kappa: np.ndarray
    ) -> None:
        self._problem, self._space, self._walls, self._fixed = problem, space, walls, (w, kappa)
        self.varying = {
            key: self.pointwise(given.values, f"the {given.name}", False)
            for key, given in problem.medium.varying().items()
        }
        self.drift = [self._sampled(part, "the drift") for part in problem.drift or ()]
        self.gaps = [Gap(self.calculus, w) for w in walls if isinstance(w.condition, Contact)]
        self._outlets = [Outlet(self.calculus, w) for w in walls if isinstance(w.condition, Open)]
        tied = {w.name: (w, w.condition.other) for w in walls if isinstance(w.condition, Periodic)}
        if lone := [other for _, other in tied.values() if other not in tied]:
            raise InputError(
                f"the wall {lone[0]!r} is periodic, but later entries cover all of it."
            )
        pairs = [(wall, tied[other][0]) for wall, other in tied.values() if wall.name < other]
        self._seams = [Seam(self.calculus, *pair) for pair in pairs]
        every = (*self.varying.values(), *self.drift, *(gap.wall.h for gap in self.gaps))
        self.changing = [each for each in every if each.names]

    @cached_property
    def calculus(self) -> Calculus:
        return Calculus(self._space)

    def pointwise(self, given: Expression, name: str, signed: bool) -> Pointwise:
        """An expression at the points, as the forms take a coefficient."""
        calculus, points = self.calculus, self.calculus.quadrature.points
        return Pointwise.of(
            given, lambda e: calculus.averaged(e, name, signed), points, name, signed
        )

    def _sampled(self, given: Expression, name: str) -> Pointwise:
        calculus, points = self.calculus, self.calculus.quadrature.points
        return Pointwise.of(given, lambda part: calculus.sampled(part, name), points, name)

    @cached_property
    def tensor(self) -> np.ndarray | None:
        """What κ is multiplied by, `(m, q, D, D)`."""
        if self._problem.tensor is None:
            return None
        entries = [self.calculus.sampled(each, "the tensor") for each in self._problem.tensor]
        return np.stack(entries, axis=-1).reshape(*entries[0].shape, self._space.mesh.width, -1)

    @cached_property
    def cells(self) -> CellTerms:
        return CellTerms(self.calculus, self.tensor, self._problem.viscosity)

    def velocity(self, t: float | None = None, u: np.ndarray | None = None) -> np.ndarray:
        """The drift `(m, q, D)`. With no time, what is fixed of it."""
        parts = [each.fixed if t is None else each(t, u) for each in self.drift]
        return np.stack(parts, axis=-1).reshape(*self.calculus.measure.shape, -1)

    def coefficient(self, key: str, t: float | None, u: np.ndarray | None) -> np.ndarray:
        """The "capacity" or the "conductivity", `(m, q)`."""
        if t is None or key not in self.varying:
            return self.calculus.spread(self._fixed[key == "conductivity"])
        return self.calculus.spread(self.varying[key](t, u))

    def state(self, t: float | None = None, u: np.ndarray | None = None) -> State:
        """The coefficients at a time, and for a field `u` at the points."""
        w, kappa = (self.coefficient(key, t, u) for key in ("capacity", "conductivity"))
        return State(w, kappa, self.cells.current(w, self.velocity(t, u)) if self.drift else None)

    def operator(self, state: State | None = None, rates: list[np.ndarray] | None = None) -> Passed:
        """The whole term, for a `state`, and with these `rates` of h at the contacts."""
        plain = state is None and not (self.drift or self._problem.tensor)
        if plain:
            matrix = stiffness_matrix(self._space, self._fixed[1])
        if not plain or self._seams:
            state = state or self.state()
        if state is not None and not plain:
            matrix = self.calculus.gathered(self.cells.matrices(state.kappa, state.current))
        current, rates = state and state.current, rates or [gap.wall.h.fixed for gap in self.gaps]
        parts = [outlet.passed(current) for outlet in self._outlets]
        parts += [gap.passed(h) for gap, h in zip(self.gaps, rates, strict=True)]
        if state is not None and self._seams:
            conduction = self.cells.conduction(state.kappa)
            parts += [seam.passed(conduction, current) for seam in self._seams]
        if parts:
            matrix = sp.csr_array(matrix + sum(part.matrix for part in parts))
        lost = sum((part.lost for part in parts), np.zeros(self._space.size))
        return Passed(
            matrix, {name: rows for part in parts for name, rows in part.flows.items()}, lost
        )

    def flux(self, phi: np.ndarray, t: float, positive: bool) -> np.ndarray:
        """−κ∇φ + w φ v at the nodes of the broken space, `(D, unknowns)`."""
        calculus, u = self.calculus, self.calculus.at(phi)
        state = self.state(t, np.maximum(u.ravel(), 0 if positive else -np.inf))
        along = -np.einsum("mqab,mqb->mqa", self.cells.conduction(state.kappa), calculus.along(phi))
        if state.current is not None:
            along += state.current * (phi[calculus.unknowns] @ calculus.basis.T)[..., None]
        vectors = np.einsum("mqa,mqax->mqx", along, calculus.edges)
        return calculus.fitted(vectors).reshape(-1, vectors.shape[2]).T
