"""Where walkers stop, as the user says it."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from femwalk.checks import call_on_points
from femwalk.errors import InputError
from femwalk.fem.problem.walls import EVERY_WALL
from femwalk.front import unwrap
from femwalk.geometry.cells.simplices import centres
from femwalk.geometry.domain import Domain, as_domain
from femwalk.geometry.exact import Geometry
from femwalk.geometry.mesh.triangulation import Triangulation

if TYPE_CHECKING:
    from shapely import MultiPolygon, Polygon

    from femwalk.formats.hints import GeoDataFrame, GeoSeries

Test = Callable[[np.ndarray], np.ndarray]
Polygons: TypeAlias = "Polygon | MultiPolygon | GeoSeries | GeoDataFrame"
Place: TypeAlias = "str | int | np.integer | Domain | Polygons | Callable[[np.ndarray], ArrayLike]"
# A checker takes a list of names and domains for one of objects, so its items are left open.
TargetLike: TypeAlias = "Place | list[Any] | tuple[Place, ...] | set[Any]"


class Target(NamedTuple):
    """The walls and regions with these `names`, some `shapes`, and what passes any of `rules`.

    Messages call it by its `label`.
    """

    label: str
    names: tuple[str, ...]
    shapes: tuple[Geometry, ...]
    rules: tuple[Callable[[np.ndarray], Any], ...]

    @classmethod
    def of(cls, given: Any, label: str, mesh: Triangulation) -> "Target":
        """What a name, a `Domain`, a rule, or a list of those stands for."""
        names, shapes, rules = [], [], []
        for part in map(as_domain, given if isinstance(given, list | tuple | set) else [given]):
            if isinstance(part, str | int | np.integer):
                _named(mesh, str(part), label)
                names.append(str(part))
            elif isinstance(part, Domain):
                unwrap(part).on(mesh, label)
                shapes.append(unwrap(part))
            elif callable(part):
                rules.append(part)
            else:
                raise InputError(
                    f"{label} is the name of a wall or a region, a Domain, a rule, or a list of "
                    f"those; got {part!r}. For a point, use a small Domain.ball."
                )
        return cls(label, tuple(names), tuple(shapes), tuple(rules))

    def named(self, mesh: Triangulation, spared: np.ndarray | None = None) -> list[np.ndarray]:
        """The facets or cells of each name. "boundary" leaves out those that are `spared`."""
        found = [_named(mesh, name, self.label) for name in self.names]
        return [
            rows if spared is None or name != EVERY_WALL else rows[~spared[rows].all(axis=1)]
            for name, rows in zip(self.names, found, strict=True)
        ]

    def tests(self, mesh: Triangulation) -> list[Test]:
        """For each shape, and then each rule, what says which points are in it."""
        shapes: list[Test] = [shape.on(mesh, self.label).contains for shape in self.shapes]
        return shapes + [partial(_passing, rule, self.label) for rule in self.rules]

    def zones(self, mesh: Triangulation) -> list[np.ndarray | None]:
        """For each of those, the cells inside it, if the mesh follows its border."""
        return [mesh.zones.get(shape) for shape in self.shapes] + [None] * len(self.rules)

    def held(self, mesh: Triangulation, middles: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each of those, the cells inside by their `middles`, and the facets of the walls."""
        found, walls = [], mesh.walls
        for test, inside in zip(self.tests(mesh), self.zones(mesh), strict=True):
            places = np.vstack([mesh.points[walls.T.ravel()], centres(mesh.points, walls)])
            passed = (test(places) if len(walls) else np.empty(0, bool)).reshape(mesh.dim + 1, -1)
            facets = walls[passed[:-1].all(axis=0) | passed[-1]]
            found.append((test(middles) if inside is None else inside, facets))
        return found


def _passing(rule: Any, label: str, points: np.ndarray) -> np.ndarray:
    return call_on_points(rule, points.copy(), label) != 0


def _named(mesh: Triangulation, name: str, label: str) -> np.ndarray:
    if name in mesh.boundaries:
        return mesh.boundaries[name]
    if name in mesh.regions:
        return mesh.cells[mesh.regions[name]]
    if name != EVERY_WALL:
        known = ", ".join([*mesh.boundaries, *mesh.regions, f"{EVERY_WALL} (every wall)"])
        raise InputError(f"{label}: there is no wall or region {name!r}. The names are: {known}.")
    if not len(mesh.true_walls):
        raise InputError(f"{label}: the mesh is closed, and has no wall.")
    return mesh.true_walls
