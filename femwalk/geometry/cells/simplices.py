"""The shapes of many simplices at once. The last axis runs over the simplices, for speed."""

from functools import reduce

import numpy as np


def edge_vectors(points: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """The edges from each cell's first corner, `(d, D, cells)`."""
    corners = points.take(cells.T, axis=0).swapaxes(1, 2)
    return np.subtract(corners[1:], corners[:1], order="C")


def centres(points: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """The centroids, `(cells, D)`."""
    return reduce(np.add, (points.take(corner, axis=0) for corner in cells.T)) / cells.shape[1]


def lay_flat(edges: np.ndarray) -> np.ndarray:
    """The same simplices in d dimensions: upper triangular R `(d, d, cells)`, edges as columns.

    RᵀR is the Gram matrix of the edges. It comes from Gram–Schmidt, since forming that matrix
    would lose half the digits of a thin cell.
    """
    dim = len(edges)
    flat = np.zeros((dim, dim, edges.shape[2]))
    left = list(edges)
    for i in range(dim):
        flat[i, i] = np.sqrt(np.einsum("xc,xc->c", left[i], left[i]))
        if i + 1 < dim:
            direction = left[i] / np.where(flat[i, i] > 0, flat[i, i], 1)
        for j in range(i + 1, dim):
            flat[i, j] = np.einsum("xc,xc->c", direction, left[j])
            left[j] = left[j] - flat[i, j] * direction
    return flat


def upper_inverse(flat: np.ndarray) -> np.ndarray:
    """The inverse of each R. Its rows are the gradients of the weights of all corners but one."""
    inverse = np.zeros(flat.shape)
    for j in range(len(flat)):
        inverse[j, j] = 1 / flat[j, j]
        for i in range(j):
            inverse[i, j] = -inverse[j, j] * (inverse[i, i:j] * flat[i:j, j]).sum(axis=0)
    return inverse


def flat_corners(flat: np.ndarray) -> np.ndarray:
    """The corners `(cells, d + 1, d)` of simplices laid flat."""
    return np.ascontiguousarray(np.pad(flat, ((0, 0), (1, 0), (0, 0))).transpose(2, 1, 0))


def volumes(flat: np.ndarray) -> np.ndarray:
    """The measure of each simplex laid flat. That of a point is 1."""
    product = np.ones(flat.shape[2])
    for i in range(len(flat)):
        product *= flat[i, i] / (i + 1)
    return product


def edge_lengths(flat: np.ndarray) -> np.ndarray:
    """The root mean square of the edge lengths of each simplex laid flat."""
    dim = len(flat)
    squares = (dim + 1) * np.square(flat).sum(axis=(0, 1)) - np.square(flat.sum(axis=1)).sum(axis=0)
    return np.sqrt(squares / (dim * (dim + 1) / 2))


def determinants(edges: np.ndarray) -> np.ndarray:
    """d! times the signed volume of simplices that fill their space."""
    if len(edges) == 1:
        return edges[0, 0]
    if len(edges) == 2:
        return edges[0, 0] * edges[1, 1] - edges[0, 1] * edges[1, 0]
    return np.einsum("xc,xc->c", edges[0], np.cross(edges[1], edges[2], axis=0))


def barycentric(corners: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The weights `(m, k)` of each point's projection on the span of its `corners`, `(m, k, D)`."""
    edges, offsets = corners[:, 1:] - corners[:, :1], (points - corners[:, 0])[..., None]
    if edges.shape[1] == edges.shape[2]:
        weights = np.linalg.solve(edges.swapaxes(1, 2), offsets)[..., 0]
    else:
        weights = np.linalg.solve(edges @ edges.swapaxes(1, 2), edges @ offsets)[..., 0]
    return np.c_[1 - weights.sum(axis=1), weights]


def closest(corners: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each point's distance from its simplex, and the weights of the nearest point of that."""
    count = corners.shape[1]
    if count == 1:
        return np.linalg.norm(points - corners[:, 0], axis=1), np.ones((len(points), 1))
    weights = barycentric(corners, points)
    beyond = weights < 0
    distances = np.linalg.norm(np.einsum("mk,mkx->mx", weights, corners) - points, axis=1)
    distances[beyond.any(axis=1)] = np.inf
    for corner in range(count):  # the nearest point lies on a facet that the point is beyond
        rows = np.flatnonzero(beyond[:, corner])
        distance, weight = closest(np.delete(corners[rows], corner, axis=1), points[rows])
        nearer = distance < distances[rows]
        distances[rows[nearer]] = distance[nearer]
        weights[rows[nearer]] = np.insert(weight[nearer], corner, 0, axis=1)
    return distances, weights
