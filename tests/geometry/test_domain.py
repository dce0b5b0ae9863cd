import numpy as np
import pytest
import shapely
from reference import edge_lengths, holes_and_pieces

import femwalk as fw

Domain = fw.Domain


@pytest.mark.parametrize("dim", [1, 2, 3])
def test_boolean_operations_on_boxes_have_exact_measures(dim):
    a, b = Domain.box([0] * dim, [1] * dim), Domain.box([1 / 3] * dim, [2] * dim)
    common = (2 / 3) ** dim
    measures = [domain.mesh(0.3).measure for domain in (a & b, a - b, a | b)]
    np.testing.assert_allclose(
        measures, [common, 1 - common, 1 + (5 / 3) ** dim - common], rtol=1e-9
    )


@pytest.mark.parametrize(
    ("dim", "size", "volume"), [(1, 0.1, 4), (2, 0.1, 4 * np.pi), (3, 0.3, 32 * np.pi / 3)]
)
def test_a_ball_has_its_volume_its_size_and_its_wall_nodes_on_the_sphere(dim, size, volume):
    mesh = Domain.ball([1] * dim, 2).mesh(size)
    assert mesh.measure == pytest.approx(volume, rel=0.01)
    assert np.median(edge_lengths(mesh)[0]) == pytest.approx(size, rel=0.4 if dim == 3 else 0.05)
    wall = mesh.with_boundaries(wall=lambda x: True).boundaries["wall"]
    np.testing.assert_allclose(np.linalg.norm(mesh.points[wall] - 1, axis=-1), 2, rtol=2e-6)


def test_a_solid_cut_in_two_keeps_both_parts():
    halves = Domain.box([0, 0, 0], [3, 1, 1]) - Domain.box([1, -1, -1], [2, 2, 2])
    mesh = (halves & Domain.box([0.5, 0, 0], [2.5, 1, 1])).mesh(0.3)
    assert mesh.measure == pytest.approx(1)
    assert (fw.Walk(mesh).spectrum(3).eigenvalues == 0).sum() == 2


@pytest.mark.parametrize("dim", [1, 2, 3])
def test_an_empty_domain_is_refused(dim):
    with pytest.raises(fw.InputError, match="empty"):
        (Domain.ball([0] * dim, 1) - Domain.ball([0] * dim, 2)).mesh(0.5)


@pytest.mark.parametrize("dim", [2, 3])
def test_parts_that_touch_at_a_corner_exchange_nothing(dim):
    mesh = (Domain.box([0] * dim, [1] * dim) | Domain.box([1] * dim, [2] * dim)).mesh(0.3)
    assert fw.Walk(mesh).transition([0.9] * dim, 100).probability([1.1] * dim) == 0


def test_holes_parts_and_the_island_in_a_hole_are_kept():
    ring = shapely.box(0, 0, 5, 5) - shapely.box(1, 1, 4, 4)
    mesh = Domain.polygon(
        shapely.MultiPolygon([ring, shapely.box(2, 2, 3, 3), shapely.box(6, 0, 7, 1)])
    ).mesh(0.4)
    assert (mesh.measure, holes_and_pieces(mesh)) == (pytest.approx(18), (1, 3))


def test_vertices_and_the_geo_interface_make_the_same_polygon():
    class Feature:
        @property
        def __geo_interface__(self):
            return {"type": "Polygon", "coordinates": [[(0, 0), (2, 0), (0, 1), (0, 0)]]}

    for shape in (
        Feature(),
        [(0, 0), (0, 1), (2, 0)],
        np.array([(0, 0), (2, 0), (2, 0), (0, 1), (0, 0)]),
    ):
        assert Domain.polygon(shape).mesh(0.3).measure == pytest.approx(1)


def test_a_ring_that_crosses_itself_is_refused_with_the_place():
    with pytest.raises(fw.InputError, match=r"self-intersection at \(1 1\)"):
        Domain.polygon([(0, 0), (2, 2), (2, 0), (0, 2)])


@pytest.mark.parametrize("hole", [shapely.box(5, 5, 6, 6), shapely.box(3, 1, 5, 2)])
def test_a_hole_that_is_not_inside_is_refused(hole):
    with pytest.raises(fw.InputError, match="not a valid polygon"):
        Domain.polygon(shapely.Polygon(shapely.box(0, 0, 4, 4).exterior, [hole.exterior]))


def test_a_spike_is_repaired_with_a_warning():
    with pytest.warns(fw.FemwalkWarning, match="repaired"):
        domain = Domain.polygon([(0, 0), (1, 0), (2, 0), (1, 0), (1, 1), (0, 1)])
    assert domain.mesh(0.3).measure == pytest.approx(1)


@pytest.mark.parametrize("dim", [1, 2, 3])
def test_a_domain_round_points_holds_them_with_a_margin(dim):
    points = np.random.default_rng(0).normal(size=(300, dim))
    mesh = Domain.around(points).mesh(0.6)
    ones = fw.Field(mesh, np.ones(len(mesh.points)))
    assert np.isfinite(ones(points + 0.2)).all()
    assert np.isnan(ones(points.max(axis=0) + 1))


def test_a_far_outlier_does_not_stretch_the_domain():
    points = np.r_[np.random.default_rng(0).random((200, 2)), [[500, 0]]]
    with pytest.warns(fw.FemwalkWarning, match=r"\(500, 0\)"):
        assert Domain.around(points).bounds.max() < 1.2


def test_points_on_a_line_get_a_domain():
    assert Domain.around([[0, 0], [1, 0]], margin=0.5).mesh(0.05).measure == pytest.approx(
        1 + np.pi / 4, rel=2e-3
    )


def test_a_box_keeps_the_names_of_the_walls_that_are_left():
    mesh = (Domain.box([0, 0], [2, 2]) - Domain.box([1, 1], [3, 3])).mesh(0.3)
    lengths = {
        name: np.linalg.norm(np.diff(mesh.points[facets], axis=1), axis=2).sum()
        for name, facets in mesh.boundaries.items()
    }
    assert lengths == pytest.approx({"xmin": 2, "ymin": 2, "xmax": 1, "ymax": 1})


@pytest.mark.parametrize("dim", [1, 2, 3])
def test_cells_follow_the_borders_to_conform_to(dim):
    inner = [
        Domain.box([0.23] * dim, [0.61] * dim),
        Domain.box([0.5] + [0] * (dim - 1), [1.7] * dim),
    ]
    mesh = Domain.box([0] * dim, [1] * dim).mesh(0.2, conform=inner)
    assert mesh.measure == pytest.approx(1)
    for domain, measure in zip(inner, [0.38**dim, 0.5], strict=True):
        share = fw.Region(domain).on(mesh)
        assert set(share.values.round(9)) == {0, 1}
        assert share.integral() == pytest.approx(measure, rel=1e-7)
    assert fw.Walk(mesh).spectrum(2).eigenvalues[1] == pytest.approx(np.pi**2, rel=0.06)


@pytest.mark.parametrize(("dim", "fine"), [(1, 0.002), (2, 0.01), (3, 0.04)])
def test_edges_follow_a_size_function_that_is_called_inside_only(dim, fine):
    def size(x):
        assert (np.linalg.norm(x, axis=1) < 1.001).all()
        return fine * (1 + 5 * np.linalg.norm(x - 0.3, axis=1))

    lengths, middles = edge_lengths(Domain.ball([0] * dim, 1).mesh(size))
    ratios, near = lengths / size(middles), np.linalg.norm(middles - 0.3, axis=1) < 0.3
    for part in (near, ~near):
        assert np.median(ratios[part]) == pytest.approx(1.3 if dim == 3 else 1, rel=0.12)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Domain.box([0, 1], [1, 1]), "lo below hi"),
        (lambda: Domain.box([0] * 4, [1] * 4), "1, 2 or 3"),
        (lambda: Domain.ball([0, 0], -1), "radius"),
        (lambda: Domain.polygon([(0, 0), (1, 1), (2, 2)]), "no area"),
        (lambda: Domain.polygon(shapely.Point(0, 0)), "only Point"),
        (lambda: Domain.ball([0], 1) | Domain.ball([0, 0], 1), "1D"),
        (lambda: Domain.ball([0, 0], 1).mesh(0), "size"),
        (lambda: Domain.ball([0, 0], 1).mesh(1e-5), "36,300,000,000 nodes"),
        (lambda: Domain.ball([0, 0], 1).mesh(lambda x: 1e-5), "nodes"),
        (lambda: Domain.ball([0, 0], 1).mesh(lambda x: x[:, 0]), "positive"),
        (lambda: Domain.ball([0, 0], 1).mesh(lambda x: x[0]), "one value for each row"),
    ],
)
def test_bad_shapes_and_sizes_are_named(make, message):
    with pytest.raises(fw.InputError, match=message):
        make()


@pytest.mark.parametrize("conform", [(), Domain.ball([0.8, 0.5], 0.1)])
def test_tiles_that_miss_each_other_by_rounding_are_one_piece(conform):
    corners = np.arange(10) * 0.1
    tiles = Domain.polygon([shapely.box(x, y, x + 0.1, y + 0.1) for x in corners for y in corners])
    halves = Domain.box([0, 0], [0.3, 1]) | Domain.box([0.1 + 0.2, 0], [1, 1])
    hairline = Domain.box([0, 0], [0.3, 1]) | Domain.box([0.3 + 4e-10, 0], [1, 1])
    for domain in (tiles, halves):
        mesh = domain.mesh(0.1, conform=conform)
        assert (mesh.measure, holes_and_pieces(mesh)) == (pytest.approx(1), (0, 1))
    assert hairline.mesh(0.1, conform=conform).measure == pytest.approx(1)
