"""The `World` of `physx/engine.py`, on Isaac Sim 6. Not run."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np
from isaacsim import SimulationApp


class World:
    """The tensors stay on the CPU, where every property may change, even if a GPU steps."""

    def __init__(self, folder: str, description: dict[str, Any]) -> None:
        d, trees = description, description["trees"]
        self._timestep, self._count = d["timestep"], d["num_envs"]
        view = self._view = self._start(f"{folder}/{d['stage']}", d)

        def open_view(create: Any, names: list[str]) -> Any:
            paths = [f"/World/rows/row{i}/{name}" for i in range(self._count) for name in names]
            made = create(paths)
            if made.count != len(paths):
                raise RuntimeError(f"Isaac Sim has {made.count} of the {len(paths)} in {names}.")
            return made

        # A view keeps the order of its paths, and PhysX has its own only for joints.
        self.link_names = [link for tree in trees for link in tree["links"]]
        links = [[f"{tree['name']}/{link}" for link in tree["links"]] for tree in trees]
        self._links = open_view(view.create_rigid_body_view, [p for own in links for p in own])
        self._roots = open_view(view.create_rigid_body_view, [own[0] for own in links])
        self._floats = np.array([tree["floats"] for tree in trees])
        self.joint_names: list[str] = []
        self._articulations = []
        for i in (i for i, tree in enumerate(trees) if tree["joints"]):
            made, start = (
                open_view(view.create_articulation_view, links[i][:1]),
                len(self.joint_names),
            )
            self.joint_names += made.shared_metatype.dof_names
            self._articulations.append((made, slice(start, len(self.joint_names))))
        self._geoms = None
        if self._links.max_shapes:
            tags = self._links.get_material_properties()[..., 0]
            self._geoms = tags.round().astype(int).reshape(self._count, -1) - 1

    def _start(self, stage: str, d: dict[str, Any]) -> Any:
        del sys.argv[1:]  # The application would take the worker's arguments as its own.
        gpu = int(d["device"].partition(":")[2] or 0)
        self._app = SimulationApp({"headless": True, "multi_gpu": False, "physics_gpu": gpu})
        # These exist only once the application runs.
        import carb
        import omni.physics.tensors
        import omni.physx
        import omni.usd

        for name in ("suppressReadback", "updateToUsd", "updateVelocitiesToUsd"):
            carb.settings.get_settings().set_bool(f"/physics/{name}", False)
        context, physx = omni.usd.get_context(), omni.physx.get_physx_interface()
        if not context.open_stage(stage):
            raise RuntimeError(f"Isaac Sim cannot open {stage}.")
        self._app.update()
        self._simulation = omni.physx.get_physx_simulation_interface()
        physx.force_load_physics_from_usd()
        physx.start_simulation()
        physx.update_simulation(self._timestep, 0.0)
        self._simulation.fetch_results()
        view = omni.physics.tensors.create_simulation_view("numpy", stage_id=context.get_stage_id())
        view.set_subspace_roots("/")
        return view

    def get_roots(self) -> np.ndarray:
        state = np.hstack([self._roots.get_transforms(), self._roots.get_velocities()])
        return state.reshape(self._count, -1, 13)

    def get_joints(self) -> np.ndarray:
        state = np.zeros((self._count, len(self.joint_names), 2), np.float32)
        for view, own in self._articulations:
            state[:, own, 0], state[:, own, 1] = view.get_dof_positions(), view.get_dof_velocities()
        return state

    def set_state(self, rows: np.ndarray, roots: np.ndarray, joints: np.ndarray) -> None:
        ids, flat = self._ids(self._roots, rows), roots.reshape(-1, 13)
        self._roots.set_transforms(flat[:, :7], ids.ravel())
        if self._floats.any():
            self._roots.set_velocities(flat[:, 7:], ids[:, self._floats].ravel())
        for view, own in self._articulations:
            view.set_dof_positions(joints[:, own, 0], rows)
            view.set_dof_velocities(joints[:, own, 1], rows)

    def set_links(
        self, rows: np.ndarray, mass: np.ndarray, com: np.ndarray, inertia: np.ndarray
    ) -> None:
        ids, frames = self._ids(self._links, rows).ravel(), self._links.get_coms()
        frames[:, :3] = com.reshape(-1, 3)
        self._links.set_masses(mass.reshape(-1, 1), ids)
        self._links.set_coms(frames, ids)
        self._links.set_inertias(inertia.reshape(-1, 9), ids)  # It turns the frames, so it is last.

    def set_drives(self, rows: np.ndarray, damping: np.ndarray, armature: np.ndarray) -> None:
        for view, own in self._articulations:
            view.set_dof_dampings(damping[:, own], rows)
            view.set_dof_armatures(armature[:, own], rows)

    def set_friction(self, rows: np.ndarray, friction: np.ndarray) -> None:
        if self._geoms is not None:
            values = np.take_along_axis(friction, self._geoms, 1).reshape(self._links.count, -1, 1)
            ids = self._ids(self._links, rows).ravel()
            self._links.set_material_properties(values * (1, 1, 0), ids)

    def step(self, target: np.ndarray, effort: np.ndarray, wrench: np.ndarray | None) -> None:
        every = np.arange(self._count)
        for view, own in self._articulations:
            view.set_dof_velocity_targets(target[:, own], every)
            view.set_dof_actuation_forces(effort[:, own], every)
        if wrench is not None:
            force, torque = np.hsplit(wrench.reshape(-1, 6), 2)
            ids = np.arange(self._links.count)
            self._links.apply_forces_and_torques_at_position(force, torque, None, ids, True)
        self._simulation.simulate(self._timestep, 0.0)
        self._simulation.fetch_results()

    def close(self) -> None:
        self._app.close()

    def _ids(self, view: Any, rows: np.ndarray) -> np.ndarray:
        return np.arange(view.count).reshape(self._count, -1)[rows]
