"""A client's connection to a cluster."""

from __future__ import annotations

import contextlib
import logging
from concurrent.futures import Executor
from typing import Any, Self

import tfio
from tfio.errors import FailedPreconditionError, UnavailableError
from tfio.runtime.cluster import worker
from tfio.runtime.cluster.coordination import Coordinator
from tfio.runtime.cluster.jobs import StorageExecutor
from tfio.runtime.cluster.remote import RemoteDevice, Task
from tfio.runtime.cluster.transport import LOOPBACK, distributed
from tfio.runtime.core import placement


class Cluster:
    """The workers of a Dask cluster, as the devices `/job:worker/task:N/device:...`. Made by `connect`."""

    def __init__(self, client: Any, keep_alive: float, owned: contextlib.ExitStack) -> None:
        self.client = client
        self.coordinator = Coordinator(client)
        self.devices: list[RemoteDevice] = []
        self._tasks: dict[str, Task] = {}
        self._keep_alive = keep_alive
        self._owned = owned

    @property
    def tasks(self) -> list[str]:
        """The names of the tasks, such as "/job:worker/task:0"."""
        return list(self._tasks)

    def update(self, *, reset: bool = False) -> None:
        """Take in the workers that have joined, and let go of those that have left.

        The others keep their numbers and their tensors. With `reset`, all remote tensors and variables are dropped and
        the tasks are numbered afresh.
        """
        addresses, alive = self.coordinator.tasks(renumber=reset), self.client.nthreads()
        for name, task in list(self._tasks.items()):
            if reset or task.address not in alive or addresses.get(name) != task.address:
                self._remove(task, task.address in alive)
        new = [
            Task(self.client, address, name, self._keep_alive)
            for name, address in addresses.items()
            if address in alive and name not in self._tasks
        ]
        _check_versions(self.client, new)
        for task, future in [(task, task.submit(worker.local_devices)) for task in new]:
            self._tasks[task.name] = task
            for name in task.result(future):
                self.devices.append(RemoteDevice(task, name))
                placement.register_device(self.devices[-1])

    def _remove(self, task: Task, reachable: bool) -> None:
        for device in [device for device in self.devices if device.task is task]:
            placement.unregister_device(device)
            self.devices.remove(device)
        del self._tasks[task.name]
        if reachable:
            with contextlib.suppress(OSError):  # then its keep-alive will do it
                self.client.run(worker.drop, task.lease, workers=[task.address], on_error="ignore")
            task.closed = True

    def executor(self) -> Executor:
        """Runs stateless jobs on any workers, again if one dies, with this process's mounts, options and plugins."""
        return StorageExecutor(self.client)

    def close(self) -> None:
        """Drop the remote tensors and devices, and stop the cluster if `connect` started it."""
        with self._owned:
            alive = self.client.nthreads() if self.client.status == "running" else {}
            for task in list(self._tasks.values()):
                self._remove(task, task.address in alive)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def connect(
    address: Any = None, *, workers: int = 2, keep_alive: float = 600, security: Any = None, timeout: float = 30
) -> Cluster:
    """Attach to the Dask scheduler at `address`, or to a `distributed.Client`. Its workers need tfio installed.

    With no address, start `workers` single-threaded processes on this machine. A worker drops this client's tensors
    once it has not heard from it for `keep_alive` seconds.
    """
    if any(isinstance(device, RemoteDevice) for device in placement.list_devices("CPU")):
        raise FailedPreconditionError("a cluster is connected already; close it first")
    with contextlib.ExitStack() as stack:
        cluster = Cluster(_open_client(stack, address, workers, security, timeout), keep_alive, stack.pop_all())
    try:
        cluster.update()
    except BaseException:
        cluster.close()
        raise
    return cluster


def _open_client(stack: contextlib.ExitStack, address: Any, workers: int, security: Any, timeout: float) -> Any:
    """A client with at least one worker. What has to be started for it is closed by `stack`."""
    dask = distributed()
    if address is None:
        local = dask.LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host=LOOPBACK,
            dashboard_address=f"{LOOPBACK}:0",
            scheduler_kwargs={"dashboard": False},
            memory_limit=0,
            silence_logs=logging.ERROR,
        )
        address = stack.enter_context(local)
    try:
        client = address
        if not isinstance(client, dask.Client):
            client = dask.Client(address, security=security, timeout=timeout, set_as_default=False)
            stack.callback(client.close)
        client.wait_for_workers(1, timeout=timeout)
    except OSError as error:
        raise UnavailableError(f"no scheduler with a worker answered at {address} within {timeout:g} s") from error
    return client


def _check_versions(client: Any, tasks: list[Task]) -> None:
    def installed_version() -> str | None:  # nested, so that it travels whole to a worker that lacks tfio
        try:
            return __import__("tfio").__version__
        except ImportError:
            return None

    versions = client.run(installed_version, workers=[task.address for task in tasks]) if tasks else {}
    for task in tasks:
        if (found := versions.get(task.address)) != tfio.__version__:
            has = f"tfio {found}" if found else "no tfio"
            raise FailedPreconditionError(
                f"the worker at {task.address} has {has}; install tfio {tfio.__version__} there"
            )
