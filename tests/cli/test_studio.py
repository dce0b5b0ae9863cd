"""Pictures that are drawn in a second process."""

import os
import subprocess
import sys
from functools import partial

import numpy as np
import psutil
import pytest
from PIL import Image

import femwalk as fw
from femwalk.errors import warn
from femwalk.view.studio import order, studio


def test_a_command_draws_in_a_second_process_what_the_library_draws(tmp_path, monkeypatch):
    monkeypatch.setattr("femwalk.view.page.figure.OVERSAMPLING", 1.5)
    fw.Domain.ball([0, 0], 1).mesh(0.1).save(mesh := tmp_path / "disk.vtu")
    words = ["walk", mesh, "--source", "0.3,0", "--time", "0.05,0.2", "-o", tmp_path / "out"]
    both = os.environ | {"OMP_NUM_THREADS": "2"}
    run = partial(subprocess.run, env=both, check=True, capture_output=True, text=True)
    said = run([sys.executable, "-X", "importtime", "-m", "femwalk", *words]).stderr
    assert "matplotlib" not in said and "warning:" not in said
    fw.load(tmp_path / "out").plot(tmp_path / "here.png")
    there, here = (np.array(Image.open(tmp_path / name)) for name in ("out/walk.png", "here.png"))
    np.testing.assert_array_equal(there, here)
    assert (tmp_path / "out/report.html").stat().st_size > 100_000


def test_warnings_errors_and_crashes_come_back_and_no_process_is_left():
    before = set(psutil.Process().children())
    with studio([], False):
        assert order(os.getpid)() != os.getpid()
        with pytest.warns(fw.FemwalkWarning, match="too pale"):
            order(warn, "too pale")()
        with pytest.raises(ValueError, match="invalid literal"):
            order(int, "many")()
        with pytest.raises(fw.FemwalkError, match="crashed: it ended with code 7"):
            order(os._exit, 7)()
    with studio([], False):
        order(eval, "__import__('time').sleep(600)")
    assert set(psutil.Process().children()) <= before and order(os.getpid)() == os.getpid()
