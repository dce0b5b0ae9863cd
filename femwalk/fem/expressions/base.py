"""What an expression can do, and the simplest ones."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from femwalk.checks import call_on_points, check_not_of_time
from femwalk.errors import InputError, muted
from femwalk.fem.space.quadrature import Projection, Quadrature
from femwalk.fem.space.space import PointMasses, Space
from femwalk.formats.rasters import Pixels
from femwalk.geometry.exact import Geometry
from femwalk.geometry.frame import Frame
from femwalk.geometry.mesh.triangulation import Triangulation


class Expression:
    """A density, a coefficient, a start or a supply. It has values once it is bound to a space."""

    # It tends to zero away from its data, so a walk under it needs a floor.
    fades = False
    # It has jumps, which values at nodes would smear.
    jumps = False
    # It can vary within a cell in any way, so quadrature has to look closely.
    unresolved = False
    # Once bound, it can vary within a cell at all.
    varies = True
    # It has detail all over, as pixels and estimates do, which cells of high order gain little on.
    grainy = False
    # It is bound once, and carried from that space to any other: an estimate, or a bare array.
    once = False
    # Some points that it is estimated from, in a mesh's coordinates.
    samples: Callable[[Triangulation], np.ndarray] | None = None
    # Points whose bounding box holds about all of it.
    support: np.ndarray | None = None

    @property
    def coordinates(self) -> int | None:
        """How many coordinates a simple expression has, if it knows."""
        return None if self.support is None else self.support.shape[1]

    def called(self, points: np.ndarray, frame: Frame) -> np.ndarray:
        """Its values with no mesh, at `points` that may state a `frame`."""
        raise InputError(
            "Points, a Varying, an array or a dict by region has values only on a mesh. Use "
            "density.on(mesh)(points)."
        )

    def bind(self, space: Space) -> "Expression":
        """This expression, checked against `space`, with whatever depends on that worked out."""
        return self

    def at(self, quadrature: Quadrature) -> np.ndarray:
        """Its values, once bound: `(cells, q)`, or `(cells, 1)` if constant in each cell."""
        raise NotImplementedError

    def parts(self) -> Iterator["Expression"]:
        """The simple expressions that this one is made of."""
        yield self

    def mapped(self, change: Callable[["Expression"], "Expression"]) -> "Expression":
        """This expression with a `change` to each simple one in it."""
        return change(self)

    def pinned(self, space: Space) -> "Expression":
        """This expression with its estimates made on `space`. The rest stays as it was given."""
        return self.mapped(lambda part: part.bind(space) if part.once else part)

    def sketch(self) -> "Expression":
        """A simple expression that is near enough to this one to plan a mesh by, and cheaper."""
        return self

    def border(self, bounds: np.ndarray) -> Geometry | None:
        """A shape at whose border, within the box `bounds`, a simple expression jumps."""
        return None

    def doubtful_cells(self, mesh: Triangulation) -> np.ndarray:
        """Cells in which a few quadrature points could miss something."""
        return np.empty(0, np.int64)

    def point_masses(self) -> list[PointMasses]:
        """What a bound expression has at single points."""
        return []

    def summands(self) -> list["Expression"]:
        """Terms that add up to the rest of it. Each gets the quadrature that suits it."""
        return [self]

    def has_node_values(self) -> bool:
        """Whether a bound expression rests on values at the nodes of its space."""
        return False

    def fades_on(self, mesh: Triangulation) -> bool:
        """Whether a bound expression has fading parts, and nothing else that keeps it positive."""
        firm = self.mapped(lambda part: Constant(0.0) if part.fades else part)
        return any(part.fades for part in self.parts()) and bool(firm.project(mesh).smallest == 0)

    def project(
        self,
        mesh: Triangulation,
        name: str = "the density",
        signed: bool = False,
        corner: int | None = None,
    ) -> Projection:
        """A bound expression at quadrature points."""
        doubtful = [part.doubtful_cells(mesh) for part in self.parts() if part.unresolved]
        cells = np.concatenate(doubtful) if doubtful else None
        return Projection(mesh, self.at, cells, name, signed, corner)


@dataclass(eq=False)
class Constant(Expression):
    """One value everywhere."""

    value: float

    varies = False

    def at(self, quadrature: Quadrature) -> np.ndarray:
        return np.full((len(quadrature.cells), 1), self.value)

    def called(self, points: np.ndarray, frame: Frame) -> np.ndarray:
        return np.full(len(points), self.value)


@dataclass(eq=False)
class InCells(Expression):
    """A value for each cell of the mesh that it is bound to, the same throughout a whole one."""

    values: np.ndarray

    jumps, varies = True, False

    def at(self, quadrature: Quadrature) -> np.ndarray:
        return self.values[quadrature.cells, None]


@dataclass(eq=False)
class Function(Expression):
    """A user's function of `(m, D)` points, called inside cells only."""

    function: Callable[[np.ndarray], Any]

    unresolved = True

    def bind(self, space: Space) -> Expression:
        check_not_of_time(self.function, "the density function")
        return self

    def at(self, quadrature: Quadrature) -> np.ndarray:
        values = call_on_points(self.function, quadrature.points.copy(), "the density function")
        return values.reshape(len(quadrature.cells), -1)

    def called(self, points: np.ndarray, frame: Frame) -> np.ndarray:
        return call_on_points(self.function, points.copy(), "the density function")


@dataclass(eq=False)
class Deferred(Expression):
    """What a `binder` works out on each space. `rough` is its sketch.

    A `caller` gives its values with no mesh. A raster has its `pixels`.
    """

    binder: Callable[[Space], Expression]
    fades: bool = False
    once: bool = False
    support: np.ndarray | None = None
    samples: Callable[[Triangulation], np.ndarray] | None = None
    rough: Expression | None = None
    grainy: bool = False
    caller: Callable[[np.ndarray, Frame], np.ndarray] | None = None
    pixels: Pixels | None = None

    @property
    def coordinates(self) -> int | None:
        return super().coordinates if self.pixels is None else int(self.pixels.values.ndim)

    def bind(self, space: Space) -> Expression:
        return self.binder(space)

    def called(self, points: np.ndarray, frame: Frame) -> np.ndarray:
        return (self.caller or super().called)(points, frame)

    def sketch(self) -> Expression:
        return self.rough or self


def releases(given: Expression, space: Space) -> np.ndarray:
    """The points `(m, D)` at which an expression has amounts."""
    with muted():  # whatever there is to say is said when it is used
        parts = [part.bind(space) for part in given.parts() if isinstance(part, Deferred)]
    found: list[Any] = [each.location.points for part in parts for each in part.point_masses()]
    return np.vstack([space.points[:0], *found])


def borders_of(given: list[Expression], mesh: Triangulation) -> tuple[Geometry, ...]:
    """The shapes at whose borders some expressions jump."""
    borders = (part.border(mesh.bounds) for each in given for part in each.parts())
    return tuple(filter(None, borders))
