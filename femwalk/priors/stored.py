"""A fit in a result folder, and back. docs/files.md describes the format."""

from dataclasses import replace
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import scipy.sparse as sp

from femwalk.density.placed_raster import PlacedRaster
from femwalk.density.raster import Raster
from femwalk.errors import InputError
from femwalk.fem.expressions.tabulated import Corrected, Interpolant
from femwalk.fem.fields.field import field_of
from femwalk.fem.fields.files import read_function, save_function
from femwalk.fem.fields.function import GridFunction
from femwalk.fem.space.space import CellSpace
from femwalk.fem.space.stored import record_of, space_of
from femwalk.formats.folder import MESH_FILE
from femwalk.formats.meshes.reader import read_vtu
from femwalk.formats.meshes.writer import write_mesh
from femwalk.formats.rasters import Pixels
from femwalk.priors.atlas import Atlas, located
from femwalk.priors.covariates import Covariate, Densities, Design
from femwalk.priors.families import FAMILIES
from femwalk.priors.field import MaternField
from femwalk.priors.fit import Estimate, Fit
from femwalk.priors.ground import Ground
from femwalk.priors.posterior import RINGS, Posterior

ARRAYS, COVARIATE = "fit.npz", "covariate_{}.vtu"


def write_fit(fit: Fit, draft: Path) -> dict[str, Any]:
    """Write what it takes to go on, and give what the summary must have for that."""
    ground, posterior, design = fit.prior.ground, fit.posterior, fit.design
    write_mesh(draft / MESH_FILE, record_of(ground.space))
    arrays: dict[str, Any] = {"mass": ground.mass, "sizes": ground.sizes, "points": fit.points}
    arrays |= {
        "mean": posterior.mean,
        "loose": posterior.loose,
        "root": posterior.root,
        "level": posterior.level,
    }
    arrays |= {"centres": design.centres, "scales": design.scales, "kept": design.kept}
    arrays |= {"unbounded": design.unbounded, "doubts": fit.doubts}
    arrays |= {} if fit.seen is None else {"seen": fit.seen}
    precision = ground.pattern(RINGS).matrix(posterior.values)
    for name, matrix in (("stiffness", ground.stiffness), ("precision", precision)):
        arrays |= {f"{name}_{key}": getattr(matrix, key) for key in ("data", "indices", "indptr")}
    densities = {
        name: _write_density(fit, name, number, draft, arrays)
        for number, name in enumerate(fit.densities.given)
    }
    np.savez_compressed(draft / ARRAYS, **arrays)
    parameters = {
        name: [value if np.isfinite(value) else None for value in each]
        for name, each in fit.parameters.items()
    }
    own = {"covariates": design.covariates, "densities": densities, "boxed": fit.boxed}
    return own | {"parameters": parameters}


def _write_density(fit: Fit, name: str, number: int, draft: Path, arrays: dict[str, Any]) -> Any:
    """A raster and a field are kept as they are, and anything else as its values on the map."""
    bound, atlas = fit.densities.bound[name], fit.atlas
    bound, arrays[f"map_{number}"] = (
        bound.own if isinstance(bound, Corrected) else bound,
        atlas.columns[name],
    )
    if isinstance(bound, PlacedRaster):
        arrays[f"pixels_{number}"], arrays[f"transform_{number}"] = (
            bound.filled,
            bound.raster.transform,
        )
        return {"crs": bound.raster.crs, "interpolation": "nearest" if bound.jumps else "linear"}
    if isinstance(bound, Interpolant):
        save_function(replace(bound.function, name="value"), draft / COVARIATE.format(number))
        return "function" if name in fit.densities.tabulated else "field"
    function = GridFunction(atlas.space, atlas.columns[name])
    if any(each.name == name and each.levels for each in fit.design.covariates):
        cells = CellSpace(atlas.space.front)
        function = GridFunction(cells, function.values[atlas.space.mesh.cells[:, 0]])
    save_function(function, draft / COVARIATE.format(number))
    return "function"


def read_fit(folder: Path, summary: dict[str, Any]) -> Fit:
    try:
        with np.load(folder / ARRAYS) as file:
            arrays = dict(file)
    except (OSError, EOFError, BadZipFile) as error:
        raise InputError(f"{folder} is damaged: {ARRAYS} cannot be read ({error}).") from None
    plain, space = summary["fit"], space_of(read_vtu(folder / MESH_FILE))
    stiffness, precision = (
        sp.csr_array(
            tuple(arrays[f"{name}_{key}"] for key in ("data", "indices", "indptr")),
            (space.size,) * 2,
        )
        for name in ("stiffness", "precision")
    )
    ground = Ground(space, arrays["mass"], stiffness, arrays["sizes"])
    values = ground.pattern(RINGS).values(precision)
    parameters = {
        name: Estimate(*np.array(each, float).tolist())
        for name, each in plain["parameters"].items()
    }
    length, sigma = parameters["range"].estimate, parameters["sigma"].estimate
    covariates = [Covariate(*each) for each in plain["covariates"]]
    kept = list(enumerate(plain["densities"].items()))
    given = {name: _read_density(how, number, folder, arrays) for number, (name, how) in kept}
    tabulated = tuple(name for _, (name, how) in kept if how == "function")
    fine = read_function(folder / "std.vtu", None).space
    atlas = Atlas(fine, *located(fine, space), {name: arrays[f"map_{n}"] for n, (name, _) in kept})
    unsure = arrays["loose"], arrays["root"], float(arrays["level"])
    return Fit(
        FAMILIES[summary["family"]], MaternField(ground, length, sigma, 2 - space.mesh.dim / 2),
        Posterior(ground, arrays["mean"], values, *unsure),
        Design(covariates, *(arrays[key] for key in ("centres", "scales", "kept", "unbounded"))),
        Densities(given, space, tabulated), parameters, summary["log_marginal_likelihood"],
        arrays["points"], arrays.get("seen"), plain["boxed"], atlas,
        arrays.get("doubts", np.zeros(())),
        {key: summary[key] for key in ("estimator", "warnings")},
    )  # fmt: skip


def _read_density(how: Any, number: int, folder: Path, arrays: dict[str, Any]) -> Any:
    if isinstance(how, str):
        return field_of(read_function(folder / COVARIATE.format(number), None))
    return Raster(Pixels(arrays[f"pixels_{number}"], arrays[f"transform_{number}"]), **how)
