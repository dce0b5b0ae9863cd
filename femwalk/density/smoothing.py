"""Spreading mass by diffusion on the mesh."""

import numpy as np
import scipy.sparse as sp

from femwalk.fem.assembly import DiscreteProblem
from femwalk.fem.problem.medium import ONE, Given, GivenMedium
from femwalk.fem.problem.problem import Problem
from femwalk.fem.solving import solve
from femwalk.fem.space.space import Space
from femwalk.numerics.time.integrator import Integrator


def uniform_walk(space: Space, capacity: np.ndarray | None = None) -> DiscreteProblem:
    """The walk with κ = 1. With no `capacity`, it spreads a point by √(2t) along each axis."""
    given = ONE if capacity is None else Given.in_cells(space.front, capacity)
    return DiscreteProblem(Problem(space.front, GivenMedium("smoothing", given, ONE)), space)


def smoothed(walk: DiscreteProblem, load: np.ndarray, time: float) -> np.ndarray:
    """The density at the nodes of the mass in `load`, after it has walked for `time`."""
    phi = solve(walk, sp.csr_array(load[None]), np.array([time]), Integrator(tol=1e-8)).phi[0, 0]
    # The solver's noise below zero goes, and each piece keeps the mass that it was given.
    piece, masses = walk.system.piece, np.maximum(phi, 0) * walk.mass.totals
    held = np.bincount(piece, masses)
    masses *= (np.bincount(piece, load) / np.where(held > 0, held, 1))[piece]
    return masses / walk.space.weights
