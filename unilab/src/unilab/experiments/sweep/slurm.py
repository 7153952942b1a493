"""Submits a sweep's runs to Slurm as one job array, through submitit."""

from __future__ import annotations

import contextlib
import dataclasses
import getpass
import io
import os
import shutil
import signal
import subprocess
from collections.abc import Sequence
from typing import Annotated, Any

import pydantic
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException

import unisim
from unilab.config import Count
from unilab.config.base import unknown_key
from unilab.errors import ConfigError, RunError
from unilab.experiments.sweep.job import Job
from unilab.experiments.sweep.plan import Plan
from unilab.runs.fingerprints import digest

_CHOICE, _PREFIX, _SLURM = "hydra/launcher", "hydra.launcher.", "submitit_slurm"
_Whole = Annotated[int, pydantic.Field(ge=0)]


@pydantic.dataclasses.dataclass(config=pydantic.ConfigDict(coerce_numbers_to_str=True))
class Launcher:
    """What each run asks of Slurm. The keys are those of Hydra's own launcher for submitit."""

    timeout_min: Count = 60
    cpus_per_task: Count = 4
    mem_gb: Count | None = None
    gpus_per_node: _Whole | None = None
    gres: str | None = None
    partition: str | None = None
    qos: str | None = None
    account: str | None = None
    constraint: str | None = None
    exclude: str | None = None
    comment: str | None = None
    array_parallelism: Count | None = None
    signal_delay_s: Count = 90
    max_num_timeout: _Whole = 20
    setup: list[str] | None = None
    additional_parameters: dict[str, Any] | None = None


def split_launcher(overrides: Sequence[str]) -> tuple[Launcher | None, list[str]]:
    """The launcher, if Slurm is chosen, and the overrides of the runs."""
    chosen, values, rest = None, {}, []
    known = [field.name for field in dataclasses.fields(Launcher)]
    for text in overrides:
        key, _, value = text.lstrip("+").partition("=")
        if not key.startswith(("hydra/", "hydra.")):
            rest.append(text)
        elif key == _CHOICE:
            chosen = value
        elif key.startswith(_PREFIX) and (name := key.removeprefix(_PREFIX)) in known:
            values[name] = _parse_value(text, value)
        elif key.startswith("hydra.sweep."):
            raise ConfigError(f"'{key}' is not used. Name the folder with training.run_dir.")
        else:
            raise unknown_key(key, key, [_CHOICE, *(_PREFIX + name for name in known)])
    if chosen not in (None, _SLURM):
        raise ConfigError(
            f"There is no launcher '{chosen}'. Use {_CHOICE}={_SLURM}, or leave it out to train on"
            " this machine."
        )
    if chosen is None:
        for name in values:
            raise ConfigError(f"'{_PREFIX}{name}' has no effect without {_CHOICE}={_SLURM}.")
        return None, rest
    try:
        launcher = Launcher(**values)
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        raise ConfigError(f"'{_PREFIX}{first['loc'][0]}' cannot be used: {first['msg']}.") from None
    if launcher.signal_delay_s + 60 >= 60 * launcher.timeout_min:
        raise ConfigError(
            f"A run would be told to stop as soon as it starts. Raise {_PREFIX}timeout_min, or"
            f" lower {_PREFIX}signal_delay_s, which Slurm may lengthen by a minute."
        )
    return launcher, rest


def require_slurm() -> None:
    try:
        import submitit  # noqa: F401
    except ImportError:
        raise ConfigError("Slurm needs the package submitit. Run 'pip install submitit'.") from None
    for program in ("sbatch", "srun", "squeue"):
        if not shutil.which(program):
            raise ConfigError(
                f"This machine has no '{program}'. Give the command on the cluster's login node,"
                f" or leave out {_CHOICE} and its keys to train here."
            )


def job_name(plan: Plan) -> str:
    return f"unilab-{digest(str(plan.folder.resolve()))[:8]}"


def refuse_if_queued(plan: Plan) -> None:
    """Two jobs would otherwise train one run."""
    name = job_name(plan)
    command = ["squeue", "--noheader", f"--user={getpass.getuser()}", f"--name={name}", "-o", "%i"]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise RunError(f"Slurm does not answer: {' '.join(done.stderr.split())}")
    if done.stdout.split():
        raise RunError(
            f"Slurm still has jobs of the sweep '{plan.folder}'. Wait for them, or stop them with"
            f" 'scancel --name={name}', and then give the command again."
        )


def submit(plan: Plan, launcher: Launcher) -> str:
    """Returns the number of the job array, without waiting for it."""
    import submitit

    asked = {key: value for key, value in vars(launcher).items() if value is not None}
    asked |= {"time": asked.pop("timeout_min"), "job_name": job_name(plan)}
    if "mem_gb" in asked:
        asked["mem"] = f"{asked.pop('mem_gb')}G"
    folder = plan.folder.absolute() / "logs" / "slurm"
    if "%" in str(folder):
        raise ConfigError(f"Slurm reads the '%' in '{folder}' as a pattern. Use another folder.")
    executor = submitit.SlurmExecutor(folder, max_num_timeout=asked.pop("max_num_timeout"))
    executor.update_parameters(stderr_to_stdout=True, **asked)
    try:
        # submitit prints what sbatch said, which the error repeats.
        with contextlib.redirect_stderr(io.StringIO()), executor.batch():
            jobs = [executor.submit(_Task(job, launcher.cpus_per_task)) for job in plan.jobs]
    except submitit.core.utils.FailedJobError as error:
        reason = " ".join(str(error).split()).rstrip(".")
        raise RunError(f"Slurm has refused the sweep: {reason}. See the {_PREFIX}* keys.") from None
    return str(jobs[0].job_id).partition("_")[0]


@dataclasses.dataclass(frozen=True)
class _Task:
    job: Job
    cores: int

    def __call__(self) -> None:
        # submitit would queue the job again in the middle of an iteration. The run saves first.
        warning = signal.Signals[f"SIG{os.environ.get('SUBMITIT_PREEMPT_SIGNAL', 'USR2')}"]
        queue_again = signal.signal(warning, signal.SIG_DFL)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        result = self.job.train(min(self.cores, unisim.available_cores()))
        if result.iteration >= self.job.config["training"]["max_iterations"]:
            return
        if result.stopped_by == warning:
            signal.signal(warning, queue_again)
            signal.raise_signal(warning)
        raise SystemExit(128 + (result.stopped_by or 0))

    def checkpoint(self) -> Any:
        """What submitit queues again. The same task goes on from the run's own checkpoint."""
        import submitit

        return submitit.helpers.DelayedSubmission(self)


def _parse_value(text: str, value: str) -> Any:
    try:
        parsed = OverridesParser.create().parse_override(f"key={value}")
    except HydraException:
        raise ConfigError(f"The override '{text}' does not parse. Quote its value.") from None
    # A launcher is not swept, and Slurm takes commas, as in a list of partitions.
    return value if parsed.is_sweep_override() else parsed.value()
