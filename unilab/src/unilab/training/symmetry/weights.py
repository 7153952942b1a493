"""Ties a network's weights, so that a mirrored input gives the mirrored output."""

from __future__ import annotations

from typing import TYPE_CHECKING

import torch

from unilab.errors import ConfigError
from unilab.training.symmetry.permutation import SignedPermutation

if TYPE_CHECKING:
    from rsl_rl.models import MLPModel


class SymmetricWeights:
    """Keeps each weight of `model` equal to its mirror image. The layers stay plain ones.

    The mirror swaps the two halves of each hidden layer and changes no sign there, so any
    activation will do. Make this once the model is on its device.

    Args:
        model: The network.
        inputs: The mirror of its observations.
        outputs: The mirror of its outputs. `None` makes them the same for a state and its image.

    Attributes:
        index: With `sign`, the mirror of the flattened `model.parameters()`.
    """

    def __init__(
        self, model: MLPModel, inputs: SignedPermutation, outputs: SignedPermutation | None
    ) -> None:
        self._model = model
        layers = [layer for layer in model.mlp.modules() if isinstance(layer, torch.nn.Linear)]
        device = layers[0].weight.device
        if outputs is None:
            outputs = SignedPermutation.identity(layers[-1].out_features)
        hidden = [_swap_halves(layer.out_features) for layer in layers[:-1]]
        units = [mirror.to(device) for mirror in (inputs, *hidden, outputs)]
        self._inputs = units[0]

        mirrors: dict[torch.Tensor, SignedPermutation] = {}
        for layer, before, after in zip(layers, units, units[1:], strict=False):
            mirrors[layer.weight], mirrors[layer.bias] = _of_matrix(after, before), after
        if model.distribution is not None:
            mirrors |= dict.fromkeys(model.distribution.parameters(), units[-1].unsigned())
        for layer in model.mlp.modules():
            if isinstance(layer, torch.nn.PReLU):  # One slope serves all units.
                mirrors[layer.weight] = SignedPermutation.identity(1).to(device)
        self._mirrors = [mirrors[parameter] for parameter in model.parameters()]
        whole = SignedPermutation.concatenate(self._mirrors)
        self.index, self.sign = whole.index, whole.sign

    @torch.no_grad()
    def project_weights(self) -> None:
        """Copies one weight of each pair over the other. Their mean would halve the variance."""
        for parameter, mirror in zip(self._model.parameters(), self._mirrors, strict=True):
            weights = parameter.view(-1)
            place, image = torch.arange(len(mirror), device=weights.device), mirror(weights)
            paired = torch.where(place < mirror.index, weights, image)
            weights.copy_(torch.where(place == mirror.index, (weights + image) / 2, paired))

    @torch.no_grad()
    def project_gradients(self) -> None:
        """Averages each gradient with its image, after which Adam moves a pair as one."""
        for parameter, mirror in zip(self._model.parameters(), self._mirrors, strict=True):
            if parameter.grad is not None:
                gradient = parameter.grad.view(-1)
                gradient.add_(mirror(gradient)).mul_(0.5)

    @torch.no_grad()
    def project_normalizer(self) -> None:
        """Makes the running statistics those of the observations together with their images."""
        if not self._model.obs_normalization:
            return
        normalizer, mirror = self._model.obs_normalizer, self._inputs
        mean, variance = normalizer._mean, normalizer._var
        image = mirror(mean)
        variance.copy_((variance + variance[..., mirror.index]) / 2 + ((mean - image) / 2).square())
        mean.add_(image).mul_(0.5)
        torch.sqrt(variance, out=normalizer._std)


def _swap_halves(width: int) -> SignedPermutation:
    if width % 2:
        raise ConfigError(
            f"Symmetry pairs the units of each hidden layer, and one has {width}. Use even numbers"
            " in algo.actor_hidden_dims and algo.critic_hidden_dims, or set algo.symmetry=false."
        )
    return SignedPermutation(torch.arange(width).roll(width // 2), torch.ones(width))


def _of_matrix(rows: SignedPermutation, columns: SignedPermutation) -> SignedPermutation:
    index = rows.index.unsqueeze(1) * len(columns) + columns.index
    return SignedPermutation(index.flatten(), torch.outer(rows.sign, columns.sign).flatten())
