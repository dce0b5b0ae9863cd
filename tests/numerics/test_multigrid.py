import numpy as np
import pytest
from reference import grid

import femwalk as fw
from femwalk.front import unwrap
from femwalk.numerics.linear.multigrid import Multigrid


def slab(jump, order, walls):
    """A cube whose middle third conducts less."""
    mesh = fw.Mesh(*grid(3, 12 // order))
    mesh = mesh.with_boundaries(hot=lambda x: x[:, 0] < 1e-9, cold=lambda x: x[:, 0] > 1 - 1e-9)
    mesh = mesh.with_regions(
        slab=lambda x: abs(x[:, 0] - 0.5) < 1 / 6, rest=lambda x: abs(x[:, 0] - 0.5) > 1 / 6
    )
    return fw.Walk.from_coefficients(
        mesh, conductivity={"slab": 1, "rest": jump}, boundary=walls, order=order
    )


@pytest.fixture
def no_factor(monkeypatch):
    """From its call on, a factor would crowd the memory. It lists the solvers that are made."""

    def start():
        made = []
        monkeypatch.setattr("femwalk.numerics.linear.system.CROWDING", 0)
        monkeypatch.setattr("femwalk.numerics.linear.multigrid.COARSEST", 50)
        monkeypatch.setattr(
            "femwalk.numerics.linear.multigrid.Multigrid",
            lambda *a: made.append(1) or Multigrid(*a),
        )
        return made

    return start


@pytest.mark.parametrize(("jump", "order"), [(1e3, 1), (1e7, 1), (1e3, 2)])
def test_a_steady_state_meets_tol_across_a_jump(jump, order, no_factor):
    made, walk = no_factor(), slab(jump, order, {"hot": fw.Fixed(1), "cold": fw.Fixed(0)})
    levels = 1 - np.cumsum([0, 1, jump, 1]) / (jump + 2)
    exact = np.interp(walk.mesh.points[:, 0], np.arange(4) / 3, levels)
    np.testing.assert_allclose(walk.evolve(0, np.inf, tol=1e-9).values, exact, rtol=0, atol=1e-9)
    assert made


@pytest.mark.parametrize("walls", ["reflecting", {"hot": "absorbing"}])
def test_transitions_and_hitting_times_are_those_of_a_factor(walls, no_factor):
    def answers():
        walk = slab(1e4, 1, walls)
        phi = walk.transition([0.45, 0.5, 0.4], [0.04, 0.3], solver="chebyshev").phi.values
        return np.vstack([phi, walk.hitting_time("cold").values])

    exact, made = answers(), no_factor()
    assert (np.abs(answers() - exact).max(axis=1) < 2e-6 * exact.max(axis=1)).all() and made


def test_modes_that_outgrow_the_cache_are_not_kept(square, monkeypatch):
    monkeypatch.setattr("femwalk.numerics.linear.system.CACHE_BYTES", 8 * 5 * len(square.points))
    chain = unwrap(fw.Walk(square))
    assert [(len(chain.modes(count)[0]), chain.known_modes) for count in (4, 9)] == [(4, 4), (9, 4)]
