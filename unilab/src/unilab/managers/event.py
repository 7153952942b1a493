"""The event manager: terms that write to the simulation at set times."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal, TypeVar

import torch
from torch import Tensor

from unilab.config import Steps, TimeRange
from unilab.config.base import edits
from unilab.errors import ConfigError
from unilab.managers.base import Log, ManagerBase, ManagerTermBaseCfg
from unilab.rows import rows_for
from unisim import Rows, When
from unisim.math import constant

if TYPE_CHECKING:
    from unilab.envs import ManagerBasedRlEnv

F = TypeVar("F", bound=Callable[..., Any])
EventMode = Literal["startup", "reset", "interval", "step"]

_WHEN: dict[str, When] = {"startup": "init", "reset": "reset"}
_DUE = 1e-6
_NEVER = -(2**62)


def requires_model_fields(*fields: str) -> Callable[[F], F]:
    """Declares the model fields that an event writes, so that a backend can refuse at the start.

    Constants that derive from those fields are recomputed automatically when the write is
    committed.
    """

    def declare(func: F) -> F:
        func.model_fields = fields  # type: ignore[attr-defined]
        return func

    return declare


@dataclass(kw_only=True)
class EventTermCfg(ManagerTermBaseCfg):
    """An event term, called as `func(env, env_ids, **params)`. `None` means all environments."""

    leading_args = 2

    mode: EventMode
    """When the term runs: once at the start, at each reset, on a timer, or in every step."""
    interval_range_s: TimeRange | None = None
    """For the mode `interval`, the range of the time between calls, in seconds."""
    is_global_time: bool = False
    """For the mode `interval`, use one timer for all environments, which resets do not restart."""
    min_step_count_between_reset: Steps = 0
    """For the mode `reset`, the fewest control steps between two calls for one environment."""

    def validate(self) -> None:
        if self.mode == "interval" and self.interval_range_s is None:
            raise ConfigError("An interval event needs interval_range_s.")


class EventManager(ManagerBase[EventTermCfg]):
    """Runs the event terms."""

    kind = "Event"
    _columns = ("mode", "interval_range_s")
    _stored_state: ClassVar = {"timers": "_timers", "last_reset_step": "_last_run"}

    def __init__(self, cfg: Mapping[str, EventTermCfg | None], env: ManagerBasedRlEnv) -> None:
        self._timers: dict[str, Tensor] = {}
        self._last_run: dict[str, Tensor] = {}
        self._by_mode: dict[str, list[tuple[str, EventTermCfg]]] = {}
        self._edits = -1
        super().__init__(cfg, env)

    def apply(self, mode: EventMode, env_ids: Rows = None) -> None:
        """Runs the terms of one mode. Only the mode `reset` takes `env_ids`."""
        if mode == "reset" and (fused := self._env.fusion.handwritten.get("reset")):
            fused(self._env, self._env.mask(env_ids))
            return
        if self._edits != edits.count:
            self._edits, self._by_mode = edits.count, {}
            for name, cfg in self._cfgs.items():
                self._by_mode.setdefault(cfg.mode, []).append((name, cfg))
        for name, cfg in self._by_mode.get(mode, ()):
            if mode == "reset":
                self._run_reset(name, cfg, self._env.mask(env_ids))
            elif mode == "interval":
                self._run_interval(name, cfg)
            else:
                self._call(name, cfg, None)

    def _build(self, name: str, cfg: EventTermCfg) -> None:
        super()._build(name, cfg)
        fields = getattr(cfg.func, "model_fields", ())
        self._env.sim.backend.declare_model_fields(fields, _WHEN.get(cfg.mode, "interval"))
        if cfg.mode == "interval":
            self._timers[name] = self._sample_interval(name, cfg, "start")
        elif cfg.mode == "reset":
            self._last_run[name] = torch.full((self.num_envs,), _NEVER, device=self.device)

    def _sample_interval(self, name: str, cfg: EventTermCfg, why: str) -> Tensor:
        assert cfg.interval_range_s is not None
        self._env.rng.scope = f"{self._labels[name]} timer {why}"
        sample = self._env.rng.uniform(*cfg.interval_range_s)
        # A global timer is on the host, where reading it costs nothing.
        return sample[:1].cpu() if cfg.is_global_time else sample

    def _run_on(self, name: str, cfg: EventTermCfg, mask: Tensor) -> None:
        if (rows := rows_for(cfg.func, mask)) is not None:
            self._call(name, cfg, rows)

    def _run_reset(self, name: str, cfg: EventTermCfg, mask: Tensor) -> None:
        if cfg.min_step_count_between_reset:
            now, last = self._env.common_step_counter, self._last_run[name]
            mask = mask & (now - last >= cfg.min_step_count_between_reset)
            last.masked_fill_(mask, now)
        self._run_on(name, cfg, mask)

    def _run_interval(self, name: str, cfg: EventTermCfg) -> None:
        timer = self._timers[name]
        timer.sub_(constant(self._env.step_dt, timer.device))
        due = timer < constant(_DUE, timer.device)
        if not (due.any() if cfg.is_global_time else self._env.sim.may_have(due)):
            return
        torch.where(due, self._sample_interval(name, cfg, "due"), timer, out=timer)
        if cfg.is_global_time:
            self._call(name, cfg, None)
        else:
            self._run_on(name, cfg, due)

    def _end_episode(self, mask: Tensor) -> Log:
        for name, timer in self._timers.items():
            cfg = self._cfgs[name]
            if not cfg.is_global_time:
                torch.where(mask, self._sample_interval(name, cfg, "reset"), timer, out=timer)
        return {}
