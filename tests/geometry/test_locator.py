import numpy as np
import pytest
from reference import grid
from scipy.spatial import Delaunay

import femwalk as fw


@pytest.mark.filterwarnings("ignore:the mesh was repaired")
@pytest.mark.parametrize("dim", [2, 3])
def test_cells_match_qhull_on_a_wildly_graded_mesh(dim):
    random = np.random.default_rng(0)

    def cloud(count):
        return random.normal(size=(count, dim)) * 10 ** random.uniform(-3, 0, (count, 1))

    hull, points = Delaunay(cloud(1500)), 1.5 * cloud(5000)
    mesh = fw.Mesh(hull.points, hull.simplices)
    field = fw.Field(mesh, np.arange(len(mesh.cells)), location="cell")
    expected = hull.find_simplex(points)
    assert 10 < (expected < 0).sum() < 1000
    np.testing.assert_array_equal(np.nan_to_num(field(points), nan=-1), expected)
    np.testing.assert_array_equal(
        [np.nan_to_num(field(x), nan=-1) for x in points[:50]], expected[:50]
    )


@pytest.mark.parametrize("dim", [1, 2, 3])
def test_nodes_and_points_on_the_wall_are_inside(dim):
    mesh = fw.Mesh(*grid(dim, 6))
    field = fw.Field(mesh, mesh.points.sum(axis=1))
    wall = np.random.default_rng(0).random((100, dim))
    wall[:, 0] = 1 + 1e-12
    np.testing.assert_allclose(field(mesh.points), field.values, atol=1e-12)
    np.testing.assert_allclose(field(wall), wall.sum(axis=1))
    assert np.isnan(field(wall + np.eye(dim)[0] * 1e-4)).all()


@pytest.mark.parametrize("dim", [2, 3])
def test_the_true_outline_decides_what_is_inside(dim):
    mesh = fw.Domain.ball([0] * dim, 1).mesh(0.3)
    rim = np.random.default_rng(0).normal(size=(200, dim))
    rim /= np.linalg.norm(rim, axis=1, keepdims=True)
    field = fw.Field(mesh, mesh.points[:, 0])
    np.testing.assert_allclose(field(rim), rim[:, 0], atol=0.05)
    assert np.isnan(field(1.001 * rim)).all()
    assert fw.Walk(mesh).transition(rim[0], 0.3).phi(rim) @ (rim @ rim[0]) > 10
