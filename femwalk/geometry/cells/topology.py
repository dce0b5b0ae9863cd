"""How simplices connect. Cells are rows of node numbers."""

from collections.abc import Callable
from itertools import combinations

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components, dijkstra

from femwalk.numerics.parallel.threads import mapped

# Facets that are compared at once, which bounds the working memory.
BATCH = 1 << 19


def row_labels(rows: np.ndarray) -> np.ndarray:
    """Number rows of nodes from 0, so that rows with the same nodes in any order share a label."""
    ordered = np.sort(rows, axis=1)
    base = int(ordered.max(initial=0)) + 1
    keys, limit = np.zeros(len(rows), np.int64), 1
    for column in ordered.T:
        if limit * base >= 1 << 63:
            keys, limit = np.unique(keys, return_inverse=True)[1], len(rows)
        keys, limit = keys * base + column, limit * base
    return np.unique(keys, return_inverse=True)[1]


def may_repeat(rows: np.ndarray) -> bool:
    """False only if no two rows have the same nodes. It is several times quicker than labels."""
    keys = np.random.default_rng(0).integers(1 << 60, size=rows.max(initial=0) + 1)
    sums = np.sort(sum(keys.take(column) for column in rows.T))
    return bool((sums[1:] == sums[:-1]).any())


def first_of_each(labels: np.ndarray) -> np.ndarray:
    """For labels numbered from 0, the position at which each first occurs."""
    first = np.empty(labels.max(initial=-1) + 1, np.int64)
    first[labels[::-1]] = np.arange(len(labels))[::-1]
    return first


def find_rows(rows: np.ndarray, among: np.ndarray) -> np.ndarray:
    """The position in `among` of each of `rows`, taken as sets of nodes, or −1."""
    labels = row_labels(np.vstack([among, rows]))
    found = first_of_each(labels)[labels[len(among) :]]
    return np.where(found < len(among), found, -1)


def facet_corners(dim: int) -> np.ndarray:
    """Row i lists the corners of the facet opposite corner i, turned to face outwards."""
    corners = np.array([np.delete(np.arange(dim + 1), i) for i in range(dim + 1)])
    corners[1::2, :2] = corners[1::2, :2][:, ::-1]
    return corners


def facets_of(cells: np.ndarray) -> np.ndarray:
    """Every facet of every cell: row `(d + 1) c + i` is opposite corner i of cell c."""
    dim = cells.shape[1] - 1
    return cells[:, facet_corners(dim)].reshape(-1, dim)


def outer_facets(cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The facets that belong to one cell only, and those cells."""
    width, count = cells.shape[1], -(-cells.size // BATCH) or 1
    corners = facet_corners(width - 1)
    # Copies of a facet have one sum of nodes, so they meet in one batch.
    batches = ((cells.sum(axis=1, keepdims=True) - cells) % count).astype(np.int16).ravel()

    def facets(slots: np.ndarray) -> np.ndarray:
        return cells[slots[:, None] // width, corners[slots % width]]

    def lonely(batch: int) -> np.ndarray:
        labels = row_labels(facets(slots := np.flatnonzero(batches == batch)))
        return slots[np.bincount(labels)[labels] == 1]

    alone = np.sort(np.concatenate(list(mapped(lonely, range(count)))))
    return facets(alone), alone // width


def shared_facets(cells: np.ndarray) -> np.ndarray:
    """Pairs `(m, 2)` of rows of `facets_of(cells)` that are one facet, with just two cells."""
    labels = row_labels(facets_of(cells))
    shared = np.flatnonzero(np.bincount(labels)[labels] == 2)
    return shared[np.argsort(labels[shared], kind="stable")].reshape(-1, 2)


def edges_of(cells: np.ndarray) -> np.ndarray:
    """The ends `(cells, edges, 2)` of each cell's edges."""
    return cells[:, list(combinations(range(cells.shape[1]), 2))]


def components(size: int, pairs: np.ndarray) -> np.ndarray:
    """The connected component of each of `size` things, when `pairs` of them are joined."""
    links = sp.coo_array((np.ones(len(pairs)), tuple(pairs.T)), shape=(size, size))
    return connected_components(links, directed=False)[1]


def split_pinches(points: np.ndarray, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give cells that touch only at a point, or along an edge in 3D, nodes of their own.

    No walker passes through such a contact, but a shared node would let some through.
    """
    slots = facets_of(np.arange(cells.size).reshape(cells.shape))
    slots = np.take_along_axis(slots, np.argsort(cells.ravel()[slots], axis=1), axis=1)
    pairs = slots[shared_facets(cells)].transpose(0, 2, 1).reshape(-1, 2)
    labels = components(cells.size, pairs)
    nodes = cells.ravel()[first_of_each(labels)]
    order = np.argsort(nodes, kind="stable")
    return points[nodes[order]], np.argsort(order)[labels].reshape(cells.shape)


class Adjacency:
    """Slot `(d + 1) c + i` is the side of cell c opposite its corner i.

    `facet` numbers each slot's facet, whose nodes are in `nodes`. The slots of facet f are
    `slots[starts[f]:starts[f + 1]]`: one on a wall, two inside, and more where sheets branch.
    """

    def __init__(self, cells: np.ndarray) -> None:
        self.cells, self.width = cells, cells.shape[1]
        every = facets_of(cells)
        self.facet = row_labels(every)
        self.nodes = every[first_of_each(self.facet)]
        self.slots = np.argsort(self.facet, kind="stable")
        self.counts = np.bincount(self.facet)
        self.starts = np.r_[0, np.cumsum(self.counts)]

    def sides(self, facets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For every side of each of `facets`: its position in that list, and its slot."""
        owners, ranks = ragged(self.counts[facets])
        return owners, self.slots[self.starts[facets][owners] + ranks]

    def across(self) -> np.ndarray:
        """For each slot, the next one of its facet, round in a ring: on a wall, itself."""
        following = np.arange(1, len(self.slots) + 1)
        following[self.starts[1:] - 1] = self.starts[:-1]
        found = np.empty_like(self.slots)
        found[self.slots] = self.slots[following]
        return found


def ragged(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For runs of these lengths laid end to end: each item's run, and its place in that."""
    runs = np.repeat(np.arange(len(counts)), counts)
    return runs, np.arange(len(runs)) - (np.cumsum(counts) - counts)[runs]


def grading(
    edges: np.ndarray, changes: np.ndarray, count: int
) -> Callable[[np.ndarray], np.ndarray]:
    """From values at `count` nodes to the largest below that keep to `changes` along `edges`."""
    # They are distances from one more node, which is joined to each by its value.
    ends = np.r_[edges, edges[:, ::-1], np.c_[np.full(count, count), np.arange(count)]]
    weights = np.r_[changes, changes, np.ones(count)]
    graph = sp.csr_array((weights, tuple(ends.T)), shape=(count + 1, count + 1))

    def graded(values: np.ndarray) -> np.ndarray:
        graph.data[-count:] = values + 1e-300
        return dijkstra(graph, indices=count)[:count]

    return graded
