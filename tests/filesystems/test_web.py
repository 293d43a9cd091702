import base64
import os
import random
import shutil
import ssl
import subprocess
import sys
import time
import traceback
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.filesystems.servers import WebServer, free_port, wait_until
from tfio import errors
from tfio.filesystems import Location, configure, failures, set_options
from tfio.filesystems.web import connections

DATA = random.Random(1).randbytes(1_000_000)


@pytest.mark.parametrize("faults", [[503, 500, 429], ["drop", "drop", "drop"], ["cut"] * 8, ["stall"]], ids=str)
def test_passing_faults_are_ridden_out(web, faults):
    configure(timeout=0.2)
    web.faults.extend(faults)
    assert Location(web.put("f", DATA)).read_bytes() == DATA
    assert not web.faults


def test_a_cut_transfer_resumes_where_it_broke(web):
    web.faults.append("cut")
    Location(web.put("f", DATA)).read_bytes()
    assert [request.start for request in web.gets()] == [0, 500_000]


def test_a_server_that_caps_ranges_is_asked_for_the_rest(web):
    web.longest_range = 100_000
    assert Location(web.put("f", DATA)).read_bytes() == DATA


def test_retries_back_off_and_end_and_the_failure_is_not_cached(web, monkeypatch):
    pauses = []
    monkeypatch.setattr(failures, "time", type("Clock", (), {"sleep": pauses.append}))
    configure(retries=4)
    web.faults.extend([503] * 5)
    with Location(web.put("f", DATA)).open() as file:
        with pytest.raises(errors.UnavailableError, match=f"{web.url}/f: HTTP 503"):
            file.read(0, 10)
        assert len(pauses) == 4 and pauses == sorted(pauses) and pauses[-1] >= 4 * pauses[0]
        assert file.read(0, 10) == DATA[:10]


@pytest.mark.parametrize(("status", "kind"), [(401, errors.UnauthenticatedError), (403, errors.PermissionDeniedError)])
def test_refusals_are_not_retried(web, status, kind):
    web.faults.append(status)
    with pytest.raises(kind):
        Location(web.put("f", DATA)).read_bytes()
    assert len(web.gets()) == 1


def test_a_silent_server_times_out(web):
    configure(timeout=0.05, retries=0)
    web.faults.append("stall")
    with pytest.raises(errors.DeadlineExceededError):
        Location(web.put("f", DATA)).read_bytes()


def test_the_wrong_range_is_never_returned(web):
    web.faults.append("shift")
    with pytest.raises(errors.UnknownError, match="another range"):
        Location(web.put("f", DATA)).read_bytes()


@pytest.mark.parametrize("etags", [True, False])
def test_an_overwrite_of_the_same_size_within_a_second_is_seen(web, etags):
    web.etags = etags
    for data in (DATA, DATA[::-1], DATA):
        assert Location(web.put("f", data)).read_bytes() == data


def test_an_old_file_without_an_etag_is_cached_by_its_time(web):
    web.etags = False
    where = Location(web.put("f", DATA))
    os.utime(web.folder / "f", (0, time.time() - 60))
    assert where.read_bytes() == where.read_bytes() == DATA
    assert web.sent() == len(DATA)


@pytest.mark.parametrize("new", [DATA[::-1], DATA[:10], None], ids=["same size", "shorter", "deleted"])
def test_a_change_in_mid_read_raises(web, new):
    with Location(web.put("f", DATA)).open() as file:
        assert file.read(0, 10) == DATA[:10]
        web.put("f", new) if new else (web.folder / "f").unlink()
        with pytest.raises(errors.AbortedError, match="changed while it was being read"):
            file.read(0, len(DATA))


@pytest.mark.parametrize("lengths", [True, False])
def test_without_ranges_there_is_one_announced_download(web, caplog, lengths):
    web.ranges, web.lengths = False, lengths
    offsets = range(0, len(DATA), 140_000)
    with Location(web.put("f", DATA)).open() as file, ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda at: file.read(at, 9), offsets)) == [DATA[at : at + 9] for at in offsets]
    assert len(web.gets()) == len(caplog.messages) == 1
    assert "cannot send part of a file" in caplog.text


def test_a_cut_download_is_not_taken_for_the_file(web):
    web.ranges = False
    web.faults.append("cut")
    with Location(web.put("f", DATA)).open() as file:
        assert file.read(900_000, 9) == DATA[900_000:900_009]


def test_pythons_own_server_works(tmp_path, caplog):
    (tmp_path / "a b").write_bytes(DATA)
    port = free_port()
    command = [sys.executable, "-m", "http.server", "--bind", "127.0.0.1", str(port)]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL) as server:
        try:
            root = Location(f"http://127.0.0.1:{port}")
            configure(retries=15)
            wait_until(root.exists)
            assert root.listdir() == ["a b"]
            for offset in (500_000, 900_000):
                with (root / "a b").open() as file:
                    assert file.read(offset, 9) == DATA[offset : offset + 9]
            assert len(caplog.messages) == 1
        finally:
            server.kill()


def test_connections_are_reused(web):
    with Location(web.put("f", DATA)).open() as file:
        for offset in (800_000, 400_000, 0):
            file.read(offset, 1)
    assert (len(web.requests), web.connections) == (4, 1)


def test_credentials_stay_with_their_server(web, tmp_path):
    with WebServer(tmp_path) as other:
        web.redirects["/f"] = other.put("blob", DATA)
        set_options("https", token="a-bearer-token", headers={"X-Key": "a-header-secret"})
        assert Location(f"{web.url}/f").read_bytes() == DATA
    assert (
        web.requests[0].headers.items()
        >= {"Authorization": "Bearer a-bearer-token", "X-Key": "a-header-secret"}.items()
    )
    assert not any({"Authorization", "X-Key"} & request.headers.keys() for request in other.requests)


def test_an_expired_redirect_is_followed_afresh(web):
    web.redirects["/f"] = web.put("signed", DATA)
    web.faults.append(403)
    assert Location(f"{web.url}/f").read_bytes() == DATA


def test_redirects_end_and_stay_on_http(web, tmp_path):
    web.redirects |= {"/loop": "/loop", "/local": tmp_path.as_uri()}
    with pytest.raises(errors.FailedPreconditionError, match="redirects more than"):
        Location(f"{web.url}/loop").stat()
    with pytest.raises(errors.InvalidArgumentError):
        Location(f"{web.url}/local").stat()


def test_password_and_signature_go_with_siblings_and_into_no_message(web):
    web.put("model.index", b"index")
    prefix = Location(web.url.replace("//", "//ann:pass%40word@") + "/model?sig=signature")
    assert prefix.plus(".index").read_bytes() == b"index"
    assert web.requests[-1].path == "/model.index?sig=signature"
    assert web.requests[-1].headers["Authorization"] == "Basic " + base64.b64encode(b"ann:pass@word").decode()
    with pytest.raises(errors.NotFoundError) as caught:
        prefix.open()
    shown = "".join(traceback.format_exception(caught.value)) + repr(prefix)
    assert f"{web.url}/model" in shown and "ann:" not in shown and "sig=" not in shown


def test_files_that_differ_only_in_their_query_do_not_share_blocks(web):
    url = web.put("f", DATA)
    Location(f"{url}?id=1").read_bytes()
    Location(f"{url}?id=2").read_bytes()
    assert web.sent() == 2 * len(DATA)


def test_a_proxy_from_the_environment_is_used(web, monkeypatch):
    origin = f"http://127.0.0.1:{free_port()}"
    monkeypatch.setenv("http_proxy", web.url)
    monkeypatch.setenv("no_proxy", "")
    assert not Location(f"{origin}/f").exists()
    assert web.requests[0].path == f"{origin}/f"


@pytest.mark.skipif(shutil.which("openssl") is None, reason="openssl is not installed")
def test_https_checks_the_certificate(tmp_path, monkeypatch):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    command = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*command.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with WebServer(tmp_path, tls=tls) as server:
        where = Location(server.put("f", DATA))
        with pytest.raises(errors.UnauthenticatedError, match="certificate"):
            where.read_bytes()
        monkeypatch.setattr(connections, "_tls", lambda: ssl.create_default_context(cafile=certificate))
        assert where.read_bytes() == DATA
