"""Which values the two ends of a colour map stand for."""

from typing import NamedTuple

import numpy as np

# A field that dips less than this share of its peak below zero is mainly of one sign, …
SIGNED = 0.2
# … and a dip of less than this share would not show.
UNSEEN = 0.01
# A field that varies by less than this share of its size is constant.
FLAT = 1e-4
# A log scale spans at most this ratio, and ends this far above the deepest dip below zero.
DEEPEST, ABOVE_DIPS = 1e-5, 3.0


# Above the ceiling of a singular field lies this share of the integral of its square root. A share
# of the volume would cut off a narrow plume, and one of the integral itself too little of a well.
ABOVE_CEILING = 0.02
# A peak that is less than this many times the ceiling is no singularity.
SPIKE = 1.5
# So many values may be of any size, as at a well's own node, but no more than this share of all.
WILD, MOST_WILD = 8, 0.005


def ceiling(values: np.ndarray, volumes: np.ndarray) -> float:
    """The greatest size of `values`, without any spike that has next to none of the `volumes`."""
    sizes = np.abs(np.where(np.isfinite(values), values, 0))
    order = np.argsort(-sizes)
    tame = np.minimum(sizes[order], sizes[order[min(WILD, int(MOST_WILD * len(sizes)))]])
    held = np.cumsum(np.sqrt(tame) * volumes[order])
    level = tame[np.searchsorted(held, ABOVE_CEILING * held[-1])]
    return float(level if 0 < SPIKE * level < sizes.max() else sizes.max())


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
        if min(high, -low) > SIGNED * max(high, -low):
            return cls(-max(high, -low), max(high, -low))
        if levelled and high - low > FLAT * max(high, -low):
            return cls(low, high)
        if -low > max(high, 0):
            return cls(low, -low)
        return cls(low if -low > UNSEEN * high else 0.0, high or 1.0)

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

    @property
    def log_steps(self) -> tuple[float, ...]:
        """The multiples of each power of ten that get a number, so that there are a few."""
        ratio = self.high / self.low
        return (1.0,) if ratio > 300 else (1, 2, 5) if ratio > 8 else tuple(range(1, 10))

    def tones(self, values: np.ndarray) -> np.ndarray:
        """Each value's place on the colour map, from 0 to 1; NaN if it is not finite."""
        low, high = self.low, self.high
        held = np.where(np.isfinite(values), np.clip(values, low, high), np.nan)
        return np.log(held / low) / np.log(high / low) if self.log else (held - low) / (high - low)
