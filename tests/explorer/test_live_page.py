import http.client
import re
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager

import numpy as np
import pytest
from playwright.sync_api import expect
from reference import grid
from seeing import eventually, hot, hot_spots, markers, pixels

import femwalk as fw
from femwalk.cli.main import main

expect.set_options(timeout=30_000)


@contextmanager
def served(*arguments):
    """The port of a running `femwalk view`, which must end cleanly on Ctrl-C."""
    command = [sys.executable, "-m", "femwalk", "view", *map(str, arguments), "-q", "--no-browser"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as run:
        try:
            line = run.stderr.readline()
            address = re.search(r"http://127.0.0.1:(\d+)/", line)
            assert address, line
            yield int(address[1])
            run.send_signal(signal.SIGINT)
            assert run.communicate(timeout=30) == ("", "") and run.returncode == 0
        finally:
            run.kill()


def source_of(page):
    return np.array(re.findall(r"-?\d[\d.e+-]*", page.inner_text("#source")), float)


def hot_under(canvas, place):
    picture = canvas.screenshot()
    np.testing.assert_allclose(markers(picture), [place], atol=5, strict=True)
    np.testing.assert_allclose(hot_spots(picture, 4), [place], atol=5, strict=True)


def test_a_click_moves_the_source_and_the_slider_moves_the_time(page, tmp_path):
    points, cells = grid(2, 60)
    walk = fw.Walk(fw.Mesh(points, cells), lambda x: 2 + 0 * x[:, 0], time_unit="<b>d</b>")
    walk.transition([0.5, 0.5], 0.004).save(tmp_path / "out", picture=False)
    with served(tmp_path / "out") as port:
        page.goto(f"http://127.0.0.1:{port}/")
        canvas = page.locator(".canvas")
        box = canvas.bounding_box()
        middle, side = np.array([box["width"], box["height"]]) / 2, box["height"] / 1.06
        eventually(lambda: hot_under(canvas, middle))
        expect(page.locator("#caption")).to_have_text("t = 0.004 <b>d</b>")

        place = middle + side * np.array([0.2, -0.25])
        canvas.click(position={"x": place[0], "y": place[1]})
        eventually(lambda: hot_under(canvas, place))
        np.testing.assert_allclose(source_of(page), [0.7, 0.75], atol=0.005)

        with page.expect_download() as download:
            page.click("#values")
        download.value.save_as(tmp_path / "psi.vtu")
        peak = fw.Field.read(tmp_path / "psi.vtu")(source_of(page))
        assert peak == pytest.approx(1 / (4 * np.pi * 0.004 / 2), rel=0.04)
        with page.expect_download() as download:
            page.click("#picture")
        assert len(hot_spots(download.value.path())) == 1

        early, slider = hot(canvas.screenshot()).sum(), page.locator("#time").bounding_box()
        level = slider["y"] + slider["height"] / 2
        page.mouse.move(slider["x"] + 10, level)
        page.mouse.down()
        page.mouse.move(slider["x"] + 0.5 * slider["width"], level, steps=3)
        page.mouse.up()

        def spread():
            assert hot(canvas.screenshot()).sum() > 4 * early

        eventually(spread)
        assert float(page.inner_text("#caption").split()[2]) > 0.02

        before = page.inner_text("#caption")
        page.select_option("#model", "diffusion-map")  # twice as fast here, with times to match
        expect(page.locator("#caption")).not_to_have_text(before)
        page.select_option("#field", "phi")
        expect(page.locator(".key")).to_contain_text("φ")
        page.check("#paths")

        def traced():
            red, green, blue = pixels(canvas.screenshot())
            assert ((green > red + 0.35) & (blue > green)).sum() > 2000

        eventually(traced)
        canvas.click(position={"x": 3, "y": 300})
        expect(page.locator(".warning")).to_contain_text("Click on the shape")


@pytest.fixture(scope="module")
def port(tmp_path_factory):
    """That of the page of a cube."""
    path = tmp_path_factory.mktemp("served") / "cube.vtu"
    fw.Mesh(*grid(3, 14)).save(path)
    with served(path, "--source", "0.2,0.2,0.2") as port:
        yield port


def test_in_a_solid_a_click_lands_on_the_plane_that_the_slider_moved(page, port):
    page.goto(f"http://127.0.0.1:{port}/")
    canvas = page.locator(".canvas")
    page.select_option("#axis", "y")
    page.locator("#offset").fill("50")
    page.locator("#time").fill("0")
    box = canvas.bounding_box()
    middle = [box["width"] / 2, box["height"] / 2]

    expect(page.locator("#cut")).to_have_text("Cut at y = 0.5")
    canvas.click(position={"x": middle[0], "y": middle[1]})
    eventually(lambda: hot_under(canvas, middle))
    np.testing.assert_allclose(source_of(page), 0.5, atol=0.01)
    page.select_option("#mode", "shells")
    expect(page.locator(".key")).to_contain_text("50% of ψ")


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
    monkeypatch.setitem(sys.modules, "trame.app", None)
    assert main(["view", "anything"]) == 2
    assert 'pip install "femwalk[web]"' in capsys.readouterr().err
