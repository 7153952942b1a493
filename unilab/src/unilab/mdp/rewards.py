"""Reward and metric terms. Each gives `(num_envs,)`; costs are positive, for a negative weight."""

from __future__ import annotations

from typing import ClassVar

import torch
from torch import Tensor

from unilab.config import Positive
from unilab.envs import ManagerBasedRlEnv
from unilab.errors import ConfigError
from unilab.managers import RewardTermCfg
from unilab.mdp.common import ROBOT
from unilab.rows import select
from unilab.scene import SceneEntityCfg
from unilab.scene.patterns import match_values


def is_alive(env: ManagerBasedRlEnv) -> Tensor:
    """One in every step but that of a failure."""
    return (~env.termination_manager.terminated).float()


def is_terminated(env: ManagerBasedRlEnv) -> Tensor:
    """One in the step of a failure. A time-out is none."""
    return env.termination_manager.terminated.float()


def joint_torques_l2(env: ManagerBasedRlEnv, asset_cfg: SceneEntityCfg = ROBOT) -> Tensor:
    """Squared actuator forces, of the last substep."""
    force = env.scene.entity(asset_cfg.name).data.actuator_force
    return select(force, asset_cfg.actuator_ids).square().sum(1)


def joint_vel_l2(env: ManagerBasedRlEnv, asset_cfg: SceneEntityCfg = ROBOT) -> Tensor:
    """Squared joint velocities."""
    return (
        select(env.scene.entity(asset_cfg.name).data.joint_vel, asset_cfg.joint_ids).square().sum(1)
    )


def joint_acc_l2(env: ManagerBasedRlEnv, asset_cfg: SceneEntityCfg = ROBOT) -> Tensor:
    """Squared joint accelerations, of the last substep."""
    return (
        select(env.scene.entity(asset_cfg.name).data.joint_acc, asset_cfg.joint_ids).square().sum(1)
    )


def joint_deviation_l2(env: ManagerBasedRlEnv, asset_cfg: SceneEntityCfg = ROBOT) -> Tensor:
    """Squared distance of the joints from their default pose."""
    data = env.scene.entity(asset_cfg.name).data
    return select(data.joint_pos - data.default_joint_pos, asset_cfg.joint_ids).square().sum(1)


class posture:
    """One at the default pose, and falling as joints leave it. `std` is by name pattern."""

    _stored_state: ClassVar = {"std": "std"}

    def __init__(self, cfg: RewardTermCfg, env: ManagerBasedRlEnv) -> None:
        chosen = cfg.params.get("asset_cfg", ROBOT)
        entity = env.scene.entity(chosen.name)
        ids = select(torch.arange(entity.num_joints)[None], chosen.joint_ids)[0]
        names = [entity.joint_names[i] for i in ids]
        found = match_values(cfg.params["std"], names, "joint of this reward")
        for name in set(names) - set(found):
            raise ConfigError(f"No pattern of its std matches the joint '{name}'. Add one.")
        self.std = torch.tensor([found[name] for name in names], device=env.device)

    def __call__(
        self, env: ManagerBasedRlEnv, std: dict[str, Positive], asset_cfg: SceneEntityCfg = ROBOT
    ) -> Tensor:
        data = env.scene.entity(asset_cfg.name).data
        error = select(data.joint_pos - data.default_joint_pos, asset_cfg.joint_ids) / self.std
        return (-error.square().mean(1)).exp()


def electrical_power_cost(env: ManagerBasedRlEnv, asset_cfg: SceneEntityCfg = ROBOT) -> Tensor:
    """The watts that the actuators put into the joints. Braking earns nothing back."""
    data = env.scene.entity(asset_cfg.name).data
    return select(data.qfrc_actuator * data.joint_vel, asset_cfg.joint_ids).clamp(min=0).sum(1)


def joint_pos_limits(env: ManagerBasedRlEnv, asset_cfg: SceneEntityCfg = ROBOT) -> Tensor:
    """How far the joints are beyond their soft limits."""
    data = env.scene.entity(asset_cfg.name).data
    position, (low, high) = data.joint_pos, data.soft_joint_pos_limits.unbind(-1)
    return select((position - position.clamp(low, high)).abs(), asset_cfg.joint_ids).sum(1)


def action_rate_l2(env: ManagerBasedRlEnv) -> Tensor:
    """The squared change of the raw action in the last step."""
    return (env.action_manager.action - env.action_manager.prev_action).square().sum(1)


def _action_acceleration(env: ManagerBasedRlEnv) -> Tensor:
    manager = env.action_manager
    return manager.action - 2 * manager.prev_action + manager.prev_prev_action


def action_acc_l2(env: ManagerBasedRlEnv) -> Tensor:
    """The squared second difference of the raw action."""
    return _action_acceleration(env).square().sum(1)


def mean_action_acc(env: ManagerBasedRlEnv) -> Tensor:
    """A metric of jerkiness: the mean magnitude of the raw action's second difference."""
    return _action_acceleration(env).abs().mean(1)


def flat_orientation_l2(env: ManagerBasedRlEnv, asset_cfg: SceneEntityCfg = ROBOT) -> Tensor:
    """The squared sine of the root's tilt."""
    return env.scene.entity(asset_cfg.name).data.projected_gravity_b[:, :2].square().sum(1)


def lin_vel_z_l2(env: ManagerBasedRlEnv, asset_cfg: SceneEntityCfg = ROBOT) -> Tensor:
    """The root's squared speed along its own vertical."""
    return env.scene.entity(asset_cfg.name).data.root_link_lin_vel_b[:, 2].square()


def ang_vel_xy_l2(env: ManagerBasedRlEnv, asset_cfg: SceneEntityCfg = ROBOT) -> Tensor:
    """The root's squared rate of roll and pitch."""
    return env.scene.entity(asset_cfg.name).data.root_link_ang_vel_b[:, :2].square().sum(1)
