"""What depends on the place, the time or the field itself."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from femwalk.checks import as_numbers, frozen
from femwalk.density.base import Density
from femwalk.errors import InputError
from femwalk.fem.expressions.base import Function
from femwalk.fem.expressions.changing import Changing, Record
from femwalk.files import PathLike

ARGUMENTS = ("x", "t", "u")


class Varying(Density):
    """A supply, decay, wall's value, `Robin` h, coefficient or drift that varies.

    `function` takes any of `x` (points, `(m, D)`), `t` (one time) and `u` (φ at those points), by
    those names, and gives one value or one for each point: `Varying(lambda u: u * (1 - u))`. What
    it does not name, it does not depend on. It adds to and multiplies densities.

    Steps follow a function of `t` only as far as they see it. For a short pulse use `table`.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        try:
            found = inspect.signature(function).parameters.values()
        except (TypeError, ValueError):
            raise InputError(
                f"Varying needs a function of x, t or u, such as lambda t: np.sin(t); got "
                f"{function!r}."
            ) from None
        named = [p for p in found if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]
        names = frozenset(p.name for p in named if p.name in ARGUMENTS)
        needed = [p.name for p in found if p.default is p.empty and "VAR" not in p.kind.name]
        if not names or set(needed) - names:
            raise InputError(
                "the arguments of Varying's function must be named x (points), t (the time) or u "
                f"(the field), as in lambda x, t: …; they are ({', '.join(p.name for p in found)})."
            )
        placed = Function(partial(_of_place, function))
        super().__init__(placed if names == {"x"} else Changing(function, names))

    @classmethod
    def table(cls, times: ArrayLike, values: ArrayLike, *, steps: bool = False) -> "Varying":
        """A record: `values` at `times`, joined by lines, or with `steps` each held to the next.

        The first value holds before it, and the last after it. A time that comes twice is a jump.
        For a drift the values are vectors. No step of the solver passes over an entry.
        """
        when, what = as_numbers(times, "the times"), as_numbers(values, "the values")
        if when.ndim != 1 or not len(when) or what.shape[:1] != when.shape or what.ndim > 2:
            raise InputError(
                f"a table needs a value for each time; got shapes {when.shape} and {what.shape}."
            )
        if not (good := np.isfinite(np.c_[when, what]).all(axis=1)).all():
            raise InputError(f"a table's entries must be finite, but row {good.argmin()} is not.")
        if (back := np.diff(when) < 0).any():
            row = back.argmax() + 1
            raise InputError(
                f"a table's times must ascend, but row {row} has {when[row]:g} after "
                f"{when[row - 1]:g}."
            )
        return cls(Record(frozen(when), frozen(what), bool(steps)))

    @classmethod
    def read(
        cls, path: PathLike, column: str, *, time: str | None = None, steps: bool = False
    ) -> "Varying":
        """A `table` from a `column` of a file.

        The times are numbers, in the column `time`: by default the one so named, or else the first.
        """
        from femwalk.formats.tables.records import read_record  # pandas is slow to import

        times, values = read_record(path, column, time)
        try:
            return cls.table(times, values, steps=steps)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None


def _of_place(function: Callable[..., Any], points: np.ndarray) -> Any:
    return function(x=points)
