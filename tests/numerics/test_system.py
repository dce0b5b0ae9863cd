"""The solvers under a consistent, sparse mass matrix, and what they refuse."""

import numpy as np
import pytest
import scipy.sparse as sp
from reference import grid, reflected_gaussian, worst

import femwalk as fw
from femwalk.fem.assembly import DiscreteProblem
from femwalk.fem.space.space import Space
from femwalk.front import unwrap
from femwalk.numerics.eigen.slowest import slowest_modes
from femwalk.numerics.linear.mass import Mass
from femwalk.numerics.linear.system import System
from femwalk.numerics.time.integrator import Integrator


def consistent(mesh, **options):
    problem = unwrap(fw.Walk(mesh, **options)).discrete.problem
    return fw.Walk(DiscreteProblem(problem, Space(mesh, lumped=False)))


def rod(parts):
    """Linear elements on [0, 1], their rates, and their M-orthonormal cosines."""
    h, ends = 1 / parts, np.r_[1, np.full(parts - 1, 2.0), 1]
    links = sp.diags_array([np.ones(parts)] * 2, offsets=[-1, 1])
    mass, stiffness = h / 6 * (2 * sp.diags_array(ends) + links), (sp.diags_array(ends) - links) / h
    angles = np.pi * h * np.arange(parts + 1)
    modes = np.cos(np.outer(angles, np.arange(parts + 1)))
    modes /= np.sqrt(np.sum(modes @ mass * modes, axis=1, keepdims=True))
    system = System(Mass(sp.csr_array(mass)), sp.csr_array(stiffness), np.zeros(parts + 1), 1)
    return system, 6 / h**2 * (1 - np.cos(angles)) / (2 + np.cos(angles)), modes


@pytest.mark.parametrize(("parts", "count"), [(40, 8), (400, 8), (400, 90), (3000, 12)])
def test_the_spectrum_of_a_rod_has_the_rates_of_its_consistent_mass(parts, count):
    system, rates, modes = rod(parts)
    found, vectors = slowest_modes(system, count)
    np.testing.assert_allclose(found, rates[:count], rtol=1e-8)
    overlaps = vectors @ system.mass.matrix @ modes[:count].T
    np.testing.assert_allclose(np.abs(overlaps), np.eye(count), atol=1e-7)


@pytest.mark.parametrize(
    ("options", "error"),
    [({"tol": 1e-10}, 1e-10), ({"solver": "bdf2", "time_steps": 400}, 1e-4)],
)
def test_a_transition_on_a_rod_is_the_sum_of_its_modes(options, error):
    (_, rates, modes), times = rod(60), np.array([0.002, 0.05, 3])
    found = consistent(fw.Mesh(*grid(1, 60))).transition([0.25], times, **options).phi.values
    exact = np.exp(-np.outer(times, rates)) * modes[:, 15] @ modes
    assert max(map(worst, found, exact)) < error
    assert worst(fw.Walk(fw.Mesh(*grid(1, 60))).transition([0.25], 0.002).phi, exact[0]) > 5e-3


@pytest.mark.parametrize(("dim", "parts", "error"), [(2, 75, 2e-3), (3, 10, 0.1)])
def test_many_sources_in_a_cube_have_the_kernel_of_images(dim, parts, error):
    mesh = fw.Mesh(*grid(dim, parts, jitter=0.15))
    sources = np.random.default_rng(0).uniform(0.2, 0.8, (20, dim))
    result = consistent(mesh).transition(sources, 0.08)
    assert result.settings["solver"] == ("lanczos" if dim == 2 else "chebyshev")
    for source, found in zip(sources, result.phi.values, strict=True):
        assert worst(found, reflected_gaussian(mesh.points, source, 0.08)) < error


def test_consistent_rates_lie_above_those_of_an_absorbing_square_and_lumped_ones_below():
    mesh, exact = fw.Mesh(*grid(2, 50)), np.pi**2 * np.array([2, 5, 5, 8, 10, 10])
    above = consistent(mesh, boundary="absorbing").spectrum(6).eigenvalues
    below = fw.Walk(mesh, boundary="absorbing").spectrum(6).eigenvalues
    assert (below < exact).all() and (exact < above).all() and (above < 1.006 * exact).all()


def test_a_simulation_with_decay_and_a_held_end_has_its_closed_form():
    mesh = fw.Domain.box([0], [1]).mesh(0.01)
    x, walk = mesh.points[:, 0], consistent(mesh, boundary={"xmin": fw.Fixed(1)})
    steady, wave = np.cosh(2 * (1 - x)) / np.cosh(2), np.sin(np.pi * x / 2)
    found = walk.evolve(steady + wave, [0, 0.2, np.inf], decay=4).values
    left = np.exp(-(4 + np.pi**2 / 4) * np.array([[0], [0.2], [np.inf]]))
    assert worst(found, steady + left * wave) < 1e-4


def test_no_solver_gets_a_system_that_lacks_what_it_needs():
    walk = consistent(fw.Mesh(*grid(1, 60)))
    with pytest.raises(fw.InputError, match="'products' needs a diagonal mass"):
        walk.transition([0.5], 0.1, solver="products")
    plain = rod(10)[0]
    drifting = System(plain.mass, plain.stiffness, plain.leak, 1, symmetric=False)
    with pytest.raises(fw.InputError, match="needs a symmetric stiffness"):
        slowest_modes(drifting, 2)
    with pytest.raises(fw.InputError, match="needs a symmetric stiffness"):
        next(Integrator("chebyshev").blocks(drifting, sp.eye_array(11, format="csr"), np.ones(1)))
