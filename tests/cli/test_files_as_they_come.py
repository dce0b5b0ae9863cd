"""One table, saved in every way, gives one result through each command."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import shapely
from reference import grid

import femwalk as fw
from femwalk.cli.main import main

random = np.random.default_rng(0)
PLACES = np.r_[random.normal((9.3, 45.3), 0.06, (20, 2)), random.normal((9.7, 45.7), 0.06, (20, 2))]
TABLE = pd.DataFrame(PLACES.round(4), columns=["lon", "lat"])
TABLE["kind"] = ["Süd"] + [""] * 38 + ["=Nord; 1,5"]
CSV = TABLE.to_csv(index=False, lineterminator="\n")
EUROPEAN = TABLE.to_csv(index=False, sep=";", decimal=",", lineterminator="\r\n")


def text(content, encoding="utf-8"):
    return lambda path: path.write_bytes(content.encode(encoding))


def workbook(path):
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"notes": ["seen in", "spring"]}).to_excel(book, sheet_name="About")
        TABLE.to_excel(book, sheet_name="Data", startrow=2, startcol=1)
        book.sheets["Data"]["A1"] = "Sightings, 2024"
        book.sheets["Data"]["E43"].data_type = "s"  # text, and no formula


def geojson(path):
    features = [
        {
            "type": "Feature",
            "geometry": {"type": "Point", "coordinates": row[:2]},
            "properties": {"kind": row[2] or None},
        }
        for row in TABLE.to_numpy().tolist()
    ]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))


def shapefile(path):
    import pyogrio.raw

    shapes = shapely.to_wkb(shapely.points(PLACES.round(4)))
    kinds = [TABLE["kind"].to_numpy(object)]
    pyogrio.raw.write(path, shapes, kinds, ["kind"], crs="EPSG:4326", geometry_type="Point")


SAVED = {
    "european.csv": text(EUROPEAN, "cp1252"),
    "marked.csv": text("sep=;\r\n" + EUROPEAN, "utf-8-sig"),
    "unicode.txt": text(TABLE.to_csv(index=False, sep="\t", decimal=","), "utf-16"),
    "old_mac.csv": text(CSV.replace("\n", "\r")),
    "titled.csv": text(
        "Sightings, spring;;\nRows:;40;\n;;\n" + EUROPEAN + "\nSource: our survey;;\n"
    ),
    "loose.csv": text(CSV.replace("lon,lat,kind", " LON , Lat (°) ,Kind").replace("\n", " \n,,\n")),
    "indexed.csv": text(TABLE.to_csv()),
    "reversed.tsv": text(TABLE[["kind", "lat", "lon"]].to_csv(index=False, sep="\t")),
    "spaced.txt": text("# " + TABLE.to_csv(index=False, sep=" ").replace(" ", "   ", 2)),
    "totalled.csv": text(CSV + f"{TABLE.lon.sum()},{TABLE.lat.sum()},Total\n"),
    "book.xlsx": workbook,
    "table.parquet": lambda path: TABLE.set_index(TABLE.index * 2 + 0.5).to_parquet(path),
    "records.npy": lambda path: np.save(path, TABLE.to_records(False, {"kind": "U12"})),
    "points.geojson": geojson,
    "points.shp": shapefile,
}
BARE = {
    "bare.csv": text(TABLE[["lon", "lat"]].to_csv(header=False)),
    "bare.txt": text(TABLE[["lon", "lat"]].to_csv(index=False, header=False, sep=" ", decimal=",")),
    "bare.npy": lambda path: np.save(path, PLACES.round(4)),
}


@pytest.fixture(autouse=True)
def with_a_mesh_and_no_pictures(tmp_path, monkeypatch, no_pictures):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("femwalk.cli.learning.draw", lambda *_: None)
    points, cells = grid(2, 20)
    fw.Mesh(points + np.array([9, 45]), cells, geographic=True).save("area.vtu")
    Path("clean.csv").write_text(CSV, "utf-8")


def walked(name):
    line = f"walk area.vtu --points {name} --bandwidth 8 --source 9.3,45.3 --time 9 -o out"
    assert main(line.split()) == 0
    return fw.load("out").walk.density.values


def learnt(command, name):
    options = ["--label", "kind"] * (command == "classify")
    assert main([command, name, *options, "--method", "graph", "-o", "out.csv"]) == 0
    return pd.read_csv("out.csv", keep_default_na=False).filter(
        regex="predicted|probability|coordinate_"
    )


@cache
def clean(run, *command):
    return run(*command, "clean.csv")


@pytest.mark.parametrize("name", [*SAVED, *BARE])
def test_each_command_gives_what_it_gives_for_a_clean_file(name, capsys):
    (SAVED | BARE)[name](Path(name))
    np.testing.assert_array_equal(walked(name), clean(walked))
    for command in ("classify", "embed") * (name in SAVED):
        pd.testing.assert_frame_equal(learnt(command, name), clean(learnt, command))
    assert f"{name}: 40 points from columns" in capsys.readouterr().err


def test_text_comes_back_as_text_and_numbers_with_points():
    SAVED["european.csv"](Path("t.csv"))
    assert learnt("classify", "t.csv")["predicted"].tolist() == ["Süd"] * 20 + ["'=Nord; 1,5"] * 20
    pd.testing.assert_frame_equal(pd.read_csv("out.csv")[["lon", "lat"]], TABLE[["lon", "lat"]])


@pytest.mark.parametrize(
    "saved",
    [
        lambda document: json.dumps(document, indent=1).replace("\n", "\r\n").encode("utf-16"),
        lambda document: json.dumps(document | {"name": "Côte"}, ensure_ascii=False).encode(
            "cp1252"
        ),
        lambda document: json.dumps({"type": "Feature", "geometry": document}).encode("utf-8-sig"),
    ],
)
def test_an_outline_reads_the_same_however_it_was_saved(saved):
    Path("Shore.GeoJSON").write_bytes(saved(shapely.geometry.mapping(shapely.box(9, 45, 10, 46))))
    assert fw.Domain.read("Shore.GeoJSON").bounds.tolist() == [[9, 45], [10, 46]]


@pytest.mark.parametrize(
    ("domain", "rows", "hint"),
    [
        ("area.vtu", "45.5,9.5\n45.6,9.4\n", "Longitude comes first"),
        ("area.vtu", "x,y\n530000,5030000\n", "another CRS"),
        ("utm.vtu", "lon,lat\n9.5,45.5\n", "Reproject them to EPSG:32632"),
    ],
)
def test_points_that_miss_the_domain_get_the_reason(domain, rows, hint, capsys):
    points, cells = grid(2, 4)
    fw.Mesh(points * 1e5 + [5e5, 5e6], cells, crs=32632).save("utm.vtu")
    Path("t.csv").write_text(rows)
    assert main(["density", "t.csv", "--domain", domain, "-o", "out"]) == 2
    assert hint in capsys.readouterr().err


def test_no_input_is_written_over(capsys):
    walked("clean.csv")
    Path("table.png").write_bytes(b"a raster")
    before = {path: path.read_bytes() for path in Path().rglob("*.*")}
    for line in (
        "walk out/mesh.vtu --source 9.3,45.3 -o out",
        "embed clean.csv -o ./clean.csv",
        "embed clean.csv --prior table.png -o table.csv",
        "mesh area.vtu -o area.vtu",
    ):
        assert main(line.split()) == 2
        assert "would be replaced" in capsys.readouterr().err
    assert before == {path: path.read_bytes() for path in Path().rglob("*.*")}


def test_odd_text_in_other_columns_survives():
    odd = pd.DataFrame({"list": ["3,4", "7"] * 20, "note": "a\r=1+1", "blob": b"\xff"})
    TABLE.join(odd).set_index("s" + TABLE.index.astype(str)).to_parquet("t.parquet")
    learnt("classify", "t.parquet")
    back = pd.read_csv("out.csv", dtype=str)
    pd.testing.assert_frame_equal(back[["list", "note"]], odd[["list", "note"]])
    assert "s39" in back.iloc[-1].tolist()


def test_a_column_that_drowns_the_others_gets_a_hint(capsys):
    pd.DataFrame(random.normal(size=(40, 4)) * [1, 1, 1, 500], columns=list("abcd")).to_csv("t.csv")
    learnt("embed", "t.csv")
    assert "d spreads far more" in capsys.readouterr().err


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_an_index_is_no_feature_whatever_it_holds(suffix, capsys):
    table = pd.DataFrame(random.normal(size=(40, 4)), columns=["NO", "b", "c", "length, mm"])
    getattr(table.set_index([*random.random((2, 40))]), f"to_{suffix}")(f"t.{suffix}")
    assert main(["embed", f"t.{suffix}", "-o", "out.csv"]) == 0
    assert "from columns NO, b, c, length, mm\n" in capsys.readouterr().err
    assert main(["embed", f"t.{suffix}", "--columns", "length, mm", "b", "-o", "out.csv"]) == 0
    assert "from columns length, mm, b\n" in capsys.readouterr().err


def test_labels_that_differ_only_in_case_are_pointed_out(capsys):
    table = pd.DataFrame(random.normal(size=(40, 4)), columns=list("abcd"))
    table.assign(kind=["Oak", "ash", "oak", *[""] * 37]).to_csv("t.csv")
    assert main(["classify", "t.csv", "--label", "kind", "-o", "out.csv"]) == 0
    assert "'Oak' and 'oak' are taken as two classes" in capsys.readouterr().err
