import re
import runpy
import shlex
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris

import femwalk as fw
from femwalk import limits
from femwalk.cli.main import main
from femwalk.cli.parser import parse

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```", re.DOTALL | re.MULTILINE)


def readme(names):
    early, late = fw.load("out/lake").probability([7, 0])
    assert 0 < early < late < names["result"].probability([-5, 1])[1] / 100


def tutorial(names):
    assert names["result"].probability(names["result"].sources)[0] == pytest.approx(
        1 / 4 / np.pi, rel=0.1
    )
    assert fw.load("out/bracket").mass[-1] < 0.2
    assert (pd.read_csv("out/labelled.csv")["predicted"] == load_iris().target).mean() > 0.8


def scale(names):
    assert names["density"].integral() == pytest.approx(len(names["table"]))
    np.testing.assert_allclose(
        names["kernel"], names["result"].phi[:, 0](names["sources"]), atol=1e-4
    )


def learning(names):
    assert float(names["printed"]) > 0.97


def pictures(_):
    assert b"/Subtype /Image" in Path("out/figure.pdf").read_bytes()


def priors(names):
    assert names["across"] < 0.05 and names["along"] > 0.5
    assert (
        names["model"].summary_.loc["depth", "low"]
        < 0.3
        < names["model"].summary_.loc["depth", "high"]
    )
    ratios = np.mean(names["chain"][20:], axis=0) / names["model"].predict(names["x"])
    assert np.abs(ratios - 1).mean() < 0.04 and len(np.unique(names["chain"], axis=0)) > 100


CHECKS = {check.__name__: check for check in (readme, tutorial, scale, learning, pictures, priors)}


@pytest.mark.parametrize(
    "page", [p for p in PAGES if BLOCK.search(p.read_text("utf-8"))], ids=lambda p: p.name
)
def test_the_code_of_each_page_gives_its_answer(
    page, tmp_path, monkeypatch, capsys, small, no_pictures, one_bandwidth, no_estimate
):
    (tmp_path / "meshes").symlink_to(ROOT / "meshes")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("distributed.Client", lambda **_: nullcontext())  # see test_cluster.py
    names = {"__name__": "__main__"}
    for language, code in BLOCK.findall(page.read_text("utf-8")):
        if language == "python":
            exec(code, names)
        for line in re.findall(r"^femwalk (.*)", code, re.MULTILINE) if language == "sh" else ():
            words = shlex.split(line, comments=True)
            assert parse(words) if words[0] == "view" else main(words) == 0
    printed, said = capsys.readouterr()
    assert "warning" not in said
    CHECKS[page.stem.lower()](names | {"printed": printed})


def test_links_lead_to_files_and_the_readme_lists_every_page():
    for page in PAGES:
        prose = re.sub(r"(?ms)^```.*?^```", "", page.read_text("utf-8"))
        for target in re.findall(r"\]\(([^)#]+)[^)]*\)", prose):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
    assert all(f"(docs/{page.name})" in PAGES[0].read_text("utf-8") for page in PAGES[1:])


def test_the_reference_is_that_of_the_docstrings():
    made = runpy.run_path(str(ROOT / "docs" / "reference.py"))["page"]()
    assert made == (ROOT / "docs" / "reference.md").read_text("utf-8"), "run docs/reference.py"


def test_every_limit_is_in_the_manual():
    text = (ROOT / "docs" / "files.md").read_text("utf-8")
    assert all(f"| {value:,.0f} | `{name}` |" in text for name, value in limits.DEFAULTS.items())
