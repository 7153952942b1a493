"""The lag between a target and the actuator that follows it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from unisim.math import constant

if TYPE_CHECKING:
    from unilab.scene.actuator_cfg import ActuatorCfg
    from unilab.scene.entity import Entity


class DelayLine:
    """Holds the targets of the last substeps. An episode's first target fills it.

    It serves several actuators with the same settings in one pass. Each has the next `widths`
    columns, and a lag of its own.
    """

    def __init__(self, cfg: ActuatorCfg, widths: Sequence[int], entity: Entity, label: str) -> None:
        self._cfg, self._rng, self._label = cfg, entity.rng, label
        self._widths, self.width = list(widths), sum(widths)
        count, device = entity.num_envs, entity.device
        self._past = torch.zeros(count, cfg.delay_max_lag, self.width, device=device)
        self._age = torch.zeros(count, 1, dtype=torch.long, device=device)
        self._lag = torch.full((count, len(widths)), cfg.delay_max_lag, device=device)
        self._phase = torch.zeros_like(self._lag)
        owners = tuple(i for i, width in enumerate(widths) for _ in range(width))
        self._owners = constant(owners, device, torch.long).expand(count, -1)
        self._sample_shape = (1 if cfg.delay_shared else len(widths),)

    def __call__(self, target: Tensor, substeps: int) -> Tensor:
        """What arrives in each of the next substeps, if `target` is sent in all of them."""
        cfg, sent = self._cfg, target.unsqueeze(1)
        is_first = self._age.logical_not()
        past = torch.where(is_first.unsqueeze(2), sent, self._past)
        timeline = torch.cat([past, *[sent] * substeps], dim=1)
        self._past.copy_(timeline[:, substeps:])
        self._rng.scope = self._label
        if cfg.delay_hold_prob == 1 or cfg.delay_min_lag == cfg.delay_max_lag:
            self._resample_lag(is_first)
            lags = self._lag.gather(1, self._owners).unsqueeze(1)
            self._age.add_(constant(substeps, target.device, torch.long))
        else:
            lags = torch.stack([self._next_lag() for _ in range(substeps)], dim=1)
        newest = tuple((cfg.delay_max_lag + i,) for i in range(substeps))
        return timeline.gather(1, constant(newest, target.device, torch.long) - lags)

    def reset(self, mask: Tensor) -> None:
        cfg, column = self._cfg, mask.unsqueeze(1)
        self._age.masked_fill_(column, 0)
        if cfg.delay_update_period and cfg.delay_per_env_phase:
            self._rng.scope = f"{self._label} reset"
            phase = self._rng.integers(0, cfg.delay_update_period - 1, self._sample_shape)
            torch.where(column, phase, self._phase, out=self._phase)

    def states(self) -> list[dict[str, Tensor]]:
        """Views of each actuator's part of the state, under the names of the stored format."""
        return [
            {
                "past": past,
                "age": self._age[:, 0],
                "lag": self._lag[:, i],
                "phase": self._phase[:, i],
            }
            for i, past in enumerate(self._past.split(self._widths, dim=2))
        ]

    def _next_lag(self) -> Tensor:
        cfg = self._cfg
        due = self._rng.uniform(0, 1, self._sample_shape) >= cfg.delay_hold_prob
        if cfg.delay_update_period:
            due = due & ((self._age + self._phase) % cfg.delay_update_period == 0)
        self._resample_lag(due | (self._age == 0))
        self._age.add_(1)
        return self._lag.gather(1, self._owners)

    def _resample_lag(self, due: Tensor) -> None:
        cfg = self._cfg
        if cfg.delay_min_lag < cfg.delay_max_lag:
            lag = self._rng.integers(cfg.delay_min_lag, cfg.delay_max_lag, self._sample_shape)
            torch.where(due, lag, self._lag, out=self._lag)
