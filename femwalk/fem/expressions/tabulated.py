"""Expressions that are given by values, and the mass of their detail that quadrature misses."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np

from femwalk.checks import show
from femwalk.errors import InputError
from femwalk.fem.expressions.base import Deferred, Expression
from femwalk.fem.fields.function import GridFunction
from femwalk.fem.space.quadrature import Quadrature
from femwalk.fem.space.space import PointMasses, Space
from femwalk.formats.crs import METRES
from femwalk.geometry.frame import Frame
from femwalk.geometry.mesh.triangulation import Triangulation
from femwalk.numerics.quadrature import simplex_rule

# A computed field, such as where an earlier walk ended, dips this far below zero, beside its peak.
NOISE = 1e-5
# Quadrature is left alone where it gets the mass this nearly right.
MASS_ERROR = 0.01
# A cell's mean is known once it holds this many of the density's own points.
LEAST_POINTS = 50
# About this many points stand for a density when its mass is counted on a coarser mesh.
OWN_POINTS = 1 << 18


def array_of(values: np.ndarray, location: str | None) -> Expression:
    """A bare array, with a value for each node or for each cell of whatever mesh it meets."""
    return Deferred(partial(_placed, values, location), once=True)


def _placed(values: np.ndarray, location: str | None, space: Space) -> Expression:
    return Interpolant(GridFunction(space.holding(values.shape, location), values))


class Interpolant(Expression):
    """A `function` with no leading axes. `settings` tells what was chosen in making it."""

    def __init__(self, function: GridFunction, settings: dict[str, Any] | None = None) -> None:
        if function.axes:
            raise InputError(
                f"a density must be one field, but this is {function.shown()}. Index it. For "
                "arithmetic on all at once, write as in field * density.on(field.mesh)."
            )
        self.function, self.settings, self.fades = function, settings or {}, function.fades
        self.jumps, self.support = function.space.location == "cell", function.space.mesh.points
        self.grainy = function.space.order == 1

    def bind(self, space: Space) -> Expression:
        own, values = self.function.space, self.function.values
        if (bad := ~np.isfinite(values)).any():
            raise self._fault("not finite", int(bad.argmax()))
        if own.mesh.matches(space.mesh):
            return self
        if own.order == 1 and (taken := space.inherited(own.mesh)) is not None:
            return Inherited(self.function, taken, self.settings)
        if not own.mesh.frame.is_other_than(space.mesh.frame):
            own.mesh.frame.joined(space.mesh.frame, "the density's mesh and this one")
        return Transferred(self.function, self.settings).bind(space)

    def at(self, quadrature: Quadrature) -> np.ndarray:
        return self.function.space.sample(self._values(quadrature), quadrature)

    def called(self, points: np.ndarray, frame: Frame) -> np.ndarray:
        mesh = self.function.space.mesh
        return self.function.at(mesh.as_points(mesh.taken(points, frame), "points", finite=False))

    def has_node_values(self) -> bool:
        return not self.jumps

    def _values(self, quadrature: Quadrature) -> np.ndarray:
        return self.function.values if quadrature.signed else self._not_negative

    @cached_property
    def _not_negative(self) -> np.ndarray:
        """The values, which may be below zero only by a solver's noise."""
        values = self.function.values
        if values.min() < -NOISE * values.max():
            raise self._fault("negative", int(values.argmin()))
        return np.maximum(values, 0)

    def _fault(self, kind: str, unknown: int) -> InputError:
        space, value = self.function.space, self.function.values[unknown]
        place = f"{space.location} {unknown}, {show(space.points[unknown])}"
        return InputError(f"the values are {kind} at {place}: {value:g}.")


class Inherited(Interpolant):
    """A function on the mesh that a space's cells are pieces of, to which points are `taken`."""

    def __init__(
        self,
        function: GridFunction,
        taken: Callable[[Quadrature], Quadrature],
        settings: dict[str, Any],
    ) -> None:
        super().__init__(function, settings)
        self._taken, self.varies = taken, not self.jumps

    def bind(self, space: Space) -> Expression:
        return Interpolant(self.function, self.settings).bind(space)

    def at(self, quadrature: Quadrature) -> np.ndarray:
        return super().at(self._taken(quadrature))

    def has_node_values(self) -> bool:
        return False


class Transferred(Interpolant):
    """A function on another mesh of much the same domain. It may be `unresolved` there."""

    def __init__(
        self, function: GridFunction, settings: dict[str, Any], unresolved: bool = True
    ) -> None:
        super().__init__(function, settings)
        self.unresolved = unresolved

    def bind(self, space: Space) -> Expression:
        mesh, own = space.mesh, self.function.space.mesh
        if space.order > 1 and not self.jumps and len(own.points) <= space.size:
            return Transferred(self.function, self.settings, False)  # Gauss's points are as dense
        if _coarsest(mesh, own) < 2 * own.plain_sizes.min():
            return self
        splits = int(np.clip((OWN_POINTS / own.cells.size) ** (1 / own.dim), 1, 4))
        rule = simplex_rule(own.dim, splits)
        within = Quadrature(own, np.arange(len(own.cells)), rule, signed=True)
        values = np.broadcast_to(super().at(within), (len(own.cells), len(rule))).ravel()
        means = binned_means(
            mesh, mesh.frame.taken(within.points, own.frame), values, own.volumes.repeat(len(rule))
        )
        return held_to(self, space, means)

    def at(self, quadrature: Quadrature) -> np.ndarray:
        mesh, own = quadrature.mesh, self.function.space.mesh
        points = own.frame.taken(quadrature.points, mesh.frame)
        field = partial(self.function.space.evaluate, self._values(quadrature), sharp=True)
        values = field(points)
        missed = np.flatnonzero(np.isnan(values))
        if len(missed):  # two meshes of one domain differ along its wall, by less than a cell
            nearest = own.locator.nearest(points[missed])
            gaps = own.frame.distance(points[missed], nearest)
            if gaps.max() > max(own.plain_sizes.max(), _coarsest(mesh, own)):
                raise InputError(
                    f"the density's own mesh does not cover {show(points[missed[gaps.argmax()]])}, "
                    f"which is {own.frame.length(gaps.max())} outside it."
                )
            values[missed] = field(nearest)
        return values.reshape(len(quadrature.cells), -1)

    def has_node_values(self) -> bool:
        return False


def _coarsest(mesh: Triangulation, other: Triangulation) -> float:
    """The size of the largest cell of `mesh`, in the unit of the `other`."""
    own, theirs = (METRES.get(each.frame.unit or "") for each in (mesh, other))
    return float(mesh.plain_sizes.max()) * (own / theirs if own and theirs else 1)


class Releases(Interpolant):
    """Amounts at points. Where it must have values, as a coefficient, they lie on the nodes."""

    def __init__(self, space: Space, masses: PointMasses) -> None:
        space = space.linear
        load = masses.amounts @ space.interpolation(masses.location)
        super().__init__(GridFunction(space, load / space.weights, fades=True))
        self._masses = masses

    def point_masses(self) -> list[PointMasses]:
        return [self._masses]

    def summands(self) -> list[Expression]:
        return []


def binned_means(
    mesh: Triangulation, points: np.ndarray, values: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """The weighted mean of the `values` at the `points` in each cell; NaN where those are few."""
    cells, count = mesh.locator.locate(points).cells + 1, len(mesh.cells) + 1
    sums, totals = (np.bincount(cells, each, count)[1:] for each in (values * weights, weights))
    return sums / np.where(np.bincount(cells, minlength=count)[1:] >= LEAST_POINTS, totals, np.nan)


def held_to(bound: Expression, space: Space, means: np.ndarray) -> Expression:
    """`bound`, held to its true `means` in cells, where those are known, if quadrature is off."""
    if not np.isfinite(means).any():
        return bound
    found = space.project(bound, "the density", True).mean() * space.mesh.volumes
    if abs(np.nansum(means * space.mesh.volumes - found)) <= MASS_ERROR * np.abs(found).sum():
        return bound
    return Corrected(bound, means, space.order > 1)


class Corrected(Expression):
    """A bound expression with given means in the cells of its mesh, which may be `even` in each."""

    unresolved = True

    def __init__(self, bound: Expression, means: np.ndarray, even: bool) -> None:
        self._even = even
        self.own, self._means, self.fades, self.jumps = bound, means, bound.fades, bound.jumps

    def at(self, quadrature: Quadrature) -> np.ndarray:
        values, means = self.own.at(quadrature), self._means[quadrature.cells]
        if self._even and quadrature.exact is not None:
            return np.where(np.isnan(means[:, None]), values, means[:, None])
        return values if quadrature.rule.ndim > 2 else with_means(values, means)

    def doubtful_cells(self, mesh: Triangulation) -> np.ndarray:
        return self.own.doubtful_cells(mesh)


def with_means(values: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Rows of `values`, changed to have the `wanted` means where those are not NaN.

    What a row misses is added to its largest value, and what it overrates is scaled towards its
    least. Most values stay as they were, so that averages of their powers stay fair.
    """
    values = np.array(values, float)
    found = values.mean(axis=1)
    short, over = np.flatnonzero(wanted > found), np.flatnonzero(wanted < found)
    values[short, values[short].argmax(axis=1)] += (wanted - found)[short] * values.shape[1]
    least = np.minimum(values[over].min(axis=1), wanted[over])
    kept = (wanted[over] - least) / np.maximum(found[over] - least, np.finfo(float).tiny)
    values[over] = least[:, None] + (values[over] - least[:, None]) * kept[:, None]
    return values
