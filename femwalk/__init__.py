"""Random walks and heat kernels on any shape, under any density.

The names exported here are the public API. They load on first use.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from femwalk.version import __version__ as __version__

if TYPE_CHECKING:
    from femwalk.density.base import Density
    from femwalk.density.curves import Curves
    from femwalk.density.gaussians import Gaussians
    from femwalk.density.points import Points
    from femwalk.density.raster import Raster
    from femwalk.density.region import Region
    from femwalk.density.samples import Samples
    from femwalk.errors import FemwalkError, FemwalkWarning, InputError, ResolutionWarning
    from femwalk.fem.fields.field import Field
    from femwalk.fem.problem.model import Model
    from femwalk.fem.problem.walls import Fixed, Flux, Robin
    from femwalk.geometry.domain import Domain
    from femwalk.geometry.mesh.mesh import Mesh
    from femwalk.learn.classifier import WalkClassifier
    from femwalk.learn.clustering import WalkClustering
    from femwalk.learn.diffusion_map import DiffusionMap
    from femwalk.learn.heat_kernel import HeatKernel
    from femwalk.learn.regressor import WalkRegressor
    from femwalk.output.paths import save_paths
    from femwalk.walk.evolution import Evolution
    from femwalk.walk.graph import GraphWalk
    from femwalk.walk.loading import load
    from femwalk.walk.spectrum import Spectrum
    from femwalk.walk.transition import Transition
    from femwalk.walk.walk import Walk

__all__ = [
    "Curves",
    "Density",
    "DiffusionMap",
    "Domain",
    "Evolution",
    "FemwalkError",
    "FemwalkWarning",
    "Field",
    "Fixed",
    "Flux",
    "Gaussians",
    "GraphWalk",
    "HeatKernel",
    "InputError",
    "Mesh",
    "Model",
    "Points",
    "Raster",
    "Region",
    "ResolutionWarning",
    "Robin",
    "Samples",
    "Spectrum",
    "Transition",
    "Walk",
    "WalkClassifier",
    "WalkClustering",
    "WalkRegressor",
    "load",
    "save_paths",
]

_HOMES = {
    "Curves": "density.curves",
    "Density": "density.base",
    "DiffusionMap": "learn.diffusion_map",
    "Domain": "geometry.domain",
    "Evolution": "walk.evolution",
    "FemwalkError": "errors",
    "FemwalkWarning": "errors",
    "Field": "fem.fields.field",
    "Fixed": "fem.problem.walls",
    "Flux": "fem.problem.walls",
    "Gaussians": "density.gaussians",
    "GraphWalk": "walk.graph",
    "HeatKernel": "learn.heat_kernel",
    "InputError": "errors",
    "Mesh": "geometry.mesh.mesh",
    "Model": "fem.problem.model",
    "Points": "density.points",
    "Raster": "density.raster",
    "Region": "density.region",
    "ResolutionWarning": "errors",
    "Robin": "fem.problem.walls",
    "Samples": "density.samples",
    "Spectrum": "walk.spectrum",
    "Transition": "walk.transition",
    "Walk": "walk.walk",
    "WalkClassifier": "learn.classifier",
    "WalkClustering": "learn.clustering",
    "WalkRegressor": "learn.regressor",
    "load": "walk.loading",
    "save_paths": "output.paths",
}


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


def _export(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'femwalk' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"femwalk.{_HOMES[name]}"), name)
    return globals()[name]


if not TYPE_CHECKING:  # a checker that saw it would accept any misspelt name
    __getattr__ = _export
