import gc
import json
import multiprocessing
import os
import shutil
import signal
from contextlib import nullcontext

import meshing
import pytest
import pyvista as pv
import shapely
from matplotlib.figure import Figure
from PIL import Image, PngImagePlugin
from reference import grid

import femwalk as fw
from femwalk.fem.fitting.choice import as_budget
from femwalk.geometry.meshing.sizing import DEFAULT_NODES


def pytest_configure():
    """A shell's background job ignores Ctrl-C, as would the children that tests send it to."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_finish():
    """The collector would go through the objects of all the libraries again and again."""
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.fixture(scope="session", autouse=True)
def quick_starts_and_renders():
    """Pictures are not smoothed or packed tightly, volumes are rough, and children start warm."""
    theme, save = pv.themes.DocumentTheme, Image.SAVE[PngImagePlugin.PngImageFile.format]

    def jagged():
        plain = theme()
        plain.multi_samples, plain.anti_aliasing = 0, None
        return plain

    def loosely(image, *arguments):
        image.encoderinfo["compress_level"] = 1
        save(image, *arguments)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("femwalk.view.page.figure.OVERSAMPLING", 1)
        patch.setattr(pv.themes, "DocumentTheme", jagged)
        patch.setattr("femwalk.geometry.shapes.solids.PROBES", 1 << 15)
        patch.setitem(Image.SAVE, "PNG", loosely)
        patch.setattr("femwalk.cli.main.warm_up", lambda _: None)
        patch.setattr("femwalk.view.studio.studio", lambda *_: nullcontext())
        if "forkserver" in multiprocessing.get_all_start_methods():
            patch.setattr("femwalk.geometry.mesher.process.run_script", meshing.run_gmsh)
            patch.setattr("femwalk.formats.meshes.sources.run_script", meshing.run_vtk)
        yield


@pytest.fixture
def small(monkeypatch):
    """Smaller meshes and coarser pictures, for code that is run as users have it."""
    monkeypatch.setitem(DEFAULT_NODES, 2, 2000)
    monkeypatch.setitem(DEFAULT_NODES, 3, 3000)
    monkeypatch.setattr(
        "femwalk.fem.fitting.choice.as_budget", lambda n: as_budget(n) and min(n, 2000)
    )
    monkeypatch.setattr("femwalk.fem.fitting.choice.PILOT_ROUNDS", 1)
    monkeypatch.setattr("femwalk.view.spatial.render.VOXELS", 40)
    monkeypatch.setattr("femwalk.view.page.figure.OVERSAMPLING", 0.5)
    monkeypatch.setattr(Figure, "set_dpi", lambda self, dpi, to=Figure.set_dpi: to(self, dpi / 2))


@pytest.fixture
def no_estimate(monkeypatch):
    """The mesh's error is found only if it is asked for, which saves over half of the time."""
    monkeypatch.setattr("femwalk.fem.accuracy.answers.MOST_NODES", {1: 0, 2: 0, 3: 0})


@pytest.fixture
def one_bandwidth(monkeypatch):
    """For tests of other things than the estimate: most of its time goes on adapting it."""
    monkeypatch.setattr("femwalk.density.bandwidth._best_pilot", lambda *given: (None, given[2]))


@pytest.fixture
def no_pictures(monkeypatch):
    """Result folders get their numbers alone."""
    for name in ("transition_pictures", "evolution_pictures"):
        monkeypatch.setattr(f"femwalk.output.reports.{name}", lambda *_: {})


@pytest.fixture
def blank(monkeypatch, no_pictures):
    """Pictures that nobody looks at have their options checked, and are not drawn."""
    monkeypatch.setattr("femwalk.view.draw.encoded", lambda *_: b"blank")
    monkeypatch.setattr("femwalk.output.reports.encoded", lambda *_: b"blank")
    monkeypatch.setattr(Figure, "savefig", lambda *_, **__: None)


@pytest.fixture(scope="session")
def square():
    return fw.Mesh(*grid(2, 40, jitter=0.2))


@pytest.fixture(scope="session")
def plate():
    return (fw.Domain.box([-1, -1], [1, 1]) - fw.Domain.ball([-0.4, -0.3], 0.25)).mesh(0.05)


@pytest.fixture(scope="module")
def browser():
    """Headless Chromium. It is closed after each module, as it holds the thread's event loop."""
    names = [os.environ.get("FEMWALK_BROWSER", "chromium"), "chromium-browser", "google-chrome"]
    program = next(filter(None, map(shutil.which, names)), None)
    if program is None:
        give_up = pytest.fail if os.environ.get("FEMWALK_REQUIRE_BROWSER") else pytest.skip
        give_up("no Chromium is on the PATH. Install it, or name it in FEMWALK_BROWSER.")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as driver:
        yield driver.chromium.launch(
            executable_path=program, args=["--enable-unsafe-swiftshader", "--disable-gpu"]
        )


@pytest.fixture
def page(browser):
    """A tab in which any error of a script fails the test."""
    context, errors = browser.new_context(viewport={"width": 1000, "height": 600}), []
    tab = context.new_page()
    tab.on("pageerror", lambda error: errors.append(str(error)))
    yield tab
    context.close()
    assert not errors


@pytest.fixture
def geojson(tmp_path):
    """Writes shapely geometries as a GeoJSON file, and returns its path."""

    def write(*geometries, crs=None, name="shape.geojson"):
        features = [
            {"type": "Feature", "properties": {}, "geometry": shapely.geometry.mapping(geometry)}
            for geometry in geometries
        ]
        document = {"type": "FeatureCollection", "features": features}
        if crs:
            document["crs"] = {"type": "name", "properties": {"name": crs}}
        (tmp_path / name).write_text(json.dumps(document))
        return tmp_path / name

    return write
