"""Values on a mesh."""

import mmap
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from numbers import Real
from typing import TYPE_CHECKING, Any, Literal, Self, Unpack, cast

import numpy as np
import shapely
from numpy.typing import ArrayLike

from femwalk.checks import as_finite, as_numbers, frozen
from femwalk.errors import InputError, muted, warn
from femwalk.fem.fields.arithmetic import applied, gradient, moved
from femwalk.fem.fields.contours import as_share, contour, outline, shares_above
from femwalk.fem.fields.files import contour_frame, read_function, save_function
from femwalk.fem.fields.function import GridFunction
from femwalk.fem.fields.grids import labelled
from femwalk.fem.fields.pictures import field_scene
from femwalk.fem.fields.zonal import zonal
from femwalk.fem.space.space import CellSpace, Space
from femwalk.fem.space.zones import Zone, zone_weights
from femwalk.files import PathLike
from femwalk.formats import geoframes
from femwalk.front import Front, inner_of
from femwalk.geometry.domain import Polygons
from femwalk.geometry.frame import is_one_point
from femwalk.geometry.mesh.mesh import Mesh, location_of
from femwalk.operators import Arithmetic
from femwalk.view.draw import draw
from femwalk.view.movie import FPS, FRAMES, Film
from femwalk.view.style import Options, Style
from femwalk.view.summary import summary_html

if TYPE_CHECKING:
    from femwalk.formats.hints import DataArray, DataFrame, GeoDataFrame
    from femwalk.view.hints import Axes, Plotter, PolyData, UnstructuredGrid

# What users may change on a field.
LABELS = ("name", "axes", "times", "time_unit")
USUAL_MASS = 0.95


class Field(Arithmetic):
    """Values on a mesh, which vary linearly in each cell or are constant in it.

    Calls, integrals and files of a walk's result use its own curved cells and their order.

    Fields take + − * / ** with each other and with numbers, at the nodes of the finer mesh, and
    match their leading axes by name. What NumPy's functions and arrays make of a field is an array,
    as ever, that is a field too.

    Parameters
    ----------
    mesh : Mesh
        Where the values lie.
    values : (..., nodes) or (..., cells) array
        Any leading axes hold several fields at once. Indexing a field indexes those.
    location : "node" or "cell"
        Values at nodes vary linearly in each cell. Values in cells are constant there.
    axes : list of str, optional
        The names of the leading axes, such as `("source", "time")`. In a vector field the last is
        "component", with an entry for each coordinate: east and north on a map.
    name : str
        A label for files and pictures.
    times : float or (T,) array, optional
        One time, or those along the axis "time". They label files and pictures.
    time_unit : str, optional
        A label for the times, such as "days".

    Attributes
    ----------
    mesh, values, location, axes, name, times, time_unit
        As above. `values` is a read-only array, and `axes` a tuple.

    Examples
    --------
    >>> mesh = fw.Domain.box([0], [1]).mesh(0.25)
    >>> field = fw.Field(mesh, mesh.points[:, 0])
    >>> print((2 * field + 1)([0.3]).round(6))
    1.6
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
    def mesh_error(self) -> np.ndarray | None:
        """Of a whole result, the relative L2 error that its cells leave, for each leading index.

        See `Transition.mesh_error`. Any other field has None.
        """
        error = self._inner.error
        return None if error is None else error.shaped(self.values.shape[:-1])

    @classmethod
    def read(cls, path: PathLike, name: str | None = None) -> "Field":
        """Read what `save` or `femwalk density` wrote, or a scalar or vector of a mesh file.

        Parameters
        ----------
        path : str or path
            A mesh file, or the folder that `femwalk density` wrote.
        name : str, optional
            Which of the file's arrays to take. It is needed only if there is a choice.

        Returns
        -------
        Field

        Examples
        --------
        >>> fw.Field(fw.Mesh([[0], [1]], [[0, 1]]), [3, 5]).save("heat.vtu")
        >>> fw.Field.read("heat.vtu").values.tolist()
        [3.0, 5.0]
        """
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
        """The values at any points. They are NaN outside the mesh.

        Parameters
        ----------
        points : (m, D) array, or one point (D,)
            Where to take the values.

        Returns
        -------
        (..., m) array, or (...) for one point
            The field's leading axes come first.

        Examples
        --------
        >>> mesh = fw.Domain.box([0], [1]).mesh(0.25)
        >>> field = fw.Field(mesh, mesh.points[:, 0])
        >>> field([[0.3], [2]]).round(6).tolist()
        [0.3, nan]
        """
        rows = self._inner.space.mesh.as_points(points, "points", finite=False)
        result = self._inner.at(rows)
        return result[..., 0][()] if is_one_point(points) and len(rows) == 1 else result

    def integral(self, over: Zone | None = None) -> np.ndarray:
        """The integral over the mesh, or over a zone of it.

        Parameters
        ----------
        over : Domain, polygon, str or function, optional
            The zone: a shape, a region's name, or a function that says which of `(m, D)` points are
            in it. By default it is the whole mesh.

        Returns
        -------
        (...) array, or a float
            It has the shape of the leading axes, and is a float if there are none.

        Examples
        --------
        >>> mesh = fw.Domain.box([0], [1]).mesh(0.25)
        >>> field = fw.Field(mesh, mesh.points[:, 0])
        >>> print(field.integral().round(6), field.integral(fw.Domain.box([0], [0.5])).round(6))
        0.5 0.125
        """
        return _weighed(self._inner.values, zone_weights(self._inner.space, over))

    def mean(self, over: Zone | None = None, **numpy: object) -> np.ndarray:
        """The integral over the mesh or a zone, divided by its length, area or volume.

        Parameters
        ----------
        over : Domain, polygon, str or function, optional
            The zone; see `integral`.
        numpy
            NumPy's keywords, as `np.mean(field)` passes them. With any of them, the result is the
            plain mean of the array `values`, which takes no zone.

        Returns
        -------
        (...) array, or a float
            It has the shape of the leading axes, and is a float if there are none.

        Examples
        --------
        >>> mesh = fw.Domain.box([0], [1]).mesh(0.25)
        >>> field = fw.Field(mesh, mesh.points[:, 0])
        >>> round(field.mean(lambda p: p[:, 0] > 0.5), 6)
        0.75
        """
        if numpy and over is not None:
            raise InputError("give mean a zone, or NumPy's keywords for its array; not both.")
        if numpy:  # `np.mean` of a field is that of its array
            return self.values.mean(**cast(Any, numpy))
        space = self._inner.space
        weights = zone_weights(space, over)
        with muted():
            plain = weights if space.unweighted is space else zone_weights(space.unweighted, over)
        return _plain(_weighed(self._inner.values, weights) / (plain.sum() or np.nan))

    def max(self, **numpy: object) -> np.ndarray:
        """The greatest value, which may lie between nodes.

        Parameters
        ----------
        numpy
            NumPy's keywords, as `np.max(field)` passes them. With any of them, the result is that
            of the array `values`.

        Returns
        -------
        (...) array, or a float
            It has the shape of the leading axes, and is a float if there are none.

        Examples
        --------
        >>> field = fw.Field(fw.Mesh([[0], [1]], [[0, 1]]), [[3, 5], [2, 1]], axes=["time"])
        >>> field.max().tolist()
        [5.0, 2.0]
        """
        return self.values.max(**cast(Any, numpy)) if numpy else _plain(self._inner.extreme(1))

    def min(self, **numpy: object) -> np.ndarray:
        """The least value, which may lie between nodes.

        Parameters
        ----------
        numpy
            See `max`.

        Returns
        -------
        (...) array, or a float
            It has the shape of the leading axes, and is a float if there are none.

        Examples
        --------
        >>> field = fw.Field(fw.Mesh([[0], [1]], [[0, 1]]), [[3, 5], [2, 1]], axes=["time"])
        >>> field.min().tolist()
        [3.0, 1.0]
        """
        return self.values.min(**cast(Any, numpy)) if numpy else _plain(self._inner.extreme(-1))

    def gradient(self) -> "Field":
        """The vector field of its slopes, for each unit of the mesh: east and north on a map.

        Returns
        -------
        Field
            It has one more leading axis, "component", with an entry for each coordinate.

        Examples
        --------
        >>> mesh = fw.Mesh([[0, 0], [1, 0], [0, 1]], [[0, 1, 2]])
        >>> fw.Field(mesh, mesh.points @ [2, 3]).gradient()([0.2, 0.2]).round(6).tolist()
        [2.0, 3.0]
        """
        return field_of(gradient(self._inner))

    def on(self, mesh: Mesh) -> "Field":
        """The field on another mesh of its shape, with the same integral, or on a part of it.

        Each node, or each cell, gets the mean round it.

        Parameters
        ----------
        mesh : Mesh
            The mesh to move to.

        Returns
        -------
        Field
            It has the same leading axes.

        Examples
        --------
        >>> mesh = fw.Domain.box([0], [1]).mesh(0.25)
        >>> field = fw.Field(mesh, mesh.points[:, 0])
        >>> print(field.on(mesh.refined()).integral().round(6))
        0.5
        """
        if not isinstance(mesh, Mesh):
            raise InputError(f"on() needs a Mesh, like domain.mesh(); got {type(mesh).__name__}.")
        return field_of(moved(self._inner, mesh))

    def above(self, level: float) -> "Field":
        """The share of each cell in which the field is above a level.

        Its `integral` is the length, area or volume of that part, and its `table` gives it by zone.
        The cells are flat, so the part misses a little where it reaches a curved wall.

        Parameters
        ----------
        level : float
            The limit, in the field's own unit.

        Returns
        -------
        Field
            It has the same leading axes, and values from 0 to 1 in cells.

        Examples
        --------
        >>> mesh = fw.Domain.box([0], [1]).mesh(0.25)
        >>> print(fw.Field(mesh, mesh.points[:, 0]).above(0.7).integral().round(3))
        0.3
        """
        return field_of(shares_above(self._inner, as_finite(level, "level")))

    def __gt__(self, other: Any) -> Any:
        if isinstance(other, Real) and not isinstance(other, np.generic):
            raise TypeError(
                "a Field is not compared with a number. Use field.above(level) for the part that "
                "is above it, or field.contour(level=level) for that part's outline."
            )
        return NotImplemented

    __ge__ = __lt__ = __le__ = __gt__

    def contour(
        self, mass: float = USUAL_MASS, *, level: float | None = None
    ) -> "shapely.Geometry | PolyData | np.ndarray | list[Any]":
        """The smallest region that holds a share of the field's integral, or that above a level.

        A plateau is inside whole or not at all, and small values below zero count as zero.

        Parameters
        ----------
        mass : float
            The share, between 0 and 1.
        level : float, optional
            In place of a share, the value above which the region lies. It may be empty.

        Returns
        -------
        shapely geometry, pyvista.PolyData, (m, 2) array, or list
            It is a shapely geometry in the plane, a PyVista surface in 3D, and `(m, 2)` intervals
            on a line. Leading axes give nested lists.

        Examples
        --------
        >>> mesh = fw.Domain.box([0], [1]).mesh(0.25)
        >>> field = fw.Field(mesh, mesh.points[:, 0])
        >>> field.contour(0.75).round(2).tolist()
        [[0.5, 1.0]]
        """
        if (mass := as_share(mass)) != USUAL_MASS and level is not None:
            raise InputError("give contour a mass or a level, and not both.")
        if self.axes:
            return [each.contour(mass, level=level) for each in field_of(self._inner)]
        if level is None:
            return contour(self._inner, mass)
        return outline(self._inner, as_finite(level, "level"))

    def table(self, stations: "ArrayLike | DataFrame | Polygons") -> "DataFrame":
        """A data frame with a row for each station, and a column for each field.

        Parameters
        ----------
        stations : (m, D) array, DataFrame or GeoDataFrame
            A data frame keeps its index and columns. Its coordinates are the columns with the
            usual names, such as `x, y` or `lon, lat`, or else all its columns, in their order.
            A GeoDataFrame of polygons gets the `measure` of each one's part of the mesh, and each
            field's integral, mean, min and max there.

        Returns
        -------
        pandas.DataFrame
            It has `m` rows. It is a GeoDataFrame if the stations are one, or are polygons.

        Examples
        --------
        >>> mesh = fw.Domain.box([0], [1]).mesh(0.25)
        >>> field = fw.Field(mesh, mesh.points[:, 0])
        >>> field.table([[0.1], [0.6]])["value"].round(6).tolist()
        [0.1, 0.6]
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
        like: "DataArray | Front[object] | PathLike | None" = None,
    ) -> None:
        """Write the field in the format of the suffix.

        Parameters
        ----------
        path : str or path
            A mesh file, such as `.vtu`, has one array, or `name_0`, `name_1`, … for many; a vector
            is one array of three parts. A `.tif` is a GeoTIFF with a band for each. A `.nc` is
            `to_xarray` as NetCDF, and a `.nii` or `.nii.gz` a solid's voxels as NIfTI. A `.geojson`
            or `.gpkg` has contours.
        resolution : float, optional
            For `.tif`, `.nc` and `.nii`, the width of a pixel in the mesh's unit.
        mass : float or list of float, optional
            For `.geojson` and `.gpkg`, the share that each contour holds: by default 0.5 and 0.95.
        like : DataArray, Raster or path, optional
            For the same, a raster whose pixels to use, in place of a `resolution`.

        Examples
        --------
        >>> fw.Field(fw.Mesh([[0], [1]], [[0, 1]]), [3, 5], name="heat").save("heat.vtu")
        >>> fw.Mesh.read("heat.vtu").fields["heat"].tolist()
        [3.0, 5.0]
        """
        save_function(self._inner, path, resolution, mass, like)

    def to_xarray(
        self,
        *,
        resolution: float | None = None,
        like: "DataArray | Front[object] | PathLike | None" = None,
    ) -> "DataArray":
        """The means in the pixels of a regular grid, with times, CRS and CF's names.

        Parameters
        ----------
        resolution : float, optional
            The width of a pixel, in the mesh's unit. By default the longest side has about 2,000
            pixels in 1D, 800 in 2D and 100 in 3D.
        like : DataArray, Raster or a raster's path, optional
            A grid whose pixels to use, in place of a `resolution`.

        Returns
        -------
        xarray.DataArray
            It has the leading axes and then the grid's, with x last. It is NaN outside the mesh.

        Examples
        --------
        >>> mesh = fw.Domain.box([0], [1]).mesh(0.25)
        >>> field = fw.Field(mesh, mesh.points[:, 0])
        >>> field.to_xarray(resolution=0.1).values[:3].round(6).tolist()
        [0.05, 0.15, 0.25]
        """
        return labelled(self._inner, resolution, like)

    def to_geopandas(self, mass: ArrayLike | None = None) -> "GeoDataFrame":
        """The contours of a field in 2D, as `save` would write them.

        Parameters
        ----------
        mass : float or list of float, optional
            The share of the integral that each contour holds: by default 0.5 and 0.95.

        Returns
        -------
        geopandas.GeoDataFrame
            It has a row for each leading index and share, with the widest contour first.

        Examples
        --------
        >>> mesh = fw.Mesh([[0, 0], [1, 0], [0, 1]], [[0, 1, 2]])
        >>> fw.Field(mesh, [1, 0, 0]).to_geopandas()["mass"].tolist()
        [0.95, 0.5]
        """
        return contour_frame(self._inner, mass)

    def to_pyvista(self) -> "UnstructuredGrid":
        """The mesh and the values, for PyVista.

        Returns
        -------
        pyvista.UnstructuredGrid
            Its arrays are named as by `save`.

        Examples
        --------
        >>> mesh = fw.Mesh([[0, 0], [1, 0], [0, 1]], [[0, 1, 2]])
        >>> fw.Field(mesh, [1, 2, 3], name="heat").to_pyvista()["heat"].tolist()
        [1.0, 2.0, 3.0]
        """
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
        plotter: "Plotter | None" = None,
        **options: Unpack[Options],
    ) -> "Axes | np.ndarray | None":
        """Draw to an image file, into a PyVista `plotter`, or else on the screen.

        Each leading index has a panel; a vector has one, of its length and direction.

        Parameters
        ----------
        file : str or path, optional
            The image to write, in the format of its suffix.
        paths : (m, D) or (n, m, D) array, optional
            A path, or the first 50 of many, is drawn over the field.
        plotter : pyvista.Plotter, optional
            A scene of your own to draw into.
        options
            Those of `Transition.plot`.

        Returns
        -------
        Matplotlib axes or None
            What was given as the option `ax`, if anything was.

        Examples
        --------
        >>> mesh = fw.Domain.box([0], [1]).mesh(0.25)
        >>> field = fw.Field(mesh, mesh.points[:, 0])
        >>> field.plot("field.png", title="A ramp")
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
        """Write a GIF or an MP4 that goes along the one leading axis, components aside.

        Parameters
        ----------
        file : str or path
            The `.gif` or `.mp4` to write.
        paths : (m, D) or (n, m, D) array, optional
            See `plot`.
        fps : float
            The frames in each second.
        options
            Those of `Transition.plot`.

        Examples
        --------
        >>> mesh = fw.Mesh([[0], [1]], [[0, 1]])
        >>> field = fw.Field(mesh, [[0, 2], [1, 1]], axes=["time"], times=[0, 1])
        >>> field.animate("field.gif", size=3, dpi=30)
        """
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
        """Write a GIF or an MP4 in which the picture of `plot` turns once round.

        Parameters
        ----------
        file : str or path
            The `.gif` or `.mp4` to write.
        paths : (m, D) or (n, m, D) array, optional
            See `plot`.
        frames : int
            The number of pictures in the turn.
        fps : float
            The frames in each second.
        options
            Those of `Transition.plot`.

        Examples
        --------
        >>> mesh = fw.Mesh([[1, 0, 0], [0, 1, 0], [0, 0, 1]], [[0, 1, 2]])
        >>> fw.Field(mesh, [1, 2, 3]).turntable("field.gif", frames=2, size=3, dpi=30)
        """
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

    def mean(self, *given: Any, **numpy: Any) -> Any:
        """The array's, unless it is given a zone."""
        zoned = "over" in numpy or (
            given and not isinstance(given[0], int | np.integer | tuple | None)
        )
        return (field_of(self._inner) if zoned else np.asarray(self)).mean(*given, **numpy)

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


def _plain(values: np.ndarray) -> Any:
    """One number as Python's own, with which a field stays a field."""
    return values if np.ndim(values) else float(values)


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
