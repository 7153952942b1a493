"""Helpers that terms written for mjlab import from its `utils.lab_api`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from unilab.scene.patterns import match_values
from unisim.math import (
    matrix_from_quat,
    quat_apply,
    quat_apply_inverse,
    quat_error_magnitude,
    quat_from_euler_xyz,
    quat_mul,
    subtract_frame_transforms,
    wrap_to_pi,
    yaw_quat,
)
from unisim.math import quat_conjugate as quat_inv

__all__ = [
    "matrix_from_quat",
    "quat_apply",
    "quat_apply_inverse",
    "quat_error_magnitude",
    "quat_from_euler_xyz",
    "quat_inv",
    "quat_mul",
    "resolve_matching_names_values",
    "sample_uniform",
    "subtract_frame_transforms",
    "wrap_to_pi",
    "yaw_quat",
]


def sample_uniform(
    lower: Tensor | float, upper: Tensor | float, size: int | Sequence[int], device: Any
) -> Tensor:
    """Samples from Torch's global generator. Use `env.rng` to keep environments independent."""
    return lower + (upper - lower) * torch.rand(size, device=device)


def resolve_matching_names_values(
    data: Mapping[str, Any], list_of_strings: Sequence[str]
) -> tuple[list[int], list[str], list[Any]]:
    """The index, name and value of each name that a key of `data` matches, in their order."""
    found = match_values(data, list_of_strings, "name")
    ids = [i for i, name in enumerate(list_of_strings) if name in found]
    names = [list_of_strings[i] for i in ids]
    return ids, names, [found[name] for name in names]
