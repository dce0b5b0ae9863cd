"""Where a mesh's cells and facets truly lie on the shape that it was made of."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from femwalk.geometry.cells.simplices import edge_vectors, lay_flat, volumes
from femwalk.geometry.cells.topology import facets_of, find_rows
from femwalk.geometry.mesh.mapped import MappedCells
from femwalk.geometry.mesh.triangulation import Triangulation
from femwalk.geometry.shapes.shape import ON_THE_WALL, Shape
from femwalk.geometry.shapes.shell import CAD_SLACK, cad_in
from femwalk.geometry.shapes.surface import Surface

# In the chart: borders this near are one, and a bend of less than the second is rounding.
TOUCHING, STRAIGHT = 2 * ON_THE_WALL, 1e-10
# A probe goes no further than this share of its cell's height, or it could pass a thin layer.
SHALLOW = 0.1
# The true wall is sought at distances that grow by this factor, and then by so many halvings.
WIDER, HALVINGS = 8, 20

Test = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True, eq=False)
class Ground:
    """A `mesh` of a `shape`, whose cells the mesher made in numbered `pieces`.

    Each piece is on one side of every border, but for those of the shapes that were `cut` along.
    """

    mesh: Triangulation
    shape: Shape
    pieces: np.ndarray
    cut: tuple[Shape, ...] = ()

    @cached_property
    def mapped(self) -> MappedCells:
        return MappedCells.of(self.mesh)

    @cached_property
    def cells(self) -> "Places":
        return Places(self, self.mesh.cells, np.arange(len(self.mesh.cells)))

    @cached_property
    def walls(self) -> "Places":
        return Places(self, self.mesh.walls)

    def zone(self, shape: Shape) -> np.ndarray:
        """Which cells are in a shape. A piece votes, as a flat cell by a curve may be misplaced."""
        inside = self.cells.inside(shape)
        if shape in self.cut:
            return inside
        votes = np.bincount(self.pieces, np.where(inside, 1, -1) * self.mesh.volumes)
        return votes[self.pieces] > 0


@dataclass(frozen=True, eq=False)
class Places:
    """Cells or facets of the walls, as `rows` of nodes. `found` keeps what is dear to work out."""

    ground: Ground
    rows: np.ndarray
    known_owners: np.ndarray | None = None
    found: dict[Shape, np.ndarray] = field(default_factory=dict)

    @property
    def are_cells(self) -> bool:
        return self.rows.shape[1] == self.ground.mesh.dim + 1

    @cached_property
    def owners(self) -> np.ndarray:
        """The cell that each is, or is a side of."""
        if self.known_owners is not None:
            return self.known_owners
        cells = self.ground.mesh.cells
        return find_rows(self.rows, facets_of(cells)) // cells.shape[1]

    @property
    def measures(self) -> np.ndarray:
        mesh = self.ground.mesh
        return volumes(lay_flat(edge_vectors(mesh.chart.forward(mesh.points), self.rows)))

    def part(self, chosen: np.ndarray) -> "Places":
        return replace(self, rows=self.rows[chosen], known_owners=self.owners[chosen], found={})

    def points(self, weights: np.ndarray) -> np.ndarray:
        """Those with `weights` `([m,] q, corners)` on the curved cells, `(m, q, D)`."""
        mesh, mapped = self.ground.mesh, self.ground.mapped
        corners = mesh.points[self.rows]
        # From a corner of its own, so that a side at x = 0 stays exactly there.
        points = corners[:, :1] + weights @ (corners - corners[:, :1])
        if not len(mapped.shifts):
            return points
        places = weights @ (self.rows[..., None] == mapped.cells[self.owners, None])
        bends = mapped.points(self.owners, places) - points
        return points + bends * (np.abs(bends) * mesh.chart.factors > STRAIGHT)

    @cached_property
    def _across(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Steps `(normals, m, D)` of unit length in the chart, and each cell's height and size.

        A facet's first normal lies in its cell; the last of anything on a surface is the surface's.
        """
        mesh, count = self.ground.mesh, self.rows.shape[1]
        cells = mesh.cells[self.owners]
        off = (cells[..., None] != self.rows[:, None]).all(axis=2)
        corners = mesh.points[np.take_along_axis(cells, np.argsort(off, 1, kind="stable"), 1)]
        edges = (corners[:, 1:] - corners[:, :1]) * mesh.chart.factors
        axes, heights = np.linalg.qr(edges.swapaxes(1, 2), "complete")
        normals = axes.transpose(2, 0, 1)[count - 1 :] / mesh.chart.factors
        size = np.linalg.norm(edges, axis=2).max(axis=1)
        return normals, np.abs(heights[:, mesh.dim - 1, mesh.dim - 1]), size

    def exact(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Those points moved onto the shape's own walls, and within what distance they are so."""
        points, shape = self.points(weights), self.ground.shape
        count, flat = points.shape[1], points.reshape(-1, points.shape[2])
        if self.rows.shape[1] > flat.shape[1]:
            return points, np.zeros(points.shape[:2])
        normals, heights, sizes = self._across
        near = np.minimum(TOUCHING, SHALLOW * heights).repeat(count)
        tests = [] if self.are_cells else [held_by(shape)]
        tests += [shape.body.contains] if isinstance(shape, Surface) else []
        moved = flat
        for test, steps in zip(tests, normals, strict=True):
            moved = _onto(test, moved, steps.repeat(count, axis=0), near, sizes.repeat(count))
        # The curved faces of a CAD part are known only as triangles.
        near = near + (moved != flat).any(axis=1) * CAD_SLACK * (cad_in(shape) is not None)
        return moved.reshape(points.shape), near.reshape(points.shape[:2])

    @cached_property
    def probes(self) -> np.ndarray:
        """Each one's true middle, and then points just off it on every side: `(probes, m, D)`."""
        count = self.rows.shape[1]
        middles, near = (each[:, 0] for each in self.exact(np.full((1, count), 1 / count)))
        if count > middles.shape[1]:
            return middles[None]
        steps = self._across[0] * near[:, None]
        return np.concatenate([middles[None], middles + steps, middles - steps])

    def _probed(self, test: Test) -> np.ndarray:
        return test(self.probes.reshape(-1, self.probes.shape[2])).reshape(self.probes.shape[:2])

    def inside(self, shape: Shape) -> np.ndarray:
        """Which are in a shape, or on its wall."""
        return np.logical_or.reduce(self._probed(shape.contains))

    def on_wall_of(self, shape: Shape) -> np.ndarray:
        held = self._probed(held_by(shape))[1:]
        return np.asarray(held.any(axis=0) & ~held.all(axis=0))


def held_by(shape: Shape) -> Test:
    """The test whose answer changes at a shape's wall. That of a surface is where it was cut."""
    return shape.uncut if isinstance(shape, Surface) else shape.contains


def _onto(
    test: Test, points: np.ndarray, steps: np.ndarray, near: np.ndarray, far: np.ndarray
) -> np.ndarray:
    """`points`, moved along `steps` to where `test` changes, unless that is `near` or `far`."""

    def at(rows: np.ndarray, distances: np.ndarray) -> np.ndarray:
        return test(points[rows] + distances[:, None] * steps[rows])

    every, (low, high) = np.arange(len(points)), np.zeros((2, len(points)))
    start, reach = at(every, near), near.copy()
    rows = every[start == at(every, -near)]
    while len(rows := rows[reach[rows] < far[rows]]):
        reach[rows] = np.minimum(WIDER * reach[rows], far[rows])
        for sign in (1, -1):
            changed = at(rows, sign * reach[rows]) != start[rows]
            high[rows[changed]], rows = sign * reach[rows[changed]], rows[~changed]
    rows = np.flatnonzero(high)
    for _ in range(HALVINGS if len(rows) else 0):
        same = at(rows, middle := (low[rows] + high[rows]) / 2) == start[rows]
        low[rows[same]], high[rows[~same]] = middle[same], middle[~same]
    return points + high[:, None] * steps
