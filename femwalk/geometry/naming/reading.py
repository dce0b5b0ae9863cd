"""From what a user gives for a name to the pick that it stands for."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from femwalk.errors import InputError
from femwalk.geometry.mesh import groups
from femwalk.geometry.naming.names import Names, Wall
from femwalk.geometry.naming.picks import (
    EVERYTHING,
    AnyOf,
    Beside,
    Inside,
    OnFace,
    OnSide,
    Pick,
    Rule,
)
from femwalk.geometry.shapes.shape import Shape, Side
from femwalk.geometry.shapes.shell import cad_in


@dataclass(frozen=True)
class Reader:
    """Adds to the `names` of a `shape` with `sides`. `zone` gives a Domain's shape, else None."""

    shape: Shape
    sides: tuple[Side, ...]
    names: Names
    zone: Callable[[Any, str], Shape | None]

    def with_regions(self, named: Mapping[str, Any]) -> Names:
        new: dict[str, Pick] = {}
        for name, given in named.items():
            new[name] = self._region(given, new | self._regions(), f"the region {name!r}")
        fresh = self.names.fresh | {("region", name) for name in new}
        return replace(self.names, regions=self.names.regions | new, fresh=fresh)

    def with_walls(self, named: Mapping[str, Any]) -> Names:
        new: dict[str, Wall] = {}
        for name, given in named.items():
            what, known = f"the wall {name!r}", new | self._walls()
            if groups.is_name(given) and str(given) in known.keys() & self._regions().keys():
                raise InputError(
                    f"{what}: {str(given)!r} names both a wall and a region. For the wall, give "
                    f"[{str(given)!r}]; for the region, give it another name with with_regions."
                )
            parts = (self._wall(part, known, what) for part in groups.as_parts(given, what))
            new[name] = sum(parts, Wall())
        fresh = self.names.fresh | {("wall", name) for name in new}
        return replace(self.names, walls=self.names.walls | new, fresh=fresh)

    def _regions(self) -> dict[str, Pick]:
        solids = part.solids if (part := cad_in(self.shape)) else {}
        numbered = {name: Inside(solid, False) for name, solid in solids.items()}
        return {**numbered, **self.names.regions}

    def _walls(self) -> dict[str, Wall]:
        found: dict[str, Wall] = {}
        for side in self.sides:
            found[side.name] = found.get(side.name, Wall()) + Wall((OnSide(side),))
        if part := cad_in(self.shape):
            found |= {str(n): Wall((OnFace(part, n),)) for n in range(1, part.numbers.max() + 1)}
        return found | self.names.walls

    def _region(self, given: Any, known: Mapping[str, Pick], what: str) -> Pick:
        picks = []
        for part in groups.as_parts(list(given) if isinstance(given, tuple) else given, what):
            if groups.is_name(part) and str(part) not in known:
                raise groups.unknown(what, part, "region", known)
            picks.append(known[str(part)] if groups.is_name(part) else self._by(part, True, what))
        return AnyOf(tuple(picks))

    def _wall(self, given: Any, known: Mapping[str, Wall], what: str) -> Wall:
        regions = self._regions()
        if isinstance(given, tuple):
            first, second = (self._region(a, regions, what) for a in groups.as_pair(given, what))
            return Wall(inner=((first, second),))
        if not groups.is_name(given):
            return Wall((self._by(given, False, what),))
        if (name := str(given)) in known:
            return known[name]
        if name in regions:
            return Wall((Beside((regions[name],)),))
        if name != groups.EVERY_WALL:
            every = f"{groups.EVERY_WALL} (every wall)"
            raise groups.unknown(what, name, "wall or region", [*known, *regions, every])
        return Wall((EVERYTHING,))

    def _by(self, given: Any, in_cells: bool, what: str) -> Pick:
        """The pick of a Domain or a rule."""
        if (shape := self.zone(given, what)) is not None:
            return EVERYTHING if shape is self.shape else Inside(shape)
        if not callable(rule := getattr(given, "contains", given)):
            raise groups.wrong_kind(what, given)
        return Rule(rule, len(self.shape.extents), in_cells, what)
