"""One interface to the sparse factorisers: rslab, with SciPy's SuperLU as the fallback."""

import ctypes
import logging
import os
import sys
import threading
from contextlib import ExitStack
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import splu
from threadpoolctl import ThreadpoolController

from femwalk.errors import InputError
from femwalk.numerics.linear.triangle import Triangle
from femwalk.numerics.parallel.threads import cores

logger = logging.getLogger(__name__)

# rslab's allocator reads these as it loads. Without the first a factor takes 40% more memory. The
# second gives back what the analysis has freed, at some cost to solves in blocks.
_FRUGAL = {"MIMALLOC_ARENA_EAGER_COMMIT": "0", "MIMALLOC_PURGE_DELAY": "5"}
os.environ.update(_unset := {name: _FRUGAL[name] for name in _FRUGAL.keys() - os.environ.keys()})
import rslab  # noqa: E402

for _name in _unset:
    del os.environ[_name]

# A sound factor leaves a residual near 1e-16 of the terms of each row.
BACKWARD_ERROR_LIMIT = 1e-10
# For each entry of a factor: its bytes, those while it is made, and seconds in a solve.
BYTES_PER_ENTRY, PEAK_BYTES, SOLVE = 12, 22, 1.8e-9
# The values solved for at once stay in the cache, unless that would leave very few rows.
SLAB, NARROWEST = 1 << 19, 8
# From this many entries on, a factor is worth preparing for.
HEAVY = 1 << 18
# In a fork, rslab hangs if its number of threads is set.
_FORKED: list[bool] = []
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: _FORKED.append(True))


class SingularError(ArithmeticError):
    """The matrix is singular to working precision."""


class _OneBlasThread:
    """A block in which BLAS has one thread, since more slow a sparse solve by competing with it.

    The setting belongs to the process, so the last block to end is the one that restores it.
    """

    def __init__(self) -> None:
        self._lock, self._blocks, self._limit = threading.Lock(), 0, ExitStack()

    @cached_property
    def _controller(self) -> ThreadpoolController:
        return ThreadpoolController().select(user_api="blas")

    def __enter__(self) -> None:
        with self._lock:
            if not self._blocks:
                self._limit.enter_context(self._controller.limit(limits=1))
            self._blocks += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._blocks -= 1
            if not self._blocks:
                self._limit.close()


one_blas_thread = _OneBlasThread()


def check_finite(matrix: sp.csr_array) -> None:
    """The solvers would accept what is not."""
    if not np.isfinite(matrix.data).all():
        raise InputError(
            "the equations overflow: the time, rate or density is too extreme for floating "
            "point. Rescale it."
        )


def factor_size(size: int, dim: int, width: float | None = None) -> tuple[float, float]:
    """A factor's entries, and its seconds on two cores. A solid may be `width` nodes across."""
    if dim < 3:
        entries = size * (2 if dim == 1 else 6 * size**0.19)
        return entries, 6e-8 * entries
    # The cube is the worst shape. A plate or a rod has less across it.
    width = min(width or np.inf, 1.6 * size ** (2 / 3))
    entries = size * 0.38 * width**0.36 * size**0.37
    return entries, 8e-6 * size + 1.5e-10 * entries**2 / size


class Analysis:
    """rslab's ordering of one pattern, which is half the work of a factor, for many factors."""

    def __init__(self) -> None:
        self._known: tuple[tuple[np.ndarray, ...], Any, Any] = ((), None, None)

    def factored(self, matrix: sp.csc_array, ordering: str, symmetric: bool) -> Any:
        matrix.sum_duplicates()
        pattern = matrix.indptr, matrix.indices
        known, used, symbolic = self._known  # as one, since threads may share it
        if not (known and all(map(np.array_equal, pattern, known))):
            symbolic = rslab.analyze(matrix, "ldlt" if symmetric else "lu", ordering=ordering)
            columns = np.arange(matrix.shape[1]).repeat(np.diff(matrix.indptr))
            used = (matrix.indices >= columns) | (not symmetric)
            self._known = pattern, used, symbolic
        return symbolic.factor(matrix.data[used])


class Factor:
    """The factor of a real or complex matrix, which is `symmetric` or not.

    Both factorisers are tried on the right-hand side `trial`; its solution is kept as
    `trial_solution`. Nested dissection repays its dearer analysis only for what is `bulky`.
    """

    def __init__(
        self,
        matrix: sp.csr_array | Triangle,
        trial: np.ndarray,
        bulky: bool = False,
        symmetric: bool = True,
        analysis: Analysis | None = None,
    ) -> None:
        if isinstance(matrix, Triangle):
            columns, self._orders = matrix.lower, [matrix.order, matrix.rank]
        else:  # both factorisers want it by columns
            columns, self._orders = matrix.T if symmetric else sp.csc_array(matrix), []
        check_finite(columns)
        for attempt in (_by_rslab, _by_superlu):
            if attempt is _by_superlu and isinstance(matrix, Triangle):
                columns = matrix.whole()
            try:
                self._solver, entries = attempt(columns, bulky, symmetric, analysis)
                self.nbytes = (BYTES_PER_ENTRY + columns.dtype.itemsize - 8) * entries
                self.trial_solution = self.solve(trial[None])[0]
            except (RuntimeError, ValueError) as error:
                logger.debug("%s failed: %s", attempt.__name__, error)
                continue
            terms = abs(matrix) @ np.abs(self.trial_solution) + np.abs(trial)
            residual = np.abs(matrix @ self.trial_solution - trial)
            if (residual <= BACKWARD_ERROR_LIMIT * terms).all():
                return
            logger.debug("%s left a large residual", attempt.__name__)
        raise SingularError

    def solve(self, rows: np.ndarray, spare: bool = False) -> np.ndarray:
        """Solve for each row of `rows`, `(count, n)`; in their place, if they are `spare`."""
        solutions = rows if spare else np.empty(rows.shape, rows.dtype)
        width = max(NARROWEST, SLAB // rows.shape[1] // NARROWEST * NARROWEST)
        for start in range(0, len(rows), width):
            solutions[start : start + width] = self._solve_columns(rows[start : start + width].T).T
        return solutions

    def _solve_columns(self, columns: np.ndarray) -> np.ndarray:
        if not self._orders:
            return self._solver(columns)
        order, rank = self._orders
        return self._solver(np.ascontiguousarray(columns).take(order, axis=0)).take(rank, axis=0)


def _by_rslab(
    matrix: sp.csc_array, bulky: bool, symmetric: bool, analysis: Analysis | None
) -> tuple[Any, int]:
    if not _FORKED and rslab.threads() != cores():
        rslab.set_threads(cores())
    ordering = "metis" if bulky else "amd"
    if matrix.nnz > HEAVY and sys.platform == "linux":
        # Its allocator cannot use what NumPy has freed, unless the C library gives that back.
        getattr(ctypes.CDLL(None), "malloc_trim", int)(0)
    if analysis is None:
        factor = (rslab.ldlt if symmetric else rslab.lu)(matrix, ordering=ordering)
    else:
        factor = analysis.factored(matrix, ordering, symmetric)
    return factor.solve_many, factor.factor_nnz + matrix.nnz


def _by_superlu(
    matrix: sp.csc_array, _: bool, symmetric: bool, __: Analysis | None
) -> tuple[Any, int]:
    pivoting = 0 if symmetric else 0.1
    factor = splu(matrix, "MMD_AT_PLUS_A", pivoting, options={"SymmetricMode": True})
    return factor.solve, factor.nnz
