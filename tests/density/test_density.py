import numpy as np
import pytest
from reference import grid

import femwalk as fw


def test_every_form_of_one_density_gives_one_walk(square):
    def linear(x):
        return 1 + 3 * x[:, 0]

    other = fw.Mesh(*grid(2, 7))
    forms = [linear, linear(square.points), linear(square.points).tolist()]
    forms += [fw.Field(mesh, linear(mesh.points)) for mesh in (square, other)]
    for density in forms:
        walk = fw.Walk(square, density)
        np.testing.assert_allclose(
            walk.density.values, linear(square.points[square.cells].mean(axis=1))
        )


def test_densities_add_multiply_and_scale(square):
    half = fw.Region(fw.Domain.box([0, 0], [0.5, 1]), 4)
    density = np.float64(2) * (1 + half) * (lambda x: x[:, 1]) / 4 + np.ones(len(square.points))
    assert density.on(square).integral() == pytest.approx(1.75, rel=1e-3)
    assert sum([half] * 3).on(square).integral() == pytest.approx(6, rel=1e-3)


@pytest.mark.parametrize(
    ("dim", "volume"), [(1, 0.62), (2, np.pi * 0.31**2), (3, 4 / 3 * np.pi * 0.31**3)]
)
def test_a_region_that_cuts_through_cells_keeps_its_mass(dim, volume):
    region = fw.Region(fw.Domain.ball([0.47] * dim, 0.31), 3)
    assert region.on(fw.Mesh(*grid(dim, 10))).integral() == pytest.approx(3 * volume, rel=3e-3)


def test_powers_are_taken_before_the_average():
    """One cell, half at ρ = 1 and half at 3: ∫ρ² is 5, though the mean ρ squared is 4."""
    walk = fw.Walk(fw.Mesh([[0], [1]], [[0, 1]]), lambda x: np.where(x[:, 0] < 0.5, 1, 3))
    np.testing.assert_allclose(walk.transition([0.5], 1e3).phi.values, 1 / 5)


def test_a_walk_meshes_along_its_regions():
    walk = fw.Walk(fw.Domain.box([0], [1]), 1 + fw.Region(fw.Domain.box([np.pi / 10], [2]), 9))
    assert set(walk.density.values.round(9)) == {1, 10}


def test_a_region_that_misses_the_mesh_is_reported(square):
    with pytest.warns(fw.FemwalkWarning, match="outside the mesh"):
        fw.Walk(square, 1 + fw.Region(fw.Domain.ball([5, 5], 1)))


def test_a_vanishing_density_is_raised_to_a_thousandth_of_its_median():
    mesh = fw.Mesh(*grid(2, 8))
    density = fw.Region(fw.Domain.box([0, 0], [0.25, 1]), 50) + fw.Region(
        fw.Domain.box([0.25, 0], [0.75, 1]), 2
    )
    walk = fw.Walk(mesh, density)
    assert dict(walk.settings) == pytest.approx({"floor": 0.05, "share_raised": 0.25})
    assert walk.density([0.9, 0.5]) == pytest.approx(0.05)


def test_a_positive_density_is_left_alone_unless_a_floor_is_given(square):
    samples = fw.Samples([[0.1, 0.1]], bandwidth=0.03)
    assert fw.Walk(square, samples + 1e-4).density([0.9, 0.9]) == pytest.approx(1e-4, rel=0.05)
    assert fw.Walk(square, samples * 2).density([0.9, 0.9]) > 0.1
    assert fw.Walk(square, lambda x: np.exp(-30 * x[:, 0])).settings["floor"] == 0
    assert fw.Walk(square, lambda x: x[:, 0], floor=0.3).settings["share_raised"] == pytest.approx(
        0.3, rel=0.02
    )


@pytest.mark.parametrize(
    ("density", "options", "message"),
    [
        (-1, {}, "negative"),
        (0, {}, "zero throughout"),
        (np.nan, {}, "not finite"),
        (lambda x: np.where(x[:, 0] > 0.9, np.inf, 1), {}, r"not finite at \(0.9"),
        (lambda x: x[:, 0] > 0.5, {"floor": 0}, "infinitely fast"),
        (lambda x: x, {}, "one value for each row"),
        (np.ones((30, 2)), {}, r"Samples\(points\)"),
        (np.r_[np.ones(1680), -1], {}, "negative at node 1680"),
        ("dense", {}, "a density is"),
        (fw.Region(fw.Domain.box([0], [1])), {}, "1 coordinates"),
    ],
)
def test_bad_densities_are_named(square, density, options, message):
    with pytest.raises(fw.InputError, match=message):
        fw.Walk(square, density, **options)
