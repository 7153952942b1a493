import os
import signal
import sys

import pytest

import unisim

ECHO = "import os, sys; os.write(int(sys.argv[2]), os.read(int(sys.argv[1]), 9))"


@pytest.fixture
def pipe():
    ends = os.pipe()
    yield ends
    for end in ends:
        os.close(end)


def wait(child):
    assert any(child.poll(1) for _ in range(60))


def test_a_child_outlives_the_signals_that_stop_a_job(pipe):
    requests, asked = os.pipe()
    shared = (requests, pipe[1])
    command = [sys.executable, "-S", "-c", ECHO, *map(str, shared)]
    child = unisim.ChildProcess(command, pipe[0], pass_fds=shared)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1):
        os.killpg(child.group, number)
    os.write(asked, b"alive")
    wait(child)
    assert os.read(pipe[0], 9) == b"alive"
    assert not signal.pthread_sigmask(signal.SIG_BLOCK, [])
    child.close()
    os.close(requests)
    os.close(asked)


def test_a_child_that_ends_is_noticed_while_its_pipe_is_still_open(pipe):
    child = unisim.ChildProcess(["/bin/sh", "-c", "echo last words >&2; exit 3"], pipe[0])
    with pytest.raises(EOFError):
        wait(child)
    assert (child.describe_exit(), child.output) == ("exited with status 3", b"last words\n")
    child.close()
    assert child.closed
