"""Checks on the coordinates and numbers that users give."""

from numbers import Integral, Real
from typing import Any

import numpy as np

from femwalk.errors import InputError


def as_numbers(given: Any, name: str) -> np.ndarray:
    """A float copy of `given`, in which masked entries are NaN."""
    try:
        kind = np.asarray(given).dtype.kind
        if kind in "cmM":
            raise TypeError("they are complex" if kind == "c" else "count dates in a unit of time")
        if kind == "O" and hasattr(given, "to_numpy"):  # pandas, with its own missing value
            given = given.to_numpy(float, na_value=np.nan)
        if isinstance(given, np.ma.MaskedArray):
            given = np.ma.filled(given.astype(float), np.nan)
        return np.array(given, dtype=float, order="C")
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be real numbers in a regular array: {error}") from None


def as_points(given: Any, name: str, dim: int | None = None, *, finite: bool = True) -> np.ndarray:
    """`given` as rows `(m, dim)`. A flat list is one point, or in one dimension many."""
    points = as_numbers(given, name)
    shape = points.shape
    if points.ndim < 2:
        points = points.reshape((-1, 1) if dim in (1, None) else (1, -1))
    if points.ndim != 2 or points.shape[1] not in ((dim,) if dim else (1, 2, 3)):
        raise InputError(
            f"{name} must have {dim or '1, 2 or 3'} coordinate{'s' * (dim != 1)} for each point, "
            f"one point to a row; got shape {shape}."
        )
    if finite and not np.isfinite(points).all():
        row = int(np.isfinite(points).all(axis=1).argmin())
        raise InputError(f"{name} must be finite; row {row} is {show(points[row])}.")
    return points


def as_point(given: Any, name: str) -> np.ndarray:
    """`given` as one point with 1, 2 or 3 coordinates."""
    point = np.atleast_1d(as_numbers(given, name))
    if point.ndim != 1 or not 1 <= len(point) <= 3 or not np.isfinite(point).all():
        raise InputError(f"{name} must be 1, 2 or 3 finite coordinates; got {given!r}.")
    return point


def as_positive(given: Any, name: str, *, or_zero: bool = False) -> float:
    """`given` as a finite number above zero."""
    if isinstance(given, np.ndarray) and given.ndim == 0:
        given = given.item()
    value = float(given) if isinstance(given, Real) and not isinstance(given, bool) else np.nan
    if not (0 < value < np.inf or (or_zero and value == 0)):
        kind = "finite number that is not negative" if or_zero else "positive, finite number"
        raise InputError(f"{name} must be a {kind}; got {given!r}.")
    return value


def as_count(given: Any, name: str, most: float = np.inf) -> int:
    """`given` as a whole number from 1 to `most`."""
    if not isinstance(given, Integral) or isinstance(given, bool) or not 1 <= int(given) <= most:
        kind = "positive whole number" if most == np.inf else f"whole number from 1 to {most:,}"
        raise InputError(f"{name} must be a {kind}; got {given!r}.")
    return int(given)


def as_finite(given: Any, name: str) -> float:
    if not (isinstance(given, Real) and np.isfinite(float(given))):
        raise InputError(f"{name} must be a finite number; got {given!r}.")
    return float(given)


def call_on_points(function: Any, points: np.ndarray, name: str) -> np.ndarray:
    """One number for each point, from a user's function of `(m, D)` points."""
    values = as_numbers(function(points), f"the values of {name}")
    if values.shape not in ((), (len(points),), (len(points), 1)):
        raise InputError(
            f"{name} must return one value for each row of its {points.shape} argument; "
            f"it returned shape {values.shape}. The first coordinate is x[:, 0]."
        )
    return np.broadcast_to(values.reshape(-1), len(points))


def show(point: np.ndarray, digits: int = 9) -> str:
    """A point as messages print it."""
    return "(" + ", ".join(f"{value:.{digits}g}" for value in point) + ")"


def frozen(array: np.ndarray) -> np.ndarray:
    array.flags.writeable = False
    return array
