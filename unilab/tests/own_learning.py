"""A user's models, algorithms and image term, and tiny runs that use them."""

import contextlib

import torch
from rsl_rl.algorithms import PPO, Distillation
from rsl_rl.models import MLPModel

import unilab as ul
from unilab.distributed.job import joined
from unilab.distributed.placement import place_rank
from unilab.runs.checkpoint import load_checkpoint
from unilab.training.algorithms import trainer_class
from unilab.training.transfer.begin import take_from_other_runs

TINY = [
    "env.scene.num_envs=8",
    "env.episode_length_s=0.2",
    "algo.num_steps_per_env=8",
    "sim.num_threads=1",
    "training.torch_threads=1",
    "training.device=cpu",
]
GRU = ["algo.actor_rnn={type: gru, hidden_dim: 6}"]
LSTM = ["algo.actor_rnn={type: lstm, hidden_dim: 5, num_layers: 2}"]
CAMERA = [
    "env.observations.camera.terms.left={func: own_learning.picture}",
    "env.observations.camera.terms.right={func: own_learning.picture, scale: -2}",
    "algo.actor_groups=[camera,actor]",
]


def train(folder, *overrides, iterations=2, task="cartpole"):
    settings = [*TINY, f"training.max_iterations={iterations}", f"training.run_dir={folder}"]
    return ul.train(ul.load_run(task, [*settings, *overrides])).run_dir


def last_checkpoint(folder):
    return load_checkpoint(max(folder.glob("checkpoints/*")))


def iterate_on_ranks(runs):
    """A rank's state after two iterations of each run."""
    states = {}
    with joined() as ranks:
        for name, overrides in runs.items():
            cfg = ul.load_run("cartpole", [*TINY, *overrides])
            trainer = trainer_class(cfg)(cfg, place_rank(cfg, ranks), ranks)
            with contextlib.closing(trainer):
                take_from_other_runs(trainer)
                trainer.iterate(), trainer.iterate()
                states[name] = trainer.state_dict()
    return states


def picture(env):
    """Two channels of 5 by 3 pixels, each of which follows a joint in its own way."""
    angles = env.scene["robot"].data.joint_pos[:, :2, None, None]
    return (angles * torch.arange(1.0, 16).view(5, 3)).sin()


class Gated(MLPModel):
    """rsl-rl's own export would leave out the gate."""

    def __init__(self, *args, opening, **kwargs):
        super().__init__(*args, **kwargs)
        self.gate = torch.nn.Parameter(torch.full((self.obs_dim,), opening))

    def get_latent(self, obs, masks=None, hidden_state=None):
        return super().get_latent(obs) * self.gate.sigmoid()


class Counts:
    """Keeps a number of its own in the checkpoint."""

    def __init__(self, *args, step=1, **kwargs):
        super().__init__(*args, **kwargs)
        self.count, self.step = 0, step

    def update(self):
        self.count += self.step
        losses, figures = super().update()
        return losses, figures | {"Own/count": self.count}

    def save(self):
        return super().save() | {"count": self.count}

    def load(self, state, load_cfg, strict):
        self.count = state["count"]
        return super().load(state, load_cfg, strict)


class CountingPpo(Counts, PPO):
    pass


class CountingDistillation(Counts, Distillation):
    pass


class Idle(PPO):
    def update(self):
        return {}, {}
