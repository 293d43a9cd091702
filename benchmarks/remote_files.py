"""Remote reads beside fsspec and a plain download, from a loopback server that adds 20 ms to each request.

Run from the repository's root: python benchmarks/remote_files.py
"""

import random
import subprocess
import sys
import tempfile
import urllib.request
from pathlib import Path

import fsspec
from common import compare, gpt2_tensors, peak_megabytes, print_ratios

import tfio
from tfio.filesystems import Location, cache_stats, clear_cache

LATENCY = 0.02
SHARD = "model.data-00000-of-00001"
SMALL_READS = 100_000


def loading(url: str, folder: Path) -> list[tuple[str, float, float]]:
    with tfio.open(folder / "model") as checkpoint:
        ranges = sorted((stored.offset, stored.size) for stored in map(checkpoint.stored, checkpoint))

    def through_fsspec() -> list[bytes]:
        with fsspec.open(f"{url}/{SHARD}") as file:
            return [file.read(size) for offset, size in ranges if file.seek(offset) == offset]

    def download() -> bytes:
        with urllib.request.urlopen(f"{url}/{SHARD}") as response:
            return response.read()

    def load() -> object:
        return tfio.load(f"{url}/model")

    slow = compare({"fsspec": through_fsspec, "tfio": load}, rounds=2, between=clear_cache, pick=min)
    fast = compare({"download": download, "tfio": load}, rounds=9, between=clear_cache, pick=min)
    return [
        ("Load 498 MB, beside the same ranges through `fsspec.open`", slow["fsspec"], slow["tfio"]),
        ("Load 498 MB, beside one download into memory by `urllib`", fast["download"], fast["tfio"]),
    ]


def cached_reads(url: str) -> list[tuple[str, float, float]]:
    span = 32 << 20
    offsets = random.Random(0).choices(range(span - 4096), k=SMALL_READS)
    shard = f"{url}/{SHARD}"
    with Location(shard).open() as ours, fsspec.open(shard, cache_type="blockcache") as theirs:
        gfile = tfio.gfile.GFile(shard, "rb")
        fetch = theirs.cache._fetch  # the cache alone, without the file object around it
        times = compare(
            {
                "file": lambda: sum(len(theirs.read(4096)) for offset in offsets if theirs.seek(offset) == offset),
                "cache": lambda: sum(len(fetch(offset, offset + 4096)) for offset in offsets),
                "gfile": lambda: sum(len(gfile.read(4096)) for offset in offsets if gfile.seek(offset) == offset),
                "tfio": lambda: sum(len(ours.read(offset, 4096)) for offset in offsets),
            },
            pick=min,
        )
    job = f"{SMALL_READS:,} cached random 4 KiB reads:"
    return [
        (f"{job} `GFile`, beside an fsspec file with `BlockCache`", times["file"], times["gfile"]),
        (f"{job} `Location.open`, beside `BlockCache._fetch` alone", times["cache"], times["tfio"]),
    ]


def print_costs(url: str) -> None:
    clear_cache()
    with tfio.open(f"{url}/model") as checkpoint:
        listed = cache_stats().bytes_fetched
        checkpoint["model/ln_f/g"]
    print(f"\nListing fetches {listed:,} bytes; a 3 KiB tensor, {cache_stats().bytes_fetched - listed:,} more.")
    start = f"from tfio.filesystems import *; configure(cache_size='50MB'); file = Location('{url}/{SHARD}').open()"
    start += "; file.read(0, 1)"  # which makes the connection
    idle, reading = peak_megabytes(start), peak_megabytes(f"{start}\nfor _ in file.chunks(1 << 20): pass")
    print(f"Reading 498 MB through a cache of 50 MB raises the process's peak memory by {reading - idle:.0f} MB.")


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        tfio.save(Path(scratch, "model"), gpt2_tensors())
        command = [sys.executable, "-m", "tests.filesystems.servers", scratch, str(LATENCY)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                url = server.stdout.readline().strip()
                print_ratios("Peer", loading(url, Path(scratch)) + cached_reads(url))
                print_costs(url)
            finally:
                server.kill()


if __name__ == "__main__":
    main()
