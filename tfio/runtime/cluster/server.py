"""Starting and stopping a worker in this process."""

from __future__ import annotations

import contextlib
import ipaddress
import time
from typing import Any, Self

from tfio.errors import FailedPreconditionError, InvalidArgumentError, UnavailableError
from tfio.runtime.cluster.transport import LOOPBACK, POLL_SECONDS, distributed


class Server:
    """A Dask worker in this process. Without a scheduler's address, it runs a scheduler too; `target` is its address.

    Dask runs whatever a peer sends. So listening on any `host` but loopback takes TLS (`security`, a
    `distributed.Security`, by default from Dask's configuration) or `insecure=True`.
    """

    def __init__(
        self,
        scheduler: str | None = None,
        *,
        host: str = LOOPBACK,
        port: int = 0,
        threads: int = 1,
        security: Any = None,
        insecure: bool = False,
        timeout: float = 30,
        start: bool = True,
    ) -> None:
        security = security or distributed().Security()
        encrypted = security.require_encryption
        if not (_is_loopback(host) or encrypted or insecure):
            raise InvalidArgumentError(
                f"anyone who can reach {host or 'this machine'} could run code as you. "
                "Use TLS, or say that the network is trusted with insecure=True (--insecure)."
            )
        self.target = scheduler
        self._port = port
        self._worker_options = {"nthreads": threads, "death_timeout": timeout, "memory_limit": 0}
        self._options = {
            "host": host,
            "security": security,
            "protocol": "tls" if encrypted else "tcp",
            "dashboard": False,
            "dashboard_address": f"{LOOPBACK}:0",  # the status pages have no TLS
        }
        self._running: contextlib.ExitStack | None = None
        self._stopped = False
        if start:
            self.start()

    def start(self) -> None:
        """Start, if not started already."""
        if self._stopped:
            raise FailedPreconditionError("a server that has been stopped cannot start again; make a new one")
        if self._running is not None:
            return
        with contextlib.ExitStack() as stack:
            self._runner = distributed().utils.LoopRunner(asynchronous=False)
            self._runner.start()
            stack.callback(self._runner.stop)
            port = self._port
            if self.target is None:
                self.target, port = self._launch(stack, distributed().Scheduler, port=port).address, 0
            self._worker = self._launch(stack, distributed().Worker, self.target, port=port, **self._worker_options)
            self._running = stack.pop_all()

    def _launch(self, stack: contextlib.ExitStack, kind: Any, *args: Any, **options: Any) -> Any:
        async def create() -> Any:
            return await kind(*args, **self._options, **options)

        try:
            node = self._runner.run_sync(create)
        except (OSError, RuntimeError) as error:
            where = f" for {self.target}" if self.target else ""
            raise UnavailableError(f"cannot start a server{where}: {error.__cause__ or error}") from error
        stack.callback(self._runner.run_sync, node.close)
        return node

    def stop(self) -> None:
        """Leave the cluster. Tensors and variables held here are lost."""
        self._stopped = True
        if self._running is not None:
            self._running.close()

    def join(self) -> None:
        """Wait until the server is stopped, or its scheduler has gone."""
        while not self._stopped and self._worker.status.name != "closed":
            time.sleep(POLL_SECONDS)

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
