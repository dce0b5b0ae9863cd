"""The discrete random walk."""

from functools import partial
from numbers import Real
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from femwalk.checks import as_count, as_finite, as_positive, frozen
from femwalk.errors import InputError, warn
from femwalk.numerics.time.polynomial import PLAIN_POWER, exponentials, power
from femwalk.walk.chain import GraphChain
from femwalk.walk.gram import between, distances, read, with_diagonals
from femwalk.walk.labels import labelled_time
from femwalk.walk.neighbours import Cost, Neighbourhood, as_matrix
from femwalk.walk.posterior import as_prior, backward
from femwalk.walk.spectrum import Spectrum
from femwalk.walk.structure import gap_time, map_modes

# Weights may differ from their transposes by this share, as in single precision.
ASYMMETRY = 1e-5
# A link that neither end takes this often is lost to rounding, and is dropped.
NEGLIGIBLE = 1e-17


class GraphWalk:
    """A walk that steps from node i to node j with a chance in proportion to the weight W_ij.

    Parameters
    ----------
    weights : symmetric (n, n) array, dense or sparse
        The diagonal is kept. A node with no weights at all stays where it is, with a warning.
    alpha : float
        W_ij is first divided by (q_i q_j)^alpha, where q holds the row sums. At 1 the density of
        the points has no effect.
    stay : float
        The chance p₀ of staying: P becomes p₀ I + (1 − p₀) P.

    Where a method takes `X` or `Y`, that is a list of node numbers or, for a walk `from_points`,
    an `(m, D)` array of any points. A new point enters the graph by one step of its own.
    """

    _neighbourhood: Neighbourhood | None = None
    _chain: GraphChain
    # Repeated points share a place. The chain and these weights are on places, and not on nodes.
    _place: np.ndarray
    _copies: np.ndarray
    _weights: sp.csr_array
    _damping: np.ndarray

    def __init__(self, weights: Any, *, alpha: float = 0.0, stay: float = 0.0) -> None:
        matrix = _symmetric(as_matrix(weights, "the weights"))
        self._define(matrix, np.arange(matrix.shape[0]), alpha, stay)

    @classmethod
    def from_points(
        cls,
        X: Any,
        *,
        neighbors: int | str | None = "auto",
        epsilon: float | str = "local",
        g: Cost | None = None,
        metric: Any = "euclidean",
        alpha: float = 0.0,
        stay: float = 0.0,
    ) -> "GraphWalk":
        """The walk with the weights exp(−g(d) / ε) between neighbours at the distance d (eq. 1).

        Parameters
        ----------
        X : (n, D) array
            Repeated rows are one place, and share its probability equally, even a chance of
            staying.
        neighbors : int, "auto" or None
            Two places are linked if either is among the other's nearest. "auto" is ln n but at
            least 8, or 24 along curves, and fewer for a small set.
            None links all pairs. No place is linked to itself.
        epsilon : float, "auto" or "local"
            ε, which is 1/β. "auto" is g at the median distance to the last neighbour. "local"
            gives each place its own, and each link the mean of the weights seen from its ends.
        g : function of an array of distances
            By default their square.
        metric : a metric of scikit-learn's `NearestNeighbors`, or "precomputed"
            `X` then holds the distances, and new points are their distances to the nodes. If it
            is sparse, only the stored entries can be neighbours.
        """
        neighbourhood, walk = Neighbourhood(X, neighbors, epsilon, g, metric), object.__new__(cls)
        weights = neighbourhood.take_weights()
        if weights.shape[0] < len(neighbourhood.place):
            copies = sp.diags_array(np.bincount(neighbourhood.place) * 1.0)
            weights = sp.csr_array(copies @ weights @ copies)
        walk._define(weights, neighbourhood.place, alpha, stay)
        walk._neighbourhood = neighbourhood
        return walk

    def _define(self, weights: sp.csr_array, place: np.ndarray, alpha: float, stay: float) -> None:
        alpha = as_finite(alpha, "alpha")
        if not (isinstance(stay, Real) and 0 <= float(stay) < 1):
            raise InputError(f"stay must be a chance, from 0 to below 1; got {stay!r}.")
        self._place, self._copies = place, np.bincount(place)
        weights, sums = _connected(weights)
        with np.errstate(over="ignore"):
            self._damping = (sums / self._copies) ** -alpha
            scaling = sp.diags_array(self._damping)
            self._weights = sp.csr_array(scaling @ weights @ scaling) if alpha else weights
            degrees = self._weights.sum(axis=1)
        if not (np.isfinite(degrees.sum()) and degrees.min() > 1e-290):
            raise InputError("the weights are too large or too small for floating point.")
        lazy = (
            (1 - stay) * self._weights + sp.diags_array(stay * degrees) if stay else self._weights
        )
        self._chain = GraphChain(sp.csr_array(lazy), self._copies)

    def __repr__(self) -> str:
        return f"<GraphWalk of {len(self._place):,} nodes, {self._weights.nnz:,} weights>"

    @property
    def epsilon(self) -> float | None:
        """The ε of all links; None if each has its own, or the weights were given."""
        return None if self._neighbourhood is None else self._neighbourhood.epsilon

    @property
    def weights(self) -> sp.csr_array:
        """W after `alpha`, as a sparse `(n, n)` array."""
        shares = self._shares()
        return sp.csr_array(shares @ self._weights @ shares.T)

    @property
    def matrix(self) -> sp.csr_array:
        """P, as a sparse `(n, n)` array whose rows sum to 1."""
        chain, shares = self._chain, self._shares()
        steps = sp.diags_array(1 / chain.root) @ chain.symmetric @ sp.diags_array(chain.root)
        return sp.csr_array(steps[self._place] @ shares.T)

    @property
    def stationary(self) -> np.ndarray:
        """The distribution π that a step leaves as it is."""
        degrees = self._chain.system.mass.totals
        return (degrees / self._copies)[self._place] / degrees.sum()

    def transition(self, start: ArrayLike, steps: int) -> np.ndarray:
        """The row of Pᵗ for the node `start`, `(n,)`; for several nodes or points, `(m, n)`."""
        loads = self._loads(np.atleast_1d(start), "start")
        walked = partial(self._walked, steps=_as_steps(steps, "steps"))
        rows = read(
            walked, loads, sp.csr_array(self._shares() * self._chain.system.mass.totals)
        ).values
        return rows if np.ndim(start) else rows[0]

    def heat_kernel(self, t: float, start: ArrayLike | None = None) -> np.ndarray:
        """exp(−t L), where L = diag(row sums) − W (eq. 6): `(n, n)`, or the rows of `start`."""
        time, weights, size = as_positive(t, "t", or_zero=True), self.weights, len(self._place)
        weights = weights - sp.diags_array(weights.diagonal())
        sums = weights.sum(axis=1)
        rate = sums.max() or 1.0
        uniform = sp.csr_array((weights + sp.diags_array(rate - sums)) / rate)
        nodes = np.arange(size) if start is None else self._nodes(np.atleast_1d(start), "start")
        every, times = sp.eye_array(size, format="csr"), np.array([time * rate])
        block = read(lambda x: exponentials(uniform, x.T.copy(), times)[0].T, every[nodes], every)
        rows = np.maximum(block.values, 0)
        return rows[0] if start is not None and not np.ndim(start) else rows

    def kernel(self, X: Any = None, Y: Any = None, *, t: int) -> np.ndarray:
        """Pᵗ_xy over the row sum of W at y, `(len(X), len(Y))`; by default between all nodes.

        It is symmetric, and positive semidefinite if `t` is even or `stay` is at least a half.
        """
        first, second = self._pair(X, Y)
        walked = partial(self._walked, steps=_as_steps(t, "t"))
        return between(partial(read, walked), first, second)

    def distance(self, X: Any = None, Y: Any = None, *, t: int) -> np.ndarray:
        """The diffusion distance √Σ_u (Pᵗ_xu − Pᵗ_yu)² / π_u, `(len(X), len(Y))`."""
        walked = partial(self._walked, steps=2 * _as_steps(t, "t"), decaying=True)
        return distances(partial(read, walked), self._chain.system, *self._pair(X, Y))

    def posterior(
        self, starts: Any = None, Y: Any = None, *, t: int, prior: ArrayLike | None = None
    ) -> np.ndarray:
        """The chance that a walker at each of `Y` after `t` steps came from each of `starts`.

        Both are all nodes by default. The result is `(len(starts), len(Y))`, and its columns sum
        to 1. A point that no start reaches gets the `prior`, by default equal, with a warning.
        """
        first, second = self._loads(starts, "starts"), self._loads(Y, "Y")
        prior = as_prior(prior, first.shape[0])
        block = read(partial(self._walked, steps=_as_steps(t, "t")), first, second)
        return backward(block.values, block.peaks * self._chain.tol * (t > PLAIN_POWER), prior)

    def spectrum(self, k: int) -> Spectrum:
        """The `k` smallest eigenvalues of I − P, and right eigenvectors with Σ degree × v² = 1."""
        rates, vectors = self._chain.modes(as_count(k, "k", self._chain.size))
        return Spectrum(rates, frozen(vectors[:, self._place]))

    def embedding(self, k: int, steps: int = 1) -> np.ndarray:
        """The diffusion map μᵗ ψ, `(n, k)`, for the largest eigenvalues μ of P but the constant's.

        With every coordinate, distance in it is diffusion distance.
        """
        count = as_count(k, "k", self._chain.size - 1)
        rates, vectors = map_modes(self._chain, *self._chain.modes(count + 1))
        return (vectors.T * (1 - rates) ** _as_steps(steps, "steps"))[self._place]

    def path_probability(self, nodes: ArrayLike, *, log: bool = False) -> float:
        """The chance that a walker at the first of `nodes` takes the others in turn (eq. 20).

        A long path's is too small for floating point; `log` gives its logarithm.
        """
        places, chain = self._place[self._nodes(nodes, "nodes")], self._chain
        if not len(places):
            raise InputError("a path needs at least one node.")
        here, there = places[:-1], places[1:]
        steps = chain.symmetric[here, there] if len(here) else np.ones(0)
        with np.errstate(divide="ignore"):
            total = np.log(steps * chain.root[there] / chain.root[here] / self._copies[there]).sum()
        return float(total if log else np.exp(total))

    def suggest_time(self, X: Any = None, labels: ArrayLike | None = None) -> int:
        """A number of steps that shows the main structure: that of the spectrum's widest gap.

        With `labels`, for the nodes or for `X`, it is chosen from them as `Walk.suggest_time` does.
        """
        if X is None and labels is None:
            return max(1, round(gap_time(self._chain)))
        return round(labelled_time(self._chain, self._loads(X, "X"), labels))

    def _shares(self) -> sp.csr_array:
        """Each node's share of its place, `(n, places)`."""
        starts = np.arange(len(self._place) + 1)
        return sp.csr_array((1 / self._copies[self._place], self._place, starts))

    def _nodes(self, given: Any, name: str) -> np.ndarray:
        nodes, size = np.asarray(given), len(self._place)
        if nodes.ndim != 1 or (nodes.dtype.kind not in "iu" and nodes.size):
            hint = ", or points as an (m, D) array" * (self._neighbourhood is not None)
            raise InputError(f"{name} must be whole node numbers{hint}; got {given!r:.60}.")
        if (bad := (nodes < 0) | (nodes >= size)).any():
            raise InputError(f"{name} must be from 0 to {size - 1:,}; got {nodes[bad][0]}.")
        return nodes.astype(int)

    def _entries(self, points: Any, name: str) -> sp.csr_array:
        """Where points are in the graph. The row of one that is out of reach is zero."""
        if self._neighbourhood is None:
            raise InputError(f"{name} must be node numbers, as this walk was given no points.")
        weights = self._neighbourhood.entries(points, name) * (self._damping * self._copies)
        sums = weights.sum(axis=1)
        return sp.csr_array(weights / np.where(sums > 0, sums, 1)[:, None])

    def _loads(self, given: Any, name: str) -> sp.csr_array:
        if given is not None and np.ndim(given) == 2:
            loads = self._entries(given, name)
            if (lost := loads.sum(axis=1) == 0).any():
                raise InputError(f"row {lost.argmax()} of {name} is too far from all the nodes.")
            return loads
        places = self._place if given is None else self._place[self._nodes(given, name)]
        return sp.eye_array(self._chain.size, format="csr")[places]

    def _pair(self, X: Any, Y: Any) -> tuple[sp.csr_array, sp.csr_array]:
        first = self._loads(X, "X")
        return first, first if Y is None else self._loads(Y, "Y")

    def _walked(self, loads: np.ndarray, steps: int, decaying: bool = False) -> np.ndarray:
        """Rows of Pᵗ over the degrees; if `decaying`, less their equilibrium."""
        chain = self._chain
        if decaying:
            loads = chain.system.deflated(loads)
        columns = np.ascontiguousarray((loads / chain.root).T)
        states = power(chain.symmetric, columns, steps).T / chain.root
        if not decaying:
            return np.maximum(states, 0)
        chain.system.deflate(states)
        return states

    def _smooth_kernel(self, X: Any, Y: Any, time: float) -> tuple[np.ndarray, ...]:
        """The kernel after a Poisson number of steps, and its diagonals at `X` and at `Y`."""
        return with_diagonals(
            partial(read, lambda x: self._chain.propagate(x, np.array([time]))[0]),
            *self._pair(X, Y),
        )


def _as_steps(given: Any, name: str) -> int:
    if not (isinstance(given, Real) and float(given) >= 0 and float(given).is_integer()):
        raise InputError(f"{name} must be a whole number of steps, not negative; got {given!r}.")
    return int(float(given))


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
    weights = sp.csr_array(
        (entries.data[kept], (entries.row[kept], entries.col[kept])), shape=weights.shape
    )
    lone = weights.sum(axis=1) == 0
    if lone.any():
        warn(
            f"{lone.sum():,} of the {len(lone):,} nodes have no weights, so a walker there stays. "
            "For points, use a larger epsilon, or 'local'."
        )
        typical = np.median(sums[~lone]) if not lone.all() else 1.0
        weights = sp.csr_array(weights + sp.diags_array(typical * lone))
    return weights, weights.sum(axis=1)
