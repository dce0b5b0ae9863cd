"""A field in the file that a suffix asks for, and back."""

import re
from base64 import b64decode, b64encode
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from femwalk.checks import frozen
from femwalk.errors import InputError
from femwalk.fem.fields.contours import as_share, contour
from femwalk.fem.fields.function import COMPONENT, GridFunction, MeshError, array_name
from femwalk.fem.fields.grids import Grid, labelled
from femwalk.fem.space.space import CellSpace, Weighted
from femwalk.fem.space.stored import packed, record_of, space_of, unpacked
from femwalk.files import PathLike, plain_times
from femwalk.formats.crs import unit_of
from femwalk.formats.folder import DENSITY_FILE, OWN_FILE, WEIGHT
from femwalk.formats.geoframes import GEOPACKAGE, frame_of, write_geopackage
from femwalk.formats.gis import write_geojson, write_geotiff
from femwalk.formats.meshes.vectors import as_components
from femwalk.formats.netcdf import write_netcdf
from femwalk.formats.scans import is_nifti, write_nifti
from femwalk.geometry.mesh.intake import read_valid

GEOTIFF, NETCDF, VECTOR = (".tif", ".tiff"), (".nc",), (".geojson", ".json", GEOPACKAGE)
CONTOURS = (0.5, 0.95)


def save_function(
    field: GridFunction,
    path: PathLike,
    resolution: float | None = None,
    mass: Any = None,
    like: Any = None,
) -> None:
    """Write `field` on a grid, as contours, or with its mesh."""
    suffix, mesh, frame = Path(path).suffix.lower(), field.space.mesh, field.space.mesh.frame
    gridded = resolution is not None or like is not None
    if gridded and suffix not in GEOTIFF + NETCDF and not is_nifti(Path(path)):
        raise InputError(f"resolution goes with .tif, .nc or .nii, as does like; got {path}.")
    if mass is not None and suffix not in VECTOR:
        raise InputError(f"mass goes with .geojson or .gpkg; got {path}.")
    if suffix in GEOTIFF + VECTOR and (mesh.dim, mesh.width) != (2, 2):
        raise InputError(f"cannot write {path}: a map needs a plane or geographic domain in 2D.")
    if suffix in GEOTIFF:
        grid = Grid.of(mesh, resolution, like)
        names = [f"{field.name} {field.caption(index)}".strip() for index in field.indices]
        tags = {"length_unit": frame.unit} if frame.unit else {}
        bands = grid.means(field).reshape(-1, *grid.shape)
        write_geotiff(path, bands, grid.transform, grid.frame.crs, names, tags)
    elif is_nifti(Path(path)):
        if mesh.dim != 3:
            raise InputError(f"cannot write {path}: NIfTI is for solids. Use .tif or .nc.")
        grid = Grid.of(mesh, resolution, like)
        unit = frame.unit if frame.scale == 1 else unit_of(frame.height or np.nan)
        write_nifti(path, grid.means(field).reshape(-1, *grid.shape), grid.transform, unit)
    elif suffix in NETCDF:
        write_netcdf(path, labelled(field, resolution, like))
    elif suffix == GEOPACKAGE:
        write_geopackage(path, contour_frame(field, mass))
    elif suffix in VECTOR:
        write_geojson(path, _features(field, mass), frame.crs, frame.geographic)
    else:
        save_with_mesh(field, path)


def _features(field: GridFunction, mass: Any) -> list[tuple[Any, dict[str, Any]]]:
    shares = list(map(as_share, np.ravel(CONTOURS if mass is None else mass).tolist()))
    return [feature for index in field.indices for feature in _contours(field, index, shares)]


def contour_frame(field: GridFunction, mass: Any) -> Any:
    """A GeoDataFrame of the contours that hold each share in `mass`."""
    if (field.space.mesh.dim, field.space.mesh.width) != (2, 2):
        raise InputError("a GeoDataFrame of contours needs a plane or geographic domain in 2D.")
    features = _features(field, mass)
    rows = [own | {"time": float(own["time"])} if "time" in own else own for _, own in features]
    return frame_of([shape for shape, _ in features], field.space.mesh.frame.crs, rows)


def _contours(
    field: GridFunction, index: tuple[int, ...], shares: list[float]
) -> list[tuple[Any, dict[str, Any]]]:
    """The widest first, so that a GIS draws the others on top. A field of zeros has none."""
    one = field[index]
    properties: dict[str, Any] = {"field": field.name, **dict(zip(field.axes, index, strict=True))}
    if one.times is not None:
        properties |= {"time": plain_times(one.times), "time_unit": one.time_unit}
    shares = sorted(shares, reverse=True) if one.values.any() else []
    return [(contour(one, share), properties | {"mass": share}) for share in shares]


def save_with_mesh(
    field: GridFunction, path: PathLike, about: dict[str, Any] | None = None
) -> None:
    """Write a mesh file, with anything more `about` the field among its notes."""
    from femwalk.formats.meshes.writer import write_mesh  # meshio is slow to import

    own = {}
    if field.shown_on is not None:  # which is what other programs see
        with TemporaryDirectory() as folder:
            save_with_mesh(replace(field, shown_on=None), inner := Path(folder, OWN_FILE))
            own["own"] = b64encode(inner.read_bytes()).decode()
        field = field.shown()
    space, record = field.space, record_of(field.space, bare=True)
    (record.node_data if space.location == "node" else record.cell_data).update(field.arrays())
    if isinstance(space, Weighted):
        record.cell_data.update(
            packed(WEIGHT.format(field.name), space, space.weight, space.for_forms)
        )
    times = None if field.times is None else plain_times(field.times)
    saved = {"name": field.name, "axes": field.axes, "shape": field.values.shape, "times": times}
    saved |= {
        "epoch": field.epoch,
        "limits": field.limits,
        "mesh_error": field.error and field.error.plain(),
        **own,
    }
    record.notes["field"] = saved | {"time_unit": field.time_unit, "fades": field.fades}
    if about:
        record.notes["about"] = about
    write_mesh(path, record)


def read_function(path: PathLike, name: str | None) -> GridFunction:
    """See `Field.read`."""
    if isinstance(path, str | Path) and Path(path, DENSITY_FILE).is_file():
        path = Path(path, DENSITY_FILE)
    if isinstance(path, str | Path) and Path(path).suffix.lower() in NETCDF:
        raise InputError(f"{path} holds a grid. Use Raster(xarray.open_dataarray(path)).")
    record = read_valid(path, None, None, None)
    space, saved = space_of(record), record.notes.get("field", {})
    scalars, vectors, width = space.mesh.arrays, space.mesh.vectors, space.mesh.width
    arrays, labels = scalars | vectors, {}
    if saved and name in (None, saved["name"]):
        times = None if saved["times"] is None else frozen(np.array(saved["times"], float))[()]
        labels = {"times": times, "time_unit": saved["time_unit"], "fades": saved["fades"]}
        labels |= {
            "epoch": saved.get("epoch", 0.0),
            "limits": saved.get("limits"),
            "error": MeshError.from_plain(saved.get("mesh_error")),
        }
        name, axes, shape = saved["name"], saved["axes"], saved["shape"][:-1]
    elif name in arrays or (name is None and len(scalars or vectors) == 1):
        name = name or next(iter(arrays))
        axes, shape = ([COMPONENT], [width]) if name in vectors else ([], [])
    else:
        raise InputError(f"name one of the fields of {path}: {', '.join(arrays) or 'it has none'}.")
    # Earlier releases wrote an array for each component.
    joined = axes[-1:] == [COMPONENT] and array_name(name, (0,) * (len(shape) - 1)) in vectors
    shape = shape[:-1] if joined else shape
    keys = [array_name(name, index) for index in np.ndindex(*shape)]
    if missing := [key for key in keys if key not in arrays]:
        raise InputError(f"{path} is damaged: it has no values named {missing[0]!r}.")
    places, rows = zip(*map(arrays.__getitem__, keys), strict=True)
    values = np.reshape(rows, (*shape, *rows[0].shape))
    values = as_components(values, width, name) if joined else values
    if labels and "own" in saved:
        with TemporaryDirectory() as folder:
            (inner := Path(folder, OWN_FILE)).write_bytes(b64decode(saved["own"]))
            own = replace(read_function(inner, None), shown_on=space.front)
        if values.shape[:-1] == own.values.shape[:-1] and np.allclose(own.shown().values, values):
            return own  # unless another program has changed the file
    weights = map(WEIGHT.format, (re.sub(r"(_\d+)+$", "", name), name))
    if places[0] == "cell":
        space = CellSpace(space.front)
    elif key := next((key for key in weights if key in record.cell_data), None):
        space = space.weighted(*unpacked(key, space, record.cell_data))
    return GridFunction(space, values, name, tuple(axes), **labels)
