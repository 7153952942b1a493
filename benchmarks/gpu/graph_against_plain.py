"""The mode `graph` beside the plain step on MJWarp: whether they agree, and the time of each.

    python benchmarks/gpu/graph_against_plain.py [--task NAME] [--num-envs 4096] [--device cuda]

A GPU's engine does not repeat itself exactly, and contacts make any difference grow. So each step
starts from one state, and a second plain step shows how much of a difference is the engine's.
"""

from __future__ import annotations

import argparse
import statistics
import sys
from pathlib import Path

import torch

import unilab

sys.path.insert(0, str(Path(__file__).parents[1]))
from common import milliseconds, random_action, start, verdict

TOLERANCE, WARM_UP, RUNS = 1e-3, 8, 5


def values(state: unilab.TorchEnvState) -> torch.Tensor:
    parts = [*state.obs.values(), state.reward, state.terminated, state.time_outs]
    return torch.cat([part.float().flatten() for part in parts])


def agree(replayed: unilab.ManagerBasedRlEnv, plain: unilab.ManagerBasedRlEnv, steps: int) -> bool:
    errors: dict[str, list[torch.Tensor]] = {"graph": [], "plain again": []}
    replays, resets = replayed.fusion.graph.replays, 0
    for _ in range(steps):
        state, action, results = replayed.state_dict(), random_action(replayed), []
        for _ in range(2):
            plain.load_state_dict(state)
            results.append(values(plain.step(action)))
        errors["plain again"].append((results[1] - results[0]).abs())
        errors["graph"].append((values(replayed.step(action)) - results[0]).abs())
        resets += int(replayed.reset_buf.sum())
    replayed.sim.backend.check_health()
    replays = replayed.fusion.graph.replays - replays
    print(f"{replays} of {steps} steps were replays, with {resets:,} resets.")
    shares = {}
    for name, parts in errors.items():
        error = torch.cat(parts)
        shares[name] = float((~(error <= TOLERANCE)).float().mean())
        print(
            f"{name:12} against plain: largest difference {float(error.max()):.1e},",
            f"and {shares[name]:.3%} of values beyond {TOLERANCE}",
        )
    holds = replays > 0 and shares["graph"] <= 2 * shares["plain again"] + 1e-4
    print(verdict(holds, "the bound of twice the engine's own share"), flush=True)
    return holds


def time_of_step(env: unilab.ManagerBasedRlEnv, steps: int) -> float:
    """Steps follow each other with no wait, as in a rollout."""
    actions = [random_action(env) for _ in range(steps)]
    return milliseconds(env.device, lambda: [env.step(action) for action in actions]) / steps


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--task", default="go2_joystick")
    parser.add_argument("--num-envs", type=int, default=4096)
    parser.add_argument("--steps", type=int, default=50)
    parser.add_argument("--device", default="cuda")
    args = parser.parse_args()
    on_device = "backend=mjwarp", f"sim.device={args.device}"
    envs = {
        mode: start(args.num_envs, *on_device, f"env.fusion.mode={mode}", task=args.task)
        for mode in ("graph", "plain")
    }
    for env in envs.values():
        time_of_step(env, WARM_UP)
    holds = agree(*envs.values(), args.steps)
    runs = [[time_of_step(env, args.steps) for env in envs.values()] for _ in range(RUNS)]
    for mode, times in zip(envs, zip(*runs, strict=True), strict=True):
        step = statistics.median(times)
        print(f"{mode}: {step:.2f} ms a step, {args.num_envs / step * 1e3:,.0f} env steps/s")
    return int(not holds)


if __name__ == "__main__":
    sys.exit(main())
