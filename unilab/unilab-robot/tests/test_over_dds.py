"""The controller and a simulated robot, in two processes, on loopback."""

import json
import re
import sys

import numpy as np
import pytest
import rig

from unilab_robot import Policy, cli
from unilab_robot.unitree.log import read_log

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="Unitree's SDK")]


@pytest.fixture(scope="module", params=[rig.GO2, rig.G1], ids=["go2", "g1"])
def walk(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("walk")
    rig.run_on_loopback("in_lockstep.py", request.param, folder)
    return request.param, folder


def test_the_robot_stands_up_follows_the_sticks_and_stops(walk):
    export, folder = walk
    traces = {k: np.array(v) for k, v in json.loads((folder / "traces.json").read_text()).items()}
    forward, left, turn = np.array(Policy(export).command_ranges["twist"])[:, 1]
    standing = 0.3 if export == rig.GO2 else 0.77
    asked = {
        "resting": (0, 0, 0),
        "forward": (0.6 * forward, 0, 0),
        "left": (0, left, 0),
        "turning": (0, 0, 0.74 * turn),
        "stopping": (0, 0, 0),
    }
    for stage, command in asked.items():
        settled = traces[stage][len(traces[stage]) // 2 :]
        np.testing.assert_allclose(settled[:, :3].mean(0), command, atol=0.15, err_msg=stage)
        height, tilt, hangs = settled[:, 3:].T
        assert abs(height - standing).max() < 0.06 and tilt.max() < 0.2 and not hangs.any(), stage
    assert abs(traces["stopping"][-10:, :3].mean(0)).max() < 0.1
    assert traces["standing"][-1, 3] == pytest.approx(standing, abs=0.05)
    for stage in ("waiting", "damping"):
        height, _, hangs = traces[stage][-1, 3:]
        assert height < 0.15 if export == rig.GO2 else hangs and height > standing

    _, ticks = read_log(folder / "log.jsonl")
    modes = "".join(tick["mode"][0] for tick in ticks)
    assert re.fullmatch("d+s{100,}p{490,}d+", modes)


def test_replay_finds_the_delay_that_was_planted(walk, capsys):
    log = walk[1] / "log.jsonl"
    assert cli.main(["replay", str(log), "--start=5", "--seconds=2", f"--out={walk[1]}/a.svg"]) == 0
    printed = capsys.readouterr().out
    assert abs(int(re.search(r"fits best is (\d+) ms", printed)[1]) - 15) <= 3
    assert "Training had 0 to 20 ms, which covers it" in printed
    assert (walk[1] / "a.svg").read_text().count('id="axes_') == len(read_log(log)[0]["joints"]) + 1


def test_both_commands_work_in_real_time_from_the_keyboard(tmp_path):
    rig.run_on_loopback("at_the_keyboard.py", tmp_path)
    (log,) = tmp_path.glob("robot_logs/go2_*.jsonl")
    assert [0.575, 0, 0] in [tick["command"] for tick in read_log(log)[1]]
