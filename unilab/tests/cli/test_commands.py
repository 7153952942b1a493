"""The command line, called in this process."""

import json
import shutil
import socket
import threading
import time
import urllib.request

import imageio_ffmpeg
import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from unilab.cli import main
from unilab.runs.run_folder import RunFolder

LATEST = "checkpoints/iteration_000004.safetensors"


@pytest.fixture
def unilab(capsys):
    def call(*words, status=0):
        assert main([str(word) for word in words]) == status
        out, err = capsys.readouterr()
        if status:
            assert err.startswith("error: ") and err.count("\n") == 1
        return err if status else out

    return call


@pytest.fixture
def run(cartpole_run, tmp_path):
    return shutil.copytree(cartpole_run, tmp_path / "run")


def contents(folder):
    return {p: p.read_bytes() for p in folder.rglob("*") if p.is_file() and p.name != ".lock"}


@pytest.mark.slow
def test_list_and_doctor_name_what_works(unilab):
    rows = [line.split() for line in unilab("list").splitlines()]
    assert rows[0][:2] == ["task", "mujoco"] and ["go1_walk_flat", "ready"] in [r[:2] for r in rows]
    report = unilab("doctor")
    assert "cart-pole steps on mujoco" in report and "genesis" in report


def test_a_run_records_its_config_devices_and_curves(cartpole_run):
    record = json.loads((cartpole_run / "run_config.json").read_text())
    assert (record["format_version"], record["seed"]) == (2, 1)
    assert record["devices"]["collector"]["configured"] == "auto"
    assert record["config"]["env"]["rewards"]["alive"]["func"] == "is_alive"
    assert record["config"]["training"]["torch_threads"] >= 1
    assert record["versions"]["unisim-core"].endswith("+core") and record["fingerprints"]["model"]
    assert [path.name[10:16] for path in RunFolder(cartpole_run).checkpoints()] == [
        "000002",
        "000004",
    ]
    curves = EventAccumulator(str(cartpole_run)).Reload()
    for name in ("Train/mean_return", "Episode_Reward/alive", "Loss/value"):
        assert [point.step for point in curves.Scalars(name)] == [1, 2, 3, 4]


def test_eval_is_seeded(unilab, cartpole_run):
    first, again, other = (
        json.loads(unilab("eval", cartpole_run, "--json", "--seed", seed)) for seed in (0, 0, 1)
    )
    assert first == again and first["return"] != other["return"]
    assert f"{first['falls']} of 64" in unilab("eval", cartpole_run)
    earlier = RunFolder(cartpole_run).checkpoints()[0]
    assert "iteration 2" in unilab("eval", cartpole_run, "--checkpoint", earlier)


def cut(path):
    path.write_bytes(path.read_bytes()[:-100])


def replace(path, old, new):
    path.write_bytes(path.read_bytes().replace(old, new))


@pytest.mark.parametrize("command", ["train", "eval", "play", "export"])
@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda run: shutil.rmtree(run / "checkpoints"), "has no checkpoint"),
        (lambda run: cut(run / LATEST), "cut off"),
        (
            lambda run: replace(run / LATEST, b'"format_version":"2"', b'"format_version":"9"'),
            "Upgrade",
        ),
        (lambda run: (run / "run_config.json").unlink(), "not a run folder"),
        (lambda run: cut(run / "run_config.json"), "cut off"),
        (lambda run: replace(run / "run_config.json", b'version": 2', b'version": 99'), "Upgrade"),
    ],
)
def test_a_damaged_run_is_refused_and_left_alone(unilab, run, command, spoil, message):
    spoil(run)
    before = contents(run.parent)
    words = {"train": ["--resume", run], "export": [run, "--out", run.parent / "out"]}
    assert message in unilab(command, *words.get(command, [run]), status=1)
    assert contents(run.parent) == before


def test_a_folder_in_use_is_never_written_to(unilab, run):
    before = contents(run)
    assert "--resume" in unilab("train", "task=cartpole", f"training.run_dir={run}", status=1)
    assert "not empty" in unilab("export", run, "--out", run, status=1)
    assert "cannot take" in unilab("train", "--resume", run, "seed=2", status=1)
    with RunFolder(run).locked():
        assert "another process" in unilab("train", "--resume", run, status=1)
    assert contents(run) == before


def test_a_run_whose_config_was_edited_is_not_resumed(unilab, run):
    replace(run / "run_config.json", b'"joint_pos": null', b'"joint_pos": {"hinge": 0.1}')
    assert "init_state.joint_pos.hinge" in unilab("train", "--resume", run, status=1)


def test_train_without_a_task_lists_them(unilab):
    assert "go1_walk_flat" in unilab("train", status=1)


@pytest.mark.slow
def test_play_films_without_a_screen(unilab, cartpole_run, tmp_path, monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    unilab("play", cartpole_run, "--video", tmp_path / "out.mp4", "--seconds", 0.4)
    meta, *frames = imageio_ffmpeg.read_frames(tmp_path / "out.mp4")
    assert (meta["size"], len(frames)) == ((640, 480), 10)
    first, last = (np.frombuffer(frames[i], np.uint8).astype(int) for i in (0, -1))
    assert first.std() > 10 and (abs(first - last) > 50).sum() > 100


@pytest.mark.slow
def test_play_serves_a_page(unilab, cartpole_run):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    pages = []

    def fetch():
        for _ in range(300):
            try:
                return pages.append(urllib.request.urlopen(f"http://127.0.0.1:{port}").read())
            except OSError:
                time.sleep(0.1)

    browser = threading.Thread(target=fetch)
    browser.start()
    assert str(port) in unilab("play", cartpole_run, "--port", port, "--seconds", 2)
    browser.join()
    assert b"<html" in pages[0].lower()
