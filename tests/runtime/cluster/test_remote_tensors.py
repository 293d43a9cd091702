import os
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.runtime.cluster.helpers import FIRST, SECOND, SlowToSend, eventually, held, kill, on
from tfio import runtime as rt
from tfio.errors import (
    AbortedError,
    DeadlineExceededError,
    FailedPreconditionError,
    UnavailableError,
    UnimplementedError,
)
from tfio.testing import DeviceSuite

ops = rt.raw_ops


class TestRemoteDevice(DeviceSuite):
    @pytest.fixture
    def device(self, cluster):
        return cluster.devices[-1]


@pytest.fixture
def messages(cluster, monkeypatch):
    """The name of each function that is sent to a worker."""
    sent, submit = [], cluster.client.submit
    monkeypatch.setattr(cluster.client, "submit", lambda f, *a, **k: (sent.append(f.__name__), submit(f, *a, **k))[1])
    return sent


def test_workers_are_devices_in_other_processes(cluster):
    assert cluster.tasks == [FIRST, SECOND]
    assert [device.name for device in cluster.devices] == [
        f"/job:worker/replica:0/task:{n}/device:CPU:0" for n in (0, 1)
    ]
    assert len({os.getpid(), on(cluster, FIRST, os.getpid), on(cluster, SECOND, os.getpid)}) == 3
    with pytest.raises(FailedPreconditionError, match="connected already"):
        rt.connect(cluster.client)


def test_results_stay_remote_and_move_between_workers_directly(cluster, messages, monkeypatch):
    with rt.device(FIRST):
        x = rt.constant(np.ones(300_000)) + 1
    with monkeypatch.context() as patch, rt.device(SECOND):
        patch.setattr(type(x.owner), "copy_out", None)  # nothing may pass through the client
        y = x * 3
    assert "not fetched" in repr(y) and y.shape == (300_000,)
    assert set(y.numpy()) == {6}


def test_a_function_is_one_message_however_deep(cluster, messages):
    @rt.function
    def count(x):
        for _ in range(2000):
            x = x + 1
        return rt.while_loop(lambda x: x < 3000, lambda x: x + 1, [x])[0]

    with rt.device(SECOND):
        assert [int(count(np.int32(start))) for start in (0, 5000)] == [3000, 7000]
    assert messages == ["serve", "serve"]


@pytest.mark.parametrize("wrap", [lambda f: f, rt.function], ids=["eager", "traced"])
def test_a_model_and_its_tape_span_tasks(cluster, wrap):
    with rt.device(FIRST):
        a = rt.Variable([2.0] * 100)
    with rt.device(SECOND):
        b = rt.Variable([3.0] * 100)

    def step():
        with rt.GradientTape() as tape:
            with rt.device(FIRST):
                hidden = a * a
            with rt.device(SECOND):
                loss = ops.Sum(hidden * b, 0)
        for variable, gradient in zip([a, b], tape.gradient(loss, [a, b]), strict=True):
            variable.assign_sub(0.25 * gradient)
        return hidden, loss

    hidden, loss = wrap(step)()
    assert (hidden.device, loss.device, float(loss)) == (a.device, b.device, 1200)
    assert (set(a.numpy()), set(b.numpy())) == ({-1}, {2})


def test_a_partitioned_function_is_one_message_for_each_part(cluster, messages):
    @rt.function
    def pipeline(x):
        for task in (FIRST, SECOND):
            with rt.device(task):
                for _ in range(10):
                    x = x * 2
        return x

    assert (int(pipeline(np.int32(1))), messages) == (2**20, ["serve", "serve"])


def test_custom_gradients_stay_with_the_tape(cluster):
    @rt.custom_gradient
    def flipped(x):
        return x * 2, lambda dy: -dy

    with rt.device(FIRST), rt.GradientTape() as tape:
        x = rt.Variable(1.0)
        y = flipped(x)
    assert float(tape.gradient(y, x)) == -1


def test_an_op_that_the_worker_lacks_is_named(cluster, user_ops):
    local = rt.Op("OnlyHere", "x: T -> y: T", lambda xp, x: x)
    with rt.device(FIRST), pytest.raises(UnimplementedError, match="'OnlyHere'"):
        local(1)


def test_a_time_out_stops_the_worker_too(cluster):
    with rt.device(FIRST):
        with pytest.raises(DeadlineExceededError), rt.timeout(0.2):
            rt.function(lambda x: rt.while_loop(lambda x: x > 0, lambda x: x + 0, [x]))(np.int32(1))
        assert int(rt.constant(1) + 1) == 2


def test_workers_free_what_the_client_no_longer_holds(cluster):
    with rt.device(FIRST):
        x = rt.constant(0)
        for _ in range(10):
            x = x + 1
    assert held(cluster, FIRST) <= 2
    cluster.update(reset=True)
    assert held(cluster, FIRST) == 0
    with pytest.raises(AbortedError, match="reset"):
        x + 1


def test_an_idle_clients_state_is_collected(scheduler):
    with rt.connect(scheduler, keep_alive=1) as cluster, rt.device(cluster.tasks[0]):
        double = rt.function(lambda x: x * 2)
        variable = rt.Variable(double(np.int32(1)))
        assert held(cluster, cluster.tasks[0]) > 0
        eventually(lambda: held(cluster, cluster.tasks[0]) == 0)
        with pytest.raises(AbortedError, match="keep_alive"):
            variable.numpy()
        assert int(double(np.int32(4))) == 8  # a graph is simply sent again


def test_a_killed_worker_is_an_error_and_the_rest_carry_on(cluster):
    with rt.device(FIRST):
        kept = rt.Variable(1)
    with rt.device(SECOND):
        doomed, large = rt.Variable(2), rt.constant(np.ones(1000))
        threading.Timer(0.3, kill, [cluster, SECOND]).start()
        with pytest.raises(UnavailableError, match="task:1 cannot be reached"):
            rt.function(lambda: rt.while_loop(lambda x: x > 0, lambda x: x + 0, [doomed]))()
    with pytest.raises(UnavailableError, match="restore from a checkpoint"):
        doomed.numpy()
    with rt.device(FIRST), pytest.raises(UnavailableError, match="task:1"):
        large + 1
    assert cluster.coordinator.task_states()[SECOND] == "disconnected"

    cluster.client.wait_for_workers(2, timeout=60)
    cluster.update()
    assert cluster.tasks == [FIRST, "/job:worker/task:2"]
    with rt.device("/job:worker/task:2"):
        assert int(kept + 1) == 2


def test_a_slow_transfer_is_waited_for(cluster):
    task = cluster.devices[0].task
    with rt.timeout(30):
        assert task.result(task.submit(SlowToSend)) == "arrived"


def test_threads_share_a_cluster(cluster):
    def total(number):
        with rt.device([FIRST, SECOND][number % 2]):
            return rt.fill([100], number).numpy().sum()

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(total, range(16))) == list(range(0, 1600, 100))
