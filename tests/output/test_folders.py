import json
import os

import numpy as np
import pytest
import pyvista as pv
from meshio.xdmf import TimeSeriesReader
from reference import grid

import femwalk as fw


@pytest.fixture(scope="module")
def result():
    lake = fw.Domain.box([10, 60], [12, 61], geographic=True) & fw.Domain.ball(
        [10.5, 60.5], 60, geographic=True
    )
    walk = fw.Walk(
        lake.mesh(4),
        1 + fw.Region(fw.Domain.box([10, 60], [10.5, 61]), 9),
        model=fw.Model(1.5, 0.5),
        rate=3,
        boundary={"xmin": "absorbing", "ymax": fw.Robin(0.1, outside=2)},
        metric=lambda x: (x[:, 1, None, None] - 59) * np.array([[1, 0.2], [0.2, 1]]),
    )
    return walk.transition([[10.7, 60.4], [11, 60.6]], [900, 100, 300])


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def test_a_loaded_result_is_the_saved_one_and_its_walk_goes_on(result, tmp_path):
    result.save(tmp_path / "out", picture=False)
    loaded = fw.load(str(tmp_path / "out"))
    for name in ("phi", "probability", "psi", "mass", "times", "sources"):
        np.testing.assert_array_equal(getattr(loaded, name), getattr(result, name))
    mesh, original = loaded.walk.mesh, result.walk.mesh
    assert (mesh.crs, mesh.unit, mesh.measure) == ("EPSG:4326", "km", original.measure)
    assert (loaded.walk.model, loaded.walk.rate, loaded.settings) == (
        fw.Model(1.5, 0.5),
        3,
        result.settings,
    )
    assert mesh.boundaries.keys() == original.boundaries.keys()
    on_the_rim = [10.5 + 60 / 111.195 / np.cos(np.radians(60.5)) * 0.99995, 60.5]
    again, expected = (
        each.walk.transition(on_the_rim, 500).phi.values for each in (loaded, result)
    )
    np.testing.assert_allclose(again, expected, atol=2e-6 * expected.max())


@pytest.mark.parametrize("dim", [1, 2, 3])
@pytest.mark.parametrize("source", ["point", "points", "density"])
def test_shapes_survive_saving(tmp_path, dim, source):
    start = {"point": [0.5] * dim, "points": [[0.5] * dim], "density": lambda x: x[:, 0]}[source]
    result = fw.Walk(fw.Mesh(*grid(dim, 5))).transition(start, 0.5 if dim == 2 else [0.5])
    result.save(tmp_path, picture=False)
    loaded = fw.load(tmp_path)
    np.testing.assert_array_equal(loaded.psi.values, result.psi.values, strict=True)
    np.testing.assert_array_equal(loaded.walk.mesh.points, result.walk.mesh.points, strict=True)


def test_the_summary_tells_the_whole_run(result, tmp_path):
    result.save(tmp_path, picture=False)
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert summary | {
        "format": 1, "geographic": True, "unit": "km", "times": [900, 100, 300], "warnings": [],
        "nodes": len(result.walk.mesh.points), "mass": result.mass.tolist(),
        "sources": [[10.7, 60.4], [11, 60.6]], "method": {"solver": "chebyshev", "tol": 1e-6},
    } == summary  # fmt: skip


def test_pyvista_and_meshio_read_the_series(result, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result.save("out", format="xdmf", picture=False)
    assert os.listdir() == ["out"]
    for name in ("walk.pvd", "walk.xdmf"):
        reader = pv.get_reader(f"out/{name}")
        assert reader.time_values == [100, 300, 900]
        reader.set_active_time_value(900)
        np.testing.assert_array_equal(reader.read()[0]["psi_1"], result.psi.values[1, 0])
    with TimeSeriesReader("out/walk.xdmf") as reader:
        reader.read_points_cells()
        np.testing.assert_array_equal(reader.read_data(0)[1]["phi_0"], result.phi.values[0, 1])


def test_an_earlier_result_is_replaced_but_not_what_the_user_added(result, tmp_path):
    result.save(tmp_path / "out", picture=False)
    (tmp_path / "out" / "notes.txt").write_text("mine")
    result.walk.transition([11, 60.6], 100).save(tmp_path / "out", picture=False)
    names = {"mesh.vtu", "notes.txt", "summary.json", "walk.pvd", "walk_0000.vtu"}
    assert (set(os.listdir(tmp_path / "out")), os.listdir(tmp_path)) == (names, ["out"])


def test_a_folder_that_is_no_result_is_left_alone(result, tmp_path):
    (tmp_path / "summary.json").write_text('{"format": 1}')
    for folder in (tmp_path, tmp_path / "summary.json", tmp_path / "summary.json" / "out"):
        with pytest.raises(fw.InputError, match=r"not a femwalk result|is a file"):
            result.save(folder)
    assert contents(tmp_path) == {"summary.json": b'{"format": 1}'}


@pytest.mark.parametrize(
    ("fault", "seen"),
    [
        (OSError(28, "No space left on device"), fw.FemwalkError),
        (KeyboardInterrupt, KeyboardInterrupt),
    ],
)
def test_a_failed_save_leaves_the_earlier_result_whole(result, tmp_path, monkeypatch, fault, seen):
    def fail(*_):
        raise fault

    result.save(tmp_path / "out", picture=False)
    before = contents(tmp_path / "out")
    monkeypatch.setattr("femwalk.output.folders.write_pvd", fail)
    with pytest.raises(seen):
        result.walk.transition([11, 60.6], 100).save(tmp_path / "out")
    assert (contents(tmp_path / "out"), os.listdir(tmp_path)) == (before, ["out"])


def test_a_damaged_or_newer_result_is_named(result, tmp_path):
    result.save(tmp_path, picture=False)
    step, summary = tmp_path / "walk_0001.vtu", tmp_path / "summary.json"
    step.write_bytes(step.read_bytes()[:5000])
    with pytest.raises(fw.InputError, match=r"walk_0001\.vtu"):
        fw.load(tmp_path)
    summary.write_text(summary.read_text().replace('"format": 1', '"format": 3'))
    with pytest.raises(fw.InputError, match="Upgrade"):
        fw.load(tmp_path)


def test_what_the_user_has_open_in_a_result_can_still_be_written_to(result, tmp_path):
    result.save(out := tmp_path / "out", picture=False)
    (out / "logs").mkdir()
    with (out / "run.log").open("w") as log, (out / "logs" / "a.log").open("w") as inner:
        result.save(out, picture=False)
        for file in (log, inner):
            file.write("the end")
    assert (out / "run.log").read_text() == (out / "logs" / "a.log").read_text() == "the end"
    assert os.listdir(tmp_path) == ["out"]


@pytest.mark.parametrize("protected", ["out", "out/walk.pvd", "."])
def test_a_write_protected_result_is_left_alone(result, tmp_path, protected):
    result.save(tmp_path / "out", picture=False)
    (tmp_path / protected).chmod(0o555)
    with pytest.raises(fw.InputError, match="write-protected"):
        result.save(tmp_path / "out", picture=False)
    (tmp_path / protected).chmod(0o755)
