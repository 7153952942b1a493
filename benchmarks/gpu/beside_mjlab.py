"""Flat walking on MJWarp beside mjlab, with the same GPU, environments, time step and solver.

    python benchmarks/gpu/beside_mjlab.py MJLAB_PYTHON [--num-envs 4096] [--fusion graph]

The robot is Go1 in both, and each has its own observations, rewards and resets.
"""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))
from common import verdict
from frameworks.measure import NETWORKS
from peers import PPO_TARGET, measure


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("python", type=Path, help="an interpreter that has mjlab")
    parser.add_argument("--num-envs", type=int, default=4096)
    parser.add_argument("--fusion", default="graph")
    parser.add_argument("--device", default="cuda:0")
    args = parser.parse_args()
    ours = ["task=go1_joystick", "backend=mjwarp", f"env.fusion.mode={args.fusion}"]
    rates = {}
    for name, python in (("ours", Path(sys.executable)), ("mjlab", args.python.absolute())):
        found = measure(python, name, "quadruped", args.num_envs, args.device, ours)
        rates[name] = found["ppo"]
        print(f"{name}, MuJoCo {found['mujoco']}: {found['steps']:,.0f} env steps/s", flush=True)
    met = True
    for widths, own, theirs in zip(NETWORKS, *rates.values(), strict=True):
        met &= (holds := own >= PPO_TARGET * theirs)
        print(
            f"PPO {'-'.join(map(str, widths))}: {own:,.0f} samples/s against {theirs:,.0f},",
            f"{own / theirs:.2f} times, {verdict(holds, str(PPO_TARGET))}",
        )
    return int(not met)


if __name__ == "__main__":
    sys.exit(main())
