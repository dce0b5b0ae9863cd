"""One function for each command."""

import logging
from argparse import Namespace
from pathlib import Path

import numpy as np

from femwalk.cli.demos import swiss_roll
from femwalk.density.base import DensityLike
from femwalk.density.samples import Samples
from femwalk.errors import InputError
from femwalk.formats.folder import check_destination
from femwalk.formats.mesh_writer import check_mesh_path
from femwalk.geometry.domain import Domain
from femwalk.geometry.mesh import CELL_NAMES, Mesh
from femwalk.walk.transition import Transition
from femwalk.walk.walk import Walk

logger = logging.getLogger(__name__)


def demo(options: Namespace) -> None:
    """`femwalk demo`."""
    check_destination(options.output)
    result = swiss_roll()
    _describe(result.walk.mesh)
    _save(result, options.output)


def walk(options: Namespace) -> None:
    """`femwalk walk`."""
    check_destination(options.output)
    domain = _domain(options)
    coordinates = domain.bounds.shape[1]
    for source in options.source:
        if len(source) != coordinates:
            typed = ",".join(f"{value:g}" for value in source)
            raise InputError(f"--source {typed} needs {coordinates} coordinates, joined by commas.")
    sources = np.array(options.source)
    density = _density(options, domain)
    where = domain.mesh(options.size)
    _describe(where)
    where._locate_inside(sources, "the source")  # before the time that a density takes
    boundary = dict.fromkeys(options.absorbing, "absorbing")
    result = Walk(
        where, density, model=options.model, rate=options.rate, boundary=boundary
    ).transition(
        sources[0] if len(sources) == 1 else sources,
        None if options.time is None else np.concatenate(options.time),
        tol=options.tol,
    )
    _save(result, options.output, options.format)


def mesh(options: Namespace) -> None:
    """`femwalk mesh`."""
    domain = _domain(options)
    check_mesh_path(options.output, domain.dim)
    result = domain.mesh(options.size)
    _describe(result)
    result.save(options.output)
    logger.info("wrote %s", options.output)


def _domain(options: Namespace) -> Domain:
    geographic = False if options.planar else None
    domain = Domain.read(options.domain, geographic=geographic, crs=options.crs, unit=options.unit)
    if domain.geographic:
        logger.info("%s: longitude and latitude; lengths are in %s", options.domain, domain.unit)
    return domain


def _density(options: Namespace, domain: Domain) -> DensityLike:
    if options.points is None:
        if options.columns or options.bandwidth is not None:
            raise InputError("--columns and --bandwidth go with --points.")
        return 1.0 if options.density is None else options.density
    from femwalk.formats.tables import read_points  # pandas is slow to import

    columns = options.columns and [name.strip() for name in ",".join(options.columns).split(",")]
    points = read_points(
        options.points, domain.bounds.shape[1], columns, geographic=domain.geographic
    )
    samples = Samples(points, bandwidth="auto" if options.bandwidth is None else options.bandwidth)
    return samples if options.density is None else samples + options.density


def _describe(mesh: Mesh) -> None:
    measure = f"{['length', 'area', 'volume'][mesh.dim - 1]} {mesh.measure:,.6g}"
    logger.info(
        "mesh: %s nodes, %s %s, %s",
        f"{len(mesh.points):,}",
        f"{len(mesh.cells):,}",
        CELL_NAMES[mesh.dim],
        f"{measure} {mesh._frame.power(mesh.dim)}".strip(),
    )


def _save(result: Transition, folder: str, format: str = "vtu") -> None:
    result.save(folder, format="xdmf" if format == "xdmf" else "vtu")
    logger.info("times: %s", ", ".join(f"{time:g}" for time in np.ravel(result.times)))
    picture = Path(folder, "walk.png")
    logger.info("wrote %s", f"{folder}; the picture is {picture}" if picture.exists() else folder)
