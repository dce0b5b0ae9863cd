"""Keeping the mass of detail that is finer than the points of quadrature."""

import numpy as np

from femwalk.fem.expressions.base import Expression
from femwalk.fem.space.quadrature import Quadrature
from femwalk.geometry.mesh.triangulation import Triangulation

# Quadrature is left alone where it gets the mass this nearly right.
MASS_ERROR = 0.01
# A cell's mean is known once it holds this many of the density's own points.
LEAST_POINTS = 50
# About this many points stand for a density when its mass is counted on a coarser mesh.
OWN_POINTS = 1 << 18


def binned_means(
    mesh: Triangulation, points: np.ndarray, values: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """The weighted mean of the `values` at the `points` in each cell; NaN where those are few."""
    cells, count = mesh.locator.locate(points).cells + 1, len(mesh.cells) + 1
    sums, totals = (np.bincount(cells, each, count)[1:] for each in (values * weights, weights))
    return sums / np.where(np.bincount(cells, minlength=count)[1:] >= LEAST_POINTS, totals, np.nan)


def held_to(bound: Expression, mesh: Triangulation, means: np.ndarray) -> Expression:
    """`bound`, held to its true `means` in cells, where those are known, if quadrature is off."""
    if not np.isfinite(means).any():
        return bound
    found = bound.project(mesh, signed=True).mean() * mesh.volumes
    missed = abs(np.nansum(means * mesh.volumes - found))
    return Corrected(bound, means) if missed > MASS_ERROR * np.abs(found).sum() else bound


class Corrected(Expression):
    """A bound expression with given means in the cells of its mesh."""

    unresolved = True

    def __init__(self, bound: Expression, means: np.ndarray) -> None:
        self._bound, self._means, self.fades, self.jumps = bound, means, bound.fades, bound.jumps

    def at(self, quadrature: Quadrature) -> np.ndarray:
        values, single = self._bound.at(quadrature), quadrature.rule.ndim > 2
        return values if single else with_means(values, self._means[quadrature.cells])

    def doubtful_cells(self, mesh: Triangulation) -> np.ndarray:
        return self._bound.doubtful_cells(mesh)


def with_means(values: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Rows of `values`, changed to have the `wanted` means where those are not NaN.

    What a row misses is added to its largest value, and what it overrates is scaled towards its
    least. Most values stay as they were, so that averages of their powers stay fair.
    """
    values = np.array(values, float)
    found = values.mean(axis=1)
    short, over = np.flatnonzero(wanted > found), np.flatnonzero(wanted < found)
    values[short, values[short].argmax(axis=1)] += (wanted - found)[short] * values.shape[1]
    least = np.minimum(values[over].min(axis=1), wanted[over])
    kept = (wanted[over] - least) / np.maximum(found[over] - least, np.finfo(float).tiny)
    values[over] = least[:, None] + (values[over] - least[:, None]) * kept[:, None]
    return values
