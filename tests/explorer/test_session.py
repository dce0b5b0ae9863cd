from dataclasses import replace

import numpy as np
import pytest
import pyvista as pv
from reference import grid

import femwalk as fw
from femwalk.explorer.session import Session


def test_clicks_at_one_time_share_one_factor(square, monkeypatch):
    session = Session(fw.Walk(square))
    session.scene(session.start)
    monkeypatch.setattr("femwalk.numerics.linear.system.Factor", None)
    for x in (-0.3, 0.1, 0.4):
        session.pick(np.array([[x, 0, 1], [x, 0, -1.0]]), session.start)
        np.testing.assert_allclose(session.scene(session.start).panels[0].sources, [[0.5 + x, 0.5]])


def test_a_click_on_a_sphere_takes_the_near_side_and_one_on_a_line_its_place():
    sphere = pv.Icosphere(nsub=3)
    session = Session(fw.Walk(fw.Mesh(sphere.points, sphere.regular_faces)))
    session.pick(np.array([[0.3, 0, -2], [0.3, 0, 2]]), session.start)  # placed, at half the size
    np.testing.assert_allclose(session.source, [0.6, 0, -0.8], atol=0.01)
    with pytest.raises(fw.InputError, match="Click on the shape"):
        session.pick(np.array([[0.6, 0, -2], [0.6, 0, 2]]), session.start)
    session = Session(fw.Walk(fw.Mesh(*grid(1, 50))))
    session.pick(np.array([[0.2, 0.4, 1], [0.2, 0.4, -1]]), session.start)
    assert session.source == pytest.approx([0.7])


def test_another_model_keeps_the_density_and_the_walls(square):
    def walk(model):
        return fw.Walk(square, lambda x: 1 + 9 * (x[:, 0] > 0.5), model=model, boundary="absorbing")

    session = Session(walk("lattice"), np.array([0.4, 0.5]))
    found = session.result(replace(session.start, model="fick"), 1e-8)
    expected = walk("fick").transition([0.4, 0.5], found.times)
    assert found.mass == pytest.approx(expected.mass, rel=0.03) and found.mass < 0.99
    assert Session(fw.Walk.from_diffusivity(square, 2.0)).models == ["yeang-szummer"]
