"""Observation terms that read a camera sensor. Each gives `(num_envs, channels, height, width)`."""

from __future__ import annotations

from torch import Tensor

from unilab.config import NonNegative, Positive
from unilab.envs import ManagerBasedRlEnv
from unilab.errors import ConfigError
from unilab.mdp.manipulation.lifting import LiftingCommand
from unilab.scene import CameraSensor


def _image(env: ManagerBasedRlEnv, sensor_name: str, kind: str) -> Tensor:
    sensor = env.scene[sensor_name]
    if not isinstance(sensor, CameraSensor) or kind not in sensor.cfg.data_types:
        raise ConfigError(f"'{sensor_name}' must be a camera with '{kind}' among its data_types.")
    return sensor.read(kind).permute(0, 3, 1, 2)


def camera_rgb(env: ManagerBasedRlEnv, sensor_name: str) -> Tensor:
    """The colours, from 0 to 1."""
    return _image(env, sensor_name, "rgb") / 255


def camera_depth(
    env: ManagerBasedRlEnv,
    sensor_name: str,
    cutoff_distance: Positive,
    min_depth: NonNegative = 0.01,
) -> Tensor:
    """The depth as a share of `cutoff_distance`, up to 1. The sky reads as `min_depth`."""
    return _image(env, sensor_name, "depth").clamp(min_depth, cutoff_distance) / cutoff_distance


def camera_segmentation(env: ManagerBasedRlEnv, sensor_name: str) -> Tensor:
    """The id of the geom at each pixel, and MuJoCo's number for geoms. Both are -1 for the sky."""
    return _image(env, sensor_name, "segmentation").clone()


def camera_target_cube_mask(env: ManagerBasedRlEnv, sensor_name: str, command_name: str) -> Tensor:
    """One at the pixels of the object that a lifting command asks for, and zero elsewhere."""
    command = env.command_manager.get_term(command_name)
    if not isinstance(command, LiftingCommand):
        raise ConfigError(f"The command '{command_name}' must be a lifting command.")
    geoms = _image(env, sensor_name, "segmentation")[:, :1]
    return (geoms == command.target_geom_ids[..., None, None]).any(1, keepdim=True).float()
