"""Meshes, matrices and exponentials that share no code with femwalk."""

from itertools import permutations
from math import factorial

import numpy as np


def grid(dim, parts, jitter=0.0, seed=0):
    """The unit cube in positively oriented simplices, with its inner nodes shaken."""
    shape = (parts + 1,) * dim
    points = np.indices(shape).reshape(dim, -1).T / parts
    inner = ((points > 0) & (points < 1)).all(axis=1)
    points[inner] += (
        np.random.default_rng(seed).uniform(-jitter, jitter, (inner.sum(), dim)) / parts
    )
    corners = np.indices((parts,) * dim).reshape(dim, -1).T
    cells = []
    for axes in permutations(range(dim)):
        path = np.cumsum([np.zeros(dim, int), *np.eye(dim, dtype=int)[list(axes)]], axis=0)
        if np.linalg.det(path[1:]) < 0:
            path[[0, 1]] = path[[1, 0]]
        cells.append(np.ravel_multi_index((corners[:, None] + path).transpose(2, 0, 1), shape))
    return points, np.vstack(cells)


def matrices(points, cells, capacity, conductivity):
    """The lumped mass and dense stiffness, in extended precision, from one value a cell."""
    dim = points.shape[1]
    mass, stiffness = np.zeros(len(points)), np.zeros((len(points),) * 2, np.longdouble)
    for cell, w, kappa in zip(cells, capacity, conductivity, strict=True):
        corners = np.c_[np.ones(dim + 1), points[cell]]
        volume = abs(np.linalg.det(corners)) / factorial(dim)
        gradients = np.linalg.inv(corners)[1:]
        mass[cell] += w * volume / (dim + 1)
        stiffness[np.ix_(cell, cell)] += kappa * volume * gradients.T @ gradients
    stiffness -= np.diag(stiffness.sum(axis=1))
    return mass, stiffness


def exponentials(mass, stiffness, time, doublings):
    """exp(−t M⁻¹K) M⁻¹ for t = time × 2^k, k = 0 … doublings, by Taylor's series and squaring."""
    generator = -time * stiffness / mass[:, None]
    halvings = max(0, int(np.log2(float(np.abs(generator).sum(axis=1).max()))) + 7)
    result = term = np.eye(len(mass), dtype=np.longdouble)
    for order in range(1, 10):
        term = term @ generator / (order * 2**halvings)
        result = result + term
    found, conserves = [], np.abs(stiffness.sum(axis=1)).max() < 1e-15 * stiffness.max()
    for step in range(halvings + doublings + 1):
        if step >= halvings:
            found.append((result / mass).astype(float))
        result = result @ result
        if conserves:  # or the squarings would magnify the rounding in each row's sum
            result /= result.sum(axis=1, keepdims=True)
    return np.array(found)


def reflected_gaussian(x, source, spread):
    """The heat kernel of the unit cube with reflecting walls at D t = spread, by images."""
    shifts = 2 * np.arange(-4, 5)[:, None, None]
    offsets = np.concatenate([x - source + shifts, x + source + shifts])
    return (np.exp(-(offsets**2) / (4 * spread)).sum(axis=0) / np.sqrt(4 * np.pi * spread)).prod(1)


def worst(got, expected):
    """The largest error, as a share of the expected peak."""
    return np.abs(got - expected).max() / np.abs(expected).max()


def holes_and_pieces(mesh):
    """The number of holes and of connected pieces of a triangle mesh, by Euler's formula."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    edges = np.unique(np.sort(mesh.cells[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2), axis=1), axis=0)
    graph = coo_array((np.ones(len(edges)), edges.T), shape=(len(mesh.points),) * 2)
    pieces = connected_components(graph, directed=False)[0]
    return pieces - (len(mesh.points) - len(edges) + len(mesh.cells)), pieces


def edge_lengths(mesh):
    """The length and the middle of one edge of each cell."""
    a, b = mesh.points[mesh.cells[:, 0]], mesh.points[mesh.cells[:, 1]]
    return np.linalg.norm(a - b, axis=1), (a + b) / 2
