"""GeoTIFF and GeoJSON out."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import shapely
import shapely.affinity

from femwalk.files import PathLike, replacing
from femwalk.formats.crs import WGS84


def write_geotiff(
    path: PathLike,
    bands: np.ndarray,
    transform: np.ndarray,
    crs: str | None,
    names: Sequence[str],
    tags: dict[str, str],
) -> None:
    """Write `(bands, rows, columns)` values, with NaN for no data."""
    import rasterio  # which is slow to import

    count, height, width = bands.shape
    options = {"nodata": np.nan, "compress": "deflate", "predictor": 3, "dtype": "float64"}
    place = {"crs": crs, "transform": rasterio.Affine(*transform.ravel())}
    with (
        replacing(path) as draft,
        rasterio.open(draft, "w", "GTiff", width, height, count, **place, **options) as file,
    ):
        file.write(bands)
        file.descriptions = tuple(names)
        file.update_tags(**tags)


def write_geojson(
    path: PathLike,
    features: Sequence[tuple[shapely.Geometry, dict[str, Any]]],
    crs: str | None,
    geographic: bool,
) -> None:
    """Write geometries with their properties. A CRS other than GeoJSON's own is named."""
    document: dict[str, Any] = {"type": "FeatureCollection"}
    if crs not in (None, WGS84):
        name = str(crs).replace("EPSG:", "urn:ogc:def:crs:EPSG::", str(crs).startswith("EPSG:"))
        document["crs"] = {"type": "name", "properties": {"name": name}}
    document["features"] = [
        {"type": "Feature", "properties": properties, "geometry": _standard(geometry, geographic)}
        for geometry, properties in features
    ]
    with replacing(path) as draft:
        draft.write_text(json.dumps(document) + "\n")


def _standard(polygons: shapely.Geometry, geographic: bool) -> dict[str, Any]:
    """As RFC 7946 has them: cut at the date line, with outer rings that run anticlockwise."""
    west, _, east, _ = polygons.bounds
    if geographic and (west < -180 or east > 180):
        turns = (shapely.affinity.translate(polygons, 360 * turn) for turn in range(-2, 3))
        parts = shapely.get_parts([each & shapely.box(-180, -91, 180, 91) for each in turns])
        polygons = shapely.union_all(parts[shapely.area(parts) > 0])
    return shapely.orient_polygons(polygons).__geo_interface__
