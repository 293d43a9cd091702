"""Reaching Dask, and waiting for a worker without hanging when it dies."""

import asyncio
import concurrent.futures
from types import ModuleType
from typing import Any

from tfio._extras import require
from tfio.errors import OpError, UnavailableError
from tfio.runtime.core.deadline import check_deadline

LOOPBACK = "127.0.0.1"
POLL_SECONDS = 0.25


def distributed() -> ModuleType:
    return require("distributed", "cluster", "A cluster")


def result_from(client: Any, future: Any, workers: dict[str, str]) -> Any:
    """The result of a future that only these workers (names by address) can produce.

    Dask would wait for ever for a lost worker to come back, but what it held in memory never will.
    """

    async def fetch() -> Any:
        return await future

    # Not `future.result(timeout)`, which abandons a transfer when the time is up, and those of other threads with it.
    fetching = asyncio.run_coroutine_threadsafe(fetch(), client.loop.asyncio_loop)
    try:
        while not concurrent.futures.wait([fetching], POLL_SECONDS).done:
            check_deadline()
            require_alive(client, workers)
        return fetching.result()
    except OpError:
        raise
    except (distributed().KilledWorker, concurrent.futures.CancelledError, OSError) as error:
        raise lost(list(workers.values())) from error
    finally:
        future.release()


def require_alive(client: Any, workers: dict[str, str]) -> None:
    alive = client.nthreads(list(workers))
    if gone := [name for address, name in workers.items() if address not in alive]:
        raise lost(gone)


def lost(names: list[str]) -> UnavailableError:
    return UnavailableError(
        f"{' or '.join(names)} cannot be reached, and the tensors and variables there are lost. "
        "Call the cluster's update(), then restore from a checkpoint."
    )
