"""What a picture's options leave open: its colour scales, and how a solid is opened."""

from dataclasses import replace

import numpy as np

from femwalk.errors import InputError
from femwalk.view.scale import Scale, ceiling
from femwalk.view.scene import Panel, Scene

# An extreme that the skin misses by this share of the range is worth a cut.
HIDDEN = 0.05
# A field that stays above this share of its peak is shown from its own least value.
EVEN = 0.6


def with_defaults(scene: Scene) -> Scene:
    """`scene` with every choice made, so that any of its panels can be drawn without the rest."""
    style, count, width = scene.style, len(scene.panels), scene.points.shape[1]
    for name, needed in (("captions", count), ("axis_labels", width)):
        texts = getattr(style, name)
        if texts is not None and len(texts) != needed:
            raise InputError(f"{name} needs {needed} texts for this picture; got {len(texts)}.")
    cut = style.through is not None or style.normal is not None
    if scene.cells.shape[1] != 4 and (style.mode or cut):
        raise InputError("mode, through and normal open up a solid, and this mesh is none.")
    if width < 3 and (style.camera is not None or style.up is not None or style.zoom != 1):
        raise InputError("camera, up and zoom are for pictures in 3D.")
    extremes = (_hidden_extreme(scene, panel) for panel in scene.panels[::-1])
    inner = next((each for each in extremes if each is not None), None)
    through = 0 if style.through is None else scene.placed(style.through[None])
    if (np.abs(through) > scene.extents / 2 + 1e-9).any():
        raise InputError(f"through={np.asarray(style.through).tolist()} is outside the bounds.")
    mode, directed = style.mode, scene.panels[0].vectors is not None
    if mode == "streamlines" and not directed:
        raise InputError("streamlines need a vector field, whose last leading axis is 'component'.")
    if scene.cells.shape[1] == 4 and mode is None:
        if scene.panels[0].values is None:
            mode = "clip" if cut else "skin"
        elif directed:
            mode = "slices" if cut else "streamlines"
        elif scene.panels[0].levels is not None and not cut:
            mode = "skin" if inner is None else "clip"
        else:
            mode = "slices" if cut or style.log or style.limits is not None else "shells"
    scene = replace(scene, style=replace(style, mode=mode))
    has_values = scene.panels[0].values is not None
    if style.log and has_values and max(_range(panel)[-1] for panel in scene.panels) <= 0:
        raise InputError("a log scale needs positive values, and this field has none.")
    line = len(scene.extents) == 1  # there, the labels also tell which curves share a chart
    panels = [
        panel._replace(
            scale=scale,
            through=_subject(scene, panel, inner),
            title=panel.title if style.captions is None else style.captions[number],
            label=panel.label if style.label is None or line else style.label,
        )
        for number, (panel, scale) in enumerate(zip(scene.panels, _scales(scene), strict=True))
    ]
    names = tuple(style.axis_labels or scene.axis_names)
    return replace(scene, panels=panels, axis_names=names)


def _scales(scene: Scene) -> list[Scale]:
    style = scene.style
    if isinstance(style.limits, tuple):
        return [Scale(style.limits[0], style.limits[1], style.log)] * len(scene.panels)
    ranges = [_range(panel) if style.log else _tamed(scene, panel) for panel in scene.panels]
    if style.limits == "shared" or all(each.singular and each.levels for each in scene.panels):
        labels = np.array([panel.label for panel in scene.panels])
        ranges = [np.array(ranges)[labels == label] for label in labels]
    return [
        Scale.fitting(values, panel.levels is not None or _even(values, scene), style.log)
        for panel, values in zip(scene.panels, ranges, strict=True)
    ]


def _even(values: np.ndarray, scene: Scene) -> bool:
    """Whether a scale from zero would give one colour. In a film, it is better not to switch."""
    if scene.moving or len(scene.extents) == 1 or scene.style.mode == "shells":
        return False
    return bool(np.ptp(values) < (1 - EVEN) * np.abs(values).max())


def _range(panel: Panel) -> np.ndarray:
    """The least value, the least that is positive, and the greatest."""
    finite = np.empty(0) if panel.values is None else panel.values[np.isfinite(panel.values)]
    finite = np.r_[finite.ravel(), panel.levels or ()]
    if not finite.size:
        return np.zeros(3)
    return np.r_[finite.min(), finite.min(where=finite > 0, initial=finite.max()), finite.max()]


def _tamed(scene: Scene, panel: Panel) -> np.ndarray:
    """The range, without a singularity."""
    if not panel.singular or panel.values is None or panel.values.ndim > 1:
        return _range(panel)
    volumes = scene.volumes
    if scene.on_cells:
        volumes = (volumes / np.bincount(scene.cells.ravel()))[scene.cells].sum(axis=1)
    base = 0.0
    if panel.levels is not None:  # a spike rises from the level that most of the domain has
        base = float(
            np.quantile(np.nan_to_num(panel.values), 0.5, weights=volumes, method="inverted_cdf")
        )
    top = ceiling(panel.values - base, volumes)
    return np.clip(_range(panel), base - top, base + top)


def _hidden_extreme(scene: Scene, panel: Panel) -> np.ndarray | None:
    """Where a solid's field is highest or lowest, if its skin does not show that."""
    if scene.cells.shape[1] != 4 or panel.values is None or scene.on_cells:
        return None
    values = np.where(np.isfinite(panel.values), panel.values, _range(panel)[::2].mean())
    for signed in (-values, values):
        if signed.max() - signed[scene.walls].max() > HIDDEN * np.ptp(values):
            plateau = scene.points[signed == signed.max()]
            return plateau[np.linalg.norm(plateau - plateau.mean(axis=0), axis=1).argmin()]
    return None


def _subject(scene: Scene, panel: Panel, inner: np.ndarray | None) -> np.ndarray | None:
    """The point that cuts go through, or that a surface turns to the eye."""
    if scene.style.through is not None:
        return scene.style.through
    if inner is not None and (panel.sources is None or panel.levels is not None):
        return inner
    if panel.sources is not None:
        return panel.sources[0]
    if scene.cells.shape[1] == 4:
        return scene.volumes @ scene.points / scene.volumes.sum()
    first = scene.panels[0].values
    if first is None or first.shape != (len(scene.points),) or not np.ptp(_range(scene.panels[0])):
        return None
    return scene.points[np.where(np.isfinite(first), np.abs(first), -1).argmax()]
