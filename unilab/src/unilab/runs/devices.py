"""Decides where the learner and the environment's tensors go."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass

import torch

import unisim
from unilab.errors import ConfigError
from unilab.runs.cfg import TrainingCfg
from unilab.scene import SimulationCfg

_CPU = torch.device("cpu")


@dataclass(frozen=True)
class Placement:
    learner: torch.device
    collector: torch.device
    """The device of the managers' tensors, and of the backend's views."""

    def claim_gpu(self) -> None:
        """Makes it this process's current one, so that what names no GPU does not take GPU 0."""
        for device in (self.collector, self.learner):
            if device.type == "cuda":
                torch.cuda.set_device(device)


def resolve_placement(training: TrainingCfg, sim: SimulationCfg) -> Placement:
    """Follows the backend's profile. The live backend confirms it when it is made."""
    profile = unisim.get_profile(sim.backend, sim.python)
    knob = training.collector_tensor_device
    learner = resolve_learner_device(_learner_name(training, sim))
    resident = profile.data_plane is unisim.DataPlane.DEVICE_RESIDENT
    if not resident and not profile.packed:
        raise ConfigError(
            f"Backend '{profile.name}' is not a packed host bridge, so there is no declared way to"
            " place its tensors."
        )
    if sim.device is not None:
        wanted, asker = sim.device, "sim.device"
    elif resident:
        wanted, asker = str(unisim.resolve_device(profile, None).type), f"Backend '{profile.name}'"
    else:
        follows = learner.type == "cuda" and knob == "auto"
        wanted, asker = "cuda" if follows or knob == "cuda" else "cpu", ""
    if knob not in ("auto", wanted.partition(":")[0]):
        raise ConfigError(
            f"{asker} keeps tensors on '{wanted}', which contradicts"
            f" training.collector_tensor_device={knob}. Set that to auto."
        )
    if wanted == "cuda" and torch.cuda.is_available():
        wanted = str(learner if learner.type == "cuda" else _own_gpu())
    return Placement(learner, unisim.resolve_device(profile, wanted))


def overlay_device(
    backend: str, sim_device: str | None, learner: str, has_gpu: bool = False
) -> str:
    """The value that an overlay's `device` is matched with: the kind that the engine steps on.

    It does not start CUDA, so that `hide_other_gpus` can still follow. `has_gpu` answers for
    another machine, which has one.
    """
    _check_name(learner)
    if _steps_on_gpu(backend, sim_device, learner, has_gpu):
        return "cuda"
    return "mps" if learner in ("gpu", "mps") and torch.backends.mps.is_available() else "cpu"


def hide_other_gpus(backend: str) -> None:
    """For an engine that takes the first GPU, leaves a rank with its own GPU alone.

    CUDA reads its list of GPUs once, so call it before anything asks whether CUDA is available.
    """
    rank = int(os.environ.get("LOCAL_RANK", "0"))
    if unisim.get_profile(backend).takes_first_gpu and 0 < rank < torch.cuda.device_count():
        listed = os.environ.get("CUDA_VISIBLE_DEVICES")
        os.environ["CUDA_VISIBLE_DEVICES"] = listed.split(",")[rank] if listed else str(rank)


def _steps_on_gpu(
    backend: str, sim_device: str | None, learner: str, has_gpu: bool = False
) -> bool:
    if not (has_gpu or torch.cuda.device_count()):
        return False
    profile = unisim.get_profile(backend)
    if profile.data_plane is unisim.DataPlane.DEVICE_RESIDENT:
        return sim_device != "cpu"
    # It takes the GPU of the tensors, or else the learner's.
    return profile.needs_gpu and (learner != "cpu" or sim_device not in (None, "cpu"))


def _learner_name(training: TrainingCfg, sim: SimulationCfg) -> str:
    """`auto` goes where the samples are. Beside a CPU engine, a GPU costs more than it saves."""
    if training.device != "auto" or not torch.cuda.is_available():
        return training.device
    if re.fullmatch(r"cuda(:\d+)?", sim.device or ""):
        return str(sim.device)
    on_gpu = _steps_on_gpu(sim.backend, sim.device, "auto")
    return "cuda" if on_gpu or training.collector_tensor_device == "cuda" else "cpu"


def _check_name(name: str) -> None:
    if not re.fullmatch(r"auto|gpu|cpu|mps|cuda(:\d+)?", name):
        hint = unisim.suggest(name, ("auto", "gpu", "cpu", "cuda", "cuda:0", "mps"))
        raise ConfigError(f"training.device cannot be '{name}'. {hint}")


def resolve_learner_device(name: str) -> torch.device:
    """Only `gpu` picks a family: `cuda` is CUDA or an error. With no engine, `auto` is the CPU."""
    _check_name(name)
    if name in ("cpu", "auto"):
        return _CPU
    has_cuda = torch.cuda.is_available()
    if name in ("gpu", "mps") and torch.backends.mps.is_available() and not has_cuda:
        return torch.device("mps")
    if name == "mps" or not has_cuda:
        raise ConfigError(
            f"training.device={name} needs a GPU of that kind, and Torch {torch.__version__} sees"
            " none here. Use training.device=cpu, or run 'unilab doctor'."
        )
    if ":" not in name:
        return _own_gpu()
    if (torch.device(name).index or 0) >= torch.cuda.device_count():
        raise ConfigError(f"'{name}' does not exist: this machine has {torch.cuda.device_count()}.")
    return torch.device(name)


def _own_gpu() -> torch.device:
    count, rank = torch.cuda.device_count(), os.environ.get("LOCAL_RANK")
    if count == 1:
        return torch.device("cuda", 0)
    if rank is not None and int(rank) >= count:
        raise ConfigError(f"Local rank {rank} has no GPU. Use --nproc-per-node={count} or fewer.")
    if rank is None:
        raise ConfigError(
            f"This machine has {count} GPUs. Name one, with training.device=cuda:N or"
            " CUDA_VISIBLE_DEVICES."
        )
    return torch.device("cuda", int(rank))
