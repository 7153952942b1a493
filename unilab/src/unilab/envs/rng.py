"""`ManagerRng`: the source of every draw in an environment."""

from __future__ import annotations

import contextlib
import functools
import hashlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from unisim import row_mask

Draw = tuple[Any, ...]


class ManagerRng:
    """Draws that are keyed by seed, rank, step, term and call, and made for all rows at once.

    So what a row draws does not depend on which other rows are reset, nor on other terms. Each
    method gives `(num_envs, *shape)`: select the rows afterwards.
    """

    def __init__(self, seed: int, num_envs: int, device: torch.device, rank: int = 0) -> None:
        self.seed, self.rank, self._num_envs, self._device = seed, rank, num_envs, device
        self.scope = ""
        """The term that is drawing. Managers set it."""
        self._generator = torch.Generator(device)
        self._moment = "start"
        self._calls: dict[str, int] = {}
        self._step = 0
        # Explicit resets of each row since the last step, so that no two of them draw alike.
        self._resets = torch.zeros(num_envs, dtype=torch.long, device=device)
        self._reset_counts: list[int] = []
        self._record: list[Draw] | None = None
        self._given: Iterator[Tensor] | None = None

    def begin_step(self) -> None:
        if self._reset_counts:
            self._resets.zero_()
        self._step += 1
        self._moment, self._calls, self._reset_counts = "step", {}, []

    def begin_reset(self, mask: Tensor, seed: int | None = None) -> None:
        """Precedes an explicit reset. With a seed, the draws start over."""
        if seed is not None:
            self.seed, self._step = seed, 0
            self._resets.zero_()
        self._resets += mask
        self._moment, self._calls = "reset", {}
        self._reset_counts = self._resets[mask].unique().tolist() or [0]

    @contextlib.contextmanager
    def aside(self, purpose: str) -> Iterator[None]:
        """Draws in the block, which may not always run, shift none of those outside it."""
        outer = self._moment, self._calls
        self._moment, self._calls = f"{self._moment} {purpose}", {}
        try:
            yield
        finally:
            self._moment, self._calls = outer

    @contextlib.contextmanager
    def recorded(self) -> Iterator[list[Draw]]:
        """Lists the draws of the block, for `repeat`."""
        self._record = []
        try:
            yield self._record
        finally:
            self._record = None

    def repeat(self, draws: list[Draw]) -> list[Tensor]:
        """What the recorded block would draw now."""
        values = []
        for self.scope, *request in draws:
            values.append(self._draw(*request))
        return values

    @contextlib.contextmanager
    def given(self, values: Sequence[Tensor]) -> Iterator[None]:
        """The block's draws are copies of `values`, which keeps the generator out of a graph."""
        self._given = iter(values)
        try:
            yield
        finally:
            self._given = None

    def uniform(self, low: float, high: float, shape: Sequence[int] = ()) -> Tensor:
        if low == high:
            return self._draw(shape, lambda out: out.fill_(low))
        return self._draw(shape, lambda out: out.uniform_(low, high, generator=self._generator))

    def normal(self, mean: float, std: float, shape: Sequence[int] = ()) -> Tensor:
        return self._draw(shape, lambda out: out.normal_(mean, std, generator=self._generator))

    def integers(self, low: int, high: int, shape: Sequence[int] = ()) -> Tensor:
        """From `low` to `high`, both included."""
        return self._draw(
            shape, lambda out: out.random_(low, high + 1, generator=self._generator), torch.long
        )

    def within(self, bounds: Sequence[Sequence[float]]) -> Tensor:
        """`(num_envs, len(bounds))`, with each column uniform within its own range."""
        low, spans = _spread(tuple(map(tuple, bounds)), self._device)
        return torch.addmm(low, self.uniform(0, 1, spans.shape[:1]), spans)

    def state_dict(self) -> dict[str, Any]:
        names = ("seed", "scope", "_step", "_moment", "_reset_counts")
        state = {name: getattr(self, name) for name in names}
        return {**state, "_calls": dict(self._calls), "_resets": self._resets.clone()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _calls=dict(state["_calls"]))
        self._resets = state["_resets"].to(self._device, copy=True)

    def _draw(
        self,
        shape: Sequence[int],
        fill: Callable[[Tensor], Tensor],
        dtype: torch.dtype = torch.float32,
    ) -> Tensor:
        if self._given is not None:
            return next(self._given).clone()
        if self._record is not None:
            self._record.append((self.scope, shape, fill, dtype))
        call = self._calls[self.scope] = self._calls.get(self.scope, 0) + 1
        result = None
        for count in self._reset_counts or (0,):
            key = (self.seed, self.rank, self._step, self._moment, count, self.scope, call)
            self._generator.manual_seed(derive_seed(*key))
            values = fill(torch.empty(self._num_envs, *shape, dtype=dtype, device=self._device))
            if result is not None:
                values = torch.where(row_mask(self._resets == count, values), values, result)
            result = values
        assert result is not None
        return result


@functools.lru_cache(maxsize=1024)
def _spread(bounds: tuple[tuple[float, ...], ...], device: torch.device) -> tuple[Tensor, Tensor]:
    """The lows, and a row of widths for each range that has one. Draws are dear on a CPU."""
    with torch.inference_mode(False):
        low, high = torch.tensor(bounds, dtype=torch.float32).unbind(1)
        return low.contiguous().to(device), torch.diag(high - low)[high != low].to(device)


def derive_seed(*key: object) -> int:
    """A seed that is the same for the same key in every process."""
    return int.from_bytes(hashlib.blake2b(repr(key).encode(), digest_size=7).digest(), "little")
