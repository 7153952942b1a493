"""Gives Newton's solver the scene's sensors of forces, which its importer drops."""

from __future__ import annotations

from typing import Any

import mujoco
import mujoco_warp as mjw
import warp as wp

from unisim import ComposedScene
from unisim.backend.newton.model import Layout

FORCE_SENSOR_KINDS = frozenset(
    (
        *("contact", "touch", "accelerometer", "framelinacc", "frameangacc", "force", "torque"),
        *("actuatorfrc", "jointactfrc", "jointlimitfrc", "tendonactfrc", "tendonlimitfrc"),
    )
)
"""These exist only inside a step. Every other kind is derived from Newton's body state."""

_FIELDS = (
    *("nsensor", "nsensordata", "sensor_type", "sensor_datatype", "sensor_intprm"),
    *("sensor_dim", "sensor_adr", "sensor_cutoff", "sensor_rne_postconstraint"),
    *("sensor_acc_adr", "sensor_contact_acc_adr", "sensor_touch_adr"),
    *("sensor_limitfrc_adr", "sensor_tendonactfrc_adr"),
)
_Object = mujoco.mjtObj
_PREFIXES = {
    _Object.mjOBJ_BODY.value: "body",
    _Object.mjOBJ_XBODY.value: "body",
    _Object.mjOBJ_JOINT.value: "jnt",
    _Object.mjOBJ_GEOM.value: "geom",
    _Object.mjOBJ_SITE.value: "site",
    _Object.mjOBJ_ACTUATOR.value: "actuator",
}


def attach_force_sensors(scene: ComposedScene, solver: Any, layout: Layout) -> None:
    """Each step then fills the solver's `sensordata`, which is laid out as the scene's."""
    model, donor = scene.model, mjw.put_model(scene.model)
    for name in _FIELDS:
        setattr(solver.mjw_model, name, getattr(donor, name))
    # A touch sensor's zone may be an ellipsoid, which Newton makes a sphere.
    solver.mjw_model.site_type.assign(model.site_type[layout.solver["site"].argsort()])
    terrain = mujoco.mj_name2id(model, _Object.mjOBJ_BODY, "terrain")
    for role in ("obj", "ref"):
        types = getattr(model, f"sensor_{role}type").copy()
        ids = getattr(model, f"sensor_{role}id").copy()
        for i, kind in enumerate(model.sensor_type):
            prefix = _PREFIXES.get(types[i])
            on_terrain = prefix == "body" and ids[i] == terrain
            if on_terrain and kind == mujoco.mjtSensor.mjSENS_CONTACT.value:
                # Newton keeps the ground in the world's body, so only its geom stands for it.
                prefix, types[i], ids[i] = "geom", _Object.mjOBJ_GEOM, model.geom("terrain").id
            if prefix is not None and ids[i] >= 0:
                ids[i] = layout.solver[prefix][ids[i]]
        setattr(solver.mjw_model, f"sensor_{role}type", wp.array(types, dtype=int))
        setattr(solver.mjw_model, f"sensor_{role}id", wp.array(ids, dtype=int))
    solver.mjw_data.sensordata = wp.zeros((scene.num_envs, model.nsensordata), dtype=float)
