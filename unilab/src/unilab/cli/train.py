"""`unilab train`."""

from __future__ import annotations

import argparse
import os
import shlex
import shutil
import sys
from pathlib import Path

from unilab.cli.common import number
from unilab.errors import ConfigError
from unilab.experiments import SWEEP_NOTE


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "overrides",
        nargs="*",
        metavar="key=value",
        help="task=NAME or task=FILE.yaml, then any of backend=, algo=, terrain=, seed=,"
        " env.*, algo.* and training.*",
    )
    parser.add_argument("--resume", metavar="DIR", help="go on from a run's latest checkpoint")
    parser.add_argument(
        "-m",
        "--multirun",
        action="store_true",
        help="train a run for each combination of values, such as seed=1,2,3, or go on with them",
    )
    parser.add_argument(
        "--jobs",
        metavar="N",
        type=number(int, 1),
        help="with -m, the runs to train at once; default: one for each core, or for each GPU",
    )


def run(args: argparse.Namespace) -> int:
    _refuse_mixed_modes(args)
    if args.multirun:
        from unilab.cli.sweep import run_sweep

        return run_sweep(args.overrides, args.jobs, _program())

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


def _refuse_mixed_modes(args: argparse.Namespace) -> None:
    if args.resume is not None and (note := Path(args.resume, SWEEP_NOTE).expanduser()).is_file():
        raise ConfigError(f"'{args.resume}' is a sweep. Go on with it by the command in '{note}'.")
    if args.multirun and args.resume is not None:
        raise ConfigError("A sweep goes on when you give its command again. Leave out --resume.")
    if args.multirun and "TORCHELASTIC_RUN_ID" in os.environ:
        raise ConfigError("A sweep starts its own processes. Leave out torchrun.")
    for_sweeps = ["--jobs"] * bool(args.jobs)
    for_sweeps += [text for text in args.overrides if text.startswith(("hydra/", "hydra."))]
    if for_sweeps and not args.multirun:
        raise ConfigError(f"'{for_sweeps[0]}' has no effect on a single run. Add -m.")


def _program() -> str:
    """`make train` leaves the virtual environment off the user's path."""
    return "unilab" if shutil.which("unilab") else f"{shlex.quote(sys.executable)} -m unilab"


def _next_steps(run_dir: Path) -> list[str]:
    """Commands to paste."""
    unilab = _program()
    run, policy = shlex.quote(str(run_dir)), shlex.quote(str(run_dir / "export"))
    return [
        f"  Watch it in a browser:     {unilab} play {run}",
        f"  Score it:                  {unilab} eval {run}",
        f"  Try it on other engines:   {unilab} crosscheck {run}",
        f"  Export it for a robot:     {unilab} export {run} --out {policy}",
    ]
