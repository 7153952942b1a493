"""`unilab list`."""

from __future__ import annotations

import argparse

import torch

import unisim
from unilab.cli.common import print_table
from unilab.envs import list_tasks
from unilab.training.compose import load_run
from unilab.training.placement import resolve_placement


def add_arguments(parser: argparse.ArgumentParser) -> None:
    pass


def run(args: argparse.Namespace) -> int:
    backends = unisim.list_backends()
    notes: dict[str, None] = {}
    rows = [["task", *backends]]
    rows += [[task, *(_status(task, name, notes) for name in backends)] for task in list_tasks()]
    print_table(rows)
    if notes:
        print("", *notes, sep="\n")
    return 0


def _status(task: str, backend: str, notes: dict[str, None]) -> str:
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
        cfg = load_run(task, [f"backend={backend}", "training.device=cpu"])
        if needs_gpu or not torch.cuda.is_available():
            cfg.env.sim.device = "cpu"
            resolve_placement(cfg.training, cfg.env.sim)
        return "debug only" if needs_gpu else "ready"
    except unisim.UnisimError as error:
        notes[f"{task} on {backend}: {error}"] = None
        return "no"
