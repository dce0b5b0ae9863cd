"""Clusters that a walker seldom leaves."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClusterMixin

from femwalk.checks import as_count
from femwalk.errors import InputError, note, warn
from femwalk.learn.base import WalkEstimator
from femwalk.learn.partition import gathered, overlaps, rotated, visits
from femwalk.learn.placement import is_tuned, on_graph
from femwalk.markov.bottlenecks import splits
from femwalk.markov.chain import Chain
from femwalk.markov.neighbours import NEIGHBOURS, places_of
from femwalk.markov.structure import major_modes
from femwalk.numerics.eigen.slowest import Modes
from femwalk.walk.graph import GraphWalk

if TYPE_CHECKING:
    from femwalk.learn.hints import Rows

# On a plain strip the second rate is 4 times the first. A gap must be wider to mean a bottleneck.
WIDE = 6.0
# A narrower gap counts if the slow modes are about constant on the clusters, which then explain
# this share of every mixture of them. On a plain strip they explain 8/π² = 0.81.
NARROW, FLAT = 2.0, 0.9
# So many rows stand for all, so many other counts are scored, and no score is above the last.
TRIED, RUNNERS_UP, DEEPEST = 2000, 3, 10.0
# Memberships are where a walker is after this share of `t_`.
STAY = 0.1
# The most neighbours among groups that touch.
WIDER = 30
# Pieces of fewer rows than this may be no more than each other's nearest neighbours.
SHATTERED = 20
# A cluster has a fiftieth of the rows, within these limits, and at least this share.
FEWEST_ROWS, LEAST_SHARE = (4, 10), 1e-3


@dataclass(eq=False, repr=False, kw_only=True)
class WalkClustering(ClusterMixin, WalkEstimator):
    """Groups between which a walker passes far more slowly than it mixes within each.

    Parameters
    ----------
    n_clusters : int or "auto"
        "auto" counts the slow modes below a gap in the spectrum, and then, with no domain and no
        prior, parts those groups at their bottlenecks. With neither it gives 1. A few outliers do
        not count as a cluster.
    max_clusters : int
        The most that "auto" looks for, beyond the pieces that are wholly cut off.
    alpha : float
        How much of the density's effect is taken out, from 0 to 1.
    (shared parameters)

    Attributes
    ----------
    labels_ : (n,) array
        From 0 for the largest cluster; −1 for a row out of reach, or in a tiny group apart.
    n_clusters_ : int
    counts_ : dict
        The score of that count, and then of its runners-up. A score is the depth of the shallowest
        bottleneck between so many clusters, or 1 over that of the deepest within one if that is
        less, in units of what chance gives. With a domain or a prior, it is the gap's share of the
        widest.
    memberships_ : (n, n_clusters_) array
        The chance that a walker from each row is in each cluster after a tenth of `t_`.
    rates_ : array
        The slowest decay rates, from which the clusters were counted.
    walk_, t_
        `t_` is a time in the gap: by then a walker has mixed in its cluster, and seldom left it.

    Examples
    --------
    >>> X = np.r_[np.linspace(0, 1, 20), np.linspace(3, 4, 10)][:, None]
    >>> np.bincount(fw.WalkClustering(method="graph", max_clusters=2).fit_predict(X))
    array([20, 10])
    """

    n_clusters: int | str = field(default="auto", kw_only=False)
    max_clusters: int = 20
    alpha: float = 0.0

    def fit(self, X: "Rows", y: ArrayLike | None = None) -> "WalkClustering":
        """Find the clusters.

        Parameters
        ----------
        X : (n, D) array, data frame or GeoDataFrame of points
            The rows to group.
        y : None
            Ignored; scikit-learn's pipelines pass it.

        Returns
        -------
        WalkClustering
            This estimator, fitted.

        Examples
        --------
        >>> X = np.r_[np.linspace(0, 1, 20), np.linspace(3, 4, 10)][:, None]
        >>> model = fw.WalkClustering(2, method="graph").fit(X)
        >>> model.labels_[[0, -1]]
        array([0, 1])
        """
        self._forget()
        auto = isinstance(self.n_clusters, str) and self.n_clusters == "auto"
        if auto:
            count = as_count(self.max_clusters, "max_clusters")
        else:
            count = as_count(self.n_clusters, "n_clusters, unless 'auto',")
        rows = self._training_rows(X)
        if not auto and count > (distinct := places_of(rows).max() + 1):
            raise InputError(f"{count} clusters need more than {distinct} distinct rows.")
        chain, size, most = self._build(rows).chain.inhabited, rows.shape[0], count
        least = max(min(np.clip(size / 50, *FEWEST_ROWS) / size, 0.1), LEAST_SHARE)
        pieces = int((np.bincount(chain.system.piece, chain.presence) >= least).sum())
        if auto:
            count = max(min(count, size // 3), pieces, 1)
            if pieces > 1 and np.median(np.bincount(chain.system.piece)) < SHATTERED:
                note("the graph falls into many small pieces; if that is wrong, raise neighbors")
        least = min(least, 0.25 / count)
        modes = major_modes(chain, max(count, pieces) + 1, least)
        tried = np.sort(np.random.default_rng(0).permutation(size)[:TRIED])
        self.counts_, first = (
            self._counted(rows, tried, modes, most) if auto else ({count: 1.0}, None)
        )
        self.n_clusters_ = count = next(iter(self.counts_))
        if count < pieces:
            warn(
                f"the data fall into {pieces} separate pieces, so {count} clusters join all "
                "but the largest few in one."
            )
        rates, vectors, slow, fast = _round_gap(chain, modes, count)
        touching = count > max(pieces, 1) and fast < WIDE * slow
        if touching and self._widened(rows):
            chain = self._inner.chain
            rates, vectors, slow, fast = _round_gap(
                chain, major_modes(chain, count + 1, least), count
            )
        self.rates_, self.t_ = np.array(rates), float(1 / np.sqrt(fast * max(slow, fast / 100)))
        scores = rotated(chain, vectors[:count])
        if count < pieces:
            scores[0, ~scores.any(axis=0)] = 1
        elif count > 2 and touching:
            loads, modes = (
                self._inner.own_loads(rows)[tried],
                major_modes(chain, 2 * count + 1, least),
            )
            first = (loads @ scores.T).argmax(axis=1) if first is None else first
            found = gathered(*modes, self.t_, loads, first, count)
            scores = scores if found is None else found
        chances = visits(chain, scores, STAY * self.t_)
        sizes = np.bincount(chances.argmax(axis=0), chain.presence * chances.any(axis=0), count)
        self._scores = chances[np.argsort(-sizes, kind="stable")].T
        self.memberships_ = self._memberships(rows)
        self.labels_ = _labels(self.memberships_)
        return self

    def _counted(
        self, rows: Any, tried: np.ndarray, modes: Modes, most: int
    ) -> tuple[dict[int, float], np.ndarray | None]:
        """The scores of some counts, best first, and any groups of the `tried` rows for that."""
        chain, groups = self._inner.chain.inhabited, None
        counts = _by_gaps(chain, *modes)
        if self.domain is None and self.prior is None:  # whose walls the rows do not show
            scores = (
                self._inner.own_loads(rows)[tried]
                @ rotated(chain, modes[1][: next(iter(counts))]).T
            )
            counts, groups = _by_bottlenecks(rows[tried], _labels(scores), scores.shape[1], most)
        if next(iter(counts)) == 1:
            note("there is no gap and no bottleneck, so one cluster. Give a number for more")
        return counts, groups

    def _widened(self, rows: Any) -> bool:
        """Give a graph of our own more neighbours: with few, chance sets the borders of groups."""
        wider = min(WIDER, rows.shape[0] // (4 * self.n_clusters_))
        if not isinstance(self.walk_, GraphWalk) or is_tuned(self) or wider <= 1.5 * NEIGHBOURS:
            return False
        self._inner = on_graph(replace(self, neighbors=wider), rows, True)
        self.walk_ = self._inner.walk
        return True

    def predict(self, X: "Rows") -> np.ndarray:
        """The cluster of any rows; −1, with a warning, for one out of reach.

        Parameters
        ----------
        X : (m, D) array, data frame or GeoDataFrame of points
            Rows with the same columns as in `fit`.

        Returns
        -------
        (m,) array of int
            The clusters, numbered as in `labels_`.

        Examples
        --------
        >>> X = np.r_[np.linspace(0, 1, 20), np.linspace(3, 4, 10)][:, None]
        >>> model = fw.WalkClustering(2, method="graph").fit(X)
        >>> model.predict([[0.8], [3.2]])
        array([0, 1])
        """
        return _labels(self._memberships(self._rows(X)))

    def memberships(self, X: "Rows") -> np.ndarray:
        """The memberships of any rows; see `memberships_`.

        Parameters
        ----------
        X : (m, D) array, data frame or GeoDataFrame of points
            Rows with the same columns as in `fit`.

        Returns
        -------
        (m, n_clusters_) array
            Each row sums to 1, or to 0 if it is out of reach.

        Examples
        --------
        >>> X = np.r_[np.linspace(0, 1, 20), np.linspace(3, 4, 10)][:, None]
        >>> fw.WalkClustering(2, method="graph").fit(X).memberships([[0.8]]).round(2)
        array([[1., 0.]])
        """
        return self._memberships(self._rows(X))

    def _memberships(self, rows: np.ndarray) -> np.ndarray:
        loads = self._inner.placed(rows, "their cluster is -1")
        scores = loads @ self._scores
        if (apart := (loads.sum(axis=1) > 0) & ~scores.any(axis=1)).any():
            warn(f"{apart.sum():,} rows lie in tiny groups far from the rest; their cluster is -1.")
        return scores / np.maximum(scores.sum(axis=1, keepdims=True), 1e-300)


def _round_gap(
    chain: Chain, modes: Modes, count: int
) -> tuple[np.ndarray, np.ndarray, float, float]:
    """At least `count` modes, and the rates below and above the gap after so many."""
    rates, vectors = modes if len(modes[0]) >= count else chain.modes(count + 1)
    return rates, vectors, rates[count - 1], rates[min(count, len(rates) - 1)] or 1 / chain.step


def _labels(memberships: np.ndarray) -> np.ndarray:
    return np.where(memberships.any(axis=1), memberships.argmax(axis=1), -1)


def _by_gaps(chain: Chain, rates: np.ndarray, vectors: np.ndarray) -> dict[int, float]:
    """The modes below the last wide gap; failing that, the widest gap that parts the data well.

    That count has the score 1. More follow, with their gaps as shares of its own or a wide one.
    """
    rates = np.maximum(rates, 1e-13 / chain.step)
    gaps = np.r_[0, 0, rates[2:] / rates[1:-1]]  # by the number of modes below
    widest = np.argsort(-gaps)[: (gaps > 0).sum()].tolist()

    def is_flat(count: int) -> bool:
        parts = rotated(chain, vectors[:count]).argmax(axis=0)
        shared = overlaps(chain.system.mass.totals, vectors[:count], parts)
        return bool(np.linalg.norm(shared, -2) ** 2 > FLAT)

    flat = (count for count in widest if gaps[count] > NARROW and is_flat(count))
    still = max(1, int((rates <= 1e-13 / chain.step).sum()))
    count = int(np.flatnonzero(gaps > WIDE)[-1]) if (gaps > WIDE).any() else next(flat, still)
    others = [each for each in widest if each != count][:RUNNERS_UP]
    return {count: 1.0} | {each: float(gaps[each] / max(gaps.max(), WIDE)) for each in others}


def _by_bottlenecks(
    rows: Any, groups: np.ndarray, count: int, most: int
) -> tuple[dict[int, float], np.ndarray]:
    """The scores of `count` clusters and of more, best first, and the best one's groups."""
    scores, weakest, chosen = {}, np.inf, groups
    for depth, parted in splits(rows, groups):
        scores[count] = float(min(weakest, 1 / depth, DEEPEST))
        if count >= min(most, max(chosen.max() + 1, min(scores)) + RUNNERS_UP):
            break
        weakest, count = min(weakest, depth), count + 1
        chosen = parted if weakest >= 1 else chosen
    else:
        scores[count] = float(min(weakest, DEEPEST))
    best = max(int(chosen.max()) + 1, min(scores))
    return dict(sorted(scores.items(), key=lambda each: (each[0] != best, -each[1]))), chosen
