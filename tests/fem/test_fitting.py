import pickle

import numpy as np
import pytest
from reference import edge_lengths, grid, reflected_gaussian

import femwalk as fw
from femwalk.geometry.meshing.sizing import DEFAULT_NODES

STRIP = fw.Domain.box([0, 0], [4, 1])


def size_near(mesh, point, radius=0.15):
    lengths, middles = edge_lengths(mesh)
    return np.median(lengths[np.linalg.norm(middles - point, axis=1) < radius])


def test_sizes_go_as_the_root_of_the_diffusivity_and_change_gradually():
    mesh = fw.Walk(STRIP, 1 + fw.Region(fw.Domain.box([0, 0], [2, 1]), 8), max_nodes=6000).mesh
    assert size_near(mesh, [3.5, 0.5]) / size_near(mesh, [0.5, 0.5]) == pytest.approx(3, rel=0.1)
    assert size_near(mesh, [2.03, 0.5], 0.05) < 1.6 * size_near(mesh, [0.5, 0.5])
    assert 4000 < len(mesh.points) <= 6000


def test_cells_are_small_where_the_density_changes_fast():
    mesh = fw.Walk(
        STRIP, lambda x: 2 + np.tanh((x[:, 0] - 2) / 0.03), model="diffusion-map", max_nodes=4000
    ).mesh
    assert size_near(mesh, [2, 0.5], 0.05) < 0.5 * size_near(mesh, [1, 0.5])


def test_a_density_too_narrow_for_the_first_pilot_is_resolved():
    walk = fw.Walk(STRIP, 0.01 + fw.Gaussians([[1, 0.5]], 0.004**2), max_nodes=5000)
    assert walk.density([1, 0.5]) == pytest.approx(1 / (2 * np.pi * 0.004**2), rel=0.1)


@pytest.mark.parametrize(("dim", "budget", "gain"), [(1, 200, 3), (2, 2000, 3), (3, 2400, 1.05)])
def test_a_focus_resolves_earlier_times_within_the_budget(dim, budget, gain):
    cube, source = fw.Domain.box([0] * dim, [1] * dim), np.full(dim, 0.31)
    t, errors = [0.0005, 0.002, 0.03][dim - 1], []
    probes = source + np.random.default_rng(0).uniform(-1, 1, (2000, dim)) * min(
        3 * np.sqrt(t), 0.3
    )
    for focus in (None, source):
        walk = fw.Walk(cube, focus=focus, max_nodes=budget)
        assert len(walk.mesh.points) <= budget
        errors.append(
            np.linalg.norm(
                walk.transition(source, t).phi(probes) - reflected_gaussian(probes, source, t)
            )
        )
    assert errors[0] > gain * errors[1]


def test_a_mesh_takes_no_meshing_options(square):
    with pytest.raises(fw.InputError, match="stays as it is"):
        fw.Walk(square, focus=[0.5, 0.5])
    with pytest.raises(fw.InputError, match="outside"):
        fw.Walk(STRIP, focus=[9, 9], max_nodes=500)


@pytest.mark.parametrize(("dim", "parts"), [(1, 30), (2, 20), (3, 10)])
def test_mesh_error_is_near_the_true_error(dim, parts, tmp_path):
    walk, times = fw.Walk(fw.Mesh(*grid(dim, parts, jitter=0.15))), [0.05, 0.1]
    source, probes = np.full(dim, 0.37), np.random.default_rng(0).random((20_000, dim))
    result = walk.transition(source, times, estimate_error=True)
    exact = np.array([reflected_gaussian(probes, source, t) for t in times])
    true = np.linalg.norm(result.phi(probes) - exact, axis=1) / np.linalg.norm(exact, axis=1)
    np.testing.assert_allclose(result.mesh_error, true, rtol=0.35)
    assert walk.transition(source, times, estimate_error=False).mesh_error is None
    np.testing.assert_array_equal(walk.transition(source, times).mesh_error, result.mesh_error)
    result.save(tmp_path, picture=False)
    np.testing.assert_array_equal(fw.load(tmp_path).mesh_error, result.mesh_error)


def test_a_walk_that_has_lost_its_function_still_estimates_its_error(square):
    walk = fw.Walk(square, lambda x: 1 + x[:, 0], boundary="absorbing")
    first, second = (
        each.transition(fw.Gaussians([[0.4, 0.5]], 0.01), 0.02, estimate_error=True).mesh_error
        for each in (walk, pickle.loads(pickle.dumps(walk)))
    )
    assert second == pytest.approx(first, rel=0.1)


def test_the_finer_mesh_of_an_error_estimate_keeps_a_floor_of_zero():
    mesh, density = fw.Mesh(*grid(1, 400)), fw.Gaussians([[0.5]], 0.01)
    walks = (fw.Walk(mesh, density, floor=floor) for floor in (0, 1e-300))
    none, tiny = (walk.transition([0.1], 1e-8, estimate_error=True).mesh_error for walk in walks)
    assert none == pytest.approx(tiny) and none < 0.01


def test_a_ragged_outline_counts_towards_the_nodes_round_a_focus(monkeypatch):
    monkeypatch.setitem(DEFAULT_NODES, 2, 8000)
    turn = np.linspace(0, 2 * np.pi, 200, endpoint=False)
    radii = 1 + 0.03 * np.random.default_rng(0).random((len(turn), 1))
    shore = fw.Domain.polygon(radii * np.c_[np.cos(turn), np.sin(turn)])
    even, uneven = (
        fw.Walk(shore, density, focus=[0, 0], order=2)
        for density in (1, lambda x: 1 + 1e-3 * x[:, 0])
    )
    assert len(even.mesh.points) < 0.8 * len(uneven.mesh.points)
    assert even.transition([0, 0], 0.01).phi([0.1, 0]) == pytest.approx(
        np.exp(-0.25) / (0.04 * np.pi), rel=2e-3
    )
