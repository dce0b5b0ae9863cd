"""An exact shape with the meaning of its coordinates, as the stages see it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import shapely

from femwalk.checks import show
from femwalk.errors import InputError
from femwalk.geometry.frame import Chart, Frame
from femwalk.geometry.mesh.triangulation import Triangulation
from femwalk.geometry.meshing.generate import mesh_shape
from femwalk.geometry.meshing.sizing import Following, Size
from femwalk.geometry.shapes.outline import Outline
from femwalk.geometry.shapes.reprojection import reprojected
from femwalk.geometry.shapes.shape import ON_THE_WALL, Operation, Shape, Side
from femwalk.geometry.shapes.surface import Surface


@dataclass(frozen=True, eq=False)
class Geometry:
    """A `shape` in a `frame`, with its named, flat `sides`."""

    shape: Shape
    frame: Frame
    sides: tuple[Side, ...] = ()

    def __post_init__(self) -> None:
        if self.frame.geographic and (span := self.shape.extents[0]) > 360 + 1e-6:
            raise InputError(f"the domain spans {span:g}° of longitude: over a whole turn.")

    def __str__(self) -> str:
        lo, hi = map(show, self.bounds)
        return f"<Domain in {self.dim}D from {lo} to {hi}, {self.frame}>"

    @property
    def dim(self) -> int:
        return self.shape.dim

    @property
    def bounds(self) -> np.ndarray:
        """The corners `(2, D)` of a box that holds it."""
        return self.shape.bounds

    def contains(self, points: np.ndarray, margin: float = ON_THE_WALL) -> np.ndarray:
        """Which `points` are inside, or within the `margin`."""
        return self.shape.contains(self.frame.wrapped(points, self.bounds[:, 0].mean()), margin)

    def combined(self, other: "Geometry", operation: Operation) -> "Geometry":
        other = other.into(self.frame, None if operation == "union" else self.bounds)
        frame = self.frame.joined(other.frame, "the two domains")
        # The sides of a box that is cut away are not the domain's xmin, xmax and so on.
        sides = self.sides + other.sides * (operation != "difference")
        return Geometry(self.shape.combined(self._beside(other), operation), frame, sides)

    def on(self, mesh: Triangulation, name: str) -> "Geometry":
        """This domain as a part of the space that `mesh` lies in."""
        if self.dim != mesh.width:
            raise InputError(f"{name} has {self.dim} coordinates, but the mesh has {mesh.width}.")
        own = self.into(mesh.frame, mesh.bounds)
        return Geometry(own.shape, mesh.frame.joined(own.frame, f"the mesh and {name}"))

    def into(self, frame: Frame, bounds: np.ndarray | None = None) -> "Geometry":
        """An outline in the CRS of `frame`, if it states another; if so, only round `bounds`."""
        if not (frame.is_other_than(self.frame) and isinstance(self.shape, Outline)):
            return self
        return Geometry(reprojected(self.shape, self.frame, frame, bounds), frame)

    def cells_met(self, mesh: Triangulation) -> np.ndarray:
        """Some cells that the domain reaches into, among them any that hold a thin part of it."""
        cells = mesh.locator.locate(self.shape.seeds()).cells
        return cells[cells >= 0]

    def _beside(self, other: "Geometry") -> Shape:
        """The shape of `other`, checked for use with this domain."""
        if other.dim != (width := self.bounds.shape[1]) or other.bounds.shape != self.bounds.shape:
            kind = "a surface" if isinstance(other.shape, Surface) else f"one in {other.dim}D"
            raise InputError(f"a {width}D domain cannot be cut by or joined to {kind}.")
        other = other.into(self.frame, self.bounds)
        frame = self.frame.joined(other.frame, "the two domains")
        turns = np.round((self.bounds[:, 0].mean() - other.bounds[:, 0].mean()) / 360)
        if frame.geographic and turns:
            if not isinstance(other.shape, Outline):
                raise InputError(
                    "two solids must count longitude alike: "
                    f"add {360 * turns:g} to those of {other}."
                )
            shift = np.array([360 * turns, 0])
            return Outline(shapely.transform(other.shape.polygons, lambda xy: xy + shift))
        return other.shape

    def mesh(
        self,
        size: Size | None,
        conform: Iterable["Geometry"],
        nodes: float | None = None,
        following: Following = Following(),  # noqa: B008
    ) -> Triangulation:
        """A mesh of this `size`, or else of about so many `nodes`, along the others' borders."""
        chart, inner = Chart.of(self.bounds, self.frame), list(map(self._beside, conform))
        points, cells, bends = mesh_shape(self.shape, chart, size, inner, nodes, following)
        mesh = Triangulation(np.ascontiguousarray(points), cells, self.frame)
        faces, solids = self.shape.numbered_parts(points, cells, lambda: mesh.walls)
        walls = self._named_facets(mesh) | faces
        return replace(mesh, shape=self.shape, boundaries=walls, regions=solids, bends=bends)

    def _named_facets(self, mesh: Triangulation) -> dict[str, np.ndarray]:
        chosen: dict[str, np.ndarray] = {}
        slack = 1e-8 * self.shape.extents + 1e-15 * np.abs(self.bounds).max(axis=0)
        corners = mesh.points[mesh.walls] if self.sides else np.empty(0)
        for name, lo, hi in self.sides:
            level = np.equal(lo, hi)
            within = (corners >= lo - slack) & (corners <= hi + slack)
            # A facet in the wall's plane may run on past the wall's end.
            on_wall = within[..., level].all(axis=(1, 2)) & within.all(axis=2).any(axis=1)
            chosen[name] = chosen.get(name, False) | on_wall
        return {name: mesh.walls[rows] for name, rows in chosen.items() if rows.any()}
