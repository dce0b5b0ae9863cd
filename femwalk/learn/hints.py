"""The types of what the estimators take. Import them under `TYPE_CHECKING` alone."""

from typing import TypeAlias

from numpy.typing import ArrayLike

from femwalk.formats.hints import DataFrame, GeoDataFrame, GeoSeries

Rows: TypeAlias = ArrayLike | DataFrame | GeoDataFrame | GeoSeries
