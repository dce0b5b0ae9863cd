"""The mesh's error, from one more solve on the refined mesh."""

import logging

import numpy as np
import scipy.sparse as sp

from femwalk.fem.operator import Operator
from femwalk.geometry.refine import Halving
from femwalk.numerics.integrator import Integrator

logger = logging.getLogger(__name__)

# Halving the size leaves a quarter of the error, so the change is three quarters of it.
RICHARDSON = 4 / 3


def mesh_error(
    phi: np.ndarray,
    coarse: Operator,
    fine: Operator,
    loads: sp.csr_array,
    times: np.ndarray,
    integrator: Integrator,
) -> np.ndarray:
    """The relative L2 error `(S, T)` of `phi`, from the same job on the next level."""
    halving, volumes = Halving(coarse.mesh.cells, len(coarse.mesh.points)), fine.mesh._node_volumes
    errors = np.empty(phi.shape[:2])
    batch = max(1, (1 << 24) // (len(times) * len(volumes)))
    for start in range(0, len(phi), batch):
        rows = slice(start, start + batch)
        better = fine.solve(loads[rows], times, integrator)
        scale = np.maximum(np.abs(better).max(axis=-1, keepdims=True), np.finfo(float).tiny)
        change = np.square((halving.values(phi[rows].T).T - better) / scale) @ volumes
        size = np.square(better / scale) @ volumes
        errors[rows] = RICHARDSON * np.sqrt(change / np.where(size > 0, size, 1))
    return errors
