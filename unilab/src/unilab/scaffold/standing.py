"""Tries whether a robot stands on its servos alone, under the recipe's heaviest load."""

from __future__ import annotations

from collections.abc import Mapping

import mujoco
import numpy as np

from unilab.scaffold.legs import posed
from unilab.scaffold.model import compile_model
from unilab.scaffold.reference import MASS, reference_value
from unilab.scaffold.servos import Servo
from unilab.scaffold.stance import Stance

_TRIALS, _SECONDS = 4, 2.0
_LOWEST = 0.7
"""As a share of the standing height."""


class StandingTrial:
    """The robot on a floor in plain MuJoCo, with springs in place of its servos."""

    def __init__(self, spec: mujoco.MjSpec, stance: Stance) -> None:
        scene = spec.copy()
        scene.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=(0, 0, 1))
        self._model = model = compile_model(scene)
        model.opt.gravity = (0, 0, -9.81)
        model.opt.timestep = reference_value("env.sim.timestep")
        model.opt.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
        load = reference_value("env.events.payload.params.ranges")[1] / MASS
        model.body_mass[1] += load * model.body_mass.sum()
        self._weakest = reference_value("env.events.gains.params.kp_range")[0]
        self._own_damping, self._height = model.dof_damping.copy(), stance.height
        self._start = posed(model, stance.pose).qpos.copy()
        self._start[2] = stance.height

    def stands(self, servos: Mapping[str, Servo]) -> bool:
        """With these servos at their weakest, by joint, and from poses a little off the default."""
        model, rng = self._model, np.random.default_rng(0)
        for name, servo in servos.items():
            joint = model.joint(name)
            joint.stiffness = (servo.stiffness or 0) * self._weakest
            joint.damping = self._own_damping[joint.dofadr] + servo.damping
            joint.armature = servo.armature or joint.armature
            model.qpos_spring[joint.qposadr] = self._start[joint.qposadr]
        for _ in range(_TRIALS):
            data = mujoco.MjData(model)
            data.qpos = self._start
            data.qpos[7:] += rng.uniform(-0.1, 0.1, model.nq - 7)
            mujoco.mj_step(model, data, round(_SECONDS / model.opt.timestep))
            if not data.qpos[2] > _LOWEST * self._height:
                return False
        return True
