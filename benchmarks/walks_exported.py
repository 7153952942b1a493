"""Checks that an exported policy walks, in a plain MuJoCo loop that imports nothing of UniLab.

python benchmarks/walks_exported.py EXPORT_FOLDER
"""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

import mujoco
import numpy as np
from exported_policy import Policy, Robot
from walk_criteria import COMMANDS, SECONDS, SHOVE, SHOVE_TIME, Trace, judge


def run_command(model: mujoco.MjModel, policy: Policy, command: np.ndarray) -> Trace:
    robot = Robot(model, policy)
    data, spheres = robot.data, model.geom_type == mujoco.mjtGeom.mjGEOM_SPHERE.value
    lowest = data.geom_xpos[:, 2] - model.geom_size[:, 0]
    feet = np.flatnonzero(spheres & (model.geom_contype > 0) & (lowest < robot.root.xpos[2] / 4))
    policy.reset()
    rows = []
    for step in range(round(SECONDS / policy.step_dt)):
        if step == round(SHOVE_TIME / policy.step_dt):
            data.qvel[:3] += SHOVE * robot.root.xmat[1::3]
        sensed = robot.sense() | {"base_lin_vel": robot.linear_velocity()}
        data.ctrl[robot.ctrl] = policy(sensed, command)
        mujoco.mj_step(model, data, policy.manifest["decimation"])
        mujoco.mj_kinematics(model, data)
        clearance = data.geom_xpos[feet, 2] - model.geom_size[feet, 0]
        rows.append((robot.velocity(), robot.root.xmat[8], robot.root.xpos[2], clearance))
    return Trace(*map(np.array, zip(*rows, strict=True)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    model, policy = mujoco.MjModel.from_xml_path(str(folder / "model.xml")), Policy(folder)
    sys.exit(not judge([run_command(model, policy, command) for command in COMMANDS]))
