"""The weak forms. A coefficient is as `Space.at_quadrature` gives it.

scikit-fem assembles linear cells, laid flat. It would loop over the pairs of a cell's functions,
over a thousand in a solid of order 4, so the matrices of curved cells are batched products.
"""

import math
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any, TypeAlias

import numpy as np
import scipy.sparse as sp
import skfem
from skfem.helpers import dot, grad

from femwalk.errors import InputError
from femwalk.fem.space.lagrange import LagrangeSpace, Sampled
from femwalk.fem.space.space import Space
from femwalk.geometry.cells.simplices import volumes
from femwalk.geometry.mesh.triangulation import Triangulation
from femwalk.numerics.lagrange import slopes_at
from femwalk.numerics.linear.mass import DiagonalMass, Mass
from femwalk.numerics.parallel.threads import PART, in_parts
from femwalk.numerics.quadrature import gauss_rule

# Cells of high order are taken so few at once that their matrices have about so many entries,
# but no fewer than make a product quick.
ENTRIES, FEWEST_CELLS = 1 << 18, 128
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


Basis: TypeAlias = skfem.CellBasis


def linear_basis(mesh: Triangulation) -> Basis:
    """scikit-fem's, on the mesh's own coordinates."""
    if mesh.dim != mesh.width:
        raise InputError(
            "scikit-fem has no basis on a surface or a curve. Use the walk's matrices."
        )
    mesh_type, element = _KINDS[mesh.dim]
    return skfem.Basis(mesh_type(mesh.points.T.copy(), mesh.cells.T.copy()), element())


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


def _conducting(space: Space, conductivity: np.ndarray, at: slice) -> np.ndarray:
    """The entries above the diagonal of the stiffness matrices of some cells."""
    dim = space.mesh.dim
    if isinstance(space, LagrangeSpace):
        measure = space.cells.measure
        weights = conductivity.reshape(measure.shape)[at] * measure[at]
        factors = (space.inverse_grams(at)[np.triu_indices(dim)] * weights).swapaxes(0, 1)
        return factors.reshape(len(weights), -1) @ _slope_products(dim, space.order)
    # The gradients are constant, so the centroid is exact.
    centroid = np.full((dim, 1), 1 / (dim + 1)), np.array([1 / math.factorial(dim)])
    local = _local(_conduction, space.mesh.flat[..., at], conductivity[at], quadrature=centroid)
    return local[:, *np.triu_indices(dim + 1, 1)]


@lru_cache(maxsize=4)
def _slope_products(dim: int, order: int) -> np.ndarray:
    """∂N_i ∂N_j for each i < j, with a row for each pair of edges and each quadrature point."""
    slopes = slopes_at(order, gauss_rule(dim, order + 1)[0]).swapaxes(0, 1)
    first, second = (slopes.take(each, axis=2) for each in np.triu_indices(slopes.shape[2], 1))
    pairs = zip(*np.triu_indices(dim), strict=True)
    return np.vstack([first[a] * second[b] + (a != b) * first[b] * second[a] for a, b in pairs])


def stiffness_matrix(space: Space, conductivity: np.ndarray) -> sp.csr_array:
    """∫ κ ∇N_i·∇N_j."""
    if space.mesh.revolved and not isinstance(space, LagrangeSpace):
        conductivity = conductivity * space.mesh.girths(space.mesh.centres)
    between = _off_diagonal(space, partial(_conducting, space, conductivity))
    # A constant has no gradient, so each row sums to zero.
    return sp.csr_array(between - sp.diags_array(between.sum(axis=1)))


def _off_diagonal(space: Space, entries_of: Callable[[slice], np.ndarray]) -> sp.csr_array:
    """A symmetric matrix with no diagonal, from each cell's entries above its own."""
    unknowns = space.elements
    first, second = np.triu_indices(width := unknowns.shape[1], 1)

    entries = np.empty((len(unknowns), len(first)))
    places = np.empty((2, *entries.shape), np.int32 if space.size < 1 << 31 else np.int64)

    def part(at: slice) -> None:
        numbers = unknowns[at].astype(places.dtype)
        ends = numbers.take(first, axis=1), numbers.take(second, axis=1)
        entries[at], places[0, at], places[1, at] = (
            entries_of(at),
            np.minimum(*ends),
            np.maximum(*ends),
        )

    # Each thread keeps the memory of its largest part, and scikit-fem has many arrays for each.
    in_parts(part, len(unknowns), min(PART // 2, max(ENTRIES // width**2, FEWEST_CELLS)))
    upper = sp.csr_array((entries.ravel(), tuple(places.reshape(2, -1))), (space.size,) * 2)
    return upper + upper.T


def mass_matrix(space: Space, capacity: np.ndarray) -> Mass:
    """∫ w N_i N_j."""
    if isinstance(space, LagrangeSpace):
        unknowns, values, measure = space.cells
        weights = capacity.reshape(measure.shape) * measure
        products = np.multiply(*(values[:, each] for each in np.triu_indices(values.shape[1], 1)))
        diagonal = np.bincount(unknowns.ravel(), (weights @ np.square(values)).ravel())
        between = _off_diagonal(space, lambda at: weights[at] @ products)
        return Mass(sp.csr_array(between + sp.diags_array(diagonal)))
    if space.lumped:
        return DiagonalMass(space.mesh.lumped(capacity))
    weights = capacity * space.mesh.girths(space.mesh.centres)
    return Mass(_products(space.unknowns, space.mesh.flat, weights, space.size))


def _on_wall(space: Space, facets: np.ndarray, h: np.ndarray | None) -> Sampled:
    """Curved facets at quadrature points, whose measure is times `h`, given at all nodes."""
    assert isinstance(space, LagrangeSpace)
    unknowns, values, measure = space.facets(facets)
    if h is not None:
        measure = measure * np.maximum(np.vecdot(values, h[unknowns][:, None]), 0)
    return Sampled(unknowns, values, measure)


def _flat_weights(space: Space, facets: np.ndarray, h: np.ndarray | None) -> np.ndarray:
    girths = space.mesh.girths(space.points[facets].mean(axis=1))
    return girths if h is None else girths * h[facets].mean(axis=1)


def wall_matrix(space: Space, facets: np.ndarray, h: np.ndarray | None = None) -> sp.csr_array:
    """∮ h N_i N_j over `facets`, with any `h` at all nodes."""
    if isinstance(space, LagrangeSpace):
        unknowns, values, measure = _on_wall(space, facets, h)
        entries = values.swapaxes(1, 2) @ (measure[..., None] * values)
        return _gathered(unknowns, entries, space.size)
    weights = _flat_weights(space, facets, h)
    return _products(facets, space.mesh.flat_facets(facets), weights, space.size)


def facet_integrals(space: Space, facets: np.ndarray, h: np.ndarray | None = None) -> sp.csr_array:
    """∮ h N_i over each of `facets`, as rows."""
    if isinstance(space, LagrangeSpace):
        unknowns, values, measure = _on_wall(space, facets, h)
        entries = (measure[:, None] @ values)[:, 0]
    else:
        areas = volumes(space.mesh.flat_facets(facets)) * _flat_weights(space, facets, h)
        unknowns, entries = facets, np.repeat(areas / space.mesh.dim, space.mesh.dim)
    rows = entries.ravel(), unknowns.ravel(), unknowns.shape[1] * np.arange(len(facets) + 1)
    return sp.csr_array(rows, shape=(len(facets), space.size))


def leak_matrix(
    space: Space, facets: np.ndarray, h: np.ndarray, so_far: sp.csr_array
) -> sp.csr_array:
    """∮ h N_i N_j, to be added to the stiffness `so_far`.

    Beside a lumped mass, φ stays positive only while no link between two nodes is. What would make
    one so goes on the diagonal, which keeps each node's loss.
    """
    leak = wall_matrix(space, facets, h)
    links = sp.coo_array(sp.triu(leak, 1))
    if not (space.lumped and links.nnz):
        return leak
    excess = np.clip(links.data + so_far[links.coords], 0, links.data)
    upper = sp.csr_array((excess, links.coords), shape=leak.shape)
    return sp.csr_array(leak - upper - upper.T + sp.diags_array((upper + upper.T).sum(axis=1)))


def _products(numbers: np.ndarray, flat: np.ndarray, weight: np.ndarray, size: int) -> sp.csr_array:
    # The walls of a line are points.
    entries = _local(_storage, flat, weight, intorder=2) if len(flat) else weight
    return _gathered(numbers, entries, size)


def _gathered(numbers: np.ndarray, entries: np.ndarray, size: int) -> sp.csr_array:
    places = numbers.repeat(numbers.shape[1], axis=1), np.tile(numbers, numbers.shape[1])
    return sp.csr_array((entries.ravel(), tuple(map(np.ravel, places))), shape=(size, size))
