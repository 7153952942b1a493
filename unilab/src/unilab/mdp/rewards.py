"""Reward and metric terms. Each gives `(num_envs,)`; costs are positive, for a negative weight."""

from __future__ import annotations

from typing import ClassVar

import torch
from torch import Tensor

from unilab.config import Positive
from unilab.envs import ManagerBasedRlEnv
from unilab.errors import ConfigError
from unilab.managers import RewardTermCfg
from unilab.mdp.common import ROBOT, XY, Z, sum_of_squares
from unilab.rows import select
from unilab.scene import SceneEntityCfg
from unilab.scene.patterns import match_values
from unisim.math import constant


def is_alive(env: ManagerBasedRlEnv) -> Tensor:
    """One in every step, except for a step that ends in failure."""
    return (~env.termination_manager.terminated).float()


def is_terminated(env: ManagerBasedRlEnv) -> Tensor:
    """One in a step that ends in failure. A time-out is not a failure."""
    return env.termination_manager.terminated.float()


def joint_torques_l2(env: ManagerBasedRlEnv, asset_cfg: SceneEntityCfg = ROBOT) -> Tensor:
    """The sum of the squared actuator forces in the last physics step."""
    force = env.scene.entity(asset_cfg.name).data.actuator_force
    return sum_of_squares(select(force, asset_cfg.actuator_ids))


def joint_vel_l2(env: ManagerBasedRlEnv, asset_cfg: SceneEntityCfg = ROBOT) -> Tensor:
    """The sum of the squared joint velocities."""
    velocity = env.scene.entity(asset_cfg.name).data.shared.joint_vel
    return sum_of_squares(select(velocity, asset_cfg.joint_ids))


def joint_acc_l2(env: ManagerBasedRlEnv, asset_cfg: SceneEntityCfg = ROBOT) -> Tensor:
    """The sum of the squared joint accelerations in the last physics step."""
    acceleration = env.scene.entity(asset_cfg.name).data.joint_acc
    return sum_of_squares(select(acceleration, asset_cfg.joint_ids))


def joint_deviation_l2(env: ManagerBasedRlEnv, asset_cfg: SceneEntityCfg = ROBOT) -> Tensor:
    """The squared distance of the joints from their default pose."""
    data = env.scene.entity(asset_cfg.name).data
    return sum_of_squares(
        select(data.shared.joint_pos - data.default_joint_pos, asset_cfg.joint_ids)
    )


class posture:
    """One at the default pose, and falling as joints leave it. `std` is by name pattern."""

    _stored_state: ClassVar = {"std": "std"}

    def __init__(self, cfg: RewardTermCfg, env: ManagerBasedRlEnv) -> None:
        chosen = cfg.params.get("asset_cfg", ROBOT)
        entity = env.scene.entity(chosen.name)
        ids = select(torch.arange(entity.num_joints)[None], chosen.joint_ids)[0]
        self._joint_names = [entity.joint_names[i] for i in ids]
        self.std = torch.zeros(len(ids), device=env.device)
        self._set_std(cfg.params["std"])

    def __call__(
        self, env: ManagerBasedRlEnv, std: dict[str, Positive], asset_cfg: SceneEntityCfg = ROBOT
    ) -> Tensor:
        if std != self._patterns:  # A curriculum has changed them.
            self._set_std(std)
        data = env.scene.entity(asset_cfg.name).data
        error = select(data.shared.joint_pos - data.default_joint_pos, asset_cfg.joint_ids)
        return sum_of_squares(error / self.std, factor=-1 / error.shape[1]).exp_()

    def _set_std(self, patterns: dict[str, float]) -> None:
        found = match_values(patterns, self._joint_names, "joint of this reward")
        for name in set(self._joint_names) - set(found):
            raise ConfigError(f"No pattern of its std matches the joint '{name}'. Add one.")
        self.std.copy_(constant(tuple(found[name] for name in self._joint_names), self.std.device))
        self._patterns: dict[str, float] = dict(patterns)


def electrical_power_cost(env: ManagerBasedRlEnv, asset_cfg: SceneEntityCfg = ROBOT) -> Tensor:
    """The watts that the actuators put into the joints. Braking earns nothing back."""
    data = env.scene.entity(asset_cfg.name).data
    return (
        select(data.qfrc_actuator * data.shared.joint_vel, asset_cfg.joint_ids).clamp(min=0).sum(1)
    )


def joint_pos_limits(env: ManagerBasedRlEnv, asset_cfg: SceneEntityCfg = ROBOT) -> Tensor:
    """How far the joints are beyond their soft limits."""
    data = env.scene.entity(asset_cfg.name).data
    position, (low, high) = data.shared.joint_pos, data.soft_joint_pos_limits.unbind(-1)
    return select((position - position.clamp(low, high)).abs(), asset_cfg.joint_ids).sum(1)


def action_rate_l2(env: ManagerBasedRlEnv) -> Tensor:
    """The squared change of the raw action in the last step."""
    return sum_of_squares(env.action_manager.action - env.action_manager.prev_action)


def _action_acceleration(env: ManagerBasedRlEnv) -> Tensor:
    manager = env.action_manager
    return manager.action - 2 * manager.prev_action + manager.prev_prev_action


def action_acc_l2(env: ManagerBasedRlEnv) -> Tensor:
    """The squared second difference of the raw action."""
    return sum_of_squares(_action_acceleration(env))


def mean_action_acc(env: ManagerBasedRlEnv) -> Tensor:
    """A metric of jerkiness: the mean magnitude of the raw action's second difference."""
    return _action_acceleration(env).abs().mean(1)


def flat_orientation_l2(env: ManagerBasedRlEnv, asset_cfg: SceneEntityCfg = ROBOT) -> Tensor:
    """The squared sine of the root's tilt."""
    return sum_of_squares(env.scene.entity(asset_cfg.name).data.shared.projected_gravity_b, XY)


def lin_vel_z_l2(env: ManagerBasedRlEnv, asset_cfg: SceneEntityCfg = ROBOT) -> Tensor:
    """The root's squared speed along its own vertical."""
    return sum_of_squares(env.scene.entity(asset_cfg.name).data.shared.root_lin_vel_b, Z)


def ang_vel_xy_l2(env: ManagerBasedRlEnv, asset_cfg: SceneEntityCfg = ROBOT) -> Tensor:
    """The root's squared angular velocity about its own x and y axes."""
    return sum_of_squares(env.scene.entity(asset_cfg.name).data.shared.root_ang_vel_b, XY)
