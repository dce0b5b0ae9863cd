import numpy as np
import pytest
from scipy.optimize import brentq

import femwalk as fw


def slowest(mesh, boundary, **options):
    return fw.Walk(mesh, boundary=boundary, **options).spectrum(1).eigenvalues[0]


@pytest.mark.parametrize(("dim", "size"), [(1, 0.005), (2, 0.04), (3, 0.07)])
def test_named_walls_give_the_rates_of_a_slab(dim, size):
    mesh = fw.Domain.box([0] * dim, [1] + [0.3] * (dim - 1)).mesh(size)
    leaky = brentq(lambda k: 0.5 * k * np.tan(k) - 2, 0.1, 1.5)
    mixed = brentq(lambda k: 0.5 * k / np.tan(k) + 2, 1.6, 3.1)
    for boundary, wavenumber in [
        ({"xmin": "absorbing"}, np.pi / 2),
        ({"xmin": "absorbing", "xmax": "absorbing"}, np.pi),
        ({"xmax": fw.Robin(2)}, leaky),
        ({"xmin": "absorbing", "xmax": fw.Robin(2, outside=7)}, mixed),
        ({"xmax": fw.Robin(0)}, 0),
    ]:
        assert slowest(mesh, boundary, rate=0.5) == pytest.approx(0.5 * wavenumber**2, rel=0.01)


def test_a_named_wall_is_an_exception_to_every_wall():
    mesh = fw.Domain.box([0, 0], [1, 1]).mesh(0.04)
    got = slowest(mesh, {"ymax": "reflecting", "boundary": "absorbing"})
    assert got == pytest.approx(1.25 * np.pi**2, rel=3e-3)


def test_a_leaky_wall_is_measured_under_the_metric():
    mesh = fw.Domain.box([0, 0], [1, 1]).mesh(0.04)
    root = brentq(lambda k: k * np.tan(2 * k) - 2, 0.1, 0.78)
    got = slowest(mesh, {"xmax": fw.Robin(2)}, metric=np.diag([4, 9]))
    assert got == pytest.approx(root**2, rel=1e-3)


def test_a_ball_absorbs_at_the_rate_pi_squared():
    mesh = fw.Domain.ball([0, 0, 0], 1).mesh(0.08)
    assert slowest(mesh, "absorbing") == pytest.approx(np.pi**2, rel=0.01)


def test_new_walls_are_chosen_by_a_test_or_a_domain(square):
    mesh = square.with_boundaries(
        west=lambda x: x[:, 0] == 0, east=fw.Domain.box([0.999, 0], [2, 1])
    )
    assert slowest(mesh, {"west": "absorbing", "east": "absorbing"}) == pytest.approx(
        np.pi**2, rel=2e-3
    )
    assert not square.boundaries
    with pytest.raises(fw.InputError, match="'north' is empty"):
        square.with_boundaries(north=lambda x: x[:, 1] > 1)


def test_an_unknown_wall_lists_the_known_ones(plate):
    with pytest.raises(fw.InputError, match=r"'left'.*xmin, xmax, ymin, ymax"):
        fw.Walk(plate, boundary={"left": "absorbing"})
