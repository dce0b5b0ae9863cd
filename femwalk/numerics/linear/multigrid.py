"""Conjugate gradients with algebraic multigrid, in the place of a factor that is too large."""

from importlib.util import find_spec

import numpy as np
import scipy.sparse as sp

from femwalk.numerics.linear.factor import BYTES_PER_ENTRY, SingularError, check_finite

# A solve stops when its error seems to be this share of its peak, and takes at most so many steps.
ACCURACY, MOST_STEPS = 1e-8, 1000
# Links weaker than this share of their nodes' diagonals join no aggregate, so jumps are kept apart.
WEAK = 0.02
COARSEST = 500
# For each entry of the matrix: seconds to set up and for one solve, and bytes at the peak.
SETTING_UP, SOLVING, PEAK_BYTES = 1.5e-7, 2e-7, 70


def is_installed() -> bool:
    return find_spec("pyamg") is not None


class Multigrid:
    """As a `Factor`, of a symmetric, positive definite matrix."""

    def __init__(self, matrix: sp.csr_array, trial: np.ndarray) -> None:
        from pyamg import smoothed_aggregation_solver

        check_finite(matrix)
        numbers = (each.astype(np.int32, copy=False) for each in (matrix.indices, matrix.indptr))
        self._matrix = sp.csr_array((matrix.data, *numbers), matrix.shape)
        forth, back = (("gauss_seidel", {"sweep": way}) for way in ("forward", "backward"))
        solver = smoothed_aggregation_solver(
            self._matrix,
            strength=("symmetric", {"theta": WEAK}),
            smooth=("jacobi", {"weighting": "local"}),  # which draws no random numbers
            presmoother=forth,
            postsmoother=back,
            improve_candidates=None,
            max_coarse=COARSEST,
            coarse_solver="splu",
        )
        for level in solver.levels[:-1]:  # whose products are twice as quick as those of blocks
            level.A, level.P, level.R = (sp.csr_array(each) for each in (level.A, level.P, level.R))
        self._cycle = solver.aspreconditioner().matvec
        self.nbytes = int(2 * BYTES_PER_ENTRY * sum(level.A.nnz for level in solver.levels))
        self.trial_solution = self._solved(trial)

    def solve(self, rows: np.ndarray, spare: bool = False) -> np.ndarray:
        """See `Factor.solve`."""
        return np.array([self._solved(row) for row in rows]).reshape(rows.shape)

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
