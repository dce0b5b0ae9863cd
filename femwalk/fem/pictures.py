"""A field as the panels of a picture."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from femwalk.fem.captions import label
from femwalk.view.scale import ABOVE_DIPS
from femwalk.view.scene import Panel, Scene, evenly_spaced
from femwalk.view.style import Style

if TYPE_CHECKING:
    from femwalk.fem.field import Field

# A log scale leaves out the φ below this many times `tol` × its peak.
NOISE = 10


def field_scene(field: "Field", paths: Any, style: Style, every: bool = False) -> Scene:
    """A panel for each leading index; of very many only some, unless `every` one is wanted."""
    indices = list(np.ndindex(field.values.shape[:-1]))
    shown = indices if every else [indices[i] for i in evenly_spaced(len(indices))]
    if every and field.axes == ("time",) and field.times is not None:
        shown = [indices[i] for i in np.argsort(field.times, kind="stable")]
    lines = field.mesh._shown(paths)
    scene = field.mesh._scene(
        panels=[panel._replace(paths=lines) for panel in panels_of(field, shown, style.log)],
        fields=len(indices),
        on_cells=field.location == "cell",
        style=style,
    )
    return scene if field._marks is None else field._marks.added_to(scene)


def panels_of(field: "Field", indices: Iterable[tuple[int, ...]], log: bool) -> list[Panel]:
    """The panels at some `indices` of the leading axes."""
    levels, mesh = None, field.mesh
    if field._levelled and (finite := field.values[np.isfinite(field.values)]).size:
        levels = (float(finite.min()), float(finite.max()))
    return [
        Panel(
            _drawn(field, field.values[index], log),
            field._caption(index),
            None if field._sources is None else mesh._wrapped(field._sources[index][None]),
            levels=levels,
            label=label(field.name, mesh, field.time_unit),
        )
        for index in indices
    ]


def _drawn(field: "Field", values: np.ndarray, log: bool) -> np.ndarray:
    """The values to draw. Where the density jumps, they are at each cell's own corners."""
    mesh, factor = field.mesh, field._factor
    if log and field._tol is not None:
        phi = values if factor is None else values / mesh._at_nodes(factor)
        noise = max(NOISE * field._tol * phi.max(), -ABOVE_DIPS * phi.min())
        values = np.where(phi > min(noise, phi.max() / 10), values, 0)
    if factor is None or mesh.dim == 3 or field._marks is None or not field._marks.jumps:
        return values
    return values[mesh.cells] * field._sharpening()
