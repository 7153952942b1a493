"""What a run shows as it goes: TensorBoard curves and a progress bar."""

from __future__ import annotations

import collections
import math
import sys
import time
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.utils.tensorboard import SummaryWriter
from tqdm import tqdm

from unilab.envs import TorchEnvState


class EpisodeStats:
    """Gathers an iteration's logs on the device, to be read once at its end."""

    def __init__(self, num_envs: int, device: torch.device) -> None:
        self.running = torch.zeros(2, num_envs, device=device)
        """Each row's return and length so far."""
        self._totals = torch.zeros(3, device=device)
        self._logs: dict[str, list[Any]] = collections.defaultdict(list)

    def add(self, state: TorchEnvState) -> None:
        ended = state.terminated | state.time_outs
        self.running[0] += state.reward
        self.running[1] += 1
        self._totals[:2] += (self.running * ended).sum(1)
        self._totals[2] += ended.sum()
        self.running.masked_fill_(ended, 0)
        for key, value in state.extras["log"].items():
            self._logs[key].append(value)

    def drain(self) -> dict[str, float]:
        """Means over the iteration, but totals of terminations. A figure with no data is absent."""
        found = {"Train/mean_return": self._totals[0] / self._totals[2]}
        found["Train/mean_episode_length"] = self._totals[1] / self._totals[2]
        for key, values in self._logs.items():
            steps = _stack(values).to(self._totals)
            found[key] = steps.sum() if key.startswith("Episode_Termination/") else steps.nanmean()
        numbers = torch.stack(list(found.values())).tolist()
        self._totals.zero_()
        self._logs.clear()
        return {key: x for key, x in zip(found, numbers, strict=True) if math.isfinite(x)}


def _stack(values: list[Any]) -> Tensor:
    if not any(isinstance(value, Tensor) for value in values):
        return torch.tensor(values)
    return torch.stack([v if isinstance(v, Tensor) and not v.ndim else _scalar(v) for v in values])


def _scalar(value: Any) -> Tensor:
    return torch.as_tensor(value).float().mean()


class Reporter:
    def __init__(self, folder: Path, done: int, total: int, samples_per_iteration: int) -> None:
        # Curves beyond the checkpoint that a run resumes from are dropped.
        self._writer = SummaryWriter(str(folder), purge_step=done + 1)
        self._samples, self._last = samples_per_iteration, time.perf_counter()
        self._reward = math.nan
        self._bar = tqdm(
            initial=done,
            total=total,
            mininterval=0.2 if sys.stderr.isatty() else 10,
            bar_format="{percentage:3.0f}% |{bar:20}| {n}/{total}{postfix}, {remaining} left",
        )

    def report(self, iteration: int, scalars: dict[str, float]) -> None:
        now = time.perf_counter()
        rate, self._last = self._samples / (now - self._last), now
        for key, value in {**scalars, "Train/samples_per_second": rate}.items():
            self._writer.add_scalar(key, value, iteration)
        self._reward = scalars.get("Train/mean_return", self._reward)
        reward = "..." if math.isnan(self._reward) else f"{self._reward:.1f}"
        self._bar.set_postfix_str(f"episode reward {reward}, {rate:,.0f} samples/s", refresh=False)
        self._bar.update()

    def close(self) -> None:
        self._bar.close()
        self._writer.close()
