"""Gradients and flows at quadrature points, in cells of any order and on their sides.

A vector is *along edges* if it is given by its parts along a cell's edges from the first corner.
Its product with a function's derivatives along those is then the true one with the gradient.
"""

from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from femwalk.fem.space.lagrange import LagrangeSpace
from femwalk.fem.space.quadrature import Quadrature
from femwalk.fem.space.space import Integrand, Space
from femwalk.geometry.cells.simplices import edge_vectors, upper_inverse, volumes
from femwalk.geometry.cells.topology import facets_of, find_rows
from femwalk.geometry.mesh.curved import CurvedCells
from femwalk.geometry.mesh.mesh import mesh_of
from femwalk.numerics.lagrange import slopes_at, values_at
from femwalk.numerics.quadrature import gauss_rule, simplex_rule


class Sides(NamedTuple):
    """Points `(f, q)` on sides of some `cells`, which have the `unknowns` `(f, n)`.

    They lie at `places` in those. Each stands for an area, its `measure`. With
    `normals` `(f, q, dim)`, a flux along edges gives what flows out through that area. `depths`
    are the area times the cell's height over it.
    """

    cells: np.ndarray
    unknowns: np.ndarray
    places: np.ndarray
    values: np.ndarray
    measure: np.ndarray
    normals: np.ndarray
    depths: np.ndarray

    def rows(self, size: int, entries: np.ndarray | None = None) -> sp.csr_array:
        """A row for each point, with the functions' values there or other `entries` `(f, q, n)`."""
        entries = self.values if entries is None else entries
        columns = np.broadcast_to(self.unknowns[:, None], entries.shape).flatten()
        starts = entries.shape[2] * np.arange(self.measure.size + 1)
        return sp.csr_array((entries.flatten(), columns, starts), shape=(self.measure.size, size))


class Calculus:
    """The cells of a `space`, which have the `unknowns` `(m, n)`, at their `quadrature` points.

    There its functions have the `values` `(q, n)`, and each point stands for a `measure` `(m, q)`.
    In a linear space a point takes the value of the corner that it is near, as the mass is lumped;
    `basis` has the true values.
    """

    def __init__(self, space: Space) -> None:
        self.space, self.unknowns, mesh = space, space.elements, space.mesh
        self._curved = space.curved if isinstance(space, LagrangeSpace) else None
        if isinstance(space, LagrangeSpace):
            (self.places, self._shares), (_, self.values, self.measure) = space.rule, space.cells
            self.quadrature = replace(space.quadrature, signed=True)
        else:
            self.places, self.values = simplex_rule(mesh.dim), np.eye(mesh.dim + 1)
            self._shares = np.full(mesh.dim + 1, 1 / (mesh.dim + 1))
            self.measure = np.outer(mesh.volumes, self._shares)
            self.quadrature = Quadrature(mesh, np.arange(len(mesh.cells)), self.places, True)
        self.basis, self.slopes = (f(space.order, self.places) for f in (values_at, slopes_at))

    def spread(self, values: np.ndarray) -> np.ndarray:
        """`(m, q)`, from a coefficient as the forms take it, or an expression's values."""
        return np.broadcast_to(values.reshape(len(self.measure), -1), self.measure.shape)

    def at(self, field: np.ndarray) -> np.ndarray:
        """A field's values `(m, q)`."""
        return field[self.unknowns] @ self.values.T

    def along(self, field: np.ndarray) -> np.ndarray:
        """Its derivatives along edges, `(m, q, dim)`."""
        return np.tensordot(field[self.unknowns], self.slopes, (1, 2))

    def load(self, values: np.ndarray) -> np.ndarray:
        """∫ f N_i, from f at the points."""
        loads = (values * self.measure) @ self.values
        return np.bincount(self.unknowns.ravel(), loads.ravel(), self.space.size)

    def sampled(self, given: Integrand, name: str) -> np.ndarray:
        """An expression's values `(m, q)` at the very points."""
        values = given.bind(self.space).at(self.quadrature)
        return self.spread(self.quadrature.checked(values, name))

    def averaged(self, given: Integrand, name: str, signed: bool) -> np.ndarray:
        """The same as the forms take a coefficient, so that no detail is missed."""
        return self.spread(self.space.project(given.bind(self.space), name, signed).coefficient())

    def _flat(self, cells: np.ndarray, places: np.ndarray) -> np.ndarray:
        if self._curved is not None:
            return self._curved.flat(cells, places)
        return self.space.mesh.flat[:, :, cells].repeat(places.shape[-2], axis=2)

    @cached_property
    def grams(self) -> np.ndarray:
        """What turns derivatives along edges into the gradient along them: `(m, q, dim, dim)`."""
        inverse = upper_inverse(self._flat(np.arange(len(self.measure)), self.places))
        grams = np.einsum("ikp,jkp->pij", inverse, inverse)
        return grams.reshape(*self.measure.shape, *grams.shape[1:])

    @cached_property
    def edges(self) -> np.ndarray:
        """The edges in the mesh's unit, east and north on a map: `(m, q, dim, D)`."""
        mesh, shape = self.space.mesh, self.measure.shape
        if self._curved is None:
            edges = edge_vectors(mesh.points, mesh.cells).transpose(2, 0, 1)[:, None]
            edges = edges * mesh.frame.scales(mesh.centres)[:, None, None]
            return np.broadcast_to(edges, (*shape, *edges.shape[2:]))
        edges = self._curved.tangents(np.arange(shape[0]), self.places).transpose(2, 3, 0, 1)
        return edges * mesh.frame.scales(self.quadrature.points).reshape(*shape, 1, -1)

    @cached_property
    def duals(self) -> np.ndarray:
        """What takes a vector to its parts along those. Of a surface's normal nothing is left."""
        return np.linalg.solve(self.edges @ self.edges.swapaxes(2, 3), self.edges)

    @cached_property
    def _fit(self) -> np.ndarray:
        roots = np.sqrt(self._shares)
        return np.linalg.pinv(self.basis * roots[:, None]) * roots

    def fitted(self, values: np.ndarray) -> np.ndarray:
        """`(m, n, ...)`: at each cell's nodes, the polynomial nearest to `values` `(m, q, ...)`."""
        return np.moveaxis(np.tensordot(self._fit, values, (1, 1)), 0, 1)

    def traced(self, values: np.ndarray, sides: Sides) -> np.ndarray:
        """The same at the points of some `sides`, `(f, q, ...)`."""
        nodal = self.fitted(values[sides.cells])
        found = sides.values @ nodal.reshape(*nodal.shape[:2], -1)
        return found.reshape(*sides.measure.shape, *values.shape[2:])

    @cached_property
    def broken(self) -> Space:
        """The space of such polynomials: each cell has nodes of its own."""
        mesh, curved = self.space.mesh, self._curved
        olds = (mesh.cells if curved is None else curved.nodes).ravel()
        numbers = np.arange(len(olds)).reshape(len(self.measure), -1)
        cells = numbers if curved is None else curved.parts_of(numbers)
        bare = replace(mesh, boundaries={}, node_data={}, cell_data={})
        apart = bare.divided(mesh.points[olds], cells, np.arange(len(cells)), abs, abs)
        if curved is None:
            return Space(mesh_of(apart))
        return LagrangeSpace.on(CurvedCells(apart, curved.order, numbers, curved.turned))

    def sides(
        self, facets: np.ndarray, rule: np.ndarray | None = None, shares: Any = None
    ) -> Sides:
        """`facets` of the linear mesh at Gauss's points, or else at a `rule` `([f,] q, dim)`."""
        mesh, curved, dim = self.space.mesh, self._curved, self.space.mesh.dim
        if rule is None:
            rule, shares = gauss_rule(dim - 1, self.space.order + 1)
        near = np.flatnonzero(np.isin(mesh.cells, facets).sum(axis=1) >= dim)
        parts, opposite = np.divmod(find_rows(facets, facets_of(mesh.cells[near])), dim + 1)
        cells = parts = near[parts]
        corners = np.broadcast_to(np.eye(dim + 1), (len(parts), dim + 1, dim + 1))
        places = rule @ (1.0 * (facets[:, :, None] == mesh.cells[parts, None]))
        points = rule @ mesh.points[facets]
        if curved is not None:
            cells, corners = parts // curved.parts, curved.places(parts, corners)
            points = curved.points(cells, places := places @ corners)
        # A simplex's side, as an outward vector, is −dim × its volume × the opposite slope.
        rises = np.linalg.inv(corners)[np.arange(len(parts)), :, opposite]
        flat = self._flat(cells, places)
        sizes = volumes(flat).reshape(places.shape[:2]) * mesh.girths(points) * shares
        sizes *= dim / self.space.order**dim
        normals = sizes[..., None] * (rises[:, :1] - rises[:, 1:])[:, None]
        true = np.einsum("ikp,pi->pk", upper_inverse(flat), normals.reshape(-1, dim))
        measure = np.linalg.norm(true, axis=1).reshape(sizes.shape)
        values = values_at(self.space.order, places)
        rest = values, measure, normals, sizes * self.space.order
        return Sides(cells, self.unknowns[cells], places, *rest)

    @cached_property
    def _pattern(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        unknowns, size = self.unknowns.astype(np.int64), self.space.size
        keys = unknowns[:, :, None] * size + unknowns[:, None]
        distinct, places = np.unique(keys.ravel(), return_inverse=True)
        return places, distinct % size, np.searchsorted(distinct, size * np.arange(size + 1))

    def gathered(self, entries: np.ndarray) -> sp.csr_array:
        """The sum of each cell's matrix, `(m, n, n)`."""
        places, columns, starts = self._pattern
        sums = np.bincount(places, entries.ravel(), len(columns))
        return sp.csr_array((sums, columns.copy(), starts.copy()), shape=(self.space.size,) * 2)

    def _local(self, weights: np.ndarray, products: np.ndarray) -> np.ndarray:
        width = self.values.shape[1]
        weights = weights * self.measure.reshape(*self.measure.shape, *[1] * (weights.ndim - 2))
        entries = weights.reshape(len(weights), -1) @ products.reshape(-1, width**2)
        return entries.reshape(-1, width, width)

    @cached_property
    def _slope_products(self) -> np.ndarray:
        return np.einsum("qai,qbj->qabij", self.slopes, self.slopes, order="C")

    def conducting(self, conduction: np.ndarray) -> np.ndarray:
        """In each cell ∫ ∇N_i·κ∇N_j, for κ along edges, `(m, q, dim, dim)`."""
        return self._local(conduction, self._slope_products)

    def carrying(self, current: np.ndarray) -> np.ndarray:
        """In each cell −∫ ∇N_i·c N_j, for a current c along edges, `(m, q, dim)`."""
        return self._local(current, -self.slopes[..., None] * self.values[:, None, None])

    def storing(self, weights: np.ndarray) -> np.ndarray:
        """In each cell ∫ w N_i N_j."""
        return self._local(weights, self.values[:, :, None] * self.values[:, None])
