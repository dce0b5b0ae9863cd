"""Observations with measurement error."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from femwalk.checks import as_numbers, as_points, frozen
from femwalk.density.base import Density
from femwalk.density.observations import as_weights, check_width, deposit, leave_out
from femwalk.errors import InputError
from femwalk.fem.expressions.base import Deferred, Expression
from femwalk.fem.expressions.tabulated import Interpolant
from femwalk.fem.fields.function import GridFunction
from femwalk.fem.space.space import Space
from femwalk.geometry.mesh.triangulation import Triangulation

# In standard deviations: how far a Gaussian is followed over nodes, and over points of its own, …
NODE_REACH, POINT_REACH = 6.0, 4.5
# … and how near it must come to the domain to count as in it, with the share that is then inside.
NEAR, LEAST_INSIDE = 3.0, 1e-3
# Pairs of a Gaussian and a point handled at once.
PAIRS = 1 << 20
MOST_POINTS_ON_AN_AXIS = 513


class Gaussians(Density):
    """A normal distribution for each of the `(m, D)` `means`, which integrates to its weight.

    `covariances` is `(m, D, D)`, one `(D, D)` matrix, `m` variances or one variance, in the square
    of the mesh's unit (km² for longitude and latitude). What would fall outside the domain is
    given to the part inside. One that is narrower than a cell keeps its mass.
    """

    def __init__(
        self, means: ArrayLike, covariances: ArrayLike, weights: ArrayLike | None = None
    ) -> None:
        given = as_numbers(covariances, "covariances")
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
        return Deferred(self._bind, fades=True, support=np.r_[means - reach, means + reach])

    def _bind(self, space: Space) -> Expression:
        mesh = space.mesh
        check_width(self.means, mesh, "the means")
        means, chart, plain = mesh.wrapped(self.means), mesh.chart, replace(mesh, metric=None)
        # Columns: one standard deviation along each principal axis, in coordinates.
        steps = self._axes * self._deviations[:, None] / mesh.frame.scales(means)[..., None]
        tree, sizes = KDTree(chart.forward(mesh.points)), plain.at_nodes(plain.sizes)
        ends = 2 * np.concatenate([steps, -steps, 0 * steps[..., :1]], 2).swapaxes(1, 2)
        nearby = sizes[tree.query(chart.forward(means[:, None] + ends))[1]]
        wide = self._deviations[:, 0] > nearby.max(axis=1)
        load, placed = np.zeros(space.size), np.zeros(len(means), bool)
        weights = self.weights[wide]
        placed[wide] = _add_at_nodes(load, plain, tree, means[wide], steps[wide], weights)
        # A lattice need go no further than the far corner of the mesh.
        far = chart.length * (np.linalg.norm(chart.forward(means), axis=1, keepdims=True) + 0.87)
        reaches = np.minimum(POINT_REACH, far / np.maximum(self._deviations, 1e-300 * far))
        counts = _points_needed(self._deviations * reaches / nearby.min(axis=1, keepdims=True))
        for shape in np.unique(counts[~wide], axis=0):
            rows = np.flatnonzero(~wide & (counts == shape).all(axis=1))
            lattices = means[rows], steps[rows], reaches[rows], self.weights[rows]
            placed[rows] = _add_as_points(load, space, shape, *lattices)
        leave_out(np.flatnonzero(~placed), self.means, load, mesh, "Gaussians")
        return Interpolant(GridFunction(space, load / space.weights, fades=True))


def _add_at_nodes(
    load: np.ndarray,
    mesh: Triangulation,
    tree: KDTree,
    means: np.ndarray,
    steps: np.ndarray,
    weights: np.ndarray,
) -> np.ndarray:
    """Add Gaussians that the nodes resolve, and say which of them reach the mesh."""
    centres = mesh.chart.forward(means)
    radii = NODE_REACH * np.linalg.norm(steps * mesh.chart.factors[:, None], 2, axis=(1, 2))
    whitening, placed = np.linalg.inv(steps), np.zeros(len(means), bool)
    batches = np.cumsum(tree.query_ball_point(centres, radii, return_length=True)) // PAIRS
    for batch in np.unique(batches):
        rows = np.flatnonzero(batches == batch)
        found = tree.query_ball_point(centres[rows], radii[rows], return_sorted=False)
        nodes, owners = np.concatenate(found).astype(int), rows.repeat(list(map(len, found)))
        offsets = np.einsum("pij,pj->pi", whitening[owners], mesh.points[nodes] - means[owners])
        squares = np.einsum("pi,pi->p", offsets, offsets)
        placed[owners[squares < NEAR**2]] = True
        masses = np.exp(-np.minimum(squares, 1000) / 2) * mesh.node_volumes[nodes]
        masses *= (placed * weights)[owners] / np.bincount(owners, masses)[owners]
        load += np.bincount(nodes, masses, len(load))
    return placed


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
