import subprocess
import sys

import numpy as np
import pytest
import pyvista as pv
from reference import edge_lengths

import femwalk as fw
from femwalk.formats.cad import read_step
from femwalk.front import unwrap
from femwalk.geometry.meshing import solids as solid_meshing

Domain = fw.Domain


@pytest.fixture(scope="module")
def step_file(tmp_path_factory):
    """A 40 × 20 × 10 mm block with a bore of radius 5, and a 10 mm cube against its end."""
    path = tmp_path_factory.mktemp("cad") / "part.step"
    script = (
        "import gmsh; gmsh.initialize(); occ = gmsh.model.occ\n"
        "bore = occ.addCylinder(110, 10, -1, 0, 0, 12, 5)\n"
        "occ.cut([(3, occ.addBox(100, 0, 0, 40, 20, 10))], [(3, bore)])\n"
        f"occ.addBox(140, 0, 0, 10, 10, 10); occ.synchronize(); gmsh.write({str(path)!r})"
    )
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)
    return path


@pytest.mark.parametrize(
    ("unit", "definition"),
    [
        ("mm", "SI_UNIT(.MILLI.,.METRE.)"),
        ("m", "SI_UNIT($,.METRE.)"),
        ("in", "CONVERSION_BASED_UNIT('Zoll',#9003)"),
    ],
)
def test_a_step_files_unit_is_that_of_its_geometrys_context(step_file, tmp_path, unit, definition):
    others = (
        "DATA;\n#9001 = ( LENGTH_UNIT() NAMED_UNIT(*) SI_UNIT(.CENTI.,.METRE.) );\n"
        "#9002 = ( CONVERSION_BASED_UNIT('FOOT',#9004) LENGTH_UNIT() NAMED_UNIT(*) );\n"
        "#9003 = LENGTH_MEASURE_WITH_UNIT(LENGTH_MEASURE(2.54),#9001);\n"
        "#9004 = LENGTH_MEASURE_WITH_UNIT(LENGTH_MEASURE(30.48),#9001);"
    )
    text = step_file.read_text().replace("SI_UNIT(.MILLI.,.METRE.)", definition)
    (tmp_path / "a.step").write_text(text.replace("DATA;", others, 1))
    assert read_step(tmp_path / "a.step")[1] == unit


def test_a_step_assembly_is_one_solid_in_its_own_unit(step_file):
    part = Domain.read(step_file)
    mesh = part.mesh(2.5)
    assert (mesh.unit, mesh.measure) == ("mm", pytest.approx(9000 - 250 * np.pi, rel=2e-3))
    assert part.contains([[110, 10, 5], [110, 15, 5], [145, 5, 5], [145, 15, 5]]).tolist() == [
        0,
        1,
        1,
        0,
    ]
    assert fw.Walk(mesh).spectrum(2).eigenvalues[1] > 1e-3
    assert part.surface().mesh(2.5).measure == pytest.approx(3200 + 50 * np.pi, rel=2e-3)


def test_a_step_solid_can_be_cut_and_measured_in_metres(step_file):
    end = Domain.read(step_file, unit="m") & Domain.box([130, -5, -5], [200, 50, 50])
    assert end.mesh(0.004).measure == pytest.approx(3e-6)


def test_a_step_file_in_metres_keeps_its_numbers(step_file, tmp_path):
    (tmp_path / "a.stp").write_text(step_file.read_text().replace(".MILLI.", "$"))
    part = Domain.read(tmp_path / "a.stp")
    assert (part.unit, part.bounds.max()) == ("m", pytest.approx(150))


def test_a_broken_step_file_is_refused(step_file, tmp_path):
    text = step_file.read_text()
    for broken in (text[:3000], text[:3000] + text[-100:]):
        (tmp_path / "a.step").write_text(broken)
        with pytest.raises(fw.InputError, match=r"a\.step"):
            Domain.read(tmp_path / "a.step")


@pytest.mark.parametrize("suffix", [".stl", ".obj", ".ply"])
def test_nested_surfaces_bound_a_cavity_and_a_core(tmp_path, suffix):
    cubes = [
        pv.Cube(x_length=side, y_length=side, z_length=side).triangulate() for side in (3, 2, 1)
    ]
    pv.merge(cubes).save(tmp_path / f"a{suffix}")
    solid = Domain.read(tmp_path / f"a{suffix}")
    mesh = solid.mesh(0.35)
    assert [mesh.measure, unwrap(solid).shape.measure] == pytest.approx([27 - 8 + 1] * 2)
    assert edge_lengths(mesh)[0].max() < 0.9
    assert solid.contains(
        [[0, 0, 0], [0.7, 0, 0], [1.2, 0, 0], [1.5, 1.5, 0], [2, 0, 0]]
    ).tolist() == [1, 0, 1, 1, 0]


def test_a_surface_that_cannot_be_meshed_anew_has_its_own_triangles_split(tmp_path, monkeypatch):
    monkeypatch.setattr(solid_meshing, "REMESH_SLACK", -1)
    ball = pv.Icosphere(nsub=1)
    ball.save(tmp_path / "a.stl")
    mesh = Domain.read(tmp_path / "a.stl").mesh(0.2)
    assert mesh.measure == pytest.approx(ball.volume, rel=1e-6)
    assert edge_lengths(mesh)[0].max() < 0.55


def test_a_filled_surface_can_be_cut_and_saved(tmp_path):
    pv.Cube().triangulate().save(tmp_path / "a.stl")
    mesh = (Domain.read(tmp_path / "a.stl") - Domain.box([0, 0, 0], [1, 1, 1])).mesh(0.3)
    mesh.save(tmp_path / "a.vtu")
    assert fw.Mesh.read(tmp_path / "a.vtu").measure == pytest.approx(7 / 8)


def test_an_open_surface_is_not_filled(tmp_path):
    pv.Plane().triangulate().rotate_x(30).save(tmp_path / "a.stl")
    with pytest.raises(fw.InputError, match=r"not a closed surface.*40 edges"):
        Domain.read(tmp_path / "a.stl")


def test_surfaces_that_cross_are_not_filled(tmp_path):
    pv.merge([pv.Cube().triangulate(), pv.Cube(center=(0.4, 0.3, 0.2)).triangulate()]).save(
        tmp_path / "a.stl"
    )
    with pytest.raises(fw.InputError, match="through itself"):
        Domain.read(tmp_path / "a.stl").mesh(0.3)


def test_an_extruded_outline_keeps_its_hole_and_its_names():
    mesh = (Domain.box([0, 0], [2, 1]) - Domain.ball([1, 0.5], 0.3)).extrude(0.5).mesh(0.1)
    assert mesh.measure == pytest.approx(1 - 0.045 * np.pi, rel=3e-3)
    assert set(mesh.boundaries) == {"xmin", "xmax", "ymin", "ymax", "zmin", "zmax"}
    rate = fw.Walk(mesh, boundary={"zmin": "absorbing"}).spectrum(1).eigenvalues[0]
    assert rate == pytest.approx(np.pi**2, rel=0.03)
    assert Domain.box([0], [2]).extrude(3).mesh(1).measure == pytest.approx(6)


def test_a_tiny_cavity_is_meshed_round():
    mesh = (Domain.box([0, 0, 0], [1, 1, 1]) - Domain.ball([0.5] * 3, 0.003)).mesh(0.25)
    assert 1 - mesh.measure == pytest.approx(4 / 3 * np.pi * 0.003**3, rel=0.08)


def test_sources_snap_to_a_surface_unless_they_are_far_off():
    walk = fw.Walk(Domain.ball([0, 0, 0], 1).surface().mesh(0.1))
    on, above = walk.transition([[0.6, 0, 0.8], [0.63, 0, 0.84]], 0.1).phi.values
    np.testing.assert_allclose(above, on, atol=0.01 * on.max())
    with pytest.raises(fw.InputError, match="outside the domain, 2 from"):
        walk.transition([0, 0, 3], 0.1)
    with pytest.raises(fw.InputError, match="closed"):
        fw.Walk(walk.mesh, boundary="absorbing")


def test_a_surface_is_fitted_to_a_density_along_its_border():
    cap = fw.Region.half_space([0, 0, 1], 0.5, 15)
    walk = fw.Walk(Domain.ball([0, 0, 0], 1).surface(), 1 + cap, max_nodes=3000)
    assert walk.density.integral() == pytest.approx(4 * np.pi + 15 * np.pi, rel=0.01)
    assert (walk.mesh.points[:, 2] > 0.5).mean() > 0.55


def test_the_ring_of_a_disk_is_a_circle():
    rates = fw.Walk(Domain.ball([0, 0], 1).surface().mesh(0.02)).spectrum(5).eigenvalues
    np.testing.assert_allclose(rates, [0, 1, 1, 4, 4], rtol=1e-3)


@pytest.mark.parametrize(("dim", "size"), [(1, 0.01), (3, 0.12)])
def test_a_metric_works_on_lines_and_in_solids(dim, size):
    """The metric exp(2x) along x makes the unit interval e − 1 long."""

    def metric(x):
        return np.eye(dim) + np.expm1(2 * x[:, 0])[:, None, None] * np.diag(np.eye(dim)[0])

    walk = fw.Walk(Domain.box([0] * dim, [1] * dim).mesh(size), metric=metric)
    assert walk.mesh.measure == pytest.approx(np.e - 1, rel=1e-3)
    assert walk.spectrum(2).eigenvalues[1] == pytest.approx((np.pi / (np.e - 1)) ** 2, rel=0.02)


def test_step_faces_and_solids_have_numbers_that_do_not_depend_on_the_mesh(step_file):
    part = Domain.read(step_file)
    coarse, fine = part.mesh(5), part.mesh(3, conform=Domain.box([120, -1, -1], [130, 30, 30]))
    assert list(coarse.boundaries) == list(fine.boundaries) == [str(n) for n in range(1, 13)]
    for name, facets in coarse.boundaries.items():
        corners = [
            np.ptp(each, axis=(0, 1))
            for each in (coarse.points[facets], fine.points[fine.boundaries[name]])
        ]
        np.testing.assert_allclose(*corners, atol=0.2)
    ones = fw.Field(fine, np.ones(len(fine.points)))
    assert ones.integral("2") == pytest.approx(1000)
    (end,) = (
        name for name, facets in fine.boundaries.items() if (fine.points[facets, 0] > 149.9).all()
    )
    walk = fw.Walk.from_coefficients(
        fine, conductivity={1: 1e6, 2: 3}, boundary={int(end): fw.Fixed(0)}
    )
    assert walk.evolve(0, np.inf, supply={1: 1, 2: 0})([120, 5, 5]) == pytest.approx(
        ones.integral(1) / 30, rel=1e-3
    )
    assert len(fine.with_boundaries(cube="2").boundaries["cube"]) > len(fine.boundaries[end])


def test_a_bar_can_be_followed_through_an_extruded_plate_with_a_bore():
    plate = (Domain.box([0, 0], [2, 1]) - Domain.ball([1.5, 0.6], 0.22)).extrude(0.2)
    bar = Domain.box([0, 0.1, 0], [1.7, 0.3, 0.2])
    mesh = plate.mesh(0.1, conform=bar).with_regions(bar=bar)
    assert fw.Field(mesh, np.ones(len(mesh.points))).integral("bar") == pytest.approx(0.068)


def test_every_kind_of_shape_is_saved_with_its_mesh_and_read_by_a_fresh_process(tmp_path):
    ball, disk = Domain.ball([0, 0, 0], 1), Domain.ball([0, 0], 1)
    shapes = [
        Domain.ball([0], 1),
        disk,
        disk.extrude(1),
        ball - Domain.box([-2] * 3, [0] * 3),
        ball.surface() - Domain.ball([-1, 0, 0], 0.5),
    ]
    for number, domain in enumerate(shapes):
        domain.mesh(0.4).save(tmp_path / f"{number}.vtu")
    script = (
        "import femwalk as fw\n"
        "for number in range(5):\n"
        "    mesh = fw.Mesh.read(f'{number}.vtu')\n"
        "    rim = [0.96, 0.28, 0][: mesh.points.shape[1]]\n"
        "    print(round(fw.Field(mesh, [1] * len(mesh.points))(rim), 6))"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.stdout.split() == ["1.0"] * 5
