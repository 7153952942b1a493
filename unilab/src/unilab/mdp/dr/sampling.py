"""What the events of domain randomization share."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Literal

from torch import Tensor

from unilab.config import Finite
from unilab.envs import ManagerBasedRlEnv
from unilab.errors import ConfigError
from unilab.managers import requires_model_fields
from unilab.mdp.common import ROBOT
from unilab.rows import accepts_mask, select
from unilab.scene import Entity, SceneEntityCfg
from unisim import Rows
from unisim.math import quat_from_euler_xyz, quat_mul

Pair = tuple[Finite, Finite]
Ranges = Pair | dict[int, Pair]
Distribution = Literal["uniform", "log_uniform", "gaussian"]
Operation = Literal["abs", "add", "scale"]
Columns = slice | list[int]
Check = Callable[[ManagerBasedRlEnv, list[int]], None]
"""Raises for those of the scene's elements on which a field would have no effect."""

XYZ = (0, 1, 2)
_SPANS = {"body": "bodies", "dof": "joint_qvel", "coordinate": "joint_qpos"}


def sample_range(
    env: ManagerBasedRlEnv, pair: Pair, distribution: Distribution, count: int
) -> Tensor:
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


def combine(default: Tensor | float, sample: Tensor, operation: Operation) -> Tensor:
    return (
        sample
        if operation == "abs"
        else sample + default
        if operation == "add"
        else sample * default
    )


def listed(columns: Columns) -> list[int]:
    return list(range(columns.start, columns.stop)) if isinstance(columns, slice) else columns


def chosen_columns(entity: Entity, asset_cfg: SceneEntityCfg, kind: str) -> Columns:
    """Where the selected parts lie in a field. A `dof` and a `coordinate` are chosen as joints."""
    part = "joint" if kind in ("dof", "coordinate") else kind
    span = getattr(entity.info, _SPANS.get(kind, f"{kind}s"))
    if span.start == span.stop:
        raise ConfigError(f"Entity '{entity.name}' has no {part} to randomize.")
    return entity.columns(span, getattr(asset_cfg, f"{part}_ids"))


def movable_columns(env: ManagerBasedRlEnv, asset_cfg: SceneEntityCfg, kind: str) -> Columns:
    """Those, but for a root whose pose is state and not a part of the model."""
    entity = env.scene.entity(asset_cfg.name)
    columns, root = chosen_columns(entity, asset_cfg, kind), entity.info.bodies[0]
    if kind != "body" or entity.info.mobility == "fixed" or root not in listed(columns):
        return columns
    if asset_cfg.body_ids != slice(None) or entity.num_bodies == 1:
        raise ConfigError(
            f"The root of '{entity.name}' is placed by resets. Leave it out of body_names, and use"
            " reset_root_state_uniform."
        )
    return slice(root + 1, entity.info.bodies.stop)


def _named(event: Callable[..., None], name: str, doc: str) -> Callable[..., None]:
    """The event, as found in `dr`. A task is sent to another process by such names."""
    event.__name__ = event.__qualname__ = name
    event.__module__, event.__doc__ = "unilab.mdp.dr", doc
    return event


def field_event(
    name: str,
    field: str,
    kind: str,
    usual: Operation,
    usual_axes: tuple[int, ...],
    doc: str,
    check: Check | None = None,
) -> Callable[..., None]:
    """Makes the event that randomizes one model field of some parts of one `kind`."""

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
        if field == "body_local_pos":
            columns = movable_columns(env, asset_cfg, kind)
        else:
            columns = chosen_columns(env.scene.entity(asset_cfg.name), asset_cfg, kind)
        if check is not None:
            check(env, listed(columns))
        default = select(env.sim.backend.get_default(field), columns)
        count = 1 if shared_random else default.shape[1]
        if usual_axes:
            values = select(env.sim.transaction.read(field), columns).clone()
            for axis, pair in by_axis(ranges, axes or usual_axes, default.shape[2]).items():
                sample = sample_range(env, pair, distribution, count)
                values[..., axis] = combine(default[..., axis], sample, operation)
            if field == "geom_size":  # A sphere has one size, and a capsule two.
                values *= default != 0
        elif isinstance(ranges, dict) or axes is not None:
            raise ConfigError(f"'{field}' has no axes. Give one pair as its range.")
        else:
            values = combine(default, sample_range(env, ranges, distribution, count), operation)
        env.sim.transaction.write(field, env.mask(env_ids), values, columns)

    return _named(event, name, doc)


def turn_event(name: str, field: str, kind: str, doc: str) -> Callable[..., None]:
    """Makes the event that turns some parts from their default orientation."""

    @accepts_mask
    @requires_model_fields(field)
    def event(
        env: ManagerBasedRlEnv,
        env_ids: Rows,
        roll_range: Pair = (0.0, 0.0),
        pitch_range: Pair = (0.0, 0.0),
        yaw_range: Pair = (0.0, 0.0),
        distribution: Distribution = "uniform",
        asset_cfg: SceneEntityCfg = ROBOT,
    ) -> None:
        columns = movable_columns(env, asset_cfg, kind)
        default = select(env.sim.backend.get_default(field), columns)
        pairs = (roll_range, pitch_range, yaw_range)
        angles = (sample_range(env, pair, distribution, default.shape[1]) for pair in pairs)
        turned = quat_mul(quat_from_euler_xyz(*angles), default)
        env.sim.transaction.write(field, env.mask(env_ids), turned, columns)

    return _named(event, name, doc)


def by_axis(ranges: Ranges, axes: list[int] | tuple[int, ...], count: int = 3) -> dict[int, Pair]:
    pairs = ranges if isinstance(ranges, dict) else dict.fromkeys(axes, ranges)
    if not pairs.keys() <= set(range(count)):
        known = ", ".join(map(str, range(count - 1)))
        raise ConfigError(f"Axes are {known} and {count - 1}, not {list(pairs)}.")
    return pairs
