"""Tries a task for a few seconds with no policy, to find faults before a long run does."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from unilab.config import structure
from unilab.envs import ManagerBasedRlEnv, ManagerBasedRlEnvCfg, make_manager_based_rl_env
from unilab.evaluation.check.rest import fault_at_rest
from unilab.evaluation.check.warning import CheckWarning, expected_warnings
from unilab.evaluation.check.watch import Watch, watch_terms
from unilab.training.trainer import torch_threads

_STEPS, _MOST_STEPS = 100, 300
_STEPS_PER_ACTION = 5


@dataclass
class Findings:
    watches: list[Watch]
    """Each term, and then the physics."""
    warnings: list[CheckWarning]
    """All that were found, expected or not."""
    expected: dict[str, str]
    """The task's reason for each warning that it expects, by name."""
    steps: int


def check(cfg: ManagerBasedRlEnvCfg) -> Findings:
    """Holds the action at zero with no pushes, then samples actions at random."""
    cfg = structure(ManagerBasedRlEnvCfg, cfg, "env")
    cfg.fusion.mode, cfg.auto_reset, cfg.recorders = "plain", True, {}
    expected = expected_warnings(cfg)
    with make_manager_based_rl_env(cfg) as env, torch_threads(1):
        watches = watch_terms(env)
        rewards = [watch for watch in watches if watch.kind == "reward" and watch.weight]
        pushes = [watch for watch in watches if watch.mode in ("interval", "step")]
        for watch in pushes:
            watch.muted = True
        zero = torch.zeros_like(env.action_manager.action)
        env.reset()
        env.step(zero)
        warnings = [*_ends_at_once(env)]
        env.reset()
        if fault := fault_at_rest(env):
            warnings.append(fault)
        for watch in pushes:
            watch.muted = False
        env.reset()
        for step, action in enumerate(_random_actions(env), 1):
            env.step(action)
            seen = all(w.seconds for w in pushes) and not any(w.is_constant for w in rewards)
            if seen and step >= _STEPS:
                break
        env.sim.backend.check_health()
        steps = env.common_step_counter
        warnings += _constant_rewards(rewards, steps * env.num_envs)
        if count := int(env.divergence.counts.sum()):
            text = (
                f"{count} episodes diverged. {env.divergence.describe_causes()} gave a value that"
                " is huge or not finite."
            )
            warnings.append(CheckWarning("diverged", text))
        return Findings(watches, warnings, expected, steps)


def _random_actions(env: ManagerBasedRlEnv) -> Iterator[Tensor]:
    """From gentle in the first environment to wild in the last, and held so that limbs move."""
    generator = torch.Generator().manual_seed(env.rng.seed)
    shape = env.action_manager.action.shape
    scale = torch.logspace(math.log10(4), math.log10(0.25), env.num_envs).flip(0).unsqueeze(1)
    for _ in range(_MOST_STEPS // _STEPS_PER_ACTION):
        action = (scale * torch.randn(shape, generator=generator)).to(env.device)
        yield from [action] * _STEPS_PER_ACTION


def _ends_at_once(env: ManagerBasedRlEnv) -> Iterator[CheckWarning]:
    terminations = env.termination_manager
    for name in terminations.active_terms:
        count = int(terminations.get_term(name).sum())
        # An episode that starts on a clip's last frame times out at once, and that is no fault.
        if count > env.num_envs / 10 * terminations.get_term_cfg(name).time_out:
            yield CheckWarning(
                f"ends_at_once_{name}",
                f"{count} of {env.num_envs} episodes end on their first step, by the termination"
                f" '{name}'. Check its limit against the initial state and the reset events.",
            )


def _constant_rewards(rewards: list[Watch], samples: int) -> Iterator[CheckWarning]:
    if not rewards:
        yield CheckWarning(
            "no_reward", "The task has no reward with a weight, so there is nothing to learn."
        )
    for watch in rewards:
        if watch.is_constant:
            sparse = " That is expected only if it is sparse." if watch.high == 0 else ""
            yield CheckWarning(
                f"constant_reward_{watch.name}",
                f"The reward '{watch.name}' is constant: {watch.high:g} in all {samples:,} samples,"
                f" at rest and under random actions. Check its parameters.{sparse}",
            )
