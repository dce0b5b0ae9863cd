"""Where a field grows by itself, an error in a small part of it grows with that part.

The thin edge of an invasion decides where its front will be. So there, a step's error is relative
to the part itself, and not to the field's peak.
"""

from collections.abc import Callable

import numpy as np

# Such errors add up and never fade: a run of so many e-folds is held to the part's own size.
FOLDS = 40.0
# No part counts as less than this share of the peak, or is asked for errors below the second.
SMALLEST, ROUNDING = 1e-5, 1e-11
# Growth is foreseen at these shares of the rest of the run.
AHEAD = (np.arange(8) + 0.5) / 8

# At each unknown, the mean over some times of the rate at which a change to a state would grow.
Growth = Callable[[np.ndarray, np.ndarray], np.ndarray]


class Seeds:
    """The parts that have a `growth`, in a run from `start` to `end` that is to meet `tol`."""

    def __init__(self, growth: Growth, start: float, end: float, tol: float) -> None:
        self._growth, self._start, self._end = growth, start, end
        self._smallest, self._rates = max(SMALLEST, ROUNDING / tol), np.zeros(1)

    def look(self, t: float, u: np.ndarray) -> None:
        """Find how fast the state `u` grows from now on."""
        self._rates = self._growth(t + (self._end - t) * AHEAD, u)

    def scales(
        self, t: float, step: float, u: np.ndarray, changes: np.ndarray, peak: float
    ) -> np.ndarray | float:
        """What the errors of a step that makes these `changes` are relative to."""
        if not self._rates.any():
            return peak
        rates = np.maximum(self._rates, 1e-100)
        # The level that a part grows away from need not be zero, and its pace tells how far it is.
        sizes = np.minimum(
            np.maximum(abs(u), abs(u + changes[-1])), abs(changes).max(axis=0) / (rates * step)
        )
        least = np.maximum(np.exp(-rates * (self._end - t)), self._smallest)
        folds = np.maximum(rates * (self._end - self._start), 1)
        return np.minimum(np.maximum(sizes * FOLDS / folds, least * peak), peak)
