"""The configs of the parts of a network, and of the classes that a user puts in their place."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field
from torch import nn

from unilab.config import Cfg, Count, NonNegative, Positive, Size
from unilab.errors import ConfigError
from unisim import suggest

_NOT_ELEMENTWISE = ("GLU", "LogSoftmax", "MultiheadAttention", "Softmax", "Softmax2d", "Softmin")
_NEEDS_ARGUMENTS = ("Threshold",)
_RSL_RL_NAMES = {"silu": "swish", "leakyrelu": "lrelu", "celu": "crelu"}

ACTIVATIONS: dict[str, type[nn.Module]] = {
    _RSL_RL_NAMES.get(name.lower(), name.lower()): getattr(nn, name)
    for name in (*nn.modules.activation.__all__, "Identity")
    if name not in (*_NOT_ELEMENTWISE, *_NEEDS_ARGUMENTS)
}
"""Each of Torch's, under the name that rsl-rl has for it, if it has one."""


def _known_activation(typed: str) -> str:
    name = typed.removeprefix("torch.").removeprefix("nn.").lower().replace("_", "")
    name = _RSL_RL_NAMES.get(name, name)
    if name not in ACTIVATIONS:
        hint = suggest(name, ACTIVATIONS).removesuffix(".")
        raise ValueError(f"it is not an element-wise activation of torch.nn. {hint}")
    return name


Activation = Annotated[str, AfterValidator(_known_activation)]
Widths = Annotated[tuple[Size, ...], Field(min_length=1)]


@dataclass(kw_only=True)
class RnnCfg(Cfg):
    """Recurrent layers, between a network's inputs and its hidden layers."""

    type: Literal["gru", "lstm"] = "gru"
    """The kind of cell."""
    hidden_dim: Size = 128
    """The width of the state of each layer."""
    num_layers: Annotated[int, Field(ge=1, le=16)] = 1
    """The number of layers, one above another."""


@dataclass(kw_only=True)
class CnnCfg(Cfg):
    """A convolutional encoder for each observation group of shape `(channels, height, width)`."""

    output_channels: Widths = (16, 32)
    """The number of channels of each layer."""
    kernel_size: Size | Widths = 3
    """The side of the kernel: one number, or one for each layer."""
    stride: Size | Widths = 2
    """The stride: one number, or one for each layer."""
    padding: Literal["none", "zeros", "reflect", "replicate", "circular"] = "zeros"
    """What a kernel reads beyond the edge of the image."""
    norm: Literal["none", "layer"] = "none"
    """The normalization after each layer."""
    max_pool: bool = False
    """Halve the height and the width after each layer, by taking maxima."""
    global_pool: Literal["none", "max", "avg"] = "none"
    """Reduce each channel of the last layer to one number."""

    def validate(self) -> None:
        for key in ("kernel_size", "stride"):
            value, layers = getattr(self, key), len(self.output_channels)
            if isinstance(value, tuple) and len(value) != layers:
                raise ConfigError(f"{key} needs one number, or {layers}: one for each layer.")


@dataclass(kw_only=True)
class RndCfg(Cfg):
    """Random network distillation (arXiv 1810.12894), which rewards states that are new."""

    weight: Positive = 1.0
    """The weight of the reward. It is scaled by the control step if the task's rewards are."""
    final_weight: NonNegative = 0.0
    """The weight from `final_iteration` on."""
    final_iteration: Count | None = None
    """If this is set, the weight moves steadily to `final_weight` by that iteration."""
    groups: tuple[str, ...] | None = None
    """The observation groups that make up a state. `None` takes the critic's."""
    hidden_dims: Widths = (128, 128)
    """The width of each hidden layer, of the fixed random network and of its predictor."""
    num_outputs: Size = 16
    """The number of outputs of both networks."""
    learning_rate: Positive = 1e-3
    """Adam's learning rate for the predictor."""
    reward_normalization: bool = False
    """Divide the reward by the running standard deviation of its discounted sum."""


@dataclass(kw_only=True)
class ClassCfg(Cfg):
    """A class of your own, which takes the place of one of rsl-rl's."""

    class_name: Callable[..., Any]
    """The class, or its name, such as `my_package.models.MyModel`."""
    params: dict[str, Any] = field(default_factory=dict)
    """Further keyword arguments for its constructor."""
