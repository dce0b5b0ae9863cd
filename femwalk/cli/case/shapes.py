"""A case's shape, with the regions and walls that it names."""

from argparse import Namespace
from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce
from operator import or_
from typing import Any

import numpy as np

from femwalk.cli import inputs
from femwalk.cli.case.description import Case
from femwalk.cli.case.entries import Entry
from femwalk.errors import InputError
from femwalk.fem.problem.problem import bounds_of
from femwalk.fem.problem.walls import EVERY_WALL
from femwalk.front import unwrap
from femwalk.geometry.domain import Domain
from femwalk.geometry.mesh.mesh import Mesh

BODIES = ("box", "ball", "file")
# A wall within this share of the shape's extent from a flat box is on it.
FLAT = 1e-7
# A box that stands for one is this thick, as a share of the shape.
THIN = 1e-4

Shape = Domain | Mesh
# Gives a file's name back, unless the command would write over that.
Guard = Callable[[Any], Any]


def read_shape(case: Case, guard: Guard) -> Shape:
    """The shape, with its names. One that it has not is an error, which lists those that it has."""
    entry, options = case.whole["shape"], case.options
    if isinstance(entry.value, str):
        shape = inputs.read_shape(Namespace(**vars(options) | {"domain": str(guard(entry.path()))}))
    elif options.fill or options.layer:
        raise InputError("--fill and --layer are for a shape that is read from a file.")
    else:
        frame = {"geographic": False if options.planar else None}
        shape = _union(entry, guard, frame | {"crs": options.crs, "unit": options.unit}, 1.0)
    for name, own in case.regions.items():
        if own:
            with own.get("where", next(iter(own.values()))).blamed():
                shape = shape.with_regions({name: _parts(name, own.get("where"), shape, guard)})
    for name, own in case.walls.items():
        if "between" in own:
            _check_joint(name, own["between"], shape)
        elif "where" in own or (own and name != EVERY_WALL):
            with own.get("where", next(iter(own.values()))).blamed():
                parts = _parts(name, own.get("where"), shape, guard, flat=True)
                shape = shape.with_boundaries({name: parts})
    for entry in (own["periodic"] for own in case.walls.values() if "periodic" in own):
        with entry.blamed():
            shape = shape.with_boundaries({entry.name(): [entry.name()]})
    return shape


def _check_joint(name: str, between: Entry, shape: Shape) -> None:
    regions = [part.name() for part in between.parts()]
    if len(regions) != 2 or regions[0] == regions[1]:
        raise between.fault("the names of two regions")
    with between.blamed():
        shape.with_regions({region: region for region in regions})
    taken = shape.boundaries if isinstance(shape, Mesh) else [s.name for s in unwrap(shape).sides]
    if name in taken or name == EVERY_WALL:
        raise InputError(f"{between.place}: there is a wall {name!r} already. Take another name.")


def _parts(name: str, where: Entry | None, shape: Shape, guard: Guard, flat: bool = False) -> Any:
    """What `with_regions` or `with_boundaries` takes for a name, which may be the shape's own."""
    if where is None:
        return [name]
    inner: Any = unwrap(shape)
    own = inner.frame
    # A zone that states no frame takes the shape's, but a radius needs it beforehand.
    frame = {"geographic": True, "crs": own.crs, "unit": own.unit} if own.geographic else {}
    parts: list[Any] = []
    for part in where.parts():
        if not isinstance(part.value, dict):
            parts.append(part.name())
        elif flat and list(part.value) == ["box"] and not np.ptp(_corners(part), axis=0).all():
            if (corners := _corners(part)).shape != bounds_of(shape).shape:
                raise part.fault(f"corners with {inputs.coordinates(shape)} coordinates")
            parts.append(_patch(np.sort(corners, axis=0), shape))
        else:
            parts.append(_union(part, guard, frame, 1.0 if own.geographic else own.scale))
    return parts


def _patch(corners: np.ndarray, shape: Shape) -> Any:
    """A flat box, as a thin one that touches the shape from outside, so that a mesh follows it.

    Where no side of it is plainly outside, it is a rule.
    """
    extent, flat = np.ptp(bounds_of(shape), axis=0).max(), corners[0] == corners[1]
    if isinstance(shape, Domain) and flat.sum() == 1 and shape.dim == len(flat) > 1:
        probes = np.random.default_rng(0).uniform(corners[0], corners[1], (200, len(flat)))
        steps = THIN * extent * np.outer([-1, 1], flat)
        held = [shape.contains(probes + step).any() for step in steps]
        if sum(held) == 1:
            return Domain.box(*corners + steps * np.logical_not(held)[:, None])
    return partial(_within, corners[0] - FLAT * extent, corners[1] + FLAT * extent)


def _within(low: np.ndarray, high: np.ndarray, points: np.ndarray) -> np.ndarray:
    return np.all((points >= low) & (points <= high), axis=1)


def _corners(body: Entry) -> np.ndarray:
    wanted = "two corners, such as [[0, 0], [2, 1]]"
    box = replace(body, value=body.value["box"], place=f"{body.place}: box")
    return box.numbers(wanted, lambda shape: shape[:1] == (2,) and len(shape) < 3).reshape(2, -1)


def _union(entry: Entry, guard: Guard, frame: dict[str, Any], scale: float) -> Domain:
    """One body or a list of them. Each unit of their coordinates is `scale` long."""
    with entry.blamed():
        return reduce(or_, (_body(part, guard, frame, scale) for part in entry.parts()))


def _body(entry: Entry, guard: Guard, frame: dict[str, Any], scale: float) -> Domain:
    own = entry.table([*BODIES, "minus"])
    if len(own.keys() - {"minus"}) != 1:
        raise entry.fault(f"one of {', '.join(BODIES)} in each pair of braces")
    if "box" in own:
        body = Domain.box(*_corners(entry), **frame)
    elif "ball" in own:
        wanted = "a centre and then a radius, such as [0, 0, 1.5]"
        *centre, radius = own["ball"].numbers(wanted, lambda shape: shape in ((2,), (3,), (4,)))
        body = Domain.ball(centre, radius / scale, **frame)
    else:
        body = Domain.read(guard(own["file"].path()), geographic=frame.get("geographic"))
    return body - _union(own["minus"], guard, frame, scale) if "minus" in own else body
