import re
import runpy
import shlex
from pathlib import Path

import numpy as np
import pytest

import femwalk as fw
from femwalk.cli.main import main

ROOT = Path(__file__).parent.parent


@pytest.fixture(autouse=True)
def in_a_folder_with_the_meshes(tmp_path, monkeypatch):
    (tmp_path / "meshes").symlink_to(ROOT / "meshes")
    monkeypatch.chdir(tmp_path)


def example(name):
    return runpy.run_path(str(ROOT / "examples" / name), run_name="__main__")


def test_the_lake_example_reaches_the_other_shoal_in_time():
    early, late = example("lake.py")["result"].probability([10.07, 45.98])
    assert late > 20 * abs(early)
    assert Path("out/lake/walk.png").exists()


def test_the_readme_runs():
    text, names = (ROOT / "README.md").read_text(), {}
    exec(re.search(r"```python\n(.*?)```", text, re.DOTALL)[1], names)
    np.testing.assert_allclose(names["result"].mass, 1)
    line = re.search(r"femwalk (walk meshes/.*)", text.replace("\\\n", ""))[1]
    assert main(shlex.split(line)) == 0
    np.testing.assert_allclose(fw.load(shlex.split(line)[-1]).mass, 1)
