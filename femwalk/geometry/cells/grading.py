"""Values at nodes that change only gradually."""

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import dijkstra


def graded(values: np.ndarray, edges: np.ndarray, changes: np.ndarray) -> np.ndarray:
    """The largest values under `values` that differ by at most `changes` along distinct `edges`."""
    count = len(values)
    # They are distances from one more node, which is joined to each by its value.
    ends = np.r_[edges, edges[:, ::-1], np.c_[np.full(count, count), np.arange(count)]]
    weights = np.r_[changes, changes, values + 1e-300]
    graph = sp.csr_array((weights, tuple(ends.T)), shape=(count + 1, count + 1))
    return dijkstra(graph, indices=count)[:count]
