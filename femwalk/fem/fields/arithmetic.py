"""Functions of fields, their gradients, and their way to another mesh."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from femwalk.checks import frozen, show
from femwalk.errors import InputError
from femwalk.fem.fields.function import COMPONENT, Display, GridFunction
from femwalk.fem.space.calculus import Calculus
from femwalk.fem.space.quadrature import Quadrature
from femwalk.fem.space.space import CellSpace, Space
from femwalk.geometry.mesh.mesh import Mesh
from femwalk.geometry.mesh.triangulation import Triangulation
from femwalk.numerics.quadrature import simplex_rule

# Under these, with a number or between two alike, φ times a weight stays φ times that weight.
SCALING, ADDING = (np.multiply, np.true_divide, np.negative, np.absolute), (np.add, np.subtract)
# Two meshes whose measures differ by less than this share are of one shape.
ALIKE = 0.02
# A field is taken to another mesh at no more than about so many points.
MOVED_POINTS = 1 << 20


def applied(function: np.ufunc, operands: Sequence[Any]) -> GridFunction:
    """A `function` of fields, numbers, and arrays that are shaped as the values or their axes."""
    fields = [each for each in operands if isinstance(each, GridFunction)]
    first, widest = fields[0], max(fields, key=lambda each: len(each.axes))
    numbers = [np.shape(each) for each in operands if not isinstance(each, GridFunction)]
    even = all(shape in ((), widest.values.shape[:-1]) for shape in numbers)
    if not even or any(each.space is not first.space for each in fields):
        fields = [each.shown() for each in fields]
    space, arrays = _on_one_space(fields)
    linear = function in (ADDING if len(fields) > 1 else SCALING) and even
    if not linear or (function is np.true_divide and operands[0] is not first):
        space = space.unweighted
    arranged = iter(
        [_along(widest, own, values) for own, values in zip(fields, arrays, strict=True)]
    )
    leading = widest.values.shape[:-1]
    given = [
        next(arranged)
        if isinstance(each, GridFunction)
        else np.asarray(each)[..., None]
        if even
        else each
        for each in operands
    ]
    try:
        values = np.asarray(function(*given), float)
    except ValueError:
        values = np.empty(0)
    if values.shape != (*leading, space.size):
        shapes = " and ".join(str(np.shape(getattr(each, "values", each))) for each in operands)
        raise InputError(f"{function.__name__} cannot join values of the shapes {shapes}.")
    timed = [each for each in fields if each.times is not None and each.axes == widest.axes]
    alike = bool(timed) and all(
        np.array_equal(np.asarray(each.times), np.asarray(timed[0].times)) for each in timed
    )
    shown = fields[0].shown_on or (
        space.front is not fields[0].space.front and _host(fields).space.front
    )
    display = Display(
        first.display.levelled or not linear,
        overlay=first.display.overlay,
        wells=first.display.wells,
    )
    times = timed[0].times if alike else None
    return GridFunction(
        space, frozen(values), "value", widest.axes, times, widest.time_unit,
        fades=linear and all(each.fades for each in fields), display=display,
        shown_on=None if not shown or shown is space.front else shown,
    )  # fmt: skip


def _host(fields: Sequence[GridFunction]) -> GridFunction:
    """The one whose mesh shows the most."""
    return max(fields, key=lambda each: (len(each.space.mesh.points), each.space.order))


def _on_one_space(fields: Sequence[GridFunction]) -> tuple[Space, list[np.ndarray]]:
    """That of the host. Values in cells and at nodes meet at the corners of each cell."""
    host = _host(fields).space
    if all(each.space is host for each in fields):
        return host, [each.values for each in fields]
    arrays = [
        each.values
        if each.space.mesh.matches(host.mesh)
        else values_at(each, host.points, host.mesh)
        for each in fields
    ]
    kinds = [
        (each.space if each.space.mesh.matches(host.mesh) else host).location for each in fields
    ]
    if len(set(kinds)) == 1:
        return host.unweighted, arrays
    corners = {
        "node": host.mesh.cells.ravel(),
        "cell": np.arange(host.mesh.cells.size) // (host.mesh.dim + 1),
    }
    broken = Calculus(Space(host.front)).broken
    return broken, [values[..., corners[kind]] for values, kind in zip(arrays, kinds, strict=True)]


def values_at(field: GridFunction, points: np.ndarray, mesh: Triangulation) -> np.ndarray:
    """A field at `points` of another `mesh`, whose wall may differ from its own by a cell."""
    own = field.space.mesh
    points = own.frame.taken(points, mesh.frame)
    if points.shape[1] != own.width:
        raise InputError(
            f"{field} has {own.width} coordinates, and the other mesh {points.shape[1]}."
        )
    if len(missed := np.flatnonzero(own.locator.locate(points).cells < 0)):
        points, nearest = points.copy(), own.locator.nearest(points[missed])
        gaps = own.frame.distance(points[missed], nearest)
        if gaps.max() > max(
            own.plain_sizes.max(), mesh.plain_sizes.max() * (mesh.frame.unit == own.frame.unit)
        ):
            raise InputError(
                f"{field} does not cover {show(points[missed[gaps.argmax()]])} of the other mesh. "
                "Work on the smaller of the two: field.on(mesh) moves a field there."
            )
        points[missed] = nearest
    return field.at(points, sharp=True)


def _along(widest: GridFunction, own: GridFunction, values: np.ndarray) -> np.ndarray:
    """`values` with the leading axes of the `widest`, among which their `own` are by name."""
    if [name for name in widest.axes if name in own.axes] != list(own.axes):
        if len(own.axes) == len(widest.axes):
            return values
        raise InputError(f"the axes of {own} are not among those of {widest}. Index one of them.")
    return np.expand_dims(values, [n for n, name in enumerate(widest.axes) if name not in own.axes])


def gradient(field: GridFunction) -> GridFunction:
    """In each cell that of its polynomial. Values in cells are first averaged at the nodes."""
    space, rows = field.space.unweighted, field.values.reshape(-1, field.space.size)
    if field.components:
        raise InputError(f"{field} is a vector. Take the gradient of one of its components.")
    if isinstance(space, CellSpace):
        space, rows = Space(space.front), np.array([space.mesh.at_nodes(row) for row in rows])
    calculus = Calculus(space)
    steps = calculus.edges.swapaxes(2, 3) @ calculus.grams
    found = [calculus.fitted((steps @ calculus.along(row)[..., None])[..., 0]) for row in rows]
    values = np.moveaxis(
        np.reshape(found, (*field.values.shape[:-1], -1, space.mesh.width)), -1, -2
    )
    own: Any = {"name": "gradient", "axes": (*field.axes, COMPONENT), "limits": None, "error": None}
    own |= {"display": Display(overlay=field.display.overlay), "fades": False}
    shown = field.shown_on or space.front
    return replace(
        field, space=calculus.broken, values=frozen(values.copy()), shown_on=shown, **own
    )


def moved(field: GridFunction, front: Mesh) -> GridFunction:
    """The means of `field` round the nodes or in the cells of another mesh; see `Field.on`."""
    own, space = field.space, (CellSpace if field.space.location == "cell" else Space)(front)
    mesh, dim = space.mesh, space.mesh.dim
    wanted = 2 * (len(own.mesh.cells) / len(mesh.cells)) ** (1 / dim)
    splits = max(1, int(min(np.ceil(wanted), (MOVED_POINTS / mesh.cells.size) ** (1 / dim))))
    points = Quadrature(mesh, np.arange(len(mesh.cells)), rule := simplex_rule(dim, splits)).points
    values = values_at(field, points, mesh).reshape(-1, len(mesh.cells), len(rule))
    loads = values @ rule * (mesh.volumes / len(rule))[:, None]
    found = np.array([space.assemble(each) for each in loads]) / space.weights
    if abs(mesh.measure / own.unweighted.weights.sum() - 1) < ALIKE and np.isfinite(found).all():
        missed = field.values.reshape(len(found), -1) @ own.weights - found @ space.weights
        found += (
            np.abs(found) * (missed / np.maximum(np.abs(found) @ space.weights, 1e-300))[:, None]
        )
    values = frozen(found.reshape(*field.values.shape[:-1], -1))
    return replace(field, space=space, values=values, limits=None, error=None, shown_on=None)
