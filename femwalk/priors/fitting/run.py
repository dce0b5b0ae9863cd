"""The fit of some data, on a mesh that follows the range that is found."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from femwalk.errors import InputError, muted, note, progress, warn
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
from femwalk.priors.fitting.laplace import Laplace
from femwalk.priors.fitting.plain import plain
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
# A σ whose logarithm is less sure than this may be none at all. It is clearly there if twice its
# gain in evidence is this, which noise seldom gives at any range.
VAGUE, CLEAR = 0.2, 7.0
FIELD = ("range", "sigma")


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
    try:
        evidence = laplace.evidence(length, sigma, family)[0]
        unsure, scatter = np.split(peak.slopes.T @ peak.root, [len(laplace.place)])
        posterior = laplace.posterior(length, sigma, family, unsure)
    except SingularError:
        raise _stuck(length, sigma) from None
    estimates = _estimates(settings, peak)
    if _has_field(stage, evidence):
        cure = (
            "Raise max_nodes." if isinstance(where, Domain | np.ndarray) else "Give a finer mesh."
        )
        ground.check_shown(
            length, f"Finer detail counts as noise. {cure}", placed.rows.location.cells
        )
    else:
        note("the data show no clear field, so sigma may be 0, and the range is mostly its prior's")
        estimates["sigma"] = estimates["sigma"]._replace(low=0.0)
    _check_peak(settings, peak)
    design, prior = placed.design, MaternField(ground, length, sigma, 2 - ground.mesh.dim / 2)
    evidence += placed.constant - float(np.log(design.scales[design.kept]).sum())
    seen = data.points[placed.inside], None if isinstance(data, Pattern) else family.y
    return Fit(
        type(family), prior, posterior, design, placed.densities, estimates,
        evidence, *seen, isinstance(where, np.ndarray), placed.atlas,
        np.square(scatter).sum(axis=1),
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
        _placed(data, ground, most)  # for what there is to say
        return stage
    return _stage(data, ground, asked, stage.peak if stage else None)


def _stage(
    data: Data, ground: Ground, asked: Asked, like: Summit | None, most: float = MOST_POINTS
) -> Stage:
    progress(f"Fitting on {ground.space.size:,} nodes")
    placed, first, ridge = _placed(data, ground, most)
    mean = placed.family.mean(placed.offset + placed.rows.design @ first)
    settings = Settings.of(asked, placed.family, ground, mean)
    laplace, (guess, low, high) = (
        Laplace(placed.rows, placed.offset, ridge, first),
        settings.bounds(),
    )
    width = len(laplace.place) + len(placed.design.to_users)
    peak = Summit(guess, np.zeros((0, 0)), np.zeros((0, width)), low > high, True)
    if settings.free:
        peak = summit(
            partial(_objective, laplace, settings, placed.design.to_users), guess, low, high, like
        )
    return Stage(placed, settings, laplace, peak)


def _placed(data: Data, ground: Ground, most: float) -> tuple[Placed, np.ndarray, np.ndarray]:
    """The rows, their first coefficients, and those coefficients' prior precisions."""
    placed = data.on(ground, most)
    (first, ridge), design = plain(placed.rows.design, placed.offset, placed.family), placed.design
    if ridge.any():
        warn(
            f"separation: {listed(np.array(design.names)[design.kept][ridge[1:] > 0].tolist())} "
            "can tell without fail where the values are zero or all successes, so the data put no "
            "bound on that effect. A prior keeps it finite; trust only its sign, or merge the rare "
            "categories."
        )
        unbounded = np.zeros(len(design.kept), bool)
        unbounded[design.kept] = ridge[1:] > 0
        placed = placed._replace(design=replace(design, unbounded=unbounded))
    return placed, first, ridge


def _has_field(stage: Stage, evidence: float) -> bool:
    """Whether the evidence at the peak is clearly above that of a σ of nothing."""
    placed, settings, laplace, peak = stage
    if (
        "sigma" not in settings.free
        or np.linalg.norm(peak.root[list(settings.free).index("sigma")]) < VAGUE
    ):
        return True
    values = settings.values(peak.place)
    free = {
        name: each._replace(prior=lambda _: 0.0)
        for name, each in settings.free.items()
        if name not in FIELD
    }
    bare = Settings(
        placed.family,
        settings.fixed | {"range": values["range"], "sigma": values["sigma"] / 100},
        free,
    )
    objective = partial(_objective, laplace, bare, placed.design.to_users)
    place = peak.place[[name in free for name in settings.free]]
    place = summit(objective, place, *bare.bounds()[1:]).place if free else place
    return 2 * (evidence - objective(place, None)[0]) > CLEAR


def _objective(
    laplace: Laplace,
    settings: Settings,
    change: np.ndarray,
    place: np.ndarray,
    guess: np.ndarray | None,
) -> tuple[float, np.ndarray]:
    """The log posterior; the mode, and the log deviations of the coefficients after a `change`."""
    try:
        evidence, mode = laplace.evidence(
            *settings.at(place), None if guess is None else guess[: -len(change)]
        )
    except SingularError:
        return -np.inf, np.r_[laplace.place, np.zeros(len(change))]
    spreads = np.linalg.norm(change @ laplace.root, axis=1)
    return evidence + settings.log_prior(place), np.r_[mode, np.log(spreads + (spreads == 0))]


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
        ends = own.value(np.clip(place + Z * spread * np.array([-1, 1]), -300, 300))
        found[name] = Estimate(float(own.value(place)), float(slope * spread), *ends.tolist())
    return {name: found[name] for name in Asked._fields if name in found}
