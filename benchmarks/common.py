"""What the benchmarks share."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch

import unilab

FINE_TUNING = ["env.rewards.steps=null", "env.curriculum.steps=null"]
"""A joystick policy that already walks needs no stepping pattern."""


def start(rows: int, *overrides: str, task: str = "go1_walk_flat") -> unilab.ManagerBasedRlEnv:
    """A task as the trainer runs it: with final observations, and episodes of every age."""
    torch.set_num_threads(1)  # Torch's idle threads would spin on the engine's cores.
    cfg = unilab.load_task(task, [f"env.scene.num_envs={rows}", *overrides])
    cfg.final_observation_groups = tuple(cfg.observations)
    env = unilab.make_manager_based_rl_env(cfg)
    env.reset()
    env.episode_length_buf = env.rng.integers(0, env.max_episode_length - 1)
    return env


def train_to(folder: Path, task: str, overrides: list[str], iterations: int | None = None) -> Path:
    """Trains a run up to `iterations`, or to the task's own number, from wherever it has got to."""
    length = [] if iterations is None else [f"training.max_iterations={iterations}"]
    cfg = unilab.load_run(task, [f"training.run_dir={folder}", *overrides, *length])
    saved = [int(path.stem.split("_")[1]) for path in folder.glob("checkpoints/iteration_*")]
    if max(saved, default=0) < cfg.training.max_iterations:
        result = unilab.resume(folder, length) if saved else unilab.train(cfg)
        if result.stopped_by:
            raise SystemExit(f"Stopped in '{folder}'. The same command goes on from there.")
    return folder


def random_action(env: unilab.ManagerBasedRlEnv) -> torch.Tensor:
    """Wild enough that robots keep falling, so that every step has resets."""
    return torch.randn_like(env.action_manager.action)


def hold_command(env: unilab.ManagerBasedRlEnv, forward: float) -> None:
    """From the next reset on, every environment is told to walk straight ahead."""
    twist = env.command_manager.get_term_cfg("twist")
    twist.rel_standing_envs = twist.rel_heading_envs = 0
    twist.ranges.lin_vel_x = (forward, forward)
    twist.ranges.lin_vel_y = twist.ranges.ang_vel_z = (0, 0)


def first_episodes(
    env: unilab.ManagerBasedRlEnv, run: unilab.TrainedRun
) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
    """After each step: the environments in their first episode, and those that failed in it."""
    obs, _ = env.reset()
    running = torch.ones(env.num_envs, dtype=torch.bool)
    failed = ~running
    while running.any():
        obs, _, terminated, time_outs, _ = env.step(run(obs))
        failed |= terminated & running
        running &= ~(terminated | time_outs)
        yield running, failed


def milliseconds(device: torch.device, work: Callable[..., Any], *args: Any) -> float:
    def now() -> float:
        if device.type == "cuda":
            torch.cuda.synchronize(device)
        return time.perf_counter() * 1e3

    before = now()
    work(*args)
    return now() - before


def verdict(holds: bool, target: str) -> str:
    return f"{'meets' if holds else 'MISSES'} {target}"


def curve(run_dir: str, tag: str) -> tuple[list[int], list[float]]:
    """The iterations and values of one of a run's TensorBoard curves."""
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    events = EventAccumulator(run_dir, size_guidance={"scalars": 0}).Reload().Scalars(tag)
    return [event.step for event in events], [event.value for event in events]
