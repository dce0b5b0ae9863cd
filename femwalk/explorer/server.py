"""The live page's server, which only this machine can reach."""

import asyncio
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from femwalk.errors import InputError
from femwalk.explorer.session import Session
from femwalk.formats.extras import require

LOOPBACK = "127.0.0.1"


def check_extra() -> None:
    """Refuse, before any work, if the page cannot be served."""
    for module in ("trame.app", "trame_vtk"):
        require(module, "web", "the live page")


def serve(session: Session, name: str, port: int, ready: Callable[[str], None]) -> None:
    """Serve the page until Ctrl-C. `ready` is called with its address. Port 0 is any free one."""
    with suppress(KeyboardInterrupt):
        asyncio.run(_serve(session, name, port, ready))


async def _serve(session: Session, name: str, port: int, ready: Callable[[str], None]) -> None:
    from trame.app import get_server

    from femwalk.explorer.page import Page

    # trame takes its host and more from the program's arguments and from these variables.
    arguments, sys.argv = sys.argv, sys.argv[:1]
    os.environ.pop("TRAME_ARGS", None)
    os.environ["WSLINK_READY_MSG"] = ""
    try:
        server = get_server(client_type="vue3")
        Page(server, session, name)
        events = server.controller
        events.on_server_bind.add(lambda bound: bound.app.middlewares.append(_gate()))
        events.on_server_ready.add(lambda **_: ready(f"http://{LOOPBACK}:{server.port}/"))
        running = server.start(
            port, thread=True, open_browser=False, show_connection_info=False, backend="aiohttp",
            exec_mode="coroutine", timeout=0, host=LOOPBACK,
        )  # fmt: skip
    finally:
        sys.argv = arguments
    try:
        await running
    except OSError as error:
        raise InputError(
            f"cannot listen on port {port}: {os.strerror(error.errno or 0)}. Choose another --port."
        ) from error


def _gate() -> Any:
    """Turns away other sites' pages, which a browser would let open a socket to this one."""
    from aiohttp import web

    @web.middleware
    async def gate(request: Any, handler: Any) -> Any:
        own = f"http://{request.host}"
        local = request.url.host in (LOOPBACK, "localhost")
        if not (local and request.headers.get("Origin", own) == own):
            raise web.HTTPForbidden
        return await handler(request)

    return gate
