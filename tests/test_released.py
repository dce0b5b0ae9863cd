"""What each release wrote still opens, whole. The files in released/ are never written again."""

from pathlib import Path

import numpy as np
import pytest

import femwalk as fw

FIRST = Path(__file__).parent / "released" / "0.1"
SECOND = FIRST.with_name("format-2")
RADIUS = 6371.0088
AREA = RADIUS**2 * sum(
    np.radians(width) * np.diff(np.sin(np.radians(latitudes)))[0]
    for width, latitudes in ((0.4, [60, 60.2]), (-0.05, [60.05, 60.15]))
)


def is_the_lake(mesh):
    assert mesh.measure == pytest.approx(AREA, rel=1e-6)
    assert (mesh.geographic, mesh.crs, mesh.unit) == (True, "EPSG:4326", "km")
    np.testing.assert_allclose(mesh.points[mesh.boundaries["west"], 0], 10)
    assert (mesh.points[mesh.cells[mesh.regions["Süd"]], 1].mean(axis=1) < 60.1).all()


@pytest.mark.parametrize("suffix", ["vtu", "msh", "xdmf"])
def test_a_mesh_has_its_names_and_coordinates(suffix):
    is_the_lake(fw.Mesh.read(FIRST / f"lake.{suffix}"))


def test_a_metric_a_field_and_a_density_have_their_values():
    assert fw.Mesh.read(FIRST / "metric.vtu").measure == pytest.approx(6)
    field = fw.Field.read(FIRST / "field.vtu")
    np.testing.assert_allclose(field([0.3, 0.6, 0.5]), [0.3, 0.6])
    assert (field.name, field.times.tolist()) == ("heat", [1, 2])
    assert fw.Field.read(FIRST / "density").integral() == pytest.approx(12)


def test_a_transition_has_a_walk_that_gives_it_again():
    result = fw.load(FIRST / "transition")
    walk = result.walk
    is_the_lake(walk.mesh)
    assert (walk.model, walk.time_unit, result.times.tolist()) == (fw.Model(1, 0), "days", [5, 20])
    assert walk.density.integral() == pytest.approx(12 + 0.1 * AREA)
    again = walk.transition(result.sources, result.times)
    np.testing.assert_allclose(again.psi.values, result.psi.values, atol=1e-7)
    assert result.mass.shape == (2, 2) and (result.mass < 0.9999).any()


def test_an_evolution_has_its_steady_state_its_books_and_its_walls():
    result = fw.load(FIRST / "evolution")
    line = 10 + 10 * result.mesh.points[:, 0]
    np.testing.assert_allclose(
        [result.values[1], result.walk.evolve(0, np.inf).values], [line] * 2, 1e-5
    )
    assert result.flow["xmin"][1] == pytest.approx(30, rel=1e-5)


def test_results_of_format_2_have_their_order_their_error_and_their_own_cells():
    result = fw.load(SECOND / "transition")
    walk, probes = result.walk, np.array([[0, 0], [0.3, 0.4], [0, -0.999]])
    assert walk.order == 3 and 1e-4 < result.mesh_error[0] < 1e-3
    again = walk.transition(result.sources, result.times)
    np.testing.assert_allclose(again.phi(probes), result.phi(probes), rtol=1e-5)
    settled = (1 + np.square(probes).sum(axis=1)) / (1.5 * np.pi)
    for field in (result.probability, fw.Field.read(SECOND / "probability.vtu")):
        np.testing.assert_allclose(field(probes)[1], settled, rtol=1e-3)
    radii = np.array([0.5, 0.05])
    well = fw.load(SECOND / "evolution")(np.c_[radii, 0 * radii])
    np.testing.assert_allclose(well, -np.log(radii) / (2 * np.pi), rtol=0.02)


def test_a_fit_and_a_current_of_format_2_go_on():
    model = fw.load(SECOND / "fit")
    assert model.summary_.loc["step", "low"] < 1 < model.summary_.loc["step", "high"]
    np.testing.assert_allclose(model.predict([[0.25], [0.75]]), 40 * np.exp([0, 1]), rtol=0.05)
    assert model.total().estimate == pytest.approx(20 * (1 + np.e), rel=0.03)
    result = fw.load(SECOND / "current")
    assert result.flow["xmax"] == pytest.approx(2)
    assert result.walk.evolve(0, np.inf)([0.5]) == pytest.approx(2 / 1.5, rel=0.02)
