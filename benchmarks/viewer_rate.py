"""Whether the viewer keeps real time, with every layer drawn and a client that reads it all.

python benchmarks/viewer_rate.py RUN_FOLDER [--seconds 20] [key=value ...]

The client is a process that draws nothing, as if the browser had a GPU or another machine.
"""

from __future__ import annotations

import argparse
import contextlib
import subprocess
import sys
import tempfile
import time

import viser
from common import verdict

import unilab
import unisim
from unilab.viewer.browser import Viewer
from unilab.viewer.player import Player
from unilab.viewer.server import LOOPBACK, serving

CLIENT = """
import sys
from websockets.sync.client import connect

with connect(sys.argv[1], subprotocols=[sys.argv[2]], max_size=None, proxy=None) as socket:
    for message in socket:
        print(len(message), flush=True)
"""


def pace(viewer: Viewer, step_dt: float, speed: str, seconds: float) -> tuple[float, float]:
    """Simulated seconds for each real one, and the cores that this process used."""
    viewer.speed.value = speed
    steps, start, cpu = viewer.steps, time.monotonic(), time.process_time()
    viewer.run(seconds)
    elapsed = time.monotonic() - start
    return (viewer.steps - steps) * step_dt / elapsed, (time.process_time() - cpu) / elapsed


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("run_dir")
    parser.add_argument("overrides", nargs="*")
    parser.add_argument("--seconds", type=float, default=20.0, help="at each speed")
    args = parser.parse_intermixed_args()
    run = unilab.TrainedRun(args.run_dir, args.overrides)
    player = Player(run, 8, 0, contacts=True, holds_ends=True)
    with (
        contextlib.closing(player),
        serving(LOOPBACK, 8080, run.cfg.task) as (server, url),
        tempfile.TemporaryFile("w+") as sizes,
    ):
        viewer = Viewer(server, player, ["all"], follow=False)
        address = [url.replace("http", "ws"), f"viser-v{viser.__version__}"]
        with subprocess.Popen([sys.executable, "-c", CLIENT, *address], stdout=sizes) as client:
            try:
                viewer.run(3)
                step_dt = player.env.step_dt
                paces = [pace(viewer, step_dt, speed, args.seconds) for speed in ("1x", "Max")]
                is_connected = client.poll() is None
            finally:
                client.kill()
        sizes.seek(0)
        received = [int(size) for size in sizes]
    if not is_connected or not received:
        sys.exit("The client did not stay connected, so nothing was measured.")
    (real, cores), (top, _) = paces
    print(f"{run.cfg.task}, 8 environments, {unisim.available_cores()} cores")
    print(f"the client received {len(received)} packets, {sum(received) / 1e6:.0f} MB in all")
    print(f"at 1x:  {real:.3f} of real time, on {cores:.2f} cores: {verdict(real >= 0.99, '0.99')}")
    print(f"at Max: {top:.2f} times real time")
