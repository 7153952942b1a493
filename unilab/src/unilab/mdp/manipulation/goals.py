"""Terms for bringing an object to a point, with mjlab's names and parameters.

The hand is the first site that `asset_cfg` selects.
"""

from __future__ import annotations

from torch import Tensor

from unilab.config import NonNegative, Positive
from unilab.envs import ManagerBasedRlEnv
from unilab.mdp.common import ROBOT, gaussian, sum_of_squares
from unilab.mdp.manipulation.lifting import lifting_of
from unilab.rows import select
from unilab.scene import SceneEntityCfg
from unisim.math import quat_apply_inverse


def _hand(env: ManagerBasedRlEnv, asset_cfg: SceneEntityCfg, part: str) -> Tensor:
    sites = getattr(env.scene.entity(asset_cfg.name).data, f"site_{part}_w")
    return select(sites, asset_cfg.site_ids)[:, 0]


def _position(env: ManagerBasedRlEnv, name: str) -> Tensor:
    return env.scene.entity(name).data.shared.root_pos_w


def ee_to_object_distance(
    env: ManagerBasedRlEnv, object_name: str, asset_cfg: SceneEntityCfg = ROBOT
) -> Tensor:
    """From the hand to the object, along the axes of the robot's root."""
    gap = _position(env, object_name) - _hand(env, asset_cfg, "pos")
    return quat_apply_inverse(env.scene.entity(asset_cfg.name).data.shared.root_quat_w, gap)


def object_to_goal_distance(
    env: ManagerBasedRlEnv, object_name: str, command_name: str, asset_cfg: SceneEntityCfg = ROBOT
) -> Tensor:
    """From the object to the command's point, along the axes of the robot's root."""
    gap = lifting_of(env, command_name).target_pos - _position(env, object_name)
    return quat_apply_inverse(env.scene.entity(asset_cfg.name).data.shared.root_quat_w, gap)


def ee_velocity(env: ManagerBasedRlEnv, asset_cfg: SceneEntityCfg = ROBOT) -> Tensor:
    """The hand's linear velocity, along its own axes."""
    return quat_apply_inverse(_hand(env, asset_cfg, "quat"), _hand(env, asset_cfg, "lin_vel"))


def target_position(
    env: ManagerBasedRlEnv, command_name: str, asset_cfg: SceneEntityCfg = ROBOT
) -> Tensor:
    """The command's point, in the hand's frame."""
    gap = lifting_of(env, command_name).target_pos - _hand(env, asset_cfg, "pos")
    return quat_apply_inverse(_hand(env, asset_cfg, "quat"), gap)


def bring_object_reward(
    env: ManagerBasedRlEnv, command_name: str, object_name: str, std: Positive
) -> Tensor:
    """A Gaussian of the object's distance from the command's point."""
    return gaussian(lifting_of(env, command_name).target_pos - _position(env, object_name), std)


def staged_position_reward(
    env: ManagerBasedRlEnv,
    command_name: str,
    object_name: str,
    reaching_std: Positive,
    bringing_std: Positive,
    asset_cfg: SceneEntityCfg = ROBOT,
) -> Tensor:
    """A Gaussian of the hand's distance from the object, times one plus `bring_object_reward`."""
    reaching = gaussian(_position(env, object_name) - _hand(env, asset_cfg, "pos"), reaching_std)
    return reaching * (1 + bring_object_reward(env, command_name, object_name, bringing_std))


def multi_cube_bring_object_reward(
    env: ManagerBasedRlEnv, command_name: str, std: Positive
) -> Tensor:
    """`bring_object_reward` of the object that the command has chosen."""
    command = lifting_of(env, command_name)
    return gaussian(command.target_pos - command.target_object_pos(), std)


def multi_cube_staged_position_reward(
    env: ManagerBasedRlEnv,
    command_name: str,
    reaching_std: Positive,
    bringing_std: Positive,
    asset_cfg: SceneEntityCfg = ROBOT,
) -> Tensor:
    """`staged_position_reward` of the object that the command has chosen."""
    gap = lifting_of(env, command_name).target_object_pos() - _hand(env, asset_cfg, "pos")
    bringing = multi_cube_bring_object_reward(env, command_name, bringing_std)
    return gaussian(gap, reaching_std) * (1 + bringing)


def joint_velocity_hinge_penalty(
    env: ManagerBasedRlEnv, max_vel: NonNegative, asset_cfg: SceneEntityCfg = ROBOT
) -> Tensor:
    """The sum of the squares of each joint's speed beyond `max_vel`."""
    velocity = select(env.scene.entity(asset_cfg.name).data.shared.joint_vel, asset_cfg.joint_ids)
    return sum_of_squares((velocity.abs() - max_vel).clamp(min=0))
