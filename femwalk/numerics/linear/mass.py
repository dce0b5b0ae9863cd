"""The mass matrix M, which is symmetric and positive definite. Vectors are rows."""

import numpy as np
import scipy.sparse as sp

from femwalk.numerics.linear.factor import Factor

# Scaled to a unit diagonal, the mass of a Lagrange cell has no eigenvalue below this.
LEAST_SHARE = 0.01


class Mass:
    """A sparse `matrix`. `totals` are its row sums: `states @ totals` is what states hold."""

    def __init__(self, matrix: sp.sparray) -> None:
        self.matrix, self.diagonal, self.totals = matrix, matrix.diagonal(), matrix.sum(axis=1)
        self.root = np.sqrt(self.diagonal)

    @property
    def lower_bound(self) -> np.ndarray:
        """A diagonal matrix that M is no less than."""
        return LEAST_SHARE * self.diagonal

    def apply(self, states: np.ndarray) -> np.ndarray:
        """M u: the loads of some states."""
        return (self.matrix @ states.reshape(-1, states.shape[-1]).T).T.reshape(states.shape)

    def solve(self, loads: np.ndarray) -> np.ndarray:
        """M⁻¹ loads, which no solver needs but for the state at the time 0."""
        return Factor(self.matrix, self.totals).solve(loads)

    def norm(self, states: np.ndarray) -> np.ndarray:
        """√(uᵀ M u), along the last axis."""
        return np.sqrt(np.vecdot(states, self.apply(states)))

    def overlap(self, rows: np.ndarray) -> np.ndarray:
        """`apply`, with M scaled to a unit diagonal: the inner product of states times `root`."""
        return self.apply(rows / self.root) / self.root

    def part(self, unknowns: np.ndarray) -> "Mass":
        """The rows and columns of some unknowns."""
        return Mass(self.matrix[unknowns][:, unknowns])


class DiagonalMass(Mass):
    """A lumped mass, or the degrees of a graph."""

    def __init__(self, diagonal: np.ndarray) -> None:
        super().__init__(sp.diags_array(diagonal))

    @property
    def lower_bound(self) -> np.ndarray:
        return self.diagonal

    def apply(self, states: np.ndarray) -> np.ndarray:
        return states * self.diagonal

    def solve(self, loads: np.ndarray) -> np.ndarray:
        return loads / self.diagonal

    def norm(self, states: np.ndarray) -> np.ndarray:
        return np.sqrt(np.einsum("...n,...n,n->...", states, states, self.diagonal))

    def overlap(self, rows: np.ndarray) -> np.ndarray:
        return rows

    def part(self, unknowns: np.ndarray) -> Mass:
        return DiagonalMass(self.diagonal[unknowns])
