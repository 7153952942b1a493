"""An action in the space of a frame's pose, which differential inverse kinematics follows."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar, Literal

import torch
from torch import Tensor

from unilab.compat.rotations import quat_box_minus, quat_box_plus
from unilab.config import Finite, NonNegative, Positive
from unilab.envs import ManagerBasedRlEnv
from unilab.errors import ConfigError
from unilab.managers import ActionTerm, ActionTermCfg
from unilab.mdp.actions import driven_parts
from unilab.rows import accepts_mask, index_of
from unilab.scene.patterns import match_values
from unisim import ObjectRef, Rows


@dataclass(kw_only=True)
class DifferentialIKActionCfg(ActionTermCfg):
    """An action that moves a frame, by damped least squares before each physics step.

    It has three numbers for the position, in the world frame. Unless `orientation_weight` is zero,
    a rotation vector follows in relative mode, and a `wxyz` quaternion otherwise.
    """

    actuator_names: tuple[str, ...]
    """Regular expressions for the names of the joints to move. They have position servos."""
    frame_name: str
    """The exact name of the frame to move."""
    frame_type: Literal["body", "site", "geom"] = "body"
    """The kind of that frame."""
    use_relative_mode: bool = True
    """The action is a step from the frame's present pose. If false, it is the pose itself."""
    delta_pos_scale: Positive = 1.0
    """The length of a step for an action of 1, in metres."""
    delta_ori_scale: Positive = 1.0
    """The angle of a step for an action of 1, in radians."""
    damping: Positive = 0.05
    """It keeps the joints calm where the arm is stretched out, and makes the frame lag."""
    max_dq: Positive = 0.5
    """The farthest that a joint's target may be from the joint, in radians or metres."""
    position_weight: NonNegative = 1.0
    """The weight of the error in position."""
    orientation_weight: NonNegative = 1.0
    """The weight of the error in orientation. Zero leaves the orientation free."""
    joint_limit_weight: NonNegative = 0.0
    """The weight of how far joints are beyond their soft limits."""
    posture_weight: NonNegative = 0.0
    """The weight of the joints' distance from `posture_target`."""
    posture_target: dict[str, Finite] | None = None
    """Joint positions by name pattern. Other joints have their default."""

    def validate(self) -> None:
        if self.clip is not None:
            raise ConfigError("This action has no clip. Use max_dq, or algo.clip_actions.")
        if not (self.position_weight or self.orientation_weight):
            raise ConfigError("It follows nothing. Raise position_weight or orientation_weight.")

    def build(self, env: ManagerBasedRlEnv) -> DifferentialIKAction:
        return DifferentialIKAction(self, env)


class DifferentialIKAction(ActionTerm):
    """What a `DifferentialIKActionCfg` makes."""

    cfg: DifferentialIKActionCfg
    _stored_state: ClassVar = {"raw": "_raw", "position": "_position", "quat": "_quat"}

    def __init__(self, cfg: DifferentialIKActionCfg, env: ManagerBasedRlEnv) -> None:
        super().__init__(cfg, env)
        entity, backend = self._entity, env.sim.backend
        self.target_ids, self.target_names = driven_parts(
            entity, "joint", "position", cfg.actuator_names
        )
        self._joints = index_of(self.target_ids, self.device)
        frame = ObjectRef(cfg.frame_type, f"{entity.name}/{cfg.frame_name}")
        self._jacobian = backend.get_jacobian(frame)[:, :, entity.info.joint_qvel]
        index = backend.info.index(frame.type, frame.name)
        self._frame_pos = backend.get_view(f"{frame.type}_pos")[:, index]
        self._frame_quat = backend.get_view(f"{frame.type}_quat")[:, index]
        self.posture = entity.data.default_joint_pos[:, self._joints].clone()
        """The joint positions that `posture_weight` draws toward."""
        named = match_values(cfg.posture_target or {}, self.target_names, "joint of this action")
        for name, value in named.items():
            self.posture[:, self.target_names.index(name)] = value
        width = 3 if not cfg.orientation_weight else 6 if cfg.use_relative_mode else 7
        self._raw = torch.zeros(self.num_envs, width, device=self.device)
        self._position, self._quat = self._frame_pos.clone(), self._frame_quat.clone()

    @property
    def action_dim(self) -> int:
        return self._raw.shape[1]

    @property
    def raw_action(self) -> Tensor:
        return self._raw

    def process_actions(self, actions: Tensor) -> None:
        cfg, position, turn = self.cfg, actions[:, :3], actions[:, 3:]
        self._raw.copy_(actions)
        if cfg.use_relative_mode:
            position = self._frame_pos + position * cfg.delta_pos_scale
        self._position.copy_(position)
        if cfg.orientation_weight and cfg.use_relative_mode:
            self._quat.copy_(quat_box_plus(self._frame_quat, turn * cfg.delta_ori_scale))
        elif cfg.orientation_weight:
            # A quaternion of zeros, as an untrained policy gives, asks for no turn.
            length = turn.norm(dim=1, keepdim=True)
            torch.where(length > 1e-6, turn / length, self._frame_quat, out=self._quat)

    def compute_dq(self) -> Tensor:
        """The step of each joint toward the target pose, `(num_envs, joints)`."""
        cfg, data = self.cfg, self._entity.data
        position, jacobian = (
            data.shared.joint_pos[:, self._joints],
            self._jacobian[..., self._joints],
        )
        rows = jacobian[:, :3] * cfg.position_weight
        errors = (self._position - self._frame_pos) * cfg.position_weight
        if cfg.orientation_weight:
            rows = torch.cat([rows, jacobian[:, 3:] * cfg.orientation_weight], dim=1)
            turn = quat_box_minus(self._quat, self._frame_quat)
            errors = torch.cat([errors, turn * cfg.orientation_weight], dim=1)
        matrix, pull = rows.mT @ rows, (rows * errors.unsqueeze(-1)).sum(1)
        diagonal = matrix.diagonal(dim1=1, dim2=2)
        diagonal += cfg.damping**2 + cfg.posture_weight**2
        if cfg.posture_weight:
            pull += cfg.posture_weight**2 * (self.posture - position)
        if cfg.joint_limit_weight:
            low, high = data.soft_joint_pos_limits[:, self._joints].unbind(-1)
            back = position.clamp(low, high) - position
            diagonal += cfg.joint_limit_weight**2 * (back != 0)
            pull += cfg.joint_limit_weight**2 * back
        step: Tensor = torch.linalg.solve_ex(matrix, pull).result
        return step.clamp(-cfg.max_dq, cfg.max_dq)

    def apply_actions(self) -> None:
        data = self._entity.data
        target = data.shared.joint_pos[:, self._joints] + self.compute_dq()
        data.joint_pos_target[:, self._joints] = target

    @accepts_mask
    def reset(self, env_ids: Rows = None) -> None:
        self._raw.masked_fill_(self._env.mask(env_ids).unsqueeze(1), 0)
