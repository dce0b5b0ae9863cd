"""The continuous random walk."""

from collections.abc import Mapping
from functools import cache, cached_property, partial
from types import MappingProxyType
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from femwalk.checks import as_count, as_numbers, as_positive
from femwalk.density.base import Density, DensityLike, as_expression
from femwalk.density.components import as_drift, as_tensor
from femwalk.errors import InputError
from femwalk.fem.assembly import DiscreteProblem, discretise
from femwalk.fem.expressions.base import Expression
from femwalk.fem.expressions.composite import padded
from femwalk.fem.expressions.tabulated import Interpolant
from femwalk.fem.fields.field import Field, field_of
from femwalk.fem.fields.function import GridFunction
from femwalk.fem.forms import linear_basis
from femwalk.fem.problem.conditions import Boundary, Condition, as_conditions
from femwalk.fem.problem.medium import (
    DensityMedium,
    Given,
    GivenMedium,
    Medium,
    Model,
    as_model,
    diffusing,
)
from femwalk.fem.problem.problem import Problem, as_shape, bounds_of, probes_in
from femwalk.fem.problem.targets import Target
from femwalk.files import PathLike
from femwalk.geometry.domain import Domain
from femwalk.geometry.frame import is_one_point
from femwalk.geometry.mesh.mesh import Mesh
from femwalk.geometry.mesh.metric import Metric
from femwalk.geometry.polylines import as_paths
from femwalk.markov.chain import MeshChain
from femwalk.markov.evolution.run import Run, evolve
from femwalk.markov.gram import as_prior, backward
from femwalk.markov.kernels import Kernels, Located
from femwalk.markov.labels import labelled_time
from femwalk.markov.modes import modes
from femwalk.markov.structure import gap_time
from femwalk.markov.timing import as_times
from femwalk.markov.transition import refined_for, transition
from femwalk.numerics.eigen.slowest import ACCURACY
from femwalk.numerics.time.integrator import Integrator
from femwalk.output.paths import path_frame
from femwalk.paths.action import action, least_action_path
from femwalk.paths.arrival import absorbed, survival
from femwalk.paths.hitting import hitting
from femwalk.paths.sampling import sample_paths
from femwalk.results.evolution import EvolutionResult
from femwalk.walk.evolution import Evolution
from femwalk.walk.spectrum import Spectrum
from femwalk.walk.transition import Transition


class Walk:
    """A random walk whose speed depends on a density ρ:  ρᵃ ∂φ/∂t = c ∇·(ρᵇ ∇φ).

    Parameters
    ----------
    where : Mesh or Domain
        A domain is meshed to fit: cells are small where the walker is slow or the density changes
        fast, and follow the borders of regions.
    density : number, function of (m, D) points, node values, Field, dict by region, or Density
        ρ is used as given, never normalised.
    model : str or Model
        "yeang-szummer" (a = 2/d, b = 0), "lattice" (1, 1 − 2/d), "diffusion-map" (2, 2),
        "fick" (0, −2/d), or `Model(a, b)`.
    rate : float
        The constant c.
    boundary : "reflecting", "absorbing", a condition or a list, or a dict of those by wall name
        Conditions are `Robin`, `Fixed`, `Flux`, `Open`, `Periodic` and `Contact`. Unnamed walls
        reflect, unless the key "boundary" says otherwise. Where two names overlap, the later holds.
    metric : function from (m, D) points to (m, D, D) matrices, optional
        A Riemannian metric, which `walk.mesh` then carries.
    floor : "auto" or float
        The least density; ρ = 0 would mean infinite speed. "auto" leaves a positive density
        alone, and raises one that vanishes or fades out to 1e-3 of its mass-weighted median.
    focus : (m, D) points, optional
        Sources known in advance. A domain gets smaller cells round them.
    max_nodes : int, optional
        The budget for a domain's mesh: by default about 2,000 in 1D, 20,000 in 2D, 9,000 in 3D.
    time_unit : str, optional
        A label for times in pictures, tables and files, such as "days". It converts nothing.
    order : "auto" or int
        That of the polynomials in each cell: up to 8, or 5 in a solid. "auto" is 1 on a `Mesh`, and
        on a domain whatever suits its shape and density. `walk.mesh` goes through all their nodes.
    accuracy : float, optional
        The relative error that is allowed. Each call then refines a coarse mesh until its own
        answer is that good, within `max_nodes`, and warns if it is not.
    drift : vector, function from (m, D) to (m, D), Varying, Field, or dict by region, optional
        The walkers' velocity, in the mesh's unit for each unit of time; east and north on a map.
        The parts of a vector may be densities, such as two rasters.
    axisymmetric : bool
        Whether the shape is turned about x = 0. Totals and flows are then those of the whole body.
    """

    def __init__(
        self,
        where: Mesh | Domain | Problem | DiscreteProblem,
        density: DensityLike = 1.0,
        *,
        model: str | Model = "yeang-szummer",
        rate: float = 1.0,
        boundary: Boundary = "reflecting",
        metric: Metric | None = None,
        floor: float | str = "auto",
        focus: ArrayLike | None = None,
        max_nodes: int | None = None,
        time_unit: str | None = None,
        order: int | str = "auto",
        accuracy: float | None = None,
        drift: Any = None,
        axisymmetric: bool = False,
    ) -> None:
        if not isinstance(where, Problem | DiscreteProblem):
            model, walls = as_model(model, as_shape(where).dim), as_conditions(boundary)
            medium = DensityMedium.checked(as_expression(density), model, rate, floor)
            rest = metric, focus, max_nodes, time_unit, order, accuracy
            where = _problem(where, medium, walls, rest, drift, None, axisymmetric)
        self._discrete = discretise(where) if isinstance(where, Problem) else where

    @classmethod
    def from_diffusivity(
        cls,
        where: Mesh | Domain,
        D: DensityLike,
        *,
        model: str = "yeang-szummer",
        boundary: Boundary = "reflecting",
        metric: Metric | None = None,
        focus: ArrayLike | None = None,
        max_nodes: int | None = None,
        time_unit: str | None = None,
        order: int | str = "auto",
        accuracy: float | None = None,
        drift: Any = None,
        axisymmetric: bool = False,
    ) -> "Walk":
        """A walk with the diffusivity `D`, in the mesh's unit squared for each unit of time.

        "yeang-szummer" is ecological diffusion, ∂p/∂t = ∇²(D p), under which walkers gather where
        they are slow. Under "fick", ∂p/∂t = ∇·(D ∇p), they spread evenly. `D` is anything that a
        conductivity can be; see `from_coefficients`. The other arguments are those of `Walk`.
        """
        if not (isinstance(model, str) and model in ("yeang-szummer", "fick")):
            raise InputError(f"a diffusivity's model is 'yeang-szummer' or 'fick'; got {model!r}.")
        size, tensor = as_tensor(D, "diffusivity", cache(partial(probes_in, as_shape(where))))
        medium, walls = diffusing(model, Given(size, "diffusivity")), as_conditions(boundary)
        rest = metric, focus, max_nodes, time_unit, order, accuracy
        return _as(cls, _problem(where, medium, walls, rest, drift, tensor, axisymmetric))

    @classmethod
    def from_coefficients(
        cls,
        where: Mesh | Domain,
        *,
        conductivity: DensityLike = 1.0,
        capacity: DensityLike = 1.0,
        boundary: Boundary = "reflecting",
        metric: Metric | None = None,
        focus: ArrayLike | None = None,
        max_nodes: int | None = None,
        time_unit: str | None = None,
        order: int | str = "auto",
        accuracy: float | None = None,
        drift: Any = None,
        axisymmetric: bool = False,
    ) -> "Walk":
        """The walk of  w ∂φ/∂t = ∇·(κ ∇φ), in physical units.

        `conductivity` is κ, and `capacity` is w, for each unit of volume. Each is anything that a
        density can be, or `Varying`. κ may also be a `(D, D)` matrix, a function that gives
        `(m, D, D)`, or a dict of numbers and matrices. The other arguments are those of `Walk`.
        """
        w = Given(as_expression(capacity), "capacity")
        probes = cache(partial(probes_in, as_shape(where)))
        size, tensor = as_tensor(conductivity, "conductivity", probes)
        medium = GivenMedium("coefficients", w, Given(size, "conductivity"))
        walls, rest = (
            as_conditions(boundary),
            (metric, focus, max_nodes, time_unit, order, accuracy),
        )
        return _as(cls, _problem(where, medium, walls, rest, drift, tensor, axisymmetric))

    def __repr__(self) -> str:
        return f"<Walk, {self._discrete.problem.medium.name}, on {repr(self.mesh)[1:]}"

    @cached_property
    def _inner(self) -> MeshChain:
        return MeshChain(self._discrete)

    @cached_property
    def _linear(self) -> MeshChain:
        linear = self._discrete.linear
        return self._inner if linear is self._discrete else MeshChain(linear)

    @property
    def order(self) -> int:
        """That of the polynomials in each cell."""
        return self._discrete.space.order

    @property
    def mesh(self) -> Mesh:
        """The mesh, with the walk's metric."""
        return self._discrete.space.front

    @property
    def model(self) -> Model | None:
        """The exponents a and b; None if the coefficients were given."""
        return self._discrete.problem.medium.model

    @property
    def rate(self) -> float:
        """The constant c."""
        return self._discrete.problem.medium.rate

    @property
    def time_unit(self) -> str | None:
        """The label of times."""
        return self._discrete.problem.time_unit

    @property
    def density(self) -> Field:
        """The average of ρ in each cell, after the floor."""
        return field_of(self._discrete.density_function)

    @property
    def settings(self) -> Mapping[str, Any]:
        """What was chosen: the `floor`, the `share_raised` to it, and any `bandwidth`."""
        return MappingProxyType(self._discrete.settings)

    @property
    def mass_matrix(self) -> sp.csr_array:
        """M = ∫ w N_i N_j, `(nodes, nodes)`. For linear cells it is lumped, and so diagonal."""
        self._discrete.require_constant()
        return sp.csr_array(self._discrete.mass.matrix, copy=True)

    @property
    def stiffness_matrix(self) -> sp.csr_array:
        """K in M φ' + K φ = 0, `(nodes, nodes)`, with any drift, and walls that leak or join.

        That equation holds in the rows of `free_nodes`.
        """
        own = self._discrete
        own.require_constant()
        return sp.csr_array(sum(own.leaks.values(), own.transport.operator().matrix), copy=True)

    @property
    def free_nodes(self) -> np.ndarray:
        """The numbers of the nodes that no absorbing or fixed wall holds."""
        return self._discrete.free.copy()

    @property
    def basis(self) -> Any:
        """A linear `skfem.Basis` on `mesh`, in its coordinates, whose unknowns are its nodes.

        So `basis.interpolate(field.values)` goes into your own forms. A surface has none.
        """
        return linear_basis(self._discrete.mesh)

    def to_geopandas(self, paths: ArrayLike, t: float = 1.0) -> Any:
        """A GeoDataFrame of `paths` `(n, m, D)` that run from 0 to `t`, in the mesh's CRS.

        Each has a line, its number as `path`, and its `duration`, which absorption cuts short.
        """
        return path_frame(paths, t, self.mesh.crs)

    def transition(
        self,
        source: ArrayLike | Density | Field,
        t: ArrayLike | None = None,
        *,
        tol: float = 1e-6,
        solver: str = "auto",
        time_steps: int | None = None,
        estimate_error: bool | None = None,
        store: PathLike | None = None,
        client: Any = None,
    ) -> Transition["Walk"]:
        """Where a walker that starts at `source` is after time `t`.

        Parameters
        ----------
        source : a point (D,), points (S, D), or a density to draw the start from
        t : one time or several
            By default, six times from just resolved by the mesh to nearly mixed.
        tol : float
            Bounds the error of the time integration for each source and time, relative to the
            result, in the M norm and the max norm. Values under `tol` × the peak are noise.
        solver : "auto", "chebyshev", "products", "backward-euler" or "bdf2"
            "auto" takes the cheapest method, which the result's `settings` name. "products" needs
            no factor. The last two take `time_steps` equal steps to each time, and ignore `tol`.
        estimate_error : bool, optional
            Whether to find the result's `mesh_error` now, or never. By default it is found now on
            a domain, where over 1% warns, and on a user's mesh when it is first asked for.
        store : path of a .npy file, optional
            φ `(S, T, nodes)` goes there as it is found, and the result reads it from there.
        client : dask.distributed.Client, optional
            Its workers share the sources out.
        """
        integrator = Integrator(solver, tol, time_steps, client)
        times, start = None if t is None else as_times(t), self._source(source)
        result = transition(self._discrete, start, times, integrator, estimate_error, store)
        return Transition(self._behind(result.discrete), result)

    def evolve(
        self,
        initial: DensityLike,
        t: ArrayLike,
        *,
        supply: DensityLike = 0.0,
        decay: DensityLike = 0.0,
        amounts: bool = False,
        tol: float = 1e-6,
    ) -> Evolution["Walk"]:
        """Solve  w ∂φ/∂t + ∇·(w φ v) = ∇·(κ ∇φ) − decay w φ + supply,  with the walls' values.

        Parameters
        ----------
        initial : anything that a density can be, of either sign
            Of an earlier result, the latest time is taken, and the clock of a `Varying` goes on.
        t : one time or several
            Since the start: 0 is the start, and `inf` the steady state.
        supply : the same, or Varying
            What is added for each unit of time and of volume; `Points` for releases.
        decay : the same, but not negative
            The share lost for each unit of time.
        amounts : bool
            Whether `initial` and the result are w φ (a concentration) and not φ (a temperature).
            The values of walls are always of φ.
        tol : float
            As for `transition`.
        """
        tol, times = float(Integrator(tol=tol).tol), as_times(t, closed=True)
        if isinstance(initial, Field) and initial.axes == ("time",) and initial.times is not None:
            initial = initial[int(np.argmax(initial.times))]
        start, added, lost = (padded(as_expression(each)) for each in (initial, supply, decay))
        epoch = start.function.clock if isinstance(start, Interpolant) else 0.0
        result = evolve(self._discrete, Run(start, times, added, lost, amounts, tol, epoch))
        return Evolution(self._behind(result.discrete), result)

    def kernel(
        self,
        X: ArrayLike,
        Y: ArrayLike | None = None,
        *,
        t: float,
        tol: float = 1e-6,
        solver: str = "auto",
        client: Any = None,
    ) -> np.ndarray:
        """The heat kernel k_t(x, y), `(len(X), len(Y))`: symmetric and positive semidefinite.

        `tol` is relative to the peak of the field from each row of the shorter of `X` and `Y`.
        The solver "chebyshev" takes a solve for each such row, and holds only a block of fields
        at once. "spectrum" sums the slow modes, if they can meet `tol`. "auto" takes the cheapest
        of all methods. The workers of a Dask `client` share the solves out.
        """
        self._discrete.require_symmetry("the kernel")
        chain, first, second = self._located(X, Y, t)
        return Kernels(chain, t, tol, solver, client).between(first, second)

    def distance(
        self,
        X: ArrayLike,
        Y: ArrayLike | None = None,
        *,
        t: float,
        tol: float = 1e-9,
        client: Any = None,
    ) -> np.ndarray:
        """The diffusion distance, `(len(X), len(Y))`: how unlike the walks from two points are.

        It is the distance in the map √Z exp(−λ t) v(x) over all modes, where Z = ∫ w. `tol` bounds
        the error of its square, relative to the squared size of the map.
        """
        self._discrete.require_symmetry("the diffusion distance")
        chain, first, second = self._located(X, Y, t, both=True)
        return Kernels(chain, t, tol, client=client).distances(first, second)

    def posterior(
        self,
        starts: ArrayLike,
        Y: ArrayLike,
        *,
        t: float,
        prior: ArrayLike | None = None,
        tol: float = 1e-8,
        client: Any = None,
    ) -> np.ndarray:
        """The chance that a walker seen at each of `Y` came from each of `starts`.

        The result is `(len(starts), len(Y))`, and its columns sum to 1. `prior` weighs the starts,
        equally by default. A point that no start reaches gets the prior, with a warning.
        """
        space = self._discrete.linear.space
        first, second = Located.of(space, starts, "starts"), Located.of(space, Y, "Y")
        prior = as_prior(prior, len(first.points))
        block = Kernels(self._linear, t, tol, client=client).block(first, second)
        return backward(block.values, tol * block.peaks, prior)

    def spectrum(self, k: int, *, tol: float = ACCURACY) -> Spectrum:
        """The `k` slowest modes, repeated eigenvalues included. Signs and order are repeatable.

        `tol` bounds each mode's relative residual. A rate's error is about its square.
        """
        self._discrete.require_symmetry("the spectrum")
        discrete, (values, _, rates), error = modes(self._inner, k, float(Integrator(tol=tol).tol))
        assert rates is not None
        functions = field_of(GridFunction(discrete.space, values, "mode", ("mode",)))
        return Spectrum(rates, functions, error)

    def suggest_time(self, X: ArrayLike | None = None, labels: ArrayLike | None = None) -> float:
        """One time that shows the density's main structure: that of the spectrum's widest gap.

        Given points `X` and their `labels`, it is the time at which walks from them best predict
        each other's labels and part the density most cleanly. One label a class is enough.
        """
        self._discrete.require_symmetry("suggest_time")
        if X is None and labels is None:
            return gap_time(self._linear)
        linear = self._discrete.linear
        loads = linear.restricted(Located.of(linear.space, X, "X").loads)
        return labelled_time(self._linear, loads, labels)

    def sample_paths(
        self,
        source: ArrayLike | Density | Field,
        t: float,
        n: int,
        *,
        end: ArrayLike | None = None,
        steps: int = 100,
        seed: int | np.random.Generator | None = None,
    ) -> np.ndarray:
        """`n` random paths, `(n, steps + 1, D)`, at equal times from 0 to `t`; NaN once absorbed.

        Parameters
        ----------
        source : a point, a point for each path, or a density to draw the starts from
        end : a point, optional
            The paths are then bridges: those of the walkers that are there at `t`.
        steps : int
            The resolution of the output, and not the accuracy. Walkers go round an island even
            where a straight line between two outputs crosses it.
        """
        time, count, steps = as_positive(t, "t"), as_count(n, "n"), as_count(steps, "steps")
        start = self._source(source)
        start = start if isinstance(start, np.ndarray) else start.pinned(self._discrete.space)
        return sample_paths(self._discrete.linear, start, time, count, end, steps, seed)

    def action(self, path: ArrayLike, t: float) -> Any:
        """S = ∫ |ẋ|² / 4D dt along `(m, D)` points, evenly spaced from 0 to `t` (eq. 23, 28).

        The path has the weight exp(−S). Paths `(n, m, D)` give `n` values: NaN for one that ends
        in NaN, and infinity, with a warning, for one whose straight steps cross a hole. For a
        sampled path, take more `steps`.
        """
        self._discrete.require_symmetry("the action")
        paths = as_paths(as_numbers(path, "path"), self._discrete.mesh.width, "path")
        time = as_positive(t, "t")
        values = np.array([action(self._discrete.linear, each, time) for each in paths])
        return values if np.ndim(path) == 3 else float(values[0])

    def least_action_path(
        self, start: ArrayLike, end: ArrayLike, *, steps: int = 200
    ) -> np.ndarray:
        """The path with the least action, as `(steps + 1, D)` points at equal times.

        It is the geodesic of the metric over D, whatever the time, and so keeps to where walkers
        are fast. It knows nothing of the drift that a varying κ gives.
        """
        self._discrete.require_symmetry("the path of least action")
        return least_action_path(self._discrete.linear, start, end, as_count(steps, "steps"))

    def hitting_time(self, target: Any) -> Field:
        """From each point, the mean time until a walker reaches `target` or a wall absorbs it.

        A target is the name of a wall or a region, "boundary" for every wall, a `Domain`, a rule
        on points, or a list of those. The time is infinite where neither can happen.
        """
        targets = [Target.of(target, "the target", self._discrete.mesh)]
        return field_of(hitting(self._discrete, targets, False))

    def hitting_probability(self, target: Any, avoid: Any = None) -> Field:
        """From each point, the chance of reaching `target` before `avoid` or absorption.

        To avoid "boundary" is to avoid the walls that are not in the target.
        """
        targets = [Target.of(target, "the target", self._discrete.mesh)]
        if avoid is not None:
            targets.append(Target.of(avoid, "avoid", self._discrete.mesh))
        return field_of(hitting(self._discrete, targets, True))

    def survival(
        self,
        source: ArrayLike | Density | Field,
        t: ArrayLike,
        *,
        target: Any = None,
        tol: float = 1e-6,
    ) -> np.ndarray:
        """The chance `([S,] [T])` that by `t` a walker is neither absorbed nor has met `target`."""
        return survival(self._discrete, self._source(source), as_times(t, closed=True), target, tol)

    def absorbed(
        self, source: ArrayLike | Density | Field, t: ArrayLike = np.inf, *, tol: float = 1e-6
    ) -> dict[str, np.ndarray]:
        """The share `([S,] [T])` of walkers that each named wall has taken by `t`.

        "boundary" is all walls together. Walls that reflect are left out.
        """
        return absorbed(self._discrete, self._source(source), as_times(t, closed=True), tol)

    def _source(self, given: Any) -> np.ndarray | Expression:
        """A density, or else points: `(D,)` if one was given so, and otherwise `(S, D)`."""
        if isinstance(given, Density) or callable(given):
            return as_expression(given)
        points = self._discrete.mesh.as_points(given, "the source")
        if not len(points):
            raise InputError("there is no source: the list of points is empty.")
        return points[0] if is_one_point(given) and len(points) == 1 else points

    def _behind(self, discrete: DiscreteProblem) -> "Walk":
        """The walk of a result on `discrete`."""
        same = discrete is self._discrete or discrete.problem.accuracy is None
        return self if same else _as(type(self), discrete)

    def _located(
        self, X: Any, Y: Any, t: Any, both: bool = False
    ) -> tuple[MeshChain, Located, Located]:
        """Two sets of points, on cells that suit the walks from the fewer, or from `both`."""
        first, second = Located.pair(self._discrete.space, X, Y)
        if self._discrete.problem.accuracy is None:
            return self._inner, first, second
        sets = sorted((first.points, second.points), key=len)[: 1 + (both and first is not second)]
        discrete = refined_for(self._discrete, np.vstack(sets), as_times(t))
        return MeshChain(discrete), *Located.pair(discrete.space, X, Y)


def _problem(
    where: Mesh | Domain,
    medium: Medium,
    walls: Mapping[str, Condition],
    rest: Any,
    drift: Any,
    tensor: tuple[Expression, ...] | None,
    axisymmetric: bool,
) -> Problem:
    if not isinstance(axisymmetric, bool | np.bool_):
        raise InputError(f"axisymmetric is True or False; got {axisymmetric!r}.")
    velocity = as_drift(drift, bounds_of(as_shape(where)).shape[1])
    own: Any = {"drift": velocity, "tensor": tensor, "axisymmetric": bool(axisymmetric)}
    return Problem(where, medium, walls, *rest, **own)


def _as(kind: type[Walk], problem: Problem | DiscreteProblem) -> Walk:
    """A walk of a user's subclass, whose own constructor may take other arguments."""
    walk = Walk(problem)
    walk.__class__ = kind
    return walk


def load(folder: PathLike) -> Any:
    """The `Transition` or `Evolution` in a result folder, with a walk that can go on."""
    from femwalk.output.reading import read_result  # meshio is slow to import

    result = read_result(folder)
    walk = Walk(result.discrete)
    if isinstance(result, EvolutionResult):
        return Evolution(walk, result)
    return Transition(walk, result)
