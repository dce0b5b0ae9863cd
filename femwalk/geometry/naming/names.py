"""The names that a user gave to a shape's parts, and what becomes of them as the shape changes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from femwalk.errors import InputError, warn
from femwalk.geometry.mesh.groups import between, joined
from femwalk.geometry.mesh.triangulation import Named
from femwalk.geometry.naming.picks import (
    AllOf,
    AnyOf,
    Beside,
    Bounded,
    Inside,
    NoneOf,
    OnSide,
    OnWallOf,
    Pick,
    Rule,
)
from femwalk.geometry.naming.places import Ground
from femwalk.geometry.shapes.shape import Operation, Shape, Side

Pair = tuple[Pick, Pick]


@dataclass(frozen=True)
class Wall:
    """What any of `outer` takes of the border, and what lies between each pair that is `inner`."""

    outer: tuple[Pick, ...] = ()
    inner: tuple[Pair, ...] = ()

    def __add__(self, other: "Wall") -> "Wall":
        return Wall(self.outer + other.outer, self.inner + other.inner)

    def facets(self, ground: Ground) -> np.ndarray:
        walls = ground.mesh.walls
        found = [walls[AnyOf(self.outer).among(ground.walls)] if len(walls) else walls]
        for pair in self.inner:
            found.append(between(ground.mesh.cells, *(each.among(ground.cells) for each in pair)))
        return joined(found) if self.inner else found[0]


@dataclass(frozen=True, eq=False)
class Names:
    """`walls` and `regions` by name. Those that are `fresh` were given to this very shape.

    They must pick something, while one that is inherited may have been cut away.
    """

    walls: dict[str, Wall] = field(default_factory=dict)
    regions: dict[str, Pick] = field(default_factory=dict)
    fresh: frozenset[tuple[str, str]] = frozenset()

    def leaves(self) -> Iterator[Pick]:
        """The simple picks in them."""
        picks = list(self.regions.values())
        for wall in self.walls.values():
            picks += [*wall.outer, *(each for pair in wall.inner for each in pair)]
        return AnyOf(tuple(picks)).leaves()

    def on(self, ground: Ground) -> tuple[Named, Named]:
        """The facets of each wall, and the cells of each region."""
        regions = {n: np.flatnonzero(pick.among(ground.cells)) for n, pick in self.regions.items()}
        walls = {name: wall.facets(ground) for name, wall in self.walls.items()}
        for kind, found in (("region", regions), ("wall", walls)):
            for name in [name for name, rows in found.items() if not len(rows)]:
                if (kind, name) in self.fresh:
                    raise InputError(f"the {kind} {name!r} is empty: {self._fault(kind, name)}")
                del found[name]
        for rule in dict.fromkeys(each for each in self.leaves() if isinstance(each, Rule)):
            places = ground.cells if rule.in_cells else ground.walls
            if self.fresh and len(places.rows) and not rule.among(places).any():
                warn(
                    f"a test for {rule.what} passes nowhere on the mesh, and adds nothing. Allow "
                    "for rounding, and name what is smaller than a cell by a Domain."
                )
        return walls, regions

    def _fault(self, kind: str, name: str) -> str:
        if kind == "wall" and not self.walls[name].outer:
            return "its two regions do not meet. To join two walls, give a list and not a tuple."
        picks = self.walls[name].outer if kind == "wall" else (self.regions[name],)
        where = "the domain's border" if kind == "wall" else "the domain"
        if any(isinstance(leaf, Rule) for leaf in AnyOf(picks).leaves()):
            return (
                f"no part of {where} passes its test. Allow for rounding, as in x[:, 0] < 1e-9, "
                "and name what is smaller than a cell by a Domain."
            )
        inner = " For an inner wall, give the pair of regions on its sides." * (kind == "wall")
        return f"it takes no part of {where}. Check how the two overlap.{inner}"

    def changed(self, outer: Callable[[Pick], Pick], region: Callable[[Pick], Pick]) -> "Names":
        """With a change to each pick of the border, and one to each of a region."""
        walls = {
            name: Wall(
                tuple(map(outer, wall.outer)), tuple((region(a), region(b)) for a, b in wall.inner)
            )
            for name, wall in self.walls.items()
        }
        return Names(walls, {name: region(pick) for name, pick in self.regions.items()})

    def within(self, shape: Shape, operation: Operation) -> "Names":
        """These names of a `shape`, kept to what is left of it after an `operation`."""
        # Of the operations on solids, only a union merges faces and so loses their edges.
        border = OnWallOf(shape, operation == "union" or len(shape.extents) < 3)
        return self.changed(
            lambda pick: AllOf((pick, border)),
            lambda pick: AllOf((pick, Inside(shape))) if operation == "union" else pick,
        )

    def of_cut(self) -> "Names":
        """What a tool with these names leaves on the wall that it cuts."""
        regions = Names({name: Wall((pick,)) for name, pick in self.regions.items()})
        walls = Names({name: Wall(wall.outer) for name, wall in self.walls.items()}) + regions
        return walls.changed(lambda pick: pick.mapped(_off_cells), lambda pick: pick)

    def __add__(self, other: "Names") -> "Names":
        """The names of both. One that they share has the parts of both."""
        walls, regions = dict(self.walls), dict(self.regions)
        for name, wall in other.walls.items():
            walls[name] = walls.get(name, Wall()) + wall
        for name, pick in other.regions.items():
            regions[name] = AnyOf((regions[name], pick)) if name in regions else pick
        return Names(walls, regions)

    def extruded(
        self, swept: Callable[[Shape], Shape], top: float, ends: tuple[Side, ...]
    ) -> "Names":
        """The names when each shape is `swept` up to `top`. No wall takes any of the `ends`."""

        def change(pick: Pick) -> Pick:
            if isinstance(pick, OnSide):
                return OnSide(pick.side.swept(top))
            if not isinstance(pick, Bounded):
                return pick
            # A curved wall that is traced twice would leave slivers, and it ends at corners anyway.
            curved = isinstance(pick, OnWallOf) and any(o.slack for o in pick.shape.outlines())
            return type(pick)(swept(pick.shape), pick.followed and not curved)

        upright = NoneOf(tuple(map(OnSide, ends)))
        names = self.changed(
            lambda p: AllOf((p.mapped(change), upright)), lambda p: p.mapped(change)
        )
        return replace(names, fresh=self.fresh)

    def on_surface(self) -> "Names":
        """The names on the shape's surface, where its walls are regions too."""

        def change(pick: Pick) -> Pick:
            return replace(pick, in_cells=True) if isinstance(pick, Rule) else pick

        faces = {name: AnyOf(wall.outer).mapped(change) for name, wall in self.walls.items()}
        return Names({}, self.regions) + Names({}, faces)


def _off_cells(pick: Pick) -> Pick:
    """The cells of a tool are gone, so its regions are judged on the wall itself."""
    if isinstance(pick, Rule):
        return replace(pick, in_cells=False)
    return AnyOf(pick.parts) if isinstance(pick, Beside) else pick
