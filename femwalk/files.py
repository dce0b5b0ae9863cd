"""Reading and writing whole files, with errors that name them."""

import codecs
import json
import math
import os
import re
import secrets
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import product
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
        fault = f"{path} is a folder, not a file." if path.is_dir() else f"no such file: {path}"
        raise InputError(fault)
    if path.stat().st_size == 0:
        raise InputError(f"{path} is empty.")
    return path


def _decoded(path: Path, looked_at: int) -> tuple[str, str]:
    """The first so many bytes as text, −1 for all, and their encoding: Unicode or Windows-1252."""
    try:
        with path.open("rb") as file:
            data = file.read(looked_at)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}.") from error
    encoding: str = json.detect_encoding(data)  # which tells the forms of Unicode apart
    try:
        text = codecs.getincrementaldecoder(encoding)().decode(data, final=looked_at < 0)
    except UnicodeDecodeError:
        encoding = "cp1252" if encoding == "utf-8" else encoding
        text = data.decode(encoding, errors="replace")
    if re.search("[\0-\x08\x0e-\x19]", text[:4096]):
        raise InputError(f"{path} is not a text file.")
    return text, encoding


def encoding_of(path: Path) -> str:
    """That of a text file, by its first megabyte."""
    return _decoded(path, 1 << 20)[1]


def read_text(path: Path) -> str:
    return _decoded(path, -1)[0]


def sibling(path: Path, label: str) -> Path:
    """A hidden, unused name beside `path`, with the same suffix."""
    return path.with_name(f".{path.stem[:100]}.{label}-{secrets.token_hex(4)}{path.suffix}")


@contextmanager
def writing(path: Path, fault: type[FemwalkError] = FemwalkError) -> Iterator[None]:
    """Name `path` in whatever the system refuses while it is written."""
    try:
        yield
    except OSError as error:
        raise fault(f"cannot write {path}: {error.strerror or error}.") from error


def check_unprotected(path: Path) -> None:
    """Refuse what is marked read-only. A rename would replace it, and so would root."""
    if path.exists() and not (path.stat().st_mode & 0o222 and os.access(path, os.W_OK)):
        raise InputError(
            f"{path} is write-protected. Write somewhere else, or allow writing to it."
        )


def check_writable(path: Path) -> None:
    """Refuse, before the work, a `path` that could not be made or replaced after it."""
    with writing(path, InputError):
        nearest = next(each for each in path.absolute().parents if each.exists())
        if not nearest.is_dir():
            raise InputError(f"{nearest} is a file. Give the name of a folder.")
        for each in (path, nearest):
            check_unprotected(each)
        os.rmdir(tempfile.mkdtemp(prefix=".", dir=nearest))


@contextmanager
def replacing(path: PathLike, fault: type[FemwalkError] = FemwalkError) -> Iterator[Path]:
    """A draft that takes the place of `path` once the block has finished writing it."""
    path = Path(path).expanduser()
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give the name of a file.")
    draft = sibling(path, "draft")
    with writing(path, fault):
        check_unprotected(path)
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


def stream(
    file: PathLike,
    shape: tuple[int, int, int],
    blocks: Iterable[tuple[np.ndarray, np.ndarray, np.ndarray]],
) -> np.ndarray:
    """Write blocks of sources and times to a `.npy` file of this `shape`, and map it to memory."""
    if not isinstance(file, str | Path) or Path(file).suffix != ".npy":
        raise InputError(f"store must name a .npy file; got {file!r}.")
    with replacing(file) as draft:
        needed, free = 8 * math.prod(shape), shutil.disk_usage(draft.parent).free
        if needed > free:
            raise InputError(
                f"{file} would take {needed / 1e9:.3g} GB; its disk has {free / 1e9:.3g} GB free."
            )
        with draft.open("wb") as out:
            header = {"descr": np.dtype(float).str, "fortran_order": False, "shape": shape}
            np.lib.format.write_array_header_1_0(out, header)
            start = out.tell()
            for sources, steps, block in blocks:
                for (row, source), (column, step) in product(enumerate(sources), enumerate(steps)):
                    out.seek(start + 8 * shape[2] * (int(source) * shape[1] + int(step)))
                    out.write(np.ascontiguousarray(block[row, column]).data)
    return np.load(Path(file).expanduser(), mmap_mode="r")


def write_bytes(path: PathLike, content: bytes) -> None:
    """Write a file, whole or not at all."""
    with replacing(path, InputError) as draft:
        draft.write_bytes(content)
