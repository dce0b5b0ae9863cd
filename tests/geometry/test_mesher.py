import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import pyvista as pv

import femwalk as fw
from femwalk.geometry.mesher import process as mesher
from femwalk.isolated import run_script


@pytest.fixture(autouse=True)
def in_a_fresh_process(monkeypatch):
    monkeypatch.setattr(mesher, "run_script", run_script)


@pytest.mark.parametrize("dim", [2, 3])
def test_threads_get_the_same_mesh_in_silence(capfd, dim):
    domain = fw.Domain.box([0] * dim, [1] * dim) - fw.Domain.ball([0] * dim, 0.5)
    with ThreadPoolExecutor(3) as pool:
        first, *others = pool.map(domain.mesh, [0.15] * 3)
    for other in others:
        np.testing.assert_array_equal(other.points, first.points)
        np.testing.assert_array_equal(other.cells, first.cells)
    assert capfd.readouterr() == ("", "")


def test_a_bare_script_runs_once_keeps_its_handlers_and_ignores_gmsh_settings(tmp_path):
    (tmp_path / ".gmsh-options").write_text("Mesh.MeshSizeFactor = 0.3;\n")
    (tmp_path / "gmsh.py").write_text("raise SystemExit('a neighbour of the script')")
    (tmp_path / "script.py").write_text(
        "import os, signal, time\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"  # background jobs lack it
        "import femwalk as fw\n"
        "print(len(fw.Domain.ball([0, 0], 1).mesh(0.2).points))\n"
        "try:\n"
        "    signal.raise_signal(signal.SIGINT)\n"
        "except KeyboardInterrupt:\n"
        "    print('caught')\n"
    )
    done = subprocess.run(
        [sys.executable, "script.py"], cwd=tmp_path, env=os.environ | {"HOME": str(tmp_path)},
        capture_output=True, text=True,
    )  # fmt: skip
    nodes = len(fw.Domain.ball([0, 0], 1).mesh(0.2).points)
    assert (done.stdout, done.stderr) == (f"{nodes}\ncaught\n", "")


@pytest.fixture
def worker(tmp_path, monkeypatch):
    """Puts a script in the place of the mesher's."""
    monkeypatch.setattr(mesher, "WORKER", tmp_path / "worker.py")
    return mesher.WORKER.write_text


def test_a_hung_mesher_is_stopped(worker, tmp_path, monkeypatch):
    record = f"open({str(tmp_path / 'pid')!r}, 'w').write(str(os.getpid()))"
    worker(f"import os, time\n{record}\ntime.sleep(600)")
    monkeypatch.setenv("FEMWALK_MESH_TIMEOUT", "2")
    with pytest.raises(fw.FemwalkError, match="stopped after 2 s"):
        fw.Domain.ball([0, 0], 1).mesh(0.2)
    with pytest.raises(ProcessLookupError):
        os.kill(int((tmp_path / "pid").read_text()), 0)


def test_a_crashed_mesher_is_an_error(worker):
    worker("import os\nos._exit(11)")
    with pytest.raises(fw.FemwalkError, match="crashed"):
        fw.Domain.ball([0, 0], 1).mesh(0.2)


@pytest.mark.parametrize(
    ("fault", "cure"),
    [
        ("OSError('libGLU.so.1: cannot open')", "apt-get install libglu1-mesa"),
        ("ImportError()", "conda-forge"),
    ],
)
def test_a_gmsh_that_cannot_start_is_given_its_cure(tmp_path, monkeypatch, fault, cure):
    (tmp_path / "gmsh.py").write_text(f"raise {fault}")
    monkeypatch.setattr(sys, "path", [sys.path[0], str(tmp_path), *sys.path[1:]])
    with pytest.raises(fw.FemwalkError, match=cure):
        fw.Domain.ball([0, 0], 1).mesh(0.2)


def test_pyvistas_readers_run_in_a_process_of_their_own_too(tmp_path, monkeypatch):
    monkeypatch.setattr("femwalk.formats.meshes.sources.run_script", run_script)
    pv.Cube().triangulate().save(tmp_path / "cube.vtp")
    assert fw.Mesh.read(tmp_path / "cube.vtp").measure == pytest.approx(6)
    (tmp_path / "cut.vtp").write_bytes((tmp_path / "cube.vtp").read_bytes()[:700])
    with pytest.raises(fw.InputError, match=r"cut\.vtp"):
        fw.Mesh.read(tmp_path / "cut.vtp")
