"""The walk that an estimator learns on, and where rows of data lie in it."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
import scipy.sparse as sp

from femwalk.density.base import as_expression
from femwalk.density.observations import leave_out
from femwalk.density.samples import Samples
from femwalk.errors import InputError, ResolutionWarning, note, warn
from femwalk.fem.expressions.base import Expression
from femwalk.fem.expressions.composite import Share, Sum
from femwalk.fem.fitting.choice import as_budget, linear_mesh
from femwalk.fem.problem.medium import DensityMedium, Model, as_model
from femwalk.fem.problem.problem import Problem
from femwalk.front import unwrap
from femwalk.geometry.domain import Domain
from femwalk.geometry.mesh.lattice import lattice
from femwalk.geometry.mesh.mesh import Mesh, mesh_of
from femwalk.geometry.shapes.around import strays
from femwalk.learn.reduction import Reduction, is_thin, reduction
from femwalk.markov.chain import Chain
from femwalk.markov.joining import joined
from femwalk.markov.neighbours import linked
from femwalk.walk.graph import GraphWalk
from femwalk.walk.walk import Walk

METHODS = ("auto", "mesh", "graph")
# The default mesh has this many nodes for each distinct row, within limits. A domain has its own
# detail to resolve.
NODES_PER_ROW, FEWEST, FEWEST_IN_DOMAIN, MOST = 8, 500, 5000, 20_000
# Rows that share so few nodes, beside the number that they could have, are not resolved.
CROWDED = 0.2
# Round the data, as a share of their extent; and the least side of the box, beside its longest.
MARGIN, THINNEST = 0.1, 0.02


@dataclass(frozen=True)
class Placement:
    """A `walk` on the rows, or on their `reduction`. `box` bounds a mesh that no user chose."""

    walk: Walk | GraphWalk
    reduction: Reduction | None = None
    box: np.ndarray | None = None

    @property
    def chain(self) -> Chain:
        return unwrap(self.walk).chain if isinstance(self.walk, GraphWalk) else unwrap(self.walk)

    def points(self, X: np.ndarray) -> np.ndarray:
        """The rows in the walk's own coordinates, and within any box."""
        points = X if self.reduction is None else self.reduction(X)
        return points if self.box is None else np.clip(points, *self.box)

    def loads(self, X: np.ndarray) -> sp.csr_array:
        """The weights of each row at the nodes. They sum to 1, or to 0 for a row out of reach."""
        if isinstance(self.walk, GraphWalk):
            return unwrap(self.walk).entries(X, "X")
        if sp.issparse(X):
            raise InputError("this estimator was fitted on a mesh, which takes no sparse rows.")
        space = unwrap(self.walk).discrete.space
        points = self.points(X)
        if self.box is not None:  # what is no further from the box than it is wide goes to its wall
            points = np.where(self.beyond(X)[:, None] <= 1, points, np.nan)
        location = space.mesh.locator.locate(points)
        weights = np.where(location.cells[:, None] >= 0, location.weights, 0)
        return space.interpolation(location._replace(weights=weights))

    def own_loads(self, X: np.ndarray) -> sp.csr_array:
        """The same for the rows that it was made from, which a graph need not search for."""
        return (
            unwrap(self.walk).loads(None, "X")
            if isinstance(self.walk, GraphWalk)
            else self.loads(X)
        )

    def beyond(self, X: np.ndarray) -> np.ndarray:
        """How far each row is from the box, as a share of its width."""
        if self.box is None:
            return np.zeros(X.shape[0])
        reduction = self.reduction
        points, off = (X, 0) if reduction is None else (reduction(X), reduction.beyond(X))
        gaps = np.maximum(np.abs(points - np.clip(points, *self.box)).max(axis=1), off)
        return gaps / np.ptp(self.box, axis=0).max()

    def placed(self, X: np.ndarray, fate: str) -> sp.csr_array:
        """The same, with a warning of the `fate` of rows that are out of reach."""
        loads = self.loads(X)
        if (lost := loads.sum(axis=1) == 0).any():
            given = isinstance(self.walk, Walk) and self.box is None
            warn(
                f"{lost.sum():,} of the {len(lost):,} rows, first row {lost.argmax()}, are "
                f"{'outside the domain' if given else 'far from all the data'}; {fate}."
            )
        return loads


def check_options(options: Any) -> None:
    """Refuse those of an estimator that make no walk."""
    domain, method = options.domain, options.method
    if method not in METHODS:
        raise InputError(f"unknown method {method!r}. Use one of: {', '.join(METHODS)}.")
    if not isinstance(domain, Domain | Mesh | None):
        raise InputError(
            "domain must be a Domain or a Mesh, such as Domain.read(path); "
            f"got {type(domain).__name__}."
        )
    as_budget(options.max_nodes)
    weight = options.prior_weight
    if not (isinstance(weight, Real) and 0 <= float(weight) <= 1):
        raise InputError(f"prior_weight must be a share from 0 to 1; got {weight!r}.")


def place_rows(
    options: Any, X: np.ndarray | None, *, sampled: bool = True, whole: bool = False
) -> Placement:
    """The walk that an estimator's `options` ask for. If `sampled`, the rows shape its density.

    If it is to be `whole`, the pieces of a graph of our own making are joined.
    """
    check_options(options)
    domain, method, tuned = options.domain, options.method, is_tuned(options)
    given = domain is not None or options.prior is not None
    if tuned and (method == "mesh" or (given and method == "auto")):
        warn("neighbors and epsilon shape a graph, and have no effect on a mesh.")
    if sp.issparse(X) and (given or method == "mesh"):
        raise InputError(
            "sparse rows need a graph: give no domain, no prior, and not method='mesh'."
        )
    if given:
        if method == "graph":
            raise InputError("a graph knows no domain and no prior. Use method='mesh'.")
        return _in_domain(options, X, sampled)
    if X is None:
        raise InputError("with no rows X there must be a prior or a domain.")
    if method == "graph" or (method == "auto" and (tuned or X.shape[1] > 3 or sp.issparse(X))):
        return on_graph(options, X, sampled, whole=whole)
    projection = reduction(X)
    points = X if projection is None else projection(X)
    ordered = points[np.lexsort(points.T[::-1])]  # several times quicker than np.unique
    distinct = ordered[np.r_[True, np.diff(ordered, axis=0).any(axis=1)]]
    may_switch = method == "auto" and sampled and options.model == "diffusion-map"
    if may_switch and is_thin(distinct):
        note("the rows lie on a curve or a sheet, so the walk is on a graph")
        return on_graph(options, X, sampled, whole=whole)
    box = box_round(distinct[~strays(distinct)])
    points = points[((points >= box[0]) & (points <= box[1])).all(axis=1)]
    mesh = lattice(box, points, options.max_nodes or _budget(len(distinct), FEWEST))
    corners = mesh.locator.locate(distinct).nodes
    shares = np.bincount(corners.ravel()) / corners.size
    if 1 / (shares @ shares) < CROWDED * min(len(distinct), len(mesh.points) / NODES_PER_ROW):
        if may_switch:
            note("the rows crowd into a few cells of a mesh, so the walk is on a graph")
            return on_graph(options, X, sampled, whole=whole)
        warn(
            "the rows crowd into a few cells of the mesh, which hides their detail. Raise "
            "max_nodes, give a domain, or use method='graph'.",
            ResolutionWarning,
        )
    density = Samples(points) if sampled else 1.0
    return Placement(Walk(mesh_of(mesh), density, model=_model(options)), projection, box)


def on_graph(
    options: Any, X: np.ndarray, sampled: bool, metric: Any = "euclidean", whole: bool = False
) -> Placement:
    if sampled and options.model != "diffusion-map":
        raise InputError(f"the model {options.model!r} needs method='mesh'; a graph has alpha.")
    links = linked(X, options.neighbors, getattr(options, "epsilon", "local"), None, metric)
    links = joined(links) if whole and not is_tuned(options) else links
    return Placement(GraphWalk(links, alpha=getattr(options, "alpha", 0.0)))


def is_tuned(options: Any) -> bool:
    """Whether the user has said how a graph is to be made."""
    return options.neighbors != "auto" or getattr(options, "epsilon", "local") != "local"


def _in_domain(options: Any, X: np.ndarray | None, sampled: bool) -> Placement:
    """The placement in a user's domain or prior, which is in the rows' own coordinates."""
    domain, box = options.domain, None
    prior = None if options.prior is None else as_expression(options.prior)
    if domain is None and prior is not None:
        box = _box_with_prior(prior, X)
        domain = Domain.box(*box)
    width = (domain.points if isinstance(domain, Mesh) else domain.bounds).shape[1]
    if X is not None and X.shape[1] != width:
        raise InputError(f"X has {X.shape[1]} columns, but the domain has {width} coordinates.")
    rows, density = 1 if X is None else len(X), as_expression(1.0)
    if X is not None and sampled:
        density = unwrap(Samples(X))
    if prior is not None and (weight := 1.0 if X is None else float(options.prior_weight)):
        share = Share(prior, rows * weight, "the prior")
        data = Share(density, rows * (1 - weight), "the data")
        density = share if weight == 1 else Sum([share, data])
    fewest = FEWEST_IN_DOMAIN * (2 if prior is not None and sampled else 1)
    budget = (options.max_nodes or _budget(rows, fewest)) if isinstance(domain, Domain) else None
    model = as_model(_model(options), domain.dim)
    problem = Problem(domain, DensityMedium(model.name, density, model), max_nodes=budget)
    walk = Walk(replace(problem, shape=linear_mesh(problem), max_nodes=None))
    placement = Placement(walk, None, box)
    if X is not None and not any(part.samples is not None for part in density.parts()):
        loads = placement.loads(X)
        leave_out(np.flatnonzero(loads.sum(axis=1) == 0), X, loads.data, unwrap(walk.mesh), "rows")
    return placement


def _box_with_prior(prior: Expression, X: np.ndarray | None) -> np.ndarray:
    known = [each for each in (X, *(p.support for p in prior.parts())) if each is not None]
    if not known:
        raise InputError("this prior has no bounds of its own. Give a domain.")
    widths = sorted({each.shape[1] for each in known})
    if len(widths) > 1 or widths[0] > 3:
        raise InputError(
            "a prior needs rows with its own 1, 2 or 3 coordinates; got "
            f"{' and '.join(map(str, widths))}."
        )
    return box_round(np.vstack(known))


def box_round(points: np.ndarray) -> np.ndarray:
    low, high = points.min(axis=0), points.max(axis=0)
    if (low == high).all():
        raise InputError("all rows are the same point. Give a domain, or more rows.")
    margins = MARGIN * np.maximum(high - low, THINNEST * (high - low).max())
    margins = np.maximum(margins, (high - low).max() / len(points))
    return np.array([low - margins, high + margins])


def _budget(rows: int, fewest: int) -> int:
    return int(np.clip(NODES_PER_ROW * rows, fewest, MOST))


def _model(options: Any) -> Any:
    if options.model == "diffusion-map":
        return Model.diffusion_map(getattr(options, "alpha", 0.0))
    return options.model
