"""`StepGraph`: the mode `graph`, which replays a whole step as one CUDA graph."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from unilab.errors import RunError
from unilab.fusion.capturable import are_built_in, refuse, users_numbers
from unilab.fusion.kernels import TURN_OFF
from unilab.fusion.recording import StepRecording
from unilab.fusion.watch import ConfigWatch

if TYPE_CHECKING:
    from unilab.envs import ManagerBasedRlEnv

WARM_UP_STEPS = 2
"""They bind views and make constants, which must not be part of a graph."""
SETTLING_STEPS = 300
FIRST_AUDIT = 500
"""Replays until the step is recorded again. Each wait is four times the one before."""

_ON_A_CPU, _ON_A_GPU = (1e-5, 0.0), (1e-2, 0.1)
"""A tolerance, and the share of a tensor's values that may exceed it.

A GPU's engine sums in no fixed order, so the plain step does not repeat itself exactly either.
"""


class StepGraph:
    """Runs plain steps, records two, and replays the second if the two are the same.

    Before it trusts a graph, it takes one step both ways from the same state. A graph holds the
    numbers in the terms' configs, but for rewards' weights and velocity commands' ranges. When
    another changes, plain steps run until none has changed for a while.

    Args:
        env: Its backend is materialized.
        advance: Takes a plain step, and returns a tree of its results.
        show: Makes such results the environment's latest.
    """

    def __init__(
        self, env: ManagerBasedRlEnv, advance: Callable[[Tensor], Any], show: Callable[[Any], None]
    ) -> None:
        self._env, self._advance, self._show = env, advance, show
        self._capture = env.sim.backend.bind_step_capture()
        env.sim.may_wait = False
        self.replays = 0
        """How many steps have been replayed."""
        self._action = env.action_manager.action
        self._watch, self._key = ConfigWatch(()), None
        self._audit_interval, self._has_captured = FIRST_AUDIT, False
        self.start_over()

    def start_over(self, plain_steps: int = WARM_UP_STEPS) -> None:
        self._plain_steps, self._replays_left = plain_steps, 0
        self._recording: StepRecording | None = None
        self._is_captured = False

    def step(self, action: Tensor) -> None:
        env = self._env
        env.sim.forward()
        self._action = action.detach().to(env.action_manager.action)
        self._notice_changes()
        if self._plain_steps:
            self._plain_steps -= 1
            self._show(self._advance(self._action))
        elif self._recording is not None and self._replays_left:
            self._replays_left -= 1
            self.replays += 1
            self._recording.replay()
            self._show(self._recording.results())
        else:
            self._record_and_check()

    def _notice_changes(self) -> bool:
        env = self._env
        rewards = [term for term in env.cfg.rewards.values() if term is not None]
        key: Any = (self._capture.key, [(term.func, term.weight == 0) for term in rewards])
        if key == self._key and not self._watch.has_changed():
            return False
        on_host = [*rewards]
        if are_built_in(env):  # A term of the user's might read them too.
            for command in env.command_manager.stateful_terms.values():
                # It reads these through `host_input` alone.
                on_host += getattr(command, "_configs_read_on_host", ())
        self._watch = ConfigWatch((env.cfg, *(term.params for term in rewards)), but=on_host)
        self._key = key
        self.start_over(SETTLING_STEPS if self._has_captured else WARM_UP_STEPS)
        return True

    def _record_and_check(self) -> None:
        env, earlier, is_audit = self._env, self._recording, self._is_captured
        start = None if earlier is None else env.state_dict()
        recording = self._record()
        if self._notice_changes():
            return
        if earlier is not None and start is not None:
            # Over a long time a cache may drop a constant, and make it again.
            term = recording.tape.first_difference(earlier.tape, equal_values_suffice=is_audit)
            if term is None and repr(recording.numbers) != repr(earlier.numbers):
                term = "A term that logs a Python number"
            if term is not None:
                refuse(
                    term,
                    "does other work in one step than in another, so it depends on a value on the"
                    " host or replaces a tensor. Keep what changes in a tensor, and edit that in"
                    " place",
                )
            self._capture_and_compare(recording, start)
            self._has_captured = self._is_captured = True
            self._replays_left = self._audit_interval
            self._audit_interval *= 4 if is_audit else 1
        self._recording = recording

    def _record(self) -> StepRecording:
        env = self._env
        recording = env.fusion.recording = StepRecording(env, self._capture)
        numbers = users_numbers(env)
        try:
            recording.record(lambda: self._advance(recording.host_input(lambda: self._action)))
        finally:
            env.fusion.recording = None
        self._show(recording.results())
        recording.tape.finish()
        for term, fault in recording.tape.faults:
            refuse(term, fault)
        for (term, name), value in users_numbers(env).items():
            if numbers.get((term, name)) != value:
                refuse(term, f"changes its attribute '{name}' on the host. Keep that in a tensor")
        return recording

    def _capture_and_compare(self, recording: StepRecording, start: Mapping[str, Any]) -> None:
        """Takes the step that was just recorded once more, as a graph."""
        env = self._env
        plain = dict(_by_name(self._outcome()))
        try:
            recording.capture()
            env.load_state_dict(start)
            recording.replay()
        except RuntimeError as error:
            cause = str(error).splitlines()[0].rstrip(".")
            raise RunError(
                f"The step cannot be captured: {cause}. To go on, {TURN_OFF}."
            ) from error
        self._show(recording.results())
        self._plain_steps = 0
        tolerance, share = _ON_A_CPU if env.device.type == "cpu" else _ON_A_GPU
        close = functools.partial(torch.isclose, rtol=tolerance, atol=tolerance, equal_nan=True)
        for name, values in _by_name(self._outcome()):
            if (~close(values, plain[name])).sum() > share * values.numel():
                self.start_over()
                raise RunError(
                    f"A step's graph does not give the '{name}' that the plain step gives. A term"
                    f" may do work outside Torch. To go on, {TURN_OFF}."
                )

    def _outcome(self) -> dict[str, Any]:
        """The solver's own state is left out, since it is the least exact."""
        state = self._env.state_dict()
        fields = state.pop("sim")["fields"]
        del state["curriculum"], state["reward"]
        return {"qpos": fields["qpos"], "qvel": fields["qvel"], **state}


def _by_name(tree: Any, name: str = "") -> Iterator[tuple[str, Tensor]]:
    if isinstance(tree, Tensor):
        yield name.lstrip("/"), tree
    for key, item in tree.items() if isinstance(tree, dict) else ():
        yield from _by_name(item, f"{name}/{key}")
