"""Values on a mesh."""

import mmap
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from numbers import Real
from typing import Any, Literal, Self, Unpack

import numpy as np
from numpy.typing import ArrayLike

from femwalk.checks import as_numbers, frozen
from femwalk.errors import InputError, muted, warn
from femwalk.fem.fields.arithmetic import applied, gradient, moved
from femwalk.fem.fields.contours import as_share, contour
from femwalk.fem.fields.files import contour_frame, read_function, save_function
from femwalk.fem.fields.function import GridFunction
from femwalk.fem.fields.grids import labelled
from femwalk.fem.fields.pictures import field_scene
from femwalk.fem.fields.zonal import zonal
from femwalk.fem.space.space import CellSpace, Space
from femwalk.fem.space.zones import zone_weights
from femwalk.files import PathLike
from femwalk.formats import geoframes
from femwalk.front import inner_of
from femwalk.geometry.frame import is_one_point
from femwalk.geometry.mesh.mesh import Mesh, location_of
from femwalk.operators import Arithmetic
from femwalk.view.draw import draw
from femwalk.view.movie import FPS, FRAMES, Film
from femwalk.view.style import Options, Style
from femwalk.view.summary import summary_html

# What users may change on a field.
LABELS = ("name", "axes", "times", "time_unit")


class Field(Arithmetic):
    """Values `(..., nodes)` that vary linearly in each cell, or `(..., cells)` that are constant.

    Calls, integrals and files of a walk's result use its own curved cells and their order.
    `axes` names the leading axes, such as `("source", "time")`. `name` labels files and pictures,
    as do `times`, one or those along the axis "time", and their `time_unit`. In a vector field the
    last leading axis is "component", with an entry for each coordinate: east and north on a map.

    Fields take + − * / ** with each other and with numbers, at the nodes of the finer mesh, and
    match their leading axes by name. What NumPy's functions and arrays make of a field is an array,
    as ever, that is a field too.
    """

    def __init__(
        self,
        mesh: Mesh,
        values: ArrayLike | GridFunction,
        *,
        location: Literal["node", "cell"] = "node",
        axes: Sequence[str] | None = None,
        name: str = "value",
        times: ArrayLike | None = None,
        time_unit: str | None = None,
    ) -> None:
        if not isinstance(values, GridFunction):
            values = _checked(mesh, values, location, axes, name, times, time_unit)
        shown = values.shown_on
        self._function, self.mesh, self.location = values, shown or mesh, values.space.location
        self._shown = frozen(values.shown().values)
        self.values, self.axes, self.name = self._shown, values.axes, values.name
        self.times, self.time_unit = values.times, values.time_unit

    @property
    def _inner(self) -> GridFunction:
        labels: dict[str, Any] = {key: getattr(self, key) for key in LABELS}
        function, space = self._function, self._function.space
        if self.values is self._shown and self.mesh is (function.shown_on or space.front):
            return replace(function, **labels)
        if function.shown_on is not None:
            space = Space(self.mesh)
        space = space if space.front is self.mesh else replace(space, front=self.mesh)
        own: Any = {"limits": None, "error": None, "shown_on": None}
        return replace(function, space=space, values=self.values, **labels, **own)

    @property
    def mesh_error(self) -> Any:
        """Of a whole result, the relative L2 error that its cells leave, for each leading index.

        See `Transition.mesh_error`. Any other field has None.
        """
        error = self._inner.error
        return error and error.shaped(self.values.shape[:-1])

    @classmethod
    def read(cls, path: PathLike, name: str | None = None) -> "Field":
        """What `save` or `femwalk density` wrote, or the scalar or vector `name` of a mesh file."""
        return field_of(read_function(path, name))

    def __repr__(self) -> str:
        return str(replace(self._inner, values=self.values))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.values, dtype=dtype, copy=copy)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        return _by_numpy(ufunc, method, inputs, options)

    def _applied(self, function: np.ufunc, *operands: Any) -> Any:
        if any(isinstance(each, np.ndarray | np.generic) for each in operands):
            return function(*operands)
        if not all(isinstance(each, Field | Real) for each in operands):
            return NotImplemented
        return field_of(
            applied(function, [inner_of(each, GridFunction) or each for each in operands])
        )

    def _repr_html_(self) -> str:
        values, words = self.values[np.isfinite(self.values)], {"mesh": repr(self.mesh).strip("<>")}
        if values.size:
            words["values"] = f"{values.min():.4g} to {values.max():.4g}"
        times = {"times": self.times, "time unit": self.time_unit, "CRS": self.mesh.crs}
        error = self._inner.error
        return summary_html(repr(self), words | times | {"mesh's error": error and error.known})

    def __getitem__(self, index: Any) -> "Field":
        """Index the leading axes, with a number, slice or list for each."""
        keys = index if isinstance(index, tuple) else (index,)
        if len(keys) > len(self.axes):
            raise IndexError(f"{self!r} has {len(self.axes)} leading axes; its numbers are .values")
        if any(key is None or key is Ellipsis or np.ndim(key) > 1 for key in keys):
            raise IndexError("index a field with a number, slice or list for each leading axis")
        return field_of(self._inner[keys])

    def __iter__(self) -> Iterator["Field"]:
        if not self.axes:
            raise TypeError(f"{self!r} has no leading axis to go through; its numbers are .values")
        return (self[index] for index in range(len(self.values)))

    def __call__(self, points: ArrayLike) -> np.ndarray:
        """The values `(..., m)` at `(m, D)` points, or `(...)` at one point `(D,)`. NaN outside."""
        rows = self._inner.space.mesh.as_points(points, "points", finite=False)
        result = self._inner.at(rows)
        return result[..., 0][()] if is_one_point(points) and len(rows) == 1 else result

    def integral(self, over: Any = None) -> np.ndarray:
        """The integral over the mesh, or a zone of it, with the shape of the leading axes.

        A zone is a `Domain`, a polygon, a region's name, or a function that picks points.
        """
        return _weighed(self._inner.values, zone_weights(self._inner.space, over))

    def mean(self, over: Any = None, **numpy: Any) -> Any:
        """The integral over the mesh or a zone, over its measure; shaped as the leading axes."""
        if numpy:  # `np.mean` of a field is that of its array
            return self.values.mean(**numpy)
        space = self._inner.space
        weights = zone_weights(space, over)
        with muted():
            plain = weights if space.unweighted is space else zone_weights(space.unweighted, over)
        return _weighed(self._inner.values, weights) / (plain.sum() or np.nan)

    def max(self, **numpy: Any) -> Any:
        """The greatest value, which may lie between nodes; shaped as the leading axes."""
        return self.values.max(**numpy) if numpy else self._inner.peak()[0][()]

    def min(self, **numpy: Any) -> Any:
        """The least value, as `max` gives the greatest."""
        own = self._inner
        return (
            self.values.min(**numpy) if numpy else -replace(own, values=-own.values).peak()[0][()]
        )

    def gradient(self) -> "Field":
        """The vector field of its slopes, for each unit of the mesh: east and north on a map."""
        return field_of(gradient(self._inner))

    def on(self, mesh: Mesh) -> "Field":
        """The field on another mesh of its shape, with the same integral, or on a part of it.

        Each node, or each cell, gets the mean round it.
        """
        if not isinstance(mesh, Mesh):
            raise InputError(f"on() needs a Mesh, like domain.mesh(); got {type(mesh).__name__}.")
        return field_of(moved(self._inner, mesh))

    def contour(self, mass: float = 0.95) -> Any:
        """The smallest region that holds this share of the field's integral.

        It is a shapely geometry in the plane, a PyVista surface in 3D, and `(m, 2)` intervals on a
        line. Leading axes give nested lists. A plateau is inside whole or not at all, and small
        values below zero count as zero.
        """
        mass = as_share(mass)
        return [field.contour(mass) for field in self] if self.axes else contour(self._inner, mass)

    def table(self, stations: Any) -> Any:
        """A data frame with a row for each of `(m, D)` `stations`, and a column for each field.

        A data frame of stations keeps its index and columns. Its coordinates are the columns with
        the usual names, such as `x, y` or `lon, lat`, or else all its columns, in their order.
        A GeoDataFrame of polygons gets the `measure` of each one's part of the mesh, and each
        field's integral, mean, min and max there.
        """
        from femwalk.formats.tables.writing import (  # pandas is slow to import
            coordinates_of,
            station_table,
        )

        mesh = self._inner.space.mesh
        if geoframes.are_polygons(stations):
            return geoframes.with_columns(stations, zonal(self._inner, stations))
        framed = geoframes.is_frame(stations)
        given = stations if framed else coordinates_of(stations, mesh.width, mesh.frame.geographic)
        points = mesh.as_points(given, "stations", finite=False)
        if len(points) and (mesh.locator.locate(points).cells < 0).all():
            warn(f"all the stations are outside, and get no values.{mesh.outside_hint(points)}")
        if framed:
            return geoframes.with_columns(stations, self._inner.columns(points))
        names = ("lon", "lat", "z") if self.mesh.geographic else ("x", "y", "z")
        places = dict(zip(names, points.T, strict=False))
        return station_table(stations, places, self._inner.columns(points))

    def save(
        self,
        path: PathLike,
        *,
        resolution: float | None = None,
        mass: ArrayLike | None = None,
        like: Any = None,
    ) -> None:
        """Write the field in the format of the suffix.

        A mesh file has one array, or `name_0`, `name_1`, … for many; a vector is one array of three
        parts. A `.tif` is a GeoTIFF with a band for each, whose pixels are `resolution` wide in the
        mesh's unit, or are those of the raster that it is to be `like`. A `.nc` is `to_xarray` as
        NetCDF. A `.geojson` or `.gpkg` has the contours that hold each share in `mass`, by default
        0.5 and 0.95.
        """
        save_function(self._inner, path, resolution, mass, like)

    def to_xarray(self, *, resolution: float | None = None, like: Any = None) -> Any:
        """A `DataArray` of the means in pixels, NaN outside, with times, CRS and CF's names.

        The pixels are `resolution` wide, or those of `like`: a DataArray, a `Raster` or its path.
        """
        return labelled(self._inner, resolution, like)

    def to_geopandas(self, mass: ArrayLike | None = None) -> Any:
        """A GeoDataFrame with a row for each contour that `save` would write."""
        return contour_frame(self._inner, mass)

    def to_pyvista(self) -> Any:
        """A `pyvista.UnstructuredGrid` with the values, in arrays named as by `save`."""
        from femwalk.view.spatial.grid import to_grid  # PyVista is slow to import

        grid = to_grid(self.mesh.points, self.mesh.cells)
        data = grid.point_data if self.location == "node" else grid.cell_data
        for name, values in replace(self._inner, values=self.values).arrays().items():
            data[name] = values.copy()
            if values.ndim == 2 and data.active_vectors_name is None:
                data.active_vectors_name = name
        return grid

    def plot(
        self,
        file: PathLike | None = None,
        *,
        paths: ArrayLike | None = None,
        plotter: Any = None,
        **options: Unpack[Options],
    ) -> Any:
        """Draw to an image file, into a PyVista `plotter`, or else on the screen.

        Each leading index has a panel; a vector has one, of its length and direction. A path
        `(m, D)`, or the first 50 of `paths` `(n, m, D)`, is drawn over it. The `options` are those
        of `Transition.plot`.
        """
        return draw(field_scene(self._inner, paths, Style.of(options)), file, plotter)

    def animate(
        self,
        file: PathLike,
        *,
        paths: ArrayLike | None = None,
        fps: float = FPS,
        **options: Unpack[Options],
    ) -> None:
        """Write a GIF or an MP4 that goes along the one leading axis, components aside."""
        if len(self.axes) - bool(self._inner.components) != 1:
            raise InputError(f"a film needs one leading axis, such as time; {self!r} has not.")
        film = Film(file, len(self.values), fps)
        film.step_through(field_scene(self._inner, paths, film.style(options), every=True))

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
        film.turn(field_scene(self._inner, paths, film.style(options)))


class FieldArray(np.ndarray, Field):  # type: ignore[misc]
    """What NumPy makes of a field: an array, as the first release gave, that is a field too.

    Where both have a name, such as `mean` or indexing, it is the array's.
    """

    _like: GridFunction | None = None

    def __new__(cls, function: GridFunction) -> Self:
        array = np.array(function.shown().values).view(cls)
        array._like = function  # noqa: SLF001
        return array

    def __init__(self, function: GridFunction) -> None:
        """`__new__` has done all."""

    def __array_finalize__(self, source: Any) -> None:
        self._like = getattr(source, "_like", None) if np.shape(source) == self.shape else None

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        return _by_numpy(ufunc, method, inputs, options)

    def __getitem__(self, index: Any) -> Any:
        return np.asarray(self)[index]

    def __repr__(self) -> str:
        return repr(np.asarray(self))

    def __reduce_ex__(self, protocol: Any) -> Any:
        return np.asarray(self).__reduce_ex__(protocol)

    def __getattr__(self, name: str) -> Any:
        if self._like is None and name == "axes":
            return ()
        if self._like is None or name not in ("mesh", "values", "location", *LABELS):
            raise AttributeError(name)
        return getattr(field_of(self._inner), name)

    @property
    def _inner(self) -> GridFunction:
        if self._like is None:
            raise AttributeError("an array that was reshaped is a field no more")
        shown = self._like.shown()
        if np.array_equal(shown.values, self, equal_nan=True):
            return self._like
        return replace(shown, space=shown.space.unweighted, values=frozen(np.array(self, float)))


def _by_numpy(function: np.ufunc, method: str, inputs: tuple[Any, ...], options: Any) -> Any:
    """The function of the arrays; as a field too, where that is what it is."""
    if any(inner_of(each, object) and not isinstance(each, Field) for each in inputs):
        return NotImplemented  # a density's turn

    def plain(given: Any) -> Any:
        return np.asarray(given) if isinstance(given, Field) else given

    operands = [inner_of(each, GridFunction) or plain(each) for each in inputs]
    fields = [each for each in operands if isinstance(each, GridFunction)]
    whole = method == "__call__" and fields and not (options or function.signature)
    arrays, kept = list(map(plain, inputs)), options.get("out")
    if kept:
        options = options | {"out": tuple(map(plain, kept))}
    try:
        found = getattr(function, method)(*arrays, **options)
    except ValueError:
        if not whole:
            raise
        return field_of(applied(function, operands))  # by their axes' names, or on one mesh
    if kept and len(kept) == 1:
        return kept[0]
    if not (whole and isinstance(found, np.ndarray) and found.dtype == float):
        return found
    with suppress(InputError), np.errstate(all="ignore"):
        result = FieldArray(applied(function, operands))
        if result.shape == found.shape and all(
            each.shown().space.mesh.matches(fields[0].shown().space.mesh) for each in fields
        ):
            result[...] = np.where(
                np.isclose(np.asarray(result), found, 1e-9, 0), np.asarray(result), found
            )
            return result
    return found


def field_of(function: GridFunction) -> Field:
    """The front of a function."""
    return Field(function.space.front, function)


def _weighed(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Some weights of high order are negative, which must not cancel an infinite time."""
    with np.errstate(invalid="ignore"):
        sums = values @ weights
    if np.isfinite(sums).all() or not (weights < 0).any():
        return sums
    return np.where(np.isfinite(sums), sums, np.where(weights != 0, values, 0) @ np.abs(weights))[
        ()
    ]


def _checked(
    mesh: Any, values: Any, location: str, axes: Any, name: str, times: Any, time_unit: str | None
) -> GridFunction:
    if not isinstance(mesh, Mesh):
        raise InputError(f"a Field needs a Mesh; got {type(mesh).__name__}.")
    if location not in ("node", "cell"):
        raise InputError(f"location must be 'node' or 'cell'; got {location!r}.")
    if (told := location_of(values)) not in (None, location):
        raise InputError(f"these are {told} values of a mesh file. Give location={told!r}.")
    # An array that nobody can write to is shared, as results are large.
    if not (isinstance(values, np.ndarray) and values.dtype == float and _is_frozen(values)):
        values = as_numbers(values, "a field's values")
    space = Space(mesh) if location == "node" else CellSpace(mesh)
    if values.shape[-1:] != (space.size,):
        raise InputError(
            f"the last axis of a field's values must cover the mesh's {space.size:,} {location}s; "
            f"got shape {values.shape}."
        )
    axes = [f"axis {number}" for number in range(values.ndim - 1)] if axes is None else axes
    if len(axes) != values.ndim - 1:
        raise InputError(f"axes must name the {values.ndim - 1} leading axes; got {axes!r}.")
    times = None if times is None else frozen(as_numbers(times, "times"))[()]
    needed = (values.shape[list(axes).index("time")],) if "time" in axes else ()
    if times is not None and times.shape != needed:
        raise InputError(f"times must have shape {needed} for these axes; got {times.shape}.")
    return GridFunction(space, values, name, tuple(axes), times, time_unit)


def _is_frozen(array: Any) -> bool:
    """Whether neither a plain array nor the one that it is a view of can be written to."""
    if isinstance(array, mmap.mmap):  # a read-only array of one is a file that was mapped so
        return True
    if type(array) not in (np.ndarray, np.memmap) or array.flags.writeable:
        return False
    return array.base is None or _is_frozen(array.base)
