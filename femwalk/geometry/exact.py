"""An exact shape with the meaning of its coordinates, as the stages see it."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from functools import cache, partial

import numpy as np
import shapely

from femwalk.checks import show
from femwalk.errors import InputError
from femwalk.geometry.frame import Chart, Frame
from femwalk.geometry.mesh.triangulation import Triangulation
from femwalk.geometry.meshing.generate import mesh_shape
from femwalk.geometry.meshing.sizing import Following, Size
from femwalk.geometry.naming.cutting import cut_along
from femwalk.geometry.naming.names import Names, Wall
from femwalk.geometry.naming.picks import Bounded, Inside, OnSide, Rule
from femwalk.geometry.naming.places import Ground
from femwalk.geometry.shapes.intervals import Intervals
from femwalk.geometry.shapes.outline import Outline
from femwalk.geometry.shapes.reprojection import reprojected
from femwalk.geometry.shapes.scanned import Scanned
from femwalk.geometry.shapes.shape import ON_THE_WALL, Operation, Shape, Side, box_sides
from femwalk.geometry.shapes.shell import cad_in
from femwalk.geometry.shapes.solids import Prism
from femwalk.geometry.shapes.surface import Surface

# The CAD kernel is too slow to follow a border of more triangles than this.
MOST_BORDER_FACES = 500


@dataclass(frozen=True, eq=False)
class Geometry:
    """A `shape` in a `frame`, with its named, flat `sides`, and the `names` that a user gave.

    Two are equal if they are one shape in one frame, whatever their names.
    """

    shape: Shape
    frame: Frame
    sides: tuple[Side, ...] = ()
    names: Names = field(default_factory=Names)

    def __post_init__(self) -> None:
        if self.frame.geographic and (span := self.shape.extents[0]) > 360 + 1e-6:
            raise InputError(f"the domain spans {span:g}° of longitude: over a whole turn.")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Geometry) and (self.shape, self.frame) == (
            other.shape,
            other.frame,
        )

    def __hash__(self) -> int:
        return hash(self.shape)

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
        frame, shape = self.frame.joined(other.frame, "the two domains"), self._beside(other)
        # The sides of a box that is cut away are not the domain's xmin, xmax and so on.
        sides = self.sides + other.sides * (operation != "difference")
        theirs = other.names if shape is other.shape else Names()  # which are in other coordinates
        theirs = theirs.of_cut() if operation == "difference" else theirs
        names = self.names.within(self.shape, operation) + theirs.within(shape, operation)
        return Geometry(self.shape.combined(shape, operation), frame, sides, names)

    def extruded(self, top: float) -> "Geometry":
        """The domain swept along one more axis, from 0 to `top`."""
        swept = cache(partial(_swept, top))  # so that what was one shape stays one
        shape = swept(self.shape)
        ends = box_sides(np.r_[self.bounds[0], 0], np.r_[self.bounds[1], top])[-2:]
        sides = (*(side.swept(top) for side in self.sides), *ends)
        return Geometry(shape, self.frame, sides, self.names.extruded(swept, top, ends))

    def as_zone(self) -> "Geometry":
        """The part of space that it marks out, with no names: a user's rule cannot be pickled."""
        shape = self.shape.filled() if isinstance(self.shape, Surface) else self.shape
        return Geometry(shape, self.frame)

    def zone_of(self, other: "Geometry", what: str) -> Shape:
        """The shape of `other`, checked for use as a part of this domain."""
        if (width := other.bounds.shape[1]) != len(self.bounds[0]):
            raise InputError(
                f"{what} has {width} coordinates, but the domain {len(self.bounds[0])}."
            )
        if other.dim < self.dim:
            raise InputError(
                f"{what} needs the solid, and not its surface. An inner wall is named by the pair "
                "of regions on its sides, such as (domain, core)."
            )
        shape = self._beside(other.as_zone())
        return self.shape if other == self or self._fills(shape) else shape

    def _fills(self, shape: Shape) -> bool:
        """Whether `shape` is known to hold the whole domain, so that it has no border to follow."""
        return shape is self.shape or (isinstance(self.shape, Surface) and shape is self.shape.body)

    def can_follow(self, shape: Shape) -> bool:
        """Whether the mesher can be told of the border of `shape`."""
        if self.shape.scans():
            return isinstance(shape, Scanned) and shape.voxels.filled
        curve = self.dim < min(2, len(self.shape.extents))
        return not curve and max(self.shape.faces, shape.faces) <= MOST_BORDER_FACES

    def named_shapes(self) -> list[Shape]:
        """The shapes whose borders its names need a mesh to follow."""
        picks = (pick for pick in self.names.leaves() if isinstance(pick, Bounded))
        return list(
            dict.fromkeys(p.shape for p in picks if p.followed and not self._fills(p.shape))
        )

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
        """A mesh of this `size`, or else of about so many `nodes`, along the others' borders.

        It has the domain's names, and a zone for each of the others.
        """
        zones = {Geometry(each.shape, each.frame): self._beside(each) for each in conform}
        ground = self._ground(size, zones.values(), nodes, following)
        mesh, sides = ground.mesh, Names()
        for side in self.sides:
            sides += Names({side.name: Wall((OnSide(side),))})
        faces = self.shape.numbered_faces(mesh.points, lambda: mesh.walls)
        solids = part.solids if (part := cad_in(self.shape)) else {}
        given = Names(sides.walls, {name: Inside(solid) for name, solid in solids.items()}).on(
            ground
        )
        walls, regions = self.names.on(ground)
        return replace(
            mesh,
            boundaries=given[0] | faces | walls,
            regions=given[1] | regions,
            zones={key: ground.zone(shape) for key, shape in zones.items()},
        )

    def _ground(
        self,
        size: Size | None,
        others: Collection[Shape],
        nodes: float | None,
        following: Following,
    ) -> Ground:
        """Cells that follow the `others` and the names: by the mesher, or else by being cut."""
        asked = [s for s in others if not (s.scans() or self.shape.scans())]
        every = dict.fromkeys([*others, *self.named_shapes()])
        cut = tuple(s for s in every if not (s in asked or self._fills(s) or self.can_follow(s)))
        every = dict.fromkeys(s for s in every if s not in cut)
        chart, inner = Chart.of(self.bounds, self.frame), [s for s in every if not self._fills(s)]
        points, cells, bends, pieces = mesh_shape(self.shape, chart, size, inner, nodes, following)
        rules = dict.fromkeys(pick for pick in self.names.leaves() if isinstance(pick, Rule))
        if rules and isinstance(self.shape, Outline):
            points = _squared(points, self.shape, chart)
        mesh = Triangulation(
            np.ascontiguousarray(points), cells, self.frame, self.shape, bends=bends
        )
        ground = Ground(mesh, self.shape, pieces, cut)
        for shape in cut:
            test = partial(shape.contains, margin=ON_THE_WALL)
            ground = cut_along(ground, test, True, f"the part in {Geometry(shape, self.frame)}")
        for rule in rules:
            ground = cut_along(ground, rule.passes, rule.in_cells, rule.what)
        return ground


def _squared(points: np.ndarray, shape: Outline, chart: Chart) -> np.ndarray:
    """`points` with those on a level or upright side exactly there, as a rule may ask that."""
    corners, points = shapely.get_coordinates(shape.polygons), points.copy()
    for own, level, factor in zip(points.T, corners.T, chart.factors, strict=True):
        if len(levels := np.unique(level[1:][np.diff(level) == 0])):
            nearest = levels[np.searchsorted((levels[1:] + levels[:-1]) / 2, own)]
            own[:] = np.where(np.abs(own - nearest) * factor < ON_THE_WALL, nearest, own)
    return points


def _swept(top: float, shape: Shape) -> Shape:
    if isinstance(shape, Outline):
        return Prism(shape, np.array([0, top]))
    if isinstance(shape, Intervals):
        return Outline(shapely.MultiPolygon([shapely.box(a, 0, b, top) for a, b in shape.ends]))
    raise InputError("only an interval or a plane shape can be extruded.")
