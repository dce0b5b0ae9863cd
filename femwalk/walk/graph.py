"""The discrete random walk."""

from functools import partial
from numbers import Real
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from femwalk.checks import as_count, as_positive, frozen
from femwalk.errors import InputError
from femwalk.markov.gram import as_prior, backward, between, distances, read
from femwalk.markov.graph import Graph
from femwalk.markov.labels import labelled_time
from femwalk.markov.neighbours import Cost, linked
from femwalk.markov.structure import gap_time, map_modes
from femwalk.numerics.time.polynomial import PLAIN_POWER, exponentials
from femwalk.walk.spectrum import Spectrum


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

    def __init__(self, weights: Any, *, alpha: float = 0.0, stay: float = 0.0) -> None:
        self._inner = Graph(weights, alpha, stay)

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
        return cls(linked(X, neighbors, epsilon, g, metric), alpha=alpha, stay=stay)

    def __repr__(self) -> str:
        graph = self._inner
        return f"<GraphWalk of {len(graph.place):,} nodes, {graph.weights.nnz:,} weights>"

    @property
    def epsilon(self) -> float | None:
        """The ε of all links; None if each has its own, or the weights were given."""
        rule = self._inner.neighbourhood
        return None if rule is None else rule.epsilon

    @property
    def weights(self) -> sp.csr_array:
        """W after `alpha`, as a sparse `(n, n)` array."""
        shares = self._inner.shares()
        return sp.csr_array(shares @ self._inner.weights @ shares.T)

    @property
    def matrix(self) -> sp.csr_array:
        """P, as a sparse `(n, n)` array whose rows sum to 1."""
        chain, shares = self._inner.chain, self._inner.shares()
        steps = sp.diags_array(1 / chain.root) @ chain.symmetric @ sp.diags_array(chain.root)
        return sp.csr_array(steps[self._inner.place] @ shares.T)

    @property
    def stationary(self) -> np.ndarray:
        """The distribution π that a step leaves as it is."""
        degrees = self._inner.chain.system.mass.totals
        return (degrees / self._inner.copies)[self._inner.place] / degrees.sum()

    def transition(self, start: ArrayLike, steps: int) -> np.ndarray:
        """The row of Pᵗ for the node `start`, `(n,)`; for several nodes or points, `(m, n)`."""
        loads = self._inner.loads(np.atleast_1d(start), "start")
        walked = partial(self._inner.walked, steps=_as_steps(steps, "steps"))
        readings = sp.csr_array(self._inner.shares() * self._inner.chain.system.mass.totals)
        rows = read(walked, loads, readings).values
        return rows if np.ndim(start) else rows[0]

    def heat_kernel(self, t: float, start: ArrayLike | None = None) -> np.ndarray:
        """exp(−t L), where L = diag(row sums) − W (eq. 6): `(n, n)`, or the rows of `start`."""
        time, weights = as_positive(t, "t", or_zero=True), self.weights
        size = weights.shape[0]
        weights = weights - sp.diags_array(weights.diagonal())
        sums = weights.sum(axis=1)
        rate = sums.max() or 1.0
        uniform = sp.csr_array((weights + sp.diags_array(rate - sums)) / rate)
        nodes = slice(None) if start is None else self._inner.nodes(np.atleast_1d(start), "start")
        every, times = sp.eye_array(size, format="csr"), np.array([time * rate])
        block = read(lambda x: exponentials(uniform, x.T.copy(), times)[0].T, every[nodes], every)
        rows = np.maximum(block.values, 0)
        return rows[0] if start is not None and not np.ndim(start) else rows

    def kernel(self, X: Any = None, Y: Any = None, *, t: int) -> np.ndarray:
        """Pᵗ_xy over the row sum of W at y, `(len(X), len(Y))`; by default between all nodes.

        It is symmetric, and positive semidefinite if `t` is even or `stay` is at least a half.
        """
        first, second = self._inner.pair(X, Y)
        walked = partial(self._inner.walked, steps=_as_steps(t, "t"))
        return between(partial(read, walked), first, second)

    def distance(self, X: Any = None, Y: Any = None, *, t: int) -> np.ndarray:
        """The diffusion distance √Σ_u (Pᵗ_xu − Pᵗ_yu)² / π_u, `(len(X), len(Y))`."""
        walked = partial(self._inner.walked, steps=2 * _as_steps(t, "t"), decaying=True)
        return distances(partial(read, walked), self._inner.chain.system, *self._inner.pair(X, Y))

    def posterior(
        self, starts: Any = None, Y: Any = None, *, t: int, prior: ArrayLike | None = None
    ) -> np.ndarray:
        """The chance that a walker at each of `Y` after `t` steps came from each of `starts`.

        Both are all nodes by default. The result is `(len(starts), len(Y))`, and its columns sum
        to 1. A point that no start reaches gets the `prior`, by default equal, with a warning.
        """
        first, second = self._inner.loads(starts, "starts"), self._inner.loads(Y, "Y")
        prior = as_prior(prior, first.shape[0])
        block = read(partial(self._inner.walked, steps=_as_steps(t, "t")), first, second)
        noise = block.peaks * self._inner.chain.tol * (t > PLAIN_POWER)
        return backward(block.values, noise, prior)

    def spectrum(self, k: int) -> Spectrum:
        """The `k` smallest eigenvalues of I − P, and right eigenvectors with Σ degree × v² = 1."""
        rates, vectors = self._inner.chain.modes(as_count(k, "k", self._inner.chain.size))
        return Spectrum(rates, frozen(vectors[:, self._inner.place]))

    def embedding(self, k: int, steps: int = 1) -> np.ndarray:
        """The diffusion map μᵗ ψ, `(n, k)`, for the largest eigenvalues μ of P but the constant's.

        With every coordinate, distance in it is diffusion distance.
        """
        count = as_count(k, "k", self._inner.chain.size - 1)
        rates, vectors = map_modes(self._inner.chain, *self._inner.chain.modes(count + 1))
        return (vectors.T * (1 - rates) ** _as_steps(steps, "steps"))[self._inner.place]

    def path_probability(self, nodes: ArrayLike, *, log: bool = False) -> float:
        """The chance that a walker at the first of `nodes` takes the others in turn (eq. 20).

        A long path's is too small for floating point; `log` gives its logarithm.
        """
        places, chain = self._inner.place[self._inner.nodes(nodes, "nodes")], self._inner.chain
        if not len(places):
            raise InputError("a path needs at least one node.")
        here, there = places[:-1], places[1:]
        steps = chain.symmetric[here, there] if len(here) else np.ones(0)
        chances = steps * chain.root[there] / chain.root[here] / self._inner.copies[there]
        with np.errstate(divide="ignore"):
            total = np.log(chances).sum()
        return float(total if log else np.exp(total))

    def suggest_time(self, X: Any = None, labels: ArrayLike | None = None) -> int:
        """A number of steps that shows the main structure: that of the spectrum's widest gap.

        With `labels`, for the nodes or for `X`, it is chosen from them as `Walk.suggest_time` does.
        """
        if X is None and labels is None:
            return max(1, round(gap_time(self._inner.chain)))
        return round(labelled_time(self._inner.chain, self._inner.loads(X, "X"), labels))


def _as_steps(given: Any, name: str) -> int:
    if not (isinstance(given, Real) and float(given) >= 0 and float(given).is_integer()):
        raise InputError(f"{name} must be a whole number of steps, not negative; got {given!r}.")
    return int(float(given))
