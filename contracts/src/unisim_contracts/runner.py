"""Runs clauses on one backend, and words what they found."""

from __future__ import annotations

import json
import shlex
import time
import traceback
from dataclasses import dataclass
from typing import Self

import torch

from unisim import (
    DataPlane,
    InvalidRequestError,
    TensorPlatformProfile,
    UnavailableError,
    get_profile,
    resolve_device,
    suggest,
)
from unisim_contracts.checks import Violation
from unisim_contracts.clause import Check, Finding, Status
from unisim_contracts.clauses import CLAUSES, sequences
from unisim_contracts.subject import Lacks, Subject


@dataclass(frozen=True)
class Outcome:
    clause: str
    status: Status
    note: str
    """For a failure: the sequence if there is one, the values, and the command that replays it."""
    seconds: float
    crashed: bool = False
    """The failure is an exception that no check expected, not a wrong value."""


def check_clause_name(name: str) -> str:
    if name not in CLAUSES:
        raise InvalidRequestError(f"There is no clause '{name}'. {suggest(name, CLAUSES)}")
    return name


class Conformance:
    """The suite, aimed at one backend. Close it, or use it in a `with` block.

    Args:
        backend: A registered name, or the profile of an adapter that is not registered.
        device: `None` is the backend's first training device, never a debug device.
        seed: Of every random state and sequence.
        quick: Runs every clause, on fewer random cases.
    """

    def __init__(
        self,
        backend: str | TensorPlatformProfile,
        device: str | None = None,
        seed: int = 0,
        quick: bool = False,
    ) -> None:
        profile = get_profile(backend) if isinstance(backend, str) else backend
        if seed < 0:
            raise InvalidRequestError(f"The seed must not be negative, but is {seed}.")
        self.subject = Subject(profile, _choose_device(profile, device), seed, quick)
        self.subject.declared  # noqa: B018  An adapter that does not load fails here, once.

    def run(self, clause: str) -> Outcome:
        return self._attempt(clause, CLAUSES[check_clause_name(clause)].check)

    def replay(self, sequence: str) -> Outcome:
        """Runs the sequence that a failure printed."""
        operations = sequences.parse_sequence(sequence)
        name = sequences.random_sequences.name
        return self._attempt(name, lambda subject: sequences.replay(subject, operations))

    def close(self) -> None:
        self.subject.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _attempt(self, name: str, check: Check) -> Outcome:
        start, crashed, threads = time.perf_counter(), False, torch.get_num_threads()
        # On five environments, Torch's threads only wait for one another, and for long on a busy
        # machine.
        torch.set_num_threads(1)
        try:
            finding = check(self.subject) or Finding()
        except Lacks as lack:
            reason = str(lack).rstrip(".")
            finding = Finding(Status.UNSUPPORTED, f"{reason[0].upper()}{reason[1:]}.")
        except Exception as error:
            crashed = not isinstance(error, Violation)
            finding = Finding(Status.FAILED, self._describe(name, error))
        finally:
            torch.set_num_threads(threads)
        return Outcome(name, finding.status, finding.note, time.perf_counter() - start, crashed)

    def _describe(self, name: str, error: Exception) -> str:
        subject, lines = self.subject, []
        command = ["unisim-conformance", "--backend", subject.profile.name]
        command += ["--device", str(subject.device)]
        command += ["--python", subject.profile.python] if subject.profile.python else []
        sequence = error.sequence if isinstance(error, Violation) else None
        if sequence is None:
            command += ["--clause", name, "--seed", str(subject.seed)]
            command += ["--quick"] if subject.quick else []
        else:
            command += ["--replay", json.dumps(sequence, separators=(",", ":"))]
            lines += ["sequence:", *(f"  {json.dumps(step)}" for step in sequence)]
        unexpected = error.__cause__ if isinstance(error, Violation) else error
        if unexpected is not None:
            lines.append("".join(traceback.format_exception(unexpected, limit=-6)).rstrip())
        if unexpected is not error:
            lines.append(str(error))
        return "\n".join([*lines, f"replay:   {shlex.join(command)}"])


def _choose_device(profile: TensorPlatformProfile, device: str | None) -> torch.device:
    profile.require_installed()
    try:
        return resolve_device(profile, device)
    except UnavailableError:
        resident = profile.data_plane is DataPlane.DEVICE_RESIDENT
        if not resident or "cpu" not in profile.debug_devices or torch.cuda.is_available():
            raise
        raise UnavailableError(
            f"Backend '{profile.name}' runs on CUDA, and Torch sees no GPU here. Pass --device cpu"
            " to check it on its debug device."
        ) from None
