"""Exports a policy with all that a controller, or a plain MuJoCo loop, needs to run it."""

from __future__ import annotations

import contextlib
import copy
import io
import json
import logging
import warnings
from pathlib import Path
from typing import Any

import torch

from unilab.deploy.manifest import describe_policy, motion_commands
from unilab.deploy.network import ExportedNetwork
from unilab.errors import ConfigError, RunError
from unilab.files import replacing
from unilab.motion import Skeleton, save_motion
from unilab.training.trained import TrainedRun

_MAX_BATCH = 65_536


def export(run: TrainedRun, folder: str | Path, batch: int | None = None) -> Path:
    """Writes `policy.onnx`, `manifest.json` and `model.xml` into a new or empty folder.

    `batch` fixes the ONNX file's batch size, for a runtime that needs static shapes.
    """
    if batch is not None and not (isinstance(batch, int) and 1 <= batch <= _MAX_BATCH):
        raise ConfigError(f"The batch size must be from 1 to {_MAX_BATCH:,}, not {batch!r}.")
    folder = Path(folder).expanduser().absolute()
    if folder.is_file() or any(folder.glob("*")):
        raise RunError(f"'{folder}' is not empty. Choose a new folder for the export.")
    nominal = copy.copy(run)
    nominal.cfg = copy.deepcopy(run.cfg)
    task = nominal.cfg.env
    task.sim.backend, task.sim.device, task.sim.python, task.recorders = "mujoco", "cpu", None, {}
    with nominal.make_env(num_envs=1) as env, replacing(folder) as draft:
        manifest, network = describe_policy(run, env), ExportedNetwork(run, env)
        manifest["recurrent_state"] = {"size": network.state_size} if network.state_size else None
        # Actuators that no action drives hold what the environment gives them.
        env.scene.write_data_to_sim()
        driven = {name for action in manifest["actions"] for name in action["actuators"]}
        ctrl = [
            actuator.default_ctrl if actuator.name in driven else held
            for actuator, held in zip(
                env.sim.backend.info.actuators, env.scene.ctrl[0].tolist(), strict=True
            )
        ]
        env.sim.backend.scene.write_mjcf(draft, visual=True, ctrl=ctrl)
        for name, command in motion_commands(env).items():
            skeleton = Skeleton(env.sim.backend.scene.spec, command.robot.name)
            save_motion(draft / manifest["motions"][name]["file"], command.clip, skeleton)
        (draft / "manifest.json").write_text(
            json.dumps(manifest, indent=2) + "\n", encoding="utf-8"
        )
        _write_onnx(network, draft / "policy.onnx", manifest, batch)
    return folder


def _write_onnx(
    network: ExportedNetwork, path: Path, manifest: dict[str, Any], batch: int | None
) -> None:
    widths = [network.width, *filter(None, [network.state_size])]
    any_batch = [{0: torch.export.Dim("batch")}] * len(widths)
    # The exporter reports on optional packages and on its own progress.
    logger = logging.getLogger("torch.onnx")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()):
            program = torch.onnx.export(
                network.eval(),
                tuple(torch.zeros(batch or 2, width) for width in widths),
                input_names=["obs", "state"][: len(widths)],
                output_names=["actions", "next_state"][: len(widths)],
                dynamic_shapes=None if batch else tuple(any_batch),
                opset_version=18,
            )
    except torch.onnx.OnnxExporterError as error:
        reason = str(error.__cause__ or error).strip().splitlines()[0]
        raise RunError(
            f"Torch cannot convert the {type(network.actor).__name__} to ONNX ({reason}). Its"
            " forward must not branch on the values of tensors, nor leave Torch."
        ) from error
    finally:
        logger.setLevel(level)
    assert program is not None
    for node in program.model.graph:
        node.metadata_props.clear()  # Stack traces, with this machine's paths.
    program.model.metadata_props.update(_metadata(manifest))
    program.save(path, external_data=False)


def _metadata(manifest: dict[str, Any]) -> dict[str, str]:
    """The whole manifest, and the lists that a controller with no JSON parser needs most."""
    actions = manifest["actions"]
    lists = {
        "observation_names": [term["name"] for term in manifest["observations"]],
        "joint_names": manifest["joints"],
        "default_joint_pos": manifest["default_joint_pos"],
        **{
            f"action_{key}": [value for action in actions for value in action[key]]
            for key in ("joints", "scale", "offset", "stiffness", "damping")
        },
    }
    texts = {key: ",".join(map(str, values)) for key, values in lists.items()}
    return {"task": str(manifest["task"]), **texts, "manifest": json.dumps(manifest)}
