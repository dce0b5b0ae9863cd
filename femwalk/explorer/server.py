"""The live page's server, which only this machine can reach. Each tab keeps its own state."""

import asyncio
import json
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from femwalk.errors import FemwalkError, InputError
from femwalk.explorer.session import Session
from femwalk.explorer.work import Workers
from femwalk.formats.extras import require
from femwalk.view.web import LIBRARIES, STATIC, libraries

LOOPBACK = "127.0.0.1"
# After Ctrl-C, so many seconds are given to open requests, and again to their work.
GRACE = 0.3


def check_extra() -> None:
    """Refuse, before any work, if the page cannot be served."""
    for module in ("aiohttp", *LIBRARIES):
        require(module, "web", "the live page")


def serve(session: Session, port: int, ready: Callable[[str], None]) -> None:
    """Serve the page until Ctrl-C. `ready` is called with its address. Port 0 is any free one."""
    workers = Workers()
    with suppress(KeyboardInterrupt):
        asyncio.run(_serve(_application(session, workers), port, ready))
    if not workers.stop(GRACE):  # as in a factorisation, for which Python would wait
        sys.stderr.flush()
        os._exit(0)


async def _serve(application: Any, port: int, ready: Callable[[str], None]) -> None:
    from aiohttp import web

    # A tab drops a request that a newer one replaces, and that is what cancels its work.
    runner = web.AppRunner(application, handler_cancellation=True, shutdown_timeout=GRACE)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, LOOPBACK, port).start()
        except OSError as error:
            raise InputError(
                f"cannot listen on port {port}: {os.strerror(error.errno or 0)}. Choose another "
                "--port."
            ) from error
        ready(f"http://{LOOPBACK}:{runner.addresses[0][1]}/")
        await asyncio.Event().wait()
    finally:
        await runner.cleanup()


def _application(session: Session, workers: Workers) -> Any:
    from aiohttp import web

    @web.middleware
    async def gate(request: Any, handler: Any) -> Any:
        """Turns away other sites' pages, which a browser would let post to this one."""
        own = f"http://{request.host}"
        local = request.url.host in (LOOPBACK, "localhost")
        if not (local and request.headers.get("Origin", own) == own):
            raise web.HTTPForbidden
        return await handler(request)

    async def send(path: Path, _: Any) -> Any:
        return web.FileResponse(path, headers={"Cache-Control": "no-cache"})

    async def answer(job: Callable[[Any], bytes], request: Any) -> Any:
        try:
            return web.Response(body=await workers.run(partial(job, await request.json())))
        except FemwalkError as error:
            return web.Response(status=422, text=str(error))

    files = {each.name: each for each in (*(libraries() or ()), *STATIC.iterdir())}
    files |= dict.fromkeys(("", "index.html"), STATIC / "live.html")
    jobs = {
        "shown": lambda asked: json.dumps(session.shown(asked)).encode(),
        "field": session.field,
    }
    application = web.Application(middlewares=[gate])
    application.add_routes(web.get(f"/{name}", partial(send, path)) for name, path in files.items())
    application.add_routes(web.post(f"/{name}", partial(answer, job)) for name, job in jobs.items())
    return application
