"""An engine that knows nothing of unisim: a pushed mass on a vertical slide, in centimetres."""

import ctypes
import os
import signal
import subprocess
import sys
import threading
import time

import numpy as np


class CapacityError(Exception):
    pass


def spin(seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        pass


def deadlock():
    def tick():
        while True:
            time.sleep(0.05)

    threading.Thread(target=tick).start()
    threading.Event().wait()


def throw(error):
    raise error


COMPILER = "import time\nend = time.monotonic() + 2\nwhile time.monotonic() < end: pass"
FAULTS = {
    "segfault": lambda: ctypes.string_at(0),
    "exit": lambda: os._exit(3),
    "kill": lambda: os.kill(os.getpid(), signal.SIGKILL),
    "stop": lambda: os.kill(os.getpid(), signal.SIGSTOP),
    "deadlock": deadlock,
    "endless loop": lambda: spin(60),
    "slow step": lambda: spin(2),
    "slow compiler": lambda: subprocess.run([sys.executable, "-c", COMPILER]),
    "flood": lambda: print("noise\n" * 200_000),
    "interrupt": lambda: (os.kill(os.getppid(), signal.SIGUSR1), spin(0.3)),
    "bug": lambda: 1 / 0,
    "overflow": lambda: throw(CapacityError("Raise sim.nconmax.")),
}


class Engine:
    def load(self, folder, description):
        with open(os.path.join(folder, "mass")) as file:  # noqa: PTH118, PTH123
            self.mass = float(file.read())
        self.dt, self.fault = description["timestep"], None
        self.state = np.zeros((description["num_envs"], 2))
        self.ctrl, self.force = np.zeros((2, description["num_envs"], 1))
        loaded = [name for name in ("unisim", "torch") if name in sys.modules]
        return {"python": sys.version_info[:2], "loaded": loaded, "pid": os.getpid(), **description}

    def arm(self, fault):
        self.fault = FAULTS[fault]

    def advance(self, substeps, last):
        fault, self.fault = self.fault, None
        if fault:
            print("last words")
            fault()
        for _ in range(substeps):
            self.force[:] = self.ctrl
            self.state[:, 1] += 100 * self.dt * (self.force[:, 0] / self.mass - 9.81)
            self.state[:, 0] += self.dt * self.state[:, 1]

    def read(self, name, rows):
        return {"state": self.state, "sensor:slider/push": self.force}[name][rows]

    def write(self, name, rows, values):
        self.ctrl[rows] = values

    def write_state(self, rows, state):
        self.state[rows] = state

    def restart(self, rows):
        self.force[rows] = 0

    def refresh(self, rows, model_changed):
        self.force[rows] = self.ctrl[rows]

    def failed(self):
        return self.state[:, 0] > 1e5

    def save(self):
        return {"state": self.state}

    def restore(self, saved):
        self.state[:] = saved["state"]


class Newer(Engine):
    protocol = 999

    def __init__(self):
        print("last words")
