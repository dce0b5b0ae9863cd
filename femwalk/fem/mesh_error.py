"""The mesh's error, from one more solve on the refined mesh."""

import numpy as np

from femwalk.errors import muted
from femwalk.fem.assembly import DiscreteProblem
from femwalk.fem.solving import solve
from femwalk.fem.space.space import Source
from femwalk.geometry.mesh.triangulation import Triangulation
from femwalk.numerics.time.integrator import Integrator

# Refinement the size leaves a quarter of the error, so the change is three quarters of it.
RICHARDSON = 4 / 3


def mesh_error(
    coarse: DiscreteProblem,
    source: Source,
    times: np.ndarray,
    phi: np.ndarray,
    integrator: Integrator,
) -> np.ndarray:
    """The relative L2 error `(S, T)` of `phi`, from the same job on the next level."""
    with muted():  # whatever there is to say has been said
        fine = coarse.refined()
        loads, errors = fine.space.source_loads(source), np.empty(phi.shape[:2])
    batch = max(1, (1 << 24) // (len(times) * fine.mesh.cells.size))
    for start in range(0, len(phi), batch):
        rows = slice(start, start + batch)
        better = solve(fine, loads[rows], times, integrator).phi
        scale = np.maximum(np.abs(better).max(axis=-1, keepdims=True), np.finfo(float).tiny)
        change = (coarse.space.prolonged(phi[rows], fine.space)[1] - better) / scale
        change, size = (_square_integral(fine.mesh, each) for each in (change, better / scale))
        errors[rows] = RICHARDSON * np.sqrt(change / np.where(size > 0, size, 1))
    return errors


def _square_integral(mesh: Triangulation, values: np.ndarray) -> np.ndarray:
    """∫ f², exactly. Summing over nodes would overrate an error that peaks between the old ones."""
    corners = values[..., mesh.cells]
    squares = np.square(corners.sum(axis=-1)) + np.square(corners).sum(axis=-1)
    return squares @ mesh.volumes / ((mesh.dim + 1) * (mesh.dim + 2))
