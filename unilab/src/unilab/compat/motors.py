"""A motor's figures as they are at its joint, under mjlab's names."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple


@dataclass(frozen=True)
class ElectricActuator:
    """The figures of a geared motor, at its output."""

    reflected_inertia: float
    velocity_limit: float
    effort_limit: float


class LinearJointProperties(NamedTuple):
    """The same at a slide, in kg, m/s and N."""

    armature: float
    velocity_limit: float
    effort_limit: float


def reflected_inertia(rotor_inertia: float, gear_ratio: float) -> float:
    """The inertia of a rotor, as it is felt through a gear."""
    return rotor_inertia * gear_ratio**2


def reflected_inertia_from_two_stage_planetary(
    rotor_inertia: Sequence[float], gear_ratio: Sequence[float]
) -> float:
    """The same of a rotor and two stages. Each stage's ratio is to the one before it."""
    return sum(
        reflected_inertia(inertia, math.prod(gear_ratio[stage + 1 :]))
        for stage, inertia in enumerate(rotor_inertia)
    )


def reflect_rotary_to_linear(
    armature_rotary: float,
    velocity_limit_rotary: float,
    effort_limit_rotary: float,
    transmission_ratio: float,
) -> LinearJointProperties:
    """A motor's figures at the slide that it moves by `transmission_ratio` metres for a radian."""
    return LinearJointProperties(
        armature_rotary / transmission_ratio**2,
        velocity_limit_rotary * transmission_ratio,
        effort_limit_rotary / transmission_ratio,
    )


def rpm_to_rad(rpm: float) -> float:
    """Revolutions per minute in rad/s."""
    return rpm * math.tau / 60
