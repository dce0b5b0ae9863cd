"""What the slow modes say of the data's structure."""

import numpy as np

from femwalk.markov.chain import Chain
from femwalk.numerics.eigen.slowest import Modes

# A mode is minor if this much of it lies on less than the least share of the data: it describes a
# few outliers, or the empty space that a floor fills.
BULK, LEAST_SHARE, FEW = 0.8, 0.01, 5
# No more minor modes than this are looked through.
MOST_MINOR = 80
# Small pieces that together hold more than this share of the data are not outliers.
MOST_APART = 0.05
GAP_MODES = 12
# After so many of its own times, a mode has 5% of its size left.
MIXED = 3.0


def major_modes(chain: Chain, count: int, least: float = LEAST_SHARE) -> Modes:
    """The `count` slowest modes that concern at least the share `least` of the data.

    Fewer come back if there are no more; with none at all, the minor ones stand in.
    """
    shares = np.bincount(chain.system.piece, chain.presence)
    if shares[shares < least].sum() > MOST_APART:
        least = shares.min()
    # Every piece's constant mode is found, so that the largest can come first.
    needed = max(count + int((shares < least).sum()), len(shares))
    asked, most = min(needed, chain.size), min(needed + MOST_MINOR, chain.size)
    while True:
        rates, vectors = chain.modes(asked)
        major = np.array([_share(chain, vector) >= least * BULK for vector in vectors])
        if major.sum() >= count or asked >= most:
            break
        asked = min(2 * asked + 4, most)
    kept = np.flatnonzero(major | (major.sum() < min(count, 2)))
    kept = kept[np.lexsort((-((vectors[kept] != 0) @ chain.presence), rates[kept]))][:count]
    return rates[kept], vectors[kept]


def _share(chain: Chain, vector: np.ndarray) -> float:
    """The share of the data where the mode is largest."""
    there = np.flatnonzero(vector)
    if not np.ptp(vector[there]):  # constant on a piece
        return float(chain.presence[there].sum())
    order = there[np.argsort(-np.abs(vector[there]))]
    energy = np.cumsum((chain.system.mass.apply(vector) * vector)[order])
    return float(chain.presence[order[: np.searchsorted(energy, BULK) + 1]].sum())


def gap_time(chain: Chain) -> float:
    """The time at which the modes above the widest gap have faded, and those below have not."""
    rates = major_modes(chain.inhabited, int(chain.system.closed.sum()) + GAP_MODES)[0]
    still = rates < 1e-14 / chain.step
    rates = rates[~still]
    if still.sum() > 1 and len(rates):  # no gap is wider than that of separate pieces
        return float(MIXED / rates[0])
    if len(rates) < 2:
        return float(1 / rates[0]) if len(rates) else chain.step
    gap = int((rates[1:] / rates[:-1]).argmax())
    return float(1 / np.sqrt(rates[gap]) / np.sqrt(rates[gap + 1]))


def map_modes(chain: Chain, rates: np.ndarray, vectors: np.ndarray) -> Modes:
    """The modes less the constant one, scaled so that their mean square in equilibrium is 1.

    Each piece has a constant mode of its own. These are turned so that one is the constant on all
    of them, and the others tell the pieces apart, the largest first.
    """
    mass, still = chain.system.mass.totals, int((rates == 0).sum())
    shares = vectors[:still] @ mass
    order = np.argsort(-shares, kind="stable")
    basis = np.linalg.qr(np.c_[shares[order], np.eye(still)[:, :-1]])[0].T[1:]
    turned = basis * np.sign(basis.diagonal())[:, None] @ vectors[order]
    return rates[1:], np.sqrt(mass.sum()) * np.vstack([turned, vectors[still:]])


def least_share(rows: np.ndarray | None) -> float:
    """The least share of these rows that is more than a few outliers."""
    return LEAST_SHARE if rows is None else float(np.clip(FEW / rows.shape[0], LEAST_SHARE, 0.1))
