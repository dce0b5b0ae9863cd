"""From a file's cells of any kind to simplices that conform."""

import re
from itertools import combinations
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.optimize import linear_sum_assignment
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

# The dimension and the number of corners. Cells of higher order list their corners first.
KINDS = {
    "vertex": (0, 1), "line": (1, 2), "triangle": (2, 3), "quad": (2, 4), "polygon": (2, None),
    "tetra": (3, 4), "pyramid": (3, 5), "wedge": (3, 6), "hexahedron": (3, 8),
}  # fmt: skip
FACES: dict[str, list[tuple[int, ...]]] = {
    "pyramid": [(0, 3, 2, 1), (0, 1, 4), (1, 2, 4), (2, 3, 4), (3, 0, 4)],
    "wedge": [(0, 2, 1), (3, 4, 5), (0, 1, 4, 3), (1, 2, 5, 4), (2, 0, 3, 5)],
    "hexahedron": [
        (0, 3, 2, 1),
        (4, 5, 6, 7),
        (0, 1, 5, 4),
        (1, 2, 6, 5),
        (2, 3, 7, 6),
        (3, 0, 4, 7),
    ],
}
# The numbers of nodes in cells of second order.
SECOND_ORDER = {
    "line": (3,), "triangle": (6, 7), "quad": (8, 9), "tetra": (10,), "pyramid": (13, 14),
    "wedge": (15, 18), "hexahedron": (20, 27),
}  # fmt: skip
# Two pieces may round a node differently, by this share of the largest coordinate.
SEAM = 1e-13
PLURALS = {"quad": "quadrilaterals", "hexahedron": "hexahedra"}


class Block(NamedTuple):
    """Cells of one kind, by meshio's name for it, with their values and their named subsets.

    Of faces that are `free`, only those on the mesh's border count.
    """

    name: str
    nodes: np.ndarray
    data: dict[str, np.ndarray]
    groups: dict[str, np.ndarray]
    free: bool = False

    @property
    def kind(self) -> str:
        """The name, whatever the order."""
        name = re.sub(r"\d+$", "", self.name).removeprefix("VTK_LAGRANGE_").lower()
        return {"curve": "line", "quadrilateral": "quad", "tetrahedron": "tetra"}.get(name, name)

    @property
    def dim(self) -> int:
        """The dimension of the cells. Unknown kinds are polyhedra."""
        return KINDS.get(self.kind, (3,))[0]

    def changes(self) -> list[str]:
        """What `simplices` does to these cells."""
        count, corners = f"{len(self.nodes):,}", KINDS[self.kind][1] or self.nodes.shape[1]
        done = [f"reduced {count} cells to first order"] * (self.nodes.shape[1] > corners)
        plural = PLURALS.get(self.kind, self.kind + "s")
        return done + [f"split {count} {plural}"] * (corners > self.dim + 1)

    def bends(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The ends of the edges of cells of second order, and their middles' shifts off the chords.

        Formats list the middles in different orders, so each goes to the edge that it lies by.
        """
        corners = KINDS[self.kind][1] or 0
        if self.nodes.shape[1] not in SECOND_ORDER.get(self.kind, ()):
            return np.empty((0, 2), np.int64), points[:0]
        faces = FACES.get(self.kind) or list(combinations(range(corners), min(corners, 3)))
        faces = [(0, 1, 2, 3)] if self.kind == "quad" else faces
        rims = [np.sort([face, np.roll(face, 1)], axis=0).T for face in faces]
        edges = np.unique(np.vstack(rims), axis=0)
        chords = points[self.nodes[:, edges]].mean(axis=2)
        middles = points[self.nodes[:, corners : corners + len(edges)]]
        step = -(-len(chords) // 1000)
        gaps = np.linalg.norm(chords[::step, :, None] - middles[::step, None], axis=3)
        shifts = middles[:, linear_sum_assignment(np.median(gaps, axis=0))[1]] - chords
        ends, found = [self.nodes[:, edges]], [shifts]
        for face, rim in zip(faces, rims, strict=True):
            if len(face) == 4 and self.dim == 3:  # either diagonal is to follow the face
                middle = shifts[:, (edges[:, None] == rim).all(axis=2).any(axis=1)].sum(axis=1) / 2
                ends.append(self.nodes[:, [face[::2], face[1::2]]])
                found.append(middle[:, None].repeat(2, axis=1))
        return np.hstack(ends).reshape(-1, 2), np.hstack(found).reshape(-1, points.shape[1])

    def simplices(self, points: np.ndarray, as_faces: bool) -> tuple[np.ndarray, np.ndarray]:
        """The simplices, and the cell that each came from.

        `as_faces` says that these are faces of solid cells, and must be split as those are.
        """
        nodes = self.nodes[:, : KINDS[self.kind][1]].astype(np.int64)
        if nodes.shape[1] == self.dim + 1:
            return nodes, np.arange(len(nodes))
        if self.dim == 3:
            return _cones(nodes, FACES[self.kind])
        if nodes.shape[1] > 4:
            return _ears(points, nodes)
        return _halves(nodes, nodes.argmin(axis=1) if as_faces else _best_corner(points, nodes))


class Contents(NamedTuple):
    """What a mesh file holds. `node_groups` are named sets of nodes."""

    points: np.ndarray
    blocks: list[Block]
    node_data: dict[str, np.ndarray]
    node_groups: dict[str, np.ndarray]


class Labels:
    """The numbers that a file gives to its rows."""

    def __init__(self, labels: np.ndarray) -> None:
        self._order = np.argsort(labels, kind="stable")
        self._sorted = labels[self._order]

    def rows(self, wanted: np.ndarray) -> np.ndarray:
        """The row of each `wanted` label, or −1. Of a label that is there twice, the last."""
        if not len(self._sorted):
            return np.full(np.shape(wanted), -1)
        at = np.searchsorted(self._sorted, wanted, "right") - 1
        return np.where(self._sorted[at] == wanted, self._order[at], -1)


def welded(
    points: np.ndarray,
    blocks: list[Block],
    fields: list[dict[str, np.ndarray]],
    first: np.ndarray,
    stale: np.ndarray | None = None,
) -> Contents:
    """Pieces as one body, in which each node gives way to its `first`.

    It has those `fields` that every piece has, with values from nodes that are not `stale`.
    """
    kept, numbers = np.unique(first, return_inverse=True)
    owners = kept
    if stale is not None:
        order = np.lexsort((stale, numbers))
        owners = order[np.searchsorted(numbers[order], np.arange(len(kept)))]
    shared = [name for name in next(iter(fields), {}) if all(name in each for each in fields)]
    values = {name: np.concatenate([each[name] for each in fields])[owners] for name in shared}
    return Contents(points[kept], [b._replace(nodes=numbers[b.nodes]) for b in blocks], values, {})


def first_at_place(points: np.ndarray, pieces: np.ndarray | None = None) -> np.ndarray:
    """For each node, the first in the same place. Two of the same piece stay two: a crack."""
    distinct, places = np.unique(points + 0.0, return_inverse=True, axis=0)
    places = places.ravel()
    if pieces is not None:
        reach = SEAM * np.abs(distinct).max()
        near = KDTree(distinct).query_pairs(reach, output_type="ndarray")
        links = sp.coo_array((np.ones(len(near)), near.T), shape=(len(distinct),) * 2)
        places = connected_components(links, directed=False)[1].astype(np.int64)[places]
        keys = places * (pieces.max() + 1) + pieces
        order = np.argsort(keys, kind="stable")
        ranks = np.empty(len(keys), np.int64)
        ranks[order] = np.arange(len(keys)) - np.searchsorted(keys[order], keys[order])
        places = places * (ranks.max() + 1) + ranks
    _, first, inverse = np.unique(places, return_index=True, return_inverse=True)
    return first[inverse]


def _halves(quads: np.ndarray, corner: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Split each quadrilateral along the diagonal from one `corner`."""
    turned = np.take_along_axis(quads, (corner[:, None] + np.arange(4)) % 4, axis=1)
    return turned[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3), np.arange(len(quads)).repeat(2)


def _best_corner(points: np.ndarray, quads: np.ndarray) -> np.ndarray:
    """The corner whose diagonal lies inside the quadrilateral; of two, the shorter one's."""
    a, b, c, d = np.pad(points, ((0, 0), (0, 3 - points.shape[1])))[quads.T]
    inside = [
        (np.cross(q - p, r - p) * np.cross(r - p, s - p)).sum(axis=1) > 0
        for p, q, r, s in ((a, b, c, d), (b, c, d, a))
    ]
    shorter = np.linalg.norm(d - b, axis=1) < np.linalg.norm(c - a, axis=1) * (1 - 1e-6)
    return (inside[1] & (shorter | ~inside[0])).astype(int)


def _cones(cells: np.ndarray, faces: list[tuple[int, ...]]) -> tuple[np.ndarray, np.ndarray]:
    """Join each cell's lowest-numbered node to the faces that it is not on.

    Every quadrilateral face is then split at its own lowest node, from both sides alike.
    """
    apex, tetrahedra, parents = cells.min(axis=1), [], []
    for face in faces:
        rows = np.flatnonzero((cells[:, face] != apex[:, None]).all(axis=1))
        triangles = cells[rows][:, face]
        if len(face) == 4:
            triangles, halved = _halves(triangles, triangles.argmin(axis=1))
            rows = rows[halved]
        tetrahedra.append(np.c_[apex[rows], triangles])
        parents.append(rows)
    order = np.argsort(np.concatenate(parents), kind="stable")
    return np.vstack(tetrahedra)[order], np.concatenate(parents)[order]


def _ears(points: np.ndarray, polygons: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    import pyvista as pv  # slow to import, and seldom needed

    padded = np.pad(points, ((0, 0), (0, 3 - points.shape[1])))
    surface = pv.PolyData.from_regular_faces(padded, polygons)
    surface.cell_data["parent"] = np.arange(len(polygons))
    surface = surface.triangulate()
    return np.array(surface.regular_faces, np.int64), np.array(surface.cell_data["parent"])
