"""What a density is, and how densities combine."""

from collections.abc import Callable, Mapping
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from femwalk.checks import as_numbers
from femwalk.errors import InputError
from femwalk.fem.expressions.base import Constant, Expression, Function
from femwalk.fem.expressions.composite import ByRegion, Product, Sum
from femwalk.fem.expressions.tabulated import Interpolant, array_of
from femwalk.fem.fields.field import Field, field_of
from femwalk.fem.fields.function import GridFunction
from femwalk.fem.space.space import CellSpace, Space
from femwalk.front import unwrap
from femwalk.geometry.domain import Domain
from femwalk.geometry.exact import Geometry
from femwalk.geometry.mesh.groups import is_name
from femwalk.geometry.mesh.mesh import Mesh, location_of


class Density:
    """The base of the densities. They add and multiply, with each other, numbers and functions."""

    __array_ufunc__ = None  # so that NumPy leaves `array * density` to us

    def __init__(self, expression: Expression) -> None:
        self._expression = expression

    @property
    def _inner(self) -> Expression:
        return self._expression

    def on(self, mesh: Mesh) -> Field:
        """The density on `mesh`, with the same integral: at nodes, or in cells if it has jumps."""
        if not isinstance(mesh, Mesh):
            raise InputError(f"on() needs a Mesh, like domain.mesh(); got {type(mesh).__name__}.")
        return field_of(tabulated(self._inner.bind(Space(mesh)), Space(mesh)))

    def __add__(self, other: "DensityLike") -> "Density":
        return Density(Sum([self._inner, as_expression(other)]))

    def __mul__(self, other: "DensityLike") -> "Density":
        return Density(Product([self._inner, as_expression(other)]))

    __radd__, __rmul__ = __add__, __mul__

    def __truediv__(self, other: float) -> "Density":
        if not isinstance(other, Real) or other == 0:
            raise InputError(f"a density can only be divided by a nonzero number; got {other!r}.")
        return self * (1 / float(other))


DensityLike = Density | Field | float | Callable[[np.ndarray], Any] | Mapping[Any, Any] | ArrayLike


def as_expression(given: DensityLike) -> Expression:
    """What a density, number, function, array, `Field` or dict by region stands for."""
    if isinstance(given, Density):
        return unwrap(given)
    if isinstance(given, Field):
        return Interpolant(unwrap(given))
    if isinstance(given, Mapping):
        return ByRegion(list(map(_as_key, given)), list(map(as_expression, given.values())))
    if callable(given):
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


def tabulated(bound: Expression, space: Space) -> GridFunction:
    """The function with the loads of `bound`: on `space`, or in its cells if `bound` has jumps."""
    if any(part.jumps for part in bound.parts()):
        space = CellSpace(space.front)
    values = space.load(bound, "the density") / space.weights
    return GridFunction(space, values, "density", fades=bound.fades_on(space.mesh))
