"""Each environment's inputs and model fields, as the arrays that `engine.py` keeps."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from unisim.backend.families.physx.collisions import Friction
from unisim.backend.families.physx.layout import joint_name, make_trees, rotation, row_places
from unisim.backend.fields import MODEL_FIELDS
from unisim.backend.toolkit import ACTUATOR_FIELDS, Servos, collision_pairs, read_mujoco_model
from unisim.scene.compose import ComposedScene

Arrays = dict[str, np.ndarray]

_LEAST_MASS, _LEAST_INERTIA = 1e-6, 1e-10
"""Of a frame that weighs nothing. To PhysX, zero means infinite."""


class Parameters:
    """Arrays are by environment, then by link, hinge or slide, geom or entity, in scene order.

    Attributes:
        trees: The entities of each of the scene's models.
    """

    def __init__(self, scene: ComposedScene) -> None:
        self._scene, model, rows = scene, scene.model, scene.num_envs
        touches = np.asarray(collision_pairs(model).any(1))
        self.trees = [make_trees(m, scene.info, touches) for m in scene.models]
        self.servos, self.friction = Servos(scene), Friction(scene)
        self._joints = np.array(
            [i for i, j in enumerate(scene.info.joints) if j.kind != "free"], int
        )
        self._dofs = model.jnt_dofadr[self._joints]
        self._driven = np.searchsorted(self._dofs, self.servos.qvel_adr)
        links = [[link for tree in trees for link in tree.links] for trees in self.trees]
        self._bodies = [link.body for link in links[0]]
        self._pivots = np.array([[link.pivot for link in own] for own in links])[scene.row_model]
        axes = [[rotation(m.body_iquat[body]) for body in self._bodies] for m in scene.models]
        self._axes = np.array(axes)[scene.row_model]
        roots = [[[*t.links[0].pos, *t.links[0].quat] for t in trees] for trees in self.trees]
        self._poses = np.array(roots)[scene.row_model]
        self._gravcomp = self._constant("body_gravcomp")[..., None]
        self._joint_limits = np.where(
            self._constant("jnt_actfrclimited")[:, self._joints, None],
            self._constant("jnt_actfrcrange")[:, self._joints],
            (-np.inf, np.inf),
        )
        self.fields = {f: scene.per_row(partial(read_mujoco_model, f)).copy() for f in MODEL_FIELDS}
        self.fields |= {
            "ctrl": np.zeros((rows, model.nu)),
            "body_wrench": np.zeros((rows, model.nbody, 6)),
        }

    def describe(self) -> dict[str, Any]:
        """What `engine.py` needs to know of the scene, with the first value of every array."""
        scene, model, joints, every = self._scene, self._scene.model, self._joints, slice(None)
        trees, adr, options = self.trees[0], model.jnt_qposadr[joints], scene.spec.options
        hinge = np.array([scene.info.joints[i].kind == "hinge" for i in joints], bool)
        places, terrain = row_places(scene.num_envs), scene.spec.terrain
        # Friction stops a slow joint within about two steps: one would ring where it is lighter.
        grip = 0.5 / (self._constant("dof_invweight0")[:, self._dofs] * options.timestep)
        return {
            "timestep": options.timestep,
            "places": places,
            # Environments can stay at their places only if the ground is the same there.
            "origins": places * (terrain is None or terrain.heights is None),
            "trees": [
                {
                    "name": tree.name,
                    "floats": tree.floats,
                    "qpos": tree.entity.root_qpos.start,
                    "qvel": tree.entity.root_qvel.start,
                    "links": [link.name for link in tree.links],
                    "joints": [link.joint.name for link in tree.links if link.joint],
                }
                for tree in trees
            ],
            "shapes": {
                link.name: [shape.geom for shape in link.shapes]
                for tree in trees
                for link in tree.links
            },
            "joints": [joint_name(i) for i in joints],
            "joint_qpos": adr,
            "joint_qvel": self._dofs,
            "joint_zero": self._constant("qpos0")[:, adr],
            "hinge": hinge,
            "endless": hinge & (self._constant("jnt_limited")[:, joints] == 0),
            "qpos": self._constant("key_qpos")[:, 0],
            "qvel": self._constant("key_qvel")[:, 0],
            "arrays": {
                "stiffness": self._constant("jnt_stiffness")[:, joints],
                "spring_ref": self._constant("qpos_spring")[:, adr],
                "grip": grip,
                "pose": self._poses,
                **self._links(every),
                **self._passive(every),
                **self._servos(every),
                **self._drive(every),
                **self._wrench(every),
                "friction": self.friction.coefficients(self.fields["geom_friction"]),
            },
        }

    def masses(self, number: int) -> dict[str, Arrays]:
        """The `mass`, `com` and `inertia` of each link of a model, by the link's name."""
        arrays = self._links([int(np.argmax(self._scene.row_model == number))])
        names = [link.name for tree in self.trees[number] for link in tree.links]
        return {n: {key: x[0, i] for key, x in arrays.items()} for i, n in enumerate(names)}

    def write(self, field: str, rows: Any, values: np.ndarray) -> Arrays:
        """Takes an input or model field, and returns `rows` of the arrays that follow from it."""
        if field.startswith("mocap_"):
            part = slice(3) if field == "mocap_pos" else slice(3, 7)
            for i, tree in enumerate(self.trees[0]):
                if tree.entity.mocap is not None:
                    self._poses[rows, i, part] = values[:, tree.entity.mocap]
            return {"pose": self._poses[rows]}
        self.fields[field][rows] = values
        if field == "ctrl":
            return self._drive(rows)
        if field in ACTUATOR_FIELDS:
            self.servos.write(field, rows, values)
            return self._servos(rows) | self._drive(rows)
        if field == "geom_friction":
            return {"friction": self.friction.coefficients(values)}
        if field.startswith("dof_"):
            return self._passive(rows)
        if field in ("body_wrench", "gravity"):
            return self._wrench(rows)
        return self._links(rows) | self._wrench(rows)

    def _constant(self, name: str) -> np.ndarray:
        return self._scene.per_row(lambda model: getattr(model, name))

    def _links(self, rows: Any) -> Arrays:
        mass, ipos, moments = (
            self.fields[f"body_{name}"][rows][:, self._bodies]
            for name in ("mass", "ipos", "inertia")
        )
        axes, moments = self._axes[rows], np.maximum(moments, _LEAST_INERTIA)
        return {
            "mass": np.maximum(mass, _LEAST_MASS),
            "com": ipos - self._pivots[rows],
            "inertia": (axes * moments[..., None, :]) @ axes.swapaxes(-1, -2),
        }

    def _wrench(self, rows: Any) -> Arrays:
        """PhysX has one gravity, so an environment's own, and its compensation, are forces."""
        felt = (1 - self._gravcomp[rows]) * self.fields["gravity"][rows][:, None]
        extra = self.fields["body_mass"][rows][..., None] * (felt - self._scene.model.opt.gravity)
        wrench = self.fields["body_wrench"][rows].copy()
        wrench[..., :3] += extra
        return {"wrench": wrench[:, self._bodies]}

    def _passive(self, rows: Any) -> Arrays:
        names = ("armature", "damping", "frictionloss")
        return {name: self.fields[f"dof_{name}"][rows][:, self._dofs] for name in names}

    def _drive(self, rows: Any) -> Arrays:
        drive = self.servos.drive(self.fields["ctrl"][rows], rows)
        return {"drive": self._on_joints(self.servos.gear[rows] * drive)}

    def _servos(self, rows: Any) -> Arrays:
        servos, gear, allowed = self.servos, self.servos.gear[rows], self._joint_limits[rows]
        ends = np.sort(np.where(gear[..., None], servos.force_range[rows], 0) * gear[..., None])
        low, high = (
            np.clip(self._on_joints(ends[..., i]), allowed[..., 0], allowed[..., 1]) for i in (0, 1)
        )
        kp, kd = (self._on_joints(gain[rows] * gear**2) for gain in (servos.kp, servos.kd))
        return {"kp": kp, "kd": kd, "low": low, "high": high}

    def _on_joints(self, of_actuators: np.ndarray) -> np.ndarray:
        values = np.zeros((len(of_actuators), len(self._joints)))
        values[:, self._driven] = of_actuators
        return values
