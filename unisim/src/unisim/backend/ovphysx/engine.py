"""The `Runtime` of `physx/tensor_world.py`, on ovphysx 0.7.

It uses bindings, though ovphysx deprecates them. Their successor, the session, makes a Warp array
for each joint of each environment at every read and write.
"""

from __future__ import annotations

import importlib.metadata
import os
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import ovphysx
import ovstage
from ovphysx.types import TensorType

warnings.filterwarnings("ignore", "ovphysx .* bindings are deprecated")

_ENVS_PER_THREAD = 16
"""With fewer, threads spend longer in waking than in stepping."""


class Runtime:
    """PhysX on the CPU, behind the views that Isaac Sim has."""

    def __init__(self, stage: str, description: dict[str, Any]) -> None:
        self._timestep = description["timestep"]
        threads = min(description["num_threads"], description["num_envs"] // _ENVS_PER_THREAD)
        os.environ["TMPDIR"] = str(Path(stage).parent)  # Its cache then goes with the worker.
        ovphysx.PhysX.set_cpu_mode(True)
        # With no workers, PhysX steps on the calling thread.
        ovphysx.set_global_config(ovphysx.GlobalConfigKey.NUM_THREADS, threads * (threads > 1))
        settings = {"/physics/physxDispatcher": True}
        self._physx = ovphysx.PhysX(config=ovphysx.PhysXConfig(carbonite_overrides=settings))
        ovstage.population.register_usd_schemas(_schema_folders())
        self._stage, every = ovstage.Stage("unisim"), ovstage.PopulationDomain.ALL
        ovstage.population.open_usd(self._stage, stage, ordinal=1, domains=every)
        self._stage.advance_write_floor(ordinal=1).wait()
        self._physx.wait_task(self._physx.attach_ovstage(self._stage, read_ordinal=1))
        self._physx.warmup()

    def bodies(self, paths: list[str]) -> _Bodies:
        return _Bodies(self._physx, paths)

    def articulations(self, paths: list[str]) -> _Articulations:
        return _Articulations(self._physx, paths)

    def joint_names(self, view: _Articulations) -> list[str]:
        return list(view.binding("ARTICULATION_DOF_POSITION").dof_names)

    def contacts(self, sensors: list[str], partners: list[list[str]], room: int) -> _Contacts:
        flat = [path for own in partners for path in own]
        return _Contacts(self._physx.create_contact_binding(sensors, flat, len(partners[0]), room))

    def push(self, view: _Bodies, wrench: np.ndarray) -> None:
        # A wrench's force acts at a point that it names, and a plain force at the centre of mass.
        view.write("RIGID_BODY_FORCE", wrench[:, :3])
        view.write("RIGID_BODY_WRENCH", np.pad(wrench[:, 3:], ((0, 0), (3, 3))))

    def simulate(self) -> None:
        self._physx.step_sync(self._timestep)

    def close(self) -> None:
        self._physx.wait_task(self._physx.detach_ovstage())
        self._physx.destroy()
        self._stage.destroy()
        # ovphysx removes these at a normal exit, and a worker is killed once it has closed.
        for path in Path("/dev/shm").glob(f"*carb-RStringInternals-{os.getpid()}"):
            path.unlink()


def _schema_folders() -> list[str]:
    """Found among the package's files, since importing it would need another copy of USD."""
    files = importlib.metadata.files("physx-usd-schemas") or ()
    folders = [Path(file.locate()).parent for file in files if file.name == "plugInfo.json"]
    return [*map(str, folders), str(ovphysx.newton_schema_root())]


class _View:
    """A binding for each kind of tensor of the same objects, made when it is first used."""

    def __init__(self, physx: ovphysx.PhysX, paths: list[str]) -> None:
        self._physx, self._paths = physx, paths
        self._bindings: dict[str, Any] = {}

    def binding(self, kind: str) -> Any:
        if kind not in self._bindings:
            self._bindings[kind] = self._physx.create_tensor_binding(
                prim_paths=self._paths, tensor_type=TensorType[kind]
            )
        return self._bindings[kind]

    def read(self, kind: str) -> np.ndarray:
        values = np.zeros(self.binding(kind).shape, np.float32)  # Padding is left as it is.
        self.binding(kind).read(values)
        return values

    def write(self, kind: str, values: np.ndarray, ids: np.ndarray | None = None) -> None:
        binding = self.binding(kind)
        values = np.ascontiguousarray(values, np.float32).reshape(binding.shape)
        whole = ids is None or len(ids) == len(values)
        binding.write(values, None if whole else np.ascontiguousarray(ids, np.int32))


def _tensor(kind: str) -> tuple[Callable[..., np.ndarray], Callable[..., None]]:
    """The methods that get and set one kind of tensor."""
    return lambda view: view.read(kind), lambda view, values, ids: view.write(kind, values, ids)


class _Bodies(_View):
    get_transforms, set_transforms = _tensor("RIGID_BODY_POSE")
    get_velocities, set_velocities = _tensor("RIGID_BODY_VELOCITY")
    get_masses, set_masses = _tensor("RIGID_BODY_MASS")
    get_coms, set_coms = _tensor("RIGID_BODY_COM_POSE")
    get_inertias, set_inertias = _tensor("RIGID_BODY_INERTIA")
    get_material_properties, set_material_properties = _tensor(
        "RIGID_BODY_SHAPE_FRICTION_AND_RESTITUTION"
    )

    @property
    def count(self) -> int:
        return int(self.binding("RIGID_BODY_POSE").count)


class _Articulations(_View):
    get_dof_positions, set_dof_positions = _tensor("ARTICULATION_DOF_POSITION")
    get_dof_velocities, set_dof_velocities = _tensor("ARTICULATION_DOF_VELOCITY")
    get_dof_dampings, set_dof_dampings = _tensor("ARTICULATION_DOF_DAMPING")
    get_dof_armatures, set_dof_armatures = _tensor("ARTICULATION_DOF_ARMATURE")
    get_dof_velocity_targets, set_dof_velocity_targets = _tensor("ARTICULATION_DOF_VELOCITY_TARGET")
    get_dof_actuation_forces, set_dof_actuation_forces = _tensor("ARTICULATION_DOF_ACTUATION_FORCE")

    @property
    def count(self) -> int:
        return int(self.binding("ARTICULATION_DOF_POSITION").count)


class _Contacts:
    """A binding turns impulses into forces by itself, so the timestep is not used."""

    def __init__(self, binding: Any) -> None:
        self._binding, self.sensor_paths = binding, binding.sensor_paths
        self.filter_count = binding.filter_count
        self._points, self._anchors = self._buffers(1, 3, 3, 1), self._buffers(3, 3)

    def get_contact_data(self, timestep: float) -> list[np.ndarray]:
        self._binding.read_normal_contact_data(*self._points)
        return self._points

    def get_friction_data(self, timestep: float) -> list[np.ndarray]:
        self._binding.read_friction_contact_data(*self._anchors)
        return self._anchors

    def _buffers(self, *widths: int) -> list[np.ndarray]:
        room, pairs = (
            self._binding.max_contact_data_count,
            (len(self.sensor_paths), self.filter_count),
        )
        values = [np.zeros((room, width), np.float32) for width in widths]
        return [*values, np.zeros(pairs, np.int32), np.zeros(pairs, np.int32)]
