"""Values on a mesh."""

import mmap
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal, Unpack

import numpy as np
from numpy.typing import ArrayLike

from femwalk.checks import as_numbers, as_points, as_positive, frozen
from femwalk.errors import InputError, warn
from femwalk.fem import zones
from femwalk.fem.captions import time_caption
from femwalk.fem.export import save_field
from femwalk.fem.pictures import field_scene
from femwalk.formats.files import PathLike
from femwalk.geometry.mesh.intake import read_mended
from femwalk.geometry.mesh.mesh import Mesh
from femwalk.view.draw import draw
from femwalk.view.movie import FPS, FRAMES, Film
from femwalk.view.scale import SIGNED
from femwalk.view.style import Options, Style

# Points evaluated at once, which bounds the working memory.
CHUNK = 1 << 18


class Field:
    """Values `(..., nodes)` that vary linearly in each cell, or `(..., cells)` that are constant.

    `axes` names the leading axes, such as `("source", "time")`. `name` labels files and pictures,
    as do `times`, one or those along the axis "time", and their `time_unit`.
    """

    # It is a density that fades out, so that a walk under it needs a floor.
    _fades = False
    # It is like a temperature: pictures show its level, on one scale for all times.
    _levelled = False
    # It is φ times this value in each cell. Its values at nodes smear a jump in that, but sums over
    # zones need not.
    _factor: np.ndarray | None = None
    # Of a walk's result: its tolerance, the walk's `Marks`, and each field's source `(..., D)`.
    _tol: float | None = None
    _marks: Any = None
    _sources: np.ndarray | None = None

    def __init__(
        self,
        mesh: Mesh,
        values: ArrayLike,
        *,
        location: Literal["node", "cell"] = "node",
        axes: Sequence[str] | None = None,
        name: str = "value",
        times: ArrayLike | None = None,
        time_unit: str | None = None,
    ) -> None:
        if not isinstance(mesh, Mesh):
            raise InputError(f"a Field needs a Mesh; got {type(mesh).__name__}.")
        if location not in ("node", "cell"):
            raise InputError(f"location must be 'node' or 'cell'; got {location!r}.")
        # An array that nobody can write to is shared, as results are large.
        if not (isinstance(values, np.ndarray) and values.dtype == float and _is_frozen(values)):
            values = frozen(as_numbers(values, "a field's values"))
        count = len(mesh.points if location == "node" else mesh.cells)
        if values.shape[-1:] != (count,):
            raise InputError(
                f"the last axis of a field's values must cover the mesh's {count:,} {location}s; "
                f"got shape {values.shape}."
            )
        if axes is None:
            axes = [f"axis {number}" for number in range(values.ndim - 1)]
        if len(axes) != values.ndim - 1:
            raise InputError(f"axes must name the {values.ndim - 1} leading axes; got {axes!r}.")
        self.mesh, self.values, self.location = mesh, values, location
        self.axes, self.name, self.time_unit = tuple(axes), name, time_unit
        self.times = None if times is None else frozen(as_numbers(times, "times"))[()]
        needed = (values.shape[self.axes.index("time")],) if "time" in self.axes else ()
        if self.times is not None and self.times.shape != needed:
            raise InputError(
                f"times must have shape {needed} for these axes; got {self.times.shape}."
            )

    @classmethod
    def read(cls, path: PathLike, name: str | None = None) -> "Field":
        """What `save` or `femwalk density` wrote, or the field `name` of any mesh file."""
        if isinstance(path, str | Path) and Path(path, "density.vtu").is_file():
            path = Path(path, "density.vtu")
        record = read_mended(path, None, None, None)
        mesh, saved = Mesh._restore(record), record.notes.get("field", {})
        when: dict[str, Any] = {}
        if saved and name in (None, saved["name"]):
            when = {"times": saved["times"], "time_unit": saved["time_unit"]}
            name, axes, shape = saved["name"], saved["axes"], saved["shape"][:-1]
        elif name in mesh.fields or (name is None and len(mesh.fields) == 1):
            name, axes, shape = name or next(iter(mesh.fields)), [], []
        else:
            raise InputError(
                f"name one of the fields of {path}: {', '.join(mesh.fields) or 'it has none'}."
            )
        keys = [_array_name(name, index) for index in np.ndindex(*shape)]
        values = np.reshape([mesh.fields[key] for key in keys], (*shape, -1))
        location: Literal["node", "cell"] = "node" if keys[0] in record.node_data else "cell"
        field = Field(mesh, values, location=location, axes=axes, name=name, **when)
        field._fades = bool(when) and saved["fades"]
        return field

    def __repr__(self) -> str:
        names = (*self.axes, self.location)
        shape = ", ".join(
            f"{name}: {n:,}" for name, n in zip(names, self.values.shape, strict=True)
        )
        return f"<Field {self.name!r} ({shape})>"

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.values, dtype=dtype, copy=copy)

    def __getitem__(self, index: Any) -> "Field":
        """Index the leading axes, with a number, slice or list for each."""
        keys = index if isinstance(index, tuple) else (index,)
        if len(keys) > len(self.axes):
            raise IndexError(f"{self!r} has {len(self.axes)} leading axes; its numbers are .values")
        values, axes, times, sources = self.values, list(self.axes), self.times, self._sources
        if times is not None and "time" in axes[: len(keys)]:
            times = times[keys[axes.index("time")]]
        for axis in reversed(range(len(keys))):
            if keys[axis] is None or keys[axis] is Ellipsis or np.ndim(keys[axis]) > 1:
                raise IndexError("index a field with a number, slice or list for each leading axis")
            key = (slice(None),) * axis + (keys[axis],)
            picked, sources = values[key], None if sources is None else sources[key]
            if picked.ndim < values.ndim:
                del axes[axis]
            values = picked
        field = Field(
            self.mesh,
            values,
            location=self.location,
            axes=axes,
            name=self.name,
            times=times,
            time_unit=self.time_unit,
        )
        field._levelled, field._factor = self._levelled, self._factor
        field._tol, field._marks, field._sources = self._tol, self._marks, sources
        return field

    def __iter__(self) -> Iterator["Field"]:
        if not self.axes:
            raise TypeError(f"{self!r} has no leading axis to go through; its numbers are .values")
        return (self[index] for index in range(len(self.values)))

    def __call__(self, points: ArrayLike) -> np.ndarray:
        """The values `(..., m)` at `(m, D)` points, or `(...)` at one point `(D,)`. NaN outside."""
        rows = as_points(points, "points", self.mesh.points.shape[1], finite=False)
        result = np.empty((*self.values.shape[:-1], len(rows)))
        for start in range(0, len(rows), CHUNK):
            location = self.mesh._locator.locate(rows[start : start + CHUNK])
            part = result[..., start : start + CHUNK]
            if self.location == "cell":
                part[:] = self.values[..., location.cells]
            else:
                part[:] = 0
                for nodes, weights in zip(location.nodes.T, location.weights.T, strict=True):
                    part += np.where(weights != 0, self.values[..., nodes], 0) * weights
            part[..., location.cells < 0] = np.nan
        return result[..., 0][()] if np.ndim(points) < 2 and len(rows) == 1 else result

    def integral(self, over: Any = None) -> np.ndarray:
        """The integral over the mesh, or a zone of it, with the shape of the leading axes.

        A zone is a `Domain`, a polygon, a region's name, or a function that picks points.
        """
        mesh = self.mesh
        if over is None:
            return self.values @ (mesh._node_volumes if self.location == "node" else mesh._volumes)
        weights = zones.corner_weights(mesh, over)
        if not weights.any():
            warn("the zone holds nothing of the mesh. Is it in the mesh's coordinates, or tiny?")
        if self.location == "cell":
            return self.values @ weights.sum(axis=1)
        weights = weights * self._sharpening()
        return self.values @ np.bincount(mesh.cells.ravel(), weights.ravel(), len(mesh.points))

    def _sharpening(self) -> np.ndarray | float:
        """What turns the values at nodes into those at each cell's own corners."""
        if self._factor is None:
            return 1.0
        return self._factor[:, None] / self.mesh._at_nodes(self._factor)[self.mesh.cells]

    def contour(self, mass: float = 0.95) -> Any:
        """The smallest region that holds this share of the field's integral.

        It is a shapely geometry in the plane, a PyVista surface in 3D, and `(m, 2)` intervals on a
        line. Leading axes give nested lists. A plateau is inside whole or not at all, and small
        values below zero count as zero.
        """
        if not 0 < as_positive(mass, "mass") < 1:
            raise InputError(f"mass must be a share between 0 and 1, such as 0.95; got {mass!r}.")
        if self.axes:
            return [field.contour(mass) for field in self]
        mesh, values = self.mesh, self.values
        if not values.max() > max(0, -values.min() / SIGNED):
            raise InputError(
                f"{self!r} is zero, negative or not finite, so it has no mass to hold."
            )
        corners = (
            values[mesh.cells]
            if self.location == "node"
            else values[:, None].repeat(mesh.dim + 1, axis=1)
        )
        level = zones.level_holding(mesh, corners, corners * self._sharpening(), mass)
        if mesh.points.shape[1] == 1:
            return zones.intervals_above(mesh.points[mesh.cells, 0], corners, level)
        if (mesh.dim, mesh.points.shape[1]) == (2, 2):
            return zones.polygons_above(mesh, corners, level)
        from femwalk.view.spatial.grid import surface_above  # PyVista is slow to import

        return surface_above(mesh.points, mesh.cells, values / level, self.location == "cell")

    def table(self, stations: Any) -> Any:
        """A data frame with a row for each of `(m, D)` `stations`, and a column for each field.

        A data frame of stations keeps its index and columns.
        """
        from femwalk.formats.tables.writing import station_table  # pandas is slow to import

        points = as_points(stations, "stations", self.mesh.points.shape[1], finite=False)
        names = ("lon", "lat", "z") if self.mesh.geographic else ("x", "y", "z")
        return station_table(
            stations, dict(zip(names, points.T, strict=False)), self._columns(points)
        )

    def _columns(self, points: np.ndarray) -> dict[str, np.ndarray]:
        values = self(points)
        return {
            f"{self.name} {self._caption(index, '.12g')}".strip(): values[index]
            for index in np.ndindex(values.shape[:-1])
        }

    def save(
        self, path: PathLike, *, resolution: float | None = None, mass: ArrayLike | None = None
    ) -> None:
        """Write the field in the format of the suffix.

        A mesh file has one array, or `name_0`, `name_1`, … for many. A `.tif` is a GeoTIFF with a
        band for each, whose pixels are `resolution` wide in the mesh's unit. A `.geojson` has the
        contours that hold each share in `mass`, by default 0.5 and 0.95.
        """
        save_field(self, path, resolution, mass)

    def to_pyvista(self) -> Any:
        """A `pyvista.UnstructuredGrid` with the same arrays as `save` writes."""
        from femwalk.view.spatial.grid import to_grid  # PyVista is slow to import

        grid = to_grid(self.mesh.points, self.mesh.cells)
        for name, values in self._arrays().items():
            (grid.point_data if self.location == "node" else grid.cell_data)[name] = values.copy()
        return grid

    def plot(
        self,
        file: PathLike | None = None,
        *,
        paths: ArrayLike | None = None,
        plotter: Any = None,
        **options: Unpack[Options],
    ) -> None:
        """Draw to an image file, into a PyVista `plotter`, or else on the screen.

        Each leading index has a panel. A path `(m, D)`, or the first 50 of `paths` `(n, m, D)`, is
        drawn over it. The `options` are those of `Transition.plot`.
        """
        draw(field_scene(self, paths, Style.of(options)), file, plotter)

    def animate(
        self,
        file: PathLike,
        *,
        paths: ArrayLike | None = None,
        fps: float = FPS,
        **options: Unpack[Options],
    ) -> None:
        """Write a GIF or an MP4 with a frame for each index of the one leading axis."""
        if len(self.axes) != 1:
            raise InputError(f"a film needs one leading axis, such as time; {self!r} has not.")
        film = Film(file, len(self.values), fps)
        film.step_through(field_scene(self, paths, film.style(options), every=True))

    def turntable(
        self,
        file: PathLike,
        *,
        paths: ArrayLike | None = None,
        frames: int = FRAMES,
        fps: float = FPS,
        **options: Unpack[Options],
    ) -> None:
        """Write a GIF or an MP4 in which the picture of `plot` turns once round."""
        film = Film(file, frames, fps)
        film.turn(field_scene(self, paths, film.style(options)))

    def _caption(self, index: tuple[int, ...], style: str = ",.6g") -> str:
        """Which field `index` picks: its place on each axis, and its time."""
        places, time = dict(zip(self.axes, index, strict=True)), self.times
        if time is not None and "time" in places:
            time = time[places.pop("time")]
        words = [f"{axis} {number}" for axis, number in places.items()]
        if time is not None:
            words.append(time_caption(float(time), self.time_unit, style))
        return ", ".join(words)

    def _arrays(self) -> dict[str, np.ndarray]:
        return {
            _array_name(self.name, index): self.values[index]
            for index in np.ndindex(self.values.shape[:-1])
        }


def _array_name(name: str, index: tuple[int, ...]) -> str:
    return "_".join(map(str, (name, *index)))


def _is_frozen(array: Any) -> bool:
    """Whether neither a plain array nor the one that it is a view of can be written to."""
    if isinstance(array, mmap.mmap):  # a read-only array of one is a file that was mapped so
        return True
    if type(array) not in (np.ndarray, np.memmap) or array.flags.writeable:
        return False
    return array.base is None or _is_frozen(array.base)
