"""Clusters that a walker seldom leaves."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import qr
from sklearn.base import ClusterMixin

from femwalk.checks import as_count
from femwalk.errors import InputError, note, warn
from femwalk.learn.base import WalkEstimator
from femwalk.markov.chain import Chain
from femwalk.markov.structure import major_modes
from femwalk.numerics.quadrature import quantile

if TYPE_CHECKING:
    from femwalk.learn.hints import Rows

# On a plain strip the second rate is 4 times the first. A gap must be wider to mean a bottleneck.
WIDE = 6.0
# A narrower gap counts if the slow modes are about constant on the clusters, which then explain
# this share of every mixture of them. On a plain strip they explain 8/π² = 0.81.
NARROW, FLAT = 2.0, 0.9
ROUNDS = 30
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
        "auto" counts the slow modes below a gap in the spectrum, and gives 1 if there is no gap.
        A few outliers do not count as a cluster.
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
        if not auto and count > (distinct := len(np.unique(rows, axis=0))):
            raise InputError(f"{count} clusters need more than {distinct} distinct rows.")
        chain = self._build(rows).chain.inhabited
        least = max(min(np.clip(len(rows) / 50, *FEWEST_ROWS) / len(rows), 0.1), LEAST_SHARE)
        pieces = int((np.bincount(chain.system.piece, chain.presence) >= least).sum())
        if auto:
            count = max(min(count, len(rows) // 3), pieces, 1)
            if pieces > 1 and np.median(np.bincount(chain.system.piece)) < SHATTERED:
                note("the graph falls into many small pieces; if that is wrong, raise neighbors")
        rates, vectors = major_modes(chain, max(count, pieces) + 1, min(least, 0.25 / count))
        if auto:
            count = _count(chain, rates, vectors)
        elif len(rates) < count:
            rates, vectors = chain.modes(count + 1)
        if count < pieces:
            warn(
                f"the data fall into {pieces} separate pieces, so {count} clusters join all "
                "but the largest few in one."
            )
        scores = _memberships(chain, vectors[:count])
        if count < pieces:
            scores[0, ~scores.any(axis=0)] = 1
        sizes = np.bincount(scores.argmax(axis=0), chain.presence, count)
        self._scores = scores[np.argsort(-sizes, kind="stable")].T
        self.n_clusters_, self.rates_ = count, np.array(rates)
        fast = rates[min(count, len(rates) - 1)] or 1 / chain.step
        self.t_ = float(1 / np.sqrt(fast * max(rates[count - 1], fast / 100)))
        self.labels_ = self._labelled(rows)
        return self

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
        return self._labelled(self._rows(X))

    def _labelled(self, rows: np.ndarray) -> np.ndarray:
        loads = self._inner.placed(rows, "their cluster is -1")
        scores = loads @ self._scores
        if (apart := (loads.sum(axis=1) > 0) & ~scores.any(axis=1)).any():
            warn(f"{apart.sum():,} rows lie in tiny groups far from the rest; their cluster is -1.")
        return np.where(scores.any(axis=1), scores.argmax(axis=1), -1)


def _memberships(chain: Chain, vectors: np.ndarray) -> np.ndarray:
    """Mixtures of the slow modes, each of which is largest on one cluster.

    A pivoted QR factorisation finds a node for each (Damle, Minden and Ying, 2019), with no random
    start. The modes are then turned to fit the clusters' indicators (Yu and Shi, 2003).
    """
    mass, count = chain.system.mass.totals, len(vectors)
    held = np.minimum(chain.presence / quantile(chain.presence, chain.presence, 0.2), 1)
    targets = vectors[:, qr(vectors * held, mode="r", pivoting=True)[1][:count]]
    parts = np.full(chain.size, -1)
    for _ in range(ROUNDS):
        left, _, right = np.linalg.svd(targets)
        scores = (left @ right).T @ vectors
        parts, before = scores.argmax(axis=0), parts
        if (parts == before).all():
            break
        targets = _overlaps(mass, vectors, parts)
    return scores


def _overlaps(mass: np.ndarray, vectors: np.ndarray, parts: np.ndarray) -> np.ndarray:
    """The inner products of the modes with the clusters' indicators, at unit length."""
    masses = np.bincount(parts, mass, len(vectors))
    sums = np.array([np.bincount(parts, mass * vector, len(vectors)) for vector in vectors])
    return sums / np.sqrt(np.where(masses > 0, masses, 1))


def _count(chain: Chain, rates: np.ndarray, vectors: np.ndarray) -> int:
    """The modes below the last wide gap; failing that, the widest gap that parts the data well."""
    rates = np.maximum(rates, 1e-13 / chain.step)
    gaps = np.r_[0, 0, rates[2:] / rates[1:-1]]  # by the number of modes below
    if (gaps > WIDE).any():
        return int(np.flatnonzero(gaps > WIDE)[-1])
    for count in np.argsort(-gaps)[: (gaps > NARROW).sum()].tolist():
        parts = _memberships(chain, vectors[:count]).argmax(axis=0)
        overlaps = _overlaps(chain.system.mass.totals, vectors[:count], parts)
        if np.linalg.norm(overlaps, -2) ** 2 > FLAT:
            return count
    note(
        f"the first {len(rates) - 1} modes have no gap, so there is one cluster. Give the number "
        "of clusters, or raise max_clusters."
    )
    return max(1, int((rates <= 1e-13 / chain.step).sum()))
