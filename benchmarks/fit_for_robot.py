"""Checks that an exported policy is fit for a robot. It imports nothing of UniLab.

    python benchmarks/fit_for_robot.py EXPORT_FOLDER

Each episode is another robot in plain MuJoCo, with a finer time step than training's and the whole
body colliding. docs/tasks.md states the conditions.
"""

from __future__ import annotations

import argparse
import copy
import math
import sys
from dataclasses import dataclass
from pathlib import Path

import mujoco
import numpy as np
from exported_policy import Policy, Robot

EPISODES, SECONDS, SETTLING, SHOVE_TIME, TIMESTEP = 60, 10.0, 2.0, 6.0, 0.0025
MAX_DELAY, ENCODER_OFFSET = 0.02, 0.015
NOISE = {
    "base_ang_vel": 0.1,
    "projected_gravity": 0.03,
    "joint_pos_rel": 0.005,
    "joint_vel_rel": 0.5,
}
"""Standard deviations."""


@dataclass(frozen=True)
class Demands:
    command: tuple[float, float, float]
    load: float
    """The largest, as a share of the robot's mass."""
    shove: float


QUADRUPED, BIPED = Demands((1, 0.5, 1), 0.2, 0.6), Demands((0.8, 0.3, 0.8), 0.1, 0.4)


@dataclass
class Episode:
    """The arrays have a row for each control step."""

    command: np.ndarray
    velocity: np.ndarray
    feet_down: np.ndarray
    foot_height: np.ndarray
    targets: np.ndarray
    fell: bool
    scraped: bool
    """Something other than a foot touched the floor."""


def whole_body_model(folder: Path) -> mujoco.MjModel:
    spec = mujoco.MjSpec.from_file(str(folder / "model.xml"))
    for geom in list(spec.geoms):
        if "collision" in geom.name:
            geom.contype = geom.conaffinity = 1
        elif not (geom.contype or geom.conaffinity):
            spec.delete(geom)  # What is only drawn still costs time in every step.
    spec.option.timestep = TIMESTEP
    return spec.compile()


def find_feet(robot: Robot, floor: int) -> list[np.ndarray]:
    """The geoms of each foot: the lowest ones of each of the lowest bodies, as it stands."""
    model = robot.model
    geoms = np.flatnonzero(model.body_rootid[model.geom_bodyid] == robot.root.id)
    gaps = np.array([mujoco.mj_geomDistance(model, robot.data, floor, g, 9, None) for g in geoms])
    bodies, feet = model.geom_bodyid[geoms], []
    for body in np.unique(bodies[gaps < gaps.min() + 0.02]):
        feet.append(geoms[(bodies == body) & (gaps < gaps[bodies == body].min() + 0.002)])
    return feet


def another_robot(nominal: mujoco.MjModel, load: float, rng: np.random.Generator) -> mujoco.MjModel:
    model = copy.copy(nominal)
    stiffness, damping = rng.uniform(0.85, 1.15, (2, model.nu))
    model.actuator_gainprm[:, 0] *= stiffness
    model.actuator_biasprm[:, 1] *= stiffness
    model.actuator_biasprm[:, 2] *= damping
    carrier = model.body_mass.argmax()
    model.body_mass[carrier] += rng.uniform(-0.05, load) * model.body_mass.sum()
    model.body_ipos[carrier] += rng.uniform(-0.02, 0.02, 3)
    model.body_sameframe[carrier] = 0
    model.dof_frictionloss[6:] = rng.uniform(0, 0.2, model.nv - 6)
    model.geom_friction[:, 0] = rng.uniform(0.4, 1.2)
    mujoco.mj_setConst(model, mujoco.MjData(model))
    return model


def run_episode(
    nominal: Robot, policy: Policy, command: np.ndarray, demands: Demands, rng: np.random.Generator
) -> Episode:
    robot = Robot(another_robot(nominal.model, demands.load, rng), policy)
    model, data, floor = robot.model, robot.data, floor_of(nominal.model)
    feet = find_feet(nominal, floor)
    substeps = round(policy.step_dt / TIMESTEP)
    delay = rng.integers(round(MAX_DELAY / TIMESTEP), endpoint=True)
    offsets = rng.uniform(-ENCODER_OFFSET, ENCODER_OFFSET, len(robot.qpos))
    driven = [policy.manifest["joints"].index(name) for name in policy.action["joints"]]
    heading, start_height = rng.uniform(0, math.tau), robot.root.xpos[2]
    on_the_way = [data.ctrl[robot.ctrl]] * delay
    touched, rows, fell = np.zeros(model.ngeom, bool), [], False
    policy.reset()
    for step in range(round(SECONDS / policy.step_dt)):
        if step == round(SHOVE_TIME / policy.step_dt):
            data.qvel[:2] += demands.shove * np.array([math.cos(heading), math.sin(heading)])
        sensed = {name: rng.normal(value, NOISE[name]) for name, value in robot.sense().items()}
        sensed["joint_pos_rel"] += offsets
        targets = policy(sensed, command)
        # A motor's own loop closes on its encoder, so it settles off the target by the offset.
        on_the_way += [targets - offsets[driven]] * substeps
        for _ in range(substeps):
            data.ctrl[robot.ctrl] = on_the_way.pop(0)
            mujoco.mj_step(model, data)
        mujoco.mj_kinematics(model, data)
        pairs, on_floor = data.contact.geom, np.zeros_like(touched)
        on_floor[pairs[(pairs == floor).any(1)]] = True
        touched |= on_floor
        down = [on_floor[foot].any() for foot in feet]
        heights = [data.geom_xpos[foot, 2].min() for foot in feet]
        rows.append((robot.velocity(), down, heights, targets))
        if fell := robot.root.xmat[8] < 0.5 or robot.root.xpos[2] < start_height / 2:
            break
    touched[[floor, *np.concatenate(feet)]] = False
    return Episode(command, *map(np.array, zip(*rows, strict=True)), bool(fell), touched.any())


def floor_of(model: mujoco.MjModel) -> int:
    planes = np.flatnonzero(model.geom_type == mujoco.mjtGeom.mjGEOM_PLANE.value)
    if len(planes) != 1:
        raise SystemExit("This measure needs a policy that was exported on flat ground.")
    return int(planes[0])


def run_episodes(folder: Path, policy: Policy, seed: int) -> list[Episode]:
    nominal, rng = Robot(whole_body_model(folder), policy), np.random.default_rng(seed)
    demands = BIPED if len(find_feet(nominal, floor_of(nominal.model))) == 2 else QUADRUPED
    commands = rng.uniform(-1, 1, (EPISODES, 3)) * demands.command
    commands[::6] = 0
    return [run_episode(nominal, policy, command, demands, rng) for command in commands]


def judge(episodes: list[Episode], step_dt: float) -> bool:
    """Prints each criterion, and figures that would show shuffling, hopping or trembling."""
    settled, shoved = round(SETTLING / step_dt), round(SHOVE_TIME / step_dt)
    falls = sum(episode.fell for episode in episodes)
    errors = np.concatenate([e.velocity[settled:] - e.command for e in episodes])
    if not len(errors):
        print(f"It falls within {SETTLING:g} s in every episode. It is not fit for a robot.")
        return False
    linear, turning = np.linalg.norm(errors[:, :2], axis=1).mean(), np.abs(errors[:, 2]).mean()
    resting = [e.feet_down[:shoved].all(1) for e in episodes if not e.command.any()]
    planted = np.concatenate(resting).mean()
    clean = np.mean([not episode.scraped for episode in episodes])
    criteria = {
        f"Falls: {falls} of {len(episodes)}, where 1 is allowed": falls <= 1,
        f"Speed error: {linear:.3f} m/s, where under 0.2 is needed": linear < 0.2,
        f"Turning error: {turning:.3f} rad/s, where under 0.25 is needed": turning < 0.25,
        f"All feet down at rest: {planted:.1%} of the time, where 95% is needed": planted >= 0.95,
        f"Only feet on the floor: {clean:.1%} of episodes, where 95% is needed": clean >= 0.95,
    }
    for text, holds in criteria.items():
        print("ok    " if holds else "FAILS ", text)
    if walking := [e for e in episodes if e.command.any() and not e.fell]:
        lifts = [np.ptp(np.percentile(e.foot_height, [10, 90], axis=0), axis=0) for e in walking]
        airborne = np.mean([~e.feet_down.any(1) for e in walking])
        tremor = np.mean([np.abs(np.diff(e.targets, 2, axis=0)) for e in walking])
        print(
            f"Walking, the lowest step is {np.min(lifts) * 100:.1f} cm and the mean"
            f" {np.mean(lifts) * 100:.1f} cm. No foot is down for {airborne:.1%} of the time."
            f" The targets' mean second difference is {tremor:.3f} rad."
        )
    fit = all(criteria.values())
    print("It is fit for a robot." if fit else "It is not fit for a robot.")
    return fit


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=0, help="of the robots, commands and noise")
    args = parser.parse_args()
    exported = Policy(args.folder)
    sys.exit(not judge(run_episodes(args.folder, exported, args.seed), exported.step_dt))
