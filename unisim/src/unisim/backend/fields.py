"""The names of the tensors that a backend publishes or accepts, and their MuJoCo meaning.

Shapes follow the environment dimension. `docs/backends.md` states the frames and units.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

REQUIRED_FIELDS = ("qpos", "qvel", "body_pos", "body_quat", "body_lin_vel", "body_ang_vel")
"""Every adapter reads these from its engine."""

FORCE_FIELDS = ("qacc", "actuator_force", "qfrc_actuator")
"""Optional. They report the last substep."""

TENDON_FIELDS = ("tendon_length", "tendon_velocity")
"""Optional. They follow from the state."""

INPUT_FIELDS = ("ctrl", "body_wrench", "mocap_pos", "mocap_quat")
"""Inputs, which hold until they are written again or a new episode starts."""

MODEL_FIELDS = (
    "body_mass",
    "body_inertia",
    "body_ipos",
    "geom_friction",
    "dof_armature",
    "dof_damping",
    "dof_frictionloss",
    "actuator_kp",
    "actuator_kd",
    "actuator_forcerange",
    "gravity",
)
"""Properties of the model that may differ between environments. They outlive episodes."""

STRUCTURE_FIELDS = (
    *("body_local_pos", "body_local_quat", "body_iquat"),
    *("geom_local_pos", "geom_local_quat", "geom_size", "site_local_pos", "site_local_quat"),
    *("qpos0", "jnt_range", "jnt_stiffness", "pair_friction"),
    *("tendon_armature", "tendon_damping", "tendon_frictionloss", "tendon_stiffness"),
)
"""More model fields, which most engines fix when they load. Declare them before `materialize`.

A `local` pose is in the frame of the parent body.
"""

APPEARANCE_FIELDS = (
    *("cam_pos", "cam_quat", "cam_fovy", "cam_intrinsic", "geom_rgba", "geom_matid"),
    *("light_pos", "light_dir", "light_ambient", "light_diffuse", "light_specular"),
    *("light_attenuation", "light_cutoff", "light_exponent"),
    *("mat_rgba", "mat_emission", "mat_specular", "mat_shininess", "mat_texid", "mat_texrepeat"),
)
"""Model fields that only a `Camera` reads. They never reach an adapter."""

ALL_MODEL_FIELDS = (*MODEL_FIELDS, *STRUCTURE_FIELDS, *APPEARANCE_FIELDS)

RANDOMIZED_FIELDS = (*ALL_MODEL_FIELDS, "push", "body_wrench")
"""What `DomainRandomizationCapabilities` speaks of."""

SENSOR_PREFIX = "sensor:"
"""The field of the sensor `robot/gyro` is `sensor:robot/gyro`."""

MUJOCO_ARRAYS = {
    "body_pos": "xpos",
    "body_quat": "xquat",
    "site_pos": "site_xpos",
    "body_wrench": "xfrc_applied",
    "tendon_length": "ten_length",
    "tendon_velocity": "ten_velocity",
}
"""The `mjData` array behind each field that has another name there."""


def read_mujoco_data(
    field: str, get: Callable[[str], Any], body_rootid: Any, cross: Callable[..., Any] = np.cross
) -> Any:
    """A state or input field, from arrays laid out as in `mjData`, with any leading dimensions.

    Args:
        field: Any field but a sensor's.
        get: Gives an `mjData` array by name, as NumPy or Torch.
        body_rootid: The model's array of that name, in a form that can index those of `get`.
        cross: The cross product for that kind of array.
    """
    if field == "body_ang_vel":
        return get("cvel")[..., :3]
    if field == "body_lin_vel":
        # MuJoCo refers each body's velocity to the centre of mass of its whole tree.
        cvel, arm = get("cvel"), get("xpos") - get("subtree_com")[..., body_rootid, :]
        return cvel[..., 3:] + cross(cvel[..., :3], arm)
    return get(MUJOCO_ARRAYS.get(field, field))


def mujoco_model_array(field: str) -> str:
    """The `mjModel` array behind a model field other than gravity or a gain."""
    return field.replace("_local_", "_")


def read_mujoco_model(field: str, model: Any) -> np.ndarray:
    """A model field from an `mjModel`."""
    if field == "actuator_kp":
        return np.array(-model.actuator_biasprm[:, 1])
    if field == "actuator_kd":
        return np.array(-model.actuator_biasprm[:, 2])
    return np.array(getattr(model.opt if field == "gravity" else model, mujoco_model_array(field)))
