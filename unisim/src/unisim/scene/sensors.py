"""Adds declared sensors to a spec."""

from __future__ import annotations

import mujoco

from unisim.errors import InvalidRequestError, suggest
from unisim.scene.declarations import (
    CONTACT_FIELDS,
    CONTACT_REDUCTIONS,
    ContactSensorSpec,
    ObjectRef,
    SensorSpec,
)

SENSOR_KINDS = {
    name.removeprefix("mjSENS_").lower(): member
    for name, member in mujoco.mjtSensor.__members__.items()
    if name not in ("mjSENS_USER", "mjSENS_PLUGIN")
}

_OBJECTS = {
    "body": ("bodies", mujoco.mjtObj.mjOBJ_BODY),
    "xbody": ("bodies", mujoco.mjtObj.mjOBJ_XBODY),
    "subtree": ("bodies", mujoco.mjtObj.mjOBJ_XBODY),
    "geom": ("geoms", mujoco.mjtObj.mjOBJ_GEOM),
    "site": ("sites", mujoco.mjtObj.mjOBJ_SITE),
    "joint": ("joints", mujoco.mjtObj.mjOBJ_JOINT),
    "actuator": ("actuators", mujoco.mjtObj.mjOBJ_ACTUATOR),
    "tendon": ("tendons", mujoco.mjtObj.mjOBJ_TENDON),
}


def add_sensor(spec: mujoco.MjSpec, sensor: SensorSpec | ContactSensorSpec) -> None:
    """Adds `sensor`, after checking every name in it."""

    def check(what: str, value: str, choices: list[str]) -> None:
        if value not in choices:
            raise InvalidRequestError(
                f"Sensor '{sensor.name}' asks for {what} '{value}', which does not exist."
                f" {suggest(value, choices)}"
            )

    def target(ref: ObjectRef) -> tuple[mujoco.mjtObj, str]:
        check("the object type", ref.type, list(_OBJECTS))
        collection, obj_type = _OBJECTS[ref.type]
        check(ref.type, ref.name, [item.name for item in getattr(spec, collection) if item.name])
        return obj_type, ref.name

    added = spec.add_sensor(name=sensor.name)
    if isinstance(sensor, SensorSpec):
        check("the kind", sensor.kind, [kind for kind in SENSOR_KINDS if kind != "contact"])
        added.type, added.cutoff = SENSOR_KINDS[sensor.kind], sensor.cutoff
        if sensor.kind == "rangefinder":
            added.intprm[0] = 1  # Report the distance, as MJCF does by default.
        obj, ref = sensor.obj, sensor.ref
    else:
        order = list(CONTACT_FIELDS)
        check("the reduction", sensor.reduce, list(CONTACT_REDUCTIONS))
        for name in sensor.fields:
            check("the field", name, order)
        if list(sensor.fields) != [name for name in order if name in sensor.fields]:
            raise InvalidRequestError(
                f"Sensor '{sensor.name}' must list its fields once each, in the order {order}."
            )
        bits = sum(1 << order.index(name) for name in sensor.fields)
        added.type = SENSOR_KINDS["contact"]
        added.intprm = (bits, CONTACT_REDUCTIONS.index(sensor.reduce), sensor.num_slots)
        obj, ref = sensor.primary, sensor.secondary
    if obj is not None:
        added.objtype, added.objname = target(obj)
    if ref is not None:
        added.reftype, added.refname = target(ref)
