"""The memory tier, and the record of which thread is fetching which block."""

import math
import threading
import time
from collections import OrderedDict
from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager

from tfio.filesystems.forks import ForkSafe

Block = tuple[bytes, float]  # the bytes, and when they were fetched

_READER_TURNS = 64  # a reader that has let this many reads of others go by has finished


class Flight:
    """One thread's promise to fetch some blocks. Those absent from `blocks` when it has landed have failed."""

    def __init__(self) -> None:
        self.landed = threading.Event()
        self.blocks: dict[int, Block] = {}


class BlockCache(ForkSafe):
    """An LRU of blocks, bounded in bytes. Its lock covers bookkeeping alone, never a fetch."""

    def __init__(self) -> None:
        self.limit = 0
        self._max_staleness = math.inf
        self._expires = False
        super().__init__()

    def _reset(self) -> None:
        self._lock = threading.Lock()
        self._flights: dict[tuple[str, int], Flight] = {}
        self._reserved = 0
        self._readers: OrderedDict[Hashable, int] = OrderedDict()  # the turn at which each last read ahead
        self._turn = 0
        self.clear()

    def clear(self) -> None:
        with self._lock:
            self._blocks: OrderedDict[tuple[str, int], Block] = OrderedDict()
            self.size = 0
            self._hits = self._misses = self._disk_hits = self._fetches = self._bytes_fetched = self._bytes_served = 0

    def set_limits(self, limit: int, max_staleness: float) -> None:
        with self._lock:
            self.limit, self._max_staleness, self._expires = limit, max_staleness, max_staleness < math.inf
            self._evict()

    def is_fresh(self, block: Block) -> bool:
        return not self._expires or 0 <= time.time() - block[1] <= self._max_staleness

    def get(self, file: str, index: int, served: int) -> bytes | None:
        """The short way to one block, of which the caller takes `served` bytes.

        Taking the lock would double its cost. Each step is atomic, and a block evicted between them is a miss.
        """
        key, blocks = (file, index), self._blocks
        try:
            blocks.move_to_end(key)
            block = blocks[key]
        except KeyError:
            return None
        if self._expires and not self.is_fresh(block):
            return None
        self._hits += 1
        self._bytes_served += served
        return block[0]

    def holds(self, file: str, index: int) -> bool:
        return (file, index) in self._blocks

    def claim(
        self, file: str, indexes: Iterable[int], flight: Flight, counted: bool
    ) -> tuple[dict[int, bytes], dict[int, Flight]]:
        """The blocks that are here, and the flight that will bring each of the rest: `flight`, unless another is.

        The caller must `land` its flight, whatever happens, before it waits for anyone else's.
        """
        found, awaited = {}, {}
        with self._lock:
            for index in indexes:
                block = self._blocks.get((file, index))
                if block is not None and self.is_fresh(block):
                    self._blocks.move_to_end((file, index))
                    found[index] = block[0]
                else:
                    awaited[index] = self._flights.setdefault((file, index), flight)
            if counted:
                missed = sum(other is flight for other in awaited.values())
                self._misses += missed
                self._hits += len(found) + len(awaited) - missed
        return found, awaited

    def share(self, reader: Hashable) -> int:
        """How far a sequential reader may read ahead without pushing out what was fetched for the others."""
        with self._lock:
            self._turn += 1
            self._readers[reader] = self._turn
            self._readers.move_to_end(reader)
            while next(iter(self._readers.values())) < self._turn - _READER_TURNS:
                self._readers.popitem(last=False)
            return self.limit // (4 * len(self._readers))  # the rest is for blocks on their way in, and just used

    @contextmanager
    def reserving(self, size: int) -> Iterator[None]:
        """Make room before a fetch, so that bytes on their way in count against the limit too."""
        with self._lock:
            self._reserved += size
            self._evict()
        try:
            yield
        finally:
            with self._lock:
                self._reserved -= size

    def land(self, file: str, indexes: Iterable[int], flight: Flight) -> None:
        """Keep what `flight` fetched, give up the rest of `indexes`, and wake the threads that wait."""
        with self._lock:
            for index in indexes:
                if self._flights.get((file, index)) is flight:
                    del self._flights[file, index]
            for index, block in flight.blocks.items():
                self.size += len(block[0]) - len(self._blocks.pop((file, index), (b"", 0))[0])
                self._blocks[file, index] = block
            self._evict()
        flight.landed.set()

    def count(self, fetched: int = 0, served: int = 0, disk_hits: int = 0) -> None:
        with self._lock:
            self._fetches += bool(fetched)
            self._bytes_fetched += fetched
            self._bytes_served += served
            self._disk_hits += disk_hits

    def counters(self) -> dict[str, int]:
        with self._lock:
            names = ("hits", "misses", "disk_hits", "fetches", "bytes_fetched", "bytes_served")
            return {name: getattr(self, f"_{name}") for name in names}

    def _evict(self) -> None:
        while self._blocks and self.size + self._reserved > self.limit:
            self.size -= len(self._blocks.popitem(last=False)[1][0])
