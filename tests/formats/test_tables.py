import json
import re
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shapely
from reference import grid

import femwalk as fw
from femwalk.formats.tables import points
from femwalk.formats.tables.reading import Reading


def read_points(path, dim, columns=None, geographic=False, crs=None, **how):
    wanted = points.Wanted(columns, dim, geographic, crs)
    return points.read_points(path, wanted, None, Reading(**how)).coordinates


@pytest.mark.parametrize(
    "data",
    [
        b"x,y\n1.5,2\n3,-4e1\n",
        b'name, Y ,X\r\n"a, b",2,1.5\r\n\r\nc,-40,3',
        b"lat;lon\n2;1,5\n-40;3\n",
        b"\n\nx\ty\n1.5\t2\n3\t-40\n",
        b"  1.5  2\n  3 -40\n",
        "x,y,né\n1.5,2,é\n3,-40,ü\n".encode("cp1252"),
        "x,y\n1.5,2\n3,-40\n".encode("utf-16"),
        "x,y\n1.5,2\n3,-40\n".encode("utf-8-sig"),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, data):
    (tmp_path / "t.csv").write_bytes(data)
    np.testing.assert_array_equal(read_points(tmp_path / "t.csv", 2), [[1.5, 2], [3, -40]])


def test_columns_can_be_named_and_a_geographic_domain_prefers_angles(tmp_path):
    (tmp_path / "t.csv").write_text("x,y,lat,lon\n1,2,3,4\n")
    assert read_points(tmp_path / "t.csv", 2, ["Y", "lat"]).tolist() == [[2, 3]]
    assert read_points(tmp_path / "t.csv", 2, geographic=True).tolist() == [[4, 3]]


def test_rows_with_no_coordinates_are_counted(tmp_path):
    (tmp_path / "t.csv").write_text("x,y\n1,2\n3,\nNA,5\n")
    with pytest.warns(fw.FemwalkWarning, match="2 of 3, the first on line 3"):
        assert read_points(tmp_path / "t.csv", 2).tolist() == [[1, 2]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x,y\n1,2\n\n3,north\n", "line 4, column y: 'north'"),
        ("a,b,c\n1,2,3\n", "a, b, c.*--columns"),
        ("x,y\n1,2,3\n", "line 2"),
        ("x,y\n", "no row"),
        ("", "empty"),
        ("id x y n\n1 1.5 2.5 1\n2     3.5 2\n3 4 1 3\n", "line 3: 3 cells"),
        ("Site name x y n\na 1.5 2.5 1\nb 4 1 3\n", "line 2: 4 cells"),
        ("x;y\n582.500;676.800\n", "may mean"),
        ("x;y\n1.5,2,7\n3.5,4,7\n5.5,6,7\n", "header does not fit"),
        ("x\ty\n582,500\t7\n", "line 2, column x: 582,500 may mean 582.500 or 582500.*--decimal"),
        ("x;y\n1.250;7,5\n", "1.250 may mean"),
        ("x,y\n#DIV/0!,2\n1,2\n", "line 2, column x"),
        ("1.2.3,4.5\n1,2\n3,4\n5,6\n", "line 1, column 1"),
        ("0,1\n0.5,0.5\n0.2,0.1\n0.3,0.1\n0.3,0.2\n0.7,0.2\n", "header or a point"),
        ("x,X,y\n1,2,3\n", "x and X could both be"),
        ('x,y,name\n1,2,"a\n3,4,b\n', "line 2 is never closed"),
    ],
)
def test_a_bad_table_is_named_with_the_place(tmp_path, text, message):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(fw.InputError, match=message):
        read_points(tmp_path / "t.csv", 2)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x;y\n582,500;1,250\n", [582.5, 1.25]),
        ("x;y\n1.582,5;2.000,25\n", [1582.5, 2000.25]),
        ('x,y\n"1,582.5",−2\n', [1582.5, -2]),
        ("x\ty\n1 582,5\t1,250\n", [1582.5, 1.25]),
        ("x;y\n1.582;2.25\n", [1.582, 2.25]),
        ("x y\n1,5 2,5\n", [1.5, 2.5]),
        ("Lon (deg)  Lat (deg)  n\n9.1 46.1 10\n9.2 46.2 20\nSource: our survey\n", [9.1, 46.1]),
        ("x,y,tags\n1.5,2.5,1;2;3;4;5\n2.5,3.5,4;5;6;7;8\n", [1.5, 2.5]),
        ("1,2\n3,5\n", [1, 2]),
        ("x;y\n-7,9;2,5\nSource: our survey\n", [-7.9, 2.5]),
        ("Survey 2020\n,Lat,LON\n0,45.15,9.84\n", [9.84, 45.15]),
        ("Origin,44.5,-82.3\nname,y,x\n# a,0,0\nb,2,1\nc,4,3\nd,6,5\n", [1, 2]),
        ("lon;lat\n9.123;46.010\n", [9.123, 46.01]),
        ("y date x\n2,5 01.02.2024 1,5\n7,5 01.02.2024 8,5\n", [1.5, 2.5]),
        ("x,time,y\n1,2024-02-01 12:00,2\n7,2024-02-01 13:00,8\n", [1, 2]),
        ('"x" "y"\n"1" 1.5 2\n"2" 0 0\n"3" 0 0\n"4" 1 1\n"5" 1 1\n', [1.5, 2]),
        ("x,y\nm,m\n1.5,2\n3,4\n5,6\n", [1.5, 2]),
        (",0,1\n0,1.5,2.5\n1,3.5,4.5\n2,0.5,0.5\n", [1.5, 2.5]),
        ("id,x,y,2001,2002\n#7,1.5,2,0,0\n", [1.5, 2]),
        ("UTM_Easting,y_coord,note\n1.5,2,\n", [1.5, 2]),
    ],
)
def test_numbers_and_headers_in_their_many_spellings(tmp_path, text, expected):
    (tmp_path / "t.csv").write_text(text, "utf-8")
    assert read_points(tmp_path / "t.csv", 2)[0].tolist() == expected


def test_years_name_columns_and_a_stray_quotation_mark_is_pointed_out(tmp_path):
    (tmp_path / "t.csv").write_text("land,2019,2020\n" + "a,1.5,2\nb,3,4.5\n" * 6)
    assert read_points(tmp_path / "t.csv", 2, ["2020", "2019"])[0].tolist() == [2, 1.5]
    (tmp_path / "t.csv").write_text('x,y,note\n1,2,"big\n3,4,ok\n5,6,12" long\n7,8,ok\n')
    with pytest.warns(fw.FemwalkWarning, match="line 2: a quoted cell"):
        read_points(tmp_path / "t.csv", 2)


def test_the_user_settles_a_decimal_mark_and_a_sheet(tmp_path):
    (tmp_path / "t.tsv").write_text("x\ty\n582,500\t7\n")
    assert read_points(tmp_path / "t.tsv", 2, decimal=".").tolist() == [[582500, 7]]
    assert read_points(tmp_path / "t.tsv", 2, decimal=",").tolist() == [[582.5, 7]]
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        for year in (2023, 2024):
            pd.DataFrame({"x": [year], "y": [1.234]}).to_excel(book, sheet_name=str(year))
    with pytest.raises(fw.InputError, match=r"2023, 2024.*--sheet"):
        read_points(tmp_path / "t.xlsx", 2)
    assert fw.Samples.read(tmp_path / "t.xlsx", sheet="2024").points.tolist() == [[2024, 1.234]]


def test_points_in_a_stated_crs_go_to_the_domains(geojson):
    path = geojson(shapely.Point(9, 0), shapely.MultiPoint([(9, 0), (9, 0)]), crs="EPSG:4326")
    np.testing.assert_allclose(read_points(path, 2, crs="EPSG:32632"), [[5e5, 0]] * 3, atol=1e-3)
    with pytest.raises(fw.InputError, match="must hold points, but it has a Polygon"):
        read_points(geojson(shapely.box(0, 0, 1, 1)), 2)


@pytest.mark.parametrize(
    "options", [{}, {"sep": ";", "decimal": ","}, {"sep": " ", "na_rep": "NA"}]
)
def test_a_large_file_in_chunks_gives_the_same_points_and_places(tmp_path, monkeypatch, options):
    monkeypatch.setattr("femwalk.formats.tables.reading.LARGE", 0)
    monkeypatch.setattr("femwalk.formats.tables.reading.CHUNK_CELLS", 1500)
    table = pd.DataFrame(
        np.random.default_rng(0).normal(size=(3000, 2)).round(3), columns=["y", "x"]
    )
    table.loc[2000, "x"] = np.nan
    text = "A title\n" + table.assign(name="a, b").to_csv(index=False, **options) + "\n# The end\n"
    (tmp_path / "t.csv").write_text(text, "utf-16")
    with pytest.warns(fw.FemwalkWarning, match="1 of 3,000, the first on line 2003"):
        np.testing.assert_allclose(
            read_points(tmp_path / "t.csv", 2), table.dropna()[["x", "y"]], 1e-15
        )
    lines = text.splitlines()
    (tmp_path / "t.csv").write_text(
        "\n".join([*lines[:1500], lines[1500].replace("a, b", "Total")])
    )
    with pytest.warns(fw.FemwalkWarning, match="line 1501 is left out"):
        assert len(read_points(tmp_path / "t.csv", 2)) == 1498
    (tmp_path / "t.csv").write_text("\n".join(lines[:1501]).replace("a, b", "Total"))
    assert len(read_points(tmp_path / "t.csv", 2)) == 1499  # there it is a label
    lines[2500] = "?" + lines[2500]
    (tmp_path / "t.csv").write_text("\n".join(lines))
    with pytest.raises(fw.InputError, match="line 2501, column y"):
        read_points(tmp_path / "t.csv", 2)


@pytest.mark.parametrize(
    "head",
    [
        "Longitude (°W),Lat (S)",
        "lon [degrees_west],lat [deg S]",
        "lon,lat\ndegrees_west,degrees_south",
        "lon,lat\n°W,°S",
        "Longitude (ºW),Lat (DEGS)",
        "lon (westward),lat (positive south)",
    ],
)
def test_degrees_to_the_west_and_the_south_are_negative(tmp_path, head):
    (tmp_path / "t.csv").write_text(head + "\n82.5,44.5" * 4, "utf-8")
    assert read_points(tmp_path / "t.csv", 2).tolist() == [[-82.5, -44.5]] * 4
    (tmp_path / "t.csv").write_text(head + "\n82.5,44.5" * 4 + "\n-1.5,2.5", "utf-8")
    with pytest.raises(fw.InputError, match="west or the south"):
        read_points(tmp_path / "t.csv", 2)


def test_rows_that_sum_the_table_up_are_no_samples(tmp_path):
    rows = "site,x,y\na,1,2\nb,3,4\nMax,5,6\n"
    (tmp_path / "t.csv").write_text(rows)
    assert len(read_points(tmp_path / "t.csv", 2)) == 3
    (tmp_path / "t.csv").write_text(rows + "c,7,8\nAverage,4,5\nN,4,4\nTotal,16,20\nSource: us\n")
    with pytest.warns(fw.FemwalkWarning, match="left out, as a row of totals"):
        assert len(read_points(tmp_path / "t.csv", 2)) == 4


@pytest.mark.parametrize("formulas", [["x"], ["x", "y"], ["w"]])
def test_a_formula_with_no_saved_value_is_named_if_it_is_needed(tmp_path, formulas):
    table = pd.DataFrame({"x": [1.5, 2.5, 4], "y": [3, 4.5, 1], "w": 1})
    table[formulas] = "=1+1"
    table.to_excel(tmp_path / "t.xlsx", index=False)
    if formulas == ["w"]:
        assert len(fw.Samples.read(tmp_path / "t.xlsx").points) == 3
    with pytest.raises(fw.InputError, match=r"row 2, column [13]: the formula has no saved value"):
        fw.Samples.read(tmp_path / "t.xlsx", weights="w")


@pytest.mark.parametrize(
    "head",
    ["Lon (negative for west),Lat (- = S)", "Lon (ship's GPS),Lat (U.S. datum)", "lon_s,lat_s"],
)
def test_other_mentions_of_a_direction_turn_no_sign(tmp_path, head):
    (tmp_path / "t.csv").write_text(head + "\n10.5,50.1" * 4)
    assert read_points(tmp_path / "t.csv", 2, head.split(",")).tolist() == [[10.5, 50.1]] * 4


def test_a_placeholder_of_zero_is_no_saved_value(tmp_path):
    pd.DataFrame({"x": [1.5, 2.5, 4], "y": "=A2*2"}).to_excel(tmp_path / "a.xlsx", index=False)
    with ZipFile(tmp_path / "a.xlsx") as plain, ZipFile(tmp_path / "b.xlsx", "w") as zeros:
        for name in plain.namelist():
            zeros.writestr(name, re.sub(rb"<v ?/>|<v></v>", b"<v>0</v>", plain.read(name)))
    assert pd.read_excel(tmp_path / "b.xlsx")["y"].tolist() == [0, 0, 0]
    with pytest.raises(fw.InputError, match="no saved value"):
        fw.Samples.read(tmp_path / "b.xlsx")


def test_geoparquets_points_may_be_structs(tmp_path):
    about = {"primary_column": "at", "columns": {"at": {"encoding": "point"}}}
    table = pa.table({"at": [{"x": 1.5, "y": 2.0}, {"x": 3.0, "y": 4.0}], "n": [1, 2]})
    pq.write_table(
        table.replace_schema_metadata({"geo": json.dumps(about)}), tmp_path / "t.parquet"
    )
    assert read_points(tmp_path / "t.parquet", 2).tolist() == [[1.5, 2], [3, 4]]


def test_a_column_z_with_gaps_is_left_out_on_a_plane_and_costs_rows_in_a_solid(tmp_path):
    (tmp_path / "t.csv").write_text("x,y,z\n0.2,0.3,0.4\n0.5,0.5,\n0.7,0.6,0.5\n")
    samples = fw.Samples.read(tmp_path / "t.csv", bandwidth=0.5)
    assert samples.points.shape == (2, 3)
    assert samples.on(fw.Mesh(*grid(2, 4))).integral() == pytest.approx(3)
    with pytest.warns(fw.FemwalkWarning, match="no z are left out: 1 of 3"):
        assert samples.on(fw.Mesh(*grid(3, 4))).integral() == pytest.approx(2)
