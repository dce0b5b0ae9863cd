"""A density given on a regular grid."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial, reduce
from numbers import Real
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from femwalk.checks import as_finite, as_numbers, frozen
from femwalk.density.base import Density
from femwalk.density.gridded import gridded, spanning
from femwalk.errors import InputError
from femwalk.fem.expressions.base import Expression
from femwalk.files import PathLike, existing
from femwalk.formats.crs import describe_crs
from femwalk.formats.labelled import is_labelled, labelled_pixels
from femwalk.formats.rasters import Band, Pixels, read_grid
from femwalk.formats.scans import spaced

Interpolation = Literal["nearest", "linear"]
# NumPy's functions that are those of a raster's pixels.
SUMMARIES = {
    getattr(np, gaps + name)
    for name in ("min", "max", "mean", "median", "std", "sum", "quantile", "percentile")
    for gaps in ("", "nan")
} | {np.unique}


class Raster(Density):
    """Values on a grid of pixels or voxels.

    Parameters
    ----------
    values : (rows, columns) or (layers, rows, columns) array
        Laid out as an image: x runs along the last axis, and layers rise with z. NaN and masked
        pixels take the value of the nearest pixel that has one, with a warning. An xarray
        `DataArray` is placed by its coordinates and its CRS, unless there are `bounds`.
    bounds : (lo, hi), optional
        The grid's outer corners. By default it is stretched over the mesh's bounding box.
    origin : "upper" or "lower"
        Whether the first row has the largest y, as in an image, or the smallest.
    crs : str or int, optional
        If it is not the mesh's, points are reprojected.
    interpolation : "nearest" or "linear"
        By default each pixel is constant.
    spacing : float, or one for each axis of `values` in their order, optional
        The size of a pixel, in place of `bounds`. The grid's lower corner is then the origin.

    Attributes
    ----------
    crs : str or None
        The name of its coordinate reference system.

    Examples
    --------
    >>> raster = fw.Raster([[1, 2], [3, 4]], bounds=([0, 0], [2, 2]))
    >>> raster([[0.5, 1.5], [1.5, 0.5]]).tolist()
    [1.0, 4.0]
    """

    def __init__(
        self,
        values: ArrayLike | Pixels,
        bounds: ArrayLike | None = None,
        *,
        origin: Literal["upper", "lower"] = "upper",
        crs: object = None,
        interpolation: Interpolation = "nearest",
        spacing: ArrayLike | None = None,
    ) -> None:
        if bounds is not None and spacing is not None:
            raise InputError("give a raster bounds or a spacing, and not both.")
        if is_labelled(values):
            values = labelled_pixels(values, bounds is None and spacing is None)
        elif not isinstance(values, Pixels):
            values = Pixels(as_numbers(values, "a raster's values"))
        self._grid = grid = values.values
        if not isinstance(grid, Band) and (not 1 <= grid.ndim <= 3 or np.isnan(frozen(grid)).all()):
            raise InputError(
                f"a raster needs values on 1 to 3 axes; got shape {grid.shape}"
                + ", all missing." * (1 <= grid.ndim <= 3)
            )
        if origin not in ("upper", "lower"):
            raise InputError(f"origin must be 'upper' or 'lower'; got {origin!r}.")
        if interpolation not in ("nearest", "linear"):
            raise InputError(f"interpolation must be 'nearest' or 'linear'; got {interpolation!r}.")
        crs = values.crs if crs is None else crs
        self.crs: str | None = None if crs is None else describe_crs(crs).name
        self._origin, self._interpolation, self._name = origin, interpolation, values.name
        own = (
            values.transform if spacing is None else spaced(grid.shape, spacing, origin == "upper")
        )
        self._transform = own if bounds is None else spanning(grid.shape, bounds, origin == "upper")
        self._height = values.height
        self._unit = values.unit if self._transform is values.transform else None

    @property
    def values(self) -> np.ndarray:
        """The pixels, NaN where there are none."""
        if isinstance(self._grid, Band):
            self._grid = frozen(self._grid.whole())
        return self._grid

    @values.setter
    def values(self, values: np.ndarray) -> None:
        self._grid = values

    @classmethod
    def read(
        cls,
        path: PathLike,
        *,
        band: int | None = None,
        bounds: ArrayLike | None = None,
        crs: object = None,
        interpolation: Interpolation = "nearest",
        spacing: ArrayLike | None = None,
    ) -> "Raster":
        """Read a TIFF, NIfTI scan, ESRI grid, `.npy` array, or an image's brightness from 0 to 1.

        Of a very large GeoTIFF, only what a mesh needs is read.

        Parameters
        ----------
        path : str or path
            The file.
        band : int, optional
            The band to take, counted from 1. The pages of a TIFF are the layers of a volume, unless
            this takes one.
        bounds, crs, spacing
            See `Raster`. They override the file, its world file and its `.prj`.
        interpolation : "nearest" or "linear"
            See `Raster`.

        Returns
        -------
        Raster

        Examples
        --------
        >>> np.save("depth.npy", [[1, 2], [3, 4]])
        >>> print(fw.Raster.read("depth.npy", spacing=10)([15, 5]))
        4.0
        """
        path = existing(path)
        pixels = read_grid(path, band, bounds is None and spacing is None)._replace(name=str(path))
        if not isinstance(pixels.values, Band):
            pixels = pixels._replace(values=as_numbers(pixels.values, str(path)))
        return cls(pixels, bounds, crs=crs or None, interpolation=interpolation, spacing=spacing)

    def map(self, values: Mapping[float, float]) -> "Raster":
        """Give each pixel the value of its class, as for a map of land cover.

        Parameters
        ----------
        values : dict from number to float
            The value of each class. Every class in the raster must have one.

        Returns
        -------
        Raster
            It has the same pixels, and the same gaps.

        Examples
        --------
        >>> fw.Raster([[1, 2], [2, 1]]).map({1: 0.5, 2: 8}).values.tolist()
        [[0.5, 8.0], [8.0, 0.5]]
        """
        change = partial(by_class, table=values, name=self._name)
        unread = isinstance(self._grid, Band) and self._grid.classes is None
        grid = replace(self._grid, classes=change) if unread else change(self.values)
        pixels = self._pixels._replace(values=grid)
        return Raster(pixels, origin=self._origin, crs=self.crs, interpolation=self._interpolation)

    @property
    def _inner(self) -> Expression:
        pixels = self._pixels
        return gridded(
            pixels,
            self._interpolation == "linear",
            self._origin == "upper",
            partial(getattr, self, "values"),
        )

    @property
    def _pixels(self) -> Pixels:
        return Pixels(self._grid, self._transform, self.crs, self._name, self._height, self._unit)

    def __repr__(self) -> str:
        place = "unplaced" if self._transform is None else self.crs or self._unit or "planar"
        return f"<Raster of {' × '.join(map(str, self._grid.shape))} values, {place[:40]}>"

    __hash__ = Density.__hash__

    def __eq__(self, other: Any) -> Any:
        return self._compared(np.equal, other, False) if isinstance(other, Real) else self is other

    def __ne__(self, other: Any) -> Any:
        return (
            self._compared(np.not_equal, other, True)
            if isinstance(other, Real)
            else self is not other
        )

    def __gt__(self, other: Any) -> Density:
        return self._compared(np.greater, other)

    def __ge__(self, other: Any) -> Density:
        return self._compared(np.greater_equal, other)

    def __lt__(self, other: Any) -> Density:
        return self._compared(np.less, other)

    def __le__(self, other: Any) -> Density:
        return self._compared(np.less_equal, other)

    def __and__(self, other: Any) -> Density:
        return self._compared(np.logical_and, other)

    def __or__(self, other: Any) -> Density:
        return self._compared(np.logical_or, other)

    def __invert__(self) -> Density:
        return self._compared(np.equal, 0)

    def _compared(self, function: np.ufunc, other: Any, truth: bool | None = None) -> Density:
        found = self._applied(function, self, other)
        if not isinstance(found, Raster):
            return found
        return _Mask(found._pixels, self._origin, truth)  # noqa: SLF001

    def __array_function__(self, function: Any, types: Any, given: Any, options: Any) -> Any:
        if function is np.nan_to_num:  # the one function that is to see the gaps
            pixels = self._pixels._replace(
                values=function(np.array(self.values), *given[1:], **options)
            )
            return Raster(pixels, origin=self._origin, interpolation=self._interpolation)
        if function in SUMMARIES and given[0] is self:
            return function(self.values, *given[1:], **options)
        return super().__array_function__(function, types, given, options)

    def _applied(self, function: Any, *operands: Any) -> Density:
        """With numbers and rasters of the same pixels it is a raster, if it has no new gaps."""
        grids = [self._values_of(each) for each in operands]
        if any(each is None for each in grids):
            return super()._applied(function, *operands)
        with np.errstate(all="ignore"):
            values, gaps = function(*grids), reduce(np.logical_or, map(np.isnan, grids))  # type: ignore[arg-type]
        if not (np.isfinite(values) | gaps).all() or gaps.all():
            return super()._applied(function, *operands)
        pixels = self._pixels._replace(values=np.where(gaps, np.nan, values).astype(float))
        return Raster(pixels, origin=self._origin)

    def _values_of(self, other: Any) -> np.ndarray | float | None:
        """Those of an operand in its pixels, if it is plain what they are."""
        if not isinstance(other, Raster):
            return float(other) if isinstance(other, Real) else None
        ours, theirs = self._pixels, other._pixels  # noqa: SLF001
        kinds = (other._interpolation, other._origin) == ("nearest", self._origin)  # noqa: SLF001
        if not kinds or isinstance(theirs.values, Band) or ours.values.shape != theirs.values.shape:
            return None
        placed = np.array_equal(np.asarray(ours.transform), np.asarray(theirs.transform))
        return (
            theirs.values
            if placed and (ours.crs, ours.height) == (theirs.crs, theirs.height)
            else None
        )


class _Mask(Raster):
    """What a comparison gives. As a condition, == and != have the `truth` of identity."""

    def __init__(self, pixels: Pixels, origin: Any, truth: bool | None) -> None:
        super().__init__(pixels, origin=origin)
        self._truth = truth

    def __bool__(self) -> bool:
        if self._truth is None:
            raise InputError(
                "a mask is neither true nor false. Join masks as in (a > 1) & (a < 5)."
            )
        return self._truth


def by_class(classes: np.ndarray, table: Mapping[Any, float], name: str) -> np.ndarray:
    """The values that a `table` gives to numbered `classes`. NaN stays."""
    if not isinstance(table, Mapping):
        raise InputError(f"the classes' values must be a dict; got {type(table).__name__}.")
    keys = as_numbers(list(table), f"the classes of {name}").tolist()
    values = {
        key: as_finite(v, f"the value of class {key:g}")
        for key, v in zip(keys, table.values(), strict=True)
    }
    known = ~np.isnan(classes)
    present, where = np.unique(classes[known], return_inverse=True)
    if missing := [f"{key:g}" for key in present.tolist() if key not in values]:
        more = f" and {len(missing) - 10:,} more" * (len(missing) > 10)
        raise InputError(f"no value is given for class {', '.join(missing[:10])}{more} of {name}.")
    result = np.full(classes.shape, np.nan)
    result[known] = np.array([values[key] for key in present.tolist()])[where]
    return result
