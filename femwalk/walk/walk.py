"""The continuous random walk."""

import logging
from collections.abc import Mapping
from functools import cached_property
from types import MappingProxyType
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from femwalk.checks import as_count, as_numbers, as_points, as_positive, frozen
from femwalk.density.base import Density, DensityLike, as_density
from femwalk.density.medium import DensityMedium, Given, GivenMedium, Medium, as_floor
from femwalk.errors import InputError, muted, recording
from femwalk.fem.field import Field
from femwalk.fem.model import Law, Model, as_model
from femwalk.fem.operator import Operator
from femwalk.fem.passage import Passage, as_target
from femwalk.fem.walls import Boundary, as_conditions, tabulated
from femwalk.formats.files import PathLike
from femwalk.geometry.domain import Domain
from femwalk.geometry.mesh.mesh import Mesh
from femwalk.geometry.mesh.metric import Metric
from femwalk.geometry.polylines import as_paths
from femwalk.numerics.eigen.slowest import ACCURACY, slowest_modes
from femwalk.numerics.time.integrator import Integrator
from femwalk.walk.chain import MeshChain
from femwalk.walk.evolution import Evolution, evolve
from femwalk.walk.fitting import Fitter
from femwalk.walk.kernels import Kernels, Located
from femwalk.walk.labels import labelled_time
from femwalk.walk.marks import Marks
from femwalk.walk.mesh_error import mesh_error
from femwalk.walk.paths.action import action, least_action_path
from femwalk.walk.paths.arrival import absorbed, survival
from femwalk.walk.paths.sampling import sample_paths
from femwalk.walk.posterior import as_prior, backward
from femwalk.walk.spectrum import Spectrum
from femwalk.walk.structure import gap_time
from femwalk.walk.timing import as_times, check_resolution, check_survivors, ladder
from femwalk.walk.transition import Transition

logger = logging.getLogger(__name__)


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
    boundary : "reflecting", "absorbing", Robin, Fixed, Flux, or a dict of those by wall name
        Unnamed walls reflect, unless the key "boundary" says otherwise. Where two names overlap,
        the later entry holds.
    metric : function from (m, D) points to (m, D, D) matrices, optional
        A Riemannian metric, which `walk.mesh` then carries.
    floor : "auto" or float
        The least density; ρ = 0 would mean infinite speed. "auto" leaves a positive density
        alone, and raises one that vanishes or fades out to 1e-3 of its mass-weighted median.
    focus : (m, D) points, optional
        Sources known in advance. A domain gets smaller cells round them.
    max_nodes : int, optional
        The budget for a domain's mesh: by default 2,500 in 1D, 25,000 in 2D and 18,750 in 3D.
    time_unit : str, optional
        A label for times in pictures, tables and files, such as "days". It converts nothing.
    """

    _medium: Medium | None = None

    def __init__(
        self,
        where: Mesh | Domain,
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
    ) -> None:
        model = as_model(model, _checked(where).dim)
        medium = DensityMedium(
            as_density(density), model, as_positive(rate, "rate"), as_floor(floor)
        )
        self._build(
            where,
            medium,
            Law(model.name, model, medium.rate, time_unit),
            boundary,
            metric,
            focus,
            max_nodes,
        )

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
    ) -> "Walk":
        """A walk with the diffusivity `D`, in the mesh's unit squared for each unit of time.

        "yeang-szummer" is ecological diffusion, ∂p/∂t = ∇²(D p), under which walkers gather where
        they are slow. Under "fick", ∂p/∂t = ∇·(D ∇p), they spread evenly. `D` is anything that a
        density can be. The other arguments are those of `Walk`.
        """
        if not (isinstance(model, str) and model in ("yeang-szummer", "fick")):
            raise InputError(f"a diffusivity's model is 'yeang-szummer' or 'fick'; got {model!r}.")
        given, one = Given(as_density(D), "diffusivity"), Given(as_density(1.0), "")
        medium = (
            GivenMedium(one, given)
            if model == "fick"
            else GivenMedium(given._replace(power=-1), one)
        )
        walk = object.__new__(cls)
        walk._build(
            _checked(where),
            medium,
            Law(model, None, 1.0, time_unit),
            boundary,
            metric,
            focus,
            max_nodes,
        )
        return walk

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
    ) -> "Walk":
        """The walk of  w ∂φ/∂t = ∇·(κ ∇φ), in physical units.

        `conductivity` is κ, and `capacity` is w, for each unit of volume. Each is anything that a
        density can be. The other arguments are those of `Walk`.
        """
        medium = GivenMedium(
            Given(as_density(capacity), "capacity"), Given(as_density(conductivity), "conductivity")
        )
        walk = object.__new__(cls)
        walk._build(
            _checked(where),
            medium,
            Law("coefficients", None, 1.0, time_unit),
            boundary,
            metric,
            focus,
            max_nodes,
        )
        return walk

    def _build(
        self,
        where: Mesh | Domain,
        medium: Medium,
        law: Law,
        boundary: Boundary,
        metric: Metric | None,
        focus: ArrayLike | None,
        max_nodes: int | None,
    ) -> None:
        conditions = as_conditions(boundary)
        with recording() as warnings:
            if isinstance(where, Domain):
                where = Fitter(where, medium, metric, focus, max_nodes).mesh()
            elif focus is not None or max_nodes is not None:
                raise InputError(
                    "focus and max_nodes shape the mesh of a Domain; a Mesh stays as it is."
                )
            mesh = where._under(metric)
            conditions, found = tabulated(mesh, conditions), medium.on(mesh)
        logger.debug("Assembling", extra={"progress": None})
        operator = Operator(mesh, found.capacity, found.conductivity, conditions)
        self._define(
            operator, law, found.density, found.settings, Marks.of(medium.parts(), mesh), warnings
        )
        self._medium = found.settled

    def _define(
        self,
        operator: Operator,
        law: Law,
        density: np.ndarray,
        settings: dict[str, Any],
        marks: Marks,
        warnings: list[str],
    ) -> None:
        self._operator, self._law, self._density = operator, law, frozen(density)
        self._settings, self._marks, self._warnings = settings, marks, warnings

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_medium": None}  # a user's function is seldom picklable

    def __repr__(self) -> str:
        return f"<Walk, {self._law.name}, on {repr(self.mesh)[1:]}"

    @property
    def mesh(self) -> Mesh:
        """The mesh, with the walk's metric."""
        return self._operator.mesh

    @property
    def model(self) -> Model | None:
        """The exponents a and b; None if the coefficients were given."""
        return self._law.model

    @property
    def rate(self) -> float:
        """The constant c."""
        return self._law.rate

    @property
    def time_unit(self) -> str | None:
        """The label of times."""
        return self._law.time_unit

    @property
    def density(self) -> Field:
        """The average of ρ in each cell, after the floor."""
        field = Field(self.mesh, self._density, location="cell", name="density")
        field._marks = self._marks
        return field

    @property
    def settings(self) -> Mapping[str, Any]:
        """What was chosen: the `floor`, the `share_raised` to it, and any `bandwidth`."""
        return MappingProxyType(self._settings)

    def transition(
        self,
        source: ArrayLike | Density | Field,
        t: ArrayLike | None = None,
        *,
        tol: float = 1e-6,
        solver: str = "auto",
        time_steps: int | None = None,
        estimate_error: bool = False,
        store: PathLike | None = None,
        client: Any = None,
    ) -> Transition:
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
        estimate_error : bool
            Solve again on `mesh.refined()`, to give the result's `mesh_error`.
        store : path of a .npy file, optional
            φ `(S, T, nodes)` goes there as it is found, and the result reads it from there.
        client : dask.distributed.Client, optional
            Its workers share the sources out.
        """
        integrator = Integrator(solver, tol, time_steps, client)
        times = None if t is None else as_times(t)
        with recording() as warnings:
            spread_out = isinstance(source, Density) or callable(source)
            start = as_density(source)._bound(self.mesh) if spread_out else source
            points, loads = _start(self.mesh, start)
            if times is None:
                times = ladder(self._operator, loads)
            if points is not None:
                check_resolution(self._operator, loads, np.atleast_2d(points), times.min())
            phi, mass = self._operator.fields(loads, times.reshape(-1), integrator, store)
            check_survivors(mass, times.reshape(-1))
        warnings, settings = list(dict.fromkeys(self._warnings + warnings)), integrator.settings
        errors = None
        if estimate_error:
            with muted():
                fine = self._refined()
                loads = _start(fine.mesh, start)[1]
            errors = mesh_error(phi, self._operator, fine, loads, times.reshape(-1), integrator)
        return Transition(self, points, times, phi, settings, warnings, errors, mass)

    def evolve(
        self,
        initial: DensityLike,
        t: ArrayLike,
        *,
        supply: DensityLike = 0.0,
        decay: DensityLike = 0.0,
        amounts: bool = False,
        tol: float = 1e-6,
    ) -> Evolution:
        """Solve  w ∂φ/∂t = c ∇·(κ ∇φ) − decay w φ + supply,  with the values of the walls.

        Parameters
        ----------
        initial : anything that a density can be, of either sign
            Of an earlier result, the latest time is taken.
        t : one time or several
            0 is the start, and `inf` the steady state.
        supply : the same
            What is added for each unit of time and of volume; `Points` for releases.
        decay : the same, but not negative
            The share lost for each unit of time.
        amounts : bool
            Whether `initial` and the result are w φ (a concentration) and not φ (a temperature).
            The values of walls are always of φ.
        tol : float
            As for `transition`.
        """
        tol = float(Integrator(tol=tol).tol)
        return evolve(self, initial, as_times(t, closed=True), supply, decay, amounts, tol)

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
        kernels = self._kernels(t, tol, solver, client)
        return kernels.between(*self._pair(X, Y))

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
        return self._kernels(t, tol, client=client).distances(*self._pair(X, Y))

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
        first, second = _located(self.mesh, starts, "starts"), _located(self.mesh, Y, "Y")
        prior = as_prior(prior, len(first.points))
        block = self._kernels(t, tol, client=client).block(first, second)
        return backward(block.values, tol * block.peaks, prior)

    def spectrum(self, k: int, *, tol: float = ACCURACY) -> Spectrum:
        """The `k` slowest modes, repeated eigenvalues included. Signs and order are repeatable.

        `tol` bounds each mode's relative residual. A rate's error is about its square.
        """
        chain, tol = self._chain, float(Integrator(tol=tol).tol)
        count = as_count(k, "k", chain.size)
        kept = tol == ACCURACY or (tol > ACCURACY and count <= chain.known_modes)
        rates, vectors = chain.modes(count) if kept else slowest_modes(chain.system, count, tol=tol)
        functions = Field(
            self.mesh, frozen(self._operator.extended(vectors)), axes=["mode"], name="mode"
        )
        return Spectrum(rates, functions)

    def suggest_time(self, X: ArrayLike | None = None, labels: ArrayLike | None = None) -> float:
        """One time that shows the density's main structure: that of the spectrum's widest gap.

        Given points `X` and their `labels`, it is the time at which walks from them best predict
        each other's labels and part the density most cleanly. One label a class is enough.
        """
        if X is None and labels is None:
            return gap_time(self._chain)
        loads = self._operator.restricted(_located(self.mesh, X, "X").loads)
        return labelled_time(self._chain, loads, labels)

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
        time, count = as_positive(t, "t"), as_count(n, "n")
        return sample_paths(
            self._operator, source, time, count, end, as_count(steps, "steps"), seed
        )

    def action(self, path: ArrayLike, t: float) -> Any:
        """S = ∫ |ẋ|² / 4D dt along `(m, D)` points, evenly spaced from 0 to `t` (eq. 23, 28).

        The path has the weight exp(−S). Paths `(n, m, D)` give `n` values: NaN for one that ends
        in NaN, and infinity, with a warning, for one whose straight steps cross a hole. For a
        sampled path, take more `steps`.
        """
        paths = as_paths(as_numbers(path, "path"), self.mesh.points.shape[1], "path")
        time = as_positive(t, "t")
        values = np.array([action(self._operator, each, time) for each in paths])
        return values if np.ndim(path) == 3 else float(values[0])

    def least_action_path(
        self, start: ArrayLike, end: ArrayLike, *, steps: int = 200
    ) -> np.ndarray:
        """The path with the least action, as `(steps + 1, D)` points at equal times.

        It is the geodesic of the metric over D, whatever the time, and so keeps to where walkers
        are fast. It knows nothing of the drift that a varying κ gives.
        """
        return least_action_path(self._operator, start, end, as_count(steps, "steps"))

    def hitting_time(self, target: Any) -> Field:
        """From each point, the mean time until a walker reaches `target` or a wall absorbs it.

        A target is the name of a wall or a region, "boundary" for every wall, a `Domain`, a rule
        on points, or a list of those. The time is infinite where neither can happen.
        """
        times = Passage(self._operator, [as_target(self.mesh, target, "the target")]).times()
        return self._levels(times, "hitting time")

    def hitting_probability(self, target: Any, avoid: Any = None) -> Field:
        """From each point, the chance of reaching `target` before `avoid` or absorption.

        To avoid "boundary" is to avoid the walls that are not in the target.
        """
        targets = [as_target(self.mesh, target, "the target")]
        if avoid is not None:
            targets.append(as_target(self.mesh, avoid, "avoid", targets[0].nodes))
            if not (targets[0].nodes & ~targets[1].nodes).any():
                raise InputError("the whole target lies in what is to be avoided.")
        return self._levels(Passage(self._operator, targets).chances(), "hitting chance")

    def survival(
        self,
        source: ArrayLike | Density | Field,
        t: ArrayLike,
        *,
        target: Any = None,
        tol: float = 1e-6,
    ) -> np.ndarray:
        """The chance `([S,] [T])` that by `t` a walker is neither absorbed nor has met `target`."""
        return survival(self._operator, *_start(self.mesh, source), t, target, tol)

    def absorbed(
        self, source: ArrayLike | Density | Field, t: ArrayLike = np.inf, *, tol: float = 1e-6
    ) -> dict[str, np.ndarray]:
        """The share `([S,] [T])` of walkers that each named wall has taken by `t`.

        "boundary" is all walls together. Walls that reflect are left out.
        """
        return absorbed(self._operator, *_start(self.mesh, source), t, tol)

    def _under(self, model: str) -> "Walk":
        """The walk with this mesh, walls and density, under another model."""
        walk = Walk(
            self.mesh,
            self.density,
            model=model,
            rate=self.rate,
            boundary=dict(self._operator.conditions),
            time_unit=self.time_unit,
        )
        walk._marks = self._marks
        return walk

    def _levels(self, values: np.ndarray, name: str) -> Field:
        field = Field(self.mesh, values, name=name, time_unit=self.time_unit)
        field._levelled = True
        return field

    def _kernels(self, t: float, tol: float, solver: str = "auto", client: Any = None) -> Kernels:
        time = as_times(t)
        if time.ndim:
            raise InputError(f"t must be one time here; got {len(time)}.")
        return Kernels(self._chain, float(time), tol, solver, client)

    def _pair(self, X: ArrayLike, Y: ArrayLike | None) -> tuple[Located, Located]:
        first = _located(self.mesh, X, "X")
        second = first if Y is None else _located(self.mesh, Y, "Y")
        return first, first if np.array_equal(first.points, second.points) else second

    @cached_property
    def _chain(self) -> MeshChain:
        excess = np.maximum(self._density - (self._settings.get("floor") or 0), 0)
        return MeshChain(self._operator, excess if excess.any() else self._density)

    @cached_property
    def _node_density(self) -> np.ndarray:
        return self.mesh._at_nodes(self._density)

    def _refined(self) -> Operator:
        """The operator on the next level, with the density taken afresh where it is still known."""
        coarse, mesh = self._operator, self.mesh.refined()
        if self._medium is None:
            inherited = (
                each.repeat(2**mesh.dim) for each in (coarse.capacity, coarse.conductivity)
            )
            return Operator(mesh, next(inherited), next(inherited), coarse.conditions)
        found = self._medium.on(mesh)
        return Operator(mesh, found.capacity, found.conductivity, coarse.conditions)


def _checked(where: Any) -> Mesh | Domain:
    if not isinstance(where, Mesh | Domain):
        raise InputError(
            "a Walk needs a Mesh or a Domain, such as Domain.read(path); "
            f"got {type(where).__name__}."
        )
    return where


def _located(mesh: Mesh, given: Any, name: str) -> Located:
    """Points that must be inside, and their loads."""
    points = as_points(given, name, mesh.points.shape[1])
    what = name if name.startswith("the ") else f"{name}'s point"
    return Located(points, mesh._locate_inside(points, what).matrix(len(mesh.points)))


def _start(mesh: Mesh, source: Any) -> tuple[np.ndarray | None, sp.csr_array]:
    """The source's points, shaped as given or None for a density, and its loads."""
    if isinstance(source, Density) or callable(source):
        load = as_density(source)._bound(mesh)._project(mesh).load()
        if not load.any():
            raise InputError("the source density is zero throughout the domain.")
        return None, sp.csr_array(load[None] / load.sum())
    points, loads = _located(mesh, source, "the source")
    if not len(points):
        raise InputError("there is no source: the list of points is empty.")
    return points[0] if np.ndim(source) < 2 and len(points) == 1 else points, loads
