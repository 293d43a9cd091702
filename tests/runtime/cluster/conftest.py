import pytest

from tfio import runtime as rt


@pytest.fixture(scope="package")
def scheduler():
    """The address of a scheduler with two worker processes. Their nannies replace any that a test kills."""
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as local:
        yield local.scheduler_address


@pytest.fixture
def cluster(scheduler):
    with rt.connect(scheduler) as cluster:
        cluster.client.wait_for_workers(2, timeout=60)
        cluster.update(reset=True)
        yield cluster
