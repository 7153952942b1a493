"""Puts a composed scene on the device as one MuJoCo Warp model, batched over environments."""

from __future__ import annotations

import dataclasses
from collections.abc import Collection
from typing import Any

import mujoco_warp as mjw
import numpy as np
import warp as wp

from unisim import ComposedScene, UnsupportedError
from unisim.backend.toolkit import mujoco_model_array

_WRITTEN = (
    *("body_mass", "body_inertia", "body_ipos", "geom_friction"),
    *("dof_armature", "dof_damping", "dof_frictionloss"),
    *("actuator_gainprm", "actuator_biasprm", "actuator_forcerange"),
)
_DERIVED = (
    *("body_subtreemass", "body_invweight0", "dof_invweight0"),
    *("tendon_invweight0", "actuator_acc0"),
)
"""What `set_const` computes from `_WRITTEN`. Unless batched, they keep the first world's value."""

_DERIVED_FROM_STRUCTURE = (
    *("geom_aabb", "geom_rbound", "tendon_length0", "eq_data"),
    *("cam_pos0", "cam_poscom0", "cam_mat0", "light_pos0", "light_poscom0", "light_dir0"),
)

_UNUSED = ("key_", "bvh_", "dof_length", "opt", "callback", "block_dim")
"""Fields that environments share, but in which variants may differ, as no step reads them."""


def put_scene(scene: ComposedScene, structure: Collection[str] = ()) -> Any:
    """The model of every environment, on Warp's current device.

    `structure` has the fields beyond `MODEL_FIELDS` to be written. Environments share the others.
    """
    batched = [*_WRITTEN, *_DERIVED, *map(mujoco_model_array, structure)]
    batched += _DERIVED_FROM_STRUCTURE if structure else ()
    try:
        variants = [mjw.put_model(model) for model in scene.models]
        varying = _varying_fields(scene, variants)
        sizes = dict.fromkeys((*batched, *varying), scene.num_envs)
        model = mjw.put_model(scene.model, batch_sizes=sizes)
    except UnsupportedError:
        raise
    except NotImplementedError as error:
        raise UnsupportedError(f"Backend 'mjwarp' cannot load this scene: {error}") from error
    for name in varying:
        values = np.concatenate([getattr(variant, name).numpy() for variant in variants])
        getattr(model, name).assign(values[scene.row_model])
    gravity = np.tile(scene.model.opt.gravity, (scene.num_envs, 1))
    model.opt.gravity = wp.array(gravity, dtype=wp.vec3)
    model.has_tendon_stiffness |= "tendon_stiffness" in structure
    model.has_tendon_damping |= "tendon_damping" in structure
    return model


def _varying_fields(scene: ComposedScene, variants: list[Any]) -> list[str]:
    first, *others = variants
    unused: tuple[str, ...] = _UNUSED
    if not any(sensor.kind in ("touch", "insidesite") for sensor in scene.info.sensors.values()):
        unused += ("site_size",)
    varying = []
    for field in dataclasses.fields(first):
        name = field.name
        if name.startswith(unused) or all(
            _equal(getattr(first, name), getattr(other, name)) for other in others
        ):
            continue
        if getattr(field.type, "shape", (0,))[0] != "*":
            raise UnsupportedError(
                f"Backend 'mjwarp' does not support variants that differ in '{name}', which its"
                " environments share. Give every variant the same value."
            )
        varying.append(name)
    return varying


def _equal(a: Any, b: Any) -> bool:
    if isinstance(a, wp.array):
        return np.array_equal(a.numpy(), b.numpy())
    if isinstance(a, tuple | list):
        return len(a) == len(b) and all(map(_equal, a, b))
    if dataclasses.is_dataclass(a):
        return all(_equal(getattr(a, f.name), getattr(b, f.name)) for f in dataclasses.fields(a))
    return np.array_equal(a, b)
