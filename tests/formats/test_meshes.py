import subprocess
import sys

import meshio
import numpy as np
import pytest
import pyvista as pv
from reference import grid

import femwalk as fw

GMSH_2 = """$MeshFormat
2.2 0 8
$EndMeshFormat
$PhysicalNames
4
1 1 "inlet"
2 1 "steel"
2 2 "air"
2 3 "all"
$EndPhysicalNames
$Nodes
7
1 0 0 0
2 1 0 0
3 1 1 0
4 0 1 0
5 9 9 0
6 3 0 0
7 3 1 0
$EndNodes
$Elements
6
1 1 2 1 1 1 4
2 1 2 7 2 6 7
3 2 2 1 1 1 2 3
4 2 2 1 1 1 3 4
5 3 2 2 2 2 6 7 3
6 2 2 3 1 1 2 3
$EndElements
"""

# Only one of the two lines is in a group, as when Gmsh saves all elements.
GMSH_4 = """$MeshFormat
4.1 0 8
$EndMeshFormat
$PhysicalNames
2
1 5 "hot wall"
2 6 "plate"
$EndPhysicalNames
$Entities
0 2 1 0
1 0 0 0 1 0 0 0 0
2 0 0 0 0 1 0 1 5 0
1 0 0 0 1 1 0 1 6 0
$EndEntities
$Nodes
1 3 1 3
2 1 0 3
1
2
3
0 0 0
1 0 0
0 1 0
$EndNodes
$Elements
3 3 1 3
1 1 1 1
1 1 2
1 2 1 1
2 1 3
2 1 2 1
3 1 2 3
$EndElements
"""


def wall_measure(mesh):
    edges = np.diff(mesh.points[mesh.with_boundaries(w=lambda x: True).boundaries["w"]], axis=1)
    return np.sqrt(np.linalg.det(edges @ edges.swapaxes(1, 2))).sum() / (mesh.dim - 1)


@pytest.fixture
def two_materials(tmp_path):
    (tmp_path / "a.msh").write_text(GMSH_2)
    with pytest.warns(
        fw.FemwalkWarning, match="split 1 quadrilaterals, dropped 1 repeated cell, dropped 1 unused"
    ):
        return fw.Mesh.read(tmp_path / "a.msh")


def test_gmsh_2_names_survive_the_repairs(two_materials, capfd):
    mesh = two_materials
    assert (mesh.measure, mesh.points.shape) == (3, (6, 2))
    assert {name: cells.tolist() for name, cells in mesh.regions.items()} == {
        "steel": [0, 1],
        "air": [2, 3],
        "all": [0],
    }
    assert mesh.points[mesh.boundaries["7"]].tolist() == [[[3, 0], [3, 1]]]
    assert mesh.points[mesh.boundaries["inlet"]].tolist() == [[[0, 0], [0, 1]]]
    assert capfd.readouterr() == ("", "")


def test_gmsh_4_names_are_read_when_only_some_entities_have_them(tmp_path):
    (tmp_path / "a.msh").write_text(GMSH_4)
    mesh = fw.Mesh.read(tmp_path / "a.msh")
    assert {name: facets.tolist() for name, facets in mesh.boundaries.items()} == {
        "hot wall": [[0, 2]]
    }
    assert list(mesh.regions) == ["plate"]


def test_a_dict_by_region_is_a_density_and_must_cover_the_mesh(two_materials):
    walk = fw.Walk(two_materials, {"steel": 5, "air": lambda x: x[:, 0]})
    assert walk.density.integral() == pytest.approx(9)
    with pytest.raises(fw.InputError, match="no value is given for the region 'air'"):
        fw.Walk(two_materials, {"steel": 5})
    with pytest.raises(fw.InputError, match=r"'wood'.*steel, air"):
        fw.Walk(two_materials, {"wood": 5})


@pytest.mark.parametrize("suffix", [".vtu", ".msh", ".xdmf"])
def test_a_saved_mesh_reads_back_with_its_names(two_materials, tmp_path, suffix):
    mesh = two_materials.with_boundaries(**{'a--b "é"': lambda x: x[:, 1] == 0})
    mesh.save(tmp_path / f"b{suffix}")
    back = fw.Mesh.read(tmp_path / f"b{suffix}")
    np.testing.assert_array_equal(back.points, mesh.points)
    np.testing.assert_array_equal(back.cells, mesh.cells)
    np.testing.assert_equal(dict(back.boundaries), dict(mesh.boundaries))
    np.testing.assert_equal(dict(back.regions), dict(mesh.regions))


@pytest.mark.parametrize("suffix", [".vtu", ".msh", ".xdmf"])
@pytest.mark.parametrize("dim", [1, 2, 3])
def test_a_saved_field_reads_back_with_its_frame_and_metric(tmp_path, suffix, dim):
    mesh = fw.Mesh(*grid(dim, 3), metric=np.eye(dim) + 1, geographic=dim > 1, unit="m")
    mesh = mesh.with_boundaries(all=lambda x: True)
    for location, count in (("node", len(mesh.points)), ("cell", len(mesh.cells))):
        field = fw.Field(
            mesh, np.arange(2 * count).reshape(2, -1), location=location, axes=["time"], name="heat"
        )
        field.save(tmp_path / f"f{suffix}")
        back = fw.Field.read(tmp_path / f"f{suffix}")
        assert (back.axes, back.name, back.location, back.mesh.unit) == (
            ("time",),
            "heat",
            location,
            "m",
        )
        np.testing.assert_allclose(back.integral(), field.integral(), rtol=1e-13)


@pytest.mark.parametrize("suffix", [".vtk", ".inp", ".stl", ".obj", ".off", ".ply"])
def test_other_formats_keep_the_cells_and_say_what_they_lose(plate, tmp_path, suffix):
    with pytest.warns(fw.FemwalkWarning, match="cannot hold the mesh's names"):
        plate.save(tmp_path / f"a{suffix}")
    assert fw.Mesh.read(tmp_path / f"a{suffix}").measure == pytest.approx(plate.measure)


@pytest.mark.filterwarnings("ignore:.*was repaired")
def test_hexahedra_wedges_and_pyramids_become_conforming_tetrahedra(tmp_path):
    block = pv.StructuredGrid(
        *np.meshgrid(*[np.arange(4.0)] * 3, indexing="ij")
    ).cast_to_unstructured_grid()
    points, cubes = np.array(block.points), block.cells_dict[pv.CellType.HEXAHEDRON]
    centre = np.full(6, len(points))
    faces = cubes[13][
        [[0, 3, 2, 1], [4, 5, 6, 7], [0, 1, 5, 4], [1, 2, 6, 5], [2, 3, 7, 6], [3, 0, 4, 7]]
    ]
    wedges = cubes[[0, 9, 18]][:, [0, 1, 2, 4, 5, 6, 0, 2, 3, 4, 6, 7]].reshape(-1, 6)
    blocks = [
        ("hexahedron", np.delete(cubes, [0, 9, 13, 18], axis=0)),
        ("wedge", wedges),
        ("pyramid", np.c_[faces, centre]),
    ]
    points = np.vstack([points, points[cubes[13]].mean(axis=0)])
    order = np.random.default_rng(0).permutation(len(points))
    mixed = meshio.Mesh(points[np.argsort(order)], [(kind, order[cells]) for kind, cells in blocks])
    mixed.cell_data["kind"] = [
        np.full(len(cells), number) for number, (_, cells) in enumerate(blocks)
    ]
    mixed.write(tmp_path / "a.vtu")
    mesh = fw.Mesh.read(tmp_path / "a.vtu")
    assert (mesh.measure, wall_measure(mesh)) == pytest.approx((27, 54))
    assert fw.Field(mesh, mesh.fields["kind"], location="cell").integral() == pytest.approx(3 + 2)


@pytest.mark.filterwarnings("ignore:.*was repaired")
@pytest.mark.parametrize(("shape", "measure", "wall"), [((4, 3, 2), 6, 22), ((4, 3, 1), 6, 10)])
def test_an_image_grid_is_a_mesh_whose_fields_are_densities(tmp_path, shape, measure, wall):
    image = pv.ImageData(dimensions=shape)
    image.point_data["ramp"] = 1 + image.points[:, 0]
    image.save(tmp_path / "a.vti")
    mesh = fw.Mesh.read(tmp_path / "a.vti")
    assert (mesh.measure, wall_measure(mesh)) == pytest.approx((measure, wall))
    assert fw.Walk(mesh, mesh.fields["ramp"]).density.integral() == pytest.approx(15)


def test_second_order_cells_keep_their_corners_and_values(tmp_path):
    points = np.array([[0.5, 0], [0, 0], [1, 0], [0, 1], [0.6, 0.6], [0, 0.5]])
    meshio.Mesh(
        np.c_[points, np.zeros(6)], [("triangle6", [[1, 2, 3, 0, 4, 5]])], {"x": points[:, 0]}
    ).write(tmp_path / "a.vtk")
    with pytest.warns(fw.FemwalkWarning, match="reduced 1 cells to first order, dropped 3 unused"):
        mesh = fw.Mesh.read(tmp_path / "a.vtk")
    assert (mesh.measure, mesh.fields["x"].tolist()) == (0.5, [0, 1, 0])


@pytest.mark.filterwarnings("ignore:.*was repaired")
@pytest.mark.parametrize(
    ("faces", "area"),
    [
        ("f 1/1 2/2 3/1\nf 1/2 3/1 4/1", 3),
        ("f -6 -5 -4", 2),
        ("f 2 5 4 1", 0.5),
        ("f 1 2 3 6 4 5", 4.25),
    ],
)
def test_obj_faces_of_any_spelling_and_shape_are_read(tmp_path, faces, area):
    corners = np.array([[0, 0], [2, 0], [2, 2], [0, 1], [0.5, 0.25], [1, 3]])
    (tmp_path / "a.obj").write_text(
        "".join(f"v {x} {y} 0\n" for x, y in corners) + f"vt 0 0\nvt 1 1\n{faces}\n"
    )
    assert fw.Mesh.read(tmp_path / "a.obj").measure == pytest.approx(area)


def test_abaqus_sets_become_regions_and_walls(tmp_path):
    (tmp_path / "a.inp").write_text(
        "*NODE\n1, 0, 0, 0\n2, 1, 0, 0\n3, 0, 1, 0\n4, 0, 0, 1\n"
        "*ELEMENT, TYPE=C3D4\n1, 1, 2, 3, 4\n"
        "*ELSET, ELSET=body\n1\n*NSET, NSET=base\n1, 2, 3\n"
    )
    mesh = fw.Mesh.read(tmp_path / "a.inp")
    assert (list(mesh.regions), np.sort(mesh.boundaries["base"]).tolist()) == (
        ["body"],
        [[0, 1, 2]],
    )


@pytest.mark.filterwarnings("ignore:.*cannot hold")
@pytest.mark.parametrize("suffix", [".vtu", ".msh", ".xdmf", ".vtk", ".stl", ".off", ".ply"])
def test_a_file_that_is_cut_off_or_no_mesh_is_refused_in_silence(plate, tmp_path, suffix, capfd):
    path = tmp_path / f"a{suffix}"
    plate.save(path)
    whole = path.read_bytes()
    for data in (whole[: len(whole) // 3], b"not a mesh at all\n"):
        path.write_bytes(data)
        with pytest.raises(fw.InputError, match=rf"a\{suffix}"):
            fw.Mesh.read(path)
    assert capfd.readouterr() == ("", "")


@pytest.fixture(scope="module")
def files_with_views(tmp_path_factory):
    """Renumbered triangles and quadrilaterals, with x + 1 on the nodes and on the faces only."""
    folder = tmp_path_factory.mktemp("views")
    script = """
import gmsh, numpy as np
gmsh.initialize(); model = gmsh.model; mesh = model.mesh
model.occ.fragment([(2, model.occ.addRectangle(0, 0, 0, 1, 1))], [(2, model.occ.addRectangle(1, 0, 0, 1, 1))])
model.occ.synchronize(); mesh.setRecombine(2, 1)
model.addPhysicalGroup(1, [1], name="left"); model.addPhysicalGroup(2, [1], name="left")
model.addPhysicalGroup(2, [2], 77)
mesh.generate(2); mesh.renumberNodes(*mesh.computeRenumbering("RCMK"))
tags, points, _ = mesh.getNodes()
views = {"n": ("NodeData", tags, points[::3] + 1)}
cells = [mesh.getElementsByType(kind) for kind in (2, 3)]
x = [[np.mean([mesh.getNode(n)[0][0] for n in row]) for row in nodes.reshape(len(t), -1)] for t, nodes in cells]
views["c"] = ("ElementData", np.concatenate([t for t, _ in cells]), np.concatenate(x) + 1)
views["v"] = ("NodeData", tags, 2 * points)
views["w"] = ("ElementData", views["c"][1], np.outer(views["c"][2], [1, -1, 0]).ravel())
for name, (kind, tags, values) in views.items():
    view = gmsh.view.add(name)
    gmsh.view.addHomogeneousModelData(view, 0, "", kind, tags, values)
    for version in (2.2, 4.1):
        for binary in (0, 1):
            gmsh.option.setNumber("Mesh.MshFileVersion", version); gmsh.option.setNumber("Mesh.Binary", binary)
            gmsh.view.write(view, f"{name}-{version}-{binary}.msh")
"""  # noqa: E501
    subprocess.run([sys.executable, "-c", script], cwd=folder, check=True, capture_output=True)
    return folder


@pytest.mark.filterwarnings("ignore:.*was repaired")
@pytest.mark.parametrize("kind", ["2.2-0", "2.2-1", "4.1-1"])
def test_gmsh_vectors_go_where_their_tags_say(files_with_views, kind):
    field = fw.Field.read(files_with_views / f"v-{kind}.msh", "v")
    np.testing.assert_allclose(field.values, 2 * field.mesh.points.T)
    field = fw.Field.read(files_with_views / f"w-{kind}.msh", "w")
    np.testing.assert_allclose(field.integral(), [4, -4], rtol=0.01)  # of x + 1, up to x = 2


@pytest.mark.filterwarnings("ignore:.*was repaired")
@pytest.mark.parametrize("kind", ["2.2-0", "2.2-1", "4.1-0", "4.1-1"])
def test_gmsh_values_go_to_the_nodes_and_cells_that_their_tags_name(files_with_views, kind):
    mesh = fw.Mesh.read(files_with_views / f"n-{kind}.msh")
    np.testing.assert_allclose(mesh.fields["n"], mesh.points[:, 0] + 1)
    assert (list(mesh.boundaries), sorted(mesh.regions), mesh.measure) == (
        ["left"],
        ["77", "left"],
        pytest.approx(2),
    )
    mesh = fw.Mesh.read(files_with_views / f"c-{kind}.msh")
    np.testing.assert_allclose(
        mesh.fields["c"], mesh.points[mesh.cells, 0].mean(axis=1) + 1, atol=0.08
    )


@pytest.mark.parametrize("suffix", [".obj", ".ply"])
def test_a_surface_whose_faces_have_their_own_vertices_is_joined(tmp_path, suffix):
    pv.Cube(clean=False).save(tmp_path / f"a{suffix}")
    with pytest.warns(fw.FemwalkWarning, match="joined 16 nodes"):
        assert len(fw.Mesh.read(tmp_path / f"a{suffix}").points) == 8


def test_a_ply_that_ends_between_two_faces_is_cut_off(tmp_path):
    fw.Mesh(*grid(2, 4)).save(path := tmp_path / "a.ply")
    path.write_bytes(path.read_bytes()[: -13 * 5])  # a face is a count and three numbers
    with pytest.raises(fw.InputError, match="27 of its 32 faces"):
        fw.Mesh.read(path)


def test_an_stl_may_be_in_capitals_or_padded(tmp_path):
    for binary, change in ((False, bytes.upper), (True, lambda data: data + bytes(30))):
        pv.Cube().triangulate().save(path := tmp_path / "a.stl", binary=binary)
        path.write_bytes(change(path.read_bytes()))
        assert fw.Mesh.read(path).measure == 6
