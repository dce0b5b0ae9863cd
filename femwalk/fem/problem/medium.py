"""What a walk moves through, and from that its coefficients, cell by cell."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from femwalk.checks import as_positive, show
from femwalk.errors import InputError, note, warn
from femwalk.fem.expressions.base import Constant, Expression
from femwalk.fem.expressions.changing import changes, nominal, terms_of
from femwalk.fem.expressions.composite import Product
from femwalk.fem.expressions.tabulated import Interpolant
from femwalk.fem.fields.function import GridFunction
from femwalk.fem.space.quadrature import Averages, Projection, Quadrature
from femwalk.fem.space.space import CellSpace, Space
from femwalk.geometry.mesh.mesh import Mesh

# The automatic floor, as a share of the density's mass-weighted median.
FLOOR = 1e-3
# A floor that adds this many times the density's own mass is worth a warning.
SWAMPED = 3
MODELS = ("yeang-szummer", "lattice", "diffusion-map", "fick")


@dataclass(frozen=True)
class Model:
    """The equation ρᵃ ∂φ/∂t = c ∇·(ρᵇ ∇φ), whose local diffusivity is D = c ρ^(b − a).

    Give it to `Walk` as its `model`. There ρ is the `density` and c is the `rate`.

    Parameters
    ----------
    a, b : float
        The powers of the density in the capacity and in the conductivity.
    name : str
        A label. Models with the same powers are equal, whatever their names.

    Examples
    --------
    >>> rod = fw.Domain.box([0], [1]).mesh(0.1)
    >>> fw.Walk(rod, model="lattice").model == fw.Model(1, -1)
    True
    """

    a: float
    b: float
    name: str = field(default="custom", compare=False, kw_only=True)

    def __post_init__(self) -> None:
        if not all(isinstance(x, Real) and np.isfinite(float(x)) for x in (self.a, self.b)):
            raise InputError(f"a model's exponents must be finite numbers: {self.a!r}, {self.b!r}.")

    @classmethod
    def diffusion_map(cls, alpha: float = 0.0) -> "Model":
        """The limit of Coifman and Lafon's walk, which has a = b = 2 − 2 `alpha`.

        Parameters
        ----------
        alpha : float
            How much of the density's effect is taken out. At 1 the density has no effect.

        Returns
        -------
        Model

        Examples
        --------
        >>> fw.Model.diffusion_map(0.5)
        Model(a=1.0, b=1.0, name='diffusion-map')
        """
        if not isinstance(alpha, Real):
            raise InputError(f"alpha must be a number; got {alpha!r}.")
        return cls(2 - 2 * float(alpha), 2 - 2 * float(alpha), name="diffusion-map")


def as_model(model: str | Model, dim: int) -> Model:
    """The model that a name stands for in `dim` dimensions."""
    if isinstance(model, Model):
        return model
    if not isinstance(model, str) or model not in MODELS:
        raise InputError(f"unknown model {model!r}. Use {', '.join(MODELS)} or Model(a, b).")
    exponents = ((2 / dim, 0.0), (1.0, 1 - 2 / dim), (2.0, 2.0), (0.0, -2 / dim))
    return Model(*exponents[MODELS.index(model)], name=model)


class Coefficients(NamedTuple):
    """Cell averages of ρ, w and c κ, and what was chosen on the way to them.

    `forms` has the three as the space's forms take them. They are `unresolved` if they may jump
    within cells. `slopes` gives about |∇ log| of whichever input changes fastest. `pinned` is the
    medium with its estimates and its floor chosen, so that another space has the same problem. `at`
    gives ρ, w and c κ at single points.
    """

    density: np.ndarray
    capacity: np.ndarray
    conductivity: np.ndarray
    forms: list[np.ndarray]
    unresolved: bool
    settings: dict[str, Any]
    slopes: Callable[[], np.ndarray]
    pinned: "Medium"
    at: Callable[[Quadrature], list[np.ndarray]]


class Medium(ABC):
    """The source of a walk's coefficients. If they were given as such, it has no `model`."""

    name: str
    model: Model | None
    rate: float

    @abstractmethod
    def parts(self) -> list[Expression]:
        """The simple expressions that go into it."""

    def varying(self) -> dict[str, "Given"]:
        """The "capacity" and the "conductivity", if they depend on the time or on the field."""
        return {}

    @abstractmethod
    def on(self, space: Space, *, sketch: bool = False) -> Coefficients:
        """The coefficients on `space`; a `sketch` is only good enough to plan a mesh by.

        Powers are taken at quadrature points, before averaging, so that a jump stays sharp.
        """


@dataclass(frozen=True)
class DensityMedium(Medium):
    """w = ρᵃ and κ = ρᵇ."""

    name: str
    density: Expression
    model: Model
    rate: float = 1.0
    floor: float | None = None

    @classmethod
    def checked(cls, density: Expression, model: Model, rate: float, floor: Any) -> "Medium":
        """The medium of a user's arguments. The `floor` "auto" becomes None."""
        auto = isinstance(floor, str) and floor == "auto"
        least = None if auto else as_positive(floor, "floor, unless 'auto',", or_zero=True)
        return cls(model.name, density, model, as_positive(rate, "rate"), least)

    def parts(self) -> list[Expression]:
        return list(self.density.parts())

    def on(self, space: Space, *, sketch: bool = False) -> Coefficients:
        mesh, pinned = space.mesh, _pinned(self.density, space, sketch)
        bound = pinned.bind(space)
        projection = space.project(bound, "the density")
        floor, raised = self._floor(bound, projection), 0.0
        if projection.smallest < floor:
            raised = float(projection.mean(lambda x: x < floor) @ mesh.volumes / mesh.measure)
            note(f"the density is raised to {floor:.3g} on {100 * raised:.3g}% of the domain")
        a, b = self.model.a, self.model.b
        both = {power: _averaged(projection, power, floor, False) for power in {1.0, a}}
        with np.errstate(over="ignore"):  # assembly names the cause
            kappa = [self.rate * each for each in _averaged(projection, b, floor, True)]
        (rho, w, conductivity), forms = zip(both[1.0], both[a], kappa, strict=True)
        settings = {"floor": floor, "share_raised": raised, **choices_of(bound)}
        slopes = partial(projection.slopes, floor)
        medium = replace(self, density=pinned, floor=floor or self.floor)

        def at(points: Quadrature) -> list[np.ndarray]:
            density = np.maximum(points.checked(bound.at(points), "the density")[:, 0], floor)
            return [density, density**a, self.rate * density**b]

        rest = _unresolved([bound]), settings, slopes, medium, at
        return Coefficients(rho, w, conductivity, list(forms), *rest)

    def _floor(self, bound: Expression, projection: Averages) -> float:
        if self.floor is None:
            if not projection.mean().any():
                raise InputError("the density is zero throughout the domain. Do the two overlap?")
            mesh = projection.mesh
            if projection.smallest > 0 and not bound.fades_on(mesh):
                return 0.0
            floor = FLOOR * projection.typical()
            added = projection.mean(lambda x: np.maximum(floor - x, 0)) @ mesh.volumes
            if added > SWAMPED * (mass := projection.mean() @ mesh.volumes):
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

    values: Expression
    name: str
    power: float = 1.0

    @classmethod
    def in_cells(cls, mesh: Mesh, values: np.ndarray) -> "Given":
        """A coefficient that has been worked out."""
        return cls(Interpolant(GridFunction(CellSpace(mesh), values)), "coefficient")


ONE = Given(Constant(1.0), "")


@dataclass(frozen=True)
class GivenMedium(Medium):
    """w and c κ as such, with no floor. A stored walk also has its `density`; otherwise ρ is w."""

    name: str
    capacity: Given
    conductivity: Given
    density: Given | None = None
    model: Model | None = None
    rate: float = 1.0
    settings: dict[str, Any] | None = None

    def parts(self) -> list[Expression]:
        both = self.capacity.values, self.conductivity.values
        return [part for each in both for part in nominal(each).parts()]

    def varying(self) -> dict[str, Given]:
        both = {"capacity": self.capacity, "conductivity": self.conductivity}
        return {key: given for key, given in both.items() if changes(given.values)}

    def on(self, space: Space, *, sketch: bool = False) -> Coefficients:
        means, projections, settings = [], [], dict(self.settings or {})
        pinned: dict[str, Any] = {}
        bounds: list[tuple[Expression, Given]] = []
        for key in ("capacity", "conductivity", "density")[: 3 if self.density else 2]:
            given = getattr(self, key)
            pinned[key] = given._replace(values=_pinned(given.values, space, sketch))
            bounds.append((bound := nominal(pinned[key].values).bind(space), given))
            projections.append(projection := space.project(bound, f"the {given.name}"))
            if projection.smallest == 0:
                place = space.mesh.centres[projection.mean(lambda x: x == 0).argmax()]
                raise InputError(
                    f"the {given.name} is zero near {show(place)}; it must be positive. Add a "
                    "background value, or cut what nothing enters out of the domain."
                )
            means.append(_averaged(projection, given.power, 0.0, key == "conductivity"))
            settings |= choices_of(bound)

        def slopes() -> np.ndarray:
            return np.max([each.slopes(0.0) for each in projections], axis=0)

        def at(points: Quadrature) -> list[np.ndarray]:
            found = ((points.checked(each.at(points), f"the {g.name}"), g) for each, g in bounds)
            w, kappa, *density = (values[:, 0] ** given.power for values, given in found)
            return [*(density or [w]), w, kappa]

        (rho, w, kappa), forms = zip(means[2 if self.density else 0], *means[:2], strict=True)
        rest = _unresolved([each for each, _ in bounds]), settings, slopes, replace(self, **pinned)
        return Coefficients(rho, w, kappa, list(forms), *rest, at)


def diffusing(model: str, given: Given) -> GivenMedium:
    """The medium of a diffusivity, under "fick" or as ecological diffusion, ∂p/∂t = ∇²(D p)."""
    if model == "fick":
        return GivenMedium(model, ONE, given)
    term, *others = terms_of(given.values)
    if others or not term.names <= {"t"}:
        raise InputError(
            "under ecological diffusion, D can vary only as a Varying of t times a density. For "
            "more, give model='fick', or use from_coefficients."
        )
    pace = given._replace(values=Product([Constant(1.0), *term.factors])) if term.factors else ONE
    return GivenMedium(model, Given(term.fixed, given.name, -1), pace)


@dataclass(frozen=True, eq=False)
class StoredMedium(Medium):
    """ρ, w and c κ as they were worked out on a `space`: their `means`, and for `forms`."""

    name: str
    space: Space
    means: Sequence[np.ndarray]
    forms: Sequence[np.ndarray]
    model: Model | None
    rate: float
    settings: dict[str, Any]

    def parts(self) -> list[Expression]:
        return []

    def on(self, space: Space, *, sketch: bool = False) -> Coefficients:
        own = space.mesh is self.space.mesh
        if own and space.order == self.space.order > 1:
            density, capacity, conductivity = self.means
            rest: Any = False, self.settings, None, self, None
            return Coefficients(density, capacity, conductivity, list(self.forms), *rest)
        if own or self.space.order == 1:
            rho, w, kappa = (Given.in_cells(self.space.front, each) for each in self.means)
        else:
            spaces = map(self.space.weighted, self.means, self.forms)
            functions = (GridFunction(each, each.node_weight) for each in spaces)
            rho, w, kappa = (Given(Interpolant(each), "coefficient") for each in functions)
        return GivenMedium(self.name, w, kappa, rho, self.model, self.rate, self.settings).on(space)


def _unresolved(bounds: list[Expression]) -> bool:
    return any(part.unresolved for bound in bounds for part in bound.parts())


def _pinned(given: Expression, space: Space, sketch: bool) -> Expression:
    return given.mapped(lambda part: part.sketch()) if sketch else given.pinned(space)


def _averaged(found: Averages, power: float, floor: float, conducts: bool) -> list[np.ndarray]:
    """A power of the values: its mean in each cell, and as the forms take it."""

    def raised(values: np.ndarray) -> np.ndarray:
        return np.maximum(values, floor) ** power

    with np.errstate(over="ignore", under="ignore", divide="ignore"):  # assembly names the cause
        means = found.mean(raised) if power else np.ones(len(found.mesh.cells))
        return [
            means,
            means if isinstance(found, Projection) else found.coefficient(raised, conducts),
        ]


def choices_of(bound: Expression) -> dict[str, Any]:
    """What the estimates in a density chose; a list for each key, if there are several."""
    estimates = [p.settings for p in bound.parts() if isinstance(p, Interpolant) and p.settings]
    if len(estimates) == 1:
        return estimates[0]
    return {key: [each.get(key) for each in estimates] for each in estimates for key in each}
