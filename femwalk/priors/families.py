"""How data scatter round their mean. Each family has its log likelihood in η, the link of that."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy.special import expit, gammaln, logit, logsumexp, roots_hermitenorm

from femwalk.errors import InputError, warn

# The points at which an uncertain η is averaged over.
HERMITE_POINTS = 21
# Tweedie's series is summed over so many terms on each side of its largest, so many to a deviation.
SERIES_TERMS, PER_DEVIATION = 18, 1.2


class Terms(NamedTuple):
    """For each row: the part of the log likelihood that has η, its slope, and minus its bend."""

    logs: np.ndarray
    scores: np.ndarray
    weights: np.ndarray


def hermite() -> Iterator[tuple[float, float]]:
    """The points of a standard normal, with their shares."""
    points, weights = roots_hermitenorm(HERMITE_POINTS)
    return zip(points, weights / weights.sum(), strict=True)


@dataclass(frozen=True, eq=False)
class Family:
    """Values `y` with a log link. Each stands for so many trials, or so much of a shape: `sizes`.

    `noise` is the family's own parameter of scatter, which is `CALLED` so if it has one.
    """

    y: np.ndarray
    sizes: Any = 1.0
    noise: float = 1.0
    power: float = 1.5

    NAME: ClassVar[str]
    CALLED: ClassVar[str | None] = None
    # Whether the link is the logarithm, `y` are counts, and the log likelihood is a parabola.
    LOG: ClassVar[bool] = True
    COUNTS: ClassVar[bool] = False
    QUADRATIC: ClassVar[bool] = False

    def terms(self, eta: np.ndarray) -> Terms:
        raise NotImplementedError

    def constant(self) -> float:
        """The rest of the log likelihood."""
        raise NotImplementedError

    def first_noise(self, mean: np.ndarray) -> float:
        """The `noise` that would explain all the scatter round a `mean`."""
        return 1.0

    def expected(self, eta: np.ndarray, deviations: np.ndarray) -> Terms:
        """The mean of the terms, for a normal η."""
        sums: Any = 0
        for point, share in hermite():
            sums += share * np.array(self.terms(eta + point * deviations))
        return Terms(*sums)

    def open_ways(self) -> np.ndarray:
        """For each row, −1 or 1 if it fits ever better as η falls or rises, and otherwise 0."""
        return -1.0 * (self.y == 0) + (np.asarray(self.sizes) == 0)

    def level(self, offset: np.ndarray) -> float:
        """About the intercept that fits with nothing else."""
        sizes = np.broadcast_to(self.sizes, len(self.y))
        return float(np.log(self.y.sum()) - logsumexp(offset, b=sizes))

    @staticmethod
    def link(mean: Any) -> Any:
        with np.errstate(divide="ignore"):
            return np.log(np.maximum(mean, 0))

    @staticmethod
    def mean(eta: np.ndarray) -> np.ndarray:
        return np.exp(eta)

    @classmethod
    def moments(cls, eta: np.ndarray, variances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean of the mean, and its standard deviation, for a normal η."""
        with np.errstate(over="ignore"):
            spread = np.exp(eta + variances) * np.sqrt(-np.expm1(-variances))
            return np.exp(eta + variances / 2), spread

    def check(self, rows: np.ndarray) -> None:
        """Refuse values that cannot come from it. `rows` are the user's numbers for them."""
        self._refuse(self.y < 0, rows, "takes no negative values")
        if not self.y.any():
            raise InputError(
                "all the values are zero, so there is no level to estimate: their mean's logarithm "
                "would be minus infinity."
            )
        if self.COUNTS and (broken := np.abs(self.y - self.y.round()) > 1e-6).any():
            warn(
                f"the family {self.NAME!r} is for counts, but row {rows[broken.argmax()]} is "
                f"{self.y[broken.argmax()]:g}, so its intervals may be wrong. For rates, give "
                "counts with their exposure or trials; for amounts, use 'tweedie'."
            )

    def _refuse(self, bad: np.ndarray, rows: np.ndarray, why: str, cure: str = "") -> None:
        if bad.any():
            place = f"row {rows[bad.argmax()]} is {self.y[bad.argmax()]:g}"
            raise InputError(f"the family {self.NAME!r} {why}, but {place}.{cure}")


class Gaussian(Family):
    """The variance is noise², and the link is none."""

    NAME, CALLED, LOG, QUADRATIC = "gaussian", "noise", False, True

    def terms(self, eta: np.ndarray) -> Terms:
        misses, weight = self.y - eta, self.noise**-2
        return Terms(-weight / 2 * misses**2, weight * misses, np.full(len(eta), weight))

    def constant(self) -> float:
        return -len(self.y) * float(np.log(2 * np.pi * self.noise**2)) / 2

    def first_noise(self, mean: np.ndarray) -> float:
        return float(np.std(self.y - mean))

    def level(self, offset: np.ndarray) -> float:
        return float(np.mean(self.y - offset))

    @staticmethod
    def link(mean: Any) -> Any:
        return mean

    @staticmethod
    def mean(eta: np.ndarray) -> np.ndarray:
        return eta

    @classmethod
    def moments(cls, eta: np.ndarray, variances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return eta, np.sqrt(variances)

    def check(self, rows: np.ndarray) -> None:
        if not np.ptp(self.y):
            same = "zero" if self.y[0] == 0 else f"the same, {self.y[0]:g}"
            raise InputError(f"all the values are {same}, so there is no variation to explain.")


class Poisson(Family):
    """The variance is the mean μ."""

    NAME, COUNTS = "poisson", True

    def terms(self, eta: np.ndarray) -> Terms:
        means = self.sizes * np.exp(eta)
        return Terms(self.y * eta - means, self.y - means, means)

    def expected(self, eta: np.ndarray, deviations: np.ndarray) -> Terms:
        means = self.sizes * np.exp(eta + deviations**2 / 2)
        return Terms(self.y * eta - means, self.y - means, means)

    def constant(self) -> float:
        return -float(gammaln(self.y + 1).sum())


class NegativeBinomial(Family):
    """The variance is μ + noise · μ²."""

    NAME, CALLED, COUNTS = "negative-binomial", "dispersion", True

    def terms(self, eta: np.ndarray) -> Terms:
        odds, both = eta + np.log(self.noise), self.y + 1 / self.noise
        share = expit(odds)
        logs = self.y * odds - both * np.logaddexp(0, odds)
        return Terms(logs, self.y - both * share, both * share * expit(-odds))

    def constant(self) -> float:
        size = 1 / self.noise
        return float((gammaln(self.y + size) - gammaln(size) - gammaln(self.y + 1)).sum())

    def first_noise(self, mean: np.ndarray) -> float:
        return float(np.clip(((self.y - mean) ** 2 - mean).sum() / (mean @ mean), 0.05, 2))


class Binomial(Family):
    """Successes among `sizes` trials, with a logit link."""

    NAME, LOG, COUNTS = "binomial", False, True

    def terms(self, eta: np.ndarray) -> Terms:
        means = self.sizes * expit(eta)
        logs = self.y * eta - self.sizes * np.logaddexp(0, eta)
        return Terms(logs, self.y - means, means * expit(-eta))

    def constant(self) -> float:
        failures = self.sizes - self.y
        return float((gammaln(self.sizes + 1) - gammaln(self.y + 1) - gammaln(failures + 1)).sum())

    def open_ways(self) -> np.ndarray:
        return 1.0 * (self.y == self.sizes) - (self.y == 0)

    def level(self, offset: np.ndarray) -> float:
        return float(logit(self.y.mean() / np.mean(self.sizes)) - offset.mean())

    @staticmethod
    def link(mean: Any) -> Any:
        return logit(np.clip(mean, 0, 1))

    @staticmethod
    def mean(eta: np.ndarray) -> np.ndarray:
        return expit(eta)

    @classmethod
    def moments(cls, eta: np.ndarray, variances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        middle, first, second = expit(eta), 0 * eta, 0 * eta
        for point, share in hermite():
            change = expit(eta + point * np.sqrt(variances)) - middle
            first, second = first + share * change, second + share * change**2
        return middle + first, np.sqrt(np.maximum(second - first**2, 0))

    def check(self, rows: np.ndarray) -> None:
        cure = " Give each row's number of trials."
        self._refuse(self.y > self.sizes, rows, "has no more successes than trials", cure)
        super().check(rows)
        if (self.y == self.sizes).all():
            raise InputError("all the trials are successes, so there is no level to estimate.")


class Gamma(Family):
    """The variance is noise · μ²."""

    NAME, CALLED = "gamma", "dispersion"

    def terms(self, eta: np.ndarray) -> Terms:
        ratios = self.y * np.exp(-eta)
        return Terms(*np.array([-ratios - eta, ratios - 1, ratios]) / self.noise)

    def constant(self) -> float:
        shape = 1 / self.noise
        return float((shape * np.log(shape * self.y) - np.log(self.y) - gammaln(shape)).sum())

    def first_noise(self, mean: np.ndarray) -> float:
        return float(np.clip(np.var(self.y / mean), 1e-4, 2))

    def check(self, rows: np.ndarray) -> None:
        self._refuse(self.y <= 0, rows, "takes positive values", " With zeros, use 'tweedie'.")


class Tweedie(Family):
    """A Poisson number of gamma amounts. The variance is noise · μ^power."""

    NAME, CALLED = "tweedie", "dispersion"

    def terms(self, eta: np.ndarray) -> Terms:
        low, high = self.power - 1, 2 - self.power
        seen, due = self.y * np.exp(-low * eta) / self.noise, np.exp(high * eta) / self.noise
        return Terms(-seen / low - due / high, seen - due, low * seen + high * due)

    def constant(self) -> float:
        """The series of Dunn and Smyth (2005). Of a wide bell, a few terms stand for all."""
        y, low, high = self.y[self.y > 0, None], self.power - 1, 2 - self.power
        shape, middle = high / low, y**high / (self.noise * high)
        stride = np.maximum(np.floor(np.sqrt(middle * low) / PER_DEVIATION), 1)
        first = np.maximum(middle.round() - SERIES_TERMS * stride, 1)
        j = first + stride * np.arange(2 * SERIES_TERMS + 1)
        rate = shape * np.log(y / (low * self.noise)) - np.log(high * self.noise)
        logs = j * rate - gammaln(j + 1) - gammaln(shape * j)
        return float((logsumexp(logs, axis=1) + np.log(stride / y)[:, 0]).sum())

    def first_noise(self, mean: np.ndarray) -> float:
        """From the deviance, which a few huge catches sway less than they do squares."""
        y, low, high = self.y, self.power - 1, 2 - self.power
        halves = y * mean**-low / low + mean**high / high - y**high / (low * high)
        return max(2 * float(halves.mean()), 1e-6 * float(mean.mean()) ** high)


FAMILIES: dict[str, type[Family]] = {
    each.NAME: each for each in (Gaussian, Poisson, NegativeBinomial, Binomial, Gamma, Tweedie)
}


def as_family(name: Any) -> type[Family]:
    key = name.lower().replace("_", "-").replace(" ", "-") if isinstance(name, str) else None
    if key not in FAMILIES:
        raise InputError(f"unknown family {name!r}. Use one of: {', '.join(FAMILIES)}.")
    return FAMILIES[str(key)]
