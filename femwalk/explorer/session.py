"""What the live page shows in each state. It keeps none of them, and knows nothing of servers."""

import re
from dataclasses import asdict, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from femwalk.checks import show
from femwalk.errors import InputError, muted, warn
from femwalk.explorer.picking import picked
from femwalk.explorer.state import NOTCHES, State
from femwalk.explorer.walks import Walks
from femwalk.fem.fields.files import save_with_mesh
from femwalk.fem.fields.function import GridFunction, time_caption
from femwalk.fem.fields.pictures import field_scene
from femwalk.files import plain_times
from femwalk.front import unwrap
from femwalk.geometry.mesh.pictures import scene_on
from femwalk.output.scenes import as_fields, picture
from femwalk.view import web
from femwalk.view.defaults import with_defaults
from femwalk.view.scene import Scene
from femwalk.view.style import Style

# Finer than the colours of a screen. A log scale and a saved field get the usual tolerance.
SCREEN_TOL, FINE_TOL = 1e-4, 1e-6
OF_A_WALK = {
    "psi": "ψ, the data reached",
    "probability": "probability",
    "phi": "φ, the heat kernel",
    "density": "density",
}
# The parts of a state that a control sets as they are.
PLAIN = ("field", "log", "paths", "mode", "axis", "eye")


class Session:
    """Any `walks` from a point, and any fields that were `saved`, by what the page calls them."""

    def __init__(
        self, name: str, walks: Walks | None, saved: dict[str, GridFunction] | None = None
    ) -> None:
        self._name, self._walks, self._saved = name, walks, saved or {}
        self._opening = next(iter(self._saved), "psi")
        self.mesh = walks.mesh if walks else next(iter(self._saved.values())).space.mesh
        self._bare, self._solid = scene_on(self.mesh), self.mesh.dim == 3

    @property
    def walks(self) -> Walks:
        if self._walks is None:
            raise InputError("this result has no walk.")
        return self._walks

    def begin_with_walk(self) -> None:
        """Open new tabs on the walk. What is wrong with it is refused now, and not on the page."""
        self._opening = "psi"
        self.start()

    def start(self) -> State:
        """What a new tab shows."""
        state = State(
            self._opening, step=max([0, *(len(f.indices) - 1 for f in self._saved.values())])
        )
        if self._walks:
            state = replace(state, model=self.walks.models[0], source=self.walks.source)
        if self._solid:
            across = 1 if state.field in self._saved else int(self._bare.extents.argmin())
            state = replace(state, axis="xyz"[across])
            state = replace(state, mode="clip" if state.field in self._saved else "slices")
            state = replace(state, cut=self._first_cut(state))
        return self.changed(state, {})

    def changed(self, before: State, changes: dict[str, Any]) -> State:
        """The state after some `changes` of the controls, or a click's "ray" on what was shown."""
        state = State.of(asdict(before) | {key: changes[key] for key in PLAIN if key in changes})
        if "ray" in changes:
            state = replace(state, source=self._clicked(before, np.reshape(changes["ray"], (2, 3))))
        if state.axis != before.axis:
            state = replace(state, cut=self._first_cut(state))
        if "offset" in changes:
            near = changes["offset"] == self._offset(state, first := self._first_cut(state))
            cut = np.interp(changes["offset"], [0, NOTCHES], self._bare.bounds[:, state.across])
            state = replace(state, cut=first if near else float(cut))
        if state.field in self._saved:
            last = len(self._saved[state.field].indices) - 1
            return replace(state, step=int(np.clip(changes.get("time", state.step), 0, last)))
        state = replace(state, model=changes.get("model", state.model))
        return replace(state, time=self._time(before, state, changes.get("time")))

    def _clicked(self, state: State, ray: np.ndarray) -> tuple[float, ...]:
        try:
            scene = replace(self._bare, style=self._style(state))
            if self._acting(state)["click"]:
                return tuple(picked(self.mesh, scene, ray).tolist())
        except InputError as miss:  # which must not undo the other changes
            warn(str(miss))
        return state.source

    def _time(self, before: State, state: State, notch: int | None) -> float:
        times = self.walks.ladder(state.model, state.source)
        if notch is not None:
            return float(times[np.clip(notch, 0, NOTCHES)])
        if not before.time:
            given = self.walks.times if len(self.walks.times) else times
            return float(np.quantile(given, 0.4, method="nearest"))
        time, reason = np.clip(before.time, times[0], times[-1]), "to suit this source"
        if state.model != before.model:
            time, reason = times[self._notch(before)], f"as {state.model} has another pace"
        if time != before.time:
            warn(f"t has changed from {before.time:g} to {time:g}, {reason}.")
        return float(time)

    def _notch(self, state: State) -> int:
        times = self.walks.ladder(state.model, state.source)
        return int(np.abs(np.log(times / state.time)).argmin())

    def _first_cut(self, state: State) -> float:
        """Through the source, or else where a saved field is largest."""
        if (saved := self._saved.get(state.field)) is None:
            return state.source[state.across]
        peak = np.nan_to_num(np.abs(saved.values)).argmax() % saved.space.size
        return float(saved.space.points[peak, state.across])

    def _offset(self, state: State, cut: float) -> int:
        return round(np.interp(cut, self._bare.bounds[:, state.across], [0, NOTCHES]))

    def _acting(self, state: State) -> dict[str, bool]:
        """Which controls would change what is shown."""
        saved, shells = self._saved.get(state.field), self._solid and state.mode == "shells"
        paths = saved is None and self.mesh.width > 1
        moving = saved is None and (state.field != "density" or (paths and state.paths))
        return {
            "time": moving if saved is None else len(saved.indices) > 1,
            "model": moving and len(self.walks.models) > 1,
            "click": saved is None and not shells,
            "paths": paths,
            "log": not shells,
            "mode": self._solid,
            "cut": self._solid and not shells,
        }

    def _style(self, state: State) -> Style:
        acting, through = self._acting(state), self._bare.bounds.mean(axis=0)
        options: dict[str, object] = {"log": bool(state.log) and acting["log"]}
        if self._solid:
            options["mode"] = state.mode
        if acting["cut"]:
            through[state.across] = state.cut
            options |= {"through": through, "normal": state.axis}
        return Style.of(options)

    def scene(self, state: State, traced: bool = False) -> Scene:
        """The scene, of one panel, with every default chosen. If `traced`, it has random paths."""
        style = self._style(state)
        if state.field in self._saved:
            scene = field_scene(self._saved_at(state), None, style)
        else:
            walk = state.model, state.source, state.time
            result, said = self.walks.result(*walk, FINE_TOL if style.log else SCREEN_TOL)
            for message in said:
                warn(message)
            paths = self.walks.paths(*walk) if traced else None
            scene = picture(unwrap(result), as_fields(state.field), paths, style)
        return with_defaults(replace(scene, moving=True))

    def _saved_at(self, state: State) -> GridFunction:
        saved = self._saved[state.field]
        return saved[(int(np.argsort(np.array(saved.times))[state.step]),)] if saved.axes else saved

    def shown(self, request: dict[str, Any]) -> dict[str, Any]:
        """The page after a `request`'s changes to its state, less the arrays that the tab has."""
        with muted() as said:
            before = State.of(request["state"]) if request["state"] else self.start()
            state = self.changed(before, request["changes"])
            scene, arrays = self.scene(state, request["traced"]), dict.fromkeys(request["held"])
            eye = np.array(state.eye) * scene.signs if state.eye else None
            frame = web.frame(scene, scene.panels[0], arrays, eye)
        new = {key: array for key, array in arrays.items() if array}
        page = {"state": asdict(state), "frame": frame, "arrays": new, **self._controls(state)}
        return page | {"notes": list(dict.fromkeys(said)), "file": self._stem(state)}

    def _controls(self, state: State) -> dict[str, Any]:
        saved, walks = self._saved.get(state.field), self._walks
        notch = state.step if saved else self._notch(state)
        return {
            "name": self._name,
            "fields": {key: key for key in self._saved} | (OF_A_WALK if walks else {}),
            "models": walks.models if walks else [],
            "acting": self._acting(state),
            "notches": {"time": len(saved.indices) - 1 if saved else NOTCHES, "offset": NOTCHES},
            "sliders": {"time": notch, "offset": self._solid and self._offset(state, state.cut)},
            "words": self._words(state),
        }

    def _words(self, state: State) -> dict[str, str]:
        digits, words = 5 - int(np.log10(np.ptp(self._bare.bounds, axis=0).max())), {}
        if state.field not in self._saved:
            words["time"] = time_caption(state.time, self.walks.first.time_unit)
            words["source"] = f"source {show(np.round(state.source, digits) + 0.0, 9)}"
            words["model"] = state.model
        elif (saved := self._saved_at(state)).times is not None:
            words["time"] = time_caption(float(saved.times), saved.time_unit)
        if self._acting(state)["cut"]:
            words["cut"] = f"at {state.axis} = {round(state.cut, digits - 1) + 0.0:.9g}"
        return words

    def _stem(self, state: State) -> str:
        """A name for a file that says what it holds."""
        words = [state.field, *(each for key, each in self._words(state).items() if key != "cut")]
        return "_".join(re.sub(r"[^\w.,=+-]+", "", each) for each in words)

    def field(self, request: dict[str, Any]) -> bytes:
        """A VTU of the field of a `request`'s state."""
        state = State.of(request["state"])
        if state.field in self._saved:
            field, about = self._saved_at(state), {}
        else:
            result = unwrap(self.walks.result(state.model, state.source, state.time, FINE_TOL)[0])
            dense = as_fields(state.field) == ["density"]
            field = result.discrete.density_function if dense else result.function(state.field)
            about = {
                "time": plain_times(result.times),
                "source": state.source,
                "model": state.model,
            }
        with TemporaryDirectory() as folder, muted():
            save_with_mesh(field, path := Path(folder, "field.vtu"), about)
            return path.read_bytes()
