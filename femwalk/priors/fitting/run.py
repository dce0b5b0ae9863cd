"""The fit of some data, on a mesh that follows the range that is found."""

from typing import NamedTuple

import numpy as np

from femwalk.errors import InputError, muted, progress, warn
from femwalk.formats.tables.names import listed
from femwalk.geometry.domain import Domain
from femwalk.geometry.mesh.lattice import lattice
from femwalk.geometry.mesh.mesh import mesh_of
from femwalk.numerics.linear.factor import SingularError
from femwalk.numerics.summit import Summit, summit
from femwalk.priors.atlas import MOST_NODES as MOST_POINTS
from femwalk.priors.field import MaternField
from femwalk.priors.fit import Estimate, Fit, Z
from femwalk.priors.fitting.data import Data, Pattern, Placed
from femwalk.priors.fitting.laplace import Dense, Laplace, Slope, climb
from femwalk.priors.fitting.settings import Asked, Settings
from femwalk.priors.ground import FEWEST_NODES, Ground, Where

# By dimension: the edges along a range, and the least and the greatest budget of nodes.
EDGES = {1: 25, 2: 8, 3: 6}
BUDGETS = {1: (2000, 20_000), 2: (3000, 20_000), 3: (3000, 5000)}
NODES_PER_ROW = 3
# The mesh is made anew so many times at most, if that brings so many times the nodes.
MESHES, WORTHWHILE = 3, 1.5
# On the first mesh, integrals take at most so many points.
PILOT_POINTS = 12_000
# A coefficient is looked for under this precision. If its variance then grows by the second number
# on the way, it is running off, and gets a prior with the third as its deviation over its column.
FAINT, SEPARATED, RESTRAINT = 1e-8, 1e4, 2.5


class Stage(NamedTuple):
    """The `peak` for data that are `placed` on one mesh."""

    placed: Placed
    settings: Settings
    laplace: Laplace
    peak: Summit


def fitted(data: Data, where: Where | np.ndarray, asked: Asked, max_nodes: int | None) -> Fit:
    """The fit on a shape, or in the box whose corners are `where`."""
    if isinstance(where, Domain | np.ndarray):
        stage = _followed(data, where, asked, max_nodes)
    elif max_nodes is not None:
        raise InputError("max_nodes shapes a Domain's mesh; a Mesh or a Walk stays as it is.")
    else:
        stage = _stage(data, Ground.of(where), asked, None)
    placed, settings, laplace, peak = stage
    length, sigma, family = settings.at(peak.place)
    ground = placed.rows.ground
    data.check_places(placed, list(settings.free))
    cure = "Raise max_nodes." if isinstance(where, Domain | np.ndarray) else "Give a finer mesh."
    ground.check_shown(length, f"Finer detail counts as noise. {cure}", placed.rows.location.cells)
    _check_peak(settings, peak)
    try:
        evidence = laplace.evidence(length, sigma, family)[0] + placed.constant
        posterior = laplace.posterior(length, sigma, family, peak.slopes.T @ peak.root)
    except SingularError:
        raise _stuck(length, sigma) from None
    design, prior = placed.design, MaternField(ground, length, sigma, 2 - ground.mesh.dim / 2)
    evidence -= float(np.log(design.scales[design.kept]).sum())
    seen = data.points[placed.inside], None if isinstance(data, Pattern) else family.y
    return Fit(
        type(family), prior, posterior, design, placed.densities, _estimates(settings, peak),
        evidence, *seen, isinstance(where, np.ndarray), placed.atlas,
    )  # fmt: skip


def _followed(data: Data, where: Domain | np.ndarray, asked: Asked, max_nodes: int | None) -> Stage:
    def meshed(nodes: float) -> Ground:
        if isinstance(where, Domain):
            return Ground.meshed(where, nodes)
        return Ground.of(mesh_of(lattice(where, data.points, int(nodes))))

    dim = where.dim if isinstance(where, Domain) else where.shape[1]
    budget = max_nodes or np.clip(NODES_PER_ROW * len(data.points), *BUDGETS[dim])
    nodes, stage = min(FEWEST_NODES[dim], budget), None
    with muted():  # the last mesh has the same to say
        ground = meshed(nodes)
        for _ in range(MESHES):
            if not asked.range:
                most = MOST_POINTS if stage else PILOT_POINTS
                stage = _stage(data, ground, asked, stage.peak if stage else None, most)
            length = stage.settings.at(stage.peak.place)[0] if stage else float(asked.range or 0)
            wanted = min(ground.nodes_for(length / EDGES[dim]), budget)
            if wanted < WORTHWHILE * nodes:
                break
            ground = meshed(nodes := wanted)
            if nodes * WORTHWHILE > budget:
                break
    if (
        stage
        and stage.placed.rows.ground is ground
        and (most == MOST_POINTS or not stage.placed.atlas)
    ):
        _plain(data.on(ground, most))  # for what there is to say
        return stage
    return _stage(data, ground, asked, stage.peak if stage else None)


def _stage(
    data: Data, ground: Ground, asked: Asked, like: Summit | None, most: float = MOST_POINTS
) -> Stage:
    progress(f"Fitting on {ground.space.size:,} nodes")
    placed = data.on(ground, most)
    first, ridge = _plain(placed)
    mean = placed.family.mean(placed.offset + placed.rows.design @ first)
    settings = Settings.of(asked, placed.family, ground, mean)
    laplace, (guess, low, high) = (
        Laplace(placed.rows, placed.offset, ridge, first),
        settings.bounds(),
    )
    nothing = np.zeros(ground.space.size + len(first))

    def objective(place: np.ndarray, guess: np.ndarray | None) -> tuple[float, np.ndarray]:
        try:
            evidence, mode = laplace.evidence(*settings.at(place), guess)
        except SingularError:
            return -np.inf, nothing
        return evidence + settings.log_prior(place), mode

    peak = Summit(guess, np.zeros((0, 0)), nothing[None][:0], low > high, True)
    if settings.free:
        peak = summit(objective, guess, low, high, like)
    return Stage(placed, settings, laplace, peak)


def _plain(placed: Placed) -> tuple[np.ndarray, np.ndarray]:
    """The coefficients with no field, and their priors' precisions: none, unless they run off."""
    X, offset, family = placed.rows.design, placed.offset, placed.family
    if len(X) <= X.shape[1]:
        raise InputError(
            f"{len(X)} samples are too few for {X.shape[1]} coefficients. Leave covariates out."
        )
    first, ridge = np.r_[family.level(offset), np.zeros(X.shape[1] - 1)], np.zeros(X.shape[1])
    if family.QUADRATIC:
        return np.linalg.lstsq(X, family.y - offset)[0], ridge

    def peak(ridge: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        def at(place: np.ndarray) -> Slope:
            logs, scores, weights = family.terms(offset + X @ place)
            return Slope(logs.sum() - ridge @ place**2 / 2, scores @ X - ridge * place, weights)

        def curvature(weights: np.ndarray) -> Dense:
            return Dense((X.T * weights) @ X + np.diag(ridge))

        found, slope = climb(at, curvature, first)
        before, after = (np.square(curvature(s.weights).root).sum(1) for s in (at(first), slope))
        return found, after > SEPARATED * before

    try:
        found, running = peak(FAINT * (np.arange(len(first)) > 0))
        if running[1:].any():
            names = np.array(placed.design.names)[placed.design.kept][running[1:]].tolist()
            warn(
                f"separation: {listed(names)} can tell without fail where the values are zero or "
                "all successes, so the data put no bound on that effect. A prior keeps it finite; "
                "trust only its sign, or merge the rare categories."
            )
            ridge[1:] = running[1:] / RESTRAINT**2
            found = peak(ridge)[0]
    except SingularError:
        raise InputError(
            "the fit does not converge even with no field. Look for extreme values, offsets or "
            "covariates; an offset is on the scale of the link, and so mostly a logarithm."
        ) from None
    return found, ridge


def _stuck(length: float, sigma: float) -> InputError:
    return InputError(
        f"the fit does not converge at range {length:.3g} and sigma {sigma:.3g}: its equations are "
        "singular to rounding. Check their units and any noise that is given, or fix others."
    )


def _check_peak(settings: Settings, peak: Summit) -> None:
    values, (_, low, _) = settings.values(peak.place), settings.bounds()
    if not peak.reached:
        last = ", ".join(f"{name} {values[name]:.3g}" for name in settings.free)
        warn(
            f"the fit did not converge: the evidence has no clear peak near {last}, so the "
            "intervals are doubtful. Fix the range or sigma, or give them firmer priors."
        )
    for name, held, place, bottom in zip(settings.free, peak.held, peak.place, low, strict=True):
        if held:
            called = settings.family.CALLED if name == "noise" else name
            side = "lower" if place <= bottom else "upper"
            warn(
                f"the {called} did not converge, but ran to its {side} bound, {values[name]:.3g}: "
                "the data do not tell it. It has no interval."
            )


def _estimates(settings: Settings, peak: Summit) -> dict[str, Estimate]:
    """Each is normal on the scale on which it was sought."""
    found = {name: Estimate(value, 0, value, value) for name, value in settings.fixed.items()}
    spreads = np.linalg.norm(peak.root, axis=1)
    spreads = np.where(spreads > 0, spreads, np.nan)
    for (name, own), place, spread in zip(settings.free.items(), peak.place, spreads, strict=True):
        slope = (own.value(place + 1e-6) - own.value(place - 1e-6)) / 2e-6
        ends = own.value(place + Z * spread * np.array([-1, 1]))
        found[name] = Estimate(float(own.value(place)), float(slope * spread), *ends.tolist())
    return {name: found[name] for name in Asked._fields if name in found}
