import os
import signal
import time

from tfio.runtime.cluster import worker

FIRST, SECOND = "/job:worker/task:0", "/job:worker/task:1"


def on(cluster, task, function):
    address = cluster.coordinator.tasks()[task]
    return cluster.client.run(function, workers=[address])[address]


def kill(cluster, task):
    os.kill(on(cluster, task, os.getpid), signal.SIGKILL)


def held(cluster, task):
    return on(cluster, task, worker.held_count)


class SlowToSend:
    """Stands for a tensor that takes a second to cross the network."""

    def __reduce__(self):
        time.sleep(1)
        return str, ("arrived",)


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)
