"""Opens the run that another one starts from, or learns from."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from unilab.config import structure
from unilab.envs import ManagerBasedRlEnvCfg, make_manager_based_rl_env
from unilab.runs.cfg import RunCfg
from unilab.runs.checkpoint import load_checkpoint
from unilab.runs.run_folder import RunFolder
from unilab.runs.stored import open_stored
from unilab.scene.cfg import resize
from unilab.training.transfer.terms import Interface, describe_interface


@dataclass(frozen=True)
class Source:
    path: Path
    """Of its checkpoint."""
    cfg: RunCfg
    state: dict[str, Any]
    interface: Interface


def open_source(name: str) -> Source:
    """Takes a run's folder, for its latest checkpoint, or one of the files in its `checkpoints`."""
    path = Path(name).expanduser().absolute()
    is_checkpoint = path.suffix == ".safetensors"
    folder = RunFolder(path.parent.parent if is_checkpoint else name)
    cfg = open_stored(folder, ["env.sim.python=null"]).cfg
    if not is_checkpoint:
        path = folder.latest_checkpoint().absolute()
    state = load_checkpoint(path)
    return Source(path, cfg, state, interface_of(cfg.env))


def interface_of(cfg: ManagerBasedRlEnvCfg) -> Interface:
    """Only a built task knows its widths. One environment on MuJoCo will do, whatever trains."""
    small = structure(ManagerBasedRlEnvCfg, cfg, "env")
    small.sim.backend, small.sim.device, small.sim.python = "mujoco", "cpu", None
    small.sim.num_threads, small.fusion.mode, small.recorders = 1, "plain", {}
    resize(small.scene, 1)
    with make_manager_based_rl_env(small) as env:
        return describe_interface(cfg, env)
