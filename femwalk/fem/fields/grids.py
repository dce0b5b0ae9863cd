"""A field on a regular grid: its own, or one that the user has."""

from dataclasses import dataclass
from itertools import product
from os import PathLike
from typing import Any

import numpy as np

from femwalk.checks import as_positive
from femwalk.errors import InputError, warn
from femwalk.fem.fields.function import COMPONENT, PER_MEASURE, GridFunction
from femwalk.files import existing
from femwalk.formats import netcdf
from femwalk.formats.crs import describe_crs, unit_of
from femwalk.formats.labelled import is_labelled, labelled_pixels, spatial_axes
from femwalk.formats.rasters import Pixels, read_grid
from femwalk.geometry.frame import Frame
from femwalk.geometry.mesh.triangulation import Triangulation
from femwalk.limits import check_limit, require_memory

# By dimension, along the longest side.
DEFAULT_PIXELS = {1: 2000, 2: 800, 3: 100}
# Fewer across hint at a resolution in another unit.
FEWEST_PIXELS = 8
# A pixel larger than the cells is the mean of many points in it, up to about so many in all.
SUBSAMPLES = 500_000


@dataclass(frozen=True)
class Grid:
    """Pixels of a `shape` that has x last. See `Pixels` for the `transform` into its `frame`."""

    shape: tuple[int, ...]
    transform: np.ndarray
    frame: Frame

    @classmethod
    def of(cls, mesh: Triangulation, resolution: float | None, like: Any) -> "Grid":
        """That of a raster that it is to be `like`, or else the mesh's own, with north up."""
        if mesh.dim != mesh.width:
            raise InputError("a surface or a curve fills no grid. Call the field at points of it.")
        if like is None:
            return cls._spanning(mesh, resolution)
        if resolution is not None:
            raise InputError("give a resolution or like, and not both.")
        pixels = _as_pixels(like)
        if pixels.transform is None or pixels.values.ndim != mesh.width:
            raise InputError(f"like must be a grid with {mesh.width} axes that knows its place.")
        if pixels.crs is None:
            return cls(pixels.values.shape, pixels.transform, mesh.frame)
        crs = describe_crs(pixels.crs)
        frame = mesh.frame if crs.name == mesh.frame.crs else Frame(crs.geographic, crs.name, "m")
        return cls(pixels.values.shape, pixels.transform, frame)

    @classmethod
    def _spanning(cls, mesh: Triangulation, resolution: float | None) -> "Grid":
        chart, (low, high) = mesh.chart, mesh.bounds
        usual = chart.length / DEFAULT_PIXELS[mesh.dim]
        side = usual if resolution is None else as_positive(resolution, "resolution")
        steps = side / mesh.frame.scales(chart.origin)
        counts = np.maximum(np.ceil((high - low) / steps - 1e-6), 1)
        fault = f"a resolution of {mesh.frame.length(side)} means {{}} pixels"
        check_limit("FEMWALK_MAX_PIXELS", counts.prod(), fault, "Use a coarser one.")
        if counts.max() < FEWEST_PIXELS:
            warn(
                f"a resolution of {mesh.frame.length(side)} makes only "
                f"{' × '.join(f'{each:.0f}' for each in counts)} pixels, as the domain is "
                f"{mesh.frame.length(chart.length)} across. It is in the mesh's unit."
            )
        down = np.arange(mesh.dim) == 1
        transform = np.c_[np.diag(np.where(down, -steps, steps)), np.where(down, high, low)]
        return cls(tuple(counts.astype(int)[::-1].tolist()), transform, mesh.frame)

    def _points(self, places: np.ndarray, mesh: Triangulation) -> np.ndarray:
        """Where `places`, in pixels from the corner with x first, lie on the mesh."""
        return mesh.frame.taken(
            places @ self.transform[:, :-1].T + self.transform[:, -1], self.frame
        )

    def means(self, field: GridFunction) -> np.ndarray:
        """The field's, `(..., *shape)`. A pixel that is less than half inside is NaN."""
        mesh, dim, count = field.space.mesh, len(self.shape), int(np.prod(self.shape))
        leading = field.values.shape[:-1]
        require_memory(8.0 * count * np.prod(leading), "the grid's values", "Use a coarser grid.")
        ends = self._points(np.array(self.shape[::-1]) / 2 + np.eye(dim + 1, dim), mesh)
        side = np.nan_to_num(mesh.frame.distance(ends[:-1], ends[-1]).max())
        wanted = np.ceil(2 * side / np.quantile(mesh.plain_sizes, 0.05))
        splits = int(max(1, min(wanted, (SUBSAMPLES / count) ** (1 / dim))))
        within = (np.array(list(product(range(splits), repeat=dim))) + 0.5) / splits
        found, step = np.empty((*leading, count)), max(1, SUBSAMPLES // len(within))
        for start in range(0, count, step):
            numbers = np.arange(start, min(start + step, count))
            places = np.transpose(np.unravel_index(numbers, self.shape)[::-1])[:, None] + within
            values = field.at(self._points(places.reshape(-1, dim), mesh), sharp=True)
            values = values.reshape(*leading, len(numbers), -1)
            inside = (~np.isnan(values)).sum(axis=-1)
            found[..., numbers] = np.nansum(values, -1) / np.where(
                2 * inside >= len(within), inside, np.nan
            )
        if np.isnan(found).all() and max(self.shape) >= FEWEST_PIXELS:
            warn("no pixel of the grid lies in the domain. Are both in the same coordinates?")
        return found.reshape(*leading, *self.shape)

    def centres(self) -> list[np.ndarray]:
        """The coordinates of the pixels along x, y and z."""
        steps = self.transform[:, :-1].diagonal()
        if not np.allclose(self.transform[:, :-1], np.diag(steps), atol=1e-9 * np.abs(steps).min()):
            raise InputError(
                "a turned grid has no coordinates along its axes. Save it as a .tif or a .nii."
            )
        axes = zip(self.transform[:, -1], steps, self.shape[::-1], strict=True)
        return [edge + step * (np.arange(count) + 0.5) for edge, step, count in axes]


def _as_pixels(like: Any) -> Pixels:
    if isinstance(like, str | PathLike):
        return read_grid(existing(like), None, any_band=True)
    if is_labelled(like):
        return labelled_pixels(
            like.isel(dict.fromkeys(set(like.dims) - set(spatial_axes(like)), 0)), True
        )
    if (pixels := getattr(getattr(like, "_inner", None), "pixels", None)) is None:
        raise InputError(
            f"like is a Raster, a DataArray or a raster's path; got {type(like).__name__}."
        )
    return pixels


def labelled(field: GridFunction, resolution: float | None, like: Any) -> Any:
    """See `Field.to_xarray`."""
    netcdf.library()
    mesh = field.space.mesh
    grid, frame = Grid.of(mesh, resolution, like), mesh.frame
    coordinates: dict[str, Any] = {}
    if field.times is not None:
        about = {"standard_name": "time", "axis": "T"} | (
            {"units": field.time_unit} if field.time_unit else {}
        )
        coordinates["time"] = (("time",) * np.ndim(field.times), field.times, about)
    if field.components:
        coordinates[COMPONENT] = list(field.components)
    about = {"long_name": field.name}
    if field.name in PER_MEASURE and frame.unit:
        about["units"] = f"{frame.unit}-{mesh.dim}"
    elif field.name == "hitting time" and field.time_unit:
        about["units"] = field.time_unit
    unit = frame.unit if frame.scale == 1 or frame.geographic else unit_of(frame.height or np.nan)
    space = netcdf.new_space(grid.centres(), grid.frame.geographic, grid.frame.crs, unit)
    if is_labelled(like):
        space = netcdf.space_of(like, spatial_axes(like), space)
    name = "_".join(field.name.split())
    return netcdf.array_of(
        grid.means(field), name, field.axes, coordinates, about, space, grid.frame.crs
    )
