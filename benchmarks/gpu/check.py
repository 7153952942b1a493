"""Everything that needs a real GPU, as `make gpu-check` runs it. It uses no network.

    python benchmarks/gpu/check.py [--quick] [--only STAGE ...] [--out FOLDER] [--mjlab PYTHON]

Each stage runs in processes of its own, so one that fails does not stop the rest. `results.md` and
`results.json` are written again after each, and a stage's log grows as it runs.
"""

from __future__ import annotations

import argparse
import contextlib
import json
import math
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

import unisim
from unilab.files import write_atomically

HERE = Path(__file__).absolute().parent
PYTHON = sys.executable
UNILAB = [PYTHON, "-m", "unilab"]
QUICK_SECONDS = 460
"""Eight minutes, less the time that it takes to start and to stop."""
ENGINES = ("mjwarp", "newton", "genesis", "mujoco", "motrix", "drake")
SHOWN_LINES = 25


@dataclass
class Stage:
    name: str
    share: int
    """Its part of the time that is left, in the quick form. What it does not use is passed on."""
    commands: Callable[[], list[list[Any]]]
    """They run in turn, until one fails. They may depend on earlier results."""
    lacks: str = ""
    """Why it cannot run here."""


def stages(args: argparse.Namespace, results: dict[str, Any]) -> list[Stage]:
    size, device = str(args.num_envs), args.device

    def fusion() -> str:
        return "graph" if results.get("graph", {}).get("status") == "passed" else "plain"

    def conformance(engine: str) -> Stage:
        command = [PYTHON, "-m", "unisim_contracts", "--backend", engine, "--device", device]
        command += ["--json", args.out / f"{engine}-{device}.json", *["--quick"] * args.quick]
        return Stage(f"conformance-{engine}", 5, lambda: [command], _lacks(engine))

    def step_ratio(engine: str) -> Stage:
        def commands() -> list[list[Any]]:
            modes = dict.fromkeys(["plain", fusion() if engine == "mjwarp" else "plain"])
            command = [PYTHON, HERE.parent / "step_ratio.py", "--backend", engine, "--rows", size]
            return [[*command, "--device", device, "--task", "go2_joystick", "--fusion", *modes]]

        return Stage(f"step-ratio-{engine}", 2, commands, _lacks(engine))

    def fit(robot: str, share: int) -> Stage:
        def commands() -> list[list[Any]]:
            run = args.out / f"{robot}-{time.strftime('%Y-%m-%d_%H-%M-%S')}"
            settings = [f"task={robot}_joystick", "backend=mjwarp", f"sim.device={device}"]
            settings += [f"env.fusion.mode={fusion()}", f"training.run_dir='{run}'", *args.train]
            return [
                [*UNILAB, "train", *settings],
                [*UNILAB, "export", run, "--out", run / "export"],
                [PYTHON, HERE.parent / "fit_for_robot.py", run / "export"],
            ]

        return Stage(f"fit-{robot}", share, commands)

    def beside_mjlab() -> list[list[Any]]:
        options = ["--num-envs", size, "--fusion", fusion(), "--device", device]
        return [[PYTHON, HERE / "beside_mjlab.py", args.mjlab, *options]]

    graph = [PYTHON, HERE / "graph_against_plain.py", "--num-envs", size, "--device", device]
    no_mjlab = f"'{args.mjlab}' does not exist. Name a Python that has mjlab, with --mjlab"
    first = [
        # It compiles the kernels that most of the others use.
        Stage("graph", 12, lambda: [graph]),
        step_ratio("mjwarp"),
        fit("go2", 4),
        conformance("mjwarp"),
        Stage("mjlab", 5, beside_mjlab, "" if args.mjlab.exists() else no_mjlab),
        fit("g1", 5),
    ]
    others = [make(engine) for engine in ENGINES[1:] for make in (conformance, step_ratio)]
    return first if args.quick else first + others


def _lacks(engine: str) -> str:
    profile = unisim.get_profile(engine)
    return "" if profile.is_installed() else f"Install it with: {profile.install_hint}"


def run(commands: list[list[Any]], log: Path, deadline: float) -> dict[str, Any]:
    """A stage's result. It has the seconds of each command."""
    status, seconds = "passed", []
    with log.open("w") as output:
        for command in commands:
            print("$", *command, file=output, flush=True)
            began = time.monotonic()
            process = subprocess.Popen(
                command,
                stdout=output,
                stderr=subprocess.STDOUT,
                env=os.environ | {"PYTHONUNBUFFERED": "1"},
                start_new_session=True,
            )
            try:
                code = process.wait(None if deadline == math.inf else deadline - began)
                status = "FAILED" if code else status
            except subprocess.TimeoutExpired:
                status = "out of time"
            finally:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()
            seconds.append(round(time.monotonic() - began, 1))
            if status != "passed":
                break
    lines = log.read_text(errors="replace").splitlines()
    return {"status": status, "seconds": seconds, "output": lines[-SHOWN_LINES:]}


def write(folder: Path, machine: dict[str, str], results: dict[str, Any]) -> None:
    stored = {"format_version": 1, "machine": machine, "stages": results}
    write_atomically(folder / "results.json", json.dumps(stored, indent=2).encode())
    lines = ["# GPU check", "", ", ".join(map(" ".join, machine.items())), ""]
    for name, result in results.items():
        lines += [f"## {name}: {summary(result)}", "", *(f"    {x}" for x in result["output"]), ""]
    write_atomically(folder / "results.md", "\n".join(lines).encode())


def summary(result: dict[str, Any]) -> str:
    times = " + ".join(f"{seconds:.0f}" for seconds in result["seconds"])
    return f"{result['status']}, in {times} s" if times else result["status"]


def describe_machine(device: str) -> dict[str, str]:
    """Raises unless MJWarp can use the device."""
    profile = unisim.get_profile("mjwarp")
    profile.require_installed()
    name = "CPU, so nothing here is a result on a GPU"
    if device == "cuda":
        if not torch.cuda.is_available():
            raise unisim.UnavailableError(
                f"Torch {torch.__version__} sees no GPU. See that nvidia-smi shows driver 580 or"
                " later. If .venv was made on a machine with no GPU, remove it and try again."
            )
        # The stages have no rank to choose among several GPUs by.
        first = os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0]
        profile.require_gpu()
        name, os.environ["CUDA_VISIBLE_DEVICES"] = torch.cuda.get_device_name(0), first
    return {"device": name, "torch": torch.__version__, **profile.versions()}


def main() -> int:
    began, root = time.monotonic(), HERE.parents[1]
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--quick", action="store_true", help="MJWarp alone, within 8 minutes")
    parser.add_argument("--only", nargs="+", metavar="STAGE", default=[])
    parser.add_argument("--out", type=Path, default=root / "build" / "gpu-check")
    parser.add_argument("--mjlab", type=Path, default=root / ".venv-peers/mjlab/bin/python")
    parser.add_argument("--num-envs", type=int, default=4096, help="of the steps that are timed")
    parser.add_argument("--train", nargs="+", default=[], metavar="key=value", help="overrides")
    parser.add_argument("--device", default="cuda", choices=("cuda", "cpu"), help="cpu rehearses")
    args = parser.parse_args()
    results: dict[str, Any] = {}
    known = {stage.name: stage for stage in stages(args, results)}
    for name in set(args.only) - known.keys():
        parser.error(f"There is no stage '{name}'. {unisim.suggest(name, known)}")
    try:
        machine = describe_machine(args.device)
    except unisim.UnisimError as error:
        sys.exit(f"error: {error}")
    chosen = [stage for name, stage in known.items() if name in args.only or not args.only]
    for stage in chosen:
        results[stage.name] = {"status": "Not run", "seconds": [], "output": [stage.lacks]}
    args.out.mkdir(parents=True, exist_ok=True)
    write(args.out, machine, results)
    waiting = [stage for stage in chosen if not stage.lacks]
    for i, stage in enumerate(waiting):
        now, deadline = time.monotonic(), math.inf
        if args.quick:
            left = began + QUICK_SECONDS - now
            deadline = now + left * stage.share / sum(later.share for later in waiting[i:])
        print(f"{stage.name}: ", end="", flush=True)
        results[stage.name] = run(stage.commands(), args.out / f"{stage.name}.log", deadline)
        print(summary(results[stage.name]), flush=True)
        write(args.out, machine, results)
    for stage in chosen:
        if stage.lacks:
            print(f"{stage.name}: Not run. {stage.lacks}.")
    print(f"The results are in {args.out / 'results.md'}.")
    return int(any(results[stage.name]["status"] != "passed" for stage in waiting))


if __name__ == "__main__":
    sys.exit(main())
