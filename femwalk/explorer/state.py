"""All that one tab shows. The tab keeps it, and sends it with each request."""

from dataclasses import dataclass
from typing import Any

# The steps of the sliders for the time and for the cut.
NOTCHES = 100


@dataclass(frozen=True)
class State:
    """A `field` of the walk from `source` at `time`, or one that was saved, at its `step`.

    A solid is `cut` at that coordinate along an `axis`, and opened towards the `eye` if that has
    left its first place.
    """

    field: str
    model: str = ""
    source: tuple[float, ...] = ()
    time: float = 0.0
    step: int = 0
    log: bool = False
    paths: bool = False
    mode: str = "slices"
    axis: str = "y"
    cut: float = 0.0
    eye: tuple[float, ...] = ()

    @classmethod
    def of(cls, plain: dict[str, Any]) -> "State":
        """The state that has been through JSON."""
        points: dict[str, Any] = {key: tuple(plain[key]) for key in ("source", "eye")}
        return cls(**plain | points)

    @property
    def across(self) -> int:
        """The number of the axis."""
        return "xyz".index(self.axis)
