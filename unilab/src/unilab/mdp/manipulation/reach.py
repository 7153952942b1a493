"""Reaching for a point: the command and its reward."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor

from unilab.config import Positive
from unilab.envs import ManagerBasedRlEnv
from unilab.errors import ConfigError
from unilab.managers import CommandTerm, CommandTermCfg
from unilab.rows import accepts_mask
from unilab.scene import DebugVisualizer, Entity
from unisim.math import quat_apply

_TARGETS = 2048


@dataclass(kw_only=True)
class ReachCommandCfg(CommandTermCfg):
    """A point for a site to reach, from its default position and along the root's axes.

    Each point is where the site is in some pose of the joints, so it is always within reach.
    """

    entity_name: str
    """The name of the arm."""
    site_name: str
    """The site that is to reach the point."""
    joint_offset: Positive = 0.6
    """The farthest that those poses are from the default, in radians.

    A slide moves by this share of half of its range.
    """

    def build(self, env: ManagerBasedRlEnv) -> ReachCommand:
        return ReachCommand(self, env)


class ReachCommand(CommandTerm):
    """The command to reach. Its metric is the distance at the end of the episode, in metres."""

    cfg: ReachCommandCfg
    _stored_state: ClassVar = {"target": "_target"}

    def __init__(self, cfg: ReachCommandCfg, env: ManagerBasedRlEnv) -> None:
        super().__init__(cfg, env)
        entity = env.scene.entity(cfg.entity_name)
        sites, names = entity.find_sites(cfg.site_name)
        if len(sites) != 1:
            raise ConfigError(f"site_name must match one site, and it matches {names}.")
        self._data, self._site = entity.data, sites[0]
        places = _reachable(env, entity, names[0], cfg.joint_offset).to(self.device, torch.float32)
        self._home, self._targets = places[0], places[1:] - places[0]
        self._target = torch.zeros(self.num_envs, 3, device=self.device)
        self.metrics["error_distance"] = torch.zeros(self.num_envs, device=self.device)

    @property
    def command(self) -> Tensor:
        return self._target

    @property
    def target_pos_w(self) -> Tensor:
        """The point in the world frame, `(num_envs, 3)`."""
        data = self._data
        return data.root_link_pos_w + quat_apply(data.root_link_quat_w, self._home + self._target)

    @property
    def distance(self) -> Tensor:
        """From the site to the point, in metres."""
        distance: Tensor = (self._data.site_pos_w[:, self._site] - self.target_pos_w).norm(dim=1)
        return distance

    def _update_metrics(self) -> None:
        self.metrics["error_distance"].copy_(self.distance)

    @accepts_mask
    def _resample_command(self, env_ids: Tensor) -> None:
        chosen = self._targets[self._env.rng.integers(0, _TARGETS - 1)]
        torch.where(self._env.mask(env_ids).unsqueeze(1), chosen, self._target, out=self._target)

    @accepts_mask
    def _update_command(self, env_ids: Tensor | None) -> None:
        """The point stays where it is."""

    def _debug_vis_impl(self, visualizer: DebugVisualizer) -> None:
        radius = 0.05 * self._targets.abs().max().item()
        visualizer.add_sphere(self.target_pos_w[visualizer.env_idx], radius, (0.1, 0.3, 0.9))


def _reachable(env: ManagerBasedRlEnv, entity: Entity, site: str, offset: float) -> Tensor:
    """The site's position in the default pose, and then in poses around it."""
    backend, data = env.sim.backend, entity.data
    low, high = data.soft_joint_pos_limits[0].cpu().unbind(-1)
    slides = torch.tensor([backend.info.joints[i].kind == "slide" for i in entity.info.joints])
    reach = offset * torch.where(slides & high.isfinite(), (high - low) / 2, 1)
    default = data.default_joint_pos[0].cpu()
    low, high = (default - reach).clamp(low, high), (default + reach).clamp(low, high)
    # The same points for every seed and run, so that their scores can be compared.
    shares = torch.quasirandom.SobolEngine(entity.num_joints).draw(_TARGETS)
    poses = backend.get_default("qpos")[0].cpu().repeat(_TARGETS + 1, 1)
    poses[:, entity.info.joint_qpos] = torch.cat([default[None], low.lerp(high, shares)])
    return backend.scene.site_jacobian(f"{entity.name}/{site}", poses)[0]


def site_near_target(env: ManagerBasedRlEnv, command_name: str, std: Positive) -> Tensor:
    """One at the point of a `ReachCommand`, and about a quarter at `std` from it."""
    command = env.command_manager.get_term(command_name)
    if not isinstance(command, ReachCommand):
        raise ConfigError(f"The command '{command_name}' must be a ReachCommandCfg.")
    return 1 - torch.tanh(command.distance / std)
