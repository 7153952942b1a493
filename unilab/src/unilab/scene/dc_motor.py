"""MuJoCo's DC motor, with a controller whose gains are in volts, as mjlab's are."""

from __future__ import annotations

import enum
import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from unilab.config import Cfg, Finite, NonNegative, Positive
from unilab.errors import ConfigError
from unilab.scene.actuator_cfg import ActuatorCfg
from unilab.scene.actuators import Actuator
from unisim import ActuatorInfo

if TYPE_CHECKING:
    from unilab.scene.entity import Entity

_INPUTS = {"position": 1, "velocity": 2, "voltage": 8}
"""MuJoCo's `mjtCtrlInput`."""
_NOT_READ = {
    "position": (),
    "velocity": ("damping", "integral_gain"),
    "voltage": ("stiffness", "damping", "integral_gain", "slew_rate"),
}


class DcMotorInputMode(enum.StrEnum):
    """The values of `mode`, which are also plain strings."""

    VOLTAGE, POSITION, VELOCITY = "voltage", "position", "velocity"


@dataclass
class DcMotorDatasheetParams(Cfg):
    """A DC motor, by the figures of its datasheet."""

    nominal_voltage: Positive
    """The voltage at which the two others hold, in volts."""
    stall_torque: Positive
    """The torque at zero speed, in N m."""
    no_load_speed: Positive
    """The speed at which no torque is left, in rad/s."""

    def _constant_and_resistance(self) -> tuple[float, float]:
        constant = self.nominal_voltage / self.no_load_speed
        return constant, constant * self.nominal_voltage / self.stall_torque


@dataclass
class DcMotorPhysicalParams(Cfg):
    """A DC motor, by its constants. MuJoCo takes the geometric mean of `kt` and `ke` for both."""

    kt: Positive
    """The torque constant, in N m/A."""
    ke: Positive
    """The back-EMF constant, in V s/rad."""
    resistance: Positive
    """The resistance of the winding, in ohms."""

    def _constant_and_resistance(self) -> tuple[float, float]:
        return math.sqrt(self.kt * self.ke), self.resistance


@dataclass(kw_only=True)
class BuiltinDcMotorActuatorCfg(ActuatorCfg):
    """A voltage-driven motor inside the engine. Its settings are those at the motor's shaft.

    Its torque is `K * (voltage - K * speed) / R`. Zero or `None` turns an optional effect off.
    """

    engine_kind = "dcmotor"

    motor_params: DcMotorDatasheetParams | DcMotorPhysicalParams
    """What gives its constant `K` and its resistance `R`."""
    mode: Literal["position", "velocity", "voltage"] = "position"
    """The target that it follows. With `voltage`, the effort target is in volts."""
    stiffness: NonNegative = 0.0
    """The volts for each unit of error in the position, or in the velocity in that mode."""
    damping: NonNegative = 0.0
    """The volts against each unit of speed, in the position mode."""
    voltage_limit: NonNegative = 0.0
    """The largest voltage. Only the voltage mode can do without one."""
    integral_gain: NonNegative = 0.0
    """The volts for each unit of the position error's integral, in the position mode."""
    integral_limit: NonNegative = 0.0
    """The largest size of that integral."""
    slew_rate: NonNegative = 0.0
    """The fastest that its target may change in a second, outside the voltage mode."""
    effort_limit: Positive | None = None
    """The largest electromagnetic torque, in N m. Cogging and friction add to it."""
    gear: Positive = 1.0
    """The turns of the motor for one of the joint."""
    inductance: NonNegative = 0.0
    """The inductance of the winding, in henries, which makes the current lag."""
    electrical_time_constant: NonNegative = 0.0
    """That lag in seconds, in place of `inductance`."""
    thermal: tuple[NonNegative, NonNegative, NonNegative, Finite, Finite, Finite] | None = None
    """The thermal resistance, capacity and time constant, of which two suffice.

    Then the share by which a degree raises `R`, the temperature at which `R` holds, and the air's.
    """
    cogging: tuple[Finite, Finite, Finite] | None = None
    """The amplitude, the cycles for each radian, and the phase of a ripple in the torque."""
    lugre: tuple[Positive, NonNegative, Positive, Positive, Positive] | None = None
    """LuGre friction: stiffness, damping, Coulomb and static torques, and the Stribeck speed."""

    def validate(self) -> None:
        super().validate()
        self._require_joints()
        self.mode = DcMotorInputMode(self.mode).value
        for key in _NOT_READ[self.mode]:
            if getattr(self, key):
                raise ConfigError(f"The {self.mode} mode has no {key}. Leave it out.")
        if self.mode != "voltage" and not (self.stiffness and self.voltage_limit):
            raise ConfigError(f"The {self.mode} mode needs a stiffness and a voltage_limit.")
        if self.integral_limit and not self.integral_gain:
            raise ConfigError("integral_limit needs an integral_gain. Give one, or leave it out.")
        if self.thermal and sum(map(bool, self.thermal[:3])) < 2:
            raise ConfigError("thermal needs two of the resistance, capacity and time constant.")
        if self.inductance and self.electrical_time_constant:
            raise ConfigError("Give inductance or electrical_time_constant, and not both.")

    def build(self, entity: Entity, joint_ids: list[int]) -> list[Actuator]:
        return [BuiltinDcMotorActuator(self, entity, joint_ids)]


class BuiltinDcMotorActuator(Actuator):
    """What a `BuiltinDcMotorActuatorCfg` makes."""

    cfg: BuiltinDcMotorActuatorCfg

    def _meaning(self, index: int, info: ActuatorInfo) -> tuple[str, float]:
        if self.cfg.mode == "voltage":
            return "effort", 1
        return self.cfg.mode, self.cfg.gear * _share_of_target(self.cfg)


def _share_of_target(cfg: BuiltinDcMotorActuatorCfg) -> float:
    """Of a velocity target, the share that back-EMF lets the motor reach."""
    constant, _ = cfg.motor_params._constant_and_resistance()
    return cfg.stiffness / (cfg.stiffness + constant) if cfg.mode == "velocity" else 1


def set_to_dc_motor(actuator: Any, cfg: BuiltinDcMotorActuatorCfg) -> None:
    """Edits an `MjsActuator`.

    MuJoCo's controller asks for a torque, and cancels back-EMF. So the gains become torques, and
    back-EMF is put back as damping.
    """
    constant, resistance = cfg.motor_params._constant_and_resistance()
    kp, ki, kd = {
        "position": (cfg.stiffness, cfg.integral_gain, cfg.damping + constant),
        "velocity": (0, 0, cfg.stiffness + constant),
        "voltage": (0, 0, 0),
    }[cfg.mode]
    gains = [gain * constant / resistance for gain in (kp, ki, kd)]
    is_raw, limit = cfg.mode == "voltage", cfg.voltage_limit
    bounds = [cfg.slew_rate * _share_of_target(cfg), cfg.integral_limit, 0 if is_raw else limit]
    effects = {key: vars(cfg)[key] for key in ("thermal", "cogging", "lugre") if vars(cfg)[key]}
    actuator.set_to_dcmotor(
        motorconst=(constant, constant),
        resistance=resistance,
        inductance=(cfg.inductance, cfg.electrical_time_constant),
        controller=gains + bounds,
        ctrlspec=_INPUTS[cfg.mode],
        **effects,
    )
    if is_raw and limit:
        actuator.ctrllimited, actuator.ctrlrange = True, (-limit, limit)
