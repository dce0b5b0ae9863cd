"""The types of what the estimators take. Import them under `TYPE_CHECKING` alone."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from shapely import Geometry

from femwalk.formats.hints import DataFrame, GeoDataFrame, GeoSeries
from femwalk.geometry.domain import Domain

Rows: TypeAlias = ArrayLike | DataFrame | GeoDataFrame | GeoSeries
Zone: TypeAlias = (
    Domain | Geometry | GeoDataFrame | GeoSeries | str | int | Callable[[np.ndarray], ArrayLike]
)
