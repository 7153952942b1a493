"""A built Genesis solver, the tensors that share its memory, and its substep."""

from __future__ import annotations

import functools
from collections.abc import Callable

import genesis as gs
import mujoco
import numpy as np
import torch
from genesis.engine.solvers.rigid.abd.forward_kinematics import (
    kernel_masked_forward_kinematics_links_geoms,
)
from genesis.utils.array_class import ErrorCode
from torch import Tensor

from unisim import ComposedScene, row_mask
from unisim.backend.genesis import kernels
from unisim.backend.genesis.build import build_scene, softness, view
from unisim.backend.genesis.geometry import Geometry
from unisim.backend.toolkit import ContactList
from unisim.math import cross

OVERFLOWS = int(
    ErrorCode.OVERFLOW_COLLISION_PAIRS
    | ErrorCode.OVERFLOW_CANDIDATE_CONTACTS
    | ErrorCode.OVERFLOW_CONTACTS
)

# Kernels are compiled with fast arithmetic, which need not respect an infinite bound.
_UNBOUNDED = (-1e30, 1e30)


class Engine:
    """Genesis's setters wait for the device or clear more than asked, so arrays are used directly.

    Attributes:
        fields: Where each field that needs no translation lives, in the scene's order.
        memory: All that an environment remembers beyond its state and inputs. A new episode has
            zeros.
        room: The number of contacts that an environment can hold.
    """

    def __init__(self, scene: ComposedScene, device: torch.device) -> None:
        model, rows, geometry = scene.model, scene.num_envs, Geometry(scene)
        # Enough for a pile, and for a robot that is driven into the ground with all its geoms.
        colliding = int(np.count_nonzero(model.geom_contype | model.geom_conaffinity))
        self.room = scene.spec.options.nconmax or max(64, 24 * model.ntree, 6 * colliding)
        self.scene = build_scene(scene, geometry, self.room)
        solver = self.solver = self.scene.sim.rigid_solver
        state, info, rigid = self._arrays = solver.dyn_state, solver.dyn_info, solver.rigid_info
        collider, constraints = solver.collider, solver.constraint_solver.constraint_state

        def table(read: Callable[[mujoco.MjModel], np.ndarray]) -> Tensor:
            return torch.tensor(
                scene.per_row(read), dtype=torch.float32, device=device
            ).contiguous()

        def zeros(*shape: int) -> Tensor:
            return torch.zeros(shape, device=device)

        self.actuators, self._dofs, self._loads = table(_actuators), table(_dofs), table(_loads)
        joints = model.actuator_trnid[:, 0]
        addresses = np.c_[model.jnt_qposadr[joints], model.jnt_dofadr[joints]]
        self._addresses = torch.tensor(addresses, dtype=torch.int32, device=device)
        self._scene_geom = torch.tensor(geometry.scene_geom, dtype=torch.int32, device=device)
        self._all_rows = torch.ones(rows, dtype=torch.bool, device=device)
        surfaces = table(_surfaces)
        if len(collider._valid_collision_pairs):
            collider.after_detection = functools.partial(
                kernels.mix_surfaces, surfaces, self._scene_geom, collider.collider_state
            )
        slots = max(1, solver._options.max_contacts)
        self._listed = (zeros(rows, slots, 2).int(), zeros(3, rows, slots, 3), zeros(rows, slots))

        single = torch.from_numpy(
            model.jnt_type[model.dof_jntid] != mujoco.mjtJoint.mjJNT_FREE.value
        )
        modes = torch.where(single, int(gs.CTRL_MODE.POSITION), int(gs.CTRL_MODE.FORCE))
        view(state.dofs.ctrl_mode)[:, : model.nv] = modes.to(device)
        view(info.dofs.act_gain).zero_()
        view(info.dofs.act_bias).zero_()
        view(info.dofs.force_range).copy_(torch.tensor(_UNBOUNDED))

        self.memory = {
            "errors": view(solver._errno),
            "is_warm": view(constraints.is_warmstart),
            "warm_start": view(constraints.qacc_ws),
            "qacc": view(constraints.qacc)[:, : model.nv],
            "actuator_force": zeros(rows, model.nu),
            "qfrc_actuator": zeros(rows, model.nv),
            "motion": zeros(rows, model.nbody, 13),
            "lin_acc": view(state.links.cacc_lin),
            "ang_acc": view(state.links.cacc_ang),
            "cached_normal": view(collider.collider_state.contact_cache.normal),
            "cached_depth": view(collider.collider_state.contact_cache.penetration),
            "contacts": view(collider.collider_state.n_contacts),
        }
        self.fields = {
            "qpos": view(rigid.qpos)[:, : model.nq],
            "qvel": view(state.dofs.vel)[:, : model.nv],
            "body_pos": view(state.links.pos),
            "body_quat": view(state.links.quat),
            "body_ang_vel": view(state.links.cd_ang),
            "ctrl": zeros(rows, model.nu),
            "body_wrench": self._loads[..., :6],
            "body_mass": view(info.links.inertial_mass),
            "body_inertia": view(info.links.inertial_i).diagonal(dim1=-2, dim2=-1),
            "body_ipos": view(info.links.inertial_pos),
            "geom_friction": surfaces[..., :3],
            "dof_armature": view(info.dofs.armature)[:, : model.nv],
            "dof_damping": view(info.dofs.damping)[:, : model.nv],
            "dof_frictionloss": view(info.dofs.frictionloss)[:, : model.nv],
            "actuator_kp": self.actuators[..., kernels.STIFFNESS],
            "actuator_kd": self.actuators[..., kernels.DAMPING],
            "gravity": view(rigid.gravity),
            **{name: self.memory[name] for name in ("qacc", "actuator_force", "qfrc_actuator")},
        }
        self.gain = self.actuators[..., kernels.GAIN]
        self.force_range = self.actuators[..., kernels.FORCE_LOW :]

    def substep(self) -> None:
        """One physics step. Genesis replays each of its stages as a CUDA graph."""
        memory = self.memory
        if self._dofs.numel():
            kernels.actuate(
                self.fields["ctrl"],
                self.actuators,
                self._addresses,
                self._dofs,
                memory["actuator_force"],
                memory["qfrc_actuator"],
                *self._arrays,
            )
        kernels.load_bodies(self._loads, memory["motion"], *self._arrays)
        self.integrate()

    def integrate(self) -> None:
        """The engine's own part of a substep. `Scene.step` would raise for one bad environment."""
        solver = self.solver
        solver._is_forward_pos_updated = solver._is_forward_vel_updated = True
        solver.substep(0)
        self.pose(None)

    def pose(self, rows: Tensor | None) -> None:
        """Makes bodies and geoms follow the state.

        Steps and commits use this one kernel, so posing an environment again changes none of its
        bits.
        """
        kernel_masked_forward_kinematics_links_geoms(
            self._all_rows if rows is None else rows, *self._arrays, self.solver.rigid_config
        )

    def reweigh(self, rows: Tensor | None) -> None:
        """Derives the weights that scale constraint softness from the masses, and poses again.

        The kernel takes indices, which a mask cannot give without a wait. So it visits every
        environment, and solves for the weights that are marked as unknown.
        """
        solver, rows = self.solver, self._all_rows if rows is None else rows
        for weights in map(view, (solver.dyn_info.links.invweight, solver.dyn_info.dofs.invweight)):
            weights.masked_fill_(row_mask(rows, weights), -1)
        # With the flags that the build had, its compiled kernel serves again.
        solver._is_forward_pos_updated = solver._is_forward_vel_updated = False
        solver._refresh_invweight_and_meaninertia(force_update=False, in_place=True)
        self.pose(None)

    def body_lin_vel(self) -> Tensor:
        links = self.solver.dyn_state.links
        offset = view(links.pos) - view(links.root_COM)
        return view(links.cd_vel) + cross(view(links.cd_ang), offset)

    def body_motion(self, body: int) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The arguments of `AccelerationSensor.read`, for the last substep."""
        quat, ang_vel, lin_vel, offset = self.memory["motion"][:, body].split([4, 3, 3, 3], dim=1)
        lin_acc, ang_acc = self.memory["lin_acc"][:, body], self.memory["ang_acc"][:, body]
        carried = cross(ang_vel, lin_vel + cross(ang_vel, offset))
        return quat, ang_vel, lin_acc + cross(ang_acc, offset) + carried, ang_acc

    def contacts(self) -> ContactList:
        """Those of the last substep. The next call overwrites them."""
        kernels.list_contacts(self._scene_geom, *self._listed, self.solver.collider.collider_state)
        geoms, (pos, normal, force), dist = self._listed
        return ContactList(geoms=geoms, pos=pos, normal=normal, force=force, dist=dist)


def _bounds(limited: np.ndarray, ranges: np.ndarray) -> np.ndarray:
    return np.where(limited[:, None], ranges, _UNBOUNDED)


def _actuators(m: mujoco.MjModel) -> np.ndarray:
    bias = m.actuator_biasprm[:, :3] * (m.actuator_biastype[:, None] != 0) * (1, -1, -1)
    return np.c_[
        m.actuator_gainprm[:, 0],
        bias,
        m.actuator_gear[:, 0],
        _bounds(m.actuator_ctrllimited, m.actuator_ctrlrange),
        _bounds(m.actuator_forcelimited, m.actuator_forcerange),
    ]


def _dofs(m: mujoco.MjModel) -> np.ndarray:
    # Genesis's springs rest at `qpos0`. A constant force moves that to `springref`.
    spring = m.jnt_stiffness * (m.qpos_spring - m.qpos0)[m.jnt_qposadr]
    return np.c_[spring, _bounds(m.jnt_actfrclimited, m.jnt_actfrcrange)][m.dof_jntid]


def _loads(m: mujoco.MjModel) -> np.ndarray:
    return np.c_[np.zeros((m.nbody, 6)), m.body_gravcomp]


def _surfaces(m: mujoco.MjModel) -> np.ndarray:
    return np.c_[m.geom_friction, softness(m, "geom"), m.geom_priority, m.geom_condim]
