"""Values that repeat with a gait's period, looked up in place of computed."""

from __future__ import annotations

import functools
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import torch
from torch import Tensor

from unilab.envs import ManagerBasedRlEnv

Wave = Callable[..., Tensor]
"""Called as `(cycles, *parameters)`, with `(count, 1)` times in periods. It repeats with each."""

_LONGEST_TABLE = 4096


def read_clock(env: ManagerBasedRlEnv, period: float, wave: Wave, *parameters: Any) -> Tensor:
    """A new tensor of `wave` at each environment's time in its episode."""
    rate, steps = env.step_dt / period, env.episode_length_buf
    found = _table(rate, wave, parameters, env.device)
    if found is None:
        return wave(steps.unsqueeze(1) * rate, *parameters)
    table, length = found
    return table.index_select(0, torch.remainder(steps, length))


@functools.lru_cache(maxsize=64)
def _table(
    rate: float, wave: Wave, parameters: tuple[Any, ...], device: torch.device
) -> tuple[Tensor, Tensor] | None:
    """The wave at each step until it repeats exactly, and their count. `None` if it never does."""
    cycles = Fraction(rate).limit_denominator(_LONGEST_TABLE)
    if abs(cycles - rate) > 1e-12:
        return None
    length = cycles.denominator
    with torch.inference_mode(False):
        steps = torch.arange(length, device=device).unsqueeze(1)
        table = wave(steps * cycles.numerator % length / length, *parameters)
        return table, torch.full((), length, device=device)
