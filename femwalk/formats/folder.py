"""Result folders, which appear whole or not at all, and replace only earlier results."""

import ctypes
import json
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from femwalk.errors import InputError
from femwalk.files import PathLike, sibling, writing
from femwalk.version import __version__

FORMAT = 1
SUMMARY, MESH_FILE, DENSITY_FILE = "summary.json", "mesh.vtu", "density.vtu"
STEP_FILE = "walk_{:04d}.vtu"
# The cell arrays of the mesh's file: ρ, w and c κ.
COEFFICIENTS = ("femwalk:density", "femwalk:capacity", "femwalk:conductivity")
# Linux's AT_FDCWD and RENAME_EXCHANGE.
HERE, EXCHANGE = -100, 2


def read_summary(folder: PathLike) -> dict[str, Any]:
    path = Path(folder).expanduser() / SUMMARY
    try:
        summary = json.loads(path.read_bytes())
    except (OSError, ValueError):
        summary = None
    ours = isinstance(summary, dict) and {"femwalk", "format", "files"} <= summary.keys()
    if not (ours and isinstance(summary["files"], list)):
        raise InputError(f"{folder} is not a femwalk result: it has no readable {SUMMARY} of ours.")
    if not isinstance(summary["format"], int) or summary["format"] > FORMAT:
        raise InputError(f"{folder} is from femwalk {summary['femwalk']}. Upgrade to use it.")
    return summary


def check_destination(folder: PathLike) -> Path:
    """The real path of `folder`, which must be absent, empty or an earlier result."""
    path = Path(folder).expanduser().resolve()
    with writing(path):
        if path.is_dir() and any(path.iterdir()):
            try:
                read_summary(path)
            except InputError as error:
                raise InputError(f"{error} It is left as it is; choose another folder.") from None
        nearest = next(each for each in (path, *path.parents) if each.exists())
        if not nearest.is_dir():
            raise InputError(f"{nearest} is a file. Give the name of a folder.")
        if Path.cwd().is_relative_to(path):
            raise InputError(f"{folder} is the current folder, or holds it. Name one inside it.")
    return path


@contextmanager
def result_folder(folder: PathLike, summary: dict[str, Any]) -> Iterator[Path]:
    """A draft folder that gets `summary` and takes the place of `folder` when the block ends.

    Whatever the user had added to an earlier result is carried over.
    """
    path = check_destination(folder)
    draft, earlier = sibling(path, "draft"), sibling(path, "earlier")
    with writing(path):
        draft.mkdir(parents=True)
        try:
            yield draft
            files = sorted(os.listdir(draft))
            whole = {"format": FORMAT, "femwalk": __version__, **summary, "files": files}
            (draft / SUMMARY).write_text(json.dumps(whole, indent=2) + "\n")
            if check_destination(path).exists():
                _carry_over(path, draft)
                if _exchange(draft, path):
                    return
                path.rename(earlier)
            draft.rename(path)
        finally:
            if earlier.exists() and not path.exists():
                earlier.rename(path)
            shutil.rmtree(draft, ignore_errors=True)
        shutil.rmtree(earlier, ignore_errors=True)


def _exchange(first: Path, second: Path) -> bool:
    """Swap two folders in one step, where the system can. A kill could fall between two renames."""
    swap = getattr(ctypes.CDLL(None), "renameat2", None) if sys.platform == "linux" else None
    return swap is not None and swap(HERE, bytes(first), HERE, bytes(second), EXCHANGE) == 0


def _carry_over(earlier: Path, draft: Path) -> None:
    entries = list(earlier.iterdir())
    ours = [SUMMARY, *read_summary(earlier)["files"]] if entries else []
    for entry in entries:
        if entry.name in ours:
            continue
        copy = draft / entry.name
        if copy.exists():
            raise InputError(f"{entry} is no part of the old result, and would be lost. Move it.")
        if entry.is_dir() and not entry.is_symlink():
            shutil.copytree(entry, copy, symlinks=True)
        else:
            shutil.copy2(entry, copy, follow_symlinks=False)
