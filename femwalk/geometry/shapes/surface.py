"""The surface of a shape, as a shape of its own."""

from typing import Any

import numpy as np

from femwalk.errors import InputError
from femwalk.geometry.shapes.outline import Outline
from femwalk.geometry.shapes.shape import ON_THE_WALL, Operation, Shape
from femwalk.geometry.shapes.solids import Solid


class Surface(Shape):
    """The faces of a solid, or the rings of an outline. Solids may cut parts of the first away."""

    def __init__(
        self, body: Solid | Outline, cuts: tuple[tuple[Operation, Solid], ...] = ()
    ) -> None:
        self.body, self.cuts, self.dim = body, cuts, body.dim - 1
        self.faces = body.faces + sum(solid.faces for _, solid in cuts)

    @property
    def bounds(self) -> np.ndarray:
        return self.body.bounds

    @property
    def measure(self) -> float:
        """That of a ball of the same extent, since only a mesh can tell more."""
        return float(np.pi * self.extents.max() ** self.dim)

    def outlines(self) -> list[Outline]:
        return self.body.outlines()

    def scans(self) -> list[Any]:
        return self.body.scans()

    def seeds(self) -> np.ndarray:
        return self.body.seeds()

    def contains(self, points: np.ndarray, margin: float = 0.0) -> np.ndarray:
        margin = max(margin, ON_THE_WALL)
        on = self.body.contains(points, margin) & ~self.body.contains(points, -margin)
        return on & self.uncut(points, margin)

    def uncut(self, points: np.ndarray, margin: float = 0.0) -> np.ndarray:
        """Which points no cut takes away."""
        on = np.ones(len(points), bool)
        for operation, solid in self.cuts:
            kept = operation == "intersection"
            on &= solid.contains(points, margin if kept else -margin) == kept
        return on

    def filled(self) -> Shape:
        """A solid or plane shape that holds this surface, and no more of its body's."""
        shape: Shape = self.body
        for operation, solid in self.cuts:
            shape = shape.combined(solid, operation)
        return shape

    def combined(self, other: Any, operation: Operation) -> "Surface":
        if operation == "union" or not (isinstance(other, Solid) and self.dim == 2):
            raise InputError(
                "a surface can only be cut by a solid, with & or -. "
                "Combine the shapes first, and then take the surface."
            )
        if self.scans() or other.scans():
            raise InputError("a surface and a scan cannot cut each other. Cut the solid first.")
        return Surface(self.body, (*self.cuts, (operation, other)))

    def state(self) -> dict[str, Any]:
        cuts = [[operation, solid.state()] for operation, solid in self.cuts]
        return {"kind": "skin", "body": self.body.state(), "cuts": cuts}
