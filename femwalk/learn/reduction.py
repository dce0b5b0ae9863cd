"""Whether data suit a mesh, and their projection onto the few axes that one has."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from femwalk.errors import InputError, note, warn

# An axis along which the data spread less than this share of their widest is empty.
FLAT = 1e-3
# Two axes will do if they keep this share of the variance; under the second, three are too few.
ENOUGH, LITTLE = 0.95, 0.5
# Data are thin if the nearest points typically spread less than this in their narrowest direction,
# beside their widest. Points that fill space give 0.7. A volume's cells are far coarser than a
# plane's, so it takes a wider view.
THIN, NEAREST, TRIED = {2: 0.3, 3: 0.5}, {2: 16, 3: 48}, 500


class Reduction(NamedTuple):
    """A projection on the principal `axes`, which are rows. The data are within `slack` of them."""

    centre: np.ndarray
    axes: np.ndarray
    slack: float = 0.0

    def __call__(self, X: np.ndarray) -> np.ndarray:
        return (X - self.centre) @ self.axes.T

    def beyond(self, X: np.ndarray) -> np.ndarray:
        """How much further from the axes each row is than the data allow."""
        gaps = np.linalg.norm(X - self.centre - self(X) @ self.axes, axis=1)
        return np.maximum(gaps - self.slack, 0)


def reduction(X: np.ndarray) -> Reduction | None:
    """The projection onto at most three axes that the data fill; None if they fill their own."""
    centre = np.median(X, axis=0)
    if not np.ptp(X, axis=0).any():
        raise InputError("all rows are the same point, so there is no structure to find.")
    # A far outlier is drawn in, so that it does not pass for the only direction there is.
    offsets = X - centre
    lengths = np.linalg.norm(offsets, axis=1, keepdims=True)
    limit = 10 * np.quantile(lengths[lengths > 0], 0.9, method="lower")
    offsets *= limit / np.maximum(lengths, limit)
    _, spreads, axes = np.linalg.svd(offsets - offsets.mean(axis=0), full_matrices=False)
    count, kept = int(np.greater(spreads, FLAT * spreads[0]).sum()), np.cumsum(np.square(spreads))
    kept /= kept[-1]
    if count == X.shape[1] <= 3:
        return None
    scaled = offsets / np.where(np.ptp(offsets, axis=0), offsets.std(axis=0), 1)
    if count < min(3, np.linalg.matrix_rank(scaled - scaled.mean(axis=0), rtol=FLAT)):
        warn(
            "some columns vary so little beside the others that they are left out. If their units "
            "differ, use a StandardScaler (--standardize)."
        )
    if X.shape[1] > 3 and count > 2:
        count = 2 if kept[1] >= ENOUGH else 3
    message = f"the mesh is on {count} principal axes, with {kept[count - 1]:.1%} of the variance"
    if kept[count - 1] < LITTLE:
        warn(f"{message}. The method 'graph' keeps all of it.")
    note(message)
    axes = axes[:count]
    axes *= np.sign(axes[np.arange(count), np.abs(axes).argmax(1)])[:, None]
    slack = 2 * np.quantile(Reduction(centre, axes).beyond(X), 0.99) + FLAT * limit / 10
    return Reduction(centre, axes, float(slack))


def is_thin(points: np.ndarray) -> bool:
    """Whether distinct `points` lie on a curve or a sheet, which a mesh round them would blur."""
    dim = points.shape[1]
    if dim == 1 or len(points) < 2 * NEAREST[dim]:
        return False
    tree = KDTree(points, balanced_tree=False, compact_nodes=False)
    near = points[tree.query(points[:: -(-len(points) // TRIED)], NEAREST[dim])[1]]
    spreads = np.linalg.svd(near - near.mean(axis=1, keepdims=True), compute_uv=False)
    return bool(np.median(spreads[:, -1] / spreads[:, 0]) < THIN[dim])
