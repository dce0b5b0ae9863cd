"""A density given on a regular grid."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from femwalk.checks import as_finite, as_numbers, frozen, show
from femwalk.density.base import Density
from femwalk.errors import InputError, note, warn
from femwalk.fem.expressions.base import Deferred, Expression
from femwalk.fem.expressions.tabulated import OWN_POINTS, binned_means, held_to
from femwalk.fem.space.quadrature import Quadrature
from femwalk.fem.space.space import Space
from femwalk.files import PathLike, existing
from femwalk.formats.crs import describe_crs, reprojection
from femwalk.formats.rasters import Pixels, read_grid
from femwalk.geometry.frame import Frame
from femwalk.geometry.mesh.triangulation import Triangulation
from femwalk.numerics.quadrature import simplex_rule

# A domain may reach this many pixels beyond the raster's edge, as outlines often do.
OVERHANG = 1.0

Interpolation = Literal["nearest", "linear"]


class Raster(Density):
    """Values on a grid of pixels or voxels.

    Parameters
    ----------
    values : (rows, columns) or (layers, rows, columns) array
        Laid out as an image: x runs along the last axis, and layers rise with z. NaN and masked
        pixels take the value of the nearest pixel that has one, with a warning.
    bounds : (lo, hi), optional
        The grid's outer corners. By default it is stretched over the mesh's bounding box.
    origin : "upper" or "lower"
        Whether the first row has the largest y, as in an image, or the smallest.
    crs : str or int, optional
        If it is not the mesh's, points are reprojected; that needs the `geo` extra.
    interpolation : "nearest" or "linear"
        By default each pixel is constant.
    """

    def __init__(
        self,
        values: ArrayLike | Pixels,
        bounds: ArrayLike | None = None,
        *,
        origin: Literal["upper", "lower"] = "upper",
        crs: object = None,
        interpolation: Interpolation = "nearest",
    ) -> None:
        if not isinstance(values, Pixels):
            values = Pixels(as_numbers(values, "a raster's values"))
        self.values: np.ndarray = frozen(values.values)
        if not 1 <= self.values.ndim <= 3 or np.isnan(self.values).all():
            raise InputError(
                f"a raster needs values on 1 to 3 axes; got shape {self.values.shape}"
                + ", all missing." * (1 <= self.values.ndim <= 3)
            )
        if origin not in ("upper", "lower"):
            raise InputError(f"origin must be 'upper' or 'lower'; got {origin!r}.")
        if interpolation not in ("nearest", "linear"):
            raise InputError(f"interpolation must be 'nearest' or 'linear'; got {interpolation!r}.")
        self.crs: str | None = None if crs is None else describe_crs(crs).name
        self._origin, self._interpolation, self._name = origin, interpolation, values.name
        self._transform = values.transform if bounds is None else self._spanning(bounds)

    @classmethod
    def read(
        cls,
        path: PathLike,
        *,
        band: int | None = None,
        bounds: ArrayLike | None = None,
        crs: object = None,
        interpolation: Interpolation = "nearest",
    ) -> "Raster":
        """A GeoTIFF, ESRI ASCII grid, `.npy` array, or an image's brightness from 0 to 1.

        `bounds` and `crs` override what the file, its world file or its `.prj` says.
        """
        path = existing(path)
        pixels = read_grid(path, band)
        pixels = pixels._replace(values=as_numbers(pixels.values, str(path)), name=str(path))
        return cls(pixels, bounds, crs=crs or pixels.crs, interpolation=interpolation)

    def map(self, values: Mapping[float, float]) -> "Raster":
        """The raster of the value of each pixel's class. Every class must have one."""
        pixels = Pixels(by_class(self.values, values, self._name), self._transform, name=self._name)
        return Raster(pixels, origin=self._origin, crs=self.crs, interpolation=self._interpolation)

    def _spanning(self, bounds: ArrayLike) -> np.ndarray:
        """The transform from pixels to coordinates that fills a box."""
        corners, dim = as_numbers(bounds, "bounds"), self.values.ndim
        valid = corners.size == 2 * dim and np.isfinite(corners).all()
        if not (valid and (np.diff(corners.reshape(2, dim), axis=0) > 0).all()):
            raise InputError(f"bounds must be a lower and upper corner in {dim}D; got {bounds!r}.")
        corners = corners.reshape(2, dim)
        if dim > 1 and self._origin == "upper":
            corners[:, 1] = corners[::-1, 1]
        return np.c_[np.diag((corners[1] - corners[0]) / self.values.shape[::-1]), corners[0]]

    @property
    def _inner(self) -> Expression:
        return Deferred(self._bind)

    def _bind(self, space: Space) -> Expression:
        mesh, dim, transform = space.mesh, self.values.ndim, self._transform
        if dim > mesh.width:
            raise InputError(f"{self._name} has {dim} axes, but the mesh has {mesh.width}.")
        if transform is None:
            note(f"{self._name} has no place of its own, so it is stretched over the domain")
            transform = self._spanning(mesh.bounds[:, :dim])
        pixels = Pixels(self.values, transform, self.crs, self._name)
        placed = PlacedRaster(pixels, self._interpolation == "linear", mesh.frame)
        placed.check(mesh)
        return held_to(placed, mesh, placed.cell_means(mesh))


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


class PlacedRaster(Expression):
    """A raster in a mesh's coordinates. With fewer axes, it is constant along the mesh's others."""

    unresolved = True

    def __init__(self, raster: Pixels, linear: bool, frame: Frame) -> None:
        assert raster.transform is not None
        self._raster, self.jumps = raster, not linear
        self._shape, self._corner = np.array(raster.values.shape[::-1]), raster.transform[:, -1]
        self._inverse = np.linalg.inv(raster.transform[:, :-1])
        self._middle = raster.transform[0] @ np.r_[self._shape / 2, 1]
        reprojected = raster.crs and frame.crs and raster.crs != frame.crs
        self._reproject = reprojection(str(frame.crs), str(raster.crs)) if reprojected else None
        self._angular = describe_crs(raster.crs).geographic if raster.crs else frame.geographic

    def _pixels(self, points: np.ndarray) -> np.ndarray:
        """Where `points` lie in the grid, in pixels from its corner: column, row, layer."""
        points = self._reproject(points) if self._reproject else points.copy()
        if self._angular:
            points[:, 0] -= 360 * np.round((points[:, 0] - self._middle) / 360)
        offsets = points[:, : len(self._shape)] - self._corner
        return np.nan_to_num(offsets @ self._inverse.T, nan=-np.inf)

    def _index(self, pixels: np.ndarray) -> tuple[np.ndarray, ...]:
        return tuple(np.clip(pixels, 0, self._shape - 1).astype(int).T[::-1])

    def check(self, mesh: Triangulation) -> None:
        """Refuse a mesh that the raster does not cover, and report the gaps that are filled."""
        name, rule = self._raster.name, simplex_rule(mesh.dim)
        points = Quadrature(mesh, np.arange(len(mesh.cells)), rule).points
        with np.errstate(invalid="ignore", over="ignore"):
            pixels = self._pixels(points)
        beyond = np.maximum(-pixels, pixels - self._shape).max(axis=1)
        if beyond.max() > OVERHANG:
            raise InputError(
                f"{name} does not cover the domain: {show(points[beyond.argmax()])} is "
                f"{beyond.max():.3g} pixels beyond its edge. Check the bounds and the CRS of both "
                f"({self._raster.crs or 'none'} and {mesh.frame.crs or 'none'})."
            )
        missing = np.isnan(self._raster.values[self._index(pixels)]) | (beyond > 1e-6)
        if missing.all():
            raise InputError(f"{name} has no data anywhere in the domain.")
        if missing.any():
            share = missing.reshape(-1, len(rule)).mean(axis=1) @ mesh.volumes / mesh.measure
            warn(
                f"{name} has no data on {100 * share:.2g}% of the domain, such as at "
                f"{show(points[missing.argmax()])}. The nearest values are used there."
            )

    @cached_property
    def _filled(self) -> np.ndarray:
        values = self._raster.values
        missing = np.isnan(values)
        if not missing.any():
            return values
        sides = np.linalg.norm(np.linalg.inv(self._inverse), axis=0)[::-1]
        return values[tuple(ndimage.distance_transform_edt(missing, sides, False, True))]

    def cell_means(self, mesh: Triangulation) -> np.ndarray:
        """The mean of the pixels in each cell that holds many; NaN in the others."""
        dim, corners = len(self._shape), self._pixels(mesh.points)
        if (dim, dim) != (mesh.dim, mesh.width) or not len(self.doubtful_cells(mesh, 6)):
            return np.full(len(mesh.cells), np.nan)
        lo = np.clip(corners.min(axis=0), 0, self._shape - 1).astype(int)
        hi = np.clip(np.ceil(corners.max(axis=0)), lo + 1, self._shape).astype(int)
        # Blocks of pixels stand for a large raster, and parts of pixels for a small one.
        step = ((hi - lo).prod() / OWN_POINTS) ** (1 / dim)
        step = int(np.ceil(step)) if step > 1 else 1 / min(3, int(1 / step))
        values, places = self._filled[tuple(map(slice, lo[::-1], hi[::-1]))], []
        for axis, count in enumerate(values.shape):
            starts = np.arange(round(count / step) if step < 1 else -(-count // step)) * step
            widths = np.diff(starts, append=count)
            places.append((starts + widths / 2, widths))
            sums = np.add.reduceat(values, (starts + 1e-9).astype(int), axis)
            values = sums / np.expand_dims(np.maximum(widths, 1), tuple(set(range(dim)) - {axis}))
        pixels, sizes = (
            np.stack(np.meshgrid(*each, indexing="ij")[::-1], -1).reshape(-1, dim)
            for each in zip(*places, strict=True)
        )
        points = (lo + pixels) @ np.linalg.inv(self._inverse).T + self._corner
        if self._reproject:
            points = reprojection(str(self._raster.crs), str(mesh.frame.crs))(points)
        return binned_means(mesh, points, values.ravel(), sizes.prod(axis=1))

    def at(self, quadrature: Quadrature) -> np.ndarray:
        pixels, count = self._pixels(quadrature.points), len(quadrature.cells)
        if self.jumps:
            return self._filled[self._index(pixels)].reshape(count, -1)
        values = ndimage.map_coordinates(self._filled, pixels.T[::-1] - 0.5, None, 1, "nearest")
        return values.reshape(count, -1)

    def doubtful_cells(self, mesh: Triangulation, pixels: float = 2) -> np.ndarray:
        spans = np.ptp(self._pixels(mesh.points)[mesh.cells], axis=1)
        return np.flatnonzero(spans.max(axis=1) > pixels)
