"""The config of a run: a task, a learner, and how to train."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Annotated, ClassVar, Literal

from pydantic import Field

from unilab.config import (
    Cfg,
    Count,
    NonNegative,
    Positive,
    Probability,
    Range,
    RowCount,
    Size,
    Steps,
)
from unilab.envs import ManagerBasedRlEnvCfg
from unilab.errors import ConfigError
from unilab.runs.networks import Activation, ClassCfg, CnnCfg, RndCfg, RnnCfg, Widths

MatrixPathName = Literal["auto", "fp32", "fp32_onednn", "bf16"]


@dataclass(kw_only=True)
class AlgoCfg(Cfg):
    """The settings that every learning algorithm has."""

    name: ClassVar[str]
    on_policy: ClassVar[bool]

    num_steps_per_env: Size = 24
    """The number of control steps that each environment takes in an iteration."""
    actor_groups: tuple[str, ...] = ("actor",)
    """The observation groups that the policy reads."""
    critic_groups: tuple[str, ...] | None = None
    """The observation groups that the critic reads.

    `None` takes the group `critic` if there is one, and otherwise the actor's groups.
    """
    gamma: Probability = 0.99
    """The discount factor for one control step."""

    def check_rows(self, rows: int) -> None:
        """Raises `ConfigError` if it cannot learn from this many."""


@dataclass(kw_only=True)
class OnPolicyCfg(AlgoCfg):
    """The settings of the policy that PPO or distillation trains."""

    on_policy = True

    actor_hidden_dims: Widths = (128, 128)
    """The width of each hidden layer of the actor."""
    actor_rnn: RnnCfg | None = None
    """Gives the actor a memory, as with `algo.actor_rnn.type=gru`."""
    cnn: CnnCfg | None = None
    """The encoder of the image groups. `None` is one with the default settings."""
    activation: Activation = "elu"
    """The activation function of all hidden layers: any element-wise one of `torch.nn`, by name."""
    obs_normalization: bool = True
    """Normalize observations, other than images, by their running mean and standard deviation.

    An exported policy includes this step.
    """
    clip_actions: Positive | None = None
    """Actions are clipped to plus or minus this, in training and in every later use."""
    actor_model: ClassCfg | None = None
    """A subclass of one of `rsl_rl.models`, for the actor."""
    algorithm: ClassCfg | None = None
    """A subclass of rsl-rl's `PPO`, or for `algo=distill` of its `Distillation`."""
    symmetry: bool = False
    """Tie PPO's weights so that a left-right mirrored observation gives the mirrored action."""


@dataclass(kw_only=True)
class PpoCfg(OnPolicyCfg):
    """PPO from rsl-rl, with Gaussian actions and separate networks for actor and critic."""

    name = "ppo"

    num_learning_epochs: Size = 4
    """The number of passes over each iteration's samples."""
    num_mini_batches: Size = 4
    """The number of mini-batches, and so of gradient steps, in each pass."""
    critic_hidden_dims: Widths = (128, 128)
    """The width of each hidden layer of the critic."""
    critic_rnn: RnnCfg | None = None
    """Gives the critic a memory."""
    critic_model: ClassCfg | None = None
    """A subclass of one of `rsl_rl.models`, for the critic."""
    rnd: RndCfg | None = None
    """Adds a reward for curiosity, as with `algo.rnd.weight=1`."""
    init_std: Positive = 1.0
    """The standard deviation of the action noise at the start of training."""
    init_from_std: Positive | None = None
    """Takes the place of `init_std` under `training.init_from`. `None` keeps that run's noise."""
    clip_param: Positive = 0.2
    """How far an update may move an action's probability ratio from 1."""
    lam: Probability = 0.95
    """The lambda of generalized advantage estimation."""
    advantage_clip: Positive | None = None
    """Clip advantages at this many standard deviations, so that shoves do not drown the rest."""
    value_loss_coef: NonNegative = 1.0
    """The weight of the critic's loss in the total loss."""
    entropy_coef: NonNegative = 0.01
    """The weight of the entropy bonus. A larger one keeps the policy exploring for longer."""
    learning_rate: Positive = 1e-3
    """Adam's learning rate. With the `adaptive` schedule, this is only its first value."""
    critic_learning_rate: Positive | None = None
    """A fixed learning rate for the critic. `None` shares the actor's rate and schedule."""
    schedule: Literal["adaptive", "fixed"] = "adaptive"
    """`adaptive` changes the learning rate to keep the KL divergence near `desired_kl`."""
    desired_kl: Positive = 0.01
    """The KL divergence between the old and the new policy that the `adaptive` schedule aims at."""
    settle_iteration: Count | None = None
    """After this iteration, aim at a tenth of `desired_kl`, so that the final policy is steady."""
    max_grad_norm: Positive = 1.0
    """Gradients are clipped to this norm."""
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
class DistillCfg(OnPolicyCfg):
    """Distillation from rsl-rl: a student acts, and learns what a teacher would have done."""

    name = "distill"

    teacher: str
    """The folder of the run whose policy teaches, or one of its checkpoints."""
    num_learning_epochs: Size = 2
    """The number of passes over each iteration's samples."""
    gradient_length: Size = 8
    """The number of control steps in each gradient step, and the furthest that it reaches back."""
    loss_type: Literal["mse", "huber"] = "mse"
    """The loss between the student's mean action and the teacher's."""
    learning_rate: Positive = 2e-3
    """Adam's learning rate."""
    settle_iteration: Count | None = None
    """After this iteration, take a tenth of `learning_rate`, so that the final policy is steady."""
    max_grad_norm: Positive = 1.0
    """Gradients are clipped to this norm."""
    init_std: Positive = 0.1
    """The standard deviation of the student's action noise. It stays the same during training."""

    def validate(self) -> None:
        if self.num_steps_per_env % self.gradient_length:
            raise ConfigError(
                f"gradient_length={self.gradient_length} must divide"
                f" num_steps_per_env={self.num_steps_per_env}. Change either."
            )


@dataclass(kw_only=True)
class FlashSacCfg(AlgoCfg):
    """FlashSAC (arXiv 2604.04539), through rsl-rl. The defaults are its authors', for a GPU."""

    name, on_policy = "flashsac", False

    num_steps_per_env: Size = 100
    """The number of control steps that each environment takes in an iteration."""
    updates_per_step: Size = 2
    """The number of gradient updates for each control step of all the environments together."""
    batch_size: Annotated[RowCount, Field(ge=2)] = 2048
    """The number of transitions that each update samples from the replay buffer."""
    replay_capacity: Count = 10_000_000
    """The number of transitions that the replay buffer holds. It is on the learner's device."""
    warmup_transitions: Count = 100_000
    """The number of transitions to collect with random actions before the first update."""
    num_return_steps: Size = 3
    """The n of n-step returns: how many rewards are summed before the critic bootstraps."""
    actor_width: Size = 128
    """The width of the actor's residual blocks."""
    critic_width: Size = 256
    """The width of the critic's residual blocks."""
    num_blocks: Size = 2
    """The number of residual blocks in each network."""
    expansion: Size = 4
    """How many times wider than the block the hidden layer of a residual block is."""
    learning_rate: Positive = 3e-4
    """The first learning rate. It decays along a cosine to half of this value."""
    tau: Probability = 0.01
    """The fraction of the way that the target critic moves toward the critic at each update."""
    init_alpha: Positive = 0.01
    """The entropy temperature at the start of training."""
    target_entropy_std: Positive = 0.15
    """The target entropy is that of a Gaussian with this standard deviation."""
    final_entropy_std: Positive | None = None
    """If this is set, `target_entropy_std` moves steadily to it by the end of the run."""
    action_range: Range = (-2.0, 2.0)
    """The bounds of the raw actions.

    They are wider than 1 because the tasks' action scales suit PPO, whose actions are unbounded.
    """
    cuda_graphs: bool | None = None
    """Replay each action and each update as a CUDA graph. `None` does so on one GPU."""
    mixed_precision: bool | None = None
    """Run the networks in bfloat16 during updates. `None` does so on a GPU that has it."""

    def check_rows(self, rows: int) -> None:
        if not -1e6 < self.action_range[0] < self.action_range[1] < 1e6:
            raise ConfigError(f"algo.action_range needs a finite width, not {self.action_range}.")
        least = max(self.num_return_steps, -(-self.warmup_transitions // rows)) * rows
        if self.replay_capacity < least:
            raise ConfigError(
                f"The replay cannot hold the warm-up. Raise algo.replay_capacity to {least}, or"
                " lower algo.warmup_transitions."
            )


ALGORITHMS = {cfg.name: cfg for cfg in (PpoCfg, FlashSacCfg, DistillCfg)}


@dataclass(kw_only=True)
class TrainingCfg(Cfg):
    """How long a run trains, where it is saved, and which devices it uses."""

    run_dir: str | None = None
    """The run's folder, which must be new or empty. `None` makes one under `runs/`."""
    init_from: str | None = None
    """The folder of a run whose weights and normalizer this one starts from, or a checkpoint."""
    max_iterations: Count = 300
    """The total number of iterations. A resumed run counts those that it has already done."""
    save_interval: Count = 100
    """The number of iterations between checkpoints. The last iteration is always saved."""
    device: str = "auto"
    """The learner's device: `auto`, `gpu`, `cpu`, `cuda`, `cuda:N` or `mps`.

    `auto` takes the GPU if the engine or its tensors are on one, and otherwise the CPU.
    """
    collector_tensor_device: Literal["auto", "cpu", "cuda"] = "auto"
    """The device of the environment's tensors.

    `auto` takes a CUDA learner's device, and otherwise the CPU.
    """
    torch_threads: Size | None = None
    """The number of threads for the learner's updates on a CPU. `None` suits the machine."""
    max_diverged_fraction: Probability = 0.01
    """Training stops if a larger fraction of an iteration's samples ends in divergence."""
    logger: Literal["tensorboard", "wandb"] = "tensorboard"
    """`wandb` also sends the curves, the config and the task's git diff to Weights & Biases."""
    wandb_project: str | None = None
    """The project in Weights & Biases. `None` takes `WANDB_PROJECT`, or else `unilab`."""
    episode_window: Steps = 100
    """Curves of episodes are means over this many of the latest. 0 leaves them as they are."""
    video_interval: Count | None = None
    """The number of iterations between videos of the policy. The last iteration is filmed too."""
    video_seconds: Positive = 10.0
    """The length of each of those videos."""


@dataclass(kw_only=True)
class RunCfg(Cfg):
    """The config of a training run: a task, a learning algorithm, and how to train."""

    task: str
    """The name of the task, or the path of its YAML file."""
    env: ManagerBasedRlEnvCfg
    """The task's environment: its scene, its simulation settings and its terms."""
    algo: PpoCfg | FlashSacCfg | DistillCfg = field(default_factory=PpoCfg)
    """The learning algorithm. Choose it with `algo=ppo`, `algo=flashsac` or `algo=distill`."""
    training: TrainingCfg = field(default_factory=TrainingCfg)
    """The length of the run, its folder and its devices."""

    @property
    def samples_per_iteration(self) -> int:
        return self.env.scene.num_envs * self.algo.num_steps_per_env

    def validate(self) -> None:
        self.algo.check_rows(self.env.scene.num_envs)


def critic_groups(run: RunCfg) -> tuple[str, ...]:
    """The observation groups that the run's critic reads. Distillation has no critic."""
    if isinstance(run.algo, DistillCfg):
        return ()
    usual = ("critic",) if run.env.observations.get("critic") else run.algo.actor_groups
    return run.algo.critic_groups or usual
