"""Trains a sweep's runs side by side on this machine."""

from __future__ import annotations

import contextlib
import multiprocessing.connection
import os
import signal
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

import unisim
from unilab.distributed.child import Child, Link
from unilab.distributed.shared_memory import available_bytes
from unilab.experiments.sweep.job import Job
from unilab.experiments.sweep.plan import Plan
from unilab.runs.devices import overlay_device
from unilab.training.loop import TrainResult, deferred_signals

_BYTES_FOR_A_RUN = 2**31


@dataclass(frozen=True)
class Slot:
    """One run's share of the machine."""

    cores: int
    gpu: str | None
    """The only GPU that the run sees, if it is given one."""


@dataclass(frozen=True)
class _Running:
    job: Job
    slot: Slot
    child: Child
    start: float


def share_machine(jobs: list[Job], at_once: int | None) -> list[Slot]:
    """By default a run for each GPU, or on a CPU for each core, since that trains the most."""
    cores, configs = unisim.available_cores(), [job.config for job in jobs]
    threads = [c["training"]["torch_threads"] for c in configs]
    threads += [c["env"]["sim"]["num_threads"] for c in configs]
    most = min(cores // max(count or 1 for count in threads), available_bytes() // _BYTES_FOR_A_RUN)
    gpus: list[str | None] = [None]
    if (count := torch.cuda.device_count()) and any(map(_uses_gpu, configs)):
        if not any(":" in device for config in configs for device in _devices(config)):
            listed = os.environ.get("CUDA_VISIBLE_DEVICES")
            gpus = [*(listed.split(",") if listed else map(str, range(count)))][:count]
        most = len(gpus)
    count = max(1, min(at_once or most, len(jobs)))
    return [Slot(max(1, cores // count), gpus[i % len(gpus)]) for i in range(count)]


def train_locally(plan: Plan, slots: list[Slot], say: Callable[[str], None]) -> int | None:
    """Moves runs to the plan's `finished` or `failed`. Returns the signal that stopped it, if any.

    The runs end with this process. A stop signal is passed on to them, so that they save first.
    """
    waiting, free, passed_on = list(plan.jobs), list(slots), False
    running: dict[Any, _Running] = {}
    with deferred_signals() as received, contextlib.ExitStack() as stack:
        while running or (waiting and not received):
            while waiting and free and not received:
                job, slot, child = waiting.pop(0), free.pop(), Child("Its process", False)
                stack.callback(child.close)
                running[child.pipe] = _Running(job, slot, child, time.monotonic())
                child.start(_train, job, slot)
                say(f"started   {job.name}")
            if received and not passed_on:
                passed_on = True
                say("Stopping. Each run saves at the end of its iteration.")
                for run in running.values():
                    os.kill(run.child.pid, signal.SIGTERM)
            for pipe in multiprocessing.connection.wait(list(running), timeout=0.2):
                run = running.pop(pipe)
                say(_finish(run, plan, stopping=bool(received)))
                free.append(run.slot)
    return received[0] if received else None


def _finish(run: _Running, plan: Plan, stopping: bool) -> str:
    name = run.job.name
    try:
        with contextlib.closing(run.child):
            result: TrainResult = run.child.wait()
    except unisim.UnisimError as error:
        if stopping and "ended by SIG" in str(error):  # It had not begun to train.
            return f"stopped   {name}"
        plan.failed[name] = str(error)
        return f"failed    {name}: {error}"
    if result.iteration < run.job.config["training"]["max_iterations"]:
        return f"stopped   {name}, and saved iteration {result.iteration}"
    plan.finished.append(name)
    return f"finished  {name} in {time.monotonic() - run.start:.0f} s"


def _train(link: Link, job: Job, slot: Slot) -> TrainResult:
    if slot.gpu is not None:
        os.environ["CUDA_VISIBLE_DEVICES"] = slot.gpu
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTERM])
    return job.train(slot.cores)


def _devices(config: dict[str, Any]) -> list[str]:
    training = config["training"]
    sim_device = config["env"]["sim"]["device"] or "auto"
    return [training["device"], training["collector_tensor_device"], sim_device]


def _uses_gpu(config: dict[str, Any]) -> bool:
    sim = config["env"]["sim"]
    engine = overlay_device(sim["backend"], sim["device"], config["training"]["device"])
    return any(device.startswith(("cuda", "gpu")) for device in (engine, *_devices(config)))
