"""The options of a picture."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from numbers import Integral
from typing import TYPE_CHECKING, Any, Literal, TypedDict

import numpy as np
from numpy.typing import ArrayLike

from femwalk.errors import InputError

if TYPE_CHECKING:
    from femwalk.view.hints import Axes

MODES = ("shells", "slices", "clip", "volume", "skin", "streamlines")
NOT_FOR_SHELLS = {"through", "normal", "limits"}
# A page of more pixels than this takes gigabytes, and is past what OpenGL draws.
LARGEST_PAGE = 10_000


class Options(TypedDict, total=False):
    """The keywords that every `plot`, `animate` and `turntable` takes; see docs/pictures.md."""

    log: bool
    limits: tuple[float, float] | Literal["shared"] | None
    cmap: str | None
    mode: str | None
    through: ArrayLike | None
    normal: str | ArrayLike | None
    camera: str | ArrayLike | None
    up: str | ArrayLike | None
    zoom: float
    axes: bool | None
    size: float | tuple[float, float] | None
    dpi: float
    columns: int | None
    title: str | None
    captions: Sequence[str] | None
    label: str | None
    axis_labels: Sequence[str] | None
    ax: "Axes | Sequence[Axes] | Sequence[Sequence[Axes]] | np.ndarray | None"
    colorbar: bool


@dataclass(frozen=True, eq=False)
class Style:
    """`Options` once checked. Directions are unit vectors, and `size` is a width and a height."""

    log: bool = False
    limits: Any = None
    cmap: str | None = None
    mode: str | None = None
    through: np.ndarray | None = None
    normal: np.ndarray | None = None
    camera: np.ndarray | None = None
    up: np.ndarray | None = None
    zoom: float = 1.0
    axes: bool | None = None
    size: np.ndarray | None = None
    dpi: float = 150
    columns: int | None = None
    title: str | None = None
    captions: Sequence[str] | None = None
    label: str | None = None
    axis_labels: Sequence[str] | None = None
    ax: Any = None
    colorbar: bool = True

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> "Style":
        """The style that a user's keywords ask for."""
        known = [each.name for each in fields(cls)]
        given = {name: value for name, value in options.items() if value is not None}
        for name, value in given.items():
            if name not in known:
                raise InputError(f"a picture has no option {name!r}. It has: {', '.join(known)}.")
            if name in ("normal", "camera", "up"):
                given[name] = direction(value, name)
            elif name in ("zoom", "dpi"):
                given[name] = float(_numbers(value, name, (1,), "a positive number", 0)[0])
            elif name in ("captions", "axis_labels"):
                if np.ndim(value) != 1:
                    raise InputError(f"{name} must be a list of texts; got {value!r}.")
                given[name] = [str(each) for each in value]
            elif name in ("title", "label"):
                given[name] = str(value)
        if "ax" in given and (paged := given.keys() & {"size", "dpi", "columns"}):
            raise InputError(
                f"{paged.pop()} is of femwalk's own page. With ax, set it on your figure."
            )
        if "colorbar" in given and "ax" not in given:
            raise InputError("colorbar goes with ax: femwalk's own page always has its key.")
        if "through" in given:
            given["through"] = _numbers(given["through"], "through", (3,), "a point x, y, z")
        if "size" in given:
            sides = _numbers(given["size"], "size", (1, 2), "a width, or two sides, in inches", 0)
            if (side := sides.max()) * given.get("dpi", cls.dpi) > LARGEST_PAGE:
                raise InputError(f"size is in inches; {side:g} is over {LARGEST_PAGE:,} pixels.")
            given["size"] = np.r_[sides, np.inf][:2]
        if "limits" in given and str(given["limits"]) != "shared":
            low, high = _numbers(given["limits"], "limits", (2,), "(low, high) or 'shared'")
            if not (0 if given.get("log") else -np.inf) < low < high:
                raise InputError(
                    f"limits must rise, and with log be positive; got {low:g}, {high:g}."
                )
            given["limits"] = (float(low), float(high))
        if given.get("mode", MODES[0]) not in MODES:
            raise InputError(f"unknown mode {given['mode']!r}. Use one of: {', '.join(MODES)}.")
        if given.get("mode") == "shells" and (given.get("log") or given.keys() & NOT_FOR_SHELLS):
            raise InputError("shells take no cut, log scale or limits. Use the mode 'slices'.")
        if given.get("mode") == "streamlines" and given.keys() & {"through", "normal"}:
            raise InputError("streamlines take no cut. Use the mode 'slices' or 'clip'.")
        columns = given.get("columns", 1)
        if not (isinstance(columns, Integral) and int(columns) > 0):
            raise InputError(f"columns must be a positive whole number; got {columns!r}.")
        return cls(**given)


def direction(given: Any, name: str) -> np.ndarray:
    """A unit vector, from three numbers or the name of an axis, such as "-z"."""
    if isinstance(given, str) and given.lstrip("+-") in ("x", "y", "z"):
        return np.eye(3)["xyz".index(given[-1])] * (-1 if given[0] == "-" else 1)
    vector = _numbers(given, name, (3,), "a direction, such as 'x', '-z' or (1, 1, 0)")
    if not vector.any():
        raise InputError(f"{name} must not be the zero vector.")
    return vector / np.linalg.norm(vector)


def _numbers(
    given: Any, name: str, counts: tuple[int, ...], wanted: str, above: float = -np.inf
) -> np.ndarray:
    try:
        values = np.array(given, float).reshape(-1)
    except (TypeError, ValueError):
        values = np.empty(0)
    if len(values) not in counts or not ((values > above) & (values < np.inf)).all():
        raise InputError(f"{name} must be {wanted}; got {given!r}.")
    return values
