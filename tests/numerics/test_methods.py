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


def medium(dim, side, **options):
    """A slow ball in a fast cube."""
    mesh = fw.Mesh(*grid(dim, side, jitter=0.15))
    slow = np.linalg.norm(mesh.points[mesh.cells].mean(axis=1) - 0.5, axis=1) < 0.35
    return fw.Walk.from_coefficients(mesh, capacity=np.where(slow, 30.0, 1.0), **options)


def error(result, rows):
    """Against the inverse Laplace transform along a parabola, in the worse of the two norms."""
    operator = unwrap(result.walk).discrete
    system, sources = operator.system, result.sources[rows]
    loads = operator.restricted(operator.space.source_loads(sources))
    worst, angles = 0, np.pi * np.arange(1, 28, 2) / 28
    for step, time in enumerate(result.times):
        exact = 0
        for angle in angles:
            place = 28 * (0.1309 - 0.1194 * angle**2 + 0.25j * angle)
            matrix = (sp.diags_array(place * system.mass.totals) + time * system.stiffness).tocsc()
            factor = splu(matrix, "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True})
            slope = 2 * np.exp(place) * (0.25j - 0.2388 * angle)
            exact += (slope * factor.solve(loads.toarray().T + 0j).T).imag
        missed = result.phi.values[rows, step][:, operator.free] - exact
        in_max = np.abs(missed).max(axis=1) / exact.max(axis=1)
        worst = max(worst, in_max.max(), (system.mass.norm(missed) / system.mass.norm(exact)).max())
    return worst


@pytest.mark.filterwarnings("ignore::femwalk.ResolutionWarning")
@pytest.mark.parametrize("tol", [1e-3, 1e-8])
@pytest.mark.parametrize(
    ("method", "dim", "side", "count", "times", "walls"),
    [
        ("lanczos", 2, 72, 64, [0.25, 0.4], "reflecting"),
        ("lanczos", 2, 72, 64, [0.3], fw.Robin(2.0)),
        ("products", 3, 17, 2, [0.003, 0.05], "reflecting"),
        ("products", 3, 19, 1, [0.1], "absorbing"),
        ("patches", 2, 120, 3, [0.0002, 0.0008], "reflecting"),
    ],
)
def test_the_cheapest_method_runs_and_meets_tol(
    method, dim, side, count, times, walls, tol, monkeypatch
):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    monkeypatch.setattr("femwalk.numerics.time.products.SHARED", 1000)
    monkeypatch.setattr("femwalk.numerics.time.costs.PATCH_CALLS", -1)
    sources = np.random.default_rng(0).uniform(0.1, 0.9, (count, dim))
    sources = 0.5 + (sources - 0.5) / 4 if method == "patches" else sources
    sources[-1] = sources[0]
    result = medium(dim, side, boundary=walls).transition(sources, times, tol=tol)
    assert result.settings["solver"] == method
    assert error(result, [0, count // 2]) < tol
    np.testing.assert_allclose(
        result.phi.values[-1], result.phi.values[0], atol=tol * result.phi.values[0].max()
    )
    assert walls != "reflecting" or np.abs(result.mass - 1).max() < 1e-13


def test_walks_that_leave_their_patches_are_solved_whole(monkeypatch):
    monkeypatch.setattr("femwalk.numerics.time.costs.PATCH_CALLS", -1)
    walk = medium(2, 150, boundary="absorbing")
    result = walk.transition([[0.5, 0.5], [0.84, 0.5], [0.05, 0.5]], [0.004], tol=1e-3)
    assert "patches" in result.settings["solver"] and "+" in result.settings["solver"]
    assert error(result, [0, 1, 2]) < 1e-3
    monkeypatch.setattr(
        "femwalk.numerics.time.patches.DETOUR", 0.3
    )  # so that only the rim can tell
    result = walk.transition([[0.5, 0.5]], [0.004], tol=1e-3)
    assert "patches" not in result.settings["solver"] and error(result, [0]) < 1e-3


def test_a_patch_is_round_the_node_that_has_the_load(monkeypatch):
    monkeypatch.setattr("femwalk.numerics.time.costs.PATCH_CALLS", -1)
    mesh = fw.Mesh(*grid(2, 120))
    walk = fw.Walk.from_coefficients(mesh, conductivity=lambda x: np.where(x[:, 0] < 0.5, 1e-6, 1))
    with pytest.warns(fw.ResolutionWarning):
        assert error(walk.transition([[0.5, 0.5]], [2e-5]), [0]) < 1e-6


def test_products_leave_a_result_that_rounding_would_drown_to_the_factor():
    walk = fw.Walk(fw.Mesh(*grid(1, 60)), boundary="absorbing")
    result = walk.transition([0.5], 4.0, solver="products")
    assert result.settings["solver"] == "chebyshev"
    assert fw.Walk(walk.mesh).transition(
        [0.5], 1e6, tol=1e-3, solver="products"
    ).mass == pytest.approx(1)
    rate = 2 * 60**2 * (1 - np.cos(np.pi / 60))
    assert result.phi([0.5]) == pytest.approx(2 * np.exp(-4 * rate), rel=1e-5)


def test_the_number_of_cores_does_not_change_the_answer(monkeypatch):
    def solved(cores):
        monkeypatch.setenv("OMP_NUM_THREADS", cores)
        sources = np.linspace([0.1, 0.1], [0.9, 0.8], 40)
        return medium(2, 100).transition(sources, 0.02).phi.values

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
