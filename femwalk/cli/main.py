"""The entry point, and its exit codes."""

import sys
from argparse import Namespace
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from importlib import import_module
from typing import Any

from femwalk.cli.parser import LEARNING, parse
from femwalk.cli.warming import warm_up
from femwalk.errors import FemwalkError, InputError, recording
from femwalk.formats.extras import require

BAD_INPUT, FAILED, INTERRUPTED = 2, 1, 130
CONNECTING_SECONDS = 10
HOMES = {
    "view": "viewing",
    "simulate": "simulating",
    "fit": "fitting",
    **dict.fromkeys(LEARNING, "learning"),
}


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command, and return the exit code."""
    try:
        options = parse(sys.argv[1:] if arguments is None else arguments)
        warm_up(options)
        from femwalk.cli import console, guard  # these are too slow to import for --help

        guard.check_inputs_survive(options)
        commands = import_module(f"femwalk.cli.{HOMES.get(options.command, 'commands')}")
        with console.reporting(options.quiet), recording(), _cluster(options) as client:
            getattr(commands, options.command)(Namespace(**vars(options), client=client))
    except FemwalkError as error:
        return _fail(str(error), BAD_INPUT if isinstance(error, InputError) else FAILED)
    except MemoryError:
        return _fail("out of memory. Use a larger --size, or fewer sources and times.", FAILED)
    except KeyboardInterrupt:
        return _fail("interrupted.", INTERRUPTED)
    return 0


def _cluster(options: Namespace) -> AbstractContextManager[Any]:
    """A client of the cluster at --scheduler, or else None."""
    if (address := getattr(options, "scheduler", None)) is None:
        return nullcontext()
    distributed = require("distributed", "dask", "--scheduler")
    try:
        return distributed.Client(address, timeout=CONNECTING_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"no Dask scheduler answers at {address}: {error}") from None


def _fail(message: str, code: int) -> int:
    sys.stderr.write(f"femwalk: error: {message}\n")
    return code
