"""Following a velocity: the command, its rewards and its curriculum."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar

import torch
from torch import Tensor

from unilab.config import Cfg, Finite, Positive, Probability, Range
from unilab.envs import ManagerBasedRlEnv
from unilab.envs.rng import Bounds, uniform_within
from unilab.errors import ConfigError
from unilab.managers import CommandTerm, CommandTermCfg
from unilab.mdp.common import ROBOT, XY, Z, gaussian, sum_of_squares, twist_of, weighted_sum
from unilab.mdp.locomotion.odometer import Odometer
from unilab.rows import accepts_mask
from unilab.scene import DebugVisualizer, SceneEntityCfg
from unisim import Rows
from unisim.math import constant, quat_apply, quat_apply_inverse, wrap_to_pi, yaw_quat


@dataclass(kw_only=True)
class VelocityRanges(Cfg):
    """The ranges from which a velocity command is sampled, uniformly."""

    lin_vel_x: Range
    """The range of the forward velocity, in m/s."""
    lin_vel_y: Range
    """The range of the leftward velocity, in m/s."""
    ang_vel_z: Range
    """The range of the yaw rate, in rad/s."""
    heading: Range | None = None
    """The range of the heading in the world frame, in radians. `heading_command` needs it."""


@dataclass(kw_only=True)
class VelocityVizCfg(Cfg):
    """How the arrows of a velocity command are drawn."""

    z_offset: Finite | None = None
    """Their height over the root, in metres. `None` goes by the robot's height."""
    scale: Positive = 0.5
    """The length of an arrow for 1 m/s, in metres. It is half as long for 1 rad/s."""


@dataclass(kw_only=True)
class UniformVelocityCommandCfg(CommandTermCfg):
    """A command of forward velocity, leftward velocity and yaw rate, in the root's frame."""

    Ranges = VelocityRanges
    VizCfg = VelocityVizCfg

    entity_name: str
    """The name of the robot that follows the command."""
    ranges: VelocityRanges
    """The ranges from which the command is sampled."""
    rel_standing_envs: Probability = 0.0
    """The fraction of commands that are zero."""
    heading_command: bool = False
    """Sample a heading, and set the yaw rate so as to turn toward it."""
    rel_heading_envs: Probability = 1.0
    """With `heading_command`, the fraction of moving commands that follow a heading."""
    heading_control_stiffness: Positive = 1.0
    """The commanded yaw rate for each radian of heading error, in 1/s."""
    rel_forward_envs: Probability = 0.0
    """The fraction of moving commands that are straight ahead, as stairs need."""
    rel_world_envs: Probability = 0.0
    """The fraction of commands whose ground velocity keeps its direction in the world."""
    init_velocity_prob: Probability = 0.0
    """The fraction of episodes in which the robot starts at the commanded velocity."""
    viz: VelocityVizCfg = field(default_factory=VelocityVizCfg)
    """How its arrows are drawn."""

    def validate(self) -> None:
        if self.heading_command and self.ranges.heading is None:
            raise ConfigError("heading_command needs ranges.heading.")

    def build(self, env: ManagerBasedRlEnv) -> UniformVelocityCommand:
        return (WorldVelocityCommand if self.rel_world_envs else UniformVelocityCommand)(self, env)


class UniformVelocityCommand(CommandTerm):
    """The velocity command. Its metrics are the episode's mean errors, in m/s and rad/s."""

    cfg: UniformVelocityCommandCfg
    _stored_state: ClassVar = {
        "velocity": "vel_command_b",
        "heading": "heading_target",
        "follows_heading": "is_heading_env",
        "steps": "_steps",
        "odometer": "_odometer_state",
    }

    def __init__(self, cfg: UniformVelocityCommandCfg, env: ManagerBasedRlEnv) -> None:
        super().__init__(cfg, env)
        self._data = env.scene.entity(cfg.entity_name).data
        self.vel_command_b = torch.zeros(self.num_envs, 3, device=self.device)
        """The forward velocity, leftward velocity and yaw rate, `(num_envs, 3)`."""
        self.heading_target = torch.zeros(self.num_envs, device=self.device)
        self.is_heading_env = torch.zeros(self.num_envs, dtype=torch.bool, device=self.device)
        self.metrics["error_vel_xy"] = torch.zeros_like(self.heading_target)
        self.metrics["error_vel_yaw"] = torch.zeros_like(self.heading_target)
        self._steps = torch.zeros_like(self.heading_target)
        terrain = env.scene.terrain
        tiled = terrain is not None and terrain.terrain_origins is not None
        self.odometer = Odometer(self._data, self.num_envs, self.device) if tiled else None

    @property
    def command(self) -> Tensor:
        return self.vel_command_b

    @property
    def _configs_read_on_host(self) -> tuple[Cfg, ...]:
        return (self.cfg.ranges,)

    @property
    def _odometer_state(self) -> Tensor | None:
        return None if self.odometer is None else self.odometer.state

    @accepts_mask
    def reset(self, env_ids: Rows = None) -> dict[str, Tensor]:
        self._steps.masked_fill_(self._env.mask(env_ids), 0)
        if self.odometer is not None:
            self.odometer.reset(self._env.mask(env_ids))
        means = super().reset(env_ids)
        if self.cfg.init_velocity_prob:
            self._start_moving(self._env.mask(env_ids))
        return means

    def hold(self, env_id: int, command: Sequence[float]) -> None:
        """Gives one environment a command in its root's frame, for the next step."""
        self.vel_command_b[env_id] = self.vel_command_b.new_tensor(command)
        self.is_heading_env[env_id] = False
        self.time_left[env_id] = 2 * self._env.step_dt

    def _start_moving(self, mask: Tensor) -> None:
        chosen = mask & (self._env.rng.uniform(0, 1) < self.cfg.init_velocity_prob)
        self._update_command(chosen)
        data, command = self._data, self.vel_command_b
        linear = torch.cat([command[:, :2], data.root_link_lin_vel_b[:, 2:]], dim=1)
        angular = torch.cat([data.root_link_ang_vel_b[:, :2], command[:, 2:]], dim=1)
        robot = self._env.scene.entity(self.cfg.entity_name)
        robot.write_root_link_velocity_b_to_sim(torch.cat([linear, angular], dim=1), chosen)

    def compute(self, dt: float | Tensor, env_ids: None = None) -> None:
        super().compute(dt, env_ids)
        if self.odometer is not None:
            self.odometer.update(self.vel_command_b, self._env.step_dt)

    def _debug_vis_impl(self, visualizer: DebugVisualizer) -> None:
        """Above the robot, the command in blue and the real velocity in green."""
        data, index, viz = self._data, visualizer.env_idx, self.cfg.viz
        real = torch.cat([data.root_link_lin_vel_b[index, :2], data.root_link_ang_vel_b[index, 2:]])
        heading = yaw_quat(data.root_link_quat_w[index])
        height = max(0.2, 0.7 * data.default_root_state[index, 2].item())
        height = height if viz.z_offset is None else viz.z_offset
        scales = viz.scale * real.new_tensor([(1, 1, 0), (0, 0, 0.5)])
        for twist, side, color in (
            (self.vel_command_b[index], 0.015, (0.1, 0.3, 0.9)),
            (real, -0.015, (0.1, 0.7, 0.2)),
        ):
            offset = quat_apply(heading, real.new_tensor([0, side, height + side]))
            start = data.root_link_pos_w[index] + offset
            visualizer.add_arrow(start, start + quat_apply(heading, twist * scales), color, 0.01)

    def _update_metrics(self) -> None:
        command, root = self.vel_command_b, self._data.shared
        linear = sum_of_squares(command - root.root_lin_vel_b, XY).sqrt_()
        turning = weighted_sum(command - root.root_ang_vel_b, Z).abs_()
        one = constant(1.0, self.device)
        share = one / self._steps.add_(one)
        self.metrics["error_vel_xy"].lerp_(linear, share)
        self.metrics["error_vel_yaw"].lerp_(turning, share)

    @accepts_mask
    def _resample_command(self, env_ids: Tensor) -> None:
        cfg, mask, host_input = self.cfg, self._env.mask(env_ids), self._env.fusion.host_input
        command = host_input(self._sample_velocity)
        ahead = None
        if cfg.rel_forward_envs:
            ahead = self._env.rng.uniform(0, 1) < cfg.rel_forward_envs
            straight = command.abs() * constant((1, 0, 0), self.device)
            command = torch.where(ahead.unsqueeze(1), straight, command)
        torch.where(mask.unsqueeze(1), command, self.vel_command_b, out=self.vel_command_b)
        if cfg.heading_command and cfg.ranges.heading is not None:
            steers = command.any(1) & (self._env.rng.uniform(0, 1) < cfg.rel_heading_envs)
            steers = steers if ahead is None else steers & ~ahead
            heading = host_input(lambda: self._env.rng.uniform(*cfg.ranges.heading or ()))
            torch.where(mask, steers, self.is_heading_env, out=self.is_heading_env)
            torch.where(mask, heading, self.heading_target, out=self.heading_target)

    def _sample_velocity(self) -> Tensor:
        ranges = self.cfg.ranges
        bounds = tuple(map(tuple, (ranges.lin_vel_x, ranges.lin_vel_y, ranges.ang_vel_z)))
        return self._env.rng.sample(_velocities, 4, bounds, self.cfg.rel_standing_envs)

    def _yaw_rate_limit(self, end: int) -> Tensor:
        return self._env.fusion.host_input(
            lambda: constant(self.cfg.ranges.ang_vel_z[end], self.device)
        )

    @accepts_mask
    def _update_command(self, env_ids: Tensor | None) -> None:
        if self.cfg.heading_command:
            error = wrap_to_pi(self.heading_target - self._data.heading_w)
            rate = self.cfg.heading_control_stiffness * error
            rate = rate.clamp(self._yaw_rate_limit(0), self._yaw_rate_limit(1))
            turn = self.vel_command_b[:, 2]
            torch.where(self.is_heading_env & self._env.mask(env_ids), rate, turn, out=turn)


class WorldVelocityCommand(UniformVelocityCommand):
    """With `rel_world_envs`. It is a class of its own so that other tasks keep no such state."""

    _stored_state: ClassVar = {"world_velocity": "_velocity_w", "in_world": "_in_world"}

    def __init__(self, cfg: UniformVelocityCommandCfg, env: ManagerBasedRlEnv) -> None:
        super().__init__(cfg, env)
        self._velocity_w = torch.zeros_like(self.vel_command_b)
        self._in_world = torch.zeros_like(self.is_heading_env)

    def hold(self, env_id: int, command: Sequence[float]) -> None:
        super().hold(env_id, command)
        self._in_world[env_id] = False

    @accepts_mask
    def _resample_command(self, env_ids: Tensor) -> None:
        super()._resample_command(env_ids)
        mask = self._env.mask(env_ids)
        in_world = self._env.rng.uniform(0, 1) < self.cfg.rel_world_envs
        torch.where(mask, in_world, self._in_world, out=self._in_world)
        torch.where(mask.unsqueeze(1), self.vel_command_b, self._velocity_w, out=self._velocity_w)

    @accepts_mask
    def _update_command(self, env_ids: Tensor | None) -> None:
        super()._update_command(env_ids)
        if not self.cfg.rel_world_envs:  # It has been turned off since.
            return
        turned = quat_apply_inverse(yaw_quat(self._data.shared.root_quat_w), self._velocity_w)
        chosen, ground = self._in_world & self._env.mask(env_ids), self.vel_command_b[:, :2]
        ground.copy_(torch.where(chosen.unsqueeze(1), turned[:, :2], ground))


def _velocities(generator: torch.Generator, count: int, bounds: Bounds, standing: float) -> Tensor:
    """Uniform within `bounds`, but zero with the probability `standing`."""
    samples = uniform_within(generator, count, (*bounds, (0, 1)))
    return samples[:, :3] * (samples[:, 3:] >= standing)


def track_linear_velocity(
    env: ManagerBasedRlEnv, std: Positive, command_name: str, asset_cfg: SceneEntityCfg = ROBOT
) -> Tensor:
    """One at the commanded ground velocity with no vertical speed, falling off as a Gaussian."""
    velocity = env.scene.entity(asset_cfg.name).data.shared.root_lin_vel_b
    return gaussian(velocity - twist_of(env, command_name, 2) * constant(XY, env.device), std)


def track_yaw_rate(
    env: ManagerBasedRlEnv, std: Positive, command_name: str, asset_cfg: SceneEntityCfg = ROBOT
) -> Tensor:
    """One at the commanded turning rate, and falling off as a Gaussian."""
    rate = env.scene.entity(asset_cfg.name).data.shared.root_ang_vel_b
    return gaussian(rate - twist_of(env, command_name), std, Z)


@dataclass(kw_only=True)
class VelocityStage(Cfg):
    """One stage of the curriculum `commands_vel`."""

    step: int
    """The stage begins once this many control steps have passed."""
    lin_vel_x: Range | None = None
    """The new range of the forward velocity, in m/s. `None` leaves it as it is."""
    lin_vel_y: Range | None = None
    """The new range of the leftward velocity, in m/s. `None` leaves it as it is."""
    ang_vel_z: Range | None = None
    """The new range of the yaw rate, in rad/s. `None` leaves it as it is."""


@accepts_mask
def commands_vel(
    env: ManagerBasedRlEnv, env_ids: Rows, command_name: str, velocity_stages: list[VelocityStage]
) -> dict[str, float]:
    """Gives a velocity command the ranges of each stage that has begun."""
    ranges = vars(env.command_manager.get_term_cfg(command_name))["ranges"]
    axes = ("lin_vel_x", "lin_vel_y", "ang_vel_z")
    for stage in sorted(velocity_stages, key=lambda stage: stage.step):
        for axis in axes:
            if env.common_step_counter >= stage.step and getattr(stage, axis) is not None:
                setattr(ranges, axis, getattr(stage, axis))
    return {f"{axis}_max": getattr(ranges, axis)[1] for axis in axes}
