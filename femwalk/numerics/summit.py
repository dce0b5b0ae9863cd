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

# The log density, which may be −∞, and a vector that goes with it.
Objective = Callable[[np.ndarray], tuple[float, np.ndarray]]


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


def summit(objective: Objective, start: np.ndarray, low: np.ndarray, high: np.ndarray) -> Summit:
    """The peak between `low` and `high`, whose neighbourhood is looked at beyond them too."""
    place, spans = np.clip(start, low, high), np.full(len(start), WIDEST / 4)
    value, vector = objective(place)
    found = Summit(
        place, np.zeros((len(place), 0)), np.zeros((len(place), len(vector))), low > high, False
    )
    for _ in range(ROUNDS):
        gradient, curvature, slopes = _stencil(objective, place, value, spans)
        if not np.isfinite(curvature).all():
            break
        held = np.where(gradient > 0, place >= high, place <= low)
        sizes, axes = np.linalg.eigh(curvature[~held][:, ~held])
        root = np.zeros((len(place), len(sizes)))
        root[~held] = axes / np.sqrt(np.maximum(np.abs(sizes), FLATTEST))
        distance, step = np.linalg.norm(gradient @ root), root @ (gradient @ root)
        found = Summit(place, root, slopes, held, bool(distance < NEAR))
        if distance < NEAR and np.abs(step).max() < SHORT:
            return found._replace(place=np.clip(place + step, low, high))
        spans = np.clip(SPAN / np.sqrt(np.abs(curvature.diagonal()) + 1), NARROWEST, WIDEST)
        step /= max(1, np.abs(step).max() / LONGEST_STEP)
        for share in 0.5 ** np.arange(HALVINGS):
            trial = np.clip(place + share * step, low, high)
            if (better := objective(trial)[0]) > value:
                break
        else:
            break
        if distance < NEAR / 10:  # on a plain, where it matters little
            break
        place, value = trial, better
    return found


def _stencil(
    objective: Objective, place: np.ndarray, value: float, spans: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The gradient, minus the Hessian, and the slopes of the vector."""
    steps, gradient, slopes = np.diag(spans), [], []
    bends = np.zeros(steps.shape)
    for axis, step in enumerate(steps):
        (up, ahead), (down, behind) = objective(place + step), objective(place - step)
        gradient.append((up - down) / (2 * spans[axis]))
        slopes.append((ahead - behind) / (2 * spans[axis]))
        bends[axis, axis] = 2 * value - up - down
    for i, j in combinations(range(len(place)), 2) if np.isfinite(bends).all() else ():
        both = sum(objective(place + sign * (steps[i] + steps[j]))[0] for sign in (1, -1))
        bends[i, j] = bends[j, i] = (2 * value - both - bends[i, i] - bends[j, j]) / 2
    return np.array(gradient), bends / np.outer(spans, spans), np.array(slopes)
