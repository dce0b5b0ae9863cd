"""Tasks on a Dask cluster. What they share goes to each worker once, and stays for the job."""

import secrets
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any

from femwalk.errors import FemwalkError, InputError

# Tasks in flight for each thread of the cluster. Their results wait in memory to be fetched.
AHEAD = 2


def check_client(client: Any) -> None:
    """Refuse what is no running `distributed.Client`."""
    if not hasattr(client, "register_plugin"):
        raise InputError(
            f"client must be a dask.distributed.Client; got {client!r}. For an address, use "
            'Client(address). Dask comes with: pip install "femwalk[dask]"'
        )
    if client.status != "running":
        raise InputError(f"the Dask client is {client.status}. Start another.")


def threads_of(client: Any) -> int:
    """How many tasks the cluster runs at once."""
    if not (count := sum(client.nthreads().values())):
        raise InputError("the Dask cluster has no workers. Start one, or call wait_for_workers.")
    return count


def distribute(
    client: Any,
    shared: Any,
    function: Callable[[Any, Any], Any],
    items: Iterable[Any],
    together: bool = False,
) -> Iterator[Any]:
    """`function(shared, item)` for each item, in order. An item may hold Dask's delayed values.

    Items go `together` if they may share work, and their results are small.

    `shared` travels as a worker plugin. Unlike scattered data, that is neither spilled, which would
    drop its factors, nor lost with a worker, and a worker that joins later gets it too.
    """
    from dask import delayed
    from distributed import KilledWorker, WorkerPlugin

    class Holder(WorkerPlugin):
        def __init__(self, content: Any) -> None:
            self.content = content

    name, ahead = f"femwalk-{secrets.token_hex(8)}", AHEAD * threads_of(client)
    running = deque[Any]()
    try:
        client.register_plugin(Holder(shared), name=name)
        calls = (delayed(_call, pure=False)(name, function, item) for item in items)
        running.extend(client.compute(list(calls)) if together else ())
        for call in calls:
            running.append(client.compute(call))
            if len(running) >= ahead:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    except KilledWorker as error:
        raise FemwalkError(
            "a task has killed several Dask workers in turn. The mesh and its factor must fit in "
            "the memory of one."
        ) from error
    finally:
        with suppress(Exception):  # the cluster may be gone, and the first error says more
            client.cancel(list(running))
            client.unregister_worker_plugin(name)


def _call(name: str, function: Callable[[Any, Any], Any], item: Any) -> Any:
    from distributed import get_worker

    return function(get_worker().plugins[name].content, item)
