"""A box of simplices round points, made at once and with no mesher.

Each block of a graded grid is cut into the simplices along its diagonal. Whatever the block's
proportions, no angle is obtuse, so walks on it stay positive in three dimensions too.
"""

from itertools import permutations

import numpy as np
from scipy.ndimage import gaussian_filter1d

from femwalk.geometry.mesh.triangulation import Triangulation

# Along each axis, this share of the nodes is spread evenly, and the rest goes where the points are.
EVEN = 0.5
BINS, FEWEST = 1024, 4


def lattice(bounds: np.ndarray, points: np.ndarray, nodes: int) -> Triangulation:
    """A mesh of the box `bounds` with about so many `nodes`, closer where `points` lie."""
    extents, dim = bounds[1] - bounds[0], bounds.shape[1]
    counts = np.zeros(dim, int)
    for done, axis in enumerate(np.argsort(extents)):
        shares = extents[counts == 0] / extents[axis]
        left = nodes / counts[counts > 0].prod()
        counts[axis] = max(FEWEST, round((left / shares.prod()) ** (1 / (dim - done))))
    axes = [_spaced(*each) for each in zip(bounds.T, points.T, counts, strict=True)]
    numbers = np.arange(counts.prod()).reshape(counts)
    corners = numbers[(slice(-1),) * dim].reshape(-1, 1)
    strides = np.array(numbers.strides) // numbers.itemsize
    cells = []
    for order in permutations(range(dim)):
        path = np.r_[0, np.cumsum(strides[list(order)])]
        if np.linalg.det(np.eye(dim)[list(order)]) < 0:
            path[:2] = path[1::-1]
        cells.append(corners + path)
    places = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, dim)
    return Triangulation(places, np.vstack(cells))


def _spaced(ends: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    counts, edges = np.histogram(values, BINS, tuple(ends))
    crowding = gaussian_filter1d(counts * 1.0, max(1, BINS / count))
    shares = np.r_[0, np.cumsum(EVEN / BINS + (1 - EVEN) * crowding / (crowding.sum() or 1))]
    return np.interp(np.linspace(0, shares[-1], count), shares, edges)
