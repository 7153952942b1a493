"""Starts ranks as torchrun would, but forked from one process that has Torch loaded.

What the ranks run is here too, since they cannot import a test module.
"""

import copy
import multiprocessing
import os
import resource
import signal
import sys
import time
from pathlib import Path
from unittest import mock

import awkward as aw
import rollouts
import torch
import torch.distributed as dist

import unilab as ul
from unilab.cli import main
from unilab.distributed.job import joined
from unilab.distributed.placement import place_rank
from unilab.runs.checkpoint import load_checkpoint, save_checkpoint
from unilab.training.algorithms import trainer_class

LOOPBACK = {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
BRIEF = ul.PpoCfg(num_steps_per_env=12, num_learning_epochs=1)


def launch(homes, work, *args, restarts=0):
    """Runs `work` on a rank in each of `homes`. Returns each one's status and output."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(
        ["unilab.training.train", "unilab.mdp", "torch._dynamo", "pytest"]
    )
    store = dist.TCPStore("127.0.0.1", 0, is_master=True, wait_for_workers=False)
    env = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": store.port, "WORLD_SIZE": len(homes)}
    env |= {"TORCHELASTIC_USE_AGENT_STORE": True, "TORCHELASTIC_MAX_RESTARTS": restarts, **LOOPBACK}
    logs = [home.with_suffix(f".{rank}.log") for rank, home in enumerate(homes)]
    ranks = [
        context.Process(target=_rank, args=(home, log, env | {"RANK": rank}, work, args))
        for rank, (home, log) in enumerate(zip(homes, logs, strict=True))
    ]
    try:
        for rank in ranks:
            rank.start()
        deadline = time.monotonic() + 240
        for rank in ranks:
            rank.join(max(0, deadline - time.monotonic()))
        return [rank.exitcode for rank in ranks], [log.read_text() for log in logs]
    finally:
        for rank in ranks:
            rank.kill()


def results(homes, work, *args, **options):
    """What `work` returns on each rank."""
    statuses, outputs = launch(homes, work, *args, **options)
    assert statuses == [0] * len(homes), "\n".join(outputs)
    return [load_checkpoint(home.with_suffix(f".{rank}.out")) for rank, home in enumerate(homes)]


def _rank(home, log, env, work, args):
    home.mkdir(exist_ok=True)
    os.chdir(home)
    os.environ.update({key: str(value) for key, value in env.items()})
    torch.set_num_threads(1)
    with log.open("w") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    save_checkpoint(log.with_suffix(".out"), work(*args) or {})


def command(*words):
    """`unilab train`, with `{rank}` filled in."""
    if status := main(["train", *(w.replace("{rank}", os.environ["RANK"]) for w in words)]):
        sys.exit(status)


def command_with_small_files(limit, *words):
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))
    command(*words)


def mishap(env, kind: str, step: int, once: bool = False):
    """A reward of nothing, but for what it does to rank 1 at `step`."""
    marker = Path("happened")
    if env.rng.rank == 1 and env.common_step_counter == step and not marker.exists():
        if once:
            marker.touch()
        if kind == "diverge":
            return torch.full((env.num_envs,), torch.nan)
        if kind == "divide":
            raise ZeroDivisionError("by nothing")
        os.kill(os.getpid(), getattr(signal, kind))
    return torch.zeros(env.num_envs)


def offset_by_rank(env):
    return 100 * env.rng.rank + (1 + env.rng.rank) * aw.age(env)


def only_rank_one_falls(env):
    return (env.episode_length_buf >= 5) & (env.rng.rank == 1)


def weight_by_rank(env, env_ids):
    env.reward_manager.get_term_cfg("flat").weight -= 0.01 * (1 + env.rng.rank)


def unlike_task():
    cfg = aw.busy_cfg()
    cfg.seed, cfg.sim.num_threads = 5, None
    cfg.observations["actor"].terms["offset"] = aw.obs(offset_by_rank)
    cfg.terminations["fell"] = ul.TerminationTermCfg(func=only_rank_one_falls)
    cfg.curriculum["drift"] = ul.CurriculumTermCfg(func=weight_by_rank)
    return cfg


def run_cfg(algo=None, **training):
    training = ul.TrainingCfg(device="cpu", **training)
    return ul.RunCfg(task="test", env=unlike_task(), algo=algo or BRIEF, training=training)


def train(folder, iterations):
    ul.train(run_cfg(run_dir=folder, max_iterations=iterations))


def iterate(algo, iterations):
    """A rank's state after some iterations, with what it saw and what it would log."""
    with joined() as ranks:
        cfg, found = run_cfg(algo), {"seen": [], "ends": [], "figures": []}
        trainer = trainer_class(cfg)(cfg, place_rank(cfg, ranks), ranks)
        try:
            storage = trainer.learner.storage
            for _ in range(iterations):
                found["figures"].append(trainer.iterate())
                found["seen"].append(storage.observations["actor"].flatten(0, 1).clone())
                found["ends"].append(int(storage.dones.sum()))
            found["threads"] = trainer.collector.facts.num_threads
            return found | trainer.state_dict()
        finally:
            trainer.close()


def learn_apart_and_as_one(kind):
    """The state after the ranks' updates, and after one learner's on all of their samples."""
    with joined() as ranks:
        settings = {"num_mini_batches": 1, "num_learning_epochs": 6}
        apart = rollouts.learner(kind, 16, ranks, **settings)
        one = rollouts.learner("general", 16 * ranks.size, **settings)
        one.load(copy.deepcopy(apart.save()), None, strict=True)
        torch.manual_seed(ranks.index)
        for _ in range(2):
            own = rollouts.collect(apart)
            apart.update()
            rollouts.replay(one, rollouts.side_by_side(ranks.exchange(own)))
            # rsl-rl's normalizers would otherwise pool this learner with the other rank's.
            with mock.patch.object(dist, "is_initialized", return_value=False):
                one.update()
        return {"apart": apart.save(), "one": one.save()}
