"""wandb runs offline here. Each address that it knows is a port of ours, which must stay unused."""

import json
import os
import select
import socket
import struct
import subprocess
import sys

import imageio_ffmpeg
import pytest

import unilab
from unilab.runs import task_files
from unilab.training.logs.events import read_curves
from unilab.training.logs.git import describe_repositories

TINY = ["env.scene.num_envs=4", "training.max_iterations=2", "env.episode_length_s=0.2"]
TASK = "defaults: [cartpole]\nenv: {viewer: {width: 64, height: 48}}\n"
BLOCK = 32768


@pytest.fixture
def wandb(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith("WANDB_")]:
        monkeypatch.delenv(name)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        ours = f"http://127.0.0.1:{listener.getsockname()[1]}"
        settings = {"MODE": "offline", "ERROR_REPORTING": "false", "SILENT": "true"}
        settings |= dict.fromkeys(("BASE_URL", "X_STATS_COREWEAVE_METADATA_BASE_URL"), ours)
        settings |= dict.fromkeys(("X_DISABLE_STATS", "X_DISABLE_MACHINE_INFO"), "true")
        settings |= dict.fromkeys(("CACHE_DIR", "CONFIG_DIR", "DATA_DIR"), str(tmp_path / "home"))
        for name, value in settings.items():
            monkeypatch.setenv(f"WANDB_{name}", value)
        import wandb

        yield wandb
        wandb.teardown()
        assert not select.select([listener], [], [], 0)[0]


def git(folder, *words):
    identity = ["-c", "user.name=test", "-c", "user.email=", "-c", "commit.gpgsign=false"]
    return subprocess.check_output(["git", *identity, *words], cwd=folder, text=True).strip()


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A repository with an edited task, a new task that extends it, and a private file."""
    monkeypatch.setattr(task_files, "files_read", set())
    monkeypatch.setattr("unilab.training.logs.git.files_read", task_files.files_read)
    folder = tmp_path / "my project"
    folder.mkdir()
    (folder / "base.yaml").write_text(TASK)
    for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "Begin"]):
        git(folder, *words)
    (folder / "base.yaml").write_text(f"{TASK}algo: {{gamma: 0.9}}\n")
    (folder / "new.yaml").write_text("defaults: [base.yaml]\n")
    (folder / "private.txt").write_text("not for the log\n")
    return folder


def stored(folder):
    """The records of an offline run, whose file is a LevelDB log after a header of 7 bytes."""
    from wandb.proto.wandb_internal_pb2 import Record

    (path,) = folder.glob("*.wandb")
    content, at, pieces = path.read_bytes(), 7, b""
    while at < len(content):
        if BLOCK - at % BLOCK < 7:
            at += -at % BLOCK
        _, length, kind = struct.unpack_from("<IHB", content, at)
        pieces, at = pieces + content[at + 7 : at + 7 + length], at + 7 + length
        if kind in (1, 4):  # A whole record, or the end of one.
            yield Record.FromString(pieces)
            pieces = b""


def values(items):
    return {item.key or ".".join(item.nested_key): json.loads(item.value_json) for item in items}


def history(folder):
    return [values(r.history.item) for r in stored(folder) if r.HasField("history")]


@pytest.mark.slow
def test_wandb_gets_curves_config_diff_and_video_and_a_resume_is_the_same_run(wandb, project):
    folder = project.parent / "run"
    settings = [*TINY, f"training.run_dir={folder}", "training.logger=wandb"]
    settings += ["training.wandb_project=poles", "training.video_interval=5"]
    unilab.train(unilab.load_run(f"{project}/new.yaml", [*settings, "training.video_seconds=0.2"]))
    unilab.resume(folder, ["training.max_iterations=3", "training.video_interval=null"])

    first, second = sorted(folder.glob("wandb/offline-run-*"))
    runs = [next(r.run for r in stored(part) if r.HasField("run")) for part in (first, second)]
    assert len({run.run_id for run in runs}) == 1
    assert (runs[0].project, runs[0].display_name) == ("poles", "run")
    rows, curves = history(first) + history(second), read_curves(folder)
    for tag in ("Train/mean_return", "Loss/value", "Episode_Reward/alive"):
        logged = {row["iteration"]: row[tag] for row in rows if tag in row}
        assert list(logged) == [1, 2, 3] and logged == pytest.approx(curves[tag])

    config = values(item for record in stored(first) for item in record.config.update)
    commit = git(project, "rev-parse", "HEAD")
    assert config["algo"]["gamma"] == 0.9 and runs[0].git.commit == commit
    assert config["git"]["my project"] == {"commit": commit, "dirty": True}
    sent = {file.path for record in stored(first) for file in record.files.files}
    assert "git/my project.diff" in sent
    git(project.parent, "clone", "-q", project, "clone")
    git(project.parent / "clone", "apply", first / "files/git/my project.diff")
    again = {
        path.name: path.read_text()
        for path in project.parent.glob("clone/*.*[lt]")
        if path.is_file()
    }
    assert again == {name: (project / name).read_text() for name in ("base.yaml", "new.yaml")}

    (video,) = folder.glob("videos/*")
    assert video.name == "iteration_000002.mp4"
    assert imageio_ffmpeg.count_frames_and_secs(video)[0] == 5
    (name,) = (row["Video/policy.path"] for row in rows if "Video/policy.path" in row)
    assert name in sent and (first / "files" / name).read_bytes() == video.read_bytes()


@pytest.mark.slow
@pytest.mark.parametrize("logger", ["wandb", "tensorboard"])
def test_a_wandb_run_that_the_program_began_gets_the_curves_and_stays_open(wandb, tmp_path, logger):
    with wandb.init(dir=tmp_path, sync_tensorboard=logger == "tensorboard") as run:
        settings = [*TINY, f"training.run_dir={tmp_path}/run", f"training.logger={logger}"]
        unilab.train(unilab.load_run("cartpole", settings))
        run.log({"iteration": 9})
    (folder,) = tmp_path.glob("wandb/offline-run-*")
    assert [row["iteration"] for row in history(folder)] == [1, 2, 9]


def test_a_wandb_that_is_missing_or_cannot_start_leaves_no_folder(wandb, tmp_path, monkeypatch):
    def refuse(dir, **options):
        (dir / "wandb").mkdir()
        raise wandb.errors.UsageError("No API key configured.")

    settings = [*TINY, f"training.run_dir={tmp_path}/run", "training.logger=wandb"]
    monkeypatch.setattr(wandb, "init", refuse)
    with pytest.raises(unilab.RunError, match="No API key configured. It needs 'wandb login'"):
        unilab.train(unilab.load_run("cartpole", settings))
    monkeypatch.setitem(sys.modules, "wandb", None)
    with pytest.raises(unilab.ConfigError, match="pip install wandb"):
        unilab.train(unilab.load_run("cartpole", settings))
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("setting", ["training.wandb_project=x", "training.video_seconds=1"])
def test_a_setting_of_a_log_that_is_off_is_refused(setting):
    with pytest.raises(unilab.ConfigError, match="has no effect"):
        unilab.load_run("cartpole", [setting])


def test_files_that_git_ignores_or_lacks_are_in_no_repository(project, tmp_path):
    (project / ".gitignore").write_text("new.yaml\n")
    (tmp_path / "loose.yaml").write_text(TASK)
    task_files.files_read.update([project / "new.yaml", tmp_path / "loose.yaml"])
    found = describe_repositories({"config": {}, "code": {}})
    assert not [repository for repository in found if repository.root.is_relative_to(tmp_path)]
