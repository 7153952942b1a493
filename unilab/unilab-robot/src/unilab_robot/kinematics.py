"""Differential inverse kinematics of a fixed arm, from its encoders."""

from __future__ import annotations

from typing import Any

import numpy as np

from unilab_robot import rotations
from unilab_robot.manifest import Manifest, bounds, numbers
from unilab_robot.signals import Readings, clip, read_joints

_WEIGHTS = ("position_weight", "orientation_weight", "joint_limit_weight", "posture_weight")


class InverseKinematics:
    """The `inverse_kinematics` of an action in the manifest, which moves `joints`."""

    def __init__(self, keys: dict[str, Any], joints: list[str], manifest: Manifest) -> None:
        self._joints, self._is_relative = joints, bool(keys["use_relative_mode"])
        settings = ("delta_pos_scale", "delta_ori_scale", "damping", "max_dq", *_WEIGHTS)
        self._settings = {key: numbers(keys[key], 1).item() for key in settings}
        self._posture = numbers(keys["posture"], len(joints))
        self._limits = bounds(keys["soft_limits"], len(joints))
        self._links = [_Link(link, manifest) for link in keys["chain"]]
        self._position, self._quat = np.zeros(3), np.array([1.0, 0, 0, 0])

    def aim(self, action: np.ndarray, readings: Readings) -> None:
        """Sets the pose to move toward."""
        position, quat, _ = self._frame(readings)
        shift, turn = action[:3], action[3:]
        if self._is_relative:
            self._position = position + shift * self._settings["delta_pos_scale"]
            turn = turn * self._settings["delta_ori_scale"] if len(turn) else np.zeros(3)
            self._quat = rotations.multiply(rotations.from_vector(turn), quat)
        else:
            length = np.linalg.norm(turn)
            self._position, self._quat = shift.copy(), turn / length if length > 1e-6 else quat

    def step(self, readings: Readings) -> np.ndarray:
        """How far each joint should move from where it is."""
        position, quat, jacobian = self._frame(readings)
        moving, turning, limiting, posing = (self._settings[key] ** 2 for key in _WEIGHTS)
        turn = rotations.to_vector(rotations.multiply(self._quat, rotations.inverse(quat)))
        weighted = jacobian.T * np.repeat([moving, turning], 3)
        now = read_joints(readings, "joint_pos", self._joints)
        back = clip(now, *self._limits) - now
        pull = weighted @ np.concatenate([self._position - position, turn])
        pull += limiting * back + posing * (self._posture - now)
        diagonal = self._settings["damping"] ** 2 + posing + limiting * (back != 0)
        step = np.linalg.solve(weighted @ jacobian + np.diag(diagonal), pull)
        clipped: np.ndarray = step.clip(-self._settings["max_dq"], self._settings["max_dq"])
        return clipped

    def _frame(self, readings: Readings) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Its position and quaternion in the world, and its Jacobian for `joints`."""
        position, quat = np.zeros(3), np.array([1.0, 0, 0, 0])
        hinges, jacobian = [], np.zeros((6, len(self._joints)))
        for link in self._links:
            position = position + rotations.matrix(quat) @ link.pos
            quat = rotations.multiply(quat, link.quat)
            if link.joint is None:
                continue
            moved = read_joints(readings, "joint_pos", [link.joint]).item() - link.zero
            axis = rotations.matrix(quat) @ link.axis
            anchor = position + rotations.matrix(quat) @ link.anchor
            if link.is_hinge:
                quat = rotations.multiply(quat, rotations.about(tuple(link.axis), moved))
                position = anchor - rotations.matrix(quat) @ link.anchor
            else:
                position = position + axis * moved
            if link.joint in self._joints:
                column = self._joints.index(link.joint)
                jacobian[slice(3, 6) if link.is_hinge else slice(3), column] = axis
                hinges += [(column, anchor)] * link.is_hinge
        for column, anchor in hinges:
            jacobian[:3, column] = np.cross(jacobian[3:, column], position - anchor)
        return position, quat, jacobian


class _Link:
    def __init__(self, keys: dict[str, Any], manifest: Manifest) -> None:
        self.pos, self.quat = numbers(keys["pos"], 3), numbers(keys["quat"], 4)
        self.joint = manifest.names([keys["joint"]])[0] if keys["joint"] else None
        if self.joint is not None:
            self.axis, self.anchor = numbers(keys["axis"], 3), numbers(keys["anchor"], 3)
            self.zero, self.is_hinge = float(keys["zero"]), bool(keys["kind"] == "hinge")
