"""A clip in memory, and its resampling."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from unilab.errors import ConfigError
from unisim.math import quat_slerp

JOINT_KEYS = ("joint_pos", "joint_vel")
BODY_WIDTHS = {"body_pos_w": 3, "body_quat_w": 4, "body_lin_vel_w": 3, "body_ang_vel_w": 3}
KEYS = (*JOINT_KEYS, *BODY_WIDTHS)

_MAX_FRAMES = 1_000_000


@dataclass(frozen=True)
class MotionClip:
    """A motion in memory. The first dimension of each tensor is the frame.

    Bodies are link frames in the world, with `wxyz` quaternions.
    """

    fps: float
    joint_pos: Tensor
    joint_vel: Tensor
    body_pos_w: Tensor
    body_quat_w: Tensor
    body_lin_vel_w: Tensor
    body_ang_vel_w: Tensor

    def mapped(
        self, change: Callable[[str, Tensor], Tensor], fps: float | None = None
    ) -> MotionClip:
        return MotionClip(fps or self.fps, *(change(key, getattr(self, key)) for key in KEYS))

    def resampled(self, fps: float) -> MotionClip:
        """Returns the clip at another frame rate."""
        if math.isclose(fps, self.fps, rel_tol=1e-6):
            return self
        return self.mapped(lambda key, x: resample(x, self.fps, fps, key == "body_quat_w"), fps)


def resample(frames: Tensor, fps: float, new_fps: float, quaternions: bool = False) -> Tensor:
    """Frames at the new rate, from the time of the first up to, but not at, that of the last."""
    count = math.ceil(round((len(frames) - 1) / fps * new_fps, 6))
    if not 3 <= count <= _MAX_FRAMES:
        raise ConfigError(
            f"{len(frames)} frames at {fps:g} Hz make {count} at {new_fps:g} Hz, and a clip needs"
            f" from 3 to {_MAX_FRAMES:,}. Check the rates."
        )
    places = torch.arange(count, dtype=torch.float64) * (fps / new_fps)
    before = places.long().clamp(max=len(frames) - 2)
    share = (places - before).to(frames).view(-1, *(1,) * (frames.ndim - 1))
    return (quat_slerp if quaternions else torch.lerp)(frames[before], frames[before + 1], share)
