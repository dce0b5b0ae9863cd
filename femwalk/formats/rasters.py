"""Grids of values from files. Their placement, mask and CRS are GDAL's."""

import io
import math
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np

from femwalk.errors import InputError, warn
from femwalk.files import read_text
from femwalk.formats import scans
from femwalk.limits import require_memory

IMAGES = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG", ".bmp": "BMP", ".gif": "GIF"}
DRIVERS = {".tif": "GTiff", ".tiff": "GTiff", ".asc": "AAIGrid", **IMAGES}
SUFFIXES = (*DRIVERS, ".npy", *scans.NIFTI)
# A GeoTIFF of more pixels is read only where, and as finely as, a mesh needs it.
WHOLE = 1 << 25
# Averaging more pixels than this takes over a quarter of a minute. So many are read at once.
AVERAGED, STRIP = 2.5e8, 1 << 23
# While a raster is read and filled, each pixel takes about this many bytes.
PIXEL_BYTES = 32.0
# Tie points may miss the best affine placement by this many pixels.
MISFIT = 0.5
ESRI_NODATA = -9999


@dataclass(frozen=True)
class Band:
    """Values `(rows, columns)` that are still in their file. `classes` turns them into others."""

    path: Path
    number: int
    shape: tuple[int, int]
    classes: Callable[[np.ndarray], np.ndarray] | None = None
    ndim = 2

    def whole(self) -> np.ndarray:
        counts = np.array(self.shape[::-1])
        return self.read(0 * counts, counts, counts)

    def read(self, lo: np.ndarray, hi: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """The means from one corner to another, in so many columns and rows."""
        what = f"{counts[0]:,} × {counts[1]:,} pixels of {self.path}"
        require_memory(PIXEL_BYTES * counts.prod(), what, "Use it on a mesh, which takes less.")
        columns, rows = (
            np.linspace(*each).round().astype(int) for each in zip(lo, hi, counts + 1, strict=True)
        )
        with _opened(self.path) as file:

            def strip(top: int, bottom: int, **how: Any) -> np.ndarray:
                window = (int(top), int(bottom)), (int(lo[0]), int(hi[0]))
                values = _values(file, self.number, window=window, **how)
                return self.classes(values) if self.classes else values

            if (hi - lo).prod() > max(AVERAGED, counts.prod()):
                share = (hi - lo).prod() / counts.prod()
                warn(f"{self.path} is too large to average: a pixel stands for {share:,.0f}.")
                return strip(lo[1], hi[1], out_shape=tuple(counts[::-1].tolist()))
            # GDAL's own means would be rounded to the file's type.
            means, height = [], max(1, int(STRIP * counts[1] // (hi - lo).prod()))
            for edges in (rows[at : at + height + 1] for at in range(0, counts[1], height)):
                values = strip(edges[0], edges[-1])
                sums = np.array([np.nan_to_num(values, posinf=np.inf), ~np.isnan(values)])
                for axis, starts in ((1, edges - edges[0]), (2, columns - lo[0])):
                    sums = np.add.reduceat(sums, starts[:-1], axis)
                means.append(sums[0] / np.where(sums[1], sums[1], np.nan))
        return np.vstack(means)


class Pixels(NamedTuple):
    """Values, NaN where there are none, with x along the last axis.

    `transform`, `(D, D + 1)`, takes (column, row, …, 1), counted from a corner, to coordinates.
    It is None if the file does not say where it lies. `height` is the metres in a unit of its z,
    and `unit` that of a scan's coordinates.
    """

    values: Any
    transform: np.ndarray | None = None
    crs: str | None = None
    name: str = "the raster"
    height: float | None = None
    unit: str | None = None


def is_grid(path: Path) -> bool:
    return path.name.lower().endswith(SUFFIXES)


def read_grid(path: Path, band: int | None, placed: bool = True, any_band: bool = False) -> Pixels:
    """A TIFF, NIfTI, ESRI grid, image or NumPy array; if `placed`, with its own place.

    Where only the grid matters, `any_band` will do.
    """
    suffix = path.suffix.lower()
    if scans.is_nifti(path):
        with _reading(path):
            volume, placing, unit = scans.read_nifti(path, 1 if any_band else band, PIXEL_BYTES)
        return Pixels(volume, placing if placed else None, unit=unit)
    if suffix not in SUFFIXES:
        raise InputError(f"cannot read a raster from {path}. Use one of: {', '.join(SUFFIXES)}.")
    if DRIVERS.get(suffix) != "GTiff" and band not in (None, 1):
        raise InputError(f"{path} is read as one band; only a GeoTIFF has a band {band}.")
    if suffix == ".npy":
        with _reading(path):
            array = np.load(path, "r", allow_pickle=False)
        require_memory(PIXEL_BYTES * array.size, str(path), "Take a part of it.")
        return Pixels(array)
    with _opened(path) as file:
        transform = _transform(file, path) if placed else None
        if suffix in IMAGES:
            values: np.ndarray | Band = _brightness(path)
        elif suffix == ".asc":
            values = _ascii(file, path)
        else:
            band = 1 if any_band and file.count > 1 else band
            values = _tiff(file, path, band, transform is not None)
        crs = file.crs or file.gcps[1]
        if placed and values.ndim == 3 and (told := scans.stack_spacing(file.tags())):
            assert isinstance(values, np.ndarray)
            return Pixels(values, scans.spaced(values.shape, told[0], True), unit=told[1])
    wkt = crs.to_wkt(version="WKT2_2019") if crs else _projection(path.with_suffix(".prj"))
    return Pixels(values, transform, wkt)


def _projection(path: Path) -> str | None:
    """The CRS in a file. GDAL reads ArcInfo's old kind only beside a grid, so it is given one."""
    import rasterio

    text = read_text(path) if path.is_file() else None
    if not (text and text.lstrip().lower().startswith("projection")):
        return text
    with TemporaryDirectory() as folder:
        Path(folder, "a.prj").write_text(text)
        Path(folder, "a.asc").write_text("ncols 1 nrows 1 xllcorner 0 yllcorner 0 cellsize 1\n0\n")
        with rasterio.open(Path(folder, "a.asc")) as file:
            return file.crs.to_wkt() if file.crs else text


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:  # a damaged file makes these libraries raise errors of every sort
        cause = error.__cause__ or error
        raise InputError(f"cannot read {path}: it is cut off or damaged ({cause}).") from error


@contextmanager
def _opened(path: Path, **options: str) -> Iterator[Any]:
    import rasterio  # which is slow to import

    def plain(name: str, mode: str = "rb") -> io.BytesIO:
        """GDAL takes no text with a byte-order mark."""
        Path(name).stat()
        return io.BytesIO(read_text(Path(name)).encode())

    driver = DRIVERS[path.suffix.lower()]
    # An image's suffix is often not that of its format.
    drivers = sorted({*IMAGES.values(), "GTiff", "WEBP"}) if driver in IMAGES.values() else [driver]
    with _reading(path), warnings.catch_warnings(), rasterio.Env():
        warnings.simplefilter("ignore", rasterio.errors.NotGeoreferencedWarning)
        if driver == "AAIGrid":
            file = rasterio.open(str(path.absolute()), driver=driver, opener=plain, **options)
        else:
            file = rasterio.io.DatasetReader(path.absolute().as_posix(), drivers)
        with file:
            yield file


def _transform(file: Any, path: Path) -> np.ndarray | None:
    if not file.transform.is_identity or (file.crs and not file.gcps[0] and not file.rpcs):
        return np.reshape(tuple(file.transform)[:6], (2, 3))
    if not (file.gcps[0] or file.rpcs):
        return None
    ties = np.reshape([(tie.col, tie.row, 1, tie.x, tie.y) for tie in file.gcps[0]], (-1, 5))
    if len(ties) > 2 and np.linalg.matrix_rank(ties[:, :3]) == 3:
        transform = np.linalg.lstsq(ties[:, :3], ties[:, 3:])[0].T
        misses = np.linalg.solve(transform[:, :2], transform @ ties[:, :3].T - ties[:, 3:].T)
        if np.abs(misses).max() <= MISFIT:
            return transform
    raise InputError(
        f"{path} is placed by tie points or a camera's model, which make no even grid. Warp it "
        "first, as with gdalwarp."
    )


def _values(file: Any, band: int, **window: Any) -> np.ndarray:
    if "complex" in file.dtypes[band - 1]:
        raise InputError(f"{file.name} holds complex numbers.")
    values = file.read(band, masked=True, out_dtype="float64", **window).filled(np.nan)
    return values * file.scales[band - 1] + file.offsets[band - 1]


def _tiff(file: Any, path: Path, band: int | None, placed: bool) -> np.ndarray | Band:
    """One band, or the pages of a stack as layers. Of pages with one band, `band` takes one."""
    import rasterio

    pages, name = file.subdatasets, path.absolute().as_posix()
    pages = [f"GTIFF_DIR:{number}:{name}" for number in range(1, len(pages) + 1)]
    if pages and file.count == 1 and band is not None:
        if not 1 <= band <= len(pages):
            raise InputError(f"{path} has pages 1 to {len(pages)}. Choose one with band=.")
        with rasterio.open(pages[band - 1]) as page:
            return _values(page, 1)
    solid = [n for n, kind in enumerate(file.colorinterp, 1) if kind.name != "alpha"]
    band = solid[0] if band is None and len(solid) == 1 else band
    if band is None or not 1 <= band <= file.count:
        raise InputError(f"{path} has bands 1 to {file.count}. Choose one with band=.")
    about = file.tags().get("TIFFTAG_IMAGEDESCRIPTION", "")
    axes = set(re.findall(r'(channels|slices|frames|Size[CZT])="?(?!1\b)\d', about))
    if not pages and re.search(r"^images=(?!1\b)", about, re.MULTILINE):
        raise InputError(f"{path} is an ImageJ stack in one page. Save it with a page for each.")
    if not pages:
        large = math.prod(file.shape) > WHOLE
        return Band(path.absolute(), band, file.shape) if large else _values(file, band)
    what = f"the {len(pages):,} pages of {path}"
    require_memory(PIXEL_BYTES * len(pages) * math.prod(file.shape), what, "Take a part of them.")
    layers = []
    for each in pages:
        with rasterio.open(each) as page:
            layers.append(_values(page, band))
    mixed = len(axes) > 1 or (file.count == 1 and axes & {"channels", "SizeC"})
    if placed or mixed or len({layer.shape for layer in layers}) != 1:
        raise InputError(
            f"{what} make no volume: they are maps, differ in size, or mix channels or times. "
            "Choose one with band=."
        )
    return np.array(layers)


def _ascii(file: Any, path: Path) -> np.ndarray:
    # GDAL takes a word for 0, and passes over values that are too many.
    body = re.sub(r"(?im)^\s*(?!nan\b|inf\b)[a-z_]+[ \t]+\S+\s*$", "", read_text(path))
    rows, columns = file.shape
    if (count := len(np.array(body.replace(",", ".").split(), float))) != rows * columns:
        raise InputError(f"{path} has {count:,} values, not its {rows:,} × {columns:,}.")
    with _opened(path, DATATYPE="Float64") as exact:  # which would miss a rounded mark of no data
        values = _values(exact, 1)
    missing = values == ESRI_NODATA if file.nodata is None else file.read_masks(1) == 0
    return np.where(missing, np.nan, values)


def _brightness(path: Path) -> np.ndarray:
    """From 0 to 1. Clear pixels have no value."""
    from PIL import Image

    with Image.open(path) as image:
        require_memory(PIXEL_BYTES * math.prod(image.size), str(path), "Make it smaller.")
        if getattr(image, "is_animated", False):
            warn(f"{path} has several frames, of which the first is read.")
        if image.mode.startswith("I"):
            values = np.array(image, float)
            return np.where(values == image.info.get("transparency"), np.nan, values / 65535)
        grey, alpha = np.array(image.convert("RGBA").convert("LA"), float).transpose(2, 0, 1)
    return np.where(alpha > 0, grey / 255, np.nan)
