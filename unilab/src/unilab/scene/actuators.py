"""Actuators: what turns an entity's targets into the engine's controls."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, ClassVar

import torch
from torch import Tensor

from unilab.errors import ConfigError
from unilab.rows import index_of
from unilab.scene.delay import DelayLine
from unisim import ActuatorInfo

if TYPE_CHECKING:
    from unilab.scene.actuator_cfg import ActuatorCfg, DcMotorActuatorCfg, IdealPdActuatorCfg
    from unilab.scene.entity import Entity


class Actuator:
    """Passes one kind of target of some joints, tendons or sites on to the engine.

    Attributes:
        control: `position`, `velocity` or `effort`: the target that it follows.
        target_ids: The entity-local ids of those parts.
        ctrl_ids: Entity-local actuator ids, in the same order.
    """

    per_substep = False
    """Whether `compute` reads state, and so must run between substeps."""
    also_follows: ClassVar[tuple[str, ...]] = ()
    """The targets that it follows beside those of `control`."""
    _stored_state: ClassVar[Mapping[str, str]] = {}

    def __init__(self, cfg: ActuatorCfg, entity: Entity, joint_ids: Sequence[int]) -> None:
        self.cfg, self.target_ids, self._entity = cfg, list(joint_ids), entity
        found = [entity.actuator_of(i, cfg.transmission_type) for i in joint_ids]
        self.ctrl_ids, first = [index for index, _ in found], found[0][1]
        meanings = [self._meaning(index, info) for index, info in found]
        self.control = meanings[0][0]
        if any(control != self.control for control, _ in meanings):
            raise ConfigError(f"'{first.name}' and others follow different targets. Split them up.")
        self.ctrl_scale = [scale for _, scale in meanings]
        """The control for a target of 1."""
        geared = any(scale != 1 for scale in self.ctrl_scale)
        self._gear = torch.tensor(self.ctrl_scale, device=entity.device) if geared else None
        self._joints = index_of(self.target_ids, entity.device)
        self._controls = index_of(self.ctrl_ids, entity.device)
        self.label = f"Actuator '{first.name}'"
        self.delay: DelayLine | None = None
        """Of the targets, if it runs between substeps. Other actuators' controls are delayed."""
        if cfg.delay_max_lag and self.per_substep:
            width = self._targets().shape[1]
            self.delay = DelayLine(cfg, [width], entity, self.label)

    def _meaning(self, index: int, info: ActuatorInfo) -> tuple[str, float]:
        """The target that an actuator of the engine follows, and its control for a target of 1."""
        cfg, entity = self.cfg, self._entity
        model, column = entity._backend.scene.model, entity.info.actuators[index]
        asked = vars(cfg).get("command_field")
        gain, (offset, spring) = (
            model.actuator_gainprm[column, 0],
            model.actuator_biasprm[column, :2],
        )
        is_plain = not (model.actuator_gaintype[column] or model.actuator_dyntype[column])
        if info.kind == "motor":
            # A site's gear is a direction, which the effort follows.
            control, scale = "effort", 1 if info.site is not None else 1 / info.gear
        elif info.kind != "other":
            control, scale = info.kind, info.gear
        elif is_plain and gain > 0 and spring < 0 and not offset:
            # A servo with a control of its own units, as a gripper's from 0 to 255.
            control, scale = "position", float(-spring / gain) * info.gear
        elif asked == "effort" or cfg.engine_kind == "muscle":
            control, scale = "effort", 1
        else:
            raise ConfigError(
                f"Actuator '{info.name}' is not a position servo, a velocity servo or a motor, so"
                " it cannot follow a joint target. Set command_field to 'effort' to give it that"
                " target as its control, or drive it with write_ctrl_to_sim."
            )
        if asked not in (None, control):
            raise ConfigError(f"'{info.name}' follows {control} targets. Correct command_field.")
        return control, scale

    @property
    def targets(self) -> Tensor:
        """The entity's live targets of this kind, for all of its joints, tendons or sites."""
        return self._entity.data.target(self.control, self.cfg.transmission_type)

    def _targets(self) -> Tensor:
        return self.targets[:, self._joints]

    def compute(self) -> Tensor:
        """What the engine's actuators should follow."""
        return self._targets()

    def reset(self, mask: Tensor) -> None:
        """Forgets the episodes of the masked environments."""

    def write(self, ctrl: Tensor) -> None:
        """Fills its columns of the entity's controls."""
        values = self.compute()
        ctrl[:, self._controls] = values if self._gear is None else values * self._gear


class XmlActuator(Actuator):
    """What an `XmlActuatorCfg` makes."""


class BuiltinPositionActuator(Actuator):
    """What a `BuiltinPositionActuatorCfg` makes."""


class BuiltinVelocityActuator(Actuator):
    """What a `BuiltinVelocityActuatorCfg` makes."""


class BuiltinMotorActuator(Actuator):
    """What a `BuiltinMotorActuatorCfg` makes."""


class BuiltinMuscleActuator(Actuator):
    """What a `BuiltinMuscleActuatorCfg` makes."""


BY_ENGINE_KIND: dict[str | None, type[Actuator]] = {
    None: XmlActuator,
    "position": BuiltinPositionActuator,
    "velocity": BuiltinVelocityActuator,
    "motor": BuiltinMotorActuator,
    "muscle": BuiltinMuscleActuator,
}
PASSING_ON = (Actuator, *BY_ENGINE_KIND.values())
"""The classes that compute nothing."""


class BuiltinPdActuator(Actuator):
    """A position servo whose target is shifted so as to give the velocity target's torque."""

    also_follows = ("velocity",)

    def compute(self) -> Tensor:
        entity, first = self._entity, self._entity.info.actuators.start
        kp, kd = (
            entity._backend.get_model_values(gain)[:, first:][:, self._controls]
            for gain in ("actuator_kp", "actuator_kd")
        )
        return self._targets() + entity.data.joint_vel_target[:, self._joints] * (kd / kp)


class IdealPdActuator(Actuator):
    """PD control in Torch. `stiffness` and `damping` are `(num_envs, joints)`, and live."""

    per_substep = True
    also_follows: ClassVar[tuple[str, ...]] = ("velocity", "effort")
    _stored_state: ClassVar = {"stiffness": "stiffness", "damping": "damping"}

    def __init__(self, cfg: IdealPdActuatorCfg, entity: Entity, joint_ids: Sequence[int]) -> None:
        super().__init__(cfg, entity, joint_ids)
        self.control = "position"
        self.default_stiffness, self.default_damping = cfg.stiffness, cfg.damping
        shape = (entity.num_envs, len(joint_ids))
        self.stiffness = torch.full(shape, cfg.stiffness, device=entity.device)
        self.damping = torch.full(shape, cfg.damping, device=entity.device)

    def _targets(self) -> Tensor:
        data = self._entity.data
        parts = (data.joint_pos_target, data.joint_vel_target, data.joint_effort_target)
        return torch.cat([part[:, self._joints] for part in parts], dim=1)

    def _delayed_targets(self) -> tuple[Tensor, ...]:
        """Of position, velocity and effort. Call it once in each physics step."""
        targets = self._targets()
        return (targets if self.delay is None else self.delay(targets, 1)[:, 0]).chunk(3, dim=1)

    def compute(self) -> Tensor:
        data, joints = self._entity.data, self._joints
        position, velocity, effort = self._delayed_targets()
        return (
            self.stiffness * (position - data.joint_pos[:, joints])
            + self.damping * (velocity - data.joint_vel[:, joints])
            + effort
        )


class DcMotorActuator(IdealPdActuator):
    """What a `DcMotorActuatorCfg` makes. The engine applies `effort_limit` afterwards."""

    cfg: DcMotorActuatorCfg

    def compute(self) -> Tensor:
        return self._saturate(super().compute())

    def _saturate(self, torque: Tensor) -> Tensor:
        speed = self._entity.data.joint_vel[:, self._joints] / self.cfg.velocity_limit
        stall = self.cfg.saturation_effort
        return torque.clamp(stall * (-1 - speed), stall * (1 - speed))
