"""Runs the controller in real time, and leaves the robot in damping however that ends."""

from __future__ import annotations

import contextlib
import dataclasses
import gc
import signal
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from unilab_robot.errors import RobotError
from unilab_robot.policy import Policy
from unilab_robot.unitree.controller import DAMPING, POLICY, Controller
from unilab_robot.unitree.link import Command, Link
from unilab_robot.unitree.log import Recorder
from unilab_robot.unitree.operator import HELP, Operator, keyboard
from unilab_robot.unitree.robots import robot_for
from unilab_robot.unitree.settings import Settings

# Ctrl-Z is among them, since a suspended controller would leave the motors stiff.
_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGTSTP", "SIGUSR1", "SIGUSR2", "SIGALRM")
_LISTENING_SECONDS, _LAST_COMMANDS, _POLL_SECONDS = 0.5, 25, 0.02


def run(folder: Path, interface: str, settings: Settings, log: Path | None) -> int:
    """Drives the robot until a signal comes, and returns that signal's number."""
    policy = Policy(folder)
    robot = robot_for(policy)
    link = Link(robot, interface)
    log = log or Path("robot_logs", time.strftime(f"{robot.name.lower()}_%Y%m%d_%H%M%S.jsonl"))
    header = {
        "robot": robot.name,
        "export": str(folder.absolute()),
        "task": policy.manifest["task"],
        "iteration": policy.manifest["iteration"],
        "joints": robot.motors,
        "settings": dataclasses.asdict(settings),
    }
    with contextlib.closing(Recorder(log, header)) as recorder, caught_signals() as signals:
        recorder.say(f"The log is {log}. Waiting for a {robot.name} on {interface}.")
        if _wait_for_robot(link, signals):
            controller = Controller(policy, robot, settings, recorder.say)
            loop = _Loop(controller, link, recorder, settings, policy.step_dt)
            with keyboard() as typed:
                recorder.say(f"The robot is in damping.\n{HELP}")
                loop.run(typed, signals)
    return signals[0]


@contextlib.contextmanager
def caught_signals() -> Iterator[list[int]]:
    """Gives a list that collects the signals which would have ended or suspended the process."""
    caught: list[int] = []
    numbers = [getattr(signal, name) for name in _SIGNALS]
    before = [signal.signal(number, lambda number, _: caught.append(number)) for number in numbers]
    try:
        yield caught
    finally:
        for number, handler in zip(numbers, before):
            signal.signal(number, handler)


def _wait_for_robot(link: Link, signals: list[int]) -> bool:
    """Sends nothing. A G1 takes only commands that echo a field of its state."""
    while not link.read_state().quat.any() and not signals:
        time.sleep(_POLL_SECONDS)
    time.sleep(_LISTENING_SECONDS)
    if not signals and link.read_command().has_gains:
        raise RobotError(
            "Another program is commanding the motors, so nothing was sent. Release the robot's own"
            " controller from its remote or app, and stop any other 'unilab-robot run'."
        )
    return not signals


class _Loop:
    def __init__(
        self,
        controller: Controller,
        link: Link,
        recorder: Recorder,
        settings: Settings,
        step_dt: float,
    ) -> None:
        self._controller, self._link, self._recorder = controller, link, recorder
        self._max_late, self._step_dt = settings.max_late, step_dt
        self._operator = Operator(settings.dead_zone)
        self._sending, self._ended = threading.Lock(), threading.Event()
        self._due = self._quiet_until = time.monotonic()

    def run(self, typed: Callable[[], str], signals: list[int]) -> None:
        gc.freeze()  # A full collection would search all that the imports made, within one tick.
        watchdog = threading.Thread(target=self._watch, daemon=True)
        watchdog.start()
        reason = "the program failed"
        try:
            while not signals:
                self._tick(typed)
                time.sleep(max(0.0, self._due - time.monotonic()))
            reason = f"the program got {signal.Signals(signals[0]).name}"
        finally:
            self._ended.set()
            self._controller.damp(reason)
            # The robot keeps its last command, and any one message may be lost.
            for _ in range(_LAST_COMMANDS):
                self._link.send_command(self._controller.damping)
                time.sleep(_POLL_SECONDS)
            watchdog.join()

    def _tick(self, typed: Callable[[], str]) -> None:
        controller, link, origin = self._controller, self._link, self._recorder.origin
        began, state = time.monotonic(), link.read_state()
        request = self._operator.request(link.read_remote(), typed(), controller.mode == POLICY)
        command = controller.tick(began, state, request)
        command, late = self._send(command)
        if late > self._step_dt / 2 and controller.mode != DAMPING and began >= self._quiet_until:
            self._quiet_until = began + 1  # The log has every tick's lateness.
            self._recorder.say(f"A tick was {late * 1000:.0f} ms late.")
        self._recorder.record(
            {
                "time": began - origin,
                "sent": time.monotonic() - origin,
                "late": late,
                "mode": controller.mode,
                "command": controller.velocity,
                **state._asdict(),
                "target": command.position,
                "stiffness": command.stiffness,
                "damping": command.damping,
            }
        )

    def _send(self, command: Command) -> tuple[Command, float]:
        """Lateness is judged under the lock, so that nothing undoes the watchdog's damping."""
        with self._sending:
            now = time.monotonic()
            late = now - self._due
            if late > self._max_late:
                command = self._controller.damp(f"the loop was {late * 1000:.0f} ms late")
            self._link.send_command(command)
            # Ticks that were missed are not made up in a burst.
            self._due = (now if late > self._step_dt / 2 else self._due) + self._step_dt
        return command, late

    def _watch(self) -> None:
        """Damps while the loop is stuck, which the loop itself would learn only afterwards."""
        while not self._ended.wait(_POLL_SECONDS / 2):
            with self._sending:
                if time.monotonic() - self._due > self._max_late and not self._ended.is_set():
                    self._link.send_command(self._controller.damping)
