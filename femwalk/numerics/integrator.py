"""The choice of a method in time, and its run over many sources in blocks."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Integral, Real

import numpy as np
import scipy.sparse as sp

from femwalk.errors import InputError
from femwalk.numerics.factor import one_blas_thread
from femwalk.numerics.pencil import Pencil
from femwalk.numerics.propagate import propagate, spans
from femwalk.numerics.stepping import step_to

logger = logging.getLogger(__name__)

ORDERS = {"backward-euler": 1, "bdf2": 2}
SOLVERS = ("auto", "chebyshev", *ORDERS)
# Rounding in the series reaches 1e-13 of the result.
SMALLEST_TOL = 1e-12
# Solves get no cheaper a source beyond this width.
BLOCK_WIDTH = 32
# Values in the working arrays of one block: 256 MB.
BLOCK_VALUES = 1 << 25
WORKING_ARRAYS = 6


@dataclass(frozen=True)
class Integrator:
    """A Chebyshev series that meets `tol`, or `time_steps` equal steps to each time."""

    solver: str = "auto"
    tol: float = 1e-6
    time_steps: int | None = None

    def __post_init__(self) -> None:
        if self.solver not in SOLVERS:
            raise InputError(f"unknown solver {self.solver!r}. Use one of: {', '.join(SOLVERS)}.")
        if not (isinstance(self.tol, Real) and SMALLEST_TOL <= float(self.tol) < 1):
            raise InputError(
                f"tol must be at least {SMALLEST_TOL:g} and below 1, not {self.tol!r}."
            )
        if self.solver not in ORDERS:
            if self.time_steps is not None:
                raise InputError(
                    "time_steps goes with the solvers 'backward-euler' and 'bdf2'; "
                    f"{self.solver!r} chooses its own steps to meet tol."
                )
        elif not (isinstance(self.time_steps, Integral) and int(self.time_steps) > 0):
            raise InputError(
                f"the solver {self.solver!r} needs time_steps, a positive whole number; "
                f"got {self.time_steps!r}."
            )

    @property
    def settings(self) -> dict[str, object]:
        """The method that runs, and the setting that governs its accuracy."""
        if self.time_steps is None:
            return {"solver": "chebyshev", "tol": float(self.tol)}
        return {"solver": self.solver, "time_steps": int(self.time_steps)}

    def blocks(
        self, pencil: Pencil, loads: sp.csr_array, times: np.ndarray, decaying: bool = False
    ) -> Iterator[tuple[slice, slice, np.ndarray]]:
        """Yield `(times, sources, states)` for ascending `times` and one row of `loads` a source.

        All sources pass through one factor before the next is made. If `decaying`, the states
        leave out their equilibrium, and `tol` is relative to what remains.
        """
        count, size = loads.shape
        if size == 0:
            return
        stepped = self.time_steps is not None
        groups = [slice(i, i + 1) for i in range(len(times))] if stepped else spans(times)
        for number, when in enumerate(groups):
            arrays = WORKING_ARRAYS + 2 * len(times[when])
            width = max(1, min(BLOCK_WIDTH, BLOCK_VALUES // (arrays * size)))
            for start in range(0, count, width):
                done = (number + start / count) / len(groups)
                logger.debug("Solving", extra={"progress": done})
                which = slice(start, min(start + width, count))
                block = loads[which].toarray()
                if decaying:
                    block = pencil.deflated(block)
                with one_blas_thread:
                    states = self._run(pencil, block, times[when])
                for state in states if decaying else ():
                    pencil.deflate(state)
                yield when, which, states

    def _run(self, pencil: Pencil, loads: np.ndarray, times: np.ndarray) -> np.ndarray:
        if self.time_steps is None:
            return propagate(pencil, loads, times, float(self.tol))
        return step_to(pencil, loads, times[0], self.time_steps, ORDERS[self.solver])[None]
