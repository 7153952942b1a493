"""The trainer of each algorithm."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Mapping
from typing import Any

import torch

from unilab.runs.cfg import AlgoCfg, DistillCfg, FlashSacCfg, OnPolicyCfg, RunCfg
from unilab.training.trainer import Trainer


def trainer_class(cfg: RunCfg) -> type[Trainer]:
    if isinstance(cfg.algo, DistillCfg):
        from unilab.training.algorithms.distill import DistillTrainer

        return DistillTrainer
    if cfg.algo.on_policy:
        from unilab.training.algorithms.ppo import PpoTrainer

        return PpoTrainer
    from unilab.training.algorithms.flashsac import FlashSacTrainer

    return FlashSacTrainer


def load_actor(cfg: AlgoCfg, policy: Mapping[str, Any], weights: Mapping[str, Any]) -> Any:
    """A trained policy's network, from a checkpoint's `policy` and its actor's `weights`."""
    shapes = policy["widths"], policy["num_actions"]
    with torch.random.fork_rng(devices=[]):
        if isinstance(cfg, OnPolicyCfg):
            from unilab.training.algorithms.networks import build_actor

            actor = build_actor(cfg, *shapes, policy.get("images", {}))
        else:
            from unilab.training.algorithms.flashsac import FlashSacTrainer

            assert isinstance(cfg, FlashSacCfg)
            actor = FlashSacTrainer.build_actor(cfg, *shapes)
    actor.load_state_dict(weights)
    return actor.eval()


def _import_tensordict_without_the_compiler() -> None:
    """Saves a third of the time before the first sample.

    rsl-rl imports tensordict, which marks four of its functions for `torch.compile`, and marking
    them imports the whole compiler. We never compile them. A program that does should import
    tensordict before it trains.
    """
    if "tensordict" in sys.modules or "torch._dynamo" in sys.modules:
        return
    names = ("allow_in_graph", "assume_constant_result")
    markers = {name: getattr(torch.compiler, name) for name in names}
    try:
        for name in names:
            setattr(torch.compiler, name, lambda function: function)
        importlib.import_module("tensordict")
    finally:
        for name, marker in markers.items():
            setattr(torch.compiler, name, marker)


# Here, since whatever trains or opens a run imports this module before any trainer.
_import_tensordict_without_the_compiler()
