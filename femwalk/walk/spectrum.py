"""The modes of a walk."""

from dataclasses import dataclass

import numpy as np

from femwalk.fem.field import Field


@dataclass(frozen=True, eq=False)
class Spectrum:
    """The slowest solutions of K v = λ M v, with vᵀ M v = 1.

    `eigenvalues` are decay rates, ascending; each connected piece inside reflecting walls has a
    zero. `functions[i]` is the mode with rate `eigenvalues[i]`.
    """

    eigenvalues: np.ndarray
    functions: Field
