"""A finished fit, and what can be asked of it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.special import gamma, gammaincinv, kv, ndtr, stdtrit

from femwalk.checks import frozen, show
from femwalk.errors import InputError, warn
from femwalk.fem.fields.function import Display, GridFunction
from femwalk.formats.tables.names import listed
from femwalk.limits import require_memory
from femwalk.priors.atlas import Atlas
from femwalk.priors.covariates import EFFORT, INTERCEPT, Columns, Densities, Design
from femwalk.priors.families import Family
from femwalk.priors.field import BLOCK, MaternField
from femwalk.priors.posterior import Posterior, Rows

# Intervals hold 95%.
Z, TAILS = 1.959964, (0.025, 0.975)
# A total's interval is from so many draws, which leave its ends uncertain by 3% of their reach.
DRAWS = 2000
FEWEST_DEGREES = 3.0


class Estimate(NamedTuple):
    estimate: float
    std: float
    low: float
    high: float


class Total(NamedTuple):
    """The posterior mean of a total, and the ends of its 95% interval."""

    estimate: float
    low: float
    high: float


@dataclass(frozen=True, eq=False)
class Fit:
    """The `posterior` under a `prior`, for a family of this `kind` with these `parameters`.

    It rests on values `seen` at `points`, or on the points alone. Its mesh is `boxed` round them if
    the user gave no shape. A pattern comes with the `known` atlas that it was integrated on.
    `doubts` are the variances of the coefficients' log deviations, which those parameters leave.
    `told` is what its summary says besides: the estimator's parameters, and the warnings.
    """

    kind: type[Family]
    prior: MaternField
    posterior: Posterior
    design: Design
    densities: Densities
    parameters: dict[str, Estimate]
    evidence: float
    points: np.ndarray
    seen: np.ndarray | None
    boxed: bool
    known: Atlas | None
    doubts: np.ndarray
    told: dict[str, Any] = field(default_factory=dict)

    @property
    def name(self) -> str:
        """That of the field that its maps show."""
        return "intensity" if self.seen is None else "mean"

    @property
    def own_columns(self) -> list[str]:
        """The covariates that are known only at rows."""
        return [
            each.name for each in self.design.covariates if each.name not in self.densities.given
        ]

    def table(self) -> dict[str, Estimate]:
        """All estimates by name. A covariate that was left out has NaN."""
        change, size = self.design.to_users, self.prior.ground.space.size
        means = change @ self.posterior.mean[size:]
        spreads = np.linalg.norm(change @ self.posterior.root, axis=1)
        # A normal whose deviation is unsure is Student's t, as in Satterthwaite's rule.
        reach = spreads * stdtrit(np.maximum(0.5 / (self.doubts + 1e-12), FEWEST_DEGREES), TAILS[1])
        rows = np.c_[means, spreads, means - reach, means + reach]
        rows[1:][~self.design.kept] = np.nan
        for row in 1 + np.flatnonzero(self.design.unbounded):
            rows[row, 2 + (means[row] > 0)] = np.copysign(np.inf, means[row])
        found = dict(
            zip([INTERCEPT, *self.design.names], map(Estimate._make, rows.tolist()), strict=True)
        )
        called = {"noise": self.kind.CALLED or ""}
        return found | {called.get(name, name): each for name, each in self.parameters.items()}

    def rows_at(self, points: np.ndarray, columns: Columns) -> tuple[np.ndarray, Rows, np.ndarray]:
        """Which `points` can be predicted; their rows; and the variance that those do not see.

        Beyond a box, the field fades from its value on the wall as the correlation does.
        """
        ground, count = self.prior.ground, len(points)
        mesh, given = ground.mesh, np.isfinite(points).all(axis=1)
        held = np.clip(points, *mesh.bounds) if self.boxed else points
        location = mesh.locator.locate(held)
        if (outside := given & (location.cells < 0)).any():
            warn(
                f"{outside.sum():,} of the {count:,} rows are outside the domain, such as "
                f"{show(points[outside.argmax()])}, and get NaN.{mesh.outside_hint(points[given])}"
            )
        if lost := [name for name in self.densities.tabulated if name != EFFORT]:
            warn(
                f"a saved fit has lost the function behind {listed(lost)}, and goes by its values "
                "at the nodes of the map. For exact values, fit again."
            )
        inside = np.flatnonzero(location.cells >= 0)
        rows = Rows(ground, location, np.empty((count, 0)))[inside]
        columns = {name: each[inside] for name, each in columns.items()}
        design = self.design.matrix(
            columns | self.densities.at(rows.location, points[inside]), len(inside)
        )
        shares = self._correlation(np.linalg.norm((points - held)[inside], axis=1))
        location = rows.location._replace(weights=rows.location.weights * shares[:, None])
        whole = np.isfinite(design).all(axis=1)
        unseen = self.prior.sigma**2 * (1 - shares**2)
        return inside[whole], Rows(ground, location, design)[whole], unseen[whole]

    def _correlation(self, distances: np.ndarray) -> np.ndarray:
        nu, far = self.prior.nu, distances > 1e-9 * self.prior.range
        x = np.sqrt(8 * nu) * np.where(far, distances / self.prior.range, 1)
        return np.where(far, 2 ** (1 - nu) / gamma(nu) * x**nu * kv(nu, x), 1)

    def predicted(self, points: np.ndarray, columns: Columns) -> np.ndarray:
        """The mean at `points`, and its standard deviation."""
        (known, rows, unseen), found = (
            self.rows_at(points, columns),
            np.full((2, len(points)), np.nan),
        )
        variances = self.posterior.variances(rows) + unseen
        found[:, known] = self.kind.moments(rows.times(self.posterior.mean), variances)
        return found

    @cached_property
    def atlas(self) -> Atlas:
        return self.known or Atlas.of(self.densities, 0)

    @cached_property
    def _mapped(self) -> tuple[Rows, np.ndarray, np.ndarray]:
        """The rows of the atlas, and the mean and the variance of their η."""
        atlas = self.atlas
        design = self.design.matrix(atlas.columns, atlas.space.size)
        rows = Rows(self.prior.ground, atlas.location, design)
        return rows, rows.times(self.posterior.mean), self.posterior.variances(rows)

    def _map(self, values: np.ndarray, name: str, axes: tuple[str, ...] = ()) -> GridFunction:
        display = Display(levelled=self.seen is not None or name == "chance")
        return GridFunction(self.atlas.space, frozen(values), name, axes, display=display)

    def maps(self, drawn: bool = False) -> tuple[GridFunction, GridFunction]:
        """The mean and its standard deviation. If they are to be `drawn`, the cells do not show."""
        rows, means, variances = self._mapped
        mean, std = self.kind.moments(
            means, variances + (self.posterior.sags(rows) if drawn else 0)
        )
        return self._map(mean.copy(), self.name), self._map(std, "std")

    def exceeding(self, level: float) -> GridFunction:
        _, means, variances = self._mapped
        return self._map(ndtr((means - self.kind.link(level)) / np.sqrt(variances)), "chance")

    def _drawn(self, rows: Rows, count: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
        """Blocks of columns of the mean at `rows`."""
        width = max(1, BLOCK // max(len(rows.design), len(self.posterior.mean)))
        for start in range(0, count, width):
            yield self.kind.mean(rows.times(self.posterior.draws(min(width, count - start), rng)))

    def _levelled(self, shares: np.ndarray) -> np.ndarray:
        """Quantiles of the number of points that a pattern's effort is expected to find.

        Given the shape of the intensity, that number has exactly this gamma distribution. So each
        draw is scaled to one from it, which takes out the excess that a normal η would give.
        """
        return gammaincinv(len(self.points), shares)

    @property
    def _searched(self) -> np.ndarray:
        return self.atlas.space.weights * self.atlas.columns.get(EFFORT, 1)

    def draws(self, count: int, rng: np.random.Generator) -> GridFunction:
        require_memory(
            16.0 * count * self.atlas.space.size, f"{count:,} draws", "Take fewer at a time."
        )
        found = np.vstack([each.T for each in self._drawn(self._mapped[0], count, rng)])
        if self.seen is None:
            found *= (self._levelled(rng.random(count)) / (found @ self._searched))[:, None]
        return self._map(found, self.name, ("draw",))

    def integral(self, weights: np.ndarray) -> Total:
        """The total of the map, with these `weights` at its nodes."""
        rows, means, variances = self._mapped
        if self.seen is not None:
            if np.isnan(means[weights > 0]).any():
                raise InputError("the zone has a category of which the data have no row.")
            return self.total(rows[weights > 0], weights[weights > 0])
        known = np.isfinite(means)
        if not known[weights > 0].all():
            raise InputError("the zone has a category in which there was no effort.")
        rng, both = np.random.default_rng(0), np.array([weights, self._searched])[:, known]
        sums, whole = np.hstack([both @ each for each in self._drawn(rows[known], DRAWS, rng)])
        sums *= self._levelled((rng.permutation(DRAWS) + 0.5) / DRAWS) / whole
        mean = both[0] @ self.kind.moments(means[known], variances[known])[0]
        return Total(float(mean), *np.quantile(sums, TAILS).tolist())

    def total(self, rows: Rows, weights: np.ndarray) -> Total:
        """The sum of the means of some `rows`, each with its weight."""
        posterior, rng = self.posterior, np.random.default_rng(0)
        mean = weights @ self.kind.moments(rows.times(posterior.mean), posterior.variances(rows))[0]
        if not self.kind.QUADRATIC:
            sums = np.hstack([weights @ each for each in self._drawn(rows, DRAWS, rng)])
            return Total(float(mean), *np.quantile(sums, TAILS).tolist())
        load = rows.gathered(weights)
        own = load[: self.prior.ground.space.size]
        spread = np.sqrt(
            own @ posterior.factor.solve(own) + np.square(load @ posterior.loose).sum()
        )
        return Total(float(mean), float(mean - Z * spread), float(mean + Z * spread))
