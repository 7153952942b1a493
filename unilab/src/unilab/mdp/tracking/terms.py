"""Terms that compare a robot with a motion command. They have the names that mjlab gives them."""

from __future__ import annotations

import math
from typing import Any

import torch
from torch import Tensor

from unilab.config import NonNegative, Positive
from unilab.envs import ManagerBasedRlEnv
from unilab.errors import ConfigError
from unilab.mdp.tracking.command import motion_of
from unilab.rows import select
from unilab.scene import SceneEntityCfg
from unisim import suggest
from unisim.math import (
    constant,
    matrix_from_quat,
    quat_apply_inverse,
    quat_conjugate,
    quat_error_magnitude,
    quat_mul,
)

BodyNames = tuple[str, ...] | None
"""Some of the command's bodies. `None` takes all."""


def among(motion: Any, values: Tensor, body_names: BodyNames) -> Tensor:
    tracked = motion.cfg.body_names
    for name in body_names or ():
        if name not in tracked:
            raise ConfigError(f"The motion does not track '{name}'. {suggest(name, tracked)}")
    return select(values, None if body_names is None else [tracked.index(n) for n in body_names])


def _gaussian(motion: Any, squares: Tensor, std: float, body_names: BodyNames) -> Tensor:
    return torch.exp(among(motion, squares, body_names).mean(1) / -(std**2))


def _in_anchor(motion: Any, pos: Tensor) -> Tensor:
    origin, quat = motion.robot_anchor_pos_w.unsqueeze(1), motion.robot_anchor_quat_w.unsqueeze(1)
    return quat_apply_inverse(quat, pos - origin).flatten(1)


def _vectors_in_anchor(motion: Any, vectors: Tensor) -> Tensor:
    return (vectors @ matrix_from_quat(motion.robot_anchor_quat_w)).flatten(1)


def _require_follower(
    env: ManagerBasedRlEnv, motion: Any, asset_cfg: SceneEntityCfg | None
) -> None:
    if asset_cfg is not None and env.scene.entity(asset_cfg.name) is not motion.robot:
        raise ConfigError(f"'{asset_cfg.name}' does not follow the motion. Leave asset_cfg out.")


def _joints_of(env: ManagerBasedRlEnv, motion: Any, asset_cfg: SceneEntityCfg | None) -> Any:
    _require_follower(env, motion, asset_cfg)
    return None if asset_cfg is None else asset_cfg.joint_ids


def _axes_in_anchor(motion: Any, quat: Tensor) -> Tensor:
    turned = quat_mul(quat_conjugate(motion.robot_anchor_quat_w).unsqueeze(1), quat)
    return matrix_from_quat(turned)[..., :2].flatten(1)


# Observations, in the frame of the robot's anchor. An orientation is two columns of its matrix.


def motion_anchor_pos_b(env: ManagerBasedRlEnv, command_name: str) -> Tensor:
    """The position of the motion's anchor, in the frame of the robot's anchor."""
    motion = motion_of(env, command_name)
    return _in_anchor(motion, motion.anchor_pos_w.unsqueeze(1))


def motion_anchor_ori_b(env: ManagerBasedRlEnv, command_name: str) -> Tensor:
    """The orientation of the motion's anchor in the robot's, as two columns of its matrix."""
    motion = motion_of(env, command_name)
    return _axes_in_anchor(motion, motion.anchor_quat_w.unsqueeze(1))


def robot_body_pos_b(
    env: ManagerBasedRlEnv, command_name: str, body_names: BodyNames = None
) -> Tensor:
    """The positions of the robot's tracked bodies, in the frame of its anchor."""
    motion = motion_of(env, command_name)
    return _in_anchor(motion, among(motion, motion.robot_body_pos_w, body_names))


def robot_body_ori_b(env: ManagerBasedRlEnv, command_name: str) -> Tensor:
    """The orientations of the tracked bodies in the robot's anchor, each as two matrix columns."""
    motion = motion_of(env, command_name)
    return _axes_in_anchor(motion, motion.robot_body_quat_w)


def robot_body_over_ground(
    env: ManagerBasedRlEnv, command_name: str, max_height: Positive, body_names: BodyNames = None
) -> Tensor:
    """For each body, its height up to `max_height`, and the upward parts of its x and y axes.

    The ground is level with the environment's origin. For a foot, this shows how it touches.
    """
    motion = motion_of(env, command_name)
    heights = among(motion, motion.robot_body_pos_w, body_names)[..., 2:]
    heights = (heights - env.scene.env_origins[:, None, 2:]).clamp(max=max_height)
    axes = matrix_from_quat(among(motion, motion.robot_body_quat_w, body_names))
    return torch.cat([heights, axes[..., 2, :2]], dim=2).flatten(1)


def motion_joint_state(
    env: ManagerBasedRlEnv, command_name: str, asset_cfg: SceneEntityCfg | None = None
) -> Tensor:
    """The motion's positions and then its velocities, of the chosen joints."""
    motion = motion_of(env, command_name)
    joints = _joints_of(env, motion, asset_cfg)
    return torch.cat([select(motion.joint_pos, joints), select(motion.joint_vel, joints)], dim=1)


def motion_joint_pos_error(
    env: ManagerBasedRlEnv, command_name: str, asset_cfg: SceneEntityCfg | None = None
) -> Tensor:
    """The motion's positions of the chosen joints, less the robot's."""
    motion = motion_of(env, command_name)
    return select(motion.joint_pos - motion.robot_joint_pos, _joints_of(env, motion, asset_cfg))


def motion_body_lin_vel_error_b(
    env: ManagerBasedRlEnv, command_name: str, body_names: BodyNames = None
) -> Tensor:
    """The linear velocities of the motion's bodies less the robot's, in its anchor's frame."""
    motion = motion_of(env, command_name)
    error = motion.body_lin_vel_w - motion.robot_body_lin_vel_w
    return _vectors_in_anchor(motion, among(motion, error, body_names))


def motion_body_ang_vel_error_b(
    env: ManagerBasedRlEnv, command_name: str, body_names: BodyNames = None
) -> Tensor:
    """The angular velocities of the motion's bodies less the robot's, in its anchor's frame."""
    motion = motion_of(env, command_name)
    error = motion.body_ang_vel_w - motion.robot_body_ang_vel_w
    return _vectors_in_anchor(motion, among(motion, error, body_names))


def motion_body_pos_ahead_b(
    env: ManagerBasedRlEnv,
    command_name: str,
    seconds: tuple[NonNegative, ...],
    body_names: BodyNames = None,
) -> Tensor:
    """The way from each of the robot's bodies to where the motion will have it, at each time ahead.

    The motion is first moved along the ground to the robot's anchor. Its last frame is held.
    """
    motion = motion_of(env, command_name)
    ahead = constant(tuple(round(time / env.step_dt) for time in seconds), env.device, torch.long)
    frames = (motion.time_steps.unsqueeze(1) + ahead).clamp(max=motion.num_frames - 1)
    drift = (motion.robot_anchor_pos_w - motion.anchor_pos_w) * constant((1, 1, 0), env.device)
    now = among(motion, motion.robot_body_pos_w, body_names)
    now = now - (drift + env.scene.env_origins).unsqueeze(1)
    ways = among(motion, motion.motion.body_pos_w, body_names)[frames] - now.unsqueeze(1)
    return _vectors_in_anchor(motion, ways.flatten(1, 2))


def motion_phase(
    env: ManagerBasedRlEnv, command_name: str, periods: tuple[Positive, ...]
) -> Tensor:
    """The sines and then the cosines of the time in the clip, over each period in seconds."""
    rates = constant(tuple(math.tau * env.step_dt / period for period in periods), env.device)
    angles = motion_of(env, command_name).time_steps.unsqueeze(1) * rates
    return torch.cat([angles.sin(), angles.cos()], dim=1)


# Rewards: one with no error, and falling off as a Gaussian of width `std`.


def motion_global_anchor_position_error_exp(
    env: ManagerBasedRlEnv, command_name: str, std: Positive
) -> Tensor:
    """`exp(-error^2 / std^2)` of the anchor's position in the world, in metres."""
    motion = motion_of(env, command_name)
    error = motion.anchor_pos_w - motion.robot_anchor_pos_w
    return torch.exp(error.square().sum(1) / -(std**2))


def motion_global_anchor_orientation_error_exp(
    env: ManagerBasedRlEnv, command_name: str, std: Positive
) -> Tensor:
    """`exp(-error^2 / std^2)` of the anchor's orientation in the world, in radians."""
    motion = motion_of(env, command_name)
    error = quat_error_magnitude(motion.anchor_quat_w, motion.robot_anchor_quat_w)
    return torch.exp(error.square() / -(std**2))


def motion_relative_body_position_error_exp(
    env: ManagerBasedRlEnv, command_name: str, std: Positive, body_names: BodyNames = None
) -> Tensor:
    """`exp(-mean(error^2) / std^2)` of the bodies' positions about the anchor, in metres."""
    motion = motion_of(env, command_name)
    error = motion.body_pos_relative_w - motion.robot_body_pos_w
    return _gaussian(motion, error.square().sum(2), std, body_names)


def motion_relative_body_orientation_error_exp(
    env: ManagerBasedRlEnv, command_name: str, std: Positive, body_names: BodyNames = None
) -> Tensor:
    """`exp(-mean(error^2) / std^2)` of the bodies' orientations about the anchor, in radians."""
    motion = motion_of(env, command_name)
    error = quat_error_magnitude(motion.body_quat_relative_w, motion.robot_body_quat_w)
    return _gaussian(motion, error.square(), std, body_names)


def motion_global_body_linear_velocity_error_exp(
    env: ManagerBasedRlEnv, command_name: str, std: Positive, body_names: BodyNames = None
) -> Tensor:
    """`exp(-mean(error^2) / std^2)` of the bodies' linear velocities in the world, in m/s."""
    motion = motion_of(env, command_name)
    error = motion.body_lin_vel_w - motion.robot_body_lin_vel_w
    return _gaussian(motion, error.square().sum(2), std, body_names)


def motion_global_body_angular_velocity_error_exp(
    env: ManagerBasedRlEnv, command_name: str, std: Positive, body_names: BodyNames = None
) -> Tensor:
    """`exp(-mean(error^2) / std^2)` of the bodies' angular velocities in the world, in rad/s."""
    motion = motion_of(env, command_name)
    error = motion.body_ang_vel_w - motion.robot_body_ang_vel_w
    return _gaussian(motion, error.square().sum(2), std, body_names)


# Terminations.


def motion_ended(env: ManagerBasedRlEnv, command_name: str) -> Tensor:
    """The environment has reached the clip's last frame. Make it a time-out."""
    motion = motion_of(env, command_name)
    return motion.time_steps >= motion.num_frames - 1


def bad_anchor_pos(env: ManagerBasedRlEnv, command_name: str, threshold: float) -> Tensor:
    """The anchor is more than `threshold` metres from the motion's."""
    motion = motion_of(env, command_name)
    return (motion.anchor_pos_w - motion.robot_anchor_pos_w).norm(dim=1) > threshold


def bad_anchor_pos_z_only(env: ManagerBasedRlEnv, command_name: str, threshold: float) -> Tensor:
    """The anchor's height differs from the motion's by more than `threshold` metres."""
    motion = motion_of(env, command_name)
    return (motion.anchor_pos_w - motion.robot_anchor_pos_w)[:, 2].abs() > threshold


def bad_anchor_ori(
    env: ManagerBasedRlEnv,
    command_name: str,
    threshold: float,
    asset_cfg: SceneEntityCfg | None = None,
) -> Tensor:
    """The cosines of the two anchors' tilts differ by more than `threshold`.

    mjlab's configs give `asset_cfg`, which must then be the robot of the command.
    """
    motion = motion_of(env, command_name)
    _require_follower(env, motion, asset_cfg)
    upright = matrix_from_quat(motion.anchor_quat_w) - matrix_from_quat(motion.robot_anchor_quat_w)
    return upright[:, 2, 2].abs() > threshold


def bad_motion_body_pos(
    env: ManagerBasedRlEnv, command_name: str, threshold: float, body_names: BodyNames = None
) -> Tensor:
    """Some body is more than `threshold` metres from its place about the anchor."""
    motion = motion_of(env, command_name)
    error = (motion.body_pos_relative_w - motion.robot_body_pos_w).norm(dim=2)
    return (among(motion, error, body_names) > threshold).any(1)


def bad_motion_body_pos_z_only(
    env: ManagerBasedRlEnv, command_name: str, threshold: float, body_names: BodyNames = None
) -> Tensor:
    """The height of some body differs from the motion's by more than `threshold` metres."""
    motion = motion_of(env, command_name)
    error = (motion.body_pos_w - motion.robot_body_pos_w)[..., 2].abs()
    return (among(motion, error, body_names) > threshold).any(1)
