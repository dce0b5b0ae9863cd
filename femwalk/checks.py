"""Checks on the coordinates and numbers that users give."""

import inspect
import re
from numbers import Integral, Real
from typing import Any

import numpy as np

from femwalk.errors import InputError, warn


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
    shape, columns = points.shape, [str(each) for each in getattr(given, "columns", [])[:2]]
    if re.fullmatch(r"(?i)y x|lat\w* l(on|ng)\w*|north(ing)? east(ing)?", " ".join(columns)):
        warn(f"{name}: columns are taken in their order, so {columns[0]} is the first coordinate.")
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


def as_random(seed: Any) -> np.random.Generator:
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise InputError(f"seed must be a whole number, not negative; got {seed!r}.") from None


def as_finite(given: Any, name: str) -> float:
    if not (isinstance(given, Real) and np.isfinite(float(given))):
        raise InputError(f"{name} must be a finite number; got {given!r}.")
    return float(given)


def call_on_points(function: Any, points: np.ndarray, name: str) -> np.ndarray:
    """One number for each point, from a user's function of `(m, D)` points."""
    try:
        given = function(points)
    except TypeError:
        if len(needed := _parameters(function)) < 2 and _parameters(function, required=False):
            raise  # it can take the points, so the fault is its own
        raise InputError(
            f"{name} takes ({', '.join(needed)}), but is given one argument: the points, (m, D). "
            "It cannot depend on time."
        ) from None
    values = as_numbers(given, f"the values of {name}")
    if values.shape not in ((), (len(points),), (len(points), 1)):
        raise InputError(
            f"{name} must return one value for each row of its {points.shape} argument; "
            f"it returned shape {values.shape}. The first coordinate is x[:, 0]."
        )
    return np.broadcast_to(values.reshape(-1), len(points))


def _parameters(function: Any, required: bool = True) -> list[str]:
    """The names of a function's parameters: all, or those that are `required`."""
    try:
        found = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return ["points"]
    needed = [p for p in found if p.default is p.empty and "VAR" not in p.kind.name]
    return [each.name for each in (needed if required else found)]


def check_not_of_time(function: Any, name: str) -> None:
    """Warn of a function of points that was surely meant to be one of time."""
    if _parameters(function) in (["t"], ["time"]):
        warn(f"{name} is given positions, and never the time, though its argument is so named.")


class ByName(dict[str, Any]):
    """Values by the name of a wall or a region, which may be given as a number."""

    def __getitem__(self, name: Any) -> Any:
        return super().__getitem__(str(name))

    def __contains__(self, name: Any) -> bool:
        return super().__contains__(str(name))

    def get(self, name: Any, default: Any = None) -> Any:
        return super().get(str(name), default)


def show(point: np.ndarray, digits: int = 9) -> str:
    """A point as messages print it."""
    return "(" + ", ".join(f"{value:.{digits}g}" for value in point) + ")"


def frozen(array: np.ndarray) -> np.ndarray:
    array.flags.writeable = False
    return array


def percent(share: float) -> str:
    """A share in per cent, to two digits."""
    return np.format_float_positional(100 * share, 2, fractional=False, trim="-") + "%"
