"""Shares a learner's work among CPU cores.

Torch's own threads meet after every operation and spin while they wait, so one core taken by
another program slows them many times over. These meet once for each batch, and sleep.
"""

from __future__ import annotations

import contextlib
import math
import os
import sys
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Generic, TypeVar

import torch
from torch import Tensor

from unilab.training.trainer import torch_threads

Part = TypeVar("Part")
Result = TypeVar("Result")
State = TypeVar("State")

# A smaller part is mostly overhead, and a larger one outgrows the cache.
_FEWEST_SAMPLES, _MOST_SAMPLES = 256, 1024


def without_gil(function: Callable[..., Result], *example: Any) -> Callable[..., Result]:
    """Records the operations of a function of tensors, to replay them with no Python between.

    Threads would otherwise take turns at Python's lock for every operation, and a turn costs more
    than most of those. Nothing is compiled or fused, so the results are those of `function`. It
    must not branch on its arguments, or change them.
    """
    with warnings.catch_warnings():
        # What Torch offers in its place needs a compiler, or returns to Python for each operation.
        warnings.filterwarnings("ignore", "`torch.jit.", DeprecationWarning)
        recorded = torch.jit.trace(function, example, check_trace=False)

    def replay(*args: Any) -> Any:
        with torch.jit.optimized_execution(False):
            return recorded(*args)

    return replay


def keep_freed_memory() -> None:
    """Stops glibc from handing each batch's memory back to the system, only to fault it in again.

    It keeps twice the largest block that has been freed, for blocks of up to 32 MiB: see mallopt.
    """
    torch.empty(31 * 2**20, dtype=torch.uint8)


class Threads:
    """`count` threads, of which the caller's is one. Results never depend on their timing."""

    def __init__(self, count: int, *, lowest_priority: bool = False) -> None:
        self.count = count
        self.pool = ThreadPoolExecutor(count, initializer=_set_up, initargs=(lowest_priority,))

    def split(self, samples: Tensor) -> Sequence[Tensor]:
        """Parts of nearly equal size, and as many for each thread where there are enough."""
        parts = self.count * math.ceil(len(samples) / self.count / _MOST_SAMPLES)
        return samples.tensor_split(max(1, min(parts, len(samples) // _FEWEST_SAMPLES)))

    def map(self, work: Callable[[Part], Result], parts: Sequence[Part]) -> list[Result]:
        """Each part's result, in order. A thread that is free takes the next part."""
        results: list[Any] = [None] * len(parts)
        remaining = enumerate(parts)

        def take_parts() -> None:
            for index, part in remaining:
                results[index] = work(part)

        helpers = [self.pool.submit(take_parts) for _ in range(min(self.count, len(parts)) - 1)]
        take_parts()
        for helper in helpers:
            if not helper.cancel():
                helper.result()
        return results

    def close(self) -> None:
        self.pool.shutdown(wait=False)


def spare_threads(count: int) -> Threads | None:
    """Threads that get only the time that no other wants. `None` if the system has no such."""
    return Threads(count, lowest_priority=True) if count and sys.platform == "linux" else None


def _set_up(lowest_priority: bool) -> None:
    torch.set_num_threads(1)
    if lowest_priority and sys.platform == "linux":
        with contextlib.suppress(OSError):  # A sandbox may forbid it, which costs only speed.
            os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))


class Backlog(Generic[State]):
    """Steps from one state to the next, which spare threads may begin and others then finish.

    A step must change nothing that it is given. So the result is the same wherever the work changes
    hands, and nobody waits for a spare thread, which on a busy machine hardly runs.
    """

    def __init__(self, state: State, steps: Sequence[Callable[[State, Threads], State]]) -> None:
        self._steps, self._progress = steps, (0, state)

    def begin(self, spare: Threads) -> None:
        def advance() -> None:
            done, state = self._progress
            while steps := self._steps[done:]:
                # After an error here, `finish` repeats the step and raises it.
                self._progress = done, state = done + 1, steps[0](state, spare)

        spare.pool.submit(advance)

    def finish(self, threads: Threads) -> State:
        """The last state. Call it once."""
        steps, self._steps = self._steps, ()
        done, state = self._progress
        with torch_threads(1):  # As on the other threads, so that sums round in the same way.
            for step in steps[done:]:
                state = step(state, threads)
        return state

    def abandon(self) -> None:
        self._steps = ()
