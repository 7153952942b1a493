"""An MLP's forward and backward passes, and the gradients of PPO's losses, without autograd.

`weights` are a model's parameters as one vector, and no function here changes its arguments.
Outputs are `(outputs, samples)`, since Torch is slow along a short last dimension.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from rsl_rl.models import MLPModel
from torch import Tensor

from unilab.runs.cfg import PpoCfg
from unilab.training.algorithms.ppo.matrix_paths import MatrixPath


def _elu(x: Tensor) -> tuple[Tensor, Tensor]:
    # This takes half the time of Torch's own. The floor avoids denormal numbers, which are slow.
    slope = x.clamp(-20, 0).mul_(math.log2(math.e)).exp2_()
    return torch.maximum(x, slope - 1, out=x), slope


def _relu(x: Tensor) -> tuple[Tensor, Tensor]:
    return x.relu_(), x.sign()


def _tanh(x: Tensor) -> tuple[Tensor, Tensor]:
    return x.tanh_(), 1 - x.square()


def _swish(x: Tensor) -> tuple[Tensor, Tensor]:
    gate = x.sigmoid()
    return x.mul_(gate), torch.addcmul(gate, x, 1 - gate)


# Each overwrites its input with its result, and returns that and the slope.
ACTIVATIONS: dict[str, Callable[[Tensor], tuple[Tensor, Tensor]]] = {
    "elu": _elu,
    "relu": _relu,
    "tanh": _tanh,
    "swish": _swish,
}


class Trace(NamedTuple):
    """What a backward pass needs of the forward one, for each layer."""

    matrices: list[Tensor]
    inputs: list[Tensor]
    slopes: list[Tensor]


class Mlp:
    """Hidden layers take the matrix path. The last is in fp32, so that outputs are not rounded."""

    def __init__(self, model: MLPModel, activation: str, path: MatrixPath) -> None:
        self._shapes = {name: weight.shape for name, weight in model.named_parameters()}
        self._activation, self._path = ACTIVATIONS[activation], path

    def unflatten(self, weights: Tensor) -> dict[str, Tensor]:
        """Views of the parameters, by name."""
        pieces = weights.split([math.prod(shape) for shape in self._shapes.values()])
        named = zip(self._shapes.items(), pieces, strict=True)
        return {name: piece.view(shape) for (name, shape), piece in named}

    def forward(self, weights: Tensor, x: Tensor) -> tuple[Tensor, Trace]:
        """From `(samples, inputs)`, gives `(outputs, samples)`."""
        own = (value for name, value in self.unflatten(weights).items() if name.startswith("mlp."))
        *hidden, last_matrix, last_bias = own
        hidden, x = [value.to(self._path.dtype) for value in hidden], x.to(self._path.dtype)
        trace = Trace([*hidden[::2], last_matrix], [], [])
        for matrix, bias in zip(hidden[::2], hidden[1::2], strict=True):
            trace.inputs.append(x)
            x, slope = self._activation(self._path.linear(x, matrix, bias))
            trace.slopes.append(slope)
        trace.inputs.append(x := x.float())
        return torch.addmm(last_bias.unsqueeze(1), last_matrix, x.T), trace

    def outputs(self, weights: Tensor, x: Tensor) -> Tensor:
        """From `(samples, inputs)`, gives `(samples, outputs)`."""
        return self.forward(weights, x)[0].T

    def backward(self, trace: Trace, gradient: Tensor) -> list[Tensor]:
        """From the outputs' gradient, gives that of each layer's parameters, flat and in order."""
        linear = self._path.linear
        found = [(gradient @ trace.inputs[-1]).flatten(), gradient.sum(1)]
        gradient = (gradient.T @ trace.matrices[-1]).to(self._path.dtype)
        for layer in reversed(range(len(trace.slopes))):
            gradient *= trace.slopes[layer]
            of_matrix = linear(gradient.T, trace.inputs[layer].T, None)
            found = [of_matrix.flatten(), gradient.sum(0), *found]
            if layer:
                gradient = linear(gradient, trace.matrices[layer].T, None)
        return found


class PolicySamples(NamedTuple):
    """A part of a batch, for the actor."""

    inputs: Tensor
    """Normalized observations, `(samples, inputs)`."""
    actions: Tensor
    """`(actions, samples)`, as are the means."""
    old_means: Tensor
    old_log_std: Tensor
    old_squares: Tensor
    """The squared length of the unit noise that gave each action."""
    advantages: Tensor
    batch_size: Tensor


class PolicyLoss:
    """The clipped surrogate loss of a Gaussian policy, with its bonus for entropy."""

    def __init__(self, mlp: Mlp, cfg: PpoCfg, log_std_range: Sequence[float]) -> None:
        self._mlp, self._cfg, self._log_std_range = mlp, cfg, log_std_range

    def gradient(self, weights: Tensor, *part: Tensor) -> Tensor:
        """The part's share of the batch's gradient, surrogate loss, entropy and KL divergence."""
        samples, clip = PolicySamples(*part), self._cfg.clip_param
        unclamped = self._mlp.unflatten(weights)["distribution.log_std_param"]
        log_std = unclamped.clamp(*self._log_std_range)
        growth, std = log_std - samples.old_log_std, log_std.exp().unsqueeze(1)
        means, trace = self._mlp.forward(weights, samples.inputs)
        noise = (samples.actions - means) / std
        squares = noise.square()
        ratio = ((samples.old_squares - squares.sum(0)) / 2 - growth.sum()).exp()
        gain = ratio * samples.advantages
        clipped_gain = ratio.clamp(1 - clip, 1 + clip) * samples.advantages

        count = samples.inputs.size(0)  # Unlike `len`, it stays variable when this is recorded.
        of_log_prob = torch.where(gain <= clipped_gain, -gain, 0)
        of_log_std = (squares - 1) @ of_log_prob - self._cfg.entropy_coef * count
        of_layers = self._mlp.backward(trace, noise / std * of_log_prob)

        loss = -torch.minimum(gain, clipped_gain).sum()
        entropy = (log_std + math.log(2 * math.pi * math.e) / 2).sum() * count
        kl = ((means - samples.old_means) / std).square().sum() / 2
        kl = kl + (growth + (-2 * growth).expm1() / 2).sum() * count
        sums = [of_log_std * (log_std == unclamped), *of_layers, torch.stack([loss, entropy, kl])]
        return torch.cat(sums).div_(samples.batch_size)


class ValueSamples(NamedTuple):
    """A part of a batch, for the critic."""

    inputs: Tensor
    old_values: Tensor
    returns: Tensor
    batch_size: Tensor


class ValueLoss:
    """The clipped squared error of the values."""

    def __init__(self, mlp: Mlp, cfg: PpoCfg) -> None:
        self._mlp, self._cfg = mlp, cfg

    def gradient(self, weights: Tensor, *part: Tensor) -> Tensor:
        """The part's share of the batch's gradient."""
        samples, clip = ValueSamples(*part), self._cfg.clip_param
        values, trace = self._mlp.forward(weights, samples.inputs)
        clipped = values.clamp(samples.old_values - clip, samples.old_values + clip)
        error, clipped_error = values - samples.returns, clipped - samples.returns
        scale = 2 * self._cfg.value_loss_coef / samples.batch_size
        of_values = torch.where(error.abs() >= clipped_error.abs(), error * scale, 0)
        return torch.cat(self._mlp.backward(trace, of_values))
