"""Bridges over the gaps at which a graph of neighbours falls into pieces."""

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from femwalk.errors import note
from femwalk.markov.neighbours import REACH, Links, indexed

# Where only links under this share of the median hold two groups together, they are pieces too.
WEAK = 0.5
# More pieces than this are separate groups, and no gaps in the sampling.
MOST_PIECES = 50
# A gap of over this share of its two pieces' lengths is real, and its bridge fades to the second.
WIDE, FAINTEST = 0.15, 1e-6


def joined(links: Links) -> Links:
    """The links, with each piece tied to the nearest: over a short gap, as if there were none."""
    weights, rule = links
    places, count = rule.search.places, rule.most
    whole = connected_components(weights, directed=False)[1]
    piece = connected_components(weights >= WEAK * np.median(weights.data), directed=False)[1]
    # A few rows that hang by weak links belong to none.
    piece = np.where(np.bincount(piece)[piece] > count, piece, -1)
    alone = np.bincount(whole, piece >= 0)[whole] == 0
    piece[alone] = len(piece) + whole[alone]
    if not 1 < (pieces := len(np.unique(piece[piece >= 0]))) <= MOST_PIECES:
        return links
    note(f"the graph's {pieces} pieces are joined where they are nearest")
    for _ in range(pieces - 1):
        names, sizes = np.unique(piece[piece >= 0], return_counts=True)
        own = piece == names[sizes.argmin()]
        here, there = np.flatnonzero(own), np.flatnonzero(~own & (piece >= 0))
        gaps, nearest = indexed(places[there], "euclidean")[0].kneighbors(places[here], 1)
        ends = here[gaps.argmin()], there[nearest[gaps.argmin(), 0]]
        there = np.flatnonzero(piece == piece[ends[1]])
        near, far = (
            _nearest(places, rows, end, count)
            for rows, end in zip((here, there), ends, strict=True)
        )
        # As on a line, where a row reaches so many neighbours on either side.
        i, j = np.nonzero(np.add.outer(np.arange(len(near)), np.arange(len(far))) < count)
        extent = _extent(places[there], places[[ends[1]]]) + _extent(
            places[here], places[[ends[0]]]
        )
        firmness = max(np.exp(-(min(gaps.min() / (WIDE * extent + 1e-300), 3) ** 4)), FAINTEST)
        values = firmness * np.exp(-REACH * ((i + j + 1) / count) ** 2)
        bridge = sp.csr_array((values, (near[i], far[j])), weights.shape)
        weights, piece[own] = weights.maximum(bridge + bridge.T), piece[ends[1]]
    return Links(sp.csr_array(weights), rule)


def _nearest(places: np.ndarray, rows: np.ndarray, end: int, count: int) -> np.ndarray:
    search = indexed(places[rows], "euclidean")[0]
    return rows[search.kneighbors(places[[end]], min(count, len(rows)))[1][0]]


def _extent(rows: np.ndarray, end: np.ndarray) -> float:
    return float(indexed(end, "euclidean")[0].kneighbors(rows, 1)[0].max())
