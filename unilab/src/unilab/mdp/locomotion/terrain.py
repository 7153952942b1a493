"""Terms for generated terrain: where environments start, and when they have crossed their tile."""

from __future__ import annotations

import torch
from torch import Tensor

from unilab.config import NonNegative
from unilab.envs import ManagerBasedRlEnv
from unilab.errors import ConfigError
from unilab.mdp.common import ROBOT, command_of
from unilab.mdp.locomotion.odometer import Odometer
from unilab.rows import accepts_mask
from unilab.scene import SceneEntityCfg, TerrainGeneratorCfg
from unilab.scene.terrain import Terrain
from unisim import Rows
from unisim.math import constant

_HEAD_START = 0.3
"""Metres that any robot may fall behind its command, since it starts an episode at rest."""


def _generated(env: ManagerBasedRlEnv) -> tuple[Terrain, TerrainGeneratorCfg]:
    terrain = env.scene.terrain
    if terrain is None or terrain.cfg.terrain_generator is None:
        raise ConfigError("It needs tiles. Set env.scene.terrain.terrain_generator, or remove it.")
    return terrain, terrain.cfg.terrain_generator


def _from_origin(env: ManagerBasedRlEnv, asset_cfg: SceneEntityCfg) -> Tensor:
    return (env.scene.entity(asset_cfg.name).data.root_link_pos_w - env.scene.env_origins)[:, :2]


def _stuck(env: ManagerBasedRlEnv, command_name: str) -> Tensor:
    command, term = command_of(env, command_name), env.command_manager.get_term(command_name)
    odometer: Odometer | None = getattr(term, "odometer", None)
    if odometer is None:
        return command.new_zeros(env.num_envs, dtype=torch.bool)
    behind = odometer.commanded - odometer.covered
    return behind > (odometer.commanded / 2).clamp(min=_HEAD_START)


@accepts_mask
def terrain_levels_vel(
    env: ManagerBasedRlEnv, env_ids: Rows, command_name: str, asset_cfg: SceneEntityCfg = ROBOT
) -> dict[str, Tensor]:
    """Up a level for getting half a tile from the start, down for falling or getting stuck.

    A fall is an end that is not a time-out. A robot is stuck if it covered under half of the path
    that its commands asked for during the episode, which a `UniformVelocityCommand` measures.
    With a command of another class, only a fall moves an environment down.
    """
    terrain, tiles = _generated(env)
    half_tile = constant(tiles.size, env.device) / 2
    up = (_from_origin(env, asset_cfg) / half_tile).norm(dim=1) > 1
    down = ~up & (env.reset_terminated | _stuck(env, command_name))
    # An environment that has not stepped is wherever the model put it, and has shown nothing.
    judged = env.mask(env_ids) & (env.episode_length_buf > 0)
    terrain.update_env_origins(judged, up, down)
    levels = terrain.terrain_levels.float()
    if not tiles.curriculum:  # A column then has tiles of all kinds.
        return {"mean": levels.mean(), "max": levels.max()}
    kinds = (
        terrain.terrain_types == torch.arange(len(tiles.sub_terrains), device=env.device)[:, None]
    )
    by_kind = zip(tiles.sub_terrains, (levels * kinds).sum(1) / kinds.sum(1), strict=True)
    return {"mean": levels.mean(), "max": levels.max(), **dict(by_kind)}


@accepts_mask
def randomize_terrain(env: ManagerBasedRlEnv, env_ids: Rows) -> None:
    """An event that picks a random tile. Put it before the one that places the robot."""
    _generated(env)[0].randomize_env_origins(env_ids)


def terrain_edge_reached(env: ManagerBasedRlEnv, asset_cfg: SceneEntityCfg = ROBOT) -> Tensor:
    """The root has left the tile that it started on. Make it a time-out."""
    size = constant(_generated(env)[1].size, env.device)
    return (_from_origin(env, asset_cfg).abs() > size / 2).any(1)


def out_of_terrain_bounds(
    env: ManagerBasedRlEnv, margin: NonNegative = 0.3, asset_cfg: SceneEntityCfg = ROBOT
) -> Tensor:
    """The root is within `margin` of the edge of the whole terrain. Make it a time-out."""
    extent = constant(_generated(env)[1].extent, env.device)
    place = env.scene.entity(asset_cfg.name).data.root_link_pos_w[:, :2]
    return (place.abs() > extent / 2 - margin).any(1)


def terrain_height_below_minimum(
    env: ManagerBasedRlEnv, sensor_name: str, minimum_height: float
) -> Tensor:
    """Some frame of a `TerrainHeightSensor` is too near the ground."""
    heights: Tensor = env.scene[sensor_name].data.heights
    return (heights < minimum_height).any(1)
