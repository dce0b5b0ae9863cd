"""The mass matrix M, which is symmetric and positive definite. Vectors are rows."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from femwalk.numerics.linear.factor import Factor


class Mass(ABC):
    """`totals` are the row sums, so that `states @ totals` is what each state holds."""

    def __init__(self, diagonal: np.ndarray, totals: np.ndarray) -> None:
        self.diagonal, self.totals = diagonal, totals

    @property
    @abstractmethod
    def matrix(self) -> sp.csr_array: ...

    @abstractmethod
    def apply(self, states: np.ndarray) -> np.ndarray:
        """M u: the loads of some states."""

    @abstractmethod
    def solve(self, loads: np.ndarray) -> np.ndarray:
        """M⁻¹ loads."""

    @abstractmethod
    def norm(self, states: np.ndarray) -> np.ndarray:
        """√(uᵀ M u), along the last axis."""

    @abstractmethod
    def overlap(self, rows: np.ndarray) -> np.ndarray:
        """`apply`, with M scaled to a unit diagonal: the inner product of states times `root`."""

    @abstractmethod
    def part(self, unknowns: np.ndarray) -> "Mass":
        """The rows and columns of some unknowns."""

    @property
    def root(self) -> np.ndarray:
        """The square root of the diagonal."""
        return np.sqrt(self.diagonal)


class DiagonalMass(Mass):
    """A lumped mass, or the degrees of a graph."""

    def __init__(self, diagonal: np.ndarray) -> None:
        super().__init__(diagonal, diagonal)

    @property
    def matrix(self) -> sp.csr_array:
        return sp.diags_array(self.diagonal, format="csr")

    def apply(self, states: np.ndarray) -> np.ndarray:
        return states * self.diagonal

    def solve(self, loads: np.ndarray) -> np.ndarray:
        return loads / self.diagonal

    def norm(self, states: np.ndarray) -> np.ndarray:
        return np.sqrt(np.square(states) @ self.diagonal)

    def overlap(self, rows: np.ndarray) -> np.ndarray:
        return rows

    def part(self, unknowns: np.ndarray) -> Mass:
        return DiagonalMass(self.diagonal[unknowns])


class SparseMass(Mass):
    """A consistent mass."""

    def __init__(self, matrix: sp.csr_array) -> None:
        super().__init__(matrix.diagonal(), matrix.sum(axis=1))
        self._matrix = matrix

    def __reduce__(self) -> tuple[Any, ...]:
        return SparseMass, (self._matrix,)  # without its factor

    @property
    def matrix(self) -> sp.csr_array:
        return self._matrix

    @cached_property
    def _factor(self) -> Factor:
        return Factor(self._matrix, self.totals)

    def apply(self, states: np.ndarray) -> np.ndarray:
        return (states.reshape(-1, states.shape[-1]) @ self._matrix).reshape(states.shape)

    def solve(self, loads: np.ndarray) -> np.ndarray:
        return self._factor.solve(loads.reshape(-1, loads.shape[-1])).reshape(loads.shape)

    def norm(self, states: np.ndarray) -> np.ndarray:
        return np.sqrt(np.vecdot(states, self.apply(states)))

    def overlap(self, rows: np.ndarray) -> np.ndarray:
        return self.apply(rows / self.root) / self.root

    def part(self, unknowns: np.ndarray) -> Mass:
        return SparseMass(self._matrix[unknowns][:, unknowns])
