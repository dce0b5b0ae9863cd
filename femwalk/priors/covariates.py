"""Covariates: their values at points, and the columns of the design that they give."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from femwalk.checks import show
from femwalk.density.base import as_expression
from femwalk.errors import InputError, warn
from femwalk.fem.expressions.base import Expression
from femwalk.fem.space.quadrature import Quadrature
from femwalk.fem.space.space import Space
from femwalk.formats.tables.frames import Classes
from femwalk.formats.tables.names import listed
from femwalk.formats.tables.numbers import is_number
from femwalk.geometry.mesh.locator import Location

# By name, a value for each row: numbers with NaN, or else `Classes`.
Columns = dict[str, Any]

# The effort of a pattern goes with its densities, by this name.
INTERCEPT, EFFORT = "intercept", "the effort"
RESERVED = (INTERCEPT, EFFORT, "range", "sigma", "noise", "dispersion", "power")
# More levels than this are surely no classes, but numbers or the names of rows.
MOST_LEVELS = 300
# More than this, all of them numbers, may have been meant as numbers.
FEW_LEVELS = 20
# A column that the earlier ones explain but for this share of its spread is one too many.
COLLINEAR = 1e-5


@dataclass(frozen=True, eq=False)
class Densities:
    """Covariates that are `given` everywhere, by name, on the `space` of a fit.

    Those that are `tabulated` were functions, of which a result folder has kept only some values.
    """

    given: Mapping[str, Any]
    space: Space
    tabulated: tuple[str, ...] = ()

    def __reduce__(self) -> tuple[Any, ...]:
        return Densities, (self.given, self.space, self.tabulated)

    @cached_property
    def bound(self) -> dict[str, Expression]:
        return {name: as_expression(each).bind(self.space) for name, each in self.given.items()}

    def at(self, location: Location, points: np.ndarray) -> Columns:
        """Their values at `points`, which have this `location` inside the mesh."""
        rule, found = location.weights[:, None], {}
        where = Quadrature(self.space.mesh, location.cells, rule, True, exact=points)
        for name, bound in self.bound.items():
            found[name] = values = bound.at(where)[:, 0] if len(points) else np.empty(0)
            if (bad := ~np.isfinite(values)).any():
                raise InputError(f"{name} is not finite at {show(points[bad.argmax()])}.")
        return found


class Covariate(NamedTuple):
    """One with `levels` has a column for each but the first."""

    name: str
    levels: list[str] | None = None

    @classmethod
    def of(cls, name: str, values: Any, classes: bool) -> "Covariate":
        if isinstance(values, np.ndarray) and not classes:
            return cls(name)
        own = Classes.of(values)
        levels = [own.labels[each] for each in np.unique(own.codes)]
        if len(levels) > MOST_LEVELS:
            raise InputError(
                f"the covariate {name!r} has {len(levels):,} categories, such as {levels[0]!r}, "
                f"and the limit is {MOST_LEVELS}. Should it be numbers?"
            )
        if not classes and len(levels) > FEW_LEVELS and all(map(is_number, levels)):
            warn(
                f"the covariate {name!r} is numbers as text or categories, and so gets "
                f"{len(levels)} classes. Convert it, or else name it in categories."
            )
        return cls(name, levels)

    @property
    def names(self) -> list[str]:
        return (
            [self.name] if self.levels is None else [f"{self.name}[{x}]" for x in self.levels[1:]]
        )

    def columns(self, values: Any) -> np.ndarray:
        """A category that the fit has not met gives NaN, with a warning."""
        if self.levels is None:
            if not isinstance(values, np.ndarray):
                raise InputError(
                    f"the covariate {self.name!r} was numbers in the fit, but is text."
                )
            return values[:, None]
        own, known = Classes.of(values), {x: n for n, x in enumerate(self.levels)}
        codes, labels = own.codes, own.labels
        numbers = np.array([*(known.get(label, -1) for label in labels), -1])[codes]
        if strangers := [labels[each] for each in np.unique(codes[(numbers < 0) & (codes >= 0)])]:
            warn(
                f"the data have no row in which {self.name} is {listed(strangers)}, so there is no "
                "prediction where it is."
            )
        found = numbers[:, None] == np.arange(1, len(self.levels))
        return np.where(numbers[:, None] < 0, np.nan, found)


@dataclass(frozen=True, eq=False)
class Design:
    """The intercept, and the `kept` columns of `covariates`, less `centres` and over `scales`.

    The data put no bound on the effects of those that are `unbounded`.
    """

    covariates: list[Covariate]
    centres: np.ndarray
    scales: np.ndarray
    kept: np.ndarray
    unbounded: np.ndarray

    @classmethod
    def of(cls, columns: Columns, classes: Sequence[str], count: int) -> "Design":
        """That for so many rows, with a warning of the columns that are left out."""
        covariates = [Covariate.of(name, each, name in classes) for name, each in columns.items()]
        for each in covariates:
            if each.levels is not None and len(each.levels) < 2:
                warn(f"the covariate {each.name!r} is constant, and so is left out.")
        raw = np.hstack([np.empty((count, 0)), *(c.columns(columns[c.name]) for c in covariates)])
        centres, spans = raw.mean(axis=0), np.ptp(raw, axis=0)
        varied = spans > 1e-12 * np.abs(centres)
        design = cls(covariates, centres, np.where(varied, spans, 1), varied, np.zeros_like(varied))
        return replace(
            design, kept=_independent((raw - centres) / design.scales * varied, design.names)
        )

    @property
    def names(self) -> list[str]:
        """Those of all the columns, kept or not."""
        return [name for each in self.covariates for name in each.names]

    def matrix(self, columns: Columns, count: int) -> np.ndarray:
        """X for so many rows. A covariate that is not among `columns` is at its mean."""
        parts, start = [np.ones((count, 1))], 0
        for each in self.covariates:
            own = slice(start, start := start + len(each.names))
            raw = each.columns(columns[each.name]) if each.name in columns else self.centres[own]
            scaled = (raw - self.centres[own]) / self.scales[own]
            parts.append(np.broadcast_to(scaled, (count, len(each.names)))[:, self.kept[own]])
        return np.hstack(parts)

    @property
    def to_users(self) -> np.ndarray:
        """What turns β into the intercept and all the slopes, in the user's units."""
        slopes = np.diag(1 / self.scales)[:, self.kept]
        return np.block(
            [[np.ones((1, 1)), -self.centres[None] @ slopes], [np.zeros((len(slopes), 1)), slopes]]
        )


def _independent(columns: np.ndarray, names: list[str]) -> np.ndarray:
    """Which of some centred `columns` add something to those before them."""
    root, kept = np.asarray(np.linalg.qr(columns, mode="r")), np.zeros(len(names), bool)
    for number, (name, own) in enumerate(zip(names, root.T, strict=True)):
        shares = np.linalg.lstsq(root[:, kept], own)[0]
        kept_now = np.linalg.norm(own - root[:, kept] @ shares) > COLLINEAR * np.linalg.norm(own)
        if not own.any():
            warn(
                f"the covariate {name!r} is constant, so collinear with the intercept. It is "
                "left out."
            )
        elif not kept_now:
            others = np.array(names)[kept][np.abs(shares) > 100 * COLLINEAR].tolist()
            warn(
                f"the covariate {name!r} is collinear with {listed(others)}, so their effects "
                "cannot be told apart. It is left out."
            )
        kept[number] = kept_now
    return kept


def check_names(names: Sequence[str]) -> None:
    """Refuse names that the table of estimates could not tell apart."""
    for number, name in enumerate(names):
        if name in RESERVED or name in names[:number]:
            raise InputError(
                f"the table of estimates has a row {name!r} already. Rename the covariate."
            )
