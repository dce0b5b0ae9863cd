"""A sparse Cholesky factor with what rslab's lacks: draws, and entries of the inverse."""

from collections import Counter
from functools import cached_property

import numpy as np
from scipy.linalg.blas import dsyrk, dtrmm
from scipy.linalg.lapack import dpotrf, dtrtri

from femwalk.limits import require_memory
from femwalk.numerics.linear.dissection import Pattern
from femwalk.numerics.linear.factor import SingularError, one_blas_thread


class Cholesky:
    """L Lᵀ for the positive definite matrix that has these `values` on a `pattern`.

    Of each block it keeps the inverse of L's diagonal part, and the part below that.
    """

    def __init__(self, pattern: Pattern, values: np.ndarray) -> None:
        self._pattern, (self._order, self._blocks) = pattern, pattern.tree
        sides = np.array([(each.own.stop - each.own.start, len(each.rim)) for each in self._blocks])
        needed = 8.0 * (sides[:, 0] @ sides.sum(axis=1) + 6 * sides.sum(axis=1).max() ** 2)
        require_memory(needed, f"the variances of {pattern.size:,} nodes", "Use fewer nodes.")
        self._parts: list[tuple[np.ndarray, np.ndarray]] = []
        waiting: dict[int, list[tuple[np.ndarray, np.ndarray]]] = {}
        with one_blas_thread:
            for number, (block, (own, rim)) in enumerate(zip(self._blocks, sides, strict=True)):
                flat = np.zeros((own + rim) ** 2)  # by columns, as LAPACK has it
                flat[block.places] = values[block.entries]
                for within, update in waiting.pop(number, ()):
                    np.add.at(
                        flat, ((own + rim) * within[:, None] + within).ravel(), update.ravel("F")
                    )
                dense = flat.reshape(own + rim, -1).T
                root, fault = dpotrf(dense[:own, :own], lower=1)
                if fault:
                    raise SingularError
                inverse, below = dtrtri(root, lower=1)[0], dense[own:, :own]
                if rim:
                    below = dtrmm(1.0, inverse, below, side=1, lower=1, trans_a=1)
                    update = dsyrk(-1.0, below, 1.0, dense[own:, own:], lower=1)
                    waiting.setdefault(block.parent, []).append((block.within, update))
                self._parts.append((inverse, below if rim else below.copy()))

    @property
    def log_det(self) -> float:
        return -2 * float(np.log(np.hstack([each.diagonal() for each, _ in self._parts])).sum())

    def solve(self, columns: np.ndarray) -> np.ndarray:
        """The solution for a vector, or for each of `columns`."""
        found = columns[self._order].astype(float, copy=False)
        with one_blas_thread:
            for block, (inverse, below) in zip(self._blocks, self._parts, strict=True):
                found[block.own] = own = inverse @ found[block.own]
                found[block.rim] -= below @ own
        return self._back(found)

    def draws(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Normal columns `(size, count)`, whose precision is the matrix."""
        return self._back(np.ascontiguousarray(rng.standard_normal((count, len(self._order))).T))

    def _back(self, found: np.ndarray) -> np.ndarray:
        with one_blas_thread:
            for block, (inverse, below) in zip(self._blocks[::-1], self._parts[::-1], strict=True):
                found[block.own] = inverse.T @ (found[block.own] - below.T @ found[block.rim])
        result = np.empty_like(found)
        result[self._order] = found
        return result

    @cached_property
    def inverse(self) -> np.ndarray:
        """The values of the matrix's inverse on the pattern, by Takahashi's recursion."""
        values, kept = np.empty(len(self._pattern)), dict[int, np.ndarray]()
        children = Counter(block.parent for block in self._blocks if len(block.rim))
        with one_blas_thread:
            for number in reversed(range(len(self._blocks))):
                block, (inverse, below) = self._blocks[number], self._parts[number]
                outer = np.zeros((0, 0))
                if len(block.rim):
                    outer = kept[block.parent][block.within][:, block.within]
                    children[block.parent] -= 1
                    if not children[block.parent]:
                        del kept[block.parent]
                across = -outer @ (carried := below @ inverse)
                columns = np.vstack([inverse.T @ inverse - carried.T @ across, across])
                found = columns.ravel("F")[block.places]
                values[block.entries] = values[self._pattern.mirror[block.entries]] = found
                if children[number]:
                    kept[number] = np.hstack([columns, np.vstack([across.T, outer])])
        return values
