"""What all estimators share."""

from inspect import cleandoc
from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator

MeanAndStd = tuple[np.ndarray, np.ndarray]


class Estimator(BaseEstimator):
    """The `_shared` texts stand for "(shared name)" in docstrings. A fit finds the `_hidden`."""

    _shared: ClassVar[dict[str, str]] = {}
    _hidden: ClassVar[tuple[str, ...]] = ()

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        for name, text in cls._shared.items() if cls.__doc__ else ():
            # Only some versions of Python keep a docstring's margin.
            cls.__doc__ = cleandoc(str(cls.__doc__)).replace(f"(shared {name})", cleandoc(text))

    def _forget(self) -> None:
        """Drop all that an earlier fit found, whether or not this one ends well."""
        for name in [name for name in vars(self) if name.endswith("_") or name in self._hidden]:
            delattr(self, name)
