"""The trainer of each algorithm."""

from __future__ import annotations

from unilab.training.cfg import RunCfg
from unilab.training.flashsac import FlashSacTrainer
from unilab.training.ppo import PpoTrainer
from unilab.training.trainer import Trainer


def trainer_class(cfg: RunCfg) -> type[Trainer]:
    return PpoTrainer if cfg.algo.on_policy else FlashSacTrainer
