"""Does for a simulated humanoid what its operator does with the rope."""

from __future__ import annotations

import math

import numpy as np

from unilab_robot import rotations
from unilab_robot.simulation.body import TIMESTEP, Body
from unilab_robot.unitree.link import Command

_STIFFNESS, _DAMPING = 150.0, 25.0
"""For each kg of the robot. The rope stretches by 6.5 cm under its weight."""
_LIFT, _LIFT_PER_RAD, _WINCH_SPEED = 0.15, 1.0, 0.4
_DEPARTURE = 0.01


class Gantry:
    """Hoists a limp robot, lowers it as it stands up, and lets go when the policy takes over.

    The protocol has no modes. Standing up brings the targets ever nearer to the start pose, so the
    policy has taken over once they move away from it.
    """

    def __init__(self, body: Body) -> None:
        self._body = body
        targets = body.policy.start_targets
        self._start = np.array([targets[name].position for name in body.robot.motors])
        self._catch()

    def _catch(self) -> None:
        self.holds, self._nearest = True, math.inf
        self._hook = self._body.position.copy()
        self._upright = rotations.about((0, 0, 1), rotations.heading(self._body.quat))

    def update(self, command: Command) -> None:
        """Call it before each physics step."""
        body, lift = self._body, _LIFT
        if command.stiffness.any():
            distance = abs(command.position - self._start).max()
            self._nearest, lift = min(self._nearest, distance), min(lift, distance * _LIFT_PER_RAD)
            if self.holds and distance > self._nearest + _DEPARTURE:
                self.holds = False
                body.let_go()
        elif self.holds:
            self._nearest = math.inf
        else:
            self._catch()
        if self.holds:
            most = _WINCH_SPEED * TIMESTEP
            self._hook[2] += min(most, max(-most, body.standing_height + lift - self._hook[2]))
            body.force[:] = body.mass * _STIFFNESS * (self._hook - body.position)
            body.drag[:] = body.mass * _DAMPING
            body.turn_toward(self._upright)
