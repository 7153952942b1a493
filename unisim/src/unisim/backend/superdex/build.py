"""One environment's SuperDex scene, from a layout and the environment's own model fields."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import mujoco
import numpy as np

from unisim.backend.superdex.layout import Layout, Link, compose
from unisim.backend.superdex.runtime import sdp, without_warnings
from unisim.backend.superdex.shapes import PATCH_AREA

BUILT_FIELDS = (
    "body_mass",
    "body_inertia",
    "body_ipos",
    "geom_friction",
    "dof_armature",
    "dof_frictionloss",
    "gravity",
)
"""A change of one of these builds the environment again, since a link's inertia cannot be set."""

_FIRMNESS = 20.0
"""Penalties have this stiffness, times the mass that they hold, over the square of `solref[0]`.
Then a load sinks about as far as it does in MuJoCo."""
_SMOOTHING = 2e-4
"""Half the depth over which a contact's stiffness sets in."""
_TRACE = 1e-9
"""The mass and moments of a link that has none. The engine refuses zero."""

_Joint = mujoco.mjtJoint
_JOINTS = {_Joint.mjJNT_HINGE.value: "REVOLUTE", _Joint.mjJNT_SLIDE.value: "PRISMATIC"}


@dataclass(frozen=True)
class Tree:
    actor: Any
    dofs: slice
    joint_dofs: list[int]
    """For each joint of the actor, its place in `qvel` if it is a hinge or slide, or else -1."""


def transform(pos: np.ndarray, quat: np.ndarray) -> Any:
    w, x, y, z = quat
    return sdp.TransformRT(sdp.Quaternion(x, y, z, w), sdp.Real3(*pos))


class RowScene:
    """The engine's scene, and its actors by the layout's numbers.

    Attributes:
        links: The actor of each link.
        geoms: The actor of each geom that may touch another.
    """

    def __init__(self, layout: Layout, fields: Mapping[str, np.ndarray]) -> None:
        self._layout, self._fields, model = layout, fields, layout.model
        self.scene = sdp.create_scene("row")
        self.scene.set_gravity(fields["gravity"])
        self.scene.set_solver_params(QUICK_SOLVER)
        self.links: list[Any] = []
        self.geoms: dict[int, Any] = {}
        self.trees = [self._add_tree(*tree) for tree in layout.trees]
        for geom, shape in layout.shapes.items():
            if geom not in self.geoms:
                body = model.geom_bodyid[geom]
                pose = self.geom_pose(geom, layout.rest_pos[body], layout.rest_quat[body])
                params = sdp.RigidActorParams(
                    shape=shape.handle,
                    collider_type=shape.collider,
                    contact=_CONTACT,
                    is_static=True,
                    world_from_local=pose,
                )
                with without_warnings():  # It calls a height field's two layers too few.
                    self.geoms[geom] = self.scene.create_rigid_actor(params)
        self._pair_geoms()
        for equality in range(model.neq):
            self._couple_joints(equality)

    def geom_pose(self, geom: int, body_pos: np.ndarray, body_quat: np.ndarray) -> Any:
        model = self._layout.model
        return transform(*compose(body_pos, body_quat, model.geom_pos[geom], model.geom_quat[geom]))

    def _add_tree(self, span: slice, dofs: slice) -> Tree:
        layout, model = self._layout, self._layout.model
        own = layout.links[span]
        # A tree that is not free hangs from one more link, which is fixed in the world.
        first = int(model.jnt_type[own[0].joint] in _JOINTS)
        hard = sdp.ArticulatedJointType.HARD
        joints = [sdp.ArticulatedJointParams(type=hard)] * first
        links, joint_dofs = [sdp.ArticulatedLinkParams()] * first, [-1] * first
        for number, link in enumerate(own, span.start):
            joint, anchor = self._joint(link)
            is_scalar = link.joint is not None and model.jnt_type[link.joint] in _JOINTS
            joints.append(joint)
            joint_dofs.append(int(model.jnt_dofadr[link.joint]) if is_scalar else -1)
            links.append(
                sdp.ArticulatedLinkParams(
                    parent_link=max(link.parent - span.start, -1) + first,
                    parent_joint_from_link=sdp.TransformRT(translation=-anchor),
                    **(
                        self._inertia(link.body) if layout.body_link[link.body] == number else _DUST
                    ),
                )
            )
        # A link has one shape and one surface, so each geom is a link of its own.
        carriers = {geom: int(layout.body_link[model.geom_bodyid[geom]]) for geom in layout.shapes}
        geoms = [geom for geom, link in carriers.items() if span.start <= link < span.stop]
        for geom in geoms:
            place = transform(model.geom_pos[geom], model.geom_quat[geom])
            joints.append(sdp.ArticulatedJointParams(type=hard, parent_link_from_joint=place))
            joint_dofs.append(-1)
            links.append(
                sdp.ArticulatedLinkParams(
                    parent_link=carriers[geom] - span.start + first,
                    shape=layout.shapes[geom].handle,
                    collider_type=layout.shapes[geom].collider,
                    contact=_CONTACT,
                    boundary_element_type=sdp.ActorBoundaryElementType.P1Q1,
                    **_DUST,
                )
            )
        params = sdp.ArticulatedActorParams(name=f"tree{span.start}", joints=joints, links=links)
        actor = self.scene.create_articulated_actor(params)
        # Otherwise a wheel at 10 rad/s loses over a quarter of its speed in a second.
        sdp.experimental.enable_newton_euler_inertia(actor, True)
        made = [self.scene.get_actor(handle) for handle in actor.get_nested_link_actors()][first:]
        self.links += made[: len(own)]
        self.geoms.update(zip(geoms, made[len(own) :], strict=True))
        return Tree(actor, dofs, joint_dofs)

    def _joint(self, link: Link) -> tuple[Any, np.ndarray]:
        """The joint above a link, and where it lies in the link's frame."""
        model, joint, types = self._layout.model, link.joint, sdp.ArticulatedJointType
        if joint is None:
            place = transform(link.pos, link.quat)
            params = sdp.ArticulatedJointParams(type=types.HARD, parent_link_from_joint=place)
            return params, np.zeros(3)
        if model.jnt_type[joint] not in _JOINTS:
            return sdp.ArticulatedJointParams(type=types.FREE), np.zeros(3)
        anchor, axis, dof = model.jnt_pos[joint], model.jnt_axis[joint], model.jnt_dofadr[joint]
        params = sdp.ArticulatedJointParams(
            type=getattr(types, _JOINTS[model.jnt_type[joint]]),
            parent_link_from_joint=transform(*compose(link.pos, link.quat, anchor, np.eye(4)[0])),
            axis=axis,
            inertia=float(self._fields["dof_armature"][dof]),
        )
        if model.jnt_limited[joint]:
            low, high = model.jnt_range[joint] - model.qpos0[model.jnt_qposadr[joint]]
            params.min_limit, params.max_limit = low * axis, high * axis
            params.limit_stiffness = _stiffness(
                1 / model.dof_invweight0[dof], model.jnt_solref[joint, 0]
            )
        return params, anchor

    def _inertia(self, body: int) -> dict[str, Any]:
        axes = np.zeros((3, 3))
        mujoco.mju_quat2Mat(axes.ravel(), self._layout.model.body_iquat[body])
        moments = axes * np.maximum(self._fields["body_inertia"][body], _TRACE) @ axes.T
        return {
            "mass": max(float(self._fields["body_mass"][body]), _TRACE),
            "center_of_mass": self._fields["body_ipos"][body],
            "moment_of_inertia": moments.ravel()[[0, 1, 2, 4, 5, 8]],
        }

    def _pair_geoms(self) -> None:
        """Applies MuJoCo's filters and its rule for friction, in place of the engine's."""
        layout, model = self._layout, self._layout.model
        handles = {geom: actor.get_handle() for geom, actor in self.geoms.items()}
        tree = model.body_treeid[model.geom_bodyid]
        # A geom that nothing moves is in tree -1, which is infinitely heavy.
        masses = np.bincount(model.body_treeid + 1, self._fields["body_mass"])
        masses[0], friction = np.inf, self._fields["geom_friction"][:, 0]
        for a, first in handles.items():
            for b, second in handles.items():
                if a >= b or max(tree[a], tree[b]) < 0:
                    continue
                touch = bool(layout.touches[a, b])
                self.scene.enable_actor_contact_symmetric(
                    first, second, touch, sdp.IncludeNestedActors.NO
                )
                if not touch:
                    continue
                rank = max(model.geom_priority[a], model.geom_priority[b])
                ruling = [geom for geom in (a, b) if model.geom_priority[geom] == rank]
                rubs = model.geom_condim[ruling].max() > 1
                mass = min(masses[tree[a] + 1], masses[tree[b] + 1])
                stiffness = _stiffness(mass, model.geom_solref[ruling, 0].mean())
                override = sdp.ContactPairParamsOverride(
                    penalty_coefficient=stiffness / PATCH_AREA,
                    coulomb_friction_coefficient=float(friction[ruling].max() * rubs),
                )
                self.scene.set_contact_pair_params_override(first, second, override)

    def _couple_joints(self, equality: int) -> None:
        """Holds `first - ratio * second` at an offset, with a stiff transmission."""
        model, lab = self._layout.model, sdp.experimental
        joints = [j for j in (model.eq_obj1id[equality], model.eq_obj2id[equality]) if j >= 0]
        dofs, (offset, ratio) = model.jnt_dofadr[joints].tolist(), model.eq_data[equality, :2]
        tree = next(tree for tree in self.trees if dofs[0] in tree.joint_dofs)
        transmission = lab.LinearTransmissionParams(
            joint_indices=[tree.joint_dofs.index(dof) for dof in dofs],
            joint_coefficients=[1.0, -float(ratio)][: len(dofs)],
        )
        spring = lab.DisplacementControlActuatorParams(
            target_displacement=float(offset),
            stiffness=_stiffness(
                1 / model.dof_invweight0[dofs].sum(), model.eq_solref[equality, 0]
            ),
            allow_compressive_force=True,
        )
        index = lab.add_linear_transmission(tree.actor, transmission)
        lab.attach_displacement_control_actuator(tree.actor, index, spring)


def _stiffness(mass: float, time_constant: float) -> float:
    return float(_FIRMNESS * mass / time_constant**2)


def _solver_params() -> Any:
    """Backward Euler. With the engine's own settings, few substeps of a walking robot converge."""
    params = sdp.SolverParams()
    solver = params.non_linear_solver
    solver.verbosity = sdp.VerbosityLevel.SILENT
    solver.rel_div_tol = 1e12  # An environment at rest starts from almost no residual.
    params.experimental_eval.fade_friction = False  # A corner would have less than a face.
    return params


def _quick_solver() -> Any:
    """In a deep contact it may wander, and then its result would launch the robot."""
    params = _solver_params()
    solver = params.non_linear_solver
    # The gyroscopic terms of a spinning body have no energy, so steps may lower just the residual.
    solver.max_iter, solver.line_search_type = 20, sdp.LineSearchType.ARMIJO_OR_RESIDUAL_NORM
    # The exact Hessian halves the iterations.
    params.experimental_eval.fitted_saturation_hessian.contact_friction = False
    return params


def _careful_solver() -> Any:
    """Each of its steps lowers the energy."""
    params = _solver_params()
    solver = params.non_linear_solver
    solver.max_iter, solver.line_search_type = 50, sdp.LineSearchType.ARMIJO
    solver.line_search_max_iter = 20
    params.experimental_eval.fitted_saturation_hessian.contact_friction = True
    return params


QUICK_SOLVER, CAREFUL_SOLVER = _quick_solver(), _careful_solver()
_CONTACT = sdp.ContactParams(
    penalty_smoothing_half_distance=_SMOOTHING, penalty_threshold_default=0.0
)
_DUST = {
    "mass": _TRACE,
    "center_of_mass": [0, 0, 0],
    "moment_of_inertia": [_TRACE, 0, 0, _TRACE, 0, _TRACE],
}
