"""Flat walking in the other project named `unilab`, that of the public index."""

from __future__ import annotations

import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import hydra
from measure import BATCHES, EPOCHS, STEPS_PER_ENV, Stopwatch, Subject
from rsl_rl.runners import OnPolicyRunner
from unilab.scripts import train_rsl_rl as script

import unilab

PACKAGE = Path(unilab.__file__).parent
TASKS = {"quadruped": ("go2", "go2_joystick_flat"), "G1": ("g1", "g1_walk_flat")}


def model_without_meshes(name: str, settings: dict[str, Any]) -> Path:
    """A copy in the working folder. The meshes are only for show, and would be downloaded."""
    folder = Path(shutil.copytree(PACKAGE / "assets" / "robots" / name, name)).absolute()
    tree = ElementTree.parse(folder / f"{name}.xml")
    for parent in tree.iter():
        parent[:] = [child for child in parent if child.tag != "mesh" and not child.get("mesh")]
    options = {key: str(value) for key, value in settings.items() if key != "decimation"}
    tree.getroot().find("option").attrib.update(options)
    tree.write(folder / f"{name}.xml")
    return folder / "scene_flat.xml"


def build(robot: str, rows: int, settings: dict[str, Any]) -> Subject:
    name, task = TASKS[robot]
    overrides = [f"task={task}/mujoco", f"env.sim_dt={settings['timestep']}"]
    overrides += [f"env.scene.model_file={model_without_meshes(name, settings)}"]
    with hydra.initialize_config_dir(str(PACKAGE / "conf" / "ppo"), version_base=None):
        cfg = hydra.compose("config", [*overrides, "training.device=cpu"])
    script.ensure_registries()
    changes = script.build_ppo_env_cfg_override(cfg)
    env = script.create_env(cfg, num_envs=rows, env_cfg_override=changes)
    wrapped, backend = script.RslRlVecEnvAdapter(env, device="cpu"), env._backend
    backend._pool = Stopwatch(backend._pool, "step", "forward", "reset")

    def learner(widths: Sequence[int]) -> Callable[[], Any]:
        agent = script.algo_config_dict(cfg) | {"num_steps_per_env": STEPS_PER_ENV}
        agent["actor"]["hidden_dims"] = agent["critic"]["hidden_dims"] = list(widths)
        agent["algorithm"].update(num_learning_epochs=EPOCHS, num_mini_batches=BATCHES)
        runner = OnPolicyRunner(wrapped, agent, log_dir=None, device="cpu")
        return lambda: runner.learn(1)

    return Subject(env.step, wrapped.num_actions, learner, backend._model.opt)
