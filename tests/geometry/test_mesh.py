import numpy as np
import pytest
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
