"""The shapes and densities that a command's arguments name."""

from argparse import Namespace
from pathlib import Path

import numpy as np

from femwalk.density.base import Density, as_density
from femwalk.density.raster import Raster
from femwalk.density.samples import Samples
from femwalk.errors import InputError, note
from femwalk.fem.field import Field
from femwalk.formats import cad, outlines, rasters
from femwalk.geometry.domain import Domain
from femwalk.geometry.mesh import Mesh


def read_shape(options: Namespace) -> Domain | Mesh:
    """DOMAIN. A mesh file stays a mesh, unless it is a surface to be filled."""
    path = options.domain
    frame = {
        "geographic": False if options.planar else None,
        "crs": options.crs,
        "unit": options.unit,
    }
    exact = Path(path).suffix.lower() in outlines.SUFFIXES + cad.SUFFIXES
    shape: Domain | Mesh
    if exact or options.fill or options.layer:
        shape = Domain.read(path, layer=options.layer, **frame)
    else:
        shape = Mesh.read(path, **frame)
        if options.size is not None or getattr(options, "max_nodes", None) is not None:
            raise InputError(f"{path} is a mesh already, so --size and --max-nodes do not apply.")
    if shape.geographic:
        note(f"{path}: longitude and latitude; lengths are in {shape.unit}")
    return shape


def coordinates(shape: Domain | Mesh) -> int:
    """How many coordinates a point of `shape` has."""
    return (shape.bounds if isinstance(shape, Domain) else shape.points).shape[1]


def read_sources(options: Namespace, shape: Domain | Mesh) -> np.ndarray:
    """The rows of --source."""
    for source in options.source:
        if len(source) != coordinates(shape):
            typed = ",".join(f"{value:g}" for value in source)
            raise InputError(
                f"--source {typed} needs {coordinates(shape)} coordinates, joined by commas."
            )
    return np.array(options.source)


def read_samples(options: Namespace, shape: Domain | Mesh | None) -> tuple[Samples, bool]:
    """The table's samples, and whether their columns are named as longitude and latitude."""
    from femwalk.formats.tables import read_points  # pandas is slow to import

    columns = options.columns and [name.strip() for name in ",".join(options.columns).split(",")]
    table = read_points(
        options.points,
        None if shape is None else coordinates(shape),
        columns,
        weights=options.weights,
        geographic=shape is not None and shape.geographic,
    )
    bandwidth = "auto" if options.bandwidth is None else options.bandwidth
    return Samples(table.coordinates, table.weights, bandwidth=bandwidth), table.angular


def read_density(options: Namespace, shape: Domain | Mesh) -> Density:
    """The sum of --points and --density; 1 with neither."""
    if options.points is None:
        if options.columns or options.weights or options.bandwidth is not None:
            raise InputError("--columns, --weights and --bandwidth go with --points.")
        return read_value(options.density or "1", shape)
    samples = read_samples(options, shape)[0]
    return samples if options.density is None else samples + read_value(options.density, shape)


def read_value(text: str, shape: Domain | Mesh) -> Density:
    """A VALUE: a number, field:NAME, a raster, or a saved field."""
    if text.startswith("field:"):
        name, fields = text.removeprefix("field:"), shape.fields if isinstance(shape, Mesh) else {}
        if name not in fields:
            raise InputError(
                f"the domain has no field {name!r}. Its fields: {', '.join(fields) or 'none'}."
            )
        return as_density(fields[name])
    try:
        number = float(text)
    except ValueError:
        is_raster = Path(text).suffix.lower() in rasters.SUFFIXES
        return Raster.read(text) if is_raster else as_density(Field.read(text))
    return as_density(number)
