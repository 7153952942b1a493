"""Plays a crosscheck's episodes on one engine."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from unilab.config import structure
from unilab.envs import ManagerBasedRlEnv, ManagerBasedRlEnvCfg
from unilab.evaluation.crosscheck.conditions import Conditions, Layout
from unilab.evaluation.crosscheck.energy import WorkMeter, why_unmeasured
from unilab.evaluation.evaluate import Episodes
from unilab.evaluation.evidence import terrain_levels
from unilab.managers import EventTermCfg
from unilab.training.trained import TrainedRun
from unilab.training.trainer import torch_threads

_MOST_SAMPLES = 500
Progress = Callable[[float], Any]
"""Takes the share of the work that is done."""


@dataclass(frozen=True, kw_only=True)
class Trial:
    """All that is the same on every engine."""

    run: TrainedRun
    layout: Layout
    seed: int
    seconds: float
    device: str

    def python_of(self, backend: str) -> str | None:
        """The run's `sim.python` is for its own engine. The others find theirs."""
        sim = self.run.cfg.env.sim
        return sim.python if backend == sim.backend else None


@dataclass(kw_only=True)
class Outcome:
    """What one engine gave, on the CPU."""

    returns: Tensor
    """For every environment of the layout, as are the next four."""
    seconds: Tensor
    fell: Tensor
    diverged: Tensor
    errors: dict[str, Tensor]
    watts: Tensor | None
    rewards: dict[str, Tensor]
    """Each term's part of the return."""
    times: Tensor
    """Of the samples in the next three, which cover the plain episodes. The first is zero."""
    earned: Tensor
    """`(samples, episodes)`: the return so far."""
    qpos: Tensor
    """`(samples, episodes, nq)`. NaN once an episode has ended, as is `qvel`."""
    qvel: Tensor
    joints: dict[str, tuple[int, str]]
    """Each hinge's and slide's column in `qpos`, and its unit."""
    skipped: dict[str, str]
    """Why a sweep, or `energy`, is absent."""
    payload_body: str
    robot_mass: float
    terrain_levels: dict[str, Any] | None


class Probe:
    """The first event of each step, which sees the state before any push or reset."""

    def __init__(self, cfg: EventTermCfg, env: ManagerBasedRlEnv) -> None:
        self.conditions = Conditions(env, Layout(cfg.params["episodes"]))
        self.no_energy = why_unmeasured(env.sim.backend)
        self.meter = None if self.no_energy else WorkMeter(env.sim.backend)
        self.joules = torch.zeros(env.num_envs, device=env.device)

    def __call__(self, env: ManagerBasedRlEnv, env_ids: None, episodes: int) -> None:
        if self.meter is not None:
            self.joules = self.meter.measure().masked_fill(env.extras["diverged"], 0)


def play(trial: Trial, backend: str, progress: Progress = float) -> Outcome:
    with _make_env(trial, backend) as env, torch_threads(1):
        probe: Any = env.event_manager.get_term_cfg("/crosscheck").func
        played, plain = Episodes(env), slice(trial.layout.episodes)
        probe.conditions.apply()
        levels = terrain_levels(env, trial.layout.episodes)
        steps = math.ceil(round(trial.seconds / env.step_dt, 6))
        stride, info = math.ceil(steps / _MOST_SAMPLES), env.sim.backend.info
        joules, rewards = torch.zeros_like(played.returns), env.reward_manager.step_rewards * 0
        samples = []

        def begin_step(step: int) -> None:
            if step % stride == 0:
                views = (env.sim.backend.get_view(field) for field in ("qpos", "qvel"))
                state = (view.where(played.running[:, None], math.nan) for view in views)
                samples.append([x[plain].clone() for x in (played.returns, *state)])
            if probe.meter is not None:
                probe.meter.begin()
            progress(step / steps)

        begin_step(0)
        for step, counted in enumerate(played.play(trial.run, steps), 1):
            joules += probe.joules * counted
            rewards += env.reward_manager.step_rewards * counted
            begin_step(step)
        earned, qpos, qvel = (torch.stack(series).cpu() for series in zip(*samples, strict=True))
        seconds, no_energy = played.steps * env.step_dt, probe.no_energy
        units = {"hinge": "rad", "slide": "m"}
        return Outcome(
            returns=played.returns.cpu(),
            seconds=seconds.cpu(),
            fell=played.fell.cpu(),
            diverged=played.diverged.cpu(),
            errors={name: error.cpu() for name, error in played.errors.items()},
            watts=None if no_energy else (joules / seconds).cpu(),
            rewards=dict(zip(env.reward_manager.active_terms, rewards.cpu(), strict=True)),
            times=torch.arange(len(samples), dtype=torch.float64) * stride * env.step_dt,
            earned=earned,
            qpos=qpos,
            qvel=qvel,
            joints={j.name: (j.qpos_adr, units[j.kind]) for j in info.joints if j.kind in units},
            skipped=probe.conditions.skipped | ({"energy": no_energy} if no_energy else {}),
            payload_body=probe.conditions.payload_body,
            robot_mass=probe.conditions.robot_mass,
            terrain_levels=levels,
        )


def _make_env(trial: Trial, backend: str) -> ManagerBasedRlEnv:
    run, episode_of_env = copy.copy(trial.run), trial.layout.episode_of_env
    run.cfg = copy.copy(run.cfg)
    cfg = run.cfg.env = structure(ManagerBasedRlEnvCfg, run.cfg.env, "env")
    cfg.sim.backend, cfg.sim.device, cfg.sim.python = (
        backend,
        trial.device,
        trial.python_of(backend),
    )
    cfg.fusion.mode, cfg.auto_reset, cfg.recorders = "plain", True, {}
    probe = EventTermCfg(func=Probe, mode="step", params={"episodes": trial.layout.episodes})
    cfg.events = {"/crosscheck": probe, **cfg.events}
    for entity in cfg.scene.entities.values():
        if entity.variants:
            dealt = entity.variant_assignment or range(len(entity.variants) + 1)
            entity.variant_assignment = tuple(dealt[i % len(dealt)] for i in episode_of_env)
    return run.make_env(len(episode_of_env), trial.seed)
