"""A robot's kinematics, for many frames at once."""

from __future__ import annotations

import dataclasses

import torch
from torch import Tensor

import unisim
from unilab.errors import ConfigError
from unilab.motion.clip import MotionClip
from unisim.math import axis_angle_from_quat, quat_conjugate, quat_mul


class Skeleton:
    """The kinematics of the floating entity `name` of a scene. Its names have no prefix."""

    def __init__(self, scene: unisim.SceneSpec, name: str) -> None:
        entity = next(entity for entity in scene.entities if entity.name == name)
        alone = dataclasses.replace(entity, variants=(), variant_assignment=None, collides=False)
        self._scene, self._name = unisim.SceneSpec(entities=[alone]), name
        info = unisim.ComposedScene(self._scene, 1).info
        own = info.entity(name)
        if own.mobility != "floating":
            raise ConfigError(f"A motion needs a robot that floats, and '{name}' does not.")
        self.joint_names = [info.joints[i].name.removeprefix(f"{name}/") for i in own.joints]
        self.joint_limits = [info.joints[i].limits for i in own.joints]
        self.body_names = [info.bodies[i].name.removeprefix(f"{name}/") for i in own.bodies]

    def pose(self, frames: unisim.EntityState, fps: float) -> MotionClip:
        """The clip in which the root and joints are as in `frames`."""
        assert frames.joint_pos is not None and frames.joint_vel is not None
        with unisim.create_backend("mujoco", self._scene, len(frames.joint_pos)) as rows:
            bodies = rows.get_body_state(self._name)
            rows.materialize()
            rows.reset_scene(unisim.SceneResetRequest(rows=None, entities={self._name: frames}))
            parts = (part.clone() for part in bodies.split([3, 4, 3, 3], dim=-1))
            return MotionClip(fps, frames.joint_pos.float(), frames.joint_vel.float(), *parts)

    def animate(self, pos: Tensor, quat: Tensor, joint_pos: Tensor, fps: float) -> MotionClip:
        """The clip through these root poses and joint positions, with central differences."""
        ang_vel = axis_angle_from_quat(quat_mul(quat[2:], quat_conjugate(quat[:-2]))) * (fps / 2)
        ang_vel = torch.cat([ang_vel[:1], ang_vel, ang_vel[-1:]])
        speed, joint_vel = (torch.gradient(x, dim=0)[0] * fps for x in (pos, joint_pos))
        frames = unisim.EntityState(
            root_pose=torch.cat([pos, quat], dim=1).float(),
            root_velocity=torch.cat([speed, ang_vel], dim=1).float(),
            joint_pos=joint_pos.float(),
            joint_vel=joint_vel.float(),
        )
        return self.pose(frames, fps)
