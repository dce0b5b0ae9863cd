"""Python's operators, for whatever can be given to NumPy's functions."""

from typing import Any

import numpy as np


def _both_ways(function: np.ufunc) -> tuple[Any, Any]:
    return (
        lambda self, other: self._applied(function, self, other),
        lambda self, other: self._applied(function, other, self),
    )


class Arithmetic:
    """It has + − * / ** and abs. There are no comparisons, so it stays hashable."""

    def _applied(self, function: np.ufunc, *operands: Any) -> Any:
        raise NotImplementedError

    __add__, __radd__ = _both_ways(np.add)
    __sub__, __rsub__ = _both_ways(np.subtract)
    __mul__, __rmul__ = _both_ways(np.multiply)
    __truediv__, __rtruediv__ = _both_ways(np.true_divide)
    __pow__, __rpow__ = _both_ways(np.power)

    def __neg__(self) -> Any:
        return self._applied(np.negative, self)

    def __pos__(self) -> Any:
        return self

    def __abs__(self) -> Any:
        return self._applied(np.absolute, self)
