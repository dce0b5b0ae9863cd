"""Meshes of segments, triangles or tetrahedra."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Protocol, Self, Unpack

import numpy as np
import shapely
from numpy.typing import ArrayLike

from femwalk.checks import ByName, as_points, call_on_points, frozen
from femwalk.errors import InputError, warn
from femwalk.files import PathLike
from femwalk.formats.geoframes import are_polygons, geometries
from femwalk.formats.meshes.record import MeshRecord
from femwalk.formats.meshes.vectors import as_components
from femwalk.front import unwrap
from femwalk.geometry.cells import simplices
from femwalk.geometry.cells.repair import as_cells
from femwalk.geometry.cells.topology import facets_of, find_rows
from femwalk.geometry.frame import Frame, Framed
from femwalk.geometry.mesh import groups
from femwalk.geometry.mesh.intake import mended, read_valid
from femwalk.geometry.mesh.metric import Metric
from femwalk.geometry.mesh.pictures import portrait
from femwalk.geometry.mesh.triangulation import Named, Triangulation
from femwalk.view.draw import draw
from femwalk.view.movie import FPS, FRAMES, Film
from femwalk.view.style import Options, Style
from femwalk.view.summary import summary_html

if TYPE_CHECKING:
    from femwalk.view.hints import Axes, Plotter


class Zone(Protocol):
    """Whatever can say which points it holds, such as a `Domain`."""

    def contains(self, points: ArrayLike) -> np.ndarray: ...


# What names a wall or a region.
Part = Zone | Callable[[np.ndarray], Any] | str | int | Sequence[Any]


class Mesh(Framed):
    """Segments, triangles or tetrahedra, and how lengths are measured on them.

    A valid mesh keeps its node order. Flat and repeated cells and unused nodes are dropped, and
    inverted cells turned, with a warning; `original_nodes` then gives each node's row in `points`.

    Parameters
    ----------
    points : (nodes, D) array
        The coordinates of the nodes.
    cells : (cells, d + 1) array of node numbers
        d may be below D: a triangle surface in 3D, or a curve.
    metric : function from (m, D) points to (m, D, D) matrices, optional
        A Riemannian metric. It is called at the centres of cells only. One `(D, D)` matrix, or one
        for each cell, does too.
    geographic, crs, unit
        What the coordinates mean; see `Domain`.

    Examples
    --------
    >>> square = fw.Mesh([[0, 0], [1, 0], [1, 1], [0, 1]], [[0, 1, 2], [0, 2, 3]])
    >>> square.dim, round(square.measure, 6)
    (2, 1.0)
    """

    def __init__(
        self,
        points: ArrayLike | Triangulation,
        cells: ArrayLike,
        *,
        metric: Metric | None = None,
        geographic: bool | None = None,
        crs: object = None,
        unit: str | None = None,
    ) -> None:
        if not isinstance(points, Triangulation):
            points = as_points(points, "points")
            record = MeshRecord(points, as_cells(cells, points))
            frame = Frame.of(points, geographic, crs, unit)
            points = Triangulation.from_record(mended(record, frame, "the mesh"))
        self._inner: Triangulation = points.under(metric)

    @classmethod
    def read(
        cls,
        path: PathLike,
        *,
        metric: Metric | None = None,
        geographic: bool | None = None,
        crs: object = None,
        unit: str | None = None,
    ) -> "Mesh":
        """Read a mesh, with its names and fields.

        Cells of other kinds and orders become simplices, with a warning. Trailing coordinates that
        are all zero are dropped, so a plane mesh has two.

        Parameters
        ----------
        path : str or path
            Any file that meshio or PyVista reads.
        metric, geographic, crs, unit
            See `Mesh`.

        Returns
        -------
        Mesh

        Examples
        --------
        >>> fw.Mesh([[0, 0], [4, 0], [0, 3]], [[0, 1, 2]]).save("triangle.vtu")
        >>> round(fw.Mesh.read("triangle.vtu").measure, 6)
        6.0
        """
        mesh = Triangulation.from_record(read_valid(path, geographic, crs, unit))
        for name in sorted(mesh.node_data.keys() & mesh.cell_data.keys()):
            if (latter := f"{name} (nodes)") in mesh.arrays:
                warn(f"{path} has {name!r} both in cells and at nodes. The latter is '{latter}'.")
        return cls(mesh, mesh.cells, metric=metric)

    def __repr__(self) -> str:
        return f"<Mesh of {self._inner}>"

    def _repr_html_(self) -> str:
        own = self._inner
        measure = f"{own.measure:.6g} {own.frame.power(own.dim)}"
        entries = {"measure": measure, "median edge": own.frame.length(np.median(own.plain_sizes))}
        names = {"walls": [*own.boundaries], "regions": [*own.regions], "fields": [*own.arrays]}
        return summary_html(repr(self), {**entries, "CRS": self.crs, **names})

    @property
    def points(self) -> np.ndarray:
        """The nodes, `(nodes, D)`, in the user's coordinates."""
        return self._inner.points

    @property
    def cells(self) -> np.ndarray:
        """The node numbers of each cell, `(cells, dim + 1)`."""
        return self._inner.cells

    @property
    def dim(self) -> int:
        """The dimension of the cells: 2 for a surface in 3D."""
        return self._inner.dim

    @property
    def measure(self) -> float:
        """The length, area or volume, in `unit` and under the metric."""
        return self._inner.measure

    @property
    def original_nodes(self) -> np.ndarray:
        """For each node, its number in the arrays or the file that the mesh came from."""
        kept = self._inner.kept
        return frozen(np.arange(len(self.points)) if kept is None else kept)

    @property
    def boundaries(self) -> Mapping[str, np.ndarray]:
        """The facets of each named wall, as rows of `dim` node numbers."""
        return _read_only(self._inner.boundaries)

    @property
    def regions(self) -> Mapping[str, np.ndarray]:
        """The cell numbers of each named region."""
        return _read_only(self._inner.regions)

    @property
    def fields(self) -> Mapping[str, np.ndarray]:
        """The file's named values, one for each node or for each cell. Any can be a density.

        If a name is used for both, the node values are under "name (nodes)". Vectors are no
        densities and are not listed, but the name of one gives its components, `(D, n)`.
        """
        return MappingProxyType(_Fields(self._inner))

    def refined(self) -> "Mesh":
        """The next level: every edge halved, with the names and fields carried along.

        The old nodes come first, and the shape stays as it is: a curved wall gets no rounder.

        Returns
        -------
        Mesh
            It has 2, 4 or 8 times as many cells in 1, 2 or 3 dimensions.

        Examples
        --------
        >>> fw.Mesh([[0], [1]], [[0, 1]]).refined().points.tolist()
        [[0.0], [1.0], [0.5]]
        """
        return mesh_of(self._inner.refined())

    def with_boundaries(self, names: Mapping[Any, Part] | None = None, /, **named: Part) -> "Mesh":
        """A copy with more named walls.

        Parameters
        ----------
        names : dict, optional
            Walls by name, for names that cannot be keywords.
        named : Domain, function, str, tuple or list
            Walls by keyword. Each is the part of the border whose facets' centres are in a `Domain`
            or pass a test on `(m, D)` points, that lies on a named region, or is another wall
            ("boundary" is all of them); or a list of those. A tuple of two regions is the inner
            wall between them. A name that both a wall and a region have means the region, and in a
            list the wall.

        Returns
        -------
        Mesh

        Examples
        --------
        >>> rod = fw.Mesh([[0], [1], [2]], [[0, 1], [1, 2]])
        >>> rod.with_boundaries(tip=lambda p: p[:, 0] > 1.5).boundaries["tip"].tolist()
        [[2]]
        """
        mesh, chosen = self._inner, Named()
        for name, given in groups.as_named(names, named).items():
            what, known = f"the wall {name!r}", chosen | mesh.boundaries
            if groups.is_name(given) and str(given) in mesh.regions:
                known = {}
            parts = (_facets(mesh, part, known, what) for part in groups.as_parts(given, what))
            chosen[name] = groups.joined(parts)
        return mesh_of(replace(mesh, boundaries=mesh.boundaries | chosen))

    def with_regions(self, names: Mapping[Any, Part] | None = None, /, **named: Part) -> "Mesh":
        """A copy with more named regions.

        Parameters
        ----------
        names : dict, optional
            Regions by name, for names that cannot be keywords.
        named : Domain, function, str or list
            Regions by keyword. Each is the cells whose centres are in a `Domain` or pass a test on
            `(m, D)` points, or another region; or a list of those.

        Returns
        -------
        Mesh

        Examples
        --------
        >>> rod = fw.Mesh([[0], [1], [2]], [[0, 1], [1, 2]])
        >>> rod.with_regions(right=lambda p: p[:, 0] > 1).regions["right"].tolist()
        [1]
        """
        mesh, chosen = self._inner, Named()
        for name, given in groups.as_named(names, named).items():
            inside = _cells(mesh, given, chosen | mesh.regions, f"the region {name!r}")
            chosen[name] = np.flatnonzero(inside)
        return mesh_of(replace(mesh, regions=mesh.regions | chosen))

    def save(self, path: PathLike) -> None:
        """Write the mesh in the format of the suffix.

        Parameters
        ----------
        path : str or path
            The file. `.vtu`, `.msh` and `.xdmf` keep the mesh's names, CRS, unit and metric.

        Examples
        --------
        >>> fw.Domain.box([0], [1], unit="km").mesh(0.25).save("rod.vtu")
        >>> fw.Mesh.read("rod.vtu").unit
        'km'
        """
        from femwalk.formats.meshes.writer import write_mesh  # meshio is slow to import

        write_mesh(path, self._inner.record())

    def plot(
        self,
        file: PathLike | None = None,
        *,
        plotter: "Plotter | None" = None,
        **options: Unpack[Options],
    ) -> "Axes | None":
        """Draw the cells and their names to an image file, into a `plotter`, or on the screen.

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
        >>> fw.Domain.box([0], [1]).mesh(0.25).plot("rod.png")
        """
        return draw(portrait(self._inner, Style.of(options), plotter is None), file, plotter)

    def turntable(
        self, file: PathLike, *, frames: int = FRAMES, fps: float = FPS, **options: Unpack[Options]
    ) -> None:
        """Write a GIF or an MP4 in which the mesh turns once round.

        Parameters
        ----------
        file : str or path
            The `.gif` or `.mp4` to write.
        frames : int
            The number of pictures in the turn.
        fps : float
            The frames in each second.
        options
            Those of `Transition.plot`.

        Examples
        --------
        >>> mesh = fw.Mesh([[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1]], [[0, 1, 2, 3]])
        >>> mesh.turntable("mesh.gif", frames=2, size=3, dpi=30)
        """
        film = Film(file, frames, fps)
        film.turn(portrait(self._inner, film.style(options), False))


def mesh_of(triangulation: Triangulation) -> Mesh:
    """The front of a triangulation."""
    return Mesh(triangulation, triangulation.cells)


def _cells(mesh: Triangulation, given: Any, known: Named, what: str) -> np.ndarray:
    """Which cells are in a region, as a user gives it."""
    inside = np.zeros(len(mesh.cells), bool)
    for part in groups.as_parts(list(given) if isinstance(given, tuple) else given, what):
        if not groups.is_name(part):
            inside |= _passing(part, mesh.centres, mesh.frame, what)
        elif str(part) in known:
            inside[known[str(part)]] = True
        else:
            raise groups.unknown(what, part, "region", known)
    return inside


def _facets(mesh: Triangulation, given: Any, known: Named, what: str) -> np.ndarray:
    """The facets of one part of a wall, as a user gives it."""
    walls = mesh.walls
    if isinstance(given, tuple):
        sides = (_cells(mesh, each, mesh.regions, what) for each in groups.as_pair(given, what))
        found, fault = groups.between(mesh.cells, *sides), "its two regions do not meet"
    elif not groups.is_name(given):
        return walls[_passing(given, simplices.centres(mesh.points, walls), mesh.frame, what)]
    elif (name := str(given)) in known:
        return known[name]
    elif name in mesh.regions:
        found = walls[find_rows(walls, facets_of(mesh.cells[mesh.regions[name]])) >= 0]
        fault = f"{given!r} is not on the border. For an inner wall, give a pair of regions"
    elif name == groups.EVERY_WALL:
        found, fault = walls, "the mesh is closed"
    else:
        every = f"{groups.EVERY_WALL} (every wall)"
        raise groups.unknown(what, name, "wall or region", [*known, *mesh.regions, every])
    if not len(found):
        raise InputError(f"{what} is empty: {fault}.")
    return found


def _passing(test: Any, centres: np.ndarray, frame: Frame, what: str) -> np.ndarray:
    """Which of `centres` are in a zone or pass a test. Some must."""
    if are_polygons(test):
        whole, own = (
            shapely.union_all(geometries(test)),
            Frame.stated_by(test).taken(centres, frame),
        )
        centres, test = own, lambda points: shapely.intersects_xy(whole, *points[:, :2].T)
    if isinstance(test, Framed):
        centres = unwrap(test).frame.taken(centres, frame)
    test = getattr(test, "contains", test)
    if not callable(test):
        raise groups.wrong_kind(what, test)
    passed = call_on_points(test, centres, f"the test for {what}") != 0
    if not passed.any():
        raise InputError(f"{what} is empty: no centre passes its test.")
    return passed


def _read_only(named: dict[str, np.ndarray]) -> Mapping[str, np.ndarray]:
    return MappingProxyType(ByName({name: frozen(values) for name, values in named.items()}))


class _Fields(ByName):
    """See `Mesh.fields`."""

    def __init__(self, mesh: Triangulation) -> None:
        self._mesh = mesh
        super().__init__({name: self._given(*each) for name, each in mesh.arrays.items()})

    def __missing__(self, name: str) -> np.ndarray:
        place, rows = self._mesh.vectors[name]
        return self._given(place, as_components(rows, self._mesh.width, name))

    def _given(self, place: str, values: np.ndarray) -> np.ndarray:
        doubtful = len(self._mesh.points) == len(self._mesh.cells)  # as on a closed curve
        return frozen(PlacedArray(values, place) if doubtful else values)


class PlacedArray(np.ndarray):
    """Values that know their `location`, for a mesh with as many nodes as cells.

    Arithmetic keeps that, and whatever may rearrange them does not.
    """

    location: str | None = None

    def __new__(cls, values: np.ndarray, location: str | None) -> Self:
        array = np.asarray(values).view(cls)
        array.location = location
        return array

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        if return_scalar:
            return np.asarray(array)[()]
        given = context[1] if context else ()
        alike = {location_of(each) for each in given if np.ndim(each)} == {self.location}
        return PlacedArray(array, self.location) if alike else np.asarray(array)


def location_of(values: Any) -> str | None:
    """Where `values` say that they lie, if they do."""
    return values.location if isinstance(values, PlacedArray) else None
