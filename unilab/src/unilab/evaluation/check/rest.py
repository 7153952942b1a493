"""What a robot does when it is left alone."""

from __future__ import annotations

import math

import torch
from torch import Tensor

from unilab.envs import ManagerBasedRlEnv
from unilab.evaluation.check.warning import CheckWarning
from unilab.scene import Entity

_SECONDS = 2.0
_TILT = 0.5
"""Radians from the start's orientation."""
_SINKING = 0.25
"""A share of the root's height at the start."""
_SAG = 0.25
"""Radians between a servo's target and its joint."""
_ARM = " Its root floats. If it is an arm, bolt it down with the entity's key fixed_base: true."


def fault_at_rest(env: ManagerBasedRlEnv) -> CheckWarning | None:
    """Steps a newly reset `env` with zero actions, and warns of what a quarter of the robots do."""
    robot, terminations = env.scene.primary_entity, env.termination_manager
    zero = torch.zeros_like(env.action_manager.action)
    up, height = robot.data.projected_gravity_b, _height(env, robot)
    tilt, lowest = torch.zeros_like(height), height
    running = torch.ones_like(height, dtype=torch.bool)
    ended_by = dict.fromkeys(terminations.active_terms, 0)
    failed, sag = ~running, _sag(env, robot) * 0
    for step in range(math.ceil(_SECONDS / env.step_dt)):
        state = env.step(zero)
        if step:  # An end on the first step has a warning of its own.
            failed |= state.terminated & running
            for name in ended_by:
                ended_by[name] += int(
                    (terminations.get_term(name) & state.terminated)[running].sum()
                )
        running &= ~(state.terminated | state.time_outs)
        turned = (robot.data.projected_gravity_b * up).sum(1).clamp(-1, 1).acos()
        tilt = torch.where(running, tilt.maximum(turned), tilt)
        lowest = torch.where(running, lowest.minimum(_height(env, robot)), lowest)
        sag = torch.where(running.unsqueeze(1), _sag(env, robot), sag)

    def common(mask: Tensor) -> bool:
        return bool(mask.sum() * 4 >= env.num_envs)

    def share(mask: Tensor) -> str:
        return f"With zero actions, in {int(mask.sum())} of {env.num_envs} environments"

    if robot.is_fixed_base:
        if not common(sagging := (sag > _SAG).any(1)):
            return None
        worst, actuator = sag.median(0)[0].max(0)
        return CheckWarning(
            "sinks_at_rest",
            f"'{robot.name}' sinks at rest. {share(sagging)}, a servo gives way: that of"
            f" '{robot.actuator_names[int(actuator)]}' by {worst:.2f} rad. Check its stiffness and"
            " effort_limit.",
        )
    if common(tipped := tilt > _TILT):
        return CheckWarning(
            "falls_at_rest",
            f"'{robot.name}' falls at rest. {share(tipped)}, it tips over within {_SECONDS:g} s."
            " That is expected only if it must balance. Check the default pose and the stiffness."
            f"{_ARM}",
        )
    if common(sunk := height - lowest > (_SINKING * height).clamp(min=0.02)):
        return CheckWarning(
            "sinks_at_rest",
            f"'{robot.name}' sinks at rest. {share(sunk)}, its root drops from"
            f" {height[sunk].median():.2f} m to {lowest[sunk].median():.2f} m. Check the stiffness"
            " and effort_limit, that its feet collide, and that init_state.pos is not too high."
            f"{_ARM}",
        )
    if common(failed) and any(ended_by.values()):
        return CheckWarning(
            "falls_at_rest",
            f"'{robot.name}' falls at rest. {share(failed)}, the termination"
            f" '{max(ended_by, key=ended_by.__getitem__)}' ends the episode within {_SECONDS:g} s."
            " That is expected only if it must balance. Check that limit, and the stiffness.",
        )
    return None


def _height(env: ManagerBasedRlEnv, robot: Entity) -> Tensor:
    return robot.data.root_link_pos_w[:, 2] - env.scene.env_origins[:, 2]


def _sag(env: ManagerBasedRlEnv, robot: Entity) -> Tensor:
    """`(num_envs, actuators)`: how far each position servo of a hinge is from its target."""
    backend = env.sim.backend
    sag = torch.zeros(env.num_envs, robot.num_actuators, device=env.device)
    for column, i in enumerate(robot.info.actuators):
        actuator = backend.info.actuators[i]
        if actuator.kind == "position" and actuator.joint is not None:
            joint = backend.info.joints[actuator.joint]
            target = backend.get_view("ctrl")[:, i].clamp(*actuator.ctrl_range) / actuator.gear
            if joint.kind == "hinge":
                sag[:, column] = (target - backend.get_view("qpos")[:, joint.qpos_adr]).abs()
    return sag
