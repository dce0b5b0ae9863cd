"""Vectors and tensors, as an expression for each of their parts."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from femwalk.checks import as_numbers, show
from femwalk.density.base import Density, DensityLike, as_expression
from femwalk.errors import InputError
from femwalk.fem.expressions.base import Constant, Expression, Function
from femwalk.fem.expressions.changing import Changing
from femwalk.fem.expressions.composite import ByRegion
from femwalk.fem.fields.field import Field

# A tensor may be unsymmetric by this share of itself, as from rounding.
SKEW = 1e-6

Parts = tuple[Expression, ...]
# A velocity: a vector, what gives vectors, or a density for each axis.
# A checker takes a mixed list for one of objects, so its items are left open.
Drift = DensityLike | list[Any] | tuple[DensityLike, ...]


class _Once:
    """A user's function of points, which is not called again for each part of what it gives."""

    def __init__(self, function: Callable[[np.ndarray], Any], check: Callable[..., Any]) -> None:
        self._function, self._check, self._last = function, check, (np.empty(0), np.empty(0))

    def part(self, number: int, points: np.ndarray) -> np.ndarray:
        known, values = self._last
        if not np.array_equal(known, points):
            known, values = points.copy(), self._check(self._function(points.copy()), points)
            self._last = known, values
        return values[..., number]

    def parts(self, count: int) -> Parts:
        return tuple(Function(partial(self.part, number)) for number in range(count))


def _by_region(given: Mapping[Any, Any], parts: Sequence[Parts]) -> Parts:
    whole = as_expression(dict.fromkeys(given, 0.0))
    assert isinstance(whole, ByRegion)
    return tuple(whole.with_terms(terms) for terms in zip(*parts, strict=True))


def as_drift(given: Any, width: int) -> Parts | None:
    """The parts of a velocity; None if there is none."""
    parts = () if given is None else _vector(given, width)
    return None if all(isinstance(p, Constant) and p.value == 0 for p in parts) else parts


def _vector(given: Any, width: int) -> Parts:
    if isinstance(given, Mapping):
        return _by_region(given, [_vector(each, width) for each in given.values()])
    if isinstance(given, Field) and given.axes:
        if len(given.axes) > 1 or given.axes == ("time",):
            raise InputError(f"a drift is one vector field, but this is {given!r}. Index it.")
        flat = len(given.values) > width and not given.values[width:].any()
        given = list(given)[: width if flat else None]
    if isinstance(given, Density) or (callable(given) and not isinstance(given, Field)):
        expression = as_expression(given)
        if isinstance(expression, Changing):
            return tuple(replace(expression, axis=axis, width=width) for axis in range(width))
        if isinstance(expression, Function):
            return _Once(expression.function, partial(_vectors, width)).parts(width)
    if isinstance(given, np.ndarray) and given.ndim == 2 and given.shape[1] == width:
        given = list(given.T)
    if isinstance(given, np.ndarray) and given.ndim == 1 and width == 1 < len(given):
        given = [given]
    listed = (
        hasattr(given, "__len__") and not isinstance(given, str) and getattr(given, "ndim", 1) > 0
    )
    parts = (
        list(given) if listed else [0.0] * width if np.isscalar(given) and not given else [given]
    )
    if len(parts) != width or isinstance(given, str):
        raise InputError(
            f"a drift has {width} part{'s' * (width > 1)} here: give a vector, a function that "
            f"gives (m, {width}), a vector Field, or a density for each axis; got {given!r}."
        )
    return tuple(map(as_expression, parts))


def _vectors(width: int, given: Any, points: np.ndarray) -> np.ndarray:
    values = as_numbers(given, "the drift's values")
    values = values.reshape(-1, 1) if width == 1 else values
    if values.shape not in ((width,), (1, width), points.shape):
        raise InputError(
            f"the drift must give a row for each row of its {points.shape} argument; it gave shape "
            f"{values.shape}. np.c_[east, north] joins columns."
        )
    return np.broadcast_to(values, points.shape)


def as_tensor(given: Any, name: str, probes: Callable[[], np.ndarray]) -> tuple[Any, Parts | None]:
    """A coefficient's size, and if it is a tensor its entries over that, whose determinant is 1.

    A function is tried at some `probes` to tell which it is.
    """
    if isinstance(given, Mapping):
        sizes, shapes = zip(
            *(as_tensor(each, name, probes) for each in given.values()), strict=True
        )
        if not any(shapes):
            return as_expression(given), None
        even = _constants(np.eye(probes().shape[1]))
        parts = [(size, *(shape or even)) for size, shape in zip(sizes, shapes, strict=True)]
        size, *entries = _by_region(given, parts)
    elif isinstance(given, list | tuple | np.ndarray) and as_numbers(given, name).ndim == 2:
        size, *entries = _constants(_split(name, [given], probes()[:1])[0])
    elif isinstance(whole := as_expression(given), Function) and _gives_tensors(whole, probes):
        once = _Once(whole.function, partial(_split, name))
        size, *entries = once.parts(1 + probes().shape[1] ** 2)
    else:
        return whole, None
    return size, tuple(entries)


def _constants(values: np.ndarray) -> Parts:
    return tuple(map(Constant, values.ravel().tolist()))


def _gives_tensors(given: Function, probes: Callable[[], np.ndarray]) -> bool:
    try:
        with np.errstate(all="ignore"):
            return np.ndim(given.function(probes().copy())) == 3
    except (TypeError, ValueError, IndexError):  # which is raised again where it is used
        return False


def _split(name: str, given: Any, points: np.ndarray) -> np.ndarray:
    """For each of some matrices, its size and then its entries over that."""
    matrices, width = as_numbers(given, f"the {name}"), points.shape[1]
    if matrices.shape != (len(points), width, width):
        raise InputError(
            f"as a tensor, the {name} is a {width} × {width} matrix here, or one for each point; "
            f"got shape {matrices.shape[len(matrices) == 1 :]}."
        )
    skew = np.abs(matrices - matrices.swapaxes(1, 2)).max(axis=(1, 2))
    good = skew <= SKEW * np.abs(matrices).max(axis=(1, 2))
    matrices = np.where(good[:, None, None], matrices + matrices.swapaxes(1, 2), 0) / 2
    roots = np.linalg.eigvalsh(np.nan_to_num(matrices, posinf=0, neginf=0))
    if (bad := roots[:, 0] <= 0).any():
        place = f" at {show(points[bad.argmax()])}" * (len(points) > 1)
        raise InputError(f"the {name} must be symmetric and positive definite, but is not{place}.")
    sizes = np.exp(np.log(roots).mean(axis=1, keepdims=True))
    return np.hstack([sizes, matrices.reshape(len(sizes), -1) / sizes])
