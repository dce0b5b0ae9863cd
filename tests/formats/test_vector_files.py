from dataclasses import replace

import meshio
import numpy as np
import pytest
import pyvista as pv
import rasterio
from reference import grid

import femwalk as fw
from femwalk.fem.fields.field import field_of
from femwalk.fem.fields.function import GridFunction
from femwalk.front import unwrap


def swirl(points):
    return np.array([-points[:, 1], points[:, 0] + 1])


def write(path, parts=3, lift=0.0, **more):
    """Two quadrilaterals, after a node that neither uses."""
    points = np.array([[9, 9, 0], *([x, y, 0] for x in range(3) for y in range(2))], float)
    velocity = np.c_[swirl(points).T, np.full(7, lift)][:, :parts]
    in_cells = {"wind": [np.array([[1.0, 2, 0], [3, 4, 0]])]}
    quads = [("quad", [[1, 3, 4, 2], [3, 5, 6, 4]])]
    meshio.write(path, meshio.Mesh(points, quads, {"velocity": velocity, **more}, in_cells))
    return path


@pytest.mark.filterwarnings("ignore:.*was repaired")
@pytest.mark.parametrize(("name", "parts"), [("a.vtu", 3), ("a.vtk", 3), ("a.xdmf", 2)])
def test_vectors_follow_dropped_nodes_and_split_cells(tmp_path, name, parts):
    path = write(tmp_path / name, parts)
    velocity, wind = fw.Field.read(path, "velocity"), fw.Field.read(path, "wind")
    assert (velocity.axes, velocity.values.shape, wind.location) == (("component",), (2, 6), "cell")
    np.testing.assert_array_equal(velocity.values, swirl(velocity.mesh.points))
    np.testing.assert_array_equal(wind([[0.2, 0.3], [1.9, 0.8]]), [[1, 3], [2, 4]])
    finer = velocity.mesh.refined()
    np.testing.assert_array_equal(finer.fields["velocity"], swirl(finer.points))


def test_vectors_follow_welded_pieces(tmp_path):
    square = pv.Plane(i_resolution=1, j_resolution=1).triangulate()
    pieces = [square, square.translate((1, 0, 0))]
    for piece in pieces:
        piece["velocity"] = 2 * piece.points
    pv.MultiBlock(pieces).save(tmp_path / "a.vtm")
    field = fw.Field.read(tmp_path / "a.vtm", "velocity")
    assert len(field.mesh.points) == 6
    np.testing.assert_allclose(field.values, 2 * field.mesh.points.T)


@pytest.mark.filterwarnings("ignore:.*was repaired")
def test_vectors_leave_the_scalars_as_they_were_and_warn_of_a_lost_part(tmp_path):
    path = write(tmp_path / "a.xdmf", lift=0.25, wind=np.arange(7.0))
    assert list(fw.Mesh.read(path).fields) == ["wind"]
    np.testing.assert_array_equal(fw.Field.read(path).values, np.arange(1, 7))
    with pytest.raises(fw.InputError, match=r"wind, velocity, wind \(vector\)\."):
        fw.Field.read(path, "speed")
    with pytest.warns(fw.FemwalkWarning, match="along z of up to 0.25"):
        assert fw.Field.read(path, "velocity").values.shape == (2, 6)


@pytest.mark.parametrize("suffix", [".vtu", ".msh", ".xdmf"])
@pytest.mark.parametrize(("dim", "location"), [(1, "node"), (2, "cell"), (3, "node")])
def test_other_programs_get_three_parts_and_femwalk_the_whole(tmp_path, suffix, dim, location):
    mesh = fw.Mesh(*grid(dim, 2))
    count = len(mesh.points if location == "node" else mesh.cells)
    values = np.random.default_rng(0).normal(size=(2, dim, count))
    field = fw.Field(mesh, values, location=location, axes=["time", "component"], times=[1, 2])
    field.save(path := tmp_path / f"a{suffix}")
    seen = meshio.read(path, "gmsh" if suffix == ".msh" else None)
    rows = seen.point_data["value_1"] if location == "node" else seen.cell_data["value_1"][0]
    np.testing.assert_allclose(rows, np.c_[values[1].T, np.zeros((count, 3 - dim))], rtol=1e-14)
    np.testing.assert_allclose(field.to_pyvista()["value_1"], rows, rtol=1e-14)
    back = fw.Field.read(path)
    assert (back.axes, back.location, list(back.times)) == (field.axes, location, [1, 2])
    np.testing.assert_allclose(back.values, values, rtol=1e-14)


def test_a_legacy_vtk_file_gives_its_only_vector(tmp_path, square):
    field = fw.Field(square, swirl(square.points), axes=["component"])
    field.save(tmp_path / "a.vtk")
    np.testing.assert_array_equal(fw.Field.read(tmp_path / "a.vtk").values, swirl(square.points))
    np.testing.assert_array_equal(field.to_pyvista().active_vectors[:, :2].T, field.values)


@pytest.mark.parametrize("count", [2, 3, 4])
def test_tensors_and_earlier_files_have_an_array_for_each_entry(tmp_path, monkeypatch, count):
    mesh, values = fw.Mesh(*grid(2, 1)), np.arange(4.0 * count).reshape(count, 4)
    with monkeypatch.context() as patch:
        if count == 2:  # as the first release wrote it
            patch.setattr(GridFunction, "components", ())
        fw.Field(mesh, values, axes=["component"]).save(tmp_path / "a.vtu")
    np.testing.assert_array_equal(meshio.read(tmp_path / "a.vtu").point_data["value_1"], values[1])
    np.testing.assert_array_equal(fw.Field.read(tmp_path / "a.vtu").values, values)


def test_a_vector_keeps_cells_of_its_own(tmp_path):
    coarse, fine = fw.Mesh(*grid(2, 1)), fw.Mesh(*grid(2, 2))
    own = fw.Field(fine, fine.points.T**2, axes=["component"])
    field_of(replace(unwrap(own), shown_on=coarse)).save(tmp_path / "a.vtu")
    back = fw.Field.read(tmp_path / "a.vtu")
    assert back.values.shape == (2, 4)
    np.testing.assert_allclose(back([0.5, 1]), [0.25, 1])


@pytest.mark.parametrize(("geographic", "names"), [(False, "xy"), (True, ["east", "north"])])
def test_tables_and_bands_name_the_components(tmp_path, geographic, names):
    mesh = fw.Mesh(*grid(2, 2), geographic=geographic, crs=None if geographic else "EPSG:32632")
    field = fw.Field(mesh, swirl(mesh.points), axes=["component"], name="flux")
    headings = [f"flux {name}" for name in names]
    np.testing.assert_allclose(field.table([[0.25, 0.5]])[headings], [[-0.5, 1.25]])
    field.save(tmp_path / "a.tif", resolution=mesh.measure**0.5 / 10)
    with rasterio.open(tmp_path / "a.tif") as file:
        assert list(file.descriptions) == headings
