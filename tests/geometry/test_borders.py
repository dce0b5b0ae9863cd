import numpy as np
import pytest
import shapely
from reference import holes_and_pieces

import femwalk as fw


def coast(seed, radius=1.0, center=(0, 0), vertices=3000):
    """A ragged closed line with detail at every scale."""
    random = np.random.default_rng(seed)
    waves = np.arange(1, vertices // 2)
    spectrum = np.r_[0, np.exp(2j * np.pi * random.random(len(waves))) * waves**-1.2]
    ripple = np.fft.irfft(spectrum, vertices)
    radii = radius * (1 + 0.15 * ripple / ripple.std())
    angles = 2 * np.pi * np.arange(vertices) / vertices
    return shapely.Polygon(center + radii[:, None] * np.c_[np.cos(angles), np.sin(angles)])


def test_a_detailed_coast_costs_few_nodes_and_keeps_its_area():
    shape = coast(0)
    mesh = fw.Domain.polygon(shape).mesh(0.08)
    assert len(mesh.points) < 1500
    assert mesh.measure == pytest.approx(shape.area, rel=5e-3)


@pytest.mark.parametrize("seed", range(3))
def test_no_channel_closes_no_isthmus_opens_and_no_island_goes(seed):
    outer = coast(seed)
    land = outer.buffer(-0.004) & shapely.box(0, -2, 2, 2)  # leaves a ragged channel
    islands = [coast(seed + i, 0.003, (-0.3, 0.01 * i), 40) for i in range(5)]
    isthmus = shapely.box(-2, -0.2, -0.4, -0.1995)
    shape = outer - land - isthmus - shapely.union_all(islands)
    parts = shapely.get_parts(shape)
    mesh = fw.Domain.polygon(shape).mesh(0.15)
    assert holes_and_pieces(mesh) == (shapely.get_num_interior_rings(parts).sum(), len(parts))
    assert mesh.measure == pytest.approx(shape.area, rel=0.02)


@pytest.mark.parametrize("seed", range(3))
def test_ragged_regions_that_cross_each_other_and_the_wall_are_followed(seed):
    outer, inner = coast(seed), [coast(seed + 10, 0.6, (0.5, 0)), coast(seed + 20, 0.5, (0, 0.2))]
    inner.append(outer & shapely.box(-2, -2, -0.1, 0.3))  # shares a stretch of the wall
    regions = list(map(fw.Domain.polygon, inner))
    mesh = fw.Domain.polygon(outer).mesh(0.06, conform=regions)
    assert holes_and_pieces(mesh) == (0, 1)
    assert mesh.measure == pytest.approx(outer.area, rel=3e-3)


def test_a_users_corners_are_nodes():
    angles = np.linspace(0, 2 * np.pi, 90, endpoint=False)
    vertices = np.c_[np.cos(angles), np.sin(angles)]
    mesh = fw.Domain.polygon(vertices).mesh(0.1)
    assert mesh.measure == pytest.approx(45 * np.sin(angles[1]), rel=1e-12)
