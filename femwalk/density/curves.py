"""Observations that are curves: tracks, or the sets that an invariance makes of points."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import shapely
from numpy.typing import ArrayLike

from femwalk.checks import as_points, as_positive, frozen
from femwalk.density.bandwidth import smoothed, uniform_walk
from femwalk.density.base import Density
from femwalk.density.observations import as_weights, check_width, deposit, leave_out
from femwalk.density.open_space import in_the_open
from femwalk.errors import InputError
from femwalk.fem.expressions.base import Deferred, Expression
from femwalk.fem.expressions.tabulated import Interpolant
from femwalk.fem.fields.function import GridFunction
from femwalk.fem.space.space import Space
from femwalk.formats.geoframes import column_of, geometries, is_frame
from femwalk.geometry.cells.topology import ragged
from femwalk.geometry.frame import Frame

if TYPE_CHECKING:
    from femwalk.formats.hints import GeoDataFrame, GeoSeries

# Curves are cut into about this many points at most, beyond their own vertices.
MOST_POINTS = 2_000_000

Line: TypeAlias = ArrayLike | shapely.Geometry


class Curves(Density):
    """Polylines, each with its weight spread evenly along the part of it inside the domain.

    The spreading is by diffusion, so no mass crosses a wall, and a curve narrower than a cell keeps
    its mass.

    Parameters
    ----------
    polylines : list of (k, D) arrays or of shapely lines, one of those, or a GeoDataFrame
        The `m` curves.
    width : float
        The standard deviation across a curve, in the mesh's unit.
    weights : float, (m,) array or str, optional
        What each curve integrates to: 1 by default. It may name a column of a GeoDataFrame.

    Attributes
    ----------
    polylines : list of (k, D) arrays
    width : float
    weights : (m,) array

    Examples
    --------
    >>> track = fw.Curves([[[0.2, 0.2], [0.8, 0.5]]], width=0.1, weights=[3])
    >>> print(track.on(fw.Domain.box([0, 0], [1, 1]).mesh(0.2)).integral().round(3))
    3.0
    """

    def __init__(
        self,
        polylines: "Line | Sequence[Line] | GeoDataFrame | GeoSeries",
        width: float,
        weights: ArrayLike | None = None,
    ) -> None:
        weights, self._frame = column_of(polylines, weights), Frame.stated_by(polylines)
        self.polylines: list[np.ndarray] = _as_polylines(polylines)
        self.width: float = as_positive(width, "width")
        self.weights: np.ndarray = as_weights(weights, len(self.polylines))

    @property
    def _inner(self) -> Expression:
        points, reach = np.vstack(self.polylines), 3 * self.width
        support = np.r_[points - reach, points + reach]
        return Deferred(self._bind, fades=True, support=support, grainy=True, caller=self._called)

    def _called(self, points: np.ndarray, frame: Frame) -> np.ndarray:
        return in_the_open(
            self._bind, np.vstack(self.polylines), self._frame, self.width, points, frame
        )

    def _bind(self, space: Space) -> Expression:
        space, mesh = space.linear, space.mesh
        counts = [len(line) for line in self.polylines]
        vertices, last = mesh.taken(np.vstack(self.polylines), self._frame), np.cumsum(counts) - 1
        check_width(vertices, mesh, "the curves' points")
        owners = np.arange(len(counts)).repeat(counts)
        steps = mesh.frame.wrapped(np.diff(vertices, axis=0, append=vertices[-1:]), 0)
        steps[last] = 0
        lengths = np.linalg.norm(steps * mesh.frame.scales(vertices + steps / 2), axis=1)
        spacing = max(self.width / 3, mesh.plain_sizes.min() / 3, lengths.sum() / MOST_POINTS)
        spacing = min(spacing, max(np.median(mesh.plain_sizes), lengths.sum() / MOST_POINTS))
        lengths[last] = np.bincount(owners, lengths) == 0  # a curve of no length is a point
        parts = np.where(steps.any(axis=1), np.ceil(lengths / spacing), 1).astype(int)
        segment, rank = ragged(parts)
        points = vertices[segment] + ((rank + 0.5) / parts[segment])[:, None] * steps[segment]
        shares = (lengths / np.bincount(owners, lengths)[owners] / parts)[segment]
        load = np.zeros(space.size)
        placed = deposit(load, space, points, shares, owners[segment], self.weights)
        leave_out(np.flatnonzero(~placed), vertices[last], load, mesh, "curves")
        values = smoothed(uniform_walk(space), load, self.width**2 / 2)
        return Interpolant(GridFunction(space, values, fades=True))


def _as_polylines(given: Any) -> list[np.ndarray]:
    if isinstance(given, shapely.Geometry) or is_frame(given):
        given = geometries(given)
    try:
        lines = list(np.asarray(given) if hasattr(given, "columns") else given)
    except TypeError:
        lines = []
    if lines and not isinstance(lines[0], shapely.Geometry) and np.ndim(lines[0]) < 2:
        lines = [lines]
    for number, line in enumerate(lines):
        if isinstance(line, shapely.Geometry):
            if not isinstance(line, shapely.LineString | shapely.Point):
                raise InputError(f"curve {number} is a {line.geom_type}, and not a line.")
            line = line.coords
        lines[number] = frozen(as_points(line, f"curve {number}"))
    if not lines or not all(map(len, lines)) or len({line.shape[1] for line in lines}) > 1:
        raise InputError("polylines must be a list of (k, D) arrays of points, all with one D.")
    return lines
