"""Grids of values from files."""

import io
import re
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np

from femwalk.errors import InputError
from femwalk.files import read_text
from femwalk.formats.extras import require

IMAGES = (".png", ".jpg", ".jpeg", ".bmp", ".gif")
SUFFIXES = (".tif", ".tiff", ".asc", ".npy", *IMAGES)


class Pixels(NamedTuple):
    """Values, NaN where there are none, with x along the last axis.

    `transform`, `(D, D + 1)`, takes (column, row, …, 1), counted from a corner, to coordinates.
    It is None if the file does not say where it lies.
    """

    values: np.ndarray
    transform: np.ndarray | None = None
    crs: str | None = None
    name: str = "the raster"


def read_grid(path: Path, band: int | None) -> Pixels:
    """A GeoTIFF, an ESRI ASCII grid, an image or a NumPy array."""
    suffix = path.suffix.lower()
    if suffix not in SUFFIXES:
        raise InputError(f"cannot read a raster from {path}. Use one of: {', '.join(SUFFIXES)}.")
    if suffix in (".tif", ".tiff"):
        return _geotiff(path, band)
    if band not in (None, 1):
        raise InputError(f"{path} is read as one band; only a GeoTIFF has a band {band}.")
    try:
        if suffix == ".npy":
            return Pixels(np.load(path, allow_pickle=False))
        grid = _ascii(path) if suffix == ".asc" else _image(path)
    except InputError:
        raise
    except (OSError, ValueError, EOFError, KeyError, SyntaxError) as error:
        raise InputError(f"cannot read {path}: it is cut off or damaged ({error}).") from error
    projection = path.with_suffix(".prj")
    return grid._replace(crs=read_text(projection)) if projection.is_file() else grid


def _geotiff(path: Path, band: int | None) -> Pixels:
    rasterio = require("rasterio", "geo", f"reading {path}")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", rasterio.errors.NotGeoreferencedWarning)
            with rasterio.open(path, driver="GTiff") as file:
                band = 1 if band is None and file.count == 1 else band
                if band is None or not 1 <= band <= file.count:
                    raise InputError(f"{path} has bands 1 to {file.count}. Choose one with band=.")
                values = file.read(band, masked=True).astype(float).filled(np.nan)
                values = values * file.scales[band - 1] + file.offsets[band - 1]
                placed = not file.transform.is_identity
                transform = np.reshape(tuple(file.transform)[:6], (2, 3)) if placed else None
                return Pixels(values, transform, file.crs.to_string() if file.crs else None)
    except rasterio.errors.RasterioError as error:
        raise InputError(f"cannot read {path}: it is cut off or damaged ({error}).") from error


def _ascii(path: Path) -> Pixels:
    text = read_text(path).replace(",", ".")
    head = re.match(r"(?:\s*(?!nan\b)[a-z_]+[ \t]+\S+)*", text, re.IGNORECASE)
    assert head is not None
    words = head[0].lower().split()
    header = dict(zip(words[::2], map(float, words[1::2]), strict=True))
    rows, columns = int(header["nrows"]), int(header["ncols"])
    values = np.array(text[head.end() :].split(), float)
    if len(values) != rows * columns:
        raise InputError(f"{path} has {len(values):,} values, not its {rows:,} × {columns:,}.")
    values[values == header.get("nodata_value", -9999)] = np.nan
    dx, dy = (header[key] if key in header else header["cellsize"] for key in ("dx", "dy"))
    west = header["xllcorner"] if "xllcorner" in header else header["xllcenter"] - dx / 2
    south = header["yllcorner"] if "yllcorner" in header else header["yllcenter"] - dy / 2
    transform = np.array([[dx, 0, west], [0, -dy, south + rows * dy]])
    return Pixels(values.reshape(rows, columns), transform)


def _image(path: Path) -> Pixels:
    """Brightness from 0 to 1. Clear pixels have no value. A world file beside it places it."""
    from PIL import Image

    with Image.open(io.BytesIO(path.read_bytes())) as image:
        if image.mode.startswith("I"):
            values = np.array(image, float) / 65535
        else:
            grey, alpha = np.array(image.convert("RGBA").convert("LA"), float).transpose(2, 0, 1)
            values = np.where(alpha > 0, grey / 255, np.nan)
    suffix = path.suffix
    for world in map(path.with_suffix, (f"{suffix[:2]}{suffix[-1]}w", f"{suffix}w", ".wld")):
        if world.is_file():
            transform = np.array(read_text(world).split(), float).reshape(3, 2).T
            transform[:, 2] -= transform[:, :2].sum(axis=1) / 2  # it gives the first pixel's centre
            return Pixels(values, transform)
    return Pixels(values)
