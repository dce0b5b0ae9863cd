"""Bad input gets one prompt message, and faults leave what was there."""

import os
import pickle
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
import pyvista as pv
import shapely
from reference import grid
from seeing import eventually

import femwalk as fw
from femwalk.cli.main import main

WALK = "walk square.vtu --source 0.3,0.4 -o out"


@pytest.fixture(scope="module")
def good(tmp_path_factory):
    """The bytes of a good file of each kind."""
    folder, mesh = tmp_path_factory.mktemp("good"), fw.Mesh(*grid(2, 8))
    table = pd.DataFrame(np.random.default_rng(0).random((30, 2)), columns=["x", "y"])
    table.to_excel(folder / "t.xlsx")
    table.to_parquet(folder / "t.parquet")
    np.save(folder / "t.npy", table.to_numpy())
    for name in ("m.vtu", "m.msh", "m.vtk"):
        mesh.save(folder / name)
    pv.Cube().triangulate().save(folder / "m.stl")
    fw.Field(mesh, np.ones(81)).save(folder / "r.tif", resolution=0.01)
    (folder / "r.asc").write_text(
        "ncols 2\nnrows 9\nxllcorner 0\nyllcorner 0\ncellsize 1\n" + "1.25 2.25\n" * 9
    )
    (folder / "m.geojson").write_text(shapely.to_geojson(shapely.box(0, 0, 1, 1)))
    (folder / "m.wkt").write_text(shapely.box(0, 0, 1, 1).wkt)
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture(autouse=True)
def with_a_square(tmp_path, monkeypatch, no_pictures):
    monkeypatch.chdir(tmp_path)
    fw.Mesh(*grid(2, 12)).save("square.vtu")


def refused(line, capsys):
    assert main([*line.split(), "-q"]) == 2
    (message,) = capsys.readouterr().err.splitlines()
    assert not Path("out").exists()
    return message


@pytest.mark.parametrize("fault", ["empty", "cut off", "of another type"])
@pytest.mark.parametrize(
    "name",
    [
        "t.xlsx",
        "t.parquet",
        "t.npy",
        "m.vtu",
        "m.msh",
        "m.vtk",
        "m.stl",
        "m.geojson",
        "m.wkt",
        "r.tif",
        "r.asc",
    ],
)
def test_a_broken_file_is_named(good, name, fault, capsys):
    other = good["r.tif" if name == "t.xlsx" else "t.xlsx"]
    content = {
        "empty": b"",
        "cut off": good[name][: len(good[name]) * 2 // 3],
        "of another type": other,
    }
    Path(name).write_bytes(content[fault])
    lines = {"t": f"{WALK} --points {name}", "r": f"{WALK} --density {name}"}
    assert name in refused(lines.get(name[0], WALK.replace("square.vtu", name)), capsys)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--density nan", "not finite"),
        ("--density inf", "not finite"),
        ("--density -1", "negative"),
        ("--density 0", "zero throughout"),
        ("--diffusivity 0", "must be positive"),
        ("--source 1,2,3", "needs 2 coordinates"),
        ("--time 0", "positive"),
        ("--rate nan", "rate"),
        ("--tol 0", "tol"),
        ("--absorbing shore", "boundary"),
        ("--paths 100000000000", "GB"),
        ("--paths 2 --time 1e300", "FEMWALK_MAX_MOVES"),
        ("--format tif --resolution 1e-9", "FEMWALK_MAX_PIXELS"),
    ],
)
def test_a_bad_value_is_named(options, cause, capsys):
    assert cause in refused(f"{WALK} {options}", capsys)


@pytest.mark.parametrize("options", ["--size 4e-5", "--size 1e-300", "--max-nodes 1000000000"])
def test_a_billion_cells_are_refused_before_any_is_made(good, options, capsys):
    Path("m.wkt").write_bytes(good["m.wkt"])
    assert "FEMWALK_MAX_NODES" in refused(f"walk m.wkt --source .5,.5 -o out {options}", capsys)


def test_a_limit_can_be_moved(monkeypatch):
    square = fw.Mesh(*grid(2, 12))
    monkeypatch.setenv("FEMWALK_MAX_NODES", "500")
    with pytest.raises(fw.InputError, match="the limit is 500"):
        square.refined()
    monkeypatch.setenv("FEMWALK_MAX_NODES", "1e3")
    assert len(square.refined().points) == 25**2
    monkeypatch.setenv("FEMWALK_MAX_NODES", "many")
    with pytest.raises(fw.InputError, match="must be a positive number"):
        square.refined()


@pytest.mark.parametrize("model", ["yeang-szummer", "diffusion-map", "fick"])
@pytest.mark.parametrize("side", [12, 80])
def test_a_contrast_of_1e12_at_extreme_times_gives_its_limits_or_a_refusal(model, side):
    mesh = fw.Mesh(*grid(2, side))
    walk = fw.Walk(mesh, lambda x: np.where(x[:, 0] < 0.5, 1e12, 1), model=model)
    if model == "fick":  # whose two halves exchange walkers too slowly for floating point
        with pytest.raises(fw.InputError, match="too far apart"):
            walk.transition([0.25, 0.5], 1e300)
        return
    with pytest.warns(fw.ResolutionWarning):
        result = walk.transition([0.25, 0.5], [1e-300, 1e300])
    assert result.probability([0.25, 0.5])[0] == pytest.approx(side**2)  # still on its node
    assert result.probability([0.1, 0.9])[1] == pytest.approx(2)  # all over the dense half


def test_a_metric_that_is_not_positive_definite_is_refused(square):
    with pytest.raises(fw.InputError, match="positive definite"):
        fw.Walk(square, metric=lambda x: np.tile([[1.0, 2], [2, 1]], (len(x), 1, 1)))


class Trap:
    def __reduce__(self):
        return os.mkdir, ("sprung",)


def test_no_file_is_unpickled(capsys):
    np.save("a.npy", np.array([[Trap()] * 2] * 2), allow_pickle=True)
    for name in ("a.pkl", "b.npy"):
        Path(name).write_bytes(pickle.dumps(Trap()))
    for name in ("a.npy", "b.npy", "a.pkl"):
        for line in (
            f"{WALK} --points {name}",
            f"{WALK} --density {name}",
            f"mesh {name} -o m.vtu",
        ):
            assert name in refused(line, capsys)
    assert not Path("sprung").exists()


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


@pytest.mark.skipif(sys.platform == "win32", reason="it has no such signals")
@pytest.mark.parametrize("blow", [signal.SIGINT, getattr(signal, "SIGKILL", None)])
def test_a_run_that_is_stopped_leaves_the_earlier_result_and_no_mesher(good, blow):
    assert main(WALK.split()) == 0
    before = contents("out")
    Path("m.wkt").write_bytes(good["m.wkt"])
    line = "-m femwalk walk m.wkt --source .5,.5 --size 0.0007 -q -o out"
    with subprocess.Popen(
        [sys.executable, *line.split()], stderr=subprocess.PIPE, text=True
    ) as run:
        while not (meshers := psutil.Process(run.pid).children()):
            assert run.poll() is None
            time.sleep(0.05)
        time.sleep(0.1 if blow != signal.SIGINT else 1)
        run.send_signal(blow)
        assert run.communicate()[1] == "femwalk: error: interrupted.\n" * (blow == signal.SIGINT)

    def ended():
        with suppress(psutil.NoSuchProcess):
            assert all(each.status() == psutil.STATUS_ZOMBIE for each in meshers)

    eventually(ended, 8)
    assert contents("out") == before


@pytest.mark.skipif(sys.platform != "linux", reason="the limit and the swap are Linux's")
@pytest.mark.parametrize(
    ("fault", "code"),
    [
        ("resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))", 1),
        ("femwalk.formats.folder._carry_over = lambda *_: os.kill(os.getpid(), 9)", -9),
    ],
)
def test_a_full_disk_or_a_kill_while_saving_leaves_the_earlier_result(fault, code):
    assert main(WALK.split()) == 0
    before = contents("out")
    script = (
        f"import os, resource, sys, femwalk.cli.main, femwalk.formats.folder\n{fault}\n"
        "import femwalk.output.reports as drawn; drawn.transition_pictures = lambda *_: {}\n"
        f"sys.exit(femwalk.cli.main.main({[*WALK.split(), '--time', '1', '-q']}))"
    )
    done = subprocess.run([sys.executable, "-B", "-c", script], capture_output=True, text=True)
    assert done.returncode == code and "Traceback" not in done.stderr
    assert contents("out") == before


@pytest.mark.parametrize("command", ["walk none.vtu --source 0,0", "cluster none.csv"])
def test_a_place_that_cannot_be_written_is_found_before_anything_is_read(command, capsys):
    Path("locked").mkdir(0o555)
    assert "write-protected" in refused(f"{command} -o locked/deep/out.csv", capsys)
