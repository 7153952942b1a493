"""Two ranks with a core each, against two independent runs on the same cores.

python benchmarks/two_ranks.py [--rounds 3] [--iterations 20] [key=value ...]

Both are whole `unilab train` commands, and take turns. Rates come from the runs' curves, with the
first iterations left out. Linux only.
"""

from __future__ import annotations

import argparse
import os
import socket
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Sequence

from common import curve, verdict

SHARE, WARM_UP = 0.85, 3


def rate(together: bool, settings: Sequence[str]) -> float:
    """In samples a second, of both cores."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as root:
        folders, runs = [f"{root}/{0 if together else i}" for i in range(2)], []
        for index, core in enumerate(sorted(os.sched_getaffinity(0))[:2]):
            command = ["taskset", "-c", str(core), sys.executable]
            if together:
                command += ["-m", "torch.distributed.run", "--nnodes=2", f"--node-rank={index}"]
                command += ["--master-addr=127.0.0.1", f"--master-port={port}"]
            command += ["-m", "unilab", "train", *settings, f"training.run_dir={folders[index]}"]
            command += [] if together else [f"seed={index + 1}"]
            env = {**os.environ, "GLOO_SOCKET_IFNAME": "lo"}
            pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
            runs.append(subprocess.Popen(command, env=env, text=True, **pipes))
        outputs = [run.communicate()[0] for run in runs]
        if any(run.returncode for run in runs):
            sys.exit("\n".join(outputs))
        rates = (curve(folder, "Train/samples_per_second")[1] for folder in set(folders))
        return sum(statistics.harmonic_mean(each[WARM_UP:]) for each in rates)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--iterations", type=int, default=20)
    parser.add_argument("overrides", nargs="*", metavar="key=value")
    args = parser.parse_args()
    if len(os.sched_getaffinity(0)) < 2:
        sys.exit("It needs two cores.")
    settings = ["task=go1_walk_flat", "training.device=cpu", *args.overrides]
    settings.append(f"training.max_iterations={WARM_UP + args.iterations}")
    shares = []
    for turn in range(args.rounds):
        order = (False, True) if turn % 2 else (True, False)
        rates = {together: rate(together, settings) for together in order}
        shares.append(rates[True] / rates[False])
        print(f"Two ranks: {rates[True]:,.0f} samples/s. Two runs: {rates[False]:,.0f}", flush=True)
    share = statistics.median(shares)
    spread = f"{min(shares):.2f} to {max(shares):.2f}"
    print(f"Share kept: {share:.2f} ({spread}), {verdict(share >= SHARE, str(SHARE))}")
    return int(share < SHARE)


if __name__ == "__main__":
    sys.exit(main())
