"""Measures of how well a motion is tracked, with mjlab's names. Each takes the command term."""

from __future__ import annotations

from torch import Tensor

from unilab.mdp.tracking.command import MotionCommand
from unilab.mdp.tracking.terms import among
from unisim.math import quat_error_magnitude


def _distances(targets: Tensor, command: MotionCommand) -> Tensor:
    distances: Tensor = (targets - command.robot_body_pos_w).norm(dim=2)
    return distances


def compute_mpkpe(command: MotionCommand) -> Tensor:
    """The mean distance of the tracked bodies from the motion's, in the world, in metres."""
    return _distances(command.body_pos_w, command).mean(1)


def compute_root_relative_mpkpe(command: MotionCommand) -> Tensor:
    """The same, once the motion is moved to the robot's place on the ground and to its heading."""
    return _distances(command.body_pos_relative_w, command).mean(1)


def compute_joint_velocity_error(command: MotionCommand) -> Tensor:
    """The root of the mean squared error of the joints' velocities, in rad/s."""
    return (command.joint_vel - command.robot_joint_vel).square().mean(1).sqrt()


def compute_ee_position_error(command: MotionCommand, ee_body_names: tuple[str, ...]) -> Tensor:
    """`compute_root_relative_mpkpe` of some of the tracked bodies."""
    return among(command, _distances(command.body_pos_relative_w, command), ee_body_names).mean(1)


def compute_ee_orientation_error(command: MotionCommand, ee_body_names: tuple[str, ...]) -> Tensor:
    """The mean angle of those bodies from the motion's, at the robot's heading, in radians."""
    angles = quat_error_magnitude(command.body_quat_relative_w, command.robot_body_quat_w)
    return among(command, angles, ee_body_names).mean(1)
