"""Exports a policy with all that a controller, or a plain MuJoCo loop, needs to run it."""

from __future__ import annotations

import contextlib
import copy
import io
import json
import logging
import warnings
from pathlib import Path

import torch

from unilab.deploy.manifest import describe_policy, motion_commands
from unilab.errors import RunError
from unilab.files import replacing
from unilab.motion import Skeleton, save_motion
from unilab.training.trained import TrainedRun


def export(run: TrainedRun, folder: str | Path) -> Path:
    """Writes `policy.onnx`, `manifest.json` and `model.xml` into a new or empty folder."""
    folder = Path(folder).expanduser().absolute()
    if folder.is_file() or any(folder.glob("*")):
        raise RunError(f"'{folder}' is not empty. Choose a new folder for the export.")
    nominal = copy.copy(run)
    nominal.cfg = copy.deepcopy(run.cfg)
    task = nominal.cfg.env
    task.sim.backend, task.sim.device, task.sim.python, task.recorders = "mujoco", "cpu", None, {}
    with nominal.make_env(num_envs=1) as env, replacing(folder) as draft:
        manifest = describe_policy(run, env)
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
        for name, command in motion_commands(env).items():
            skeleton = Skeleton(env.sim.backend.scene.spec, command.robot.name)
            save_motion(draft / manifest["motions"][name]["file"], command.clip, skeleton)
        (draft / "manifest.json").write_text(
            json.dumps(manifest, indent=2) + "\n", encoding="utf-8"
        )
        _write_onnx(run, draft / "policy.onnx")
    return folder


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
