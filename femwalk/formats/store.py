"""Fields that go to disk as they are found, because memory could not hold them all."""

import math
import shutil
from collections.abc import Iterable
from itertools import product
from pathlib import Path

import numpy as np

from femwalk.errors import InputError
from femwalk.formats.files import PathLike, replacing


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
