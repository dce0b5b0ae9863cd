"""What could be taken in two ways is taken rightly, or is said."""

import numpy as np
import pandas as pd
import pytest
from reference import grid

import femwalk as fw


@pytest.fixture(scope="module")
def slab():
    sides = {"1": lambda x: x[:, 0] == 0, "2": lambda x: x[:, 0] == 1, "3": lambda x: x[:, 1] == 0}
    return fw.Mesh(*grid(2, 10)).with_boundaries(**sides)


@pytest.mark.parametrize("h", [1, 1e4, 1e7, 1e14, 1e20])
def test_the_flow_through_a_leaky_wall_is_right_for_any_h(slab, h):
    walk = fw.Walk(slab, boundary={1: fw.Fixed(294), 2: fw.Robin(h, 293)})
    result = walk.evolve(293, [40, np.inf])
    assert result.flow[2] == pytest.approx([h / (1 + h)] * 2, rel=1e-6)
    assert result.flow["boundary"] == pytest.approx([0, 0], abs=1e-6)
    assert result.outflow["boundary"][0] == pytest.approx(293 - result.total[0], abs=1e-6)


def test_a_very_leaky_wall_is_a_fixed_one_in_time_and_at_a_corner(slab):
    leaky, fixed = (
        fw.Walk(slab, boundary={1: fw.Fixed(293), 3: wall}).evolve(294, 0.05).flow["boundary"]
        for wall in (fw.Robin(1e14, 293), fw.Fixed(293))
    )
    assert leaky == pytest.approx(fixed, rel=1e-6)


def test_a_wall_goes_by_its_number_in_results_too(slab):
    shares = fw.Walk(slab, boundary={1: "absorbing", 2: "absorbing"}).absorbed([0.3, 0.5])
    assert shares[2] == shares["2"] == pytest.approx(0.3) and 1 in shares and 3 in slab.boundaries


def test_a_function_of_time_is_not_silently_one_of_place():
    rod = fw.Mesh(*grid(1, 10))
    with pytest.warns(fw.FemwalkWarning, match="Fixed is given positions, and never the time"):
        fw.Walk(rod, boundary=fw.Fixed(lambda t: np.sin(t)))
    with pytest.warns(fw.FemwalkWarning, match="never the time"):
        fw.Walk(rod).evolve(0, 1, supply=lambda t: t)
    for options in ({"boundary": fw.Flux(lambda x, t: t)}, {"density": lambda x, t: t}):
        with pytest.raises(fw.InputError, match=r"takes \(x, t\), but is given one argument"):
            fw.Walk(rod, **options)
    with pytest.raises(TypeError, match="has no len"):
        fw.Walk(rod, lambda x: len(1))


def test_of_two_names_that_overlap_the_winner_is_told(slab):
    mesh = slab.with_regions(wood=lambda x: x[:, 0] < 0.7, steel=lambda x: x[:, 0] > 0.5)
    assert fw.Walk(mesh, {"wood": 2, "steel": 2}).density.integral() == pytest.approx(2)
    with pytest.warns(fw.FemwalkWarning, match=r"share 40 cells, as at \(0\.5.*'wood', holds"):
        assert fw.Walk(mesh, {"steel": 11, "wood": 1}).density.integral() == pytest.approx(4)
    mesh = slab.with_boundaries(patch=lambda x: (x[:, 0] == 0) & (x[:, 1] < 0.5))
    with pytest.warns(fw.FemwalkWarning, match=r"overlap, as at \(0, .*'patch', holds"):
        fw.Walk(mesh, boundary={1: "absorbing", "patch": fw.Robin(1)})


def test_stations_are_found_by_the_names_of_their_columns(slab):
    field = fw.Field(slab, slab.points[:, 0])
    frame = pd.DataFrame({"name": ["weir"], "Y": [0.2], "X": [0.7], "depth": [3]})
    for columns in (["Y", "X"], list(frame)):
        assert field.table(frame[columns])["value"].tolist() == pytest.approx([0.7])
    with pytest.warns(fw.FemwalkWarning, match="so Y is the first coordinate"):
        field(frame[["Y", "X"]])
    with pytest.warns(fw.FemwalkWarning, match="all the stations are outside"):
        field.table([[5, 5]])
    with pytest.raises(fw.InputError, match="cannot tell which"):
        field.table(frame.drop(columns="X"))
