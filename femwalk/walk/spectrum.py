"""The modes of a walk."""

from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True, eq=False)
class Spectrum:
    """The slowest solutions of K v = λ M v, with vᵀ M v = 1.

    `eigenvalues` are decay rates, ascending; each connected piece inside reflecting walls has a
    zero. `functions[i]` is the mode with rate `eigenvalues[i]`: a `Field`, or for a `GraphWalk` an
    array with a value for each node.
    """

    eigenvalues: np.ndarray
    functions: Any
