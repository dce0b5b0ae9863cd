"""Which values the two ends of a colour map stand for."""

from typing import NamedTuple

import numpy as np

# A field that dips less than this share of its peak below zero has noise there, not a sign.
SIGNED = 0.2
# A log scale spans at most this ratio, and ends this far above the deepest dip below zero.
DEEPEST, ABOVE_DIPS = 1e-5, 3.0


class Scale(NamedTuple):
    """From `low` to `high`. A `signed` one has zero in its middle."""

    low: float = 0.0
    high: float = 1.0
    log: bool = False

    @classmethod
    def fitting(cls, values: np.ndarray, levelled: bool, log: bool) -> "Scale":
        """A scale for `values`. Unless they are `levelled`, as temperatures are, it has zero."""
        finite = values[np.isfinite(values)]
        low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 0.0)
        if log and high > 0:
            least = float(finite[finite > 0].min())
            return cls(min(max(least, DEEPEST * high, -ABOVE_DIPS * low), high / 10), high, True)
        if levelled and 0 < low < high * (1 - 1e-4):
            return cls(low, high)
        low, high = min(low, 0), max(high, 0)
        if -low > SIGNED * high:
            return cls(-max(high, -low), max(high, -low))
        return cls(0.0, high or 1.0)

    @property
    def signed(self) -> bool:
        """Whether it reaches equally far to both sides of zero."""
        return self.low == -self.high

    @property
    def text(self) -> str:
        """The %-format with which ticks along it can be told apart."""
        size = max(abs(self.low), abs(self.high))
        digits = 3 + int(np.log10(size / (self.high - self.low)))
        return f"%.{max(digits, 5 * (1e3 <= size < 1e5))}g"

    def tones(self, values: np.ndarray) -> np.ndarray:
        """Each value's place on the colour map, from 0 to 1; NaN if it is not finite."""
        low, high = self.low, self.high
        held = np.where(np.isfinite(values), np.clip(values, low, high), np.nan)
        return np.log(held / low) / np.log(high / low) if self.log else (held - low) / (high - low)
