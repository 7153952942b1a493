"""An MLP's forward and backward passes, and the gradients of PPO's losses, without autograd.

Outputs are `(outputs, samples)`, since Torch is slow along a short last dimension.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from unilab.training.ppo.matrix_paths import MatrixPath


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
_ACTIVATIONS: dict[str, Callable[[Tensor], tuple[Tensor, Tensor]]] = {
    "elu": _elu,
    "relu": _relu,
    "tanh": _tanh,
    "swish": _swish,
}


class Trace(NamedTuple):
    """What a backward pass needs of the forward one."""

    inputs: list[Tensor]
    """Of each layer."""
    slopes: list[Tensor]
    """Of each activation."""


class MlpPasses:
    """The passes of an MLP with its weights as they are now. Make another once they change.

    Hidden layers take the matrix path. The last layer is always in fp32, since rounded means would
    upset the probability ratios. Passes change nothing, so several threads may run them at once.
    """

    def __init__(self, mlp: torch.nn.Module, activation: str, path: MatrixPath) -> None:
        *hidden, self._last_weight, self._last_bias = (x.detach() for x in mlp.parameters())
        hidden = [x.to(path.dtype) for x in hidden]
        self._weights, self._biases = hidden[::2], hidden[1::2]
        self._activation, self._path = _ACTIVATIONS[activation], path

    def forward(self, x: Tensor) -> tuple[Tensor, Trace]:
        """From `(samples, inputs)`, gives `(outputs, samples)`."""
        trace, x = Trace([], []), x.to(self._path.dtype)
        for weight, bias in zip(self._weights, self._biases, strict=True):
            trace.inputs.append(x)
            x, slope = self._activation(self._path.linear(x, weight, bias))
            trace.slopes.append(slope)
        trace.inputs.append(x := x.float())
        return torch.addmm(self._last_bias.unsqueeze(1), self._last_weight, x.T), trace

    def backward(self, trace: Trace, gradient: Tensor) -> list[Tensor]:
        """From the outputs' gradient, gives that of each parameter, flattened and in order."""
        linear = self._path.linear
        found = [(gradient @ trace.inputs[-1]).flatten(), gradient.sum(1)]
        gradient = (gradient.T @ self._last_weight).to(self._path.dtype)
        for layer in reversed(range(len(self._weights))):
            gradient *= trace.slopes[layer]
            of_weight = linear(gradient.T, trace.inputs[layer].T, None)
            found[:0] = of_weight.flatten(), gradient.sum(0)
            if layer:
                gradient = linear(gradient, self._weights[layer].T, None)
        return found


class PolicySamples(NamedTuple):
    """Some of a rollout's samples, for the actor."""

    inputs: Tensor
    """Normalized observations, `(samples, inputs)`."""
    actions: Tensor
    """`(actions, samples)`, as are the means."""
    old_means: Tensor
    old_distances: Tensor
    """Half the squared length of the unit noise that gave each action."""
    advantages: Tensor


def surrogate_gradient(
    passes: MlpPasses, std: Tensor, log_std_growth: float, clip: float, samples: PolicySamples
) -> Tensor:
    """The gradient of the clipped surrogate loss, as a sum over the samples.

    Args:
        passes: The actor's.
        std: The policy's standard deviations, `(actions, 1)`.
        log_std_growth: How much the sum of their logarithms has grown since the rollout.
        clip: How far from 1 a probability ratio may be, and still have a gradient.
        samples: A part of a batch.

    Returns:
        One vector: the gradient of the log standard deviations, that of the MLP, the loss, and the
        KL divergence that is due to the means.
    """
    means, trace = passes.forward(samples.inputs)
    noise = (samples.actions - means).div_(std)
    squares = noise.square()
    log_ratio = samples.old_distances.sub(squares.sum(0), alpha=0.5).sub_(log_std_growth)
    ratio = log_ratio.exp_()
    gain = ratio * samples.advantages
    clipped = ratio.clamp_(1 - clip, 1 + clip).mul_(samples.advantages)
    loss = -torch.minimum(gain, clipped).sum(0, keepdim=True)
    of_log_prob = torch.where(gain <= clipped, -gain, 0)
    of_log_std = squares.sub_(1) @ of_log_prob
    of_mlp = passes.backward(trace, noise.div_(std).mul_(of_log_prob))
    shift = means.sub_(samples.old_means).div_(std).flatten()
    return torch.cat([of_log_std, *of_mlp, loss, (shift @ shift).div_(2).unsqueeze(0)])


class ValueSamples(NamedTuple):
    """Some of a rollout's samples, for the critic."""

    inputs: Tensor
    returns: Tensor
    lowest: Tensor
    """With `highest`, the values to which the loss clips a new estimate."""
    highest: Tensor


def value_gradient(passes: MlpPasses, samples: ValueSamples) -> Tensor:
    """The MLP's gradient of half the clipped value loss, as a sum over the samples."""
    values, trace = passes.forward(samples.inputs)
    error = values - samples.returns
    clipped = values.clamp_(samples.lowest, samples.highest).sub_(samples.returns)
    return torch.cat(passes.backward(trace, error.mul_(error.abs() >= clipped.abs_())))
