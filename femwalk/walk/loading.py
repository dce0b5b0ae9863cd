"""Opening a result folder."""

from typing import Any

from femwalk.formats.files import PathLike
from femwalk.output.reading import read_result
from femwalk.results.evolution import EvolutionResult
from femwalk.walk.evolution import Evolution
from femwalk.walk.transition import Transition
from femwalk.walk.walk import Walk


def load(folder: PathLike) -> Any:
    """The `Transition` or `Evolution` in a result folder, with a walk that can go on."""
    result = read_result(folder)
    walk = Walk(result.discrete)
    return (
        Evolution(walk, result) if isinstance(result, EvolutionResult) else Transition(walk, result)
    )
