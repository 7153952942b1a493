"""The trainer of each algorithm."""

from __future__ import annotations

import importlib
import sys

import torch

from unilab.runs.cfg import RunCfg
from unilab.training.trainer import Trainer


def trainer_class(cfg: RunCfg) -> type[Trainer]:
    if cfg.algo.on_policy:
        from unilab.training.algorithms.ppo import PpoTrainer

        return PpoTrainer
    from unilab.training.algorithms.flashsac import FlashSacTrainer

    return FlashSacTrainer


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
