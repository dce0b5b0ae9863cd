"""What a user wrote under one key or flag, and the checks of its kind."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import numpy as np

from femwalk.errors import InputError


@dataclass(frozen=True)
class Entry:
    """A `value` as TOML gives it. Messages call it by its `place`; its paths start at `folder`."""

    value: Any
    place: str
    folder: Path = Path()

    def fault(self, wanted: str) -> InputError:
        return InputError(f"{self.place} takes {wanted}; got {self.value!r}.")

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """A block whose errors say which entry they are of."""
        try:
            yield
        except InputError as error:
            told = str(error).startswith(self.place)
            raise InputError(f"{self.place}: " * (not told) + str(error)) from None

    def table(
        self, keys: Collection[str] | None = None, needed: Collection[str] = ()
    ) -> dict[str, "Entry"]:
        """Its entries, which may have only these `keys`, and must have those that are `needed`."""
        if not isinstance(self.value, dict):
            raise self.fault("a table" + (f" of {', '.join(keys)}" if keys else " by name"))
        for key in (key for key in self.value if keys is not None and key not in keys):
            near = "".join(f" Is it {each}?" for each in get_close_matches(key, keys or (), 1))
            known = ", ".join(keys or ())
            raise InputError(f"{self.place} has no key {key!r}.{near} The keys are: {known}.")
        if missing := [key for key in needed if key not in self.value]:
            raise InputError(f"{self.place} needs {' and '.join(missing)}.")
        return {k: Entry(v, f"{self.place}: {k}", self.folder) for k, v in self.value.items()}

    def parts(self) -> list["Entry"]:
        """The items of a list, or else itself."""
        if self.value == []:
            raise self.fault("at least one item")
        items = self.value if isinstance(self.value, list) else [self.value]
        return [replace(self, value=item) for item in items]

    def of(self, kind: type, wanted: str) -> Any:
        """Its value, which is of this `kind`. A whole number may stand for a float."""
        if type(self.value) is not kind and (kind, type(self.value)) != (float, int):
            raise self.fault(wanted)
        return kind(self.value)

    def name(self) -> str:
        """That of a wall, a region or a column, which may be a number."""
        return str(self.value) if type(self.value) is int else self.of(str, "a name")

    def path(self) -> Path:
        return self.folder / Path(self.of(str, "the name of a file")).expanduser()

    def numbers(self, wanted: str, fits: Callable[[tuple[int, ...]], bool]) -> np.ndarray:
        """Finite numbers in an array whose shape `fits`."""
        cells = np.array(self.value, object)
        plain = all(type(cell) in (int, float) for cell in cells.flat)
        if not (plain and fits(cells.shape) and np.isfinite(found := cells.astype(float)).all()):
            raise self.fault(wanted)
        return found

    def point(self, width: int) -> np.ndarray:
        wanted = f"a point with {width} coordinate{'s' * (width > 1)}"
        return self.numbers(wanted, lambda shape: (shape or (1,)) == (width,)).reshape(width)
