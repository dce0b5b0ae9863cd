"""A mesh of simplices with all its geometry, as the stages see it."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from functools import cached_property, partial
from typing import Any, Literal

import numpy as np

from femwalk.checks import frozen, show
from femwalk.errors import InputError
from femwalk.formats.meshes.record import MeshRecord
from femwalk.geometry.cells import simplices
from femwalk.geometry.cells.bends import Bends
from femwalk.geometry.cells.refine import Refinement
from femwalk.geometry.cells.topology import facets_of, find_rows, outer_facets
from femwalk.geometry.frame import Chart, Frame
from femwalk.geometry.mesh.locator import Location, Locator, outside_hint
from femwalk.geometry.mesh.metric import Metric, metric_at
from femwalk.geometry.meshing.sizing import check_nodes
from femwalk.geometry.shapes.shape import Shape
from femwalk.geometry.shapes.stored import restore_shape
from femwalk.numerics.parallel.threads import in_parts

METRIC = "femwalk:metric"
# In degrees, how near a pole or a whole turn is at it.
NEARLY = 1e-6
CELL_NAMES = {1: "segments", 2: "triangles", 3: "tetrahedra"}

Named = dict[str, np.ndarray]


@dataclass(frozen=True, eq=False, repr=False)
class Triangulation:
    """Valid `cells` on `points`, with facets, cells and values by name.

    `shape` is the exact shape, if it is known. `metric` has a matrix for each cell, taken from
    `metric_function`. `kept` has each node's number in the user's input, if some were dropped.
    `bends` say where its edges truly run, and `zones` which cells lie in each shape it follows.
    One that is `revolved` stands for the body that it sweeps round x = 0.
    """

    points: np.ndarray
    cells: np.ndarray
    frame: Frame = field(default_factory=Frame)
    shape: Shape | None = None
    boundaries: Named = field(default_factory=dict)
    regions: Named = field(default_factory=dict)
    node_data: Named = field(default_factory=dict)
    cell_data: Named = field(default_factory=dict)
    kept: np.ndarray | None = None
    metric: np.ndarray | None = None
    bends: Bends | None = None
    zones: dict[Any, np.ndarray] = field(default_factory=dict)
    known_walls: np.ndarray | None = None
    revolved: bool = False
    metric_function: Metric | None = None

    def __post_init__(self) -> None:
        frozen(self.points), frozen(self.cells)

    def __getstate__(self) -> dict[str, Any]:
        """Neither the caches, nor the user's function, which is seldom picklable."""
        return {each.name: getattr(self, each.name) for each in fields(self)[:-1]}

    def __str__(self) -> str:
        return f"{len(self.points):,} nodes, {len(self.cells):,} {CELL_NAMES[self.dim]}"

    @classmethod
    def from_record(cls, record: MeshRecord) -> "Triangulation":
        """The mesh of a record that is known to be valid: the inverse of `record`."""
        notes, metric, width = record.notes, record.cell_data.get(METRIC), record.points.shape[1]
        node_data, cell_data = (
            {name: values for name, values in data.items() if not name.startswith("femwalk:")}
            for data in (record.node_data, record.cell_data)
        )
        return cls(
            np.ascontiguousarray(record.points), record.cells, Frame.from_notes(notes),
            restore_shape(notes["shape"]) if "shape" in notes else None,
            record.boundaries, record.regions, node_data, cell_data, record.nodes,
            None if metric is None else metric.reshape(-1, 3, 3)[:, :width, :width],
            record.bends and Bends(np.arange(len(record.points)), *record.bends),
            revolved=notes.get("revolved", False),
        )  # fmt: skip

    def record(self) -> MeshRecord:
        """The mesh as it goes to a file."""
        cell_data, notes = dict(self.cell_data), self.frame.notes()
        if self.revolved:
            notes["revolved"] = True
        if self.shape is not None:
            notes["shape"] = self.shape.state()
        if self.metric is not None:
            margin = (0, 3 - self.width)
            cell_data[METRIC] = np.pad(self.metric, ((0, 0), margin, margin)).reshape(-1, 9)
        named = self.boundaries, self.regions, dict(self.node_data), cell_data
        bends = self.bends.by_nodes(self.cells) if self.bends and len(self.bends.keys) else None
        return MeshRecord(self.points, self.cells, *named, notes, bends=bends)

    def under(self, metric: Metric | None) -> "Triangulation":
        """This mesh with `metric` in place of its own, if one is given."""
        if metric is None:
            return self
        function = metric if callable(metric) else None
        return replace(self, metric=metric_at(metric, self.centres), metric_function=function)

    def turned(self, revolved: bool) -> "Triangulation":
        """This mesh, as a body of revolution if it is to be `revolved`."""
        return replace(self, revolved=True) if revolved else self

    def girths(self, points: np.ndarray) -> np.ndarray:
        """What a measure at `points` `(..., D)` is multiplied by: 2πr if it is revolved."""
        if not self.revolved:
            return np.ones(points.shape[:-1])
        return 2 * np.pi * self.frame.scale * np.maximum(points[..., 0], 0)

    def matches(self, other: "Triangulation") -> bool:
        """Whether the two have the same nodes and cells."""
        pairs = (self.points, other.points), (self.cells, other.cells)
        return all(ours is theirs or np.array_equal(ours, theirs) for ours, theirs in pairs)

    def refined(self) -> "Triangulation":
        """The mesh with every edge halved. The old nodes come first."""
        parts, scaled = 2**self.dim, self.chart.forward(self.points)
        check_nodes(len(self.points) * parts, self.dim, "halving", "Start from a coarser mesh.")
        finer = Refinement(self.cells, len(self.points))
        cells, owners = finer.children(self.cells, scaled), np.arange(len(self.cells)).repeat(parts)
        facets = partial(finer.children, points=scaled)
        return self.divided(finer.values(self.points), cells, owners, facets, finer.values)

    def divided(
        self,
        points: np.ndarray,
        cells: np.ndarray,
        owners: np.ndarray,
        facets: Callable[[np.ndarray], np.ndarray],
        spread: Callable[[np.ndarray], np.ndarray],
        walls: np.ndarray | None = None,
    ) -> "Triangulation":
        """The mesh of `cells` that are parts of their `owners`, with all that goes by a name.

        `facets` gives the parts of some old ones, and `spread` takes values to the new nodes.
        """
        return replace(
            self,
            points=points,
            cells=cells,
            boundaries={name: facets(old) for name, old in self.boundaries.items()},
            regions={name: np.flatnonzero(np.isin(owners, c)) for name, c in self.regions.items()},
            node_data={name: spread(values) for name, values in self.node_data.items()},
            cell_data={name: values[owners] for name, values in self.cell_data.items()},
            kept=None,
            metric=None if self.metric is None else self.metric[owners],
            bends=None,
            zones={zone: inside[owners] for zone, inside in self.zones.items()},
            known_walls=walls,
        ).under(self.metric_function)

    @property
    def arrays(self) -> dict[str, tuple[Literal["node", "cell"], np.ndarray]]:
        """The named scalars, with their place. Those at nodes give way to those in cells."""
        return self._placed(1)

    @property
    def vectors(self) -> dict[str, tuple[Literal["node", "cell"], np.ndarray]]:
        """The same for vectors, as rows of three parts. They give way to scalars."""
        scalars = self.arrays
        return {n + " (vector)" * (n in scalars): each for n, each in self._placed(2).items()}

    def _placed(self, ndim: int) -> dict[str, Any]:
        at_nodes, in_cells = (
            {name: values for name, values in data.items() if values.ndim == ndim}
            for data in (self.node_data, self.cell_data)
        )
        found: dict[str, Any] = {}
        for name, values in at_nodes.items():
            key = name
            while key in in_cells or (key != name and key in at_nodes):
                key += " (nodes)"
            found[key] = ("node", values)
        return found | {name: ("cell", values) for name, values in in_cells.items()}

    @property
    def dim(self) -> int:
        return self.cells.shape[1] - 1

    @property
    def width(self) -> int:
        """The number of coordinates."""
        return self.points.shape[1]

    @property
    def measure(self) -> float:
        """The length, area or volume."""
        return float(self.volumes.sum())

    @property
    def bounds(self) -> np.ndarray:
        """The corners `(2, D)` of the box that holds the nodes."""
        return np.array([(x.min(), x.max()) for x in self.points.T]).T

    @property
    def centres(self) -> np.ndarray:
        return simplices.centres(self.points, self.cells)

    @cached_property
    def chart(self) -> Chart:
        return Chart.of(self.bounds, self.frame)

    @cached_property
    def walls(self) -> np.ndarray:
        """Every facet on the border."""
        return outer_facets(self.cells)[0] if self.known_walls is None else self.known_walls

    @property
    def seam(self) -> list[np.ndarray]:
        """Where it goes round the globe, which of the `walls` are at its west and its east end."""
        if not self.frame.geographic or np.ptp(ends := self.bounds[:, 0]) < 360 - NEARLY:
            return []
        return [(np.abs(self.points[self.walls, 0] - end) < NEARLY).all(axis=1) for end in ends]

    def on_axis(self, facets: np.ndarray) -> np.ndarray:
        """Which of some `facets` lie at x = 0."""
        return np.asarray((self.points[facets, 0] <= NEARLY**2 * self.bounds[1, 0]).all(axis=1))

    @property
    def true_walls(self) -> np.ndarray:
        """The `walls` without an axis of revolution, a pole or the seam of a globe."""
        false = self.seam
        if self.revolved:
            false.append(self.on_axis(self.walls))
        if false and self.frame.geographic:
            false.append((np.abs(self.points[self.walls, 1]) > 90 - NEARLY).all(axis=1))
        return self.walls[~np.any(false, axis=0)] if false else self.walls

    def _lay_flat(self, nodes: np.ndarray, metric: np.ndarray | None) -> np.ndarray:
        edges = simplices.edge_vectors(self.points, nodes)
        if self.frame.geographic:
            edges *= self.frame.scales(simplices.centres(self.points, nodes)).T
        elif self.frame.scale != 1:
            edges *= self.frame.scale
        if metric is not None:
            edges = np.einsum("exc,cxy->eyc", edges, np.linalg.cholesky(metric))
        return simplices.lay_flat(edges)

    @cached_property
    def flat(self) -> np.ndarray:
        """Each cell at its true size in `dim` dimensions: the factor of its Gram matrix.

        Surfaces, longitude and latitude, units and a user's metric all end here.
        """

        flat, metric = np.empty((self.dim, self.dim, len(self.cells))), self.metric

        def part(at: slice) -> None:
            flat[..., at] = self._lay_flat(self.cells[at], None if metric is None else metric[at])

        in_parts(part, len(self.cells))
        return flat

    def flat_facets(self, facets: np.ndarray) -> np.ndarray:
        """The same for facets, each measured as a cell beside it measures."""
        if self.metric is None:
            return self._lay_flat(facets, None)
        owners = find_rows(facets, facets_of(self.cells)) // (self.dim + 1)
        return self._lay_flat(facets, self.metric[owners])

    @cached_property
    def volumes(self) -> np.ndarray:
        plain = simplices.volumes(self.flat)
        return plain * self.girths(self.centres) if self.revolved else plain

    @cached_property
    def sizes(self) -> np.ndarray:
        """The typical edge length of each cell."""
        flat = self.flat
        return np.concatenate(
            in_parts(lambda at: simplices.edge_lengths(flat[..., at]), len(self.cells))
        )

    @cached_property
    def plain_sizes(self) -> np.ndarray:
        """The same without the metric: the `size` that would give such cells."""
        if self.metric is None:
            return self.sizes
        return simplices.edge_lengths(self._lay_flat(self.cells, None))

    @cached_property
    def node_volumes(self) -> np.ndarray:
        """The measure round each node: an equal share of each of its cells."""
        return self.lumped(np.ones(len(self.cells)))

    def lumped(self, values: np.ndarray) -> np.ndarray:
        """The integral round each node of one value in each cell."""
        shares = np.repeat(values * self.volumes / (self.dim + 1), self.dim + 1)
        return np.bincount(self.cells.ravel(), shares, len(self.points))

    def at_nodes(self, values: np.ndarray) -> np.ndarray:
        """The mean round each node of one value in each cell. It has the same integral."""
        return self.lumped(values) / self.node_volumes

    @cached_property
    def locator(self) -> Locator:
        return Locator(self.points, self.cells, self.frame, self.chart, self.shape)

    def region(self, name: str | int) -> np.ndarray:
        if str(name) not in self.regions:
            known = ", ".join(self.regions) or "none"
            raise InputError(f"the mesh has no region named {name!r}. Its regions: {known}.")
        return self.regions[str(name)]

    def wrapped(self, points: np.ndarray) -> np.ndarray:
        """`points`, with any longitudes in the range that the mesh uses."""
        return self.frame.wrapped(points, self.chart.origin[0])

    def as_points(self, given: Any, name: str, *, finite: bool = True) -> np.ndarray:
        """A user's points, as rows in the mesh's coordinates."""
        return self.frame.points(given, name, self.width, finite=finite)

    def taken(self, points: np.ndarray, frame: Frame) -> np.ndarray:
        """`points` that may state another `frame`. On a map, the heights of such are left out."""
        return self.frame.taken(points[:, : self.width], frame) if frame.crs else points

    def locate_inside(self, points: np.ndarray, what: str) -> Location:
        """Locate points that must all be in the mesh."""
        location = self.locator.locate(points)
        outside = np.flatnonzero(location.cells < 0)
        if len(outside):
            point = points[outside[:1]]
            nearest = self.locator.nearest(point)
            distance = self.frame.length(self.frame.distance(point, nearest)[0])
            many = len(points) > 1
            row = f" (row {outside[0]}; {len(outside):,} of {len(points):,} are)" * many
            raise InputError(
                f"{what} {show(point[0])} is outside the domain{row}, {distance} from the nearest "
                f"point inside, {show(nearest[0])}.{self.outside_hint(points)}"
            )
        return location

    def outside_hint(self, points: np.ndarray) -> str:
        """A hint, if swapped axes or another CRS would explain why most `points` are outside."""
        return outside_hint(points, self.frame, self.locator, self.points)
