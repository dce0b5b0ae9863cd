from dataclasses import asdict

import numpy as np
import pytest
import pyvista as pv
from reference import grid

import femwalk as fw
from femwalk.explorer.session import Session
from femwalk.explorer.state import State
from femwalk.explorer.walks import Walks


def session_of(walk, source=None):
    return Session("", Walks(walk, source, None))


def after(session, state, **changes):
    asked = {"state": asdict(state), "changes": changes, "traced": False, "held": []}
    page = session.shown(asked)
    return State.of(page["state"]), page["notes"]


def test_clicks_at_one_time_share_their_factors(square, monkeypatch):
    session = session_of(fw.Walk(square))
    state, _ = after(session, session.start())
    monkeypatch.setattr("femwalk.numerics.linear.system.Factor", None)
    for x in (-0.3, 0.1, 0.4):
        state, notes = after(session, state, ray=[[x, 0, 1], [x, 0, -1]])
        assert state.source == pytest.approx((0.5 + x, 0.5)) and not notes


def test_a_click_on_a_sphere_takes_the_near_side_and_one_on_a_line_its_place():
    sphere = pv.Icosphere(nsub=3)
    session = session_of(fw.Walk(fw.Mesh(sphere.points, sphere.regular_faces)))
    state, _ = after(session, session.start(), ray=[[0.3, 0, -2], [0.3, 0, 2]])  # at half the size
    np.testing.assert_allclose(state.source, [0.6, 0, -0.8], atol=0.01)
    missed, notes = after(session, state, ray=[[0.6, 0, -2], [0.6, 0, 2]], field="phi")
    assert (missed.source, missed.field) == (state.source, "phi") and "on the shape" in notes[0]
    session = session_of(fw.Walk(fw.Mesh(*grid(1, 50))))
    state, _ = after(session, session.start(), ray=[[0.2, 0.4, 1], [0.2, 0.4, -1]])
    assert state.source == pytest.approx([0.7])


def test_another_model_keeps_the_density_and_the_walls(square):
    def walk(model):
        return fw.Walk(square, lambda x: 1 + 9 * (x[:, 0] > 0.5), model=model, boundary="absorbing")

    found, _ = Walks(walk("lattice"), None, None).result("fick", (0.4, 0.5), 0.1, 1e-8)
    expected = walk("fick").transition([0.4, 0.5], 0.1)
    assert found.mass == pytest.approx(expected.mass, rel=0.03) and found.mass < 0.99
    assert Walks(fw.Walk.from_diffusivity(square, 2.0), None, None).models == ["yeang-szummer"]
