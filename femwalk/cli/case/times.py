"""The times that are asked for, and more between them for curves."""

import numpy as np

from femwalk.cli.case.entries import Entry
from femwalk.errors import InputError, note

WANTED = "times that are not negative, 'steady', or an even range 'FIRST:LAST:STEP'"
# Each time is a file in the result.
MOST_TIMES = 10_000
# Curves get this many even steps, which a film's frames divide, …
CURVE_STEPS = 108
# … and no more times than hold so many values, or than a chart can show.
CURVE_VALUES, CURVE_TIMES = 1e7, 600
# Sums of times are rounded to these digits, so that 3 × 0.1 is the 0.3 of a record.
DIGITS = 13


def rounded(times: np.ndarray) -> np.ndarray:
    return np.char.mod(f"%.{DIGITS}g", times).astype(float)


def read_times(entry: Entry | None) -> np.ndarray:
    """The times, ascending; by default the steady state."""
    if entry is None:
        return np.array([np.inf])
    return np.unique(np.concatenate([_times(part) for part in entry.parts()]))


def _times(entry: Entry) -> np.ndarray:
    text = str(entry.value).strip()
    try:
        numbers = np.array(("inf" if text == "steady" else text).split(":"), float)
    except ValueError:
        raise entry.fault(WANTED) from None
    if len(numbers) not in (1, 3) or not (numbers >= 0).all():
        raise entry.fault(WANTED)
    if len(numbers) == 1:
        return numbers
    first, last, step = numbers.tolist()
    if not (first < last < np.inf and 0 < step <= last - first):
        raise entry.fault("a range FIRST:LAST:STEP that rises by at least one step")
    if (steps := (last - first) / step) > MOST_TIMES:
        raise InputError(f"{entry.place}: {text} is over {MOST_TIMES:,} times. Take a longer step.")
    return rounded(np.r_[np.minimum(first + step * np.arange(np.ceil(steps)), last), last])


def curve_times(
    asked: np.ndarray, corners: np.ndarray, nodes: int
) -> tuple[np.ndarray, np.ndarray]:
    """The times to solve for, and those of them that are evenly spaced.

    Curves that missed the `corners` of a record would show a false beat, so they have all or none.
    """
    last, most = asked[np.isfinite(asked)].max(initial=0), min(CURVE_VALUES // nodes, CURVE_TIMES)
    corners = corners[(corners > 0) & (corners < last)]
    if not last:
        return asked, asked[:0]
    if (steps := int(min(CURVE_STEPS, most - len(corners)))) < 2:
        note("the curves have only the times that were asked for, as more would be costly")
        return asked, asked[:0]
    even = rounded(np.linspace(0, last, steps + 1))
    more = np.union1d(even, rounded(corners))
    return np.union1d(asked, np.setdiff1d(more, rounded(asked))), even
