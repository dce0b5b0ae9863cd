"""Keeping the mass of detail that is finer than the points of quadrature."""

import numpy as np

from femwalk.fem.projection import Projection
from femwalk.geometry.mesh.mesh import Mesh

# Quadrature is left alone where it gets the mass this nearly right.
MASS_ERROR = 0.01
# A cell's mean is known once it holds this many of the density's own points.
LEAST_POINTS = 50


def binned_means(
    mesh: Mesh, points: np.ndarray, values: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """The weighted mean of the `values` at the `points` in each cell; NaN where those are few."""
    cells, count = mesh._locator.locate(points).cells + 1, len(mesh.cells) + 1
    sums, totals = (np.bincount(cells, each, count)[1:] for each in (values * weights, weights))
    return sums / np.where(np.bincount(cells, minlength=count)[1:] >= LEAST_POINTS, totals, np.nan)


def misses_mass(projection: Projection, means: np.ndarray) -> bool:
    """Whether quadrature is too far from the true `means` in cells, where those are known."""
    found = projection.mean() * projection.mesh._volumes
    return (
        abs(np.nansum(means * projection.mesh._volumes - found)) > MASS_ERROR * np.abs(found).sum()
    )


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
