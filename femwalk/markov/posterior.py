"""Backward probabilities: where a walker came from."""

import numpy as np
from numpy.typing import ArrayLike

from femwalk.checks import as_numbers
from femwalk.errors import InputError, warn

# A value within this many times its error is taken as zero: a ratio of such values is noise.
MARGIN = 100


def as_prior(given: ArrayLike | None, count: int) -> np.ndarray:
    """Chances for `count` starts that sum to 1; by default equal."""
    if not count:
        raise InputError("there are no starts: the list is empty.")
    prior = np.ones(count) if given is None else as_numbers(given, "prior")
    if prior.shape != (count,) or not ((prior >= 0) & (prior < np.inf)).all() or not prior.any():
        raise InputError(
            f"prior must be {count:,} finite numbers, one for each start, none negative and not "
            "all zero."
        )
    return prior / prior.sum()


def backward(kernel: np.ndarray, errors: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """Bayes' rule on `kernel` `(starts, m)`, whose rows are good to within `errors`."""
    joint = np.maximum(kernel, 0) * prior[:, None]
    totals = joint.sum(axis=0)
    lost = totals <= MARGIN * (errors @ prior)
    if lost.any():
        warn(
            f"no start reaches {lost.sum():,} of the {len(lost):,} points, the first in row "
            f"{lost.argmax()}, so they get the prior. They are cut off, or t is too short."
        )
    return np.where(lost, prior[:, None], joint / np.where(lost, 1, totals))
