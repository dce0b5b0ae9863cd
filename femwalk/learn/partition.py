"""From slow modes to clusters. Scores have a row for each cluster, over the nodes."""

import numpy as np
import scipy.sparse as sp
from scipy.linalg import qr
from sklearn.cluster import kmeans_plusplus

from femwalk.markov.chain import Chain
from femwalk.markov.gram import MARGIN
from femwalk.numerics.quadrature import quantile

ROUNDS, STARTS = 30, 5
# Rows are compared by where their walkers are after this share of a cluster's mixing time.
COMPARED = 0.7


def rotated(chain: Chain, vectors: np.ndarray) -> np.ndarray:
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
        targets = overlaps(mass, vectors, parts)
    return scores


def overlaps(mass: np.ndarray, vectors: np.ndarray, parts: np.ndarray) -> np.ndarray:
    """The inner products of the modes with the clusters' indicators, at unit length."""
    masses = np.bincount(parts, mass, len(vectors))
    sums = np.array([np.bincount(parts, mass * vector, len(vectors)) for vector in vectors])
    return sums / np.sqrt(np.where(masses > 0, masses, 1))


def gathered(
    rates: np.ndarray,
    vectors: np.ndarray,
    time: float,
    loads: sp.csr_array,
    first: np.ndarray,
    count: int,
) -> np.ndarray | None:
    """The clusters whose rows, with these `loads`, have the most alike walks; None if one is empty.

    With no gap, faster modes count too, as far as they last for `time`. One search for the
    clusters' means starts from the `first` labels, and others from seeded draws.
    """
    places = vectors * np.exp(-COMPARED * time * rates)[:, None]
    points = _unit(loads @ places.T)
    starts = [kmeans_plusplus(points, count, random_state=seed)[0] for seed in range(STARTS)]
    best, found = -np.inf, None
    for means in ((first == np.c_[:count]) @ points, *starts):
        for _ in range(ROUNDS):
            members, before = (points @ _unit(means).T).argmax(axis=1) == np.c_[:count], means
            if np.array_equal(means := members @ points, before):
                break
        if members.any(axis=1).all() and (alike := np.linalg.norm(means, axis=1).sum()) > best:
            best, found = alike, _unit(means) @ places
    return found


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-300)


def visits(chain: Chain, scores: np.ndarray, time: float) -> np.ndarray:
    """The chance that a walker is in each cluster after `time`; zero where none has a score."""
    inside = (scores.argmax(axis=0) == np.c_[: len(scores)]) & scores.any(axis=0)
    chances = chain.propagate(chain.system.mass.apply(1.0 * inside), np.array([time]))[0]
    chances = np.where(chances > MARGIN * chain.tol, chances, 0)
    # A cluster that is too small to hold its walkers for so long must not vanish.
    return (
        chances if np.isin(np.flatnonzero(inside.any(1)), chances.argmax(0)).all() else 1.0 * inside
    )
