"""The controller's limits. Each is a flag of `unilab-robot run`."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, fields
from typing import Any

from unilab_robot.errors import RobotError


def _setting(
    default: float, unit: str, meaning: str, most: float, may_be_zero: bool = False
) -> Any:
    facts = {"unit": unit, "meaning": meaning, "most": most, "may_be_zero": may_be_zero}
    return field(default=default, metadata=facts)


@dataclass(frozen=True)
class Settings:
    max_silence: float = _setting(0.1, "SECONDS", "damp when the state is this old", 10)
    max_late: float = _setting(0.1, "SECONDS", "damp when the loop is this late", 10)
    max_tilt: float = _setting(1.0, "RAD", "damp when the root tilts this far", math.tau / 2 + 0.01)
    max_overtravel: float = _setting(0.1, "RAD", "damp when a joint is this far out of range", 1)
    target_margin: float = _setting(
        0.0, "RAD", "how far a target may lie outside its joint's range", 3, may_be_zero=True
    )
    damping: float = _setting(3.0, "GAIN", "each motor's gain in damping, in N m s/rad", 20)
    stand_time: float = _setting(2.0, "SECONDS", "how long standing up takes", 60)
    dead_zone: float = _setting(
        0.05, "SHARE", "the part of a stick's travel that counts as centred", 0.9, may_be_zero=True
    )

    def __post_init__(self) -> None:
        for setting in fields(self):
            facts = setting.metadata
            value, flag = getattr(self, setting.name), flag_of(setting.name)
            check_range(flag, value, facts["most"], facts["may_be_zero"])


def flag_of(name: str) -> str:
    return "--" + name.replace("_", "-")


def check_range(flag: str, value: float, most: float, may_be_zero: bool = False) -> None:
    """The upper bound catches milliseconds that were meant as seconds, and degrees as radians."""
    if not (0 < value <= most or (may_be_zero and value == 0)):
        least = "at least 0" if may_be_zero else "above 0"
        raise RobotError(
            f"{flag} must be {least} and at most {most:.3g}, not {value:g}. Times are in seconds,"
            " and angles in radians."
        )
