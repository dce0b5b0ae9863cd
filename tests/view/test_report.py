import numpy as np
import pytest
import pyvista as pv
from playwright.sync_api import expect
from reference import grid
from seeing import eventually, hot, hot_spots, markers, pixels

import femwalk as fw
from femwalk.cli.main import main

MARKUP = '</script><img src=x onerror="document.title=1">$kind{{1+1}}'


def open_offline(page, folder):
    """Open the report where nothing else of the result is, and note all that it asks for."""
    alone = folder.with_suffix(".html")
    alone.write_bytes((folder / "report.html").read_bytes())
    asked = []
    page.context.set_offline(True)
    page.on("request", lambda request: asked.append(request.url))
    page.goto(alone.as_uri())
    return asked


def test_the_scene_steps_through_time_and_turns_with_no_network(page, tmp_path, small):
    sphere = pv.Icosphere(nsub=4)
    walk = fw.Walk(fw.Mesh(sphere.points, sphere.regular_faces))
    walk.transition([0, -0.6, 0.8], [0.1, 0.02]).save(tmp_path / "out")
    asked, canvas = open_offline(page, tmp_path / "out"), page.locator(".canvas")

    def spot():
        picture = canvas.screenshot()
        assert len(hot_spots(picture)) == 1
        np.testing.assert_allclose(hot_spots(picture), markers(picture), atol=12)
        return hot_spots(picture)[0], hot(picture).sum()

    place, early = eventually(spot)
    expect(page.locator("#caption")).to_have_text("t = 0.02")
    page.locator("#step").fill("1")
    expect(page.locator("#caption")).to_have_text("t = 0.1")

    def grown():
        assert spot()[1] > 3 * early

    eventually(grown)
    page.locator("#step").fill("0")

    def turned():  # a busy page misses a part of a drag
        page.mouse.move(400, 300)
        page.mouse.down()
        page.mouse.move(450, 300, steps=5)
        page.mouse.up()
        assert spot()[0][0] > place[0] + 30

    eventually(turned)
    assert len([url for url in asked if not url.startswith("data:")]) == 1


@pytest.mark.parametrize("extra", [True, False])
def test_names_stay_text_and_without_the_extra_there_are_frames(page, tmp_path, monkeypatch, extra):
    monkeypatch.setattr("femwalk.view.report.FRAME_DPI", 70)
    if not extra:
        monkeypatch.setattr("femwalk.view.web.find_spec", lambda _: None)
    mesh = fw.Mesh(*grid(2, 20), unit=MARKUP).with_boundaries(**{MARKUP: lambda x: x[:, 0] == 0})
    walk = fw.Walk(mesh, boundary={MARKUP: "absorbing"}, time_unit=MARKUP)
    with pytest.warns(fw.ResolutionWarning):
        walk.transition([[0.3, 0.5], [0.7, 0.5]], [0.003, 0.02][: 1 + extra]).save(tmp_path / "out")
    open_offline(page, tmp_path / "out")
    expect(page.locator("#caption")).to_contain_text(f"t = 0.003 {MARKUP}")
    expect(page.locator("#settings")).to_contain_text(f"{MARKUP}absorbing")
    expect(page.locator("#warnings")).to_contain_text(f"{MARKUP} wide")
    assert page.title() == "femwalk: transition" and not page.locator("img[src=x]").count()
    assert page.locator("#scene canvas").count() == extra

    def place():
        found = hot_spots(page.locator("#scene").screenshot(), 7 if extra else 5)
        assert len(found) == 1
        return found[0, 0]

    first = eventually(place)
    page.select_option("#series", index=1)

    def moved():
        assert place() > first + 60

    eventually(moved)


def test_the_survival_curve_is_that_of_a_rod_with_absorbing_ends(page, tmp_path):
    walk = fw.Walk(fw.Mesh(*grid(1, 200)), boundary="absorbing")
    walk.transition([0.5], 0.2).save(tmp_path / "out")
    open_offline(page, tmp_path / "out")
    red, _, blue = pixels(page.locator("#chart img").screenshot())
    rows, columns = np.nonzero(blue > red + 0.3)
    start, half, end = (
        rows[np.abs(columns - np.interp(share, [0, 1], [columns.min(), columns.max()])) < 2].mean()
        for share in (0, 0.5, 1)
    )
    lost = 1 - 4 / np.pi * np.exp(-(np.pi**2) * np.array([0.1, 0.2]))
    assert (half - start) / (end - start) == pytest.approx(lost[0] / lost[1], abs=0.02)


def test_with_the_density_beside_it_the_walk_still_plays(page, tmp_path, small):
    fw.Mesh(*grid(2, 30)).save(mesh := tmp_path / "square.vtu")
    words = "--source 0.3,0.5 --time 0.003,0.02 --field psi,density -o"
    assert main(["walk", str(mesh), *words.split(), str(tmp_path / "out")]) == 0
    open_offline(page, tmp_path / "out")
    expect(page.locator(".key")).to_contain_text("ψ")
    page.click("#play")
    expect(page.locator("#caption")).to_have_text("t = 0.02")
    page.select_option("#series", "density")
    expect(page.locator(".key")).to_contain_text("density")
    expect(page.locator("#play")).to_be_hidden()
