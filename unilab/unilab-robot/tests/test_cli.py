"""What `unilab-robot` refuses, it refuses by name and before it opens the network."""

import json
import sys
from pathlib import Path

import pytest
import rig

from unilab_robot import cli

STORED = Path(__file__).parents[2] / "tests/release/stored"


@pytest.fixture
def refusal(monkeypatch, tmp_path, capsys):
    """Runs a command that must fail, with no SDK to reach a network by, and gives its message."""
    monkeypatch.setitem(sys.modules, "unitree_interface", None)
    monkeypatch.chdir(tmp_path)

    def refusal(*words):
        assert cli.main([str(word) for word in words]) == 1
        assert not Path("robot_logs").exists()
        return capsys.readouterr().err

    return refusal


def as_go1(keys):
    keys["joint_limits"] = [[-0.863, 0.863], [-0.686, 4.501], [-2.818, -0.888]] * 4


def with_a_tail(keys):
    for key, value in (("joints", "robot/tail"), ("joint_limits", [0, 1])):
        keys[key].append(value)
    keys["default_joint_pos"].append(0), keys["default_joint_vel"].append(0)


EDITS = {
    "its 'FR_hip_joint' moves from -0.86 to 0.86 rad, and Go2's from -1.05": as_go1,
    "not for a Go2, or for a G1 with 29 joints: it has a joint 'tail'": with_a_tail,
    "reads 'gyro' (base_lin_vel)": lambda keys: keys["observations"][0].update(func="base_lin_vel"),
    "is a joint_effort": lambda keys: keys["actions"][0].update(type="joint_effort"),
    "is a mine.Mirrored": lambda keys: keys["actions"][0].update(type="mine.Mirrored"),
    "no position servo for 'FR_hip": lambda keys: keys["actions"][0].update(stiffness=[0] * 12),
    "gives only one velocity command": lambda keys: keys.update(command_ranges={}),
    "from different exports": lambda keys: keys["observations"].pop(),
    "is damaged: it lacks 'decimation'": lambda keys: keys.pop("decimation"),
    "should be 12 numbers": lambda keys: keys["actions"][0]["offset"].pop(),
}


@pytest.mark.parametrize("message", EDITS)
def test_a_policy_that_the_robot_cannot_run_is_refused(message, refusal, tmp_path):
    export = rig.edited(rig.GO2, tmp_path / "export", EDITS[message])
    assert message in refusal("run", export, "--interface=lo")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["run", STORED / "1/export", "--interface=lo"], "older release"),
        (["run", STORED / "1/ppo", "--interface=lo"], "is not an export"),
        (["run", rig.GO2, "--interface="], "no network interface ''"),
        (["run", rig.GO2, "--interface=no-such-name"], "no network interface 'no-such-name'"),
        (["run", rig.GO2, "--interface=lo", "--max-silence=100"], "Times are in seconds"),
        (["run", rig.GO2, "--interface=lo", "--max-tilt=nan"], "--max-tilt must be above 0"),
        (["run", rig.GO2, "--interface=lo", "--damping=0"], "--damping must be above 0"),
        (["sim", rig.GO2, "--interface=no-such-name"], "runs on loopback alone"),
        (["sim", rig.GO2, "--interface="], "runs on loopback alone"),
        (["sim", rig.GO2, "--interface=lo", "--delay=15"], "Times are in seconds"),
        (["replay", "absent.jsonl"], "No such file"),
        (["replay", rig.GO2 / "policy.onnx", "--out=a.png"], "Line 1 of"),
        (["replay", rig.GO2 / "manifest.json", "--out=a.png"], "is not from a log"),
        (["replay", "a.jsonl", "--out=a.jsonl"], "Name a PNG"),
    ],
)
def test_a_bad_argument_is_refused(words, message, refusal):
    assert message in refusal(*words)


@pytest.mark.skipif(sys.platform != "linux", reason="Loopback has another name.")
def test_a_missing_sdk_is_named_with_its_extra(refusal):
    assert "extra 'unitree'" in refusal("run", rig.GO2, "--interface=lo")


@pytest.mark.parametrize("command", ["run", "sim"])
def test_the_interface_has_no_default(command, refusal, capsys):
    with pytest.raises(SystemExit):
        refusal(command, rig.GO2)
    assert "required: --interface" in capsys.readouterr().err


def test_a_stored_log_replays_wherever_its_export_now_is_and_however_it_was_cut(refusal, capsys):
    header, *lines = (STORED / "1/robot_log.jsonl").read_text().splitlines()
    Path("a.jsonl").write_text("\r\n".join([header, "", *lines])[:-40])
    assert "Give --export" in refusal("replay", "a.jsonl")
    assert "is not of a G1" in refusal("replay", "a.jsonl", "--export", rig.G1)
    assert "did not run for 1 s" in refusal("replay", "a.jsonl", "--export", rig.GO2, "--start=99")

    def with_no_delay(keys):
        keys["actions"][0]["delay_max_lag"] = [0] * 12

    export = rig.edited(rig.GO2, Path("export"), with_no_delay)
    assert cli.main(["replay", "a.jsonl", "--export", str(export)]) == 0
    assert "so raise the actuators' delay_max_lag" in capsys.readouterr().out
    assert Path("a.png").read_bytes().startswith(b"\x89PNG")

    Path("a.jsonl").write_text(json.dumps(json.loads(header) | {"format_version": 2}) + "\n")
    assert "Upgrade unilab-robot" in refusal("replay", "a.jsonl")
