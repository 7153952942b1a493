"""The rate of Go1's `env.step` with MuJoCo in a worker, over its rate with MuJoCo in process.

    python benchmarks/worker_rate.py [--python PATH] [--rows 1024] [--steps 20]

Both environments have one seed and take the same actions, so they do the same work. They alternate
step by step, and each figure is the median of five runs.
"""

from __future__ import annotations

import argparse
import statistics
import sys

import torch
from common import milliseconds, random_action, start, verdict

import unisim

RUNS, WARM_UP, TARGET, TARGET_ROWS = 5, 30, 0.90, 1024


def measure(python: str, rows: int, steps: int) -> tuple[float, ...]:
    """The ratio of the rates, and the milliseconds of a step in process and in a worker."""
    with start(rows, "seed=0") as plain, start(rows, "seed=0", f"sim.python={python}") as served:
        for _ in range(WARM_UP):
            action = random_action(plain)
            plain.step(action)
            served.step(action)
        runs = []
        for _ in range(RUNS):
            spent = {plain: 0.0, served: 0.0}
            for step in range(steps):
                action = random_action(plain)
                for env in (plain, served) if step % 2 else (served, plain):
                    spent[env] += milliseconds(env.device, env.step, action) / steps
            runs.append((spent[plain] / spent[served], spent[plain], spent[served]))
        if not torch.equal(*(env.sim.backend.get_view("qpos") for env in (plain, served))):
            sys.exit("The two environments have parted, so their times cannot be compared.")
    return tuple(map(statistics.median, zip(*runs, strict=True)))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    other = unisim.get_profile("superdex").find_python()
    parser.add_argument("--python", default=str(other or sys.executable), help="of the worker")
    parser.add_argument("--rows", type=int, nargs="+", default=[256, TARGET_ROWS])
    parser.add_argument("--steps", type=int, default=20, help="in each run")
    args = parser.parse_args()
    version = unisim.get_profile("mujoco", args.python).versions()["worker_python"]
    print(f"go1_walk_flat on mujoco, worker on Python {version}, {unisim.available_cores()} cores")
    print(" envs  rate ratio  in process ms  in a worker ms")
    met = True
    for rows in args.rows:
        ratio, plain, served = measure(args.python, rows, args.steps)
        judged = rows >= TARGET_ROWS
        met &= ratio >= TARGET or not judged
        note = verdict(ratio >= TARGET, f"{TARGET:.2f}") if judged else ""
        print(f"{rows:5} {ratio:11.2f} {plain:14.1f} {served:15.1f}  {note}", flush=True)
    return int(not met)


if __name__ == "__main__":
    sys.exit(main())
