"""Flat walking beside other frameworks, on the same cores, time step and solver settings.

    python benchmarks/peers.py [--rows 1024] [--environments FOLDER]

Each peer is installed into an environment of its own, with our build of Torch.
"""

from __future__ import annotations

import argparse
import importlib.metadata
import json
import subprocess
import sys
import tempfile
import venv
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from common import verdict
from frameworks.measure import NETWORKS

import unilab
import unisim

HERE = Path(__file__).absolute().parent
PEERS = {
    "mjlab": ["mjlab==1.6.0"],
    "index_unilab": ["unilab[mujoco]==1.5.2", "rsl-rl-lib==5.4.2"],
}
ROBOTS = {"quadruped": "go2_joystick", "G1": "g1_joystick"}
SOLVER = ("timestep", "iterations", "ls_iterations", "impratio", "cone", "integrator")
STEP_TARGET, PPO_TARGET = 2.0, 1.5
DIFFERENCES = """\
What still differs:
- MuJoCo's version. Much of the lead is MuJoCo's, not ours: compare the frameworks' own overheads.
- The engine: mjlab steps MJWarp, which is built for GPUs. This says nothing of its speed there.
- The model: whole bodies collide in all three, but mjlab's quadruped is a Go1 and not a Go2. Our
  G1 stands on two capsules of each sole. Its policy drives 12 joints, and the peers' all 29.
- The task: each has its own observations, rewards and resets."""


def python_of(folder: Path, packages: list[str]) -> Path:
    python, done = folder / "bin" / "python", folder / ".installed"
    if not done.exists():
        print(f"Installing {packages[0]} into {folder}", flush=True)
        venv.create(folder, with_pip=True)
        pip, torch = [python, "-m", "pip", "install", "-qq"], importlib.metadata.version("torch")
        if subprocess.run([*pip, f"torch=={torch}"]).returncode:
            index = f"https://download.pytorch.org/whl/{torch.partition('+')[2]}"
            subprocess.run([*pip, f"torch=={torch}", "--index-url", index], check=True)
        uv = [sys.executable, "-m", "uv", "--no-config", "pip", "install", "-q"]
        subprocess.run([*uv, "--python", python, *packages], check=True)
        done.touch()
    return python


def measure(
    python: Path,
    framework: str,
    robot: str,
    rows: int,
    device: str = "cpu",
    ours: Sequence[str] = (),
) -> dict[str, Any]:
    """`ours` has overrides for our own task."""
    task = unilab.load_task(ROBOTS[robot], ["training.device=cpu"])
    settings = {key: getattr(task.sim, key) for key in SOLVER} | {"decimation": task.decimation}
    command = [python, HERE / "frameworks" / "measure.py", framework, robot, str(rows)]
    command += [json.dumps(settings), device, *ours]
    with tempfile.TemporaryDirectory() as folder:
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{framework} failed:\n{done.stderr[-3000:]}")
    return json.loads(done.stdout.splitlines()[-1])


def compare(pythons: dict[str, Path], robot: str, rows: int) -> bool:
    networks = ["-".join(map(str, widths)) for widths in NETWORKS]
    print(f"\n{robot}, {rows} envs, {unisim.available_cores()} cores. PPO is in samples a second.")
    print(
        "framework     MuJoCo  env steps/s  own overhead ms",
        *(f"{'PPO ' + n:>16}" for n in networks),
    )
    rates = {}
    for name, python in pythons.items():
        m = measure(python, name, robot, rows)
        rates[name] = [m["steps"], *m["ppo"]]
        print(f"{name:13} {m['mujoco']:7} {m['steps']:11,.0f} {m['own']:16.1f}", end=" ")
        print(*(f"{rate:16,.0f}" for rate in m["ppo"]), flush=True)
    goals = [("env.step", STEP_TARGET), *((f"PPO {name}", PPO_TARGET) for name in networks)]
    met = True
    for (label, target), (ours, *theirs) in zip(
        goals, zip(*rates.values(), strict=True), strict=True
    ):
        lead = ours / max(theirs)
        met &= lead >= target
        print(f"{label} over the faster peer: {lead:.2f}, {verdict(lead >= target, str(target))}")
    return met


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=1024)
    parser.add_argument("--environments", type=Path, default=HERE.parent / ".venv-peers")
    args = parser.parse_args()
    found = {name: python_of(args.environments.absolute() / name, p) for name, p in PEERS.items()}
    results = [compare({"ours": Path(sys.executable), **found}, r, args.rows) for r in ROBOTS]
    print(f"\n{DIFFERENCES}")
    sys.exit(not all(results))
