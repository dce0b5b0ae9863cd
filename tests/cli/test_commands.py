import json
import subprocess
import sys

import meshio
import numpy as np
import pandas as pd
import pytest
import pyvista as pv
import shapely

import femwalk as fw
from femwalk.cli.main import main


@pytest.fixture
def run(tmp_path, monkeypatch, capsys, geojson, small, one_bandwidth):
    """Runs a command beside lake.geojson and sightings.csv; gives its code and its messages."""
    monkeypatch.chdir(tmp_path)
    geojson(
        shapely.box(-83, 44, -82, 45) - shapely.box(-82.9, 44.1, -82.7, 44.3), name="lake.geojson"
    )
    points = np.random.default_rng(0).normal([44.6, -82.4], 0.08, (100, 2))
    np.savetxt("sightings.csv", points, delimiter=",", header="Lat,Lon", comments="")

    def command(line):
        code = main(line.split())
        out, err = capsys.readouterr()
        assert out == ""
        return code, err

    return command


def test_walk_goes_from_files_to_a_result(run, tmp_path):
    code, err = run("walk lake.geojson --points sightings.csv --source -82.4,44.6 --size 3 -o out")
    assert code == 0
    assert "100 points from columns Lon, Lat" in err
    summary = json.loads((tmp_path / "out/summary.json").read_text())
    assert (summary["unit"], summary["sources"], summary["warnings"]) == ("km", [[-82.4, 44.6]], [])
    at_the_source = fw.load("out").probability([-82.4, 44.6])
    assert len(at_the_source) == 6 and (np.diff(at_the_source) < 0).all()
    assert fw.load("out").walk.density.integral() == pytest.approx(100, rel=0.05)
    assert (tmp_path / "out/walk.png").exists()


def test_every_option_reaches_the_walk(run, geojson, no_pictures):
    geojson(shapely.box(0, 0, 1, 1), name="square.geojson")
    code, err = run(
        "walk square.geojson --planar --source .5,.5 --source 0.25,0.5 --time 0.2 0.3 --time 0.4 "
        "--density 4 --rate 3 --model fick --size 0.03 --absorbing boundary --format xdmf "
        "-q -o out"
    )
    assert (code, err) == (0, "")
    mode = 16 / np.pi**2 * np.exp(-2 * np.pi**2 * 0.75 * np.array([0.2, 0.3, 0.4]))
    np.testing.assert_allclose(fw.load("out").mass, [mode, mode / np.sqrt(2)], rtol=0.01)


@pytest.mark.parametrize("name", ["lake.vtu", "lake.msh"])
def test_mesh_writes_a_file_that_meshio_reads(run, name):
    code, err = run(f"mesh lake.geojson --size 8 -o {name}")
    mesh = meshio.read(name, file_format="gmsh" if name.endswith("msh") else None)
    assert code == 0
    assert f"{len(mesh.points)} nodes" in err
    assert shapely.area(
        shapely.polygons(mesh.points[mesh.cells_dict["triangle"]])
    ).sum() == pytest.approx(0.96)


def test_the_demo_spreads_along_the_band(run, no_pictures):
    assert run("demo")[0] == 0
    early, late = fw.load("out/demo").psi
    angle = 2 * np.pi + 0.3
    source, along, beside = (
        [3.267, 0],
        0.52 * angle * np.array([np.cos(angle), np.sin(angle)]),
        [4.267, 0],
    )
    assert early(along) < 0.1 * early(source)
    assert late(along) > 0.5 * late(source) > 50 * late(beside)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("walk nowhere.geojson --source 0,0 -o out", "no such file"),
        ("walk lake.geojson --size 9 --source 44.6,-82.4 -o out", "Longitude comes first"),
        ("walk lake.geojson --source -82.4 -o out", "2 coordinates"),
        ("walk lake.geojson --source west -o out", "numbers separated by commas"),
        ("walk lake.geojson --size 9 --source -82.4,44.6 --time -1 -o out", "positive"),
        (
            "walk lake.geojson --size 9 --source -82.4,44.6 --absorbing shore -o out",
            "no wall named",
        ),
        (
            "walk lake.geojson --source -82.4,44.6 --points sightings.csv --columns a,b -o out",
            "Lat, Lon",
        ),
        ("walk lake.geojson --source -82.4,44.6 -o .", "not a femwalk result"),
        ("walk lake.geojson -o out", "--source"),
        ("mesh lake.geojson -o mesh.geojson", r"\.vtu"),
        ("mesh lake.geojson --size 1e-4 -o lake.vtu", "nodes"),
        ("stroll", "invalid choice"),
    ],
)
def test_bad_input_exits_with_two_and_one_message(run, tmp_path, line, message):
    code, err = run(line)
    assert code == 2
    assert err.count("femwalk: error:") == 1
    assert message.replace("\\", "") in err.splitlines()[-1]
    assert not (tmp_path / "out").exists()


def test_help_and_import_load_no_heavy_library():
    script = (
        "import sys, femwalk, femwalk.cli.main as cli\n"
        "try: cli.main(['walk', '--help'])\n"
        "finally: print('numpy' in sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "--source" in done.stdout
    assert done.stdout.endswith("False\n")


def test_every_exported_name_loads():
    assert [getattr(fw, name).__name__ for name in fw.__all__] == fw.__all__


def test_a_density_is_written_and_serves_a_walk(run, tmp_path, no_pictures):
    assert run("density sightings.csv --domain lake.geojson --max-nodes 800 -o seen")[0] == 0
    assert fw.Field.read("seen").integral() == pytest.approx(100)
    assert (tmp_path / "seen/density.png").exists()
    assert (
        run("walk lake.geojson --density seen --source -82.4,44.6 --size 4 --time 30 -o out")[0]
        == 0
    )
    assert fw.load("out").walk.density.integral() == pytest.approx(100, rel=0.05)


def test_a_density_needs_no_domain_and_takes_weights(run, tmp_path):
    (tmp_path / "t.csv").write_text("lat,lon,n\n60,179.9,2\n60.1,-179.9,3\n60,-179.8,4\n")
    assert run("density t.csv --weights n --bandwidth 3 --size 1 -o seen")[0] == 0
    density = fw.Field.read("seen")
    assert (density.integral(), density.mesh.unit) == (pytest.approx(9), "km")
    assert density.mesh.measure < 400


def test_a_mesh_file_brings_its_own_field_and_names(run, no_pictures):
    mesh = fw.Domain.box([0, 0], [1, 1]).mesh(0.05)
    fw.Field(mesh, np.full(len(mesh.cells), 4), location="cell", name="rho").save("a.msh")
    code, err = run(
        "walk a.msh --density field:rho --absorbing xmin xmax --source .5,.5 "
        "--time 1 --estimate-error -o out"
    )
    assert (code, "the mesh's error" in err) == (0, True)
    assert fw.load("out").mass == pytest.approx([4 / np.pi * np.exp(-(np.pi**2) / 4)], rel=0.01)
    assert "Its fields: rho" in run("walk a.msh --density field:k --source .5,.5 -o out")[1]
    assert "is the input" in run("mesh a.msh -o a.msh")[1]


def test_a_surface_stays_one_unless_it_is_filled(run, blank):
    pv.Cube().triangulate().save("cube.stl")
    assert "12 triangles, area 6" in run("mesh cube.stl -o a.vtu")[1]
    assert "tetrahedra, volume 1" in run("mesh cube.stl --fill --size 0.3 -o a.vtu")[1]


@pytest.mark.parametrize("classes", ["classes.csv", "1=40,2=0.4"])
def test_a_habitat_map_ends_in_gis_files_and_a_table_of_stations(
    run, tmp_path, classes, no_pictures
):
    (tmp_path / "a.asc").write_text(
        "ncols 2\nnrows 1\nxllcorner -83\nyllcorner 44\ndx .5\ndy 1\n1 2"
    )
    (tmp_path / "classes.csv").write_text("class;D\n1;40\n2;0,4\n")
    (tmp_path / "at.csv").write_text("name,lat,lon\n=west,44.7,-82.8\n007,44.7,-82.2\nfar,0,0\n")
    code, err = run(
        f"walk lake.geojson --diffusivity a.asc --classes {classes} --source -82.8,44.7 --size 3 "
        "--time 1 1e7 --time-unit days --at at.csv --format tif --resolution 2 -o out"
    )
    assert (code, "1 of 3 stations" in err) == (0, True)
    table = pd.read_csv("out/stations.csv", dtype={"name": str})
    assert table["name"].tolist() == ["'=west", "007", "far"]
    assert table["probability t = 1 days"][0] == pytest.approx(1 / (160 * np.pi), rel=0.1)
    west, east, _ = table["probability t = 10000000 days"]
    assert east / west == pytest.approx(100)
    assert {"probability.tif", "contours.geojson"} < {
        path.name for path in (tmp_path / "out").iterdir()
    }


def test_mesh_lists_and_draws_the_names(run, tmp_path):
    fw.Domain.box([0, 0, 0], [1, 1, 1]).mesh(0.5).save("a.vtu")
    code, err = run("mesh a.vtu -o b.msh")
    assert (code, err.count("wall "), (tmp_path / "b.msh.png").exists()) == (0, 6, True)
    fw.Mesh.read("b.msh").plot("b.svg")
    assert all(
        f"<!-- {axis}{end} -->" in (tmp_path / "b.svg").read_text()
        for axis in "xyz"
        for end in ("min", "max")
    )


def test_each_stage_has_one_line(capsys, small):
    samples = fw.Samples(np.random.default_rng(0).beta(3, 3, (60, 2)))
    with fw.show_progress():
        fw.Walk(fw.Domain.box([0, 0], [1, 1]), samples, max_nodes=500).transition([0.5, 0.5], 5)
    stages = [line[:-3] for line in capsys.readouterr().err.splitlines() if line.endswith("...")]
    assert stages == [
        "Meshing", "Assembling", "Placing the samples", "Choosing the bandwidth",
        "Smoothing the samples", "Solving", "Finding the error",
    ]  # fmt: skip
