"""A walk's kernel, for support vector machines."""

from typing import TYPE_CHECKING

import numpy as np
from sklearn.base import BaseEstimator

from femwalk.checks import as_positive
from femwalk.errors import InputError
from femwalk.front import unwrap
from femwalk.markov.kernels import Kernels, Located
from femwalk.walk.graph import GraphWalk
from femwalk.walk.walk import Walk

if TYPE_CHECKING:
    from femwalk.learn.hints import Rows


class HeatKernel(BaseEstimator):
    """k_t(x, y) as a callable for `SVC(kernel=...)` (eq. 31); a grid search can tune `kernel__t`.

    Parameters
    ----------
    walk : Walk or GraphWalk
        On a graph the number of steps is Poisson with the mean `t`, so that the kernel is positive
        semidefinite at any time.
    t : float
        The time of the walk. A longer one gives a wider kernel.
    normalize : bool
        Divide by √(k(x, x) k(y, y)). Otherwise the kernel's size depends on the unit, the density
        and the time, and so does the meaning of the SVM's `C`.

    Examples
    --------
    >>> from sklearn.svm import SVC
    >>> walk = fw.Walk(fw.Domain.box([0], [1]).mesh(0.02))
    >>> svm = SVC(kernel=fw.HeatKernel(walk, t=0.02)).fit([[0.1], [0.9]], [0, 1])
    >>> svm.predict([[0.3], [0.7]])
    array([0, 1])
    """

    def __init__(self, walk: Walk | GraphWalk, t: float, *, normalize: bool = True) -> None:
        self.walk, self.t, self.normalize = walk, t, normalize

    def __sklearn_clone__(self) -> "HeatKernel":
        return type(self)(**self.get_params(deep=False))  # a walk never changes, and has caches

    def __call__(self, X: "Rows", Y: "Rows | None" = None) -> np.ndarray:
        """The kernel between the rows of `X` and `Y`.

        Parameters
        ----------
        X : (m, D) array
            Points; on a graph that was made from weights, the numbers of nodes.
        Y : (n, D) array, optional
            The same. By default it is `X`.

        Returns
        -------
        (m, n) array
            The kernel for each pair.

        Examples
        --------
        >>> walk = fw.Walk(fw.Domain.box([0], [1]).mesh(0.02))
        >>> fw.HeatKernel(walk, t=0.01)([[0.4], [0.6]]).round(1)
        array([[1. , 0.4],
               [0.4, 1. ]])
        """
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
