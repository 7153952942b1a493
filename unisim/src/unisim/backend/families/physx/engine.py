"""The worker's half of a backend on PhysX: all of it that does not touch NVIDIA's libraries.

It runs on Python 3.8 with only NumPy. What does touch them is a `World`, in a file of its own.
"""

from __future__ import annotations

import ctypes
import importlib.util
from typing import Any, Protocol

import numpy as np

_TURN = 2 * np.pi
_LEAST_DEPTH = 1e-5
"""A contact that is less deep differs from zero only by the rounding of float32."""
_SETTERS = {
    "set_links": ("mass", "com", "inertia"),
    "set_drives": ("damping", "kd", "armature"),
    "set_friction": ("friction",),
}
"""The arrays that PhysX holds a copy of."""

CONTACT_COLUMNS: dict[str, int | slice] = {
    "geoms": slice(0, 2),
    "pos": slice(2, 5),
    "normal": slice(5, 8),
    "load": 8,
    "dist": 9,
    "friction": slice(10, 13),
    "torque": slice(13, 16),
}
CONTACT_WIDTH = 16
"""Of a slot in the table of contacts. An empty slot has no `load`, which is the normal force."""


class CapacityError(Exception):
    """The parent raises it as unisim's error of this name."""


class World(Protocol):
    """Environments of one scene in PhysX, made from a folder and a description.

    Arrays are float32 and have every environment. A setter changes only `rows`. A root is a
    position, an `xyzw` quaternion, the velocity of its centre of mass and its angular velocity, all
    in the world frame.
    """

    joint_names: list[str]
    """In the order of the engine's arrays, as is `link_names`."""
    link_names: list[str]

    def get_roots(self) -> np.ndarray:
        """`(rows, entities, 13)`."""

    def get_joints(self) -> np.ndarray:
        """`(rows, joints, 2)`, position and velocity."""

    def get_contacts(self) -> tuple[np.ndarray, np.ndarray]:
        """The last step's points of contact `(P, 11)` and anchors of friction `(A, 9)`.

        Each begins with its environment, its two geoms and its position. A point goes on with its
        normal, towards the second geom, its normal force and its gap. An anchor goes on with the
        force on the second geom. Only the description's `sensed_pairs` need be there.
        """

    def set_state(self, rows: np.ndarray, roots: np.ndarray, joints: np.ndarray) -> None:
        """Called at most once between two steps, and after the other setters."""

    def set_links(
        self, rows: np.ndarray, mass: np.ndarray, com: np.ndarray, inertia: np.ndarray
    ) -> None:
        """In each link's frame. `inertia` is the whole tensor, about the centre of mass."""

    def set_drives(self, rows: np.ndarray, damping: np.ndarray, armature: np.ndarray) -> None:
        """Makes each joint a velocity drive, with no limit to its force."""

    def set_friction(self, rows: np.ndarray, friction: np.ndarray) -> None:
        """`(rows, ngeom)`, in the scene's order."""

    def step(self, target: np.ndarray, effort: np.ndarray, wrench: np.ndarray | None) -> None:
        """One step, with each joint's target velocity and effort, and each link's wrench."""

    def close(self) -> None: ...


def order_of(names: list[str], wanted: list[str]) -> np.ndarray:
    """Where each of the engine's `names` lies among the scene's, which must be the same ones."""
    if sorted(names) != sorted(wanted):
        odd = sorted(set(names) ^ set(wanted))
        raise RuntimeError(f"PhysX did not import the scene as written: it differs in {odd}.")
    return np.array([wanted.index(name) for name in names], int)


def rotate(quat: np.ndarray, vector: np.ndarray, sign: int = 1) -> np.ndarray:
    """`vector` turned by a `wxyz` quaternion, or with a `sign` of -1 by its inverse."""
    axis = sign * quat[..., 1:]
    twice = 2 * np.cross(axis, vector)
    return np.asarray(vector + quat[..., :1] * twice + np.cross(axis, twice))


def drive_inputs(
    arrays: dict[str, np.ndarray], pos: np.ndarray, vel: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Target velocities and efforts that give each joint MuJoCo's force for one step.

    PhysX's drives cannot hold uneven limits, gears or dry friction. So the force is worked out
    here, and a drive adds `-damping * (new velocity - old)`, as MuJoCo's implicit integrators do.
    """
    a = arrays
    force = np.clip(a["drive"] - a["kp"] * pos - a["kd"] * vel, a["low"], a["high"])
    force -= a["stiffness"] * (pos - a["spring_ref"]) + a["damping"] * vel
    force -= np.clip(a["grip"] * vel, -a["frictionloss"], a["frictionloss"])
    damping = drive_damping(a)
    driven = damping > 0
    return driven * (vel + force / np.where(driven, damping, 1)), ~driven * force


def drive_damping(arrays: dict[str, np.ndarray]) -> np.ndarray:
    return np.asarray(np.maximum(arrays["damping"] + arrays["kd"], 0))


def contact_table(
    points: np.ndarray, anchors: np.ndarray, origins: np.ndarray, slots: int
) -> np.ndarray:
    """`(rows, slots, CONTACT_WIDTH)`, of the points that bear a load, from `World.get_contacts`.

    PhysX's friction acts at anchors of its own. The points of a pair share their force in
    proportion to the load, and with it the torque that moving it there would lose.
    """
    points = points[points[:, 9] > 0]
    # Hard contacts are all as deep. The strongest comes first, since in MuJoCo it is the deepest.
    points = points[np.lexsort([-points[:, 9], points[:, 0]])]
    row, count = points[:, 0].astype(int), len(points)
    slot = np.arange(count) - np.searchsorted(row, row)
    if slot.max(initial=0) >= slots:
        raise CapacityError(
            f"Environment {row[slot.argmax()]} has {slot.max() + 1} contacts that sensors read, and"
            f" room for {slots}. Raise sim.nconmax."
        )
    owners = np.vstack([points[:, :3], anchors[:, :3]]).astype(np.int64)
    pairs, pair = np.unique(owners @ [2**40, 2**20, 1], return_inverse=True)

    def total(of: np.ndarray, values: np.ndarray) -> np.ndarray:
        return np.stack([np.bincount(of, column, len(pairs)) for column in values.T], axis=1)

    own, other, load = pair[:count], pair[count:], points[:, 9:10]
    share = load / total(own, load)[own]
    arm = anchors[:, 3:6] - total(own, share * points[:, 3:6])[other]
    friction = total(other, np.hstack([anchors[:, 6:], np.cross(arm, anchors[:, 6:])]))
    table = np.zeros((len(origins), slots, CONTACT_WIDTH), np.float32)
    points[:, 3:6] -= origins[row]
    # A point that will close its gap within the step already bears a load.
    points[:, 10] = np.where(points[:, 10] < -_LEAST_DEPTH, points[:, 10], 0)
    table[row, slot] = np.hstack([points[:, 1:], share * friction[own]])
    return table


class Coordinates:
    """Between the contract's `qpos` and `qvel`, and a `World`'s roots and joints."""

    def __init__(self, description: dict[str, Any], joint_names: list[str]) -> None:
        d, order = description, order_of(joint_names, description["joints"])
        self._adr, self._dof = d["joint_qpos"][order], d["joint_qvel"][order]
        self._zero, self._endless = d["joint_zero"][:, order], d["endless"][:, order]
        self._hinge, self._origins = d["hinge"][order], d["origins"].copy()
        first = np.cumsum([0] + [len(tree["links"]) for tree in d["trees"]])
        self._floating = [
            (i, first[i], tree["qpos"], tree["qvel"])
            for i, tree in enumerate(d["trees"])
            if tree["floats"]
        ]

    def roots(
        self, qpos: np.ndarray, qvel: np.ndarray, arrays: dict[str, np.ndarray]
    ) -> np.ndarray:
        roots = np.zeros((*arrays["pose"].shape[:2], 13))
        roots[..., :7] = arrays["pose"]
        for i, link, adr, dof in self._floating:
            roots[:, i, :7] = qpos[:, adr : adr + 7]
            quat = roots[:, i, 3:7]
            spin, arm = (
                rotate(quat, qvel[:, dof + 3 : dof + 6]),
                rotate(quat, arrays["com"][:, link]),
            )
            roots[:, i, 7:10], roots[:, i, 10:] = qvel[:, dof : dof + 3] + np.cross(spin, arm), spin
        roots[..., :3] += self._origins[:, None]
        roots[..., 3:7] = np.roll(roots[..., 3:7], -1, axis=-1)
        return roots

    def take_roots(
        self, roots: np.ndarray, qpos: np.ndarray, qvel: np.ndarray, arrays: dict[str, np.ndarray]
    ) -> None:
        for i, link, adr, dof in self._floating:
            root = roots[:, i].astype(float)
            quat, spin = np.roll(root[:, 3:7], 1, axis=-1), root[:, 10:]
            qpos[:, adr : adr + 3], qpos[:, adr + 3 : adr + 7] = root[:, :3] - self._origins, quat
            arm = rotate(quat, arrays["com"][:, link])
            qvel[:, dof : dof + 3] = root[:, 7:10] - np.cross(spin, arm)
            qvel[:, dof + 3 : dof + 6] = rotate(quat, spin, -1)

    def joints(self, qpos: np.ndarray, qvel: np.ndarray) -> np.ndarray:
        pos = qpos[:, self._adr] - self._zero
        pos -= self._endless * _TURN * np.round(pos / _TURN)
        return np.stack([pos, qvel[:, self._dof]], axis=-1)

    def take_joints(self, joints: np.ndarray, qpos: np.ndarray, qvel: np.ndarray) -> None:
        """PhysX wraps a hinge's angle, so the whole turns come from what `qpos` held."""
        pos = joints[..., 0] + self._zero
        qpos[:, self._adr] = pos + self._hinge * _TURN * np.round(
            (qpos[:, self._adr] - pos) / _TURN
        )
        qvel[:, self._dof] = joints[..., 1]


class Engine:
    """Holds the state between steps, and hands PhysX what changed just before the next one."""

    def load(self, folder: str, description: dict[str, Any]) -> None:
        d = description
        self._world = _make_world(folder, d)
        self._origins, self._slots = d["origins"].copy(), d["contact_slots"]
        self._coordinates = Coordinates(d, self._world.joint_names)
        self._joint_order = order_of(self._world.joint_names, d["joints"])
        links = [name for tree in d["trees"] for name in tree["links"]]
        self._link_order = order_of(self._world.link_names, links)
        self._adr, self._dof = d["joint_qpos"].copy(), d["joint_qvel"].copy()
        self._limit, self._libc = d["state_limit"], ctypes.CDLL(None)
        self._arrays = {name: np.array(values, float) for name, values in d["arrays"].items()}
        self._default = np.hstack([d["qpos"], d["qvel"]])
        self._state, nq, count = self._default.copy(), d["qpos"].shape[1], len(self._default)
        self._qpos, self._qvel = self._state[:, :nq], self._state[:, nq:]
        self._outputs = {
            "qpos": self._qpos,
            "qvel": self._qvel,
            # Of the last substep.
            "before": self._default.copy(),
            "after": self._default.copy(),
            "stepped": np.zeros((count, 1)),
        }
        self._failed = np.zeros(count, bool)
        self._stale = {name: np.ones(count, bool) for name in (*_SETTERS, "set_state")}

    def read(self, name: str, rows: Any) -> np.ndarray:
        if name == "contacts" and name not in self._outputs:
            points, anchors = self._world.get_contacts()
            # An environment that blew up may touch everything, which more room would not mend.
            points = points[~self._failed[points[:, 0].astype(int)]]
            self._outputs[name] = contact_table(points, anchors, self._origins, self._slots)
        return np.asarray(self._outputs[name][rows])

    def write(self, name: str, rows: Any, values: np.ndarray) -> None:
        held = self._arrays[name]
        setters = [setter for setter, names in _SETTERS.items() if name in names]
        # A new centre of mass changes what a root's velocity means.
        for setter in setters + ["set_state"] * (name in ("pose", "com")):
            self._stale[setter][rows] |= (held[rows] != values).any(tuple(range(1, held.ndim)))
        held[rows] = values

    def write_state(self, rows: Any, qpos: np.ndarray, qvel: np.ndarray) -> None:
        self._qpos[rows], self._qvel[rows] = qpos, qvel
        self._stale["set_state"][rows] = True

    def restart(self, rows: Any) -> None:
        self._failed[rows], self._outputs["stepped"][rows] = False, 0

    def refresh(self, rows: Any, model_changed: bool) -> None:
        pass

    def advance(self, substeps: int, last: bool) -> None:
        world, arrays, qpos, qvel = self._world, self._arrays, self._qpos, self._qvel
        self._outputs.pop("contacts", None)
        self._contain()
        self._flush()
        pushed = arrays["wrench"].any()
        wrench = _single(arrays["wrench"][:, self._link_order]) if pushed else None
        with np.errstate(all="ignore"):
            for left in reversed(range(substeps)):
                if not left:
                    self._outputs["before"][...] = self._state
                world.step(*self._drive_inputs(), wrench)
                self._coordinates.take_joints(world.get_joints(), qpos, qvel)
                if left < 2:
                    self._coordinates.take_roots(world.get_roots(), qpos, qvel, arrays)
        self._contain()
        self._outputs["after"][...], self._outputs["stepped"][...] = self._state, 1
        self._outputs["before"][self._failed] = self._state[self._failed]

    def failed(self) -> np.ndarray | None:
        return self._failed if self._failed.any() else None

    def check_capacity(self) -> None:
        """PhysX only prints that a buffer is full, and the parent must see that in this step."""
        self._libc.fflush(None)

    def save(self) -> dict[str, np.ndarray]:
        return {"state": self._state.copy()}

    def restore(self, saved: dict[str, np.ndarray]) -> None:
        self._state[...] = saved["state"]

    def close(self) -> None:
        if hasattr(self, "_world"):
            self._world.close()

    def _drive_inputs(self) -> tuple[np.ndarray, np.ndarray]:
        inputs = drive_inputs(self._arrays, self._qpos[:, self._adr], self._qvel[:, self._dof])
        target, effort = (_single(np.nan_to_num(x[:, self._joint_order])) for x in inputs)
        return target, effort

    def _contain(self) -> None:
        """Environments share one PhysX scene, so one that diverges is put back at once."""
        unsound = ~(np.abs(self._state) < self._limit).all(1)
        self._state[unsound] = self._default[unsound]
        self._failed |= unsound
        self._stale["set_state"] |= unsound

    def _flush(self) -> None:
        world, a, links, joints = self._world, self._arrays, self._link_order, self._joint_order
        rows = {setter: np.flatnonzero(mask) for setter, mask in self._stale.items()}
        if len(rows["set_links"]):
            parts = (_single(a[name][:, links]) for name in _SETTERS["set_links"])
            world.set_links(rows["set_links"], *parts)
        if len(rows["set_drives"]):
            damping, armature = (_single(x[:, joints]) for x in (drive_damping(a), a["armature"]))
            world.set_drives(rows["set_drives"], damping, armature)
        if len(rows["set_friction"]):
            world.set_friction(rows["set_friction"], _single(a["friction"]))
        if len(rows["set_state"]):
            roots = self._coordinates.roots(self._qpos, self._qvel, a)
            state = self._coordinates.joints(self._qpos, self._qvel)
            world.set_state(rows["set_state"], _single(roots), _single(state))
        for mask in self._stale.values():
            mask[:] = False


def _make_world(folder: str, d: dict[str, Any]) -> World:
    """A `World` takes the folder, or else the runtime that has loaded the stage in it."""
    source = (
        _load_file(d["runtime"]).Runtime(f"{folder}/{d['stage']}", d) if "stage" in d else folder
    )
    world: World = _load_file(d["world"]).World(source, d)
    return world


def _load_file(path: str) -> Any:
    spec: Any = importlib.util.spec_from_file_location("unisim_physx_part", path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _single(values: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(values, np.float32)
