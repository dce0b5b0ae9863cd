"""The chain of a weighted graph, and where nodes and new points lie in it."""

from functools import partial
from numbers import Real
from typing import Any

import numpy as np
import scipy.sparse as sp

from femwalk.checks import as_finite
from femwalk.errors import InputError, warn
from femwalk.markov.chain import GraphChain
from femwalk.markov.gram import read, with_diagonals
from femwalk.markov.neighbours import Links, as_matrix
from femwalk.numerics.time.polynomial import power

# Weights may differ from their transposes by this share, as in single precision.
ASYMMETRY = 1e-5
# A link that neither end takes this often is lost to rounding, and is dropped.
NEGLIGIBLE = 1e-17


class Graph:
    """Repeated points share a `place`. The `chain` and `weights` are on places, not on nodes."""

    def __init__(self, given: Any, alpha: float, stay: Any) -> None:
        if isinstance(given, Links):
            weights, place = given.weights, given.neighbourhood.search.place
            if weights.shape[0] < len(place):
                copies = sp.diags_array(np.bincount(place) * 1.0)
                weights = sp.csr_array(copies @ weights @ copies)
        else:
            weights = _symmetric(as_matrix(given, "the weights"))
            place = np.arange(weights.shape[0])
        self.neighbourhood = given.neighbourhood if isinstance(given, Links) else None
        alpha = as_finite(alpha, "alpha")
        if not (isinstance(stay, Real) and 0 <= float(stay) < 1):
            raise InputError(f"stay must be a chance, from 0 to below 1; got {stay!r}.")
        self.place, self.copies = place, np.bincount(place)
        weights, sums = _connected(weights)
        with np.errstate(over="ignore"):
            self._damping = (sums / self.copies) ** -alpha
            scaling = sp.diags_array(self._damping)
            self.weights = sp.csr_array(scaling @ weights @ scaling) if alpha else weights
            degrees = self.weights.sum(axis=1)
        if not (np.isfinite(degrees.sum()) and degrees.min() > 1e-290):
            raise InputError("the weights are too large or too small for floating point.")
        lazy = (1 - stay) * self.weights + sp.diags_array(stay * degrees) if stay else self.weights
        self.chain = GraphChain(sp.csr_array(lazy), self.copies)

    def shares(self) -> sp.csr_array:
        """Each node's share of its place, `(n, places)`."""
        starts = np.arange(len(self.place) + 1)
        return sp.csr_array((1 / self.copies[self.place], self.place, starts))

    def nodes(self, given: Any, name: str) -> np.ndarray:
        """The checked numbers of nodes."""
        nodes, size = np.asarray(given), len(self.place)
        if nodes.ndim != 1 or (nodes.dtype.kind not in "iu" and nodes.size):
            hint = ", or points as an (m, D) array" * (self.neighbourhood is not None)
            raise InputError(f"{name} must be whole node numbers{hint}; got {given!r:.60}.")
        if (bad := (nodes < 0) | (nodes >= size)).any():
            raise InputError(f"{name} must be from 0 to {size - 1:,}; got {nodes[bad][0]}.")
        return nodes.astype(int)

    def entries(self, points: Any, name: str) -> sp.csr_array:
        """Where points are in the graph. The row of one that is out of reach is zero."""
        if self.neighbourhood is None:
            raise InputError(f"{name} must be node numbers, as this walk was given no points.")
        weights = self.neighbourhood.entries(points, name) * (self._damping * self.copies)
        sums = weights.sum(axis=1)
        return sp.csr_array(weights / np.where(sums > 0, sums, 1)[:, None])

    def loads(self, given: Any, name: str) -> sp.csr_array:
        """The loads of nodes or of points; with none given, of all nodes."""
        if given is not None and (sp.issparse(given) or np.ndim(given) == 2):
            loads = self.entries(given, name)
            if (lost := loads.sum(axis=1) == 0).any():
                raise InputError(f"row {lost.argmax()} of {name} is too far from all the nodes.")
            return loads
        places = self.place if given is None else self.place[self.nodes(given, name)]
        return sp.eye_array(self.chain.size, format="csr")[places]

    def pair(self, X: Any, Y: Any) -> tuple[sp.csr_array, sp.csr_array]:
        """The loads of both, which are one object if `Y` is None."""
        first = self.loads(X, "X")
        return first, first if Y is None else self.loads(Y, "Y")

    def walked(self, loads: np.ndarray, steps: int, decaying: bool = False) -> np.ndarray:
        """Rows of Pᵗ over the degrees; if `decaying`, less their equilibrium."""
        chain = self.chain
        if decaying:
            loads = chain.system.deflated(loads)
        columns = np.ascontiguousarray((loads / chain.root).T)
        states = power(chain.symmetric, columns, steps).T / chain.root
        if not decaying:
            return np.maximum(states, 0)
        chain.system.deflate(states)
        return states

    def smooth_kernel(self, X: Any, Y: Any, time: float) -> tuple[np.ndarray, ...]:
        """The kernel after a Poisson number of steps, and its diagonals at `X` and at `Y`."""
        reader = partial(read, lambda loads: self.chain.propagate(loads, np.array([time]))[0])
        return with_diagonals(reader, *self.pair(X, Y))


def _symmetric(weights: sp.csr_array) -> sp.csr_array:
    if weights.shape[0] != weights.shape[1] or not weights.shape[0]:
        raise InputError(
            f"the weights must be a square matrix; got shape {weights.shape}. "
            "For points, use GraphWalk.from_points."
        )
    mean = weights / 2 + weights.T / 2
    excess = sp.coo_array(abs(weights - mean) - ASYMMETRY * mean)
    if (excess.data > 1e-15 * mean.max()).any():
        i, j = (int(index[excess.data.argmax()]) for index in excess.coords)
        raise InputError(
            f"the weights must be symmetric, but W[{i}, {j}] is {weights[i, j]:g} and "
            f"W[{j}, {i}] is {weights[j, i]:g}. Use (W + W.T) / 2."
        )
    return sp.csr_array(mean)


def _connected(weights: sp.csr_array) -> tuple[sp.csr_array, np.ndarray]:
    """`weights` less the negligible ones, with a loop at each lone node; and the row sums."""
    sums, entries = weights.sum(axis=1), weights.tocoo()
    kept = entries.data > NEGLIGIBLE * np.minimum(sums[entries.row], sums[entries.col])
    kept &= entries.data > 1e-100 * sums.max()
    places = tuple(each[kept].astype(np.int32) for each in entries.coords)
    weights = sp.csr_array((entries.data[kept], places), shape=weights.shape)
    lone = weights.sum(axis=1) == 0
    if lone.any():
        warn(
            f"{lone.sum():,} of the {len(lone):,} nodes have no weights, so a walker there stays. "
            "For points, use a larger epsilon, or 'local'."
        )
        typical = np.median(sums[~lone]) if not lone.all() else 1.0
        weights = sp.csr_array(weights + sp.diags_array(typical * lone))
    return weights, weights.sum(axis=1)
