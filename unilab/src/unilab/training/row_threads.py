"""Trains a network on several CPU cores, by giving each thread some of a batch's rows.

Torch's own threads meet after every operation and spin while they wait, so one core taken by
another program slows them many times over. These meet once a pass, and sleep. Each also works
through rows few enough to stay in its cache.
"""

from __future__ import annotations

import contextlib
import functools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch
from torch import Tensor

from unilab.training.trainer import torch_threads

_FEWEST_ROWS, _MOST_ROWS = 256, 1024


@contextlib.contextmanager
def row_threads(networks: Iterable[torch.nn.Module], count: int) -> Iterator[None]:
    """In the block, the networks run on `count` threads. No gradient reaches their inputs.

    They must treat rows apart, and draw nothing. Results repeat bit for bit for a given `count`.
    """
    with (
        torch_threads(1),
        ThreadPoolExecutor(count, initializer=torch.set_num_threads, initargs=(1,)) as pool,
        contextlib.ExitStack() as undo,
    ):
        for network in networks:
            weights = list(network.parameters())
            split = functools.partial(_split, pool, count, network.forward, weights)
            vars(network)["forward"] = split
            undo.callback(vars(network).pop, "forward")
        yield


def _split(
    pool: ThreadPoolExecutor,
    threads: int,
    forward: Callable[[Tensor], Tensor],
    weights: Sequence[Tensor],
    batch: Tensor,
) -> Any:
    parts = min(threads * math.ceil(len(batch) / threads / _MOST_ROWS), len(batch) // _FEWEST_ROWS)
    if parts < 2:
        return forward(batch)
    return _InParts.apply(pool, forward, batch.detach().tensor_split(parts), *weights)


class _InParts(torch.autograd.Function):
    """Each part has a graph of its own. Their gradients are added in a fixed order."""

    @staticmethod
    def forward(ctx: Any, pool: Any, forward: Any, parts: Any, *weights: Tensor) -> Tensor:
        ctx.pool, ctx.weights, ctx.outputs = pool, weights, list(pool.map(forward, parts))
        return torch.cat(ctx.outputs)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        def differentiate(output: Tensor, grad: Tensor) -> tuple[Tensor, ...]:
            return torch.autograd.grad(output, ctx.weights, grad)

        parts = grads[0].tensor_split(len(ctx.outputs))
        total, *others = ctx.pool.map(differentiate, ctx.outputs, parts)
        for other in others:
            torch._foreach_add_(total, other)
        return None, None, None, *total
