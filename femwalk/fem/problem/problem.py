"""The problem of a walk."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import ArrayLike

from femwalk.errors import InputError
from femwalk.fem.problem.medium import Medium
from femwalk.fem.problem.walls import Condition
from femwalk.geometry.domain import Domain
from femwalk.geometry.mesh.mesh import Mesh
from femwalk.geometry.mesh.metric import Metric
from femwalk.view.scene import Overlay


@dataclass(frozen=True, eq=False)
class Problem:
    """w ∂φ/∂t = ∇·(κ ∇φ) on a `shape`, with the coefficients of a `medium`, inside `walls`.

    Functions stay functions, so that it can be cut up again on any space. `focus` and `max_nodes`
    shape the mesh of a domain. A medium that no longer knows its samples has their `overlay`.
    """

    shape: Domain | Mesh
    medium: Medium
    walls: Mapping[str, Condition] = field(default_factory=dict)
    metric: Metric | None = None
    focus: ArrayLike | None = None
    max_nodes: int | None = None
    time_unit: str | None = None
    overlay: Overlay | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.time_unit, str | None):
            raise InputError(f"time_unit must be a label such as 'days'; got {self.time_unit!r}.")
        if isinstance(as_shape(self.shape), Mesh) and (
            self.focus is not None or self.max_nodes is not None
        ):
            raise InputError(
                "focus and max_nodes shape the mesh of a Domain; a Mesh stays as it is."
            )


def as_shape(where: Any) -> Domain | Mesh:
    """The checked place of a walk."""
    if not isinstance(where, Mesh | Domain):
        raise InputError(
            "a Walk needs a Mesh or a Domain, such as Domain.read(path); "
            f"got {type(where).__name__}."
        )
    return where
