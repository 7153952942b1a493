"""Drives a simulated robot over DDS from a second process: python in_lockstep.py EXPORT FOLDER

The two share a clock that waits for both, and for each message, so a busy machine changes nothing.
The controller is `unilab-robot run` with its default limits. The robot delays commands by 15 ms.
"""

import json
import multiprocessing
import os
import signal
import sys
import time
from pathlib import Path

import numpy as np
import rig

from unilab_robot import cli, rotations
from unilab_robot.simulation.server import SimulatedRobot
from unilab_robot.unitree import link, log, loop
from unilab_robot.unitree.link import SELECT, START, A, Remote

PATIENCE = 120
STAGES = {
    "waiting": (1.0, Remote()),
    "standing": (2.5, Remote(START)),
    "resting": (2.0, Remote(A)),
    "forward": (2.0, Remote(ly=0.625)),
    "left": (2.0, Remote(lx=-1.0)),
    "turning": (2.0, Remote(rx=-0.75)),
    "stopping": (2.0, Remote()),
    "damping": (1.5, Remote(SELECT)),
}
"""How long each lasts, and what the remote does in it."""


def wait_for(read, sent):
    end, wanted = time.monotonic() + PATIENCE, np.hstack(sent).astype(np.float32)
    while (np.hstack(read()) != wanted).any():
        assert time.monotonic() < end, "A message did not arrive."
        time.sleep(0.0005)


def reply(pipe, send_again):
    """Until the two have found each other, DDS drops what is sent."""
    for _ in range(PATIENCE * 10):
        if pipe.poll(0.1):
            return pipe.recv()
        send_again()
    raise TimeoutError


def control(pipe, export, folder):
    class Clock:
        now, strftime = 0.0, time.strftime

        def monotonic(self):
            return self.now

        def sleep(self, seconds):
            dds = Link.opened
            pipe.send((seconds, dds.last))
            state, remote = reply(pipe, lambda: dds.last and dds.send_command(dds.last))
            wait_for(dds.read_state, state)
            wait_for(dds.read_remote, remote)
            self.now += seconds

    class Link(link.Link):
        def __init__(self, *arguments):
            super().__init__(*arguments)
            Link.opened, self.last = self, None

        def send_command(self, command):
            super().send_command(command)
            self.last = command

    loop.Link, loop.time = Link, Clock()
    log.time = loop.time
    link.end_process(cli.main(["run", str(export), "--interface=lo", f"--log={folder}/log.jsonl"]))


def simulate(pipe, controller, export):
    robot = SimulatedRobot(export, delay=0.015)
    dds, state = link.Link(robot.body.robot, "lo"), robot.sense()

    def tick(remote):
        nonlocal state
        seconds, command = reply(pipe, lambda: (dds.send_state(state), dds.send_remote(remote)))
        if command:
            wait_for(dds.read_command, command)
        robot.receive(dds.read_command())
        robot.step(round(seconds * 1000))
        state = robot.sense()
        dds.send_state(state)
        dds.send_remote(remote)
        pipe.send((state, remote))
        hangs = bool(robot.gantry and robot.gantry.holds)
        return [*robot.velocity(), robot.body.position[2], rotations.tilt(robot.body.quat), hangs]

    traces, end = {}, 0
    for name, (seconds, remote) in STAGES.items():
        traces[name], end = [], end + seconds * 1000
        while robot.steps < end:
            traces[name].append(tick(remote))
    os.kill(controller.pid, signal.SIGTERM)
    try:
        while True:
            tick(Remote())
    except EOFError:
        return traces


if __name__ == "__main__":
    rig.raise_loopback()
    export, folder = map(Path, sys.argv[1:])
    ours, theirs = multiprocessing.Pipe()
    context = multiprocessing.get_context("spawn")
    controller = context.Process(target=control, args=(theirs, export, folder))
    controller.start()
    theirs.close()
    try:
        (folder / "traces.json").write_text(json.dumps(simulate(ours, controller, export)))
        controller.join(PATIENCE)
    finally:
        controller.kill()
    assert controller.exitcode == 128 + signal.SIGTERM
    link.end_process(0)
