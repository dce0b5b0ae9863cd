import http.client
import json
import re
import socket
import subprocess
import sys
import time

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect
from reference import grid
from seeing import eventually, hot, hot_spots, markers, pixels
from serving import served

import femwalk as fw
from femwalk.cli.main import main
from femwalk.formats.meshes.record import trailer_of

expect.set_options(timeout=30_000)
# On the folder's walk, paths to the first time take minutes, and to the second they are refused.
LONG, ENDLESS = 400, 1e6


def opened(page, port):
    page.goto(f"http://127.0.0.1:{port}/")
    expect(page.locator(".key")).not_to_be_empty()
    return page.locator(".canvas")


def settled(page):
    expect(page.locator(".busy")).to_have_count(0)


def source_of(page):
    return np.array(re.findall(r"-?\d[\d.e+-]*", page.inner_text("#source")), float)


def time_of(page):
    return float(page.inner_text("#caption").split()[2].replace(",", ""))


def click(page, x, y):
    """On the unit square, as it is first shown."""
    box = page.locator(".canvas").bounding_box()
    middle, side = np.array([box["width"], box["height"]]) / 2, min(box["width"], box["height"])
    place = middle + side / 1.06 * np.array([x - 0.5, 0.5 - y])
    page.locator(".canvas").click(position={"x": place[0], "y": place[1]})
    eventually(lambda: np.testing.assert_allclose(source_of(page), [x, y], atol=0.006))
    return place


def saved(page, button, folder):
    with page.expect_download() as download:
        page.click(button)
    download.value.save_as(path := folder / download.value.suggested_filename)
    return path


def hot_under(picture, place):
    np.testing.assert_allclose(markers(picture), [place], atol=5, strict=True)
    np.testing.assert_allclose(hot_spots(picture, 4), [place], atol=5, strict=True)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Of a square that is 2 dense, and in a strip at its bottom 200."""
    walk = fw.Walk(
        fw.Mesh(*grid(2, 50)), lambda x: np.where(x[:, 1] < 0.2, 200, 2), time_unit="<b>d</b>"
    )
    path = tmp_path_factory.mktemp("served") / "out"
    walk.transition([0.5, 0.1], [0.4, LONG, ENDLESS]).save(path, picture=False)
    return path


@pytest.fixture(scope="module")
def plane(folder):
    with served(folder) as (port, _):
        yield port


@pytest.fixture(scope="module")
def port(tmp_path_factory):
    """That of the page of a cube."""
    path = tmp_path_factory.mktemp("served") / "cube.vtu"
    fw.Mesh(*grid(3, 14)).save(path)
    with served(path, "--source", "0.2,0.5,0.2") as (port, _):
        yield port


def test_the_times_follow_the_source_and_files_say_what_they_hold(page, plane, tmp_path):
    canvas = opened(page, plane)
    page.locator("#time").fill("0")
    settled(page)
    slowest, place = time_of(page), click(page, 0.7, 0.7)
    page.locator("#time").fill("0")
    eventually(lambda: hot_under(canvas.screenshot(), place))
    first = time_of(page)
    assert first == pytest.approx(slowest / 100, rel=0.25)  # as the densities are
    expect(page.locator("#caption")).to_have_text(f"t = {first:g} <b>d</b>")

    psi = saved(page, "#values", tmp_path)
    assert fw.Field.read(psi)(source_of(page)) == pytest.approx(2 / (4 * np.pi * first), rel=0.08)
    page.select_option("#model", "diffusion-map")
    expect(page.locator(".warning")).to_contain_text(f"t has changed from {first:g} to ")
    other = saved(page, "#values", tmp_path)
    about = json.loads(trailer_of(other))["notes"]["about"]
    assert (about["model"], about["time"]) == ("diffusion-map", time_of(page))
    np.testing.assert_allclose(about["source"], source_of(page), atol=1e-5)
    assert re.fullmatch(rf"psi_t={first:g}.*_source0\.[67].*_yeang-szummer.vtu", psi.name)
    canvas.click(position={"x": 3, "y": 300})
    expect(page.locator(".warning")).to_contain_text("Click on the shape")


def test_dragging_the_slider_spreads_the_field_which_is_saved_as_it_is(page, plane, tmp_path):
    canvas = opened(page, plane)
    place = click(page, 0.6, 0.6)
    page.locator("#time").fill("0")
    eventually(lambda: hot_under(canvas.screenshot(), place))
    early, slider = hot(canvas.screenshot()).sum(), page.locator("#time").bounding_box()
    level = slider["y"] + slider["height"] / 2
    page.mouse.move(slider["x"] + 10, level)
    page.mouse.down()
    page.mouse.move(slider["x"] + 0.22 * slider["width"], level, steps=3)
    page.mouse.up()

    def spread():
        assert hot(canvas.screenshot()).sum() > 4 * early

    eventually(spread)
    settled(page)
    peak = fw.Field.read(saved(page, "#values", tmp_path))(source_of(page))
    assert peak == pytest.approx(2 / (4 * np.pi * time_of(page)), rel=0.04)


def test_a_saved_picture_has_the_view_on_the_screen(page, plane, tmp_path):
    canvas = opened(page, plane)
    place = click(page, 0.6, 0.6)
    page.locator("#time").fill("0")
    eventually(lambda: hot_under(canvas.screenshot(), place))
    before = hot(canvas.screenshot()).sum()

    def zoomed():
        page.mouse.wheel(0, -200)
        assert hot(canvas.screenshot()).sum() > 1.5 * before

    canvas.hover()
    eventually(zoomed)

    def same():
        screen, picture = canvas.screenshot(), saved(page, "#picture", tmp_path)
        picture = Image.open(picture).crop((0, 0, *hot(screen).shape[::-1]))
        hot_under(picture, markers(screen)[0])
        assert hot(picture).sum() == pytest.approx(hot(screen).sum(), rel=0.05)

    eventually(same)


def test_long_paths_leave_the_page_free_and_end_with_a_newer_request_or_ctrl_c(page, folder):
    with served(folder) as (port, server):
        canvas = opened(page, port)
        assert time_of(page) == LONG
        page.check("#paths")
        expect(page.locator(".busy")).to_have_text("Finding paths…")
        page.select_option("#field", "phi")
        expect(page.locator(".key")).to_contain_text("φ")
        expect(page.locator(".busy")).to_have_text("Finding paths…")
        page.uncheck("#paths")
        settled(page)

        def idle():
            before = sum(server.cpu_times()[:2])
            time.sleep(0.3)
            assert sum(server.cpu_times()[:2]) == before

        eventually(idle)
        page.check("#paths")
        expect(page.locator(".busy")).to_have_text("Finding paths…")
    settled(page)
    expect(page.locator(".warning")).to_contain_text("The server does not answer")
    assert canvas.is_visible()


def test_without_its_paths_the_field_is_still_drawn_and_saved(page, plane, tmp_path):
    opened(page, plane)
    page.locator("#time").fill("100")
    page.check("#paths")
    expect(page.locator(".warning")).to_contain_text("There are no paths: t = 1e+06 would take")
    page.select_option("#field", "phi")
    expect(page.locator(".key")).to_contain_text("φ")
    expect(page.locator(".warning")).to_contain_text("There are no paths")
    field = fw.Field.read(saved(page, "#values", tmp_path))
    assert (field.name, field.times) == ("phi", time_of(page)) == ("phi", ENDLESS)
    expect(page.locator(".warning")).to_contain_text("There are no paths")


def test_each_tab_has_a_state_of_its_own(page, plane):
    opened(page, plane)
    opened(second := page.context.new_page(), plane)
    click(second, 0.3, 0.6)
    page.select_option("#field", "phi")
    expect(page.locator(".key")).to_contain_text("φ")
    assert list(source_of(page)) == [0.5, 0.1] and second.input_value("#field") == "psi"


@pytest.mark.parametrize("width, height", [(390, 700), (900, 330)])
def test_a_small_window_shows_the_map_its_messages_and_the_peak_under_paths(
    page, plane, width, height
):
    page.set_viewport_size({"width": width, "height": height})
    canvas = opened(page, plane)
    assert min(canvas.bounding_box()["width"], canvas.bounding_box()["height"]) > 280
    place = click(page, 0.6, 0.6)
    expect(page.locator(".warning")).to_be_in_viewport(ratio=1)
    page.locator("#time").fill("5")
    eventually(lambda: hot_under(canvas.screenshot(), place))
    bare = canvas.screenshot()
    page.check("#paths")

    def traced():
        picture = canvas.screenshot()
        assert (np.abs(pixels(picture) - pixels(bare)) > 0.1).sum() > 200
        return picture

    assert (hot(eventually(traced)) & hot(bare)).sum() > 0.6 * hot(bare).sum()


def test_in_a_solid_clicks_land_on_the_cut_and_shells_have_no_idle_controls(page, port):
    canvas = opened(page, port)
    page.select_option("#axis", "y")
    page.locator("#offset").fill("30")
    expect(page.locator("#cut")).to_have_text("Cut at y = 0.3")
    canvas.click()
    eventually(lambda: np.testing.assert_equal(source_of(page)[1], 0.3))
    page.locator("#offset").fill("50")  # where no wall draws the hot spot aside
    expect(page.locator("#cut")).to_have_text("Cut at y = 0.5")
    canvas.click()
    eventually(lambda: np.testing.assert_allclose(source_of(page), 0.5, atol=0.01))
    page.locator("#time").fill("0")
    box, source = canvas.bounding_box(), source_of(page)
    eventually(lambda: hot_under(canvas.screenshot(), [box["width"] / 2, box["height"] / 2]))
    page.select_option("#mode", "shells")
    expect(page.locator(".key")).to_contain_text("50% of ψ")
    expect(page.locator("#axis, #offset, #log")).to_have_count(0)
    canvas.click(position={"x": box["width"] / 2 + 30, "y": box["height"] / 2})
    page.select_option("#field", "phi")
    expect(page.locator(".key")).to_contain_text("50% of φ")
    np.testing.assert_array_equal(source_of(page), source)


def test_the_cut_faces_whoever_turns_the_solid_round(page, port):
    canvas = opened(page, port)
    page.select_option("#axis", "y")
    page.select_option("#mode", "clip")
    page.locator("#time").fill("0")

    def left_of_middle():
        (spot,) = [*hot_spots(canvas.screenshot(), 4), None][:1]
        assert spot is not None
        return spot[0] < canvas.bounding_box()["width"] / 2

    settled(page)
    assert eventually(left_of_middle)

    def from_behind():
        page.mouse.move(500, 300)
        page.mouse.down()
        page.mouse.move(740, 300, steps=3)
        page.mouse.up()
        settled(page)
        assert not left_of_middle()

    eventually(from_behind)
    canvas.click()
    eventually(lambda: np.testing.assert_allclose(source_of(page), 0.5, atol=0.02))
    expect(page.locator("#cut")).to_have_text("Cut at y = 0.5")


def test_a_simulation_opens_on_its_own_steps_and_its_drift_carries_a_walk(page, tmp_path):
    walk = fw.Walk.from_coefficients(
        fw.Mesh(*grid(2, 12)), conductivity=0.05, drift=[1, 0], order=2
    )
    puff = fw.Gaussians([[0.25, 0.5]], 0.08**2)
    walk.evolve(puff, [0.4, 0, 0.2]).save(tmp_path / "out", picture=False)
    with served(tmp_path / "out") as (port, _):
        canvas = opened(page, port)
        box = canvas.bounding_box()

        def peak_at(x):
            (column,) = [*hot_spots(canvas.screenshot(), 4)[:, 0], np.nan][:1]
            assert (column - box["width"] / 2) * 1.06 / box["height"] + 0.5 == pytest.approx(
                x, abs=0.04
            )

        expect(page.locator("#caption")).to_have_text("t = 0.4")
        page.locator("#time").fill("1")
        eventually(lambda: peak_at(0.45))
        expect(page.locator("#model, #paths, #source")).to_have_count(0)
        page.select_option("#field", "phi")
        expect(page.locator("#source")).to_be_visible()
        click(page, 0.2, 0.5)
        eventually(lambda: peak_at(0.2 + time_of(page)))


def test_a_fit_opens_on_its_maps(page, tmp_path):
    x = np.random.default_rng(0).random((150, 2))
    model = fw.SpatialGLM(domain=fw.Mesh(*grid(2, 15)), range=0.5, sigma=1, noise=0.1)
    model.fit(x, np.exp(-30 * np.square(x - 0.5).sum(axis=1))).save(tmp_path / "out", picture=False)
    with served(tmp_path / "out") as (port, _):
        canvas = opened(page, port)
        middle = [[canvas.bounding_box()[side] / 2 for side in ("width", "height")]]
        eventually(
            lambda: np.testing.assert_allclose(hot_spots(canvas.screenshot()), middle, atol=15)
        )
        page.select_option("#field", "std")
        expect(page.locator(".key")).to_contain_text("std")
        assert saved(page, "#values", tmp_path).name == "std.vtu"


def test_the_server_answers_only_its_own_page_on_loopback(port):

    def status(**headers):
        connection = http.client.HTTPConnection("127.0.0.1", port, timeout=30)
        connection.request("GET", "/index.html", headers=headers)
        return connection.getresponse().status

    assert status() == 200
    assert status(Origin="http://site.invalid") == status(Host="site.invalid") == 403
    if sys.platform == "linux":
        with open("/proc/net/tcp") as table:
            bound = {row.split()[1] for row in table if row.split()[3] == "0A"}
        assert {each for each in bound if each.endswith(f":{port:04X}")} == {f"0100007F:{port:04X}"}


def test_a_port_in_use_and_options_that_do_not_apply_are_named(tmp_path, capsys):
    fw.Walk(fw.Mesh(*grid(1, 50))).transition([0.5], 0.1).save(tmp_path / "out", picture=False)
    assert main(["view", str(tmp_path / "out"), "--density", "2"]) == 2
    assert "--density does not apply" in capsys.readouterr().err
    with socket.create_server(("127.0.0.1", 0)) as taken:
        command = ["view", str(tmp_path / "out"), "--port", str(taken.getsockname()[1])]
        done = subprocess.run([sys.executable, "-m", "femwalk", *command], capture_output=True)
    assert done.returncode == 2 and b"another --port" in done.stderr


def test_without_the_extra_its_install_command_is_given(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "aiohttp", None)
    assert main(["view", "anything"]) == 2
    assert 'pip install "femwalk[web]"' in capsys.readouterr().err
