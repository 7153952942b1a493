"""The step ratio: the time of the engine alone, over that of a whole `env.step` with its resets.

    python benchmarks/step_ratio.py [--backend NAME] [--device cpu] [--rows 256 1024]
        [--task NAME ...] [--fusion compiled]

A twin of the environment's backend replays the same states and controls through the engine's own
API. The two alternate step by step, and each figure is the median of five runs.
"""

from __future__ import annotations

import argparse
import importlib
import itertools
import statistics
import subprocess
import sys

from common import milliseconds, random_action, start, verdict
from torch import Tensor

import unisim

BACKENDS = ("mujoco", "mjwarp", "newton", "genesis", "motrix", "drake", "superdex", "ovphysx")
FEW_ROWS = {"drake": 128, "superdex": 128}
"""Where 1,024 environments would take seconds for each step, the target holds at these."""
RUNS, WARM_UP = 5, 30


def target(task: str, fusion: str, backend: str, rows: int) -> float | None:
    if fusion != "compiled":
        return 0.80 if rows >= FEW_ROWS.get(backend, 1024) and task == "go1_walk_flat" else None
    if rows >= 1024:
        return 0.90 if task.endswith("walk_flat") else 0.85
    return 0.80 if rows >= 256 and task == "go1_walk_flat" else None


def measure(
    task: str, fusion: str, backend: str, device: str, rows: int, steps: int
) -> dict[str, float]:
    engine = importlib.import_module(f"engines.{backend}")
    overrides = [f"backend={backend}", f"sim.device={device}"]
    env = start(rows, *overrides, f"env.fusion.mode={fusion}", task=task)
    with env, start(rows, *overrides, task=task) as twin:
        twin.step(random_action(twin))  # Binds the fields that the task reads.
        advance = engine.engine_alone(twin.sim.backend)
        # An ended row's controls are gone once its step returns, so they are caught on the way in.
        # Of a delayed control, the twin holds the last substep's through the whole step.
        applied, step_backend = env.scene.ctrl.clone(), env.sim.backend.step

        def step_and_catch(ctrl: Tensor, substeps: int) -> None:
            applied.copy_(ctrl if ctrl.ndim == 2 else ctrl[:, -1])
            step_backend(ctrl, substeps)

        env.sim.backend.step = step_and_catch
        for _ in range(WARM_UP):
            env.step(random_action(env))

        runs, resets = [], 0
        for _ in range(RUNS):
            whole = alone = 0.0
            for _ in range(steps):
                for field in ("qpos", "qvel"):
                    twin.sim.transaction.write(field, None, env.sim.backend.get_view(field))
                twin.sim.forward()
                whole += milliseconds(env.device, env.step, random_action(env)) / steps
                alone += milliseconds(env.device, advance, applied, env.cfg.decimation) / steps
                resets += int(env.reset_buf.sum())
            runs.append((alone / whole, alone, whole, whole - alone))
    medians = map(statistics.median, zip(*runs, strict=True))
    names = ("ratio", "engine", "whole", "overhead")
    return {**dict(zip(names, medians, strict=True)), "resets": resets / (RUNS * steps)}


def report(task: str, fusion: str, backend: str, device: str, sizes: list[int], steps: int) -> bool:
    """Prints a table, and returns whether the target is met."""
    print(f"{task}, {fusion}, on {backend} ({device}), {unisim.available_cores()} cores")
    print(" envs  step ratio  engine ms  env.step ms  overhead ms  resets/step  env steps/s")
    met = True
    for rows in sizes:
        m = measure(task, fusion, backend, device, rows, steps)
        least = target(task, fusion, backend, rows)
        met &= m["ratio"] >= (least or 0)
        print(
            f"{rows:5} {m['ratio']:11.2f} {m['engine']:10.1f} {m['whole']:12.1f}",
            f"{m['overhead']:12.1f} {m['resets']:12.1f} {rows / m['whole'] * 1e3:12,.0f} ",
            verdict(m["ratio"] >= least, f"{least:.2f}") if least else "",
            flush=True,
        )
    return met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--backend", nargs="+", default=BACKENDS, choices=BACKENDS)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--rows", type=int, nargs="+")
    parser.add_argument("--task", nargs="+", default=["go1_walk_flat"])
    parser.add_argument("--fusion", nargs="+", default=["plain"])
    args = parser.parse_args()
    met = True
    for task, fusion, backend in itertools.product(args.task, args.fusion, args.backend):
        profile, case = unisim.get_profile(backend), (task, fusion, backend, args.device)
        if not profile.is_installed():
            print(f"{backend}: Not run. Install it with: {profile.install_hint}")
        elif profile.in_process and (python := profile.find_python()):
            # The engine's own API is in that Python alone.
            again = [*sys.argv, "--backend", backend, "--task", task, "--fusion", fusion]
            met &= not subprocess.run([python, *again]).returncode
        elif backend in FEW_ROWS:
            met &= report(*case, args.rows or [FEW_ROWS[backend]], steps=4)
        elif args.device in profile.debug_devices:  # Ten times slower, so less of it.
            met &= report(*case, args.rows or [256, 1024], steps=4)
        else:
            met &= report(*case, args.rows or [256, 1024, 4096], steps=20)
    return int(not met)


if __name__ == "__main__":
    sys.exit(main())
