"""From a density to the coefficients of a walk, cell by cell."""

from typing import Any, NamedTuple

import numpy as np

from femwalk.density.base import Density, FromField
from femwalk.density.projection import Projection
from femwalk.errors import InputError, note
from femwalk.fem.model import Model
from femwalk.geometry.mesh import Mesh
from femwalk.geometry.points import as_positive

# The automatic floor, as a share of the density's mass-weighted median.
FLOOR = 1e-3


class Coefficients(NamedTuple):
    """Cell averages of ρ, ρᵃ and ρᵇ, and what was chosen on the way to them.

    `bound` is the density as worked out for the mesh, and `projection` its values with no floor.
    """

    density: np.ndarray
    capacity: np.ndarray
    conductivity: np.ndarray
    settings: dict[str, Any]
    bound: Density
    projection: Projection


def as_floor(floor: float | str) -> float | None:
    """The checked floor; None stands for "auto"."""
    if isinstance(floor, str) and floor == "auto":
        return None
    return as_positive(floor, "floor, unless 'auto',", or_zero=True)


def coefficients(density: Density, mesh: Mesh, model: Model, floor: float | None) -> Coefficients:
    """Powers are taken at quadrature points, before averaging, so that a jump stays sharp."""
    bound = density._bound(mesh)
    projection = bound._project(mesh)
    if floor is None:
        if not projection.mean().any():
            raise InputError("the density is zero throughout the domain. Do the two overlap?")
        fades = any(part._fades for part in bound._parts())
        firm = bound._firm()._project(mesh) if fades else projection
        floor = 0.0 if firm.smallest > 0 else FLOOR * projection.typical()
    elif floor == 0 and projection.smallest == 0:
        raise InputError(
            "the density is zero in places, where a walker would be infinitely fast. "
            "Use floor='auto' or a positive floor."
        )
    level = floor
    raised = 0.0
    if projection.smallest < level:
        raised = float(projection.mean(lambda x: x < level) @ mesh._volumes / mesh.measure)
        note(f"the density is raised to {level:.3g} on {100 * raised:.3g}% of the domain")

    means = {0.0: np.ones(len(mesh.cells))}
    with np.errstate(over="ignore", under="ignore"):  # the operator names the cause
        for power in {1.0, model.a, model.b} - {0.0}:
            means[power] = projection.mean(lambda x, power=power: np.maximum(x, level) ** power)  # type: ignore[misc]
    settings: dict[str, Any] = {"floor": level, "share_raised": raised}
    estimates = [p.settings for p in bound._parts() if isinstance(p, FromField) and p.settings]
    for key in dict.fromkeys(key for each in estimates for key in each):
        values = [each.get(key) for each in estimates]
        settings[key] = values[0] if len(values) == 1 else values
    return Coefficients(means[1.0], means[model.a], means[model.b], settings, bound, projection)
