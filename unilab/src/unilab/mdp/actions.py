"""Action terms that set the targets of joints, tendons and sites."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor

from unilab.config import Finite
from unilab.envs import ManagerBasedRlEnv
from unilab.errors import ConfigError
from unilab.managers import ActionTerm, ActionTermCfg
from unilab.managers.action import once_per_step
from unilab.rows import accepts_mask, assign, index_of, select
from unilab.scene import Entity
from unilab.scene.patterns import match_names, match_values
from unisim import Rows


@dataclass(kw_only=True)
class JointActionCfg(ActionTermCfg):
    """The base of actions on joints, and on tendons or sites in their place.

    The target is `action * scale + offset`, and is then clipped.
    """

    control: ClassVar[str]
    kind: ClassVar[str] = "joint"

    actuator_names: tuple[str, ...]
    """Regular expressions for the names of the actuated joints to control."""
    scale: Finite | dict[str, Finite] = 1.0
    """The factor of the raw action: one number, or numbers by joint name pattern."""
    offset: Finite | dict[str, Finite] = 0.0
    """The target at an action of zero: one number, or numbers by joint name pattern."""
    preserve_order: bool = False
    """Put the action in the order of the patterns, and not in the entity's order of joints."""


@dataclass(kw_only=True)
class JointPositionActionCfg(JointActionCfg):
    """An action that sets joint position targets."""

    control = "position"

    use_default_offset: bool = True
    """Use the default joint positions as the offset, in place of `offset`."""

    def build(self, env: ManagerBasedRlEnv) -> JointPositionAction:
        return JointPositionAction(self, env)


@dataclass(kw_only=True)
class JointVelocityActionCfg(JointActionCfg):
    """An action that sets joint velocity targets."""

    control = "velocity"

    use_default_offset: bool = True
    """Use the default joint velocities as the offset, in place of `offset`."""

    def build(self, env: ManagerBasedRlEnv) -> JointVelocityAction:
        return JointVelocityAction(self, env)


@dataclass(kw_only=True)
class JointEffortActionCfg(JointActionCfg):
    """An action that sets joint torques or forces."""

    control = "effort"

    def build(self, env: ManagerBasedRlEnv) -> JointEffortAction:
        return JointEffortAction(self, env)


@dataclass(kw_only=True)
class RelativeJointPositionActionCfg(JointActionCfg):
    """An action that sets each target to the joint's present position plus `action * scale`.

    `clip` bounds that step. The position is read again before each physics step.
    """

    control = "position"

    def validate(self) -> None:
        if self.offset != 0:
            raise ConfigError("The joint's position is this action's offset. Leave 'offset' out.")

    def build(self, env: ManagerBasedRlEnv) -> RelativeJointPositionAction:
        return RelativeJointPositionAction(self, env)


@dataclass(kw_only=True)
class TendonLengthActionCfg(JointActionCfg):
    """An action that sets the lengths that tendons are pulled to, in metres."""

    kind, control = "tendon", "position"

    def build(self, env: ManagerBasedRlEnv) -> TendonLengthAction:
        return TendonLengthAction(self, env)


@dataclass(kw_only=True)
class TendonVelocityActionCfg(JointActionCfg):
    """An action that sets the velocity targets of tendons."""

    kind, control = "tendon", "velocity"

    def build(self, env: ManagerBasedRlEnv) -> TendonVelocityAction:
        return TendonVelocityAction(self, env)


@dataclass(kw_only=True)
class TendonEffortActionCfg(JointActionCfg):
    """An action that sets the forces on tendons, or the excitation of their muscles."""

    kind, control = "tendon", "effort"

    def build(self, env: ManagerBasedRlEnv) -> TendonEffortAction:
        return TendonEffortAction(self, env)


@dataclass(kw_only=True)
class SiteEffortActionCfg(JointActionCfg):
    """An action that sets the efforts of the actuators on sites, such as thrusters."""

    kind, control = "site", "effort"

    def build(self, env: ManagerBasedRlEnv) -> SiteEffortAction:
        return SiteEffortAction(self, env)


def driven_parts(
    entity: Entity, kind: str, control: str, patterns: tuple[str, ...], preserve_order: bool = False
) -> tuple[list[int], list[str]]:
    """The ids and names of the joints, tendons or sites that match, and follow `control`."""
    own = (a for a in entity.drive.actuators if a.cfg.transmission_type == kind)
    drivers = {part: actuator for actuator in own for part in actuator.target_ids}
    actuated = sorted(drivers)
    names = [getattr(entity, f"{kind}_names")[part] for part in actuated]
    what = f"actuated {kind} of entity '{entity.name}'"
    chosen = match_names(patterns, names, what, preserve_order)
    for i in chosen:
        driver = drivers[actuated[i]]
        if control not in (driver.control, *driver.also_follows):
            raise ConfigError(
                f"It sets {control} targets, but the actuator of '{names[i]}' follows"
                f" {driver.control} targets. Change the action or the actuator."
            )
    return [actuated[i] for i in chosen], [names[i] for i in chosen]


class TargetAction(ActionTerm):
    """`scale` is `(parts,)`, `offset` is `(num_envs, parts)`, and `bounds` is `(parts, 2)`."""

    cfg: JointActionCfg
    _stored_state: ClassVar = {
        "scale": "scale",
        "offset": "offset",
        "bounds": "bounds",
        "raw": "_raw",
        "processed": "_processed",
    }

    def __init__(self, cfg: JointActionCfg, env: ManagerBasedRlEnv) -> None:
        super().__init__(cfg, env)
        entity = self._entity
        self.target_ids, self.target_names = driven_parts(
            entity, cfg.kind, cfg.control, cfg.actuator_names, cfg.preserve_order
        )
        count = len(getattr(entity, f"{cfg.kind}_names"))
        self._joints = index_of(self.target_ids, self.device, count)
        self.scale = self._per_joint(cfg.scale, 1.0)
        self.offset = self._per_joint(cfg.offset, 0.0).repeat(self.num_envs, 1)
        if getattr(cfg, "use_default_offset", False):
            data = entity.data
            default = (
                data.default_joint_pos if cfg.control == "position" else data.default_joint_vel
            )
            self.offset = default[:, self._joints].clone()
        self.bounds = None if cfg.clip is None else self._per_joint(cfg.clip, (-math.inf, math.inf))
        self._raw = torch.zeros(self.num_envs, self.action_dim, device=self.device)
        self._processed = torch.zeros_like(self.offset)

    @property
    def action_dim(self) -> int:
        return len(self.target_ids)

    @property
    def raw_action(self) -> Tensor:
        return self._raw

    def process_actions(self, actions: Tensor) -> None:
        self._raw.copy_(actions)
        # Not addcmul, which rounds otherwise once compiled, and contacts amplify the last digit.
        torch.add(self._offset(), self._scaled(actions), out=self._processed)
        if self.bounds is not None:
            self._processed.clamp_(*self.bounds.unbind(-1))

    @once_per_step
    def apply_actions(self) -> None:
        data, target, cfg = self._entity.data, self._processed, self.cfg
        if (cfg.kind, cfg.control) == ("joint", "position"):
            target = target - select(data.encoder_bias, self._joints)
        assign(data.target(cfg.control, cfg.kind), self._joints, target)

    @accepts_mask
    def reset(self, env_ids: Rows = None) -> None:
        self._raw.masked_fill_(self._env.mask(env_ids).unsqueeze(1), 0)

    def _scaled(self, actions: Tensor) -> Tensor:
        return actions * self.scale

    def _offset(self) -> Tensor:
        return self.offset

    def _per_joint(self, given: Any, otherwise: Any) -> Tensor:
        names = self.target_names
        if not isinstance(given, Mapping):
            given = {".*": given}
        found = match_values(given, names, f"{self.cfg.kind} of this action")
        values = [found.get(name, otherwise) for name in names]
        return torch.tensor(values, dtype=torch.float32, device=self.device)


class JointAction(TargetAction):
    """The base of the terms that set one target for each of some joints."""


class JointPositionAction(JointAction):
    """What a `JointPositionActionCfg` makes."""


class JointVelocityAction(JointAction):
    """What a `JointVelocityActionCfg` makes."""


class JointEffortAction(JointAction):
    """What a `JointEffortActionCfg` makes."""


class TendonLengthAction(TargetAction):
    """What a `TendonLengthActionCfg` makes."""


class TendonVelocityAction(TargetAction):
    """What a `TendonVelocityActionCfg` makes."""


class TendonEffortAction(TargetAction):
    """What a `TendonEffortActionCfg` makes."""


class SiteEffortAction(TargetAction):
    """What a `SiteEffortActionCfg` makes."""


class RelativeJointPositionAction(JointAction):
    """What a `RelativeJointPositionActionCfg` makes."""

    def apply_actions(self) -> None:
        # An encoder's error is in the reading and in the servo's own loop, and so it cancels.
        data = self._entity.data
        target = select(data.shared.joint_pos, self._joints) + self._processed
        assign(data.joint_pos_target, self._joints, target)
