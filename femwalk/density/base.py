"""What a density is, and how densities combine."""

from collections.abc import Callable, Mapping
from functools import wraps
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from femwalk.checks import as_numbers, as_points
from femwalk.density.gridded import gridded
from femwalk.errors import InputError
from femwalk.fem.expressions.applied import combined
from femwalk.fem.expressions.base import Constant, Expression, Function
from femwalk.fem.expressions.composite import ByRegion
from femwalk.fem.expressions.tabulated import NOISE, Interpolant, array_of
from femwalk.fem.fields.field import Field, field_of
from femwalk.fem.fields.function import GridFunction
from femwalk.fem.space.space import CellSpace, Space
from femwalk.formats.crs import describe_crs
from femwalk.formats.labelled import is_labelled, labelled_pixels
from femwalk.front import inner_of, unwrap
from femwalk.geometry.domain import Domain
from femwalk.geometry.exact import Geometry
from femwalk.geometry.frame import is_one_point, plain_points
from femwalk.geometry.mesh.groups import is_name
from femwalk.geometry.mesh.mesh import Mesh, location_of
from femwalk.operators import Arithmetic

# NumPy's functions that work value by value, and are no ufuncs: on all their arguments, …
POINTWISE = {np.where, np.clip, np.round, np.around, np.isclose, np.sinc}
# … or on the first, which they look up in the others.
LOOKUPS = {np.interp, np.digitize, np.isin}


class Density(Arithmetic):
    """The base of the densities.

    Make one with `Samples`, `Gaussians`, `Curves`, `Points`, `Raster`, `Region` or `Varying`.
    They take + − * / ** and NumPy's functions, with each other, fields, numbers and functions of
    points. A negative value is refused only where a density is needed.

    Examples
    --------
    >>> density = 1 + 4 * fw.Region(fw.Domain.box([0], [1]))
    >>> density([[0.5], [2]]).tolist()
    [5.0, 1.0]
    """

    def __init__(self, expression: Expression) -> None:
        self._expression = expression

    @property
    def _inner(self) -> Expression:
        return self._expression

    def on(self, mesh: Mesh) -> Field:
        """The density on a mesh, with the same integral.

        Parameters
        ----------
        mesh : Mesh
            The mesh to put it on.

        Returns
        -------
        Field
            Its values are `(nodes,)`, or `(cells,)` if the density has jumps.

        Examples
        --------
        >>> mesh = fw.Domain.box([0], [1]).mesh(0.25)
        >>> fw.Region(fw.Domain.box([0], [0.5]), 3).on(mesh).values.round(6).tolist()
        [3.0, 3.0, 0.0, 0.0]
        """
        if not isinstance(mesh, Mesh):
            raise InputError(f"on() needs a Mesh, like domain.mesh(); got {type(mesh).__name__}.")
        return field_of(tabulated(self._inner.bind(Space(mesh)), Space(mesh), True))

    def __call__(self, points: ArrayLike) -> np.ndarray:
        """The values at points, in open space.

        Samples and curves are then spread as if there were no walls. What needs a mesh, such as a
        dict by region, is called as `density.on(mesh)(points)`.

        Parameters
        ----------
        points : (m, D) array, or one point (D,)
            Where to take the values.

        Returns
        -------
        (m,) array, or a float for one point
            It is NaN where a raster has no value.

        Examples
        --------
        >>> fw.Gaussians([[0]], 1)([[0], [1]]).round(4).tolist()
        [0.3989, 0.242]
        """
        rows, frame = plain_points(points, "points")
        width = next((n for part in self._inner.parts() if (n := part.coordinates)), None)
        rows = rows[:, :2] if frame.crs and width != 3 else rows
        width = width if np.ndim(rows) < 2 else None
        values = self._inner.called(rows := as_points(rows, "points", width, finite=False), frame)
        return values[0] if is_one_point(points) and len(rows) == 1 else values

    def __array_ufunc__(self, function: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if method != "__call__" or options or function.signature or function.nout != 1:
            return NotImplemented
        return self._applied(function, *inputs)

    def __array_function__(self, function: Any, types: Any, given: Any, options: Any) -> Any:
        if function in LOOKUPS:
            if not given or any(
                isinstance(each, Density) for each in (*given[1:], *options.values())
            ):
                raise TypeError(
                    f"np.{function.__name__} takes a density as its first argument alone."
                )
            look_up = wraps(function)(lambda values: function(values, *given[1:], **options))
            return self._applied(look_up, given[0])
        if function is np.select:
            return _selected(*given, **options)
        if function in POINTWISE and (function is not np.where or len(given) == 3):
            return self._pointwise(function, dict(enumerate(given)) | options)
        try:  # NumPy has no public way to go on as if this method were not here.
            return function._implementation(*given, **options)  # noqa: SLF001
        except (TypeError, InputError) as error:
            raise TypeError(
                f"np.{function.__name__} does not work on a density. Give it an array, such as "
                "density.on(mesh).values."
            ) from error

    if not TYPE_CHECKING:  # or every name would pass for an attribute

        def __getattr__(self, name: str) -> Any:
            if name.startswith("_") or not hasattr(Field, name):
                return object.__getattribute__(self, name)
            raise AttributeError(
                f"a density has no {name} until it is on a mesh: density.on(mesh).{name}"
            )

    def _pointwise(self, function: Any, given: dict[int | str, Any]) -> "Density":
        """Arguments, by place or name, are operands as in a sum; plain numbers stay as they are."""
        keys = [key for key, each in given.items() if not isinstance(each, Real | None)]

        @wraps(function)
        def of_values(*values: Any) -> Any:
            own = given | dict(zip(keys, values, strict=True))
            named = {key: each for key, each in own.items() if isinstance(key, str)}
            return function(*(each for key, each in own.items() if key not in named), **named)

        return self._applied(of_values, *(given[key] for key in keys))

    def _applied(self, function: Any, *operands: Any) -> "Density":
        if function is np.true_divide and isinstance(operands[1], Real):
            if operands[1] == 0:
                raise InputError("a density can only be divided by a nonzero number; got 0.")
            return self._applied(np.multiply, operands[0], 1 / float(operands[1]))
        return Density(combined(function, list(map(as_expression, operands))))


def _selected(condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    """`np.select`, with its names, as one `np.where` inside another."""
    for mask, choice in reversed(list(zip(condlist, choicelist, strict=True))):
        default = np.where(mask, choice, default)
    return default


DensityLike = Density | Field | float | Callable[[np.ndarray], Any] | Mapping[Any, Any] | ArrayLike


def as_expression(given: DensityLike) -> Expression:
    """What a density, number, function, array, `Field` or dict by region stands for."""
    if isinstance(given, Density):
        return unwrap(given)
    if (function := inner_of(given, GridFunction)) is not None:
        return Interpolant(function)
    if is_labelled(given) and np.ndim(given) > 1:  # type: ignore[arg-type]
        pixels = labelled_pixels(given, True)
        return gridded(pixels._replace(crs=pixels.crs and describe_crs(pixels.crs).name))
    if isinstance(given, Mapping):
        return ByRegion(list(map(_as_key, given)), list(map(as_expression, given.values())))
    if callable(given) and not isinstance(given, np.ndarray):
        return Function(given)
    if isinstance(given, str) or not (isinstance(given, Real) or hasattr(given, "__len__")):
        raise InputError(
            "a density is a number, a function of points, an array of node values, a Field or a "
            f"Density such as Samples(points) or Region(domain, value); got {given!r}."
        )
    values = as_numbers(given, "a density's values")
    return array_of(values, location_of(given)) if values.ndim else Constant(float(values))


def _as_key(given: Any) -> str | Geometry:
    if isinstance(given, Domain):
        return unwrap(given).as_zone()
    if not is_name(given):
        raise InputError(
            f"the keys of a dict of values are Domains or the names of regions; got {given!r}. "
            "Name a rule or a list of regions first, with with_regions."
        )
    return str(given)


def tabulated(bound: Expression, space: Space, signed: bool = False) -> GridFunction:
    """The function with the loads of `bound`: on `space`, or in its cells if `bound` has jumps.

    If it may be `signed` and is so, it is no density, but a plain field.
    """
    if any(part.jumps for part in bound.parts()):
        space = CellSpace(space.front)
    seen = bound.project(space.mesh, signed=True) if signed else None
    if seen and seen.smallest < -NOISE * seen.largest:
        return GridFunction(space, space.load(bound, "the density", True) / space.weights)
    values = space.load(bound, "the density") / space.weights
    return GridFunction(space, values, "density", fades=bound.fades_on(space.mesh))
