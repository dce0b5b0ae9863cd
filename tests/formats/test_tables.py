import numpy as np
import pytest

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
    ],
)
def test_a_bad_table_is_named_with_the_place(tmp_path, text, message):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(fw.InputError, match=message):
        read_points(tmp_path / "t.csv", 2)
