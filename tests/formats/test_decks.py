"""Abaqus, Nastran and Exodus files, against what their manuals say that they mean."""

import numpy as np
import pytest
from scipy.io import netcdf_file

import femwalk as fw

pytestmark = pytest.mark.filterwarnings("ignore:.*was repaired")

SQUARE = "*Node\n1,0,0\n2,1.D0,0\n3,1,1\n4,,1\n*Element, type=DC2D4, elset=Body\n7,1,2,3,4\n"
CORNERS = [(0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 1, 0), (0, 0, 1), (1, 0, 1), (1, 1, 1), (0, 1, 1)]
NODES = "*NODE\n" + "".join(f"{n}, {x}, {y}, {z}\n" for n, (x, y, z) in enumerate(CORNERS, 1))


@pytest.fixture
def read(tmp_path):
    def deck(text, name="a.inp"):
        (tmp_path / name).write_text(text)
        return fw.Mesh.read(tmp_path / name)

    return deck


def box_of(mesh, name):
    rows = mesh.boundaries[name] if name in mesh.boundaries else mesh.cells[mesh.regions[name]]
    points = mesh.points[rows.ravel()].round(9)
    return [points.min(axis=0).tolist(), points.max(axis=0).tolist()]


def test_instances_are_shifted_then_turned_and_keep_their_sets(read):
    mesh = read(
        f"*Heading\n a, b\n*Part, name=P\n{SQUARE}*Nset, nset=Left\n1, 4,\n*End Part\n"
        f"*Part, name=Unused\n{SQUARE}*End Part\n*Assembly, name=X\n"
        "*Instance, name=A, part=p\n*End Instance\n"
        "*Instance, name=B,\n part=P\n3,0,0\n0,0,0,0,0,1,90\n*End Instance\n"
        "*Elset, elset=Far, instance=b, generate\n1, 1000000000000, 2\n"
        "*Nset, nset=Ends\nA.2, A.3\n*Surface, type=ELEMENT, name=Top\nB.body, S3\n*End Assembly\n"
    )
    assert mesh.measure == pytest.approx(2)
    assert {name: box_of(mesh, name) for name in (*mesh.regions, *mesh.boundaries)} == {
        **dict.fromkeys(["A", "A.Body"], [[0, 0], [1, 1]]),  # noqa: RUF024
        **dict.fromkeys(["B", "B.Body", "Far"], [[-1, 3], [0, 4]]),  # noqa: RUF024
        "Body": [[-1, 0], [1, 4]], "Left": [[-1, 0], [0, 3]], "A.Left": [[0, 0], [0, 1]],
        "B.Left": [[-1, 3], [0, 3]], "Ends": [[1, 0], [1, 1]], "Top": [[-1, 3], [-1, 4]],
    }  # fmt: skip


def test_comments_includes_and_a_set_on_a_later_block(read, tmp_path):
    (tmp_path / "more.inp").write_text("5,2,0\n** nodes\n6,2,1\n")
    mesh = read(
        "*NODE\n1,0,0\n2,1,0\n3,1,1\n4,0,1\n*INCLUDE, INPUT=more.inp\n"
        "*ELEMENT, TYPE=CPS3\n1,1,2,3\n** a remark\n\n2,1,3,4\n*ELEMENT, TYPE=MASS, ELSET=M\n9,1\n"
        '*ELEMENT, TYPE=CPE3H, ELSET="mild, steel"\n3,2,5,6\n4,2,6,3\n*ELSET,ELSET=Two\n1\n'
        '*ELSET,ELSET=TWO\n"MILD, STEEL"\n*STEP\n*NODE PRINT\nNT\n*ELEMENT OUTPUT\nHFL\n'
    )
    assert (mesh.measure, box_of(mesh, "mild, steel")) == (2, [[1, 0], [2, 1]])
    assert mesh.regions["Two"].tolist() == [0, 2, 3]


@pytest.mark.parametrize(
    ("kind", "nodes", "measure"),
    [
        ("DC3D4", "1,2,4,5", 1 / 6), ("C3D10M", "1,2,4,5,3,3,3,3,3,3", 1 / 6),
        ("DC3D6", "1,2,4,5,6,8", 1 / 2), ("C3D5", "1,2,3,4,5", 1 / 3), ("DS3", "1,2,3", 1 / 2),
        ("C3D20RT", "1,2,3,4,5,6,7,8,1,1,1,1,1,1,1,\n1,1,1,1,1", 1),
        ("S8R5", "1,2,3,4,5,6,7,8", 1),
        ("F3D8", "1,2,3,4,5,6,7,8", 1),
        ("STRI65", "1,2,3,4,5,6", 1 / 2), ("DC1D3", "1,2,7", 3**0.5), ("B31", "1,3,5", 2**0.5),
    ],
)  # fmt: skip
def test_elements_of_any_physics_and_order_have_their_corners(read, kind, nodes, measure):
    assert read(f"{NODES}*ELEMENT,TYPE={kind}\n1,{nodes}\n").measure == pytest.approx(measure)


def test_a_bricks_faces_have_their_numbers_and_a_bare_set_its_free_ones(read):
    faces = "".join(f"*SURFACE,NAME=F{n}\n1,S{n}\n" for n in range(1, 7))
    mesh = read(f"{NODES}*ELEMENT,TYPE=C3D8\n1,1,2,3,4,5,6,7,8\n{faces}")
    centres = [np.mean(box_of(mesh, f"F{n}"), axis=0) * 2 - 1 for n in range(1, 7)]
    assert np.array_equal(
        centres, [[0, 0, -1], [0, 0, 1], [0, -1, 0], [1, 0, 0], [0, 1, 0], [-1, 0, 0]]
    )
    mesh = read(f"{NODES}*ELEMENT,TYPE=CPS3\n1,1,2,3\n2,1,3,4\n*SURFACE,NAME=Free\n1,\n")
    assert sorted(np.sort(mesh.boundaries["Free"]).tolist()) == [[0, 1], [1, 2]]


def test_nodes_are_placed_by_their_coordinate_system(read):
    mesh = read(
        "*NODE, SYSTEM=C\n1,2,90,1\n*NODE, SYSTEM=S\n2,2,0,30\n"
        "*SYSTEM\n5,0,0,5,1,0\n*NODE\n3,1,2,3\n"
        "*SYSTEM\n*NODE\n4,1,2,3\n*ELEMENT,TYPE=T3D2\n1,1,2\n2,3,4\n"
    )
    expected = [[0, 2, 1], [3**0.5, 0, 1], [3, 1, 3], [1, 2, 3]]
    np.testing.assert_allclose(mesh.points, expected, atol=1e-14)


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        ("*NGEN\n1,4\n", r"line 8: \*NGEN"), ("*Elcopy, old set=Body\n", "Elcopy"),
        ("*ELEMENT,TYPE=U1\n2,1,2\n", "U1"), ("*INCLUDE,INPUT=a.inp\n", "includes itself"),
        ("*INCLUDE,INPUT=b.inp\n", "b.inp, which is missing"), ("*NODE\n9,<x>,0\n", "<X>"),
        ("*ELEMENT,TYPE=CPS4\n8,1,2,3\n", "element 8"), ("*ELSET,ELSET=A\nB\n", "named B"),
        ("*ELEMENT,TYPE=CPS3\n8,1,2,9\n", "not in the file"),
    ],
)  # fmt: skip
def test_what_is_not_followed_is_refused_by_name(read, more, cause):
    with pytest.raises(fw.InputError, match=cause):
        read(SQUARE + more)


def test_a_tie_and_an_axis_of_symmetry_are_reported(read):
    with pytest.warns(fw.FemwalkWarning, match=r"\*Tie is not followed"):
        read(SQUARE + "*Tie, name=T\nA, B\n")
    with pytest.warns(fw.FemwalkWarning, match="DCAX4 is axisymmetric"):
        read(SQUARE.replace("DC2D4", "DCAX4"))


def small(*fields):
    return "".join(f"{each:<8}" for each in fields) + "\n"


def test_nastran_fields_of_every_width_and_its_coordinate_systems(read, tmp_path):
    (tmp_path / "systems.bdf").write_text(
        "CORD2R,1,,10.,0.,0.,10.,0.,1.,+C\n+C,10.,1.,0.\n"  # its x is the basic y
        "CORD2C,2,1,0.,0.,0.,0.,0.,1.\n,1.,0.,0.\nCORD1S,3,1,4,2\n"
    )
    mesh = read(
        "SOL 153\nCEND\nSET 1 = 1 THRU 9\nBEGIN BULK\ninclude 'systems.bdf'\n"
        + small("GRID", 1, "", "0.", "0.", "0.")
        + f"GRID*   {2:<16}{'':<16}{'.1+1':<16}{'0.':<16}*A\n$ a remark\n*A      0.D0\n"
        + "GRID,3,2,2.,90.,0.\ngrid\t4\t\t0.\t0.\t10.-1\nGRID,5,3,2.,90.,90.\nGRID,6,1,1.,0.,5.\n"
        + small("CTETRA", 1, 7, 1, 2, 5, 4, 1, 1, "+E")
        + small("+E", 1, 1, 1, 1)
        + "CTETRA,2,8,3,6,5,4 $ another\nCTRIA3,3,9,1,2,5\nSET3,4,ELEM,2,THRU,2\n"
        + "ENDDATA\nGRID,1,,9.",
        "a.bdf",
    )
    expected = [[0, 0, 0], [1, 0, 0], [8, 0, 0], [0, 0, 1], [0, 2, 0], [10, 1, 5]]
    np.testing.assert_allclose(mesh.points, expected, atol=1e-14)
    assert {k: v.tolist() for k, v in mesh.regions.items()} == {"7": [0], "8": [1], "set 4": [1]}
    assert box_of(mesh, 9) == [[0, 0, 0], [1, 2, 0]]


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        ("=,*1,=,*1.\n", "line 5: ="), ("BEGIN SUPER=1\n", "BEGIN SUPER"),
        ("CHEXCZ,1\n", "CHEXCZ"),
        ("GRID,4,5,0.,0.,0.\n", "coordinate system 5"), ("GRID,4,,x\n", "line 5: GRID"),
        ("BEGIN BULK\n", "cut off"),
    ],
)  # fmt: skip
def test_nastran_cards_that_are_not_followed_are_refused_by_name(read, more, cause):
    deck = "GRID,1\nGRID,2,,1.\nGRID,3,,0.,1.\nCTRIA3,1,1,1,2,3\n"
    assert read(deck, "a.nas").measure == 0.5
    with pytest.raises(fw.InputError, match=cause):
        read(deck + more, "a.nas")


@pytest.mark.parametrize("suffix", [".exo", ".g"])
def test_exodus_is_where_it_was_before_it_moved_and_has_its_names(tmp_path, suffix):
    points = np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1], [0, 0, -1.0]])
    with netcdf_file(tmp_path / f"a{suffix}", "w", version=2) as file:
        file.title, file.api_version, file.version = "t", np.float32(5.1), np.float32(5.1)
        file.floating_point_word_size, file.file_size = np.int32(8), np.int32(1)
        for name, size in {
            "time_step": None, "len_string": 33, "len_name": 33, "num_dim": 3, "num_nodes": 5,
            "num_elem": 2, "num_el_blk": 2, "num_el_in_blk1": 1, "num_el_in_blk2": 1,
            "num_nod_per_el1": 4, "num_nod_per_el2": 4, "num_nod_var": 3, "num_side_sets": 1,
            "num_side_ss1": 1, "num_node_sets": 1, "num_nod_ns1": 3,
        }.items():  # fmt: skip
            file.createDimension(name, size)

        def put(name, kind, axes, values):
            if kind == "c":
                values = np.array([list(each.ljust(33, "\0")) for each in values], "S1")
            variable = file.createVariable(name, kind, axes.split())
            variable[:] = values
            return variable

        put("time_whole", "d", "time_step", [0.0])
        for key, axis, names in (
            ("eb", "num_el_blk", ["Block1", ""]),
            ("ss", "num_side_sets", ["hot"]),
            ("ns", "num_node_sets", ["hot"]),
        ):
            put(f"{key}_status", "i", axis, [1] * len(names))
            put(f"{key}_prop1", "i", axis, [10, 20][: len(names)]).name = "ID"
            put(f"{key}_names", "c", f"{axis} len_name", names)
        for n, cell in ((1, [1, 2, 3, 4]), (2, [1, 3, 2, 5])):
            put(
                f"connect{n}", "i", f"num_el_in_blk{n} num_nod_per_el{n}", [cell]
            ).elem_type = "TETRA"
        put("elem_ss1", "i", "num_side_ss1", [1])
        put("side_ss1", "i", "num_side_ss1", [1])  # the nodes 1, 2 and 4
        put("node_ns1", "i", "num_nod_ns1", [1, 3, 5])
        put("name_nod_var", "c", "num_nod_var len_name", [f"disp_{axis}" for axis in "xyz"])
        for n, axis in enumerate("xyz"):
            put("coord" + axis, "d", "num_nodes", points[:, n])
            put(f"vals_nod_var{n + 1}", "d", "time_step num_nodes", [points[:, n]])
    mesh = fw.Mesh.read(tmp_path / f"a{suffix}")
    np.testing.assert_array_equal(mesh.points, points)
    np.testing.assert_array_equal(mesh.fields["disp"], points.T)
    assert {name: box_of(mesh, name) for name in (*mesh.regions, *mesh.boundaries)} == {
        "Block1": [[0, 0, 0], [1, 1, 1]], "20": [[0, 0, -1], [1, 1, 0]],
        "hot": [[0, 0, 0], [1, 0, 1]], "hot (nodes)": [[0, 0, -1], [0, 1, 0]],
    }  # fmt: skip


def test_a_shells_edges_in_both_dialects_may_come_before_their_sets(read):
    faces = "".join(f"*SURFACE,NAME=at {f}\nSkin,{f}\n" for f in ("S1", "S3", "S6", "E2", ""))
    mesh = read(f"{faces}*ELSET,ELSET=Skin,GENERATE\n5,9\n{NODES}*ELEMENT,TYPE=S4\n7,1,2,3,4,,\n")
    assert list(mesh.regions) == ["Skin", "at S1", "at"]
    edges = {name: facets.tolist() for name, facets in mesh.boundaries.items()}
    assert edges == {"at S3": [[0, 1]], "at S6": [[3, 0]], "at E2": [[1, 2]]}


def test_a_name_with_a_dot_or_over_two_lines_is_whole(read, tmp_path):
    mesh = read(
        f'*Part,name=P\n{SQUARE}*End Part\n*Instance,name="P 1.5",part=P\n*End Instance\n'
        '*Surface,name=Low\n"P 1.5".Body,S1\n'
    )
    assert box_of(mesh, "Low") == [[0, 0], [1, 0]]
    (tmp_path / "my part.blk").write_text("GRID,1\nGRID,2,,1.\nGRID,3,,0.,1.\nCTRIA3,1,1,1,2,3\n")
    deck = 'BEGIN,HYPRBEAM,a\nGRIDS,1\nEND,HYPRBEAM\nINCLUDE "my pa\n  rt.blk"\n'
    assert read(deck, "a.fem").measure == 0.5
