"""One environment's running simulation, in the engine's own coordinates."""

from __future__ import annotations

import weakref
from collections.abc import Mapping
from typing import Any

import numpy as np

from unisim.backend.superdex.build import CAREFUL_SOLVER, QUICK_SOLVER, RowScene
from unisim.backend.superdex.layout import Layout
from unisim.backend.superdex.runtime import sdp

_STOPPED, _DIVERGED = sdp.ConvergenceStatus.STOPPED, sdp.ConvergenceStatus.DIVERGED
_SIX = np.arange(6, dtype=np.int32)
_JOINT_FALLOFF = 1e-2
"""The speed at which a joint's dry friction reaches its full strength."""


class Row:
    """Reads and writes three `(nv,)` arrays that belong to the caller.

    Args:
        layout: Of the environment's model.
        fields: The environment's `BUILT_FIELDS`.
        arrays: Pose, velocity and applied force. Hinges and slides count from their reference.
            A free joint has a position and a rotation vector, and moves in the world's axes.
        reports_contacts: Whether `contacts` will be called.
    """

    def __init__(
        self,
        layout: Layout,
        fields: Mapping[str, np.ndarray],
        arrays: tuple[np.ndarray, np.ndarray, np.ndarray],
        reports_contacts: bool,
    ) -> None:
        self._built = built = RowScene(layout, fields)
        self._layout, self._dry_friction = layout, fields["dof_frictionloss"].tolist()
        self.scene, self._timestep = built.scene, float(layout.model.opt.timestep)
        self.close = weakref.finalize(self, _destroy, self.scene)
        """The engine keeps every scene until it is told otherwise."""
        pose, velocity, force = arrays
        self._parts = [
            (t.actor, _numbers(t.dofs), pose[t.dofs], velocity[t.dofs], force[t.dofs])
            for t in built.trees
        ]
        """Each actor, the numbers of its degrees of freedom, and its share of `arrays`."""
        moves = layout.body_link[layout.model.geom_bodyid] >= 0
        self._sampled = [(geom, actor) for geom, actor in built.geoms.items() if moves[geom]]
        self._geom_of = {actor.get_handle().value: geom for geom, actor in built.geoms.items()}
        for _, actor in self._sampled if reports_contacts else ():
            actor.register_query(sdp.QueryType.CONTACT_POINTS)
        self._new, self._loaded = self.scene.capture_state(), np.zeros(len(layout.body_link), bool)
        self.has_contacts = False
        """Whether the engine's contacts are of this episode."""

    def restart(self) -> None:
        self.scene.restore_state(self._new, False)
        self.has_contacts = False

    def step(self) -> bool:
        """Takes one substep, and returns whether the solver kept its footing."""
        for actor, dofs, _, _, force in self._parts:
            actor.set_external_forces_on_dofs(dofs, force)
        status = self._solve()
        if status == _STOPPED:  # The arrays still hold the state before it.
            self.set_state()
            self.scene.set_solver_params(CAREFUL_SOLVER)
            status = self._solve()
            self.scene.set_solver_params(QUICK_SOLVER)
        for actor, _, pose, velocity, _ in self._parts:
            actor.get_articulated_pose(pose)
            actor.get_articulated_joint_velocities(velocity)
        self.has_contacts = status != _DIVERGED
        return self.has_contacts

    def _solve(self) -> Any:
        self.scene.step(self._timestep)
        return self.scene.get_solver_stats().convergence_status

    def set_state(self) -> None:
        for actor, _, pose, velocity, _ in self._parts:
            actor.set_articulated_pose_from_joints(pose)
            actor.set_articulated_joint_velocities(velocity)

    def set_damping(self, damping: np.ndarray) -> None:
        viscous, friction = damping.tolist(), sdp.ArticulatedJointFrictionParams
        for tree in self._built.trees:
            params = [
                friction(
                    viscous=viscous[dof],
                    coulomb=self._dry_friction[dof],
                    falloff_vel=_JOINT_FALLOFF,
                )
                if dof >= 0
                else friction()
                for dof in tree.joint_dofs
            ]
            tree.actor.set_articulated_joint_friction_params(params)

    def set_wrenches(self, wrenches: np.ndarray) -> None:
        loaded = wrenches.any(1) & (self._layout.body_link >= 0)
        for body in np.flatnonzero(loaded | self._loaded):
            link = self._built.links[self._layout.body_link[body]]
            link.set_external_forces_on_dofs(_SIX, wrenches[body])
        self._loaded |= loaded

    def place(self, geom: int, body_pos: np.ndarray, body_quat: np.ndarray) -> None:
        """Moves a geom of a kinematic body. It arrives at rest, as it does in MuJoCo."""
        actor = self._built.geoms[geom]
        actor.set_root_transform(self._built.geom_pose(geom, body_pos, body_quat))
        actor.set_velocity([0, 0, 0], [0, 0, 0])

    def link_poses(self) -> list[float]:
        """Each link's position and `xyzw` quaternion, in one run."""
        values: list[float] = []
        for link in self._built.links:
            pose = link.get_root_transform()
            values += pose.translation.tolist()
            values += pose.rotation.tolist()
        return values

    def contacts(self) -> list[tuple[float, ...]]:
        """Of each point in contact: its geom, the other, distance, position, normal and force.

        The normal and the force are what the other geom presents to the point.
        """
        found = []
        for geom, actor in self._sampled if self.has_contacts else ():
            for point in actor.get_contact_points_world():
                if self._geom_of[point.actor_a.value] == geom and point.distance < 0:
                    other = self._geom_of[point.actor_b.value]
                    vectors = point.pos_a.tolist() + point.normal.tolist() + point.force.tolist()
                    found.append((geom, other, point.distance, *vectors))
        return found

    def save(self) -> np.ndarray:
        data = sdp.DynamicArrayUint8()
        self.scene.capture_state_to_bytes(data)
        return np.array(data)

    def load(self, data: np.ndarray) -> None:
        self.scene.restore_state_from_bytes(data)


def _destroy(scene: Any) -> None:
    if sdp.is_initialized():
        sdp.destroy_scene(scene)


def _numbers(dofs: slice) -> np.ndarray:
    return np.arange(dofs.stop - dofs.start, dtype=np.int32)
