"""The `World` of `engine.py` for the stage of `usd.py`, on the views of `omni.physics.tensors`.

Like `engine.py`, it is loaded by its path, and needs only NumPy.
"""

from __future__ import annotations

from typing import Any, Protocol

import numpy as np


class CapacityError(Exception):
    """The parent raises it as unisim's error of this name."""


class Runtime(Protocol):
    """PhysX with a stage loaded, made from the stage's path and the description."""

    def bodies(self, paths: list[str]) -> Any:
        """A `RigidBodyView`, in the order of `paths`."""

    def articulations(self, paths: list[str]) -> Any:
        """An `ArticulationView`, in the order of `paths`."""

    def joint_names(self, view: Any) -> list[str]:
        """In the order of the arrays of a view of articulations."""

    def contacts(self, sensors: list[str], partners: list[list[str]], room: int) -> Any:
        """A `RigidContactView` of each sensor with its partners, for `room` points in all."""

    def push(self, view: Any, wrench: np.ndarray) -> None:
        """A force and a torque at the centre of mass of each body of `view`, for one step."""

    def simulate(self) -> None: ...

    def close(self) -> None: ...


class World:
    def __init__(self, runtime: Runtime, description: dict[str, Any]) -> None:
        d, trees = description, description["trees"]
        self._runtime, self._timestep, self._count = runtime, d["timestep"], d["num_envs"]
        self._every = np.arange(self._count)

        # A view keeps the order of its paths, and PhysX has its own only for joints.
        self.link_names = [link for tree in trees for link in tree["links"]]
        links = [[f"{tree['name']}/{link}" for link in tree["links"]] for tree in trees]
        self._links = self._open(runtime.bodies, [path for own in links for path in own])
        self._roots = self._open(runtime.bodies, [own[0] for own in links])
        self._floats = np.array([tree["floats"] for tree in trees])
        self.joint_names: list[str] = []
        self._articulations = []
        for i in (i for i, tree in enumerate(trees) if tree["joints"]):
            view, start = self._open(runtime.articulations, links[i][:1]), len(self.joint_names)
            self.joint_names += runtime.joint_names(view)
            self._articulations.append((view, slice(start, len(self.joint_names))))
        self._com = self._inertia = np.array(np.nan)
        self._had_effort: Any = False
        self._geoms = None
        if any(d["shapes"].values()):
            tags = self._links.get_material_properties()[..., 0]
            self._geoms = tags.round().astype(int).reshape(self._count, -1) - 1
        self._room = self._count * d["contact_slots"]
        self._sensors = [self._sense(geom, d) for geom in np.unique(d["sensed_pairs"][:, 0])]

    def _open(self, create: Any, names: list[str]) -> Any:
        paths = [_path(row, name) for row in self._every for name in names]
        view = create(paths)
        if view.count != len(paths):
            raise RuntimeError(f"PhysX has {view.count} of the {len(paths)} objects in {names}.")
        return view

    def _sense(self, geom: int, d: dict[str, Any]) -> tuple[Any, int, np.ndarray]:
        """A view of the contacts of one geom in every environment, the geom, and its partners."""
        pairs, names = d["sensed_pairs"], d["geom_paths"]
        partners = pairs[pairs[:, 0] == geom, 1]
        own = [_path(row, names[geom]) for row in self._every]
        others = [[_path(row, names[other]) for other in partners] for row in self._every]
        view = self._runtime.contacts(own, others, self._room)
        if list(view.sensor_paths) != own or view.filter_count != len(partners):
            raise RuntimeError(f"PhysX does not report the contacts of {names[geom]} as asked.")
        return view, geom, partners

    def get_roots(self) -> np.ndarray:
        state = np.hstack([self._roots.get_transforms(), self._roots.get_velocities()])
        return state.reshape(self._count, -1, 13)

    def get_joints(self) -> np.ndarray:
        state = np.zeros((self._count, len(self.joint_names), 2), np.float32)
        for view, own in self._articulations:
            state[:, own, 0], state[:, own, 1] = view.get_dof_positions(), view.get_dof_velocities()
        return state

    def get_contacts(self) -> tuple[np.ndarray, np.ndarray]:
        """A view tells what its sensor feels, and a `World` what the first geom exerts."""
        points, anchors = [np.zeros((0, 11))], [np.zeros((0, 9))]
        for view, geom, partners in self._sensors:
            # Both calls fill the same counts, so each result is used before the next call.
            *values, counts, starts = view.get_contact_data(self._timestep)
            owners, (force, pos, normal, gap) = self._used(values, counts, starts, geom, partners)
            # PhysX lists a pair in either order, and only the sign of a force tells which.
            points.append(np.hstack([owners, pos, -np.sign(force) * normal, np.abs(force), gap]))
            *values, counts, starts = view.get_friction_data(self._timestep)
            owners, (force, pos) = self._used(values, counts, starts, geom, partners)
            anchors.append(np.hstack([owners, pos, -force]))
        return np.vstack(points), np.vstack(anchors)

    def _used(
        self, values: list[Any], counts: Any, starts: Any, geom: int, partners: np.ndarray
    ) -> tuple[np.ndarray, list[np.ndarray]]:
        """The environment and two geoms of each entry that is in use, and those entries."""
        counts = counts.ravel().astype(int)
        pair = np.repeat(np.arange(len(counts)), counts)
        if len(pair) >= self._room:
            raise CapacityError("PhysX has more contacts than it can report. Raise sim.nconmax.")
        used = starts.ravel()[pair].astype(int) + np.arange(len(pair)) - np.searchsorted(pair, pair)
        row, partner = np.divmod(pair, len(partners))
        owners = np.stack([row, np.full_like(row, geom), partners[partner]], axis=1)
        return owners, [array[used] for array in values]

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
        self._links.set_masses(mass.reshape(-1, 1), self._ids(self._links, rows).ravel())
        # PhysX holds a joint relative to the inertial frames of its links, and rounds it whenever
        # one is written. So only those that changed are.
        com, inertia = com.reshape(-1, 3), inertia.reshape(-1, 9)
        if len(moved := np.flatnonzero((com != self._com).any(1))):
            frames = self._links.get_coms()
            frames[:, :3] = com
            self._links.set_coms(frames, moved)
        if len(changed := np.flatnonzero((inertia != self._inertia).any(1))):
            self._links.set_inertias(inertia, changed)  # It turns the frames, so it is last.
        self._com, self._inertia = com, inertia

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
        for view, own in self._articulations:
            view.set_dof_velocity_targets(target[:, own], self._every)
            # An effort holds until the next, and most robots have only damped joints, with none.
            if self._had_effort or effort.any():
                view.set_dof_actuation_forces(effort[:, own], self._every)
        self._had_effort = effort.any()
        if wrench is not None:
            self._runtime.push(self._links, wrench.reshape(-1, 6))
        self._runtime.simulate()

    def close(self) -> None:
        self._runtime.close()

    def _ids(self, view: Any, rows: np.ndarray) -> np.ndarray:
        return np.arange(view.count).reshape(self._count, -1)[rows]


def _path(row: int, name: str) -> str:
    """A name with a leading slash is that of the ground, which all environments share."""
    return name if name.startswith("/") else f"/World/rows/row{row}/{name}"
