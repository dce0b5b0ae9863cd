"""What every exact shape behind a `Domain` can do. Shapes know coordinates, but not units."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from femwalk.errors import InputError

Operation = Literal["union", "intersection", "difference"]

# As a share of a shape's extent: a point this near a wall is on it. It covers single precision,
# and the polygons that stand for circles.
ON_THE_WALL = 2e-6


class Side(NamedTuple):
    """A named, flat part of a border: whatever of it lies in the flat box from `lo` to `hi`."""

    name: str
    lo: tuple[float, ...]
    hi: tuple[float, ...]

    def swept(self, top: float) -> "Side":
        """The side along one more axis, from 0 to `top`."""
        return Side(self.name, (*self.lo, 0), (*self.hi, top))


def box_sides(lo: np.ndarray, hi: np.ndarray) -> tuple[Side, ...]:
    """The sides of a box, named `xmin`, `xmax` and so on."""
    walls = []
    for axis, letter in enumerate("xyz"[: len(lo)]):
        for end, level in (("min", lo[axis]), ("max", hi[axis])):
            corners = np.array([lo, hi])
            corners[:, axis] = level
            walls.append(Side(letter + end, *map(tuple, corners.tolist())))
    return tuple(walls)


class Shape(ABC):
    """A closed set of points."""

    dim: int
    # The triangles that would each be a face in a boolean operation.
    faces: int = 0

    @property
    @abstractmethod
    def bounds(self) -> np.ndarray:
        """The corners `(2, D)` of a box that holds the shape."""

    @abstractmethod
    def contains(self, points: np.ndarray, margin: float = 0.0) -> np.ndarray:
        """Which points lie in the shape, grown (or shrunk) by `margin` times its extent."""

    @abstractmethod
    def seeds(self) -> np.ndarray:
        """Points of the shape, spread so that no thin part of it is far from one."""

    @abstractmethod
    def combined(self, other: Any, operation: Operation) -> "Shape":
        """The result of a boolean operation with a shape of the same dimension."""

    @abstractmethod
    def state(self) -> dict[str, Any]:
        """The shape as plain data, with its `kind`. `restore_shape` is the inverse."""

    @property
    @abstractmethod
    def measure(self) -> float:
        """The length, area or volume in the coordinates' own unit. It may be an estimate."""

    def numbered_faces(
        self, points: np.ndarray, walls: Callable[[], np.ndarray]
    ) -> dict[str, np.ndarray]:
        """The facets on each numbered face of the shape."""
        return {}

    def outlines(self) -> list[Any]:
        """The plane shapes that it is made from."""
        return []

    def scans(self) -> list[Any]:
        """The voxels that it is made from."""
        return []

    @cached_property
    def extents(self) -> np.ndarray:
        """The sides of `bounds`."""
        return self.bounds[1] - self.bounds[0]


def nothing_left(operation: str) -> InputError:
    return InputError(f"the {operation} of these domains is empty. Check how they overlap.")
