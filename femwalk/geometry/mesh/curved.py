"""Cells of any order, which are curved as the polynomial through their nodes is."""

from dataclasses import dataclass, fields, replace
from functools import cache, cached_property
from itertools import combinations
from typing import Any

import numpy as np

from femwalk.geometry.cells import topology
from femwalk.geometry.cells.bends import Bends
from femwalk.geometry.cells.simplices import lay_flat, upper_inverse
from femwalk.geometry.mesh.metric import metric_at
from femwalk.geometry.mesh.triangulation import Triangulation
from femwalk.geometry.meshing.sizing import check_nodes
from femwalk.numerics.lagrange import lattice, powers, slopes_at, values_at
from femwalk.numerics.quadrature import subdivision

# From the linear mesh's guess, each of Newton's steps doubles the digits.
NEWTON_STEPS = 3
# The linear mesh can put a point by a curved border so many thin layers from its true cell.
MOST_MOVES = 12
# A place this far outside its cell is on its border.
ROUNDING = 1e-8


@dataclass(frozen=True, eq=False)
class CurvedCells:
    """Cells with the Lagrange `nodes` of an `order`, and the `linear` mesh through all of those.

    Each cell has `parts` linear cells in a row, some `turned` to face as it does. A *place* is
    barycentric coordinates in a cell of high order, whose corners count in ascending order.
    """

    linear: Triangulation
    order: int
    nodes: np.ndarray
    turned: np.ndarray

    @classmethod
    def of(cls, mesh: Triangulation, order: int) -> "CurvedCells":
        """The cells of `mesh`, still straight. Its nodes come first, and its names are carried."""
        dim, parts, count = mesh.dim, order**mesh.dim, len(mesh.points)
        check_nodes(count * parts, dim, f"order {order}", "Start from a coarser mesh.")
        # A node is the corners that it is the mean of. With a cell's corners in the order of their
        # numbers, two cells cut the facet between them alike.
        named = [mesh.walls, *mesh.boundaries.values()]
        groups = [
            np.sort(each)[:, lattice(each.shape[1] - 1, order)] for each in (mesh.cells, *named)
        ]
        means = np.vstack([g.reshape(-1, order) for g in (np.arange(count).repeat(order), *groups)])
        labels = topology.row_labels(means)
        first = topology.first_of_each(labels)
        distinct, numbers = means[np.sort(first)], np.argsort(np.argsort(first))[labels]
        split = np.split(numbers, np.cumsum([count, *(g.size // order for g in groups)]))[1:-1]
        nodes, *sides = (rows.reshape(g.shape[:2]) for rows, g in zip(split, groups, strict=True))
        facets = {
            id(old): _linear_parts(own, _turned(old, order), dim - 1, order)
            for old, own in zip(named, sides, strict=True)
        }

        def spread(values: np.ndarray) -> np.ndarray:
            start = values[distinct[:, 0]]
            return start + sum(values[column] - start for column in distinct.T[1:]) / order

        turned, owners = _turned(mesh.cells, order), np.arange(len(nodes)).repeat(parts)
        cells, walls = _linear_parts(nodes, turned, dim, order), facets[id(named[0])]
        points = spread(mesh.points)
        linear = mesh.divided(points, cells, owners, lambda old: facets[id(old)], spread, walls)
        return cls(linear, order, nodes, turned)

    @classmethod
    def through(cls, linear: Triangulation, order: int, turned: np.ndarray) -> "CurvedCells | None":
        """The cells that had this `linear` mesh, if any."""
        if len(linear.cells) % order**linear.dim:
            return None
        cells, own = linear.cells.copy(), _parts(linear.dim, order)
        cells[turned, :2] = cells[turned, 1::-1]
        nodes = cells.reshape(-1, own.size)[:, topology.first_of_each(own.ravel())]
        whole = np.array_equal(_linear_parts(nodes, turned, linear.dim, order), linear.cells)
        return cls(linear, order, nodes, turned) if whole else None

    def __getstate__(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self)}

    @property
    def parts(self) -> int:
        return self.order**self.linear.dim

    def parts_of(self, nodes: np.ndarray) -> np.ndarray:
        """The linear cells, if the cells had other `nodes`."""
        return _linear_parts(nodes, self.turned, self.linear.dim, self.order)

    @cached_property
    def corners(self) -> np.ndarray:
        """The nodes at each cell's corners."""
        return self.nodes[:, powers(self.linear.dim, self.order).argmax(axis=0)]

    def coarse(self) -> Triangulation:
        """The mesh that these are the cells of, with its bends."""
        mesh, order, cells = self.linear, self.order, self.corners.copy()
        count, first = cells.max() + 1, slice(None, None, self.parts)
        odd = self.turned[first] != _turned(cells[:1], order)[0]
        cells[odd, :2] = cells[odd, 1::-1]

        def facets(fine: np.ndarray) -> np.ndarray:
            owners, places = self.facet_places(fine)
            sides = np.unique(np.c_[owners, places.sum(axis=1).argmin(axis=1)], axis=0)
            return self.corners[sides[:, :1], topology.facet_corners(mesh.dim)[sides[:, 1]]]

        owners = np.arange(len(mesh.cells))[first]
        coarse = mesh.divided(mesh.points[:count], cells, owners, facets, lambda x: x[:count])
        inner = (powers(mesh.dim, order) < order).all(axis=1)
        keys = self.corners[self._bent][:, lattice(mesh.dim, order)[inner]].reshape(-1, order)
        shifts = self._shifts()[self._bent][:, inner].reshape(-1, mesh.width)
        return replace(coarse, bends=Bends(np.arange(count), keys, shifts))

    def _shifts(self) -> np.ndarray:
        offsets, counts = self._offsets(slice(None))[1], powers(self.linear.dim, self.order)
        return offsets - counts / self.order @ offsets[:, counts.argmax(axis=0)]

    @cached_property
    def _bent(self) -> np.ndarray:
        rounding = 1e-14 * np.abs(self.linear.points).max(axis=0)
        return (np.abs(self._shifts()) > rounding).any(axis=(1, 2))

    def places(self, parts: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The places `(m, q, dim + 1)` with these `weights` at the corners of linear `parts`."""
        dim, turned = self.linear.dim, self.turned[parts]
        corners = (powers(dim, self.order) / self.order)[_parts(dim, self.order)][
            parts % self.parts
        ]
        corners[turned, :2] = corners[turned, 1::-1]
        return weights @ corners

    def in_parts(self, cells: np.ndarray, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For the same `places` in each of `cells`, the linear parts and the weights there."""
        found, weights = part_of(places, self.order)
        parts = (self.parts * cells[:, None] + found).ravel()
        swapped = weights[:, [1, 0, *range(2, weights.shape[1])]]
        turned = self.turned[parts].reshape(len(cells), -1, 1)
        return parts, np.where(turned, swapped, weights).reshape(len(parts), -1)

    def facet_places(self, facets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A cell beside each of some linear `facets`, and their corners' places there."""
        mesh = self.linear
        near = np.flatnonzero(np.isin(mesh.cells, facets).sum(axis=1) >= mesh.dim)
        slots = topology.find_rows(facets, topology.facets_of(mesh.cells[near]))
        parts = near[slots // (mesh.dim + 1)]
        weights = 1.0 * (facets[:, :, None] == mesh.cells[parts, None])
        return parts // self.parts, self.places(parts, weights)

    def _offsets(self, cells: np.ndarray | slice) -> tuple[np.ndarray, np.ndarray]:
        """Each cell's first node, and the rest from there, which keeps the digits of a map grid."""
        points = self.linear.points[self.nodes[cells]]
        return points[:, :1], points - points[:, :1]

    def points(self, cells: np.ndarray, places: np.ndarray) -> np.ndarray:
        """Where `places`, the same in all `cells` or each one's own, lie: `(m, q, D)`."""
        first, offsets = self._offsets(cells)
        return first + values_at(self.order, places) @ offsets

    def tangents(self, cells: np.ndarray, places: np.ndarray) -> np.ndarray:
        """The derivatives of that along the edges from the first corner, `(dim, D, m, q)`."""
        slopes, offsets = slopes_at(self.order, places), self._offsets(cells)[1]
        if places.ndim == 2:
            found = offsets.transpose(2, 0, 1).reshape(-1, offsets.shape[1]) @ slopes.transpose(
                1, 2, 0
            )
            return found.reshape(len(found), offsets.shape[2], len(offsets), len(places))
        return (slopes @ offsets[:, None]).transpose(2, 3, 0, 1)

    def flat(self, cells: np.ndarray, places: np.ndarray) -> np.ndarray:
        """Those laid flat, `(dim, dim, m × q)`. Units, the globe and a metric all end here."""
        mesh, tangents = self.linear, self.tangents(cells, places)
        edges = tangents.reshape(mesh.dim, mesh.width, -1)
        if not mesh.frame.geographic and mesh.metric is None:
            return mesh.frame.scale * lay_flat(edges)
        points = self.points(cells, places).reshape(-1, mesh.width)
        edges = edges * mesh.frame.scales(points).T
        if mesh.metric_function is not None:
            roots = np.linalg.cholesky(metric_at(mesh.metric_function, points))
        elif mesh.metric is not None:
            means = mesh.metric.reshape(-1, self.parts, *mesh.metric.shape[1:])[cells].mean(axis=1)
            roots = np.linalg.cholesky(means).repeat(tangents.shape[3], axis=0)
        return lay_flat(edges if mesh.metric is None else np.einsum("exc,cxy->eyc", edges, roots))

    def nearer(self, points: np.ndarray, cells: np.ndarray, places: np.ndarray) -> np.ndarray:
        """One of Newton's steps from a place in each of `cells` towards that of its point."""
        first, offsets = self._offsets(cells)
        factors, count = self.linear.chart.factors, self.linear.dim
        misses = points - first[:, 0] - (values_at(self.order, places)[:, None] @ offsets)[:, 0]
        columns = np.concatenate([slopes_at(self.order, places) @ offsets, misses[:, None]], axis=1)
        with np.errstate(all="ignore"):  # a cell with two faces on one wall is flat between them
            flat = lay_flat((columns * factors).transpose(1, 2, 0))
            steps = np.einsum(
                "ijm,jm->mi", upper_inverse(flat[:count, :count]), flat[:count, count]
            )
        steps = np.clip(np.nan_to_num(steps), -1, 1)
        return places + np.c_[-steps.sum(axis=1), steps]

    @cached_property
    def _across(self) -> np.ndarray:
        width = self.linear.dim + 1
        return topology.Adjacency(self.corners).across().reshape(-1, width) // width

    def located(
        self, points: np.ndarray, cells: np.ndarray, places: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The cells and places of `points`, from a guess. On a surface they are the nearest."""
        found, exact, rows = cells.copy(), places.copy(), np.flatnonzero(self._bent[cells])
        for moves in range(MOST_MOVES + 1):
            for _ in range(NEWTON_STEPS if len(rows) else 0):
                exact[rows] = self.nearer(points[rows], found[rows], exact[rows])
            rows = rows[exact[rows].min(axis=1) < -ROUNDING]
            if not len(rows) or moves == MOST_MOVES:
                break
            ahead = self._across[found[rows], exact[rows].argmin(axis=1)]
            rows, ahead = rows[ahead != found[rows]], ahead[ahead != found[rows]]
            shared = self.corners[ahead, :, None] == self.corners[found[rows], None]
            weights = (shared @ np.maximum(exact[rows], 0)[..., None])[..., 0]
            found[rows], exact[rows] = ahead, weights / weights.sum(axis=1, keepdims=True)
        # A point that was drawn onto the mesh from afar stays within a linear part of its cell.
        stray = ~(exact.min(axis=1) > -1 / self.order)
        found[stray], exact[stray] = cells[stray], places[stray]
        return found, exact


def is_odd(simplices: np.ndarray) -> np.ndarray:
    """Which simplices are turned over by putting their corners in order."""
    swaps = (a > b for a, b in combinations(simplices.T, 2))
    return sum(swaps, np.zeros(len(simplices), int)) % 2 == 1


def part_of(places: np.ndarray, order: int) -> tuple[np.ndarray, np.ndarray]:
    """The linear part of a cell that holds each of `places`, and the weights at its corners."""
    weights = places @ _inverses(places.shape[1] - 1, order)
    found = weights.min(axis=2).argmax(axis=0)
    return found, weights[found, np.arange(len(places))]


def _turned(simplices: np.ndarray, order: int) -> np.ndarray:
    """Which linear parts of these simplices would face the other way."""
    own = np.linalg.det(_inverses(simplices.shape[1] - 1, order)) < 0
    return (is_odd(simplices)[:, None] != own).ravel()


def _linear_parts(nodes: np.ndarray, turned: np.ndarray, dim: int, order: int) -> np.ndarray:
    cells = nodes[:, _parts(dim, order)].reshape(-1, dim + 1)
    cells[turned, :2] = cells[turned, 1::-1]
    return cells


@cache
def _parts(dim: int, order: int) -> np.ndarray:
    """The linear cells through a cell's nodes, by their numbers in it."""
    if not dim:
        return np.zeros((1, 1), int)
    corners = np.round(subdivision(dim, order) * order)
    return (corners[:, :, None] == powers(dim, order)).all(axis=3).argmax(axis=2)


@cache
def _inverses(dim: int, order: int) -> np.ndarray:
    """For each of those, the matrix from a place to the weights at its corners."""
    return np.linalg.inv((powers(dim, order) / order)[_parts(dim, order)])
