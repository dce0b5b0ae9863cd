"""The range, σ and the family's own parameters: their priors, bounds and first guesses."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, logit

from femwalk.checks import as_positive
from femwalk.errors import InputError
from femwalk.priors.families import Family, Tweedie
from femwalk.priors.ground import Ground

# By default, a range under this share of the shape has the chance `RARE`, as has a σ of over so
# many units of η, or of so many deviations of Gaussian data.
SHORT, LOUD, RARE = 0.02, 3.0, 0.05
# The range is sought up to so many times the shape's length, and within these numbers of edges.
LONGEST, FEWEST_EDGES, MOST_EDGES = 20.0, 0.5, 1000.0
# σ and the noise are sought within these shares of their first guesses.
QUIETEST, LOUDEST = 1e-4, 1e3
POWERS = (1.02, 1.98)

# A value, and the chance of lying beyond it.
Tail = tuple[float, float]


class Asked(NamedTuple):
    """What the user has fixed, and None for the rest. A prior is a `Tail`, "auto" or None."""

    range: float | None
    sigma: float | None
    noise: float | None
    power: float | None
    range_prior: Any
    sigma_prior: Any

    @classmethod
    def of(cls, options: Any, kind: type[Family]) -> "Asked":
        """The checked options of an estimator."""
        given = {name: getattr(options, name, "auto") for name in cls._fields[:4]}
        fixed = {
            name: None if _is_auto(value) else as_positive(value, f"{name}, unless 'auto',")
            for name, value in given.items()
        }
        for name, has in (("noise", kind.CALLED), ("power", kind is Tweedie)):
            if fixed[name] and not has:
                raise InputError(f"the family {kind.NAME!r} has no {name}. Leave it at 'auto'.")
        if not POWERS[0] <= (fixed["power"] or 1.5) <= POWERS[1]:
            raise InputError(
                f"power must be from {POWERS[0]} to {POWERS[1]}; got {given['power']}."
            )
        tails = {name: _as_tail(getattr(options, name), name) for name in cls._fields[4:]}
        return cls(**fixed, **tails)


def _is_auto(given: Any) -> bool:
    return isinstance(given, str) and given == "auto"


def _as_tail(given: Any, name: str) -> Any:
    if given is None or _is_auto(given):
        return given
    pair = tuple(given) if isinstance(given, tuple | list | np.ndarray) else ()
    if not (len(pair) == 2 and isinstance(pair[1], Real) and 0 < float(pair[1]) < 1):
        side = "below" if name == "range_prior" else "above"
        raise InputError(
            f"{name} is 'auto', None, or a value and the chance of lying {side} it, such as "
            f"(1.0, 0.05); got {given!r}."
        )
    return as_positive(pair[0], f"the value in {name}"), float(pair[1])


class Parameter(NamedTuple):
    """One that is sought on a scale that `value` undoes, with the log density `prior` on that."""

    first: float
    low: float
    high: float
    prior: Callable[[float], float]
    value: Callable[[Any], Any] = np.exp


@dataclass(frozen=True)
class Settings:
    """The parameters of a `family` and its field, by name: `fixed` or `free`."""

    family: Family
    fixed: dict[str, float]
    free: dict[str, Parameter]

    @classmethod
    def of(cls, asked: Asked, family: Family, ground: Ground, mean: np.ndarray) -> "Settings":
        """Those for data that scatter round a `mean` which knows no field."""
        noise, dim = family.first_noise(mean), ground.mesh.dim
        spread = float(np.std(family.y)) if family.QUADRATIC else 1.0
        sigma = 0.7
        if family.QUADRATIC:
            sigma = noise = max(noise, QUIETEST * spread) / 2**0.5
        short = (SHORT * ground.extent, RARE) if asked.range_prior == "auto" else asked.range_prior
        loud = (LOUD * spread, RARE) if asked.sigma_prior == "auto" else asked.sigma_prior
        longest = min(LONGEST * ground.extent, MOST_EDGES * ground.edge)
        lengths = np.log([ground.extent / 4, FEWEST_EDGES * ground.edge, longest])
        every = {
            "range": Parameter(lengths[0], lengths[1], lengths[2], _penalised(short, -dim / 2)),
            "sigma": _round(sigma, _penalised(loud, 1)),
        }
        if family.CALLED:  # uniform in the scatter, which keeps it off zero
            rise = bool(loud) * (1 if family.QUADRATIC else 0.5)
            every["noise"] = _round(noise, lambda x: rise * x)
        if isinstance(family, Tweedie):
            wide = np.abs(np.log(mean.mean())) / 2  # its unit changes with the power
            own = every["noise"]
            every["noise"] = own._replace(low=own.low - wide, high=own.high + wide)
            low, high = logit(np.array(POWERS) - 1)
            every["power"] = Parameter(0, low, high, lambda x: 0, lambda x: 1 + expit(x))
        fixed = {name: value for name in every if (value := getattr(asked, name))}
        return cls(family, fixed, {name: own for name, own in every.items() if name not in fixed})

    def bounds(self) -> np.ndarray:
        """The first guesses, the lower bounds and the upper ones."""
        return np.reshape([each[:3] for each in self.free.values()], (-1, 3)).T

    def values(self, place: np.ndarray) -> dict[str, float]:
        free = zip(self.free.items(), place, strict=True)
        return self.fixed | {name: float(each.value(x)) for (name, each), x in free}

    def at(self, place: np.ndarray) -> tuple[float, float, Family]:
        """The range, σ and the family."""
        values: Any = self.values(place)
        return values.pop("range"), values.pop("sigma"), replace(self.family, **values)

    def log_prior(self, place: np.ndarray) -> float:
        return sum(each.prior(x) for each, x in zip(self.free.values(), place, strict=True))


def _round(first: float, prior: Callable[[float], float]) -> Parameter:
    return Parameter(np.log(first), np.log(QUIETEST * first), np.log(LOUDEST * first), prior)


def _penalised(tail: Tail | None, power: float) -> Callable[[float], float]:
    """The prior of Fuglstad and others (2019): this `power` of the value is exponential."""
    if tail is None:
        return lambda x: 0.0
    return lambda x: power * x + np.log(tail[1]) * np.exp(min(power * (x - np.log(tail[0])), 300))
