"""Half of a symmetric matrix, in an order that keeps neighbours near each other.

A mesher's own order misses the cache, which makes the analysis for a factor twice as slow. And the
whole matrix need not take room while its factor is made.
"""

from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp


def ranks(order: np.ndarray) -> np.ndarray:
    """The place of each unknown in an `order`."""
    rank = np.empty_like(order)
    rank[order] = np.arange(len(order))
    return rank


def places(matrix: sp.csr_array, rank: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The row and column of each entry, when the unknowns have these ranks."""
    return rank.repeat(np.diff(matrix.indptr)), rank.take(matrix.indices)


@dataclass(frozen=True, eq=False)
class Triangle:
    """The `lower` triangle of a matrix whose unknowns are taken in `order`; `rank` undoes that."""

    lower: sp.csc_array
    order: np.ndarray
    rank: np.ndarray

    @classmethod
    def of(cls, matrix: sp.csr_array, order: np.ndarray) -> "Triangle":
        rows, columns = places(matrix, rank := ranks(order))
        kept = np.flatnonzero(rows >= columns)
        entries = matrix.data.take(kept), (rows.take(kept), columns.take(kept))
        return cls(sp.csc_array(entries, matrix.shape), order, rank)

    def __abs__(self) -> "Triangle":
        return replace(self, lower=abs(self.lower))

    def __matmul__(self, vector: np.ndarray) -> np.ndarray:
        """The whole matrix times a vector, both in their first order."""
        lower, own = self.lower, vector[self.order]
        return (lower @ own + lower.T @ own - lower.diagonal() * own)[self.rank]

    def whole(self) -> sp.csc_array:
        """The matrix in the new order."""
        return sp.csc_array(self.lower + sp.tril(self.lower, -1).T)
