"""An export's `manifest.json`: all that shapes the policy's input, and how to apply its output."""

from __future__ import annotations

import inspect
import math
from typing import Any

import torch

from unilab import mdp
from unilab.config import unstructure
from unilab.deploy.chains import chain_to, describe_inverse_kinematics
from unilab.envs import ManagerBasedRlEnv
from unilab.errors import ConfigError
from unilab.mdp.actions import JointAction
from unilab.mdp.locomotion.velocity import UniformVelocityCommandCfg
from unilab.mdp.tracking.actions import MotionOffsetAction, MotionReplayAction
from unilab.mdp.tracking.command import MotionCommand
from unilab.scene import SceneEntityCfg
from unilab.scene.actuators import (
    PASSING_ON,
    Actuator,
    BuiltinPdActuator,
    DcMotorActuator,
    IdealPdActuator,
)
from unilab.scene.entity import Entity
from unilab.training.trained import TrainedRun

FORMAT_VERSION = 2
"""In version 1, a user's term had a bare name, like a built-in one."""

_FED_BACK = {
    mdp.RelativeJointPositionAction: "relative_position",
    mdp.DifferentialIKAction: "inverse_kinematics",
}
"""The types of the actions that read the joints again before each physics step."""
_DESCRIBED = (
    *(JointAction, mdp.JointPositionAction, mdp.JointVelocityAction, mdp.JointEffortAction),
    *(MotionOffsetAction, MotionReplayAction),
    *(*_FED_BACK, *PASSING_ON, IdealPdActuator, DcMotorActuator),
)
_DELAY_KEYS = ("delay_min_lag", "delay_max_lag", "delay_hold_prob", "delay_update_period")


def describe_policy(run: TrainedRun, env: ManagerBasedRlEnv) -> dict[str, Any]:
    """The manifest. `env` is the run's task, with one environment, which this resets."""
    actions, commands = env.action_manager, env.command_manager
    env.reset()  # Events may set the targets of joints that no action drives.
    manifest: dict[str, Any] = {
        "format_version": FORMAT_VERSION,
        "task": run.cfg.task,
        "iteration": run.iteration,
        "physics_dt": env.physics_dt,
        "decimation": env.cfg.decimation,
        **_entity(env, env.scene.primary_entity),
        "entities": {
            name: _entity(env, env.scene.entity(name)) for name in env.cfg.scene.physical_entities
        },
        "observations": [
            _observation(env, group, name)
            for group in run.cfg.algo.actor_groups
            for name in env.observation_manager.active_terms[group]
        ],
        "actions": [_action(env, name, actions.get_term(name)) for name in actions.active_terms],
        "held": _held(env),
        "command_ranges": _command_ranges(env),
        "commands": {
            name: _settings(commands.get_term_cfg(name)) for name in commands.active_terms
        },
        "sensors": {sensor.name: _settings(sensor) for sensor in env.cfg.scene.sensors},
        "motions": {
            name: {
                "file": f"motion_{i}.npz",
                "anchor_body": f"{command.robot.name}/{command.cfg.anchor_body_name}",
                "bodies": [f"{command.robot.name}/{body}" for body in command.cfg.body_names],
                "anchor_chain": _anchor_chain(env, command),
            }
            for i, (name, command) in enumerate(motion_commands(env).items())
        },
    }
    for name, motion in manifest["motions"].items():
        manifest["commands"][name]["motion_file"] = motion["file"]
    return manifest


def motion_commands(env: ManagerBasedRlEnv) -> dict[str, MotionCommand]:
    terms = {name: env.command_manager.get_term(name) for name in env.command_manager.active_terms}
    return {name: term for name, term in terms.items() if isinstance(term, MotionCommand)}


def _numbers(values: torch.Tensor) -> Any:
    """Lists with float32's own digits, and `None` for no bound, which JSON cannot write."""
    if values.ndim:
        return [_numbers(value) for value in values]
    return float(f"{values.item():.7g}") if math.isfinite(values.item()) else None


def _settings(value: Any) -> Any:
    """A config as plain data, likewise with `None` for no bound."""

    def finite(item: Any) -> Any:
        if isinstance(item, dict):
            return {key: finite(inner) for key, inner in item.items()}
        if isinstance(item, list):
            return list(map(finite, item))
        return None if isinstance(item, float) and math.isinf(item) else item

    return finite(unstructure(value))


def _full_name(code: Any) -> str:
    return f"{code.__module__}.{code.__qualname__}"


def _entity(env: ManagerBasedRlEnv, entity: Entity) -> dict[str, Any]:
    joints = env.sim.backend.info.joints
    return {
        "root_body": f"{entity.name}/{entity.body_names[0]}",
        "joints": [f"{entity.name}/{name}" for name in entity.joint_names],
        "default_joint_pos": _numbers(entity.data.default_joint_pos[0]),
        "default_joint_vel": _numbers(entity.data.default_joint_vel[0]),
        "joint_limits": _numbers(torch.tensor([joints[i].limits for i in entity.info.joints])),
    }


def _held(env: ManagerBasedRlEnv) -> dict[str, Any]:
    """The robot's joints that have an actuator and no action. Numbers are those at the joint."""
    entity, manager = env.scene.primary_entity, env.action_manager
    terms: list[Any] = [manager.get_term(name) for name in manager.active_terms]
    driven = {j for term in terms if term.cfg.entity_name == entity.name for j in term.target_ids}
    drivers = {joint: actuator for actuator in entity.actuators for joint in actuator.target_ids}
    joints = sorted(drivers.keys() - driven)
    infos = [entity.actuator_of(joint)[1] for joint in joints]
    gains = [_joint_gains(drivers[joint], info) for joint, info in zip(joints, infos, strict=True)]
    return {
        "joints": [f"{entity.name}/{entity.joint_names[joint]}" for joint in joints],
        "actuators": [info.name for info in infos],
        "position": _numbers(entity.data.joint_pos_target[0, joints]),
        "stiffness": [stiffness for stiffness, _ in gains],
        "damping": [damping for _, damping in gains],
        "effort_limit": _numbers(torch.tensor([i.force_range[1] * abs(i.gear) for i in infos])),
    }


def _joint_gains(actuator: Actuator, info: Any) -> tuple[float, float]:
    if isinstance(actuator, IdealPdActuator):
        return actuator.default_stiffness, actuator.default_damping
    return info.stiffness * info.gear**2, info.damping * info.gear**2


def _command_ranges(env: ManagerBasedRlEnv) -> dict[str, Any]:
    manager = env.command_manager
    cfgs = {name: manager.get_term_cfg(name) for name in manager.active_terms}
    return {
        name: _settings([cfg.ranges.lin_vel_x, cfg.ranges.lin_vel_y, cfg.ranges.ang_vel_z])
        for name, cfg in cfgs.items()
        if isinstance(cfg, UniformVelocityCommandCfg)
    }


def _anchor_chain(env: ManagerBasedRlEnv, command: MotionCommand) -> list[dict[str, Any]]:
    """The rotations that lead from the root, where the IMU is, to the anchor."""
    robot = command.robot
    chain = chain_to(env, f"{robot.name}/{command.cfg.anchor_body_name}", robot.info.bodies[0])
    turns = (link for link in chain if link.get("kind") != "slide")
    return [{k: v for k, v in link.items() if k not in ("pos", "anchor", "kind")} for link in turns]


def _observation(env: ManagerBasedRlEnv, group: str, name: str) -> dict[str, Any]:
    cfg = env.observation_manager.get_term_cfg(group, name)
    pipeline = env.observation_manager.get_pipeline(group, name)
    settings = env.observation_manager.groups[group]
    code = cfg.func if inspect.isroutine(cfg.func) else type(cfg.func)
    built_in = getattr(mdp, code.__name__, None) is code
    parameters = inspect.signature(cfg.func).parameters if built_in else {}
    return {
        "name": name,
        "group": group,
        "func": code.__name__ if built_in else _full_name(code),
        "built_in": built_in,
        "width": math.prod(pipeline.frame_shape),
        "scale": 1.0 if cfg.scale is None else cfg.scale,
        "clip": None if cfg.clip is None else _numbers(torch.tensor(cfg.clip)),
        "history_length": pipeline.history_length,
        "params": {key: _parameter(env, value) for key, value in cfg.params.items()},
        "default_params": {
            key: _parameter(env, parameter.default)
            for key, parameter in parameters.items()
            if key not in cfg.params and parameter.default is not parameter.empty
        },
        "noise": _settings(cfg.noise) if settings.enable_corruption else None,
        "nan_policy": settings.nan_policy,
        **{key: getattr(cfg, key) for key in _DELAY_KEYS},
    }


def _parameter(env: ManagerBasedRlEnv, value: Any) -> Any:
    if not isinstance(value, SceneEntityCfg):
        return _settings(value)
    entity = env.scene.entity(value.name).name
    chosen = {key: names for key, names in vars(value).items() if key.endswith("_names") and names}
    return {"name": entity, **{k: [f"{entity}/{n}" for n in names] for k, names in chosen.items()}}


def _action(env: ManagerBasedRlEnv, name: str, term: Any) -> dict[str, Any]:
    if not isinstance(term, JointAction | mdp.DifferentialIKAction):
        raise ConfigError(
            f"Action '{name}' is a {type(term).__name__}, which a manifest cannot describe. Only"
            " joint position, velocity and effort actions, and inverse kinematics, are exported."
        )
    entity = env.scene.entity(term.cfg.entity_name)
    drivers = {j: (a, k) for a in entity.actuators for k, j in enumerate(a.target_ids)}
    chosen = [drivers[joint] for joint in term.target_ids]
    in_torch = {isinstance(actuator, IdealPdActuator) for actuator, _ in chosen}
    if len(in_torch) > 1:
        raise ConfigError(f"Action '{name}' mixes engine and Torch actuators. Split it in two.")
    infos = [entity.actuator_of(joint)[1] for joint in term.target_ids]
    gains: list[Any] = [actuator.cfg for actuator, _ in chosen] if True in in_torch else infos
    # A gear is folded in, so that the target is the control.
    gear = torch.tensor([actuator.ctrl_scale[k] for actuator, k in chosen])
    extras: dict[str, Any] = {}
    if isinstance(term, JointAction):
        control, scale, offset, bounds = term.cfg.control, term.scale, term.offset[0], term.bounds
    else:
        control, scale, offset, bounds = "position", torch.ones_like(gear), 0 * gear, None
        extras["inverse_kinematics"] = describe_inverse_kinematics(env, name, term)
    if isinstance(term, mdp.DifferentialIKAction | MotionReplayAction):
        extras["width"] = term.action_dim
    bounds = None if bounds is None else (bounds * gear.unsqueeze(1)).sort(1).values
    if isinstance(term, MotionOffsetAction):
        extras["offset_motion"] = term.cfg.command_name
        if term.lead_time is not None:
            extras["lead_time"] = _numbers(term.lead_time)
    for key in ("saturation_effort", "velocity_limit"):
        if any(hasattr(actuator.cfg, key) for actuator, _ in chosen):
            extras[key] = [getattr(actuator.cfg, key, None) for actuator, _ in chosen]
    # A subclass may turn the action into anything, so no reader may take it for its base.
    classes = [type(term), *(type(actuator) for actuator, _ in chosen)]
    described = (*_DESCRIBED, BuiltinPdActuator) if control == "position" else _DESCRIBED
    own = [_full_name(cls) for cls in classes if cls not in described]
    own += [f"control of '{info.name}'" for info in infos if info.kind == "other"]
    kind = _FED_BACK.get(type(term), f"joint_{control}")
    return {
        "name": name,
        "type": own[0] if own else kind + "_pd" * (True in in_torch),
        "built_in": not own,
        "joints": [f"{entity.name}/{joint}" for joint in term.target_names],
        "actuators": [info.name for info in infos],
        "scale": _numbers(scale * gear),
        "offset": _numbers(offset * gear),
        "clip": None if bounds is None else _numbers(bounds),
        "stiffness": [gain.stiffness for gain in gains],
        "damping": [gain.damping for gain in gains],
        "effort_limit": _numbers(torch.tensor([info.force_range[1] for info in infos])),
        "gear": [info.gear for info in infos],
        "control_range": _numbers(torch.tensor([info.ctrl_range for info in infos])),
        **{key: [getattr(actuator.cfg, key) for actuator, _ in chosen] for key in _DELAY_KEYS},
        **extras,
    }
