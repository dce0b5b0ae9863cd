"""Nested dissection: an order in which a mesh's matrix falls into a tree of small dense blocks."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

# Smaller parts would save fewer operations than Python spends on each.
LEAF = 128


class Block(NamedTuple):
    """The unknowns that are eliminated together, its `own`, and the later ones on their `rim`.

    Its dense matrix covers both. `entries` of the pattern go to its `places`, counted down its
    own columns. `within` says where its rim lies in the dense matrix of its `parent`.
    """

    own: slice
    rim: np.ndarray
    entries: np.ndarray
    places: np.ndarray
    parent: int
    within: np.ndarray


class Pattern:
    """The entries that some symmetric matrices may have, whose unknowns lie at `points`.

    A matrix is given as its values there, in the order of `rows` and `columns`.
    """

    def __init__(self, structure: sp.csr_array, points: np.ndarray) -> None:
        self._structure, self._points = structure.sorted_indices(), points
        self.size, self.columns = len(points), self._structure.indices
        self.rows = np.arange(self.size).repeat(np.diff(self._structure.indptr))
        self._keys = self.rows * self.size + self.columns

    def __len__(self) -> int:
        return len(self.rows)

    def find(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """The numbers of some entries, which it must have."""
        return np.searchsorted(self._keys, rows.astype(np.int64) * self.size + columns)

    def values(self, matrix: sp.csr_array) -> np.ndarray:
        """Those of a `matrix`."""
        own = matrix.tocoo()
        return np.bincount(self.find(own.row, own.col), own.data, len(self))

    def matrix(self, values: np.ndarray) -> sp.csr_array:
        """The inverse of `values`."""
        return sp.csr_array((values, self.columns, self._structure.indptr), (self.size,) * 2)

    @cached_property
    def mirror(self) -> np.ndarray:
        """The number of each entry's transpose."""
        return self.find(self.columns, self.rows)

    @cached_property
    def tree(self) -> tuple[np.ndarray, list[Block]]:
        """The unknowns in their order, and their blocks, each before its parent."""
        parts, parents = _dissected(self.rows, self.columns, self._points)
        order, stops = np.concatenate(parts), np.cumsum(list(map(len, parts)))
        rank = np.argsort(order)
        rows, columns = rank[self.rows], rank[self.columns]
        lower = np.flatnonzero(rows >= columns)
        lower = lower[np.argsort(columns[lower], kind="stable")]
        shares = np.split(lower, np.searchsorted(columns[lower], stops[:-1]))
        reached, found = [[rows[entries]] for entries in shares], []
        for number, (entries, stop) in enumerate(zip(shares, stops.tolist(), strict=True)):
            own, rim = slice(stop - len(parts[number]), stop), np.unique(np.hstack(reached[number]))
            reached[parents[number]].append(rim := rim[rim >= stop])
            both = np.r_[own, rim]
            places = both.searchsorted(rows[entries]) + (columns[entries] - own.start) * len(both)
            found.append((own, rim, entries, places, both))
        return order, [
            Block(*each[:4], parent, found[parent][4].searchsorted(each[1]))
            for each, parent in zip(found, parents, strict=True)
        ]


def _dissected(
    rows: np.ndarray, columns: np.ndarray, points: np.ndarray
) -> tuple[list[np.ndarray], list[int]]:
    """The unknowns of each block, and the number of its parent. The last has none."""
    parts, parents, side = list[np.ndarray](), list[int](), np.zeros(len(points), np.int8)

    def cut(nodes: np.ndarray, links: np.ndarray) -> list[int]:
        """Add the blocks of `nodes`, and give those that are still without a parent."""
        tops: list[int] = []
        if len(nodes) > LEAF:
            tried = [parted(nodes, along, links) for along in points.T]
            side[nodes] = sides = min(tried, key=lambda each: (each == 2).sum())
            ends = side[links]
            for half in (0, 1):
                tops += cut(nodes[sides == half], links[:, (ends == half).all(axis=0)])
            nodes = nodes[sides == 2]
        if not len(nodes):
            return tops
        for top in tops:
            parents[top] = len(parts)
        parts.append(nodes)
        parents.append(-1)
        return [len(parts) - 1]

    def parted(nodes: np.ndarray, along: np.ndarray, links: np.ndarray) -> np.ndarray:
        """For each node its half, 0 or 1, or else 2 if it lies between them."""
        side[nodes] = 0
        side[nodes[np.argpartition(along[nodes], len(nodes) // 2)[len(nodes) // 2 :]]] = 1
        first, second = side[links]
        side[np.r_[links[0, first > second], links[1, second > first]]] = 2
        return side[nodes]

    cut(np.arange(len(points)), np.array([rows, columns])[:, rows > columns])
    return parts, parents
