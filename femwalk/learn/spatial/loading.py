"""An estimator from its result folder."""

from pathlib import Path
from typing import Any

import numpy as np

from femwalk.learn.spatial.base import attributes_of
from femwalk.learn.spatial.cox import CoxProcess
from femwalk.learn.spatial.glm import SpatialGLM
from femwalk.priors.covariates import EFFORT
from femwalk.priors.stored import read_fit


def read_estimator(folder: Path, summary: dict[str, Any]) -> CoxProcess | SpatialGLM:
    fit, plain = read_fit(folder, summary), summary["estimator"]
    mesh, covariates = fit.prior.ground.space.front, dict(fit.densities.given)
    own = plain["parameters"] | {"domain": None if fit.boxed else mesh, "max_nodes": None}
    if fit.seen is None:
        own["effort"] = covariates.pop(EFFORT, None)
    model = (CoxProcess if fit.seen is None else SpatialGLM)(**own, covariates=covariates or None)
    found = attributes_of(fit)
    if fit.seen is not None:
        found["n_features_in_"] = mesh.points.shape[1] + len(fit.own_columns)
    if plain["columns"]:
        found["feature_names_in_"] = np.array(plain["columns"], object)
    model.__dict__.update(found)
    return model
