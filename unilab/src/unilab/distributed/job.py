"""Joins the processes that `torchrun` started, and stops them all with the cause if one fails."""

from __future__ import annotations

import contextlib
import contextvars
import datetime
import os
import secrets
import socket
import sys
import threading
import time
from collections.abc import Iterator

import torch
import torch.distributed as dist

from unilab.distributed.ranks import Ranks
from unilab.errors import ConfigError, RunError
from unisim import UnisimError

_PATIENCE = datetime.timedelta(minutes=10)
"""For a rank that is silent. One that fails or exits is noticed at once."""
_GRACE_SECONDS = 15
_LOST = "Another rank has died, or cannot be reached. Go on from the last checkpoint with --resume."

_current: contextvars.ContextVar[Ranks] = contextvars.ContextVar("ranks")


@contextlib.contextmanager
def joined() -> Iterator[Ranks]:
    """This process's place in its job. Blocks may nest."""
    if (ranks := _current.get(None)) is not None:
        yield ranks
        return
    with _join() as ranks:
        token = _current.set(ranks)
        try:
            yield ranks
        finally:
            _current.reset(token)


@contextlib.contextmanager
def _join() -> Iterator[Ranks]:
    restarts = os.environ.get("TORCHELASTIC_MAX_RESTARTS", "0") != "0"
    if os.environ.get("WORLD_SIZE", "1") == "1" and not restarts:
        yield Ranks()
        return
    if dist.is_initialized():
        raise ConfigError("Training makes its own process group. Leave out init_process_group.")
    try:
        store, index, size = next(dist.rendezvous("env://", timeout=_PATIENCE))
        ranks = Ranks(index, size, lasting=dist.PrefixStore("unilab", store) if restarts else None)
        attempt = _fresh_store(dist.PrefixStore("unilab/meeting", store), index, size)
        if size > 1:
            nccl = torch.cuda.is_available() and dist.is_nccl_available()
            backend = "cpu:gloo,cuda:nccl" if nccl else "gloo"
            dist.init_process_group(
                backend, store=attempt, rank=index, world_size=size, timeout=_PATIENCE
            )
    except (ValueError, RuntimeError) as error:
        raise RunError(
            f"The ranks cannot meet: {str(error).splitlines()[0].rstrip('.')}. Start each with"
            " torchrun, and set GLOO_SOCKET_IFNAME to the network interface that they share."
        ) from None
    with _failing_together(attempt, index) if size > 1 else contextlib.nullcontext():
        _share_machine(ranks)
        yield ranks


def _fresh_store(store: dist.Store, index: int, size: int) -> dist.Store:
    """An empty part of the store, the same for every rank.

    The launcher's store keeps the addresses of ranks that died before a restart, and machines
    count restarts differently. So each rank asks under a new name, and rank 0 answers with its own.
    """
    name = secrets.token_hex(8)
    if index:
        store.set(f"asks/{index}", name)
        name = store.get(f"answer/{name}").decode()
        store.set(f"{name}/heard/{index}", "")
        return dist.PrefixStore(name, store)
    waiting, deadline = set(range(1, size)), time.monotonic() + _PATIENCE.total_seconds()
    while waiting := {rank for rank in waiting if not store.check([f"{name}/heard/{rank}"])}:
        if time.monotonic() > deadline:
            raise RuntimeError(f"ranks {sorted(waiting)} did not start")
        for rank in waiting:
            if store.check([f"asks/{rank}"]):
                store.set(f"answer/{store.get(f'asks/{rank}').decode()}", name)
        time.sleep(0.05)
    return dist.PrefixStore(name, store)


def _share_machine(ranks: Ranks) -> None:
    """Ranks that are pinned to cores of their own keep them all."""
    host = socket.gethostname()
    cores = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else {0}
    local = [theirs for name, theirs in ranks.exchange((host, sorted(cores))) if name == host]
    ranks.local_size = len(local)
    ranks.cores = max(1, ranks.cores // sum(not cores.isdisjoint(theirs) for theirs in local))


@contextlib.contextmanager
def _failing_together(store: dist.Store, index: int) -> Iterator[None]:
    """The first rank to fail leaves its cause in the store, and then closes its connections."""
    left = threading.Event()
    watcher = threading.Thread(target=_watch, args=(store, left), daemon=True)
    watcher.start()
    try:
        yield
    except BaseException as error:
        ours = isinstance(error, UnisimError)
        # Gloo's errors have no class of their own.
        lost = isinstance(error, dist.DistError) or (
            type(error) is RuntimeError and "gloo" in str(error).lower()
        )
        if not lost:
            cause = str(error) if ours else f"{type(error).__name__}: {error}"
            with contextlib.suppress(RuntimeError):
                store.compare_set("failure", "", f"Rank {index} failed: {cause}")
        if dist.group.WORLD is not None and dist.get_backend() != "gloo":
            dist.group.WORLD.abort()  # NCCL would wait for its messages under way.
        if lost:
            raise RunError(_failure(store) or _LOST) from None
        raise
    finally:
        left.set()
        watcher.join(_GRACE_SECONDS)
        dist.destroy_process_group()


def _failure(store: dist.Store) -> str | None:
    try:
        return store.get("failure").decode() if store.check(["failure"]) else None
    except RuntimeError:
        return _LOST


def _watch(store: dist.Store, left: threading.Event) -> None:
    """Ends a process that does not notice a failure itself, as when it waits for NCCL."""
    while not left.wait(1):
        if (cause := _failure(store)) and not left.wait(_GRACE_SECONDS):
            print(f"error: {cause}", file=sys.stderr, flush=True)
            os._exit(1)
