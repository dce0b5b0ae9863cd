import json

import meshio
import numpy as np
import pandas as pd
import pytest

import femwalk as fw
from femwalk.cli.main import main

Domain, Walk = fw.Domain, fw.Walk
ROD = Domain.box([0], [1]).mesh(0.005)


@pytest.mark.parametrize(("dim", "size"), [(1, 0.02), (2, 0.06), (3, 0.2)])
def test_the_mean_exit_time_from_a_ball(dim, size):
    walk = Walk(Domain.ball([0] * dim, 2).mesh(size), rate=3)
    radii = np.array([0, 0.7, 1.4])
    got = walk.hitting_time("boundary")(radii[:, None] * np.eye(dim)[0])
    np.testing.assert_allclose(got, (4 - radii**2) / (2 * dim * 3), rtol=0.01)


@pytest.mark.parametrize("hole", [True, False])
def test_the_inner_wall_of_an_annulus_comes_first_by_the_logarithm_under_any_density(hole):
    inner, disk = Domain.ball([0, 0], 0.3), Domain.ball([0, 0], 1)
    mesh = (disk - inner if hole else disk).mesh(0.04)
    walk, radii = Walk(mesh, lambda x: np.exp(4 * x[:, 0])), np.array([0.4, 0.6, 0.8])
    got = walk.hitting_probability(inner, "boundary")
    np.testing.assert_allclose(
        got(radii[:, None] * [0.6, 0.8]), np.log(radii) / np.log(0.3), rtol=0.01
    )


def test_a_ball_that_cuts_through_tetrahedra_is_hit_as_often_as_it_should_be():
    walk = Walk(Domain.ball([0, 0, 0], 1).mesh(0.08), boundary="absorbing")
    got = walk.hitting_probability(Domain.ball([0, 0, 0], 0.35))([[0.6, 0, 0], [0, 0, -0.6]])
    np.testing.assert_allclose(got, (1 / 0.6 - 1) / (1 / 0.35 - 1), rtol=0.02)


def test_a_lossy_wall_ends_the_wait_and_takes_its_share():
    walk, x = Walk(ROD, boundary={"xmax": fw.Robin(2)}), np.array([0.25, 1])
    np.testing.assert_allclose(walk.hitting_probability("xmin")(x), 1 - 2 * x / 3)
    np.testing.assert_allclose(walk.hitting_time("xmin")(x), 2 * x / 3 - x**2 / 2)
    both = Walk(ROD, boundary={"xmin": "absorbing", "xmax": fw.Robin(2)})
    np.testing.assert_allclose(both.hitting_probability("xmin")(x), 1 - 2 * x / 3)
    np.testing.assert_allclose(both.absorbed(x[:, None])["xmax"], 2 * x / 3)


def test_a_target_in_another_piece_takes_for_ever(tmp_path):
    mesh = (Domain.box([0, 0], [1, 1]) | Domain.box([2, 0], [3, 1])).mesh(0.1)
    walk, target, points = Walk(mesh), Domain.box([-1, -1], [0.25, 2]), [[1, 1], [2, 0], [2.5, 0.4]]
    time = walk.hitting_time(target)
    np.testing.assert_allclose(time(points), [0.75**2 / 2, np.inf, np.inf], rtol=0.01)
    np.testing.assert_allclose(walk.hitting_probability(target)(points), [1, 0, 0], atol=1e-9)
    np.testing.assert_allclose(walk.survival(points, np.inf, target=target), [0, 1, 1])
    time.save(tmp_path / "time.vtu")
    time.plot(tmp_path / "time.png")
    np.testing.assert_array_equal(fw.Field.read(tmp_path / "time.vtu").values, time.values)


def test_survival_and_each_walls_share_follow_their_series():
    x, times, waves = 0.3, np.array([0.2, 0.01, 0.05]), np.pi * np.arange(1, 100)[:, None]
    terms = 2 * np.sin(waves * x) / waves * np.exp(-(waves**2) * times)
    left, right = 1 - x - terms.sum(axis=0), x + (terms * np.cos(waves)).sum(axis=0)
    absorbing = Walk(ROD, boundary="absorbing")
    shares = absorbing.absorbed([x], times)
    np.testing.assert_allclose([shares["xmin"], shares["xmax"]], [left, right], atol=1e-4)
    np.testing.assert_allclose(
        shares["boundary"], 1 - absorbing.transition([x], times).mass, atol=1e-6
    )
    np.testing.assert_allclose(
        Walk(ROD).survival([x], times, target="boundary"), 1 - left - right, atol=1e-4
    )
    assert Walk(ROD).absorbed(fw.Gaussians([[0.5]], 0.01), 1.0) == {"boundary": 0}


def test_the_sides_of_a_square_take_equal_shares_from_its_centre():
    shares = Walk(Domain.box([0, 0], [1, 1]).mesh(0.04), boundary="absorbing").absorbed([0.5, 0.5])
    assert shares == pytest.approx(
        {"boundary": 1} | dict.fromkeys(["xmin", "xmax", "ymin", "ymax"], 0.25), abs=1e-3
    )


@pytest.mark.parametrize(
    ("target", "avoid", "message"),
    [
        ("top", None, "xmin, xmax, boundary"),
        ([0.5], None, "small Domain.ball"),
        (Domain.box([0.501], [0.502]), None, "smaller than the cells"),
        ("xmin", Domain.box([-1], [0.5]), "to be avoided"),
    ],
)
def test_bad_targets_are_named(target, avoid, message):
    with pytest.raises(fw.InputError, match=message):
        Walk(ROD).hitting_probability(target, avoid)


def test_avoiding_the_boundary_on_the_way_to_a_wall_means_the_other_walls():
    assert Walk(ROD).hitting_probability("xmax", "boundary")([0.3]) == pytest.approx(0.3)


def test_the_command_writes_paths_and_the_passage_to_a_target(tmp_path, monkeypatch, small):
    monkeypatch.chdir(tmp_path)
    Domain.ball([0, 0], 1).mesh(0.05).save("disk.vtu")
    line = "walk disk.vtu --source 0.6,0 --time 0.05 --absorbing boundary --paths 4 -o out"
    assert main([*line.split(), "--target", "0,0,0.3"]) == 0
    summary = json.loads((tmp_path / "out/summary.json").read_text())
    assert summary["target"]["probability"] == pytest.approx([np.log(0.6) / np.log(0.3)], rel=0.01)
    assert summary["absorbed"]["boundary"][0][0] == pytest.approx(
        1 - summary["mass"][0][0], abs=1e-5
    )
    curve = pd.read_csv("out/survival.csv")
    assert np.trapezoid(curve.survival, curve.time) == pytest.approx(
        summary["target"]["mean_time"][0], rel=0.05
    )
    assert set(meshio.read("out/paths.vtu").cell_data["path"][0]) == {0, 1, 2, 3}
    assert (tmp_path / "out/hitting_time.png").exists() and fw.load("out").mass.shape == (1,)


def test_near_a_wall_or_a_target_the_start_is_exact_and_early_times_are_flagged():
    walk, target = Walk(ROD, boundary="absorbing"), Domain.box([0.5012], [0.6])
    points = [[0.001], [0], [0.501], [0.502]]
    assert walk.survival(points, 0, target=target).tolist() == [1, 0, 1, 0]
    assert walk.absorbed(points, 0)["xmin"].tolist() == [0, 1, 0, 0]
    with pytest.warns(fw.ResolutionWarning, match="too short"):
        walk.survival([0.001], 1e-7)


def test_parts_of_a_target_that_the_mesh_misses_are_reported():
    walk = Walk(Domain.box([0, 0], [1, 1]).mesh(0.05))
    speck = Domain.ball([0.9, 0.9], 0.08) | Domain.ball([0.112, 0.113], 0.005)
    for target in (speck, Domain.box([0.49, -1], [0.51, 2])):
        with pytest.warns(fw.ResolutionWarning, match="thinner than the cells"):
            walk.hitting_time(target)
