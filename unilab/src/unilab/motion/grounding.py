"""Puts a clip whose feet float, or sink, on flat ground."""

from __future__ import annotations

import dataclasses

import torch

import unisim
from unilab.errors import ConfigError
from unilab.motion.clip import MotionClip
from unisim.math import matrix_from_quat, quat_apply, quat_mul

_SHARE_BELOW = 0.25
"""Of the frames, so that neither a jump nor a few frames that dip decide the height."""


def put_on_ground(clip: MotionClip, scene: unisim.ComposedScene, name: str) -> MotionClip:
    """The clip, moved so that the lowest point that collides is mostly at the height zero."""
    model, entity = scene.model, scene.info.entity(name)
    geoms = [i for i in entity.geoms if model.geom_contype[i] or model.geom_conaffinity[i]]
    if not geoms:
        raise ConfigError(f"on_ground needs feet, and nothing of '{name}' collides.")
    bodies = (model.geom_bodyid[geoms] - entity.bodies.start).tolist()
    place, turn, bounds = (
        torch.tensor(array[geoms], dtype=torch.float32)
        for array in (model.geom_pos, model.geom_quat, model.geom_aabb)
    )
    pos, quat = clip.body_pos_w[:, bodies], clip.body_quat_w[:, bodies]
    upward = matrix_from_quat(quat_mul(quat, turn))[..., 2, :]
    heights = (pos + quat_apply(quat, place))[..., 2]
    lowest = heights + (upward * bounds[:, :3] - upward.abs() * bounds[:, 3:]).sum(-1)
    lift = torch.tensor([0, 0, lowest.amin(1).quantile(_SHARE_BELOW)])
    return dataclasses.replace(clip, body_pos_w=clip.body_pos_w - lift)
