"""The commands that learn from a table."""

import re
from argparse import Namespace
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from femwalk.cli import inputs
from femwalk.cli.guard import draw_beside
from femwalk.errors import InputError, muted, note, recording, warn
from femwalk.fem.fields.field import Field
from femwalk.fem.fields.pictures import panels_of
from femwalk.fem.problem.problem import SHOWN_SAMPLES
from femwalk.files import check_writable, replacing
from femwalk.formats.crs import EARTH_RADIUS
from femwalk.formats.folder import check_destination
from femwalk.formats.tables.names import are_angles
from femwalk.formats.tables.reading import read_table
from femwalk.formats.tables.sheet import Sheet
from femwalk.front import unwrap
from femwalk.geometry.mesh.pictures import scene_on
from femwalk.learn.classifier import WalkClassifier
from femwalk.learn.clustering import WalkClustering
from femwalk.learn.diffusion_map import DiffusionMap
from femwalk.learn.regressor import WalkRegressor
from femwalk.output.folders import check_format, drawn_folder, mesh_summary
from femwalk.output.reports import stills
from femwalk.view.draw import draw
from femwalk.view.scene import Dots, Scene, evenly_spaced
from femwalk.walk.walk import Walk

# Labels that often stand for "none", but can be classes.
DOUBTFUL = ("-1", "na", "n/a", "nan", "null", "none", "?", "-")
# A feature that spreads this many times as far as most others do leaves them no say.
DOMINANT = 30


class TableJob:
    """A table, its rows `X` as an estimator takes them, and the `settings` that all share."""

    def __init__(self, options: Namespace, reserved: str | None) -> None:
        self._options = options
        shape = None if options.domain is None else inputs.read_shape(options)
        table = read_table(options.table, inputs.reading(options))
        taken = [reserved] if reserved else []
        self.sheet = sheet = Sheet(table, inputs.wanted(options, shape), taken)
        if len(sheet.features) < 2:
            raise InputError(f"{options.table} has only one row to learn from.")
        self.X, angular = sheet.features, are_angles(sheet.names) and not options.planar
        if options.standardize:
            if shape is not None or options.prior is not None:
                raise InputError("--standardize would move the rows off the domain or the prior.")
            deviations = np.where(np.ptp(self.X, axis=0), self.X.std(axis=0), 1)
            self.X = (self.X - self.X.mean(axis=0)) / deviations
        elif shape is None and angular and (options.method == "graph" or self.X.shape[1] > 3):
            self.X = _on_the_globe(self.X)
        elif shape is None and (angular or options.crs or options.unit):
            shape = inputs.domain_for(self.X, sheet.names, sheet.crs, options)
        spreads = self.X.std(axis=0)
        if shape is None and not angular and spreads.max() > DOMINANT * np.median(spreads) > 0:
            warn(
                f"{sheet.names[spreads.argmax()]} spreads far more than most columns, and so "
                "decides nearly alone. If their units differ, add --standardize."
            )
        if options.size is not None and shape is None:
            raise InputError("--size goes with --domain. Without one, use --max-nodes.")
        self.settings: dict[str, Any] = {
            "domain": shape and inputs.sized(shape, options),
            "method": options.method,
            "prior": options.prior and inputs.read_value(options.prior, shape, options),
            "neighbors": "auto" if options.neighbors is None else options.neighbors,
            "max_nodes": options.max_nodes,
        }
        if options.prior_weight is not None:
            self.settings["prior_weight"] = options.prior_weight

    def dots(self, model: Any, values: np.ndarray, **more: Any) -> Dots:
        """The rows in the plane of their own coordinates, or else of their principal axes."""
        X, names, walk = self.sheet.features, tuple(self.sheet.names), model.walk_
        if X.shape[1] == 1:
            return Dots(np.c_[X, np.arange(len(X))], values, (*names, "row"), aspect=None, **more)
        if X.shape[1] > 2:
            centred = self.X - self.X.mean(axis=0)
            plane = centred @ np.linalg.eigh(centred.T @ centred)[1][:, :-3:-1]
            return Dots(plane, values, ("principal axis 1", "principal axis 2"), **more)
        if self._options.standardize or not isinstance(walk, Walk) or walk.mesh.dim != 2:
            return Dots(X, values, names, aspect=None if self.X is not X else 1.0, **more)
        mesh, zones = unwrap(walk.mesh), None
        if isinstance(model, WalkClassifier):  # a node that no label reaches has the prior
            chances = model.probability_.values.T
            sums = (chances * (chances != model.class_prior_).any(1)[:, None])[mesh.cells].sum(1)
            zones = np.where(sums.any(axis=1), sums.argmax(axis=1), -1)
        ground, X = scene_on(mesh), mesh.wrapped(X)
        aspect = ground.scales[1] / ground.scales[0]
        return Dots(X, values, names, aspect=aspect, ground=ground, zones=zones, **more)

    def finish(self, model: Any, added: dict[str, np.ndarray], dots: Dots) -> None:
        """Write the table and its picture."""
        note(f"{repr(model.walk_).strip('<>')}; t = {model.t_:.4g}")
        output = Path(self._options.output)
        with replacing(output) as draft:
            self.sheet.write(draft, added)
        picture = draw_beside(output.with_suffix(".png"), partial(draw, dots))
        note(f"wrote {output}; the picture is {picture}")


def _on_the_globe(rows: np.ndarray) -> np.ndarray:
    """Longitudes and latitudes as places in space, in km, before any other columns."""
    east, north = np.radians(rows[:, :2].T)
    places = np.c_[np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)]
    return np.c_[EARTH_RADIUS / 1000 * places, rows[:, 2:]]


def _check_table(options: Namespace) -> None:
    output = Path(options.output).expanduser()
    if output.suffix.lower() != ".csv" or output.is_dir():
        raise InputError(f"the output is a table, so name a .csv file; got {options.output}.")
    check_writable(output)


def _classes(text: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The classes as typed, and each label's number. Among numbers, 1.0 is 1, but 01 is not."""
    keys = text
    if all(re.fullmatch(r"-?(0|[1-9]\d{0,14})(\.0*)?", each) for each in set(text)):
        keys = text.astype(float)
    _, first, codes = np.unique(keys, return_index=True, return_inverse=True)
    return text[first], codes


def _time(options: Namespace) -> float | str:
    return "auto" if options.time is None else options.time


def embed(options: Namespace) -> None:
    _check_table(options)
    job = TableJob(options, options.colour)
    settings: dict[str, Any] = job.settings | {
        "t": _time(options),
        "drop_repeats": options.drop_repeats,
    }
    model = DiffusionMap(options.components, **settings)
    found = model.fit_transform(job.X)
    note("eigenvalues: " + ", ".join(f"{each:.6g}" for each in model.eigenvalues_))
    rows = np.flatnonzero(job.sheet.complete) + 1
    axes = ("coordinate 1", "coordinate 2" if found.shape[1] > 1 else "row")
    dots = Dots(np.c_[found, rows][:, :2], rows, axes, "Diffusion map", "row", aspect=None)
    if options.colour:
        try:
            values = job.sheet.numbers(options.colour)
            dots = replace(dots, values=values, label=options.colour)
        except InputError:
            names, codes = _classes(job.sheet.text(options.colour))
            dots = replace(dots, values=codes, names=names.tolist(), label=options.colour)
    job.finish(model, {f"coordinate_{n + 1}": each for n, each in enumerate(found.T)}, dots)


def cluster(options: Namespace) -> None:
    _check_table(options)
    job = TableJob(options, None)
    model = WalkClustering("auto" if options.clusters is None else options.clusters, **job.settings)
    labels = model.fit(job.X).labels_
    sizes = np.bincount(labels[labels >= 0], minlength=model.n_clusters_)
    note(f"clusters: {model.n_clusters_}, of {', '.join(f'{size:,}' for size in sizes)} rows")
    if others := [f"{count} ({score:.2f})" for count, score in model.counts_.items()][1:]:
        note(f"its score is {model.counts_[model.n_clusters_]:.2f}; next come {', '.join(others)}")
    names = [f"{number} ({size:,} rows)" for number, size in enumerate(sizes)]
    job.finish(model, {"cluster": labels}, job.dots(model, labels, names=names, label="cluster"))


def classify(options: Namespace) -> None:
    _check_table(options)
    job = TableJob(options, options.label)
    text = job.sheet.text(options.label)
    known = (text != "") & (text != (options.unlabelled or "").strip())
    if not known.any():
        raise InputError(f"{options.table}: no row has a label in the column {options.label!r}.")
    names, codes = _classes(text[known])
    spellings: dict[str, str] = {}
    for name in names:
        if (other := spellings.setdefault(name.casefold(), name)) != name:
            warn(f"{other!r} and {name!r} are taken as two classes. For one, spell them alike.")
        if name.lower() in DOUBTFUL and options.unlabelled is None:
            warn(f"{name!r} is taken as a class. If it means no label, add --unlabelled={name}.")
    if len(names) < 2:
        raise InputError(f"{options.table}: only one class has labels, {names[0]!r}.")
    y = np.full(len(text), -1)
    y[known] = codes
    note(f"labels: {known.sum():,} rows in {len(names):,} classes")
    model = WalkClassifier(t=_time(options), **job.settings).fit(job.X, y)
    with muted():  # the fit has warned of any rows out of reach
        found, chances = model.transduction_, model.predict_proba(job.X)
    if doubted := (chances.argmax(axis=1) != found)[known].sum():
        note(f"{doubted:,} labelled rows keep their label, though another class is likelier there")
    added = {"predicted": names[found]}
    added |= {f"probability_{name}": each for name, each in zip(names, chances.T, strict=True)}
    style = {"names": names.tolist(), "label": options.label, "ringed": known}
    job.finish(model, added, job.dots(model, found, **style))


def smooth(options: Namespace) -> None:
    check_destination(options.output)
    job = TableJob(options, options.value)
    values = job.sheet.numbers(options.value)
    known, width = ~np.isnan(values), job.X.shape[1]
    if known.sum() < 2:
        raise InputError(f"{options.table}: fewer than two rows have a value of {options.value!r}.")
    if not known.all():
        note(f"{(~known).sum():,} rows have no {options.value}, and are only predicted")
    domain = job.settings["domain"]
    check_format(options.format, domain.dim if domain else width, width, options.resolution)
    with recording() as warnings:
        model = WalkRegressor(options.kernel, t=_time(options), **job.settings)
        mean, std = model.fit(job.X[known], values[known]).predict(job.X, return_std=True)
    note(f"{repr(model.walk_).strip('<>')}; t = {model.t_:.4g}, noise {model.noise_:.3g}")
    nu = model.nu_ if options.kernel == "matern" else None
    chosen = {"t": model.t_, "nu": nu, "noise": model.noise_, "modes": model.n_modes_}
    summary = {"kind": "smooth", "kernel": options.kernel, "settings": chosen, "warnings": warnings}
    # A mesh that is not in the table's own coordinates is of no use to others.
    own = isinstance(model.walk_, Walk) and not (unwrap(model).reduction or options.standardize)
    if options.format == "tif" and not own:
        raise InputError("the format 'tif' needs a mesh in the table's own two coordinates.")
    picture: Any = job.dots(model, mean, label=f"smoothed {options.value}")
    if own:
        mesh = unwrap(model.field_.mesh)
        summary |= mesh_summary(mesh)
        fields = {"prediction": model.field_, "std": model.std_}
        samples = mesh.wrapped(job.X[known])
        picture = _smoothed(model.field_, model.std_, options.value, samples, values[known])
    with drawn_folder(options.output, summary, stills("smooth.png", picture)) as draft:
        job.sheet.write(draft / "table.csv", {"prediction": mean, "std": std})
        for name, field in fields.items() if own else ():
            field.save(draft / f"{name}.vtu")
            if options.format == "tif":
                field.save(draft / f"{name}.tif", resolution=options.resolution)
    note(f"wrote {options.output}; the picture is {Path(options.output, 'smooth.png')}")


def _smoothed(mean: Field, std: Field, name: str, samples: np.ndarray, seen: np.ndarray) -> Scene:
    panels = [
        panels_of(unwrap(each), [()], False)[0]._replace(title=title, label=name)
        for each, title in ((mean, name), (std, "its standard deviation"))
    ]
    shown = evenly_spaced(len(samples), SHOWN_SAMPLES)
    mesh = unwrap(mean.mesh)
    return scene_on(mesh, panels=panels, fields=2, samples=samples[shown], observed=seen[shown])
