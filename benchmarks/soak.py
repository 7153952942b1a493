"""The memory of a long run, with resets, randomization, a curriculum, curves and checkpoints.

python benchmarks/soak.py [--minutes 30] [key=value ...]

It has few rows, so that a leak in each step, iteration or checkpoint is repeated often. Linux only.
"""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from common import curve, verdict

GROWTH = 0.02
SETTINGS = (
    "task=go1_walk_rough",
    "training.device=cpu",
    "training.max_iterations=1000000000",
    "training.save_interval=50",
    "training.torch_threads=1",
    "sim.num_threads=1",
    "env.scene.num_envs=16",
    "env.episode_length_s=2",
    "env.events.foot_friction.mode=reset",
    "env.events.payload.mode=reset",
    "algo.num_steps_per_env=8",
    "algo.num_learning_epochs=1",
)


def resident_megabytes(pid: int) -> float:
    pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 1e6


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=30, help="the first sixth is warm-up")
    parser.add_argument("overrides", nargs="*", metavar="key=value")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as output:
        command = [sys.executable, "-m", "unilab", "train", *SETTINGS, *args.overrides]
        run = subprocess.Popen([*command, f"training.run_dir={folder}"], stderr=output)
        start, samples = time.monotonic(), []
        try:
            while (minute := (time.monotonic() - start) / 60) < args.minutes:
                if run.poll() is not None:
                    output.seek(0)
                    sys.exit(f"The run ended early:\n{output.read()[-2000:]}")
                if minute >= args.minutes / 6:
                    samples.append(resident_megabytes(run.pid))
                    if len(samples) % 30 == 1:
                        print(f"Minute {minute:4.1f}: {samples[-1]:.1f} MB", flush=True)
                time.sleep(2)
        finally:
            run.terminate()
            run.wait(60)
        _, episodes = curve(folder, "Train/episodes")
        saved = len(list(Path(folder).glob("checkpoints/*")))
    print(f"{len(episodes):,} iterations, {sum(episodes):,.0f} episodes, {saved} checkpoints")
    first, peak, last = samples[0], max(samples), samples[-1]
    print(f"Resident: {first:.1f} MB after warm-up, {peak:.1f} MB at most, {last:.1f} MB at last")
    growth = peak / first - 1
    print(f"Growth: {growth:.2%}, {verdict(growth < GROWTH, f'under {GROWTH:.0%}')}")
    return int(growth >= GROWTH)


if __name__ == "__main__":
    sys.exit(main())
