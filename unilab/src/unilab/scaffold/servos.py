"""What a user may choose for any robot, and its servos as a task declares them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Choices:
    """What the user decided. `None` is worked out."""

    base: str | None = None
    feet: Sequence[str] | None = None
    pose: dict[str, float] | None = None
    stiffness: float | None = None
    damping: float | None = None
    action_scale: float | None = None
    forward: str | None = None
    """An axis of the root link, such as `-y`."""
    up: str | None = None


@dataclass(frozen=True)
class Servo:
    stiffness: float | None
    """`None` follows a velocity, as on a wheel."""
    damping: float
    effort_limit: float
    armature: float | None
    """`None` keeps the model's."""


def group_servos(by_joint: Mapping[str, Servo]) -> dict[Servo, list[str]]:
    """The joints of each servo."""
    servos: dict[Servo, list[str]] = {}
    for name, servo in by_joint.items():
        servos.setdefault(servo, []).append(name)
    return servos


def describe_servos(servos: Mapping[Servo, Sequence[str]]) -> list[dict[str, Any]]:
    """As the actuator configs of a task."""
    configs = []
    for servo, joints in servos.items():
        kind = "Velocity" if servo.stiffness is None else "Position"
        numbers = {key: value for key, value in vars(servo).items() if value is not None}
        names = {"_target_": f"Builtin{kind}ActuatorCfg", "target_names_expr": patterns(joints)}
        configs.append(names | numbers)
    return configs


def short(value: float) -> float:
    """To three figures."""
    return float(f"{value:.3g}")


def patterns(names: Iterable[str]) -> list[str]:
    """Patterns that match just these names."""
    return [re.sub(r"([.^$*+?{}\[\]\\|()])", r"\\\1", name) for name in names]
