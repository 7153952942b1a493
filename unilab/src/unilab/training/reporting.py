"""Gathers the figures of an iteration, from its steps and from every rank."""

from __future__ import annotations

import collections
import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from unilab.envs import TorchEnvState

Figures = dict[str, float]

_EPISODES = "Train/episodes"
_TOTALS = ("Episode_Termination/", "Train/diverged_rows", _EPISODES)


class EpisodeStats:
    """Gathers an iteration's logs on the device, to be read once at its end."""

    def __init__(self, num_envs: int, device: torch.device) -> None:
        self._running = torch.zeros(2, num_envs, device=device)
        self._totals = torch.zeros(3, device=device)
        self._steps: list[tuple[Tensor, Tensor, Tensor]] = []
        self._logs: dict[str, list[Any]] = collections.defaultdict(list)

    @property
    def running(self) -> Tensor:
        """Each environment's return and length so far."""
        self._count_steps()
        return self._running

    def add(self, state: TorchEnvState) -> None:
        self._steps.append((state.reward, state.terminated, state.time_outs))
        for key, value in state.extras["log"].items():
            self._logs[key].append(value)

    def drain(self) -> dict[str, float]:
        """Means over the iteration, but totals of terminations. A figure with no data is absent."""
        self._count_steps()
        found = {"Train/mean_return": self._totals[0] / self._totals[2]}
        found["Train/mean_episode_length"] = self._totals[1] / self._totals[2]
        found[_EPISODES] = self._totals[2]
        for key, values in self._logs.items():
            steps = _stack(values).to(self._totals)
            found[key] = steps.sum() if key.startswith(_TOTALS) else steps.nanmean()
        numbers = torch.stack(list(found.values())).tolist()
        self._totals.zero_()
        self._logs.clear()
        return {key: x for key, x in zip(found, numbers, strict=True) if math.isfinite(x)}

    def _count_steps(self) -> None:
        """Adds each step to the totals if its episode has ended, and otherwise to `running`."""
        if not self._steps:
            return
        rewards, terminated, time_outs = map(torch.stack, zip(*self._steps, strict=True))
        self._steps.clear()
        ends_to_come = (terminated | time_outs).flip(0).cumsum(0).flip(0)
        amounts = torch.stack([rewards, torch.ones_like(rewards)])
        amounts[:, 0] += self._running
        self._totals[:2] += (amounts * (ends_to_come > 0)).sum((1, 2))
        self._totals[2] += ends_to_come[0].sum()
        self._running.copy_((amounts * (ends_to_come == 0)).sum(1))


def pool_figures(ranks: Sequence[Figures]) -> Figures:
    """Totals are added, and other figures averaged. Those of episodes count once for each."""
    pooled = {}
    for key in dict.fromkeys(key for figures in ranks for key in figures):
        by_episode = key.startswith(("Train/mean_", "Episode_")) and not key.startswith(_TOTALS)
        pairs = [(f[key], max(1, f[_EPISODES]) if by_episode else 1) for f in ranks if key in f]
        count = 1 if key.startswith(_TOTALS) else sum(weight for _, weight in pairs)
        pooled[key] = sum(value * weight for value, weight in pairs) / count
    return pooled


def _stack(values: list[Any]) -> Tensor:
    if not any(isinstance(value, Tensor) for value in values):
        return torch.tensor(values)
    return torch.stack([v if isinstance(v, Tensor) and not v.ndim else _scalar(v) for v in values])


def _scalar(value: Any) -> Tensor:
    return torch.as_tensor(value).float().mean()
