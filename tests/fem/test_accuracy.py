"""The error that answers report, and the accuracy that is asked for, against closed forms."""

import json
import pickle
import re

import numpy as np
import pytest
from reference import grid, reflected_gaussian
from scipy.special import jn_zeros

import femwalk as fw
from femwalk.cli.main import main

SQUARE, DISK = fw.Domain.box([0, 0], [1, 1]), fw.Domain.ball([0, 0], 1)
PROBES = np.random.default_rng(0).random((20_000, 3))
IN_DISK = np.sqrt(PROBES[:, :1]) * np.c_[np.cos(99 * PROBES[:, 1]), np.sin(99 * PROBES[:, 1])]


def error(found, exact):
    return np.linalg.norm(found - exact, axis=-1) / np.linalg.norm(exact, axis=-1)


def true_error(result, t):
    probes = PROBES[:, : result.sources.shape[-1]]
    return error(result.phi(probes), reflected_gaussian(probes, result.sources.ravel(), t))


@pytest.mark.parametrize(
    ("dim", "t", "accuracy", "order"),
    [(1, 1e-4, 1e-8, "auto"), (2, 1e-3, 1e-6, "auto"), (2, 0.01, 2e-3, 1), (3, 0.03, 5e-3, 3)],
)
def test_a_transition_is_as_good_as_asked_and_says_how_good(dim, t, accuracy, order):
    walk = fw.Walk(fw.Domain.box([0] * dim, [1] * dim), accuracy=accuracy, order=order)
    result = walk.transition([0.31] * dim, t)
    assert true_error(result, t) / 2 < result.mesh_error <= accuracy
    assert result.mesh_error < 4 * true_error(result, t)
    assert result.phi.values.shape == (len(result.walk.mesh.points),)
    assert order in ("auto", result.walk.order)


def test_a_users_mesh_is_refined_for_an_accuracy_and_stays_as_it_is():
    mesh = fw.Mesh(*grid(2, 5, jitter=0.2))
    result = fw.Walk(mesh, accuracy=1e-4).transition([0.31, 0.31], 2e-3)
    assert true_error(result, 2e-3) < 1e-4
    assert len(mesh.points) == 36 < len(result.walk.mesh.points)


def test_rates_fields_in_time_hitting_times_and_kernels_are_as_good_as_asked():
    cold = fw.Walk(DISK, boundary="absorbing", accuracy=1e-7)
    modes = cold.spectrum(3)
    exact = np.r_[jn_zeros(0, 1), jn_zeros(1, 1), jn_zeros(1, 1)] ** 2
    np.testing.assert_allclose(modes.eigenvalues, exact, rtol=1e-7)
    assert modes.mesh_error.shape == (3,) and (modes.mesh_error < 1e-7).all()
    walk, x = fw.Walk(SQUARE, accuracy=1e-6), PROBES[:, :2]
    waves = walk.evolve(lambda x: np.cos(7 * np.pi * x[:, 0]), 0.002)
    assert error(waves(x), np.cos(7 * np.pi * x[:, 0]) * np.exp(-0.098 * np.pi**2)) < 1e-6
    assert 0 < waves.mesh_error < 1e-6
    time = fw.Walk(DISK, accuracy=1e-6).hitting_time(fw.Domain.ball([0, 0], 0.05))
    radii = np.linalg.norm(IN_DISK, axis=1).clip(0.05)
    assert error(time(IN_DISK), np.log(radii / 0.05) / 2 - (radii**2 - 0.0025) / 4) < 2e-6
    assert 0 < time.mesh_error < 1e-6
    exact = [reflected_gaussian(x[:5], each, 0.001) for each in x[:5]]
    np.testing.assert_allclose(walk.kernel(x[:5], t=0.001), exact, atol=1e-5 * np.max(exact))


def test_a_miss_gives_the_error_that_was_reached():
    with pytest.warns(fw.ResolutionWarning, match="accuracy of 1e-09 is missed.*max_nodes") as said:
        result = fw.Walk(SQUARE, accuracy=1e-9, max_nodes=1500).transition([0.31, 0.31], 0.005)
    stated = float(re.search(r"about (\S+),", str(said[0].message))[1])
    assert stated == pytest.approx(true_error(result, 0.005), rel=0.5)
    assert len(result.walk.mesh.points) <= 1500


def test_a_domain_warns_of_over_a_hundredth_and_a_mesh_is_asked():
    with pytest.warns(fw.ResolutionWarning, match="the mesh's error is about"):
        result = fw.Walk(SQUARE, order=1, max_nodes=300).transition([0.31, 0.31], 0.012)
    assert 0.01 < result.mesh_error == pytest.approx(true_error(result, 0.012), rel=0.4)
    same = fw.Walk(result.walk.mesh).transition([0.31, 0.31], 0.012)
    assert same.mesh_error == pytest.approx(result.mesh_error)


def test_the_error_sees_a_wall_that_linear_cells_cut_off():
    """The mixed field is 1 over the area, which cells of any order give on the polygon."""
    result = fw.Walk(DISK.mesh(0.4)).transition([0, 0], 100)
    assert result.mesh_error == pytest.approx(np.pi * result.phi([0, 0]) - 1, rel=0.3)


@pytest.mark.parametrize(
    ("name", "value"),
    [*(("order", n) for n in (0, 2.5, "high", 99)), *(("accuracy", a) for a in (0, 2, "fine"))],
)
def test_a_senseless_order_or_accuracy_is_named(name, value):
    with pytest.raises(fw.InputError, match=name):
        fw.Walk(SQUARE, **{name: value})


def test_a_result_keeps_its_order_its_error_and_its_walk(tmp_path, no_pictures):
    shape = DISK - fw.Domain.box([0, 0], [2, 2])
    walk = fw.Walk(shape, lambda x: 2 + x[:, 0], boundary="absorbing", order=3, max_nodes=2500)
    result, x = walk.transition([-0.3, -0.2], [0.1, 0.2], tol=1e-9), -np.abs(IN_DISK[:200])
    result.save(tmp_path / "out")
    summary = json.loads((tmp_path / "out" / "summary.json").read_text())
    assert summary["format"] == 2
    for again in (fw.load(tmp_path / "out"), pickle.loads(pickle.dumps(result))):
        assert again.walk.order == 3
        np.testing.assert_array_equal(again.mesh_error, result.mesh_error)
        np.testing.assert_allclose(again.psi(x), result.psi(x), atol=1e-12)
        anew = again.walk.transition([-0.3, -0.2], [0.1, 0.2], tol=1e-9)
        np.testing.assert_allclose(anew.phi(x), result.phi(x), atol=1e-9)
    for suffix in ("vtu", "msh", "xdmf"):
        result.probability[0].save(path := tmp_path / f"field.{suffix}")
        np.testing.assert_allclose(fw.Field.read(path)(x), result.probability[0](x), atol=1e-12)


def test_the_command_meets_its_accuracy_and_ends_with_the_error(tmp_path, capsys, no_pictures):
    SQUARE.mesh(0.2).save(tmp_path / "square.vtu")
    options = "--source 0.31,0.31 --time 0.004 --accuracy 1e-5"
    assert not main(["walk", f"{tmp_path}/square.vtu", *options.split(), "-o", f"{tmp_path}/o"])
    result = fw.load(tmp_path / "o")
    assert true_error(result, 0.004).max() < 1e-5
    assert "error" in "".join(capsys.readouterr().err.splitlines()[-3:])
    assert "mesh_error" in (tmp_path / "o" / "summary.json").read_text()


@pytest.mark.parametrize("foreseen", [True, False])
def test_a_thin_wall_that_coarse_cells_cannot_bend_round_is_meshed_anew(foreseen, monkeypatch):
    if not foreseen:
        monkeypatch.setattr("femwalk.fem.fitting.choice.LOST", np.inf)
    hollow = fw.Domain.ball([0, 0, 0], 1) - fw.Domain.ball([0.466, 0, 0], 0.514)
    result = fw.Walk(hollow, accuracy=2e-3, order=3).transition([-0.5, 0, 0], 20.0)
    assert result.phi([-0.5, 0, 0]) == pytest.approx(3 / (4 * np.pi * (1 - 0.514**3)), rel=2e-3)
