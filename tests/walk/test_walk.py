import re

import numpy as np
import pytest
from reference import grid, reflected_gaussian, worst
from scipy.optimize import brentq

import femwalk as fw

EXPONENTS = {
    "yeang-szummer": lambda d: (2 / d, 0),
    "lattice": lambda d: (1, 1 - 2 / d),
    "diffusion-map": lambda d: (2, 2),
    "fick": lambda d: (0, -2 / d),
}


def bump(x):
    return 1 + 199 * np.exp(-(((x - 0.3) / 0.25) ** 2).sum(axis=1))


@pytest.mark.parametrize("model", EXPONENTS)
@pytest.mark.parametrize("dim", [1, 2, 3])
def test_each_model_has_the_rate_of_two_layers(model, dim):
    """Across a jump at x = 1/2 from ρ = 1 to 3, e₁ tan(k₁/2) + e₂ tan(k₂/2) = 0."""
    a, b = EXPONENTS[model](dim)
    points, cells = grid(dim, [200, 40, 16][dim - 1])
    points[:, 1:] *= 0.1
    walk = fw.Walk(
        fw.Mesh(points, cells), lambda x: np.where(x[:, 0] < 0.5, 1, 3), model=model, rate=0.7
    )
    slower, effusivity = 3 ** ((a - b) / 2), 3 ** ((a + b) / 2)

    def mismatch(k):
        near, far = k / 2, slower * k / 2
        return np.sin(near) * np.cos(far) + effusivity * np.sin(far) * np.cos(near)

    root = brentq(mismatch, 0.1, 2.7 * np.pi / (1 + slower))
    assert walk.spectrum(2).eigenvalues[1] == pytest.approx(0.7 * root**2, rel=0.01)


def test_the_three_fields_settle_on_their_powers_of_the_density(square):
    result = fw.Walk(square, lambda x: 1 + x[:, 0], model="diffusion-map").transition(
        [0.2, 0.2], 50
    )
    x = np.array([[0.25, 0.5], [0.75, 0.5]])
    np.testing.assert_allclose(result.phi(x), 3 / 7, rtol=1e-6)
    np.testing.assert_allclose(result.probability(x), (1 + x[:, 0]) ** 2 * 3 / 7, rtol=5e-3)
    np.testing.assert_allclose(result.psi(x), (1 + x[:, 0]) / 1.5, rtol=5e-3)


def test_axes_follow_the_arguments_and_times_keep_their_order(square):
    walk, nodes = fw.Walk(square), len(square.points)
    one = walk.transition([0.1, 0.2], 0.1)
    assert (one.phi.values.shape, one.mass.shape, one.times, one.psi.axes) == (
        (nodes,),
        (),
        0.1,
        (),
    )
    assert walk.transition([[0.1, 0.2]], 0.1).psi.axes == ("source",)
    times = [5.0, 0.01, 0.1, 0.01]
    many = walk.transition([[0.1, 0.2], [0.6, 0.5]], times)
    assert (many.probability.axes, many.mass.shape) == (("source", "time"), (2, 4))
    for field, t in zip(many.phi[1], times, strict=True):
        assert (
            worst(field.values, reflected_gaussian(square.points, np.array([0.6, 0.5]), t)) < 0.02
        )


def test_a_density_can_be_the_source(square):
    result = fw.Walk(square).transition(lambda x: 5 + 5 * np.cos(np.pi * x[:, 0]), 0.05)
    expected = 1 + np.exp(-0.05 * np.pi**2) * np.cos(np.pi * square.points[:, 0])
    assert worst(result.probability.values, expected) < 2e-3
    assert result.sources is None


def test_a_walk_goes_on_from_where_another_ended(square):
    walk = fw.Walk(square)
    halfway = walk.transition([0.3, 0.4], 0.01).probability
    expected = reflected_gaussian(square.points, np.array([0.3, 0.4]), 0.03)
    assert worst(walk.transition(halfway, 0.02).phi.values, expected) < 0.01


def test_the_default_times_run_from_resolved_to_nearly_mixed(plate):
    result = fw.Walk(plate, bump).transition([0.5, 0.5])
    assert (np.diff(result.times) > 0).all()
    first, last = result.phi.values[[0, -1]]
    assert np.median(first) < 0.2 * first.max()
    assert 0.5 < last.min() / last.max() < 0.99


@pytest.mark.parametrize(("rows", "columns"), [(3, 40), (40, 3)])
def test_the_kernel_matches_the_method_of_images(square, rows, columns):
    x, y = np.split(np.random.default_rng(0).random((rows + columns, 2)), [rows])
    expected = np.array([reflected_gaussian(y, source, 0.05) for source in x])
    assert worst(fw.Walk(square).kernel(x, y, t=0.05), expected) < 0.01


def test_the_kernel_is_the_same_from_either_end_and_semidefinite(plate):
    x = np.random.default_rng(1).uniform(0, 0.9, (70, 2))
    walk = fw.Walk(plate, bump, boundary="absorbing")
    forth = walk.transition(x, 2.0).phi(x)  # each row is solved for by itself
    assert worst(forth, forth.T) < 1e-5 and worst(walk.kernel(x, t=2.0), forth) < 1e-5
    assert np.linalg.eigvalsh(forth).min() > -1e-5 * forth.max()


def test_the_size_that_a_resolution_warning_names_is_enough():
    disk = fw.Domain.ball([0, 0], 1)
    with pytest.warns(fw.ResolutionWarning) as caught:
        result = fw.Walk(disk.mesh(0.2), 4.0).transition([0.1, 0], 0.02)
    assert caught[0].filename == __file__
    size = float(re.search(r"mesh size of ([\d.]+)", result.warnings[0])[1])
    peak = fw.Walk(disk.mesh(size), 4.0).transition([0.1, 0], 0.02).probability([0.1, 0])
    assert peak == pytest.approx(1 / (4 * np.pi * 0.005), rel=0.1)


def test_a_source_outside_is_told_how_far(plate):
    with pytest.raises(fw.InputError, match=r"\(1.25, 0\) is outside the domain, 0.25 from"):
        fw.Walk(plate).transition([1.25, 0], 1.0)
    with pytest.raises(
        fw.InputError, match=r"Y's point \(-0.4, -0.3\) is outside the domain \(row 1"
    ):
        fw.Walk(plate).kernel([[0, 0]], [[0, 0], [-0.4, -0.3]], t=1.0)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"t": 0}, "positive"),
        ({"t": [1, np.nan]}, "positive"),
        ({"t": []}, "list of times"),
        ({"t": "soon"}, "real numbers"),
        ({"tol": 0}, "tol"),
        ({"solver": "rk4"}, "backward-euler"),
        ({"solver": "bdf2"}, "needs time_steps"),
        ({"time_steps": 5}, "goes with"),
        ({"source": [0.5]}, "2 coordinates"),
        ({"source": [0.5, np.nan]}, "finite"),
        ({"source": np.empty((0, 2))}, "no source"),
        ({"source": lambda x: 0.0}, "zero"),
    ],
)
def test_bad_arguments_to_transition_are_named(square, arguments, message):
    with pytest.raises(fw.InputError, match=message):
        fw.Walk(square).transition(**{"source": [0.5, 0.5], "t": 1.0} | arguments)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"where": "lake.geojson"}, "Domain.read"),
        ({"model": "heat"}, "yeang-szummer"),
        ({"rate": -1}, "rate"),
        ({"floor": "low"}, "floor"),
        ({"boundary": "open"}, "absorbing"),
        ({"density": 1e200, "model": "diffusion-map"}, "floating point"),
        ({"metric": lambda x: np.tile([[1, 2], [2, 1]], (len(x), 1, 1))}, "positive definite"),
    ],
)
def test_bad_arguments_to_walk_are_named(square, arguments, message):
    with pytest.raises(fw.InputError, match=message):
        fw.Walk(**{"where": square} | arguments)


def test_the_makers_give_a_subclass_without_calling_its_own_constructor(square):
    class Named(fw.Walk):
        def __init__(self, name, where):
            super().__init__(where)

    for walk in (Named.from_diffusivity(square, 2), Named.from_coefficients(square, capacity=0.5)):
        assert type(walk) is Named
        assert walk.spectrum(2).eigenvalues[1] == pytest.approx(2 * np.pi**2, rel=1e-2)
