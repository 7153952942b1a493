"""Checks that a run has reached its task's goal, with the mean action on 100 seeded episodes.

    python benchmarks/task_goals.py RUN_FOLDER

Noise, pushes and randomization are as in training.
"""

from __future__ import annotations

import argparse
import sys
from collections.abc import Callable

import torch
from common import curve, first_episodes, hold_command, verdict

import unilab

EPISODES = 100
Env = unilab.ManagerBasedRlEnv


def follows_speed(env: Env, run: unilab.TrainedRun) -> tuple[str, float, float]:
    hold_command(env, 0.5)
    error = failed = torch.zeros(EPISODES)
    for running, failed in first_episodes(env, run):  # noqa: B007
        latest = env.command_manager.get_term("twist").metrics["error_vel_xy"]
        error = torch.where(running, latest, error)
    print(f"Mean speed error: {error.mean():.3f} m/s. Falls: {int(failed.sum())}.")
    return "Follows 0.5 m/s within 0.2 for 20 s", ((error < 0.2) & ~failed).float().mean(), 0.9


def holds_cube(env: Env, run: unilab.TrainedRun) -> tuple[str, float, float]:
    held, longest = torch.zeros(2, EPISODES)
    for running, _ in first_episodes(env, run):
        cube = env.scene["cube"].data
        up = cube.root_link_pos_w[:, 2] - cube.default_root_state[:, 2] >= 0.1
        held = (held + env.step_dt) * (up & running)
        longest = longest.maximum(held)
    return "Holds the cube 10 cm up for 1 s", (longest >= 1).float().mean(), 0.8


def finishes_clip(env: Env, run: unilab.TrainedRun) -> tuple[str, float, float]:
    motion, errors = env.command_manager.get_term("motion"), []
    for running, failed in first_episodes(env, run):  # noqa: B007
        errors.append((motion.body_pos_relative_w - motion.robot_body_pos_w).norm(dim=2)[running])
    feet = [i for i, name in enumerate(motion.cfg.body_names) if "ankle" in name]
    left, right = motion.motion.body_pos_w[:, feet, 2].unbind(1)
    higher = (left - right)[(left - right).abs() > 0.02].sign()
    print(f"Footsteps in the clip: {int((higher[1:] != higher[:-1]).sum())}.", end=" ")
    print(f"Mean error of a body: {torch.cat(errors).mean() * 100:.1f} cm.")
    return "Tracks the clip from its start to its end", (~failed).float().mean(), 0.8


GOALS: dict[str, Callable[[Env, unilab.TrainedRun], tuple[str, float, float]]] = {
    "g1_walk_flat": follows_speed,
    "arm_lift_cube": holds_cube,
    "g1_motion_tracking": finishes_clip,
    "g1_dance": finishes_clip,
}
LEVELS = {"go1_walk_rough": 3.0, "g1_walk_rough": 0.5}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("run_dir")
    folder = parser.parse_args().run_dir
    torch.set_num_threads(1)
    trained = unilab.TrainedRun(folder)
    if trained.cfg.task in LEVELS:
        _, levels = curve(folder, "Curriculum/terrain_level/mean")
        goal = (f"Mean terrain level, from {levels[0]:g}", levels[-1], LEVELS[trained.cfg.task])
    else:
        if "motion" in trained.cfg.env.commands:
            trained.cfg.env.commands["motion"].sampling_mode = "start"
            del trained.cfg.env.terminations["time_out"]
        with trained.make_env(EPISODES) as made:
            goal = GOALS[trained.cfg.task](made, trained)
    name, value, target = goal
    print(f"{name}: {value:.2f}, {verdict(value >= target, str(target))}")
    sys.exit(bool(value < target))
