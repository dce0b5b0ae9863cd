"""Cells of any order, which are curved as the polynomial through their nodes is."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from femwalk.geometry.cells import topology
from femwalk.geometry.cells.repair import inverted_cells
from femwalk.geometry.cells.simplices import barycentric
from femwalk.geometry.mesh.locator import Location
from femwalk.geometry.mesh.metric import metric_at
from femwalk.geometry.mesh.triangulation import Triangulation
from femwalk.geometry.meshing.sizing import check_nodes
from femwalk.numerics.lagrange import lattice, powers, slopes_at, values_at
from femwalk.numerics.quadrature import subdivision

# From the linear mesh's guess, each of Newton's steps doubles the digits.
NEWTON_STEPS = 3


@dataclass(frozen=True, eq=False)
class CurvedCells:
    """Cells with the Lagrange `nodes` of an `order`, and the `linear` mesh through all of those.

    Each cell has `parts` linear cells in a row, whose corners are its nodes numbered `corners`.
    A *place* is barycentric coordinates in a cell of high order.
    """

    linear: Triangulation
    order: int
    nodes: np.ndarray
    corners: np.ndarray

    @classmethod
    def of(cls, mesh: Triangulation, order: int) -> "CurvedCells":
        """The cells of `mesh`, still straight. Its nodes come first, and its names are carried."""
        dim, parts = mesh.dim, order**mesh.dim
        check_nodes(len(mesh.points) * parts, dim, f"order {order}", "Start from a coarser mesh.")
        # A node is the corners that it is the mean of. With a cell's corners in the order of their
        # numbers, two cells cut the facet between them alike.
        means = np.sort(mesh.cells)[:, lattice(dim, order)].reshape(-1, order)
        means = np.vstack([np.arange(len(mesh.points)).repeat(order).reshape(-1, order), means])
        labels = topology.row_labels(means)
        first = topology.first_of_each(labels)
        distinct, numbers = means[np.sort(first)], np.argsort(np.argsort(first))[labels]
        nodes = numbers[len(mesh.points) :].reshape(len(mesh.cells), -1)

        def spread(values: np.ndarray) -> np.ndarray:
            return values[distinct[:, 0]] + (values[distinct] - values[distinct[:, :1]]).mean(
                axis=1
            )

        def facets(old: np.ndarray) -> np.ndarray:
            own = np.sort(old)[:, lattice(dim - 1, order)[_parts(dim - 1, order)]]
            return topology.find_rows(own.reshape(-1, order), distinct).reshape(-1, dim)

        points, corners = spread(mesh.points), np.tile(_parts(dim, order), (len(nodes), 1))
        owners = np.arange(len(nodes)).repeat(parts)[:, None]
        turned = inverted_cells(points, nodes[owners, corners])
        corners[turned, :2] = corners[turned, 1::-1]
        linear = replace(
            mesh,
            points=points,
            cells=nodes[owners, corners],
            boundaries={name: facets(old) for name, old in mesh.boundaries.items()},
            regions={
                n: (parts * c[:, None] + range(parts)).ravel() for n, c in mesh.regions.items()
            },
            node_data={name: spread(values) for name, values in mesh.node_data.items()},
            cell_data={name: values.repeat(parts) for name, values in mesh.cell_data.items()},
            kept=None,
            metric=None if mesh.metric is None else mesh.metric.repeat(parts, axis=0),
        )
        return cls(linear.under(mesh.metric_function), order, nodes, corners)

    @property
    def parts(self) -> int:
        return self.order**self.linear.dim

    def places(self, parts: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The places `(m, q, dim + 1)` with these `weights` at the corners of linear `parts`."""
        return weights @ (powers(self.linear.dim, self.order) / self.order)[self.corners[parts]]

    def in_parts(self, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each cell and each of the same `places`, its linear part and its weights there."""
        dim, own = self.linear.dim, _parts(self.linear.dim, self.order)
        corners = (powers(dim, self.order) / self.order)[own][..., 1:]
        pairs = np.tile(corners, (len(places), 1, 1)), places[:, 1:].repeat(len(own), axis=0)
        weights = barycentric(*pairs).reshape(len(places), len(own), -1)
        found = weights.min(axis=2).argmax(axis=1)
        weights = np.tile(weights[np.arange(len(places)), found], (len(self.nodes), 1))
        parts = (self.parts * np.arange(len(self.nodes))[:, None] + found).ravel()
        turned = self.corners[parts, 0] != own[parts % self.parts, 0]
        weights[turned, :2] = weights[turned, 1::-1]
        return parts, weights

    def _offsets(self, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each cell's first node, and the rest from there, which keeps the digits of a map grid."""
        points = self.linear.points[self.nodes[cells]]
        return points[:, :1], points - points[:, :1]

    def points(self, cells: np.ndarray, places: np.ndarray) -> np.ndarray:
        """Where `places`, the same in all `cells` or each one's own, lie: `(m, q, D)`."""
        first, offsets = self._offsets(cells)
        return first + values_at(self.order, places) @ offsets

    def tangents(self, cells: np.ndarray, places: np.ndarray) -> np.ndarray:
        """The derivatives of that along the edges from the first corner, `(m, q, dim, D)`."""
        return slopes_at(self.order, places) @ self._offsets(cells)[1][:, None]

    def grams(self, cells: np.ndarray, places: np.ndarray) -> np.ndarray:
        """Their inner products `(m, q, dim, dim)`. Units, the globe and a metric all end here."""
        mesh, points = self.linear, self.points(cells, places)
        tangents = self.tangents(cells, places) * mesh.frame.scales(points)[..., None, :]
        if mesh.metric is None:
            return tangents @ tangents.swapaxes(2, 3)
        if mesh.metric_function is None:
            metric = mesh.metric.reshape(-1, self.parts, *mesh.metric.shape[1:])[cells].mean(axis=1)
        else:
            metric = metric_at(mesh.metric_function, points.reshape(-1, mesh.width))
        metric = metric.reshape(len(cells), -1, mesh.width, mesh.width)
        return tangents @ metric @ tangents.swapaxes(2, 3)

    def located(self, location: Location) -> np.ndarray:
        """The places `(m, dim + 1)` of points that the linear mesh has found.

        On a surface they are those of the nearest points.
        """
        places = self.places(location.cells, location.weights[:, None])
        if location.points is None:
            return places[:, 0]
        rows = np.flatnonzero(location.cells >= 0)
        cells, factors = location.cells[rows] // self.parts, self.linear.chart.factors
        for _ in range(NEWTON_STEPS):
            misses = (location.points[rows, None] - self.points(cells, places[rows])) * factors
            tangents = self.tangents(cells, places[rows]) * factors
            steps = np.linalg.solve(
                tangents @ tangents.swapaxes(2, 3), tangents @ misses[..., None]
            )
            places[rows] += np.concatenate([-steps.sum(axis=2), steps[..., 0]], axis=2)
        # A point that was drawn onto the mesh from afar stays within a linear part of its cell.
        stray = ~(places.min(axis=(1, 2)) > -1 / self.order)
        places[stray] = self.places(location.cells[stray], location.weights[stray, None])
        return places[:, 0]


@cache
def _parts(dim: int, order: int) -> np.ndarray:
    """The linear cells through a cell's nodes, by their numbers in it."""
    if not dim:
        return np.zeros((1, 1), int)
    corners = np.round(subdivision(dim, order) * order)
    return (corners[:, :, None] == powers(dim, order)).all(axis=3).argmax(axis=2)
