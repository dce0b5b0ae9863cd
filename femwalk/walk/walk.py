"""The continuous random walk."""

from collections.abc import Callable, Mapping
from functools import cache, cached_property, partial
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from femwalk.checks import as_count, as_numbers, as_positive
from femwalk.density.base import Density, DensityLike, as_expression
from femwalk.density.components import Drift, as_drift, as_tensor
from femwalk.errors import InputError
from femwalk.fem.assembly import DiscreteProblem, discretise
from femwalk.fem.expressions.base import Expression
from femwalk.fem.expressions.composite import padded
from femwalk.fem.expressions.tabulated import Interpolant
from femwalk.fem.fields.field import Field, field_of
from femwalk.fem.fields.function import GridFunction
from femwalk.fem.forms import Basis, linear_basis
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
from femwalk.fem.problem.targets import Target, TargetLike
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

if TYPE_CHECKING:
    from distributed import Client

    from femwalk.formats.hints import GeoDataFrame

# Where walkers start: points, or a density to draw them from.
Start = ArrayLike | Density | Field | Callable[[np.ndarray], ArrayLike]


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
        Sources known in advance. A domain gets smaller cells round them, and a plane one fewer
        cells in all.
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

    Examples
    --------
    >>> line = fw.Domain.box([0], [1])
    >>> walk = fw.Walk(line, lambda x: 1 + x[:, 0])
    >>> late = walk.transition([0.2], t=10.0)
    >>> late.probability([[0.0], [1.0]]).round(2)  # walkers gather in proportion to ρ²
    array([0.43, 1.71])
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
        drift: Drift | None = None,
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
        drift: Drift | None = None,
        axisymmetric: bool = False,
    ) -> "Walk":
        """A walk with the diffusivity `D`, in the mesh's unit squared for each unit of time.

        Parameters
        ----------
        where : Mesh or Domain
            As for `Walk`.
        D : anything that a conductivity can be
            For example a number, or a function of `(m, D)` points. See `from_coefficients`.
        model : "yeang-szummer" or "fick"
            "yeang-szummer" is ecological diffusion, ∂p/∂t = ∇²(D p), under which walkers gather
            where they are slow. Under "fick", ∂p/∂t = ∇·(D ∇p), they spread evenly.
        boundary, metric, focus, max_nodes, time_unit, order, accuracy, drift, axisymmetric
            As for `Walk`.

        Returns
        -------
        Walk

        Examples
        --------
        >>> walk = fw.Walk.from_diffusivity(fw.Domain.box([0], [10]), 0.5, boundary="absorbing")
        >>> walk.hitting_time("boundary")([[5.0]]).round(1)  # x (10 − x) / 2D
        array([25.])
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
        drift: Drift | None = None,
        axisymmetric: bool = False,
    ) -> "Walk":
        """The walk of  w ∂φ/∂t = ∇·(κ ∇φ), in physical units.

        Parameters
        ----------
        where : Mesh or Domain
            As for `Walk`.
        conductivity : anything that a density can be, Varying, or a tensor
            This is κ. A tensor is a `(D, D)` matrix, a function that gives `(m, D, D)`, or a dict
            of numbers and matrices by region.
        capacity : anything that a density can be, or Varying
            This is w, for each unit of volume.
        boundary, metric, focus, max_nodes, time_unit, order, accuracy, drift, axisymmetric
            As for `Walk`.

        Returns
        -------
        Walk

        Examples
        --------
        >>> rod = fw.Domain.box([0], [1])
        >>> walk = fw.Walk.from_coefficients(rod, conductivity=2.0, boundary=fw.Fixed(20.0))
        >>> walk.evolve(20.0, np.inf, supply=80.0)([[0.5]]).round(1)  # 20 + supply / 8κ
        array([25.])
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
    def basis(self) -> Basis:
        """A linear `skfem.Basis` on `mesh`, in its coordinates, whose unknowns are its nodes.

        So `basis.interpolate(field.values)` goes into your own forms. A surface has none.
        """
        return linear_basis(self._discrete.mesh)

    def to_geopandas(self, paths: ArrayLike, t: float = 1.0) -> "GeoDataFrame":
        """Paths as a GeoDataFrame of lines, in the mesh's CRS.

        Parameters
        ----------
        paths : (n, m, D) array
            Paths such as `sample_paths` gives. D is 2 or 3.
        t : float
            The paths run from 0 to this time.

        Returns
        -------
        geopandas.GeoDataFrame
            Each row has a line, the path's number as `path`, and its `duration`, which absorption
            cuts short. A path with fewer than two points has no row.

        Examples
        --------
        >>> walk = fw.Walk(fw.Mesh([[0, 0], [1, 0], [0, 1]], [[0, 1, 2]]))
        >>> frame = walk.to_geopandas([[[0, 0], [0.3, 0.4]]], t=2.0)
        >>> frame.length.tolist(), frame["duration"].tolist()
        ([0.5], [2.0])
        """
        return path_frame(paths, t, self.mesh.crs)

    def transition(
        self,
        source: Start,
        t: ArrayLike | None = None,
        *,
        tol: float = 1e-6,
        solver: str = "auto",
        time_steps: int | None = None,
        estimate_error: bool | None = None,
        store: PathLike | None = None,
        client: "Client | None" = None,
    ) -> Transition["Walk"]:
        """Where a walker that starts at `source` is after time `t`.

        Parameters
        ----------
        source : a point (D,), points (S, D), or a density to draw the start from
            A density is a `Density`, a `Field` or a function of points.
        t : float or (T,) array, optional
            By default, six times from just resolved by the mesh to nearly mixed.
        tol : float
            Bounds the error of the time integration for each source and time, relative to the
            result, in the M norm and the max norm. Values under `tol` × the peak are noise.
        solver : "auto", "chebyshev", "products", "backward-euler" or "bdf2"
            "auto" takes the cheapest method, which the result's `settings` name. "products" needs
            no factor. The last two ignore `tol`.
        time_steps : int, optional
            "backward-euler" and "bdf2" take this many equal steps to each time.
        estimate_error : bool, optional
            Whether to find the result's `mesh_error` now, or never. By default it is found now on
            a domain, where over 1% warns, and on a user's mesh when it is first asked for.
        store : path of a .npy file, optional
            φ `(S, T, nodes)` goes there as it is found, and the result reads it from there.
        client : dask.distributed.Client, optional
            Its workers share the sources out.

        Returns
        -------
        Transition
            Its fields, such as `probability`, have values `([S,] [T,] nodes)`. An axis is there
            when the argument had it.

        Examples
        --------
        >>> result = fw.Walk(fw.Domain.box([0], [1])).transition([0.5], t=0.01)
        >>> result.probability([[0.5]]).round(2)  # 1 / √(4πt)
        array([2.82])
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
        t : float or (T,) array
            The times since the start: 0 is the start, and `inf` the steady state.
        supply : anything that a density can be, of either sign, or Varying
            What is added for each unit of time and of volume; `Points` for releases.
        decay : as `supply`, but not negative
            The share lost for each unit of time.
        amounts : bool
            Whether `initial` and the result are w φ (a concentration) and not φ (a temperature).
            The values of walls are always of φ.
        tol : float
            As for `transition`.

        Returns
        -------
        Evolution
            A `Field` with values `([T,] nodes)`, which also has the totals and the flows.

        Examples
        --------
        >>> result = fw.Walk(fw.Domain.box([0], [1]).mesh(0.1)).evolve(1.0, [0, 1, 2], decay=1.0)
        >>> result.total.round(3)  # exp(−t)
        array([1.   , 0.368, 0.135])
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
        client: "Client | None" = None,
    ) -> np.ndarray:
        """The heat kernel k_t(x, y), which is symmetric and positive semidefinite.

        Parameters
        ----------
        X, Y : (m, D) and (n, D) arrays
            The points. `Y` is `X` by default.
        t : float
            The time.
        tol : float
            The error that is allowed, relative to the peak of the field from each row of the
            shorter of `X` and `Y`.
        solver : str
            "chebyshev" takes a solve for each such row, and holds only a block of fields at once.
            "spectrum" sums the slow modes, if they can meet `tol`. "auto" takes the cheapest of all
            methods.
        client : dask.distributed.Client, optional
            Its workers share the solves out.

        Returns
        -------
        (m, n) array

        Examples
        --------
        >>> walk = fw.Walk(fw.Domain.box([0], [1]))
        >>> walk.kernel([[0.5]], [[0.5], [0.7]], t=0.01).round(2)  # exp(−r² / 4t) / √(4πt)
        array([[2.82, 1.04]])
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
        client: "Client | None" = None,
    ) -> np.ndarray:
        """The diffusion distance: how unlike the walks from two points are.

        It is the distance in the map √Z exp(−λ t) v(x) over all modes, where Z = ∫ w.

        Parameters
        ----------
        X, Y : (m, D) and (n, D) arrays
            The points. `Y` is `X` by default.
        t : float
            The time.
        tol : float
            Bounds the error of the distance's square, relative to the squared size of the map.
        client : dask.distributed.Client, optional
            Its workers share the solves out.

        Returns
        -------
        (m, n) array

        Examples
        --------
        >>> walk = fw.Walk(fw.Domain.box([0], [1]))
        >>> walk.distance([[0.0]], [[1.0]], t=0.1).round(2)  # about √8 exp(−π² t)
        array([[1.05]])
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
        client: "Client | None" = None,
    ) -> np.ndarray:
        """The chance that a walker seen at each of `Y` came from each of `starts`.

        Parameters
        ----------
        starts : (m, D) array
            The points where the walker may have started.
        Y : (n, D) array
            The points where it is seen.
        t : float
            The time between the start and the sighting.
        prior : (m,) array, optional
            The weights of the starts, equal by default.
        tol, client
            As for `kernel`.

        Returns
        -------
        (m, n) array
            Its columns sum to 1. A point that no start reaches gets the prior, with a warning.

        Examples
        --------
        >>> walk = fw.Walk(fw.Domain.box([0], [1]))
        >>> walk.posterior([[0.4], [0.6]], [[0.5], [0.6]], t=0.01).round(2)
        array([[0.5 , 0.27],
               [0.5 , 0.73]])
        """
        space = self._discrete.linear.space
        first, second = Located.of(space, starts, "starts"), Located.of(space, Y, "Y")
        prior = as_prior(prior, len(first.points))
        block = Kernels(self._linear, t, tol, client=client).block(first, second)
        return backward(block.values, tol * block.peaks, prior)

    def spectrum(self, k: int, *, tol: float = ACCURACY) -> Spectrum[Field]:
        """The `k` slowest modes, repeated eigenvalues included. Signs and order are repeatable.

        Parameters
        ----------
        k : int
            The number of modes.
        tol : float
            Bounds each mode's relative residual. A rate's error is about its square.

        Returns
        -------
        Spectrum
            Its `eigenvalues` are `(k,)`, and its `functions` are a `Field` of `(k, nodes)` values.

        Examples
        --------
        >>> walk = fw.Walk(fw.Domain.box([0], [np.pi]), boundary="absorbing")
        >>> walk.spectrum(3).eigenvalues.round(2)
        array([1., 4., 9.])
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

        Parameters
        ----------
        X : (m, D) array, optional
            The labelled points.
        labels : (m,) array, optional
            The class of each. None, NaN and -1 mean that it is not known.

        Returns
        -------
        float

        Examples
        --------
        >>> short, long = fw.Walk(fw.Domain.box([0], [1])), fw.Walk(fw.Domain.box([0], [3]))
        >>> round(long.suggest_time() / short.suggest_time())  # time goes as length squared
        9
        """
        self._discrete.require_symmetry("suggest_time")
        if X is None and labels is None:
            return gap_time(self._linear)
        linear = self._discrete.linear
        loads = linear.restricted(Located.of(linear.space, X, "X").loads)
        return labelled_time(self._linear, loads, labels)

    def sample_paths(
        self,
        source: Start,
        t: float,
        n: int,
        *,
        end: ArrayLike | None = None,
        steps: int = 100,
        seed: int | np.random.Generator | None = None,
    ) -> np.ndarray:
        """Draw `n` random paths.

        Parameters
        ----------
        source : a point (D,), a point for each path (n, D), or a density to draw the starts from
        t : float
            The paths run from 0 to this time.
        n : int
            The number of paths.
        end : a point (D,), optional
            The paths are then bridges: those of the walkers that are there at `t`.
        steps : int
            The resolution of the output, and not the accuracy. Walkers go round an island even
            where a straight line between two outputs crosses it.
        seed : int or numpy.random.Generator, optional
            The same number gives the same paths.

        Returns
        -------
        (n, steps + 1, D) array
            The positions at equal times from 0 to `t`. They are NaN once a walker is absorbed.

        Examples
        --------
        >>> walk = fw.Walk(fw.Domain.box([-5], [5]).mesh(0.5))
        >>> paths = walk.sample_paths([0.0], t=0.5, n=200, steps=4, seed=0)
        >>> paths.shape, round(paths[:, -1].var())  # the variance is 2t
        ((200, 5, 1), 1)
        """
        time, count, steps = as_positive(t, "t"), as_count(n, "n"), as_count(steps, "steps")
        start = self._source(source)
        start = start if isinstance(start, np.ndarray) else start.pinned(self._discrete.space)
        return sample_paths(self._discrete.linear, start, time, count, end, steps, seed)

    def action(self, path: ArrayLike, t: float) -> float | np.ndarray:
        """The action S = ∫ |ẋ|² / 4D dt of a path (eq. 23, 28). The path has the weight exp(−S).

        Parameters
        ----------
        path : (m, D) or (n, m, D) array
            The points of one path or of `n`, evenly spaced in time.
        t : float
            Each path runs from 0 to this time.

        Returns
        -------
        float or (n,) array
            It is NaN for a path that ends in NaN. It is infinite, with a warning, for one whose
            straight steps cross a hole. For a sampled path, take more `steps`.

        Examples
        --------
        >>> walk = fw.Walk(fw.Domain.box([0], [1]))
        >>> print(np.round(walk.action([[0.0], [0.5], [1.0]], t=0.5), 3))  # length² / 4t
        0.5
        """
        self._discrete.require_symmetry("the action")
        paths = as_paths(as_numbers(path, "path"), self._discrete.mesh.width, "path")
        time = as_positive(t, "t")
        values = np.array([action(self._discrete.linear, each, time) for each in paths])
        return values if np.ndim(path) == 3 else float(values[0])

    def least_action_path(
        self, start: ArrayLike, end: ArrayLike, *, steps: int = 200
    ) -> np.ndarray:
        """The path with the least action between two points.

        It is the geodesic of the metric over D, whatever the time, and so keeps to where walkers
        are fast. It knows nothing of the drift that a varying κ gives.

        Parameters
        ----------
        start, end : (D,) arrays
            The two points.
        steps : int
            The number of steps in the result.

        Returns
        -------
        (steps + 1, D) array
            The positions at equal times.

        Examples
        --------
        >>> walk = fw.Walk(fw.Domain.box([0], [1]).mesh(0.1))
        >>> walk.least_action_path([0.1], [0.9], steps=4)[:, 0].round(2)
        array([0.1, 0.3, 0.5, 0.7, 0.9])
        """
        self._discrete.require_symmetry("the path of least action")
        return least_action_path(self._discrete.linear, start, end, as_count(steps, "steps"))

    def hitting_time(self, target: "TargetLike") -> Field:
        """From each point, the mean time until a walker reaches `target` or a wall absorbs it.

        Parameters
        ----------
        target : str, Domain, function, or a list of those
            The name of a wall or a region, "boundary" for every wall, a `Domain`, or a rule that
            says which of `(m, D)` points are in the target.

        Returns
        -------
        Field
            Its values are `(nodes,)`. The time is infinite where neither can happen.

        Examples
        --------
        >>> time = fw.Walk(fw.Domain.box([0], [1])).hitting_time("boundary")
        >>> time([[0.2], [0.5]]).round(3)  # x (1 − x) / 2
        array([0.08 , 0.125])
        """
        targets = [Target.of(target, "the target", self._discrete.mesh)]
        return field_of(hitting(self._discrete, targets, False))

    def hitting_probability(self, target: "TargetLike", avoid: "TargetLike | None" = None) -> Field:
        """From each point, the chance of reaching `target` before `avoid` or absorption.

        Parameters
        ----------
        target : str, Domain, function, or a list of those
            As for `hitting_time`.
        avoid : the same, optional
            To avoid "boundary" is to avoid the walls that are not in the target.

        Returns
        -------
        Field
            Its values are `(nodes,)`.

        Examples
        --------
        >>> walk = fw.Walk(fw.Domain.box([0], [1]))
        >>> chance = walk.hitting_probability(fw.Domain.box([0.8], [1]), avoid="boundary")
        >>> chance([[0.2], [0.4]]).round(2)  # x / 0.8
        array([0.25, 0.5 ])
        """
        targets = [Target.of(target, "the target", self._discrete.mesh)]
        if avoid is not None:
            targets.append(Target.of(avoid, "avoid", self._discrete.mesh))
        return field_of(hitting(self._discrete, targets, True))

    def survival(
        self,
        source: Start,
        t: ArrayLike,
        *,
        target: "TargetLike | None" = None,
        tol: float = 1e-6,
    ) -> np.ndarray:
        """The chance that by `t` a walker is neither absorbed nor has met `target`.

        Parameters
        ----------
        source : a point (D,), points (S, D), or a density to draw the start from
        t : float or (T,) array
            The times, which may include 0 and `inf`.
        target : str, Domain, function, or a list of those, optional
            As for `hitting_time`.
        tol : float
            The tolerance of the time integration.

        Returns
        -------
        ([S,] [T]) array
            An axis is there when the argument had it.

        Examples
        --------
        >>> walk = fw.Walk(fw.Domain.box([0], [np.pi]), boundary="absorbing")
        >>> walk.survival([np.pi / 2], [1, 2]).round(2)  # about (4 / π) exp(−t)
        array([0.47, 0.17])
        """
        return survival(self._discrete, self._source(source), as_times(t, closed=True), target, tol)

    def absorbed(
        self, source: Start, t: ArrayLike = np.inf, *, tol: float = 1e-6
    ) -> dict[str, np.ndarray]:
        """The share of walkers that each named wall has taken by `t`.

        Parameters
        ----------
        source : a point (D,), points (S, D), or a density to draw the start from
        t : float or (T,) array
            The times. By default the walk goes on for ever.
        tol : float
            The tolerance of the time integration.

        Returns
        -------
        dict of ([S,] [T]) arrays, by the name of the wall
            "boundary" is all walls together. Walls that reflect are left out.

        Examples
        --------
        >>> line = fw.Domain.box([0], [1]).with_boundaries(far=lambda x: x[:, 0] > 0.5)
        >>> shares = fw.Walk(line, boundary="absorbing").absorbed([0.3])
        >>> print(shares["far"].round(2), shares["boundary"].round(2))
        0.3 1.0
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
    drift: Drift | None,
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
