"""Exact shapes, before they are meshed."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, Unpack

import numpy as np
import shapely
from numpy.typing import ArrayLike

from femwalk.checks import as_point, as_points, as_positive, frozen, show
from femwalk.errors import InputError
from femwalk.files import PathLike, existing
from femwalk.formats import cad, outlines, rasters
from femwalk.formats.geoframes import are_polygons, crs_of, geometries, is_geo
from femwalk.front import Front, unwrap
from femwalk.geometry.exact import Geometry
from femwalk.geometry.frame import Frame, Framed, fits_the_globe, plain_points
from femwalk.geometry.masks import masked, pixels_of
from femwalk.geometry.mesh.groups import as_named
from femwalk.geometry.mesh.intake import read_valid
from femwalk.geometry.mesh.mesh import Mesh, Part, mesh_of
from femwalk.geometry.mesh.pictures import portrait
from femwalk.geometry.mesh.triangulation import Triangulation
from femwalk.geometry.meshing.sizing import Following, Size
from femwalk.geometry.naming.names import Names
from femwalk.geometry.naming.reading import Reader
from femwalk.geometry.shapes.around import shape_around
from femwalk.geometry.shapes.intervals import Intervals
from femwalk.geometry.shapes.outline import Outline, disk, polygons_in, united
from femwalk.geometry.shapes.shape import Operation, Shape, Side, box_sides
from femwalk.geometry.shapes.shell import Cad, Shell
from femwalk.geometry.shapes.solids import Ball, Box, Solid
from femwalk.geometry.shapes.surface import Surface
from femwalk.view.draw import draw
from femwalk.view.style import Options, Style

if TYPE_CHECKING:
    from femwalk.view.hints import Axes, Plotter

# By dimension, the nodes of the mesh that a picture of a domain is drawn from.
PICTURE_NODES = {1: 100, 2: 5000, 3: 6000}


class GeoInterface(Protocol):
    """Whatever can give itself as GeoJSON, such as a GeoDataFrame."""

    @property
    def __geo_interface__(self) -> Mapping[str, Any]: ...


Polygons: TypeAlias = (
    shapely.Geometry | Sequence[shapely.Geometry] | Mapping[str, Any] | GeoInterface
)


class Domain(Framed):
    """A shape in 1, 2 or 3 dimensions. Make one with a class method; combine with `|`, `&`, `-`.

    The makers are `box`, `ball`, `polygon`, `around`, `mask` and `read`. Every maker takes three
    keywords that say what the coordinates mean:

    geographic : bool, optional
        The first two are longitude and latitude, in degrees. They stay so, while sizes, radii,
        areas and a third axis are in kilometres. By default the CRS decides.
    crs : str or int, optional
        A coordinate reference system, such as "EPSG:32632". It overrides a file's own.
    unit : str, optional
        The unit to measure in, such as "km". Where the coordinates' own unit is known, lengths
        are converted from it; otherwise this names that unit.

    Examples
    --------
    >>> plate = fw.Domain.box([-1, -1], [1, 1]) - fw.Domain.ball([0, 0], 0.5)
    >>> plate.contains([[0, 0], [0.75, 0]]).tolist()
    [False, True]
    """

    def __init__(
        self, shape: Shape, frame: Frame, sides: tuple[Side, ...] = (), names: Names | None = None
    ) -> None:
        if not isinstance(shape, Shape):
            raise InputError("make a Domain with Domain.box, .ball, .polygon, .around or .read.")
        self._inner: Geometry = Geometry(shape, frame, sides, names or Names())

    @classmethod
    def box(
        cls,
        lo: ArrayLike,
        hi: ArrayLike,
        *,
        geographic: bool | None = None,
        crs: object = None,
        unit: str | None = None,
    ) -> "Domain":
        """An interval, rectangle or box. Its walls are named `xmin`, `xmax`, `ymin` and so on.

        Parameters
        ----------
        lo, hi : (D,) array
            The lower and the upper corner. D is 1, 2 or 3.
        geographic, crs, unit
            What the coordinates mean; see `Domain`.

        Returns
        -------
        Domain

        Examples
        --------
        >>> rod = fw.Domain.box([0], [2]).mesh(0.5)
        >>> rod.measure, sorted(rod.boundaries)
        (2.0, ['xmax', 'xmin'])
        """
        lo, hi = as_point(lo, "lo"), as_point(hi, "hi")
        if lo.shape != hi.shape or (lo >= hi).any():
            raise InputError(f"a box needs lo below hi on every axis; got {show(lo)}, {show(hi)}.")
        corners = np.array([lo, hi])
        frame = Frame.of(corners, geographic, crs, unit)
        if len(lo) == 2:
            return cls(Outline(shapely.box(*lo, *hi)), frame, box_sides(lo, hi))
        return cls(Box(corners) if len(lo) == 3 else Intervals(corners.T), frame, box_sides(lo, hi))

    @classmethod
    def ball(
        cls,
        center: ArrayLike,
        radius: float,
        *,
        geographic: bool | None = None,
        crs: object = None,
        unit: str | None = None,
    ) -> "Domain":
        """An interval, disk or ball.

        Parameters
        ----------
        center : (D,) array
            Its centre. D is 1, 2 or 3.
        radius : float
            Its radius, in the domain's unit: kilometres for longitude and latitude.
        geographic, crs, unit
            What the coordinates mean; see `Domain`.

        Returns
        -------
        Domain

        Examples
        --------
        >>> fw.Domain.ball([0, 0], 1).contains([[0.6, 0.6], [0.8, 0.8]]).tolist()
        [True, False]
        """
        center, radius = as_point(center, "center"), as_positive(radius, "radius")
        frame = Frame.of(center[None], geographic, crs, unit)
        radii = radius / frame.scales(center)
        if (radii < 1e-10 * np.abs(center)).any():
            raise InputError(f"a radius of {radius:g} is lost in rounding at {show(center)}.")
        if len(center) == 1:
            return cls(Intervals(np.c_[center - radii, center + radii]), frame)
        return cls(disk(center, radius, frame) if len(center) == 2 else Ball(center, radii), frame)

    @classmethod
    def polygon(
        cls,
        shape: ArrayLike | Polygons,
        *,
        geographic: bool | None = None,
        crs: object = None,
        unit: str | None = None,
    ) -> "Domain":
        """A plane shape from its outline.

        Holes and separate parts are kept, and overlapping parts are united.

        Parameters
        ----------
        shape : (m, 2) array, shapely geometry, GeoJSON dict, or anything with `__geo_interface__`
            The vertices of one polygon, or polygons such as those of a GeoDataFrame. A CRS that it
            states is used unless one is given.
        geographic, crs, unit
            What the coordinates mean; see `Domain`.

        Returns
        -------
        Domain

        Examples
        --------
        >>> triangle = fw.Domain.polygon([[0, 0], [4, 0], [0, 3]])
        >>> round(triangle.mesh(1).measure, 6)
        6.0
        """
        polygons = polygons_in(shape, "the polygon")
        crs = outlines.stated_crs(shape) if crs is None else crs
        frame = Frame.of(shapely.get_coordinates(polygons), geographic, crs, unit)
        return cls(united(polygons, frame, "the polygon"), frame)

    @classmethod
    def around(
        cls,
        points: ArrayLike,
        *,
        margin: float | None = None,
        geographic: bool | None = None,
        crs: object = None,
        unit: str | None = None,
    ) -> "Domain":
        """A convex domain round points, with a margin.

        A few points far from all others are left out, with a warning.

        Parameters
        ----------
        points : (m, D) array or GeoDataFrame
            The points to enclose.
        margin : float, optional
            The room to leave round them. By default it is a tenth of their extent.
        geographic, crs, unit
            What the coordinates mean; see `Domain`.

        Returns
        -------
        Domain

        Examples
        --------
        >>> fw.Domain.around([[2], [3], [5]], margin=1).bounds.round(6).tolist()
        [[1.0], [6.0]]
        """
        points, stated = plain_points(points, "points")
        points, crs = as_points(points, "points"), stated.crs if crs is None else crs
        points = points[:, :2] if stated.crs else points
        if not len(points):
            raise InputError("there are no points to put a domain round.")
        frame = Frame.of(points, geographic, crs, unit)
        margin = None if margin is None else as_positive(margin, "margin")
        return cls(shape_around(points, frame, margin), frame)

    @classmethod
    def mask(
        cls,
        labels: ArrayLike | PathLike | Front[object],
        *,
        spacing: ArrayLike | None = None,
        regions: Mapping[str, ArrayLike] | None = None,
        geographic: bool | None = None,
        crs: object = None,
        unit: str | None = None,
    ) -> "Domain":
        """The pixels or voxels of a mask, or of an image of labels, within a smooth wall.

        At the grid's edge its walls are `xmin`, `xmax` and so on. The rest is `wall`.

        Parameters
        ----------
        labels : (rows, columns) or (layers, rows, columns) array, Raster, DataArray or path
            Whole numbers or booleans, laid out as for `Raster`. By default the shape is all that
            is not 0. For grey values, give a mask such as `raster > 300`.
        spacing : float, or one for each axis of `labels` in their order (z, y, x), optional
            The size of a pixel. It is needed unless `labels` states its own, which it overrides.
        regions : dict from name to a label or a list of labels, optional
            The labels to keep, such as `{"bone": 1, "soft": [2, 3]}`. By default each of several
            labels is a region that is named by its number.
        geographic, crs, unit
            What the coordinates mean; see `Domain`.

        Returns
        -------
        Domain

        Examples
        --------
        >>> labels = np.zeros((8, 8), int)
        >>> labels[:, :4] = 1
        >>> fw.Domain.mask(labels, spacing=0.5).contains([[1, 2], [3, 2]]).tolist()
        [True, False]
        """
        own = masked(pixels_of(labels, spacing), regions, geographic, crs, unit)
        return cls(own.shape, own.frame, own.sides, own.names)

    @classmethod
    def read(
        cls,
        path: PathLike,
        *,
        layer: str | None = None,
        geographic: bool | None = None,
        crs: object = None,
        unit: str | None = None,
    ) -> "Domain":
        """Read an outline, a CAD solid, or what a closed surface encloses.

        Parameters
        ----------
        path : str or path
            Outlines are GeoJSON, WKT, shapefiles and GeoPackages; their polygons are united.
            GeoJSON with no CRS is geographic if its numbers could be degrees. Solids are STEP.
            Surfaces are STL, OBJ, PLY, or whatever else `Mesh.read` reads. A scan or a raster is
            read as by `mask`.
        layer : str, optional
            The one layer to take from a GeoPackage.
        geographic, crs, unit
            What the coordinates mean; see `Domain`.

        Returns
        -------
        Domain

        Examples
        --------
        >>> from pathlib import Path
        >>> _ = Path("lake.wkt").write_text("POLYGON ((0 0, 4 0, 0 3, 0 0))")
        >>> fw.Domain.read("lake.wkt").bounds.tolist()
        [[0.0, 0.0], [4.0, 3.0]]
        """
        path = existing(path)
        suffix = path.suffix.lower()
        if layer is not None and suffix != ".gpkg":
            raise InputError(f"only a GeoPackage has layers, and {path} is none.")
        if rasters.is_grid(path):
            return cls.mask(path, geographic=geographic, crs=crs, unit=unit)
        if suffix in cad.SUFFIXES:
            step, native = cad.read_step(path)
            solid = Cad(step, native, str(path))
            return cls(solid, Frame.of(solid.bounds, geographic, crs, unit, native=native))
        if suffix not in outlines.SUFFIXES:
            surface = Triangulation.from_record(read_valid(path, geographic, crs, unit))
            if (surface.dim, surface.width) != (2, 3):
                raise InputError(f"{path} is a mesh already, not a surface to fill. Use Mesh.read.")
            return cls(Shell.closed(surface.points, surface.cells, str(path)), surface.frame)
        found = outlines.read_outlines(path, layer)
        polygons = polygons_in(found.geometries, str(path))
        vertices = shapely.get_coordinates(polygons)
        crs = found.crs if crs is None else crs
        if crs is None and geographic is None and found.degrees_by_default:
            geographic = bool(fits_the_globe(vertices).all())
        frame = Frame.of(vertices, geographic, crs, unit)
        return cls(united(polygons, frame, str(path), found.standard), frame)

    @property
    def dim(self) -> int:
        """The dimension of the domain's cells."""
        return self._inner.shape.dim

    @property
    def bounds(self) -> np.ndarray:
        """The lower and upper corner, `(2, D)`, of a box that holds the domain."""
        return frozen(self._inner.shape.bounds.copy())

    def __repr__(self) -> str:
        return str(self._inner)

    def contains(self, points: ArrayLike) -> np.ndarray:
        """Which points are inside the domain or on its wall.

        Parameters
        ----------
        points : (m, D) array
            The points to test.

        Returns
        -------
        (m,) array of bool

        Examples
        --------
        >>> fw.Domain.box([0], [1]).contains([[0.5], [1], [2]]).tolist()
        [True, True, False]
        """
        own = self._inner
        return own.contains(own.frame.points(points, "points", self.bounds.shape[1], finite=False))

    def extrude(self, height: float) -> "Domain":
        """Sweep the domain along one more axis, from 0 to `height`.

        Parameters
        ----------
        height : float
            The length of the sweep, in the domain's unit.

        Returns
        -------
        Domain
            It has one more dimension. Its two ends are named walls, such as `zmin` and `zmax`.

        Examples
        --------
        >>> slab = fw.Domain.box([0, 0], [2, 1]).extrude(3)
        >>> slab.dim, slab.contains([[1, 0.5, 2], [1, 0.5, 4]]).tolist()
        (3, [True, False])
        """
        frame = self._inner.frame
        top = as_positive(height, "height") / (1 if frame.geographic else frame.scale)
        return _domain_of(self._inner.extruded(top))

    def surface(self) -> "Domain":
        """The rings of a plane shape, or the surface of a solid, which other solids can cut.

        Returns
        -------
        Domain
            It has one dimension fewer, and the same coordinates.

        Examples
        --------
        >>> rim = fw.Domain.box([0, 0], [2, 1]).surface()
        >>> rim.dim, round(rim.mesh(0.25).measure, 6)
        (1, 6.0)
        """
        if not isinstance(self._inner.shape, Solid | Outline):
            raise InputError("only a solid or a plane shape has a surface to walk on.")
        own = self._inner
        return Domain(Surface(self._inner.shape), own.frame, (), own.names.on_surface())

    def with_boundaries(
        self, names: Mapping[Any, Part] | None = None, /, **named: Part
    ) -> "Domain":
        """A copy with more named walls, which every mesh of it has and follows.

        Parameters
        ----------
        names : dict, optional
            Walls by name, for names that cannot be keywords.
        named : Domain, function, str, tuple or list
            Walls by keyword. Each is the part of the border that is in or on a `Domain`, passes a
            test on `(m, D)` points, is another wall ("boundary" is all of them) or lies on a named
            region; or a list of those. A tuple of two regions is the inner wall between them.

        Returns
        -------
        Domain

        Examples
        --------
        >>> rod = fw.Domain.box([0], [1]).with_boundaries(tip=lambda p: p[:, 0] > 0.9).mesh(0.25)
        >>> rod.points[rod.boundaries["tip"]].item()
        1.0
        """
        walls = self._reader().with_walls(as_named(names, named))
        return _domain_of(replace(self._inner, names=walls))

    def with_regions(self, names: Mapping[Any, Part] | None = None, /, **named: Part) -> "Domain":
        """A copy with more named regions, which every mesh of it has and follows.

        Parameters
        ----------
        names : dict, optional
            Regions by name, for names that cannot be keywords.
        named : Domain, function, str or list
            Regions by keyword. Each is the part that is in a `Domain`, passes a test on `(m, D)`
            points or is another region; or a list of those.

        Returns
        -------
        Domain

        Examples
        --------
        >>> rod = fw.Domain.box([0], [1]).with_regions(core=fw.Domain.box([0.2], [0.5])).mesh(0.25)
        >>> print(fw.Field(rod, np.ones(len(rod.points))).integral("core").round(6))
        0.3
        """
        regions = self._reader().with_regions(as_named(names, named))
        return _domain_of(replace(self._inner, names=regions))

    def _reader(self) -> Reader:
        own = self._inner

        def zone(given: Any, what: str) -> Shape | None:
            given = as_domain(given)
            return own.zone_of(unwrap(given), what) if isinstance(given, Domain) else None

        return Reader(own.shape, own.sides, own.names, zone)

    def __or__(self, other: "Domain") -> "Domain":
        return self._combined(other, "union")

    def __and__(self, other: "Domain") -> "Domain":
        return self._combined(other, "intersection")

    def __sub__(self, other: "Domain") -> "Domain":
        return self._combined(other, "difference")

    def _combined(self, other: "Domain", operation: Operation) -> "Domain":
        if not isinstance(other, Domain):
            return NotImplemented
        return _domain_of(self._inner.combined(unwrap(other), operation))

    def mesh(
        self,
        size: Size | None = None,
        *,
        conform: "Domain | Polygons | Iterable[Domain | Polygons]" = (),
    ) -> Mesh:
        """Cut the domain into cells.

        Detail of an outline that is finer than `size` is smoothed, but no channel closes and no
        island goes.

        Parameters
        ----------
        size : float, or function from (m, D) points inside the domain to (m,) sizes, optional
            About how long the edges are, in the domain's `unit`. By default there are about 2,000
            nodes in 1D, 20,000 in 2D and 15,000 in 3D.
        conform : Domain, polygons, or a list of those, optional
            The edges follow their borders. Each row of a GeoDataFrame has its own.

        Returns
        -------
        Mesh

        Examples
        --------
        >>> fw.Domain.box([0], [1]).mesh(0.25).points.ravel().round(6).tolist()
        [0.0, 0.25, 0.5, 0.75, 1.0]
        """
        others = [] if conform is None else _one_by_one(conform)
        return mesh_of(replace(self._inner.mesh(size, map(unwrap, others)), zones={}))

    def plot(
        self,
        file: PathLike | None = None,
        *,
        plotter: "Plotter | None" = None,
        **options: Unpack[Options],
    ) -> "Axes | None":
        """Draw the named walls and regions to an image file, into a `plotter`, or on the screen.

        Parameters
        ----------
        file : str or path, optional
            The image to write, in the format of its suffix.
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
        >>> fw.Domain.box([0], [1]).plot("rod.png")
        """
        style = Style.of(options)
        mesh = self._inner.mesh(None, (), PICTURE_NODES[self.dim], Following(cornered=True))
        return draw(
            replace(portrait(mesh, style, plotter is None), title="", edges=False), file, plotter
        )


def as_domain(given: Any) -> Any:
    """Polygons, or a frame of them, as one `Domain`. Anything else stays as it is."""
    return Domain.polygon(given) if are_polygons(given) else given


def _one_by_one(given: Any) -> list[Domain]:
    """The domains in a domain, a frame of polygons, a polygon, or a list of any of those."""
    if isinstance(given, Domain):
        return [given]
    if not isinstance(given, list | tuple) and is_geo(given):
        return [Domain.polygon(shape, crs=crs_of(given)) for shape in geometries(given) if shape]
    if isinstance(given, Mapping) or hasattr(given, "__geo_interface__"):
        return [Domain.polygon(given)]
    if isinstance(given, str) or not isinstance(given, Iterable):
        raise InputError(f"expected a Domain or polygons; got {type(given).__name__}.")
    return [domain for each in given for domain in _one_by_one(each)]


def _domain_of(geometry: Geometry) -> Domain:
    return Domain(geometry.shape, geometry.frame, geometry.sides, geometry.names)
