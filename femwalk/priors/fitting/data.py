"""What is fitted, values at places or a pattern of points, as the rows of a likelihood."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from femwalk.checks import percent, show
from femwalk.density.observations import leave_out
from femwalk.errors import InputError, ResolutionWarning, muted, note, warn
from femwalk.formats.tables.names import listed
from femwalk.geometry.mesh.locator import Location
from femwalk.priors.atlas import FURTHER, Atlas
from femwalk.priors.covariates import EFFORT, Columns, Densities, Design
from femwalk.priors.families import Family, Poisson
from femwalk.priors.fitting.plain import plain
from femwalk.priors.ground import Ground
from femwalk.priors.posterior import Rows

# A field's range cannot be told from fewer places than this.
FEWEST_PLACES = 10
# Points that repeat a place draw the range down once they are this share of all.
REPEATED = 0.05
# The integral of a pattern's intensity may be off by this share. It gets so many rounds for that,
# in each of which the edges with the last share of the errors are halved.
MISSED, ROUNDS, HALVED = 3e-3, 24, 0.8
# Nodes have missed what lies between them, if the rate at a point is so many times theirs.
UNSEEN = 10.0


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

    def _located(
        self, ground: Ground, noun: str, numbers: np.ndarray
    ) -> tuple[np.ndarray, Location]:
        cells, nodes, weights, _ = ground.mesh.locator.locate(self.points)
        inside = cells >= 0
        with muted() as said:
            leave_out(np.flatnonzero(~inside), self.points, inside, ground.mesh, noun)
        for remark in said:
            warn(f"{remark[:-1]}: rows {listed(list(map(str, numbers[~inside])))}.")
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
        inside, location = self._located(ground, "rows", self.numbers)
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
        """The atlas is halved where it gets the integral wrong, for the trend that has no field."""
        inside, location = self._located(ground, "points", np.arange(len(self.points)))
        given = {**self.densities, **({} if self.effort is None else {EFFORT: self.effort})}
        densities = Densities(given, ground.space)
        atlas = Atlas.of(densities, 1, most)
        for round in range(ROUNDS + 1 if given else 0):
            corners = atlas.space.mesh.locator.locate(points := self.points[inside]).nodes
            error, edges = 1.0, np.asarray(np.isin(atlas.cells.edges.ends, corners).all(axis=1))
            if np.any(atlas.columns.get(EFFORT, 1)):
                with muted():
                    placed = self._on(ground, inside, location, densities, atlas)
                    error, edges = _misses(placed, atlas, points, corners)
            if error < MISSED:
                break
            if round == ROUNDS or atlas.space.size > FURTHER * most:
                if error > 3 * MISSED:
                    warn(
                        "the covariates or the effort have finer detail than the integral of the "
                        f"intensity can follow, which may be {percent(error)} off. Smooth them, or "
                        "give a domain that holds only what was searched.",
                        ResolutionWarning,
                    )
                break
            atlas = atlas.sharpened(densities, edges)
        return self._on(ground, inside, location, densities, atlas)

    def _on(
        self,
        ground: Ground,
        inside: np.ndarray,
        location: Location,
        densities: Densities,
        atlas: Atlas,
    ) -> Placed:
        seen = densities.at(location, points := self.points[inside])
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


def _misses(
    placed: Placed, atlas: Atlas, points: np.ndarray, corners: np.ndarray
) -> tuple[float, np.ndarray]:
    """About the integral's relative error, and the edges that cause it.

    The cells of the `points` have these `corners`.
    """
    slopes = plain(placed.rows.design, placed.offset, placed.family)[0]

    def rates(columns: Columns, count: int) -> np.ndarray:
        eta = np.minimum(placed.design.matrix(columns, count) @ slopes, 300)
        return np.nan_to_num(np.exp(eta)) * columns.get(EFFORT, 1)

    def rates_at(places: np.ndarray) -> np.ndarray:
        location = placed.rows.ground.mesh.locate_inside(places, "a point of the integral")
        return rates(placed.densities.at(location, places), len(places))

    ends, own, weights = (
        atlas.cells.edges.ends,
        rates(atlas.columns, atlas.space.size),
        atlas.space.weights,
    )
    shares = (weights / np.bincount(ends.ravel()))[ends].sum(axis=1) / (own @ weights)
    errors = (rates_at(atlas.points[ends].mean(axis=1)) - own[ends].mean(axis=1)) * shares
    order = np.argsort(-np.abs(errors))
    sums, edges = np.cumsum(np.abs(errors[order])), np.zeros(len(ends), bool)
    edges[order[: np.searchsorted(sums, HALVED * sums[-1]) + 1]] = True
    unseen = rates_at(points) > UNSEEN * own[corners].max(axis=1)
    edges |= np.isin(ends, corners[unseen]).all(axis=1)
    return float(abs(errors.sum()) + np.linalg.norm(errors) + unseen.mean()), edges
