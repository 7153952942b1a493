"""Flat walking in mjlab."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import mjlab.tasks  # noqa: F401  Registers the tasks.
from measure import BATCHES, DEVICE, EPOCHS, STEPS_PER_ENV, Stopwatch, Subject
from mjlab.envs import ManagerBasedRlEnv
from mjlab.rl import MjlabOnPolicyRunner, RslRlVecEnvWrapper
from mjlab.tasks.registry import load_env_cfg, load_rl_cfg


def build(robot: str, rows: int, settings: dict[str, Any]) -> Subject:
    task = "Mjlab-Velocity-Flat-Unitree-" + {"quadruped": "Go1", "G1": "G1"}[robot]
    cfg = load_env_cfg(task)
    cfg.scene.num_envs, cfg.decimation = rows, settings["decimation"]
    vars(cfg.sim.mujoco).update({k: v for k, v in settings.items() if k != "decimation"})
    env = ManagerBasedRlEnv(cfg, device=DEVICE)
    wrapped = RslRlVecEnvWrapper(env)
    for name in ("step", "forward", "reset", "sense"):
        setattr(env.sim, name, Stopwatch.timed(getattr(env.sim, name)))

    def learner(widths: Sequence[int]) -> Callable[[], Any]:
        agent = dataclasses.asdict(load_rl_cfg(task)) | {"num_steps_per_env": STEPS_PER_ENV}
        agent["actor"]["hidden_dims"] = agent["critic"]["hidden_dims"] = widths
        agent["algorithm"].update(num_learning_epochs=EPOCHS, num_mini_batches=BATCHES)
        runner = MjlabOnPolicyRunner(wrapped, agent, None, DEVICE)
        return lambda: runner.learn(1)

    return Subject(env.step, wrapped.num_actions, learner, env.sim.mj_model.opt)
