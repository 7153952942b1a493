"""Fields that follow from body state, computed in Torch for every adapter."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias

import torch
from torch import Tensor

from unisim.backend.runtime.reader import BackendReader
from unisim.math import cross, quat_apply, quat_apply_inverse, quat_conjugate, quat_mul

Recipe: TypeAlias = Callable[[], Tensor]
"""Computes a field from views that were bound when the recipe was made."""

FRAME_PARTS = ("pos", "quat", "lin_vel", "ang_vel")
FRAME_FIELDS = tuple(f"{kind}_{part}" for kind in ("com", "site", "geom") for part in FRAME_PARTS)
"""World-frame state of each body's inertial frame, of each site and of each geom."""


def frame_recipe(backend: BackendReader, field: str) -> Recipe:
    """The recipe of one of `FRAME_FIELDS`."""
    kind, part = field.split("_", 1)
    info = backend.info
    if kind == "com":
        bodies: Tensor | slice = slice(None)
        offset, turn = backend.get_view("body_ipos"), backend.get_model_values("body_iquat")
    else:
        frames = info.sites if kind == "site" else info.geoms
        bodies = torch.tensor([f.body for f in frames], dtype=torch.long, device=backend.device)
        offset, turn = (backend.get_model_values(f"{kind}_local_{p}") for p in ("pos", "quat"))

    own = backend.get_view(f"body_{part}")
    if part == "ang_vel":
        return lambda: own[:, bodies]
    if part == "quat":
        return lambda: quat_mul(own[:, bodies], turn)
    quat = backend.get_view("body_quat")
    if part == "pos":
        return lambda: own[:, bodies] + quat_apply(quat[:, bodies], offset)
    spin = backend.get_view("body_ang_vel")
    return lambda: own[:, bodies] + cross(spin[:, bodies], quat_apply(quat[:, bodies], offset))


def body_state_recipe(backend: BackendReader, bodies: range, in_base_frame: bool) -> Recipe:
    """Position, quaternion, linear and angular velocity of `bodies`, side by side."""
    pos, quat, lin_vel, ang_vel = (
        backend.get_view(f"body_{part}")[:, bodies.start : bodies.stop] for part in FRAME_PARTS
    )
    if not in_base_frame:
        return lambda: torch.cat([pos, quat, lin_vel, ang_vel], dim=-1)
    base_pos, base_quat = pos[:, :1], quat[:, :1]
    return lambda: torch.cat(
        [
            quat_apply_inverse(base_quat, pos - base_pos),
            quat_mul(quat_conjugate(base_quat), quat),
            quat_apply_inverse(base_quat, lin_vel),
            quat_apply_inverse(base_quat, ang_vel),
        ],
        dim=-1,
    )
