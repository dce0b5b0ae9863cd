"""What holds for every shape and density, tried on seeded random ones."""

import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import grid
from scipy.stats import special_ortho_group

import femwalk as fw

pytestmark = pytest.mark.filterwarnings("ignore::femwalk.ResolutionWarning")
quick = settings(max_examples=12, derandomize=True, database=None, deadline=None)
MODELS = ("yeang-szummer", "lattice", "diffusion-map", "fick")


class Case(NamedTuple):
    points: np.ndarray
    cells: np.ndarray
    density: np.ndarray
    model: str
    time: float
    sources: np.ndarray

    def walk(self, **options):
        return fw.Walk(fw.Mesh(self.points, self.cells), self.density, model=self.model, **options)


@st.composite
def cases(draw):
    """A bent and stretched grid with cells knocked out, perhaps curved through more dimensions."""
    dim = draw(st.integers(1, 3))
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    points, cells = grid(dim, {1: 40, 2: 9, 3: 4}[dim], jitter=0.15)
    cells = cells[random.random(len(cells)) >= draw(st.sampled_from([0, 0.1, 0.4]))]
    used, cells = np.unique(cells, return_inverse=True)
    points = points[used] * np.exp(random.uniform(-1, 1, dim))
    for _ in range(draw(st.integers(0, 3 - dim))):
        points = np.c_[points, 0.3 * np.sin(3 * points @ random.normal(size=points.shape[1]))]
    cells = cells.reshape(-1, dim + 1)
    density = draw(st.sampled_from([1, 30, 1e4])) ** random.random(len(cells))
    picked = points[cells[random.integers(len(cells), size=6)]]
    sources = np.einsum("sk,skx->sx", random.dirichlet(np.ones(dim + 1), 6), picked)
    if len(points) == len(cells):  # an array of that length would not say where it lies
        density = 2.0
    return Case(
        points, cells, density, draw(st.sampled_from(MODELS)), 10 ** draw(st.floats(-2, 3)), sources
    )


@quick
@given(cases())
@pytest.mark.filterwarnings("ignore:no walker is left")
def test_mass_falls_within_leaky_walls_as_the_backward_equation_says(case):
    walk, times = case.walk(boundary=fw.Robin(0.01)), [case.time, 3 * case.time]
    left = walk.transition(case.sources, times, tol=1e-9).mass
    assert (np.diff(left) <= 1e-8).all() and (left >= 0).all()
    np.testing.assert_allclose(walk.survival(case.sources, times), left, atol=1e-5)


@quick
@given(cases())
def test_the_kernel_is_symmetric_and_semidefinite(case):
    phi = case.walk().transition(case.sources, case.time, tol=1e-9).phi
    kernel, noise = phi(case.sources), 1e-8 * phi.values.max()
    np.testing.assert_allclose(kernel, kernel.T, atol=noise)
    assert np.linalg.eigvalsh(kernel).min() > -6 * noise


@quick
@given(cases(), st.floats(0.1, 5))
def test_two_walks_in_turn_are_one_walk(case, ratio):
    times = case.time * np.array([1, ratio, 1 + ratio])
    result = case.walk().transition(case.sources, times, tol=1e-9)
    products = result.probability.values[:, None, 0] * result.phi.values[None, :, 1]
    joined = fw.Field(result.walk.mesh, products).integral()
    np.testing.assert_allclose(
        joined, result.phi[:, 2](case.sources), atol=1e-7 * result.phi.values.max()
    )


@quick
@given(cases(), st.floats(-6, 6), st.floats(0, 1e3), st.integers(0, 99))
def test_moving_turning_and_rescaling_change_only_the_units(case, power, shift, seed):
    width, scale = case.points.shape[1], 10**power
    turn = np.eye(1) if width == 1 else special_ortho_group.rvs(width, random_state=seed)
    points, sources = (scale * (each @ turn + shift) for each in (case.points, case.sources))
    expected = case.walk().transition(case.sources, case.time, tol=1e-9).probability.values
    moved = case._replace(points=points).walk().transition(sources, case.time * scale**2, tol=1e-9)
    found = moved.probability.values * scale**moved.walk.mesh.dim
    np.testing.assert_allclose(found, expected, atol=1e-6 * expected.max())


@quick
@given(cases(), st.text(st.characters(exclude_categories=["Cs"]), min_size=1, max_size=8))
def test_a_loaded_result_is_the_saved_one(case, name):
    mesh = fw.Mesh(case.points, case.cells).with_regions(**{name: lambda x: x[:, 0] >= x[0, 0]})
    walk = fw.Walk(mesh, case.density, model=case.model, time_unit=name)
    result = walk.transition(case.sources[:2], [case.time, 2 * case.time])
    with tempfile.TemporaryDirectory() as folder:
        result.save(Path(folder, "out"), picture=False)
        loaded = fw.load(Path(folder, "out"))
    np.testing.assert_array_equal(loaded.psi.values, result.psi.values)
    assert (loaded.walk.time_unit, list(loaded.walk.mesh.regions)) == (name, [name])
    again = loaded.walk.transition(result.sources, result.times).phi.values
    np.testing.assert_allclose(again, result.phi.values, atol=1e-5 * again.max())


@settings(quick, max_examples=6)
@given(st.lists(st.floats(0.3, 1), min_size=5, max_size=14), st.floats(-3, 3))
def test_a_random_outline_keeps_its_area_and_its_samples_their_weight(radii, power):
    turns = np.exp(2j * np.pi * np.arange(len(radii)) / len(radii)) * radii * 10**power
    outline = shapely.Polygon(np.c_[turns.real, turns.imag])
    points = 0.1 * 10**power * np.random.default_rng(0).uniform(-1, 1, (30, 2))
    mesh = fw.Domain.polygon(outline).mesh(0.05 * 10**power)
    assert mesh.measure == pytest.approx(outline.area, rel=0.01)
    assert fw.Samples(points, bandwidth=0.1 * 10**power).on(mesh).integral() == pytest.approx(30)
