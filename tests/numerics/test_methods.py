"""Each method that a cost estimate can pick, against exact exponentials of grid matrices."""

import numpy as np
import pytest
import scipy.sparse as sp
from reference import grid
from scipy.sparse.linalg import splu

import femwalk as fw
from femwalk.front import unwrap
from femwalk.numerics.eigen.blocks import block_modes
from femwalk.numerics.linear.mass import DiagonalMass
from femwalk.numerics.linear.system import System
from femwalk.numerics.time.integrator import Integrator
from femwalk.numerics.time.job import Job, Task


def medium(dim, side, **options):
    """A slow ball in a fast cube."""
    mesh = fw.Mesh(*grid(dim, side, jitter=0.15))
    slow = np.linalg.norm(mesh.points[mesh.cells].mean(axis=1) - 0.5, axis=1) < 0.35
    return fw.Walk.from_coefficients(mesh, capacity=np.where(slow, 30.0, 1.0), **options)


def exact(system, loads, time):
    """The inverse Laplace transform, along a parabola."""
    total = 0
    for angle in np.pi * np.arange(1, 28, 2) / 28:
        place = 28 * (0.1309 - 0.1194 * angle**2 + 0.25j * angle)
        matrix = (sp.diags_array(place * system.mass.totals) + time * system.stiffness).tocsc()
        factor = splu(matrix, "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True})
        slope = 2 * np.exp(place) * (0.25j - 0.2388 * angle)
        total += (slope * factor.solve(loads.toarray().T + 0j).T).imag
    return total


def run(method, walk, sources, times, *tols):
    """For each `tol`: the methods that ran, and the error as a share of it, in the worse norm."""
    discrete, times = unwrap(walk).discrete, np.array(times)
    system, loads = (
        discrete.system,
        discrete.restricted(discrete.space.source_loads(np.array(sources))),
    )
    expected = np.array([exact(system, loads[:3], time) for time in times])
    for tol in tols:
        job = Job(system, loads, times, "auto", tol, None, False, None)
        states, ran = job.run(Task(method, slice(None), np.arange(len(sources))))
        missed = states[:, :3] - expected
        in_max = np.abs(missed).max(axis=2) / expected.max(axis=2)
        yield ran, np.max([in_max, system.mass.norm(missed) / system.mass.norm(expected)]) / tol


@pytest.mark.parametrize(
    ("method", "dim", "side", "count", "times", "walls"),
    [
        ("lanczos", 2, 40, 64, [0.25, 0.4], "reflecting"),
        ("lanczos", 2, 40, 64, [0.3], fw.Robin(2.0)),
        ("products", 3, 8, 2, [0.003, 0.05], "reflecting"),
        ("products", 3, 9, 1, [0.1], "absorbing"),
        ("patches", 2, 90, 3, [0.0008], "reflecting"),
    ],
)
def test_each_method_meets_tol(method, dim, side, count, times, walls, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    monkeypatch.setattr("femwalk.numerics.time.products.SHARED", 100)
    sources = np.random.default_rng(0).uniform(0.1, 0.9, (count, dim))
    sources = 0.5 + (sources - 0.5) / 4 if method == "patches" else sources
    sources[-1] = sources[0]  # which makes a block singular
    for ran, error in run(method, medium(dim, side, boundary=walls), sources, times, 1e-3, 1e-8):
        assert ran == {method} and error < 1


@pytest.mark.parametrize(
    ("sides", "count", "time", "method"),
    [
        ((100, 100), 1, 3e3, "chebyshev"),
        ((100, 100), 64, 3e3, "lanczos"),
        ((30, 30, 30), 1, 20, "products"),
        ((500, 500), 8, 3, "patches"),
    ],
)
def test_the_costs_pick_the_method_that_the_manual_names_for_a_job(sides, count, time, method):
    system = lattice(*sides)[0]
    loads = sp.eye_array(system.size, format="csr")[
        np.linspace(0, system.size - 1, count, dtype=int)
    ]
    blocks = Integrator().blocks(system, loads, np.array([time], float))
    assert {name for *_, ran in blocks for name in ran} == {method}


def test_walks_that_leave_their_patches_are_solved_whole(monkeypatch):
    walk, sources = medium(2, 90, boundary="absorbing"), [[0.5, 0.5], [0.84, 0.5], [0.05, 0.5]]
    ((ran, error),) = run("patches", walk, sources, [0.002], 1e-3)
    assert "patches" in ran and len(ran) == 2 and error < 1
    monkeypatch.setattr("femwalk.numerics.time.patches.DETOUR", 0.3)  # only the rim can tell
    ((ran, error),) = run("patches", walk, sources[:1], [0.002], 1e-3)
    assert "patches" not in ran and error < 1


def test_a_patch_is_round_the_node_that_has_the_load():
    mesh = fw.Mesh(*grid(2, 80))
    walk = fw.Walk.from_coefficients(mesh, conductivity=lambda x: np.where(x[:, 0] < 0.5, 1e-6, 1))
    ((_, error),) = run("patches", walk, [[0.5, 0.5]], [2e-5], 1e-6)
    assert error < 1


def test_products_leave_a_result_that_rounding_would_drown_to_the_factor():
    walk = fw.Walk(fw.Mesh(*grid(1, 60)), boundary="absorbing")
    result = walk.transition([0.5], 4.0, solver="products")
    assert result.settings["solver"] == "chebyshev"
    late = fw.Walk(walk.mesh).transition([0.5], 1e6, tol=1e-3, solver="products")
    np.testing.assert_allclose(late.phi.values, 1, rtol=1e-3)
    rate = 2 * 60**2 * (1 - np.cos(np.pi / 60))
    assert result.phi([0.5]) == pytest.approx(2 * np.exp(-4 * rate), rel=1e-5)


def test_the_number_of_cores_does_not_change_the_answer(monkeypatch):
    def solved(cores):
        monkeypatch.setenv("OMP_NUM_THREADS", cores)
        sources = np.linspace([0.1, 0.1], [0.9, 0.8], 40)
        return medium(2, 72).transition(sources, 0.02).phi.values

    np.testing.assert_allclose(solved("1"), solved("3"), rtol=0, atol=1e-10)


def lattice(*sides):
    """The system of a grid of unit masses and springs, and all its rates."""
    stiffness, rates = sp.csr_array((1, 1)), np.zeros(1)
    for side in sides:
        steps = sp.csr_array(np.diff(np.eye(side), axis=0))
        stiffness = sp.kronsum(steps.T @ steps, stiffness, format="csr")
        rates = np.add.outer(rates, 2 - 2 * np.cos(np.pi * np.arange(side) / side)).ravel()
    ones = np.ones(len(rates))
    return System(DiagonalMass(ones), sp.csr_array(stiffness), 0 * ones, len(sides)), np.sort(rates)


def test_a_block_finds_every_copy_of_a_repeated_rate_or_gives_up():
    cube, rates = lattice(14, 14, 14)
    found, vectors = block_modes(cube, cube.resolvent(100.0), 12, 1e-10)
    np.testing.assert_allclose(found, rates[1:17], rtol=1e-10)  # the twelfth is one of six
    np.testing.assert_allclose(vectors @ vectors.T, np.eye(16), atol=1e-10)
    tied = lattice(5, 5, 5, 5, 5)[0]  # whose second rate comes ten times
    assert block_modes(tied, tied.resolvent(100.0), 14, 1e-10) is None


def test_rough_modes_are_good_to_their_tol_and_are_not_kept():
    walk = medium(2, 60)
    rough, exact = walk.spectrum(20, tol=1e-3), walk.spectrum(20)
    np.testing.assert_allclose(rough.eigenvalues, exact.eigenvalues, rtol=1e-4)
    system, vectors = unwrap(walk).discrete.system, exact.functions.values
    residuals = (system.stiffness @ vectors.T).T / system.mass.totals - exact.eigenvalues[
        :, None
    ] * vectors
    assert system.mass.norm(residuals).max() < 1e-6


def test_what_cannot_fit_is_refused_with_its_size_and_a_solid_needs_no_factor(monkeypatch):
    walk, points = medium(3, 20), np.full((5000, 3), 0.5)
    monkeypatch.setenv("FEMWALK_MEMORY_GB", "0.01")
    for job, cure in (
        (lambda: walk.transition(points, [1, 2]), r"0\.741 GB.* store="),
        (lambda: walk.kernel(points, t=1), r"5,000 × 5,000 .*0\.4 GB"),
        (lambda: walk.spectrum(500), "500 modes"),
        (lambda: walk.transition(points[0], 1, solver="chebyshev"), "factor .*coarser mesh"),
    ):
        monkeypatch.setattr("femwalk.numerics.linear.multigrid.is_installed", lambda: False)
        with pytest.raises(fw.InputError, match=cure):
            job()
    assert walk.transition(points[:20], 0.5).settings["solver"] == "products"


def test_stored_fields_are_those_in_memory_and_need_little_of_it(square, tmp_path, monkeypatch):
    walk, sources = fw.Walk(square, boundary="absorbing"), np.linspace([0.2, 0.2], [0.8, 0.7], 40)
    held = walk.transition(sources, [0.5, 0.004])
    monkeypatch.setenv("FEMWALK_MEMORY_GB", "0.001")
    stored = walk.transition(sources, [0.5, 0.004], store=tmp_path / "phi.npy")
    np.testing.assert_allclose(np.load(tmp_path / "phi.npy"), held.phi.values, atol=1e-4)
    np.testing.assert_allclose(stored.mass, held.mass, rtol=1e-5)
    assert isinstance(stored.phi[3].values, np.memmap)
