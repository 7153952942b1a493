"""The `World` of `physx/engine.py`, on Isaac Gym Preview 4. Not run. It must suit Python 3.8."""

from __future__ import annotations

from typing import Any

import numpy as np
from isaacgym import gymapi, gymtorch

# isort: split
import torch  # Isaac Gym refuses to load after it.

_FASTEST, _STRONGEST = 1000.0, 1e9


class World:
    """The tensors stay on the CPU, where every property may change, even if a GPU steps."""

    def __init__(self, folder: str, description: dict[str, Any]) -> None:
        d = description
        gym = self._gym = gymapi.acquire_gym()
        gpu = int(d["device"].partition(":")[2] or 0)
        sim = self._sim = gym.create_sim(gpu, -1, gymapi.SIM_PHYSX, _sim_params(d))
        _check(sim, "create_sim")
        if d["ground_friction"] is not None:
            self._add_ground(d["ground_friction"], d["ground_mesh"])
        options = [_asset_options(tree["floats"]) for tree in d["trees"]]
        assets = [
            [gym.load_asset(sim, folder, name, options[i]) for i, name in enumerate(names)]
            for names in d["files"]
        ]
        _check(all(map(all, assets)), "load_asset")

        # Where each entity's joints and links lie in an environment's arrays, and the geom of each
        # shape.
        self.joint_names: list[str] = []
        self.link_names: list[str] = []
        self._joints, self._links, self._geoms = [], [], []
        for asset in assets[0]:
            joints, links = gym.get_asset_dof_names(asset), gym.get_asset_rigid_body_names(asset)
            self._joints.append(slice(len(self.joint_names), len(self.joint_names) + len(joints)))
            self._links.append(len(self.link_names))
            self.joint_names += joints
            self.link_names += links
            self._geoms.append([geom for link in links for geom in d["shapes"][link]])
            counts = [span.count for span in gym.get_asset_rigid_body_shape_indices(asset)]
            _check(counts == [len(d["shapes"][link]) for link in links], "load_asset's shapes")

        self._actors: list[list[tuple[Any, int]]] = []
        zero = gymapi.Vec3(0, 0, 0)
        for row, model in enumerate(d["row_model"]):
            env = gym.create_env(sim, zero, zero, 1)
            self._actors.append([])
            for i, asset in enumerate(assets[model]):
                pose, start = gymapi.Transform(), d["arrays"]["pose"][row, i]
                pose.p = gymapi.Vec3(*(d["places"][row] + start[:3]))
                pose.r = gymapi.Quat(*np.roll(start[3:], -1))
                actor = gym.create_actor(env, asset, pose, d["trees"][i]["name"], row, 0)
                self._actors[-1].append((env, actor))
                self._set_shapes(env, actor, "filter", [d["filters"][g] for g in self._geoms[i]])
        _check(gym.prepare_sim(sim), "prepare_sim")

        ids = np.arange(len(self._actors) * len(options), dtype=np.int32)
        self._actor_ids = ids.reshape(len(self._actors), -1)
        self._jointed = [span.stop > span.start for span in self._joints]
        self._root_state = gymtorch.wrap_tensor(gym.acquire_actor_root_state_tensor(sim))
        self._dof_state = torch.zeros(0)
        if self.joint_names:
            self._dof_state = gymtorch.wrap_tensor(gym.acquire_dof_state_tensor(sim))
        self._lent: list[torch.Tensor] = []
        self._link_state = gymtorch.wrap_tensor(gym.acquire_rigid_body_state_tensor(sim))
        # The first geom of each link stands for it. The ground comes last, since it is link -1.
        firsts = [(d["shapes"][link] or [None])[0] for link in self.link_names]
        self._link_geoms = [*firsts, d["ground_geom"]]
        self._sensed = {frozenset(pair) for pair in d["sensed_pairs"].tolist()}

    def get_roots(self) -> np.ndarray:
        self._gym.refresh_actor_root_state_tensor(self._sim)
        return self._root_state.numpy().reshape(len(self._actors), -1, 13)

    def get_joints(self) -> np.ndarray:
        if self.joint_names:
            self._gym.refresh_dof_state_tensor(self._sim)
        return self._dof_state.numpy().reshape(len(self._actors), len(self.joint_names), 2)

    def get_contacts(self) -> tuple[np.ndarray, np.ndarray]:
        """With no anchors. The parent finds the geoms within the links, and turns the normals."""
        self._gym.refresh_rigid_body_state_tensor(self._sim)
        poses, points = self._link_state.numpy().reshape(len(self._actors), -1, 13), []
        for row, actors in enumerate(self._actors):
            for contact in self._gym.get_env_rigid_contacts(actors[0][0]):
                side = int(contact["body0"] < 0)
                links = contact[f"body{side}"], contact[f"body{1 - side}"]
                geoms = [self._link_geoms[link] for link in links]
                if frozenset(geoms) in self._sensed:
                    pose = poses[row, links[0]]
                    frame = gymapi.Transform(gymapi.Vec3(*pose[:3]), gymapi.Quat(*pose[3:7]))
                    pos = frame.transform_point(gymapi.Vec3(*contact[f"localPos{side}"]))
                    load = [*contact["normal"], contact["lambda"], -contact["initialOverlap"]]
                    points.append([row, *geoms, pos.x, pos.y, pos.z, *load])
        return np.array(points, float).reshape(-1, 11), np.zeros((0, 9))

    def set_state(self, rows: np.ndarray, roots: np.ndarray, joints: np.ndarray) -> None:
        gym, actors = self._gym, self._actor_ids[rows]
        for setter, values, ids in (
            (gym.set_actor_root_state_tensor_indexed, roots, actors),
            (gym.set_dof_state_tensor_indexed, joints, actors[:, self._jointed]),
        ):
            if ids.size:
                state = self._lend(values.reshape(-1, values.shape[-1]))
                _check(setter(self._sim, state, self._lend(ids.ravel()), ids.size), "set_state")

    def set_links(
        self, rows: np.ndarray, mass: np.ndarray, com: np.ndarray, inertia: np.ndarray
    ) -> None:
        for row in rows:
            for i, (env, actor) in enumerate(self._actors[row]):
                bodies = self._gym.get_actor_rigid_body_properties(env, actor)
                for link, body in enumerate(bodies, self._links[i]):
                    tensor = gymapi.Mat33()
                    tensor.x, tensor.y, tensor.z = (gymapi.Vec3(*v) for v in inertia[row, link])
                    body.mass, body.com = mass[row, link], gymapi.Vec3(*com[row, link])
                    body.inertia = tensor
                done = self._gym.set_actor_rigid_body_properties(env, actor, bodies, False)
                _check(done, "set_actor_rigid_body_properties")

    def set_drives(self, rows: np.ndarray, damping: np.ndarray, armature: np.ndarray) -> None:
        # A joint obeys only the input of its mode, and only a damped one has a target.
        modes = np.where(damping > 0, int(gymapi.DOF_MODE_VEL), int(gymapi.DOF_MODE_EFFORT))
        for row in rows:
            for i in np.flatnonzero(self._jointed):
                (env, actor), own = self._actors[row][i], (row, self._joints[i])
                dofs = self._gym.get_actor_dof_properties(env, actor)
                dofs["driveMode"], dofs["damping"] = modes[own], damping[own]
                dofs["armature"], dofs["stiffness"], dofs["friction"] = armature[own], 0, 0
                dofs["velocity"], dofs["effort"] = _FASTEST, _STRONGEST
                done = self._gym.set_actor_dof_properties(env, actor, dofs)
                _check(done, "set_actor_dof_properties")

    def set_friction(self, rows: np.ndarray, friction: np.ndarray) -> None:
        for row in rows:
            for i, (env, actor) in enumerate(self._actors[row]):
                self._set_shapes(env, actor, "friction", friction[row, self._geoms[i]].tolist())

    def step(self, target: np.ndarray, effort: np.ndarray, wrench: np.ndarray | None) -> None:
        gym, sim = self._gym, self._sim
        if self.joint_names:
            _check(gym.set_dof_velocity_target_tensor(sim, self._lend(target.ravel())), "targets")
            _check(gym.set_dof_actuation_force_tensor(sim, self._lend(effort.ravel())), "efforts")
        if wrench is not None:
            force, torque = (self._lend(x.reshape(-1, 3)) for x in np.split(wrench, 2, axis=-1))
            _check(
                gym.apply_rigid_body_force_tensors(sim, force, torque, gymapi.ENV_SPACE), "forces"
            )
        gym.simulate(sim)
        gym.fetch_results(sim, True)
        self._lent.clear()

    def close(self) -> None:
        self._gym.destroy_sim(self._sim)

    def _lend(self, values: np.ndarray) -> Any:
        """A descriptor holds only an address, so the tensor is kept until the step is over."""
        self._lent.append(torch.from_numpy(np.ascontiguousarray(values)))
        return gymtorch.unwrap_tensor(self._lent[-1])

    def _set_shapes(self, env: Any, actor: int, name: str, values: list[Any]) -> None:
        if values:
            shapes = self._gym.get_actor_rigid_shape_properties(env, actor)
            for i, shape in enumerate(shapes):
                setattr(shape, name, values[i])
            done = self._gym.set_actor_rigid_shape_properties(env, actor, shapes)
            _check(done, "set_actor_rigid_shape_properties")

    def _add_ground(self, friction: float, mesh: list[np.ndarray] | None) -> None:
        ground = gymapi.PlaneParams() if mesh is None else gymapi.TriangleMeshParams()
        ground.static_friction, ground.dynamic_friction, ground.restitution = friction, friction, 0
        if mesh is None:
            ground.normal = gymapi.Vec3(0, 0, 1)
            self._gym.add_ground(self._sim, ground)
        else:
            ground.nb_vertices, ground.nb_triangles = map(len, mesh)
            vertices, triangles = mesh[0].astype(np.float32), mesh[1].astype(np.uint32)
            self._gym.add_triangle_mesh(self._sim, vertices.ravel(), triangles.ravel(), ground)


def _sim_params(d: dict[str, Any]) -> Any:
    params = gymapi.SimParams()
    params.dt, params.substeps, params.use_gpu_pipeline = d["timestep"], 1, False
    params.up_axis, params.gravity = gymapi.UP_AXIS_Z, gymapi.Vec3(*d["gravity"])
    physx = params.physx
    physx.use_gpu, physx.num_threads = d["device"] != "cpu", d["num_threads"]
    physx.solver_type = 0  # PGS
    physx.num_position_iterations, physx.num_velocity_iterations = d["iterations"], 1
    physx.contact_offset, physx.rest_offset, physx.max_depenetration_velocity = 0.01, 0.0, 3.0
    physx.contact_collection = gymapi.CC_LAST_SUBSTEP if len(d["sensed_pairs"]) else gymapi.CC_NEVER
    physx.max_gpu_contact_pairs = int(2**23 * d["room"])
    physx.default_buffer_size_multiplier = 5 * d["room"]
    return params


def _asset_options(floats: bool) -> Any:
    options = gymapi.AssetOptions()
    options.fix_base_link, options.collapse_fixed_joints = not floats, False
    options.replace_cylinder_with_capsule = True
    options.override_com = options.override_inertia = False
    options.use_physx_armature = options.enable_gyroscopic_forces = True
    options.linear_damping = options.angular_damping = options.armature = options.thickness = 0.0
    options.max_linear_velocity = options.max_angular_velocity = _FASTEST
    return options


def _check(result: Any, what: str) -> None:
    if not result:
        raise RuntimeError(f"Isaac Gym failed in {what}.")
