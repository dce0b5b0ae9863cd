"""Cells of second order keep their curves."""

import meshio
import numpy as np
import pytest
from pyvista.examples import cells as known
from reference import grid

import femwalk as fw

pytestmark = pytest.mark.filterwarnings("ignore:.* was repaired")
MIDDLES = {2: [(0, 1), (1, 2), (0, 2)], 3: [(0, 1), (1, 2), (0, 2), (0, 3), (1, 3), (2, 3)]}


def arched(points):
    """The unit box under the roof 1 + x (1 − x), which adds a sixth."""
    points = np.array(points, float)
    points[:, 1] += (points[:, 1] == 1) * points[:, 0] * (1 - points[:, 0])
    return np.pad(points, ((0, 0), (0, 3 - points.shape[1])))


def second_order(dim):
    points, cells = grid(dim, 2)
    edges, numbers = np.unique(np.sort(cells[:, MIDDLES[dim]]).reshape(-1, 2), False, True, axis=0)
    nodes = np.c_[cells, len(points) + numbers.reshape(len(cells), -1)]
    return arched(np.r_[points, points[edges].mean(axis=1)]), nodes


def measure(mesh, order):
    return fw.Walk(mesh, order=order).evolve(1, 0).total


@pytest.mark.parametrize("dim", [2, 3])
@pytest.mark.parametrize(("suffix", "kind"), [("vtu", "vtu"), ("msh", "gmsh"), ("msh", "gmsh22")])
def test_a_higher_order_has_the_curves_and_so_has_a_saved_copy(dim, suffix, kind, tmp_path):
    points, nodes = second_order(dim)
    cells = [({2: "triangle6", 3: "tetra10"}[dim], nodes)]
    meshio.write_points_cells(path := tmp_path / f"a.{suffix}", points, cells, file_format=kind)
    with pytest.warns(fw.FemwalkWarning, match="kept the cells' curves for order=2"):
        mesh = fw.Mesh.read(path)
    mesh.save(tmp_path / "copy.vtu")
    found = [measure(mesh, 1), measure(mesh, 2), measure(fw.Mesh.read(tmp_path / "copy.vtu"), 3)]
    assert found == pytest.approx([9 / 8, 7 / 6, 7 / 6], rel=1e-9)


def test_decks_keep_them(tmp_path):
    points, nodes = second_order(3)
    rows = [",".join(map(str, [n, *row])) for n, row in enumerate(points.tolist(), 1)]
    cells = [list(map(str, [n, *row])) for n, row in enumerate(nodes + 1, 1)]
    abaqus = ["*NODE", *rows, "*ELEMENT, TYPE=C3D10", *map(",".join, cells)]
    nastran = ["BEGIN BULK", *("GRID," + row.replace(",", ",,", 1) for row in rows)]
    nastran += [f"CTETRA,{c[0]},1,{','.join(c[1:7])}\n,{','.join(c[7:])}" for c in cells]
    for name, lines in (("a.inp", abaqus), ("a.bdf", [*nastran, "ENDDATA"])):
        (tmp_path / name).write_text("\n".join(lines) + "\n")
        assert measure(fw.Mesh.read(tmp_path / name), 2) == pytest.approx(7 / 6, rel=1e-9)


@pytest.mark.parametrize("make", [known.QuadraticQuadrilateral, known.QuadraticHexahedron])
def test_boxes_keep_them_when_they_are_split(make, tmp_path):
    cell = make()
    cell.points = arched(
        (cell.points - cell.points.min(axis=0)) / np.ptp(cell.points, axis=0).clip(1e-9)
    )
    cell.save(tmp_path / "a.vtu")
    assert measure(fw.Mesh.read(tmp_path / "a.vtu"), 2) == pytest.approx(7 / 6, rel=1e-9)
