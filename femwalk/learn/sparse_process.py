"""A Gaussian process that is too rough for a walk's slow modes, as a Matérn field on its mesh."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from femwalk.errors import muted
from femwalk.geometry.domain import Domain
from femwalk.geometry.mesh.lattice import lattice
from femwalk.geometry.mesh.mesh import mesh_of
from femwalk.learn.process import Chosen
from femwalk.priors.families import Gaussian
from femwalk.priors.fit import Fit
from femwalk.priors.fitting.data import Values
from femwalk.priors.fitting.run import BUDGETS, NODES_PER_ROW, fitted
from femwalk.priors.fitting.settings import Asked
from femwalk.priors.ground import Ground, Where


@dataclass(frozen=True, eq=False)
class SparseProcess:
    chosen: Chosen
    fit: Fit

    def at(self, loads: sp.csr_array, points: np.ndarray, with_variance: bool) -> np.ndarray:
        placed, level = loads.sum(axis=1) > 0, next(iter(self.fit.table().values()))
        found = np.array([[level.estimate], [level.std]]).repeat(len(points), axis=1)
        if placed.any():
            found[:, placed] = self.fit.predicted(points[placed], {})
        return np.array([found[0], found[1] ** 2])


def sparse_process(
    where: Where | np.ndarray, points: np.ndarray, y: np.ndarray, noise: float | None
) -> SparseProcess:
    """The likeliest one on a shape or in a box. The noise may have a known variance."""
    sizes = {"offset": np.zeros(len(y)), "trials": np.ones(len(y)), "numbers": np.arange(len(y))}
    data = Values(kind=Gaussian, points=points, y=y, columns={}, densities={}, classes=[], **sizes)
    nodes = int(np.clip(NODES_PER_ROW * len(y), *BUDGETS[2]))
    if isinstance(where, np.ndarray):
        where = mesh_of(lattice(where, points, nodes))
    elif isinstance(where, Domain):  # the detail is known to be fine, however long the range
        where = mesh_of(Ground.meshed(where, nodes).mesh)
    with muted():  # its remarks are of intervals, which a regressor does not give
        fit = fitted(
            data, where, Asked(None, None, noise and noise**0.5, None, "auto", "auto"), None
        )
    prior, variance = fit.prior, fit.parameters["noise"].estimate ** 2
    size = prior.ground.space.size
    chosen = Chosen(prior.range**2 / 8, prior.nu, variance, fit.evidence, size, prior.sigma**2)
    return SparseProcess(chosen, fit)
