"""The step ratio: the time of the engine alone, over that of a whole `env.step` with its resets.

    python benchmarks/step_ratio.py [--backend NAME] [--device cpu] [--rows 256 1024]

A twin of the environment's backend replays the same states and controls through the engine's own
API. The two alternate step by step, and each figure is the median of five runs.
"""

from __future__ import annotations

import argparse
import importlib
import statistics
import sys

from common import go1, milliseconds, random_action, verdict

import unisim

BACKENDS = ("mujoco", "mjwarp", "newton", "genesis")
TARGET, TARGET_FROM_ROWS, RUNS, WARM_UP = 0.80, 1024, 5, 30


def measure(backend: str, device: str, rows: int, steps: int) -> dict[str, float]:
    overrides = [f"backend={backend}", f"sim.device={device}"]
    with go1(rows, *overrides) as env, go1(rows, *overrides) as twin:
        twin.step(random_action(twin))  # Binds the fields that the task reads.
        advance = importlib.import_module(f"engines.{backend}").engine_alone(twin.sim.backend)
        for _ in range(WARM_UP):
            env.step(random_action(env))
        # An ended row's controls are gone once its step returns, so they are caught on the way in.
        applied, step_backend = env.scene.ctrl.clone(), env.sim.backend.step
        env.sim.backend.step = lambda ctrl, n: step_backend(applied.copy_(ctrl), n)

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


def report(backend: str, device: str, sizes: list[int], steps: int) -> bool:
    """Prints a table, and returns whether the target is met."""
    print(f"Flat Go1 on {backend} ({device}), {unisim.available_cores()} cores")
    print(" rows  step ratio  engine ms  env.step ms  overhead ms  resets/step  env steps/s")
    met = True
    for rows in sizes:
        m = measure(backend, device, rows, steps)
        judged = rows >= TARGET_FROM_ROWS
        met &= not judged or m["ratio"] >= TARGET
        print(
            f"{rows:5} {m['ratio']:11.2f} {m['engine']:10.1f} {m['whole']:12.1f}",
            f"{m['overhead']:12.1f} {m['resets']:12.1f} {rows / m['whole'] * 1e3:12,.0f} ",
            verdict(m["ratio"] >= TARGET, f"{TARGET:.2f}") if judged else "",
            flush=True,
        )
    return met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--backend", nargs="+", default=BACKENDS, choices=BACKENDS)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--rows", type=int, nargs="+")
    args = parser.parse_args()
    met = True
    for backend in args.backend:
        profile = unisim.get_profile(backend)
        if not profile.is_installed():
            print(f"{backend}: Not run. Install it with: {profile.install_hint}")
        elif args.device in profile.debug_devices:  # Ten times slower, so less of it.
            met &= report(backend, args.device, args.rows or [256, 1024], steps=4)
        else:
            met &= report(backend, args.device, args.rows or [256, 1024, 4096], steps=20)
    return int(not met)


if __name__ == "__main__":
    sys.exit(main())
