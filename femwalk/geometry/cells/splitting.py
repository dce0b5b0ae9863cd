"""Conforming ways to divide simplices of any dimension: along edges, and into layers."""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import combinations, permutations
from math import comb
from typing import NamedTuple, Self

import numpy as np

from femwalk.geometry.cells.topology import first_of_each, row_labels


class Edges(NamedTuple):
    """Each edge's `ends`, a `cell` with its `corners` there, and the edges `of` each cell."""

    ends: np.ndarray
    cell: np.ndarray
    corners: np.ndarray
    of: np.ndarray


@dataclass(frozen=True, eq=False)
class Pieces:
    """`cells` with ascending corners, each a piece of one of the `roots` of a first mesh.

    `places` `(cells, corners, corners)` are their corners' barycentric coordinates there. The first
    mesh's nodes keep their numbers. `parents` are the cells that they were, when last `renewed`.
    """

    cells: np.ndarray
    roots: np.ndarray
    places: np.ndarray
    parents: np.ndarray

    @property
    def dim(self) -> int:
        return self.cells.shape[1] - 1

    @property
    def count(self) -> int:
        """The number of corners."""
        return int(self.cells.max()) + 1

    def renewed(self) -> Self:
        return replace(self, parents=np.arange(len(self.cells)))

    @cached_property
    def edges(self) -> Edges:
        pairs = _pairs(self.dim)
        labels = row_labels(ends := self.cells[:, pairs].reshape(-1, 2))
        cell, pair = np.divmod(first := first_of_each(labels), len(pairs))
        return Edges(ends[first], cell, pairs[pair], labels.reshape(len(self.cells), -1))

    @cached_property
    def _simplices(self) -> list[int]:
        """The numbers of corners, edges, faces and solids."""
        faces = self.cells[:, list(combinations(range(4), 3))] if self.dim == 3 else None
        between = [] if faces is None else [int(row_labels(faces.reshape(-1, 3)).max()) + 1]
        return [self.count, len(self.edges.ends), *between, len(self.cells)][: self.dim + 1]

    def nodes(self, order: int) -> int:
        """How many Lagrange nodes of this order there are."""
        return sum(count * comb(order - 1, dim) for dim, count in enumerate(self._simplices))

    def _with(self, cells: np.ndarray, places: np.ndarray, owners: np.ndarray) -> Self:
        order = np.argsort(cells, axis=1)
        cells = np.take_along_axis(cells, order, 1)
        places = np.take_along_axis(places, order[..., None], 1)
        inherited = {"roots": self.roots[owners], "parents": self.parents[owners]}
        return replace(self, cells=cells, places=places, **inherited)

    def split(self, chosen: np.ndarray, shares: np.ndarray | float = 0.5) -> Self:
        """With a new corner on each of the `chosen` edges, after that share of it.

        Every cell takes them in the order given, so two cells cut the face between them alike.
        """
        if not len(chosen):
            return self
        ends, shares = self.edges.ends[chosen], np.broadcast_to(shares, len(chosen))
        start, pairs = self.count, _pairs(self.dim)
        base = start + len(chosen)
        order = np.argsort(keys := ends[:, 0] * base + ends[:, 1])
        cells, places, owners = self.cells, self.places, np.arange(len(self.cells))
        done = []
        while len(cells):
            own = cells[:, pairs[:, 0]] * base + cells[:, pairs[:, 1]]
            at = order[np.searchsorted(keys, own, sorter=order) % len(keys)]
            ranks = np.where(keys[at] == own, at, len(keys))
            going = (rank := ranks.min(axis=1)) < len(keys)
            done.append((cells[~going], places[~going], owners[~going]))
            (a, b), rank = pairs[ranks.argmin(axis=1)[going]].T, rank[going]
            rows, share = np.arange(len(rank)), shares[rank, None]
            middles = (1 - share) * places[going, a] + share * places[going, b]
            cells, places, owners = (np.r_[x[going], x[going]] for x in (cells, places, owners))
            for half, corner in ((rows, a), (rows + len(rows), b)):
                cells[half, corner], places[half, corner] = start + rank, middles
        return self._with(*map(np.concatenate, zip(*done, strict=True)))

    def halved(self, chosen: np.ndarray, lengths: np.ndarray) -> Self:
        """With the `chosen` edges halved, and those that go with them."""
        return self.split(self.closed(chosen, lengths))

    def closed(self, chosen: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """The `chosen` edges, and the longest of any cell that has one.

        Longest edges go first, which keeps the cells well shaped.
        """
        of, chosen = self.edges.of, chosen.copy()
        ranks = np.argsort(order := np.argsort(-lengths, kind="stable"))
        longest = order[ranks[of].min(axis=1)]
        while not chosen[needed := longest[chosen[of].any(axis=1)]].all():
            chosen[needed] = True
        return np.asarray(order[chosen[order]])

    def layered(self, depths: np.ndarray, ratios: np.ndarray, far: np.ndarray) -> Self:
        """With each edge from a corner that has one of `depths` to a `far` one cut so many times.

        Towards that corner, each part is shorter by its ratio. Round one corner this gives rings,
        and along a row or a sheet of them thin layers, with no more cells than they have now.
        """
        kinds = np.where(depths > 0, 0, np.where(far, 1, 2))
        ends = self.edges.ends
        counts = np.where(kinds[ends].sum(axis=1) == 1, depths[ends].max(axis=1), 0)
        firsts = self.count + np.cumsum(counts) - counts
        order = np.argsort(kinds[self.cells], axis=1, kind="stable")
        cells = np.take_along_axis(self.cells, order, 1)
        places = np.take_along_axis(self.places, order[..., None], 1)
        numbers = np.zeros((self.dim + 1,) * 2, int)
        numbers[tuple(_pairs(self.dim).T)] = np.arange(self.edges.of.shape[1])
        numbers += numbers.T
        sides = np.stack([(kinds[cells] == kind).sum(axis=1) for kind in (0, 1)], axis=1)
        whole = np.flatnonzero(sides.min(axis=1) == 0)
        done = [(cells[whole], places[whole], whole)]
        for near, distant in np.unique(sides[sides.min(axis=1) > 0], axis=0).tolist():
            rows = np.flatnonzero((sides == (near, distant)).all(axis=1))
            for level in range(depths[cells[rows]].max() + 1):
                for a, b, step in _staircases(near, distant):
                    # A level counts from the far corner; one past the last is the near corner.
                    levels, start = level + step, cells[rows][:, a]
                    beyond = levels > depths[start]
                    edges = self.edges.of[
                        rows[:, None], numbers[order[rows][:, a], order[rows][:, b]]
                    ]
                    new = np.where(beyond, start, firsts[edges] + levels - 1)
                    new = np.where(levels == 0, cells[rows][:, b], new)
                    shares = np.where(beyond, 0, ratios[start] ** levels)[..., None]
                    between = (1 - shares) * places[rows][:, a] + shares * places[rows][:, b]
                    real = np.diff(np.sort(new), axis=1).all(axis=1)
                    new = np.c_[new, cells[rows, near + distant :]]
                    between = np.concatenate([between, places[rows, near + distant :]], axis=1)
                    done.append((new[real], between[real], rows[real]))
        return self._with(*map(np.concatenate, zip(*done, strict=True)))


@cache
def _pairs(dim: int) -> np.ndarray:
    return np.array(list(combinations(range(dim + 1), 2)))


@cache
def _staircases(near: int, distant: int) -> np.ndarray:
    """The simplices that fill one layer, each as its corners' near end, far end and level.

    A layer is the product of the near simplex, the far one and a step between two levels.
    """
    moves = sorted(set(permutations([0] * (near - 1) + [1] * (distant - 1) + [2])))
    climbs = np.cumsum(np.eye(3, dtype=int)[np.array(moves)], axis=1)
    return np.pad(climbs, ((0, 0), (1, 0), (0, 0))).swapaxes(1, 2) + np.array([0, near, 0])[:, None]
