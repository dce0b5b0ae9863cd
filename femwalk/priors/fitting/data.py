"""What is fitted, values at places or a pattern of points, as the rows of a likelihood."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from femwalk.checks import show
from femwalk.density.observations import leave_out
from femwalk.errors import InputError, note, warn
from femwalk.geometry.mesh.locator import Location
from femwalk.priors.atlas import Atlas
from femwalk.priors.covariates import EFFORT, Columns, Densities, Design
from femwalk.priors.families import Family, Poisson
from femwalk.priors.ground import Ground
from femwalk.priors.posterior import Rows

# A field's range cannot be told from fewer places than this.
FEWEST_PLACES = 10
# Points that repeat a place draw the range down once they are this share of all.
REPEATED = 0.05


class Placed(NamedTuple):
    """Data on a ground: `rows` with an `offset` and their `family`.

    The log likelihood has a further `constant`. `inside` says which of the user's rows these are.
    """

    rows: Rows
    offset: np.ndarray
    family: Family
    design: Design
    densities: Densities
    inside: np.ndarray
    atlas: Atlas | None = None
    constant: float = 0.0


@dataclass(frozen=True, kw_only=True)
class Data:
    """`points`, with `densities` as covariates. Those named in `classes` are categories."""

    points: np.ndarray
    densities: Mapping[str, Any]
    classes: Sequence[str]

    def on(self, ground: Ground, most: float) -> Placed:
        """The rows on a `ground`. Their integrals take at `most` so many points."""
        raise NotImplementedError

    def check_places(self, placed: Placed, free: Sequence[str]) -> None:
        """Tell of repeated places, where they mislead the parameters that are `free`."""
        raise NotImplementedError

    def _located(self, ground: Ground, noun: str) -> tuple[np.ndarray, Location]:
        cells, nodes, weights, _ = ground.mesh.locator.locate(self.points)
        inside = cells >= 0
        leave_out(np.flatnonzero(~inside), self.points, inside, ground.mesh, noun)
        return inside, Location(cells[inside], nodes[inside], weights[inside])


@dataclass(frozen=True, kw_only=True)
class Values(Data):
    """`y` from a family of this `kind`, with covariates in `columns`. `numbers` name the rows."""

    kind: type[Family]
    y: np.ndarray
    offset: np.ndarray
    trials: np.ndarray
    numbers: np.ndarray
    columns: Columns = field(default_factory=dict)

    def on(self, ground: Ground, most: float) -> Placed:
        inside, location = self._located(ground, "rows")
        family, count = self.kind(self.y[inside], self.trials[inside]), int(inside.sum())
        family.check(self.numbers[inside])
        densities = Densities(self.densities, ground.space)
        columns = {name: each[inside] for name, each in self.columns.items()}
        columns |= densities.at(location, self.points[inside])
        design = Design.of(columns, self.classes, count)
        rows = Rows(ground, location, design.matrix(columns, count))
        return Placed(rows, self.offset[inside], family, design, densities, inside)

    def check_places(self, placed: Placed, free: Sequence[str]) -> None:
        points = self.points[placed.inside]
        places = len(np.unique(points, axis=0))
        if "range" in free and places < min(FEWEST_PLACES, len(points)):
            warn(
                f"the {len(points):,} rows repeat only {places} places, too few to tell the "
                "field's range. It is mostly its prior's."
            )
        whole = np.c_[points, placed.family.y]
        copies = len(np.unique(whole, axis=0)) == places < (1 - REPEATED) * len(points)
        if copies and "noise" in free and not self.kind.COUNTS:
            warn(
                f"{len(points) - places:,} rows repeat the place and the very value of another. "
                "Such duplicates pass for data with no noise: drop them."
            )


@dataclass(frozen=True, kw_only=True)
class Pattern(Data):
    """Points that were sought with an `effort`. The log likelihood is Σ η − ∫ effort · exp η."""

    effort: Any = None

    def on(self, ground: Ground, most: float) -> Placed:
        inside, location = self._located(ground, "points")
        given = {**self.densities, **({} if self.effort is None else {EFFORT: self.effort})}
        densities, points = Densities(given, ground.space), self.points[inside]
        atlas, seen = Atlas.of(densities, 1, most), densities.at(location, points)
        effort = atlas.columns.get(EFFORT, np.ones(atlas.space.size))
        spent = seen.pop(EFFORT, np.ones(len(points)))
        if effort.min() < 0:
            raise InputError(f"the effort is negative at {show(atlas.points[effort.argmin()], 6)}.")
        if spent.min() <= 0 or not effort.any():
            place = show(points[spent.argmin()])
            raise InputError(f"a point was seen at {place}, where the effort is zero.")
        searched = effort > 0
        columns = {name: np.r_[each, atlas.columns[name][searched]] for name, each in seen.items()}
        both = zip(location[:3], atlas.location[:3], strict=True)
        location = Location(*(np.concatenate([own, other[searched]]) for own, other in both))
        sizes = np.r_[np.zeros(len(points)), (effort * atlas.space.weights)[searched]]
        design = Design.of(columns, self.classes, len(sizes))
        rows = Rows(ground, location, design.matrix(columns, len(sizes)))
        family = Poisson(1.0 * (np.arange(len(sizes)) < len(points)), sizes)
        constant = float(np.log(spent).sum())
        return Placed(rows, 0 * sizes, family, design, densities, inside, atlas, constant)

    def check_places(self, placed: Placed, free: Sequence[str]) -> None:
        points = self.points[placed.inside]
        if repeats := len(points) - len(np.unique(points, axis=0)):
            said = f"{repeats:,} of the {len(points):,} points repeat an earlier place"
            if repeats > REPEATED * len(points):
                warn(
                    f"{said}, which passes for tight clusters and shortens the range. Drop "
                    "duplicates, or fit counts at those places with SpatialGLM('poisson')."
                )
            else:
                note(f"{said}; each counts")
