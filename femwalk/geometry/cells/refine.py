"""Finer meshes of the same shape, by halving edges."""

from collections.abc import Callable
from functools import cached_property
from itertools import combinations

import numpy as np

from femwalk.geometry.cells.topology import first_of_each, row_labels
from femwalk.numerics.quadrature import subdivision

# A tetrahedron's inner octahedron is cut from the middle of edge 02 to that of edge 13. These even
# permutations put each of its three diagonals there.
TURNS = np.array([[0, 1, 2, 3], [0, 2, 3, 1], [0, 3, 1, 2]])
# Halving edges of over this many sizes leaves them about one size long.
LONG = 1.5


class Refinement:
    """The old nodes keep their numbers, and one follows for each edge."""

    def __init__(self, cells: np.ndarray, nodes: int) -> None:
        self._cells, self._nodes = cells, nodes

    def _keys(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return np.minimum(a, b) * self._nodes + np.maximum(a, b)

    @cached_property
    def _edges(self) -> np.ndarray:
        return np.unique([self._keys(a, b) for a, b in combinations(self._cells.T, 2)])

    def values(self, values: np.ndarray) -> np.ndarray:
        """Node values, along the first axis, interpolated to the new nodes."""
        a, b = np.divmod(self._edges, self._nodes)
        return np.concatenate([values, (values[a] + values[b]) / 2])

    def children(self, simplices: np.ndarray, points: np.ndarray) -> np.ndarray:
        """The 2^d parts of each simplex, together and turned as it is."""
        dim = simplices.shape[1] - 1
        if dim == 0:
            return simplices
        if dim == 3:  # the shortest diagonal keeps the cells well shaped
            signs = [1, -1, 1, -1]
            diagonals = (np.einsum("k,ckx->cx", signs, points[simplices[:, t]]) for t in TURNS)
            lengths = [np.linalg.norm(each, axis=1) for each in diagonals]
            simplices = np.take_along_axis(simplices, TURNS[np.argmin(lengths, axis=0)], axis=1)
        parts = subdivision(dim, 2).copy()
        inverted = np.linalg.det(parts) < 0
        parts[inverted, :2] = parts[inverted, 1::-1]
        # Each corner of a part is a corner of the whole, or halfway between two.
        a = simplices[:, parts.argmax(axis=2)]
        b = simplices[:, dim - parts[..., ::-1].argmax(axis=2)]
        middles = self._nodes + np.searchsorted(self._edges, self._keys(a, b))
        return np.where(a == b, a, middles).reshape(-1, dim + 1)


def split_long_edges(
    points: np.ndarray, triangles: np.ndarray, size: Callable[[np.ndarray], np.ndarray]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Halve the edges of a surface until none is too long. Also gives each triangle's ancestor."""
    parents = np.arange(len(triangles))
    while True:
        sides = np.stack([triangles, np.roll(triangles, -1, axis=1)], axis=2).reshape(-1, 2)
        labels = row_labels(sides)
        ends = points[sides[first_of_each(labels)]]
        lengths, middles = np.linalg.norm(ends[:, 0] - ends[:, 1], axis=1), ends.mean(axis=1)
        long = lengths > LONG * size(middles)
        if not long.any():
            return points, triangles, parents
        # An edge is split when it is the longest of the long ones in each of its triangles.
        labels = labels.reshape(-1, 3)
        rank = np.where(long, np.argsort(np.argsort(lengths)), -1)[labels]
        long[labels[rank < rank.max(axis=1, keepdims=True)]] = False
        rows, side = np.nonzero(long[labels])
        a, b, c = (triangles[rows, (side + step) % 3] for step in range(3))
        middle = (len(points) + np.cumsum(long) - 1)[labels[rows, side]]
        points, parents = np.vstack([points, middles[long]]), np.r_[parents, parents[rows]]
        triangles = np.vstack([triangles, np.c_[middle, b, c]])
        triangles[rows] = np.c_[a, middle, c]
