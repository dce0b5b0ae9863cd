"""A density estimated from points."""

import logging

import numpy as np
from numpy.typing import ArrayLike

from femwalk.density.base import Density, FromField
from femwalk.density.smoothing import BinnedPoints, estimate
from femwalk.errors import InputError, warn
from femwalk.fem.field import Field
from femwalk.geometry.mesh import Mesh
from femwalk.geometry.points import as_numbers, as_points, as_positive, frozen, show

logger = logging.getLogger(__name__)


class Samples(Density):
    """Points `(m, D)`, spread by diffusion on the mesh, so that no mass crosses a wall.

    The density integrates to the sum of `weights`, 1 for each point by default. `bandwidth` is the
    standard deviation of the spread along each axis, in the mesh's unit; "auto" chooses it by
    cross-validation. Points outside the domain are left out with a warning, unless most are.
    """

    _fades = True

    def __init__(
        self,
        points: ArrayLike,
        weights: ArrayLike | None = None,
        *,
        bandwidth: float | str = "auto",
    ) -> None:
        self.points = frozen(as_points(points, "the samples"))
        if not len(self.points):
            raise InputError("there are no samples.")
        self.weights = as_weights(weights, len(self.points))
        if not (isinstance(bandwidth, str) and bandwidth == "auto"):
            bandwidth = as_positive(bandwidth, "bandwidth, unless 'auto',")
        self.bandwidth = bandwidth

    def _bound(self, mesh: Mesh) -> Density:
        points = self.points
        if points.shape[1] != mesh.points.shape[1]:
            raise InputError(
                f"the samples have {points.shape[1]} coordinates each, but the mesh has "
                f"{mesh.points.shape[1]}. Give one point to a row."
            )
        binned = BinnedPoints(mesh, points, self.weights)
        if len(binned.outside):
            lost = f"{len(binned.outside):,} of {len(points):,} samples are outside the domain"
            lost += f", such as {show(points[binned.outside[0]])}"
            if 2 * len(binned.outside) > len(points) or not binned.loads.any():
                hint = mesh._swap_hint(points) or " Are they in the domain's coordinates?"
                raise InputError(f"{lost}.{hint}")
            warn(f"{lost}. They are left out.")
        given = None if isinstance(self.bandwidth, str) else self.bandwidth
        values, settings = estimate(binned, given)
        if given is None:
            logger.info("bandwidth: %s", mesh._frame.length(settings["bandwidth"]))
        return FromField(Field(mesh, values), fades=True, settings=settings)


def as_weights(weights: ArrayLike | None, count: int) -> np.ndarray:
    """Checked weights for `count` observations."""
    values = np.ones(()) if weights is None else as_numbers(weights, "weights")
    if values.shape not in ((), (count,)):
        raise InputError(f"there are {count:,} observations, but weights has shape {values.shape}.")
    values = np.broadcast_to(values, count)
    good = (values >= 0) & (values < np.inf)
    if not good.all():
        raise InputError(
            "weights must be finite and not negative; "
            f"row {good.argmin()} is {values[good.argmin()]}."
        )
    if not values.any():
        raise InputError("the weights are all zero.")
    return values
