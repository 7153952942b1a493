"""Builds a Genesis scene that numbers its bodies, joints and coordinates as the model does.

Genesis's own MJCF importer drops, merges and re-derives parts of a model, so the whole scene is
handed over as one ready-made entity.
"""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator
from typing import Any

import genesis as gs
import mujoco
import numpy as np
import torch
from genesis.engine.entities.rigid_entity import description
from genesis.engine.solvers.rigid.collider import Collider
from genesis.utils import mjcf
from genesis.utils.misc import qd_to_torch
from torch import Tensor

from unisim import ComposedScene
from unisim.backend.genesis.geometry import Geometry

# Detection takes most of the time to compile, and would be compiled again for each value of these
# switches, which it never reads.
_NOT_FOR_DETECTION = {
    "integrator": gs.integrator.implicitfast,
    "enable_elliptic_friction": False,
    "enable_torsional_friction": False,
    "enable_rolling_friction": False,
}


def view(array: Any) -> Tensor:
    """An engine array as a tensor that shares its memory, with environments first."""
    return qd_to_torch(array, transpose=True, copy=False)


class SceneCollider(Collider):
    """Tests the pairs that it is given, and calls `after_detection` before each solve."""

    after_detection: Callable[[], None] | None = None

    def __init__(self, solver: Any, pairs: np.ndarray) -> None:
        self._pairs = pairs
        super().__init__(solver)
        config = solver.rigid_config
        switches = {name: getattr(config, name) for name in type(config).__annotations__}
        self._config = type(config)(**switches | _NOT_FOR_DETECTION)

    def _compute_collision_pair_idx(self) -> tuple[Any, ...]:
        pairs, geoms = self._pairs, self._solver.geoms
        numbers = np.full((len(geoms), len(geoms)), -1, np.int32)
        numbers[pairs[:, 0], pairs[:, 1]] = np.arange(len(pairs))
        two_boxes = np.array([geom.type == gs.GEOM_TYPE.BOX for geom in geoms])[pairs].all(1)
        # Terrain, convex and box code, but none for concave meshes: the same for every scene.
        return len(pairs), numbers, pairs, True, True, True, False, two_boxes

    def detection(self) -> None:
        solver, own = self._solver, self._solver.rigid_config
        solver.rigid_config = self._config
        try:
            super().detection()
        finally:
            solver.rigid_config = own
        if self.after_detection is not None:
            self.after_detection()


def build_scene(scene: ComposedScene, geometry: Geometry, room: int) -> gs.Scene:
    """The engine's scene, with `room` for contacts in each environment."""
    model, options = scene.model, scene.spec.options
    condim = max(m.geom_condim.max(initial=3) for m in scene.models)
    built = gs.Scene(
        sim_options=gs.options.SimOptions(dt=options.timestep, gravity=tuple(options.gravity)),
        # Kernels are compiled for each set of switches, so as few as possible follow the scene.
        rigid_options=gs.options.RigidOptions(
            enable_mujoco_compatibility=True,
            # GJK takes twice as long to compile, and lets a mesh sink into a large box.
            use_gjk_collision=False,
            box_box_detection=True,
            # Sweep and prune remembers its order, which a reset or a checkpoint would not cover.
            broadphase_traversal=gs.broadphase_traversal.ALL_VS_ALL,
            batch_links_info=True,
            batch_joints_info=True,
            batch_dofs_info=True,
            integrator=gs.integrator["Euler" if options.integrator == "euler" else "implicitfast"],
            friction_cone=gs.friction_cone[options.cone],
            enable_torsional_friction=bool(condim > 3),
            enable_rolling_friction=bool(condim > 4),
            impratio=options.impratio,
            iterations=options.iterations,
            ls_iterations=options.ls_iterations,
            max_collision_pairs=room,
            max_contacts=room,
            max_dynamic_constraints=0,
        ),
        show_viewer=False,
    )
    built.sim._add_entity(
        desc=description.TerrainEntityDescription(
            morphs=[gs.morphs.MJCF(file="<mujoco/>", default_armature=None)],
            material=gs.materials.Rigid(),
            surface=gs.surfaces.Default(),
            links=[_link(model, body, geometry) for body in range(model.nbody)],
            equalities=_equalities(model),
            terrain_hf=geometry.heights,
            terrain_scale=np.array([geometry.cell, 1], np.float32),
        )
    )
    solver = built.sim.rigid_solver
    solver._init_collider = lambda: setattr(
        solver, "collider", SceneCollider(solver, geometry.pairs())
    )
    # `Scene.build` would also open a GL context, and compile kernels that are never used here.
    built._parallelize(scene.num_envs, (0.0, 0.0), None, False)
    built.sim.build()
    built._is_built = True

    for target, read in _per_row_arrays(solver, scene):
        target.copy_(torch.from_numpy(scene.per_row(read).copy()))
    links = solver.dyn_info.links
    for side, target in enumerate((links.geom_start, links.geom_end)):
        view(target).copy_(torch.from_numpy(geometry.ranges[scene.row_model, :, side]))
    return built


def _link(model: mujoco.MjModel, body: int, geometry: Geometry) -> description.RigidLinkDescription:
    info, joints = mjcf.parse_link(model, body, 1.0)
    return description.RigidLinkDescription(
        name=info["name"],
        # Only a link without a parent can have a free joint, or be placed environment by
        # environment.
        parent_idx=int(model.body_parentid[body]) or -1,
        root_idx=info["root_idx"],
        pos=info["pos"],
        quat=info["quat"],
        joints=[
            description.description_from_info(description.RigidJointDescription, joint)
            for joint in joints
            if joint["n_dofs"]
        ],
        inertial_pos=info["inertial_pos"],
        inertial_quat=info["inertial_quat"],
        inertia=info["inertial_i"],
        mass=info["inertial_mass"],
        invweight=info["invweight"],
        geoms=geometry.by_body[body],
    )


def _equalities(model: mujoco.MjModel) -> list[description.RigidEqualityDescription]:
    return [
        description.description_from_info(description.RigidEqualityDescription, info)
        for info in mjcf.parse_equalities(copy.copy(model), 1.0)  # It edits the model.
    ]


def softness(model: mujoco.MjModel, kind: str) -> np.ndarray:
    """`solref` and `solimp` side by side, within the bounds that MuJoCo applies as it steps."""
    values = np.c_[getattr(model, f"{kind}_solref"), getattr(model, f"{kind}_solimp")]
    values[:, 0] = values[:, 0].clip(2 * model.opt.timestep)
    values[:, [2, 3, 5]] = values[:, [2, 3, 5]].clip(mujoco.mjMINIMP, mujoco.mjMAXIMP)
    return values


def _per_row_arrays(
    solver: Any, scene: ComposedScene
) -> Iterator[tuple[Tensor, Callable[[mujoco.MjModel], np.ndarray]]]:
    """What variants may differ in, other than geoms, actuators and the writable model fields."""
    model, info, state = scene.model, solver.dyn_info, solver.dyn_state
    for links in (info.links, state.links):  # A fixed root's pose is state.
        yield view(links.pos), lambda m: m.body_pos
        yield view(links.quat), lambda m: m.body_quat
    yield view(info.links.inertial_quat), lambda m: m.body_iquat
    if not model.nv:
        return
    yield view(solver.rigid_info.qpos0), lambda m: m.qpos0
    yield view(info.joints.pos), lambda m: m.jnt_pos
    yield (
        view(info.joints.sol_params),
        lambda m: np.where(
            m.jnt_limited[:, None], softness(m, "jnt"), softness(m, "dof")[m.jnt_dofadr]
        ),
    )

    def of_dofs(key: str) -> Callable[[mujoco.MjModel], np.ndarray]:
        return lambda m: np.concatenate(
            [joint[key] for joints in mjcf.parse_links(m, 1.0)[1] for joint in joints]
        )

    for name in ("motion_ang", "motion_vel", "limit", "stiffness"):
        yield view(getattr(info.dofs, name)), of_dofs(f"dofs_{name}")
    if model.neq:
        data = view(info.equalities.eq_data)[:, : model.neq, : mujoco.mjNEQDATA]
        yield data, lambda m: np.stack([equality.data for equality in _equalities(m)])
        yield view(info.equalities.sol_params)[:, : model.neq], lambda m: softness(m, "eq")
