"""Terms for handling an object, which is an entity of its own."""

from __future__ import annotations

import torch
from torch import Tensor

from unilab.config import Positive
from unilab.envs import ManagerBasedRlEnv
from unilab.rows import select
from unilab.scene import SceneEntityCfg
from unisim.math import matrix_from_quat


def object_from_site(env: ManagerBasedRlEnv, object_name: str, site: SceneEntityCfg) -> Tensor:
    """The object's position relative to a site, or to the mean of several, in the world's axes."""
    hand = select(env.scene.entity(site.name).data.site_pos_w, site.site_ids).mean(1)
    return env.scene.entity(object_name).data.root_link_pos_w - hand


def object_pose(env: ManagerBasedRlEnv, object_name: str) -> Tensor:
    """The object's position from the environment's origin, then two columns of its rotation."""
    data = env.scene.entity(object_name).data
    axes = matrix_from_quat(data.root_link_quat_w)[..., :2].flatten(1)
    return torch.cat([data.root_link_pos_w - env.scene.env_origins, axes], dim=1)


def site_near_object(
    env: ManagerBasedRlEnv, object_name: str, site: SceneEntityCfg, std: Positive
) -> Tensor:
    """One at the object's origin, and about a quarter at `std` from it."""
    return 1 - torch.tanh(object_from_site(env, object_name, site).norm(dim=1) / std)


def all_in_contact(env: ManagerBasedRlEnv, sensor_name: str) -> Tensor:
    """One when every primary of a contact sensor touches."""
    found: Tensor = env.scene[sensor_name].data.found
    return (found > 0).all(1).float()


def object_lifted(env: ManagerBasedRlEnv, object_name: str, height: Positive) -> Tensor:
    """Rises from zero at the object's default height to one at `height` above it."""
    data = env.scene.entity(object_name).data
    rise = data.root_link_pos_w[:, 2] - data.default_root_state[:, 2] - env.scene.env_origins[:, 2]
    return (rise / height).clamp(0, 1)
