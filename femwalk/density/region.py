"""A known density in a region."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
import shapely
from numpy.typing import ArrayLike

from femwalk.checks import as_finite, as_numbers, as_point, as_points, call_on_points
from femwalk.density.base import Density
from femwalk.errors import InputError, warn
from femwalk.fem.expressions.base import Expression, InCells
from femwalk.fem.expressions.composite import Sum
from femwalk.fem.expressions.tabulated import held_to
from femwalk.fem.space.quadrature import Quadrature
from femwalk.fem.space.space import Space
from femwalk.fem.space.zones import corner_weights
from femwalk.formats.geoframes import column_of, is_frame
from femwalk.front import unwrap
from femwalk.geometry.cells.topology import facet_corners
from femwalk.geometry.domain import Domain, GeoInterface, as_domain
from femwalk.geometry.exact import Geometry
from femwalk.geometry.frame import Frame
from femwalk.geometry.mesh.triangulation import Triangulation
from femwalk.geometry.shapes.intervals import Intervals
from femwalk.geometry.shapes.outline import Outline
from femwalk.geometry.shapes.shell import Shell

Areas: TypeAlias = shapely.Geometry | Sequence[shapely.Geometry] | GeoInterface


class Region(Density):
    """`value` inside `domain` and 0 outside. Add a number for a background.

    A `Walk` that meshes its own domain follows the border of a `Domain` or a half-space. Any cell
    that a border cuts gets its share by quadrature.

    Parameters
    ----------
    domain : Domain, shapely polygons, GeoDataFrame or function
        A function is a rule that says which of `(m, D)` points are inside.
    value : float or str
        With a GeoDataFrame it may name a column, which gives each polygon its own. Where polygons
        of two values overlap, those add up.

    Attributes
    ----------
    domain : Domain or function
        Polygons have become one `Domain`.
    value : float
        It is 1 if a column gave the values.

    Examples
    --------
    >>> density = fw.Region(fw.Domain.ball([0, 0], 1), 9) + 1
    >>> density([[0, 0], [2, 0]]).tolist()
    [10.0, 1.0]
    """

    def __init__(
        self, domain: Domain | Areas | Callable[[np.ndarray], ArrayLike], value: float | str = 1.0
    ) -> None:
        self._levels: list[Region] = []
        if isinstance(value, str) and is_frame(domain):
            values = as_numbers(column_of(domain, value), value)
            rows: Any = domain
            self._levels = [Region(rows[values == each], float(each)) for each in np.unique(values)]
            value = 1.0
        zone = as_domain(domain)
        if not (isinstance(zone, Domain) or callable(zone)):
            raise InputError(f"a Region needs a Domain or a function; got {type(zone).__name__}.")
        if isinstance(zone, Domain) and zone.dim < zone.bounds.shape[1]:
            raise InputError("a Region needs the solid, and not its surface.")
        self.domain: Domain | Callable[[np.ndarray], np.ndarray] = zone
        self.value: float = as_finite(value, "a Region's value")

    @classmethod
    def half_space(cls, normal: ArrayLike, offset: float = 0.0, value: float = 1.0) -> "Region":
        """`value` where `normal` · x ≥ `offset`, and 0 elsewhere.

        Parameters
        ----------
        normal : (D,) array
            It points to the side that has the value.
        offset : float
            The value of `normal` · x on the border.
        value : float
            The density on that side.

        Returns
        -------
        Region

        Examples
        --------
        >>> fw.Region.half_space([1, 0], offset=2, value=5)([[1, 0], [3, 0]]).tolist()
        [0.0, 5.0]
        """
        return cls(HalfSpace(as_point(normal, "normal"), as_finite(offset, "offset")), value)

    @property
    def _inner(self) -> Expression:
        if self._levels:
            return Sum(list(map(unwrap, self._levels)))
        zone = unwrap(self.domain) if isinstance(self.domain, Domain) else self.domain
        return Indicator(zone, self.value)


class Indicator(Expression):
    """`value` in a `zone`, which is a shape or a rule."""

    jumps = unresolved = True

    def __init__(self, zone: Geometry | Callable[[np.ndarray], np.ndarray], value: float) -> None:
        self._zone, self._value = zone, value
        self.support = zone.bounds if isinstance(zone, Geometry) else None

    def border(self, bounds: np.ndarray) -> Geometry | None:
        if isinstance(self._zone, HalfSpace):
            return self._zone.covering(bounds)
        return self._zone if isinstance(self._zone, Geometry) else None

    def bind(self, space: Space) -> Expression:
        if not isinstance(self._zone, Geometry):
            return self
        mesh, zone = space.mesh, self._zone.on(space.mesh, "the Region")
        if (inside := mesh.zones.get(self._zone)) is not None and inside.any():
            return InCells(self._value * inside)
        if not len(zone.cells_met(mesh)) and not zone.contains(mesh.centres, 0).any():
            warn(f"the Region in {self._zone} lies outside the mesh, and adds nothing.")
        bound = Indicator(zone, self._value)
        if isinstance(zone.shape, Outline) and mesh.dim == 2:  # where areas are exact
            shares = corner_weights(mesh, zone).sum(axis=1) / mesh.volumes
            return held_to(bound, space, self._value * shares)
        return bound

    def at(self, quadrature: Quadrature) -> np.ndarray:
        if isinstance(self._zone, Geometry):
            inside = self._zone.contains(quadrature.points, 0)
        else:
            inside = call_on_points(self._zone, quadrature.points.copy(), "the Region's rule") != 0
        return self._value * inside.reshape(len(quadrature.cells), -1)

    def called(self, points: np.ndarray, frame: Frame) -> np.ndarray:
        if isinstance(self._zone, Geometry):
            own = self._zone.frame.taken(points, frame)[:, : self.coordinates]
            return self._value * self._zone.contains(
                as_points(own, "points", self.coordinates, finite=False)
            )
        return self._value * (call_on_points(self._zone, points.copy(), "the Region's rule") != 0)

    def doubtful_cells(self, mesh: Triangulation) -> np.ndarray:
        exact = self._zone if isinstance(self._zone, Geometry) else None
        return super().doubtful_cells(mesh) if exact is None else exact.cells_met(mesh)


class HalfSpace:
    """The rule `normal` · x ≥ `offset`."""

    def __init__(self, normal: np.ndarray, offset: float) -> None:
        length = np.linalg.norm(normal)
        if not length:
            raise InputError("a half-space's normal must not be zero.")
        self.normal, self.offset = normal / length, offset / length

    def __call__(self, points: np.ndarray) -> np.ndarray:
        if points.shape[1] != len(self.normal):
            dims = len(self.normal), points.shape[1]
            raise InputError("the half-space is in {}D, but the mesh in {}D.".format(*dims))
        return points @ self.normal >= self.offset

    def covering(self, bounds: np.ndarray) -> Geometry | None:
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
            return Geometry(Intervals(np.sort(corners.T)), Frame())
        if len(normal) == 2:
            return Geometry(Outline(shapely.Polygon(corners)), Frame())
        return Geometry(Shell(corners, facet_corners(3)), Frame())
