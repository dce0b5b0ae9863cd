"""What a walk moves through, and from that its coefficients, cell by cell."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from femwalk.checks import as_positive, show
from femwalk.density.base import Density, FromField
from femwalk.errors import InputError, note, warn
from femwalk.fem.model import Model
from femwalk.fem.projection import Projection
from femwalk.geometry.mesh.mesh import Mesh

# The automatic floor, as a share of the density's mass-weighted median.
FLOOR = 1e-3
# A floor that adds this many times the density's own mass is worth a warning.
SWAMPED = 3


class Coefficients(NamedTuple):
    """Cell averages of ρ, w and c κ, and what was chosen on the way to them.

    `slopes` gives about |∇ log| of whichever input changes fastest. `settled` is the medium with
    all choices made, for use on a refinement of the mesh.
    """

    density: np.ndarray
    capacity: np.ndarray
    conductivity: np.ndarray
    settings: dict[str, Any]
    slopes: Callable[[], np.ndarray]
    settled: "Medium"


class Medium(ABC):
    """The source of a walk's coefficients."""

    @abstractmethod
    def parts(self) -> list[Density]:
        """The simple densities that go into it."""

    @abstractmethod
    def on(self, mesh: Mesh, *, sketch: bool = False) -> Coefficients:
        """The coefficients on `mesh`; a `sketch` is only good enough to plan a mesh by.

        Powers are taken at quadrature points, before averaging, so that a jump stays sharp.
        """


def as_floor(floor: float | str) -> float | None:
    """The checked floor; None stands for "auto"."""
    if isinstance(floor, str) and floor == "auto":
        return None
    return as_positive(floor, "floor, unless 'auto',", or_zero=True)


@dataclass(frozen=True)
class DensityMedium(Medium):
    """w = ρᵃ and κ = ρᵇ."""

    density: Density
    model: Model
    rate: float = 1.0
    floor: float | None = None

    def parts(self) -> list[Density]:
        return list(self.density._parts())

    def on(self, mesh: Mesh, *, sketch: bool = False) -> Coefficients:
        bound = (self.density._sketch() if sketch else self.density)._bound(mesh)
        projection = bound._project(mesh)
        floor, raised = self._floor(bound, projection), 0.0
        if projection.smallest < floor:
            raised = float(projection.mean(lambda x: x < floor) @ mesh._volumes / mesh.measure)
            note(f"the density is raised to {floor:.3g} on {100 * raised:.3g}% of the domain")
        a, b = self.model.a, self.model.b
        means = {power: _power_mean(projection, power, floor) for power in {1.0, a, b}}
        with np.errstate(over="ignore"):  # the operator names the cause
            conductivity = self.rate * means[b]
        settings = {"floor": floor, "share_raised": raised, **_choices(bound)}
        settled = replace(self, density=bound, floor=floor or None)
        return Coefficients(
            means[1.0], means[a], conductivity, settings, partial(projection.slopes, floor), settled
        )

    def _floor(self, bound: Density, projection: Projection) -> float:
        if self.floor is None:
            if not projection.mean().any():
                raise InputError("the density is zero throughout the domain. Do the two overlap?")
            mesh = projection.mesh
            if projection.smallest > 0 and not bound._fades_on(mesh):
                return 0.0
            floor = FLOOR * projection.typical()
            added = projection.mean(lambda x: np.maximum(floor - x, 0)) @ mesh._volumes
            if added > SWAMPED * (mass := projection.mean() @ mesh._volumes):
                warn(
                    f"the density is so concentrated that the automatic floor, {floor:.3g}, adds "
                    f"{added / mass:.3g} times its mass, and hides all that is lower. Give floor=."
                )
            return floor
        if self.floor == 0 and projection.smallest == 0:
            raise InputError(
                "the density is zero in places, where a walker would be infinitely fast. "
                "Use floor='auto' or a positive floor."
            )
        return self.floor


class Given(NamedTuple):
    """A coefficient that is a user's `values`, called `name`, to a `power`."""

    values: Density
    name: str
    power: float = 1.0


@dataclass(frozen=True)
class GivenMedium(Medium):
    """w and κ in physical units, with no floor. ρ is taken as w."""

    capacity: Given
    conductivity: Given

    def parts(self) -> list[Density]:
        return [*self.capacity.values._parts(), *self.conductivity.values._parts()]

    def on(self, mesh: Mesh, *, sketch: bool = False) -> Coefficients:
        means, settled, projections = [], [], []
        settings: dict[str, Any] = {}
        for given in (self.capacity, self.conductivity):
            bound = (given.values._sketch() if sketch else given.values)._bound(mesh)
            projection = bound._project(mesh, f"the {given.name}")
            if projection.smallest == 0:
                place = mesh._centres[projection.mean(lambda x: x == 0).argmax()]
                raise InputError(
                    f"the {given.name} is zero near {show(place)}; it must be positive. Add a "
                    "background value, or cut what nothing enters out of the domain."
                )
            means.append(_power_mean(projection, given.power, 0.0))
            settled.append(given._replace(values=bound))
            projections.append(projection)
            settings |= _choices(bound)
        return Coefficients(
            means[0],
            means[0],
            means[1],
            settings,
            lambda: np.maximum(*(each.slopes(0.0) for each in projections)),
            GivenMedium(*settled),
        )


def _power_mean(projection: Projection, power: float, floor: float) -> np.ndarray:
    if power == 0:
        return np.ones(len(projection.mesh.cells))
    with np.errstate(over="ignore", under="ignore"):  # the operator names the cause
        return projection.mean(lambda x: np.maximum(x, floor) ** power)


def _choices(bound: Density) -> dict[str, Any]:
    """What the estimates in a density chose; a list for each key, if there are several."""
    estimates = [p.settings for p in bound._parts() if isinstance(p, FromField) and p.settings]
    if len(estimates) == 1:
        return estimates[0]
    return {key: [each.get(key) for each in estimates] for each in estimates for key in each}
