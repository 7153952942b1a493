"""`unilab train -m`."""

from __future__ import annotations

import contextlib
import shlex
from collections.abc import Sequence

from unilab.errors import ConfigError
from unilab.experiments.sweep import slurm
from unilab.experiments.sweep.local import share_machine, train_locally
from unilab.experiments.sweep.plan import Plan, make_plan
from unilab.runs.run_folder import RunFolder


def run_sweep(overrides: Sequence[str], at_once: int | None, unilab: str) -> int:
    """`unilab` is how the user starts the command."""
    launcher, own = slurm.split_launcher(overrides)
    if launcher:
        if at_once and launcher.array_parallelism:
            raise ConfigError("--jobs and array_parallelism set the same thing. Give one of them.")
        launcher.array_parallelism = at_once or launcher.array_parallelism
        slurm.require_slurm()
    plan = make_plan(own, for_cluster=launcher is not None)
    words = [*overrides, *[f"training.run_dir={plan.folder}"] * (not plan.names_folder)]
    command = f"{unilab} train -m {shlex.join(words)}" + f" --jobs {at_once}" * bool(at_once)
    total, stopped_by = len(plan.jobs) + len(plan.finished) + len(plan.failed), None
    if launcher:
        slurm.refuse_if_queued(plan)
    with RunFolder(plan.folder).locked():
        plan.write_command(command)
        _say(
            f"The sweep '{plan.folder}' has {_runs(total)}, {len(plan.finished)} of them finished."
        )
        for name, cause in plan.failed.items():
            _say(f"failed    {name}: {cause}")
        if plan.jobs and launcher:
            _say(f"Submitted {_runs(len(plan.jobs))} as job {slurm.submit(plan, launcher)}.")
            _say(f"  Follow them:   squeue --name={slurm.job_name(plan)}")
            _say(f"  Stop them:     scancel --name={slurm.job_name(plan)}")
            _say(f"  Read the logs: {plan.folder / 'logs'}")
        elif plan.jobs:
            slots = share_machine(plan.jobs, at_once)
            cores = f"{slots[0].cores} core{'s' * (slots[0].cores > 1)}"
            _say(
                f"Training {len(slots)} at a time, with {cores} each. Logs: {plan.folder / 'logs'}"
            )
            stopped_by = train_locally(plan, slots, _say)
            _summarize(plan, total)
    is_whole = len(plan.finished) == total
    if not is_whole and not launcher:
        _say(f"Go on with: {command}")
    if plan.finished or launcher:
        _say(f"Compare them: {unilab} compare {shlex.quote(str(plan.folder))}")
    if stopped_by and not is_whole:
        return 128 + stopped_by
    return int(bool(plan.failed) if launcher else not is_whole)


def _summarize(plan: Plan, total: int) -> None:
    failed = f", and {len(plan.failed)} failed: {', '.join(plan.failed)}" if plan.failed else ""
    _say(f"{len(plan.finished)} of {_runs(total)} finished{failed}.")


def _runs(count: int) -> str:
    return f"{count} run{'s' * (count != 1)}"


def _say(line: str) -> None:
    with contextlib.suppress(OSError):  # Runs must still save when the terminal has closed.
        print(line, flush=True)
