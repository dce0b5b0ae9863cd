"""Meshes that are stored in pieces, or as a series, are one body with its names."""

import re
import subprocess
import sys

import numpy as np
import pytest
import pyvista as pv
from reference import grid, holes_and_pieces

import femwalk as fw


@pytest.fixture(scope="module")
def partitioned(tmp_path_factory):
    folder = tmp_path_factory.mktemp("partitioned")
    script = """
import gmsh
gmsh.initialize(); model, option = gmsh.model, gmsh.option.setNumber
model.occ.addRectangle(0, 0, 0, 1, 1); model.occ.synchronize()
model.addPhysicalGroup(2, [1], 1, "plate"); model.addPhysicalGroup(1, [4], 1, "inlet")
model.mesh.generate(2); option("Mesh.PartitionCreateGhostCells", 1); model.mesh.partition(3)
for name, version, binary in (("text", 4.1, 0), ("binary", 4.1, 1), ("old", 2.2, 0)):
    option("Mesh.MshFileVersion", version); option("Mesh.Binary", binary); gmsh.write(name + ".msh")
option("Mesh.MshFileVersion", 4.1); option("Mesh.PartitionSplitMeshFiles", 1); gmsh.write("split.msh")
option("Mesh.MshFileVersion", 2.2); gmsh.write("older.msh")
"""  # noqa: E501
    subprocess.run([sys.executable, "-c", script], cwd=folder, check=True, capture_output=True)
    return folder


@pytest.mark.parametrize("name", ["text", "binary", "old"])
def test_a_partitioned_msh_has_its_names_and_no_seams(partitioned, name):
    mesh = fw.Mesh.read(partitioned / f"{name}.msh")
    assert (mesh.measure, holes_and_pieces(mesh)) == (pytest.approx(1), (0, 1))
    assert (list(mesh.regions), list(mesh.boundaries)) == (["plate"], ["inlet"])
    assert len(mesh.regions["plate"]) == len(mesh.cells)
    ends = mesh.points[mesh.boundaries["inlet"]]
    assert not ends[..., 0].any() and np.ptp(ends[..., 1], axis=1).sum() == pytest.approx(1)


@pytest.mark.filterwarnings("ignore:.*was repaired")
def test_one_partition_alone_and_a_cut_off_file_are_not_taken_for_the_whole(partitioned, tmp_path):
    with pytest.warns(fw.FemwalkWarning, match="1 of its mesh's 3 partitions"):
        assert fw.Mesh.read(partitioned / "split_2.msh").measure < 0.5
    with pytest.warns(fw.FemwalkWarning, match="only the partition 2"):
        fw.Mesh.read(partitioned / "older_2.msh")
    (tmp_path / "a.msh").write_bytes((partitioned / "text.msh").read_bytes()[:-300])
    with pytest.raises(fw.InputError, match="cut off"):
        fw.Mesh.read(tmp_path / "a.msh")


def square_at(x):
    corners = np.array([[x, 0, 0], [x + 1, 0, 0], [x + 1, 1, 0], [x, 1, 0.0]])
    piece = pv.UnstructuredGrid({5: np.array([[0, 1, 2], [0, 2, 3]])}, corners)
    piece.point_data["x"] = corners[:, 0]
    return piece


@pytest.mark.parametrize("name", ["a.pvtu", "a.vtu", "a.vtm"])
def test_the_pieces_of_a_vtk_file_share_the_nodes_of_their_seam(tmp_path, name):
    pv.MultiBlock({"left": square_at(0), "right": square_at(1)}).save(tmp_path / "a.vtm")
    for x in (0, 1):
        square_at(x).save(tmp_path / f"p{x}.vtu", binary=False)
    first, second = ((tmp_path / f"p{x}.vtu").read_text() for x in (0, 1))
    piece = re.search("<Piece.*</Piece>", second, re.DOTALL)[0]
    (tmp_path / "a.vtu").write_text(first.replace("</Piece>", "</Piece>" + piece))
    (tmp_path / "a.pvtu").write_text(
        '<VTKFile type="PUnstructuredGrid" version="0.1"><PUnstructuredGrid GhostLevel="0">'
        '<PPointData><PDataArray type="Float64" Name="x"/></PPointData>'
        '<PPoints><PDataArray type="Float64" NumberOfComponents="3"/></PPoints>'
        '<Piece Source="p0.vtu"/><Piece Source="p1.vtu"/></PUnstructuredGrid></VTKFile>'
    )
    mesh = fw.Mesh.read(tmp_path / name)
    assert (len(mesh.points), mesh.measure) == (6, 2)
    np.testing.assert_array_equal(mesh.fields["x"], mesh.points[:, 0])
    assert list(mesh.regions) == ["left", "right"] * (name == "a.vtm")


def test_a_crack_within_one_piece_stays(tmp_path):
    cracked = square_at(0).merge(square_at(1), merge_points=False)
    cracked.save(tmp_path / "a.vtu")
    pv.MultiBlock([cracked, square_at(2 + 4e-16)]).save(tmp_path / "a.vtm")
    for name in ("a.vtu", "a.vtm"):
        assert holes_and_pieces(fw.Mesh.read(tmp_path / name)) == (0, 2)


def test_a_node_has_its_owners_value_and_not_a_ghosts(tmp_path):
    left = square_at(0)
    left.point_data["x"] = [0, -99.0, -99, 0]
    left.point_data["vtkGhostType"] = np.array([0, 1, 1, 0], "uint8")
    pv.MultiBlock([left, square_at(1)]).save(tmp_path / "a.vtm")
    mesh = fw.Mesh.read(tmp_path / "a.vtm")
    np.testing.assert_array_equal(mesh.fields["x"], mesh.points[:, 0])


def test_xdmf_has_each_series_at_its_last_time_and_its_tags_as_names(tmp_path):
    def item(tag, about, shape, numbers, kind="Float"):
        data = f'<DataItem Format="XML" DataType="{kind}" Precision="8" Dimensions="{shape}">'
        return f"<{tag} {about}>{data}{numbers}</DataItem></{tag}>"

    def series(name):
        steps = (item("Attribute", f'Name="{name}" Center="Node"', 3, f"{t} " * 3) for t in (1, 2))
        grids = "".join(f"<Grid>{step}</Grid>" for step in steps)
        return f'<Grid GridType="Collection" CollectionType="Temporal">{grids}</Grid>'

    cells = item("Topology", 'TopologyType="Triangle"', "1 3", "0 1 2", "Int")
    nodes = item("Geometry", 'GeometryType="XY"', "3 2", "0 0 1 0 0 1")
    edge = item("Topology", 'TopologyType="PolyLine"', "1 2", "0 1", "Int")
    tags = item("Attribute", 'Name="tags" Center="Cell"', 1, "7", "Int")
    grids = f"<Grid>{cells}{nodes}</Grid><Grid>{edge}{tags}</Grid>{series('u')}{series('p')}"
    (tmp_path / "a.xdmf").write_text(f'<Xdmf Version="3.0"><Domain>{grids}</Domain></Xdmf>')
    mesh = fw.Mesh.read(tmp_path / "a.xdmf")
    assert {name: each.tolist() for name, each in mesh.fields.items()} == {
        "u": [2] * 3,
        "p": [2] * 3,
    }
    assert mesh.boundaries[7].tolist() == [[0, 1]]


@pytest.mark.parametrize("name", ["walk.xdmf", "walk_0001.vtu"])
def test_a_results_series_is_its_mesh_with_its_names_and_its_last_values(tmp_path, name):
    mesh = fw.Mesh(*grid(2, 6), geographic=True).with_boundaries(west=lambda x: x[:, 0] == 0)
    result = fw.Walk(mesh).transition([0.5, 0.4], [2000, 4000])
    result.save(tmp_path, format="xdmf", picture=False)
    back = fw.Mesh.read(tmp_path / name)
    assert (back.measure, list(back.boundaries)) == (mesh.measure, ["west"])
    np.testing.assert_array_equal(back.fields["phi"], result.phi.values[1])


@pytest.mark.parametrize("suffix", [".msh", ".vtu", ".xdmf"])
@pytest.mark.parametrize("name", ['6" pipe', "a\nb\t<é>&", "gmsh:physical"])
def test_any_name_of_a_field_comes_back(tmp_path, suffix, name):
    mesh = fw.Mesh(*grid(2, 2))
    fw.Field(mesh, mesh.points.T, name=name).save(tmp_path / f"a{suffix}")
    back = fw.Field.read(tmp_path / f"a{suffix}")
    assert back.name == name and np.array_equal(back.values, mesh.points.T)


def test_a_name_with_a_quote_is_read_where_the_trailer_lists_no_arrays(tmp_path):
    mesh, path = fw.Mesh(*grid(2, 2)), tmp_path / "a.msh"
    fw.Field(mesh, np.ones(9), name='6"').save(path)
    path.write_bytes(re.sub(rb',"arrays":{.*?}', b"", path.read_bytes()))
    assert fw.Field.read(path).integral() == pytest.approx(1)
