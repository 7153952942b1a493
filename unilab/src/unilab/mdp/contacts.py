"""Terms that read contact sensors, with mjlab's names and parameters.

Where a term takes `command_name`, it is zero unless the commanded ground speed plus the size of
the commanded turning rate is over `command_threshold`.
"""

from __future__ import annotations

from typing import ClassVar

import torch
from torch import Tensor

from unilab.config import NonNegative, Positive
from unilab.envs import ManagerBasedRlEnv
from unilab.errors import ConfigError
from unilab.managers import RewardTermCfg
from unilab.mdp.common import ROBOT, command_of, commanded_speed
from unilab.rows import accepts_mask, select
from unilab.scene import SceneEntityCfg
from unilab.scene.contact_sensor import ContactSensor
from unilab.scene.ray_sensor import TerrainHeightSensor
from unisim import Rows


def foot_air_time(env: ManagerBasedRlEnv, sensor_name: str) -> Tensor:
    """An observation: the seconds for which each foot has been in the air."""
    air_time = _contact_sensor(env, sensor_name).data.current_air_time
    if air_time is None:
        raise ConfigError(f"Set track_air_time=True on sensor '{sensor_name}'.")
    return air_time


def foot_contact(env: ManagerBasedRlEnv, sensor_name: str) -> Tensor:
    """An observation: one for each foot that is in contact, and zero for the others."""
    found = _required(_contact_sensor(env, sensor_name).data.found, "found", sensor_name)
    return (found > 0).float()


def foot_contact_forces(env: ManagerBasedRlEnv, sensor_name: str) -> Tensor:
    """An observation: `log(1 + |f|)` of each component of each force, with its sign."""
    force = _required(_contact_sensor(env, sensor_name).data.force, "force", sensor_name)
    return force.abs().log1p().copysign(force).flatten(1)


def foot_height(env: ManagerBasedRlEnv, sensor_name: str) -> Tensor:
    """An observation: the height of each frame of a height sensor over the ground."""
    sensor = env.scene[sensor_name]
    if not isinstance(sensor, TerrainHeightSensor) or sensor.cfg.reduction == "none":
        raise ConfigError(
            f"It needs one height for each foot, which '{sensor_name}' does not give. Name a"
            " TerrainHeightSensorCfg whose reduction is not 'none'."
        )
    heights = sensor.data.heights
    assert heights is not None
    return heights


def feet_air_time(
    env: ManagerBasedRlEnv,
    sensor_name: str,
    threshold_min: NonNegative = 0.05,
    threshold_max: NonNegative = 0.5,
    command_name: str | None = None,
    command_threshold: NonNegative = 0.5,
) -> Tensor:
    """How many feet have an air time between `threshold_min` and `threshold_max` seconds."""
    air_time = foot_air_time(env, sensor_name)
    swinging = (air_time > threshold_min) & (air_time < threshold_max)
    return _while_moving(env, swinging.float().sum(1), command_name, command_threshold)


def feet_slip(
    env: ManagerBasedRlEnv,
    sensor_name: str,
    command_name: str,
    command_threshold: NonNegative = 0.01,
    asset_cfg: SceneEntityCfg = ROBOT,
) -> Tensor:
    """The sum of the squared ground speeds of the feet that are in contact.

    `asset_cfg` selects a site on each foot, in the order of the sensor's primaries.
    """
    found = _required(_contact_sensor(env, sensor_name).data.found, "found", sensor_name)
    velocity = _ground_velocity(env, asset_cfg, sensor_name, found.shape[1])
    cost = (velocity.square().sum(2) * (found > 0)).sum(1)
    return _while_moving(env, cost, command_name, command_threshold)


def feet_clearance(
    env: ManagerBasedRlEnv,
    target_height: float,
    height_sensor_name: str,
    command_name: str | None = None,
    command_threshold: NonNegative = 0.01,
    asset_cfg: SceneEntityCfg = ROBOT,
) -> Tensor:
    """The sum of each foot's distance from `target_height` over the ground, times its ground speed.

    `asset_cfg` selects a site on each foot, in the order of the height sensor's frames.
    """
    heights = foot_height(env, height_sensor_name)
    speed = _ground_velocity(env, asset_cfg, height_sensor_name, heights.shape[1]).norm(dim=2)
    cost = ((heights - target_height).abs() * speed).sum(1)
    return _while_moving(env, cost, command_name, command_threshold)


class feet_swing_height:
    """For each foot that lands, the square of the share by which its swing missed `target_height`.

    The height sensor's frames are in the order of the contact sensor's primaries.
    """

    _stored_state: ClassVar = {"peaks": "_peaks"}

    def __init__(self, cfg: RewardTermCfg, env: ManagerBasedRlEnv) -> None:
        self._env = env
        self._peaks = torch.zeros_like(foot_height(env, cfg.params["height_sensor_name"]))

    @accepts_mask
    def reset(self, env_ids: Rows = None) -> None:
        self._peaks.masked_fill_(self._env.mask(env_ids).unsqueeze(1), 0)

    def __call__(
        self,
        env: ManagerBasedRlEnv,
        sensor_name: str,
        height_sensor_name: str,
        target_height: Positive,
        command_name: str,
        command_threshold: NonNegative,
    ) -> Tensor:
        touching, heights = foot_contact(env, sensor_name), foot_height(env, height_sensor_name)
        if touching.shape != heights.shape:
            raise ConfigError(
                f"'{sensor_name}' and '{height_sensor_name}' must have the same feet."
            )
        self._peaks.clamp_(min=heights * (1 - touching))
        landed = _contact_sensor(env, sensor_name).compute_first_contact(env.step_dt)
        cost = ((self._peaks / target_height - 1).square() * landed).sum(1)
        self._peaks.masked_fill_(landed, 0)
        return _while_moving(env, cost, command_name, command_threshold)


def soft_landing(
    env: ManagerBasedRlEnv,
    sensor_name: str,
    command_name: str | None = None,
    command_threshold: NonNegative = 0.05,
) -> Tensor:
    """The sum of the contact forces, in newtons, of the feet that landed during this step."""
    sensor = _contact_sensor(env, sensor_name)
    if sensor.cfg.num_slots != 1:
        raise ConfigError(f"It needs one force for each foot. Set num_slots=1 on '{sensor_name}'.")
    force = _required(sensor.data.force, "force", sensor_name).norm(dim=2)
    cost = (force * sensor.compute_first_contact(env.step_dt)).sum(1)
    return _while_moving(env, cost, command_name, command_threshold)


def self_collision_cost(
    env: ManagerBasedRlEnv, sensor_name: str, force_threshold: NonNegative = 10.0
) -> Tensor:
    """How many substeps in the sensor's history have a force over `force_threshold` newtons.

    If the sensor keeps no history of forces, it is the number of contacts now, of any force.
    """
    data = _contact_sensor(env, sensor_name).data
    if data.force_history is None:
        return _required(data.found, "found", sensor_name).float().sum(1)
    return (data.force_history.norm(dim=3) > force_threshold).any(1).float().sum(1)


def illegal_contact(
    env: ManagerBasedRlEnv, sensor_name: str, force_threshold: NonNegative = 10.0
) -> Tensor:
    """Some force in the sensor's history is over `force_threshold` newtons.

    If the sensor keeps no history of forces, any contact now counts.
    """
    return self_collision_cost(env, sensor_name, force_threshold) > 0


def _contact_sensor(env: ManagerBasedRlEnv, name: str) -> ContactSensor:
    sensor = env.scene[name]
    if not isinstance(sensor, ContactSensor):
        raise ConfigError(f"'{name}' is not a contact sensor. Name a ContactSensorCfg.")
    return sensor


def _required(reading: Tensor | None, field: str, sensor_name: str) -> Tensor:
    if reading is None:
        raise ConfigError(f"Add '{field}' to the fields of sensor '{sensor_name}'.")
    return reading


def _ground_velocity(
    env: ManagerBasedRlEnv, feet: SceneEntityCfg, sensor_name: str, readings: int
) -> Tensor:
    """`(num_envs, feet, 2)`, in the world frame."""
    velocity = select(env.scene.entity(feet.name).data.site_lin_vel_w, feet.site_ids)
    if velocity.shape[1] != readings:
        raise ConfigError(
            f"Sensor '{sensor_name}' has {readings} readings, but asset_cfg selects"
            f" {velocity.shape[1]} sites. Set its site_names to one site for each reading."
        )
    return velocity[..., :2]


def _while_moving(
    env: ManagerBasedRlEnv, value: Tensor, command_name: str | None, threshold: float
) -> Tensor:
    if command_name is None:
        return value
    return torch.where(commanded_speed(command_of(env, command_name)) > threshold, value, 0.0)
