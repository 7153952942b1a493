"""Every stop that can be caught saves, and nothing that holds progress is deleted."""

import errno
import io
import os
import signal
import subprocess
import sys
from pathlib import Path

import awkward as aw
import pytest
import torch

import unilab as ul
from unilab.runs.checkpoint import load_checkpoint
from unilab.runs.run_folder import RunFolder
from unilab.training import saving
from unilab.training.algorithms.ppo import PpoTrainer

SMALL = ["env.scene.num_envs=2", "algo.num_steps_per_env=2", "training.device=cpu"]
PPO = [*SMALL, "algo.num_learning_epochs=1", "algo.num_mini_batches=1"]


def train(folder):
    settings = [*PPO, "training.max_iterations=5", f"training.run_dir={folder}"]
    return ul.train(ul.load_run("cartpole", settings))


def latest(folder):
    return load_checkpoint(RunFolder(folder).latest_checkpoint())


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    return latest(train(tmp_path_factory.mktemp("unbroken")).run_dir)


@pytest.fixture
def in_third_iteration(monkeypatch):
    """Takes a function, to call once with the trainer after that iteration's update."""
    monkeypatch.setattr(saving, "_FREE_SECONDS", 1e9)
    iterate = PpoTrainer._iterate

    def plan(*actions):
        waiting = list(actions)

        def iterate_and_act(trainer):
            losses, figures = iterate(trainer)
            while trainer.iteration == 2 and waiting:
                losses |= waiting.pop(0)(trainer) or {}
            return losses, figures

        monkeypatch.setattr(PpoTrainer, "_iterate", iterate_and_act)

    return plan


@pytest.fixture
def disposition():
    """Sets how a signal is handled, for one test."""
    before = {}
    yield lambda number, handler: before.setdefault(number, signal.signal(number, handler))
    for number, handler in before.items():
        signal.signal(number, handler)


def send(number):
    def act(trainer):
        assert signal.getsignal(number) is not signal.SIG_DFL
        signal.raise_signal(number)

    return act


@pytest.mark.parametrize("names", ["HUP", "HUP HUP HUP TERM", "QUIT", "USR1", "USR2", "XCPU"])
@pytest.mark.slow
def test_a_signal_lets_the_iteration_end_and_saves_it(
    names, tmp_path, in_third_iteration, disposition
):
    numbers = [signal.Signals[f"SIG{name}"] for name in names.split()]
    disposition(numbers[0], signal.SIG_DFL)
    in_third_iteration(*map(send, numbers))
    assert train(tmp_path).stopped_by == numbers[0] and latest(tmp_path)["iteration"] == 3
    assert signal.getsignal(numbers[0]) is signal.SIG_DFL


def test_a_run_under_nohup_goes_on(tmp_path, in_third_iteration, disposition):
    disposition(signal.SIGHUP, signal.SIG_IGN)
    in_third_iteration(send(signal.SIGHUP))
    assert train(tmp_path).iteration == 5


def spoil_weights(trainer):
    with torch.no_grad():
        next(trainer.learner.actor.parameters()).fill_(torch.nan)
    return {"surrogate": torch.nan}


@pytest.mark.parametrize(
    ("actions", "error"),
    [
        ([lambda trainer: 1 / 0], ZeroDivisionError),
        ([lambda trainer: sys.exit()], SystemExit),
        ([spoil_weights], ul.RunError),
        ([send(signal.SIGINT)] * 3, KeyboardInterrupt),
    ],
    ids=["an exception", "an exit", "weights that are not finite", "three times Ctrl-C"],
)
@pytest.mark.slow
def test_a_failure_saves_the_iteration_before_it(
    actions, error, tmp_path, in_third_iteration, unbroken, capsys
):
    in_third_iteration(*actions)
    with pytest.raises(error):
        train(tmp_path / "run")
    assert latest(tmp_path / "run")["iteration"] == 2
    assert "stopped early, and saved" in capsys.readouterr().err
    ul.resume(tmp_path / "run")
    aw.assert_same(latest(tmp_path / "run"), unbroken)


def test_checkpoints_in_memory_stop_once_they_have_used_their_time(
    tmp_path, in_third_iteration, monkeypatch
):
    monkeypatch.setattr(saving, "_FREE_SECONDS", 0)
    monkeypatch.setattr(saving, "_SHARE_OF_TIME", 0)
    in_third_iteration(lambda trainer: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        train(tmp_path)
    assert latest(tmp_path)["iteration"] == 1


def test_curves_are_kept_even_if_no_checkpoint_can_be_written(tmp_path, in_third_iteration):
    in_third_iteration(lambda _: (tmp_path / "run/checkpoints").touch(), lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        train(tmp_path / "run")
    assert RunFolder(tmp_path / "run").has_record() and any(tmp_path.glob("run/events.*"))


def test_a_run_that_fails_at_once_removes_its_own_files_alone(tmp_path, monkeypatch):
    monkeypatch.setattr(PpoTrainer, "_iterate", lambda _: (tmp_path / "run/notes").touch() or 1 / 0)
    with pytest.raises(ZeroDivisionError):
        train(tmp_path / "run")
    assert [path.name for path in (tmp_path / "run").iterdir()] == ["notes"]


@pytest.mark.parametrize(("code", "stopped_by"), [(errno.EPIPE, signal.SIGPIPE), (errno.EIO, None)])
@pytest.mark.slow
def test_a_closed_pipe_stops_a_run_and_a_lost_terminal_does_not(
    code, stopped_by, tmp_path, monkeypatch
):
    class Closed(io.StringIO):
        def write(self, text):
            raise OSError(code, os.strerror(code))

    monkeypatch.setattr(sys, "stderr", Closed())
    result = train(tmp_path)
    assert result.stopped_by == stopped_by
    assert latest(tmp_path)["iteration"] == result.iteration == (1 if stopped_by else 5)


def family(pid):
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    children = [int(word) for path in lists for word in path.read_text().split()]
    return [pid, *(member for child in children for member in family(child))]


@pytest.mark.slow
def test_flashsac_saves_when_all_of_its_processes_get_sigterm_and_its_output_closes(tmp_path):
    settings = ["task=cartpole", "algo=flashsac", *SMALL, "training.max_iterations=99999"]
    settings += ["algo.actor_width=8", "algo.critic_width=8", "training.save_interval=99999"]
    command = [sys.executable, "-m", "unilab", "train", *settings, f"training.run_dir={tmp_path}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        while (byte := process.stdout.read(1)) != b"%":  # The progress bar has started.
            assert byte
        processes = family(process.pid)
        for pid in processes:
            os.kill(pid, signal.SIGTERM)
        process.stdout.close()
    assert len(processes) > 1 and process.returncode in (128 + signal.SIGTERM, 128 + signal.SIGPIPE)
    assert latest(tmp_path)["iteration"] >= 1
