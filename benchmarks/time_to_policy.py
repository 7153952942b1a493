"""Times the whole command that trains each joystick task, and checks that its policy is fit.

    python benchmarks/time_to_policy.py [--task NAME ...] [--seed 1 2 3] [--runs FOLDER]
        [--against 739d07e]

With `--against`, that commit's walking tasks are timed in turn with ours, and the targets are
ratios to them. Nothing else may run meanwhile.
"""

from __future__ import annotations

import argparse
import functools
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from common import verdict

HERE = Path(__file__).absolute().parent
UNILAB = (sys.executable, "-m", "unilab")
TARGETS = {
    "go2_joystick": ("go1_walk_flat", 1 / 3),
    "go1_joystick": ("go1_walk_flat", 1 / 3),
    "g1_joystick": ("g1_walk_flat", 1.5),
}
"""The earlier task that each is timed against, and the largest ratio allowed."""


def seconds_to_train(task: str, seed: int, run: Path, source: Path = HERE.parent) -> float:
    packages = os.pathsep.join(str(source / name / "src") for name in ("unisim", "unilab"))
    command = [*UNILAB, "train", f"task={task}", f"seed={seed}", f"training.run_dir={run}"]
    start = time.perf_counter()
    done = subprocess.run(command, env=os.environ | {"PYTHONPATH": packages}, capture_output=True)
    if done.returncode:
        sys.exit(done.stderr.decode())
    return time.perf_counter() - start


def is_fit(run: Path) -> bool:
    export = run / "export"
    subprocess.run([*UNILAB, "export", run, "--out", export], check=True, capture_output=True)
    return not subprocess.run([sys.executable, HERE / "fit_for_robot.py", export]).returncode


def unpack(commit: str, folder: Path) -> Path:
    """With its bytecode compiled, as an install's is."""
    folder.mkdir(parents=True)
    archive = subprocess.check_output(["git", "archive", commit], cwd=HERE.parent)
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    subprocess.run([sys.executable, "-m", "compileall", "-q", folder], check=True)
    return folder


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--task", nargs="+", default=list(TARGETS), choices=TARGETS)
    parser.add_argument("--seed", nargs="+", type=int, default=[1, 2, 3])
    parser.add_argument("--runs", type=Path, help="a new folder to keep the runs in")
    parser.add_argument("--against", metavar="COMMIT")
    args = parser.parse_args()
    runs = args.runs or Path(tempfile.mkdtemp())
    earlier = args.against and unpack(args.against, runs / "earlier")
    earlier_seconds = functools.cache(lambda task: seconds_to_train(task, 1, runs / task, earlier))
    met = True
    for task in args.task:
        for seed in args.seed:
            run, (rival, most) = runs / f"{task}_{seed}", TARGETS[task]
            seconds = seconds_to_train(task, seed, run)
            print(f"\n{task}, seed {seed}: {seconds:.0f} s", flush=True)
            if earlier:
                ratio = seconds / earlier_seconds(rival)
                met &= ratio <= most
                print(
                    f"Over the {earlier_seconds(rival):.0f} s of {rival} at {args.against}:",
                    end=" ",
                )
                print(f"{ratio:.2f}, {verdict(ratio <= most, f'{most:.2f}')}", flush=True)
            met &= is_fit(run)
    print(f"\nThe runs are in {runs}.")
    return int(not met)


if __name__ == "__main__":
    sys.exit(main())
