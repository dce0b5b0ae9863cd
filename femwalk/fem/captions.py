"""The words on pictures, bands and columns."""

import numpy as np

from femwalk.geometry.mesh.mesh import Mesh

SYMBOLS = {"phi": "φ", "psi": "ψ"}
# The fields that femwalk makes which are amounts for each unit of length, area or volume.
PER_MEASURE = ("probability", "psi", "amount", "density")


def label(name: str, mesh: Mesh, time_unit: str | None = None) -> str:
    """A field's symbol, with its unit where that is known."""
    if name == "hitting time":
        return "mean time to the target" + f" ({time_unit})" * bool(time_unit)
    per = mesh._frame.power(mesh.dim) if name in PER_MEASURE else ""
    return SYMBOLS.get(name, name) + f" (per {per})" * bool(per)


def time_caption(time: float, unit: str | None, style: str = ",.6g") -> str:
    """A time, with its unit."""
    return "steady state" if np.isinf(time) else f"t = {time:{style}} {unit or ''}".strip()
