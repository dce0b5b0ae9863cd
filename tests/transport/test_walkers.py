"""Random paths under currents and tensors, and through walls, beside closed forms."""

import numpy as np
import pytest

import femwalk as fw

ROD, SQUARE = fw.Domain.box([0], [1]), fw.Domain.box([0, 0], [1, 1])
build = fw.Walk.from_coefficients


def ends(walk, source, t, count=3000):
    return walk.sample_paths(source, t, count, steps=5, seed=0)[:, -1]


def test_walkers_turn_with_a_current_and_spread_as_the_tensor_says():
    disk = fw.Domain.ball([0, 0], 1).mesh(0.1)
    found = ends(build(disk, conductivity=1e-4, drift=lambda x: x[:, ::-1] * [-1, 1]), [0.5, 0], 6)
    np.testing.assert_allclose(found.mean(axis=0), [np.cos(6) / 2, np.sin(6) / 2], atol=0.003)
    np.testing.assert_allclose(found.var(axis=0), 1.2e-3, rtol=0.1)
    tensor = np.array([[5, 2], [2, 2]]) / 500
    found = ends(build(disk, conductivity=tensor, drift=[0.2, 0]), [0, 0], 1)
    np.testing.assert_allclose(np.cov(found.T), 2 * tensor, rtol=0.12)


def test_walkers_pile_up_downstream_or_leave_by_an_open_wall():
    found = ends(build(ROD.mesh(0.04), conductivity=0.25, drift=[1.0]), [0.2], 1.5)
    assert found.mean() == pytest.approx(1 / -np.expm1(-4) - 1 / 4, abs=0.012)
    walk = build(ROD.mesh(0.02), conductivity=0.1, drift=[1.0], boundary=fw.Open())
    left = np.isfinite(ends(walk, [0.2], 0.8)).mean()
    assert left == pytest.approx(walk.survival([0.2], 0.8), abs=0.03)


def test_walkers_come_in_at_the_other_side():
    walls = {"xmin": fw.Periodic("xmax"), "ymin": fw.Periodic("ymax")}
    walk = build(SQUARE.mesh(0.1), conductivity=0.01, drift=[1, -0.5], boundary=walls)
    waves = np.exp(2j * np.pi * ends(walk, [0.5, 0.5], 1.25)).mean(axis=0)
    exact = np.exp(2j * np.pi * np.array([1.75, -0.125]) - 0.05 * np.pi**2)
    np.testing.assert_allclose(waves, exact, atol=0.04)


def test_a_fence_hands_walkers_over_at_its_rate():
    mesh = ROD.mesh(0.125, conform=fw.Domain.box([0], [0.5]))
    mesh = mesh.with_regions(a=lambda x: x[:, 0] < 0.5, b=lambda x: x[:, 0] > 0.5)
    walk = build(mesh, conductivity={"a": 1, "b": 3}, boundary={("a", "b"): fw.Contact(0.7)})
    over = (ends(walk, [0.2], 0.3) > 0.5).mean()
    assert over == pytest.approx(walk.transition([0.2], 0.3).probability.integral("b"), abs=0.025)


def test_walkers_in_a_body_of_revolution_are_mostly_far_from_its_axis():
    walk = fw.Walk(SQUARE.mesh(0.1), axisymmetric=True)
    assert ends(walk, [0.3, 0.5], 0.4, 1000)[:, 0].mean() == pytest.approx(2 / 3, abs=0.025)
