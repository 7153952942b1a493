"""`unilab list`."""

from __future__ import annotations

import argparse
import functools
from collections.abc import Callable

import torch

import unisim
from unilab.cli.common import print_table
from unilab.envs import list_tasks
from unilab.runs.cfg import RunCfg
from unilab.runs.compose import load_run
from unilab.runs.devices import resolve_placement
from unilab.runs.task_files import read_layers


def add_arguments(parser: argparse.ArgumentParser) -> None:
    pass


def run(args: argparse.Namespace) -> int:
    backends = unisim.list_backends()
    notes: dict[str, None] = {}
    rows = [["task", *backends]]
    for task in list_tasks():
        config_on = _configs(task)
        rows.append([task, *(_status(task, name, config_on, notes) for name in backends)])
    print_table(rows)
    if notes:
        print("", *notes, sep="\n")
    return 0


def _configs(task: str) -> Callable[[str], RunCfg]:
    """Composing is slow, so the backends for which the task has no overlay share one config."""
    layers = functools.cache(lambda: read_layers(task))
    composed: dict[str | None, RunCfg] = {}

    def config_on(backend: str) -> RunCfg:
        key = backend if any(when.get("backend") == backend for when, _ in layers()) else None
        if key not in composed:
            composed[key] = load_run(task, [f"backend={backend}", "training.device=cpu"])
        composed[key].env.sim.backend = backend
        return composed[key]

    return config_on


def _status(
    task: str, backend: str, config_on: Callable[[str], RunCfg], notes: dict[str, None]
) -> str:
    """Judged by the profile and the config. No engine is started, since some take minutes."""
    try:
        profile = unisim.get_profile(backend)
        if not profile.is_installed():
            notes[f"Install {backend} with: {profile.install_hint}"] = None
            return "not installed"
        needs_gpu = "cpu" not in profile.torch_devices and not torch.cuda.is_available()
        if needs_gpu and "cpu" in profile.debug_devices:
            notes["debug only: this machine has no GPU. Add sim.device=cpu to test on the CPU."] = (
                None
            )
        cfg = config_on(backend)
        if needs_gpu or not torch.cuda.is_available():
            cfg.env.sim.device = "cpu"
            resolve_placement(cfg.training, cfg.env.sim)
        return "debug only" if needs_gpu else "ready"
    except unisim.UnisimError as error:
        notes[f"{task} on {backend}: {error}"] = None
        return "no"
