"""The config of a run: a task, a learner, and how to train."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Annotated, ClassVar, Literal

from pydantic import Field

from unilab.config import Cfg, Count, NonNegative, Positive, Probability, Range, RowCount, Size
from unilab.envs import ManagerBasedRlEnvCfg
from unilab.errors import ConfigError

Widths = Annotated[tuple[Size, ...], Field(min_length=1)]
MatrixPathName = Literal["auto", "fp32", "fp32_onednn", "bf16"]


@dataclass(kw_only=True)
class AlgoCfg(Cfg):
    name: ClassVar[str]
    on_policy: ClassVar[bool]

    num_steps_per_env: Size = 24
    """Control steps of each row in an iteration."""
    actor_groups: tuple[str, ...] = ("actor",)
    """The observation groups that the policy reads."""
    critic_groups: tuple[str, ...] | None = None
    """`None` takes the group `critic` if there is one, and else the actor's."""
    gamma: Probability = 0.99
    """The discount of one control step."""

    def check_rows(self, rows: int) -> None:
        """Raises `ConfigError` if it cannot learn from this many."""


@dataclass(kw_only=True)
class PpoCfg(AlgoCfg):
    """PPO from rsl-rl, with Gaussian actions and separate networks for actor and critic."""

    name, on_policy = "ppo", True

    num_learning_epochs: Size = 4
    """Passes over each iteration's samples."""
    num_mini_batches: Size = 4
    """Updates in each pass."""
    actor_hidden_dims: Widths = (128, 128)
    """The width of each hidden layer, as for the critic."""
    critic_hidden_dims: Widths = (128, 128)
    activation: Literal["elu", "relu", "tanh", "swish"] = "elu"
    obs_normalization: bool = True
    """Scale inputs by their running mean and deviation. Exports include that."""
    init_std: Positive = 1.0
    """Of the action noise, at the start."""
    clip_param: Positive = 0.2
    """How far an update may move an action's probability ratio from 1."""
    lam: Probability = 0.95
    """The lambda of generalized advantage estimation."""
    value_loss_coef: NonNegative = 1.0
    entropy_coef: NonNegative = 0.01
    learning_rate: Positive = 1e-3
    critic_learning_rate: Positive | None = None
    """A fixed rate for the critic. `None` shares the actor's, with its schedule."""
    schedule: Literal["adaptive", "fixed"] = "adaptive"
    """`adaptive` moves the learning rate to keep each update's KL near `desired_kl`."""
    desired_kl: Positive = 0.01
    settle_iteration: Count | None = None
    """After this one, aim at a tenth of `desired_kl`, so that the last policy is a steady one."""
    max_grad_norm: Positive = 1.0
    symmetry: bool = False
    """Tie the weights so that a left-right mirrored observation gives the mirrored action."""
    matrix_path: MatrixPathName = "auto"
    """How a CPU multiplies matrices. `auto` takes the fastest that it has, and the run keeps it."""

    def validate(self) -> None:
        if self.settle_iteration is not None and self.schedule != "adaptive":
            raise ConfigError("settle_iteration needs schedule=adaptive. Set it to null.")

    def check_rows(self, rows: int) -> None:
        if rows * self.num_steps_per_env < self.num_mini_batches:
            raise ConfigError(
                f"An iteration has {rows * self.num_steps_per_env} samples, too few for"
                f" {self.num_mini_batches} batches. Lower algo.num_mini_batches."
            )


@dataclass(kw_only=True)
class FlashSacCfg(AlgoCfg):
    """FlashSAC (arXiv 2604.04539), through rsl-rl. The defaults are its authors', for a GPU."""

    name, on_policy = "flashsac", False

    num_steps_per_env: Size = 100
    updates_per_step: Size = 2
    """For each step of all the rows."""
    batch_size: Annotated[RowCount, Field(ge=2)] = 2048
    replay_capacity: Count = 10_000_000
    """In transitions. The buffer is in the host's memory."""
    warmup_transitions: Count = 100_000
    """Collected with random actions, before the first update."""
    num_return_steps: Size = 3
    """Rewards summed before the critic's target bootstraps."""
    actor_width: Size = 128
    critic_width: Size = 256
    num_blocks: Size = 2
    """Residual blocks in each network."""
    expansion: Size = 4
    """How much wider the inside of a residual block is."""
    learning_rate: Positive = 3e-4
    """It falls along a cosine to half of this."""
    tau: Probability = 0.01
    """How far the target critic follows the critic at each update."""
    init_alpha: Positive = 0.01
    """The weight of entropy, at the start."""
    target_entropy_std: Positive = 0.15
    """The policy aims for the entropy of a Gaussian with this deviation."""
    final_entropy_std: Positive | None = None
    """If given, the aim moves evenly toward this, and reaches it as the run ends."""
    action_range: Range = (-2.0, 2.0)
    """Of raw actions. The tasks' scales suit PPO's unbounded ones, so it is wider than 1."""

    def check_rows(self, rows: int) -> None:
        if not -1e6 < self.action_range[0] < self.action_range[1] < 1e6:
            raise ConfigError(f"algo.action_range needs a finite width, not {self.action_range}.")
        least = max(self.num_return_steps, -(-self.warmup_transitions // rows)) * rows
        if self.replay_capacity < least:
            raise ConfigError(
                f"The replay cannot hold the warm-up. Raise algo.replay_capacity to {least}, or"
                " lower algo.warmup_transitions."
            )


ALGORITHMS = {cfg.name: cfg for cfg in (PpoCfg, FlashSacCfg)}


@dataclass(kw_only=True)
class TrainingCfg(Cfg):
    run_dir: str | None = None
    """A new or empty folder. `None` makes one under `runs/`."""
    max_iterations: Count = 300
    """In all, so a resumed run counts those that it has done."""
    save_interval: Count = 100
    """Iterations between checkpoints. The last one is always saved."""
    device: str = "auto"
    """The learner's: `auto`, `gpu`, `cpu`, `cuda`, `cuda:N` or `mps`."""
    collector_tensor_device: Literal["auto", "cpu", "cuda"] = "auto"
    """The environment's tensors. `auto` follows a CUDA learner, and is the CPU otherwise."""
    torch_threads: Size | None = None
    """For the learner's updates on a CPU. `None` suits the machine."""
    max_diverged_fraction: Probability = 0.01
    """Stop if a larger share of an iteration's samples ends in divergence."""


@dataclass(kw_only=True)
class RunCfg(Cfg):
    task: str
    """The name of the task, or of its YAML file."""
    env: ManagerBasedRlEnvCfg
    """The task."""
    algo: PpoCfg | FlashSacCfg = field(default_factory=PpoCfg)
    """The learner, which `algo=ppo` or `algo=flashsac` chooses."""
    training: TrainingCfg = field(default_factory=TrainingCfg)

    @property
    def samples_per_iteration(self) -> int:
        return self.env.scene.num_envs * self.algo.num_steps_per_env

    def validate(self) -> None:
        self.algo.check_rows(self.env.scene.num_envs)
