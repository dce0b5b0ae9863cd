"""Which cells of a mesh meet at each facet."""

import numpy as np

from femwalk.geometry.cells.topology import facets_of, first_of_each, row_labels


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
