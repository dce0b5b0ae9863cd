"""A raster on a mesh."""

from functools import cached_property

import numpy as np
from scipy import ndimage

from femwalk.checks import show
from femwalk.errors import InputError, warn
from femwalk.fem.expressions.base import Expression
from femwalk.fem.expressions.tabulated import OWN_POINTS, binned_means
from femwalk.fem.space.quadrature import Quadrature
from femwalk.formats.crs import describe_crs, reprojection
from femwalk.formats.rasters import WHOLE, Pixels
from femwalk.geometry.frame import Frame
from femwalk.geometry.mesh.triangulation import Triangulation
from femwalk.numerics.quadrature import simplex_rule

# A domain may reach this many pixels beyond the raster's edge, as outlines often do.
OVERHANG = 1.0
# Of a large file, so many pixels are read beyond the domain, and across its smallest cell.
MARGIN, PER_CELL = 16, 16


class PlacedRaster(Expression):
    """A raster in a mesh's coordinates. With fewer axes, it is constant along the mesh's others."""

    unresolved = True

    def __init__(self, raster: Pixels, linear: bool, frame: Frame) -> None:
        assert raster.transform is not None
        self.raster, self.jumps = raster, not linear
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

    def window(self, mesh: Triangulation) -> Pixels:
        """The pixels of a file that lie round `mesh`, in as much detail as it can use."""
        with np.errstate(invalid="ignore", over="ignore"):
            nodes = np.clip(self._pixels(mesh.points), 0, self._shape)
        lo = np.maximum(np.floor(nodes.min(axis=0)) - MARGIN, 0).astype(int)
        hi = np.minimum(np.ceil(nodes.max(axis=0)) + MARGIN, self._shape).astype(int)
        step = 1.0
        if (hi - lo).prod() > WHOLE / 8:
            cell = np.ptp(nodes[mesh.cells], axis=1).max(axis=1).min()
            step = max(cell / PER_CELL, np.sqrt((hi - lo).prod() / WHOLE), 1)
        counts = np.ceil((hi - lo) / step).astype(int)
        axes = np.linalg.inv(self._inverse)
        transform = np.c_[axes * (hi - lo) / counts, self._corner + axes @ lo]
        return self.raster._replace(
            values=self.raster.values.read(lo, hi, counts), transform=transform
        )

    def check(self, mesh: Triangulation) -> None:
        """Refuse a mesh that the raster does not cover, and report the gaps that are filled."""
        name, rule = self.raster.name, simplex_rule(mesh.dim)
        points = Quadrature(mesh, np.arange(len(mesh.cells)), rule).points
        with np.errstate(invalid="ignore", over="ignore"):
            pixels = self._pixels(points)
        beyond = np.maximum(-pixels, pixels - self._shape).max(axis=1)
        if beyond.max() > OVERHANG:
            raise InputError(
                f"{name} does not cover the domain: {show(points[beyond.argmax()])} is "
                f"{beyond.max():.3g} pixels beyond its edge. Check the bounds and the CRS of both "
                f"({self.raster.crs or 'none'} and {mesh.frame.crs or 'none'})."
            )
        missing = np.isnan(self.raster.values[self._index(pixels)]) | (beyond > 1e-6)
        if missing.all():
            raise InputError(f"{name} has no data anywhere in the domain.")
        if missing.any():
            share = missing.reshape(-1, len(rule)).mean(axis=1) @ mesh.volumes / mesh.measure
            warn(
                f"{name} has no data on {100 * share:.2g}% of the domain, such as at "
                f"{show(points[missing.argmax()])}. The nearest values are used there."
            )

    @cached_property
    def filled(self) -> np.ndarray:
        values = self.raster.values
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
        values, places = self.filled[tuple(map(slice, lo[::-1], hi[::-1]))], []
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
            points = reprojection(str(self.raster.crs), str(mesh.frame.crs))(points)
        return binned_means(mesh, points, values.ravel(), sizes.prod(axis=1))

    def at(self, quadrature: Quadrature) -> np.ndarray:
        pixels, count = self._pixels(quadrature.points), len(quadrature.cells)
        if self.jumps:
            return self.filled[self._index(pixels)].reshape(count, -1)
        values = ndimage.map_coordinates(self.filled, pixels.T[::-1] - 0.5, None, 1, "nearest")
        return values.reshape(count, -1)

    def called(self, points: np.ndarray, frame: Frame) -> np.ndarray:
        with np.errstate(invalid="ignore", over="ignore"):
            pixels = self._pixels(points)
        inside = ((pixels > -1e-9) & (pixels < self._shape + 1e-9)).all(axis=1)
        own = np.where(inside, self.raster.values[self._index(pixels)], np.nan)
        if self.jumps:
            return own
        places = np.clip(pixels, 0, self._shape).T[::-1] - 0.5
        return ndimage.map_coordinates(self.filled, places, None, 1, "nearest") + 0 * own

    def doubtful_cells(self, mesh: Triangulation, pixels: float = 2) -> np.ndarray:
        spans = np.ptp(self._pixels(mesh.points)[mesh.cells], axis=1)
        return np.flatnonzero(spans.max(axis=1) > pixels)
