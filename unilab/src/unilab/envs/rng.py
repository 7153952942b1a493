"""`ManagerRng`: the source of every random number in an environment."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, ClassVar

import torch
from torch import Tensor

from unilab.config.state import FreeForm, load_state, save_state
from unisim import row_mask
from unisim.math import constant

Bounds = tuple[tuple[float, ...], ...]
Distribution = Callable[..., Tensor]
"""Called as `(generator, count, *parameters)`, and gives `count` independent samples."""
Request = tuple[Any, ...]

_FLOAT_STEPS = 2**24
_BLOCK_STEPS = 16
_LARGEST_BLOCKED, _LARGEST_BLOCKED_ON_GPU = 2**16, 2**20
"""Numbers in one step's sample. Beyond this, the cost of a call no longer matters."""
_MOST_BLOCKED_CALLS = 8
"""Of one term in one step, which bounds the memory that blocks take."""


class ManagerRng:
    """Samples that are keyed by seed, rank, step, term and call, and made for all environments.

    So what an environment samples does not depend on which others are reset, nor on other terms.
    Each method gives a new `(num_envs, *shape)` tensor: select the environments afterwards.

    A call that recurs in every step is sampled for a block of steps at once. A block follows from
    its key, so it is not part of the state.
    """

    _stored_state: ClassVar = {
        "seed": "seed",
        "step": "_step",
        "moment": "_moment",
        "scope": "scope",
        "calls": FreeForm("_calls"),
        "resets": "_resets",
        "reset_counts": FreeForm("_reset_counts"),
    }

    def __init__(self, seed: int, num_envs: int, device: torch.device, rank: int = 0) -> None:
        self.seed, self.rank, self._num_envs, self._device = seed, rank, num_envs, device
        self.scope = ""
        """The term that is sampling. Managers set it."""
        self._generator = torch.Generator(device)
        self._largest_blocked = (
            _LARGEST_BLOCKED if device.type == "cpu" else _LARGEST_BLOCKED_ON_GPU
        )
        self._moment = "start"
        self._calls: dict[str, int] = {}
        self._step = 0
        # Explicit resets of each environment since the last step, so that no two sample alike.
        self._resets = torch.zeros(num_envs, dtype=torch.long, device=device)
        self._reset_counts: list[int] = []
        self._blocks: dict[Request, dict[int, Tensor]] = {}
        self._record: list[Request] | None = None
        self._given: Iterator[Tensor] | None = None
        self._through: Callable[[Callable[[], Tensor], Request], Tensor] | None = None
        """If it is set, it gives each sample, from a function that makes it and its request."""

    def begin_step(self) -> None:
        if self._reset_counts:
            self._resets.zero_()
        self._step += 1
        self._moment, self._calls, self._reset_counts = "step", {}, []
        if not self._step % _BLOCK_STEPS:
            self._blocks.clear()

    def begin_reset(self, mask: Tensor, seed: int | None = None) -> None:
        """Precedes an explicit reset. With a seed, the samples start over."""
        if seed is not None:
            self.seed, self._step, self._blocks = seed, 0, {}
            self._resets.zero_()
        self._resets += mask
        self._moment, self._calls = "reset", {}
        self._reset_counts = self._resets[mask].unique().tolist() or [0]

    @contextlib.contextmanager
    def aside(self, purpose: str) -> Iterator[None]:
        """Samples in the block, which may not always run, shift none of those outside it."""
        outer = self._moment, self._calls
        self._moment, self._calls = f"{self._moment} {purpose}", {}
        try:
            yield
        finally:
            self._moment, self._calls = outer

    def _bookmark(self) -> tuple[str, str, dict[str, int]]:
        """The present place in the step. From there, any step samples what it would have."""
        return self._moment, self.scope, dict(self._calls)

    def _return_to(self, bookmark: tuple[str, str, dict[str, int]]) -> None:
        self._moment, self.scope, calls = bookmark
        self._calls = dict(calls)

    @contextlib.contextmanager
    def recorded(self) -> Iterator[list[Request]]:
        """Lists the calls of the block, for `repeat`."""
        self._record = []
        try:
            yield self._record
        finally:
            self._record = None

    def repeat(self, requests: list[Request]) -> list[Tensor]:
        """What the recorded block would sample now."""
        values = []
        for self.scope, *request in requests:
            values.append(self.sample(*request))
        return values

    @contextlib.contextmanager
    def given(self, values: Sequence[Tensor]) -> Iterator[None]:
        """The block's samples are copies of `values`, which keeps the generator out of a graph."""
        self._given = iter(values)
        try:
            yield
        finally:
            self._given = None

    def uniform(self, low: float, high: float, shape: Sequence[int] = ()) -> Tensor:
        """Samples uniformly from `low` to `high`."""
        return self.sample(_uniform, math.prod(shape), float(low), float(high), *shape)

    def normal(self, mean: float, std: float, shape: Sequence[int] = ()) -> Tensor:
        """Samples from a Gaussian with this mean and standard deviation."""
        return self.sample(_normal, math.prod(shape), float(mean), float(std), *shape)

    def integers(self, low: int, high: int, shape: Sequence[int] = ()) -> Tensor:
        """Samples whole numbers from `low` to `high`, both included."""
        return self.sample(_integers, math.prod(shape), int(low), int(high), *shape)

    def within(self, bounds: Sequence[Sequence[float]]) -> Tensor:
        """Samples `(num_envs, len(bounds))`, with each column uniform within its own range."""
        return self.sample(uniform_within, len(bounds), tuple(map(tuple, bounds)))

    def sample(self, distribution: Distribution, width: int, *parameters: Any) -> Tensor:
        """One sample of `width` numbers for each environment.

        `distribution` must depend on its arguments alone, and `parameters` be hashable. The work
        that it does is then shared by a block of steps.
        """
        if self._given is not None:
            return next(self._given).clone()
        if self._through is not None:
            again = functools.partial(self.sample, distribution, width, *parameters)
            return self._through(again, again.args)
        scope = self.scope
        if self._record is not None:
            self._record.append((scope, distribution, width, *parameters))
        call = self._calls[scope] = self._calls.get(scope, 0) + 1
        if self._reset_counts or not self._step:
            return self._sample_once(distribution, parameters, call)
        request, place = (
            (self._moment, scope, call, distribution, parameters),
            self._step % _BLOCK_STEPS,
        )
        block = self._blocks.get(request)
        if block is None or place not in block:
            if call > _MOST_BLOCKED_CALLS or width * self._num_envs > self._largest_blocked:
                return self._sample_once(distribution, parameters, call)
            key = (self.seed, self.rank, self._step // _BLOCK_STEPS, self._moment, scope, call)
            self._generator.manual_seed(derive_seed(*key))
            values = distribution(self._generator, _BLOCK_STEPS * self._num_envs, *parameters)
            block = self._blocks[request] = dict(enumerate(values.chunk(_BLOCK_STEPS)))
        return block.pop(place)  # The caller may edit it, so it is never handed out twice.

    def state_dict(self) -> dict[str, Any]:
        return save_state(self)

    def load_state_dict(self, state: dict[str, Any]) -> None:
        load_state(self, state, self._device)
        self._blocks.clear()

    def _sample_once(self, distribution: Distribution, parameters: Request, call: int) -> Tensor:
        result = None
        for count in self._reset_counts or (0,):
            key = (self.seed, self.rank, self._step, self._moment, count, self.scope, call)
            self._generator.manual_seed(derive_seed(*key))
            values = distribution(self._generator, self._num_envs, *parameters)
            if result is not None:
                values = torch.where(row_mask(self._resets == count, values), values, result)
            result = values
        assert result is not None
        return result


def _empty(generator: torch.Generator, *shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
    return torch.empty(shape, dtype=dtype, device=generator.device)


def _uniform(
    generator: torch.Generator, count: int, low: float, high: float, *shape: int
) -> Tensor:
    size = count * math.prod(shape)
    if low == high:
        return _empty(generator, count, *shape).fill_(low)
    if generator.device.type != "cpu":
        return _empty(generator, count, *shape).uniform_(low, high, generator=generator)
    # Two numbers from each random integer take under half the time of `uniform_` on a CPU.
    words = _empty(generator, (size + 1) // 2, dtype=torch.long).random_(generator=generator)
    steps = words.view(torch.int32)[:size].bitwise_and_(_FLOAT_STEPS - 1).float()
    return steps.mul_((high - low) / _FLOAT_STEPS).add_(low).view(count, *shape)


def _normal(generator: torch.Generator, count: int, mean: float, std: float, *shape: int) -> Tensor:
    return _empty(generator, count, *shape).normal_(mean, std, generator=generator)


def _integers(generator: torch.Generator, count: int, low: int, high: int, *shape: int) -> Tensor:
    values = _empty(generator, count, *shape, dtype=torch.long)
    return values.random_(low, high + 1, generator=generator)


def uniform_within(generator: torch.Generator, count: int, bounds: Bounds) -> Tensor:
    """A distribution with a range for each column. A range of one value costs no random number."""
    device = generator.device
    spread = [i for i, (low, high) in enumerate(bounds) if low != high]
    lows = constant(tuple(low for low, _ in bounds), device)
    spans = constant(tuple(high - low for low, high in bounds), device)
    shares = _uniform(generator, count, 0, 1, len(spread))
    if not spread:
        return lows.repeat(count, 1)
    if len(spread) < len(bounds):
        sources = tuple(spread.index(i) if i in spread else 0 for i in range(len(bounds)))
        shares = shares.index_select(1, constant(sources, device, torch.long))
    return shares.mul_(spans).add_(lows)


def derive_seed(*key: object) -> int:
    """A seed that is the same for the same key in every process."""
    return int.from_bytes(hashlib.blake2b(repr(key).encode(), digest_size=7).digest(), "little")
