"""Flat walking in this repository's UniLab, with its default settings."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from measure import BATCHES, DEVICE, EPOCHS, OUR_OVERRIDES, STEPS_PER_ENV, Stopwatch, Subject

import unilab
from unilab.runs.devices import resolve_placement
from unilab.training.algorithms.ppo import PpoTrainer
from unilab.training.trainer import torch_threads


def build(robot: str, rows: int, settings: dict[str, Any]) -> Subject:
    def trainer(widths: Sequence[int]) -> PpoTrainer:
        overrides = [f"env.scene.num_envs={rows}", f"sim.device={DEVICE}", *OUR_OVERRIDES]
        cfg = unilab.load_run({"quadruped": "go2", "G1": "g1"}[robot] + "_joystick", overrides)
        algo = cfg.algo
        algo.actor_hidden_dims = algo.critic_hidden_dims = tuple(widths)
        algo.num_steps_per_env, algo.num_learning_epochs = STEPS_PER_ENV, EPOCHS
        algo.num_mini_batches = BATCHES
        return PpoTrainer(cfg, resolve_placement(cfg.training, cfg.env.sim))

    def learner(widths: Sequence[int]) -> Callable[[], Any]:
        return trainer(widths).iterate

    env = trainer([8]).collector.env
    backend = env.sim.backend
    if not OUR_OVERRIDES:
        backend._batch = Stopwatch(
            backend._batch, "step", "rollout", "forward", "reset", "set_const"
        )

    def step(action: Any) -> None:
        with torch_threads(1):  # As the trainer does.
            env.step(action)

    return Subject(step, env.action_manager.action.shape[1], learner, backend.scene.model.opt)
