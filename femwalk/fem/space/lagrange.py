"""Polynomials of any order on curved cells."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from femwalk.fem.space.quadrature import Quadrature
from femwalk.fem.space.space import Integrand, Space, Weighted
from femwalk.geometry.cells.topology import facets_of, find_rows
from femwalk.geometry.mesh.curved import CurvedCells
from femwalk.geometry.mesh.locator import Location
from femwalk.geometry.mesh.mesh import mesh_of
from femwalk.numerics.lagrange import slopes_at, values_at
from femwalk.numerics.quadrature import gauss_rule

# A zone holds a cell whole if it misses no more than this share of it, as by rounding.
WHOLE = 1e-9
# Between its quadrature points and its nodes, a weight may go on this far, as a share of its range.
OVERSHOOT = 0.5


class Sampled(NamedTuple):
    """Cells or facets at quadrature points.

    They have the `unknowns` `(m, n)`, whose functions have the `values` `([m,] q, n)` at points
    that each stand for a `measure` `(m, q)`.
    """

    unknowns: np.ndarray
    values: np.ndarray
    measure: np.ndarray


@dataclass(frozen=True, eq=False, kw_only=True)
class LagrangeSpace(Space):
    """Continuous functions that are polynomials in `curved` cells, by their values at the nodes.

    Its mesh is the linear one through those nodes, where whatever needs no high order works on.
    """

    curved: CurvedCells

    @classmethod
    def on(cls, curved: CurvedCells) -> "LagrangeSpace":
        return cls(mesh_of(curved.linear), lumped=False, curved=curved)

    @cached_property
    def _rule(self) -> tuple[np.ndarray, np.ndarray]:
        """Exact for the mass of a straight cell, with a degree to spare."""
        return gauss_rule(self.mesh.dim, self.curved.order + 1)

    @cached_property
    def _grams(self) -> np.ndarray:
        return self.curved.grams(np.arange(len(self.curved.nodes)), self._rule[0])

    @cached_property
    def cells(self) -> Sampled:
        """The cells at their quadrature points."""
        places, shares = self._rule
        measure = np.sqrt(np.linalg.det(self._grams)) * shares / math.factorial(self.mesh.dim)
        return Sampled(self.curved.nodes, values_at(self.curved.order, places), measure)

    def gradients(self, cells: slice) -> np.ndarray:
        """Those of the basis there, along axes of true length: `(m, q, dim, n)`."""
        flat = np.linalg.inv(np.linalg.cholesky(self._grams[cells]))
        return flat @ slopes_at(self.curved.order, self._rule[0])

    def facets(self, facets: np.ndarray) -> Sampled:
        """Facets of the linear mesh, each as the curved piece that it stands for."""
        mesh, curved = self.mesh, self.curved
        parts = find_rows(facets, facets_of(mesh.cells)) // (mesh.dim + 1)
        corners = curved.places(parts, 1.0 * (facets[:, :, None] == mesh.cells[parts, None]))
        rule, shares = gauss_rule(mesh.dim - 1, curved.order + 1)
        places, cells = rule @ corners, parts // curved.parts
        edges = (corners[:, 1:] - corners[:, :1])[:, None, :, 1:]
        sizes = np.sqrt(np.linalg.det(edges @ curved.grams(cells, places) @ edges.swapaxes(2, 3)))
        measure = sizes * shares / math.factorial(mesh.dim - 1)
        return Sampled(curved.nodes[cells], values_at(curved.order, places), measure)

    @cached_property
    def quadrature(self) -> Quadrature:
        """The points of `cells` as expressions take them: each alone in its linear cell."""
        curved, places = self.curved, self._rule[0]
        parts, weights = curved.in_parts(places)
        points = curved.points(np.arange(len(curved.nodes)), places).reshape(len(parts), -1)
        return Quadrature(self.mesh, parts, weights[:, None], exact=points)

    def at_quadrature(self, values: np.ndarray) -> np.ndarray:
        return values[self.quadrature.cells]

    @cached_property
    def unknowns(self) -> np.ndarray:
        return self.curved.nodes.repeat(self.curved.parts, axis=0)

    @cached_property
    def weights(self) -> np.ndarray:
        return self.integrals(np.ones(self.cells.measure.size))

    def integrals(self, values: np.ndarray) -> np.ndarray:
        """∫ f N_i, from f at the quadrature points."""
        unknowns, basis, measure = self.cells
        loads = (values.reshape(measure.shape) * measure) @ basis
        return np.bincount(unknowns.ravel(), loads.ravel(), self.size)

    def at_corners(self, values: np.ndarray, cells: Any = slice(None)) -> np.ndarray:
        return values[self.mesh.cells[cells]]

    def assemble(self, corners: np.ndarray) -> np.ndarray:
        return self.over(corners, np.ones(len(corners)), np.ones(self.cells.measure.size))

    def over(self, corners: np.ndarray, means: np.ndarray, weight: np.ndarray) -> np.ndarray:
        """∫ `weight` N_i over a zone, from its linear integrals at `corners`.

        Cells that it cuts are taken as their linear parts, with the weight's `means`.
        """
        shares = (corners.sum(axis=1) / self.mesh.volumes).reshape(-1, self.curved.parts)
        whole = (shares > 1 - WHOLE).all(axis=1).repeat(self.curved.parts)
        cut = np.bincount(self.mesh.cells.ravel(), (corners * (means * ~whole)[:, None]).ravel())
        return cut + self.integrals(self.at_quadrature(whole) * weight)

    def weighted(self, means: np.ndarray, values: np.ndarray) -> Weighted:
        return WeightedLagrangeSpace(
            self.front, False, curved=self.curved, plain=self, weight=means, exact=values
        )

    def sample(self, values: np.ndarray, quadrature: Quadrature) -> np.ndarray:
        if quadrature.exact is None:  # a linear rule, under which values stay positive
            return super().sample(values, quadrature)
        basis = values_at(self.curved.order, self.curved.places(quadrature.cells, quadrature.rule))
        found = np.vecdot(basis, values[self.unknowns[quadrature.cells]][:, None])
        return found if quadrature.signed else np.maximum(found, 0)

    def basis(self, location: Location, sharp: bool = False) -> np.ndarray:
        inside = location.cells[:, None] >= 0
        return np.where(inside, values_at(self.curved.order, self.curved.located(location)), 0)

    def spread_load(
        self, bound: Integrand, name: str, signed: bool, weight: np.ndarray | None
    ) -> np.ndarray:
        if not signed:  # which is judged on the linear mesh, as a polynomial dips between nodes
            bound.project(self.mesh, name)
        quadrature = replace(self.quadrature, signed=True)
        terms = (term.at(quadrature) for term in bound.summands())
        values = quadrature.checked(sum(terms, np.zeros((len(quadrature.cells), 1))), name)[:, 0]
        return self.integrals(values if weight is None else values * weight)


@dataclass(frozen=True, eq=False, kw_only=True)
class WeightedLagrangeSpace(LagrangeSpace, Weighted):
    """A φ of the `plain` space times a weight, as in `WeightedSpace`.

    The weight has the mean `weight` in each linear cell, and is `exact` at the quadrature points.
    It may jump between cells, which a polynomial cannot follow, so φ is interpolated alone.
    """

    plain: LagrangeSpace
    exact: np.ndarray

    @cached_property
    def _logs(self) -> np.ndarray:
        """The logarithm of the weight as a polynomial in each cell, so that it stays positive."""
        _, basis, measure = self.plain.cells
        logs, roots = np.log(self.exact).reshape(measure.shape), np.sqrt(self._rule[1])
        fitted = (logs * roots) @ np.linalg.pinv(basis * roots[:, None]).T
        low, high = logs.min(axis=1, keepdims=True), logs.max(axis=1, keepdims=True)
        return np.clip(fitted, low - OVERSHOOT * (high - low), high + OVERSHOOT * (high - low))

    @cached_property
    def node_weight(self) -> np.ndarray:
        """What turns φ into the values at nodes: the mean of the weights of the cells there."""
        nodes, volumes = self.curved.nodes, self.plain.cells.measure.sum(axis=1, keepdims=True)
        shares = np.broadcast_to(volumes, nodes.shape).ravel()
        sums = np.bincount(nodes.ravel(), shares * np.exp(self._logs).ravel())
        return sums / np.bincount(nodes.ravel(), shares)

    @cached_property
    def weights(self) -> np.ndarray:
        return self.plain.integrals(self.exact) / self.node_weight

    def at_corners(self, values: np.ndarray, cells: Any = slice(None)) -> np.ndarray:
        return (values / self.node_weight)[self.mesh.cells[cells]] * self.weight[cells, None]

    def assemble(self, corners: np.ndarray) -> np.ndarray:
        return self.plain.over(corners, self.weight, self.exact) / self.node_weight

    def basis(self, location: Location, sharp: bool = False) -> np.ndarray:
        basis, parts = self.plain.basis(location), location.cells
        return basis * self._weight(parts, basis)[:, None] / self.node_weight[self.unknowns[parts]]

    def _weight(self, parts: np.ndarray, basis: np.ndarray) -> np.ndarray:
        return np.exp(np.vecdot(basis, self._logs[parts // self.curved.parts]))

    def sample(self, values: np.ndarray, quadrature: Quadrature) -> np.ndarray:
        if quadrature.exact is None:
            return super().sample(values, quadrature)
        weight = self.exact  # at its own points, so that a run goes on from exactly where it ended
        if quadrature.exact is not self.plain.quadrature.exact:
            places = self.curved.places(quadrature.cells, quadrature.rule)[:, 0]
            weight = self._weight(quadrature.cells, values_at(self.curved.order, places))
        return self.plain.sample(values / self.node_weight, quadrature) * weight[:, None]
