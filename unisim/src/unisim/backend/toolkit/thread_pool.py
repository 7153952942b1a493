"""Threads for engines that step each environment apart, and release the GIL to do it."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, wait


class ThreadPool:
    def __init__(self, num_threads: int) -> None:
        self._helpers = num_threads - 1
        self._pool = ThreadPoolExecutor(max(self._helpers, 1), "unisim-rows")

    def run(self, work: Callable[[int], object], rows: Iterable[int]) -> None:
        """Calls `work` with each index. A free thread takes the next, since costs differ."""
        waiting = iter(list(rows))

        def drain() -> None:
            for row in waiting:
                work(row)

        jobs = [self._pool.submit(drain) for _ in range(self._helpers)]
        try:
            drain()
        finally:
            wait(jobs)
        for job in jobs:
            job.result()

    def close(self) -> None:
        self._pool.shutdown()
