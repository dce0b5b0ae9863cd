"""Result folders, which appear whole or not at all, and replace only earlier results."""

import ctypes
import json
import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from femwalk.errors import InputError
from femwalk.files import PathLike, check_unprotected, check_writable, sibling, writing
from femwalk.version import __version__

if TYPE_CHECKING:  # the command line reads summaries before it needs NumPy
    import numpy as np

    from femwalk.formats.meshes.record import MeshRecord

# Only what format 1 cannot hold is written in the later one.
FORMAT = 2
SUMMARY, MESH_FILE, DENSITY_FILE = "summary.json", "mesh.vtu", "density.vtu"
# A field on cells of its own, whose steps are at the nodes of the walk's mesh.
OWN_FILE = "own.vtu"
# The keys of a summary that hold a list of numbers, or the name of a file with a field of those.
PARTS = ("drift", "tensor")
STEP_FILE = "walk_{:04d}.vtu"
# The cell arrays of the mesh's file: ρ, w and c κ.
COEFFICIENTS = ("femwalk:density", "femwalk:capacity", "femwalk:conductivity")
# The note that gives some of those, within cells, as a factor times ρ to a power.
POWERS = "powers"
# The cell array that has the weight of the field of this name.
WEIGHT = "femwalk:weight:{}"
# In a result folder, the number of the coefficient that weighs each field.
WEIGHED_BY = {"psi": 0, "probability": 1, "amount": 1}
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


def coefficient_arrays(record: "MeshRecord") -> dict[str, "np.ndarray"]:
    """The cell arrays of a folder's mesh, with those that are stored only as powers of ρ."""
    arrays, density = dict(record.cell_data), f"{COEFFICIENTS[0]}:"
    for name, (factor, power) in record.notes.get(POWERS, {}).items():
        for key in (key for key in record.cell_data if key.startswith(density)):
            arrays[key.replace(density, f"{name}:")] = factor * arrays[key] ** power
    return arrays


@contextmanager
def damage_named(folder: PathLike) -> Iterator[None]:
    """A block that reads `folder`, whose files may have been changed."""
    try:
        yield
    except InputError:
        raise
    except (KeyError, TypeError, ValueError, IndexError) as error:
        raise InputError(f"{folder} is damaged: its files do not agree ({error!r}).") from error


def check_destination(folder: PathLike, planned: Iterable[str] = ()) -> Path:
    """The real path of `folder`, which must be absent, empty or an earlier result.

    No file of the user's in it may have one of the `planned` names.
    """
    path = Path(folder).expanduser().resolve()
    with writing(path, InputError):
        if path.is_file():
            raise InputError(f"{path} is a file. Give the name of a folder.")
        try:
            own = _own_files(path)
        except InputError as error:
            raise InputError(f"{error} It is left as it is; choose another folder.") from None
        for name in own:
            check_unprotected(path / name)
        for name in set(planned) - own:
            if os.path.lexists(path / name):
                raise InputError(
                    f"{path / name} is no part of the old result, and would be lost. Move it."
                )
        if Path.cwd().is_relative_to(path):
            raise InputError(f"{folder} is the current folder, or holds it. Name one inside it.")
    check_writable(path)
    return path


@contextmanager
def result_folder(folder: PathLike, summary: dict[str, Any]) -> Iterator[Path]:
    """A draft folder that gets `summary` and takes the place of `folder` when the block ends.

    Whatever the user had added to an earlier result stays the very file or folder that it was, so
    that a program which has it open can go on writing.
    """
    path = check_destination(folder)
    draft = sibling(path, "draft")
    with writing(path):
        draft.mkdir(parents=True)
        try:
            yield draft
            files = sorted(os.listdir(draft))
            whole = {"format": 1, "femwalk": __version__, **summary, "files": files}
            (draft / SUMMARY).write_text(json.dumps(whole, indent=2) + "\n")
            if check_destination(path, files).exists():
                _replace(path, draft)
            else:
                draft.rename(path)
        finally:
            shutil.rmtree(draft, ignore_errors=True)


def _own_files(folder: Path) -> set[str]:
    """The names of what an earlier result has in `folder`, unless that is absent or empty."""
    names = set(os.listdir(folder)) if folder.is_dir() else set()
    return names and names & {SUMMARY, *map(str, read_summary(folder)["files"])}


def _replace(path: Path, draft: Path) -> None:
    own, earlier = _own_files(path), sibling(path, "earlier")
    _carry_over(path, draft, own)
    shutil.copymode(path, draft)
    before = path.stat()
    try:
        draft.rename(earlier)  # what the user added is never under a draft's name alone
        if not _exchange(earlier, path):
            earlier.rename(draft)
            path.rename(earlier)
            draft.rename(path)
    finally:
        if not path.exists():
            earlier.rename(path)
        elif not os.path.samestat(before, path.stat()):
            _clear(earlier, path, own)
        elif earlier.exists():
            earlier.rename(draft)


def _clear(earlier: Path, path: Path, own: set[str]) -> None:
    """Delete an `earlier` result's `own` files, and move the rest to `path`."""
    for entry in earlier.iterdir():
        if entry.name not in own:
            entry.replace(path / entry.name)  # which does nothing to two links to one file
        entry.unlink(missing_ok=True)
    earlier.rmdir()


def _exchange(first: Path, second: Path) -> bool:
    """Swap two folders in one step, where the system can. A kill could fall between two renames."""
    swap = getattr(ctypes.CDLL(None), "renameat2", None) if sys.platform == "linux" else None
    return swap is not None and swap(HERE, bytes(first), HERE, bytes(second), EXCHANGE) == 0


def _carry_over(earlier: Path, draft: Path, own: set[str]) -> None:
    """Link the user's files into the draft. Folders, and what cannot be linked, follow later."""
    for entry in (each for each in earlier.iterdir() if each.name not in own):
        with suppress(OSError, NotImplementedError):
            os.link(entry, draft / entry.name, follow_symlinks=False)
