"""A density estimated from points."""

import copy

import numpy as np
from numpy.typing import ArrayLike

from femwalk.density.bandwidth import estimate
from femwalk.density.base import Density, FromField
from femwalk.density.folds import Folds
from femwalk.density.observations import as_weights, check_width, leave_out
from femwalk.errors import InputError, note
from femwalk.fem.field import Field
from femwalk.geometry.mesh import Mesh
from femwalk.geometry.points import as_points, as_positive, frozen


class Samples(Density):
    """Points `(m, D)`, spread by diffusion on the mesh, so that no mass crosses a wall.

    The density integrates to the sum of `weights`, 1 for each point by default. A number for
    `bandwidth` is the standard deviation of the spread along each axis, in the mesh's unit. "auto"
    chooses the spread by cross-validation and, if `adaptive`, smooths dense places less. Points
    outside the domain are left out with a warning, unless most are.
    """

    _fades = True

    def __init__(
        self,
        points: ArrayLike,
        weights: ArrayLike | None = None,
        *,
        bandwidth: float | str = "auto",
        adaptive: bool = True,
    ) -> None:
        self.points: np.ndarray = frozen(as_points(points, "the samples"))
        if not len(self.points):
            raise InputError("there are no samples.")
        self.weights: np.ndarray = as_weights(weights, len(self.points))
        if not (isinstance(bandwidth, str) and bandwidth == "auto"):
            bandwidth = as_positive(bandwidth, "bandwidth, unless 'auto',")
        self.bandwidth: float | str = bandwidth
        self.adaptive: bool = bool(adaptive)

    def _support(self) -> np.ndarray:
        return self.points

    def _sketch(self) -> Density:
        sketch = copy.copy(self)
        sketch.adaptive = False
        return sketch

    def _bound(self, mesh: Mesh) -> FromField:
        check_width(self.points, mesh, "the samples")
        folds = Folds(mesh, self.points, self.weights)
        leave_out(folds.outside, self.points, folds.loads, mesh, "samples")
        given = None if isinstance(self.bandwidth, str) else self.bandwidth
        values, settings = estimate(folds, given, self.adaptive)
        if given is None:
            where = " where the density is typical" * (settings["pilot_bandwidth"] is not None)
            note(f"bandwidth: {mesh._frame.length(settings['bandwidth'])}{where}")
        return FromField(Field(mesh, values), fades=True, settings=settings)
