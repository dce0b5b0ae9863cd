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

    It adds to and multiplies densities. Steps follow a function of `t` only as far as they see it.
    For a short pulse use `table`.

    Parameters
    ----------
    function : function
        It takes any of `x` (points, `(m, D)`), `t` (one time) and `u` (φ at those points, `(m,)`),
        by those names, and gives one value or one for each point: `Varying(lambda u: u * (1 - u))`.
        What it does not name, it does not depend on.

    Examples
    --------
    >>> walk = fw.Walk.from_coefficients(fw.Domain.box([0], [1]).mesh(0.25))
    >>> print(walk.evolve(0, 3, supply=fw.Varying(lambda t: 2 * t)).total.round(2))  # t²
    9.0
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
        """A record of values in time.

        The first value holds before it, and the last after it. No step of the solver passes over an
        entry.

        Parameters
        ----------
        times : (n,) array
            They must ascend. A time that comes twice is a jump.
        values : (n,) array, or (n, D) for a drift
            The value, or the vector, at each time.
        steps : bool
            Whether each value is held until the next. By default they are joined by lines.

        Returns
        -------
        Varying

        Examples
        --------
        >>> pulse = fw.Varying.table([0, 2], [5, 0], steps=True)
        >>> walk = fw.Walk.from_coefficients(fw.Domain.box([0], [1]).mesh(0.25))
        >>> print(walk.evolve(0, 3, supply=pulse).total.round(2))
        10.0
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
        """Read a `table` from a column of a file.

        Parameters
        ----------
        path : str or path
            A file with named columns, such as a CSV.
        column : str
            The column of the values.
        time : str, optional
            The column of the times, which are numbers: by default the one so named, or else the
            first.
        steps : bool
            See `table`.

        Returns
        -------
        Varying

        Examples
        --------
        >>> np.savetxt("rain.csv", [[0, 0], [2, 4]], delimiter=",", header="time,rain", comments="")
        >>> walk = fw.Walk.from_coefficients(fw.Domain.box([0], [1]).mesh(0.25))
        >>> print(walk.evolve(0, 2, supply=fw.Varying.read("rain.csv", "rain")).total.round(2))
        4.0
        """
        from femwalk.formats.tables.records import read_record  # pandas is slow to import

        times, values = read_record(path, column, time)
        try:
            return cls.table(times, values, steps=steps)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None


def _of_place(function: Callable[..., Any], points: np.ndarray) -> Any:
    return function(x=points)
