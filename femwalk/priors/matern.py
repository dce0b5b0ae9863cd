"""Gaussian random fields."""

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from femwalk.checks import as_count, as_positive, as_random, frozen
from femwalk.errors import InputError, muted, warn
from femwalk.fem.fields.field import Field, field_of
from femwalk.fem.fields.function import Display, GridFunction
from femwalk.geometry.domain import Domain
from femwalk.geometry.mesh.mesh import Mesh
from femwalk.limits import require_memory
from femwalk.priors.field import MaternField
from femwalk.priors.ground import FEWEST_NODES, Ground, as_where
from femwalk.walk.walk import Walk

# By dimension: the edges along a range, and the nodes at which that takes some seconds.
EDGES, MOST_NODES = {1: 50, 2: 20, 3: 12}, {1: 100_000, 2: 50_000, 3: 12_000}
# A smoother field than this is dearer for each node, and needs only this share of the edges.
SMOOTH, FEWER = 2, 0.6
# Each unit of ν costs a solve.
SMOOTHEST = 25


class Matern:
    """A Gaussian field with mean zero, whose correlation goes round walls and along surfaces.

    In open space the correlation is 2^(1−ν)/Γ(ν) (kr)^ν K_ν(kr), with k = √(8ν) / range. That is
    about 0.14 at the range.

    Parameters
    ----------
    where : Domain, Mesh or Walk
        A domain is meshed to suit the range. A walk's diffusivity D stretches the range by √D, and
        its contacts and periodic walls hold; all other walls reflect.
    range : float
        In the mesh's unit.
    sigma : float
        The standard deviation at every node, those on walls included.
    nu : float, optional
        The smoothness, up to 25. By default it is 2 − d/2, which is the cheapest.

    Examples
    --------
    >>> prior = fw.Matern(fw.Domain.box([0], [10]), range=2.0, sigma=0.5)
    >>> prior.covariance([[4.0]]).round(2)  # sigma²
    array([[0.25]])
    >>> prior.sample(3, seed=0)([[1.0], [2.0]]).shape
    (3, 2)
    """

    def __init__(
        self,
        where: Domain | Mesh | Walk | MaternField,
        range: float,
        sigma: float = 1.0,
        *,
        nu: float | None = None,
    ) -> None:
        if not isinstance(where, MaternField):
            where = _checked(as_where(where, "where"), range, sigma, nu)
        self._inner: MaternField = where

    def __repr__(self) -> str:
        numbers = f"range {self.range:.4g}, sigma {self.sigma:.4g}, nu {self.nu:g}"
        return f"<Matern, {numbers}, on {repr(self.mesh)[1:]}"

    @property
    def range(self) -> float:
        """The distance at which the correlation has fallen to about 0.14."""
        return self._inner.range

    @property
    def sigma(self) -> float:
        """The standard deviation."""
        return self._inner.sigma

    @property
    def nu(self) -> float:
        """The smoothness."""
        return self._inner.nu

    @property
    def mesh(self) -> Mesh:
        """The mesh, in whose cells the field is linear."""
        return self._inner.ground.space.front

    @property
    def precision(self) -> sp.csr_array:
        """The sparse precision Q of the values at the nodes.

        If ν + d/2 is no whole number, the field is the sum of a few independent ones. Q then has a
        block for each, and `projector` adds them up.
        """
        matrix, spoilt = self._inner.precision
        if spoilt:
            warn(
                "rounding spoils this precision, though not the field's covariance or draws. Use a "
                "smaller nu, or a mesh whose shortest edges are nearer to the range."
            )
        return matrix

    def projector(self, points: ArrayLike) -> sp.csr_array:
        """The sparse A for which A @ values is the field at some points.

        Parameters
        ----------
        points : (m, D) array
            They must lie in the mesh.

        Returns
        -------
        sparse (m, N) array
            N is the size of `precision`: the number of nodes, times the number of its blocks.

        Examples
        --------
        >>> prior = fw.Matern(fw.Domain.box([0], [10]), range=2.0)
        >>> A = prior.projector([[2.5], [7.0]])
        >>> (A @ prior.mesh.points[:, 0]).round(2)  # it interpolates between nodes
        array([2.5, 7. ])
        """
        return sp.csr_array(sp.hstack([self._rows(points, "points")] * len(self._inner.terms)))

    def covariance(self, X: ArrayLike, Y: ArrayLike | None = None) -> np.ndarray:
        """The covariance of the field at two sets of points, or within one.

        Parameters
        ----------
        X, Y : (m, D) and (n, D) arrays
            Points in the mesh. `Y` is `X` by default.

        Returns
        -------
        (m, n) array

        Examples
        --------
        >>> prior = fw.Matern(fw.Domain.box([0], [10]), range=2.0)
        >>> prior.covariance([[4.0]], [[4.0], [6.0]]).round(2)  # 0.14 at the range
        array([[1.  , 0.14]])
        """
        first = self._rows(X, "X")
        second = first if Y is None else self._rows(Y, "Y")
        shape = first.shape[0], second.shape[0]
        what = f"a covariance of {shape[0]:,} × {shape[1]:,} points"
        require_memory(24.0 * shape[0] * shape[1], what, "Use the sparse precision.")
        found = self._inner.covariance(first, second)
        return (found + found.T) / 2 if Y is None else found

    @property
    def std(self) -> Field:
        """The standard deviation at the nodes. Between them, that of the field is a little less."""
        space = self._inner.ground.space
        return field_of(GridFunction(space, frozen(np.full(space.size, self.sigma)), "std"))

    def sample(self, n: int, seed: int | np.random.Generator | None = None) -> Field:
        """Draw the field at random.

        Parameters
        ----------
        n : int
            The number of draws.
        seed : int or numpy.random.Generator, optional
            The same number gives the same draws.

        Returns
        -------
        Field
            Its values are `(n, nodes)`.

        Examples
        --------
        >>> prior = fw.Matern(fw.Domain.box([0], [10]), range=2.0, sigma=0.5)
        >>> draws = prior.sample(500, seed=0)
        >>> print(draws.values.std().round(1))
        0.5
        """
        space, count = self._inner.ground.space, as_count(n, "n")
        require_memory(8.0 * count * space.size, f"{count:,} draws", "Take fewer at a time.")
        values, display = self._inner.draws(count, as_random(seed)), Display(levelled=True)
        return field_of(GridFunction(space, frozen(values), "field", ("draw",), display=display))

    def _rows(self, given: ArrayLike, name: str) -> sp.csr_array:
        space = self._inner.ground.space
        points = space.mesh.as_points(given, name)
        return space.interpolation(space.mesh.locate_inside(points, name))


def _checked(
    where: Domain | Mesh | Walk, length: float, sigma: float, nu: float | None
) -> MaternField:
    length, sigma = as_positive(length, "range"), as_positive(sigma, "sigma")
    dim = (where.mesh if isinstance(where, Walk) else where).dim
    nu = 2 - dim / 2 if nu is None else as_positive(nu, "nu")
    if nu > SMOOTHEST:
        raise InputError(f"nu may be up to {SMOOTHEST}; got {nu:g}. Its limit is `Walk.kernel`.")
    if isinstance(where, Domain):
        with muted():
            ground = Ground.meshed(where, FEWEST_NODES[dim])
        share = FEWER if nu > SMOOTH else 1
        nodes = min(ground.nodes_for(length / EDGES[dim] / share), MOST_NODES[dim] * share**dim)
        ground = Ground.meshed(where, nodes) if nodes > FEWEST_NODES[dim] else ground
    else:
        ground = Ground.of(where)
    ground.check_shown(length, "Give a finer Mesh, or check that the range is in its unit.")
    return MaternField(ground, length, sigma, nu)
