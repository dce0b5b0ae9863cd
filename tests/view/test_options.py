import sys

import imageio_ffmpeg
import numpy as np
import pytest
import pyvista as pv
from PIL import Image, ImageSequence
from reference import grid
from seeing import hot, hot_spots, markers, pixels

import femwalk as fw
from femwalk.cli.main import main


@pytest.fixture(scope="module")
def flat(square):
    return fw.Walk(square).transition([0.5, 0.5], 0.004)


@pytest.fixture(scope="module")
def solid():
    return fw.Walk(fw.Mesh(*grid(3, 21))).transition([0.35, 0.5, 0.6], 0.008)


@pytest.fixture
def file(tmp_path):
    return tmp_path / "picture.png"


def coloured(file):
    """The pixels in the picture's left part that are neither pale nor grey."""
    red, green, _ = pixels(file)
    return (red > green + 0.1)[:, : int(0.8 * red.shape[1])].sum()


def test_a_log_scale_shows_the_tail_down_to_the_noise_and_no_further(square, flat, file, small):
    flat.plot(file)
    linear = coloured(file)
    flat.plot(file, log=True)
    fine = coloured(file)
    fw.Walk(square).transition([0.5, 0.5], 0.004, tol=1e-3).plot(file, log=True)
    # A Gaussian's area above a level grows with its logarithm: 1e-5 against 1e-2.
    assert fine > 3 * linear and fine / coloured(file) == pytest.approx(2.5, rel=0.15)


def test_limits_size_and_words_are_as_asked(square, flat, file):
    flat.plot(file, size=(4, 3), dpi=100)
    assert Image.open(file).size == (400, 300)
    own = hot(file).sum()
    flat.plot(file, size=(4, 3), dpi=100, limits=(0, 1))
    assert hot(file).sum() > 5 * own
    words = {"title": "$a", "label": "b_b", "captions": ["ccc"], "axis_labels": ["east", "north"]}
    flat.plot(file.with_suffix(".svg"), **words)
    text = file.with_suffix(".svg").read_text()
    assert all(f"<!-- {word} -->" in text for word in ("$a", "b_b", "ccc", "east", "north"))
    both = fw.Walk(square).transition([0.5, 0.5], [0.004, 0.02])
    both.plot(file, dpi=75)
    assert len(hot_spots(file)) == 2
    both.plot(file, dpi=75, limits="shared")
    assert len(hot_spots(file)) == 1


def test_density_phi_and_psi_stand_side_by_side(square, file, small):
    walk = fw.Walk(square, lambda x: 1 + 30 * np.exp(-((x - [0.75, 0.5]) ** 2).sum(axis=1) / 0.01))
    walk.transition([0.3, 0.5], 0.03).plot(file, field=["density", "phi"])
    spots, sources = (each[np.argsort(each[:, 0])] for each in (hot_spots(file), markers(file)))
    sources = sources[sources[:, 1] < sources[:, 1].max()]  # not the legend's
    assert spots[0, 0] > sources[0, 0] + 100 and spots[1, 0] < sources[1, 0]


@pytest.mark.parametrize(("low", "high"), [(-3, 22), (-20, -18), (1e5, 1e5 + 50)])
def test_the_colours_of_a_field_span_its_values(square, file, low, high):
    fw.Field(square, low + (high - low) * square.points[:, 0]).plot(file, axes=False)
    green = pixels(file)[1]
    across = green[len(green) // 2, 80 : int(0.75 * green.shape[1]) : 25]
    assert (np.diff(across) < 0).all() and np.ptp(across) > 0.7


def test_a_straight_curve_in_the_plane_shows_its_field(file):
    points, cells = grid(1, 60)
    fw.Walk(fw.Mesh(points * [1, 0], cells)).transition([0.3, 0], 0.004).plot(file)
    assert np.median(np.nonzero(hot(file))[1]) == pytest.approx(markers(file)[0, 0], abs=40)


def test_a_field_of_a_result_still_shows_its_source(square, file, small):
    fw.Walk(square).transition([[0.2, 0.3], [0.7, 0.6]], [0.004, 0.008]).phi[1, 0].plot(file)
    np.testing.assert_allclose(hot_spots(file), markers(file)[:1], atol=3)


@pytest.mark.parametrize("mode", ["shells", "slices", "clip", "volume"])
def test_each_way_into_a_solid_shows_the_peak_round_the_source(solid, file, mode, small):
    solid.plot(file, mode=mode, camera="-y")
    red, green, _ = pixels(file)
    rows, columns = np.nonzero((red > green + 0.2)[:-35, : int(0.8 * red.shape[1])])
    assert len(rows) > 1250
    np.testing.assert_allclose([columns.mean(), rows.mean()], markers(file)[0], atol=4)


def test_a_cut_has_the_bars_own_colour_and_no_ghost_mottles_what_is_kept(file):
    mesh = fw.Mesh(*grid(3, 6))
    field = fw.Field(mesh, np.zeros(len(mesh.points)))
    look = {"mode": "clip", "limits": (0, 1), "cmap": "autumn", "axes": False}
    field.plot(file, through=[0.5, 0.5, 0.5], normal="y", **look)
    red, green, _ = pixels(file)
    painted = (red > green + 0.4)[:, : int(0.8 * red.shape[1])].nonzero()
    bright, veiled = red[painted] > 0.9, green[painted] > 0.01
    assert (bright & veiled).mean() > 0.2  # the cut, seen through the ghost
    assert (~bright & veiled).mean() < 0.05  # the shaded walls, which have none before them


def test_the_camera_and_up_turn_the_picture(solid, file):
    def source(**options):
        solid.plot(file, axes=False, size=(5, 5), dpi=100, **options)
        return np.sign(markers(file)[0] - 250).tolist()

    assert source(camera="-y") == [-1, -1]
    assert source(camera="y") == [1, -1]
    assert source(camera="-y", up="-z") == [1, 1]


def test_a_depth_is_drawn_downwards_under_a_map_that_is_not_mirrored(file):
    points, cells = grid(3, 10)
    walk = fw.Walk(fw.Mesh(points * [1, 1, 100], cells, geographic=True))
    result = walk.transition([0.2, 0.5, 80], 600)
    result.plot(file, camera="-y", up="-z", axes=False, size=(5, 5), dpi=100)
    assert np.sign(markers(file)[0] - 250).tolist() == [-1, 1]  # from the south, west is left


def test_a_solid_is_cut_open_if_its_skin_hides_the_extreme(solid, file, small):
    solid.walk.hitting_time("boundary").plot(file)
    assert len(hot_spots(file)) == 1
    solid.walk.hitting_time("boundary").plot(file, mode="skin")
    assert len(hot_spots(file)) == 0
    solid.walk.evolve(lambda x: np.exp(-8 * ((x - 0.5) ** 2).sum(axis=1)), [1e-3, 9]).plot(file)
    assert len(hot_spots(file)) == 1


def test_a_users_plotter_gets_shells_that_hold_their_shares_in_its_own_coordinates(solid):
    plotter = pv.Plotter(off_screen=True)
    solid.plot(plotter=plotter)
    actors = [
        a for a in plotter.actors.values() if isinstance(a, pv.Actor) and a.prop.opacity > 0.9
    ]
    inner = max((actor.mapper.dataset for actor in actors), key=lambda data: data.n_points)
    np.testing.assert_allclose(inner.center, [0.35, 0.5, 0.6], atol=0.01)
    radius = 1.5382 * np.sqrt(2 * 0.008)  # the median of the chi distribution in three dimensions
    assert inner.volume == pytest.approx(4 / 3 * np.pi * radius**3, rel=0.12)
    with pytest.raises(fw.InputError, match=r"shape=\(1, 2\)"):
        solid.walk.transition([0.5] * 3, [0.1, 0.2]).plot(plotter=plotter)


@pytest.mark.parametrize("start", ["point", "density"])
def test_in_a_film_the_hot_spot_grows_in_step_with_time(square, tmp_path, start, small):
    source = [0.5, 0.5] if start == "point" else fw.Gaussians([[0.5, 0.5]], 1e-5)
    fw.Walk(square).transition(source, [0.004, 0.016]).animate(tmp_path / "a.gif", frames=3)
    with Image.open(tmp_path / "a.gif") as film:
        areas = [hot(frame)[:, :-60].sum() for frame in ImageSequence.Iterator(film)]
    np.testing.assert_allclose(np.diff(np.log2(areas)), [1, 1], atol=0.2)


def test_a_turntable_takes_the_source_round_in_an_mp4(solid, tmp_path, small):
    solid.turntable(tmp_path / "a.mp4", frames=4, fps=5, camera="-y")
    frames = imageio_ffmpeg.read_frames(tmp_path / "a.mp4")
    about = next(frames)
    across = [markers(Image.frombytes("RGB", about["size"], frame))[0, 0] for frame in frames]
    assert about["fps"] == 5 and across[0] + 25 < across[1] < across[2] - 25
    assert across[3] == pytest.approx(across[1], abs=2)


def test_an_mp4_with_no_encoder_names_the_extra(flat, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "imageio_ffmpeg", None)
    monkeypatch.setenv("PATH", "")
    with pytest.raises(fw.InputError, match=r"femwalk\[web\]"):
        flat.animate(tmp_path / "a.mp4")


def test_the_command_line_adds_a_film_of_the_field_that_it_names(tmp_path, monkeypatch, small):
    monkeypatch.setattr("femwalk.walk.transition.FRAMES", 3)
    fw.Mesh(*grid(1, 100)).save(tmp_path / "rod.vtu")
    options = ["--source", "0.3", "--field", "density,phi", "--animate", "gif"]
    assert main(["walk", str(tmp_path / "rod.vtu"), *options, "-o", str(tmp_path / "out")]) == 0
    with Image.open(tmp_path / "out" / "walk.gif") as film:
        assert film.n_frames == 3 and len(markers(film)) == 4  # two charts, and their legends


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"colour": "red"}, "no option 'colour'"),
        ({"limits": (1, 0)}, "must rise"),
        ({"limits": (0, 1), "log": True}, "positive"),
        ({"cmap": "nope"}, "colour map"),
        ({"size": (800, 600)}, "inches"),
        ({"size": 1}, "no room"),
        ({"mode": "clip"}, "open up a solid"),
        ({"camera": "x"}, "in 3D"),
        ({"up": "north"}, "a direction"),
        ({"captions": ["a", "b"]}, "needs 1"),
        ({"field": ["psi", "rho"]}, "unknown field 'rho'"),
    ],
)
def test_a_wrong_option_is_named(flat, file, options, cause):
    with pytest.raises(fw.InputError, match=cause):
        flat.plot(file, **options)
    assert not file.exists()
