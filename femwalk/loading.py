"""Opening a result folder of any kind."""

from pathlib import Path
from typing import Any

from femwalk.files import PathLike
from femwalk.formats.folder import damage_named, read_summary
from femwalk.walk.walk import load as load_walk


def load(folder: PathLike) -> Any:
    """What a result folder holds.

    That is a `Transition` or an `Evolution`, with a walk that can go on; or a fitted `SpatialGLM`
    or `CoxProcess`.
    """
    if (summary := read_summary(folder)).get("kind") != "fit":
        return load_walk(folder)
    from femwalk.learn.spatial.loading import read_estimator  # scikit-learn is slow to import

    with damage_named(folder):
        return read_estimator(Path(folder).expanduser(), summary)
