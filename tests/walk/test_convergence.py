import numpy as np
import pytest
from reference import reflected_gaussian

import femwalk as fw


def order(meshes, errors):
    sizes = [len(mesh.cells) ** (-1 / mesh.dim) for mesh in meshes]
    return np.polyfit(np.log(sizes), np.log(errors), 1)[0]


@pytest.mark.parametrize(
    ("dim", "sizes"),
    [(1, [0.04, 0.02, 0.01]), (2, [0.08, 0.04, 0.02]), (3, [0.16, 0.08, 0.05])],
)
def test_the_heat_kernel_of_a_box_converges_at_order_two(dim, sizes):
    meshes = [fw.Domain.box([0] * dim, [1] * dim).mesh(size) for size in sizes]
    sources, t = np.random.default_rng(0).uniform(0.1, 0.9, ([200, 16, 4][dim - 1], dim)), 0.12
    errors = []
    for mesh in meshes:
        exact = [reflected_gaussian(mesh.points, source, t) for source in sources]
        got = fw.Walk(mesh).transition(sources, t, tol=1e-8).phi.values
        errors.append(np.sqrt(fw.Field(mesh, (got - exact) ** 2).integral().mean()))
    assert order(meshes, errors) == pytest.approx(2, abs=0.25)


def test_a_varying_density_converges_at_order_two():
    """With w = κ = exp(2x) on [0, 1], the rates are 1 + (nπ)²."""
    meshes = [fw.Domain.box([0, 0], [1, 0.3]).mesh(size) for size in (0.06, 0.03, 0.015)]
    walks = [fw.Walk(mesh, lambda x: np.exp(x[:, 0]), model="diffusion-map") for mesh in meshes]
    errors = [abs(walk.spectrum(3).eigenvalues[2] - 1 - 4 * np.pi**2) for walk in walks]
    assert order(meshes, errors) == pytest.approx(2, abs=0.25)


def test_a_curved_wall_converges_at_order_two():
    meshes = [fw.Domain.ball([0, 0], 1).mesh(size) for size in (0.12, 0.06, 0.03)]
    errors = [abs(fw.Walk(mesh).spectrum(6).eigenvalues[5] - 3.83170597**2) for mesh in meshes]
    assert order(meshes, errors) == pytest.approx(2, abs=0.25)
