"""The lag between a target and the actuator that follows it."""

from __future__ import annotations

from typing import TYPE_CHECKING

import torch
from torch import Tensor

if TYPE_CHECKING:
    from unilab.envs import ManagerRng
    from unilab.scene.actuators import ActuatorCfg


class DelayLine:
    """Holds the targets of the last substeps. An episode's first target fills it."""

    def __init__(self, cfg: ActuatorCfg, like: Tensor, rng: ManagerRng, label: str) -> None:
        self._cfg, self._rng, self._label = cfg, rng, label
        self._past = like.new_zeros(len(like), cfg.delay_max_lag, like.shape[1])
        self._age = torch.zeros(len(like), dtype=torch.long, device=like.device)
        self._lag = torch.full_like(self._age, cfg.delay_max_lag)
        self._phase = torch.zeros_like(self._age)

    def __call__(self, target: Tensor, substeps: int) -> Tensor:
        """What arrives in each of the next substeps, if `target` is sent in all of them."""
        longest, sent = self._cfg.delay_max_lag, target.unsqueeze(1)
        past = torch.where((self._age == 0).view(-1, 1, 1), sent, self._past)
        timeline = torch.cat([past, sent.expand(-1, substeps, -1)], dim=1)
        self._past.copy_(timeline[:, substeps:])
        slots = torch.stack([longest + i - self._next_lag() for i in range(substeps)], dim=1)
        return timeline.take_along_dim(slots.unsqueeze(2), dim=1)

    def reset(self, mask: Tensor) -> None:
        self._age.masked_fill_(mask, 0)
        if self._cfg.delay_update_period and self._cfg.delay_per_env_phase:
            self._rng.scope = f"{self._label} reset"
            phase = self._rng.integers(0, self._cfg.delay_update_period - 1)
            torch.where(mask, phase, self._phase, out=self._phase)

    def _next_lag(self) -> Tensor:
        cfg, rng = self._cfg, self._rng
        if cfg.delay_min_lag < cfg.delay_max_lag:
            rng.scope = self._label
            redraw = rng.uniform(0, 1) >= cfg.delay_hold_prob
            if cfg.delay_update_period:
                redraw &= (self._age + self._phase) % cfg.delay_update_period == 0
            lag = rng.integers(cfg.delay_min_lag, cfg.delay_max_lag)
            torch.where(redraw | (self._age == 0), lag, self._lag, out=self._lag)
        self._age += 1
        return self._lag
