"""Ranges and random samples, under mjlab's names.

Samples come from Torch's global generator. Use `env.rng` to keep environments independent.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from unilab.compat.rotations import normalize
from unisim.math import quat_from_euler_xyz

Bound = Tensor | float
Size = int | Sequence[int]


def scale_transform(x: Tensor, lower: Tensor, upper: Tensor) -> Tensor:
    """Takes the range from `lower` to `upper` to that from -1 to 1."""
    return (2 * x - lower - upper) / (upper - lower)


def unscale_transform(x: Tensor, lower: Tensor, upper: Tensor) -> Tensor:
    """Takes the range from -1 to 1 to that from `lower` to `upper`."""
    return (x * (upper - lower) + lower + upper) / 2


def saturate(x: Tensor, lower: Tensor, upper: Tensor) -> Tensor:
    """`x`, clamped."""
    return x.minimum(upper).maximum(lower)


def copysign(mag: float, other: Tensor) -> Tensor:
    """The magnitude of `mag`, with each sign of `other`."""
    return torch.full_like(other, mag).copysign(other)


def sample_uniform(lower: Bound, upper: Bound, size: Size, device: Any) -> Tensor:
    """Samples from Torch's global generator. Use `env.rng` to keep environments independent."""
    return lower + (upper - lower) * torch.rand(size, device=device)


def sample_log_uniform(lower: Bound, upper: Bound, size: Size, device: Any) -> Tensor:
    """Samples whose logarithm is uniform."""
    low, high = (torch.as_tensor(bound, device=device).log() for bound in (lower, upper))
    return sample_uniform(low, high, size, device).exp()


def sample_gaussian(mean: Bound, std: Bound, size: Size, device: Any) -> Tensor:
    """Normal samples."""
    return mean + std * torch.randn(size, device=device)


def sample_triangle(lower: float, upper: float, size: Size, device: Any) -> Tensor:
    """Samples whose density is zero halfway between the bounds, and rises evenly to each."""
    signed = sample_uniform(-1, 1, size, device)
    return (lower + upper + (upper - lower) * signed.abs().sqrt().copysign(signed)) / 2


def sample_cylinder(radius: float, h_range: tuple[float, float], size: Size, device: Any) -> Tensor:
    """Points `(*size, 3)` on the side of a cylinder about z."""
    angle = sample_uniform(-math.pi, math.pi, size, device)
    height = sample_uniform(*h_range, size, device)
    return torch.stack([radius * angle.cos(), radius * angle.sin(), height], dim=-1)


def random_orientation(num: int, device: Any) -> Tensor:
    """Quaternions that are uniform over all rotations."""
    return normalize(torch.randn(num, 4, device=device))


def random_yaw_orientation(num: int, device: Any) -> Tensor:
    """Quaternions of uniform turns about z."""
    yaw = sample_uniform(0, math.tau, num, device)
    return quat_from_euler_xyz(0 * yaw, 0 * yaw, yaw)
