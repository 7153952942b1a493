"""Exports a policy with all that a controller, or a plain MuJoCo loop, needs to run it."""

from __future__ import annotations

import contextlib
import copy
import io
import json
import logging
import math
import warnings
from pathlib import Path
from typing import Any

import torch

from unilab.config import unstructure
from unilab.envs import ManagerBasedRlEnv
from unilab.errors import ConfigError, RunError
from unilab.files import replacing
from unilab.mdp.actions import JointAction
from unilab.mdp.tracking.command import MotionCommand, MotionOffsetAction
from unilab.motion import Skeleton, save_motion
from unilab.scene import SceneEntityCfg
from unilab.scene.actuators import IdealPdActuator
from unilab.training.trained import TrainedRun

FORMAT_VERSION = 1


def export(run: TrainedRun, folder: str | Path) -> Path:
    """Writes `policy.onnx`, `manifest.json` and `model.xml` into a new or empty folder."""
    folder = Path(folder).expanduser().absolute()
    if folder.is_file() or any(folder.glob("*")):
        raise RunError(f"'{folder}' is not empty. Choose a new folder for the export.")
    nominal = copy.copy(run)
    nominal.cfg = copy.deepcopy(run.cfg)
    task = nominal.cfg.env
    task.sim.backend, task.sim.device, task.recorders = "mujoco", "cpu", {}
    with nominal.make_env(num_envs=1) as env, replacing(folder) as draft:
        manifest = _manifest(run, env)
        # Actuators that no action drives hold what the environment gives them.
        env.reset()
        env.scene.write_data_to_sim()
        driven = {name for action in manifest["actions"] for name in action["actuators"]}
        ctrl = [
            actuator.default_ctrl if actuator.name in driven else held
            for actuator, held in zip(
                env.sim.backend.info.actuators, env.scene.ctrl[0].tolist(), strict=True
            )
        ]
        env.sim.backend.scene.write_mjcf(draft, visual=True, ctrl=ctrl)
        for name, command in _motions(env).items():
            skeleton = Skeleton(env.sim.backend.scene.spec, command.robot.name)
            save_motion(draft / manifest["motions"][name]["file"], command.clip, skeleton)
        (draft / "manifest.json").write_text(
            json.dumps(manifest, indent=2) + "\n", encoding="utf-8"
        )
        _write_onnx(run, draft / "policy.onnx")
    return folder


def _manifest(run: TrainedRun, env: ManagerBasedRlEnv) -> dict[str, Any]:
    entity, actions = env.scene.primary_entity, env.action_manager
    return {
        "format_version": FORMAT_VERSION,
        "task": run.cfg.task,
        "iteration": run.iteration,
        "physics_dt": env.physics_dt,
        "decimation": env.cfg.decimation,
        "root_body": f"{entity.name}/{entity.body_names[0]}",
        "joints": [f"{entity.name}/{name}" for name in entity.joint_names],
        "default_joint_pos": _numbers(entity.data.default_joint_pos[0]),
        "observations": [
            _observation(env, group, name)
            for group in run.cfg.algo.actor_groups
            for name in env.observation_manager.active_terms[group]
        ],
        "actions": [_action(env, name, actions.get_term(name)) for name in actions.active_terms],
        "motions": {
            name: {
                "file": f"motion_{i}.npz",
                "anchor_body": f"{command.robot.name}/{command.cfg.anchor_body_name}",
                "bodies": [f"{command.robot.name}/{body}" for body in command.cfg.body_names],
            }
            for i, (name, command) in enumerate(_motions(env).items())
        },
    }


def _motions(env: ManagerBasedRlEnv) -> dict[str, MotionCommand]:
    terms = {name: env.command_manager.get_term(name) for name in env.command_manager.active_terms}
    return {name: term for name, term in terms.items() if isinstance(term, MotionCommand)}


def _numbers(values: torch.Tensor) -> Any:
    """Lists with float32's own digits, and `None` for no bound, which JSON cannot write."""
    if values.ndim:
        return [_numbers(value) for value in values]
    return float(f"{values.item():.7g}") if math.isfinite(values.item()) else None


def _observation(env: ManagerBasedRlEnv, group: str, name: str) -> dict[str, Any]:
    cfg = env.observation_manager.get_term_cfg(group, name)
    pipeline = env.observation_manager.get_pipeline(group, name)
    return {
        "name": name,
        "func": getattr(cfg.func, "__name__", type(cfg.func).__name__),
        "width": math.prod(pipeline.frame_shape),
        "scale": 1.0 if cfg.scale is None else cfg.scale,
        "clip": None if cfg.clip is None else _numbers(torch.tensor(cfg.clip)),
        "history_length": pipeline.history_length,
        "params": {key: _parameter(env, value) for key, value in cfg.params.items()},
    }


def _parameter(env: ManagerBasedRlEnv, value: Any) -> Any:
    if not isinstance(value, SceneEntityCfg):
        return unstructure(value)
    entity = env.scene.entity(value.name).name
    chosen = {key: names for key, names in vars(value).items() if key.endswith("_names") and names}
    return {"name": entity, **{k: [f"{entity}/{n}" for n in names] for k, names in chosen.items()}}


def _action(env: ManagerBasedRlEnv, name: str, term: Any) -> dict[str, Any]:
    if not isinstance(term, JointAction):
        raise ConfigError(
            f"Action '{name}' is a {type(term).__name__}, which a manifest cannot describe. Only"
            " joint position, velocity and effort actions are exported."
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
    bounds = None if term.bounds is None else (term.bounds * gear.unsqueeze(1)).sort(1).values
    extras: dict[str, Any] = {}
    if isinstance(term, MotionOffsetAction):
        extras["offset_motion"] = term.cfg.command_name
    for key in ("saturation_effort", "velocity_limit"):
        if any(hasattr(actuator.cfg, key) for actuator, _ in chosen):
            extras[key] = [getattr(actuator.cfg, key, None) for actuator, _ in chosen]
    return {
        "name": name,
        "type": f"joint_{term.cfg.control}{'_pd' if True in in_torch else ''}",
        "joints": [f"{entity.name}/{joint}" for joint in term.target_names],
        "actuators": [info.name for info in infos],
        "scale": _numbers(term.scale * gear),
        "offset": _numbers(term.offset[0] * gear),
        "clip": None if bounds is None else _numbers(bounds),
        "stiffness": [gain.stiffness for gain in gains],
        "damping": [gain.damping for gain in gains],
        "effort_limit": _numbers(torch.tensor([info.force_range[1] for info in infos])),
        **extras,
    }


def _write_onnx(run: TrainedRun, path: Path) -> None:
    network = run.actor.as_onnx().cpu().eval()
    # The exporter reports on optional packages and on its own progress.
    logger = logging.getLogger("torch.onnx")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()):
            program = torch.onnx.export(
                network,
                (torch.zeros(2, network.input_size),),
                input_names=["obs"],
                output_names=["actions"],
                dynamic_shapes=({0: torch.export.Dim("batch")},),
                opset_version=18,
            )
    finally:
        logger.setLevel(level)
    assert program is not None
    for node in program.model.graph:
        node.metadata_props.clear()  # Stack traces, with this machine's paths.
    program.save(path, external_data=False)
