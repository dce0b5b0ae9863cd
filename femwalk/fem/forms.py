"""The weak forms, assembled by scikit-fem on simplices laid flat."""

import math
from typing import Any

import numpy as np
import scipy.sparse as sp
import skfem
from skfem.helpers import dot, grad

from femwalk.fem.space.space import Space
from femwalk.numerics.linear.mass import DiagonalMass, Mass
from femwalk.numerics.parallel.threads import in_parts

_KINDS = {
    1: (skfem.MeshLine1, skfem.ElementLineP1),
    2: (skfem.MeshTri1, skfem.ElementTriP1),
    3: (skfem.MeshTet1, skfem.ElementTetP1),
}


@skfem.BilinearForm
def _conduction(u: Any, v: Any, given: Any) -> Any:
    return given.coefficient * dot(grad(u), grad(v))


@skfem.BilinearForm
def _storage(u: Any, v: Any, given: Any) -> Any:
    return given.coefficient * u * v


def _local(form: Any, flat: np.ndarray, coefficient: np.ndarray, **rule: Any) -> np.ndarray:
    """The matrix of `form` in each simplex, whose flat copies lie apart.

    The copies have their true sizes and angles, so ordinary forms give the Laplace–Beltrami
    operator on any surface and under any metric.
    """
    dim, (mesh_type, element) = len(flat), _KINDS[len(flat)]
    points = np.pad(flat, ((0, 0), (1, 0), (0, 0))).reshape(dim, -1)
    corners = np.arange(points.shape[1], dtype=np.int32).reshape(dim + 1, -1)
    mesh = mesh_type(points, corners, sort_t=False, validate=False)
    basis = skfem.Basis(mesh, element(), skfem.MappingAffine(mesh), disable_doflocs=True, **rule)
    return form.elemental(basis, coefficient=coefficient[:, None]).tolocal()


def stiffness_matrix(space: Space, conductivity: np.ndarray) -> sp.csr_array:
    """∫ κ ∇N_i·∇N_j, for a conductivity that is constant on each cell."""
    dim, flat = space.mesh.dim, space.mesh.flat
    # The gradients are constant, so the centroid is exact.
    centroid = np.full((dim, 1), 1 / (dim + 1)), np.array([1 / math.factorial(dim)])
    first, second = np.triu_indices(space.unknowns.shape[1], 1)

    def part(at: slice) -> tuple[np.ndarray, ...]:
        """Each cell's entries above the diagonal, with their places."""
        numbers = space.unknowns[at].astype(np.int32 if space.size < 1 << 31 else np.int64)
        local = _local(_conduction, flat[..., at], conductivity[at], quadrature=centroid)
        ends = numbers[:, first].ravel(), numbers[:, second].ravel()
        return local[:, first, second].ravel(), np.minimum(*ends), np.maximum(*ends)

    entries, *places = map(np.concatenate, zip(*in_parts(part, len(conductivity)), strict=True))
    upper = sp.csr_array((entries, tuple(places)), shape=(space.size, space.size))
    between = upper + upper.T
    # A constant has no gradient, so each row sums to zero.
    return sp.csr_array(between - sp.diags_array(between.sum(axis=1)))


def mass_matrix(space: Space, capacity: np.ndarray) -> Mass:
    """∫ w N_i N_j, for a capacity that is constant on each cell."""
    if space.lumped:
        return DiagonalMass(space.mesh.lumped(capacity))
    return Mass(_products(space.unknowns, space.mesh.flat, capacity, space.size))


def wall_matrix(space: Space, facets: np.ndarray) -> sp.csr_array:
    """∮ N_i N_j over `facets`."""
    return _products(facets, space.mesh.flat_facets(facets), np.ones(len(facets)), space.size)


def leak_matrix(space: Space, facets: np.ndarray, h: float, so_far: sp.csr_array) -> sp.csr_array:
    """∮ h N_i N_j, to be added to the stiffness `so_far`.

    Beside a lumped mass, φ stays positive only while no link between two nodes is. What would make
    one so goes on the diagonal, which keeps each node's loss.
    """
    leak = h * wall_matrix(space, facets)
    links = sp.coo_array(sp.triu(leak, 1))
    if not (space.lumped and links.nnz):
        return leak
    excess = np.clip(links.data + so_far[links.coords], 0, links.data)
    upper = sp.csr_array((excess, links.coords), shape=leak.shape)
    return sp.csr_array(leak - upper - upper.T + sp.diags_array((upper + upper.T).sum(axis=1)))


def _products(numbers: np.ndarray, flat: np.ndarray, weight: np.ndarray, size: int) -> sp.csr_array:
    places = numbers.repeat(numbers.shape[1], axis=1), np.tile(numbers, numbers.shape[1])
    # The walls of a line are points.
    entries = _local(_storage, flat, weight, intorder=2) if len(flat) else weight
    return sp.csr_array((entries.ravel(), tuple(map(np.ravel, places))), shape=(size, size))
