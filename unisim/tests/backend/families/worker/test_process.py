"""Every way in which a worker or its parent can end."""

import contextlib
import gc
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch

import unisim
from unisim.backend.families.worker import watchdog
from unisim.backend.families.worker.process import Worker

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")]
CTRL = torch.zeros(3, 1)


@pytest.fixture
def armed(slider, monkeypatch):
    """A backend that has stepped, and whose next step meets a fault."""
    monkeypatch.setenv("UNISIM_WORKER_IDLE_SECONDS", "1")

    def make(fault):
        backend = slider()
        backend.materialize()
        backend.step(CTRL)
        backend._worker.call("arm", fault)
        return backend

    return make


def living(group):
    return [
        path.name
        for path, status in watchdog._statuses(Path("/proc"))
        if int(status[2]) == group and status[0] != b"Z"
    ]


def expect_gone(group, folder):
    deadline = time.monotonic() + 20
    while living(group) and time.monotonic() < deadline:
        time.sleep(0.02)
    assert living(group) == [] and not Path(folder).exists()


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("segfault", "SIGSEGV"),
        ("exit", "exited with status 3"),
        ("kill", "SIGKILL"),
        ("stop", "idle for 1 s.*UNISIM_WORKER_IDLE_SECONDS"),
        ("deadlock", "idle for 1 s"),
        ("endless loop", "not answered in 1.5 s.*UNISIM_WORKER_BUSY_SECONDS"),
    ],
)
def test_a_worker_that_dies_or_hangs_gives_its_last_output(armed, fault, cause, monkeypatch):
    if fault == "endless loop":
        monkeypatch.setattr(watchdog, "_LEAST_FOR_A_STEP", 1.5)
    backend = armed(fault)
    group = os.getpgid(backend.reply["pid"])
    for _ in range(2):
        with pytest.raises(unisim.WorkerError, match=f"(?s)'slider'.*{cause}.*last words"):
            backend.step(CTRL)
    expect_gone(group, backend.folder)


def test_a_worker_that_was_killed_between_steps_is_noticed(armed):
    backend = armed("bug")
    os.kill(backend.reply["pid"], signal.SIGKILL)
    with pytest.raises(unisim.WorkerError, match="SIGKILL"):
        backend.check_health()


@pytest.mark.parametrize("work", ["slow step", "slow compiler", "flood"])
def test_a_worker_that_is_busy_is_waited_for(armed, work):
    backend = armed(work)
    before = backend.get_view("qpos").clone()
    backend.step(CTRL)
    assert (backend.get_view("qpos") < before).all()


def test_only_a_step_that_cannot_be_compiling_has_the_short_limit(monkeypatch):
    monkeypatch.setattr(watchdog, "_activity", lambda group: (0.0, True))

    def limit(dog, is_step):
        dog.start(is_step)
        return next(i for i in range(1, 10_000) if dog.tick(0)) * watchdog.TICK

    dog = watchdog.Watchdog(5)
    assert limit(dog, True) == 3600
    dog.finish()
    assert (limit(dog, True), limit(dog, False)) == (30, 3600)
    dog.start(True)
    dog.tick(0)
    dog.finish()
    assert limit(dog, True) == 100 * watchdog.TICK
    dog.expect_compile()
    assert limit(dog, True) == 3600
    monkeypatch.setenv("UNISIM_WORKER_BUSY_SECONDS", "7")
    assert limit(watchdog.Watchdog(5), False) == 7


@pytest.mark.parametrize("text", ["soon", "0", "nan"])
def test_a_limit_must_be_a_positive_number(slider, monkeypatch, text):
    monkeypatch.setenv("UNISIM_WORKER_IDLE_SECONDS", text)
    with pytest.raises(unisim.InvalidRequestError, match="UNISIM_WORKER_IDLE_SECONDS must be"):
        slider()


@pytest.mark.parametrize(
    ("fault", "kind", "message"),
    [
        ("overflow", unisim.CapacityError, r"^Raise sim\.nconmax\.$"),
        ("bug", unisim.WorkerError, "(?s)slider_engine.py.*ZeroDivisionError.*last words"),
    ],
)
def test_an_engines_error_keeps_its_type_and_the_worker_lives_on(armed, fault, kind, message):
    backend = armed(fault)
    with pytest.raises(kind, match=message):
        backend.step(CTRL)
    backend.step(CTRL)


def test_another_protocol_is_refused(slider, engine_file):
    with pytest.raises(unisim.WorkerError, match="(?s)speaks protocol 999.*last words"):
        slider(engine=f"{engine_file}:Newer").materialize()


def test_an_interpreter_without_the_engine_or_without_python_is_refused(slider, tmp_path):
    with pytest.raises(unisim.UnavailableError, match="No module named 'no_such_engine'"):
        slider(engine="no_such_engine:Engine").materialize()
    with pytest.raises(unisim.UnavailableError, match="does not start: No such file"):
        slider(tmp_path / "python").materialize()
    (tmp_path / "python").write_text('#!/bin/bash\necho hello >&"$5"; sleep 60\n')
    (tmp_path / "python").chmod(0o755)
    with pytest.raises(unisim.WorkerError, match="does not speak protocol 1: it sent b'hello"):
        slider(tmp_path / "python").materialize()


def test_the_answer_to_an_interrupted_step_is_not_taken_for_the_next(armed):
    backend, previous = (
        armed("interrupt"),
        signal.signal(signal.SIGUSR1, signal.default_int_handler),
    )
    try:
        with pytest.raises(KeyboardInterrupt):
            backend.step(CTRL)
    finally:
        signal.signal(signal.SIGUSR1, previous)
    speeds = backend.state_dict()["engine"]["state"][:, 1]
    assert speeds.tolist() == pytest.approx([-2 * 981 * 0.005] * 3)


def test_a_worker_holds_no_socket_and_no_named_memory(armed):
    folder = Path(f"/proc/{armed('bug').reply['pid']}/fd")
    held = {str(path.readlink()).partition(":")[0] for path in folder.iterdir()}
    assert held == {"/dev/null", "pipe", "/memfd"}


@pytest.mark.parametrize("closed", [True, False])
def test_a_worker_that_is_closed_or_dropped_leaves_nothing(engine_file, closed):
    gc.collect()
    before = len(os.listdir("/proc/self/fd"))  # noqa: PTH208
    worker = Worker("slider", Path(sys.executable), 5)
    folder = worker.start(f"{engine_file}:Engine")
    group = os.getpgid(worker._process.pid)
    assert len(living(group)) == 2
    if closed:
        worker.close()
    else:
        del worker
    expect_gone(group, folder)
    assert len(os.listdir("/proc/self/fd")) == before  # noqa: PTH208


PARENT = """import os, pathlib, signal, sys, time
from unisim.backend.families.worker.process import Worker
worker = Worker("slider", pathlib.Path(sys.executable), 5)
folder = worker.start(sys.argv[1])
fork = os.fork()
if not fork:
    time.sleep(60)
    os._exit(0)
worker.call("arm", "bug")
os.kill(worker._process.pid, signal.SIGSTOP)
print(os.getpgid(worker._process.pid), fork, folder, flush=True)
time.sleep(60)
"""


def test_a_killed_parent_leaves_no_worker_even_one_that_is_stopped(engine_file):
    command = [sys.executable, "-c", PARENT, f"{engine_file}:Engine"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as parent:
        group, fork, folder = parent.stdout.readline().split()
        try:
            assert len(living(int(group))) == 2 and Path(folder).is_dir()
            parent.kill()
            expect_gone(int(group), folder)
        finally:
            parent.kill()
            with contextlib.suppress(ProcessLookupError):
                os.kill(int(fork), signal.SIGKILL)
