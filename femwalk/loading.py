"""Opening a result folder of any kind."""

from pathlib import Path
from typing import TYPE_CHECKING

from femwalk.files import PathLike
from femwalk.formats.folder import damage_named, read_summary
from femwalk.walk.walk import load as load_walk

if TYPE_CHECKING:
    from femwalk.learn.spatial.cox import CoxProcess
    from femwalk.learn.spatial.glm import SpatialGLM
    from femwalk.walk.evolution import Evolution
    from femwalk.walk.transition import Transition
    from femwalk.walk.walk import Walk


def load(folder: PathLike) -> "Transition[Walk] | Evolution[Walk] | SpatialGLM | CoxProcess":
    """What a result folder holds.

    Parameters
    ----------
    folder : str or path
        A folder that a result's or a fitted model's `save` wrote.

    Returns
    -------
    Transition, Evolution, SpatialGLM or CoxProcess
        Whichever was saved. The first two come with a `walk` that can go on, and the last two are
        fitted.

    Examples
    --------
    >>> fw.Walk(fw.Domain.box([0], [1])).transition([0.5], t=0.01).save("result", picture=False)
    >>> fw.load("result").probability([[0.5]]).round(2)  # 1 / √(4πt)
    array([2.82])
    """
    if (summary := read_summary(folder)).get("kind") != "fit":
        return load_walk(folder)
    from femwalk.learn.spatial.loading import read_estimator  # scikit-learn is slow to import

    with damage_named(folder):
        return read_estimator(Path(folder).expanduser(), summary)
