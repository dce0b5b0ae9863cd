"""Conduction and a current within cells, kept from ringing where the cells are too coarse.

Every term leaves a constant test function nothing, so the total is kept exactly.
"""

from functools import cached_property

import numpy as np

from femwalk.fem.space.calculus import Calculus
from femwalk.numerics.lagrange import surplus

# Damping sets in at this Péclet number between nodes, |v| h / 2 p D, and is whole at twice that.
ONSET = 0.5


class CellTerms:
    """The cells' matrices for κ and w v at the points of a `calculus`.

    κ is times any `tensor` `(m, q, D, D)`. Linear cells are upwinded just enough to stay positive.
    Higher orders damp their terms of top degree, which leaves a smooth field alone, and get the
    diffusivity `viscosity` × |v| × the distance between nodes. `coarse` marks where any of it
    acted.
    """

    def __init__(self, calculus: Calculus, tensor: np.ndarray | None, viscosity: float) -> None:
        self._calculus, self._tensor, self._viscosity = calculus, tensor, viscosity
        self.coarse = np.zeros(len(calculus.measure), bool)

    @cached_property
    def _shape(self) -> np.ndarray:
        if self._tensor is None:
            return self._calculus.grams
        return self._calculus.duals @ self._tensor @ self._calculus.duals.swapaxes(2, 3)

    @cached_property
    def _resistance(self) -> np.ndarray:
        return np.linalg.inv(self._shape)

    def conduction(self, kappa: np.ndarray) -> np.ndarray:
        """κ along edges."""
        return kappa[..., None, None] * self._shape

    def current(self, w: np.ndarray, velocity: np.ndarray) -> np.ndarray:
        """w v along edges."""
        return np.einsum("mqex,mqx->mqe", self._calculus.duals, w[..., None] * velocity)

    def peclet(self, kappa: np.ndarray, current: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """At each point, w times the cells crossed in a unit of time; each cell's Péclet number."""
        # Along any edge of a simplex, this norm is 1.
        speeds = np.sqrt(
            (np.einsum("mqe,mqe->mq", current, current) + current.sum(axis=2) ** 2) / 2
        )
        pushes = np.einsum("mqe,mqef,mqf->m", current, self._resistance, current)
        spreads = 2 * self._calculus.space.order * np.vecdot(speeds, kappa)
        return speeds, pushes / np.maximum(spreads, 1e-12 * pushes + 1e-300)

    def matrices(self, kappa: np.ndarray, current: np.ndarray | None) -> np.ndarray:
        """`(m, n, n)`."""
        calculus, conduction = self._calculus, self.conduction(kappa)
        if current is None:
            return calculus.conducting(conduction)
        (speeds, numbers), dim = self.peclet(kappa, current), current.shape[2]
        shares, order = np.clip(numbers / ONSET - 1, 0, 1), calculus.space.order
        self.coarse |= shares > 0
        if self._viscosity:
            added = self._viscosity / order * shares[:, None] * speeds
            conduction += added[..., None, None] * 2 * (np.eye(dim) - 1 / (dim + 1))
        conducting = calculus.conducting(conduction)
        entries = conducting + calculus.carrying(current)
        if order > 1:
            rates, top = order * shares * np.vecdot(speeds, calculus.measure), surplus(dim, order)
            return entries + rates[:, None, None] * (top @ top.T)
        excess = np.maximum(entries, entries.swapaxes(1, 2)) - np.maximum(conducting, 0)
        excess = shares[:, None, None] * np.maximum(excess, 0) * (1 - np.eye(dim + 1))
        return entries - excess + excess.sum(axis=2, keepdims=True) * np.eye(dim + 1)
