"""A field in the file that a suffix asks for."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from femwalk.errors import InputError
from femwalk.fem.maps import to_pixels
from femwalk.formats.files import PathLike, plain_times
from femwalk.formats.gis import geotiff_library, write_geojson, write_geotiff

if TYPE_CHECKING:
    from femwalk.fem.field import Field

GEOTIFF, GEOJSON = (".tif", ".tiff"), (".geojson", ".json")
CONTOURS = (0.5, 0.95)


def save_field(
    field: "Field", path: PathLike, resolution: float | None, mass: ArrayLike | None
) -> None:
    """Write `field` as a GeoTIFF, as contours in GeoJSON, or with its mesh."""
    suffix, mesh = Path(path).suffix.lower(), field.mesh
    if (resolution is not None and suffix not in GEOTIFF) or (
        mass is not None and suffix not in GEOJSON
    ):
        raise InputError(f"resolution goes with .tif, and mass with .geojson; got {path}.")
    if suffix in GEOTIFF + GEOJSON and (mesh.dim, mesh.points.shape[1]) != (2, 2):
        raise InputError(f"cannot write {path}: a map needs a plane or geographic domain in 2D.")
    indices = list(np.ndindex(field.values.shape[:-1]))
    if suffix in GEOTIFF:
        geotiff_library()  # before the work
        bands, transform = to_pixels(mesh, field, resolution)
        names = [f"{field.name} {field._caption(index)}".strip() for index in indices]
        write_geotiff(
            path, bands, transform, mesh.crs, names, {"length_unit": mesh.unit} if mesh.unit else {}
        )
    elif suffix in GEOJSON:
        shares = np.ravel(CONTOURS if mass is None else mass).tolist()
        features = [f for index in indices for f in _contours(field, index, shares)]
        write_geojson(path, features, mesh.crs)
    else:
        _save_with_mesh(field, path)


def _contours(
    field: "Field", index: tuple[int, ...], shares: list[float]
) -> list[tuple[Any, dict[str, Any]]]:
    """The widest first, so that a GIS draws the others on top. A field of zeros has none."""
    one = field[index]
    properties: dict[str, Any] = {"field": field.name, **dict(zip(field.axes, index, strict=True))}
    if one.times is not None:
        properties |= {"time": plain_times(one.times), "time_unit": one.time_unit}
    shares = sorted(shares, reverse=True) if one.values.any() else []
    return [(one.contour(share), properties | {"mass": share}) for share in shares]


def _save_with_mesh(field: "Field", path: PathLike) -> None:
    from femwalk.formats.meshes.writer import write_mesh  # meshio is slow to import

    record = field.mesh._with(fields={})._record()
    (record.node_data if field.location == "node" else record.cell_data).update(field._arrays())
    record.notes["field"] = {
        "name": field.name,
        "axes": field.axes,
        "shape": field.values.shape,
        "times": None if field.times is None else plain_times(field.times),
        "time_unit": field.time_unit,
        "fades": field._fades,
    }
    write_mesh(path, record)
