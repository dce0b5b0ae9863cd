"""The problem of a walk, and what pictures show of it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any

import numpy as np
import shapely
from numpy.typing import ArrayLike

from femwalk.errors import InputError
from femwalk.fem.expressions.base import Expression
from femwalk.fem.problem.conditions import Condition
from femwalk.fem.problem.medium import Medium
from femwalk.front import unwrap
from femwalk.geometry.domain import Domain
from femwalk.geometry.mesh.mesh import Mesh
from femwalk.geometry.mesh.metric import Metric
from femwalk.geometry.mesh.triangulation import Triangulation
from femwalk.geometry.shapes.outline import Outline
from femwalk.view.scene import Overlay

# By dimension. Beyond these, evenly spaced nodes lose digits, and a solid's matrices grow dense.
HIGHEST_ORDER = {1: 8, 2: 8, 3: 5}
# The time integration and rounding leave about a tenth of this.
FINEST_ACCURACY = 1e-10
# More than the coordinates, so that no shape can be mistaken for another.
PROBES = 5
# More samples than this would hide the field.
SHOWN_SAMPLES = 2000
# Borders are drawn to about a pixel, in steps short enough to stop at the domain's wall.
PIXEL, STEP = 5e-4, 5e-3


@dataclass(frozen=True, eq=False)
class Problem:
    """w ∂φ/∂t + ∇·(w φ v) = ∇·(κ ∇φ) on a `shape`, with a `medium`'s coefficients, inside `walls`.

    Functions stay functions, so that it can be cut up again on any space. `focus` and `max_nodes`
    shape the mesh of a domain; see `Walk` for `order` and `accuracy`. A medium that no longer knows
    its samples has their `overlay`. `drift` has the parts of v, and `tensor` the entries that κ is
    times; see `CellTerms` for `viscosity`. A stored problem names the functions that are
    `forgotten`.
    """

    shape: Domain | Mesh
    medium: Medium
    walls: Mapping[str, Condition] = field(default_factory=dict)
    metric: Metric | None = None
    focus: ArrayLike | None = None
    max_nodes: int | None = None
    time_unit: str | None = None
    order: int | str = "auto"
    accuracy: float | None = None
    overlay: Overlay | None = None
    drift: tuple[Expression, ...] | None = None
    tensor: tuple[Expression, ...] | None = None
    axisymmetric: bool = False
    viscosity: float = 0.0
    forgotten: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not isinstance(self.time_unit, str | None):
            raise InputError(f"time_unit must be a label such as 'days'; got {self.time_unit!r}.")
        shaping = self.focus is not None or (self.max_nodes is not None and self.accuracy is None)
        if isinstance(as_shape(self.shape), Mesh) and shaping:
            raise InputError("focus and max_nodes shape a Domain's mesh; a Mesh stays as it is.")
        order, highest = self.order, HIGHEST_ORDER[self.shape.dim]
        whole = isinstance(order, Integral) and not isinstance(order, bool)
        if not (
            1 <= int(order) <= highest if whole else isinstance(order, str) and order == "auto"
        ):
            raise InputError(
                f"order must be 'auto' or a whole number from 1 to {highest}; got {order!r}."
            )
        asked: Any = self.accuracy
        if not (asked is None or (isinstance(asked, Real) and FINEST_ACCURACY <= float(asked) < 1)):
            raise InputError(
                f"accuracy is a relative error, from {FINEST_ACCURACY:g} to below 1, such as 1e-4; "
                f"got {asked!r}."
            )

        if self.tensor is not None and self.metric is not None:
            raise InputError("a tensor and a metric both say which way is quick. Give only one.")
        if self.axisymmetric:
            _check_turnable(self.shape)

    def placed(self, mesh: Triangulation) -> Triangulation:
        """`mesh`, measured as the problem is."""
        return mesh.under(self.metric).turned(self.axisymmetric)

    @property
    def fixed_order(self) -> int | None:
        """The order that the user chose, if any."""
        return None if isinstance(self.order, str) else int(self.order)


def bounds_of(shape: Domain | Mesh) -> np.ndarray:
    """The corners `(2, D)` of a box that holds it."""
    return shape.bounds if isinstance(shape, Domain) else unwrap(shape).bounds


def _check_turnable(shape: Domain | Mesh) -> None:
    low, high = bounds_of(shape)
    if shape.dim != len(low) or shape.dim > 2 or shape.geographic:
        raise InputError("axisymmetric=True turns a plane shape, or an interval, about x = 0.")
    if low[0] < -1e-9 * high[0]:
        raise InputError(
            f"axisymmetric=True takes x as the radius, but the shape reaches x = {low[0]:g}. Give "
            "only its half with x ≥ 0."
        )


def as_shape(where: Any) -> Domain | Mesh:
    """The checked place of a walk."""
    if not isinstance(where, Mesh | Domain):
        raise InputError(
            "a Walk needs a Mesh or a Domain, such as Domain.read(path); "
            f"got {type(where).__name__}."
        )
    return where


def probes_in(shape: Domain | Mesh) -> np.ndarray:
    """A few points inside, at which a user's function can be tried."""
    if isinstance(shape, Mesh):
        return np.resize(unwrap(shape).centres[:PROBES], (PROBES, unwrap(shape).width))
    own = unwrap(shape).shape
    points = np.random.default_rng(0).uniform(
        own.bounds[0], own.bounds[1], (100 * PROBES, len(own.extents))
    )
    inside = points[own.contains(points)]
    return np.resize(inside if len(inside) else own.seeds(), (PROBES, points.shape[1]))


def overlay_of(parts: list[Expression], mesh: Triangulation) -> Overlay:
    """The samples and borders of these simple expressions, in the longitudes that `mesh` uses."""
    some = [part.samples(mesh) for part in parts if part.samples is not None]
    samples, bounds = np.vstack([np.empty((0, mesh.width)), *some]), mesh.bounds
    samples = samples[:: max(1, -(-len(samples) // SHOWN_SAMPLES))]
    extent, ends = np.ptp(bounds, axis=0).max(), [np.empty((0, 2, mesh.width))]
    for border in filter(None, (part.border(bounds) for part in parts)):
        if isinstance(shape := border.into(mesh.frame, bounds).shape, Outline):
            step = STEP * max(extent, shape.extents.max() / 10)
            lines = shape.polygons.boundary.simplify(PIXEL * extent).segmentize(step)
            points, line = shapely.get_coordinates(shapely.get_parts(lines), return_index=True)
            points = mesh.wrapped(points)
            pairs = np.stack([points[:-1], points[1:]], axis=1)[np.diff(line) == 0]
            ends.append(pairs[mesh.locator.locate(pairs.mean(axis=1)).cells >= 0])
    return Overlay(mesh.wrapped(samples).copy(), np.vstack(ends), any(p.jumps for p in parts))
