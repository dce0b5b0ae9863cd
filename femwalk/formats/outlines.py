"""Outlines from files."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import shapely
import shapely.geometry

from femwalk.errors import InputError
from femwalk.files import read_text
from femwalk.formats.extras import require

SUFFIXES = (".geojson", ".json", ".wkt", ".shp", ".gpkg")


class Outlines(NamedTuple):
    """`degrees_by_default`: with no CRS, the format means longitude and latitude.

    `standard`: it has a rule for long edges, and outer rings that follow it run anticlockwise.
    """

    geometries: list[shapely.Geometry]
    crs: str | None
    degrees_by_default: bool
    standard: bool = True


def read_outlines(path: Path, layer: str | None) -> Outlines:
    """Every geometry in a file, or in one `layer` of a GeoPackage."""
    suffix = path.suffix.lower()
    if suffix in (".shp", ".gpkg"):
        return _read_layer(path, layer)
    return _read_wkt(path) if suffix == ".wkt" else _read_geojson(path)


def _read_wkt(path: Path) -> Outlines:
    """One geometry after another, each perhaps with PostGIS's SRID before it."""
    text, srid = read_text(path), re.compile(r"SRID=(\d+);", re.IGNORECASE)
    codes = set(srid.findall(text))
    if len(codes) > 1:
        raise InputError(f"{path} mixes the SRIDs {', '.join(sorted(codes))}. Use one.")
    try:
        between = r"(?:(?<=\))|(?<=EMPTY))[\s;]*(?=[A-Za-z])"
        geometries = shapely.from_wkt(re.split(between, srid.sub("", text).strip("; \t\r\n")))
    except (shapely.errors.ShapelyError, NotImplementedError) as error:  # the latter of arcs
        raise InputError(f"{path} is not valid WKT: {error}") from None
    return Outlines(list(geometries), next(iter(codes - {"0"}), None), False, False)


def read_attributed(path: Path, layer: str | None) -> tuple[Outlines, Any]:
    """A geometry or None for each feature of a file of points, and their attributes."""
    if path.suffix.lower() in (".shp", ".gpkg"):
        meta, shapes, columns = _features(path, layer, "Point", "--sheet")
        return Outlines(shapes, *_layer_crs(meta["crs"])), dict(
            zip(meta["fields"], columns, strict=True)
        )
    document = _document(path)
    collection = isinstance(document, dict) and document.get("type") == "FeatureCollection"
    listed = collection and isinstance(document.get("features"), list)
    features = document["features"] if listed else [document]
    found = [geometries_in(each, str(path)) for each in features]
    if not any(found):
        raise InputError(f"{path} has no points.")
    shapes = [next(iter(each), None) for each in found]
    given = (each.get("properties") for each in features)
    attributes = [each if isinstance(each, dict) else {} for each in given]
    return Outlines(shapes, _crs_member(document, path), True), attributes


def _read_layer(path: Path, layer: str | None) -> Outlines:
    meta, shapes, _ = _features(
        path, layer, "Polygon", "layer= (--layer)", columns=[], force_2d=True
    )
    shapes = [each for each in shapes if each is not None]
    if path.suffix.lower() == ".shp":  # whose outer rings run clockwise
        shapes = list(shapely.reverse(shapes))
    return Outlines(shapes, *_layer_crs(meta["crs"]))


def _layer_crs(crs: str | None) -> tuple[str | None, bool]:
    """A GeoPackage has two entries for a CRS that is not known, one of them in degrees."""
    undefined = re.match(r'(?i)\w+\["Undefined (geographic|Cartesian)? ?SRS"', crs or "")
    return (None, "geographic" in undefined[0].lower()) if undefined else (crs, False)


def _features(path: Path, layer: str | None, kind: str, option: str, **how: Any) -> tuple[Any, ...]:
    """What GDAL says of the `layer`, or of the only one of this `kind`; its shapes; its columns."""
    pyogrio = require("pyogrio", "geo", f"reading {path}")

    def holds(name: str, declared: str) -> bool:
        if re.search("Point|LineString|Polygon", declared):
            return kind in declared
        shapes = shapely.from_wkb(pyogrio.raw.read(path, layer=name, columns=[])[2])
        parts = shapely.get_parts(shapely.get_parts(shapes))
        return any(part.geom_type == kind for part in parts)

    try:
        layers = {name: held for name, held in pyogrio.list_layers(path) if held is not None}
        if layer is None:
            apt = [name for name, held in layers.items() if holds(name, held)] or list(layers)
            layer = apt[0] if len(apt) == 1 else None
        if layer not in layers:
            raise InputError(
                f"{path} has the layers: {', '.join(layers) or 'none'}. Choose one with {option}."
            )
        meta, _, shapes, columns = pyogrio.raw.read(path, layer=layer, **how)
    except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError) as error:
        raise InputError(f"cannot read {path}: {error}") from None
    return meta, list(shapely.from_wkb(shapes)), columns


def _read_geojson(path: Path) -> Outlines:
    document = _document(path)
    return Outlines(geometries_in(document, str(path)), _crs_member(document, path), True)


def _document(path: Path) -> Any:
    try:
        return json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise InputError(
            f"{path} is not valid JSON at line {error.lineno}, column {error.colno}: {error.msg}."
        ) from None
    except RecursionError:
        raise InputError(f"{path} is not GeoJSON: its lists are nested too deeply.") from None


def geometries_in(document: Any, name: str) -> list[shapely.Geometry]:
    """The geometries of a GeoJSON feature collection, feature or geometry."""
    if isinstance(document, list):
        raise InputError(f"{name} is not GeoJSON: it is a list, and no feature or geometry.")
    try:
        if document["type"] == "FeatureCollection":
            return [each for item in document["features"] for each in geometries_in(item, name)]
        if document["type"] == "Feature":
            return geometries_in(document["geometry"], name) if document["geometry"] else []
        return [shapely.geometry.shape(document)]
    except InputError:
        raise
    except KeyError as error:
        raise InputError(f"{name} is not GeoJSON: the member {error} is missing.") from None
    except (
        TypeError,
        ValueError,
        IndexError,
        AttributeError,
        shapely.errors.ShapelyError,
    ) as error:
        raise InputError(f"{name} is not usable GeoJSON: {error}") from None


def stated_crs(given: Any) -> Any:
    """The CRS of a data frame, of GeoJSON with a member for it, or of geometries with an SRID."""
    if isinstance(given, Mapping):
        return _crs_member(given, "the polygon")
    shapes = given if isinstance(given, list | tuple) else [given]
    codes = {int(shapely.get_srid(each)) for each in shapes if isinstance(each, shapely.Geometry)}
    if len(codes := codes - {0}) > 1:
        raise InputError(f"the polygons mix the SRIDs {sorted(codes)}. Use one.")
    framed = hasattr(given, "__geo_interface__")
    return next(iter(codes), getattr(given, "crs", None) if framed else None)


def _crs_member(document: Mapping[str, Any], path: Path | str) -> str | None:
    member = document.get("crs")
    if member is None or isinstance(member, str):
        return member
    try:
        properties = member["properties"]
        return properties["name"] if "name" in properties else f"EPSG:{properties['code']}"
    except (KeyError, TypeError):
        raise InputError(f"{path}: its 'crs' member names no CRS. Mend or remove it.") from None
