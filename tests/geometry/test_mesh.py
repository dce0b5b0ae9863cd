import numpy as np
import pytest
import pyvista as pv
from reference import grid

import femwalk as fw


def test_a_valid_mesh_keeps_its_arrays_and_leaves_the_callers_alone():
    points, cells = grid(3, 2)
    mesh = fw.Mesh(points, cells.astype(np.uint64))
    np.testing.assert_array_equal(mesh.points, points)
    np.testing.assert_array_equal(mesh.cells, cells)
    assert (mesh.dim, mesh.measure, points.flags.writeable) == (3, pytest.approx(1), True)


def test_each_repair_is_made_and_reported():
    points = [[9, 9], [0, 0], [1, 0], [1, 1], [0, 1], [0.5, 0]]
    cells = [[1, 2, 3], [1, 4, 3], [3, 1, 2], [1, 5, 2]]
    report = "dropped 1 flat cell, dropped 1 repeated cell, "
    report += "dropped 2 unused nodes, turned 1 inverted cell"
    with pytest.warns(fw.FemwalkWarning, match=report):
        mesh = fw.Mesh(points, cells)
    assert (mesh.measure, mesh.original_nodes.tolist()) == (1, [1, 2, 3, 4])
    assert (np.linalg.det(np.diff(mesh.points[mesh.cells], axis=1)) > 0).all()


@pytest.mark.parametrize(
    ("points", "cells", "message"),
    [
        ([[0, 0], [1, 0], [0, 1]], [[1, 2, 3]], "nodes are 0 to 2"),
        ([[0, 0], [1, 0], [0, 1]], [[0, 1, 1.5]], "cell 0"),
        ([[0, 0], [1, 0], [0, 1], [1, 1]], [[0, 1, 3, 2]], "2 to 3 node numbers"),
        ([[0, 0], [1, 0], [0, np.nan]], [[0, 1, 2]], "row 2"),
        ([[0, 0], [1, 0], [2, 0]], [[0, 1, 2]], "flat"),
    ],
)
def test_bad_arrays_are_named(points, cells, message):
    with pytest.raises(fw.InputError, match=message):
        fw.Mesh(points, cells)


def test_a_surface_is_turned_to_face_one_way():
    sphere = pv.Icosphere(nsub=2)
    cells = np.array(sphere.regular_faces)
    cells[::5] = cells[::5, ::-1]
    with pytest.warns(fw.FemwalkWarning, match="turned 64 inverted cells"):
        mesh = fw.Mesh(sphere.points, cells)
    assert (np.linalg.det(mesh.points[mesh.cells]) > 0).all()


@pytest.mark.parametrize("dim", [1, 2, 3])
def test_refining_halves_the_size_and_keeps_the_shape_and_its_names(dim):
    coarse = fw.Mesh(*grid(dim, 5, jitter=0.15)).with_boundaries(end=lambda x: x[:, 0] == 0)
    fine = coarse.refined()
    np.testing.assert_array_equal(fine.points[: len(coarse.points)], coarse.points)
    assert (len(fine.points), len(fine.cells), fine.measure) == (
        11**dim,
        2**dim * len(coarse.cells),
        pytest.approx(1),
    )
    fw.Mesh(fine.points, fine.cells)  # which would warn of an inverted or repeated cell
    walls = [len(mesh.with_boundaries(w=lambda x: True).boundaries["w"]) for mesh in (coarse, fine)]
    assert walls[1] == 2 ** (dim - 1) * walls[0]
    errors = [
        fw.Walk(mesh, boundary={"end": "absorbing"}).spectrum(1).eigenvalues[0] - np.pi**2 / 4
        for mesh in (coarse, fine)
    ]
    assert abs(errors[1]) < 0.45 * abs(errors[0])
