"""Keeps a command from writing over what it reads, or over a picture of the user's."""

from argparse import Namespace
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from pathlib import Path

from femwalk.errors import InputError, warn
from femwalk.files import PathLike, replacing
from femwalk.formats.folder import SUMMARY, read_summary

READ = ("domain", "points", "table", "density", "diffusivity", "classes", "at", "prior")
# What a picture that a command drew has after its last pixel. An editor drops it.
MARK = b"\ndrawn by the femwalk command\n"


def check_inputs_survive(options: Namespace) -> None:
    """Refuse an output that would take the place of one of the inputs."""
    if getattr(options, "output", None) is None:
        return
    given = [*(getattr(options, name, None) for name in READ), *getattr(options, "target", ())]
    for name in filter(None, given):
        surviving(options.output, name)


def surviving(destination: str, name: PathLike) -> PathLike:
    """The `name` of an input, unless the output would take its place."""
    output = Path(destination).expanduser()
    written = [output, Path(f"{output}.png")]
    with suppress(ValueError):  # a folder such as "." has no name to put a suffix on
        written += [output.with_suffix(".png"), output.with_suffix(".h5")] * (not output.is_dir())
    with suppress(InputError):
        written += [output / str(file) for file in (SUMMARY, *read_summary(output)["files"])]
    if any(_same(path, Path(name).expanduser()) for path in written):
        raise InputError(f"{name} is the input, and would be replaced. Write somewhere else.")
    return name


def draw_beside(wanted: Path, draw: Callable[[Path], object]) -> Path:
    """Draw a picture that the user did not name. It replaces only an earlier one of its kind."""
    wanted = path = wanted.expanduser()
    for number in count(2):
        with suppress(OSError):
            if not path.exists() or path.read_bytes().endswith(MARK):
                break
        path = wanted.with_stem(f"{wanted.stem}-{number}")
    if path != wanted:
        warn(f"{wanted} is not this command's picture, so it is left as it is.")
    with replacing(path) as draft:
        draw(draft)
        with draft.open("ab") as file:
            file.write(MARK)
    return path


def _same(first: Path, second: Path) -> bool:
    try:
        return first.samefile(second)
    except (OSError, ValueError):
        return False
