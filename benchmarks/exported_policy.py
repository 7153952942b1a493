"""Runs an exported policy on its model in plain MuJoCo. It imports nothing of UniLab.

It builds the policy's input by itself, so that a benchmark does not share a fault with
`unilab_robot.Policy`, which is what a controller should use.
"""

from __future__ import annotations

import json
import math
from pathlib import Path
from typing import Any

import mujoco
import numpy as np
import onnxruntime


def clip(values: np.ndarray, bounds: list[Any] | None) -> np.ndarray:
    """`bounds` is one pair, or a pair for each value. `None` is no bound."""
    low, high = np.array(bounds or [None, None], dtype=float).T
    return np.fmin(np.fmax(values, low), high)


class Policy:
    """From sensor readings and a command to joint targets, by the manifest alone."""

    def __init__(self, folder: Path) -> None:
        self.manifest = json.loads((folder / "manifest.json").read_text())
        if self.manifest["format_version"] > 2:
            raise SystemExit("The export has a newer format than this script reads.")
        self.step_dt = self.manifest["physics_dt"] * self.manifest["decimation"]
        (self.action,) = self.manifest["actions"]
        if self.action["type"] != "joint_position" or "offset_motion" in self.action:
            raise SystemExit(f"The action '{self.action['name']}' is not a plain joint position.")
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._network = onnxruntime.InferenceSession(folder / "policy.onnx", options)
        self.reset()

    def reset(self) -> None:
        self._steps, self._last_action = 0, np.zeros(len(self.action["joints"]))
        self._frames: dict[int, list[np.ndarray]] = {}
        self._delayed: dict[int, list[np.ndarray]] = {}

    def __call__(self, sensed: dict[str, np.ndarray], command: np.ndarray) -> np.ndarray:
        """One control step. `sensed` has a reading for each `func` that reads the robot."""
        known = {**sensed, "last_action": self._last_action, "generated_commands": command}
        inputs = []
        for i, term in enumerate(self.manifest["observations"]):
            if term["func"] == "gait_phase":
                known["gait_phase"] = self._clock(term["params"], command)
            if term["func"] not in known:
                raise SystemExit(f"The policy reads '{term['func']}', which is not sensed here.")
            frame = self._select(known[term["func"]], term)
            frame = clip(frame, term["clip"]) * term["scale"]
            # Training's least delay is always there. The caller may add to it.
            late = self._delayed.get(i, [frame] * term.get("delay_min_lag", 0))
            frame, *self._delayed[i] = *late, frame
            older = self._frames.get(i, [frame] * term["history_length"])
            self._frames[i] = [*older[1:], frame]
            inputs += self._frames[i]
        feed = {"obs": np.concatenate(inputs, dtype=np.float32)[None]}
        self._last_action = self._network.run(None, feed)[0][0]
        self._steps += 1
        targets = self._last_action * self.action["scale"] + self.action["offset"]
        return clip(targets, self.action["clip"])

    def _select(self, reading: np.ndarray, term: dict[str, Any]) -> np.ndarray:
        """A joint term may read only some joints, in an order of its own."""
        chosen = term["params"].get("asset_cfg", {}).get("joint_names")
        if not (chosen and term["func"].startswith("joint_")):
            return reading
        return reading[[self.manifest["joints"].index(name) for name in chosen]]

    def _clock(self, params: dict[str, float], command: np.ndarray) -> np.ndarray:
        if np.linalg.norm(command) < (params.get("still_below") or 0):
            return np.zeros(2)
        angle = math.tau * self._steps * self.step_dt / params["period"]
        return np.array([math.sin(angle), math.cos(angle)])


class Robot:
    """A MuJoCo model in its default state, with its joints in the manifest's order."""

    def __init__(self, model: mujoco.MjModel, policy: Policy) -> None:
        manifest, self.model, self.data = policy.manifest, model, mujoco.MjData(model)
        self.root = self.data.body(manifest["root_body"])
        joints = [model.joint(name) for name in manifest["joints"]]
        self.qpos = np.array([joint.qposadr[0] for joint in joints])
        self.qvel = np.array([joint.dofadr[0] for joint in joints])
        self.ctrl = np.array([model.actuator(name).id for name in policy.action["actuators"]])
        self._default = np.array(manifest["default_joint_pos"])
        mujoco.mj_resetDataKeyframe(model, self.data, model.key("default").id)
        mujoco.mj_forward(model, self.data)

    def velocity(self) -> np.ndarray:
        """Forward, left and turn, in the root's frame."""
        return np.append(self.linear_velocity()[:2], self.data.qvel[5])

    def linear_velocity(self) -> np.ndarray:
        return self.data.qvel[:3] @ self.root.xmat.reshape(3, 3)

    def sense(self) -> dict[str, np.ndarray]:
        """What a real robot's IMU and encoders give. Call `mj_kinematics` first."""
        return {
            "base_ang_vel": self.data.qvel[3:6].copy(),
            "projected_gravity": -self.root.xmat[6:],
            "joint_pos_rel": self.data.qpos[self.qpos] - self._default,
            "joint_vel_rel": self.data.qvel[self.qvel],
        }
