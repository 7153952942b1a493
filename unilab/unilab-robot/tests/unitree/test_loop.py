"""`unilab-robot run` against a link that is a stand-in, on a clock that the test moves."""

import os
import signal
import time

import numpy as np
import pytest
import rig

from unilab_robot import Policy, cli
from unilab_robot.unitree import log, loop
from unilab_robot.unitree.link import START, A, Command, Remote, State

WALKING = 120
"""By this tick the policy runs."""


class World:
    """The clock and the link. `events` has a function to call as a tick reads the state."""

    def __init__(self, path):
        self.path, self.state, self.events = path, rig.states(rig.GO2), {}
        self.now, self.ticks, self.sent = 0.0, 0, []
        self.other_command = Command.damping_alone(12, 0)

    def run(self, *flags):
        self.events.setdefault(WALKING + 20, lambda: os.kill(os.getpid(), signal.SIGTERM))
        return cli.main(["run", str(rig.GO2), "--interface=lo", f"--log={self.path}", *flags])

    def monotonic(self):
        return self.now

    def sleep(self, seconds):
        self.now += seconds

    def read_state(self):
        self.ticks += 1
        self.events.get(self.ticks, lambda: None)()
        return self.state()

    def read_remote(self):
        return Remote({5: START, 110: A}.get(self.ticks, 0))

    def read_command(self):
        return self.other_command

    def send_command(self, command):
        assert command.damping.all()
        self.sent.append("stiff" if command.stiffness.any() else "damping")

    def logged(self):
        return log.read_log(self.path)[1]


@pytest.fixture
def world(monkeypatch, tmp_path):
    world = World(tmp_path / "log.jsonl")
    monkeypatch.setattr(loop, "Link", lambda robot, interface: world)
    monkeypatch.setattr(loop, "time", world)
    monkeypatch.setattr(log, "time", world)
    monkeypatch.setattr(loop.gc, "freeze", lambda: None)
    return world


def test_nothing_is_sent_to_a_robot_that_has_not_spoken(world, capsys):
    zeros = State(*(0 * part for part in world.state()))
    world.state = lambda: zeros
    assert world.run() == 143 and world.ticks > WALKING
    assert world.sent == [] and "Waiting for a Go2" in capsys.readouterr().out


def test_nothing_is_sent_while_another_program_commands_the_motors(world, capsys):
    world.other_command = Command.damping_alone(12, 1)
    assert world.run() == 1
    assert world.sent == [] and "Another program" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGTSTP"])
def test_a_signal_leaves_the_robot_in_damping(name, world, capsys):
    number = getattr(signal, name)
    before, world.events[WALKING] = signal.getsignal(number), lambda: os.kill(os.getpid(), number)
    assert world.run() == 128 + number and world.ticks == WALKING
    assert world.sent[-26:] == ["stiff"] + ["damping"] * 25
    assert f"Damping, since the program got {name}" in capsys.readouterr().out
    assert signal.getsignal(number) == before


def test_an_exception_leaves_the_robot_in_damping(world, monkeypatch):
    world.events[WALKING] = lambda: monkeypatch.setattr(Policy, "__call__", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        world.run()
    assert world.sent[-26:] == ["stiff"] + ["damping"] * 25
    assert world.logged()[-1]["mode"] == "policy"


@pytest.mark.parametrize(("late", "flags"), [(0.09, []), (0.25, ["--max-late=0.3"])])
def test_one_late_tick_is_logged_and_drops_no_robot(late, flags, world, capsys):
    world.events[WALKING] = lambda: world.sleep(late)
    world.run(*flags)
    ticks = world.logged()
    assert [tick["late"] for tick in ticks if tick["late"] > 1e-5] == [late]
    assert ticks[-1]["mode"] == "policy" and f"{late * 1000:.0f} ms late" in capsys.readouterr().out
    assert np.diff([tick["sent"] for tick in ticks]).min() == pytest.approx(0.02)


def test_a_loop_that_is_100_ms_late_damps_and_stays_so(world, capsys):
    world.events[WALKING] = lambda: world.sleep(0.101)
    world.run()
    assert [tick["mode"] for tick in world.logged()[-22:]] == ["policy"] + ["damping"] * 21
    assert "Damping, since the loop was 101 ms late" in capsys.readouterr().out


def test_a_loop_that_is_stuck_is_damped_before_it_returns(world):
    def hang():
        assert world.sent[-1] == "stiff"
        world.sent.clear()
        world.sleep(0.2)
        end = time.monotonic() + 60
        while not world.sent:
            assert time.monotonic() < end
            time.sleep(0.005)

    world.events[WALKING] = hang
    world.run()
    assert set(world.sent) == {"damping"}


def test_a_full_disk_ends_the_log_and_not_the_walk(world, monkeypatch, capsys):
    class FullDisk(log.Recorder):
        def __init__(self, *arguments):
            super().__init__(*arguments)
            with open("/dev/full", "w") as full:  # noqa: PTH123
                os.dup2(full.fileno(), self._file.fileno())

    monkeypatch.setattr(loop, "Recorder", FullDisk)
    assert world.run() == 143 and world.sent[-26] == "stiff"
    printed = capsys.readouterr().out
    assert printed.count("No space left") == 1 and "The policy is running" in printed


def test_an_earlier_log_is_never_overwritten(world, capsys):
    world.path.write_text("earlier")
    assert world.run() == 1 and world.sent == []
    assert world.path.read_text() == "earlier" and "File exists" in capsys.readouterr().err
