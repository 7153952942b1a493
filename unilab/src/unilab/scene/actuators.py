"""Actuators: what turns an entity's joint targets into the engine's controls."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import torch
from torch import Tensor

from unilab.config import Cfg, Frames, NonNegative, Positive, Probability, Steps
from unilab.errors import ConfigError
from unilab.rows import index_of
from unilab.scene.delay import DelayLine

if TYPE_CHECKING:
    from unilab.scene.entity import Entity


@dataclass(kw_only=True)
class ActuatorCfg(Cfg):
    """The base of actuator configs. A joint property that is `None` keeps the model's value."""

    engine_kind: ClassVar[str | None] = None
    """The actuator to add to the model for each joint, or `None` to use the model's own."""

    target_names_expr: tuple[str, ...]
    """Regular expressions for the names of the joints to drive."""
    armature: NonNegative | None = None
    """The rotor inertia reflected to the joint, in kg m^2."""
    frictionloss: NonNegative | None = None
    """The dry friction of the joint, in N m."""
    viscous_damping: NonNegative | None = None
    """The passive damping of the joint, in N m s/rad."""
    delay_min_lag: Frames = 0
    """The shortest delay of the targets, in physics steps."""
    delay_max_lag: Frames = 0
    """The longest delay, in physics steps. The lag is sampled uniformly, both ends included."""
    delay_hold_prob: Probability = 0.0
    """The probability that an environment keeps its lag when a new one is due.

    At 1, a lag lasts for the whole episode.
    """
    delay_update_period: Steps = 0
    """The number of physics steps between samples of the lag. Zero samples at every step."""
    delay_per_env_phase: bool = True
    """Stagger the environments, so that they do not all sample their lag in the same step."""
    delay_shared: bool = False
    """Take the same lag as the entity's other built-in actuators with these delay settings."""

    def validate(self) -> None:
        if self.delay_min_lag > self.delay_max_lag:
            raise ConfigError(
                f"The range of lags from {self.delay_min_lag} to {self.delay_max_lag} is empty."
                " Raise delay_max_lag."
            )

    def build(self, entity: Entity, joint_ids: list[int]) -> list[Actuator]:
        """One actuator for each kind of control among the joints."""
        kinds = {joint: entity.actuator_of(joint)[1].kind for joint in joint_ids}
        return [
            Actuator(self, entity, [joint for joint in joint_ids if kinds[joint] == kind])
            for kind in dict.fromkeys(kinds.values())
        ]


@dataclass(kw_only=True)
class XmlActuatorCfg(ActuatorCfg):
    """Uses the position servos, velocity servos and motors that the model already has."""


@dataclass(kw_only=True)
class BuiltinPositionActuatorCfg(ActuatorCfg):
    """PD control of joint positions, computed inside the engine at every physics step."""

    engine_kind = "position"

    stiffness: Positive
    """The proportional gain, in N m/rad, or in N/m for a prismatic joint."""
    damping: NonNegative
    """The derivative gain, in N m s/rad, or in N s/m for a prismatic joint."""
    effort_limit: Positive | None = None
    """The largest torque or force, in N m or N. `None` means no limit."""


@dataclass(kw_only=True)
class BuiltinVelocityActuatorCfg(ActuatorCfg):
    """Control of joint velocities, computed inside the engine at every physics step."""

    engine_kind = "velocity"

    damping: Positive
    """The gain on the velocity error, in N m s/rad, or in N s/m for a prismatic joint."""
    effort_limit: Positive | None = None
    """The largest torque or force, in N m or N. `None` means no limit."""


@dataclass(kw_only=True)
class BuiltinMotorActuatorCfg(ActuatorCfg):
    """A motor that applies the effort target directly, as a torque or a force."""

    engine_kind = "motor"

    effort_limit: Positive | None = None
    """The largest torque or force, in N m or N. `None` means no limit."""


@dataclass(kw_only=True)
class IdealPdActuatorCfg(ActuatorCfg):
    """PD control in Torch. It is slower, since the engine must return at every physics step."""

    engine_kind = "motor"

    stiffness: NonNegative
    """The proportional gain, in N m/rad, or in N/m for a prismatic joint."""
    damping: NonNegative
    """The derivative gain, in N m s/rad, or in N s/m for a prismatic joint."""
    effort_limit: Positive | None = None
    """The largest torque or force, in N m or N. `None` means no limit."""

    def validate(self) -> None:
        super().validate()
        if self.delay_shared:
            raise ConfigError(
                "delay_shared is for actuators that run in the engine. Leave it out, or use"
                " BuiltinPositionActuatorCfg."
            )

    def build(self, entity: Entity, joint_ids: list[int]) -> list[Actuator]:
        return [IdealPdActuator(self, entity, joint_ids)]


@dataclass(kw_only=True)
class DcMotorActuatorCfg(IdealPdActuatorCfg):
    """PD control in Torch, by a motor whose largest torque falls linearly as its speed rises."""

    saturation_effort: Positive
    """The stall torque, which is the largest at zero speed, in N m."""
    velocity_limit: Positive
    """The no-load speed, at which no driving torque is left, in rad/s."""

    def build(self, entity: Entity, joint_ids: list[int]) -> list[Actuator]:
        return [DcMotorActuator(self, entity, joint_ids)]


class Actuator:
    """Passes one kind of target of some joints on to the engine.

    Attributes:
        control: `position`, `velocity` or `effort`: the target that it follows.
        target_ids: Entity-local joint ids.
        ctrl_ids: Entity-local actuator ids, in the same order.
    """

    per_substep = False
    """Whether `compute` reads state, and so must run between substeps."""
    _stored_state: ClassVar[Mapping[str, str]] = {}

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
        self.label = f"Actuator '{first.name}'"
        self.delay: DelayLine | None = None
        """Of the targets, if it runs between substeps. Other actuators' controls are delayed."""
        if cfg.delay_max_lag and self.per_substep:
            width = self._targets().shape[1]
            self.delay = DelayLine(cfg, [width], entity, self.label)

    def _targets(self) -> Tensor:
        return self._entity.data.target(self.control)[:, self._joints]

    def compute(self) -> Tensor:
        """What the engine's actuators should follow."""
        return self._targets()

    def write(self, ctrl: Tensor) -> None:
        """Fills its columns of the entity's controls."""
        values = self.compute()
        ctrl[:, self._controls] = values if self._gear is None else values * self._gear


class IdealPdActuator(Actuator):
    """Its `stiffness` and `damping` are `(num_envs, joints)`, and may be randomized."""

    per_substep = True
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

    def compute(self) -> Tensor:
        data, joints, targets = self._entity.data, self._joints, self._targets()
        if self.delay is not None:
            targets = self.delay(targets, 1)[:, 0]
        position, velocity, effort = targets.chunk(3, dim=1)
        return (
            self.stiffness * (position - data.joint_pos[:, joints])
            + self.damping * (velocity - data.joint_vel[:, joints])
            + effort
        )


class DcMotorActuator(IdealPdActuator):
    """The engine applies `effort_limit` afterwards."""

    cfg: DcMotorActuatorCfg

    def compute(self) -> Tensor:
        speed = self._entity.data.joint_vel[:, self._joints] / self.cfg.velocity_limit
        stall = self.cfg.saturation_effort
        return super().compute().clamp(stall * (-1 - speed), stall * (1 - speed))
