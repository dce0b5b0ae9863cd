"""The types of the libraries for tables and grids. Import them under `TYPE_CHECKING` alone."""

from geopandas import GeoDataFrame, GeoSeries
from pandas import DataFrame
from xarray import DataArray, Dataset

__all__ = ["DataArray", "DataFrame", "Dataset", "GeoDataFrame", "GeoSeries"]
