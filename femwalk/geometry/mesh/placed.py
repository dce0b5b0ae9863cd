"""Arrays that know where their values lie, for a mesh with as many nodes as cells."""

from typing import Any, Self

import numpy as np


class PlacedArray(np.ndarray):
    """Values with their `location`. Arithmetic keeps that; whatever may rearrange them does not."""

    location: str | None = None

    def __new__(cls, values: np.ndarray, location: str | None) -> Self:
        array = np.asarray(values).view(cls)
        array.location = location
        return array

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        if return_scalar:
            return np.asarray(array)[()]
        given = context[1] if context else ()
        alike = {location_of(each) for each in given if np.ndim(each)} == {self.location}
        return PlacedArray(array, self.location) if alike else np.asarray(array)


def location_of(values: Any) -> str | None:
    """Where `values` say that they lie, if they do."""
    return values.location if isinstance(values, PlacedArray) else None
