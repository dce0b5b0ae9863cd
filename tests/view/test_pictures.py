import os
import subprocess
import sys

import numpy as np
import pytest
import pyvista as pv
from matplotlib.image import imread
from reference import grid
from scipy import ndimage
from seeing import hot, hot_spots, markers

import femwalk as fw
from femwalk.cli.main import main
from femwalk.geometry.meshing.sizing import DEFAULT_NODES


def test_the_hot_spot_is_under_the_source_in_each_panel(tmp_path):
    points, cells = grid(2, 40)
    walk = fw.Walk(fw.Mesh(points * [2, 1] + 5e6, cells))
    walk.transition(np.array([[0.5, 0.7], [1.5, 0.3]]) + 5e6, 0.008).plot(tmp_path / "a.png")
    sources = markers(tmp_path / "a.png")
    np.testing.assert_allclose(hot_spots(tmp_path / "a.png", 12), sources[:2], atol=4)
    assert (sources[0] < sources[1]).all()


@pytest.mark.parametrize("kind", ["line", "surface", "solid"])
def test_other_dimensions_show_the_source_and_change_with_time(tmp_path, kind, small):
    sphere = pv.Icosphere(nsub=3)
    mesh, source = {
        "line": (fw.Mesh(*grid(1, 50)), [0.3]),
        "surface": (fw.Mesh(sphere.points, sphere.regular_faces), [-0.6, 0.8, 0]),
        "solid": (fw.Mesh(*grid(3, 12)), [0.3, 0.5, 0.5]),
    }[kind]
    for name, t in (("early.png", 0.05), ("late.png", 0.3)):
        fw.Walk(mesh).transition(source, t).plot(tmp_path / name, field="probability")
        assert len(markers(tmp_path / name)) >= 2  # in the picture, and in its legend
    assert (imread(tmp_path / "early.png") != imread(tmp_path / "late.png")).mean() > 0.003


def test_a_signed_field_is_red_and_blue_and_a_mesh_shows_its_edges(square, tmp_path):
    fw.Field(square, square.points[:, 0] - 0.5).plot(tmp_path / "field.png")
    image = imread(tmp_path / "field.png")
    warmth = (image[..., 0] - image[..., 2])[len(image) // 2]
    assert warmth[len(warmth) // 5] < -0.2 < 0.2 < warmth[len(warmth) * 3 // 4]
    square.plot(tmp_path / "mesh.png")
    image = imread(tmp_path / "mesh.png")
    assert ndimage.label(image[len(image) // 2, :, 0] < 0.75)[1] > 40


def test_with_no_opengl_planes_are_drawn_and_for_surfaces_the_cure_is_named(tmp_path):
    """An X window with no display makes VTK fail as it does with no OpenGL at all."""
    environment = {k: v for k, v in os.environ.items() if "DISPLAY" not in k}
    environment |= {"VTK_DEFAULT_OPENGL_WINDOW": "vtkXOpenGLRenderWindow"}
    environment |= {"__EGL_VENDOR_LIBRARY_FILENAMES": "none", "GALLIUM_DRIVER": "none"}
    script = (
        "import femwalk as fw\n"
        "mesh = fw.Mesh([[0, 0], [1, 0], [0, 1]], [[0, 1, 2]])\n"
        "fw.Walk(mesh).transition([0.2, 0.2], 10).save('plane')\n"
        "mesh = fw.Mesh([[0, 0, 0], [1, 0, 0], [0, 1, 1]], [[0, 1, 2]])\n"
        "fw.Walk(mesh).transition([0.2, 0.2, 0.2], 10).save('out')"
    )
    done = subprocess.run(
        [sys.executable, "-c", script],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0
    assert "apt-get install libegl1" in done.stderr
    np.testing.assert_allclose(fw.load(tmp_path / "out").phi.values, np.sqrt(2), rtol=1e-5)
    assert not (tmp_path / "out" / "walk.png").exists()
    assert hot(tmp_path / "plane" / "walk.png").mean() > 0.1


def test_the_spectrum_shows_each_mode_with_its_rate(square, tmp_path):
    fw.Walk(square).spectrum(4).plot(tmp_path / "modes.svg")
    text = (tmp_path / "modes.svg").read_text()
    assert "mode 0, λ = 0" in text and "mode 3, λ = 19.7" in text


@pytest.mark.parametrize("name", ["lake", "channel", "surface"])
def test_each_demo_spreads_and_shows_its_source_in_four_panels(
    name, tmp_path, small, one_bandwidth, monkeypatch, no_estimate
):
    monkeypatch.setitem(DEFAULT_NODES, 3, 15_000)
    assert main(["demo", name, "-o", str(tmp_path / "out")]) == 0
    result = fw.load(tmp_path / "out")
    assert not result.warnings
    assert (np.diff(result.psi.values.max(axis=1)) < 0).all()
    assert len(markers(tmp_path / "out" / "walk.png")) >= 5  # with the legend's


def test_with_no_screen_plot_asks_for_a_file(square, monkeypatch):
    monkeypatch.setattr("femwalk.view.draw.has_screen", lambda: False)
    with pytest.warns(fw.FemwalkWarning, match="Name a file"):
        square.plot()
