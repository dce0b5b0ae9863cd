import pickle
from math import factorial

import numpy as np
import pytest

import femwalk as fw
from femwalk.front import unwrap
from femwalk.geometry.mesh.mapped import MappedCells

box, ball = fw.Domain.box, fw.Domain.ball


def cube(dim, lo=0.0, hi=1.0):
    return box([lo] * dim, [hi] * dim)


def measure(mesh, name):
    """That of a wall or a region, on its curved cells."""
    own = unwrap(mesh)
    own = own if own.bends is None else MappedCells.of(own).raised(8 if own.dim < 3 else 4).linear
    rows = own.boundaries[name] if name in own.boundaries else own.cells[own.regions[name]]
    edges = own.points[rows[:, 1:]] - own.points[rows[:, :1]]
    return np.sqrt(np.linalg.det(edges @ edges.swapaxes(1, 2))).sum() / factorial(edges.shape[1])


@pytest.mark.parametrize("dim", [1, 2, 3])
def test_regions_and_the_wall_between_them_are_exact(dim):
    whole, core = cube(dim), cube(dim, 0.23, 0.6)
    shape = whole.with_regions(core=core, slab=lambda x: x[:, 0] > 0.77, both=["core", "slab"])
    shape = shape.with_boundaries({"the skin": (whole, "core")}, end="slab")
    mesh = shape.mesh(0.3)
    assert measure(mesh, "core") == pytest.approx(0.37**dim)
    assert measure(mesh, "both") == pytest.approx(0.37**dim + 0.23, rel=2e-3)
    assert measure(mesh, "the skin") == pytest.approx(2 * dim * 0.37 ** (dim - 1))
    assert measure(mesh, "end") == pytest.approx(1 + 2 * (dim - 1) * 0.23, rel=2e-3)


@pytest.mark.parametrize("dim", [2, 3])
def test_a_patch_ends_at_the_border_of_its_domain_or_rule(dim):
    touching = box([0.21] * (dim - 1) + [1], [0.58] * (dim - 1) + [2])
    shape = cube(dim).with_boundaries(
        pad=touching, strip=lambda x: (x[:, -1] == 0) & (x[:, 0] < 0.37), ends=["xmin", "xmax"]
    )
    mesh = shape.mesh(0.3)
    assert measure(mesh, "pad") == pytest.approx(0.37 ** (dim - 1))
    assert measure(mesh, "strip") == pytest.approx(0.37, rel=2e-3)
    assert measure(mesh, "ends") == pytest.approx(2)


def test_a_rule_sees_points_of_the_true_wall():
    ring = ball([0, 0], 1) - ball([0, 0], 0.5)
    ring = ring.with_boundaries(arc=lambda x: (np.hypot(*x.T) > 1 - 1e-5) & (x[:, 1] > 0.5))
    assert measure(ring.mesh(0.3), "arc") == pytest.approx(2 * np.pi / 3, rel=1e-3)


@pytest.mark.parametrize("dim", [2, 3])
def test_a_cut_keeps_the_names_of_its_tool(dim):
    plate = cube(dim, -1, 1).with_boundaries(outer="boundary")
    hole, notch = ball([0] * dim, 0.5), cube(dim, 0.6, 2)
    shape = plate - hole.with_boundaries(bolt="boundary") - notch.with_regions(notch=notch)
    mesh = pickle.loads(pickle.dumps(shape)).mesh(0.4)
    assert measure(mesh, "bolt") == pytest.approx(np.pi, rel=5e-3)
    assert measure(mesh, "notch") == pytest.approx(dim * 0.4 ** (dim - 1))
    assert measure(mesh, "outer") == pytest.approx(dim * (2**dim - 0.4 ** (dim - 1)))
    assert measure(mesh, "xmin") == pytest.approx(2 ** (dim - 1))


def test_names_survive_a_union_an_extrusion_and_a_surface():
    left = box([0, 0], [0.37, 1]).with_boundaries(floor="ymin").with_regions(a=lambda x: True)
    right = box([0.37, 0], [1, 1]).with_boundaries(floor=lambda x: x[:, 0] > 2, top="ymax")
    solid = (left | right).extrude(0.5)
    mesh, skin = solid.mesh(0.3), solid.surface().mesh(0.3)
    assert measure(mesh, "a") == pytest.approx(0.37 * 0.5)
    for each in (mesh, skin):
        assert measure(each, "floor") == pytest.approx(0.37 * 0.5)
        assert measure(each, "top") == pytest.approx(0.63 * 0.5)
    half = (solid & box([0.2, -1, -1], [2, 2, 2])).mesh(0.3)
    assert measure(half, "floor") == pytest.approx(0.17 * 0.5)


def test_a_surface_and_a_curve_have_regions_and_rims():
    below = box([-2, -2, -2], [2, 2, 0]).with_boundaries(equator="zmax")
    dome = (ball([0, 0, 0], 1).surface() - below).with_regions(cap=box([-2, -2, 0.7], [2, 2, 2]))
    mesh = dome.mesh(0.3)
    assert measure(mesh, "cap") == pytest.approx(2 * np.pi * 0.3, rel=1e-3)
    assert measure(mesh, "equator") == pytest.approx(2 * np.pi, rel=1e-3)
    circle = ball([0, 0], 1).surface().with_regions(arc=box([-2, 0.5], [2, 2]))
    assert measure(circle.mesh(0.3), "arc") == pytest.approx(2 * np.pi / 3, rel=1e-3)


def test_cells_of_a_thin_curved_layer_are_on_its_side():
    disk = ball([0, 0], 1)
    walk = fw.Walk(disk.with_regions(coat=disk - ball([0, 0], 0.995)), 1, max_nodes=4000)
    assert measure(walk.mesh, "coat") == pytest.approx(np.pi * (1 - 0.995**2), rel=1e-3)


def test_a_mesh_takes_the_same_kinds_of_value():
    mesh = cube(2).mesh(0.3, conform=box([0, 0], [0.4, 1]))
    mesh = mesh.with_regions({1: box([0, 0], [0.4, 1]), 2: lambda x: x[:, 0] > 0.4}, both=[1, 2])
    mesh = mesh.with_boundaries(seam=(1, 2), three=["xmin", "seam", "ymin"], every="boundary")
    assert [measure(mesh, n) for n in ("both", "seam", "three", "every")] == pytest.approx(
        [1, 1, 3, 4]
    )


@pytest.mark.parametrize(
    ("named", "message"),
    [
        ({"w": lambda x: x[:, 0] > 2}, "'w' is empty: no part"),
        ({"w": ball([0.5, 0.5], 0.1)}, "'w' is empty.*pair of regions"),
        ({"w": ["xmin", "left"]}, "named 'left'. The names are: xmin, xmax, ymin, ymax, bound"),
        ({"w": ("xmin", "xmax", "ymin")}, "give a list"),
        ({"w": cube(3)}, "3 coordinates"),
        ({"w": 0.5}, "needs a Domain"),
    ],
)
def test_a_bad_name_is_refused(named, message):
    with pytest.raises(fw.InputError, match=message):
        cube(2).with_boundaries(named).mesh(0.3)


@pytest.mark.parametrize("meshed", [False, True])
def test_a_dict_takes_domains_and_a_supply_leaves_the_rest_at_zero(meshed):
    whole, right = cube(2), box([0.6, 0], [1, 1])
    shape = whole.with_regions(heater=box([0, 0], [0.25, 1])).with_boundaries(
        end=lambda x: x[:, 0] == 1
    )
    where = (
        {"where": shape.mesh(0.2, conform=right)} if meshed else {"where": shape, "max_nodes": 900}
    )
    walk = fw.Walk.from_coefficients(
        where.pop("where"),
        conductivity={shape: 1, right: 4},
        boundary={"end": fw.Fixed(0)},
        order=2,
        **where,
    )
    result = walk.evolve(0, np.inf, supply={"heater": 4})
    assert result([0, 0.5]) == pytest.approx(0.25 / 2 + 0.35 + 0.4 / 4)
    assert fw.Walk(walk.mesh).evolve({right: 2}, 0).integral() == pytest.approx(0.8)
    assert "heater" in pickle.loads(pickle.dumps(walk)).mesh.regions


def test_a_dict_that_leaves_cells_bare_or_an_entry_idle_is_told_of():
    whole, core = cube(1), cube(1, 0.2, 0.4)
    with pytest.raises(fw.InputError, match=r"no value is given.*whole Domain"):
        fw.Walk(whole, {core: 2})
    with pytest.warns(fw.FemwalkWarning, match="Give the background first"):
        fw.Walk(whole, {core: 2, whole: 1})
    with pytest.warns(fw.FemwalkWarning, match="outside the mesh"):
        fw.Walk(whole, {whole: 1, cube(1, 2, 3): 2})


@pytest.mark.parametrize(("width", "height"), [(3, 1), (0.3, 0.1), (10, 5)])
def test_a_rule_for_an_exact_level_outlasts_a_cut(width, height):
    plate = box([0, 0], [width, height]).with_boundaries(top=lambda x: x[:, 1] == height)
    mesh = (plate - ball([width / 3, height / 2], height / 5)).mesh(height / 3)
    assert measure(mesh, "top") == pytest.approx(width)


def test_a_pad_is_followed_by_few_cells_or_else_told_of(monkeypatch):
    plate = box([0, 0, 0], [100, 100, 2])
    plate = plate.with_boundaries(pad=lambda x: (np.abs(x - [20, 20, 12]) < 10.001).all(axis=1))
    assert measure(fw.Walk(plate, max_nodes=4000).mesh, "pad") == pytest.approx(400, rel=0.015)
    monkeypatch.setattr("femwalk.geometry.naming.cutting.ROUNDS", 0)
    with pytest.warns(fw.FemwalkWarning, match="misplaces"):
        fw.Walk(plate, max_nodes=4000)


def test_a_rule_that_adds_nothing_or_gives_numbers_is_told_of():
    with pytest.warns(fw.FemwalkWarning, match="passes nowhere"):
        cube(2).with_boundaries(w=["xmin", lambda x: x[:, 0] > 2]).mesh(0.3)
    with pytest.raises(fw.InputError, match="True or False"):
        cube(2).with_regions(r=lambda x: x[:, 0] - 0.5).mesh(0.3)
