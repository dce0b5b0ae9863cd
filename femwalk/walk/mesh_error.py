"""The mesh's error, from one more solve on the refined mesh."""

import numpy as np
import scipy.sparse as sp

from femwalk.fem.operator import Operator
from femwalk.geometry.cells.refine import Refinement
from femwalk.geometry.mesh.mesh import Mesh
from femwalk.numerics.time.integrator import Integrator

# Refinement the size leaves a quarter of the error, so the change is three quarters of it.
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
    refinement = Refinement(coarse.mesh.cells, len(coarse.mesh.points))
    errors = np.empty(phi.shape[:2])
    batch = max(1, (1 << 24) // (len(times) * fine.mesh.cells.size))
    for start in range(0, len(phi), batch):
        rows = slice(start, start + batch)
        better = fine.solve(loads[rows], times, integrator)
        scale = np.maximum(np.abs(better).max(axis=-1, keepdims=True), np.finfo(float).tiny)
        change = _square_integral(fine.mesh, (refinement.values(phi[rows].T).T - better) / scale)
        size = _square_integral(fine.mesh, better / scale)
        errors[rows] = RICHARDSON * np.sqrt(change / np.where(size > 0, size, 1))
    return errors


def _square_integral(mesh: Mesh, values: np.ndarray) -> np.ndarray:
    """∫ f², exactly. Summing over nodes would overrate an error that peaks between the old ones."""
    corners = values[..., mesh.cells]
    squares = np.square(corners.sum(axis=-1)) + np.square(corners).sum(axis=-1)
    return squares @ mesh._volumes / ((mesh.dim + 1) * (mesh.dim + 2))
