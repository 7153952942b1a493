"""Trained exports, and the means to run DDS where it can reach nothing but this machine."""

import contextlib
import fcntl
import json
import os
import shutil
import socket
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from unilab_robot import Policy
from unilab_robot.unitree.link import State
from unilab_robot.unitree.robots import robot_for

HERE = Path(__file__).parent
GO2, G1 = HERE / "exports/go2", HERE / "exports/g1"
"""Trained policies of `go2_joystick` and `g1_joystick`. `exports/renew.py` stores others."""


def edited(export, folder, edit):
    """A copy of an export, whose manifest `edit` has changed."""
    shutil.copytree(export, folder)
    manifest = json.loads((folder / "manifest.json").read_text())
    edit(manifest)
    (folder / "manifest.json").write_text(json.dumps(manifest))
    return folder


def states(export):
    """A function for the next state of a robot that stands still, with some parts replaced."""
    policy, random = Policy(export), np.random.default_rng(0)
    pose = np.array([policy.start_targets[name].position for name in robot_for(policy).motors])

    def state(**parts):
        felt, level = random.normal([0, 0, 9.81], 0.1), np.array([1.0, 0, 0, 0])
        still = State(pose.copy(), 0 * pose, 0 * pose, level, np.zeros(3), felt)
        return still._replace(**{name: np.array(part, float) for name, part in parts.items()})

    return state


def run_on_loopback(script, *arguments):
    """Runs a script in a network namespace of its own, or else on the machine's loopback."""
    isolate = ["unshare", "--map-root-user", "--net"]
    is_allowed = shutil.which("unshare") and not subprocess.run([*isolate, "true"]).returncode
    command = [
        *(isolate if is_allowed else []),
        sys.executable,
        HERE / script,
        *map(str, arguments),
    ]
    with Path(tempfile.gettempdir(), f"unilab-robot-tests-{os.getuid()}.lock").open("w") as turn:
        if not is_allowed:  # Two simulated robots would share its topics.
            fcntl.flock(turn, fcntl.LOCK_EX)
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def raise_loopback():
    """In a new namespace it starts down."""
    get_flags, set_flags, up = 0x8913, 0x8914, 1
    with socket.socket(type=socket.SOCK_DGRAM) as handle:
        reply = fcntl.ioctl(handle, get_flags, struct.pack("16sh22x", b"lo", 0))
        _, flags = struct.unpack("16sh22x", reply)
        if not flags & up:
            fcntl.ioctl(handle, set_flags, struct.pack("16sh22x", b"lo", flags | up))


@contextlib.contextmanager
def command_line(*words, python=sys.executable, **options):
    """A `unilab-robot` process, whose output is text."""
    command = [python, "-m", "unilab_robot", *map(str, words), "--interface", "lo"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, **pipes, **options) as process:
        try:
            yield process
        finally:
            process.kill()
