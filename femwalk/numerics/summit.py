"""The peak of a log density of a few parameters, by Newton's method on finite differences."""

from collections.abc import Callable
from itertools import combinations
from typing import NamedTuple

import numpy as np

ROUNDS, HALVINGS = 40, 8
LONGEST_STEP = 1.5
# Differences span this share of a standard deviation, within these limits.
SPAN, NARROWEST, WIDEST = 0.3, 0.005, 0.2
# A step of less than so many standard deviations, and less than this length, is the last.
NEAR, SHORT = 0.5, 0.15
# No direction counts as flatter than this.
FLATTEST = 1e-2

# The log density at a place, which may be −∞, and a vector that goes with it, from a guess at that.
Objective = Callable[[np.ndarray, np.ndarray | None], tuple[float, np.ndarray]]


class Summit(NamedTuple):
    """The `place` of the peak, and a `root` of the covariance there: one column for each direction.

    Row i of `slopes` is the change in the objective's vector along parameter i. Parameters that are
    `held` at a bound have no variance.
    """

    place: np.ndarray
    root: np.ndarray
    slopes: np.ndarray
    held: np.ndarray
    reached: bool


def summit(
    objective: Objective,
    start: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    like: Summit | None = None,
) -> Summit:
    """The peak between `low` and `high`, whose neighbourhood is looked at beyond them too.

    The way there is quicker if it is `like` that of another objective, and starts from that.
    """
    place, spans = (
        np.clip(like.place if like else start, low, high),
        np.full(len(start), WIDEST / 4),
    )
    (value, vector), ties = objective(place, None), None
    if like and like.reached and not like.held.any():
        curvature = np.linalg.inv(like.root @ like.root.T)
        ties, spans = curvature / _products(curvature.diagonal()), _spans(curvature)
    found = Summit(
        place, np.zeros((len(place), 0)), np.zeros((len(place), len(vector))), low > high, False
    )
    for _ in range(ROUNDS):
        gradient, bends, slopes = _along(objective, place, value, vector, spans)
        if not np.isfinite(bends).all():
            break
        held = np.where(gradient > 0, place >= high, place <= low)
        if ties is not None and bends.min() > 0:
            root = _root(curvature := ties * _products(bends), held)
        if ties is None or bends.min() <= 0 or np.linalg.norm(gradient @ root) < NEAR:
            curvature = _across(objective, place, value, vector, spans, bends, slopes)
            if not np.isfinite(curvature).all():
                break
            root, ties = _root(curvature, held), None
        distance, step = np.linalg.norm(gradient @ root), root @ (gradient @ root)
        found = Summit(place, root, slopes, held, bool(distance < NEAR))
        if distance < NEAR and np.abs(step).max() < SHORT:
            return found._replace(place=np.clip(place + step, low, high))
        spans, step = _spans(curvature), step / max(1, np.abs(step).max() / LONGEST_STEP)
        for share in 0.5 ** np.arange(HALVINGS):
            trial = np.clip(place + share * step, low, high)
            if (better := objective(trial, vector))[0] > value:
                break
            ties = None
        else:
            break
        if distance < NEAR / 10:  # on a plain, where it matters little
            break
        place, (value, vector) = trial, better
    return found


def _products(squares: np.ndarray) -> np.ndarray:
    return np.sqrt(np.outer(squares, squares))


def _spans(curvature: np.ndarray) -> np.ndarray:
    return np.clip(SPAN / np.sqrt(np.abs(curvature.diagonal()) + 1), NARROWEST, WIDEST)


def _root(curvature: np.ndarray, held: np.ndarray) -> np.ndarray:
    """That of the covariance. A valley counts as a ridge, so that steps still lead up."""
    sizes, axes = np.linalg.eigh(curvature[~held][:, ~held])
    root = np.zeros((len(held), len(sizes)))
    root[~held] = axes / np.sqrt(np.maximum(np.abs(sizes), FLATTEST))
    return root


def _along(
    objective: Objective, place: np.ndarray, value: float, vector: np.ndarray, spans: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The gradient, minus the Hessian's diagonal, and the slopes of the vector."""
    gradient, bends, slopes = [], [], []
    for span, step in zip(spans, np.diag(spans), strict=True):
        up, ahead = objective(place + step, vector)
        down, behind = objective(place - step, 2 * vector - ahead if up > -np.inf else vector)
        gradient.append((up - down) / (2 * span))
        slopes.append((ahead - behind) / (2 * span))
        bends.append((2 * value - up - down) / span**2)
    return np.array(gradient), np.array(bends), np.array(slopes)


def _across(
    objective: Objective,
    place: np.ndarray,
    value: float,
    vector: np.ndarray,
    spans: np.ndarray,
    bends: np.ndarray,
    slopes: np.ndarray,
) -> np.ndarray:
    """Minus the whole Hessian."""
    steps, falls = np.diag(spans), np.diag(bends * spans**2)
    for i, j in combinations(range(len(place)), 2):
        moves = (sign * (steps[i] + steps[j]) for sign in (1, -1))
        both = sum(objective(place + move, vector + move @ slopes)[0] for move in moves)
        falls[i, j] = falls[j, i] = (2 * value - both - falls[i, i] - falls[j, j]) / 2
    return falls / np.outer(spans, spans)
