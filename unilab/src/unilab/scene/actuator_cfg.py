"""The configs of actuators."""

from __future__ import annotations

import enum
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Literal

from unilab.config import Cfg, Finite, Frames, NonNegative, Positive, Probability, Steps
from unilab.errors import ConfigError
from unilab.scene import actuators
from unilab.scene.actuators import Actuator

if TYPE_CHECKING:
    from unilab.scene.entity import Entity


Control = Literal["position", "velocity", "effort"]


class TransmissionType(enum.StrEnum):
    """The values of `transmission_type`, which are also plain strings."""

    JOINT, TENDON, SITE = "joint", "tendon", "site"


@dataclass(kw_only=True)
class ActuatorCfg(Cfg):
    """The base of actuator configs. A joint property that is `None` keeps the model's value."""

    engine_kind: ClassVar[str | None] = None
    """The actuator to add to the model for each joint, or `None` to use the model's own."""

    target_names_expr: tuple[str, ...]
    """Regular expressions for the names of the joints to drive, or of the tendons or sites."""
    transmission_type: Literal["joint", "tendon", "site"] = "joint"
    """The kind of part to drive. A tendon takes the three properties below, as a joint does.

    A new actuator on a site pushes along the site's x axis.
    """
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
        self.transmission_type = TransmissionType(self.transmission_type).value
        if self.transmission_type == "site":
            if self.engine_kind not in (None, "motor"):
                raise ConfigError("A site has no length to follow. Use BuiltinMotorActuatorCfg.")
            for key in ("armature", "frictionloss", "viscous_damping"):
                if getattr(self, key) is not None:
                    raise ConfigError(f"A site has no {key}. Leave it out.")

    def _require_joints(self) -> None:
        if self.transmission_type != "joint":
            raise ConfigError(
                f"{type(self).__name__} drives joints alone. For a {self.transmission_type}, use a"
                " built-in position, velocity or motor actuator."
            )

    def build(self, entity: Entity, joint_ids: list[int]) -> list[Actuator]:
        """One actuator for each kind of control among the joints."""
        kinds = {i: entity.actuator_of(i, self.transmission_type)[1].kind for i in joint_ids}
        return [
            actuators.BY_ENGINE_KIND[self.engine_kind](
                self, entity, [joint for joint in joint_ids if kinds[joint] == kind]
            )
            for kind in dict.fromkeys(kinds.values())
        ]


@dataclass(kw_only=True)
class XmlActuatorCfg(ActuatorCfg):
    """Uses the position servos, velocity servos and motors that the model already has."""

    command_field: Control | None = None
    """The target that they follow. `None` goes by their kind, and refuses any other kind.

    With `effort`, such another kind, like a muscle, takes the target as its control.
    """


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
    gear: Positive = 1.0
    """The effort at the joint for each unit of the motor's. `effort_limit` is the motor's."""


@dataclass(kw_only=True)
class BuiltinPdActuatorCfg(BuiltinPositionActuatorCfg):
    """PD control inside the engine that follows a velocity target too."""

    def validate(self) -> None:
        super().validate()
        self._require_joints()

    def build(self, entity: Entity, joint_ids: list[int]) -> list[Actuator]:
        return [actuators.BuiltinPdActuator(self, entity, joint_ids)]


@dataclass(kw_only=True)
class BuiltinMuscleActuatorCfg(ActuatorCfg):
    """MuJoCo's muscle. Its effort target is the excitation, from 0 to 1."""

    engine_kind = "muscle"

    transmission_type: Literal["joint", "tendon", "site"] = "tendon"
    """The kind of part to drive."""
    length_range: tuple[Finite, Finite] = (0.0, 0.0)
    """The shortest and longest length. With zeros, MuJoCo finds them from the joints' ranges."""
    gear: Positive = 1.0
    """The effort at the tendon for each unit of the muscle's force."""
    timeconst: tuple[Positive, Positive] = (0.01, 0.04)
    """The time constants of activation and of deactivation, in seconds."""
    tausmooth: NonNegative = 0.0
    """The width of the blend between those two."""
    range: tuple[Positive, Positive] = (0.75, 1.05)
    """The operating range, in lengths at rest."""
    force: Finite = -1.0
    """The peak active force, in newtons. A negative one is worked out from `scale`."""
    scale: Positive = 200.0
    """The joint acceleration that the peak force gives, if `force` is negative."""
    lmin: Positive = 0.5
    """The shortest length with any active force, in lengths at rest."""
    lmax: Positive = 1.6
    """The longest length with any active force, in lengths at rest."""
    vmax: Positive = 1.5
    """The speed of shortening at which no force is left, in lengths at rest per second."""
    fpmax: Positive = 1.3
    """The passive force at `lmax`, as a share of the peak force."""
    fvmax: Positive = 1.2
    """The active force while it is stretched quickly, as a share of the peak force."""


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
        self._require_joints()
        if self.delay_shared:
            raise ConfigError(
                "delay_shared is for actuators that run in the engine. Leave it out, or use"
                " BuiltinPositionActuatorCfg."
            )

    def build(self, entity: Entity, joint_ids: list[int]) -> list[Actuator]:
        return [actuators.IdealPdActuator(self, entity, joint_ids)]


@dataclass(kw_only=True)
class DcMotorActuatorCfg(IdealPdActuatorCfg):
    """PD control in Torch, by a motor whose largest torque falls linearly as its speed rises."""

    saturation_effort: Positive
    """The stall torque, which is the largest at zero speed, in N m."""
    velocity_limit: Positive
    """The no-load speed, at which no driving torque is left, in rad/s."""

    def build(self, entity: Entity, joint_ids: list[int]) -> list[Actuator]:
        return [actuators.DcMotorActuator(self, entity, joint_ids)]
