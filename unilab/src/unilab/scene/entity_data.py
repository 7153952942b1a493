"""`entity.data`: an entity's state, defaults and targets."""

from __future__ import annotations

import math
from typing import Any, ClassVar, cast

import torch
from torch import Tensor

from unilab.config.state import load_state, save_state
from unilab.scene.shared_state import SharedState
from unilab.scene.simulation import Simulation
from unisim import EntityInfo
from unisim.math import cross, quat_apply, quat_mul

_PARTS = {"pose": ("pos", "quat"), "vel": ("lin_vel", "ang_vel")}


def _frames(kind: str, part: str) -> Tensor:
    """A property that gives the world-frame `part` of every frame of one `kind`."""

    def read(data: EntityData) -> Tensor:
        if part not in _PARTS:
            return data._frame_view(kind, part).clone(memory_format=torch.contiguous_format)
        return torch.cat([data._frame_view(kind, p) for p in _PARTS[part]], dim=-1)

    return cast(Tensor, property(read))


def _copied(name: str) -> Tensor:
    return cast(Tensor, property(lambda data: getattr(data.shared, name).clone()))


def _joined(*names: str) -> Tensor:
    return cast(Tensor, property(lambda data: torch.cat([getattr(data, n) for n in names], -1)))


class EntityData:
    """An entity's state, defaults and targets. The first dimension of each is the environment.

    Each read of state is a new tensor, which a term may keep or edit. Units are SI. The state of
    bodies, geoms and sites has the shape `(num_envs, count, width)`.

    `_w` is the world frame, and `_b` is the frame of the root link. `link` is a body's origin, and
    `com` is its centre of mass. Quaternions are `wxyz`. A `pose` is a position and then a
    quaternion, and a `vel` is a linear and then an angular velocity.

    The state of the joints and of a floating root includes staged writes. The rest follows at the
    next step or `env.sim.forward()`.
    """

    _stored_state: ClassVar = {
        "default_root_state": "default_root_state",
        "default_joint_pos": "default_joint_pos",
        "default_joint_vel": "default_joint_vel",
        "joint_pos_target": "joint_pos_target",
        "joint_vel_target": "joint_vel_target",
        "joint_effort_target": "joint_effort_target",
        "encoder_bias": "encoder_bias",
        "joint_pos_limits": "joint_pos_limits",
        "default_joint_pos_limits": "default_joint_pos_limits",
        "soft_joint_pos_limits": "soft_joint_pos_limits",
        "gravity_vec_w": "gravity_vec_w",
        "forward_vec_b": "forward_vec_b",
    }

    def __init__(self, sim: Simulation, info: EntityInfo, soft_limit_factor: float) -> None:
        backend = sim.backend
        self._backend, self._transaction, self._info = backend, sim.transaction, info
        self.shared = SharedState(sim, info)
        """For built-in terms, which neither edit nor keep what they read."""
        self._root_iquat = backend.get_model_values("body_iquat")[:, info.bodies[0]]

        default = backend.get_entity_default_state(info.name)
        self.default_root_state = torch.cat(
            cast(Any, [default.root_pose, default.root_velocity]), 1
        )
        """The default position, quaternion, linear and angular velocity, `(num_envs, 13)`."""
        self.default_joint_pos = cast(Tensor, default.joint_pos)
        """The default joint positions, `(num_envs, joints)`."""
        self.default_joint_vel = cast(Tensor, default.joint_vel)
        """The default joint velocities, `(num_envs, joints)`."""
        self.joint_pos_target = torch.zeros_like(self.default_joint_pos)
        """The positions that the actuators follow, `(num_envs, joints)`."""
        self.joint_vel_target = torch.zeros_like(self.default_joint_pos)
        """The velocities that the actuators follow, `(num_envs, joints)`."""
        self.joint_effort_target = torch.zeros_like(self.default_joint_pos)
        """The torques or forces that the actuators apply, `(num_envs, joints)`."""
        self.encoder_bias = torch.zeros_like(self.default_joint_pos)
        """The error of each joint's encoder, which `dr.encoder_bias` randomizes."""
        self._other_targets = {
            (control, kind): self.encoder_bias.new_zeros(backend.num_envs, len(ids))
            for kind, ids in (("tendon", info.tendons), ("site", info.sites))
            for control in ("position", "velocity", "effort")
        }

        joints = slice(info.joints.start, info.joints.stop)
        limits = backend.get_model_constant("jnt_range")[:, joints]
        limited = backend.get_model_constant("jnt_limited")[:, joints, None] != 0
        endless = limits.new_tensor([-math.inf, math.inf])
        middle = limits.mean(-1, keepdim=True)
        soft = middle + soft_limit_factor * (limits - middle)
        self.joint_pos_limits = torch.where(limited, limits, endless)
        """The lower and upper limits, `(num_envs, joints, 2)`. They are infinite if unset."""
        self.default_joint_pos_limits = self.joint_pos_limits.clone()
        self.soft_joint_pos_limits = torch.where(limited, soft, endless)
        """The limits, narrowed by `soft_joint_pos_limit_factor`."""
        self.gravity_vec_w = limits.new_tensor([0, 0, -1]).repeat(backend.num_envs, 1)
        self.forward_vec_b = limits.new_tensor([1, 0, 0]).repeat(backend.num_envs, 1)

    def target(self, control: str, kind: str = "joint") -> Tensor:
        """The live `position`, `velocity` or `effort` targets of the joints, tendons or sites."""
        if kind != "joint":
            return self._other_targets[control, kind]
        if control == "position":
            return self.joint_pos_target
        return self.joint_vel_target if control == "velocity" else self.joint_effort_target

    def state_dict(self) -> dict[str, Tensor]:
        """Targets, biases, defaults and limits: terms may have edited any of them."""
        return save_state(self)

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        load_state(self, state, self._backend.device)

    def _frame_view(self, kind: str, part: str) -> Tensor:
        info = self._info
        ids = info.sites if kind == "site" else info.geoms if kind == "geom" else info.bodies
        return self._backend.get_view(f"{kind}_{part}")[:, ids.start : ids.stop]

    def _com_offset_w(self) -> Tensor:
        offset = self._transaction.read("body_ipos")[:, self._info.bodies[0]]
        return quat_apply(self.root_link_quat_w, offset)

    # The root.

    root_link_pos_w, root_link_quat_w = _copied("root_pos_w"), _copied("root_quat_w")
    root_link_lin_vel_w, root_link_lin_vel_b = _copied("root_lin_vel_w"), _copied("root_lin_vel_b")
    root_link_ang_vel_w, root_link_ang_vel_b = _copied("root_ang_vel_w"), _copied("root_ang_vel_b")

    @property
    def projected_gravity_b(self) -> Tensor:
        """The direction of gravity in the root's frame, as a unit vector."""
        return self.shared.projected_gravity_b.clone()

    @property
    def heading_w(self) -> Tensor:
        """The root's yaw, in radians."""
        rotation = self.shared.root_rotation
        return torch.atan2(rotation[:, 3], rotation[:, 0])

    @property
    def root_com_pos_w(self) -> Tensor:
        return self.root_link_pos_w + self._com_offset_w()

    @property
    def root_com_quat_w(self) -> Tensor:
        return quat_mul(self.root_link_quat_w, self._root_iquat)

    @property
    def root_com_lin_vel_w(self) -> Tensor:
        return self.root_link_lin_vel_w + cross(self.root_link_ang_vel_w, self._com_offset_w())

    @property
    def root_com_lin_vel_b(self) -> Tensor:
        return self.shared.to_base(self.root_com_lin_vel_w)

    root_com_ang_vel_w = _joined("root_link_ang_vel_w")
    root_com_ang_vel_b = _joined("root_link_ang_vel_b")
    root_link_pose_w = _joined("root_link_pos_w", "root_link_quat_w")
    root_link_vel_w = _joined("root_link_lin_vel_w", "root_link_ang_vel_w")
    root_com_pose_w = _joined("root_com_pos_w", "root_com_quat_w")
    root_com_vel_w = _joined("root_com_lin_vel_w", "root_link_ang_vel_w")

    # Bodies, geoms and sites: (num_envs, count, width).

    body_link_pose_w, body_link_vel_w = _frames("body", "pose"), _frames("body", "vel")
    body_link_pos_w, body_link_lin_vel_w = _frames("body", "pos"), _frames("body", "lin_vel")
    body_link_quat_w, body_link_ang_vel_w = _frames("body", "quat"), _frames("body", "ang_vel")
    body_com_pose_w, body_com_vel_w = _frames("com", "pose"), _frames("com", "vel")
    body_com_pos_w, body_com_lin_vel_w = _frames("com", "pos"), _frames("com", "lin_vel")
    body_com_quat_w, body_com_ang_vel_w = _frames("com", "quat"), _frames("com", "ang_vel")
    geom_pose_w, geom_vel_w = _frames("geom", "pose"), _frames("geom", "vel")
    geom_pos_w, geom_lin_vel_w = _frames("geom", "pos"), _frames("geom", "lin_vel")
    geom_quat_w, geom_ang_vel_w = _frames("geom", "quat"), _frames("geom", "ang_vel")
    site_pose_w, site_vel_w = _frames("site", "pose"), _frames("site", "vel")
    site_pos_w, site_lin_vel_w = _frames("site", "pos"), _frames("site", "lin_vel")
    site_quat_w, site_ang_vel_w = _frames("site", "quat"), _frames("site", "ang_vel")

    @property
    def body_external_wrench(self) -> Tensor:
        """Force, then torque, in the world frame, at each body's centre of mass."""
        bodies = self._info.bodies
        return self._transaction.read("body_wrench")[:, bodies.start : bodies.stop].clone()

    @property
    def body_external_force(self) -> Tensor:
        return self.body_external_wrench[..., :3]

    @property
    def body_external_torque(self) -> Tensor:
        return self.body_external_wrench[..., 3:]

    # Joints and actuators.

    @property
    def joint_pos(self) -> Tensor:
        """The joint positions, `(num_envs, joints)`."""
        return self.shared.joint_pos.clone()

    @property
    def joint_pos_biased(self) -> Tensor:
        """The joint positions as the encoders read them, with `encoder_bias` added."""
        return self.shared.joint_pos + self.encoder_bias

    @property
    def joint_vel(self) -> Tensor:
        """The joint velocities, `(num_envs, joints)`."""
        return self.shared.joint_vel.clone()

    @property
    def joint_acc(self) -> Tensor:
        """The joint accelerations in the last physics step, `(num_envs, joints)`."""
        return self._backend.get_view("qacc")[:, self._info.joint_qvel].clone()

    @property
    def qfrc_actuator(self) -> Tensor:
        """The actuators' torque or force on each joint."""
        return self._backend.get_view("qfrc_actuator")[:, self._info.joint_qvel].clone()

    @property
    def tendon_len(self) -> Tensor:
        """The lengths of the tendons, `(num_envs, tendons)`."""
        tendons = self._info.tendons
        return self._backend.get_view("tendon_length")[:, tendons.start : tendons.stop].clone()

    @property
    def tendon_vel(self) -> Tensor:
        """The rates at which the tendons lengthen, `(num_envs, tendons)`."""
        tendons = self._info.tendons
        return self._backend.get_view("tendon_velocity")[:, tendons.start : tendons.stop].clone()

    @property
    def actuator_force(self) -> Tensor:
        """The output of each actuator in the last physics step, `(num_envs, actuators)`."""
        actuators = self._info.actuators
        return self._backend.get_view("actuator_force")[:, actuators.start : actuators.stop].clone()
