"""One environment: a Drake simulator, with the parameters and inputs that its context holds."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
from pydrake.multibody.math import SpatialForce
from pydrake.multibody.plant import ExternallyAppliedSpatialForce
from pydrake.systems.analysis import Simulator

from unisim.backend.drake import terrain
from unisim.backend.drake.geometry import transform
from unisim.backend.drake.plant import Plant, scalar_joints, spatial_inertia

_INERTIAL = ("body_mass", "body_inertia", "body_ipos")


class Simulation:
    """Arrays are in Drake's order and conventions, but for the fields that `apply` takes.

    Attributes:
        centres: `(trees, 2)`, where the patch of the height field under each tree is centred.
    """

    def __init__(self, shared: Plant) -> None:
        self.shared, model = shared, shared.model
        plant = self._plant = shared.plant
        self.simulator = Simulator(shared.diagram)
        root = self.simulator.get_mutable_context()
        context = self.context = plant.GetMyMutableContextFromRoot(root)
        self._geometry_context = shared.scene_graph.GetMyMutableContextFromRoot(root)
        self._ticks, self._timestep = 0, model.opt.timestep
        self._poses = plant.get_body_poses_output_port()
        self._velocities = plant.get_body_spatial_velocities_output_port()

        self.arm_controllers()
        self._inputs = [
            port.FixValue(context, np.zeros(port.size()))
            for port in (
                plant.get_actuation_input_port(),
                plant.get_applied_generalized_force_input_port(),
            )
        ]
        efforts, self._forces = (
            fixed.GetMutableData().get_mutable_value().get_mutable_value() for fixed in self._inputs
        )
        self._efforts = efforts[: model.nu]
        self._applied: dict[str, np.ndarray] = {
            **{field: getattr(model, field) for field in (*_INERTIAL, "geom_friction")},
            **dict.fromkeys(("dof_armature", "dof_damping"), np.zeros(model.nv)),
        }
        self._is_loaded = False
        self.centres = np.full((model.ntree, 2), np.nan)
        self.simulator.Initialize()

    def arm_controllers(self) -> None:
        """Needed again when gains change, since Drake caches which actuators have any."""
        for actuator in self.shared.actuators[:1]:
            # The servos pull towards zero, and their targets enter as feed-forward efforts.
            port = self._plant.get_desired_state_input_port(actuator.model_instance())
            port.FixValue(self.context, np.zeros(port.size()))

    def drive(self, efforts: np.ndarray, forces: np.ndarray) -> None:
        """Sets the feed-forward efforts of the model's actuators, and the generalized forces."""
        for fixed in self._inputs:
            fixed.GetMutableData()  # Tells Drake that the input changes.
        self._efforts[:], self._forces[:] = efforts, forces

    def advance(self, substeps: int) -> None:
        """Raises `RuntimeError` or `SystemExit` if Drake fails, and then needs a `rewind`."""
        if not self.shared.surfaces.geometry.ground:
            return self._advance(substeps)
        most = max(1, int(terrain.PERIOD / self._timestep))
        for done in range(0, substeps, most):
            self._follow_roots()
            self._advance(min(most, substeps - done))

    def _advance(self, substeps: int) -> None:
        self._ticks += substeps
        # Drake times its updates by this same product, so it takes exactly that many.
        self.simulator.AdvanceTo(self._ticks * self._timestep, False)

    def rewind(self) -> None:
        self._ticks = 0
        self.simulator.get_mutable_context().SetTime(0)
        self.simulator.Initialize()

    def get_state(self) -> np.ndarray:
        return self._plant.GetPositionsAndVelocities(self.context)

    def set_state(self, state: np.ndarray) -> None:
        self._plant.SetPositionsAndVelocities(self.context, state)

    def poses(self) -> list[Any]:
        return self._poses.Eval(self.context)

    def velocities(self) -> list[Any]:
        return self._velocities.Eval(self.context)

    def output(self, port: str) -> Any:
        """An output of the plant. Those of forces and accelerations are the last substep's."""
        return self._plant.GetOutputPort(port).Eval(self.context)

    def apply(self, changed: Collection[str], row: Mapping[str, np.ndarray]) -> None:
        """Takes the `changed` fields of `row`, which also holds every other one."""
        shared, context, model = self.shared, self.context, self.shared.model
        for body in self._differing(_INERTIAL, changed, row):
            inertia = spatial_inertia(model, body, *(row[field][body] for field in _INERTIAL))
            shared.bodies[body].SetSpatialInertiaInBodyFrame(context, inertia)
        for dof in self._differing(["dof_armature"], changed, row):
            holder = model.nu + np.searchsorted(scalar_joints(model), model.dof_jntid[dof])
            shared.actuators[holder].SetRotorInertia(context, row["dof_armature"][dof])
        for joint in set(model.dof_jntid[self._differing(["dof_damping"], changed, row)]):
            # Drake lists a free joint's rotation first.
            damping = np.roll(row["dof_damping"][model.dof_jntid == joint], 3)
            shared.joints[joint].SetDampingVector(context, damping)
        before = self._applied["geom_friction"]
        if len(self._differing(["geom_friction"], changed, row)):
            shared.surfaces.set_friction(self._geometry_context, row["geom_friction"], before)
        if "mocap_pos" in changed or "mocap_quat" in changed:
            for frame, *pose in zip(
                shared.mocaps, row["mocap_pos"], row["mocap_quat"], strict=True
            ):
                frame.SetPoseInParentFrame(context, transform(*pose))
        if any(field in changed for field in ("body_wrench", "body_mass", "body_ipos", "gravity")):
            self._load_bodies(row)

    def _differing(
        self, fields: Collection[str], changed: Collection[str], row: Mapping[str, np.ndarray]
    ) -> list[int]:
        """The elements in which `fields` are not as last applied, which they now count as."""
        found: set[int] = set()
        for field in fields:
            if field in changed:
                found.update(np.nonzero(row[field] != self._applied[field])[0].tolist())
                self._applied[field] = row[field].copy()
        return sorted(found)

    def _load_bodies(self, row: Mapping[str, np.ndarray]) -> None:
        """Applies the external wrenches, and gravity compensation."""
        wrenches = row["body_wrench"].copy()
        lifted = self.shared.model.body_gravcomp * row["body_mass"]
        wrenches[:, :3] -= lifted[:, None] * row["gravity"]
        loads = []
        for body in np.flatnonzero(wrenches.any(1)):
            load = ExternallyAppliedSpatialForce()
            load.body_index, load.p_BoBq_B = (
                self.shared.bodies[body].index(),
                row["body_ipos"][body],
            )
            load.F_Bq_W = SpatialForce(wrenches[body, 3:], wrenches[body, :3])
            loads.append(load)
        if loads or self._is_loaded:
            self._plant.get_applied_spatial_force_input_port().FixValue(self.context, loads)
        self._is_loaded = bool(loads)

    def place_patches(self, centres: np.ndarray) -> None:
        """Moves the patches of the height field. NaN leaves one to be placed by the next step."""
        surfaces, field = self.shared.surfaces, self.shared.surfaces.geometry.field
        for entry, tree in surfaces.geometry.ground:
            centre = centres[tree]
            if field and np.isfinite(centre).all() and (centre != self.centres[tree]).any():
                patch = field.patch(centre, field.reach[tree] + terrain.SLACK)
                surfaces.set_shape(
                    self._geometry_context, entry, patch, self._applied["geom_friction"]
                )
        self.centres = centres.copy()

    def _follow_roots(self) -> None:
        shared, centres = self.shared, self.centres.copy()
        field = shared.surfaces.geometry.field
        assert field is not None
        for _, tree in shared.surfaces.geometry.ground:
            root = shared.bodies[shared.model.tree_bodyadr[tree]]
            here = field.flatten(root.EvalPoseInWorld(self.context).translation())
            speed = np.linalg.norm(root.EvalSpatialVelocityInWorld(self.context).translational())
            # Twice the travel, since the root may speed up.
            if not np.abs(here - centres[tree]).max() + 2 * speed * terrain.PERIOD < terrain.SLACK:
                centres[tree] = here
        self.place_patches(centres)
