"""Hand-written components of the shipped tasks. Each task's YAML holds the fingerprint."""

from __future__ import annotations

import torch
from torch import Tensor

from unilab.envs import ManagerBasedRlEnv
from unilab.mdp.common import sample_pose
from unilab.mdp.rewards import action_rate_l2, is_terminated
from unisim.math import (
    matrix_from_quat,
    quat_apply_inverse,
    quat_conjugate,
    quat_error_magnitude,
    quat_mul,
    yaw_quat,
)


def fused_walking_reset(env: ManagerBasedRlEnv, mask: Tensor) -> None:
    """The events `reset_base` and `reset_joints`, in two writes."""
    robot, events, rng = env.scene.entity("robot"), env.event_manager, env.rng
    base, joints = (events.get_term_cfg(name).params for name in ("reset_base", "reset_joints"))
    data, root = robot.data, robot.data.default_root_state

    rng.scope = "Event 'reset_base'"
    shift, turn = sample_pose(env, base["pose_range"])
    quat = quat_mul(root[:, 3:7], turn)
    ang_vel = quat_apply_inverse(quat, root[:, 10:])

    rng.scope, shape = "Event 'reset_joints'", (robot.num_joints,)
    (low, high), (slow, fast) = joints["position_range"], joints["velocity_range"]
    position = data.default_joint_pos + rng.uniform(low, high, shape)
    position = position.clamp(*data.soft_joint_pos_limits.unbind(-1))
    velocity = data.default_joint_vel + rng.uniform(slow, fast, shape)

    info, write = robot.info, env.sim.transaction.write
    qpos = torch.cat([root[:, :3] + shift + env.scene.env_origins, quat, position], dim=1)
    write("qpos", mask, qpos, slice(info.root_qpos.start, info.joint_qpos.stop))
    qvel = torch.cat([root[:, 7:10], ang_vel, velocity], dim=1)
    write("qvel", mask, qvel, slice(info.root_qvel.start, info.joint_qvel.stop))


def fused_tracking_rewards(env: ManagerBasedRlEnv) -> list[Tensor]:
    """The rewards of `g1_motion_tracking`, which gather the bodies and turn the targets once."""
    motion, rewards = env.command_manager.get_term("motion"), env.reward_manager
    pos, quat = motion.body_pos_w, motion.body_quat_w
    own_pos, own_quat = motion.robot_body_pos_w, motion.robot_body_quat_w
    anchor = slice(motion.anchor_index, motion.anchor_index + 1)
    turn = yaw_quat(quat_mul(own_quat[:, anchor], quat_conjugate(quat[:, anchor])))
    origin = torch.cat([own_pos[:, anchor, :2], pos[:, anchor, 2:]], dim=2)
    targets = origin + (pos - pos[:, anchor]) @ matrix_from_quat(turn[:, 0]).mT
    errors = {
        "anchor_pos": (pos - own_pos)[:, anchor],
        "anchor_ori": quat_error_magnitude(quat[:, anchor], own_quat[:, anchor]),
        "body_pos": targets - own_pos,
        "body_ori": quat_error_magnitude(quat_mul(turn, quat), own_quat),
        "body_lin_vel": motion.body_lin_vel_w - motion.robot_body_lin_vel_w,
        "body_ang_vel": motion.body_ang_vel_w - motion.robot_body_ang_vel_w,
    }
    gaussians = []
    for name, error in errors.items():
        width = error.shape[1] * rewards.get_term_cfg(name).params["std"] ** 2
        gaussians.append(torch.exp(error.square().flatten(1).sum(1) / -width))
    return [*gaussians, action_rate_l2(env), is_terminated(env)]
