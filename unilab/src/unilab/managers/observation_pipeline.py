"""What happens to one observation term's value, and the state that it takes."""

from __future__ import annotations

from typing import TYPE_CHECKING

import torch
from torch import Tensor

from unilab.errors import ConfigError
from unilab.managers.noise import NoiseModelWithAdditiveBiasCfg
from unilab.managers.observation_cfg import ObservationGroupCfg, ObservationTermCfg
from unilab.rows import accepts_mask
from unisim import row_mask
from unisim.math import constant

if TYPE_CHECKING:
    from unilab.envs import ManagerRng


class TermPipeline:
    """Noise, clip, scale, delay and history. Only `advance` moves time, so reading is free."""

    def __init__(
        self, cfg: ObservationTermCfg, group: ObservationGroupCfg, sample: Tensor, rng: ManagerRng
    ) -> None:
        self._cfg, self._group, self._rng = cfg, group, rng
        source = cfg if group.history_length is None else group
        self.history_length = source.history_length or 0
        self._flatten = source.flatten_history_dim
        rows, self.frame_shape = len(sample), tuple(sample.shape[1:])
        if isinstance(cfg.scale, tuple) and len(cfg.scale) != self.frame_shape[-1]:
            raise ConfigError(
                f"Its scale has {len(cfg.scale)} numbers, for {self.frame_shape[-1]}."
            )

        def frames(count: int) -> Tensor:
            return sample.new_zeros(rows, count, *self.frame_shape, dtype=torch.float32)

        self._history = frames(self.history_length)
        self._delayed = frames(cfg.delay_max_lag + 1 if cfg.delay_max_lag else 0)
        self.has_memory = bool(self.history_length or cfg.delay_max_lag)
        self._age = torch.zeros(rows, dtype=torch.long, device=sample.device)
        self._lag, self._phase = torch.zeros_like(self._age), torch.zeros_like(self._age)
        self._bias = frames(isinstance(cfg.noise, NoiseModelWithAdditiveBiasCfg))

    @property
    def shape(self) -> tuple[int, ...]:
        """Of the output, without the row dimension."""
        if not self.history_length:
            return self.frame_shape
        stacked = self._history[0]
        return (stacked.numel(),) if self._flatten else tuple(stacked.shape)

    def __call__(self, value: Tensor, advance: Tensor | bool) -> Tensor:
        """The output if `value` is the newest frame. The rows in `advance` also remember it."""
        cfg, noise = self._cfg, self._cfg.noise
        value = value.float()
        if noise is not None and self._group.enable_corruption:
            if isinstance(noise, NoiseModelWithAdditiveBiasCfg):
                value = noise.noise_cfg.apply(value, self._rng) + self._bias[:, 0]
            else:
                value = noise.apply(value, self._rng)
        if cfg.clip is not None:
            value = value.clamp(*cfg.clip)
        if cfg.scale is not None:
            value = value * constant(cfg.scale, value.device)
        if self._group.nan_policy == "sanitize":
            value = value.nan_to_num(0, 0, 0)
        return self._remember(value, advance) if self.has_memory else value

    @accepts_mask
    def reset(self, env_ids: Tensor) -> None:
        cfg, noise = self._cfg, self._cfg.noise
        if self.has_memory:
            self._age.masked_fill_(env_ids, 0)
        if cfg.delay_update_period and cfg.delay_per_env and cfg.delay_per_env_phase:
            phase = self._rng.integers(0, cfg.delay_update_period - 1)
            torch.where(env_ids, phase, self._phase, out=self._phase)
        if isinstance(noise, NoiseModelWithAdditiveBiasCfg):
            like = self._bias if noise.sample_bias_per_component else self._bias[..., :1]
            bias = noise.bias_noise_cfg.draw(like, self._rng)
            torch.where(row_mask(env_ids, bias), bias, self._bias, out=self._bias)

    def _remember(self, value: Tensor, advance: Tensor | bool) -> Tensor:
        if self._cfg.delay_max_lag:
            frames = self._keep(self._delayed, self._pushed(self._delayed, value), advance)
            lag = self._keep(self._lag, self._next_lag(), advance)
            slot = row_mask(self._cfg.delay_max_lag - lag, frames)
            value = frames.take_along_dim(slot, dim=1).squeeze(1)
        if self.history_length:
            value = self._keep(self._history, self._pushed(self._history, value), advance)
            value = value.flatten(1) if self._flatten else value
        self._keep(self._age, self._age + 1, advance)
        return value

    def _pushed(self, frames: Tensor, value: Tensor) -> Tensor:
        newest = value.unsqueeze(1)
        shifted = torch.cat([frames[:, 1:], newest], dim=1)
        return torch.where(row_mask(self._age == 0, frames), newest, shifted)

    def _next_lag(self) -> Tensor:
        cfg = self._cfg
        lag = self._rng.integers(cfg.delay_min_lag, cfg.delay_max_lag)
        redraw = self._rng.uniform(0, 1) >= cfg.delay_hold_prob
        if not cfg.delay_per_env:
            lag, redraw = lag[:1], redraw[:1]
        if cfg.delay_update_period:
            redraw = redraw & ((self._age + self._phase) % cfg.delay_update_period == 0)
        return torch.where(redraw | (self._age == 0), lag, self._lag)

    @staticmethod
    def _keep(stored: Tensor, new: Tensor, advance: Tensor | bool) -> Tensor:
        if isinstance(advance, Tensor):
            torch.where(row_mask(advance, new), new, stored, out=stored)
        elif advance:
            stored.copy_(new)
        return new
