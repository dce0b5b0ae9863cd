"""From a click on the live page to the new field on the screen, on 50,000 nodes of triangles.

The clock runs in the browser: from the press of the button until the frame after the one that
drew the answer. With no graphics card, Chromium draws on the same cores that solve. The peer is the
solve alone, by a walk that has to factor first.
"""

import re
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time

import numpy as np
from playwright.sync_api import sync_playwright

import femwalk as fw

CLICKS, SOURCE, TIME = 15, [0.5, 0.5], 0.1
WATCH = """() => { window.waited = new Promise((done) => {
  let start;
  const begin = () => (start = performance.now());
  document.addEventListener("pointerdown", begin, { once: true, capture: true });
  const later = (frames) => frames ? requestAnimationFrame(() => later(frames - 1)) : stop();
  const stop = () => {
    const gl = document.querySelector("canvas").getContext("webgl2");
    gl.readPixels(0, 0, 1, 1, gl.RGBA, gl.UNSIGNED_BYTE, new Uint8Array(4));  // waits for it
    done(performance.now() - start);
  };
  new MutationObserver((_, watcher) => (watcher.disconnect(), setTimeout(later, 5, 2))).observe(
    document.getElementById("source"), { childList: true, characterData: true, subtree: true });
}); }"""


def walk_on(mesh):
    return fw.Walk(mesh, lambda x: np.where(np.hypot(*(x - 0.5).T) < 0.3, 200.0, 1.0))


def clicks(folder):
    command = [sys.executable, "-m", "femwalk", "view", folder, "-q", "--no-browser"]
    with (
        subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as run,
        sync_playwright() as p,
    ):
        try:
            flags = ["--enable-unsafe-swiftshader"]
            page = p.chromium.launch(
                executable_path=shutil.which("chromium"), args=flags
            ).new_page()
            page.goto(re.search(r"http\S+", run.stderr.readline())[0])
            box = page.locator("canvas").bounding_box()
            page.wait_for_timeout(3000)
            for x, y in np.random.default_rng(0).uniform(-120, 120, (CLICKS, 2)):
                page.evaluate(WATCH)
                page.mouse.click(box["x"] + box["width"] / 2 + x, box["height"] / 2 + y)
                yield page.evaluate("window.waited") / 1000
                page.wait_for_timeout(500)
        finally:
            run.send_signal(signal.SIGINT)


if __name__ == "__main__":
    mesh = fw.Domain.box([0, 0], [1, 1]).mesh(0.0048)
    start = time.perf_counter()
    result = walk_on(mesh).transition(SOURCE, TIME)
    afresh = time.perf_counter() - start
    with tempfile.TemporaryDirectory() as folder:
        result.save(folder, picture=False)
        waits = list(clicks(folder))
    median = statistics.median(waits)
    print(f"{mesh}: a click takes {median:.2f} s (median of {CLICKS}; slowest {max(waits):.2f} s)")
    print(f"a new walk and its solve take {afresh:.2f} s; ratio {median / afresh:.2f}")
