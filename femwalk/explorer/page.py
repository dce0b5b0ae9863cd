"""The page's controls, and how they drive a session."""

import base64
import warnings
from collections.abc import Callable
from dataclasses import asdict, fields
from typing import Any

import numpy as np
from trame.ui.html import DivLayout
from trame.widgets import html
from trame_vtk.modules import common

from femwalk.errors import FemwalkError, FemwalkWarning, recording
from femwalk.explorer.session import NOTCHES, Controls, Session
from femwalk.view import web

NAMES = [each.name for each in fields(Controls)]
MODULE = {"scripts": ["femwalk/stage.js", "femwalk/save.js"], "styles": ["femwalk/page.css"]}
# Names from the user's files reach the page as state alone, which Vue writes as text.
TEMPLATE = f"""
<aside>
  <h1>femwalk</h1>
  <p id="name">{{{{ name }}}}</p>
  <label><span id="caption">{{{{ caption }}}}</span>
    <input id="time" type="range" max="{NOTCHES}" v-model.number="time"></label>
  <label>Field <select id="field" v-model="field">
    <option value="psi">ψ, the data reached</option>
    <option value="probability">probability</option>
    <option value="phi">φ, the heat kernel</option>
    <option value="density">density</option></select></label>
  <label>Model <select id="model" v-model="model" :disabled="models.length < 2">
    <option v-for="each in models">{{{{ each }}}}</option></select></label>
  <label><input id="log" type="checkbox" v-model="log"> Log scale</label>
  <label v-if="!line"><input id="paths" type="checkbox" v-model="paths"> Random paths</label>
  <template v-if="solid">
    <label>Show <select id="mode" v-model="mode">
      <option value="slices">a slice</option>
      <option value="clip">the solid, cut open</option>
      <option value="shells">shells of probability</option></select></label>
    <label><span id="cut">Cut {{{{ cut }}}}</span><select id="axis" v-model="axis">
      <option v-for="each in 'xyz'">{{{{ each }}}}</option></select>
      <input id="offset" type="range" max="{NOTCHES}" v-model.number="offset"></label>
  </template>
  <button id="picture" @click="trigger('picture').then(window.femwalkSave)">Save picture</button>
  <button id="values" @click="trigger('field').then(window.femwalkSave)">Save field</button>
  <p id="source">{{{{ source }}}}</p>
  <p>Click to move the source. Drag to move the view, and scroll to zoom.</p>
  <p class="warning" v-for="each in notes">{{{{ each }}}}</p>
</aside>
<femwalk-stage v-if="frame" :frame="frame" :arrays="arrays" @pick="trigger('pick', [$event])" />
"""


class Page:
    """Puts the page on a trame `server`, which must not have started."""

    def __init__(self, server: Any, session: Session, name: str) -> None:
        self._state, self._session = server.state, session
        self._shown: Any = None
        self._arrays: dict[str, Any] = {}
        server.enable_module(common)
        own = {"serve": {"femwalk": str(web.STATIC)}, "vue_use": ["femwalkStage"]}
        server.enable_module(own | MODULE)
        self._state.update(asdict(session.start) | {"frame": None})
        self._state.update({"name": name, "models": session.models, "solid": session.solid})
        self._state.update({"trame__title": "femwalk", "line": len(session.source) == 1})
        self._state.update({"caption": "", "source": "", "cut": "", "arrays": {}})
        self._guarded(self._draw)
        # The first frame has the mesh. Later frames bring only the arrays that are new.
        self._state.arrays = self._arrays = (self._state.frame or {}).pop("arrays", {})
        self._state.change(*NAMES)(lambda **_: self._guarded(self._draw, quiet=True))
        server.trigger("pick")(lambda ray: self._guarded(lambda: self._pick(ray)))
        server.trigger("picture")(lambda: self._guarded(lambda: self._file("png", session.picture)))
        server.trigger("field")(lambda: self._guarded(lambda: self._file("vtu", session.field)))
        with DivLayout(server):
            html.Div(TEMPLATE, classes="explorer")

    @property
    def _controls(self) -> Controls:
        return Controls(**{name: self._state[name] for name in NAMES})

    def _guarded(self, act: Callable[[], Any], quiet: bool = False) -> Any:
        """Do something, and show what goes wrong on the page, where the user is looking."""
        if quiet and self._controls == self._shown:
            return None
        with warnings.catch_warnings(), recording() as notes:
            warnings.simplefilter("ignore", FemwalkWarning)
            try:
                return act()
            except FemwalkError as error:
                notes.append(str(error))
            finally:
                self._state.notes = list(dict.fromkeys([*notes, *self._session.warnings]))

    def _draw(self) -> None:
        controls, session = self._controls, self._session
        last = self._shown or controls
        if controls.axis != last.axis and controls.offset == last.offset:
            self._state.offset = session.notch_of_source(controls.axis)
        self._shown = controls = self._controls
        scene, arrays = session.scene(controls), dict(self._arrays)
        frame = web.frame(scene, scene.panels[0], arrays)
        frame["arrays"] = {key: each for key, each in arrays.items() if key not in self._arrays}
        self._state.cut = session.describe_cut(controls) if session.solid else ""
        words = {"caption": session.caption(controls), "source": session.describe()}
        self._state.update({"frame": frame, **words})

    def _pick(self, ray: Any) -> None:
        self._session.pick(np.array(ray, float).reshape(2, 3), self._controls)
        if self._session.solid:
            self._state.offset = self._session.notch_of_source(self._state.axis)
        self._draw()

    def _file(self, suffix: str, make: Callable[[Controls], bytes]) -> tuple[str, str]:
        """A file's name and content. The browser saves it, so the server writes nowhere."""
        controls = self._controls
        return f"{controls.field}.{suffix}", base64.b64encode(make(controls)).decode()
