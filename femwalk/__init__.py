"""Random walks and heat kernels on any shape, under any density.

The names exported here are the public API. They load on first use.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from femwalk.version import __version__ as __version__

if TYPE_CHECKING:
    from femwalk.cli.console import show_progress as show_progress
    from femwalk.density.base import Density as Density
    from femwalk.density.curves import Curves as Curves
    from femwalk.density.gaussians import Gaussians as Gaussians
    from femwalk.density.points import Points as Points
    from femwalk.density.raster import Raster as Raster
    from femwalk.density.region import Region as Region
    from femwalk.density.samples import Samples as Samples
    from femwalk.density.varying import Varying as Varying
    from femwalk.errors import FemwalkError as FemwalkError
    from femwalk.errors import FemwalkWarning as FemwalkWarning
    from femwalk.errors import InputError as InputError
    from femwalk.errors import ResolutionWarning as ResolutionWarning
    from femwalk.fem.fields.field import Field as Field
    from femwalk.fem.problem.conditions import Contact as Contact
    from femwalk.fem.problem.conditions import Fixed as Fixed
    from femwalk.fem.problem.conditions import Flux as Flux
    from femwalk.fem.problem.conditions import Open as Open
    from femwalk.fem.problem.conditions import Periodic as Periodic
    from femwalk.fem.problem.conditions import Robin as Robin
    from femwalk.fem.problem.medium import Model as Model
    from femwalk.geometry.domain import Domain as Domain
    from femwalk.geometry.mesh.mesh import Mesh as Mesh
    from femwalk.learn.classifier import WalkClassifier as WalkClassifier
    from femwalk.learn.clustering import WalkClustering as WalkClustering
    from femwalk.learn.diffusion_map import DiffusionMap as DiffusionMap
    from femwalk.learn.heat_kernel import HeatKernel as HeatKernel
    from femwalk.learn.regressor import WalkRegressor as WalkRegressor
    from femwalk.learn.spatial.cox import CoxProcess as CoxProcess
    from femwalk.learn.spatial.glm import SpatialGLM as SpatialGLM
    from femwalk.loading import load as load
    from femwalk.output.paths import save_paths as save_paths
    from femwalk.priors.matern import Matern as Matern
    from femwalk.walk.evolution import Evolution as Evolution
    from femwalk.walk.graph import GraphWalk as GraphWalk
    from femwalk.walk.spectrum import Spectrum as Spectrum
    from femwalk.walk.transition import Transition as Transition
    from femwalk.walk.walk import Walk as Walk

_NAMES = {
    "cli.console": "show_progress",
    "density.base": "Density",
    "density.curves": "Curves",
    "density.gaussians": "Gaussians",
    "density.points": "Points",
    "density.raster": "Raster",
    "density.region": "Region",
    "density.samples": "Samples",
    "density.varying": "Varying",
    "errors": "FemwalkError FemwalkWarning InputError ResolutionWarning",
    "fem.fields.field": "Field",
    "fem.problem.medium": "Model",
    "fem.problem.conditions": "Contact Fixed Flux Open Periodic Robin",
    "geometry.domain": "Domain",
    "geometry.mesh.mesh": "Mesh",
    "learn.classifier": "WalkClassifier",
    "learn.clustering": "WalkClustering",
    "learn.diffusion_map": "DiffusionMap",
    "learn.heat_kernel": "HeatKernel",
    "learn.regressor": "WalkRegressor",
    "learn.spatial.cox": "CoxProcess",
    "learn.spatial.glm": "SpatialGLM",
    "loading": "load",
    "output.paths": "save_paths",
    "priors.matern": "Matern",
    "walk.evolution": "Evolution",
    "walk.graph": "GraphWalk",
    "walk.spectrum": "Spectrum",
    "walk.transition": "Transition",
    "walk.walk": "Walk",
}
_HOMES = {name: module for module, names in _NAMES.items() for name in names.split()}


def __dir__() -> list[str]:
    return [*_HOMES, "__version__"]


def _export(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'femwalk' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"femwalk.{_HOMES[name]}"), name)
    return globals()[name]


if not TYPE_CHECKING:  # a checker that saw it would accept any misspelt name
    __getattr__, __all__ = _export, sorted(_HOMES)
