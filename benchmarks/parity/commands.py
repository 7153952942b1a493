"""As `scenarios.py`, for commands and curricula.

python benchmarks/parity/commands.py mjlab|unilab OUT.npz
"""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

import mujoco
import numpy as np
import torch
from scenarios import ENVS, Framework, Values, pose, rover, store

FRAMES = 40
BODIES = ("hull", "upper", "b3")
NEVER = {"resampling_time_range": (1e6, 1e6)}


def write_clip(path: Path, fps: float) -> None:
    """The rover moves steadily along every coordinate. Velocities are the same at any rate."""
    model = rover().compile()
    data, frames = mujoco.MjData(model), []
    data.qvel = np.random.default_rng(2).uniform(-0.5, 0.5, model.nv)
    for _ in range(FRAMES):
        mujoco.mj_integratePos(model, data.qpos, data.qvel, 0.002)
        mujoco.mj_forward(model, data)
        speeds = np.zeros((model.nbody, 6))
        for body, speed in enumerate(speeds):
            mujoco.mj_objectVelocity(model, data, mujoco.mjtObj.mjOBJ_XBODY, body, speed, 0)
        parts = (data.qpos[7:], data.qvel[6:], data.xpos[1:], data.xquat[1:])
        frames.append([np.array(x) for x in (*parts, speeds[1:, 3:], speeds[1:, :3])])
    keys = ("joint_pos", "joint_vel", "body_pos_w", "body_quat_w")
    keys += ("body_lin_vel_w", "body_ang_vel_w")
    np.savez(path, fps=[fps], **dict(zip(keys, zip(*frames, strict=True), strict=True)))


def commands(f: Framework, clip: Path) -> dict[str, Any]:
    def walking(heading: tuple[float, float] | None = None, **own: Any) -> Any:
        turning = (-1.0, 1.0) if heading else (0.3, 0.3)
        ranges = f.UniformVelocityCommandCfg.Ranges(
            lin_vel_x=(0.7, 0.7), lin_vel_y=(-0.2, -0.2), ang_vel_z=turning, heading=heading
        )
        return f.UniformVelocityCommandCfg(entity_name="robot", ranges=ranges, **NEVER, **own)

    def lifting(cls: Any, **own: Any) -> Any:
        place = {"x": (0.3, 0.3), "y": (0.1, 0.1), "z": (0.2, 0.2)}
        poses = cls.ObjectPoseRangeCfg(yaw=(0.4, 0.4), **place)
        target = cls.TargetPositionRangeCfg(x=(0.5, 0.5), y=(-0.1, -0.1), z=(0.4, 0.4))
        return cls(object_pose_range=poses, target_position_range=target, **NEVER, **own)

    return {
        "plain": walking(),
        "standing": walking(rel_standing_envs=1.0),
        "world": walking(rel_world_envs=1.0),
        "heading": walking((0.9, 0.9), heading_command=True, heading_control_stiffness=0.6),
        "fixed": lifting(f.LiftingCommandCfg, entity_name="cube"),
        "dynamic": lifting(f.LiftingCommandCfg, entity_name="cube", difficulty="dynamic"),
        "several": lifting(f.MultiCubeLiftingCommandCfg, entity_names=("cube",)),
        "motion": f.MotionCommandCfg(
            entity_name="robot",
            motion_file=str(clip),
            body_names=BODIES,
            anchor_body_name="upper",
            sampling_mode="start",
            joint_position_range=(0.1, 0.1),
            pose_range={"x": (0.2, 0.2), "yaw": (0.3, 0.3)},
            velocity_range={"y": (0.4, 0.4)},
            **NEVER,
        ),
    }


def curricula(f: Framework) -> dict[str, Any]:
    reward = [{"step": 5, "weight": -2.0}, {"step": 9, "weight": -3.0}]
    limit = [{"step": 5, "params": {"limit_angle": 0.2}}]
    speeds = [{"step": 5, "lin_vel_x": (1.5, 1.5), "lin_vel_y": None, "ang_vel_z": (0.8, 0.8)}]
    params = {
        "reward_curriculum": {"reward_name": "it", "stages": reward},
        "termination_curriculum": {"termination_name": "it", "stages": limit},
        "commands_vel": {"command_name": "plain", "velocity_stages": speeds},
    }
    return {n: f.CurriculumTermCfg(func=getattr(f, n), params=own) for n, own in params.items()}


def cube() -> mujoco.MjSpec:
    body = '<body name="cube"><freejoint/><geom type="box" size="0.02 0.02 0.02"/></body>'
    return mujoco.MjSpec.from_string(f"<mujoco><worldbody>{body}</worldbody></mujoco>")


def build(f: Framework, clip: Path) -> Any:
    entities = {"robot": f.EntityCfg(spec_fn=rover), "cube": f.EntityCfg(spec_fn=cube)}
    cfg = f.ManagerBasedRlEnvCfg(
        decimation=1,
        episode_length_s=9.0,
        scene=f.SceneCfg(num_envs=ENVS, env_spacing=0.0, entities=entities),
        commands=commands(f, clip),
        rewards={"it": f.RewardTermCfg(func=f.is_alive, weight=1.0)},
        terminations={
            "it": f.TerminationTermCfg(func=f.bad_orientation, params={"limit_angle": 3})
        },
        curriculum=curricula(f),
    )
    (cfg.sim if f.is_ours else cfg.sim.mujoco).timestep = 0.002
    write_clip(clip, 1 / 0.002)
    return f.make(cfg)


def following(f: Framework, env: Any) -> Values:
    manager, robot = env.command_manager, env.scene["robot"].data
    env.reset()
    env.sim.forward()
    yield "LiftingCommand LiftingCommandCfg", env.scene["cube"].data.root_link_pose_w
    start = (robot.root_link_pose_w, robot.root_link_vel_w, robot.joint_pos, robot.joint_vel)
    yield "MotionCommand MotionCommandCfg", torch.cat(start, dim=1)
    pose(f, env, 1.0)
    for _ in range(3):
        manager.compute(env.step_dt)
    for term in map(manager.get_term, manager.active_terms):
        classes = (*type(term).__mro__, type(term.cfg))
        yield " ".join(cls.__name__ for cls in classes), term.command
    motion = manager.get_term("motion")
    for key in ("pos_w", "quat_w", "lin_vel_w", "ang_vel_w", "pos_relative_w", "quat_relative_w"):
        yield "MotionCommand MotionCommandCfg", getattr(motion, f"body_{key}")


def staging(f: Framework, env: Any) -> Values:
    for step in (4, 5, 6, 9, 10):
        env.common_step_counter = step
        env.reset()
        yield "reward_curriculum", env.reward_manager.get_term_cfg("it").weight
        limit = env.termination_manager.get_term_cfg("it").params["limit_angle"]
        yield "termination_curriculum", limit
        yield "commands_vel", env.command_manager.get_command("plain")


if __name__ == "__main__":
    framework, out = Framework(sys.argv[1]), Path(sys.argv[2])
    environment = build(framework, out.with_name("clip.npz"))
    store(out, framework, environment, (following, staging))
