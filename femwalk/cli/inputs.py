"""The shapes and densities that a command's arguments name."""

from argparse import Namespace
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from femwalk.density.base import DensityLike
from femwalk.density.raster import Raster, by_class
from femwalk.density.samples import Samples
from femwalk.errors import InputError, note
from femwalk.fem.fields.field import Field
from femwalk.fem.problem.medium import MODELS
from femwalk.formats import cad, outlines, rasters
from femwalk.formats.crs import describe_crs
from femwalk.formats.tables.names import are_angles
from femwalk.front import unwrap
from femwalk.geometry.domain import Domain
from femwalk.geometry.mesh.mesh import Mesh
from femwalk.walk.walk import Walk

if TYPE_CHECKING:
    from femwalk.formats.tables.points import TablePoints, Wanted
    from femwalk.formats.tables.reading import Reading
    from femwalk.formats.tables.sheet import Sheet


def read_shape(options: Namespace) -> Domain | Mesh:
    """DOMAIN. A mesh file stays a mesh, unless it is a surface to be filled."""
    path = options.domain
    frame: dict[str, Any] = {"geographic": False if options.planar else None}
    frame |= {"crs": options.crs, "unit": options.unit}
    exact = Path(path).suffix.lower() in outlines.SUFFIXES + cad.SUFFIXES
    shape: Domain | Mesh
    if exact or rasters.is_grid(Path(path)) or options.fill or options.layer:
        shape = Domain.read(path, layer=options.layer, **frame)
    else:
        shape = Mesh.read(path, **frame)
        given = vars(options)
        if options.size is not None or (
            given.get("max_nodes") is not None and not given.get("accuracy")
        ):
            raise InputError(f"{path} is a mesh already, so --size and --max-nodes do not apply.")
    if shape.geographic:
        note(f"{path}: longitude and latitude; lengths are in {shape.unit}")
    return shape


def sized(shape: Domain | Mesh, options: Namespace) -> Domain | Mesh:
    """`shape`, meshed evenly if --size says so."""
    if isinstance(shape, Mesh) or options.size is None:
        return shape
    if options.max_nodes is not None and not getattr(options, "accuracy", None):
        raise InputError("give --size or --max-nodes, and not both.")
    return shape.mesh(options.size)


def walk_maker(
    options: Namespace, shape: Domain | Mesh, sources: np.ndarray | None
) -> Callable[[], Walk]:
    """Read the density or the diffusivity now; the function meshes, and makes the walk."""
    make: Callable[..., Walk]
    if options.diffusivity is None and (options.classes is None or options.density is not None):
        rate = 1.0 if options.rate is None else options.rate
        make = partial(Walk, density=read_density(options, shape), rate=rate)
    elif (options.points, options.density) != (None, None) or options.rate not in (None, 1):
        raise InputError("a diffusivity takes the place of --points, --density and --rate.")
    else:
        given = read_value(options.diffusivity, shape, options)
        make = partial(Walk.from_diffusivity, D=given)

    def walk() -> Walk:
        where = sized(shape, options)
        if isinstance(where, Mesh) and sources is not None:  # before the time that a density takes
            unwrap(where).locate_inside(sources, "the source")
        return make(
            where=where,
            model=options.model or MODELS[0],
            boundary=dict.fromkeys(options.absorbing, "absorbing"),
            focus=sources if isinstance(where, Domain) else None,
            max_nodes=options.max_nodes,
            time_unit=options.time_unit,
            order=options.order,
            accuracy=getattr(options, "accuracy", None),
        )

    return walk


def domain_for(points: np.ndarray, names: list[str], crs: str | None, options: Namespace) -> Domain:
    """A domain for a table's points. Columns named as angles are geographic, unless told."""
    crs = options.crs or crs
    geographic = False if options.planar else (are_angles(names) and crs is None) or None
    return Domain.around(points, geographic=geographic, crs=crs, unit=options.unit)


def coordinates(shape: Domain | Mesh) -> int:
    """How many coordinates a point of `shape` has."""
    return (shape.bounds if isinstance(shape, Domain) else shape.points).shape[1]


def read_sources(options: Namespace, shape: Domain | Mesh) -> np.ndarray:
    """The rows of --source."""
    for source in options.source:
        if len(source) != (width := coordinates(shape)):
            typed = ",".join(f"{value:g}" for value in source)
            raise InputError(f"--source {typed} needs {width} coordinates, joined by commas.")
    return np.array(options.source)


def read_samples(options: Namespace, shape: Domain | Mesh | None) -> tuple[Samples, "TablePoints"]:
    """The table's samples, and what else the table says of them."""
    from femwalk.formats.tables.points import read_points  # pandas is slow to import

    table = read_points(options.points, wanted(options, shape), options.weights, reading(options))
    bandwidth = "auto" if options.bandwidth is None else options.bandwidth
    samples = Samples(table.coordinates, table.weights, bandwidth=bandwidth, client=options.client)
    return samples, table._replace(coordinates=samples.points, weights=None)


def read_stations(options: Namespace, shape: Domain | Mesh) -> "Sheet":
    """The table of --at. It follows --columns only if it has those."""
    from femwalk.formats.tables.reading import read_table  # pandas is slow to import
    from femwalk.formats.tables.sheet import Sheet

    table = read_table(options.at, reading(options, options.points is None))
    asked = wanted(options, shape)
    if not {name.lower() for name in asked.columns or ()} <= set(map(str.lower, table.columns)):
        asked = asked._replace(columns=None)
    return Sheet(table, asked)


def wanted(options: Namespace, shape: Domain | Mesh | None) -> "Wanted":
    """The coordinates that a table is to have."""
    from femwalk.formats.tables.points import Wanted  # pandas is slow to import

    if shape is None:
        crs = options.crs and describe_crs(options.crs).name
        # Heights stay in metres, if degrees are to be plain numbers.
        return Wanted(column_names(options), crs=crs, unit="m" if options.planar else options.unit)
    return Wanted(
        column_names(options), coordinates(shape), shape.geographic, shape.crs, shape.unit
    )


def reading(options: Namespace, main: bool = True) -> "Reading":
    """How a table is to be read. --sheet is of the command's `main` table."""
    from femwalk.formats.tables.reading import Reading  # pandas is slow to import

    mark = {"point": ".", "comma": ","}.get(options.decimal)
    return Reading(options.sheet if main else None, mark)


def column_names(options: Namespace) -> list[str] | None:
    """The names in --columns. Among several, one such as "length, mm" stays whole."""
    if options.columns and options.columns[1:] and any(", " in name for name in options.columns):
        return options.columns
    return options.columns and [name.strip() for name in ",".join(options.columns).split(",")]


def read_density(options: Namespace, shape: Domain | Mesh) -> DensityLike:
    """The sum of --points and --density; 1 with neither."""
    if options.points is None:
        if (options.columns and not options.at) or options.weights or options.bandwidth is not None:
            raise InputError("--columns, --weights and --bandwidth go with --points.")
        return read_value(options.density or "1", shape, options)
    samples = read_samples(options, shape)[0]
    if options.density is None:
        return samples
    return samples + read_value(options.density, shape, options)


def read_value(text: str | None, shape: Domain | Mesh | None, options: Namespace) -> DensityLike:
    """A VALUE: a number, field:NAME, a raster, or a saved field. With none, --classes by region."""
    classes = getattr(options, "classes", None)
    table = None if classes is None else _read_classes(classes, options)
    if text is None:
        return table or 1.0
    if text.startswith("field:"):
        name, fields = text.removeprefix("field:"), shape.fields if isinstance(shape, Mesh) else {}
        if name not in fields:
            known = ", ".join(fields) or "none"
            raise InputError(f"the domain has no field {name!r}. Its fields: {known}.")
        assert isinstance(shape, Mesh)
        location, values = unwrap(shape).arrays[name]
        values = values if table is None else by_class(values, table, text)
        return Field(shape, values, location=location)
    if rasters.is_grid(Path(text)):
        return Raster.read(text) if table is None else Raster.read(text).map(table)
    if table is not None:
        raise InputError("--classes goes with a raster or field:NAME, or stands alone for regions.")
    try:
        return float(text)
    except ValueError:
        return Field.read(text)


def _read_classes(text: str, options: Namespace) -> dict[Any, float]:
    if "=" not in text or Path(text).exists():
        from femwalk.formats.tables.points import read_classes  # pandas is slow to import

        return read_classes(text, reading(options, main=False))
    try:
        pairs = [(k.strip(), float(v)) for k, v in (part.split("=") for part in text.split(","))]
    except ValueError:
        raise InputError(f"--classes {text} is neither a file nor a list like 1=0.5,2=3.") from None
    if len(dict(pairs)) < len(pairs):
        raise InputError(f"--classes {text} names a class twice.")
    return dict(pairs)
