import numpy as np
import pytest
from reference import grid, reflected_gaussian, worst

import femwalk as fw
from femwalk.density import folds


def test_a_given_bandwidth_is_the_deviation_of_a_reflected_gaussian(square):
    points, weights = np.array([[0.05, 0.3], [0.6, 0.6]]), [2, 5]
    got = fw.Samples(points, weights, bandwidth=0.15).on(square)
    expected = sum(
        w * reflected_gaussian(square.points, x, 0.15**2 / 2)
        for x, w in zip(points, weights, strict=True)
    )
    assert worst(got.values, expected) < 0.02
    assert got.integral() == pytest.approx(7)


def test_no_mass_crosses_land():
    inlet = fw.Domain.box([0, 0], [1, 1]) - fw.Domain.box([0.495, 0.1], [0.505, 2])
    points = np.random.default_rng(0).uniform([0.4, 0.8], [0.49, 1], (200, 2))
    density = fw.Samples(points).on(inlet.mesh(0.02))
    assert density([0.51, 0.9]) < 1e-4 * density([0.49, 0.9])
    assert density.integral() == pytest.approx(200)
    assert density.values.min() >= 0


@pytest.mark.parametrize(("dim", "parts", "limit"), [(1, 400, 0.1), (2, 60, 0.16), (3, 16, 0.3)])
def test_the_estimate_is_near_the_truth(dim, parts, limit):
    mesh = fw.Mesh(*grid(dim, parts))
    points = np.random.default_rng(0).normal(0.5, 0.1, (2000, dim))
    truth = reflected_gaussian(mesh.points, np.full(dim, 0.5), 0.005)
    error = fw.Samples(points).on(mesh).values / 2000 - truth
    assert fw.Field(mesh, np.abs(error)).integral() < limit


def test_cross_validation_sees_narrow_clusters_far_apart():
    mesh = fw.Mesh(*grid(1, 2000))
    points = np.random.default_rng(0).normal([0.2, 0.8], 0.005, (200, 2)).ravel()
    assert 0.001 < fw.Walk(mesh, fw.Samples(points, adaptive=False)).settings["bandwidth"] < 0.004


def test_neither_repeats_nor_the_order_of_rows_change_the_estimate(square):
    points = np.random.default_rng(0).normal(0.5, 0.12, (150, 2))
    once = fw.Samples(points).on(square).values
    assert worst(fw.Samples(points[::-1]).on(square).values, once) < 1e-6
    assert worst(fw.Samples(np.tile(points, (4, 1))).on(square).values / 4, once) < 0.03


def test_many_points_in_chunks_give_the_same_density(square, monkeypatch):
    points = np.random.default_rng(0).normal(0.5, 0.1, (5000, 2))
    whole = fw.Samples(points).on(square).values
    monkeypatch.setattr(folds, "CHUNK", 700)
    monkeypatch.setattr(folds, "SCORED", 2500)
    assert worst(fw.Samples(points).on(square).values, whole) < 0.08


@pytest.mark.parametrize("count", [1, 2, 3])
def test_very_few_points_make_a_density(square, count):
    points = [[0.2, 0.2], [0.3, 0.2], [0.2, 0.2]][:count]
    density = fw.Samples(points).on(square)
    assert density.integral() == pytest.approx(count)
    assert density([0.25, 0.2]) > 3 * density([0.9, 0.9])


def test_a_few_points_outside_are_left_out_and_many_are_refused():
    mesh = fw.Domain.box([0, 10], [1, 11]).mesh(0.1)
    points = np.random.default_rng(0).uniform([0, 10], [1, 11], (50, 2))
    with pytest.warns(
        fw.FemwalkWarning, match=r"1 of 51 samples are outside the domain, such as \(3, 3\)"
    ):
        assert fw.Samples(np.r_[points, [[3, 3]]]).on(mesh).integral() == pytest.approx(50)
    with pytest.raises(fw.InputError, match=r"50 of 50 .* swapped"):
        fw.Samples(points[:, ::-1]).on(mesh)


def test_a_bandwidth_finer_than_the_mesh_is_reported(square):
    with pytest.warns(fw.ResolutionWarning, match="mesh size of 0.001"):
        fw.Samples([[0.5, 0.5]], bandwidth=0.001).on(square)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"points": []}, "no samples"),
        ({"points": [[0, np.nan]]}, "finite"),
        ({"points": [[0, 0, 0]]}, "3 coordinates"),
        ({"weights": [1, 2]}, "1 observations"),
        ({"weights": [-1]}, "negative"),
        ({"bandwidth": "scott"}, "bandwidth"),
    ],
)
def test_bad_samples_are_named(square, arguments, message):
    with pytest.raises(fw.InputError, match=message):
        fw.Samples(**{"points": [[0.5, 0.5]]} | arguments).on(square)


def test_dense_places_are_smoothed_less():
    mesh, random = fw.Mesh(*grid(2, 60)), np.random.default_rng(0)
    points = np.r_[random.normal(0.25, 0.02, (300, 2)), random.normal(0.6, 0.11, (300, 2))]
    truth = sum(
        reflected_gaussian(mesh.points, np.full(2, m), s**2 / 2)
        for m, s in [(0.25, 0.02), (0.6, 0.11)]
    )
    adaptive, fixed = (
        fw.Samples(points, adaptive=each).on(mesh).values / 300 for each in (True, False)
    )
    errors = fw.Field(mesh, np.abs([adaptive - truth, fixed - truth])).integral()
    assert errors[0] < 0.75 * errors[1]


def test_a_whole_weight_counts_as_repeats(square):
    points = np.random.default_rng(0).normal(0.5, 0.12, (90, 2))
    weights = np.arange(90) % 3
    repeated = fw.Samples(points.repeat(weights, axis=0)).on(square).values
    assert worst(fw.Samples(points, weights).on(square).values, repeated) < 0.03


@pytest.mark.filterwarnings("ignore:the samples cluster")
def test_an_estimate_that_has_settled_on_its_pilot_reports_the_pilots_spread(monkeypatch):
    monkeypatch.setattr("femwalk.density.bandwidth._best_pilot", lambda *_: (0.05**2 / 2, 1e4))
    mesh, points = fw.Mesh(*grid(2, 40)), np.array([[0.5, 0.5], [0.5, 0.501]])
    walk = fw.Walk(mesh, fw.Samples(points), floor=1e-9)
    offsets = mesh.points[mesh.cells].mean(axis=1)[:, 0] - 0.5
    near = np.abs(offsets) < 0.2
    spread = np.sqrt(np.average(offsets[near] ** 2, weights=walk.density.values[near]))
    assert walk.settings["bandwidth"] == pytest.approx(spread, rel=0.1)
