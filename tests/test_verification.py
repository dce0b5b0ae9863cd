import runpy
import textwrap
from pathlib import Path

import pytest

from femwalk.geometry.meshing.sizing import DEFAULT_NODES

DOCS = Path(__file__).parent.parent / "docs"
SCRIPT = runpy.run_path(str(DOCS / "verification.py"))


@pytest.mark.parametrize("name", SCRIPT["CASES"])
def test_each_case_meets_its_reference_in_ten_lines_that_the_page_shows(
    name, monkeypatch, no_estimate
):
    monkeypatch.setitem(DEFAULT_NODES, 1, 300)
    monkeypatch.setitem(DEFAULT_NODES, 2, 8000)
    for what, _, _, gap, allowed, _ in SCRIPT["compared"](name):
        assert gap <= allowed, what
    code = SCRIPT["code_of"](SCRIPT["CASES"][name][0])
    assert len(code.splitlines()) <= 10
    assert textwrap.indent(code, "    ") in (DOCS / "verification.md").read_text("utf-8")
