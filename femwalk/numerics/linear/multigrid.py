"""Conjugate gradients with algebraic multigrid, in the place of a factor that is too large."""

from importlib.util import find_spec

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import splu

from femwalk.numerics.linear.factor import BYTES_PER_ENTRY, SingularError, check_finite

# A solve stops when its error seems to be this share of its peak, and takes at most so many steps.
ACCURACY, MOST_STEPS = 1e-9, 1000
# Links weaker than this share of their nodes' diagonals join no aggregate, so jumps are kept apart.
WEAK = 0.02
COARSEST, MOST_LEVELS = 500, 10
# For each entry of the matrix: seconds to set up and for one solve, and bytes at the peak.
SETTING_UP, SOLVING, PEAK_BYTES = 2.5e-7, 2.2e-7, 70


def is_installed() -> bool:
    return find_spec("pyamg") is not None


class Multigrid:
    """As a `Factor`, of a symmetric, positive definite matrix.

    That comes renumbered by `order`, as the sweeps would miss the cache in a mesher's own.
    """

    def __init__(self, matrix: sp.csr_array, trial: np.ndarray, order: np.ndarray) -> None:
        from pyamg import smoothed_aggregation_solver

        check_finite(matrix)
        self._order = order
        numbers = (each.astype(np.int32, copy=False) for each in (matrix.indices, matrix.indptr))
        self._matrix = coarse = sp.csr_array((matrix.data, *numbers), matrix.shape)
        self._levels: list[tuple[sp.csr_array, sp.csr_array]] = []
        even = None
        while len(self._levels) < MOST_LEVELS and coarse.shape[0] > COARSEST:
            # A level at a time, as pyamg would go on in blocks, which are several times slower.
            level, below = smoothed_aggregation_solver(
                coarse,
                even,
                strength=("symmetric", {"theta": WEAK}),
                smooth=("jacobi", {"weighting": "local"}),  # which draws no random numbers
                improve_candidates=None,
                max_levels=2,
            ).levels
            self._levels.append((coarse, sp.csr_array(level.P)))
            coarse, even = sp.csr_array(below.A), below.B
        # A node with no strong link is in no aggregate, which may leave an empty row.
        self._coarsest = splu(sp.csc_array(coarse + sp.diags_array(1.0 * (coarse.diagonal() == 0))))
        self.nbytes = BYTES_PER_ENTRY * sum(each.nnz for level in self._levels for each in level)
        self.trial_solution = self.solve(trial[None])[0]

    def _cycle(self, load: np.ndarray, depth: int = 0) -> np.ndarray:
        """A V-cycle. pyamg's own also finds two residuals, which is a third more work."""
        from pyamg.relaxation.relaxation import gauss_seidel

        if depth == len(self._levels):
            return self._coarsest.solve(load)
        (matrix, spread), state = self._levels[depth], np.zeros(len(load))
        gauss_seidel(matrix, state, load, sweep="forward")
        state += spread @ self._cycle((load - matrix @ state) @ spread, depth + 1)
        gauss_seidel(matrix, state, load, sweep="backward")
        return state

    def solve(self, rows: np.ndarray, spare: bool = False) -> np.ndarray:
        """See `Factor.solve`."""
        solutions = rows if spare else np.empty(rows.shape)
        for row, solution in zip(rows, solutions, strict=True):
            solution[self._order] = self._solved(row[self._order])
        return solutions

    def _solved(self, load: np.ndarray) -> np.ndarray:
        """SciPy's own stops by the residual, which hides errors where κ or the mass is low."""
        state, scale = np.zeros(len(load)), np.abs(load).max()
        if not scale:
            return state
        residual, way, before = load / scale, np.zeros(len(load)), np.inf
        for _ in range(MOST_STEPS):
            guess = self._cycle(residual)
            if not (energy := residual @ guess):
                return scale * state
            way, before = guess + energy / before * way, energy
            length = energy / (way @ (image := self._matrix @ way))
            state += length * way
            residual -= length * image
            if (
                max(np.abs(guess).max(), length * np.abs(way).max())
                <= ACCURACY * np.abs(state).max()
            ):
                return scale * state
        raise SingularError
