"""Shapes in space, built from simple solids by boolean operations."""

from abc import abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from femwalk.errors import InputError
from femwalk.geometry.frame import Chart
from femwalk.geometry.shapes.outline import Outline
from femwalk.geometry.shapes.shape import Operation, Shape, nothing_left

# Volumes only set default mesh sizes, for which this many probes are plenty.
PROBES = 1 << 17
SEEDS = 1 << 13

Recipe = dict[str, Any]
# Turns an outline that spans two heights into faces, each a list of rings, in the chart.
Tracer = Callable[[Outline, np.ndarray], list[list[np.ndarray]]]


class Solid(Shape):
    """A shape that the mesher's CAD kernel builds from a recipe."""

    dim = 3

    @abstractmethod
    def recipe(self, chart: Chart, trace: Tracer) -> Recipe:
        """What `gmsh_worker` needs to build the solid, in the chart's coordinates."""

    @cached_property
    def probes(self) -> np.ndarray:
        """Those of some evenly scattered points of the bounding box that lie inside."""
        # The additive recurrence on powers of the root of x⁴ = x + 1 covers a cube evenly.
        steps = 1.2207440846057596 ** -np.arange(1.0, 4.0)
        points = self.bounds[0] + self.extents * (np.arange(1, PROBES + 1)[:, None] * steps % 1)
        return points[self.contains(points)]

    @property
    def measure(self) -> float:
        return float(self.extents.prod() * max(len(self.probes), 1) / PROBES)

    def seeds(self) -> np.ndarray:
        if not len(self.probes):
            raise InputError("the solid is empty, or too thin to find in its bounding box.")
        return self.probes[:SEEDS]

    def combined(self, other: "Solid", operation: Operation) -> "Solid":
        result = Combined(operation, self, other)
        if (result.extents <= 0).any():
            raise nothing_left(operation)
        return result


class Box(Solid):
    """A box along the axes."""

    def __init__(self, corners: np.ndarray) -> None:
        self.corners = corners

    @property
    def bounds(self) -> np.ndarray:
        return self.corners

    def contains(self, points: np.ndarray, margin: float = 0.0) -> np.ndarray:
        slack = margin * self.extents
        return ((points >= self.corners[0] - slack) & (points <= self.corners[1] + slack)).all(1)

    def recipe(self, chart: Chart, trace: Tracer) -> Recipe:
        return {"kind": "box", "corners": chart.forward(self.corners)}

    def state(self) -> dict[str, Any]:
        return {"kind": "box", "corners": self.corners.tolist()}


class Ball(Solid):
    """A ball. Its radii differ in number only where the axes differ in unit."""

    def __init__(self, center: np.ndarray, radii: np.ndarray) -> None:
        self.center, self.radii = center, radii

    @property
    def bounds(self) -> np.ndarray:
        return np.array([self.center - self.radii, self.center + self.radii])

    def contains(self, points: np.ndarray, margin: float = 0.0) -> np.ndarray:
        return np.linalg.norm((points - self.center) / self.radii, axis=1) <= 1 + 2 * margin

    def recipe(self, chart: Chart, trace: Tracer) -> Recipe:
        center, radii = chart.forward(self.center), self.radii * chart.factors
        return {"kind": "ball", "center": center, "radii": radii}

    def state(self) -> dict[str, Any]:
        return {"kind": "ball", "center": self.center.tolist(), "radii": self.radii.tolist()}


class Prism(Solid):
    """An outline swept between two heights."""

    def __init__(self, outline: Outline, heights: np.ndarray) -> None:
        self.outline, self.heights = outline, heights

    @property
    def bounds(self) -> np.ndarray:
        return np.c_[self.outline.bounds, self.heights]

    def contains(self, points: np.ndarray, margin: float = 0.0) -> np.ndarray:
        above = np.abs(points[:, 2] - self.heights.mean()) / self.extents[2]
        return (above <= 0.5 + margin) & self.outline.contains(points[:, :2], margin)

    def outlines(self) -> list[Outline]:
        return [self.outline]

    def recipe(self, chart: Chart, trace: Tracer) -> Recipe:
        faces, heights = trace(self.outline, self.heights), chart.forward(self.bounds)[:, 2]
        return {"kind": "prism", "faces": faces, "heights": heights}

    def state(self) -> dict[str, Any]:
        return {"kind": "prism", "outline": self.outline.state(), "heights": self.heights.tolist()}


class Combined(Solid):
    """A boolean operation on two solids."""

    def __init__(self, operation: Operation, left: Solid, right: Solid) -> None:
        self.operation, self.left, self.right = operation, left, right
        self.faces = left.faces + right.faces

    @cached_property
    def bounds(self) -> np.ndarray:
        both = np.array([self.left.bounds, self.right.bounds])
        if self.operation == "union":
            return np.array([both[:, 0].min(axis=0), both[:, 1].max(axis=0)])
        if self.operation == "intersection":
            return np.array([both[:, 0].max(axis=0), both[:, 1].min(axis=0)])
        return both[0]

    def contains(self, points: np.ndarray, margin: float = 0.0) -> np.ndarray:
        inside = self.left.contains(points, margin)
        if self.operation == "union":
            inside[~inside] = self.right.contains(points[~inside], margin)
        elif self.operation == "intersection":
            inside[inside] = self.right.contains(points[inside], margin)
        else:
            inside[inside] = ~self.right.contains(points[inside], -margin)
        return inside

    @property
    def measure(self) -> float:
        if self.operation == "union" and len(self.probes) < SEEDS // 8:  # small parts, far apart
            return self.left.measure + self.right.measure
        return super().measure

    def seeds(self) -> np.ndarray:
        if self.operation == "union" and len(self.probes) < SEEDS // 8:
            return np.vstack([self.left.seeds(), self.right.seeds()])
        return super().seeds()

    def numbered_faces(
        self, points: np.ndarray, walls: Callable[[], np.ndarray]
    ) -> dict[str, np.ndarray]:
        found = self.left.numbered_faces(points, walls)
        if found or self.operation == "difference":
            return found
        return self.right.numbered_faces(points, walls)

    def outlines(self) -> list[Outline]:
        return self.left.outlines() + self.right.outlines()

    def scans(self) -> list[Any]:
        return self.left.scans() + self.right.scans()

    def recipe(self, chart: Chart, trace: Tracer) -> Recipe:
        parts = [self.left.recipe(chart, trace), self.right.recipe(chart, trace)]
        return {"kind": self.operation, "parts": parts}

    def state(self) -> dict[str, Any]:
        parts = [self.left.state(), self.right.state()]
        return {"kind": "combined", "operation": self.operation, "parts": parts}
