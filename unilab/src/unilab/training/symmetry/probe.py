"""A small copy of a task, which is put in random states and in their mirror images."""

from __future__ import annotations

import copy
import dataclasses
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from unilab.envs import ManagerBasedRlEnv, ManagerBasedRlEnvCfg, make_manager_based_rl_env
from unilab.managers import TerminationTermCfg
from unilab.mdp.locomotion.velocity import UniformVelocityCommand
from unilab.scene import Entity
from unilab.scene.cfg import resize
from unilab.scene.terrain import TerrainCfg
from unilab.scene.tiles.base import SubTerrainCfg, Tile
from unilab.scene.tiles.generator import TerrainGeneratorCfg
from unilab.training.symmetry.actions import mirror_actions
from unilab.training.symmetry.gait import check_gaits, clock_period
from unilab.training.symmetry.joints import mirror_joints
from unilab.training.symmetry.permutation import AsymmetryError, SignedPermutation
from unisim.math import quat_from_euler_xyz, quat_mul

_NUM_ENVS = 64
_STEPS = 3
"""As many as the action manager remembers."""
_ROOT = SignedPermutation(
    torch.arange(13), torch.tensor([1.0, -1, 1, 1, -1, 1, -1, 1, -1, 1, -1, 1, -1])
)
"""Position, quaternion, linear and angular velocity."""
_TWIST = SignedPermutation(torch.arange(3), torch.tensor([1.0, -1, -1]))


@dataclass(frozen=True)
class Readings:
    """What the terms give, before any noise, scale or weight."""

    observations: dict[str, dict[str, Tensor]]
    """By group and term, each `(num_envs, width)`."""
    rewards: dict[str, Tensor]


@dataclass(frozen=True)
class Survey:
    """Readings in two sets of states, each with those in their mirror images."""

    fitting: tuple[Readings, Readings]
    checking: tuple[Readings, Readings]
    unstepped: Readings
    """In the first states, with no step before. A term that differs here reads the dynamics."""
    later: Readings
    """As `unstepped`, with the clock one step on."""


def is_kinematic(values: Tensor, unstepped: Tensor) -> bool:
    """Whether a term follows smoothly from positions and velocities, unlike a force or a flag."""
    return torch.allclose(values, unstepped, atol=1e-5) and not torch.equal(values, values.round())


@dataclass(frozen=True)
class _State:
    """All that the probe sets, for each of its environments."""

    roots: Mapping[str, Tensor]
    joints: Mapping[str, Tensor]
    """By entity: positions, velocities and encoder biases, `(3, num_envs, joints)`."""
    twists: Mapping[str, Tensor]
    actions: Tensor
    """`(steps, num_envs, width)`."""
    age: Tensor
    """Control steps into the episode."""


class Probe:
    """It runs on MuJoCo and the CPU whatever trains, and shares nothing with the original.

    Attributes:
        joints: The mirror of each entity's joints.
        actions: The mirror of the action.
        period: Of the gait, in seconds, if some term gives one.
    """

    def __init__(self, original: ManagerBasedRlEnv, groups: Sequence[str]) -> None:
        original.observation_manager.check_groups(groups)
        self.period = period = clock_period(original)
        cfg = _probe_cfg(original.cfg, groups)
        self._half_period = 0
        if period is not None:
            # Shorter steps make half a period a whole number of them.
            self._half_period = math.ceil(round(period / 2 / original.step_dt, 6))
            cfg.sim.timestep = period / 2 / self._half_period / cfg.decimation
        self.env = env = make_manager_based_rl_env(cfg)
        self._generator = torch.Generator().manual_seed(0)
        self._entities = {name: env.scene.entity(name) for name in cfg.scene.physical_entities}
        try:
            self.joints = {name: mirror_joints(env, e) for name, e in self._entities.items()}
            self.actions = mirror_actions(env, self.joints)
            self._commands = {name: _twist(env, name) for name in env.command_manager.active_terms}
            check_gaits(env)
        except BaseException:
            env.close()
            raise

    def close(self) -> None:
        self.env.close()

    def survey(self) -> Survey:
        first, second = self._sample(), self._sample()
        return Survey(
            fitting=(self._read(first), self._read(self._mirror(first))),
            checking=(self._read(second), self._read(self._mirror(second))),
            unstepped=self._read(first, after_steps=False),
            later=self._read(dataclasses.replace(first, age=first.age + 1), after_steps=False),
        )

    def _sample(self) -> _State:
        """Random states around the default one. Some feet are on the ground, and some are not."""
        moving = self._uniform(1, 1) > -0.8
        return _State(
            roots={
                name: self._sample_root(entity)
                for name, entity in self._entities.items()
                if entity.info.mobility != "fixed"
            },
            joints={name: self._sample_joints(e) for name, e in self._entities.items()},
            twists={name: self._uniform(1, 3) * moving for name in self._commands},
            actions=torch.stack([self._uniform(1, len(self.actions)) for _ in range(_STEPS)]),
            age=torch.randint(200, (_NUM_ENVS,), generator=self._generator),
        )

    def _mirror(self, state: _State) -> _State:
        return _State(
            roots={name: _ROOT(root) for name, root in state.roots.items()},
            joints={name: self.joints[name](values) for name, values in state.joints.items()},
            twists={name: _TWIST(twist) for name, twist in state.twists.items()},
            actions=self.actions(state.actions),
            age=state.age + self._half_period,
        )

    def _read(self, state: _State, after_steps: bool = True) -> Readings:
        """The terms in `state`. Steps from it come first, so that forces and air times are set."""
        env = self.env
        env.reset()
        self._write(state)
        for action in state.actions:
            if after_steps:
                env.step(action)
            else:
                env.action_manager.process_action(action)
                env.action_manager.apply_action()
        self._write(state)
        groups, rewards = env.observation_manager, env.cfg.rewards.items()
        return Readings(
            observations={
                group: {term: self._call(groups.get_term_cfg(group, term)) for term in terms}
                for group, terms in groups.active_terms.items()
            },
            rewards={name: self._call(term) for name, term in rewards if term and term.weight},
        )

    def _call(self, term: Any) -> Tensor:
        values: Tensor = term.func(self.env, **term.params)
        return values.reshape(_NUM_ENVS, -1).to(torch.float32, copy=True)

    def _write(self, state: _State) -> None:
        self.env.episode_length_buf = state.age
        for name, twist in state.twists.items():
            self._commands[name].command.copy_(twist)
        for name, (position, velocity, bias) in state.joints.items():
            if self._entities[name].is_articulated:
                self._entities[name].data.encoder_bias.copy_(bias)
                self._entities[name].write_joint_state_to_sim(position, velocity)
        for name, root in state.roots.items():
            if self._entities[name].is_mocap:
                self._entities[name].write_mocap_pose_to_sim(root[:, :7])
            else:
                self._entities[name].write_root_state_to_sim(root)
        self.env.sim.forward()

    def _uniform(self, reach: float, width: int) -> Tensor:
        return (torch.rand(_NUM_ENVS, width, generator=self._generator) * 2 - 1) * reach

    def _sample_root(self, entity: Entity) -> Tensor:
        default = entity.data.default_root_state
        position = default[:, :3] + self._uniform(1, 3) * torch.tensor([1, 1, 0.03])
        turn = quat_from_euler_xyz(*(self._uniform(1, 3) * torch.tensor([0.2, 0.2, math.pi])).T)
        return torch.cat([position, quat_mul(turn, default[:, 3:7]), self._uniform(1, 6)], dim=1)

    def _sample_joints(self, entity: Entity) -> Tensor:
        data, count = entity.data, entity.num_joints
        position = data.default_joint_pos + self._uniform(0.4, count)
        position = position.clamp(*data.joint_pos_limits.unbind(-1))
        return torch.stack([position, self._uniform(2, count), self._uniform(0.05, count)])


def _twist(env: ManagerBasedRlEnv, name: str) -> UniformVelocityCommand:
    term = env.command_manager.get_term(name)
    if not isinstance(term, UniformVelocityCommand):
        raise AsymmetryError(f"Command '{name}' is not a velocity, so its mirror is not known.")
    term.cfg.heading_command, term.cfg.resampling_time_range = False, (1e6, 1e6)
    term.cfg.rel_world_envs = 0
    return term


@dataclass(kw_only=True)
class _SymmetricHills(SubTerrainCfg):
    """Ground that is its own mirror image, and on which no two rays of a scan read alike."""

    def heights(self, tile: Tile) -> Tensor:
        x, y = tile.x, tile.y
        return 0.04 * ((3 * x).sin() + (2 * y).cos() + (1.3 * x).cos() * (3.7 * y).cos())


def _probe_cfg(task: ManagerBasedRlEnvCfg, groups: Sequence[str]) -> ManagerBasedRlEnvCfg:
    """The task with nothing random in it, and on ground that is symmetric."""
    scene = copy.copy(task.scene)
    scene.entities = {name: copy.copy(entity) for name, entity in scene.entities.items()}
    scene.env_spacing = 0
    resize(scene, _NUM_ENVS)
    if scene.terrain is not None and scene.terrain.terrain_generator is not None:
        hills = TerrainGeneratorCfg(sub_terrains={"hills": _SymmetricHills()}, num_rows=1)
        scene.terrain = TerrainCfg(friction=scene.terrain.friction, terrain_generator=hills)
    sim = dataclasses.replace(
        task.sim,
        backend="mujoco",
        device="cpu",
        num_threads=1,
        python=None,
        nconmax=None,
        njmax=None,
        nccdmax=None,
    )
    observations: dict[str, Any] = {}
    for name in groups:
        group: Any = task.observations[name]
        terms = {key: _unbuilt(term) for key, term in group.terms.items() if term is not None}
        observations[name] = dataclasses.replace(group, terms=terms, enable_corruption=False)
    return ManagerBasedRlEnvCfg(
        decimation=task.decimation,
        episode_length_s=task.episode_length_s,
        scene=scene,
        sim=sim,
        observations=observations,
        actions=task.actions,
        commands=task.commands,
        events={},
        rewards={name: _unbuilt(term) for name, term in task.rewards.items() if term},
        # No episode may end here, but a reward may ask for a termination by name.
        terminations={name: TerminationTermCfg(func=_never) for name in task.terminations},
    )


def _never(env: ManagerBasedRlEnv) -> Tensor:
    return torch.zeros(env.num_envs, dtype=torch.bool)


def _unbuilt(term: Any) -> Any:
    """In a live config, a class term has been replaced by its instance."""
    is_instance = not hasattr(term.func, "__qualname__")
    return dataclasses.replace(term, func=type(term.func)) if is_instance else term
