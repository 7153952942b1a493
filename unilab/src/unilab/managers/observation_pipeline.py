"""What happens to the values of a group's terms, and the state that it takes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import torch
from torch import Tensor

from unilab.config.base import edits
from unilab.errors import ConfigError
from unilab.managers.noise import NoiseModelWithAdditiveBiasCfg, UniformNoiseCfg
from unilab.managers.observation_cfg import ObservationGroupCfg, ObservationTermCfg
from unisim import row_mask
from unisim.math import constant

if TYPE_CHECKING:
    from unilab.envs import ManagerBasedRlEnv, ManagerRng

Advance = Tensor | bool
"""The environments that remember a new frame: a mask, all, or none."""


class TermPipeline:
    """One term's place in its group, and the work that cannot be done for the group at once.

    Attributes:
        frame_shape: Of the term's value, without the dimension of environments.
        shape: Of its output, likewise.
        history_length: Frames in its output, or zero.
    """

    def __init__(
        self, cfg: ObservationTermCfg, group: ObservationGroupCfg, sample: Tensor, label: str
    ) -> None:
        self.cfg, self.label = cfg, label
        source = cfg if group.history_length is None else group
        self.history_length = source.history_length or 0
        self.frame_shape = self.shape = tuple(sample.shape[1:])
        self.width = math.prod(self.frame_shape)
        if self.history_length:
            stacked = (self.history_length, *self.frame_shape)
            self.shape = (math.prod(stacked),) if source.flatten_history_dim else stacked
        if isinstance(cfg.scale, tuple) and len(cfg.scale) != self.frame_shape[-1]:
            raise ConfigError(
                f"Its scale has {len(cfg.scale)} numbers, for {self.frame_shape[-1]}."
            )
        frame = torch.zeros_like(sample, dtype=torch.float32).unsqueeze(1)
        self.bias = frame if isinstance(cfg.noise, NoiseModelWithAdditiveBiasCfg) else None
        self.delay = _Delay(cfg, frame) if cfg.delay_max_lag else None

    def corrupt(self, value: Tensor, rng: ManagerRng) -> Tensor:
        noise: Any = self.cfg.noise
        rng.scope = self.label
        if self.bias is not None and isinstance(noise, NoiseModelWithAdditiveBiasCfg):
            return noise.noise_cfg.apply(value.float(), rng) + self.bias[:, 0]
        corrupted: Tensor = noise.apply(value.float(), rng)
        return corrupted

    def reset(self, mask: Tensor, rng: ManagerRng) -> None:
        noise, rng.scope = self.cfg.noise, f"{self.label} pipeline reset"
        if self.delay is not None:
            self.delay.reset(mask, rng)
        if self.bias is not None and isinstance(noise, NoiseModelWithAdditiveBiasCfg):
            like = self.bias if noise.sample_bias_per_component else self.bias[..., :1]
            bias = noise.bias_noise_cfg.draw(like, rng)
            torch.where(row_mask(mask, bias), bias, self.bias, out=self.bias)


class GroupPipeline:
    """Noise, clip, scale, delay and history, of all a group's terms side by side.

    Only `advance` moves time, so reading is free.
    """

    _stored_state: ClassVar = {
        "age": "_age",
        "history": "_history_by_term",
        "noise_bias": "_bias_by_term",
        "delays": "_delay_by_term",
    }

    def __init__(
        self,
        name: str,
        cfg: ObservationGroupCfg,
        terms: dict[str, TermPipeline],
        env: ManagerBasedRlEnv,
    ) -> None:
        self.terms, self._cfg, self._label = terms, cfg, f"Observation group '{name}'"
        self._rng, self._sim, self._device = env.rng, env.sim, env.device
        self.widths = tuple(math.prod(term.shape) for term in terms.values())
        """The columns that each term has in the output."""
        self._frame_widths = [term.width for term in terms.values()]
        self._delayed = [term for term in terms.values() if term.delay is not None]
        self._stateful = [t for t in terms.values() if t.delay is not None or t.bias is not None]
        self._has_history = any(term.history_length for term in terms.values())
        self.has_memory = self._has_history or bool(self._delayed)
        self._age = torch.zeros(env.num_envs, dtype=torch.long, device=env.device)
        self._history = torch.zeros(env.num_envs, sum(self.widths), device=env.device)
        self._shifted, self._repeated = self._history_columns()
        self._settings: list[Any] = []
        self._edits = -1

    def __call__(self, values: Sequence[Tensor], advance: Advance) -> Tensor:
        """A new `(num_envs, columns)` output, with the terms' `values` as the newest frame."""
        if self._edits != edits.count:
            self._follow_configs()
        parts = list(values)
        for i, term in self._noisy_apart:
            parts[i] = term.corrupt(parts[i], self._rng)
        frame = torch.cat([part if part.ndim == 2 else part.flatten(1) for part in parts], dim=1)
        if frame.dtype != torch.float32:
            frame = frame.float()
        if self._noise is not None:
            self._rng.scope = self._label
            frame.add_(self._rng.within(self._noise))
        if self._clip is not None:
            frame.clamp_(*self._clip)
        if self._scale is not None:
            frame.mul_(self._scale)
        if self._cfg.nan_policy == "sanitize":
            frame.nan_to_num_(0, 0, 0)
        return self._remember(frame, advance) if self.has_memory else frame

    def reset(self, mask: Tensor) -> None:
        if self.has_memory:
            self._age.masked_fill_(mask, 0)
        for term in self._stateful:
            term.reset(mask, self._rng)

    def _follow_configs(self) -> None:
        """Lays out noise, clip and scale by column, again whenever a config has been changed."""
        noisy, self._edits = self._cfg.enable_corruption, edits.count
        settings = [
            (_noise_of(term.cfg) if noisy else None, term.cfg.clip, term.cfg.scale)
            for term in self.terms.values()
        ]
        if settings == self._settings:
            return
        self._settings, terms = settings, list(self.terms.values())
        noises, clips, scales = zip(*settings, strict=True)
        self._noisy_apart = [(i, terms[i]) for i, noise in enumerate(noises) if noise is _APART]
        ranges = [None if noise is _APART else noise for noise in noises]
        self._noise = self._by_column([r and [r] for r in ranges], (0.0, 0.0))
        bounds = self._by_column([clip and [tuple(clip)] for clip in clips], (-math.inf, math.inf))
        self._clip = bounds and [constant(x, self._device) for x in zip(*bounds, strict=True)]
        factors = self._by_column([[s] if isinstance(s, int | float) else s for s in scales], 1.0)
        self._scale = None if factors is None else constant(factors, self._device)

    def _by_column(self, patterns: Sequence[Any], otherwise: Any) -> tuple[Any, ...] | None:
        """Repeats each term's pattern over its columns. `None` if no term has one."""
        if not any(patterns):
            return None
        columns: list[Any] = []
        for pattern, width in zip(patterns, self._frame_widths, strict=True):
            columns += list(pattern) * (width // len(pattern)) if pattern else [otherwise] * width
        return tuple(columns)

    def _remember(self, frame: Tensor, advance: Advance) -> Tensor:
        if self._delayed:
            parts = list(frame.split(self._frame_widths, dim=1))
            for i, term in enumerate(self.terms.values()):
                if term.delay is not None:
                    self._rng.scope = term.label
                    parts[i] = term.delay(parts[i], self._age, advance, self._rng)
            frame = torch.cat(parts, dim=1)
        if self._has_history:
            frame = _keep(self._history, self._stacked(frame), advance)
        if advance is not False:
            self._age.add_(constant(1, self._device, torch.long) if advance is True else advance)
        return frame

    def _stacked(self, frame: Tensor) -> Tensor:
        """The history with `frame` pushed in. An episode's first frame fills all of it."""
        stacked = torch.cat([self._history, frame], dim=1).index_select(1, self._shifted)
        is_first = self._age.logical_not()
        if not self._sim.may_wait:
            return torch.where(
                is_first.unsqueeze(1), frame.index_select(1, self._repeated), stacked
            )
        ids = is_first.nonzero().view(-1)
        if ids.numel():
            stacked.index_copy_(0, ids, frame.index_select(0, ids).index_select(1, self._repeated))
        return stacked

    def _history_columns(self) -> tuple[Tensor, Tensor]:
        """Each output column's source: in the last output and a frame, and in a frame alone."""
        shifted: list[int] = []
        repeated: list[int] = []
        first, total = 0, sum(self.widths)
        for width, frame_width in zip(self.widths, self._frame_widths, strict=True):
            newest, start = range(first, first + frame_width), len(shifted)
            shifted += [*range(start + frame_width, start + width), *(total + i for i in newest)]
            repeated += list(newest) * (width // max(1, frame_width))
            first += frame_width
        device = self._device
        return constant(tuple(shifted), device, torch.long), constant(
            tuple(repeated), device, torch.long
        )

    @property
    def _history_by_term(self) -> dict[str, Tensor]:
        parts = zip(self.terms.items(), self._history.split(self.widths, dim=1), strict=True)
        return {
            name: part.unflatten(1, (term.history_length, *term.frame_shape))
            for (name, term), part in parts
            if term.history_length
        }

    @property
    def _bias_by_term(self) -> dict[str, Tensor]:
        return {name: term.bias for name, term in self.terms.items() if term.bias is not None}

    @property
    def _delay_by_term(self) -> dict[str, _Delay]:
        return {name: term.delay for name, term in self.terms.items() if term.delay is not None}


class _Delay:
    """The last frames of one term, and the lag with which each environment sees them."""

    _stored_state: ClassVar = {"frames": "_frames", "lag": "_lag", "phase": "_phase"}

    def __init__(self, cfg: ObservationTermCfg, frame: Tensor) -> None:
        self._cfg = cfg
        self._frames = torch.cat([frame] * (cfg.delay_max_lag + 1), dim=1)
        self._lag = torch.zeros(len(frame), dtype=torch.long, device=frame.device)
        self._phase = torch.zeros_like(self._lag)

    def __call__(self, value: Tensor, age: Tensor, advance: Advance, rng: ManagerRng) -> Tensor:
        newest = value.reshape(-1, 1, *self._frames.shape[2:])
        shifted = torch.cat([self._frames[:, 1:], newest], dim=1)
        frames = torch.where(row_mask(age == 0, shifted), newest, shifted)
        _keep(self._frames, frames, advance)
        lag = _keep(self._lag, self._next_lag(age, rng), advance)
        slot = row_mask(self._cfg.delay_max_lag - lag, frames)
        return frames.take_along_dim(slot, dim=1).flatten(1)

    def reset(self, mask: Tensor, rng: ManagerRng) -> None:
        cfg = self._cfg
        if cfg.delay_update_period and cfg.delay_per_env and cfg.delay_per_env_phase:
            phase = rng.integers(0, cfg.delay_update_period - 1)
            torch.where(mask, phase, self._phase, out=self._phase)

    def _next_lag(self, age: Tensor, rng: ManagerRng) -> Tensor:
        cfg = self._cfg
        lag = rng.integers(cfg.delay_min_lag, cfg.delay_max_lag)
        due = rng.uniform(0, 1) >= cfg.delay_hold_prob
        if not cfg.delay_per_env:
            lag, due = lag[:1], due[:1]
        if cfg.delay_update_period:
            due = due & ((age + self._phase) % cfg.delay_update_period == 0)
        return torch.where(due | (age == 0), lag, self._lag)


_APART = object()


def _noise_of(cfg: ObservationTermCfg) -> Any:
    """The range of uniform noise to add, or `_APART` for noise that the term applies itself."""
    noise = cfg.noise
    if type(noise) is UniformNoiseCfg and noise.operation == "add":
        return noise.n_min, noise.n_max
    return None if noise is None else _APART


def _keep(stored: Tensor, new: Tensor, advance: Advance) -> Tensor:
    if isinstance(advance, Tensor):
        torch.where(row_mask(advance, new), new, stored, out=stored)
    elif advance:
        stored.copy_(new)
    return new
