"""Amounts at single points."""

import numpy as np
from numpy.typing import ArrayLike

from femwalk.checks import as_numbers, frozen
from femwalk.density.base import Density
from femwalk.errors import InputError
from femwalk.fem.expressions.base import Deferred, Expression
from femwalk.fem.expressions.tabulated import Releases
from femwalk.fem.space.space import PointMasses, Space
from femwalk.formats.geoframes import column_of
from femwalk.geometry.frame import plain_points


class Points(Density):
    """An amount at each point, with no spread: releases, as a start or a supply.

    Parameters
    ----------
    points : (m, D) array or GeoDataFrame
        Every point must be inside the domain.
    amounts : float, (m,) array or str
        As a supply the amounts are rates, and a negative one is a sink. With a GeoDataFrame, it may
        name one of its columns.

    Attributes
    ----------
    points, amounts : array
        As they were given, but as read-only numbers.

    Examples
    --------
    >>> walk = fw.Walk.from_coefficients(fw.Domain.box([0], [1]).mesh(0.05))
    >>> print(walk.evolve(fw.Points([[0.2], [0.7]], amounts=[1, 2]), 0.5).total.round(3))
    3.0
    """

    def __init__(self, points: ArrayLike, amounts: ArrayLike | str = 1.0) -> None:
        amounts = column_of(points, amounts)
        points, self._frame = plain_points(points, "the points")
        self.points: np.ndarray = frozen(as_numbers(points, "the points"))
        self.amounts: np.ndarray = frozen(as_numbers(amounts, "amounts"))
        if not np.isfinite(self.amounts).all():
            raise InputError("amounts must be finite.")

    @property
    def _inner(self) -> Expression:
        return Deferred(self._bind, fades=True)

    def _bind(self, space: Space) -> Expression:
        points = space.mesh.as_points(space.mesh.taken(self.points, self._frame), "the points")
        location = space.mesh.locate_inside(points, "the release")
        if (shape := self.amounts.shape) not in ((), (len(points),)):
            raise InputError(f"there are {len(points):,} points, but amounts has shape {shape}.")
        amounts = np.broadcast_to(self.amounts, len(points))
        return Releases(space, PointMasses(space.mesh, location, amounts))
