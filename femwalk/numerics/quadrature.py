"""Rules for averaging over a simplex of any dimension.

Points are rows of barycentric coordinates. They lie strictly inside and have positive weights, so a
jump along a cell's border is never sampled and the average of positive values is positive.
"""

from functools import cache
from itertools import permutations, product

import numpy as np
from scipy.special import roots_jacobi


@cache
def simplex_rule(dim: int, splits: int = 1) -> np.ndarray:
    """Points `(q, dim + 1)` of one weight, exact for quadratics on `splits ** dim` equal parts."""
    small = (1 - 1 / np.sqrt(dim + 2)) / (dim + 1)
    rule = small + (1 - (dim + 1) * small) * np.eye(dim + 1)
    return (rule @ subdivision(dim, splits)).reshape(-1, dim + 1)


@cache
def gauss_rule(dim: int, count: int) -> tuple[np.ndarray, np.ndarray]:
    """`count ** dim` points, and weights that sum to 1, exact to the degree 2 `count` − 1.

    The simplex is a cone over one of a dimension less, with Gauss and Jacobi's rule along it.
    """
    if not dim:
        return np.ones((1, 1)), np.ones(1)
    (base, shares), (heights, weights) = gauss_rule(dim - 1, count), roots_jacobi(count, dim - 1, 0)
    heights = (heights[:, None, None] + 1) / 2
    points = np.pad(base, ((0, 0), (0, 1))) * (1 - heights) + heights * np.eye(dim + 1)[-1]
    return points.reshape(-1, dim + 1), np.outer(weights / weights.sum(), shares).ravel()


@cache
def box_rule(dim: int, count: int, splits: int) -> np.ndarray:
    """Points `(count ** dim, splits ** dim, dim + 1)` spread evenly over a box round each of those.

    The boxes fill the simplex, and each has its point's weight as its volume. So the means in them
    can stand for the values at the points, where those would miss a jump.
    """
    if not dim:
        return np.ones((1, 1, 1))
    base, weights = box_rule(dim - 1, count, splits), roots_jacobi(count, dim - 1, 0)[1]
    below = np.cumsum(weights)[:, None] - np.outer(weights, (np.arange(splits) + 0.5) / splits)
    heights = (1 - (1 - below / weights.sum()) ** (1 / dim))[:, None, :, None, None]
    base = np.pad(base, ((0, 0), (0, 0), (0, 1)))[:, None]
    points = base * (1 - heights) + heights * np.eye(dim + 1)[-1]
    return points.reshape(count**dim, -1, dim + 1)


@cache
def subdivision(dim: int, splits: int) -> np.ndarray:
    """The barycentric corners `(splits ** dim, dim + 1, dim + 1)` of Freudenthal's subdivision.

    The simplex is the part 1 ≥ x₁ ≥ … ≥ x_d ≥ 0 of a cube. Each cell of a grid on that cube
    falls into the d! simplices that climb along its edges; those inside are kept.
    """
    steps = np.cumsum(
        [np.eye(dim + 1, dim, -1)[:, np.argsort(axes)] for axes in permutations(range(dim))], axis=1
    )
    starts = np.array(list(product(range(splits), repeat=dim))).reshape(splits**dim, 1, 1, dim)
    climbs = (starts + steps).reshape(len(starts) * len(steps), dim + 1, dim)
    padding = ((0, 0), (0, 0), (1, 1))
    edges = np.pad(climbs / splits, padding, constant_values=((0, 0), (0, 0), (1, 0)))
    corners = -np.diff(edges, axis=2)
    return corners[(corners >= 0).all(axis=(1, 2))]


def quantile(values: np.ndarray, weights: np.ndarray, share: float = 0.5) -> float:
    """The value below which lies this `share` of the `weights`."""
    return float(np.quantile(values, share, weights=weights, method="inverted_cdf"))
