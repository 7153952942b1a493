"""Depth images and points in a camera's frame, under mjlab's names.

`intrinsics` is a camera's matrix, `(3, 3)`, or one for each image. The camera looks along z.
"""

from __future__ import annotations

import torch
from torch import Tensor


def _as_images(depth: Tensor) -> Tensor:
    """`(images, height, width)`, from that or from one image, with or without a last 1."""
    images = depth.squeeze(-1) if depth.ndim > 2 else depth
    if images.ndim not in (2, 3):
        raise ValueError(f"Depth images cannot have the shape {tuple(depth.shape)}.")
    return images.reshape(-1, *images.shape[-2:])


def _directions(images: Tensor, intrinsics: Tensor) -> Tensor:
    """`(images, height, width, 3)`: where each pixel looks, at a depth of 1."""
    rows, columns = (torch.arange(count).to(images) for count in images.shape[1:])
    v, u = torch.meshgrid(rows, columns, indexing="ij")
    pixels = torch.stack([u, v, torch.ones_like(u)], dim=-1)
    return pixels @ intrinsics.inverse().mT.reshape(-1, 1, 3, 3)


def orthogonalize_perspective_depth(depth: Tensor, intrinsics: Tensor) -> Tensor:
    """Turns distances from the camera into distances from its image plane."""
    images = _as_images(depth)
    lengths: Tensor = _directions(images, intrinsics).norm(dim=-1)
    return (images / lengths).view_as(depth)


def unproject_depth(depth: Tensor, intrinsics: Tensor, is_ortho: bool = True) -> Tensor:
    """The point of each pixel, column by column: `(pixels, 3)`, or that for each image."""
    images = _as_images(depth if is_ortho else orthogonalize_perspective_depth(depth, intrinsics))
    points = (_directions(images, intrinsics) * images.unsqueeze(-1)).transpose(1, 2).flatten(1, 2)
    return points[0] if depth.ndim == 2 or depth.shape[2:] == (1,) else points


def project_points(points: Tensor, intrinsics: Tensor) -> Tensor:
    """The column, row and depth of `(points, 3)`, or of several such sets: `(sets, points, 3)`."""
    projected = points.reshape(-1, *points.shape[-2:]) @ intrinsics.mT
    return torch.cat([projected[..., :2] / projected[..., 2:], projected[..., 2:]], dim=-1)
