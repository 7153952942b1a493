"""`unilab train`."""

from __future__ import annotations

import argparse
import shlex
import shutil
import sys
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "overrides",
        nargs="*",
        metavar="key=value",
        help="task=NAME or task=FILE.yaml, then any of backend=, algo=, terrain=, seed=,"
        " env.*, algo.* and training.*",
    )
    parser.add_argument("--resume", metavar="DIR", help="go on from a run's latest checkpoint")


def run(args: argparse.Namespace) -> int:
    from unilab.distributed.job import joined
    from unilab.distributed.placement import reserve_gpu
    from unilab.runs.compose import load_run

    reserve_gpu(args.overrides, args.resume)
    with joined() as ranks:
        cfg = load_run(None, args.overrides) if args.resume is None else None

        # Loading the learner takes seconds, which a mistyped key need not wait for.
        from unilab.training.train import resume, train

        result = resume(args.resume, args.overrides) if cfg is None else train(cfg)
    folder, lines = shlex.quote(str(result.run_dir)), []
    if count := result.diverged_rows:
        lines.append(f"{count} episodes diverged and were reset: see diverged.safetensors.")
    if result.stopped_by is None:
        lines += [f"Trained for {result.iteration} iterations. Next:", *_next_steps(result.run_dir)]
    else:
        command = f"{'torchrun ... -m ' * (ranks.size > 1)}unilab train --resume {folder}"
        lines.append(f"Saved iteration {result.iteration}. Go on with: {command}")
    if ranks.writes:
        print(*lines, sep="\n")
    return 0 if result.stopped_by is None else 128 + result.stopped_by


def _next_steps(run_dir: Path) -> list[str]:
    """Commands to paste. `make train` leaves the virtual environment off the user's path."""
    unilab = "unilab" if shutil.which("unilab") else f"{shlex.quote(sys.executable)} -m unilab"
    run, policy = shlex.quote(str(run_dir)), shlex.quote(str(run_dir / "export"))
    return [
        f"  Watch it in a browser:     {unilab} play {run}",
        f"  Score it:                  {unilab} eval {run}",
        f"  Try it on other engines:   {unilab} crosscheck {run}",
        f"  Export it for a robot:     {unilab} export {run} --out {policy}",
    ]
