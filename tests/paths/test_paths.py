import meshio
import numpy as np
import pytest
import shapely
from PIL import Image
from reference import grid
from scipy.stats import chi2

import femwalk as fw
from femwalk.front import unwrap

Domain, Walk = fw.Domain, fw.Walk
RIGHT = Domain.box([0, -1], [1, 1])
JUMP = 1 + fw.Region(RIGHT, 199)


@pytest.fixture(scope="module")
def halves():
    return Domain.box([-1, -1], [1, 1]).mesh(0.06, conform=RIGHT)


@pytest.fixture(scope="module")
def sphere():
    return Domain.ball([0, 0, 0], 1).surface().mesh(0.1)


def chance_of(ends, result, source):
    """The p-value of the ends' survival and first moments, under a transition field."""
    mesh = result.walk.mesh
    fine = mesh.cells.ravel()
    volumes = np.bincount(fine, np.repeat(unwrap(mesh).volumes / (mesh.dim + 1), mesh.dim + 1))

    def moments(points):
        offsets = points - source
        squares = np.square(offsets).sum(axis=1)
        return np.nan_to_num(np.c_[offsets[:, 0], squares, np.isfinite(squares)])

    seen = moments(ends)
    gap = seen.mean(axis=0) - result.probability.values * volumes @ moments(mesh.points)
    return chi2.sf(len(ends) * gap @ np.linalg.pinv(np.cov(seen.T), 1e-10) @ gap, 3)


def tilted(x):
    return np.array([[3, 1], [1, 1]]) * np.exp(x[:, :1, None])


CASES = {
    "a 200× jump": ("halves", {"density": JUMP}, [0.3, 0], 4),
    "a 200× jump in κ": ("halves", {"density": JUMP, "model": "diffusion-map"}, [0.1, 0], 0.02),
    "absorbing walls": ("halves", {"boundary": "absorbing"}, [0.75, 0], 0.04),
    "leaky walls and a metric": (
        "halves",
        {"boundary": fw.Robin(4), "metric": tilted},
        [0.6, 0],
        0.1,
    ),
    "the sphere": ("sphere", {}, [0.6, 0.8, 0], 0.2),
    "tetrahedra": (
        None,
        {"density": lambda x: np.exp(2 * x[:, 0]), "model": "lattice"},
        [0.3, 0, 0],
        0.085,
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_end_points_match_the_field_and_not_one_whose_diffusivity_is_a_seventh_off(name, request):
    fixture, options, source, t = CASES[name]
    mesh = request.getfixturevalue(fixture) if fixture else Domain.ball([0, 0, 0], 1).mesh(0.11)
    walk = Walk(mesh, **options)
    ends = walk.sample_paths(source, t, 10_000, steps=2, seed=0)[:, -1]
    chances = [
        chance_of(ends, walk.transition(source, t * each), source) for each in (1, 6 / 7, 8 / 7)
    ]
    assert chances[0] > 1e-3 and max(chances[1:]) < 1e-6


def test_walkers_cross_a_jump_in_the_share_of_the_closed_form():
    line = Domain.box([-3], [3]).mesh(0.25)
    walk = Walk.from_coefficients(
        line,
        conductivity=lambda x: np.where(x[:, 0] < 0, 1, 4),
        capacity=lambda x: np.where(x[:, 0] < 0, 1, 2.25),
    )
    ends = walk.sample_paths([0], 0.02, 4000, steps=1, seed=0)[:, -1]
    assert (ends > 0).mean() == pytest.approx(3 / (1 + 3), abs=0.02)


def test_walkers_share_the_arms_of_a_fork_by_their_conductivity():
    points = np.r_[[[0, 0]], np.eye(2), [[-1, 0]]]
    mesh = fw.Mesh(points, [[0, 1], [0, 2], [0, 3]]).refined().refined()
    walk = Walk.from_coefficients(
        mesh, conductivity=lambda x: 1 + 3 * (x[:, 1] > 0), capacity=lambda x: 1 + 3 * (x[:, 1] > 0)
    )
    ends = walk.sample_paths([0, 0], 0.01, 4000, steps=1, seed=0)[:, -1]
    assert (ends[:, 1] > 0).mean() == pytest.approx(4 / 6, abs=0.02)


def test_fine_outputs_have_brownian_steps_repeat_with_a_seed_and_start_from_a_density(halves):
    walk = Walk(halves, 4.0)
    paths = walk.sample_paths([0, 0], 0.01, 20, steps=1000, seed=1)
    assert np.diff(paths, axis=1).var() == pytest.approx(2 * 0.25 * 1e-5, rel=0.03)
    np.testing.assert_array_equal(paths, walk.sample_paths([0, 0], 0.01, 20, steps=1000, seed=1))
    starts = walk.sample_paths(lambda x: 1 + x[:, 0], 1e-9, 3000, steps=1, seed=1)[:, 0]
    assert starts.mean(axis=0) == pytest.approx([1 / 3, 0], abs=0.03)


def test_no_walker_crosses_a_thin_wall_and_a_geographic_one_spreads_in_kilometres():
    rooms = (Domain.box([0, 0], [1, 1]) - Domain.box([0.5, -1], [0.501, 2])).mesh(0.1)
    paths = Walk(rooms).sample_paths([0.45, 0.5], 0.5, 300, seed=0)
    assert paths.min() >= 0 and paths[..., 0].max() <= 0.5 and paths.max() <= 1
    sea = Domain.box([178, 59], [182, 61], geographic=True).mesh(10)
    ends = Walk.from_diffusivity(sea, 2).sample_paths([-180, 60], 50, 3000, steps=1, seed=0)[:, 1]
    assert ends.std(axis=0) * [55.6, 111.2] == pytest.approx([np.sqrt(200)] * 2, rel=0.04)


def test_a_bridge_has_its_mean_and_its_variance_at_the_middle():
    walk = Walk(Domain.box([-1, -1], [1, 1]).mesh(0.04), 2.0)
    paths = walk.sample_paths([-0.2, 0], 0.06, 6000, end=[0.2, 0.1], steps=4, seed=0)
    np.testing.assert_allclose(paths[:, -1], [[0.2, 0.1]] * 6000)
    assert paths[:, 2].mean(axis=0) == pytest.approx([0, 0.05], abs=0.005)
    assert paths[:, 2].var(axis=0) == pytest.approx([0.5 * 0.06 / 2] * 2, rel=0.05)


def test_a_bridge_round_an_island_by_a_lossy_wall_follows_the_product_of_the_kernels():
    mesh = (Domain.box([-1, -1], [1, 1]) - Domain.box([-0.1, -0.5], [0.1, 0.3])).mesh(0.07)
    walk = Walk(mesh, lambda x: 2 + x[:, 0], boundary={"ymin": "absorbing"})
    ends = [[-0.5, -0.2], [0.5, -0.2]]
    middles = walk.sample_paths(ends[0], 0.5, 1200, end=ends[1], steps=2, seed=0)[:, 1]
    result = walk.transition(ends, 0.25)
    product = result.probability.values[0] * result.phi.values[1]
    for found, nodes in ((middles, mesh.points), (middles**2, mesh.points**2)):
        exact = fw.Field(mesh, product * nodes.T).integral() / fw.Field(mesh, product).integral()
        assert (np.abs(found.mean(axis=0) - exact) < 4 * found.std(axis=0) / np.sqrt(1200)).all()


def length(path):
    return np.linalg.norm(np.diff(path, axis=0), axis=1).sum()


@pytest.mark.parametrize("dim", [1, 2, 3])
def test_the_least_action_in_a_uniform_box_is_along_the_straight_line(dim):
    walk = Walk(fw.Mesh(*grid(dim, 4, jitter=0.2)), rate=3)
    start, end = np.array([[0.1, 0.15, 0.9], [0.9, 0.6, 0.2]])[:, :dim]
    path, span = walk.least_action_path(start, end, steps=50), np.linalg.norm(end - start)
    assert length(path) == pytest.approx(span, rel=1e-3)
    np.testing.assert_allclose(path, np.linspace(start, end, 51), atol=0.015 if dim == 3 else 1e-3)
    assert walk.action(path, 2) == pytest.approx(span**2 / (4 * 3 * 2), rel=2e-3)


def test_the_least_action_hugs_an_obstacle():
    disk = Domain.ball([0, 0.05], 0.5)
    walk = Walk((Domain.box([-1.2, -1], [1.2, 1]) - disk).mesh(0.04))
    path, away = walk.least_action_path([-1, 0], [1, 0]), np.hypot(1, 0.05)
    arc = np.pi - 2 * np.arctan(0.05) - 2 * np.arccos(0.5 / away)
    exact = 2 * np.sqrt(away**2 - 0.25) + 0.5 * arc
    assert length(path) == pytest.approx(exact, rel=1e-3)
    assert walk.action(path, 1) == pytest.approx(exact**2 / 4, rel=2e-3)
    assert shapely.distance(shapely.points(path), shapely.Point(0, 0.05)).min() > 0.499
    with pytest.warns(fw.FemwalkWarning, match="leaves the domain"):
        assert walk.action(np.linspace([-1, 0], [1, 0], 2), 1) == np.inf


def test_the_least_action_obeys_snells_law(halves):
    path = Walk(halves, 1 + fw.Region(RIGHT, 3)).least_action_path([-0.6, -0.7], [0.7, 0.5])
    first, last = path[40] - path[0], path[-1] - path[-41]
    assert (first[1] / np.hypot(*first)) / (last[1] / np.hypot(*last)) == pytest.approx(2, rel=2e-3)
    assert np.hypot(*first) / np.hypot(*last) == pytest.approx(2, rel=2e-3)


def test_the_least_action_is_a_great_circle_and_a_hyperbolic_arc(sphere):
    start, end = np.array([[0.6, 0.8, 0], [-0.8, 0, 0.6]])
    path, pole = Walk(sphere).least_action_path(start, end), np.cross(start, end)
    assert np.abs(path @ pole).max() < 0.005
    assert length(path) == pytest.approx(np.arccos(start @ end), rel=2e-3)
    plane = Walk(
        Domain.box([-1, 0.4], [1, 1.3]).mesh(0.03), metric=lambda x: np.eye(2) / x[:, 1:, None] ** 2
    )
    arc = plane.least_action_path([-0.8, 0.6], [0.8, 0.6])
    np.testing.assert_allclose(np.hypot(*arc.T), 1, atol=0.02)
    assert plane.action(arc, 1) == pytest.approx(np.arccosh(1 + 1.6**2 / 0.72) ** 2 / 4, rel=5e-3)


def test_the_action_of_a_line_through_a_jump_adds_its_parts(halves):
    paths = [[[-0.5, 0], [0.5, 0]], [[0, 0], [np.nan, np.nan]]]
    np.testing.assert_allclose(
        Walk(halves, JUMP).action(paths, 2), [201 / 2 / 8, np.nan], rtol=3e-3
    )


@pytest.mark.parametrize("dim", [1, 2, 3])
def test_paths_are_saved_as_lines_and_drawn(dim, tmp_path, small):
    walk = Walk(fw.Mesh(*grid(dim, 8)), boundary="absorbing")
    paths = walk.sample_paths([0.5] * dim, 0.1, 6, steps=50, seed=0)
    fw.save_paths(tmp_path / "paths.vtu", paths, 0.1)
    lines, there = meshio.read(tmp_path / "paths.vtu"), np.isfinite(paths[..., 0])
    assert not there.all() and len(lines.cells_dict["line"]) == there.sum() - 6
    np.testing.assert_array_equal(lines.points[:, :dim], paths[there])
    np.testing.assert_allclose(np.diff(lines.point_data["time"][lines.cells_dict["line"]]), 0.002)
    result, blue = walk.transition([0.5] * dim, 0.1), []
    for drawn in (None, paths):
        result.plot(tmp_path / "a.png", paths=drawn)
        pixels = np.asarray(Image.open(tmp_path / "a.png")).astype(int)
        blue.append((pixels[..., 1] > pixels[..., 0] + 15).sum())
    assert blue[1] > blue[0] + 300


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda w: w.sample_paths([0.5], 1, 0), "n must be"),
        (lambda w: w.sample_paths([0.5], 1e30, 1), "moves"),
        (lambda w: w.sample_paths([1.5], 1, 1), "outside"),
        (lambda w: w.sample_paths([0.5], 1, 1, end=[2.5]), "never gets to"),
        (lambda w: w.sample_paths([0.5], 1, 1, seed=-1), "seed"),
        (lambda w: w.least_action_path([0.5], [2.5]), "separate pieces"),
        (lambda w: w.action([[0.5]], 1), "two finite points"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(fw.InputError, match=message):
        call(Walk((Domain.box([0], [1]) | Domain.box([2], [3])).mesh(0.05)))


def test_a_fast_bridge_keeps_its_pace_and_one_too_short_for_the_mesh_is_brownian():
    walk = Walk(Domain.box([0, 0], [1, 1]).mesh(0.04))
    for t, start, end in ((0.012, 0.1, 0.9), (1e-8, 0.4, 0.6)):
        middles = walk.sample_paths([start, 0.5], t, 1000, end=[end, 0.5], steps=2, seed=0)[:, 1]
        assert middles.mean(axis=0) == pytest.approx(0.5, abs=0.15 * np.sqrt(t / 2))
        assert middles.std(axis=0) == pytest.approx(np.sqrt(t / 2), rel=0.08)


def test_neither_a_bridge_nor_the_action_passes_through_a_thin_wall():
    walk = Walk((Domain.box([0, 0], [1, 1]) - Domain.box([0.495, -1], [0.505, 0.9])).mesh(0.05))
    with pytest.raises(fw.InputError, match="round a wall"):
        walk.sample_paths([0.45, 0.7], 0.003, 50, end=[0.55, 0.7], seed=0)
    paths = walk.sample_paths([0.45, 0.6], 0.2, 40, end=[0.55, 0.6], steps=400, seed=0)
    assert paths[..., 1].max(axis=1).min() > 0.87
    with pytest.warns(fw.FemwalkWarning, match="leaves the domain"):
        assert walk.action([[0.4, 0.1], [0.6, 0.1]], 1) == np.inf


def test_a_start_on_an_absorbing_wall_is_the_end_and_paths_may_differ_in_length(halves, tmp_path):
    paths = Walk(halves, boundary="absorbing").sample_paths([-1, 0.3], 1e-4, 50, seed=0)
    assert np.isnan(paths[:, 1:]).all() and np.isfinite(paths[:, 0]).all()
    fw.save_paths(tmp_path / "a.vtu", [np.eye(2), np.arange(8).reshape(4, 2)])
    assert meshio.read(tmp_path / "a.vtu").cell_data["path"][0].tolist() == [0, 1, 1, 1]


def test_the_action_of_a_path_round_a_sharp_cape_is_that_of_the_way_round():
    walk = Walk((Domain.box([0, 0], [1, 1]) - Domain.box([0.49, -1], [0.51, 0.8])).mesh(0.02))
    path = walk.least_action_path([0.4, 0.1], [0.6, 0.1], steps=7)
    assert walk.action(path, 1) == pytest.approx(
        (2 * np.hypot(0.09, 0.7) + 0.02) ** 2 / 4, rel=1e-3
    )


def test_a_bridge_across_a_jump_follows_the_product_of_the_closed_forms():
    """On a long rod with κ = 1 on the left, x / √κ is a skew Brownian motion."""
    mesh, right, time = fw.Mesh(np.linspace(-4, 4, 81)[:, None], np.c_[:80, 1:81]), 4, 0.1
    kappa = np.where(np.arange(80) < 40, 1, right)
    walk, x = fw.Walk.from_coefficients(mesh, conductivity=kappa), np.arange(-3.9995, 4, 0.001)
    middles = walk.sample_paths([-0.4], time, 3000, end=[0.5], steps=2, seed=0)[:, 1, 0]

    def kernel(start):
        root = np.sqrt(right)
        y, y0 = (np.where(each > 0, each / root, each) for each in (x, start))
        echo = np.sign(y0) * (root - 1) / (root + 1)
        direct, mirrored = (np.exp(-(gap**2) / (2 * time)) for gap in (y - y0, abs(y) + abs(y0)))
        return direct + echo * mirrored

    shares = np.cumsum(kernel(-0.4) * kernel(0.5))
    levels = [0.1, 0.5, 0.9]
    exact, found = np.interp(levels, shares / shares[-1], x), np.quantile(middles, levels)
    assert np.ptp(found) == pytest.approx(np.ptp(exact), rel=0.04)
    assert abs(found[1] - exact[1]) < 0.03 * np.ptp(exact)


def test_a_bridge_that_ends_a_few_cells_beyond_a_stark_jump_warns():
    mesh = fw.Mesh(np.linspace(-1, 1, 21)[:, None], np.c_[:20, 1:21])
    walk = fw.Walk.from_coefficients(mesh, conductivity=np.where(np.arange(20) < 10, 1, 0.04))
    with pytest.warns(fw.ResolutionWarning, match="so near a jump in κ needs cells 1.[56] times"):
        walk.sample_paths([-0.3], 0.6, 2, end=[0.35], seed=0)
