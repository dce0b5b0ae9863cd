"""A known density in a region."""

from collections.abc import Callable

import numpy as np
import shapely
from numpy.typing import ArrayLike

from femwalk.checks import as_finite, as_point, call_on_points
from femwalk.density.base import Density
from femwalk.errors import InputError, warn
from femwalk.fem.projection import Probe
from femwalk.fem.zones import corner_weights
from femwalk.geometry.domain import Domain
from femwalk.geometry.frame import Frame
from femwalk.geometry.mesh.mesh import Mesh
from femwalk.geometry.shapes.intervals import Intervals
from femwalk.geometry.shapes.outline import Outline
from femwalk.geometry.shapes.shell import Shell


class Region(Density):
    """`value` inside `domain` and 0 outside. Add a number for a background.

    `domain` is a `Domain`, or a rule: a function that says which of `(m, D)` points are inside.
    A `Walk` that meshes its own domain follows the border of a `Domain` or a half-space. Any cell
    that a border cuts gets its share by quadrature.
    """

    _jumps = True
    _unresolved = True

    def __init__(
        self, domain: Domain | Callable[[np.ndarray], np.ndarray], value: float = 1.0
    ) -> None:
        if not (isinstance(domain, Domain) or callable(domain)):
            raise InputError(f"a Region needs a Domain or a function; got {type(domain).__name__}.")
        if isinstance(domain, Domain) and domain.dim < domain.bounds.shape[1]:
            raise InputError("a Region needs the solid, and not its surface.")
        self.domain: Domain | Callable[[np.ndarray], np.ndarray] = domain
        self.value: float = as_finite(value, "a Region's value")

    @classmethod
    def half_space(cls, normal: ArrayLike, offset: float = 0.0, value: float = 1.0) -> "Region":
        """`value` where `normal` · x ≥ `offset`: the side that the normal points to."""
        return cls(HalfSpace(as_point(normal, "normal"), as_finite(offset, "offset")), value)

    def _border(self, bounds: np.ndarray) -> Domain | None:
        """A domain with the region's border within the box `bounds`, if that border is known."""
        if isinstance(self.domain, HalfSpace):
            return self.domain.covering(bounds)
        return self.domain if isinstance(self.domain, Domain) else None

    def _support(self) -> np.ndarray | None:
        return self.domain.bounds if isinstance(self.domain, Domain) else None

    def _bound(self, mesh: Mesh) -> Density:
        if not isinstance(self.domain, Domain):
            return self
        bound = Region(self.domain._on(mesh, "the Region"), self.value)
        if not len(bound._doubtful_cells(mesh)) and not bound._holds(mesh._centres).any():
            warn(f"the Region in {self.domain!r} lies outside the mesh, and adds nothing.")
        if isinstance(self.domain._shape, Outline) and mesh.dim == 2:  # where areas are exact
            shares = corner_weights(mesh, self.domain).sum(axis=1) / mesh._volumes
            return bound._keeping(mesh, self.value * shares)
        return bound

    def _holds(self, points: np.ndarray) -> np.ndarray:
        domain = self.domain
        if not isinstance(domain, Domain):
            return call_on_points(domain, points.copy(), "the Region's rule") != 0
        return domain._holds(points)

    def _at(self, probe: Probe) -> np.ndarray:
        return self.value * self._holds(probe.points).reshape(len(probe.cells), -1)

    def _doubtful_cells(self, mesh: Mesh) -> np.ndarray:
        if not isinstance(self.domain, Domain):
            return super()._doubtful_cells(mesh)
        return self.domain._cells_met(mesh)


class HalfSpace:
    """The rule `normal` · x ≥ `offset`."""

    def __init__(self, normal: np.ndarray, offset: float) -> None:
        length = np.linalg.norm(normal)
        if not length:
            raise InputError("a half-space's normal must not be zero.")
        self.normal, self.offset = normal / length, offset / length

    def __call__(self, points: np.ndarray) -> np.ndarray:
        if points.shape[1] != len(self.normal):
            raise InputError(
                f"the half-space is in {len(self.normal)}D, but the mesh in {points.shape[1]}D."
            )
        return points @ self.normal >= self.offset

    def covering(self, bounds: np.ndarray) -> Domain | None:
        """A simplex that is the same as the half-space within a box; None if its plane misses."""
        self(bounds)
        middle, extents = bounds.mean(axis=0), bounds[1] - bounds[0]
        height = middle @ self.normal - self.offset
        if abs(height) >= extents @ np.abs(self.normal) / 2 * (1 - 1e-9):
            return None
        # Built where the box is a unit cube, as its axes may differ in unit.
        normal = self.normal * extents
        foot, normal = -height * normal / (normal @ normal), normal / np.linalg.norm(normal)
        across = np.linalg.svd(normal[None])[2][1:]
        base = {1: [[]], 2: [[-1], [1]], 3: [[1, 0], [-0.5, 0.87], [-0.5, -0.87]]}[len(normal)]
        corners = middle + extents * (foot + 6 * np.vstack([np.array(base) @ across, normal]))
        if len(normal) == 1:
            return Domain(Intervals(np.sort(corners.T)), Frame())
        if len(normal) == 2:
            return Domain(Outline(shapely.Polygon(corners)), Frame())
        return Domain(
            Shell(corners, np.array([[0, 2, 1], [0, 1, 3], [1, 2, 3], [2, 0, 3]])), Frame()
        )
