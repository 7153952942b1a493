"""The `Runtime` of `physx/tensor_world.py`, on Isaac Sim 6. Not run."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np
from isaacsim import SimulationApp


class Runtime:
    """The tensors stay on the CPU, where every property may change, even if a GPU steps."""

    def __init__(self, stage: str, description: dict[str, Any]) -> None:
        del sys.argv[1:]  # The application would take the worker's arguments as its own.
        self._timestep = description["timestep"]
        gpu = int(description["device"].partition(":")[2] or 0)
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
        self._view = view

    def bodies(self, paths: list[str]) -> Any:
        return self._view.create_rigid_body_view(paths)

    def articulations(self, paths: list[str]) -> Any:
        return self._view.create_articulation_view(paths)

    def joint_names(self, view: Any) -> list[str]:
        return list(view.shared_metatype.dof_names)

    def contacts(self, sensors: list[str], partners: list[list[str]], room: int) -> Any:
        return self._view.create_rigid_contact_view(sensors, partners, room)

    def push(self, view: Any, wrench: np.ndarray) -> None:
        force, torque = np.hsplit(wrench, 2)
        view.apply_forces_and_torques_at_position(force, torque, None, np.arange(view.count), True)

    def simulate(self) -> None:
        self._simulation.simulate(self._timestep, 0.0)
        self._simulation.fetch_results()

    def close(self) -> None:
        self._app.close()
