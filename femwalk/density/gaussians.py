"""Observations with measurement error."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from femwalk.checks import as_numbers, as_points, frozen
from femwalk.density.base import Density
from femwalk.density.observations import as_weights, check_width, deposit, leave_out
from femwalk.errors import InputError
from femwalk.fem.expressions.base import Deferred, Expression
from femwalk.fem.expressions.composite import Sum
from femwalk.fem.expressions.tabulated import Interpolant
from femwalk.fem.fields.function import GridFunction
from femwalk.fem.space.lagrange import LagrangeSpace
from femwalk.fem.space.quadrature import Quadrature
from femwalk.fem.space.space import Space
from femwalk.formats.geoframes import column_of
from femwalk.geometry.frame import Chart, Frame, plain_points

# In standard deviations: how far a Gaussian is followed over nodes, and over points of its own, …
NODE_REACH, POINT_REACH = 6.0, 4.5
# … and how near it must come to the domain to count as in it, with the share that is then inside.
NEAR, LEAST_INSIDE = 3.0, 1e-3
# Pairs of a Gaussian and a point handled at once, and the neighbouring points among them.
PAIRS, BLOCK = 1 << 20, 1024
MOST_POINTS_ON_AN_AXIS = 513
# For a sketch, nodes resolve a deviation of this share of their spacing.
SKETCHED = 0.4


class Gaussians(Density):
    """A normal distribution for each mean, which integrates to its weight.

    What would fall outside the domain is given to the part inside. One that is narrower than a cell
    keeps its mass.

    Parameters
    ----------
    means : (m, D) array or GeoDataFrame
        The centres.
    covariances : (m, D, D), (D, D) or (m,) array, float or str
        A matrix for each, one matrix, `m` variances or one variance, in the square of the mesh's
        unit (km² for longitude and latitude). It may name a column of a GeoDataFrame.
    weights : float, (m,) array or str, optional
        What each integrates to: 1 by default. It may name a column of a GeoDataFrame.

    Attributes
    ----------
    means : (m, D) array
    covariances : (m, D, D) array
    weights : (m,) array

    Examples
    --------
    >>> bump = fw.Gaussians([[0, 0]], covariances=1)
    >>> print(bump([0, 0]).round(4))  # 1 / 2π
    0.1592
    """

    def __init__(
        self, means: ArrayLike, covariances: ArrayLike, weights: ArrayLike | None = None
    ) -> None:
        given, weights = (
            as_numbers(column_of(means, covariances), "covariances"),
            column_of(means, weights),
        )
        means, self._frame = plain_points(means, "the means")
        width = len(given) if np.ndim(means) == 1 and given.shape == np.shape(means) * 2 else None
        self.means: np.ndarray = frozen(as_points(means, "the means", width))
        count, dim = self.means.shape
        if not count:
            raise InputError("there are no means.")
        if given.shape in ((), (count,)):
            given = given[..., None, None] * np.eye(dim)
        if given.shape not in ((dim, dim), (count, dim, dim)):
            raise InputError(
                f"for these means, covariances must have shape {(count, dim, dim)}, "
                f"{(dim, dim)} or {(count,)}, or be one variance; got {given.shape}."
            )
        self.covariances: np.ndarray = np.broadcast_to(given, (count, dim, dim))
        self.weights: np.ndarray = as_weights(weights, count)
        sizes = np.abs(self.covariances).max(axis=(1, 2))
        with np.errstate(invalid="ignore"):
            skew = np.abs(self.covariances - self.covariances.swapaxes(1, 2)).max(axis=(1, 2))
        good = np.isfinite(sizes) & (skew <= 1e-6 * sizes)
        variances, self._axes = np.linalg.eigh(np.where(good[:, None, None], self.covariances, 0))
        good &= variances[:, 0] >= -1e-12 * sizes
        if not good.all():
            raise InputError(
                f"covariance {good.argmin()} is not symmetric and positive semidefinite: "
                f"{self.covariances[good.argmin()].tolist()}."
            )
        self._deviations = np.sqrt(np.maximum(variances, 0))

    @property
    def _inner(self) -> Expression:
        means, reach = self.means, 3 * np.sqrt(np.einsum("mxx->mx", self.covariances))
        rough = Deferred(partial(self._bind, sketch=True), fades=True)
        return Deferred(
            self._bind,
            fades=True,
            support=np.r_[means - reach, means + reach],
            rough=rough,
            caller=self._called,
        )

    def _called(self, points: np.ndarray, frame: Frame) -> np.ndarray:
        if not self._deviations.all():
            raise InputError("a Gaussian with no spread has values only on a mesh. Use .on(mesh).")
        own, dim = Frame.of(self.means, None, self._frame.crs, None), self.means.shape[1]
        points = as_points(own.taken(points, frame), "points", dim, finite=False)
        peaks = self.weights / self._deviations.prod(axis=1) / (2 * np.pi) ** (dim / 2)
        inverse = self._axes / self._deviations[:, None] * own.scales(self.means)[..., None]
        found = []
        for part in np.array_split(points, 1 + len(points) * len(peaks) // PAIRS):
            steps = np.einsum("pmx,mxa->pma", part[:, None] - self.means, inverse)
            found.append(np.exp(-np.square(steps).sum(axis=2) / 2) @ peaks)
        return np.concatenate(found)

    def _bind(self, space: Space, sketch: bool = False) -> Expression:
        mesh = space.mesh
        check_width(self.means, mesh, "the means")
        means, chart, plain = (
            mesh.wrapped(mesh.taken(self.means, self._frame)),
            mesh.chart,
            replace(mesh, metric=None),
        )
        # Columns: one standard deviation along each principal axis, in coordinates.
        steps = self._axes * self._deviations[:, None] / mesh.frame.scales(means)[..., None]
        tree, sizes = KDTree(chart.forward(mesh.points)), plain.at_nodes(plain.sizes)
        ends = 2 * np.concatenate([steps, -steps, 0 * steps[..., :1]], 2).swapaxes(1, 2)
        nearby = sizes[tree.query(chart.forward(means[:, None] + ends))[1]]
        load, placed = np.zeros(space.size), np.zeros(len(means), bool)
        curved, space = space if isinstance(space, LagrangeSpace) else None, space.linear
        nodes = tree.data if curved is None else chart.forward(curved.quadrature.points)
        volumes = plain.node_volumes if curved is None else curved.cells.measure.ravel()
        closer = (space.size / len(nodes)) ** (1 / mesh.dim)  # than nodes, are quadrature points
        wide = self._deviations[:, 0] > (SKETCHED if sketch else closer) * nearby.max(axis=1)
        if curved is not None and mesh.metric is not None:
            volumes = volumes * curved.at_quadrature(plain.volumes / mesh.volumes)
        mixture = Mixture(chart, means[wide], steps[wide], np.ones(wide.sum()))
        mixture, placed[wide] = mixture.weighing(self.weights[wide], nodes, volumes)
        if curved is None:
            load += volumes * mixture.in_chart(nodes)
        # A lattice need go no further than the far corner of the mesh.
        far = chart.length * (np.linalg.norm(chart.forward(means), axis=1, keepdims=True) + 0.87)
        reaches = np.minimum(POINT_REACH, far / np.maximum(self._deviations, 1e-300 * far))
        counts = _points_needed(self._deviations * reaches / nearby.min(axis=1, keepdims=True))
        for shape in np.unique(counts[~wide], axis=0):
            rows = np.flatnonzero(~wide & (counts == shape).all(axis=1))
            lattices = means[rows], steps[rows], reaches[rows], self.weights[rows]
            placed[rows] = _add_as_points(load, space, shape, *lattices)
        held = self.weights * placed
        leave_out(np.flatnonzero(~placed), self.means, held, mesh, "Gaussians")
        tabulated = Interpolant(GridFunction(space, load / space.weights, fades=True))
        return tabulated if curved is None else Sum([mixture, *[tabulated] * (not wide.all())])


@dataclass(eq=False)
class Mixture(Expression):
    """Gaussians that the nodes resolve, with these `peaks`. `steps` are their deviations."""

    chart: Chart
    means: np.ndarray
    steps: np.ndarray
    peaks: np.ndarray

    fades = True

    def _terms(self, points: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Blocks of `points` in the chart, the Gaussians near each, and the values of those."""
        centres, steps = self.chart.forward(self.means), self.steps * self.chart.factors[:, None]
        radii, whitening = NODE_REACH * np.linalg.norm(steps, 2, axis=(1, 2)), np.linalg.inv(steps)
        precisions = whitening.swapaxes(1, 2) @ whitening
        order = KDTree(points, BLOCK // 2, compact_nodes=False, balanced_tree=False).indices
        for rows in np.split(order, range(BLOCK, len(order), BLOCK)) if len(centres) else ():
            own = np.ascontiguousarray(points[rows].T)
            gaps = centres - np.clip(centres, own.min(axis=1), own.max(axis=1))
            near, x = np.flatnonzero(np.vecdot(gaps, gaps) < radii**2), own - own[:, :1]
            powers = np.vstack([*(x[:, None] * x), 2 * x, np.ones(len(rows))]).T
            for some in np.split(near, range(PAIRS // BLOCK, len(near), PAIRS // BLOCK)):
                form, offsets = precisions[some], own[:, 0] - centres[some]
                slopes = np.einsum("gij,gj->gi", form, offsets)
                terms = [form.reshape(-1, len(x) ** 2).T, slopes.T, np.vecdot(slopes, offsets)]
                logs = powers @ (np.vstack(terms) / -2)
                yield rows, some, np.exp(logs.clip(-500, np.inf, out=logs), out=logs)

    def weighing(
        self, weights: np.ndarray, points: np.ndarray, volumes: np.ndarray
    ) -> tuple["Mixture", np.ndarray]:
        """With these `weights` in a mesh whose `points` have `volumes`; and which reach it."""
        totals, placed = np.zeros(len(weights)), np.zeros(len(weights), bool)
        for rows, near, values in self._terms(points):
            placed[near] |= values.max(axis=0) > np.exp(-(NEAR**2) / 2)
            totals[near] += volumes[rows] @ values
        return replace(self, peaks=weights / np.where(placed, totals, np.inf)), placed

    def in_chart(self, points: np.ndarray) -> np.ndarray:
        """The values at points of the chart."""
        total = np.zeros(len(points))
        for rows, near, values in self._terms(points):
            total[rows] += values @ self.peaks[near]
        return total

    def at(self, quadrature: Quadrature) -> np.ndarray:
        values = self.in_chart(self.chart.forward(quadrature.points))
        return values.reshape(len(quadrature.cells), -1)


def _points_needed(spans: np.ndarray) -> np.ndarray:
    """Points on an axis that reaches so many cells either way: half a cell apart, or just three."""
    wanted = np.clip(4 * spans, 8, MOST_POINTS_ON_AN_AXIS - 1)
    counts = np.where(spans < 0.45, 3, 1 + 2 ** np.ceil(np.log2(wanted)))
    for _ in range(3):  # keep the lattice of a solid within bounds
        over = (counts.prod(axis=1, keepdims=True) > PAIRS) & (counts > 9)
        counts = np.where(over, counts // 2 + 1, counts)
    return counts.astype(int)


def _add_as_points(
    load: np.ndarray,
    space: Space,
    counts: np.ndarray,
    means: np.ndarray,
    steps: np.ndarray,
    reaches: np.ndarray,
    weights: np.ndarray,
) -> np.ndarray:
    """Add Gaussians that are narrow on some axis as lattices, and say which are inside."""
    lattice = np.stack(np.meshgrid(*(np.linspace(-1, 1, n) for n in counts)), axis=-1)
    lattice = lattice.reshape(-1, len(counts))
    # Three points at 0 and ±√3, weighted 4 to 1, are the Gauss–Hermite rule.
    three = counts == 3
    reaches, falls = np.where(three, np.sqrt(3), reaches), np.where(three, np.log(4) / 3, 0.5)
    placed, batch = [], max(1, PAIRS // 4 // len(lattice))
    for start in range(0, len(means), batch):
        rows = slice(start, start + batch)
        places = lattice * reaches[rows, None]
        shares = np.exp(-np.square(places) @ falls)
        shares = (shares / shares.sum(axis=1, keepdims=True)).ravel()
        points = (means[rows, None] + places @ steps[rows].swapaxes(1, 2)).reshape(-1, len(counts))
        owners = np.arange(len(places)).repeat(len(lattice))
        placed.append(deposit(load, space, points, shares, owners, weights[rows], LEAST_INSIDE))
    return np.concatenate(placed)
