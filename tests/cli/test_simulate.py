import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from reference import grid
from scipy.optimize import brentq

import femwalk as fw
from femwalk.cli.case.times import CURVE_STEPS
from femwalk.cli.main import main
from femwalk.output import reports
from femwalk.output.reports import evolution_pictures

ROOT = Path(__file__).parents[2]
ROD = "shape = { box = [0, 2] }\nmax_nodes = 60\n"
HALVES = "[regions]\na.where = { box = [0, 1] }\nb.where = { box = [1, 2] }\n"
SIGMA = 5.670374419e-8


@pytest.fixture
def run(tmp_path, monkeypatch, capsys, no_pictures):
    """Runs a case, by default a rod, or a file. It must exit with `code`; gives its messages."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("femwalk.cli.case.times.CURVE_STEPS", 4)

    def command(flags="", case=ROD, code=0, shape="case.toml", out="out"):
        Path("case.toml").write_text(case)
        found = main(["simulate", str(shape), *shlex.split(flags), "-o", out])
        said = capsys.readouterr().err
        assert found == code, said
        return said

    return command


@pytest.fixture
def square():
    """Writes square.vtu, with two regions and a part in neither, two walls and two fields."""
    mesh = fw.Mesh(*grid(2, 8))
    low, high = mesh.points.min(axis=0), mesh.points.max(axis=0)
    mesh = fw.Mesh((mesh.points - low) / (high - low), mesh.cells)
    mesh = mesh.with_regions(left=lambda x: x[:, 0] < 0.5, right=lambda x: x[:, 0] > 0.75)
    return mesh.with_boundaries(west=lambda x: x[:, 0] < 1e-9, east=lambda x: x[:, 0] > 1 - 1e-9)


def table(name="books", out="out"):
    return pd.read_csv(f"{out}/{name}.csv")


def test_the_heat_sink_closes_its_books_and_jumps_at_its_joint(run):
    sides = "--probe below=0.02,0.02,-1e-6 --probe above=0.02,0.02,1e-6"
    said = run(
        f"--max-nodes 1500 --order 2 --time 0 120 300 {sides}",
        shape=ROOT / "examples/heat_sink.toml",
    )
    books, probes, result = table(), table("probes"), fw.load("out")
    np.testing.assert_allclose(books["supplied"], [0, 15 * 120, 15 * 240], rtol=1e-9)
    stored = books["total"] - books["total"][0]
    np.testing.assert_allclose(stored, books["supplied"] - books["outflow air"], atol=1e-2)
    capacity = 1.63e6 * 0.016**2 * 0.002 + 2.43e6 * 0.04 * (0.04 * 0.004 + 4 * 0.0025 * 0.02)
    assert books["total"][0] == pytest.approx(298.15 * capacity)
    assert books["area joint"][0] == pytest.approx(0.016**2)
    across = np.polynomial.legendre.leggauss(12)
    x, y = (0.02 + 0.008 * each.ravel() for each in np.meshgrid(across[0], across[0]))
    below, above = (result(np.c_[x, y, 0 * x + z])[-1] for z in (-1e-8, 1e-8))
    jump = (below - above) @ np.outer(across[1], across[1]).ravel() / 4
    assert jump == pytest.approx(books["flow joint"][2] / (1e4 * 0.016**2), rel=2e-3)
    # The metal is nearly at one temperature, so it warms as one lump, and the chip stores little.
    leak = 40 * books["area air"][0]
    rise = 15 / leak * -np.expm1(-120 * leak / capacity)
    assert books["mean air"][1] - 298.15 == pytest.approx(rise, rel=0.03)
    assert 14.5 < books["flow joint"][2] < 15
    assert books["peak"][2] == pytest.approx(probes["junction"][2], abs=0.05)
    assert (np.diff(probes.loc[2, ["junction", "below", "above", "fin tip"]]) < 0).all()
    assert re.search(r"t = 300 s:\n  peak .*through joint: 14\..*probe fin tip", said, re.DOTALL)


def test_layers_and_a_contact_are_resistances_in_a_row(run):
    flags = (
        "--conductivity 2 --conductivity b=4 --contact a,b=5 --fixed xmin=100 --robin xmax=10,-5"
    )
    said = run(f"{flags} --probe 0.5", ROD + HALVES)
    flow = 105 / (1 / 2 + 1 / 5 + 1 / 4 + 1 / 10)
    books = table().iloc[0]
    np.testing.assert_allclose(books[["flow xmax", "flow a to b"]], flow, rtol=1e-6)
    assert table("probes").to_dict("list") == {"time": [np.inf], "0.5": [pytest.approx(75)]}
    assert "flow out through xmin: -100;" in said and "the mesh's error" in said


def test_flags_override_the_file(run):
    walls = "[walls]\nxmin.fixed = 1\nxmax = { flux = 7, open = true }\n"
    joint = 'joint = { between = ["a", "b"], contact = 9 }\n'
    case = ROD + "conductivity = 5\ntimes = 3\norder = 3\n" + HALVES + walls + joint
    run("--conductivity 1 --fixed xmax=0 --contact b,a=0.5 --time steady --order 2", case)
    assert table()["flow joint"].tolist() == [pytest.approx(1 / 4)]
    assert fw.load("out").walk.order == 2


@pytest.mark.parametrize(("unit", "metres"), [("m", 1), ("mm", 1e-3)])
def test_radiation_adds_to_convection_in_any_unit(run, unit, metres):
    area = metres**2
    flags = f"--flux xmin={2000 * area} --convection xmax={10 * area},290 --radiation xmax=0.8,300"
    run(f"{flags} --conductivity {50 * area} --unit {unit}")
    hot = brentq(lambda u: 10 * (u - 290) + 0.8 * SIGMA * (u**4 - 300**4) - 2000, 300, 600)
    assert table()["mean xmax"][0] == pytest.approx(hot, rel=1e-6)


def test_celsius_beside_radiation_is_warned_of(run):
    assert "kelvin. --start 20 is 20 K" in run("--conductivity 1 --start 20 --radiation xmax=1,293")


def test_a_power_is_that_of_the_whole_turned_body(run):
    core = "[regions.core]\nwhere = { box = [0, 1] }\npower = 6\n"
    run("--axisymmetric --conductivity 3 --fixed xmax=0 --probe 1", ROD + core)
    assert table()["flow xmax"][0] == pytest.approx(6)
    assert table("probes")["1"][0] == pytest.approx(6 * np.log(2) / (2 * np.pi * 3), rel=1e-5)


def test_a_cycle_goes_on_from_an_earlier_result(run):
    flags = (
        "--conductivity 1 --point-supply '0.7={times=[0,0.1],values=[4,0],steps=true,repeat=0.3}'"
    )
    run(f"{flags} --time 0.15:0.65:0.25", out="first")
    assert table(out="first")["total"].tolist() == pytest.approx([0.4, 0.8, 1.0])
    run(f"{flags} --start first --time 0.1 0.3")
    np.testing.assert_allclose(table()[["clock", "total"]], [[0.75, 1.2], [0.95, 1.4]], rtol=1e-5)
    assert "would be replaced" in run(f"{flags} --start out --time 1", code=2)


def test_a_record_is_read_beside_its_case_file(run):
    Path("site").mkdir()
    Path("site/pump.csv").write_text("day,rate\n0,0\n2,6\n")
    record = '{ file = "pump.csv", column = "rate", steps = true }'
    given = (
        f'conductivity = 1\ntimes = 3\npower = {record}\nwalls.xmin.total_flux = "pump.csv:rate"'
    )
    Path("site/rod.toml").write_text(ROD + given)
    run(shape="site/rod.toml")
    assert table().loc[0, ["supplied", "outflow xmin"]].tolist() == pytest.approx([6, -12])


def test_supply_and_decay_hold_by_region_over_a_background(run, square):
    square.save("square.vtu")
    flags = "--conductivity 1e6 --supply 1 --supply left=3 --decay right=2 --capacity 4"
    run(flags, shape="square.vtu")
    assert table()["peak"][0] == pytest.approx((0.5 + 1.5) / (2 * 4 * 0.25), rel=1e-5)


def test_a_tensor_conducts_along_its_axes(run, square):
    square.save("square.vtu")
    flags = "--conductivity 2,9 --conductivity left=[[4,0],[0,1]] --fixed west=1 --fixed east=0"
    run(flags, shape="square.vtu")
    assert table()["flow east"][0] == pytest.approx(1 / (0.5 / 4 + 0.5 / 2))


@pytest.mark.parametrize("drift", ["2,0", "field:v", "square.vtu:v", "u.asc,0"])
def test_a_drift_carries_what_it_meets_through_an_open_wall(run, square, drift):
    velocity = np.outer([2, 0], np.ones(len(square.points)))
    fw.Field(square, velocity, axes=["component"], name="v").save("square.vtu")
    Path("u.asc").write_text("ncols 2\nnrows 2\nxllcorner -1\nyllcorner -1\ncellsize 2\n2 2\n2 2\n")
    run(f"--conductivity 1 --drift {drift} --fixed west=3 --open east", shape="square.vtu")
    assert table()["flow east"][0] == pytest.approx(6, rel=1e-5)


def test_periodic_walls_take_a_start_round(run):
    half = "[regions.a]\nwhere = { box = [0, 1] }\nstart = 1\n"
    run("--conductivity 1 --periodic xmin=xmax --time 0.2 --probe 0.5", ROD + half)
    wave = 0.5 + 2 / np.pi * np.exp(-0.2 * np.pi**2)
    assert table("probes")["0.5"][0] == pytest.approx(wave, rel=1e-4)


def test_walls_are_named_by_flat_boxes_balls_and_lists(run):
    case = """
        shape = { box = [[0, 0], [2, 1]], minus = { ball = [1, 0.5, 0.2] } }
        conductivity = 1
        max_nodes = 800
        [walls]
        pad = { where = { box = [[0.5, 0], [1.2, 0]] }, flux = 10 }
        hole.where = { ball = [1, 0.5, 0.3] }
        ends = { where = ["xmin", "xmax"], insulated = true }
        boundary.convection = { h = 1, outside = 0 }
    """
    run(case=case)
    found = table().loc[0, ["flow pad", "area hole", "area ends", "flow ends"]]
    assert found.tolist() == pytest.approx([-7, 0.4 * np.pi, 2, 0], rel=1e-3)


def test_stations_keep_their_names_as_text(run, square):
    fw.Field(square, square.points[:, 0], name="ramp").save("square.vtu")
    Path("wells.csv").write_text("note,Well name,y,x\na,=1+1,0.5,0.25\nb,,0.5,0.75\nc,far,9,9\n")
    said = run("--conductivity 1 --start field:ramp --time 0 --at wells.csv", shape="square.vtu")
    probes = table("probes")
    assert list(probes) == ["time", "'=1+1", "station 2", "far"]
    np.testing.assert_allclose(probes.iloc[0], [0, 0.25, 0.75, np.nan], atol=1e-9)
    assert "outside, such as far" in said


def test_curves_are_smooth_while_files_have_the_times_asked_for(run, monkeypatch):
    charts = {}
    monkeypatch.setattr("femwalk.cli.case.times.CURVE_STEPS", CURVE_STEPS)
    monkeypatch.setattr(reports, "evolution_pictures", evolution_pictures)
    monkeypatch.setattr(
        "femwalk.view.report._plot", lambda c: charts.setdefault(c.title, c) and b""
    )
    monkeypatch.setattr("femwalk.output.reports.draw", lambda *_: None)
    run("--conductivity 1 --start 5 --decay 1 --time 2 --probe '<b>=1'")
    curve = charts["Probes"]
    assert len(curve.times) > 100 and fw.load("out").times.tolist() == [2]
    np.testing.assert_allclose(curve.curves["<b>"], 5 * np.exp(-curve.times), rtol=1e-5)
    page = Path("out/report.html").read_text()
    assert "<th>&lt;b&gt;</th><td>(1)</td><td>0.67667" in page
    fw.load("out").save("again")
    assert "<th>decayed</th><td>8.6466" in Path("again/report.html").read_text()


def test_only_the_times_asked_for_drive_the_accuracy(run, monkeypatch):
    flags, sizes = "--conductivity 1 --fixed xmin=1 --time 2 --accuracy 1e-4 --max-nodes 2000", []
    for steps in (CURVE_STEPS, 0):
        monkeypatch.setattr("femwalk.cli.case.times.CURVE_STEPS", steps)
        run(f"{flags} --order 1")
        sizes.append(len(fw.load("out").mesh.points))
    assert sizes[0] == sizes[1] and fw.load("out").mesh_error[0] < 1e-4


def test_the_case_in_the_manual_runs(run):
    (case,) = re.findall(r"```toml\n(.*?)```", (ROOT / "docs/case-files.md").read_text(), re.DOTALL)
    run("--max-nodes 600 --time 300", case)
    assert table()["supplied"][0] == pytest.approx(3 * 200)


CYCLE = "'{times=[0,2],values=[1,0],repeat=%s}'"


@pytest.mark.parametrize(
    ("flags", "more", "told"),
    [
        ("--fixed left=1", "", "--fixed left=1: .*xmin, xmax"),
        ("--supply c=1", HALVES, "no region named 'c'.*a, b"),
        ("--contact a,c=1", HALVES, "no region named 'c'.*a, b"),
        ("--periodic xmin=top", "", "xmin, xmax"),
        ("", "capacty = 1", "Is it capacity.*conductivity"),
        ("", "walls.xmin.heat = 1", "walls: xmin has no key 'heat'.*total_flux"),
        ("", "walls.xmin.convection.h = 1", "needs outside"),
        ("", "walls.xmin = { fixed = 1, flux = 1 }", "fixed stands alone"),
        ("", "axisymmetric = 'no'", "true or false"),
        ("", "capacity = true", "takes a number"),
        ("", "capacity = \n", "not valid TOML.*line 3"),
        ("--capacity 0", "", "positive"),
        ("--decay -1", "", "no negative"),
        ("--supply 1 --supply 2", "", "Give one"),
        ("--supply '__import__(\"os\")'", "", "there is no file"),
        ("--start field:T", "", "Its fields: none"),
        ("--fixed 3", "", "needs a wall"),
        ("--convection xmin=3", "", "xmin=H,OUTSIDE"),
        ("--radiation xmin=1.2,300", "", "from 0 to 1"),
        ("--radiation xmin=1,300 --time 1", "", "start in kelvin"),
        ("--radiation xmin=1,300 --time-unit days", "", "seconds"),
        ("--drift 1,2", "", "one for each axis"),
        ("--probe 3", "", "outside"),
        ("--probe time=1", "", "two columns"),
        ("--point-supply 1,1=2", "", "1 coordinate"),
        ("--time -1", "", "not negative"),
        ("--time 5:1:1", "", "rises"),
        ("--animate gif", "", "--time"),
        (f"--supply {CYCLE % 3}", "", "no steady state"),
        (f"--supply {CYCLE % 1} --time 1", "", "no less than"),
        (f"--supply {CYCLE % 3} --time 1e9", "", "too many"),
        ("--start '{times=[0],values=[1]}' --time 1", "", "cannot vary"),
    ],
)
def test_bad_input_is_named_before_any_meshing(run, monkeypatch, flags, more, told):
    monkeypatch.setattr("femwalk.walk.walk.discretise", lambda _: pytest.fail("it meshed"))
    said = run(f"--conductivity 1 {flags}", ROD + more, code=2)
    assert re.search(f"femwalk: error: .*{told}", said) and not Path("out").exists()


def test_an_input_in_the_result_folder_is_not_written_over(run):
    run("--conductivity 1 --time 1 2 --probe a=1")
    assert "would be replaced" in run("--conductivity 1 --supply out/probes.csv:a", code=2)


def test_the_help_imports_nothing_slow():
    check = "import sys, femwalk.cli.parser as p; p.parse(['simulate', 'a']); print(*sys.modules)"
    said = subprocess.run([sys.executable, "-c", check], capture_output=True, text=True, check=True)
    assert "numpy" not in said.stdout.split()


def test_flat_pads_have_their_areas_on_few_cells_and_a_well_may_lie_west(run):
    Path("pads.toml").write_text(
        """shape = { box = [[-100, 0, 0], [0, 100, 2]] }
        conductivity = 1
        walls.zmin.fixed = 0
        walls.pads.where = [
            { box = [[-30, 10, 2], [-10, 30, 2]] }, { box = [[-64, 61, 2], [-61, 64, 2]] }
        ]
        walls.pads.flux = 1"""
    )
    run("--size 20 --point-supply -50,50,1=1", shape="pads.toml")
    assert table()["flow zmin"][0] == pytest.approx(409 + 1)


def test_a_convection_that_follows_a_record_cools_as_one_lump(run):
    """A rod of length 2 that conducts well loses 2 h φ, and h = t."""
    Path("h.csv").write_text("t,h\n0,0\n2,2\n")
    run("--conductivity 1e4 --start 1 --convection boundary=h.csv:h,0 --time 1")
    assert np.mean(fw.load("out").values) == pytest.approx(np.exp(-0.5), rel=1e-3)
