from xml.etree import ElementTree

import meshio
import numpy as np
import pytest
import pyvista as pv
from reference import grid

import femwalk as fw
from femwalk.formats.meshes.record import MeshRecord
from femwalk.formats.meshes.series import Series


@pytest.mark.parametrize("corners", [2, 3, 4])
@pytest.mark.parametrize("count", [1, 2, 3, 7, 16, 17, 49, 50_000])
def test_vtk_and_meshio_read_arrays_of_every_length(tmp_path, corners, count):
    rng, size = np.random.default_rng(count), count + corners - 1
    points, cells = rng.random((size, 3)), np.arange(count)[:, None] + np.arange(corners)
    same = rng.random(size)
    nodes = {"a": same, 'ψ <"&>': same.copy(), "v": rng.random((size, 3)), "0": np.zeros(size)}
    in_cells = {"whole": rng.integers(-9, 9, count), "0s": np.zeros(count, np.int64)}
    record = MeshRecord(points, cells, node_data=nodes, cell_data=in_cells)
    Series(record).write(path := tmp_path / "step.vtu", record)
    first, second = meshio.read(path), pv.read(path)
    for found, expected in [
        (first.points, points),
        (second.points, points),
        (first.cells[0].data, cells),
        (second.cell_connectivity, cells.ravel()),
        *((each.point_data[name], nodes[name]) for name in nodes for each in (first, second)),
        *((first.cell_data[name][0], in_cells[name]) for name in in_cells),
        *((second.cell_data[name], in_cells[name]) for name in in_cells),
    ]:
        np.testing.assert_array_equal(found, expected)
    assert second.get_cell(0).dimension == corners - 1
    assert "=" not in ElementTree.parse(path).findtext("AppendedData", "")


def offsets(path):
    return {a.get("Name"): int(a.get("offset")) for a in ElementTree.parse(path).iter("DataArray")}


@pytest.mark.parametrize(("wall", "alike"), [("reflecting", True), ("absorbing", False)])
def test_a_folder_stores_equal_arrays_once(tmp_path, wall, alike):
    walk = fw.Walk(fw.Mesh(*grid(2, 20)), lambda x: 1 + x[:, 0], boundary=wall)
    (result := walk.transition([0.3, 0.4], 0.1)).save(tmp_path / "out", picture=False)
    step, medium = offsets(tmp_path / "out/walk_0000.vtu"), offsets(tmp_path / "out/mesh.vtu")
    assert (step["psi"] == step["probability"]) == alike
    assert medium["femwalk:density"] == medium["femwalk:capacity"] != medium["femwalk:conductivity"]
    stored = pv.read(tmp_path / "out/walk_0000.vtu")
    for name in ("psi", "probability", "phi"):
        np.testing.assert_array_equal(stored[name], getattr(result, name).values)


def test_a_mesh_keeps_fields_whose_names_xml_cannot_hold(tmp_path):
    plain, name = fw.Mesh(*grid(2, 8)), 'a\t"b" <ü>'
    fw.Field(plain, plain.points[:, 0], name=name).save(tmp_path / "own.vtu")
    fw.Walk(fw.Mesh.read(tmp_path / "own.vtu")).transition([0.3, 0.4], 0.3).save(
        tmp_path / "out", picture=False
    )
    kept = fw.load(tmp_path / "out").walk.mesh.fields[name]
    np.testing.assert_array_equal(kept, plain.points[:, 0])
