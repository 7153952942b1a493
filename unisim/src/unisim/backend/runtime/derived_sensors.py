"""Sensors that follow from published state, for adapters whose engine does not compute them.

Each has the meaning that MuJoCo gives to its kind.
"""

from __future__ import annotations

from collections.abc import Callable

import torch
from torch import Tensor

from unisim.backend.runtime.derived import Recipe
from unisim.backend.runtime.reader import BackendReader
from unisim.math import (
    cross,
    matrix_from_quat,
    quat_apply,
    quat_apply_inverse,
    quat_conjugate,
    quat_mul,
)
from unisim.scene.info import SensorInfo

ACCELERATION_KINDS = ("accelerometer", "framelinacc", "frameangacc")
"""Kinds that need more than published state. See `AccelerationSensor`."""

ACTUATION_KINDS = {"actuatorfrc": "actuator_force", "jointactfrc": "qfrc_actuator"}
"""Kinds that are one column of a force field, and that field."""

_AXES = ("framexaxis", "frameyaxis", "framezaxis")


def sensor_recipe(backend: BackendReader, sensor: SensorInfo) -> Recipe | None:
    """The recipe of `sensor`, or `None` if published state does not determine it."""
    model = backend.scene.model
    index = model.sensor(sensor.name).id
    if model.sensor_delay[index] or model.sensor_interval[index].any():
        raise backend.unsupported(f"the delay or interval of sensor '{sensor.name}'")
    make = _MAKERS.get(sensor.kind)
    recipe = None if make is None else make(backend, sensor)
    if recipe is None or not sensor.cutoff:
        return recipe
    return lambda: apply_cutoff(sensor, recipe())


def apply_cutoff(sensor: SensorInfo, reading: Tensor) -> Tensor:
    return reading.clamp(-sensor.cutoff, sensor.cutoff) if sensor.cutoff else reading


def actuation_column(backend: BackendReader, sensor: SensorInfo) -> slice:
    """Where a sensor of one of `ACTUATION_KINDS` lies in its field."""
    index = _object(backend, sensor)
    if sensor.kind == "jointactfrc":
        index = backend.info.joints[index].qvel_adr
    return slice(index, index + 1)


class AccelerationSensor:
    """Turns the motion of the body `self.body` into a reading of one of `ACCELERATION_KINDS`."""

    def __init__(self, backend: BackendReader, sensor: SensorInfo) -> None:
        self._sensor, self._frame = sensor, _Frame(backend, sensor, "obj")
        self.body = self._frame.body
        self._gravity = backend.get_view("gravity")

    def move_to_host(self, gravity: Tensor, body_ipos: Tensor) -> None:
        """From now on, reads on the CPU, from these copies of the two model fields."""
        frame, self._gravity = self._frame, gravity
        frame.turn = frame.turn.cpu()
        inertial = self._sensor.obj is not None and self._sensor.obj.type == "body"
        frame.offset = body_ipos[:, self.body] if inertial else frame.offset.cpu()

    def read(self, quat: Tensor, ang_vel: Tensor, lin_acc: Tensor, ang_acc: Tensor) -> Tensor:
        """All arguments are in the world frame, from the start of the last substep.

        Args:
            quat: `(num_envs, 4)`, the body's orientation.
            ang_vel: `(num_envs, 3)`, as are the others.
            lin_acc: The second derivative of the position of the body's origin.
            ang_acc: The derivative of `ang_vel`.
        """
        if self._sensor.kind == "frameangacc":
            return apply_cutoff(self._sensor, ang_acc)
        arm = quat_apply(quat, self._frame.offset)
        felt = lin_acc + cross(ang_acc, arm) + cross(ang_vel, cross(ang_vel, arm)) - self._gravity
        if self._sensor.kind == "accelerometer":
            felt = quat_apply_inverse(quat_mul(quat, self._frame.turn), felt)
        return apply_cutoff(self._sensor, felt)


def _object(backend: BackendReader, sensor: SensorInfo, role: str = "obj") -> int:
    """By number, since the objects of a model's own sensors are not all named."""
    model = backend.scene.model
    return int(getattr(model, f"sensor_{role}id")[model.sensor(sensor.name).id])


class _Frame:
    """A sensor's object or reference. It works out one frame, where a frame field does all."""

    def __init__(self, backend: BackendReader, sensor: SensorInfo, role: str) -> None:
        kind, index = getattr(sensor, role).type, _object(backend, sensor, role)
        if kind in ("site", "geom", "camera"):
            prefix = "cam" if kind == "camera" else kind
            model = backend.scene.model
            if kind == "camera" and model.cam_mode[index]:
                raise backend.unsupported(f"sensor '{sensor.name}', whose camera tracks a body")
            self.body = int(getattr(model, f"{prefix}_bodyid")[index])
            field = prefix if kind == "camera" else f"{prefix}_local"
            self.offset = backend.get_model_values(f"{field}_pos")[:, index]
            self.turn = backend.get_model_values(f"{field}_quat")[:, index]
        else:
            # A `body` is the inertial frame. For an `xbody`, the world's has no offset or turn.
            self.body, source = index, index if kind == "body" else 0
            self.offset = backend.get_view("body_ipos")[:, source]
            self.turn = backend.get_model_values("body_iquat")[:, source]
        self._backend = backend

    def _own(self, part: str) -> Tensor:
        return self._backend.get_view(f"body_{part}")[:, self.body]

    def pos(self) -> Tensor:
        return self._own("pos") + quat_apply(self._own("quat"), self.offset)

    def quat(self) -> Tensor:
        return quat_mul(self._own("quat"), self.turn)

    def ang_vel(self) -> Tensor:
        return self._own("ang_vel")

    def lin_vel(self) -> Tensor:
        arm = quat_apply(self._own("quat"), self.offset)
        return self._own("lin_vel") + cross(self._own("ang_vel"), arm)


def _site_velocity(backend: BackendReader, sensor: SensorInfo) -> Recipe:
    frame = _Frame(backend, sensor, "obj")
    velocity = frame.ang_vel if sensor.kind == "gyro" else frame.lin_vel
    return lambda: quat_apply_inverse(frame.quat(), velocity())


def _frame_state(backend: BackendReader, sensor: SensorInfo) -> Recipe:
    frame, kind = _Frame(backend, sensor, "obj"), sensor.kind
    in_world = {
        "framepos": frame.pos,
        "framequat": frame.quat,
        "framelinvel": frame.lin_vel,
        "frameangvel": frame.ang_vel,
    }.get(kind, lambda: matrix_from_quat(frame.quat())[..., _AXES.index(kind)])
    if sensor.ref is None:
        return in_world
    ref = _Frame(backend, sensor, "ref")
    if kind == "framequat":
        return lambda: quat_mul(quat_conjugate(ref.quat()), frame.quat())
    relative = {
        "framepos": lambda: frame.pos() - ref.pos(),
        "frameangvel": lambda: frame.ang_vel() - ref.ang_vel(),
        "framelinvel": lambda: (
            frame.lin_vel() - ref.lin_vel() - cross(ref.ang_vel(), frame.pos() - ref.pos())
        ),
    }.get(kind, in_world)
    return lambda: quat_apply_inverse(ref.quat(), relative())


def _joint_state(backend: BackendReader, sensor: SensorInfo) -> Recipe | None:
    index, gear = _object(backend, sensor), None
    if sensor.kind.startswith("actuator"):
        driven = backend.info.actuators[index].joint
        if driven is None or backend.info.joints[driven].kind == "free":
            return None
        index, gear = driven, backend.get_model_constant("actuator_gear")[:, index, :1]
    joint = backend.info.joints[index]
    field, adr = ("qpos", joint.qpos_adr) if sensor.kind[-3:] == "pos" else ("qvel", joint.qvel_adr)
    column = backend.get_view(field)[:, adr : adr + 1]
    return lambda: column if gear is None else column * gear


def _actuation(backend: BackendReader, sensor: SensorInfo) -> Recipe | None:
    field = ACTUATION_KINDS[sensor.kind]
    if field not in backend.get_scene_capabilities().fields:
        return None
    column = backend.get_view(field)[:, actuation_column(backend, sensor)]
    return lambda: column


def _subtree(backend: BackendReader, sensor: SensorInfo) -> Recipe:
    bodies, root = backend.info.bodies, _object(backend, sensor)
    end = root + 1  # Bodies are numbered depth first, so a subtree is a run of them.
    while end < len(bodies) and bodies[end].parent >= root:
        end += 1

    def part(field: str) -> Tensor:
        return backend.get_view(field)[:, root:end]

    def mean(values: Tensor) -> Tensor:
        mass = part("body_mass").unsqueeze(-1)
        total = mass.sum(1)
        return torch.where(total > 0, (mass * values).sum(1) / total, values[:, 0])

    def angular_momentum() -> Tensor:
        pos, vel, quat = part("com_pos"), part("com_lin_vel"), part("com_quat")
        spin = part("body_inertia") * quat_apply_inverse(quat, part("body_ang_vel"))
        orbit = cross(pos - mean(pos).unsqueeze(1), vel - mean(vel).unsqueeze(1))
        return (quat_apply(quat, spin) + part("body_mass").unsqueeze(-1) * orbit).sum(1)

    if sensor.kind == "subtreeangmom":
        return angular_momentum
    return lambda: mean(part("com_pos" if sensor.kind == "subtreecom" else "com_lin_vel"))


_MAKERS: dict[str, Callable[[BackendReader, SensorInfo], Recipe | None]] = {
    **dict.fromkeys(("gyro", "velocimeter"), _site_velocity),
    **dict.fromkeys(("framepos", "framequat", "framelinvel", "frameangvel", *_AXES), _frame_state),
    **dict.fromkeys(("jointpos", "jointvel", "actuatorpos", "actuatorvel"), _joint_state),
    **dict.fromkeys(ACTUATION_KINDS, _actuation),
    **dict.fromkeys(("subtreecom", "subtreelinvel", "subtreeangmom"), _subtree),
}
