from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.runtime.cluster.helpers import FIRST, SECOND, eventually, kill
from tfio import errors
from tfio import runtime as rt


def meet(name):
    coordinator = rt.cluster.Coordinator()
    coordinator.set(f"{name}/{coordinator.current_task()}", "here")
    coordinator.barrier(name, timeout=30)
    return [coordinator.get(f"{name}/{task}", timeout=0.01) for task in (FIRST, SECOND)]


def test_workers_meet_at_a_barrier(cluster):
    futures = [
        cluster.client.submit(meet, "start", workers=[at], pure=False) for at in cluster.coordinator.tasks().values()
    ]
    assert cluster.client.gather(futures) == [["here", "here"]] * 2
    assert cluster.coordinator.task_states() == {FIRST: "connected", SECOND: "connected"}


def test_a_time_out_names_who_is_missing_to_latecomers_too(cluster):
    for participant in "ab":
        with pytest.raises(errors.DeadlineExceededError, match=r"timed out after 0\.1 s, while waiting for b, c"):
            cluster.coordinator.barrier("late", 0.1, ["a", "b", "c"], participant)


def test_a_barrier_checks_its_participants_and_can_be_cancelled(cluster):
    coordinator = cluster.coordinator
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(coordinator.barrier, "strict", 30, ["a", "b"], "a")
        eventually(lambda: cluster.client.get_metadata(["tfio", "barriers", "strict"], None))
        for participants, participant, error in [
            (["a", "c"], "c", errors.InvalidArgumentError),
            (None, "c", errors.InvalidArgumentError),
            (["a", "b"], "a", errors.FailedPreconditionError),
        ]:
            with pytest.raises(error):
                coordinator.barrier("strict", 30, participants, participant)
        coordinator.cancel_barrier("strict")
        assert isinstance(waiting.exception(), errors.CancelledError)


def test_a_barrier_fails_when_a_participant_dies(cluster):
    kill(cluster, SECOND)
    with pytest.raises(errors.InternalError, match=f"lost {SECOND}"):
        cluster.coordinator.barrier("doomed", 60, [FIRST, SECOND], FIRST)


def test_keys_are_set_once_awaited_and_deleted_by_folder(cluster):
    coordinator = cluster.coordinator
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(coordinator.get, "run/seed")
        for key, value in {"run/seed": b"\xff", "run": "", "runner": "kept"}.items():
            coordinator.set(key, value)
        assert (waiting.result(), coordinator.get("run")) == (b"\xff", "")
    with pytest.raises(errors.AlreadyExistsError):
        coordinator.set("run", "again")
    coordinator.delete("run")
    with pytest.raises(errors.DeadlineExceededError, match="'run/seed' was not set"):
        coordinator.get("run/seed", timeout=0.05)
    assert coordinator.get("runner") == "kept"
