"""The intensity of a pattern of points."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from femwalk.density.base import as_expression
from femwalk.errors import InputError, note, recording, warn
from femwalk.fem.fields.field import Field, field_of
from femwalk.fem.fitting.choice import as_budget
from femwalk.formats.geoframes import crs_of
from femwalk.formats.tables.names import listed
from femwalk.geometry.domain import Domain
from femwalk.learn.spatial.base import SpatialEstimator
from femwalk.priors.families import Poisson
from femwalk.priors.fit import Total
from femwalk.priors.fitting.data import Pattern
from femwalk.priors.fitting.run import fitted
from femwalk.priors.fitting.settings import Asked
from femwalk.priors.ground import as_where, frame_for, width_of


@dataclass(eq=False, repr=False, kw_only=True)
class CoxProcess(SpatialEstimator):
    """A log-Gaussian Cox process:  log(intensity) = intercept + covariates + a Matérn field.

    Points are seen at the rate effort × intensity, for each unit of length, area or volume.

    Parameters
    ----------
    domain : Domain, Mesh or Walk, optional
        Where points were looked for. By default it is the box that holds them.
    effort : anything that a density can be, optional
        Such as the chance of seeing what is there, or the days that were spent. By default it is 1.
    (shared parameters)

    Attributes
    ----------
    (shared attributes)

    Examples
    --------
    >>> points = np.random.default_rng(0).beta(2, 2, (300, 2))
    >>> model = fw.CoxProcess(fw.Domain.box([0, 0], [1, 1])).fit(points)
    >>> round(model.total().estimate)
    300
    """

    domain: Any = field(default=None, kw_only=False)
    effort: Any = None

    def fit(self, points: ArrayLike, y: None = None) -> "CoxProcess":
        """Learn from `(m, D)` points. Those with a gap are left out, with a warning."""
        self._forget()
        if y is not None:
            raise InputError("a pattern has points alone. For values at them, use SpatialGLM.")
        asked = Asked.of(self, Poisson)
        where = None if self.domain is None else as_where(self.domain, "domain")
        if self.effort is not None:
            as_expression(self.effort)
        with recording() as warnings:
            given = frame_for(where, points).points(points, "points", width_of(where), finite=False)
            if len(lost := np.flatnonzero(~np.isfinite(given).all(axis=1))):
                warn(
                    f"{len(lost):,} of the {len(given):,} points have a missing coordinate. They "
                    f"are left out: rows {listed(list(map(str, lost)))}."
                )
            if not len(given := np.delete(given, lost, axis=0)):
                raise InputError("there are no points, so there is no intensity to estimate.")
            data = Pattern(points=given, effort=self.effort, **self._named([]))
            if where is None:
                note(
                    "with no domain, the points are taken to have been looked for in their own box"
                )
            if where is None and (crs := crs_of(points)):
                where = Domain.box(*window_of(given), crs=crs)
            fit = fitted(data, where or window_of(given), asked, as_budget(self.max_nodes))
        return self._take(fit, warnings)

    def predict(self, X: ArrayLike, return_std: bool = False) -> Any:
        """The intensity's posterior mean at `(m, D)` points; with `return_std`, its deviation."""
        points = self._inner.prior.ground.mesh.as_points(X, "X", finite=False)
        return self._predicted(points, {}, return_std)

    @property
    def intensity_(self) -> Field:
        """The map of the posterior mean, which can be the density of a `Walk`."""
        return field_of(self._inner.maps()[0])

    def total(self, over: Any = None) -> Total:
        """The integral of the intensity, as `(estimate, low, high)` with a 95% interval.

        `over` is a zone as for `Field.integral`, by default all.
        """
        return self._integral(over)


def window_of(points: np.ndarray) -> np.ndarray:
    """The box that evenly spread `points` would have come from."""
    if not (sides := np.ptp(points, axis=0)).all():
        raise InputError("the points repeat one place, or lie on a line. Give a domain.")
    return np.array([points.min(axis=0), points.max(axis=0)]) + np.outer([-1, 1], sides) / (
        len(points) - 1
    )
