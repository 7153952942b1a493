"""The command that plays a motion clip."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, cast

import torch
from pydantic import Field
from torch import Tensor

from unilab.config import Positive, Probability, Range, Size, TimeRange
from unilab.envs import ManagerBasedRlEnv
from unilab.errors import ConfigError
from unilab.files import anchor
from unilab.managers import CommandTerm, CommandTermCfg
from unilab.mdp.common import AxisRanges, sample_axes, sample_pose
from unilab.motion import MotionLoader, Skeleton
from unilab.motion.grounding import put_on_ground
from unilab.rows import accepts_mask
from unilab.scene import DebugVisualizer
from unisim import Rows, suggest
from unisim.math import (
    quat_apply,
    quat_conjugate,
    quat_error_magnitude,
    quat_mul,
    yaw_quat,
)


@dataclass(kw_only=True)
class MotionCommandCfg(CommandTermCfg):
    """Starts each episode on a frame of a motion clip, and gives the next frame at every step."""

    entity_name: str
    """The name of the robot that follows the motion."""
    motion_file: str | Path
    """An NPZ clip at any frame rate: a path, or `package://my_package/clip.npz`."""
    body_names: Annotated[tuple[str, ...], Field(min_length=1)]
    """The exact names of the bodies to track."""
    anchor_body_name: str
    """The tracked body whose horizontal position and heading the others' targets follow."""
    resampling_time_range: TimeRange = (1e9, 1e9)
    """The range of the time until the robot is put on a new frame, in seconds.

    By default that happens only at a reset or at the end of the clip.
    """
    pose_range: AxisRanges = field(default_factory=dict)
    """The ranges of the offsets added to the root's pose at a start, in metres and radians."""
    velocity_range: AxisRanges = field(default_factory=dict)
    """The ranges of the offsets added to the root's velocity at a start, in m/s and rad/s."""
    joint_position_range: Range = (0.0, 0.0)
    """The range of the offset added to each joint's position at a start, in radians."""
    sampling_mode: Literal["adaptive", "uniform", "start"] = "adaptive"
    """How the starting frame is sampled.

    `adaptive` favours the seconds of the clip in which episodes have failed, `uniform` favours
    none, and `start` always takes the first frame.
    """
    start_ratio: Probability = 0.0
    """The fraction of starts that are on the first frame in any mode, as a deployed one is."""
    adaptive_alpha: Probability = 0.001
    """The weight of each step in the moving average of failures."""
    adaptive_uniform_ratio: Positive = 0.1
    """A number of failures to spread evenly over the clip, so that every part is still sampled."""
    adaptive_kernel_size: Size = 1
    """A failure counts for this many seconds: its own, and those before it."""
    adaptive_lambda: Probability = 0.8
    """The weight of each of those seconds, as a share of the next one's."""
    on_ground: bool = False
    """Raise or lower the whole clip so that its feet meet flat ground, over which many float."""
    require_physical: bool = True
    """Refuse a clip that no robot could follow. Runs of the first release open without this."""

    def validate(self) -> None:
        self.motion_file = anchor(self.motion_file)
        if self.anchor_body_name not in self.body_names:
            hint = suggest(self.anchor_body_name, self.body_names)
            raise ConfigError(f"The anchor '{self.anchor_body_name}' is not in body_names. {hint}")

    def build(self, env: ManagerBasedRlEnv) -> MotionCommand:
        return MotionCommand(self, env)


def _reference(key: str, of_anchor: bool = False) -> Tensor:
    """A property that gives each environment's present frame."""

    def read(command: MotionCommand) -> Tensor:
        frames = getattr(command.motion, key)
        frames = frames[:, command.anchor_index] if of_anchor else frames
        values = frames.index_select(0, command.time_steps)
        if key != "body_pos_w":
            return values
        origins = command._env.scene.env_origins
        return values + (origins if of_anchor else origins.unsqueeze(1))

    return cast(Tensor, property(read))


def _actual(part: str, of_anchor: bool = False) -> Tensor:
    """A property that gives the same of the robot."""

    def read(command: MotionCommand) -> Tensor:
        bodies = command._env.sim.backend.get_view(f"body_{part}")
        ids = command._scene_bodies
        return (
            bodies[:, ids[command.anchor_index]].clone()
            if of_anchor
            else bodies.index_select(1, command._scene_index)
        )

    return cast(Tensor, property(read))


class MotionCommand(CommandTerm):
    """The command is the reference's joint positions, then its joint velocities.

    At the clip's end the robot starts again from a sampled frame, in the same episode. The metrics
    are the errors of the last step.

    Attributes:
        motion: The clip, with the tracked bodies alone.
        time_steps: The frame that each environment should reach in its next step.
    """

    cfg: MotionCommandCfg
    _stored_state: ClassVar = {"frame": "time_steps", "failures": "bin_failed_count"}

    joint_pos, joint_vel = _reference("joint_pos"), _reference("joint_vel")
    body_pos_w, anchor_pos_w = _reference("body_pos_w"), _reference("body_pos_w", True)
    body_quat_w, anchor_quat_w = _reference("body_quat_w"), _reference("body_quat_w", True)
    body_lin_vel_w, body_ang_vel_w = _reference("body_lin_vel_w"), _reference("body_ang_vel_w")
    anchor_lin_vel_w = _reference("body_lin_vel_w", True)
    anchor_ang_vel_w = _reference("body_ang_vel_w", True)
    robot_body_pos_w, robot_anchor_pos_w = _actual("pos"), _actual("pos", True)
    robot_body_quat_w, robot_anchor_quat_w = _actual("quat"), _actual("quat", True)
    robot_body_lin_vel_w, robot_anchor_lin_vel_w = _actual("lin_vel"), _actual("lin_vel", True)
    robot_body_ang_vel_w, robot_anchor_ang_vel_w = _actual("ang_vel"), _actual("ang_vel", True)

    def __init__(self, cfg: MotionCommandCfg, env: ManagerBasedRlEnv) -> None:
        super().__init__(cfg, env)
        self.robot = robot = env.scene.entity(cfg.entity_name)
        bodies, names = robot.find("body", cfg.body_names, preserve_order=True)
        if tuple(names) != cfg.body_names:
            raise ConfigError("body_names must be exact names, not patterns.")
        self.anchor_index = cfg.body_names.index(cfg.anchor_body_name)
        self._scene_bodies = [robot.info.bodies[i] for i in bodies]
        self._scene_index = torch.tensor(self._scene_bodies, device=self.device)

        loader = MotionLoader(Skeleton(env.sim.backend.scene.spec, robot.name))
        clip = loader.load(cfg.motion_file, 1 / env.step_dt, cfg.require_physical)
        if cfg.on_ground:
            clip = put_on_ground(clip, env.sim.backend.scene, robot.name)
        self.clip = clip.mapped(lambda _, x: x.to(self.device))
        """With every body."""
        self.motion = self.clip.mapped(lambda _, x: x[:, bodies].contiguous() if x.ndim == 3 else x)
        self.num_frames = len(self.motion.joint_pos)
        self.time_steps = torch.zeros(self.num_envs, dtype=torch.long, device=self.device)
        bins = math.ceil(self.num_frames * env.step_dt)
        self.bin_failed_count = torch.zeros(bins, device=self.device)
        for name in ("error_anchor_pos", "error_anchor_rot", "error_joint_pos"):
            self.metrics[name] = torch.zeros(self.num_envs, device=self.device)

    @property
    def command(self) -> Tensor:
        return torch.cat([self.joint_pos, self.joint_vel], dim=1)

    @property
    def robot_joint_pos(self) -> Tensor:
        return self.robot.data.joint_pos

    @property
    def robot_joint_vel(self) -> Tensor:
        return self.robot.data.joint_vel

    @property
    def body_pos_relative_w(self) -> Tensor:
        """The targets, moved to the robot's anchor on the ground and turned to its heading."""
        reference = self.anchor_pos_w
        origin = torch.cat([self.robot_anchor_pos_w[:, :2], reference[:, 2:]], dim=1).unsqueeze(1)
        return origin + quat_apply(self._turn(), self.body_pos_w - reference.unsqueeze(1))

    @property
    def body_quat_relative_w(self) -> Tensor:
        return quat_mul(self._turn(), self.body_quat_w)

    def _turn(self) -> Tensor:
        turn = quat_mul(self.robot_anchor_quat_w, quat_conjugate(self.anchor_quat_w))
        return yaw_quat(turn).unsqueeze(1)

    @accepts_mask
    def reset(self, env_ids: Rows = None) -> dict[str, Tensor]:
        env = self._env
        # A failure stays flagged after its reset, and must not count for the new episode too.
        stepped = env.episode_length_buf > 0
        failed = env.mask(env_ids) & env.reset_terminated & env.reset_buf & stepped
        bins = self.time_steps * len(self.bin_failed_count) // self.num_frames
        self.bin_failed_count.index_add_(0, bins, failed * self.cfg.adaptive_alpha)
        return super().reset(env_ids)

    def compute(self, dt: float | Tensor, env_ids: None = None) -> None:
        self.time_left.masked_fill_(self.time_steps >= self.num_frames - 1, 0)
        self.bin_failed_count *= 1 - self.cfg.adaptive_alpha
        super().compute(dt)

    def _debug_vis_impl(self, visualizer: DebugVisualizer) -> None:
        """The frame that the robot should reach in its next step, as a ghost."""
        clip, index = self.clip, visualizer.env_idx
        frame = int(self.time_steps[index])
        root = clip.body_pos_w[frame, 0] + self._env.scene.env_origins[index]
        qpos = torch.cat([root, clip.body_quat_w[frame, 0], clip.joint_pos[frame]])
        visualizer.add_ghost_mesh(qpos, self.robot)

    def _update_metrics(self) -> None:
        metrics = self.metrics
        metrics["error_anchor_pos"].copy_((self.anchor_pos_w - self.robot_anchor_pos_w).norm(dim=1))
        metrics["error_anchor_rot"].copy_(
            quat_error_magnitude(self.anchor_quat_w, self.robot_anchor_quat_w)
        )
        metrics["error_joint_pos"].copy_((self.joint_pos - self.robot_joint_pos).norm(dim=1))

    def _spread_failures(self) -> Tensor:
        size, failures = self.cfg.adaptive_kernel_size, self.bin_failed_count
        if size == 1:
            return failures
        weights = self.cfg.adaptive_lambda ** torch.arange(size, device=self.device)
        padded = torch.cat([failures, failures[-1:].expand(size - 1)])
        return padded.unfold(0, size, 1) @ (weights / weights.sum())

    def _sample_frames(self) -> Tensor:
        rng, cfg, bins = self._env.rng, self.cfg, len(self.bin_failed_count)
        if cfg.sampling_mode == "start":
            return torch.zeros_like(self.time_steps)
        share = rng.uniform(0, 1)
        if cfg.sampling_mode == "adaptive":
            edges = (self._spread_failures() + cfg.adaptive_uniform_ratio / bins).cumsum(0)
            share = (torch.searchsorted(edges, rng.uniform(0, 1) * edges[-1]) + share) / bins
        share = share * (rng.uniform(0, 1) >= cfg.start_ratio)
        return (share * (self.num_frames - 1)).long().clamp(max=self.num_frames - 2)

    @accepts_mask
    def _resample_command(self, env_ids: Tensor) -> None:
        env, cfg, clip, mask = self._env, self.cfg, self.clip, self._env.mask(env_ids)
        frames = torch.where(mask, self._sample_frames(), self.time_steps, out=self.time_steps)
        shift, turn = sample_pose(env, cfg.pose_range)
        kick = sample_axes(env, cfg.velocity_range)
        root = [
            clip.body_pos_w[frames, 0] + env.scene.env_origins + shift,
            quat_mul(turn, clip.body_quat_w[frames, 0]),
            clip.body_lin_vel_w[frames, 0] + kick[:, :3],
            clip.body_ang_vel_w[frames, 0] + kick[:, 3:],
        ]
        self.robot.write_root_state_to_sim(torch.cat(root, dim=1), mask)
        joints = self.joint_pos + env.rng.uniform(
            *cfg.joint_position_range, (self.robot.num_joints,)
        )
        joints = joints.clamp(*self.robot.data.soft_joint_pos_limits.unbind(-1))
        self.robot.write_joint_state_to_sim(joints, self.joint_vel, None, mask)

    @accepts_mask
    def _update_command(self, env_ids: Tensor | None) -> None:
        self.time_steps += 1 if env_ids is None else self._env.mask(env_ids)


def motion_of(env: ManagerBasedRlEnv, command_name: str) -> Any:
    """A command term that must exist, and play a motion."""
    term = env.command_manager.get_term(command_name)
    # By attribute, so that a user's own motion command serves too.
    if not hasattr(term, "time_steps"):
        raise ConfigError(f"It needs '{command_name}' to be a motion command.")
    return term
