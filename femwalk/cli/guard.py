"""Keeps a command from writing over what it reads."""

from argparse import Namespace
from contextlib import suppress
from pathlib import Path

from femwalk.errors import InputError
from femwalk.formats.folder import SUMMARY, read_summary

READ = ("domain", "points", "table", "density", "diffusivity", "classes", "at", "prior")


def check_inputs_survive(options: Namespace) -> None:
    """Refuse an output that would take the place of one of the inputs."""
    if getattr(options, "output", None) is None:
        return
    output = Path(options.output).expanduser()
    written = [output, Path(f"{output}.png")]
    with suppress(ValueError):  # a folder such as "." has no name to put a suffix on
        written += [output.with_suffix(".png"), output.with_suffix(".h5")] * (not output.is_dir())
    with suppress(InputError):
        written += [output / str(name) for name in (SUMMARY, *read_summary(output)["files"])]
    given = [*(getattr(options, name, None) for name in READ), *getattr(options, "target", ())]
    for name in filter(None, given):
        if any(_same(path, Path(name).expanduser()) for path in written):
            raise InputError(f"{name} is the input, and would be replaced. Write somewhere else.")


def _same(first: Path, second: Path) -> bool:
    try:
        return first.samefile(second)
    except (OSError, ValueError):
        return False
