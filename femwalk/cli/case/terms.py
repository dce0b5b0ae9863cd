"""The terms of a case's equation, for the whole shape or by region."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from femwalk.cli import inputs
from femwalk.cli.case.description import Case
from femwalk.cli.case.entries import Entry
from femwalk.cli.case.shapes import Shape
from femwalk.cli.case.values import Values
from femwalk.cli.case.walls import radiant_start, read_walls
from femwalk.density.base import Density, as_expression
from femwalk.density.points import Points
from femwalk.density.varying import Varying
from femwalk.errors import InputError, note
from femwalk.fem.expressions.base import Constant, Deferred, Expression
from femwalk.fem.expressions.composite import Product, Sum, padded
from femwalk.fem.space.space import Space
from femwalk.formats.folder import SUMMARY, read_summary
from femwalk.front import unwrap
from femwalk.geometry.mesh.mesh import Mesh, mesh_of
from femwalk.walk.walk import load

# The key of what holds wherever no region says otherwise. No region has this name.
WHOLE = ""


@dataclass(frozen=True)
class Terms:
    """Each of the `quantities` by region, the supplies that are `added`, and the `walls`."""

    quantities: dict[str, dict[str, Any]]
    added: list[Density]
    walls: dict[str, Any]

    def on(self, shape: Shape) -> tuple[Shape, dict[str, Any], list[Expression]]:
        """The shape and the coefficients of the walk, and the run's start, supply and decay."""
        found = {}
        for key, given in self.quantities.items():
            shape, found[key] = _spread(shape, given)
        start, supply, decay = (
            padded(as_expression(found.pop(key))) for key in ("start", "supply", "decay")
        )
        supply = Sum([supply, *map(unwrap, self.added)]) if self.added else supply
        return shape, found | {"boundary": self.walls}, [start, supply, decay]


def read_terms(case: Case, values: Values) -> Terms:
    """Read every value. An earlier result sets the `epoch` of the `values`."""
    earlier = _earlier(case.whole.get("start"), values)
    readers: dict[str, Callable[[Entry], Any]] = {
        "conductivity": values.tensor,
        "capacity": values.positive,
        "drift": values.vector,
        "supply": values.scalar,
        "power": values.even,
        "decay": partial(values.scalar, low=0),
        "start": lambda entry: earlier or _still(entry, values),
    }
    if earlier is not None and any("start" in own for own in case.regions.values()):
        raise InputError("an earlier result is the start everywhere. Give no region its own.")
    tables = {WHOLE: case.whole, **case.regions}
    found = {
        key: {name: read(own[key]) for name, own in tables.items() if key in own}
        for key, read in readers.items()
    }
    if not found["conductivity"]:
        raise InputError("give a conductivity, with --conductivity or the key conductivity.")
    walls, width = read_walls(case, values), inputs.coordinates(values.shape)
    finite = bool(np.isfinite(values.times).any())
    if (warm := radiant_start(case, finite)) is not None:
        found["start"] = {WHOLE: warm} | found["start"]
    for key, default in {"capacity": 1.0, "start": 0.0}.items():
        if not found[key]:
            found[key] = {WHOLE: default}
            if finite:
                note(f"no {key} is given, so it is {default:g}")
    found["drift"] = {WHOLE: [0.0] * width} | found["drift"]
    added = [_share_of(name) * power for name, power in found.pop("power").items()]
    for well in case.wells:
        point = well["at"].point(width)
        check_inside(well["at"], point, values.shape)
        added.append(Points([point]) * values.even(well["rate"]))
    return Terms({key: given or {WHOLE: 0.0} for key, given in found.items()}, added, walls)


def check_inside(entry: Entry, point: np.ndarray, shape: Shape) -> None:
    """Refuse a point outside. One near a surface is snapped to that, once it has a mesh."""
    with entry.blamed():
        if isinstance(shape, Mesh):
            unwrap(shape).locate_inside(point[None], "the point")
        elif shape.dim == len(point) and not shape.contains(point[None])[0]:
            raise InputError(f"the point is outside the shape, {shape}.")


def _still(start: Entry, values: Values) -> float | Density:
    if isinstance(found := values.scalar(start), Varying):
        raise InputError(f"{start.place}: a start cannot vary with time. Give a number or a field.")
    return found


def _earlier(start: Entry | None, values: Values) -> Density | None:
    """The latest field of the simulation that `start` names, if it names one."""
    if start is None or not isinstance(start.value, str) or not (start.path() / SUMMARY).exists():
        return None
    with start.blamed():
        if (summary := read_summary(folder := values.guard(start.path()))).get("kind") == "density":
            return None
        if (summary.get("kind"), summary.get("field")) != ("evolution", "phi"):
            raise InputError(f"{folder} holds no φ of a simulation to go on from.")
        result = load(folder)
    latest = result[int(np.argmax(result.times))] if result.axes else result
    values.start_at(unwrap(latest).clock)
    note(f"the start is {folder}, whose clock stands at {values.epoch:g}")
    return Density(as_expression(latest))


def _share_of(region: str) -> Density:
    """What is even in a region, and has the integral 1 on whatever cells it meets."""
    inside = padded(as_expression(1.0 if region == WHOLE else {region: 1.0}))

    def bind(space: Space) -> Expression:
        bound = inside.bind(space)
        return Product([bound, Constant(1 / space.load(bound, "the power").sum())])

    return Density(Deferred(bind))


def _spread(shape: Shape, given: dict[str, Any]) -> tuple[Shape, Any]:
    """A value as `Walk` takes it, and the shape, which may need a region for what is left."""
    own: dict[Any, Any] = {name: value for name, value in given.items() if name != WHOLE}
    if not own or WHOLE not in given:
        return shape, own or given[WHOLE]
    if not isinstance(shape, Mesh):
        return shape, {shape: given[WHOLE]} | own
    mesh, name = unwrap(shape), f"not {' or '.join(own)}"
    rest = np.setdiff1d(np.arange(len(mesh.cells)), np.concatenate(list(map(mesh.region, own))))
    if not len(rest):
        return shape, own
    return mesh_of(replace(mesh, regions=mesh.regions | {name: rest})), {name: given[WHOLE]} | own
