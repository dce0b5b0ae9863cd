"""Riemannian metrics, taken as constant on each cell."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from femwalk.checks import as_numbers, frozen, show
from femwalk.errors import InputError

Metric = Callable[[np.ndarray], np.ndarray] | ArrayLike


def metric_at(metric: Metric, centres: np.ndarray) -> np.ndarray:
    """The checked matrices `(cells, D, D)` of a function of points, or of given matrices."""
    count, dim = centres.shape
    matrices = as_numbers(metric(centres) if callable(metric) else metric, "the metric")
    if matrices.shape not in ((dim, dim), (count, dim, dim)):
        raise InputError(
            f"the metric must give a {dim}×{dim} matrix for each point: shape {(count, dim, dim)} "
            f"here, not {matrices.shape}."
        )
    matrices = np.broadcast_to(matrices, (count, dim, dim))

    def require(good: np.ndarray, quality: str) -> None:
        if not good.all():
            place, matrix = show(centres[good.argmin()]), matrices[good.argmin()].tolist()
            raise InputError(f"the metric is not {quality} at {place}: {matrix}.")

    require(np.isfinite(matrices).all(axis=(1, 2)), "finite")
    skew = np.abs(matrices - matrices.swapaxes(1, 2)).max(axis=(1, 2))
    require(skew <= 1e-6 * np.abs(matrices).max(axis=(1, 2)), "symmetric")
    matrices = (matrices + matrices.swapaxes(1, 2)) / 2
    eigenvalues = np.linalg.eigvalsh(matrices)
    require(eigenvalues[:, 0] > 1e-15 * np.abs(eigenvalues[:, -1]), "positive definite")
    return frozen(matrices)
