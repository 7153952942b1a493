"""Terms on how a walking robot carries its body, with mjlab's names and parameters."""

from __future__ import annotations

from typing import ClassVar

import torch
from torch import Tensor

from unilab.config import NonNegative, Positive
from unilab.envs import ManagerBasedRlEnv
from unilab.errors import ConfigError
from unilab.managers import RewardTermCfg
from unilab.mdp.common import ROBOT, XY, commanded_speed, gaussian, sum_of_squares, twist_of
from unilab.mdp.rewards import posture
from unilab.rows import select
from unilab.scene import SceneEntityCfg
from unilab.scene.ray_sensor import RayCastSensor
from unilab.scene.sensors import BuiltinSensor
from unisim.math import constant, quat_apply_inverse


def track_angular_velocity(
    env: ManagerBasedRlEnv, std: Positive, command_name: str, asset_cfg: SceneEntityCfg = ROBOT
) -> Tensor:
    """One at the commanded turning rate with no rolling or pitching, falling off as a Gaussian."""
    rate = env.scene.entity(asset_cfg.name).data.shared.root_ang_vel_b
    return gaussian(rate - twist_of(env, command_name) * constant((0, 0, 1), env.device), std)


def _one_body(values: Tensor, asset_cfg: SceneEntityCfg) -> Tensor:
    """Of the body that `asset_cfg` names, or of the root if it names none."""
    if asset_cfg.body_ids == slice(None):
        return values[:, 0]
    chosen = select(values, asset_cfg.body_ids)
    if chosen.shape[1] != 1:
        raise ConfigError(f"It needs one body, and asset_cfg selects {chosen.shape[1]}.")
    return chosen[:, 0]


def upright(
    env: ManagerBasedRlEnv,
    std: Positive,
    asset_cfg: SceneEntityCfg = ROBOT,
    terrain_sensor_names: tuple[str, ...] | None = None,
) -> Tensor:
    """A Gaussian of the sine of a body's tilt, from the vertical or from the ground's normal.

    The normal is that of `terrain_normal_from_sensors`, if `terrain_sensor_names` is given.
    """
    quat = _one_body(env.scene.entity(asset_cfg.name).data.body_link_quat_w, asset_cfg)
    up = constant((0, 0, 1), env.device).expand(env.num_envs, 3)
    if terrain_sensor_names is not None:
        up = terrain_normal_from_sensors(env, terrain_sensor_names)
    return gaussian(quat_apply_inverse(quat, up), std, XY)


def terrain_normal_from_sensors(
    env: ManagerBasedRlEnv, sensor_names: tuple[str, ...], max_points: int = 32
) -> Tensor:
    """The upward normal of the plane that is nearest to the hits of some ray sensors.

    It takes up to `max_points` rays of each. Hits that span no plane give the vertical.
    """
    points, hits = [], []
    for name in sensor_names:
        sensor = env.scene[name]
        if not isinstance(sensor, RayCastSensor):
            raise ConfigError(f"'{name}' casts no rays. Name a RayCastSensorCfg.")
        data = sensor.data
        rays = data.distances.shape[1]
        taken = torch.linspace(0, rays - 1, min(rays, max_points), device=env.device).long()
        points.append(data.hit_pos_w[:, taken])
        hits.append(data.distances[:, taken] >= 0)
    hit = torch.cat(hits, dim=1).unsqueeze(2)
    places = torch.where(hit, torch.cat(points, dim=1), 0)
    centred = (places - places.sum(1, keepdim=True) / hit.sum(1, keepdim=True).clamp(min=1)) * hit
    spreads, axes = torch.linalg.eigh(centred.mT @ centred)
    normal = axes[..., 0] * torch.where(axes[:, 2:, 0] < 0, -1, 1)
    is_plane = (spreads[:, 1] > 1e-6 * spreads[:, 2]) & (spreads[:, 0] < 0.1 * spreads[:, 1])
    return torch.where(is_plane.unsqueeze(1), normal, constant((0, 0, 1), env.device))


def body_angular_velocity_penalty(
    env: ManagerBasedRlEnv, asset_cfg: SceneEntityCfg = ROBOT
) -> Tensor:
    """A body's squared angular velocity about the world's x and y axes."""
    rates = env.scene.entity(asset_cfg.name).data.body_link_ang_vel_w
    return sum_of_squares(_one_body(rates, asset_cfg), XY)


def angular_momentum_penalty(env: ManagerBasedRlEnv, sensor_name: str) -> Tensor:
    """The square of the reading of a `subtreeangmom` sensor."""
    sensor = env.scene[sensor_name]
    if not isinstance(sensor, BuiltinSensor):
        raise ConfigError(f"'{sensor_name}' is not one of MuJoCo's. Name a subtreeangmom sensor.")
    return sum_of_squares(sensor.data)


class variable_posture:
    """`posture`, with a `std` for standing, one for walking and one for running.

    The thresholds are of the commanded ground speed plus the size of the commanded turning rate.
    """

    _stored_state: ClassVar[dict[str, str]] = {}
    _GAITS = ("std_standing", "std_walking", "std_running")

    def __init__(self, cfg: RewardTermCfg, env: ManagerBasedRlEnv) -> None:
        shared = {"asset_cfg": cfg.params["asset_cfg"]}
        self._postures = [
            posture(
                RewardTermCfg(func=posture, weight=1, params=shared | {"std": cfg.params[key]}), env
            )
            for key in self._GAITS
        ]

    def __call__(
        self,
        env: ManagerBasedRlEnv,
        std_standing: dict[str, Positive],
        std_walking: dict[str, Positive],
        std_running: dict[str, Positive],
        asset_cfg: SceneEntityCfg,
        command_name: str,
        walking_threshold: NonNegative = 0.5,
        running_threshold: NonNegative = 1.5,
    ) -> Tensor:
        stds = zip(self._postures, (std_standing, std_walking, std_running), strict=True)
        standing, walking, running = (term(env, std, asset_cfg) for term, std in stds)
        speed = commanded_speed(twist_of(env, command_name))
        moving = torch.where(speed < running_threshold, walking, running)
        return torch.where(speed < walking_threshold, standing, moving)
