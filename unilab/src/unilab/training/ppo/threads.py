"""Shares a learner's work among CPU cores.

Torch's own threads meet after every operation and spin while they wait, so one core taken by
another program slows them many times over. These meet once for each batch, and sleep.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import torch
from torch import Tensor

Part = TypeVar("Part")
Result = TypeVar("Result")

# A smaller part is mostly Python's overhead, and a larger one outgrows the cache.
_FEWEST_SAMPLES, _MOST_SAMPLES = 256, 1024


class LearnerThreads:
    """`count` threads, of which the caller's is one. Results never depend on their timing."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._pool = ThreadPoolExecutor(count, initializer=torch.set_num_threads, initargs=(1,))

    def split(self, samples: Tensor) -> Sequence[Tensor]:
        """Parts of nearly equal size, and as many for each thread where there are enough."""
        parts = self._count * math.ceil(len(samples) / self._count / _MOST_SAMPLES)
        return samples.tensor_split(max(1, min(parts, len(samples) // _FEWEST_SAMPLES)))

    def map(self, work: Callable[[Part], Result], parts: Sequence[Part]) -> list[Result]:
        """Each part's result, in order. A thread that is free takes the next part."""
        results: list[Any] = [None] * len(parts)
        remaining = enumerate(parts)

        def take_parts() -> None:
            for index, part in remaining:
                results[index] = work(part)

        helpers = [self._pool.submit(take_parts) for _ in range(min(self._count, len(parts)) - 1)]
        take_parts()
        for helper in helpers:
            if not helper.cancel():
                helper.result()
        return results

    def close(self) -> None:
        self._pool.shutdown()
