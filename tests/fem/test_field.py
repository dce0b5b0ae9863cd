import meshio
import numpy as np
import pytest

import femwalk as fw


def test_a_linear_field_is_interpolated_and_integrated_exactly(square):
    field = fw.Field(square, [square.points @ [2, -1], square.points @ [0, 4]])
    x = np.random.default_rng(0).random((50, 2))
    np.testing.assert_allclose(field(x), [x @ [2, -1], x @ [0, 4]], atol=1e-12)
    np.testing.assert_allclose(field.integral(), [0.5, 2])
    assert field[1]([0.5, 0.25]) == pytest.approx(1)


def test_a_field_is_nan_outside_and_at_missing_points(plate):
    got = fw.Field(plate, np.ones(len(plate.points)))(
        [[0, 0], [2, 0], [-0.4, -0.3], [np.nan, 0], [np.inf, 0]]
    )
    np.testing.assert_allclose(got, [1] + [np.nan] * 4)


def test_a_cell_field_is_constant_in_each_cell(square):
    field = fw.Field(square, np.arange(len(square.cells)), location="cell")
    inside = np.einsum("k,ckx->cx", [0.8, 0.15, 0.05], square.points[square.cells])
    np.testing.assert_array_equal(field(inside), field.values)


def test_indexing_drops_the_names_of_axes_and_spares_the_nodes(square):
    field = fw.Field(square, np.zeros((2, 3, len(square.points))), axes=("source", "time"))
    assert (field[0].axes, field[:, 1].axes, field[[1], -1].axes) == (
        ("time",),
        ("source",),
        ("source",),
    )
    with pytest.raises(IndexError):
        field[0, 0, 0]


def test_a_field_keeps_its_own_copy(square):
    values = np.ones(len(square.points))
    field = fw.Field(square, values)
    values[:] = 2
    assert field.integral() == pytest.approx(1)
    with pytest.raises(ValueError, match="read-only"):
        field.values[0] = 3


def test_values_must_cover_the_mesh(square):
    with pytest.raises(fw.InputError, match="1,681 nodes"):
        fw.Field(square, np.ones(5))


@pytest.mark.parametrize("name", ["heat", 'a<b & "c" ψ'])
def test_a_field_goes_out_under_its_name(square, tmp_path, name):
    field = fw.Field(square, square.points[:, 0], name=name)
    field.save(tmp_path / "field.vtu")
    np.testing.assert_array_equal(
        meshio.read(tmp_path / "field.vtu").point_data[name], field.values
    )
    if name.isascii():
        assert field.to_pyvista().integrate_data()[name] == pytest.approx([0.5])


def test_a_field_that_is_given_another_mesh_is_measured_on_it(square):
    field = fw.Field(square, np.ones(len(square.points)))
    field.mesh = fw.Mesh(2 * square.points, square.cells)
    assert [field.integral(), field([1.5, 1.5])] == pytest.approx([4, 1])
