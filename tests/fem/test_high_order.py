"""Lagrange cells of orders 1 to 4, straight and curved, against closed forms."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import pyvista as pv
import skfem
from reference import grid, reflected_gaussian
from scipy.linalg import eigvalsh
from scipy.special import jn_zeros
from skfem.models import laplace, mass

import femwalk as fw
from femwalk.front import unwrap
from femwalk.geometry.cells.bends import Bends
from femwalk.geometry.mesh.mesh import mesh_of
from femwalk.numerics.lagrange import lattice

ORDERS = [1, 2, 3, 4]


def unit(points):
    return points / np.linalg.norm(points, axis=1, keepdims=True)


def walk_of(mesh, order, onto=None, make=fw.Walk, **options):
    """With `onto`, the wall or the surface truly lies where that takes its points."""
    if onto:
        own = unwrap(mesh)
        sides = np.sort(own.cells if own.dim < own.width else own.walls)
        keys = np.unique(sides[:, lattice(sides.shape[1] - 1, 6)].reshape(-1, 6), axis=0)
        straight = own.points[keys].mean(axis=1)
        bends = Bends(np.arange(len(own.points)), keys, onto(straight) - straight)
        mesh = mesh_of(replace(own, bends=bends))
    return make(mesh, order=order, **options)


def ball(dim, parts):
    """A cube's grid, blown up into the unit ball."""
    points, cells = grid(dim, parts)
    # Each octant is a mirror image of one, so that no cell has all its corners on the wall.
    signs = np.array(list(np.ndindex((2,) * dim))) * 2 - 1
    every = (signs[:, None] * points).reshape(-1, dim) + 0.0
    cells = np.vstack([cells + n * len(points) for n in range(len(signs))])
    points, numbers = np.unique(every, return_inverse=True, axis=0)
    cells = numbers.ravel()[cells]
    turned = np.linalg.det(np.diff(points[cells], axis=1)) < 0
    cells[turned, :2] = cells[turned, 1::-1]
    lengths = np.maximum(np.linalg.norm(points, axis=1), 1e-9)
    return fw.Mesh(points * (np.abs(points).max(axis=1) / lengths)[:, None], cells)


def fitted_order(counts, errors):
    return -np.polyfit(np.log(counts), np.log(errors), 1)[0]


@pytest.mark.parametrize(
    ("dim", "order", "element"),
    [(1, 2, "LineP2"), (2, 3, "TriP3"), (2, 4, "TriP4"), (3, 2, "TetP2")],
)
def test_the_rates_are_those_of_scikit_fems_own_elements(dim, order, element):
    points, cells = grid(dim, 3, jitter=0.2)
    kind = [skfem.MeshLine1, skfem.MeshTri1, skfem.MeshTet1][dim - 1]
    basis = skfem.Basis(kind(points.T, cells.T), getattr(skfem, f"Element{element}")())
    theirs = eigvalsh(laplace.assemble(basis).toarray(), mass.assemble(basis).toarray())
    ours = walk_of(fw.Mesh(points, cells), order).spectrum(6).eigenvalues
    np.testing.assert_allclose(ours[1:], theirs[1:6], rtol=1e-9)


@pytest.mark.filterwarnings("ignore::femwalk.ResolutionWarning")
@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize(("dim", "counts"), [(1, [6, 12, 24]), (2, [4, 7, 12]), (3, [3, 5])])
def test_the_heat_kernel_converges_at_one_order_more_than_its_cells(dim, counts, order):
    random, errors = np.random.default_rng(0), []
    sources, probes = random.random((40 // dim**2, dim)), random.random((500, dim))
    exact = np.array([reflected_gaussian(probes, source, 0.1) for source in sources])
    for count in counts:
        result = walk_of(fw.Mesh(*grid(dim, count)), order).transition(sources, 0.1, tol=1e-10)
        np.testing.assert_allclose(result.phi.integral(), 1, rtol=1e-9)
        errors.append(np.linalg.norm(result.phi(probes) - exact))
    assert fitted_order(counts, errors) == pytest.approx(order + 1, abs=0.5)


@pytest.mark.parametrize("order", ORDERS)
def test_a_curved_disks_rate_converges_at_twice_the_order(order):
    counts = [2, 3, 5]
    walks = (walk_of(ball(2, count), order, unit, boundary="absorbing") for count in counts)
    rates = [walk.spectrum(1).eigenvalues[0] for walk in walks]
    errors = np.abs(np.subtract(rates, jn_zeros(0, 1)[0] ** 2))
    assert fitted_order(counts, errors) == pytest.approx(2 * order, abs=0.7)


def test_a_curved_ball_and_sphere_are_exact_with_few_cells():
    solid = walk_of(ball(3, 2), 4, unit, boundary="absorbing")
    assert solid.spectrum(1).eigenvalues[0] == pytest.approx(np.pi**2, rel=1e-4)
    points = unit(np.random.default_rng(0).normal(size=(200, 3)))
    radii = np.linspace(0.5, 1, 200)  # some lie between a chord and its arc
    times = solid.hitting_time("boundary")(points * radii[:, None])
    inside = np.isfinite(times)
    assert inside[:190].all()
    np.testing.assert_allclose(times[inside], (1 - radii[inside] ** 2) / 6, atol=2e-5)
    shell = pv.Icosphere(nsub=1)
    sphere = walk_of(fw.Mesh(unit(shell.points.astype(float)), shell.regular_faces), 4, unit)
    np.testing.assert_allclose(sphere.spectrum(9).eigenvalues[1:], [2] * 3 + [6] * 5, rtol=1e-5)
    height = sphere.evolve(lambda x: x[:, 2], 0.5)(points)
    np.testing.assert_allclose(height, points[:, 2] / np.e, atol=5e-5)


def test_a_smooth_density_and_the_globe_keep_the_order():
    points, cells = grid(1, 24)
    rod = fw.Mesh(14 * points - 7, cells)
    walk = walk_of(rod, 4, density=lambda x: np.exp(-(x[:, 0] ** 2) / 2), model=fw.Model(1, 1))
    np.testing.assert_allclose(walk.spectrum(4).eigenvalues[1:], [1, 2, 3], rtol=1e-7)
    points, cells = grid(2, 4)
    lune = fw.Mesh(points * [40, 60], cells, geographic=True)
    area = walk_of(lune, 4).evolve(1, 0).total
    assert area == pytest.approx(6371.0088**2 * np.radians(40) * np.sin(np.pi / 3), rel=1e-10)


@pytest.mark.parametrize("dim", [1, 2, 3])
def test_a_cubic_is_exact_under_every_kind_of_wall_and_its_books_close(dim):
    """u = x³ + 1, with κ = 1 + x and a decay of 2."""
    sides = {"left": lambda x: x[:, 0] == 0, "right": lambda x: x[:, 0] == 1}
    mesh = fw.Mesh(*grid(dim, 2, jitter=0.2)).with_boundaries(**sides)

    def supply(x):
        return 2 * (x[:, 0] ** 3 + 1) - 6 * x[:, 0] - 9 * x[:, 0] ** 2

    probes = np.random.default_rng(0).random((50, dim))
    for right in (fw.Fixed(2), fw.Flux(6), fw.Robin(3, 4)):
        options = {
            "conductivity": lambda x: 1 + x[:, 0],
            "boundary": {"left": fw.Fixed(1), "right": right},
        }
        walk = walk_of(mesh, 3, make=fw.Walk.from_coefficients, **options)
        result = walk.evolve(0, [0.1, np.inf], supply=supply, decay=2, tol=1e-10)
        np.testing.assert_allclose(result[1](probes), probes[:, 0] ** 3 + 1, rtol=1e-8)
        assert [result.flow[side][1] for side in sides] == pytest.approx([0, -6], abs=1e-8)
        change = result.supplied - result.decayed - result.outflow["boundary"]
        assert change[0] == pytest.approx(result.total[0], rel=1e-8)


def test_a_cell_that_its_wall_would_fold_over_is_eased_and_says_so():
    mesh = fw.Mesh([[0, 0], [1, 0], [0.5, 0.1], [0.5, 2]], [[0, 1, 2], [1, 3, 2], [3, 0, 2]])

    def dented(points, depth):
        return points + np.outer(
            (points[:, 1] == 0) * points[:, 0] * (1 - points[:, 0]), [0, depth]
        )

    slight, deep = (walk_of(mesh, 3, partial(dented, depth=depth)) for depth in (0.06, 0.8))
    assert slight.evolve(1, 0).total == pytest.approx(1 - 0.06 / 6)
    missed = deep.evolve(1, 0).total - (1 - 0.8 / 6)
    assert 0 < missed < 0.8 / 6
    assert deep.transition([0.5, 1], 10).mesh_error == pytest.approx(missed, rel=0.3)


def test_a_probability_is_sharp_at_a_jump_and_a_walk_goes_on_from_it():
    mesh = fw.Mesh(*grid(2, 4)).with_regions(left=lambda x: x[:, 0] < 0.5)
    walk = walk_of(mesh, 3, density=lambda x: np.where(x[:, 0] < 0.5, 99, 1) * np.exp(x[:, 1]))
    early, late, last = walk.transition([0.6, 0.4], [8, 11, 1e6], tol=1e-10).probability
    probes = np.array([[0.499, 0.3], [0.501, 0.9], [0, 0]])
    exact = np.array([99, 1, 99]) * np.exp(probes[:, 1]) / (50 * (np.e - 1))
    np.testing.assert_allclose(last(probes), exact, rtol=1e-8)
    assert [last.integral(), last.integral("left")] == pytest.approx([1, 0.99], rel=1e-9)
    assert last.integral(fw.Domain.box([0.6, 0], [1, 1])) == pytest.approx(0.008, rel=1e-3)
    further = walk.transition(early, 3, tol=1e-10).probability
    np.testing.assert_allclose(further.values, late.values, atol=1e-8 * late.values.max())
