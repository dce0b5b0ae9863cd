"""Meshes of segments, triangles or tetrahedra."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from types import MappingProxyType
from typing import Any, Protocol, Self, Unpack

import numpy as np
from numpy.typing import ArrayLike

from femwalk.checks import ByName, as_points, call_on_points, frozen
from femwalk.errors import InputError, warn
from femwalk.files import PathLike
from femwalk.formats.meshes.record import MeshRecord
from femwalk.formats.meshes.vectors import as_components
from femwalk.front import unwrap
from femwalk.geometry.cells import simplices
from femwalk.geometry.cells.repair import as_cells
from femwalk.geometry.cells.topology import facets_of, find_rows
from femwalk.geometry.frame import Frame, Framed
from femwalk.geometry.mesh.intake import mended, read_valid
from femwalk.geometry.mesh.metric import Metric
from femwalk.geometry.mesh.pictures import portrait
from femwalk.geometry.mesh.triangulation import Triangulation
from femwalk.view.draw import draw
from femwalk.view.movie import FPS, FRAMES, Film
from femwalk.view.style import Options, Style


class Zone(Protocol):
    """Whatever can say which points it holds, such as a `Domain`."""

    def contains(self, points: ArrayLike) -> np.ndarray: ...


class Mesh(Framed):
    """Segments, triangles or tetrahedra, and how lengths are measured on them.

    Parameters
    ----------
    points : (nodes, D) array
    cells : (cells, d + 1) array of node numbers
        d may be below D: a triangle surface in 3D, or a curve.
    metric : function from (m, D) points to (m, D, D) matrices, optional
        A Riemannian metric. It is called at the centres of cells only.
    geographic, crs, unit
        What the coordinates mean; see `Domain`.

    A valid mesh keeps its node order. Flat and repeated cells and unused nodes are dropped, and
    inverted cells turned, with a warning; `original_nodes` then gives each node's row in `points`.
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
        """A mesh from any file that meshio or PyVista reads, with its names and fields.

        Cells of other kinds and orders become simplices, with a warning. Trailing coordinates that
        are all zero are dropped, so a plane mesh has two.
        """
        mesh = Triangulation.from_record(read_valid(path, geographic, crs, unit))
        for name in sorted(mesh.node_data.keys() & mesh.cell_data.keys()):
            if (latter := f"{name} (nodes)") in mesh.arrays:
                warn(f"{path} has {name!r} both in cells and at nodes. The latter is '{latter}'.")
        return cls(mesh, mesh.cells, metric=metric)

    def __repr__(self) -> str:
        return f"<Mesh of {self._inner}>"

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
        """
        return mesh_of(self._inner.refined())

    def with_boundaries(self, /, **named: Zone | str | Callable[[np.ndarray], Any]) -> "Mesh":
        """A copy with more named walls.

        Each is the part of the border in a `Domain`, on a named region, or whose facets' centres
        pass a test.
        """
        mesh, facets = self._inner, self._inner.walls
        centres, chosen = simplices.centres(self.points, facets), {}
        for name, test in named.items():
            if isinstance(test, str | int | np.integer):
                passed = find_rows(facets, facets_of(self.cells[mesh.region(str(test))])) >= 0
                if not passed.any():
                    raise InputError(f"the wall {name!r} is empty: {test!r} is not on the border.")
            else:
                passed = _passing(test, centres, mesh.frame, f"the wall {name!r}")
            chosen[name] = facets[passed]
        return mesh_of(replace(mesh, boundaries=mesh.boundaries | chosen))

    def with_regions(self, /, **named: Zone | Callable[[np.ndarray], np.ndarray]) -> "Mesh":
        """A copy with more named regions: cells with centres in a `Domain`, or that pass a test."""
        mesh, chosen = self._inner, {}
        for name, test in named.items():
            chosen[name] = np.flatnonzero(
                _passing(test, mesh.centres, mesh.frame, f"the region {name!r}")
            )
        return mesh_of(replace(mesh, regions=mesh.regions | chosen))

    def save(self, path: PathLike) -> None:
        """Write the mesh. `.vtu`, `.msh` and `.xdmf` keep its names, CRS, unit and metric."""
        from femwalk.formats.meshes.writer import write_mesh  # meshio is slow to import

        write_mesh(path, self._inner.record())

    def plot(
        self, file: PathLike | None = None, *, plotter: Any = None, **options: Unpack[Options]
    ) -> None:
        """Draw the cells and named walls to an image file, into a `plotter`, or on the screen.

        The `options` are those of `Transition.plot`.
        """
        draw(portrait(self._inner, Style.of(options), plotter is None), file, plotter)

    def turntable(
        self, file: PathLike, *, frames: int = FRAMES, fps: float = FPS, **options: Unpack[Options]
    ) -> None:
        """Write a GIF or an MP4 in which the mesh turns once round."""
        film = Film(file, frames, fps)
        film.turn(portrait(self._inner, film.style(options), False))


def mesh_of(triangulation: Triangulation) -> Mesh:
    """The front of a triangulation."""
    return Mesh(triangulation, triangulation.cells)


def _passing(test: Any, centres: np.ndarray, frame: Frame, what: str) -> np.ndarray:
    """Which of `centres` are in a zone or pass a test. Some must."""
    if isinstance(test, Framed):
        centres = unwrap(test).frame.taken(centres, frame)
    test = getattr(test, "contains", test)
    if not callable(test):
        raise InputError(f"{what} needs a Domain or a function; got {test!r}.")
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
