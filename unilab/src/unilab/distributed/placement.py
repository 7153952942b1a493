"""A rank's share of its machine: devices and threads."""

from __future__ import annotations

import contextlib
import os
import warnings
from collections.abc import Sequence

import torch

import unisim
from unilab.distributed.ranks import Ranks
from unilab.errors import ConfigError
from unilab.runs.cfg import RunCfg
from unilab.runs.compose import load_run
from unilab.runs.devices import Placement, hide_other_gpus, resolve_placement
from unilab.runs.run_folder import RunFolder


def reserve_gpu(overrides: Sequence[str], resumed: str | None) -> None:
    """Finds a rank's backend before it joins the others, since joining starts CUDA."""
    if os.environ.get("LOCAL_RANK", "0") == "0" or torch.cuda.device_count() < 2:
        return
    # Whatever is wrong with the config is said when it is read again, by all ranks together.
    with contextlib.suppress(unisim.UnisimError), warnings.catch_warnings(action="ignore"):
        if resumed is None:
            hide_other_gpus(load_run(None, overrides).env.sim.backend)
        else:
            hide_other_gpus(RunFolder(resumed).read_record()["config"]["env"]["sim"]["backend"])


def place_rank(cfg: RunCfg, ranks: Ranks) -> Placement:
    """This rank's placement. Learners are all on CPUs, or each on a GPU of its own."""
    placement = resolve_placement(cfg.training, cfg.env.sim)
    if ranks.size == 1:
        return placement
    device = placement.learner
    gpu = str(torch.cuda.get_device_properties(device).uuid) if device.type == "cuda" else None
    kinds, gpus = zip(*ranks.exchange((device.type, gpu)), strict=True)
    if set(kinds) not in ({"cpu"}, {"cuda"}):
        raise ConfigError(
            f"The ranks' learners would be on {list(kinds)}, and must be all on CUDA or all on"
            " CPUs. Use training.device=cpu."
        )
    if gpu is not None and len(set(gpus)) < ranks.size:
        raise ConfigError(
            "Two ranks would share a GPU, which NCCL does not allow. Leave the index out of"
            " training.device, and start no more ranks on a machine than it has GPUs."
        )
    return placement


def learner_threads(cfg: RunCfg, cores: int | None = None) -> int:
    """An on-policy learner has the cores to itself. Another shares them with its collector."""
    cores = (cores or unisim.available_cores()) // (1 if cfg.algo.on_policy else 2)
    return cfg.training.torch_threads or max(1, min(8, cores))
