"""Meshes of segments, triangles or tetrahedra."""

from collections.abc import Callable, Mapping
from dataclasses import asdict
from functools import cached_property
from types import MappingProxyType
from typing import Any, Protocol, Unpack

import numpy as np
from numpy.typing import ArrayLike

from femwalk.checks import as_points, call_on_points, frozen, show
from femwalk.errors import InputError
from femwalk.formats.files import PathLike
from femwalk.formats.meshes.record import MeshRecord
from femwalk.geometry.cells import simplices
from femwalk.geometry.cells.refine import Refinement
from femwalk.geometry.cells.repair import as_cells
from femwalk.geometry.cells.topology import facets_of, find_rows, outer_facets
from femwalk.geometry.frame import Chart, Frame
from femwalk.geometry.mesh.hints import outside_hint
from femwalk.geometry.mesh.intake import mended, read_mended
from femwalk.geometry.mesh.locator import Location, Locator
from femwalk.geometry.mesh.metric import Metric, metric_at
from femwalk.geometry.meshing.sizing import check_nodes
from femwalk.geometry.polylines import SHOWN, as_paths
from femwalk.geometry.shapes.shape import Shape
from femwalk.geometry.shapes.stored import restore_shape
from femwalk.numerics.parallel.threads import in_parts
from femwalk.view.draw import draw
from femwalk.view.movie import FPS, FRAMES, Film
from femwalk.view.scene import Panel, Scene
from femwalk.view.style import Options, Style

METRIC = "femwalk:metric"
CELL_NAMES = {1: "segments", 2: "triangles", 3: "tetrahedra"}


class Zone(Protocol):
    """Whatever can say which points it holds, such as a `Domain`."""

    def contains(self, points: ArrayLike) -> np.ndarray: ...


class Mesh:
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

    # What defines a mesh. Anything else on it is a cache, which copies and pickles leave behind.
    _PARTS = (
        "_points", "_cells", "_frame", "_metric", "_metric_function", "_shape",
        "_boundaries", "_regions", "_fields", "_original_nodes", "_up",
    )  # fmt: skip
    _metric: np.ndarray | None
    _metric_function: Metric | None

    def __init__(
        self,
        points: ArrayLike,
        cells: ArrayLike,
        *,
        metric: Metric | None = None,
        geographic: bool | None = None,
        crs: object = None,
        unit: str | None = None,
    ) -> None:
        points = as_points(points, "points")
        cells = as_cells(cells, points)
        self._adopt(
            mended(MeshRecord(points, cells), Frame.of(points, geographic, crs, unit), "the mesh")
        )
        self._take(metric)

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
        return cls._restore(read_mended(path, geographic, crs, unit))._under(metric)

    def _adopt(self, record: MeshRecord) -> None:
        """Take on a valid record: the inverse of `_record`."""
        notes, data = record.notes, record.node_data | record.cell_data
        points = np.ascontiguousarray(record.points)
        self._points, self._cells = frozen(points), frozen(record.cells)
        self._frame = Frame(**notes.get("frame", {}))
        self._shape: Shape | None = restore_shape(notes["shape"]) if "shape" in notes else None
        self._up: str = notes.get("up", "z")  # in pictures
        self._boundaries, self._regions = record.boundaries, record.regions
        self._fields = {
            name: each for name, each in data.items() if not name.startswith("femwalk:")
        }
        self._original_nodes = frozen(
            np.arange(len(points)) if record.nodes is None else record.nodes
        )
        self._metric, self._metric_function = None, None
        if METRIC in data:
            self._metric = data[METRIC].reshape(-1, 3, 3)[:, : points.shape[1], : points.shape[1]]

    def _take(self, metric: Metric | None) -> None:
        if metric is not None:
            self._metric = metric_at(metric, self._centres)
            self._metric_function = metric if callable(metric) else None

    @classmethod
    def _restore(cls, record: MeshRecord) -> "Mesh":
        """The mesh of a record that is known to be valid."""
        mesh = object.__new__(cls)
        mesh._adopt(record)
        return mesh

    def _with(self, **parts: Any) -> "Mesh":
        """A copy with some parts replaced; they are named without their underscore."""
        mesh = object.__new__(type(self))
        vars(mesh).update({name: parts.get(name[1:], getattr(self, name)) for name in self._PARTS})
        return mesh

    def __getstate__(self) -> dict[str, Any]:
        return vars(self._with(metric_function=None))  # which is seldom picklable

    def __repr__(self) -> str:
        return f"<Mesh of {len(self.points):,} nodes, {len(self.cells):,} {CELL_NAMES[self.dim]}>"

    @property
    def points(self) -> np.ndarray:
        """The nodes, `(nodes, D)`, in the user's coordinates."""
        return self._points

    @property
    def cells(self) -> np.ndarray:
        """The node numbers of each cell, `(cells, dim + 1)`."""
        return self._cells

    @property
    def dim(self) -> int:
        """The dimension of the cells: 2 for a surface in 3D."""
        return self._cells.shape[1] - 1

    @property
    def measure(self) -> float:
        """The length, area or volume, in `unit` and under the metric."""
        return float(self._volumes.sum())

    @property
    def geographic(self) -> bool:
        """Whether the first two coordinates are longitude and latitude."""
        return self._frame.geographic

    @property
    def crs(self) -> str | None:
        """The coordinate reference system, such as "EPSG:32632"."""
        return self._frame.crs

    @property
    def unit(self) -> str | None:
        """The unit of lengths measured on the mesh."""
        return self._frame.unit

    @property
    def original_nodes(self) -> np.ndarray:
        """For each node, its number in the arrays or the file that the mesh came from."""
        return self._original_nodes

    @property
    def boundaries(self) -> Mapping[str, np.ndarray]:
        """The facets of each named wall, as rows of `dim` node numbers."""
        return _read_only(self._boundaries)

    @property
    def regions(self) -> Mapping[str, np.ndarray]:
        """The cell numbers of each named region."""
        return _read_only(self._regions)

    @property
    def fields(self) -> Mapping[str, np.ndarray]:
        """The file's named values, one for each node or for each cell. Any can be a density."""
        return _read_only(self._fields)

    def refined(self) -> "Mesh":
        """The next level: every edge halved, with the names and fields carried along.

        The old nodes come first, and the shape stays as it is: a curved wall gets no rounder.
        """
        check_nodes(
            len(self.points) * 2**self.dim, self.dim, "halving", "Start from a coarser mesh."
        )
        refinement, parts = Refinement(self.cells, len(self.points)), 2**self.dim
        points, scaled = refinement.values(self.points), self._chart.forward(self.points)
        return self._with(
            points=frozen(points),
            cells=frozen(refinement.children(self.cells, scaled)),
            metric=None if self._metric is None else self._metric.repeat(parts, axis=0),
            boundaries={
                name: refinement.children(f, scaled) for name, f in self._boundaries.items()
            },
            regions={
                name: (parts * c[:, None] + np.arange(parts)).ravel()
                for name, c in self._regions.items()
            },
            fields={
                name: refinement.values(values)
                if len(values) == len(self.points)
                else values.repeat(parts)
                for name, values in self._fields.items()
            },
            original_nodes=frozen(np.arange(len(points))),
        )._under(self._metric_function)

    def with_boundaries(
        self, /, **named: Zone | str | Callable[[np.ndarray], np.ndarray]
    ) -> "Mesh":
        """A copy with more named walls.

        Each is the part of the border in a `Domain`, on a named region, or whose facets' centres
        pass a test.
        """
        facets = self._walls
        centres, chosen = simplices.centres(self.points, facets), {}
        for name, test in named.items():
            if isinstance(test, str):
                passed = find_rows(facets, facets_of(self.cells[self._region(test)])) >= 0
                if not passed.any():
                    raise InputError(f"the wall {name!r} is empty: {test!r} is not on the border.")
            else:
                passed = _passing(test, centres, f"the wall {name!r}")
            chosen[name] = facets[passed]
        return self._with(boundaries=self._boundaries | chosen)

    def with_regions(self, /, **named: Zone | Callable[[np.ndarray], np.ndarray]) -> "Mesh":
        """A copy with more named regions: cells with centres in a `Domain`, or that pass a test."""
        chosen = {}
        for name, test in named.items():
            chosen[name] = np.flatnonzero(_passing(test, self._centres, f"the region {name!r}"))
        return self._with(regions=self._regions | chosen)

    def save(self, path: PathLike) -> None:
        """Write the mesh. `.vtu`, `.msh` and `.xdmf` keep its names, CRS, unit and metric."""
        from femwalk.formats.meshes.writer import write_mesh  # meshio is slow to import

        write_mesh(path, self._record())

    def plot(
        self, file: PathLike | None = None, *, plotter: Any = None, **options: Unpack[Options]
    ) -> None:
        """Draw the cells and named walls to an image file, into a `plotter`, or on the screen.

        The `options` are those of `Transition.plot`.
        """
        draw(self._portrait(Style.of(options), plotter is None), file, plotter)

    def turntable(
        self, file: PathLike, *, frames: int = FRAMES, fps: float = FPS, **options: Unpack[Options]
    ) -> None:
        """Write a GIF or an MP4 in which the mesh turns once round."""
        film = Film(file, frames, fps)
        film.turn(self._portrait(film.style(options), False))

    def _record(self) -> MeshRecord:
        record = MeshRecord(self.points, self.cells, self._boundaries, self._regions)
        for name, values in self._fields.items():
            data = record.node_data if len(values) == len(self.points) else record.cell_data
            data[name] = values
        if self._frame != Frame():
            record.notes["frame"] = asdict(self._frame)
        if self._up != "z":
            record.notes["up"] = self._up
        if self._shape is not None:
            record.notes["shape"] = self._shape.state()
        if self._metric is not None:
            margin = (0, 3 - self.points.shape[1])
            record.cell_data[METRIC] = np.pad(self._metric, ((0, 0), margin, margin)).reshape(-1, 9)
        return record

    def _scene(self, **content: Any) -> Scene:
        frame, chart = self._frame, self._chart
        return Scene(
            self.points,
            self.cells,
            self._walls,
            chart.factors / chart.factors.max(),
            self._node_volumes,
            frame.axis_names(self.points.shape[1]),
            upward=self._up,
            earthly=self.crs is not None or self._up == "-z",
            **content,
        )

    def _portrait(self, style: Style, both_sides: bool) -> Scene:
        """The bare mesh. A solid's named walls may be shown from behind too."""
        behind = both_sides and self.dim == 3 and self._boundaries
        panels = [Panel(None, side=side) for side in ((1, -1) if behind else (1,))]
        title = repr(self).strip("<>")
        return self._scene(title=title, panels=panels, names=self._boundaries, style=style)

    def _shown(self, paths: Any) -> np.ndarray | None:
        """The first of a user's paths, to draw on this mesh."""
        if paths is None:
            return None
        lines = as_paths(paths, self.points.shape[1])[:SHOWN]
        return self._wrapped(lines.reshape(-1, lines.shape[2])).reshape(lines.shape)

    def _under(self, metric: Metric | None) -> "Mesh":
        """This mesh with `metric` in place of its own, if one is given."""
        if metric is None:
            return self
        mesh = self._with()
        mesh._take(metric)
        return mesh

    @property
    def _centres(self) -> np.ndarray:
        return simplices.centres(self.points, self.cells)

    @cached_property
    def _chart(self) -> Chart:
        return Chart.of(np.array([(x.min(), x.max()) for x in self.points.T]).T, self._frame)

    @cached_property
    def _walls(self) -> np.ndarray:
        """Every facet on the border."""
        return outer_facets(self.cells)[0]

    def _lay_flat(self, nodes: np.ndarray, metric: np.ndarray | None) -> np.ndarray:
        edges = simplices.edge_vectors(self.points, nodes)
        if self.geographic:
            edges *= self._frame.scales(simplices.centres(self.points, nodes)).T
        elif self._frame.scale != 1:
            edges *= self._frame.scale
        if metric is not None:
            edges = np.einsum("exc,cxy->eyc", edges, np.linalg.cholesky(metric))
        return simplices.lay_flat(edges)

    @cached_property
    def _flat(self) -> np.ndarray:
        """Each cell at its true size in `dim` dimensions: the factor of its Gram matrix.

        Surfaces, longitude and latitude, units and a user's metric all end here.
        """

        def part(at: slice) -> np.ndarray:
            return self._lay_flat(
                self.cells[at], None if self._metric is None else self._metric[at]
            )

        return np.concatenate(in_parts(part, len(self.cells)), axis=2)

    def _flat_facets(self, facets: np.ndarray) -> np.ndarray:
        """The same for facets, each measured as a cell beside it measures."""
        if self._metric is None:
            return self._lay_flat(facets, None)
        owners = find_rows(facets, facets_of(self.cells)) // (self.dim + 1)
        return self._lay_flat(facets, self._metric[owners])

    @cached_property
    def _volumes(self) -> np.ndarray:
        return simplices.volumes(self._flat)

    @cached_property
    def _sizes(self) -> np.ndarray:
        """The typical edge length of each cell."""
        return simplices.edge_lengths(self._flat)

    @cached_property
    def _plain_sizes(self) -> np.ndarray:
        """The same without the metric: the `size` that would give such cells."""
        if self._metric is None:
            return self._sizes
        return simplices.edge_lengths(self._lay_flat(self.cells, None))

    @cached_property
    def _node_volumes(self) -> np.ndarray:
        """∫ N_i."""
        return self._lumped(np.ones(len(self.cells)))

    def _lumped(self, values: np.ndarray) -> np.ndarray:
        """∫ f N_i, for f with one value in each cell."""
        shares = np.repeat(values * self._volumes / (self.dim + 1), self.dim + 1)
        return np.bincount(self.cells.ravel(), shares, len(self.points))

    def _at_nodes(self, values: np.ndarray) -> np.ndarray:
        """The mean round each node of one value in each cell. It has the same integral."""
        return self._lumped(values) / self._node_volumes

    @cached_property
    def _locator(self) -> Locator:
        return Locator(self.points, self.cells, self._frame, self._chart, self._shape)

    def _region(self, name: str | int) -> np.ndarray:
        if str(name) not in self._regions:
            known = ", ".join(self._regions) or "none"
            raise InputError(f"the mesh has no region named {name!r}. Its regions: {known}.")
        return self._regions[str(name)]

    def _wrapped(self, points: np.ndarray) -> np.ndarray:
        """`points`, with any longitudes in the range that the mesh uses."""
        return self._frame.wrapped(points, self._chart.origin[0])

    def _locate_inside(self, points: np.ndarray, what: str) -> Location:
        """Locate points that must all be in the mesh."""
        location = self._locator.locate(points)
        outside = np.flatnonzero(location.cells < 0)
        if len(outside):
            point = points[outside[:1]]
            nearest = self._locator.nearest(point)
            distance = self._frame.length(self._frame.distance(point, nearest)[0])
            row = f" (row {outside[0]}; {len(outside):,} of {len(points):,} are)" * (
                len(points) > 1
            )
            raise InputError(
                f"{what} {show(point[0])} is outside the domain{row}, {distance} from the nearest "
                f"point inside, {show(nearest[0])}.{self._outside_hint(points)}"
            )
        return location

    def _outside_hint(self, points: np.ndarray) -> str:
        """A hint, if swapped axes or another CRS would explain why most `points` are outside."""
        return outside_hint(points, self._frame, self._locator, self.points)


def _passing(test: Any, centres: np.ndarray, what: str) -> np.ndarray:
    """Which of `centres` are in a zone or pass a test. Some must."""
    test = getattr(test, "contains", test)
    if not callable(test):
        raise InputError(f"{what} needs a Domain or a function; got {test!r}.")
    passed = call_on_points(test, centres, f"the test for {what}") != 0
    if not passed.any():
        raise InputError(f"{what} is empty: no centre passes its test.")
    return passed


def _read_only(named: dict[str, np.ndarray]) -> Mapping[str, np.ndarray]:
    return MappingProxyType({name: frozen(values) for name, values in named.items()})
