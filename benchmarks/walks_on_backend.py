"""Checks that a run's policy walks on a backend, with the nominal model and no noise or delay.

python benchmarks/walks_on_backend.py RUN_FOLDER backend=genesis sim.device=cpu
"""

from __future__ import annotations

import argparse
import sys

import numpy as np
import torch
from walk_criteria import COMMANDS, SECONDS, SHOVE, SHOVE_TIME, Trace, judge

import unilab
from unisim.math import quat_apply


def commands_of(policy: unilab.TrainedRun) -> np.ndarray:
    """The usual commands, within the ranges that the policy was trained on."""
    ranges = policy.cfg.env.commands["twist"].ranges
    return COMMANDS.clip(*zip(ranges.lin_vel_x, ranges.lin_vel_y, ranges.ang_vel_z, strict=True))


def run_commands(policy: unilab.TrainedRun) -> list[Trace]:
    """One environment for each command."""
    task = policy.cfg.env
    # Joints that the policy does not drive must still be held.
    holds = unilab.mdp.hold_default_pose
    task.events = {name: e for name, e in task.events.items() if e and e.func is holds}
    task.terminations = {}
    for actuator in task.scene.entities["robot"].articulation.actuators:
        actuator.delay_min_lag = actuator.delay_max_lag = 0
    task.commands["twist"].resampling_time_range = (2 * SECONDS, 2 * SECONDS)
    for group in task.observations.values():
        group.enable_corruption = False
    with policy.make_env(len(COMMANDS)) as env:
        robot, rows = env.scene.primary_entity, []
        feet, _ = robot.find_geoms(".*foot.*")
        sizes = env.sim.backend.get_model_constant("geom_size")[:, list(robot.info.geoms)]
        env.reset()
        env.command_manager.get_command("twist").copy_(torch.from_numpy(commands_of(policy)))
        obs = env.observation_manager.compute(update_history=True)
        for step in range(round(SECONDS / env.step_dt)):
            data = robot.data
            if step == round(SHOVE_TIME / env.step_dt):
                velocity = data.root_link_vel_w
                left = velocity.new_tensor([0, SHOVE, 0])
                velocity[:, :3] += quat_apply(data.root_link_quat_w, left)
                robot.write_root_link_velocity_to_sim(velocity)
            obs, _, diverged, _, _ = env.step(policy(obs))
            velocity = torch.cat(
                [data.root_link_lin_vel_b[:, :2], data.root_link_ang_vel_b[:, 2:]], 1
            )
            upright = -data.projected_gravity_b[:, 2] * ~diverged
            clearance = data.geom_pos_w[:, feet, 2] - sizes[:, feet, 0]
            rows.append((velocity, upright, data.root_link_pos_w[:, 2], clearance))
        env.sim.backend.check_health()
    series = [torch.stack(part, dim=1).cpu().numpy() for part in zip(*rows, strict=True)]
    return [Trace(*one) for one in zip(*series, strict=True)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("run_dir")
    parser.add_argument("overrides", nargs="*")
    args = parser.parse_args()
    torch.set_num_threads(1)
    run = unilab.TrainedRun(args.run_dir, args.overrides)
    sys.exit(not judge(run_commands(run), commands_of(run)))
