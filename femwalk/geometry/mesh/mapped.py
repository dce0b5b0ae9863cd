"""Pieces of a mesh's true, curved cells, from which cells of any size and order are made."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from femwalk.geometry.cells.bends import SQUEEZED, carried_inside, refitting, stretches
from femwalk.geometry.cells.simplices import determinants
from femwalk.geometry.cells.splitting import Pieces
from femwalk.geometry.cells.topology import facet_corners, facets_of, find_rows, first_of_each
from femwalk.geometry.mesh.curved import CurvedCells, is_odd
from femwalk.geometry.mesh.triangulation import Triangulation
from femwalk.numerics.lagrange import powers, slopes_at, values_at
from femwalk.numerics.quadrature import gauss_rule

# A bend that would tangle a cell keeps this share of itself, again and again.
EASED = 0.6
# In the chart. Shorter edges would lose too many digits, above all on a map grid.
SHORTEST = 1e-7


@dataclass(frozen=True, eq=False)
class MappedCells(Pieces):
    """Pieces of the cells of a `first` mesh.

    A root that is curved has a row in `bent`, else −1, of the `shifts` of its Lagrange nodes of the
    `order`. Each root has `lost` a share of its volume, to keep it from tangling.
    """

    first: Triangulation
    order: int
    bent: np.ndarray
    shifts: np.ndarray
    lost: np.ndarray

    @classmethod
    def of(cls, mesh: Triangulation) -> "MappedCells":
        """The whole cells of `mesh`."""
        cells, every = np.sort(mesh.cells), np.arange(len(mesh.cells))
        places = np.broadcast_to(np.eye(mesh.dim + 1), (len(cells), mesh.dim + 1, mesh.dim + 1))
        bent, lost = np.full(len(cells), -1), np.zeros(len(cells))
        shifts, order = np.empty((0, 1, mesh.width)), 1
        if mesh.bends is not None and len(mesh.bends.keys):
            (near, rows), order = mesh.bends.rows(cells), mesh.bends.order
            shifts, lost[near] = _untangled(mesh, cells[near], rows)
            moved = shifts.any(axis=(1, 2))
            bent[near[moved]], shifts = np.arange(moved.sum()), shifts[moved]
        return cls(cells, every, places, every, mesh, order, bent, shifts, lost)

    @property
    def whole(self) -> bool:
        """Whether no root is divided."""
        return len(self.cells) == len(self.bent)

    @property
    def rough(self) -> bool:
        """Whether the first mesh has lost detail of its shape, which no refining brings back."""
        return self.first.bends is not None and self.first.bends.rough

    def finer(self, sizes: np.ndarray) -> "MappedCells":
        """With edges halved until they are no longer than their cells' `sizes`."""
        cells = self.renewed()
        while True:
            limits = np.full(len(cells.lengths), np.inf)
            np.minimum.at(limits, cells.edges.of, sizes[cells.parents, None])
            if not (long := cells.lengths > np.maximum(limits, SHORTEST)).any():
                return replace(cells, parents=self.parents[cells.parents])
            cells = cells.halved(long, cells.lengths)

    def towards(
        self,
        spots: np.ndarray,
        sizes: np.ndarray,
        slope: float,
        fits: Callable[["MappedCells"], bool],
    ) -> "MappedCells":
        """With edges of `slope` × their distance from a spot, or its size, while that `fits`."""
        if not len(spots):
            return self
        cells, chart = self, self.first.chart
        tree = KDTree(chart.forward(self.first.wrapped(spots)))
        while True:
            middles = cells.corners[cells.edges.ends].mean(axis=1)
            distances, nearest = tree.query(chart.forward(middles))
            long = cells.lengths > np.maximum(slope * distances, sizes[nearest])
            if not (long.any() and fits(finer := cells.halved(long, cells.lengths))):
                return cells
            cells = finer

    @cached_property
    def _corners(self) -> np.ndarray:
        """The nodes of the roots, as `places` count them."""
        return np.sort(self.first.cells)

    def points(self, cells: np.ndarray, places: np.ndarray) -> np.ndarray:
        """Where `places` `([m,] q, corners)` in some `cells` truly lie: `(m, q, D)`."""
        roots, places = self.roots[cells], places @ self.places[cells]
        corners = self.first.points[self._corners[roots]]
        points = places @ (corners - corners[:, :1])
        if (bent := self.bent[roots] >= 0).any():
            points[bent] += (
                values_at(self.order, places[bent]) @ self.shifts[self.bent[roots[bent]]]
            )
        return points + corners[:, :1]

    def in_roots(self, cells: np.ndarray, places: np.ndarray) -> np.ndarray:
        """The same places, as weights at the corners of the `first` mesh's own cells."""
        ranks = np.argsort(np.argsort(self.first.cells[self.roots[cells]]))
        return np.take_along_axis(places @ self.places[cells], ranks[:, None], 2)

    def tangents(self, cells: np.ndarray, places: np.ndarray) -> np.ndarray:
        """At one place in each of `cells`, the derivatives along its edges: `(m, dim, D)`."""
        roots, own = self.roots[cells], self.places[cells]
        corners = self.first.points[self._corners[roots]]
        edges, bent = corners[:, 1:] - corners[:, :1], self.bent[roots] >= 0
        if bent.any():
            slopes = slopes_at(self.order, (places[:, None] @ own)[bent, 0])
            edges[bent] += slopes @ self.shifts[self.bent[roots[bent]]]
        return (own[:, 1:, 1:] - own[:, :1, 1:]) @ edges

    @cached_property
    def centres(self) -> np.ndarray:
        middle = np.full((1, self.dim + 1), 1 / (self.dim + 1))
        return self.points(np.arange(len(self.cells)), middle)[:, 0]

    @cached_property
    def _homes(self) -> tuple[np.ndarray, np.ndarray]:
        """For each corner, a cell that has it, and its place there."""
        cells, corners = np.divmod(first_of_each(self.cells.ravel()), self.dim + 1)
        return cells, np.eye(self.dim + 1)[corners, None]

    @cached_property
    def corners(self) -> np.ndarray:
        """Where each corner lies."""
        return (
            self.points(*self._homes)[:, 0] if len(self.shifts) else self._spread(self.first.points)
        )

    @cached_property
    def lengths(self) -> np.ndarray:
        """Those of the edges, in the chart."""
        ends = self.corners[self.edges.ends]
        return np.linalg.norm((ends[:, 1] - ends[:, 0]) * self.first.chart.factors, axis=1)

    @property
    def sizes(self) -> np.ndarray:
        """Each cell's longest edge."""
        return self.lengths[self.edges.of].max(axis=1)

    def _spread(self, values: np.ndarray) -> np.ndarray:
        cells, places = (each[len(values) :] for each in self._homes)
        known = values[self._corners[self.roots[cells]]]
        weights = (places @ self.places[cells])[:, 0]
        new = known[:, 0] + np.einsum("mk,mk...->m...", weights, known - known[:, :1])
        return np.concatenate([values, new])

    @cached_property
    def mesh(self) -> Triangulation:
        """The straight cells with these corners, with the first mesh's names."""
        if self.whole:
            return self.first
        first, width = self.first, self.dim + 1
        edges = (self.places[:, 1:, 1:] - self.places[:, :1, 1:]).transpose(1, 2, 0)
        turned = is_odd(first.cells)[self.roots] != (determinants(edges) < 0)
        cells, places = self.cells.copy(), self.places.copy()
        cells[turned, :2], places[turned, :2] = cells[turned, 1::-1], places[turned, 1::-1]
        # A facet lies on the root's side opposite the corner at which it has no weight.
        cell, facet, side = np.nonzero((places == 0)[:, facet_corners(self.dim)].all(axis=2))
        outer, sides = facets_of(cells)[width * cell + facet], width * self.roots[cell] + side
        every = facets_of(self._corners)

        def facets(old: np.ndarray) -> np.ndarray:
            return outer[np.isin(sides, find_rows(old, every))]

        walls = facets(first.walls)
        return first.divided(self.corners, cells, self.roots, facets, self._spread, walls)

    def raised(self, order: int) -> CurvedCells:
        """The cells of this `order` that best fit these. Any that would tangle is eased."""
        straight = CurvedCells.of(self.mesh, order)
        if not len(bent := np.flatnonzero(self.bent[self.roots] >= 0)):
            return straight
        mesh, nodes = straight.linear, straight.nodes[bent]
        if self.whole:
            given = self.shifts[self.bent[bent]]
        else:
            places = powers(self.dim, self.order) / self.order
            true = values_at(self.order, places @ self.places[bent])
            given = true @ self.shifts[self.bent[self.roots[bent]]]
            given -= places @ given[:, places.argmax(axis=0)]
        shifts = np.zeros(mesh.points.shape)
        shifts[nodes] = refitting(self.dim, self.order, order) @ given
        corners = mesh.points[self.cells[bent]]
        while (bad := _least_stretch(corners, shifts[nodes], order) < SQUEEZED / 2).any():
            shifts[nodes[bad]] *= EASED
        linear = replace(mesh, points=mesh.points + shifts).under(mesh.metric_function)
        return replace(straight, linear=linear)


def _least_stretch(corners: np.ndarray, shifts: np.ndarray, order: int) -> np.ndarray:
    return stretches(corners, shifts, order).min(axis=1)


def _untangled(
    mesh: Triangulation, cells: np.ndarray, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The shifts of `cells` from these `rows` of the bends, and the share that each has lost."""
    assert mesh.bends is not None
    given, order, corners = mesh.bends.shifts.copy(), mesh.bends.order, mesh.points[cells]
    shifts = carried_inside(given[rows], rows >= 0, mesh.dim, order)
    found = stretches(corners, shifts, order)
    true = found @ (shares := gauss_rule(mesh.dim, order + 1)[1])
    while (bad := found.min(axis=1) < SQUEEZED).any():
        given[eased := np.setdiff1d(rows[bad], -1)] *= EASED
        moved = np.isin(rows, eased).any(axis=1)
        shifts[moved] = carried_inside(given[rows[moved]], rows[moved] >= 0, mesh.dim, order)
        found[moved] = stretches(corners[moved], shifts[moved], order)
    return shifts, np.abs(1 - true / (found @ shares))
