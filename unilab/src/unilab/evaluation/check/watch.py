"""Stands between the managers and their terms, to time each call and see its result."""

from __future__ import annotations

import math
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from unilab.envs import ManagerBasedRlEnv
from unilab.rows import accepts_mask, takes_mask


@dataclass
class Watch:
    """What one term gave, before any weight, noise or scale."""

    kind: str
    name: str
    weight: float | None = None
    mode: str | None = None
    muted: bool = False
    """The term is not called."""
    shape: tuple[int, ...] | None = None
    """For one environment. `None` if it gave no tensor."""
    low: float = math.inf
    high: float = -math.inf
    finite: bool = True
    seconds: list[float] = field(default_factory=list)

    @property
    def cost(self) -> float | None:
        """The seconds of a typical call."""
        return statistics.median(self.seconds) if self.seconds else None

    @property
    def is_constant(self) -> bool:
        """To within what float32 can tell apart, or so near zero that no weight would help."""
        return self.finite and self.high - self.low <= max(1e-6 * abs(self.high), 1e-12)

    def see(self, value: Tensor) -> None:
        self.shape, value = tuple(value.shape[1:]), value.float()
        sound = value[value.isfinite()]
        self.finite &= sound.numel() == value.numel()
        if sound.numel():
            self.low = min(self.low, sound.min().item())
            self.high = max(self.high, sound.max().item())


def watch_terms(env: ManagerBasedRlEnv) -> list[Watch]:
    """From now on, every call of a term adds to its watch."""
    watches: list[Watch] = []

    def wrap(owner: Any, method: str, watch: Watch, shown: Callable[[], Any] | None = None) -> None:
        setattr(owner, method, _watched(getattr(owner, method), watch, env.device, shown))
        watches.append(watch)

    for group, names in env.observation_manager.active_terms.items():
        for name in names:
            cfg = env.observation_manager.get_term_cfg(group, name)
            wrap(cfg, "func", Watch("observation", f"{group}/{name}"))
    for name in env.action_manager.active_terms:
        term: Any = env.action_manager.get_term(name)
        wrap(term, "process_actions", Watch("action", name), _reader(term, "raw_action"))
    for name in env.command_manager.active_terms:
        term = env.command_manager.get_term(name)
        wrap(term, "compute", Watch("command", name), _reader(term, "command"))
    for manager in (
        env.reward_manager,
        env.termination_manager,
        env.event_manager,
        env.curriculum_manager,
        env.metrics_manager,
    ):
        for name in manager.active_terms:
            term = manager.get_term_cfg(name)
            weight, mode = getattr(term, "weight", None), getattr(term, "mode", None)
            wrap(term, "func", Watch(manager.kind.lower(), name, weight, mode))
    wrap(env.sim, "step", Watch("physics", env.sim.backend.name))
    return watches


def _reader(owner: Any, name: str) -> Callable[[], Any]:
    return lambda: getattr(owner, name)


def _watched(
    func: Callable[..., Any], watch: Watch, device: torch.device, shown: Callable[[], Any] | None
) -> Callable[..., Any]:
    def clock() -> float:
        if device.type == "cuda":
            torch.cuda.synchronize(device)
        return time.perf_counter()

    def call(*args: Any, **kwargs: Any) -> Any:
        if watch.muted:
            return None
        start = clock()
        result = func(*args, **kwargs)
        watch.seconds.append(clock() - start)
        value = result if shown is None else shown()
        if isinstance(value, Tensor):
            watch.see(value)
        return result

    return accepts_mask(call) if takes_mask(func) else call
