"""Polynomials of any order on curved cells."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from femwalk.fem.space.quadrature import Averages, Quadrature
from femwalk.fem.space.sampling import CurvedAverages, points_in
from femwalk.fem.space.space import Integrand, Space, Weighted
from femwalk.geometry.cells.simplices import lay_flat, upper_inverse, volumes
from femwalk.geometry.mesh.curved import CurvedCells, part_of
from femwalk.geometry.mesh.locator import Location
from femwalk.geometry.mesh.mesh import mesh_of
from femwalk.numerics.lagrange import values_at
from femwalk.numerics.quadrature import gauss_rule

# A zone holds a cell whole if it misses no more than this share of it, as by rounding.
WHOLE = 1e-9
# Between its quadrature points and its nodes, a weight may go on this far, as a share of its range.
OVERSHOOT = 0.5
# The geometry of so many points at once stays in the cache.
POINTS = 1 << 14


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
    See `CurvedAverages` for `cut` and `wary`.
    """

    curved: CurvedCells
    cut: np.ndarray | None = None
    wary: bool = False

    @classmethod
    def on(cls, curved: CurvedCells, **options: Any) -> "LagrangeSpace":
        return cls(mesh_of(curved.linear), lumped=False, curved=curved, **options)

    @property
    def order(self) -> int:
        return self.curved.order

    @cached_property
    def linear(self) -> Space:
        return Space(self.front)

    @property
    def elements(self) -> np.ndarray:
        return self.curved.nodes

    @cached_property
    def rule(self) -> tuple[np.ndarray, np.ndarray]:
        """Exact for the mass of a straight cell, with a degree to spare."""
        return gauss_rule(self.mesh.dim, self.order + 1)

    @cached_property
    def _flat(self) -> np.ndarray:
        count, places = len(self.elements), self.rule[0]
        runs = np.split(
            every := np.arange(count), every[(step := -(-POINTS // len(places))) :: step]
        )
        flat = np.concatenate([self.curved.flat(cells, places) for cells in runs], axis=2)
        return flat.reshape(*flat.shape[:2], count, -1)

    @cached_property
    def cells(self) -> Sampled:
        """The cells at their quadrature points."""
        (places, shares), dim = self.rule, self.mesh.dim
        measure = volumes(self._flat.reshape(dim, dim, -1)).reshape(-1, len(shares)) * shares
        if self.mesh.revolved:
            measure *= self.mesh.girths(self.quadrature.points).reshape(measure.shape)
        return Sampled(self.elements, values_at(self.order, places), measure)

    def inverse_grams(self, cells: slice) -> np.ndarray:
        """What turns derivatives along edges there into true inner products: `(dim, dim, m, q)`."""
        inverse = upper_inverse(self._flat[:, :, cells])
        return np.einsum("ikmq,jkmq->ijmq", inverse, inverse)

    def slopes(self) -> np.ndarray:
        """At the quadrature points, about the squared gradient of a change by 1 in the cell."""
        return np.square(upper_inverse(self._flat)).sum(axis=(0, 1))

    def facets(self, facets: np.ndarray) -> Sampled:
        """Facets of the linear mesh, each as the curved piece that it stands for."""
        (cells, corners), dim = self.curved.facet_places(facets), self.mesh.dim
        rule, shares = gauss_rule(dim - 1, self.order + 1)
        places, edges = rule @ corners, (corners[:, 1:] - corners[:, :1])[..., 1:]
        # Facets lie in their cells in only a few ways, which share the polynomials' values.
        codes = (corners * self.order).round().reshape(len(cells), dim * (dim + 1))
        _, firsts, ways = np.unique(codes, True, True, axis=0)
        flat, ways = np.empty((dim, dim, *places.shape[:2])), ways.ravel()
        for way, first in enumerate(firsts):
            own = self.curved.flat(cells[ways == way], places[first])
            flat[:, :, ways == way] = own.reshape(dim, dim, -1, len(rule))
        sides = np.einsum("xemq,mfe->fxmq", flat, edges).reshape(dim - 1, dim, flat[0, 0].size)
        measure = volumes(lay_flat(sides)).reshape(places.shape[:2]) * shares
        if self.mesh.revolved:
            measure *= self.mesh.girths(self.curved.points(cells, places))
        return Sampled(self.elements[cells], values_at(self.order, places[firsts])[ways], measure)

    @cached_property
    def quadrature(self) -> Quadrature:
        """The points of `cells`, as expressions take them."""
        return points_in(self.curved, np.arange(len(self.elements)), self.rule[0])

    def in_cells(self, points: Quadrature) -> tuple[np.ndarray, np.ndarray]:
        return points.cells // self.curved.parts, self.curved.places(points.cells, points.rule)

    def project(self, bound: Integrand, name: str, signed: bool = False) -> Averages:
        def checked(points: Quadrature, count: int) -> np.ndarray:
            points = replace(points, signed=signed)
            return points.checked(bound.at(points), name).reshape(count, -1)

        def sample(cells: np.ndarray, places: np.ndarray) -> np.ndarray:
            return checked(points_in(self.curved, cells, places), len(cells))

        count, parts, width = len(self.elements), list(bound.parts()), self.mesh.dim + 1
        if not any(part.varies for part in parts):
            middles = sample(np.arange(count), np.full((1, width), 1 / width))
            return CurvedAverages(self.curved, sample, middles)
        unresolved, cut = any(part.unresolved for part in parts), None if signed else self.cut
        values = checked(self.quadrature, count)
        return CurvedAverages(self.curved, sample, values, unresolved, cut, self.wary)

    def at_quadrature(self, values: np.ndarray) -> np.ndarray:
        parts = part_of(self.rule[0], self.order)[0]
        return values.reshape(len(self.elements), -1)[:, parts].ravel()

    @cached_property
    def weights(self) -> np.ndarray:
        return self.integrals(np.ones(self.cells.measure.size))

    def integrals(self, values: np.ndarray) -> np.ndarray:
        """∫ f N_i, from f at the quadrature points."""
        unknowns, basis, measure = self.cells
        loads = (values.reshape(measure.shape) * measure) @ basis
        return np.bincount(unknowns.ravel(), loads.ravel(), self.size)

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
        own: dict[str, Any] = {"curved": self.curved, "plain": self}
        return WeightedLagrangeSpace(self.front, False, weight=means, exact=values, **own)

    def sample(self, values: np.ndarray, quadrature: Quadrature) -> np.ndarray:
        if quadrature.exact is None:  # a linear rule, under which values stay positive
            return super().sample(values, quadrature)
        cells, places = self.in_cells(quadrature)
        found = np.vecdot(values_at(self.order, places), values[self.elements[cells]][:, None])
        return found if quadrature.signed else np.maximum(found, 0)

    def basis(self, location: Location, sharp: bool = False) -> Location:
        """See `Space.basis`. Its cells are those of high order."""
        curved, inside = self.curved, location.cells >= 0
        parts = np.maximum(location.cells, 0)
        cells, places = parts // curved.parts, curved.places(parts, location.weights[:, None])[:, 0]
        if location.points is not None:
            guess = location.points[inside], cells[inside], places[inside]
            cells[inside], places[inside] = curved.located(*guess)
        return Location(
            cells, self.elements[cells], values_at(self.order, places) * inside[:, None]
        )

    def spread_load(
        self, bound: Integrand, name: str, signed: bool, weight: np.ndarray | None
    ) -> np.ndarray:
        if not signed:  # a term may be negative, and a polynomial dip between its nodes
            self.project(bound, name)
        terms = (self.project(term, name, True).coefficient() for term in bound.summands())
        values = sum(terms, np.zeros(self.cells.measure.size))
        return self.integrals(values if weight is None else values * weight)


@dataclass(frozen=True, eq=False, kw_only=True)
class WeightedLagrangeSpace(LagrangeSpace, Weighted):
    """A φ of the `plain` space times a weight, as in `WeightedSpace`.

    The weight has the mean `weight` in each linear cell, and is `exact` at the quadrature points.
    It may jump between cells, which a polynomial cannot follow, so φ is interpolated alone.
    """

    plain: LagrangeSpace
    exact: np.ndarray

    @property
    def unweighted(self) -> Space:
        return self.plain

    @property
    def for_forms(self) -> np.ndarray:
        return self.exact

    @cached_property
    def _logs(self) -> np.ndarray:
        """The logarithm of the weight as a polynomial in each cell, so that it stays positive."""
        _, basis, measure = self.plain.cells
        logs, roots = np.log(self.exact).reshape(measure.shape), np.sqrt(self.rule[1])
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

    def basis(self, location: Location, sharp: bool = False) -> Location:
        cells, nodes, basis, _ = self.plain.basis(location)
        weights = self._weight(cells, basis)[:, None] / self.node_weight[nodes]
        return Location(cells, nodes, basis * weights)

    def _weight(self, cells: np.ndarray, basis: np.ndarray) -> np.ndarray:
        return np.exp(np.vecdot(basis, self._logs[cells]))

    def sample(self, values: np.ndarray, quadrature: Quadrature) -> np.ndarray:
        if quadrature.exact is None:
            return super().sample(values, quadrature)
        weight = self.exact  # at its own points, so that a run goes on from exactly where it ended
        if quadrature.exact is not self.plain.quadrature.exact:
            cells, places = self.in_cells(quadrature)
            weight = self._weight(cells, values_at(self.order, places[:, 0]))
        return self.plain.sample(values / self.node_weight, quadrature) * weight[:, None]
