"""The weak forms, assembled by scikit-fem on simplices laid flat."""

from typing import Any

import numpy as np
import scipy.sparse as sp
import skfem
from skfem.helpers import dot, grad

from femwalk.numerics.parallel.threads import in_parts

_KINDS = {
    1: (skfem.MeshLine1, skfem.ElementLineP1),
    2: (skfem.MeshTri1, skfem.ElementTriP1),
    3: (skfem.MeshTet1, skfem.ElementTetP1),
}


@skfem.BilinearForm
def _conduction(u: Any, v: Any, given: Any) -> Any:
    return given.conductivity * dot(grad(u), grad(v))


@skfem.LinearForm
def _storage(v: Any, given: Any) -> Any:
    return given.capacity * v


@skfem.BilinearForm
def _exchange(u: Any, v: Any, _: Any) -> Any:
    return u * v


class _FlatMapping(skfem.MappingAffine):
    """Maps the reference cell to each cell's flat copy, and not to the cell's coordinates.

    The copies have their true sizes and angles and keep their node numbers, so ordinary forms
    give the Laplace–Beltrami operator on any surface and under any metric.
    """

    def __init__(self, mesh: skfem.Mesh, flat: np.ndarray) -> None:
        super().__init__(mesh)
        self._flat = flat

    def _init_Ab(self) -> None:
        self._A, self._b = self._flat, np.zeros(self._flat.shape[1:])


def _basis(cells: np.ndarray, flat: np.ndarray, nodes: int, **rule: Any) -> skfem.CellBasis:
    mesh_type, element = _KINDS[len(flat)]
    corners = np.ascontiguousarray(cells.T, dtype=np.int32)
    mesh = mesh_type(np.zeros((len(flat), nodes)), corners, sort_t=False, validate=False)
    return skfem.CellBasis(mesh, element(), _FlatMapping(mesh, flat), disable_doflocs=True, **rule)


def mass_and_stiffness(
    cells: np.ndarray, flat: np.ndarray, nodes: int, capacity: np.ndarray, conductivity: np.ndarray
) -> tuple[np.ndarray, sp.csr_array]:
    """The lumped ∫ w N_i and ∫ κ ∇N_i·∇N_j, for coefficients that are constant on each cell."""
    dim = len(flat)
    # The integrands are at most linear, so the centroid is exact.
    centroid = np.full((dim, 1), 1 / (dim + 1)), np.array([1 / np.prod(np.arange(1, dim + 1))])
    first, second = np.triu_indices(dim + 1, 1)

    def part(at: slice) -> tuple[np.ndarray, ...]:
        """Each cell's own masses, and its entries above the diagonal with their places."""
        corners = cells[at].astype(np.int32 if nodes < 1 << 31 else np.int64)
        apart = np.arange(corners.size).reshape(corners.shape)
        basis = _basis(apart, flat[..., at], corners.size, quadrature=centroid)
        masses = _storage.assemble(basis, capacity=capacity[at, None])
        local = _conduction.elemental(basis, conductivity=conductivity[at, None]).tolocal()
        ends = corners[:, first].ravel(), corners[:, second].ravel()
        return masses, local[:, first, second].ravel(), np.minimum(*ends), np.maximum(*ends)

    masses, entries, *places = map(np.concatenate, zip(*in_parts(part, len(cells)), strict=True))
    upper = sp.csr_array((entries, tuple(places)), shape=(nodes, nodes))
    between = upper + upper.T
    # A constant has no gradient, so each row sums to zero.
    stiffness = sp.csr_array(between - sp.diags_array(between.sum(axis=1)))
    return np.bincount(cells.ravel(), masses, nodes), stiffness


def wall_mass(facets: np.ndarray, flat: np.ndarray, nodes: int) -> sp.csr_array:
    """∮ N_i N_j over `facets`."""
    used, local = np.unique(facets, return_inverse=True)
    if len(flat) == 0:  # the walls of a line are points
        matrix = sp.eye_array(len(used), format="coo")
    else:
        basis = _basis(local.reshape(facets.shape), flat, len(used), intorder=2)
        matrix = _exchange.assemble(basis).tocoo()
    return sp.csr_array((matrix.data, (used[matrix.row], used[matrix.col])), shape=(nodes, nodes))
