"""An export's model, with motors that take the protocol's commands."""

from __future__ import annotations

from pathlib import Path

import mujoco
import numpy as np

from unilab_robot import rotations
from unilab_robot.errors import RobotError
from unilab_robot.policy import Policy
from unilab_robot.unitree.link import Command, State
from unilab_robot.unitree.robots import robot_for

TIMESTEP = 0.001

_TURNING_STIFFNESS, _TURNING_DAMPING = 30.0, 1.0
"""Of the spring that holds the root's orientation, for each kg of the robot."""


class Body:
    """The whole body collides with the ground, even where training let only the feet."""

    def __init__(self, folder: Path) -> None:
        self.policy = Policy(folder)
        self.robot, manifest = robot_for(self.policy), self.policy.manifest
        self.model = model = _load(folder / "model.xml")
        self.data = mujoco.MjData(model)
        prefix = manifest["root_body"].partition("/")[0]
        root = model.body(manifest["root_body"])
        joints = [model.joint(f"{prefix}/{name}") for name in self.robot.motors]
        if root.dofnum != 6:
            raise RobotError("The robot is fixed to the world in this task, and a real one is not.")
        self._qpos = np.array([joint.qposadr[0] for joint in joints])
        self._qvel = np.array([joint.dofadr[0] for joint in joints])
        actuators = {
            joint: model.actuator(actuator).id
            for section in (*manifest["actions"], manifest["held"])
            for joint, actuator in zip(section["joints"], section["actuators"])
        }
        self._motors = np.array([actuators[joint.name] for joint in joints])
        self._make_servos()

        place, dof = model.jnt_qposadr[root.jntadr[0]], root.dofadr[0]
        self.mass = float(root.subtreemass[0])
        # These are views, of which the angular ones are in the root's frame.
        self.position, self.quat = np.split(self.data.qpos[place : place + 7], [3])
        self.lin_vel, self.ang_vel = np.split(self.data.qvel[dof : dof + 6], 2)
        self._acceleration = self.data.qacc[dof : dof + 3]
        self.force, self._torque = np.split(self.data.qfrc_applied[dof : dof + 6], 2)
        self.drag, self._turning_drag = np.split(model.dof_damping[dof : dof + 6], 2)
        self.reset()
        self.standing_height = float(self.position[2])

    def _make_servos(self) -> None:
        """Gains are biases of the actuators, so that MuJoCo integrates them implicitly."""
        model, motors = self.model, self._motors
        model.actuator_biastype[motors] = mujoco.mjtBias.mjBIAS_AFFINE.value
        model.actuator_gainprm[motors, 0] = model.actuator_gear[motors, 0] = 1
        model.actuator_ctrllimited[motors], model.actuator_forcelimited[motors] = False, True
        limits = [self.policy.effort_limits[name] for name in self.robot.motors]
        model.actuator_forcerange[motors] = np.outer(limits, [-1, 1])

    @property
    def joint_pos(self) -> np.ndarray:
        return np.asarray(self.data.qpos[self._qpos])

    def reset(self, joint_pos: np.ndarray | None = None) -> None:
        mujoco.mj_resetDataKeyframe(self.model, self.data, self.model.key("default").id)
        if joint_pos is not None:
            self.data.qpos[self._qpos] = joint_pos

    def apply(self, command: Command) -> None:
        position, stiffness, damping, velocity, effort = command
        self.model.actuator_biasprm[self._motors, 1] = -stiffness
        self.model.actuator_biasprm[self._motors, 2] = -damping
        self.data.ctrl[self._motors] = stiffness * position + damping * velocity + effort

    def turn_toward(self, quat: np.ndarray, ang_vel: np.ndarray | float = 0.0) -> None:
        """Pulls the root to an orientation. A root that already moves so feels nothing."""
        mujoco.mju_subQuat(self._torque, quat, self.quat)
        self._torque *= self.mass * _TURNING_STIFFNESS
        self._torque += self.mass * _TURNING_DAMPING * ang_vel
        self._turning_drag[:] = self.mass * _TURNING_DAMPING

    def let_go(self) -> None:
        self.force[:] = self._torque[:] = self.drag[:] = self._turning_drag[:] = 0

    def step(self) -> None:
        mujoco.mj_step(self.model, self.data)

    def sense(self) -> State:
        """Without noise."""
        felt = (self._acceleration - self.model.opt.gravity) @ rotations.matrix(self.quat)
        speed, torque = self.data.qvel[self._qvel], self.data.actuator_force[self._motors]
        return State(self.joint_pos, speed, torque, self.quat.copy(), self.ang_vel.copy(), felt)


def _load(path: Path) -> mujoco.MjModel:
    try:
        spec = mujoco.MjSpec.from_file(str(path))
        for geom in list(spec.geoms):
            if geom.contype or geom.conaffinity:
                continue
            if "collision" in geom.name:
                geom.contype = 1
            else:
                spec.delete(geom)  # What is only drawn still costs time in every step.
        spec.option.timestep = TIMESTEP
        spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
        return spec.compile()
    except ValueError as error:
        raise RobotError(f"Cannot load '{path}': {error}") from None
