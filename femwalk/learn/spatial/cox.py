"""The intensity of a pattern of points."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, overload

import numpy as np

from femwalk.density.base import DensityLike, as_expression
from femwalk.errors import InputError, note, recording, warn
from femwalk.fem.fields.field import Field, field_of
from femwalk.fem.fitting.choice import as_budget
from femwalk.formats.geoframes import crs_of
from femwalk.formats.tables.names import listed
from femwalk.geometry.domain import Domain
from femwalk.learn.estimator import MeanAndStd
from femwalk.learn.spatial.base import SpatialEstimator
from femwalk.priors.families import Poisson
from femwalk.priors.fit import Total
from femwalk.priors.fitting.data import Pattern
from femwalk.priors.fitting.run import fitted
from femwalk.priors.fitting.settings import Asked
from femwalk.priors.ground import Where, as_where, frame_for, width_of

if TYPE_CHECKING:
    from femwalk.fem.space.zones import Zone
    from femwalk.learn.hints import Rows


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
    >>> points = np.random.default_rng(0).beta(2, 2, (100, 1))
    >>> model = fw.CoxProcess(fw.Domain.box([0], [1]), range=0.5, sigma=1).fit(points)
    >>> round(model.total().estimate)
    100
    """

    domain: Where | None = field(default=None, kw_only=False)
    effort: DensityLike | None = None

    def fit(self, points: "Rows", y: None = None) -> "CoxProcess":
        """Estimate the intensity of a pattern of points.

        Parameters
        ----------
        points : (n, D) array, data frame or GeoDataFrame of points
            Where something was seen. Points with a missing coordinate are left out, with a warning.
        y : None
            Anything else is an error. For values at points, use `SpatialGLM`.

        Returns
        -------
        CoxProcess
            This estimator, fitted.

        Examples
        --------
        >>> points = np.random.default_rng(0).beta(2, 2, (100, 1))
        >>> model = fw.CoxProcess(fw.Domain.box([0], [1]), range=0.5, sigma=1).fit(points)
        >>> model.summary_.columns.tolist()
        ['estimate', 'std', 'low', 'high']
        """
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

    @overload
    def predict(self, X: "Rows", return_std: Literal[False] = False) -> np.ndarray: ...
    @overload
    def predict(self, X: "Rows", return_std: Literal[True]) -> MeanAndStd: ...
    @overload
    def predict(self, X: "Rows", return_std: bool) -> np.ndarray | MeanAndStd: ...
    def predict(self, X: "Rows", return_std: bool = False) -> np.ndarray | MeanAndStd:
        """The intensity at any points.

        Parameters
        ----------
        X : (m, D) array, data frame or GeoDataFrame of points
            Where to predict.
        return_std : bool
            Whether to return the standard deviation too.

        Returns
        -------
        mean : (m,) array
            The posterior mean, for each unit of length, area or volume, at an effort of 1.
        std : (m,) array
            Only with `return_std`: the posterior standard deviation.

        Examples
        --------
        >>> points = np.random.default_rng(0).beta(2, 2, (100, 1))
        >>> model = fw.CoxProcess(fw.Domain.box([0], [1]), range=0.5, sigma=1).fit(points)
        >>> edge, middle = model.predict([[0.02], [0.5]])
        >>> bool(middle > 2 * edge)
        True
        """
        points = self._inner.prior.ground.mesh.as_points(X, "X", finite=False)
        return self._predicted(points, {}, return_std)

    @property
    def intensity_(self) -> Field:
        """The map of the posterior mean, which can be the density of a `Walk`."""
        return field_of(self._inner.maps()[0])

    def total(self, over: "Zone | None" = None) -> Total:
        """The integral of the intensity, with a 95% interval.

        Parameters
        ----------
        over : Domain, polygon, name of a region, or function of `(m, D)` points, optional
            A zone, as for `Field.integral`. By default it is the whole domain.

        Returns
        -------
        Total
            A named tuple of floats, `(estimate, low, high)`: the posterior mean and its 95%
            interval.

        Examples
        --------
        >>> points = np.random.default_rng(0).beta(2, 2, (100, 1))
        >>> model = fw.CoxProcess(fw.Domain.box([0], [1]), range=0.5, sigma=1).fit(points)
        >>> estimate, low, high = model.total(fw.Domain.box([0], [0.5]))
        >>> low < 50 < high
        True
        """
        return self._integral(over)


def window_of(points: np.ndarray) -> np.ndarray:
    """The box that evenly spread `points` would have come from."""
    if not (sides := np.ptp(points, axis=0)).all():
        raise InputError("the points repeat one place, or lie on a line. Give a domain.")
    return np.array([points.min(axis=0), points.max(axis=0)]) + np.outer([-1, 1], sides) / (
        len(points) - 1
    )
