import os
import runpy
from pathlib import Path

import numpy as np
import pytest
from scipy.integrate import quad
from scipy.ndimage import binary_dilation, label
from scipy.stats import spearmanr
from seeing import markers

import femwalk as fw
from femwalk.geometry.meshing.sizing import DEFAULT_NODES

ROOT = Path(__file__).parent.parent
# The meshes here have a tenth of the examples' own nodes.
pytestmark = pytest.mark.filterwarnings(
    "ignore:the mesh's error is about|t = .* is too short|the samples cluster"
)


@pytest.fixture(autouse=True)
def in_a_folder_with_the_meshes(tmp_path, monkeypatch, small, one_bandwidth, no_estimate):
    (tmp_path / "meshes").symlink_to(ROOT / "meshes")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.argv", ["example"])


def example(name):
    return runpy.run_path(str(ROOT / "examples" / name), run_name="__main__")


def test_the_lake_example_reaches_the_other_shoal_in_time(blank):
    early, late = example("lake.py")["result"].probability([10.07, 45.98])
    assert late > 20 * abs(early)
    np.testing.assert_array_equal(fw.load("out/lake").probability([10.07, 45.98]), [early, late])


def test_the_sphere_has_its_legendre_series(blank):
    assert example("sphere.py")["error"] < 0.01


def test_the_hyperbolic_kernel_depends_on_distance_alone(monkeypatch, blank):
    monkeypatch.setitem(DEFAULT_NODES, 2, 8000)
    monkeypatch.setattr("femwalk.fem.fitting.choice.PILOT_ROUNDS", 2)
    names = example("hyperbolic_plane.py")
    assert names["inwards"] == pytest.approx(names["outwards"], rel=0.005)
    r, t = np.log(3), 0.2
    integral = quad(
        lambda s: s * np.exp(-s * s / (4 * t)) / np.sqrt(np.cosh(s) - np.cosh(r)), r, 10
    )
    mckean = np.sqrt(2) * np.exp(-t / 4) / (4 * np.pi * t) ** 1.5 * integral[0]
    assert names["inwards"] == pytest.approx(mckean, rel=0.005)


def test_the_simplex_has_the_rates_of_an_octant(blank):
    rates = example("multinomial_simplex.py")["rates"]
    np.testing.assert_allclose(rates, [0, 1.5, 1.5, 5, 5, 5], rtol=2e-3)


def test_the_stand_in_earthquakes_make_a_slab_of_tetrahedra(capsys, blank):
    names = example("earthquakes.py")
    assert "stand-in" in capsys.readouterr().out
    density = names["walk"].density
    beside = density(names["quakes"] + [1.5, 0, 0])
    assert np.median(density(names["quakes"])) > 2 * np.nanmedian(beside)
    assert (np.diff(fw.load("out/earthquakes").probability(names["source"])) < 0).all()


def test_the_animal_has_a_range_that_holds_it(blank):
    names = example("habitat.py")
    assert names["result"].probability.integral(names["home"]) == pytest.approx(0.95, abs=2e-3)
    assert fw.Raster.read("out/animal.tif").crs == "EPSG:32632"


def test_the_heat_that_enters_the_bracket_leaves_it_in_the_end(blank):
    result = example("two_materials.py")["result"]
    assert result.flow["xmin"][-1] < -10
    assert result.flow["boundary"][-1] == pytest.approx(0, abs=1e-3)
    assert result[-1]([0.1, 0.02, 0.01]) > result[-1]([0.1, 0.08, 0.01]) > 20


def test_the_roll_unrolls_round_its_hole_and_the_images_make_a_circle(blank):
    names = example("unroll.py")
    for found in (names["sheet"], names["with_strays"]):
        assert abs(spearmanr(found[:, 0], names["along"])[0]) > 0.99
    empty, count = label(~binary_dilation(np.pad(np.histogram2d(*names["sheet"].T, 30)[0], 3)))
    assert count == 2 and (empty == 2).sum() > 50  # the outside, and one hole
    circle = names["circle"] @ [1, 1j]
    assert np.abs(circle).std() < 0.1 * np.abs(circle).mean()
    turns = np.angle(np.roll(ordered := circle[np.argsort(names["angles"])], 1) / ordered)
    np.testing.assert_allclose([abs(turns.sum()), np.abs(turns).sum()], 2 * np.pi, rtol=0.01)


def test_clusters_have_unit_eigenvalues_and_the_graph_nears_the_mesh(blank):
    names = example("clusters.py")
    assert np.isclose(names["eigenvalues"], 1).sum() == names["counted"] == 4
    assert names["errors"][0] > names["errors"][1] > names["errors"][2] < 0.04


def test_the_heat_kernel_beats_the_gaussian_in_an_svm(blank):
    heat, gauss = example("svm.py")["scores"]
    assert heat > 0.99 > gauss


def test_each_prior_puts_the_classifier_right(blank):
    assert list(example("priors.py")["answers"].values()) == ["lower"] + 4 * ["upper"]


def test_on_the_papers_line_equation_17_is_equation_30_and_the_lattice_is_the_walk(blank):
    gaps = example("paper_line.py")["gaps"]
    assert gaps.pop((-0.1, "eq. 17", "discrete walk")) == pytest.approx(0.59, abs=0.01)
    assert max(gaps.values()) < 1e-3


def test_finite_differences_near_the_papers_roll_as_their_grid_is_refined(monkeypatch, blank):
    monkeypatch.setitem(DEFAULT_NODES, 2, 8000)
    errors = np.array(example("paper_roll.py")["errors"])
    assert (np.diff(errors, axis=0) < 0).all() and errors[-1].max() < 0.01


def test_sums_over_paths_near_the_heat_kernel_at_first_order(blank):
    names = example("paper_theorems.py")
    for errors in (names["flat"], names["curved"]):
        order = -np.polyfit(np.log(names["slices"]), np.log(errors), 1)[0]
        assert order == pytest.approx(1, abs=0.1) and errors[-1] < 0.01


def test_the_route_across_the_lake_goes_round_the_island(blank):
    names = example("routes.py")
    assert np.abs(names["route"][:, 1] - 46).max() > 0.01
    assert np.isfinite(names["time"](names["route"])).all()


def test_the_gallery_has_the_manuals_pictures_and_each_shows_its_source(monkeypatch):
    film = fw.Transition.animate
    monkeypatch.setattr(fw.Transition, "animate", lambda *a, **k: film(*a, **k | {"frames": 2}))
    example("gallery.py")
    made = sorted(Path("out/gallery").iterdir())
    assert [path.name for path in made] == sorted(os.listdir(ROOT / "docs" / "gallery"))
    assert all(path.stat().st_size < 400_000 for path in made)
    assert all(
        len(markers(path)) > 1 for path in made if not path.name.startswith(("vectors", "int"))
    )


def test_the_spill_decays_and_leaves_by_the_river(blank):
    oil = example("spill.py")["oil"]
    assert oil.total[0] == pytest.approx(1000 * np.exp(-0.06), rel=1e-3)
    assert oil.outflow["outlet"][-1] > 500
    np.testing.assert_allclose(oil.total + oil.decayed + oil.outflow["outlet"], 1000, rtol=1e-3)


def test_the_invasion_fills_its_side_while_the_fence_holds_it_up(blank):
    names = example("invasion.py")
    result, areas = names["result"], 0 * names["result"].values[0] + 1
    west, east = (
        result.integral(side) / fw.Field(result.mesh, areas).integral(side)
        for side in ("west", "east")
    )
    assert west[2] > 0.7 > 0.25 > east[2] and east[3] > 2 * east[2]


def test_the_arrival_time_under_the_mean_intensity_lies_among_those_of_the_draws(blank):
    names = example("arrival.py")
    walk = fw.Walk(names["model"].intensity_.mesh, names["model"].intensity_)
    usual = walk.hitting_time(names["shoal"])(names["start"])
    assert 0.6 * usual < names["low"] < usual < names["high"] < 1.6 * usual


def test_the_districts_share_the_whole_chance_and_the_file_has_the_users_grid(blank):
    names = example("zones.py")
    assert names["table"].filter(like="integral").to_numpy().sum() == pytest.approx(1, 1e-3)
    with names["xr"].open_dataset("out/chance.nc", decode_timedelta=False) as file:
        np.testing.assert_array_equal(file["y"], names["y"])
        np.testing.assert_allclose(file["probability"].sum(["x", "y"]) * 0.04, 1, atol=0.01)


def test_the_figure_is_a_small_pdf_with_two_panels():
    names = example("figure.py")
    assert names["left"].get_xlim()[0] < 9.92 < names["left"].get_xlim()[1] < 11
    assert 10_000 < Path("out/figure.pdf").stat().st_size < 500_000


def test_the_porous_sample_has_rayleighs_diffusivity(blank):
    names = example("porous.py")
    assert names["found"] == pytest.approx(names["known"], rel=0.005)
