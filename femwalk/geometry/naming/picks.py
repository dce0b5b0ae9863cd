"""What a name stands for: a choice among the cells, or the facets of the walls, of any mesh."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from femwalk.checks import call_on_points
from femwalk.errors import InputError
from femwalk.geometry.naming.places import Places
from femwalk.geometry.shapes.shape import Shape, Side
from femwalk.geometry.shapes.shell import Cad


class Pick(ABC):
    """A choice of places."""

    @abstractmethod
    def among(self, places: Places) -> np.ndarray:
        """Which of `places` it takes."""

    def leaves(self) -> Iterator["Pick"]:
        """The simple picks that it is made of."""
        yield self

    def mapped(self, change: Callable[["Pick"], "Pick"]) -> "Pick":
        """This pick with a `change` to each one in it, from the inside out."""
        return change(self)


@dataclass(frozen=True)
class Bounded(Pick):
    """A pick by a `shape`, which the mesher is told of if it is to be `followed`."""

    shape: Shape
    followed: bool = True


class Inside(Bounded):
    """What is in the shape, or on its wall."""

    def among(self, places: Places) -> np.ndarray:
        return places.ground.zone(self.shape) if places.are_cells else places.inside(self.shape)


class OnWallOf(Bounded):
    """What is on the shape's wall."""

    def among(self, places: Places) -> np.ndarray:
        return places.on_wall_of(self.shape)


@dataclass(frozen=True, eq=False)
class Rule(Pick):
    """What passes a user's `function` of the first `width` coordinates: facets, or `in_cells`."""

    function: Callable[[np.ndarray], Any]
    width: int
    in_cells: bool
    what: str

    def passes(self, points: np.ndarray) -> np.ndarray:
        own = points[:, : self.width].copy()
        found = call_on_points(self.function, own, f"the test for {self.what}")
        if (odd := (found != 0) & (found != 1)).any():
            raise InputError(
                f"the test for {self.what} must give True or False, as x[:, 0] > 1 does; it gave "
                f"{found[odd.argmax()]:g}."
            )
        return found != 0

    def among(self, places: Places) -> np.ndarray:
        return self.passes(places.probes[0])


@dataclass(frozen=True)
class OnSide(Pick):
    """What lies in a flat `side`."""

    side: Side

    def among(self, places: Places) -> np.ndarray:
        (_, lo, hi), shape = self.side, places.ground.shape
        slack = 1e-8 * shape.extents + 1e-15 * np.abs(shape.bounds).max(axis=0)
        corners = places.ground.mesh.points[places.rows]
        within = (corners >= lo - slack) & (corners <= hi + slack)
        # A facet in the wall's plane may run on past the wall's end.
        return within[..., np.equal(lo, hi)].all(axis=(1, 2)) & within.all(axis=2).any(axis=1)


@dataclass(frozen=True)
class OnFace(Pick):
    """What lies on the face of a CAD `part` with this `number`."""

    part: Cad
    number: int

    def among(self, places: Places) -> np.ndarray:
        if self.part not in places.found:
            places.found[self.part] = self.part.faces_of(places.ground.mesh.points, places.rows)
        return places.found[self.part] == self.number


@dataclass(frozen=True)
class Compound(Pick):
    """A pick that is made of `parts`."""

    parts: tuple[Pick, ...]

    def leaves(self) -> Iterator[Pick]:
        for part in self.parts:
            yield from part.leaves()

    def mapped(self, change: Callable[[Pick], Pick]) -> Pick:
        return change(replace(self, parts=tuple(part.mapped(change) for part in self.parts)))

    def _each(self, places: Places) -> np.ndarray:
        found = [part.among(places) for part in self.parts]
        return np.array(found, bool).reshape(len(found), len(places.rows))


class AnyOf(Compound):
    def among(self, places: Places) -> np.ndarray:
        return np.logical_or.reduce(self._each(places))


class AllOf(Compound):
    def among(self, places: Places) -> np.ndarray:
        return np.logical_and.reduce(self._each(places))


class NoneOf(Compound):
    def among(self, places: Places) -> np.ndarray:
        return ~np.logical_or.reduce(self._each(places))


class Beside(Compound):
    """The facets of the cells that its parts take."""

    def among(self, places: Places) -> np.ndarray:
        return np.logical_or.reduce(self._each(places.ground.cells))[places.owners]


EVERYTHING = AllOf(())
