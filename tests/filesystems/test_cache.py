import errno
import multiprocessing
import os
import random
import subprocess
import sys
import threading
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.filesystems.plugins import Vault
from tests.filesystems.servers import wait_until
from tfio import errors
from tfio.filesystems import FileStat, Location, cache_stats, clear_cache, configure, register
from tfio.filesystems.cache import blocks, disk
from tfio.filesystems.cache.workers import workers

DATA = random.Random(2).randbytes(100_000)
posix = pytest.mark.skipif(os.name != "posix", reason="needs fork and file modes")


@pytest.fixture
def vault():
    configure(block_size=1000)
    vault = Vault({"f": DATA})
    register("vault", vault)
    return vault


@pytest.fixture
def file(vault):
    with Location("vault://f").open() as file:
        yield file


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    block_size=st.integers(1, 300),
    cache_size=st.integers(0, 2000),
    reads=st.lists(st.tuples(st.none() | st.integers(0, 1100), st.integers(0, 1100)), max_size=20),
)
def test_any_reads_match_the_file_within_the_limit(vault, block_size, cache_size, reads):
    data = vault.files["small"] = DATA[:1000]
    configure(block_size=block_size, cache_size=cache_size)
    end = 0
    with Location("vault://small").open() as file:
        for offset, size in reads:
            offset = end if offset is None else offset
            end = offset + size
            assert file.read(offset, size) == data[offset:end]
            assert cache_stats().memory_bytes <= cache_size


def test_missing_neighbours_are_fetched_together_and_counted(vault, file):
    file.read(2500, 10)
    file.read(100, 5000)
    assert vault.reads == [(2000, 1000), (0, 2000), (3000, 3000)]
    assert cache_stats()[:7] == (1, 6, 0, 3, 6000, 5010, 6000)


def test_the_least_recently_used_block_goes(vault):
    configure(cache_size=2000)
    with Location("vault://f").open() as file:
        for offset in (0, 5000, 0, 9000, 0, 5000):
            file.read(offset, 1)
    assert [offset for offset, _ in vault.reads] == [0, 5000, 9000, 5000]


def test_many_threads_cause_one_fetch_and_hold_up_no_other_block(vault, file):
    read, entered, release = vault.read, threading.Event(), threading.Event()

    def slow(path, offset, size):
        if offset == 0:
            entered.set()
            assert release.wait(10)
        return read(path, offset, size)

    vault.read = slow
    with ThreadPoolExecutor(8) as pool:
        waiting = [pool.submit(file.read, 5, 10) for _ in range(8)]
        assert entered.wait(10)
        assert file.read(7000, 10) == DATA[7000:7010]
        release.set()
        assert {future.result() for future in waiting} == {DATA[5:15]}
    assert sorted(vault.reads) == [(0, 1000), (7000, 1000)]


def test_one_threads_failure_is_not_anothers(vault, file):
    read, calls = vault.read, []

    def fails_once(path, offset, size):
        calls.append(offset)
        if len(calls) == 1:
            wait_until(lambda: cache_stats().hits == 1)  # the other thread is waiting
            raise PermissionError
        return read(path, offset, size)

    vault.read = fails_once
    with ThreadPoolExecutor(2) as pool:
        futures = [pool.submit(file.read, 0, 10) for _ in range(2)]
    assert {type(future.exception()) for future in futures} == {errors.PermissionDeniedError, type(None)}


def test_short_reads_are_completed_and_a_short_file_is_refused(vault, file):
    vault.read = lambda path, offset, size: DATA[:50_000][offset : offset + min(size, 7)]
    assert file.read(990, 20) == DATA[990:1010]
    with pytest.raises(errors.DataLossError, match="ends at byte 50000"):
        file.read(49_990, 20)


def test_sequential_reads_are_fetched_ahead_and_lone_ones_are_not(vault, file):
    for offset in range(0, 20_000, 1000):
        file.read(offset, 1000)
    wait_until(lambda: cache_stats().bytes_fetched >= 30_000)
    assert cache_stats().bytes_fetched <= 40_000
    file.read(90_000, 10)
    assert [read for read in vault.reads if read[0] > 40_000] == [(90_000, 1000)]


def test_many_sequential_readers_do_not_push_out_each_others_blocks(vault, monkeypatch):
    configure(cache_size=40_000, block_size=100)
    monkeypatch.setattr(workers, "start", lambda task, item: task(item))  # so that no thread's timing matters
    vault.files |= {str(number): DATA for number in range(8)}
    files = [Location(f"vault://{number}").open() for number in range(8)]
    for offset in range(0, len(DATA), 100):
        for file in files:
            assert file.read(offset, 100) == DATA[offset : offset + 100]
    assert cache_stats().bytes_fetched == 8 * len(DATA)


def test_blocks_expire(vault, monkeypatch):
    configure(max_staleness=60)
    now = time.time()
    with Location("vault://f").open() as file:
        for age, fetches in ((1, 1), (59, 1), (62, 2)):
            monkeypatch.setattr(blocks, "time", type("Clock", (), {"time": lambda age=age: now + age}))
            file.read(0, 1)
            assert len(vault.reads) == fetches


def test_versions_are_never_mixed(vault, file):
    file.read(0, 1000)
    vault.files["f"] = DATA[::-1]
    with pytest.raises(errors.AbortedError):
        file.read(0, 3000)
    assert Location("vault://f").read_bytes() == DATA[::-1]
    vault.files["f"] = DATA
    assert Location("vault://f").read_bytes() == DATA


def test_a_file_without_a_version_is_cached_only_while_open(vault):
    vault.stat = lambda path: FileStat(size=len(DATA))
    assert Location("vault://f").read_bytes() == DATA
    vault.files["f"] = DATA[::-1]
    assert Location("vault://f").read_bytes() == DATA[::-1]


def test_reading_ten_times_the_cache_stays_within_it(web):
    configure(cache_size="2MiB")
    where = Location(web.put("f", bytes(20 << 20)))
    where.stat()
    tracemalloc.start()
    try:
        with where.open() as file:
            assert sum(map(len, file.chunks(64 << 10))) == 20 << 20
        assert tracemalloc.get_traced_memory()[1] < 5 << 20  # the cache, and what is on its way into it
    finally:
        tracemalloc.stop()
    assert web.sent() == 20 << 20


def test_bulk_reads_of_a_large_file_do_not_evict_small_ones(web):
    configure(cache_size="5MiB")
    data = random.Random(3).randbytes(9 << 20)
    with Location(web.put("f", data)).open() as file:
        file.read(0, 10)
        assert file.read(3, 8 << 20) == data[3 : 3 + (8 << 20)]
    assert cache_stats().memory_bytes == 128 << 10


@posix
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_child_forked_in_mid_fetch_reads_on(web):
    web.latency = 0.1
    with Location(web.put("f", DATA)).open() as file, ThreadPoolExecutor(1) as pool:
        fetching = pool.submit(file.read, 0, 10)
        wait_until(lambda: cache_stats().misses)
        child = multiprocessing.get_context("fork").Process(target=lambda: os._exit(file.read(0, 99) != DATA[:99]))
        child.start()
        child.join(10)
        child.kill()
        assert (child.exitcode, fetching.result()) == (0, DATA[:10])


class TestDiskTier:
    @pytest.fixture(autouse=True)
    def _folder(self, tmp_path, vault):
        self.folder = tmp_path
        configure(cache_dir=tmp_path)

    def blocks(self):
        return sorted(self.folder.glob("tfio-blocks-v1*/*"))

    def test_processes_share_it_and_it_holds_no_credentials(self, web):
        url = web.put("f", DATA).replace("//", "//ann:password@") + "?sig=signature"
        code = f"from tfio.filesystems import Location; assert len(Location({url!r}).read_bytes()) == {len(DATA)}"
        for _ in range(2):
            subprocess.run(
                [sys.executable, "-c", code], env=os.environ | {"TFIO_CACHE_DIR": str(self.folder)}, check=True
            )
        assert web.sent() == len(DATA)
        stored = b"".join(bytes(path) + path.read_bytes() for path in self.blocks())
        assert b"password" not in stored and b"signature" not in stored

    def test_damaged_cut_and_swapped_blocks_are_fetched_again(self, vault):
        Location("vault://f").read_bytes()
        flipped, cut, empty, first, second, *_ = self.blocks()
        flipped.write_bytes(flipped.read_bytes()[:-1] + bytes([flipped.read_bytes()[-1] ^ 1]))
        os.truncate(cut, 500)
        os.truncate(empty, 0)
        first.write_bytes(second.read_bytes())
        clear_cache(disk=False)
        assert Location("vault://f").read_bytes() == DATA
        assert (cache_stats().bytes_fetched, cache_stats().disk_hits) == (4000, 96)

    def test_a_full_disk_costs_a_warning_and_leaves_nothing(self, monkeypatch, caplog):
        def full(*arguments):
            raise OSError(errno.ENOSPC, "No space left on device")

        monkeypatch.setattr(disk, "_checksum", full)
        assert Location("vault://f").read_bytes() == DATA
        assert self.blocks() == [] and "No space left" in caplog.text

    def test_it_is_bounded_and_what_a_killed_writer_left_ages_out(self, file):
        file.read(0, 1)
        leftover = self.blocks()[0].with_name("tmp-killed")
        leftover.write_bytes(b"half")
        os.utime(leftover, (0, 0))
        configure(cache_dir_size=20_000)
        with Location("vault://f").open() as file:
            for offset in reversed(range(0, len(DATA), 1000)):
                file.read(offset, 1000)
                assert cache_stats().disk_bytes <= 20_000
        assert cache_stats().disk_bytes > 10_000 and not leftover.exists()

    def test_clearing_touches_nothing_else(self):
        (self.folder / "mine").write_bytes(b"keep")
        Location("vault://f").read_bytes()
        clear_cache()
        assert self.blocks() == [] and (self.folder / "mine").exists()

    @posix
    def test_it_is_private_and_unused_once_it_is_not(self, caplog):
        Location("vault://f").read_bytes()
        block = self.blocks()[0]
        assert (block.parent.stat().st_mode & 0o777, block.stat().st_mode & 0o777) == (0o700, 0o600)
        block.parent.chmod(0o777)
        clear_cache(disk=False)
        assert Location("vault://f").read_bytes() == DATA
        assert cache_stats().disk_hits == 0 and "only you" in caplog.text
