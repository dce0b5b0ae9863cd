"""The discrete random walk."""

from collections.abc import Callable
from functools import partial
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from femwalk.checks import as_count, as_positive, frozen
from femwalk.errors import InputError
from femwalk.markov.gram import as_prior, backward, between, distances, read
from femwalk.markov.graph import Graph
from femwalk.markov.labels import labelled_time
from femwalk.markov.neighbours import Cost, Links, linked
from femwalk.markov.structure import gap_time, map_modes
from femwalk.numerics.time.polynomial import PLAIN_POWER, exponentials
from femwalk.walk.spectrum import Spectrum

Matrix: TypeAlias = ArrayLike | sp.sparray | sp.spmatrix


class GraphWalk:
    """A walk that steps from node i to node j with a chance in proportion to the weight W_ij.

    Where a method takes `X` or `Y`, that is a list of node numbers or, for a walk `from_points`,
    an `(m, D)` array of any points. A new point enters the graph by one step of its own.

    Parameters
    ----------
    weights : symmetric (n, n) array, dense or sparse
        The diagonal is kept. A node with no weights at all stays where it is, with a warning.
    alpha : float
        W_ij is first divided by (q_i q_j)^alpha, where q holds the row sums. At 1 the density of
        the points has no effect.
    stay : float
        The chance p₀ of staying: P becomes p₀ I + (1 − p₀) P.

    Examples
    --------
    >>> walk = fw.GraphWalk([[0, 1, 0], [1, 0, 3], [0, 3, 0]])
    >>> walk.stationary  # in proportion to the row sums
    array([0.125, 0.5  , 0.375])
    """

    def __init__(self, weights: Matrix | Links, *, alpha: float = 0.0, stay: float = 0.0) -> None:
        self._inner = Graph(weights, alpha, stay)

    @classmethod
    def from_points(
        cls,
        X: Matrix,
        *,
        neighbors: int | str | None = "auto",
        epsilon: float | str = "local",
        g: Cost | None = None,
        metric: str | Callable[[np.ndarray, np.ndarray], float] = "euclidean",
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
        alpha, stay : float
            As for `GraphWalk`.

        Returns
        -------
        GraphWalk
            It has a node for each row of `X`.

        Examples
        --------
        >>> walk = fw.GraphWalk.from_points([[0.0], [1.0], [3.0]], neighbors=1, epsilon=4.0)
        >>> walk.weights.toarray()[1].round(2)  # exp(−d² / 4)
        array([0.78, 0.  , 0.37])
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
        """Where a walker is after some steps: the rows of Pᵗ.

        Parameters
        ----------
        start : int, (m,) node numbers, or (m, D) points
            Where the walker starts.
        steps : int
            The number of steps t, which may be 0.

        Returns
        -------
        (n,) or (m, n) array
            The chance of being at each node. Several nodes or points give a row each.

        Examples
        --------
        >>> walk = fw.GraphWalk([[0, 1, 0], [1, 0, 3], [0, 3, 0]])
        >>> walk.transition(0, steps=2).round(2)
        array([0.25, 0.  , 0.75])
        """
        loads = self._inner.loads(np.atleast_1d(start), "start")
        walked = partial(self._inner.walked, steps=_as_steps(steps, "steps"))
        readings = sp.csr_array(self._inner.shares() * self._inner.chain.system.mass.totals)
        rows = read(walked, loads, readings).values
        return rows if np.ndim(start) else rows[0]

    def heat_kernel(self, t: float, start: ArrayLike | None = None) -> np.ndarray:
        """exp(−t L), where L = diag(row sums) − W (eq. 6).

        Parameters
        ----------
        t : float
            The time, which is continuous here and may be 0.
        start : int or (m,) node numbers, optional
            The rows that are wanted. By default, all.

        Returns
        -------
        (n, n), (m, n) or (n,) array
            The whole matrix, or the rows of `start`. Each row sums to 1.

        Examples
        --------
        >>> walk = fw.GraphWalk([[0, 1], [1, 0]])
        >>> walk.heat_kernel(0.5, start=0).round(3)  # (1 ± exp(−2t)) / 2
        array([0.684, 0.316])
        """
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

    def kernel(self, X: Matrix | None = None, Y: Matrix | None = None, *, t: int) -> np.ndarray:
        """Pᵗ_xy over the row sum of W at y.

        It is symmetric, and positive semidefinite if `t` is even or `stay` is at least a half.

        Parameters
        ----------
        X, Y : lists of node numbers, or arrays with a point in each row, optional
            By default `X` is all nodes, and `Y` is `X`.
        t : int
            The number of steps.

        Returns
        -------
        (len(X), len(Y)) array

        Examples
        --------
        >>> walk = fw.GraphWalk([[0, 1, 0], [1, 0, 3], [0, 3, 0]])
        >>> walk.kernel([0], [0, 1, 2], t=2).round(2)
        array([[0.25, 0.  , 0.25]])
        """
        first, second = self._inner.pair(X, Y)
        walked = partial(self._inner.walked, steps=_as_steps(t, "t"))
        return between(partial(read, walked), first, second)

    def distance(self, X: Matrix | None = None, Y: Matrix | None = None, *, t: int) -> np.ndarray:
        """The diffusion distance √Σ_u (Pᵗ_xu − Pᵗ_yu)² / π_u.

        Parameters
        ----------
        X, Y : lists of node numbers, or arrays with a point in each row, optional
            By default `X` is all nodes, and `Y` is `X`.
        t : int
            The number of steps.

        Returns
        -------
        (len(X), len(Y)) array

        Examples
        --------
        >>> walk = fw.GraphWalk([[0, 1, 0], [1, 0, 3], [0, 3, 0]])
        >>> walk.distance([0], [1, 2], t=1).round(2)  # 0 and 2 both step to 1
        array([[2., 0.]])
        """
        walked = partial(self._inner.walked, steps=2 * _as_steps(t, "t"), decaying=True)
        return distances(partial(read, walked), self._inner.chain.system, *self._inner.pair(X, Y))

    def posterior(
        self,
        starts: Matrix | None = None,
        Y: Matrix | None = None,
        *,
        t: int,
        prior: ArrayLike | None = None,
    ) -> np.ndarray:
        """The chance that a walker at each of `Y` after `t` steps came from each of `starts`.

        Parameters
        ----------
        starts, Y : lists of node numbers, or arrays with a point in each row, optional
            Both are all nodes by default.
        t : int
            The number of steps.
        prior : (len(starts),) array, optional
            The weights of the starts, equal by default.

        Returns
        -------
        (len(starts), len(Y)) array
            Its columns sum to 1. A point that no start reaches gets the prior, with a warning.

        Examples
        --------
        >>> walk = fw.GraphWalk([[0, 1, 1], [1, 0, 3], [1, 3, 0]])
        >>> walk.posterior([0, 1], [2], t=1).round(2)  # their steps to 2 have the chances ½ and ¾
        array([[0.4],
               [0.6]])
        """
        first, second = self._inner.loads(starts, "starts"), self._inner.loads(Y, "Y")
        prior = as_prior(prior, first.shape[0])
        block = read(partial(self._inner.walked, steps=_as_steps(t, "t")), first, second)
        noise = block.peaks * self._inner.chain.tol * (t > PLAIN_POWER)
        return backward(block.values, noise, prior)

    def spectrum(self, k: int) -> Spectrum[np.ndarray]:
        """The `k` smallest eigenvalues of I − P, and right eigenvectors with Σ degree × v² = 1.

        Parameters
        ----------
        k : int
            The number of modes.

        Returns
        -------
        Spectrum
            Its `eigenvalues` are `(k,)`, and its `functions` are a `(k, n)` array.

        Examples
        --------
        >>> triangle = fw.GraphWalk([[0, 1, 1], [1, 0, 1], [1, 1, 0]])
        >>> triangle.spectrum(3).eigenvalues.round(2)
        array([0. , 1.5, 1.5])
        """
        rates, vectors = self._inner.chain.modes(as_count(k, "k", self._inner.chain.size))
        return Spectrum(rates, frozen(vectors[:, self._inner.place]))

    def embedding(self, k: int, steps: int = 1) -> np.ndarray:
        """The diffusion map μᵗ ψ, for the largest eigenvalues μ of P but the constant's.

        With every coordinate, distance in it is diffusion distance.

        Parameters
        ----------
        k : int
            The number of coordinates.
        steps : int
            The number of steps t.

        Returns
        -------
        (n, k) array
            The coordinates of each node.

        Examples
        --------
        >>> walk = fw.GraphWalk([[0, 1, 0], [1, 0, 3], [0, 3, 0]])
        >>> places = walk.embedding(2)
        >>> print(np.linalg.norm(places[0] - places[1]).round(2), walk.distance(t=1)[0, 1].round(2))
        2.0 2.0
        """
        count = as_count(k, "k", self._inner.chain.size - 1)
        rates, vectors = map_modes(self._inner.chain, *self._inner.chain.modes(count + 1))
        return (vectors.T * (1 - rates) ** _as_steps(steps, "steps"))[self._inner.place]

    def path_probability(self, nodes: ArrayLike, *, log: bool = False) -> float:
        """The chance that a walker at the first of `nodes` takes the others in turn (eq. 20).

        Parameters
        ----------
        nodes : (m,) node numbers
            The path.
        log : bool
            Whether to give the logarithm. A long path's chance is too small for floating point.

        Returns
        -------
        float

        Examples
        --------
        >>> walk = fw.GraphWalk([[0, 1, 0], [1, 0, 3], [0, 3, 0]])
        >>> round(walk.path_probability([0, 1, 2]), 2)  # 1 × ¾
        0.75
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

    def suggest_time(self, X: Matrix | None = None, labels: ArrayLike | None = None) -> int:
        """A number of steps that shows the main structure: that of the spectrum's widest gap.

        With `labels`, it is chosen from them as `Walk.suggest_time` does.

        Parameters
        ----------
        X : (m,) node numbers or (m, D) points, optional
            What the labels belong to. By default, all nodes.
        labels : (m,) array, optional
            The class of each. None, NaN and -1 mean that it is not known.

        Returns
        -------
        int

        Examples
        --------
        >>> walk = fw.GraphWalk(np.kron([[1, 0.01], [0.01, 1]], np.ones((3, 3))))  # two groups
        >>> spread = walk.transition(0, walk.suggest_time())
        >>> print(spread[:3].sum() > 0.8)  # the walker is still mostly in its own group
        True
        """
        if X is None and labels is None:
            return max(1, round(gap_time(self._inner.chain)))
        return round(labelled_time(self._inner.chain, self._inner.loads(X, "X"), labels))


def _as_steps(given: Any, name: str) -> int:
    if not (isinstance(given, Real) and float(given) >= 0 and float(given).is_integer()):
        raise InputError(f"{name} must be a whole number of steps, not negative; got {given!r}.")
    return int(float(given))
