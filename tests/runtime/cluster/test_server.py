import signal
import socket
import subprocess
import sys

import pytest

from tfio import runtime as rt
from tfio.errors import FailedPreconditionError, InvalidArgumentError, UnavailableError

distributed = pytest.importorskip("distributed")


def listening(process=None):
    import psutil

    return {c.laddr for c in psutil.Process(process).net_connections() if c.status == "LISTEN"}


def test_servers_start_join_leave_and_stop_on_loopback():
    before = listening()
    with rt.Server() as server, rt.connect(server.target) as cluster:
        server.start()
        with rt.device("/job:worker"):
            variable = rt.Variable(1)
        with rt.Server(server.target):
            cluster.update()
            assert {address.ip for address in listening() - before} == {"127.0.0.1"}
            with rt.device("/job:worker/task:1"):
                assert int(variable + 1) == 2
        cluster.update()
        assert (cluster.tasks, int(variable)) == (["/job:worker/task:0"], 1)
    assert listening() == before
    with pytest.raises(FailedPreconditionError, match="cannot start again"):
        server.start()


@pytest.mark.parametrize("host", ["0.0.0.0", "", "::"])
def test_other_hosts_need_tls_or_consent(host):
    with pytest.raises(InvalidArgumentError, match="insecure"):
        rt.Server(host=host, start=False)
    assert rt.Server(host=host, insecure=True, start=False).target is None


def test_tls():
    pytest.importorskip("cryptography")
    security = distributed.Security.temporary()
    with rt.Server(security=security) as server, rt.connect(server.target, security=security), rt.device("/job:worker"):
        assert server.target.startswith("tls://127.0.0.1:") and int(rt.constant(1) + 1) == 2


def test_an_absent_scheduler_is_a_clear_error():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        with pytest.raises(UnavailableError, match="no scheduler"):
            rt.connect(address, timeout=0.3)
        with pytest.raises(UnavailableError, match="cannot start"):
            rt.Server(address, timeout=0.3)


def test_the_worker_command_serves_until_it_is_terminated():
    with subprocess.Popen([sys.executable, "-m", "tfio", "worker"], stdout=subprocess.PIPE, text=True) as process:
        try:
            with rt.connect(process.stdout.readline().strip()), rt.device("/job:worker"):
                assert int(rt.constant(1) + 1) == 2
        finally:
            process.send_signal(signal.SIGTERM)
    assert process.returncode == 0
