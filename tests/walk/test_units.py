"""A problem in metres, then in millimetres, in kilometres and far from the origin."""

from functools import cache

import numpy as np
import pytest
from reference import worst

import femwalk as fw


@cache
def solved(dim, scale, shift):
    def place(points):
        return np.array(points)[..., :dim] * scale + shift

    domain = fw.Domain.box(place([0, 0, 0]), place([10.3, 7.1, 4.9]))
    if dim > 1:
        domain -= fw.Domain.ball(place([7.3, 3.2, 2.1]), 1.3 * scale)
    dense = fw.Domain.ball(place([2.9, 3.7, 2.5]), 1.7 * scale)
    random = np.random.default_rng(0)
    samples = place(random.normal([4, 3.5, 2.5], 0.6, (60, 3)))
    mesh = domain.mesh([0.05, 0.5, 1.2][dim - 1] * scale, conform=dense)
    walk = fw.Walk(
        mesh,
        fw.Samples(samples, adaptive=dim < 3) + (0.5 + fw.Region(dense, 20)) / scale**dim,
        boundary={"xmin": "absorbing", "xmax": fw.Robin(0.4 / scale)},
    )
    result = walk.transition(place([5.1, 4.2, 2.2]), 200.0 if dim == 1 else 12.0)
    probes = place(random.uniform([0, 0, 0], [5.8, 7.1, 4.9], (200, 3)))
    return {
        "probability": result.probability(probes) * scale**dim,
        "mass": result.mass,
        "rates": walk.spectrum(4).eigenvalues,
        "bandwidth": walk.settings["bandwidth"] / scale,
        "nodes": len(mesh.points),
    }


@pytest.mark.filterwarnings("ignore::femwalk.ResolutionWarning")
@pytest.mark.parametrize("dim", [1, 2, 3])
@pytest.mark.parametrize(("scale", "shift"), [(1e3, 0), (1e-3, 0), (1, 5e6)])
def test_the_answer_does_not_depend_on_unit_or_origin(dim, scale, shift):
    expected = solved(dim, 1, 0)
    for name, got in solved(dim, scale, shift).items():
        assert worst(got, expected[name]) < 1e-5, name


def test_a_tiny_domain_far_from_the_origin_meshes():
    mesh = fw.Domain.ball([5e6, 5e6], 0.01).mesh(0.0005)
    assert fw.Walk(mesh).spectrum(2).eigenvalues[1] == pytest.approx(184.118**2, rel=2e-3)
