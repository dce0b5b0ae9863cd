"""What `femwalk walk` adds for --paths and --target."""

from argparse import Namespace
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from femwalk.checks import show
from femwalk.errors import InputError, muted, note
from femwalk.fem.fields.pictures import field_scene
from femwalk.files import plain_times
from femwalk.front import unwrap
from femwalk.geometry.domain import Domain
from femwalk.geometry.mesh.mesh import Mesh
from femwalk.limits import require_memory
from femwalk.output.reports import Extras, Survival
from femwalk.output.scenes import followed
from femwalk.view.style import Style
from femwalk.walk.transition import Transition

PATH_STEPS, CURVE_TIMES = 400, 60


def read_targets(options: Namespace, shape: Domain | Mesh) -> list[Any]:
    """Each --target: a ball X,Y[,Z],R, a file with an outline or a solid, or a name."""
    frame: dict[str, Any] = {"geographic": shape.geographic, "crs": shape.crs, "unit": shape.unit}
    targets: list[Any] = []
    for text in map(str.strip, options.target):
        if Path(text).is_file():
            targets.append(Domain.read(text, geographic=False if options.planar else None))
        elif "," not in text:
            targets.append(text)
        else:
            try:
                *centre, radius = map(float, text.split(","))
            except ValueError:
                raise InputError(f"--target {text} is no file, and no ball X,Y[,Z],R.") from None
            if len(centre) != len(options.source[0]):
                raise InputError(f"--target {text} needs a centre and then a radius.")
            targets.append(Domain.ball(centre, radius, **frame))
    return targets


def sampled_paths(result: Transition, count: int, seed: int) -> np.ndarray:
    """`count` paths from each source, to the last time."""
    sources = np.atleast_2d(np.asarray(result.sources))
    require_memory(16.0 * count * PATH_STEPS * sources.size, f"--paths {count}", "Take fewer.")
    starts = sources.repeat(max(count, 0), axis=0)
    time, count = np.max(result.times), len(starts) or count
    return result.walk.sample_paths(starts, time, count, steps=PATH_STEPS, seed=seed)


def with_passage(extras: Extras, result: Transition, targets: list[Any]) -> Extras:
    """`extras`, with when and whether walkers reach the `targets`."""
    from femwalk.formats.tables.writing import station_table  # pandas is slow to import

    walk, sources = result.walk, np.atleast_2d(np.asarray(result.sources))
    time, chance = walk.hitting_time(targets), walk.hitting_probability(targets)
    arrived = np.zeros(len(sources), bool)
    for zone in (target for target in targets if isinstance(target, Domain)):
        arrived |= unwrap(zone).on(unwrap(walk.mesh), "the target").contains(sources)
    means, chances = np.where(arrived, 0, time(sources)), np.where(arrived, 1, chance(sources))
    for source, mean, share in zip(sources, means, chances, strict=True):
        lost = " to that or to absorption" * bool(np.isfinite(mean) and share < 1 - 1e-6)
        note(
            f"from {show(source)}, {share:.1%} reach the target; the mean time{lost} is {mean:.4g}"
        )
    last = max(np.max(result.times), 3 * means[np.isfinite(means)].max(initial=0))
    times = np.linspace(0, last, CURVE_TIMES + 1)
    with muted():  # the curve's first times are the program's choice, and may be too short
        curves = walk.survival(sources, times, target=targets)
    names = ["survival"] if len(sources) == 1 else [f"survival_{n}" for n in range(len(sources))]
    table = station_table(None, {"time": times}, dict(zip(names, curves, strict=True)))
    summary = {"target": {"probability": chances.tolist(), "mean_time": plain_times(means)}}
    files: dict[str, Any] = {"hitting_time.vtu": time.save, "hitting_probability.vtu": chance.save}
    files["survival.csv"] = partial(table.to_csv, index=False)
    scene = field_scene(unwrap(time), None, Style())
    panel = scene.panels[0]._replace(sources=unwrap(walk.mesh).wrapped(sources))
    return replace(
        extras,
        summary=extras.summary | summary,
        files=extras.files | files,
        pictures={"hitting_time.png": replace(scene, panels=[panel])},
        survival=Survival(times, curves[followed(unwrap(result))], "share still on the way"),
    )
