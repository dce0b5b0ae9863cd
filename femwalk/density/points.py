"""Amounts at single points."""

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from femwalk.checks import as_numbers, as_points, frozen
from femwalk.density.base import Density, FromField
from femwalk.errors import InputError
from femwalk.fem.field import Field
from femwalk.geometry.mesh.mesh import Mesh


class Points(Density):
    """An amount at each of `(m, D)` points, with no spread: releases, as a start or a supply.

    As a supply the amounts are rates, and a negative one is a sink. Every point must be inside.
    """

    _fades = True

    def __init__(self, points: ArrayLike, amounts: ArrayLike = 1.0) -> None:
        self.points: np.ndarray = frozen(as_numbers(points, "the points"))
        self.amounts: np.ndarray = frozen(as_numbers(amounts, "amounts"))
        if not np.isfinite(self.amounts).all():
            raise InputError("amounts must be finite.")

    def _located(self, mesh: Mesh) -> tuple[np.ndarray, sp.csr_array]:
        """The points as rows, and the load of a unit amount at each."""
        points = as_points(self.points, "the points", mesh.points.shape[1])
        return points, mesh._locate_inside(points, "the release").matrix(len(mesh.points))

    def _bound(self, mesh: Mesh) -> Density:
        points, loads = self._located(mesh)
        if self.amounts.shape not in ((), (len(points),)):
            raise InputError(
                f"there are {len(points):,} points, but amounts has shape {self.amounts.shape}."
            )
        load = np.broadcast_to(self.amounts, len(points)) @ loads
        return FromField(Field(mesh, load / mesh._node_volumes), fades=True)
