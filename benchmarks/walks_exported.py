"""Checks that an exported policy walks, in a plain MuJoCo loop that imports nothing of UniLab.

    python benchmarks/walks_exported.py EXPORT_FOLDER

`Controller` is also the reference for deploying a policy from its manifest.
"""

from __future__ import annotations

import argparse
import json
import math
import sys
from pathlib import Path

import mujoco
import numpy as np
import onnxruntime
from walk_criteria import COMMANDS, SECONDS, SHOVE, SHOVE_TIME, Trace, judge


class Controller:
    """Runs the policy of an export on its model, for terms without history or clipping."""

    def __init__(self, folder: Path) -> None:
        self.manifest = json.loads((folder / "manifest.json").read_text())
        self.model = mujoco.MjModel.from_xml_path(str(folder / "model.xml"))
        self.data = mujoco.MjData(self.model)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self.policy = onnxruntime.InferenceSession(folder / "policy.onnx", options)
        self.root = self.data.body(self.manifest["root_body"])
        joints = [self.model.joint(name) for name in self.manifest["joints"]]
        self.qpos = [joint.qposadr[0] for joint in joints]
        self.qvel = [joint.dofadr[0] for joint in joints]
        (self.action,) = self.manifest["actions"]
        self.ctrl = [self.model.actuator(name).id for name in self.action["actuators"]]
        self.reset()

    def reset(self) -> None:
        mujoco.mj_resetDataKeyframe(self.model, self.data, self.model.key("default").id)
        mujoco.mj_forward(self.model, self.data)
        self.last_action = np.zeros(len(self.ctrl))

    def root_velocity(self) -> tuple[np.ndarray, np.ndarray]:
        """Angular and linear, of the root's origin, in its own frame."""
        velocity = np.zeros(6)
        kind = mujoco.mjtObj.mjOBJ_XBODY
        mujoco.mj_objectVelocity(self.model, self.data, kind, self.root.id, velocity, 1)
        return velocity[:3], velocity[3:]

    def observe(self, command: np.ndarray) -> np.ndarray:
        angular, linear = self.root_velocity()
        values = {
            "base_lin_vel": linear,
            "base_ang_vel": angular,
            "projected_gravity": -self.root.xmat[6:],
            "joint_pos_rel": self.data.qpos[self.qpos] - self.manifest["default_joint_pos"],
            "joint_vel_rel": self.data.qvel[self.qvel],
            "last_action": self.last_action,
            "generated_commands": command,
        }
        parts = []
        for term in self.manifest["observations"]:
            if term["func"] == "gait_phase":
                angle = math.tau * self.data.time / term["params"]["period"]
                values["gait_phase"] = np.array([math.sin(angle), math.cos(angle)])
            parts.append(values[term["func"]] * term["scale"])
        return np.concatenate(parts).astype(np.float32)

    def step(self, command: np.ndarray) -> np.ndarray:
        """One control step. Returns the actuators' forces in its last substep."""
        feed = {self.policy.get_inputs()[0].name: self.observe(command)[None]}
        self.last_action = self.policy.run(None, feed)[0][0]
        self.data.ctrl[self.ctrl] = self.last_action * self.action["scale"] + self.action["offset"]
        mujoco.mj_step(self.model, self.data, self.manifest["decimation"])
        forces = self.data.actuator_force.copy()
        mujoco.mj_forward(self.model, self.data)
        return forces


def run_command(robot: Controller, command: np.ndarray) -> Trace:
    model, data = robot.model, robot.data
    spheres = model.geom_type == mujoco.mjtGeom.mjGEOM_SPHERE.value
    feet = np.flatnonzero(spheres & (model.geom_contype > 0))
    step_dt = robot.manifest["physics_dt"] * robot.manifest["decimation"]
    robot.reset()
    rows = []
    for step in range(round(SECONDS / step_dt)):
        if step == round(SHOVE_TIME / step_dt):
            data.qvel[:3] += SHOVE * robot.root.xmat[1::3]
            mujoco.mj_forward(model, data)
        robot.step(command)
        angular, linear = robot.root_velocity()
        clearance = data.geom_xpos[feet, 2] - model.geom_size[feet, 0]
        rows.append(([*linear[:2], angular[2]], robot.root.xmat[8], robot.root.xpos[2], clearance))
    return Trace(*map(np.array, zip(*rows, strict=True)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    controller = Controller(parser.parse_args().folder)
    sys.exit(not judge([run_command(controller, command) for command in COMMANDS]))
