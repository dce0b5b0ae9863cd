"""Reading and writing whole files, with errors that name them."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from femwalk.errors import FemwalkError, InputError

PathLike = str | os.PathLike[str]


def existing(path: PathLike) -> Path:
    """`path`, which must be a file with something in it."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"expected the path of a file; got {type(path).__name__}.")
    path = Path(path).expanduser()
    if not path.is_file():
        raise InputError(
            f"{path} is a folder, not a file." if path.is_dir() else f"no such file: {path}"
        )
    if path.stat().st_size == 0:
        raise InputError(f"{path} is empty.")
    return path


def read_text(path: Path) -> str:
    """The text of a file in UTF-8, UTF-16 with a byte-order mark, or Windows-1252."""
    try:
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}.") from error
    if data[:2] in (b"\xff\xfe", b"\xfe\xff"):
        return data.decode("utf-16", errors="replace")
    if b"\0" in data[:4096]:
        raise InputError(f"{path} is not a text file.")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        return data.decode("cp1252", errors="replace")


def sibling(path: Path, label: str) -> Path:
    """A hidden, unused name beside `path`, with the same suffix."""
    return path.with_name(f".{path.stem[:100]}.{label}-{secrets.token_hex(4)}{path.suffix}")


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Name `path` in whatever the system refuses while it is written."""
    try:
        yield
    except OSError as error:
        raise FemwalkError(f"cannot write {path}: {error.strerror or error}.") from error


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """A draft that takes the place of `path` once the block has finished writing it."""
    path = Path(path).expanduser()
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give the name of a file.")
    draft = sibling(path, "draft")
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield draft
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def plain_times(times: Any) -> Any:
    """One time or several as JSON holds them: it has no infinity, so that is the text "inf"."""
    if np.ndim(times):
        return list(map(plain_times, times))
    return float(times) if np.isfinite(times) else "inf"
