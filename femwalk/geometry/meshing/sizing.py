"""The wanted length of mesh edges, throughout a shape."""

from collections.abc import Callable
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial import KDTree

from femwalk.checks import as_positive, call_on_points, show
from femwalk.errors import InputError
from femwalk.geometry.cells.topology import first_of_each, row_labels
from femwalk.geometry.frame import Chart
from femwalk.geometry.shapes.shape import ON_THE_WALL, Shape
from femwalk.limits import check_limit, require_memory

Size = float | Callable[[np.ndarray], np.ndarray]

# Nodes in a cube whose side is the mesh size, as gmsh fills it, by dimension.
NODES_PER_CUBE = {1: 1.0, 2: 1.155, 3: 0.8}
# The median edge, in sizes: gmsh leaves the inside of a solid coarser than its surface.
EDGE_PER_SIZE = {1: 1.0, 2: 1.0, 3: 1.3}
# Meshes of this many nodes solve in a second or two.
DEFAULT_NODES = {1: 2000, 2: 20_000, 3: 15_000}
# While a mesh is made and assembled, each node takes about this many bytes.
NODE_BYTES = {1: 300, 2: 1200, 3: 3500}
# A size function is tabulated on boxes at most this many sizes wide, …
BOX_WIDTH = {1: 2, 2: 2, 3: 3}
# … starting from this many boxes along the longest side.
FIRST_BOXES = {1: 256, 2: 64, 3: 16}


class Following(NamedTuple):
    """How closely a mesh follows its shape, and the borders in it.

    Its `bends` have this order, and a curved face gets so many edges `per_turn`. An outline keeps
    every corner if `cornered`; otherwise it strays by `coarseness` times the usual. A bump of less
    than `smoothed`, in the chart, is part of a curve. With a `gradation`, sizes grow by that much
    for each unit of distance from what is smaller than they.
    """

    bends: int = 2
    per_turn: int = 20
    cornered: bool = False
    coarseness: float = 1.0
    smoothed: float = np.inf
    gradation: float | None = None


def check_nodes(nodes: float, dim: int, cause: str, cure: str) -> None:
    """Refuse a mesh that is too large to make."""
    check_limit("FEMWALK_MAX_NODES", nodes, f"{cause} means about {{}} nodes", cure)
    require_memory(NODE_BYTES[dim] * nodes, f"a mesh of {nodes:.2g} nodes", cure)


def size_for(nodes: float, measure: float, dim: int) -> float:
    """The uniform size that puts about `nodes` nodes in a shape of this measure."""
    return (NODES_PER_CUBE[dim] * measure / nodes) ** (1 / dim)


class Sizes:
    """A user's size, as a function of points of the chart that gives lengths in the chart.

    `boxes` tabulates it for the mesher, which cannot call the user's function: their corners
    `(m, 2^D, D)` and the sizes there. It is None for a uniform size. `measure` is the shape's, in
    the chart. A surface, which no box's corner lies on, needs `seeds` spread evenly over it.
    """

    def __init__(
        self, size: Size, shape: Shape, chart: Chart, measure: float, seeds: np.ndarray | None
    ) -> None:
        self._shape, self._chart, self.nodes = shape, chart, 0.0
        self.boxes: tuple[np.ndarray, np.ndarray] | None = None
        if callable(size):
            self._function = size
            self._seeds = chart.forward(shape.seeds()) if seeds is None else seeds
            self._seed_sizes = self._inside(self._seeds)
            self.smallest = float(self._seed_sizes.min())
            if seeds is not None:
                self._expect(measure * np.mean(self._seed_sizes**-shape.dim))
            self._tabulate(count=seeds is None)
            return
        self.smallest = self.largest = min(as_positive(size, "size") / chart.length, 1)
        with np.errstate(over="ignore"):
            self._expect(measure * np.float64(self.largest) ** -shape.dim)

    def __call__(self, points: np.ndarray) -> np.ndarray:
        if self.boxes is None:
            return np.full(len(points), self.largest)
        return self._extended(points)[0]

    def _expect(self, cubes: float) -> None:
        self.nodes = NODES_PER_CUBE[self._shape.dim] * cubes
        length = self._chart.length
        cause = f"a size of {self.smallest * length:.3g} in a domain {length:.3g} across"
        check_nodes(self.nodes, self._shape.dim, cause, "Give a larger size, in the domain's unit.")

    def _inside(self, points: np.ndarray) -> np.ndarray:
        points = self._chart.back(points)
        sizes = call_on_points(self._function, points, "the size function")
        bad = ~((sizes > 0) & np.isfinite(sizes))
        if bad.any():
            raise InputError(
                f"the size function gives {sizes[bad][0]:g} at {show(points[bad][0])}; "
                "sizes must be positive and finite."
            )
        return np.minimum(sizes / self._chart.length, 1)

    def _extended(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Sizes, and distances from the shape. A point outside takes a size from nearby inside."""
        inside = self._shape.contains(self._chart.back(points), ON_THE_WALL)
        sizes, distances = np.empty(len(points)), np.zeros(len(points))
        if inside.any():
            sizes[inside] = self._inside(points[inside])
        if not inside.all():
            known = np.vstack([self._seeds, points[inside]])
            distances[~inside], nearest = KDTree(known).query(points[~inside])
            sizes[~inside] = np.r_[self._seed_sizes, sizes[inside]][nearest]
        return sizes, distances

    def _tabulate(self, count: bool) -> None:
        """Halve boxes until each is small beside its corners' sizes; `count` nodes meanwhile."""
        shape, dim = self._shape, len(self._shape.extents)
        cube = np.array(list(product((0, 1), repeat=dim)))
        width = 1.01 / FIRST_BOXES[dim]
        counts = np.ceil(1.005 * shape.extents * self._chart.factors / width).astype(int)
        origin = -width * counts / 2
        lows = np.indices(counts).reshape(dim, -1).T
        corners, values, cubes = [], [], 0.0
        while len(lows):
            grid = (lows[:, None] + cube).reshape(-1, dim)
            inverse = row_labels(grid + (grid.max() + 1) * np.arange(dim))  # which keeps axes apart
            points = origin + width * grid[first_of_each(inverse)]
            inverse = inverse.reshape(len(lows), -1)
            sizes, distances = (each[inverse] for each in self._extended(points))
            self.smallest = min(self.smallest, float(sizes.min()))
            done = BOX_WIDTH[dim] * (sizes + distances / 2).min(axis=1) >= width
            with np.errstate(over="ignore"):
                held = np.where(distances == 0, (width / sizes) ** dim, 0)
            # Until a box is small enough, only its largest size says how many nodes it needs.
            cubes += held[done].mean(axis=1).sum()
            if count:
                self._expect(cubes + held[~done].min(axis=1).sum())
            if width < 1e-9:
                where = show(self._chart.back(points[inverse[~done][0, 0]]))
                raise InputError(f"the size function falls to zero near {where}; keep it positive.")
            corners.append(points[inverse[done]])
            values.append(sizes[done])
            lows, width = (2 * lows[~done, None] + cube).reshape(-1, dim), width / 2
        self.boxes = np.concatenate(corners), np.concatenate(values)
        self.largest = float(self.boxes[1].max())


def size_options(sizes: Sizes, following: Following) -> dict[str, Any]:
    """The part of a job that gives its sizes, rounded as its coordinates are."""

    def short(size: Any) -> Any:
        fraction, exponent = np.frexp(size)
        return np.ldexp(np.round(fraction * 2**16) / 2**16, exponent)

    boxes = None if sizes.boxes is None else (sizes.boxes[0], short(sizes.boxes[1]))
    job = {"largest": short(sizes.largest), "boxes": boxes, "per_turn": following.per_turn}
    return job if following.gradation is None else job | {"gradation": following.gradation}
