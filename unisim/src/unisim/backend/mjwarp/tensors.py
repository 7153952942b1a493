"""MuJoCo Warp's model and data, as Torch sees them."""

from __future__ import annotations

import torch
import warp as wp
from torch import Tensor

from unisim.math import quat_apply, quat_mul


class TorchViews(dict[str, Tensor]):
    """Tensors that share the memory of an engine struct's arrays, made when first asked for."""

    def __init__(self, struct: object) -> None:
        self._struct = struct

    @torch.inference_mode(False)
    def __missing__(self, name: str) -> Tensor:
        view: Tensor = wp.to_torch(getattr(self._struct, name))
        self[name] = view
        return view


def pose_geoms(model: TorchViews, data: TorchViews) -> None:
    """Puts every geom on its body. The engine's own kinematics passes over the static ones."""
    pos, quat = (data[name].index_select(1, model["geom_bodyid"]) for name in ("xpos", "xquat"))
    data["geom_xpos"].copy_(pos + quat_apply(quat, model["geom_pos"].expand_as(pos)))
    data["geom_xquat"].copy_(quat_mul(quat, model["geom_quat"].expand_as(quat)))
