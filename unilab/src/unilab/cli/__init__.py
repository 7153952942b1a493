"""The `unilab` command. Each command's module has `add_arguments` and `run`."""

from __future__ import annotations

import argparse
import atexit
import difflib
import errno
import gc
import importlib
import io
import re
import signal
import sys
import warnings
from collections.abc import Sequence

import unilab

_NO_MEMORY = "can't allocate memory|out of memory"
_COMMANDS = {
    "list": "show the tasks, the backends, and which pairs work here",
    "doctor": "check engines, devices and versions, and say how to fix each gap",
    "new": "make a package with a walking task for your robot's MJCF or URDF",
    "check": "show a task's terms, and warn of faults, before a long run",
    "train": "train a policy or a sweep of them, or resume a run",
    "compare": "show what differs between runs, in config, score and curves",
    "eval": "score a run's policy on seeded episodes",
    "crosscheck": "compare a run's policy on every installed engine",
    "play": "watch a run's policy in the browser, or film it",
    "export": "write a run's policy as ONNX, with its manifest and model",
    "motion": "make a motion clip, from a CSV or from a run's policy",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Runs one command, and returns its exit status."""
    listing = "".join(f"\n  {name:12}{summary}" for name, summary in _COMMANDS.items())
    parser = argparse.ArgumentParser(
        prog="unilab",
        usage="unilab COMMAND ...",
        description="Write a robot-learning task once, then train and check it on any engine.",
        epilog=f"commands:{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=unilab.__version__)
    parser.add_argument("command", help=argparse.SUPPRESS)
    # Not list(): once that command's module is imported, it has the name here.
    words = [*(sys.argv[1:] if argv is None else argv)] or ["--help"]
    name = parser.parse_args(words[:1]).command
    if name not in _COMMANDS:
        near = difflib.get_close_matches(name, _COMMANDS, n=1, cutoff=0)[0]
        parser.error(f"There is no command '{name}'. Did you mean '{near}'?")
    try:
        if argv is None:
            _spare_garbage_collection()
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            status = _run(name, words[1:])
        sys.stdout.flush()
        return status
    except KeyboardInterrupt:
        return 130
    except OSError as error:
        if error.errno not in (errno.EPIPE, errno.EIO):
            raise
        # The reader or the terminal has gone. Python would fail again as it flushes at exit.
        sys.stdout = sys.stderr = io.StringIO()
        return 128 + signal.SIGPIPE


def _show_warning(message: Warning | str, *details: object, **more: object) -> None:
    """Leaves out the line of our source that Python would print with it."""
    print(f"warning: {message}", file=sys.stderr)


def _spare_garbage_collection() -> None:
    """Importing Torch makes half a million objects that are never garbage.

    Python would search them again and again as they are made, and once more at exit, which takes
    seconds. This changes the whole process, so it is only for one that the command owns.
    """
    gc.disable()
    importlib.import_module("unisim")
    gc.freeze()
    gc.set_threshold(20_000)
    gc.enable()
    atexit.register(gc.freeze)


def _run(name: str, words: Sequence[str]) -> int:
    from unisim import UnisimError

    command = importlib.import_module(f"unilab.cli.{name}")
    parser = argparse.ArgumentParser(prog=f"unilab {name}", description=_COMMANDS[name])
    command.add_arguments(parser)
    args, rest = parser.parse_known_args(words)
    if rest and ("overrides" not in args or any(word.startswith("-") for word in rest)):
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    if rest:  # Overrides may follow flags.
        args.overrides = [*args.overrides, *rest]
    try:
        return int(command.run(args))
    except UnisimError as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except OSError as error:
        if not error.filename:
            raise
        print(f"error: Cannot use '{error.filename}': {error.strerror}.", file=sys.stderr)
        return 1
    except (MemoryError, RuntimeError) as error:
        # Torch has no class for a CPU that is out of memory.
        if not isinstance(error, MemoryError) and not re.search(_NO_MEMORY, str(error)):
            raise
        hint = "Lower env.scene.num_envs, or the sizes under algo"
        print(f"error: Out of memory. {hint}. {error}".strip(), file=sys.stderr)
        return 1
