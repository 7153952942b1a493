"""`Entity`: one physical thing in the scene, its names, and the ways to write to it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import torch
from torch import Tensor

from unilab.config.state import load_state, save_state
from unilab.errors import ConfigError
from unilab.rows import index_of
from unilab.scene.cfg import EntityArticulationInfoCfg, EntityCfg
from unilab.scene.drive import Drive
from unilab.scene.entity_data import EntityData
from unilab.scene.patterns import match_names
from unilab.scene.simulation import Simulation
from unisim import ActuatorInfo, EntityState, Rows, resolve_rows
from unisim.math import cross, quat_apply

if TYPE_CHECKING:
    from unilab.envs import ManagerRng

Ids = Sequence[int] | Tensor | slice | None
"""Entity-local element ids. `None` means all."""
Matches = tuple[list[int], list[str]]


class Entity:
    """A robot or an object in the scene. Get one with `env.scene.entity(name)`.

    Names have no prefix, and ids count within the entity. The joints leave out the free joint.

    A write takes `env_ids` as ids, with values for those environments alone, or as a bool mask,
    with values for all environments. Writes are staged, and reach the engine at the next step or
    `env.sim.forward()`.

    Attributes:
        joint_names: The names of the joints in the order of their ids. `body_names`, `geom_names`,
            `site_names`, `actuator_names`, `tendon_names` and `pair_names` are alike. So are
            `camera_names`, `light_names`, `material_names` and `texture_names`, in a scene that
            has a camera sensor.
        num_joints: The number of joints. `num_bodies`, `num_geoms`, `num_sites`,
            `num_actuators` and `num_tendons` are alike.
        actuators: Those of joints. `drive.actuators` also has those of tendons and sites.
        is_fixed_base: Whether the root has no free joint.
        is_mocap: Whether the entity is kinematic.
        is_articulated: Whether it has joints.
        is_actuated: Whether it has actuators.
    """

    _stored_state: ClassVar = {
        "data": "data",
        "actuators": "_actuators_by_index",
        "delays": "_delays",
    }

    def __init__(
        self, name: str, cfg: EntityCfg, sim: Simulation, ctrl: Tensor, rng: ManagerRng
    ) -> None:
        scene = sim.backend.info
        self.name, self.cfg, self.info = name, cfg, scene.entity(name)
        self.num_envs, self.device = sim.backend.num_envs, sim.backend.device
        self._transaction, self.rng, info = sim.transaction, rng, self.info

        def local(items: Sequence[Any], ids: range) -> tuple[str, ...]:
            return tuple(items[i].name.removeprefix(f"{name}/") for i in ids)

        self.joint_names, self.num_joints = local(scene.joints, info.joints), len(info.joints)
        self.body_names, self.num_bodies = local(scene.bodies, info.bodies), len(info.bodies)
        self.geom_names, self.num_geoms = local(scene.geoms, info.geoms), len(info.geoms)
        self.site_names, self.num_sites = local(scene.sites, info.sites), len(info.sites)
        self.actuator_names = local(scene.actuators, info.actuators)
        self.num_actuators = len(info.actuators)
        self.tendon_names, self.num_tendons = local(scene.tendons, info.tendons), len(info.tendons)
        self.pair_names = local(scene.pairs, info.pairs)
        self.camera_names = local(scene.cameras, info.cameras)
        self.light_names = local(scene.lights, info.lights)
        self.material_names = local(scene.materials, info.materials)
        self.texture_names = local(scene.textures, info.textures)
        self.is_fixed_base, self.is_mocap = info.mobility != "floating", info.mocap is not None
        self.is_articulated, self.is_actuated = bool(info.joints), bool(info.actuators)

        self._actuator_infos = [scene.actuators[i] for i in info.actuators]
        columns = slice(info.actuators.start, info.actuators.stop)
        self._ctrl, self._default_ctrl = (
            ctrl[:, columns],
            sim.backend.get_default("ctrl")[:, columns],
        )
        articulation = cfg.articulation or EntityArticulationInfoCfg()
        self.data = EntityData(sim, info, articulation.soft_joint_pos_limit_factor)
        """The entity's state, defaults and targets."""
        self._backend = sim.backend
        actuators = [
            actuator
            for group in articulation.actuators
            for actuator in group.build(
                self, self.find(group.transmission_type, group.target_names_expr)[0]
            )
        ]
        self.actuators = [a for a in actuators if a.cfg.transmission_type == "joint"]
        self.drive = Drive(self, actuators)
        self._other_targets = {
            f"{actuator.cfg.transmission_type} {actuator.control}": actuator.targets
            for actuator in actuators
            if actuator not in self.actuators
        }

    # Names.

    def find(
        self, kind: str, patterns: str | Sequence[str], preserve_order: bool = False
    ) -> Matches:
        """Returns the ids and names of the parts of a `kind`, such as `joint`, that match."""
        names = getattr(self, f"{kind}_names")
        ids = match_names(patterns, names, f"{kind} of entity '{self.name}'", preserve_order)
        return ids, [names[i] for i in ids]

    def find_joints(self, patterns: str | Sequence[str], preserve_order: bool = False) -> Matches:
        """Returns the ids and names of the joints that match."""
        return self.find("joint", patterns, preserve_order)

    def find_bodies(self, patterns: str | Sequence[str], preserve_order: bool = False) -> Matches:
        """Returns the ids and names of the bodies that match."""
        return self.find("body", patterns, preserve_order)

    def find_geoms(self, patterns: str | Sequence[str], preserve_order: bool = False) -> Matches:
        """Returns the ids and names of the geoms that match."""
        return self.find("geom", patterns, preserve_order)

    def find_sites(self, patterns: str | Sequence[str], preserve_order: bool = False) -> Matches:
        """Returns the ids and names of the sites that match."""
        return self.find("site", patterns, preserve_order)

    def find_actuators(
        self, patterns: str | Sequence[str], preserve_order: bool = False
    ) -> Matches:
        """Returns the ids and names of the actuators that match."""
        return self.find("actuator", patterns, preserve_order)

    def find_tendons(self, patterns: str | Sequence[str], preserve_order: bool = False) -> Matches:
        """Returns the ids and names of the tendons that match."""
        return self.find("tendon", patterns, preserve_order)

    def actuator_of(self, joint_id: int, kind: str = "joint") -> tuple[int, ActuatorInfo]:
        """The id and description of the one actuator that drives a joint, or a tendon or site."""
        driven, name = (
            getattr(self.info, f"{kind}s")[joint_id],
            getattr(self, f"{kind}_names")[joint_id],
        )
        found = [(i, a) for i, a in enumerate(self._actuator_infos) if getattr(a, kind) == driven]
        if len(found) != 1:
            raise ConfigError(
                f"{kind.title()} '{name}' of entity '{self.name}' has {len(found)}"
                " actuators, and needs one. Use BuiltinPositionActuatorCfg to add one."
            )
        return found[0]

    def columns(self, span: range | slice, ids: Ids) -> slice | list[int]:
        """Entity-local `ids` as columns of a backend field, in which the entity lies at `span`."""
        every = range(span.start, span.stop)
        if ids is None or isinstance(ids, slice):
            chosen = every[ids or slice(None)]
            return slice(chosen.start, chosen.stop) if chosen.step == 1 else list(chosen)
        return [every[i] for i in (ids.tolist() if isinstance(ids, Tensor) else ids)]

    # State.

    def write_root_state_to_sim(self, root_state: Tensor, env_ids: Rows = None) -> None:
        """Sets the root's position, quaternion, linear and angular velocity, in the world frame."""
        state = EntityState(root_pose=root_state[..., :7], root_velocity=root_state[..., 7:])
        self._transaction.write_entity(self.info, env_ids, state)

    def write_root_link_pose_to_sim(self, root_pose: Tensor, env_ids: Rows = None) -> None:
        """Sets the root's position and `wxyz` quaternion, in the world frame."""
        self._transaction.write_entity(self.info, env_ids, EntityState(root_pose=root_pose))

    def write_mocap_pose_to_sim(self, mocap_pose: Tensor, env_ids: Rows = None) -> None:
        """Sets the position and `wxyz` quaternion of a kinematic entity, in the world frame."""
        if not self.is_mocap:
            raise ConfigError(f"Entity '{self.name}' has no mocap pose. Set kinematic=True on it.")
        self.write_root_link_pose_to_sim(mocap_pose, env_ids)

    def write_root_link_velocity_to_sim(self, root_velocity: Tensor, env_ids: Rows = None) -> None:
        """Sets the root's linear and angular velocity in the world frame. Write its pose first."""
        self._transaction.write_entity(self.info, env_ids, EntityState(root_velocity=root_velocity))

    def write_root_link_velocity_b_to_sim(
        self, root_velocity: Tensor, env_ids: Rows = None
    ) -> None:
        """Sets the root's linear and angular velocity, in the root's own frame."""
        quat = self._rows_of(self.data.root_link_quat_w, env_ids).unsqueeze(-2)
        in_world = quat_apply(quat, root_velocity.unflatten(-1, (2, 3))).flatten(-2)
        self.write_root_link_velocity_to_sim(in_world, env_ids)

    def write_root_com_velocity_to_sim(self, root_velocity: Tensor, env_ids: Rows = None) -> None:
        """Sets the linear and angular velocity of the root's centre of mass, in the world frame."""
        arm = self._rows_of(self.data.root_com_pos_w - self.data.root_link_pos_w, env_ids)
        linear, angular = root_velocity[..., :3], root_velocity[..., 3:]
        at_origin = torch.broadcast_tensors(linear - cross(angular, arm), angular)
        self.write_root_link_velocity_to_sim(torch.cat(at_origin, dim=-1), env_ids)

    def write_joint_state_to_sim(
        self, position: Tensor, velocity: Tensor, joint_ids: Ids = None, env_ids: Rows = None
    ) -> None:
        """Sets joint positions and velocities."""
        self.write_joint_position_to_sim(position, joint_ids, env_ids)
        self.write_joint_velocity_to_sim(velocity, joint_ids, env_ids)

    def write_joint_position_to_sim(
        self, position: Tensor, joint_ids: Ids = None, env_ids: Rows = None
    ) -> None:
        """Sets joint positions, in radians or metres."""
        columns = self.columns(self.info.joint_qpos, joint_ids)
        self._transaction.write("qpos", env_ids, position, columns)

    def write_joint_velocity_to_sim(
        self, velocity: Tensor, joint_ids: Ids = None, env_ids: Rows = None
    ) -> None:
        """Sets joint velocities, in rad/s or m/s."""
        columns = self.columns(self.info.joint_qvel, joint_ids)
        self._transaction.write("qvel", env_ids, velocity, columns)

    def write_external_wrench_to_sim(
        self, forces: Tensor, torques: Tensor, env_ids: Rows = None, body_ids: Ids = None
    ) -> None:
        """Applies forces and torques at the bodies' centres of mass, in the world frame.

        They last until they are overwritten or the episode ends.
        """
        wrench = torch.cat([forces, torques], dim=-1)
        self._transaction.write(
            "body_wrench", env_ids, wrench, self.columns(self.info.bodies, body_ids)
        )

    # Controls.

    def set_joint_position_target(
        self, position: Tensor, joint_ids: Ids = None, env_ids: Rows = None
    ) -> None:
        """Sets the positions that the actuators follow."""
        self._assign(self.data.joint_pos_target, position, joint_ids, env_ids)

    def set_joint_velocity_target(
        self, velocity: Tensor, joint_ids: Ids = None, env_ids: Rows = None
    ) -> None:
        """Sets the velocities that the actuators follow."""
        self._assign(self.data.joint_vel_target, velocity, joint_ids, env_ids)

    def set_joint_effort_target(
        self, effort: Tensor, joint_ids: Ids = None, env_ids: Rows = None
    ) -> None:
        """Sets the torques or forces that the actuators apply."""
        self._assign(self.data.joint_effort_target, effort, joint_ids, env_ids)

    def set_tendon_len_target(
        self, length: Tensor, tendon_ids: Ids = None, env_ids: Rows = None
    ) -> None:
        """Sets the lengths that the actuators of tendons follow."""
        self._assign(self.data.target("position", "tendon"), length, tendon_ids, env_ids)

    def set_tendon_vel_target(
        self, velocity: Tensor, tendon_ids: Ids = None, env_ids: Rows = None
    ) -> None:
        """Sets the velocities that the actuators of tendons follow."""
        self._assign(self.data.target("velocity", "tendon"), velocity, tendon_ids, env_ids)

    def set_tendon_effort_target(
        self, effort: Tensor, tendon_ids: Ids = None, env_ids: Rows = None
    ) -> None:
        """Sets the forces that the actuators of tendons apply."""
        self._assign(self.data.target("effort", "tendon"), effort, tendon_ids, env_ids)

    def set_site_effort_target(
        self, effort: Tensor, site_ids: Ids = None, env_ids: Rows = None
    ) -> None:
        """Sets the efforts that the actuators of sites apply."""
        self._assign(self.data.target("effort", "site"), effort, site_ids, env_ids)

    def write_ctrl_to_sim(self, ctrl: Tensor, ctrl_ids: Ids = None, env_ids: Rows = None) -> None:
        """Sets raw controls. Those of configured actuators are overwritten before each step."""
        self._assign(self._ctrl, ctrl, ctrl_ids, env_ids)

    def write_data_to_sim(self) -> None:
        """Has the actuators turn targets into controls."""
        self.drive.write(self._ctrl)

    def reset(self, env_ids: Rows = None) -> None:
        """Zeroes the targets, restores the default controls, and empties delays."""
        if not self.is_actuated:
            return
        mask = resolve_rows(env_ids, self.num_envs, self.device)[0]
        column = mask.unsqueeze(1)
        data = self.data
        for target in (data.joint_pos_target, data.joint_vel_target, data.joint_effort_target):
            target.masked_fill_(column, 0)
        for target in self._other_targets.values():
            target.masked_fill_(column, 0)
        for actuator in self.drive.with_memory:
            actuator.reset(mask)
        torch.where(column, self._default_ctrl, self._ctrl, out=self._ctrl)
        for line in self.drive.lines:
            line.reset(mask)

    def state_dict(self) -> dict[str, Any]:
        return save_state(self)

    def load_state_dict(self, state: dict[str, Any]) -> None:
        load_state(self, state, self.device)

    @property
    def _actuators_by_index(self) -> dict[int | str, Any]:
        return dict([*enumerate(self.drive.actuators), *self._other_targets.items()])

    @property
    def _delays(self) -> dict[int, dict[str, Tensor]]:
        return self.drive.delay_states()

    def _rows_of(self, full: Tensor, env_ids: Rows) -> Tensor:
        """The part of `full` that values written with `env_ids` line up with."""
        ids = resolve_rows(env_ids, self.num_envs, self.device)[1]
        return full if ids is None else full[ids]

    def _assign(self, buffer: Tensor, values: Tensor, ids: Ids, env_ids: Rows) -> None:
        columns = index_of(ids, self.device)
        if env_ids is not None:
            mask, rows = resolve_rows(env_ids, self.num_envs, self.device)
            if rows is None:
                values = torch.where(mask.unsqueeze(1), values, buffer[:, columns])
            else:
                values = buffer[:, columns].index_put((rows,), values)
        buffer[:, columns] = values
