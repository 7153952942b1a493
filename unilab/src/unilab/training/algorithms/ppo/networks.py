"""The actor and the critic, as rsl-rl's models."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from rsl_rl.models import MLPModel

from unilab.runs.cfg import PpoCfg


def build_actor(cfg: PpoCfg, widths: Mapping[str, int], num_actions: int) -> MLPModel:
    gaussian = {"class_name": "GaussianDistribution", "init_std": cfg.init_std, "std_type": "log"}
    return _network(cfg, widths, num_actions, cfg.actor_hidden_dims, gaussian)


def build_critic(cfg: PpoCfg, widths: Mapping[str, int]) -> MLPModel:
    return _network(cfg, widths, 1, cfg.critic_hidden_dims, None)


def _network(
    cfg: PpoCfg, widths: Mapping[str, int], outputs: int, hidden: Sequence[int], distribution: Any
) -> MLPModel:
    network = MLPModel(
        {group: torch.zeros(1, width) for group, width in widths.items()},
        {"input": list(widths)},
        "input",
        outputs,
        hidden_dims=list(hidden),
        activation=cfg.activation,
        obs_normalization=cfg.obs_normalization,
        distribution_cfg=distribution,
    )
    # Torch's own weights leave the network nearly linear, and slow to learn products of inputs.
    # A small last layer starts the policy at the default pose, whatever it observes.
    *inner, last = (layer for layer in network.mlp if isinstance(layer, torch.nn.Linear))
    for layer in (*inner, last):
        gain = 2**0.5 if layer is not last else 0.01 if distribution else 0.3
        torch.nn.init.normal_(layer.weight, std=gain / layer.in_features**0.5)
        torch.nn.init.zeros_(layer.bias)
    for layer in network.mlp:
        if isinstance(layer, torch.nn.ELU | torch.nn.ReLU):
            layer.inplace = True  # Its gradient then comes from its result, with no exponential.
    return network
