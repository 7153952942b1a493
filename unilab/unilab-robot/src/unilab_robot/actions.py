"""Turns a policy's output into targets and gains for each joint."""

from __future__ import annotations

from typing import Any

import numpy as np

from unilab_robot.errors import RobotError
from unilab_robot.kinematics import InverseKinematics
from unilab_robot.manifest import Manifest, bounds, numbers
from unilab_robot.motion import Motion
from unilab_robot.signals import JointTarget, Readings, clip, read_joints

_KINDS = {
    **{f"joint_{kind}": kind for kind in ("position", "velocity", "effort")},
    **dict.fromkeys(("relative_position", "inverse_kinematics"), "position"),
}
"""The target that each type of action sets. A type may end in `_pd`."""


class Action:
    """One action term. `stiffness`, `damping` and `effort_limit` are those at its `joints`."""

    def __init__(
        self, term: dict[str, Any], manifest: Manifest, motions: dict[str, Motion]
    ) -> None:
        has_motors = term["type"].endswith("_pd")
        name = term["type"][:-3] if has_motors else term["type"]
        if name not in _KINDS:
            raise RobotError(
                f"The action '{term['name']}' is a {term['type']}, whose code an export does not"
                " hold. Train with a built-in joint action and built-in actuators."
            )
        self.joints = manifest.names(term["joints"])
        self.kind, count = _KINDS[name], len(self.joints)
        self.reads_joints = not name.startswith("joint_")
        """Whether its targets are a step from where the joints are."""
        self._solver = None
        if name == "inverse_kinematics":
            self._solver = InverseKinematics(term[name], self.joints, manifest)
        self._values = np.zeros(count)
        self._scale, self._offset = numbers(term["scale"], count), numbers(term["offset"], count)
        self._control_range = bounds(None if has_motors else term.get("control_range"), count)
        self._bounds = bounds(term["clip"], count)
        # The manifest's numbers are the actuator's, and a gear lies between that and the joint.
        gear = numbers(term.get("gear", 1), count)
        has_servos = not has_motors and self.kind != "effort"
        self._to_joint: np.ndarray = 1 / gear if has_servos else gear
        gain = gear**2 if has_servos else 1
        self.stiffness: list[float] = (numbers(term["stiffness"], count) * gain).tolist()
        self.damping: list[float] = (numbers(term["damping"], count) * gain).tolist()
        self.effort_limit: list[float] = (effort_limits(term) * abs(gear)).tolist()
        self._motion = motions[term["offset_motion"]] if "offset_motion" in term else None
        if self._motion:
            self._motion_columns = [self._motion.joints.index(name) for name in self.joints]
            self._lead_time = numbers(term.get("lead_time", 0), count)

    def take(self, action: np.ndarray, readings: Readings) -> None:
        """Takes this term's part of the policy's output."""
        if self._solver:
            self._solver.aim(action, readings)
            return
        # A term that replays a clip has no part.
        values = (action if len(action) else 0) * self._scale + self._offset
        if self._motion:
            columns = self._motion_columns
            ahead = self._motion.joint_vel[columns] * self._lead_time
            values += (self._motion.joint_pos[columns] + ahead) / self._to_joint
        self._values = clip(values, *self._bounds)

    def targets(self, readings: Readings) -> dict[str, JointTarget]:
        values = self._solver.step(readings) / self._to_joint if self._solver else self._values
        if self.reads_joints:
            values = values + read_joints(readings, "joint_pos", self.joints) / self._to_joint
        values = clip(values, *self._control_range) * self._to_joint
        zeros = [0.0] * len(values)
        position, velocity, effort = (
            values.tolist() if kind == self.kind else zeros
            for kind in ("position", "velocity", "effort")
        )
        targets = map(JointTarget, position, self.stiffness, self.damping, velocity, effort)
        return dict(zip(self.joints, targets))


def effort_limits(section: dict[str, Any]) -> np.ndarray:
    limits = [np.inf if limit is None else limit for limit in section["effort_limit"]]
    return np.array(limits, dtype=float).reshape(len(section["joints"]))


def held_targets(manifest: Manifest) -> dict[str, JointTarget]:
    """For the joints that have a motor and no action. Format 1 does not list them."""
    held = manifest.keys.get("held")
    if held is None:
        return {}
    names = manifest.names(held["joints"])
    parts = (
        numbers(held[key], len(names)).tolist() for key in ("position", "stiffness", "damping")
    )
    return dict(zip(names, map(JointTarget, *parts)))
