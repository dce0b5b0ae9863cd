"""Exact search among simplices of very different sizes, in bounded memory."""

from collections.abc import Callable
from functools import cached_property, reduce

import numpy as np
from scipy.spatial import KDTree

from femwalk.geometry.cells.simplices import barycentric, closest
from femwalk.numerics.parallel.threads import cores, in_parts

# Pairs of a point and a simplex tested at once: about 100 MB of temporaries.
PAIRS = 1 << 18
# A point this far outside a cell, in barycentric weight, is on its border.
ROUNDING = 1e-9
# Up to this many points are cheaper to compare with every simplex than to build trees for.
FEW_POINTS = 4

Test = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]


class SimplexSearch:
    """Finds the simplex that holds a point, or lies nearest to it.

    Simplices are grouped by radius, within a factor of two, and each group has a tree of its
    centres. The nearest centres are tried first. A group is done with once its next centre is
    further off than its radius allows, so a miss is proved as cheaply as a hit is found.
    """

    def __init__(self, points: np.ndarray, cells: np.ndarray) -> None:
        self._points, self._cells = points, cells
        self._centres, self.radii = np.empty((len(cells), points.shape[1])), np.empty(len(cells))

        def measure(at: slice) -> None:
            corners = points.take(cells[at].T, axis=0)
            self._centres[at] = reduce(np.add, corners) / len(corners)
            corners -= self._centres[at]
            squares = np.einsum("kcx,kcx->kc", corners, corners).max(axis=0)
            self.radii[at] = np.sqrt(squares) * (1 + 1e-6) + 1e-14

        in_parts(measure, len(cells))

    @cached_property
    def _groups(self) -> list[tuple[np.ndarray, KDTree, float]]:
        levels = np.log2(self.radii.max() / self.radii).astype(int)
        groups = [np.flatnonzero(levels == level) for level in np.unique(levels)]
        return [
            (cells, KDTree(self._centres[cells], balanced_tree=False), self.radii[cells].max())
            for cells in sorted(groups, key=len, reverse=True)
        ]

    def containing(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The simplex that holds each point, or −1, and the point's barycentric weights there."""

        def test(corners: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            weights = barycentric(corners, points)
            inside = (weights >= -ROUNDING).all(axis=1)
            weights = np.maximum(weights, 0)
            return np.where(inside, 0, np.inf), weights / weights.sum(axis=1, keepdims=True)

        return self._find(points, test, 0.0)

    def nearest(self, points: np.ndarray, reach: float) -> tuple[np.ndarray, np.ndarray]:
        """The nearest simplex within `reach`, or −1, and the weights of its nearest point."""
        return self._find(points, closest, reach)

    def _find(self, points: np.ndarray, test: Test, reach: float) -> tuple[np.ndarray, np.ndarray]:
        found = np.full(len(points), -1)
        weights = np.zeros((len(points), self._cells.shape[1]))
        best = np.full(len(points), reach, float)

        def try_pairs(rows: np.ndarray, cells: np.ndarray) -> None:
            distances, weight = test(self._points[self._cells[cells]], points[rows])
            np.minimum.at(best, rows, distances)
            won = distances <= best[rows]
            rows, last = np.unique(rows[won], return_index=True)
            found[rows], weights[rows] = cells[won][last], weight[won][last]

        if len(points) <= FEW_POINTS and reach == 0:
            for row, point in enumerate(points):
                near = np.flatnonzero(np.abs(self._centres[:, 0] - point[0]) <= self.radii)
                try_pairs(np.full(len(near), row), near)
            return found, weights

        pending = [np.arange(len(points))] * len(self._groups)
        seen, count = 0, 1
        while any(len(rows) for rows in pending):
            for number, (cells, tree, radius) in enumerate(self._groups):
                waiting = pending[number]
                waiting = waiting[(found[waiting] < 0) | (best[waiting] > 0)]
                unfinished = [waiting[:0]]
                for start in range(0, len(waiting), chunk := max(1, PAIRS // count)):
                    rows = waiting[start : start + chunk]
                    gaps, near = tree.query(
                        points[rows],
                        list(range(1, count + 1)),
                        distance_upper_bound=radius + best[rows].max(),
                        workers=cores() if len(rows) > 1000 else 1,
                    )
                    # Equally distant centres may come in another order when more are asked for.
                    fresh = gaps >= gaps[:, max(seen - 1, 0), None]
                    near = cells[np.minimum(near, len(cells) - 1)]
                    fresh &= np.isfinite(gaps) & (gaps <= self.radii[near] + best[rows, None])
                    try_pairs(rows[fresh.nonzero()[0]], near[fresh])
                    unfinished.append(rows[gaps[:, -1] < radius + best[rows]])
                pending[number] = np.concatenate(unfinished)
            seen, count = count, 4 * count
        return found, weights
