"""The main steps in the system's Firefox, which Playwright cannot drive, over WebDriver BiDi."""

import base64
import json
import os
import re
import shutil
import subprocess
from itertools import count

import numpy as np
import pytest
from reference import grid
from seeing import eventually, hot_spots, markers
from serving import served
from websockets.sync.client import connect

import femwalk as fw

PROGRAM = shutil.which("firefox") or shutil.which("firefox-esr")


class Tab:
    def __init__(self, socket):
        self.socket, self.numbers = socket, count()
        self.ask("session.new", capabilities={})
        self.context = self.ask("browsingContext.create", type="tab")["context"]
        self.do("setViewport", viewport={"width": 870, "height": 642})

    def ask(self, method, **params):
        number = next(self.numbers)
        self.socket.send(json.dumps({"id": number, "method": method, "params": params}))
        while (answer := json.loads(self.socket.recv(60))).get("id") != number:
            pass
        assert answer["type"] == "success", answer
        return answer["result"]

    def do(self, method, **params):
        return self.ask(f"browsingContext.{method}", context=self.context, **params)

    def run(self, script):
        own = {"target": {"context": self.context}, "awaitPromise": True, "userActivation": True}
        found = self.ask("script.evaluate", expression=script, **own)
        assert found["type"] == "success", found
        return found["result"].get("value")

    def click(self, x, y):
        steps = [{"type": "pointerMove", "x": x, "y": y}]
        steps += [{"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp")]
        mouse = {"type": "pointer", "id": "mouse", "actions": steps}
        self.ask("input.performActions", context=self.context, actions=[mouse])

    def screenshot(self):
        return base64.b64decode(self.do("captureScreenshot")["data"])


@pytest.fixture
def display():
    """With none, Firefox has no WebGL."""
    if not (PROGRAM and shutil.which("Xvfb")):
        pytest.skip("Firefox and Xvfb are not both on the PATH.")
    command = ["Xvfb", "-displayfd", "1", "-nolisten", "tcp"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        yield f":{server.stdout.readline().strip()}"
        server.terminate()


@pytest.fixture
def tab(tmp_path, display):
    (profile := tmp_path / "profile").mkdir()
    settings = {"webgl.force-enabled": True, "browser.download.folderList": 2}
    settings |= {"browser.download.dir": str(tmp_path)}
    lines = (f"user_pref({json.dumps(key)}, {json.dumps(v)});" for key, v in settings.items())
    (profile / "user.js").write_text("\n".join(lines))
    command = [PROGRAM, "--profile", profile, "--remote-debugging-port", "0"]
    home = os.environ | {"HOME": str(tmp_path), "DISPLAY": display}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=home) as firefox:
        try:
            address = next(filter(None, (re.search(r"ws://\S+", line) for line in firefox.stderr)))
            with connect(f"{address[0]}/session", max_size=None, proxy=None) as socket:
                yield Tab(socket)
        finally:
            firefox.kill()


def test_a_click_the_slider_the_files_and_the_report(tab, tmp_path):
    fw.Walk(fw.Mesh(*grid(2, 50))).transition([0.3, 0.3], 0.003).save(tmp_path / "out")

    def says(name, text):
        assert text in tab.run(f"document.querySelector('{name}')?.textContent ?? ''")

    def hot_at(place):
        picture = tab.screenshot()
        np.testing.assert_allclose(markers(picture)[:1], [place], atol=5, strict=True)
        np.testing.assert_allclose(hot_spots(picture, 7), [place], atol=5, strict=True)

    def file(pattern):
        found = [each for each in tmp_path.glob(pattern) if each.stat().st_size]
        assert found and not list(tmp_path.glob("*.part"))
        return found[0]

    with served(tmp_path / "out") as (port, _):
        tab.do("navigate", url=f"http://127.0.0.1:{port}/", wait="complete")
        eventually(lambda: says("#caption", "t = 0.003"))
        says(".key", "ψ")
        side = 600 / 1.06
        eventually(lambda: hot_at([570 - 0.2 * side, 300 + 0.2 * side]))
        tab.click(670, 200)
        eventually(lambda: hot_at([670.0, 200.0]))
        tab.run("picture.click(); values.click()")
        np.testing.assert_allclose(markers(eventually(lambda: file("*.png"))), [[400, 200]], atol=3)
        field = fw.Field.read(eventually(lambda: file("psi_t=0.003_*.vtu")))
        assert field([0.5 + 100 / side] * 2) == pytest.approx(1 / (4 * np.pi * 0.003), rel=0.05)
        tab.run("time.value = 100; time.dispatchEvent(new Event('input'))")
        eventually(lambda: says("#caption", "t = 0.3"))
    tab.do("navigate", url=(tmp_path / "out/report.html").as_uri(), wait="complete")
    eventually(lambda: says(".key", "ψ"))
