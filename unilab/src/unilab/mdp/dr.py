"""Domain randomization: event terms that give each environment a model of its own.

`ranges` is a pair, or for a vector a dict of pairs by axis. It holds the bounds of a `uniform` or
`log_uniform` distribution, or the mean and standard deviation of a `gaussian`. The operations
`scale` and `add` start from the model's default, so samples never compound. With `shared_random`,
all the selected elements of an environment get the same sample.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, Literal

import torch
from torch import Tensor

from unilab.config import Finite, Range
from unilab.envs import ManagerBasedRlEnv
from unilab.errors import ConfigError
from unilab.managers import requires_model_fields
from unilab.mdp.common import ROBOT
from unilab.rows import accepts_mask, index_of, select
from unilab.scene import SceneEntityCfg
from unilab.scene.actuators import IdealPdActuator
from unisim import Rows
from unisim.math import constant

__all__ = [
    "body_com_offset",
    "body_inertia",
    "body_mass",
    "dof_armature",
    "dof_damping",
    "dof_frictionloss",
    "effort_limits",
    "encoder_bias",
    "geom_friction",
    "gravity",
    "joint_armature",
    "joint_damping",
    "joint_friction",
    "pd_gains",
]

Pair = tuple[Finite, Finite]
Ranges = Pair | dict[int, Pair]
Distribution = Literal["uniform", "log_uniform", "gaussian"]
Operation = Literal["abs", "add", "scale"]


def _sample(env: ManagerBasedRlEnv, pair: Pair, distribution: Distribution, count: int) -> Tensor:
    """`(num_envs, count)`."""
    a, b = pair
    if distribution == "gaussian":
        if b < 0:
            raise ConfigError(
                f"A Gaussian's range is its mean and its standard deviation, which cannot be {b}."
            )
        return env.rng.normal(a, b, (count,))
    if a > b:
        raise ConfigError(f"The range {list(pair)} is empty: write it as {[b, a]}.")
    if distribution == "uniform":
        return env.rng.uniform(a, b, (count,))
    if a <= 0:
        raise ConfigError(f"A log_uniform range must be positive, and {list(pair)} is not.")
    return env.rng.uniform(math.log(a), math.log(b), (count,)).exp()


def _combine(default: Tensor | float, sample: Tensor, operation: Operation) -> Tensor:
    return (
        sample
        if operation == "abs"
        else sample + default
        if operation == "add"
        else sample * default
    )


def _field_event(
    name: str, field: str, kind: str, usual: Operation, usual_axes: tuple[int, ...], doc: str
) -> Callable[..., None]:
    """Makes the event that randomizes one model field of some bodies, geoms or joints."""

    @accepts_mask
    @requires_model_fields(field)
    def event(
        env: ManagerBasedRlEnv,
        env_ids: Rows,
        ranges: Ranges,
        asset_cfg: SceneEntityCfg = ROBOT,
        distribution: Distribution = "uniform",
        operation: Operation = usual,
        axes: list[int] | None = None,
        shared_random: bool = False,
    ) -> None:
        entity = env.scene.entity(asset_cfg.name)
        info = entity.info
        span: Any = {"body": info.bodies, "geom": info.geoms, "joint": info.joint_qvel}[kind]
        columns = entity.columns(span, getattr(asset_cfg, f"{kind}_ids"))
        default = select(env.sim.backend.get_default(field), columns)
        count = 1 if shared_random else default.shape[1]
        if usual_axes:
            values = select(env.sim.transaction.read(field), columns).clone()
            for axis, pair in _by_axis(ranges, axes or usual_axes).items():
                sample = _sample(env, pair, distribution, count)
                values[..., axis] = _combine(default[..., axis], sample, operation)
        elif isinstance(ranges, dict) or axes is not None:
            raise ConfigError(f"'{field}' has no axes. Give one pair as its range.")
        else:
            values = _combine(default, _sample(env, ranges, distribution, count), operation)
        env.sim.transaction.write(field, env.mask(env_ids), values, columns)

    event.__name__ = event.__qualname__ = name
    event.__doc__ = doc
    return event


def _by_axis(ranges: Ranges, axes: list[int] | tuple[int, ...]) -> dict[int, Pair]:
    pairs = ranges if isinstance(ranges, dict) else dict.fromkeys(axes, ranges)
    if not pairs.keys() <= {0, 1, 2}:
        raise ConfigError(f"Axes are 0, 1 and 2, not {list(pairs)}.")
    return pairs


_XYZ = (0, 1, 2)
geom_friction = _field_event(
    "geom_friction",
    "geom_friction",
    "geom",
    "abs",
    (0,),
    "The friction of geoms. It is the sliding friction, unless `axes` chooses others.",
)
body_mass = _field_event(
    "body_mass", "body_mass", "body", "scale", (), "The mass of bodies, but not their inertia."
)
body_inertia = _field_event(
    "body_inertia",
    "body_inertia",
    "body",
    "scale",
    _XYZ,
    "The principal moments of inertia of bodies.",
)
body_com_offset = _field_event(
    "body_com_offset", "body_ipos", "body", "add", _XYZ, "The centre of mass, in the body's frame."
)
joint_armature = _field_event(
    "joint_armature", "dof_armature", "joint", "abs", (), "The rotor inertia of joints."
)
joint_damping = _field_event(
    "joint_damping", "dof_damping", "joint", "abs", (), "The passive damping of joints."
)
joint_friction = _field_event(
    "joint_friction", "dof_frictionloss", "joint", "abs", (), "The dry friction of joints."
)
# The same three, under the names of MuJoCo's fields.
dof_armature, dof_damping, dof_frictionloss = joint_armature, joint_damping, joint_friction


@accepts_mask
@requires_model_fields("gravity")
def gravity(
    env: ManagerBasedRlEnv,
    env_ids: Rows,
    ranges: Ranges,
    distribution: Distribution = "uniform",
    operation: Operation = "add",
) -> None:
    """The acceleration of gravity. It changes along z, unless `ranges` is given by axis."""
    for axis, pair in _by_axis(ranges, (2,)).items():
        sample = _sample(env, pair, distribution, 1)
        env.sim.transaction.write("gravity", env.mask(env_ids), sample, [axis], operation)


@accepts_mask
@requires_model_fields("actuator_kp", "actuator_kd")
def pd_gains(
    env: ManagerBasedRlEnv,
    env_ids: Rows,
    kp_range: Pair,
    kd_range: Pair,
    asset_cfg: SceneEntityCfg = ROBOT,
    distribution: Distribution = "uniform",
    operation: Operation = "scale",
) -> None:
    """Stiffness and damping of the chosen actuators, whether in the engine or in Torch."""
    entity, mask = env.scene.entity(asset_cfg.name), env.mask(env_ids)
    ids = asset_cfg.actuator_ids
    chosen = list(range(entity.num_actuators)[ids] if isinstance(ids, slice) else ids)
    kp, kd = (
        _sample(env, pair, distribution, entity.num_actuators) for pair in (kp_range, kd_range)
    )
    for actuator in entity.actuators:
        if not isinstance(actuator, IdealPdActuator):
            continue
        own = actuator.ctrl_ids
        hit = mask.unsqueeze(1) & constant(tuple(i in chosen for i in own), env.device, torch.bool)
        for gain, default, sample in (
            (actuator.stiffness, actuator.default_stiffness, kp),
            (actuator.damping, actuator.default_damping, kd),
        ):
            torch.where(hit, _combine(default, select(sample, own), operation), gain, out=gain)
        chosen = [i for i in chosen if i not in own]
    if chosen:
        columns = entity.columns(entity.info.actuators, chosen)
        for field, sample in (("actuator_kp", kp), ("actuator_kd", kd)):
            env.sim.transaction.write(field, mask, select(sample, chosen), columns, operation)


@accepts_mask
@requires_model_fields("actuator_forcerange")
def effort_limits(
    env: ManagerBasedRlEnv,
    env_ids: Rows,
    effort_limit_range: Pair,
    asset_cfg: SceneEntityCfg = ROBOT,
    distribution: Distribution = "uniform",
    operation: Operation = "scale",
) -> None:
    """The force limit of the chosen actuators, in both directions. Each must have one."""
    entity = env.scene.entity(asset_cfg.name)
    columns = entity.columns(entity.info.actuators, asset_cfg.actuator_ids)
    every = env.sim.backend.info.actuators
    actuators = every[columns] if isinstance(columns, slice) else [every[i] for i in columns]
    for actuator in actuators:
        if math.isinf(actuator.force_range[1]):
            raise ConfigError(f"Actuator '{actuator.name}' has no effort limit. Give it one.")
    sample = _sample(env, effort_limit_range, distribution, len(actuators)).unsqueeze(-1)
    if operation != "scale":
        sample = sample * constant((-1, 1), env.device)
    env.sim.transaction.write("actuator_forcerange", env.mask(env_ids), sample, columns, operation)


@accepts_mask
def encoder_bias(
    env: ManagerBasedRlEnv, env_ids: Rows, bias_range: Range, asset_cfg: SceneEntityCfg = ROBOT
) -> None:
    """The error of each joint's encoder, which shifts biased observations and position targets."""
    bias = env.scene.entity(asset_cfg.name).data.encoder_bias
    joints = index_of(asset_cfg.joint_ids, env.device)
    sample = env.rng.uniform(*bias_range, bias.shape[1:])
    bias[:, joints] = torch.where(env.mask(env_ids).unsqueeze(1), sample, bias)[:, joints]
