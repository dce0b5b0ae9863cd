"""The types of the libraries that draw. Import them under `TYPE_CHECKING` alone."""

from matplotlib.axes import Axes
from pyvista import Plotter, PolyData, UnstructuredGrid

__all__ = ["Axes", "Plotter", "PolyData", "UnstructuredGrid"]
