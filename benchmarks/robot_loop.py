"""Drives a simulated Go2 or G1 over DDS in real time, and times the controller's ticks.

    python benchmarks/robot_loop.py EXPORT_FOLDER

`unilab-robot sim` and `unilab-robot run` are two processes on loopback, with their default limits,
and this script is the remote. It needs a quiet machine, as a robot does.
"""

from __future__ import annotations

import argparse
import contextlib
import json
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from unilab_robot import Policy
from unilab_robot.simulation.replay import compare
from unilab_robot.unitree.link import SELECT, START, A, Link, Remote, end_process
from unilab_robot.unitree.log import read_log
from unilab_robot.unitree.robots import robot_for

DELAY, STAGE_SECONDS = 0.015, 5
STAGES = (Remote(ly=0.65), Remote(lx=-1), Remote(rx=-0.75), Remote(ly=-0.5, rx=0.5), Remote())


@contextlib.contextmanager
def started(output: Path, *words: object) -> Iterator[None]:
    command = [sys.executable, "-m", "unilab_robot", *map(str, words), "--interface", "lo"]
    with (
        output.open("w") as file,
        subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=file, stderr=file) as process,
    ):
        try:
            yield
        finally:
            process.terminate()


def hold(link: Link, remote: Remote, seconds: float) -> None:
    for _ in range(round(seconds * 20)):
        link.send_remote(remote)
        time.sleep(0.05)


def drive(export: Path, folder: Path) -> list[tuple[list[float], list[float]]]:
    """For each stage, the velocity that the policy was given, and the robot's at the end."""
    link, log = Link(robot_for(Policy(export)), "lo"), folder / "log.jsonl"
    sim, run, stages = folder / "sim.txt", folder / "run.txt", []
    with started(sim, "sim", export, "--delay", DELAY), started(run, "run", export, "--log", log):
        end = time.monotonic() + 120
        while "is in damping" not in run.read_text():
            if time.monotonic() > end:
                raise SystemExit(sim.read_text() + run.read_text())
            time.sleep(0.1)
        for remote, seconds in ((Remote(), 1), (Remote(START), 3), (Remote(A), 1)):
            hold(link, remote, seconds)
        for remote in STAGES:
            hold(link, remote, STAGE_SECONDS)
            found = re.findall(r"[+-]\d+\.\d+", sim.read_text().splitlines()[-1])
            asked = json.loads(re.findall(r'"command":(\[.*?\])', log.read_text())[-1])
            stages.append((asked, [float(number) for number in found]))
        hold(link, Remote(SELECT), 1)
    return stages


def measure(export: Path, folder: Path) -> bool:
    stages = drive(export, folder)
    for asked, found in stages:
        print(f"Asked for {np.round(asked, 2) + 0}, and got {np.array(found) + 0} m/s and rad/s.")
    ticks = [tick for tick in read_log(folder / "log.jsonl")[1] if tick["mode"] == "policy"]
    stops = re.findall(r"Damping, since (.*)\.", (folder / "run.txt").read_text())
    if stops != ["the operator asked for it"]:
        print(f"FAILS  It did not walk until it was stopped. It damped since: {stops}")
        return False
    error = max(abs(np.subtract(*stage)).max() for stage in stages)
    median, worst = np.percentile([(tick["sent"] - tick["time"]) * 1e3 for tick in ticks], [50, 99])
    delay = compare(folder / "log.jsonl", None, 0, 10).delay * 1e3
    criteria = {
        f"Largest error of velocity: {error:.2f}, where under 0.2 is needed": error < 0.2,
        f"From reading the state to sending the command, in {len(ticks)} ticks: {median:.2f} ms at"
        f" the median, and {worst:.2f} at the 99th percentile, where under 1 is needed": worst < 1,
        f"Delay found by replay: {delay:.0f} ms, where 15 were planted": abs(round(delay) - 15)
        <= 3,
    }
    for text, holds in criteria.items():
        print("ok    " if holds else "FAILS ", text)
    return all(criteria.values())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    with tempfile.TemporaryDirectory() as scratch:
        holds = measure(parser.parse_args().folder, Path(scratch))
    end_process(not holds)
