"""Two ranks, each with a network namespace and a working folder of its own, train cart-pole.

sudo python benchmarks/two_machines.py [--kill] [key=value ...]

They must reach the top score and end with equal weights. With `--kill`, rank 1 is killed halfway,
and torchrun restarts the job. It needs Linux and iproute2, and removes its namespaces.
"""

from __future__ import annotations

import argparse
import contextlib
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from common import verdict

import unilab
from unilab.cli import main as unilab_command
from unilab.runs.checkpoint import load_checkpoint, save_checkpoint
from unilab.training.trainer import Trainer

TOP_SCORE = 9.5
ADDRESSES = ("192.0.2.1", "192.0.2.2")


@contextlib.contextmanager
def machines() -> Iterator[list[str]]:
    """Two namespaces with a cable between them, and no other route."""

    def ip(words: str) -> None:
        subprocess.run(["ip", *words.split()], check=True)

    names = [f"unilab-{os.getpid()}-{index}" for index in range(2)]
    with contextlib.ExitStack() as undo:
        for name in names:
            ip(f"netns add {name}")
            undo.callback(ip, f"netns delete {name}")
        ip(f"-n {names[0]} link add cable type veth peer name cable netns {names[1]}")
        for name, address in zip(names, ADDRESSES, strict=True):
            ip(f"-n {name} address add {address}/24 dev cable")
            ip(f"-n {name} link set cable up")
            ip(f"-n {name} link set lo up")
        yield names


def rank(kill: bool, settings: list[str]) -> int:
    """`unilab train`, which also stores this rank's own weights, normalizers and Adam."""
    iterate = Trainer.iterate

    def watched(trainer: Trainer) -> dict[str, float]:
        figures, last = iterate(trainer), trainer.cfg.training.max_iterations
        if trainer.iteration == last:
            save_checkpoint(Path("learner"), trainer.learner.save())
        doomed = kill and trainer.ranks.index == 1 and not Path("killed").exists()
        if doomed and trainer.iteration == last // 2 + 1:
            Path("killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return figures

    Trainer.iterate = watched
    return unilab_command(["train", "task=cartpole", "training.run_dir=run", *settings])


def leaves(tree: Any) -> list[Any]:
    if isinstance(tree, dict):
        return [leaf for branch in tree.values() for leaf in leaves(branch)]
    return tree.flatten().tolist() if isinstance(tree, torch.Tensor) else [tree]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kill", action="store_true")
    parser.add_argument("overrides", nargs="*", metavar="key=value")
    args = parser.parse_args()
    if "TORCHELASTIC_RUN_ID" in os.environ:
        return rank(
            args.kill, ["training.device=cpu", "training.save_interval=10", *args.overrides]
        )
    with machines() as names, tempfile.TemporaryDirectory() as root:
        homes, jobs = [Path(root, name) for name in names], []
        for index, (name, home) in enumerate(zip(names, homes, strict=True)):
            home.mkdir()
            command = ["ip", "netns", "exec", name, sys.executable, "-m", "torch.distributed.run"]
            command += ["--nnodes=2", f"--max-restarts={int(args.kill)}", "--rdzv-backend=c10d"]
            command += [f"--rdzv-endpoint={ADDRESSES[0]}", f"--rdzv-conf=is_host={int(not index)}"]
            command += [f"--local-addr={ADDRESSES[index]}", str(Path(__file__).resolve())]
            env = {**os.environ, "GLOO_SOCKET_IFNAME": "cable"}
            jobs.append(subprocess.Popen([*command, *sys.argv[1:]], cwd=home, env=env))
        try:
            if any(job.wait() for job in jobs):
                sys.exit("The job failed.")
        finally:
            for job in jobs:
                job.terminate()
        first, second = (leaves(load_checkpoint(home / "learner")) for home in homes)
        (folder,) = Path(root).glob("*/run")
        score = unilab.evaluate(unilab.TrainedRun(folder), episodes=64)
    top, equal = score["falls"] == 0 and score["return"] > TOP_SCORE, first == second
    print(f"Return {score['return']:.2f} of 10, {score['falls']} falls, {verdict(top, 'the top')}")
    print(f"The learners, {len(first):,} numbers each: {verdict(equal, 'equality, bit for bit')}")
    return int(not (top and equal))


if __name__ == "__main__":
    sys.exit(main())
