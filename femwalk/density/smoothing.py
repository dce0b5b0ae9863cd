"""Spreading mass by diffusion on the mesh."""

import numpy as np
import scipy.sparse as sp

from femwalk.fem.operator import Operator
from femwalk.geometry.mesh.mesh import Mesh
from femwalk.numerics.time.integrator import Integrator


def uniform_walk(mesh: Mesh) -> Operator:
    """The walk with D = 1, which spreads a point by √(2t) along each axis."""
    ones = np.ones(len(mesh.cells))
    return Operator(mesh, ones, ones, {})


def smoothed(walk: Operator, load: np.ndarray, time: float) -> np.ndarray:
    """The density at the nodes of the mass in `load`, after it has walked for `time`."""
    phi = walk.solve(sp.csr_array(load[None]), np.array([time]), Integrator(tol=1e-8))[0, 0]
    # The solver's noise below zero goes, and each piece keeps the mass that it was given.
    piece, masses = walk.system.piece, np.maximum(phi, 0) * walk.mass
    held = np.bincount(piece, masses)
    masses *= (np.bincount(piece, load) / np.where(held > 0, held, 1))[piece]
    return masses / walk.mesh._node_volumes
