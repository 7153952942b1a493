"""Uses both commands in real time, as the manual does: python at_the_keyboard.py FOLDER [PYTHON]

PYTHON is the interpreter for the controller.
It waits for what they print, and has lax limits, so that a busy machine only makes it slower.
Such a machine may trip the robot, so how well it walks is for in_lockstep.py to show.
"""

import os
import pty
import re
import signal
import sys
import termios
import time
from pathlib import Path

import rig


def wait_for(process, pattern):
    for line in process.stdout:
        print(line, end="", flush=True)
        assert "DEBUG" not in line and "Traceback" not in line
        if re.search(pattern, line):
            return
    raise AssertionError(f"It ended before printing '{pattern}'.")


def give_up(*_):
    raise TimeoutError


signal.signal(signal.SIGALRM, give_up)
signal.alarm(300)
rig.raise_loopback()
os.chdir(sys.argv[1])
keys, terminal = pty.openpty()
settings = termios.tcgetattr(terminal)
lax = ["--max-silence", 10, "--max-late", 10, "--max-tilt", 3.15, "--max-overtravel", 1]
python = sys.argv[2] if sys.argv[2:] else sys.executable

with rig.command_line("run", rig.GO2, *lax, python=python, stdin=terminal) as run:
    wait_for(run, "Waiting for a Go2")
    os.write(keys, b"up")  # Typed before the robot has spoken, so it must count for nothing.
    with rig.command_line("sim", rig.GO2) as sim:
        wait_for(run, "The robot is in damping")
        os.write(keys, b"p")
        wait_for(run, "only once the robot has stood up")
        wait_for(sim, r"height 0\.[01]")
        with rig.command_line("run", rig.GO2, "--log", "second.jsonl") as second:
            wait_for(second, "error: Another program is commanding the motors")
            assert second.wait() == 1
        os.write(keys, b"U")
        wait_for(run, "Standing. A or p")
        wait_for(sim, r"height 0\.2[3-9]")
        os.write(keys, b"p")
        wait_for(run, "The policy is running")
        os.write(keys, b"ww")
        (log,) = Path("robot_logs").iterdir()
        while not re.search(r'"command":\[0\.[1-9]', log.read_text()):
            time.sleep(0.05)
        run.send_signal(signal.SIGINT)
        wait_for(run, "Damping, since the program got SIGINT")
        assert run.wait() == 130, (run.returncode, run.stdout.read())
        assert termios.tcgetattr(terminal) == settings
        wait_for(sim, r"height 0\.[01]")
        sim.terminate()
        assert sim.wait() == 143
