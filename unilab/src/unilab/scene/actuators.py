"""Actuators: what turns an entity's joint targets into the engine's controls."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import torch
from torch import Tensor

from unilab.config import Cfg, NonNegative, Positive
from unilab.errors import ConfigError
from unilab.rows import index_of

if TYPE_CHECKING:
    from unilab.scene.entity import Entity


@dataclass(kw_only=True)
class ActuatorCfg(Cfg):
    """What every actuator has. A joint property left as `None` keeps the model's value."""

    engine_kind: ClassVar[str | None] = None
    """The actuator to add to the model for each joint, or `None` to use the model's own."""

    target_names_expr: tuple[str, ...]
    """Patterns of the joints to drive."""
    armature: NonNegative | None = None
    frictionloss: NonNegative | None = None
    viscous_damping: NonNegative | None = None

    def build(self, entity: Entity, joint_ids: list[int]) -> list[Actuator]:
        """One actuator for each kind of control among the joints."""
        kinds = {joint: entity.actuator_of(joint)[1].kind for joint in joint_ids}
        return [
            Actuator(self, entity, [joint for joint in joint_ids if kinds[joint] == kind])
            for kind in dict.fromkeys(kinds.values())
        ]


@dataclass(kw_only=True)
class XmlActuatorCfg(ActuatorCfg):
    """The position servos, velocity servos and motors that the model already has."""


@dataclass(kw_only=True)
class BuiltinPositionActuatorCfg(ActuatorCfg):
    """PD control inside the engine, at every substep."""

    engine_kind = "position"

    stiffness: Positive
    damping: NonNegative
    effort_limit: Positive | None = None


@dataclass(kw_only=True)
class BuiltinVelocityActuatorCfg(ActuatorCfg):
    """Velocity control inside the engine."""

    engine_kind = "velocity"

    damping: Positive
    effort_limit: Positive | None = None


@dataclass(kw_only=True)
class BuiltinMotorActuatorCfg(ActuatorCfg):
    """The effort target, applied as it is."""

    engine_kind = "motor"

    effort_limit: Positive | None = None


@dataclass(kw_only=True)
class IdealPdActuatorCfg(ActuatorCfg):
    """PD control in Torch. It costs a crossing to the engine at every substep."""

    engine_kind = "motor"

    stiffness: NonNegative
    damping: NonNegative
    effort_limit: Positive | None = None

    def build(self, entity: Entity, joint_ids: list[int]) -> list[Actuator]:
        return [IdealPdActuator(self, entity, joint_ids)]


class Actuator:
    """Passes one kind of target of some joints on to the engine.

    Attributes:
        control: `position`, `velocity` or `effort`: the target that it follows.
        target_ids: Entity-local joint ids.
        ctrl_ids: Entity-local actuator ids, in the same order.
    """

    per_substep = False
    """Whether `compute` reads state, and so must run between substeps."""

    def __init__(self, cfg: ActuatorCfg, entity: Entity, joint_ids: Sequence[int]) -> None:
        self.cfg, self.target_ids, self._entity = cfg, list(joint_ids), entity
        found = [entity.actuator_of(joint) for joint in joint_ids]
        self.ctrl_ids = [index for index, _ in found]
        first = found[0][1]
        if first.kind == "other":
            raise ConfigError(
                f"Actuator '{first.name}' is not a position servo, a velocity servo or a motor, so"
                " it cannot follow a joint target. Drive it with write_ctrl_to_sim."
            )
        self.control: str = "effort" if first.kind == "motor" else first.kind
        self.ctrl_scale = [1 / a.gear if a.kind == "motor" else a.gear for _, a in found]
        """The control for a target of 1."""
        geared = any(scale != 1 for scale in self.ctrl_scale)
        self._gear = torch.tensor(self.ctrl_scale, device=entity.device) if geared else None
        self._joints = index_of(self.target_ids, entity.device)
        self._controls = index_of(self.ctrl_ids, entity.device)

    def compute(self) -> Tensor:
        """The targets of this actuator's joints."""
        return self._entity.data.target(self.control)[:, self._joints]

    def write(self, ctrl: Tensor) -> None:
        """Fills its columns of the entity's controls."""
        values = self.compute()
        ctrl[:, self._controls] = values if self._gear is None else values * self._gear


class IdealPdActuator(Actuator):
    """Its `stiffness` and `damping` are `(num_envs, joints)`, and may be randomized."""

    per_substep = True

    def __init__(self, cfg: IdealPdActuatorCfg, entity: Entity, joint_ids: Sequence[int]) -> None:
        super().__init__(cfg, entity, joint_ids)
        self.control = "position"
        self.default_stiffness, self.default_damping = cfg.stiffness, cfg.damping
        shape = (entity.num_envs, len(joint_ids))
        self.stiffness = torch.full(shape, cfg.stiffness, device=entity.device)
        self.damping = torch.full(shape, cfg.damping, device=entity.device)

    def compute(self) -> Tensor:
        data, joints = self._entity.data, self._joints
        return (
            self.stiffness * (data.joint_pos_target - data.joint_pos)[:, joints]
            + self.damping * (data.joint_vel_target - data.joint_vel)[:, joints]
            + data.joint_effort_target[:, joints]
        )
