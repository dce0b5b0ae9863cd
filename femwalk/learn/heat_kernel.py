"""A walk's kernel, for support vector machines."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from femwalk.checks import as_positive
from femwalk.errors import InputError
from femwalk.front import unwrap
from femwalk.markov.kernels import Kernels, Located
from femwalk.walk.graph import GraphWalk
from femwalk.walk.walk import Walk


class HeatKernel(BaseEstimator):
    """k_t(x, y) as a callable for `SVC(kernel=...)` (eq. 31); a grid search can tune `kernel__t`.

    Parameters
    ----------
    walk : Walk or GraphWalk
        On a graph the number of steps is Poisson with the mean `t`, so that the kernel is positive
        semidefinite at any time.
    t : float
    normalize : bool
        Divide by √(k(x, x) k(y, y)). Otherwise the kernel's size depends on the unit, the density
        and the time, and so does the meaning of the SVM's `C`.
    """

    def __init__(self, walk: Walk | GraphWalk, t: float, *, normalize: bool = True) -> None:
        self.walk, self.t, self.normalize = walk, t, normalize

    def __sklearn_clone__(self) -> "HeatKernel":
        return type(self)(**self.get_params(deep=False))  # a walk never changes, and has caches

    def __call__(self, X: Any, Y: Any = None) -> np.ndarray:
        """The kernel between the rows of `X` and `Y`, `(len(X), len(Y))`."""
        walk, time = self.walk, as_positive(self.t, "t")
        if isinstance(walk, GraphWalk):
            values, own, other = unwrap(walk).smooth_kernel(X, Y, time)
        elif not isinstance(walk, Walk):
            raise InputError(f"walk must be a Walk or a GraphWalk; got {type(walk).__name__}.")
        elif not self.normalize:
            return walk.kernel(X, Y, t=time)
        else:
            pair = Located.pair(unwrap(walk).discrete.space, X, Y)
            values, own, other = Kernels(unwrap(walk), time, 1e-7).with_diagonals(*pair)
        if not self.normalize:
            return values
        own, other = (np.sqrt(np.where(each > 0, each, np.inf)) for each in (own, other))
        return values / own[:, None] / other
