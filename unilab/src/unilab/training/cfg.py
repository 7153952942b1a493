"""The config of a run: a task, a learner, and how to train."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Annotated, Literal

from pydantic import Field

from unilab.config import Cfg, Count, NonNegative, Positive, Probability
from unilab.envs import ManagerBasedRlEnvCfg
from unilab.errors import ConfigError

Widths = Annotated[tuple[Count, ...], Field(min_length=1)]


@dataclass(kw_only=True)
class PpoCfg(Cfg):
    """PPO from rsl-rl, with Gaussian actions and separate networks for actor and critic."""

    num_steps_per_env: Count = 24
    """Control steps of each row in an iteration."""
    num_learning_epochs: Count = 4
    num_mini_batches: Count = 4
    actor_hidden_dims: Widths = (128, 128)
    critic_hidden_dims: Widths = (128, 128)
    activation: Literal["elu", "relu", "tanh", "swish"] = "elu"
    actor_groups: tuple[str, ...] = ("actor",)
    """The observation groups that the policy reads."""
    critic_groups: tuple[str, ...] | None = None
    """`None` takes the group `critic` if there is one, and else the actor's."""
    obs_normalization: bool = True
    init_std: Positive = 1.0
    clip_param: Positive = 0.2
    gamma: Probability = 0.99
    lam: Probability = 0.95
    value_loss_coef: NonNegative = 1.0
    entropy_coef: NonNegative = 0.01
    learning_rate: Positive = 1e-3
    critic_learning_rate: Positive | None = None
    """A fixed rate for the critic. `None` shares the actor's, with its schedule."""
    schedule: Literal["adaptive", "fixed"] = "adaptive"
    desired_kl: Positive = 0.01
    max_grad_norm: Positive = 1.0


@dataclass(kw_only=True)
class TrainingCfg(Cfg):
    run_dir: str | None = None
    """A new or empty folder. `None` makes one under `runs/`."""
    max_iterations: Count = 300
    save_interval: Count = 100
    """Iterations between checkpoints. The last one is always saved."""
    device: str = "auto"
    """The learner's: `auto`, `gpu`, `cpu`, `cuda`, `cuda:N` or `mps`."""
    collector_tensor_device: Literal["auto", "cpu", "cuda"] = "auto"
    """The environment's tensors. `auto` follows a CUDA learner, and is the CPU otherwise."""
    torch_threads: Count | None = None
    """For the learner's updates on a CPU. `None` suits the machine."""
    max_diverged_fraction: Probability = 0.01
    """Stop if a larger share of an iteration's samples ends in divergence."""


@dataclass(kw_only=True)
class RunCfg(Cfg):
    task: str
    env: ManagerBasedRlEnvCfg
    algo: PpoCfg = field(default_factory=PpoCfg)
    training: TrainingCfg = field(default_factory=TrainingCfg)

    def validate(self) -> None:
        samples = self.env.scene.num_envs * self.algo.num_steps_per_env
        if samples < self.algo.num_mini_batches:
            raise ConfigError(
                f"An iteration has {samples} samples, too few for {self.algo.num_mini_batches}"
                " batches. Lower algo.num_mini_batches."
            )
