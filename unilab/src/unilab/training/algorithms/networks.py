"""The actor and the critic of PPO and of distillation, as rsl-rl's models."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from rsl_rl.models import CNNModel, MLPModel, RNNModel
from rsl_rl.modules import CNN, RNN
from tensordict import TensorDict
from torch import Tensor, nn

from unilab.errors import ConfigError
from unilab.runs.cfg import OnPolicyCfg, PpoCfg
from unilab.runs.networks import ACTIVATIONS, ClassCfg, CnnCfg, RnnCfg

Images = Mapping[str, tuple[int, ...]]


def build_actor(cfg: Any, widths: Mapping[str, int], num_actions: int, images: Images) -> MLPModel:
    gaussian = {"class_name": "GaussianDistribution", "init_std": cfg.init_std, "std_type": "log"}
    parts = cfg.actor_hidden_dims, cfg.actor_rnn, cfg.actor_model, gaussian
    return _network(cfg, "actor", blank_groups(widths, images, 1), num_actions, *parts)


def build_critic(cfg: PpoCfg, widths: Mapping[str, int], images: Images) -> MLPModel:
    parts = cfg.critic_hidden_dims, cfg.critic_rnn, cfg.critic_model, None
    return _network(cfg, "critic", blank_groups(widths, images, 1), 1, *parts)


def blank_groups(widths: Mapping[str, int], images: Images, num_envs: int) -> TensorDict:
    groups = {g: torch.zeros(num_envs, *images.get(g, (width,))) for g, width in widths.items()}
    return TensorDict(groups, batch_size=[num_envs])


def require_subclass(own: ClassCfg, base: type, key: str) -> type:
    cls = own.class_name
    if not (isinstance(cls, type) and issubclass(cls, base)):
        raise ConfigError(
            f"'{key}.class_name' must be a subclass of {base.__module__}.{base.__name__}, and"
            f" {getattr(cls, '__name__', cls)} is not."
        )
    return cls


class ImageModel(CNNModel):
    """rsl-rl's, which also takes the sequences of steps that a recurrent network learns from."""

    def get_latent(self, obs: Any, masks: Tensor | None = None, hidden_state: Any = None) -> Tensor:
        batch = obs[self.obs_groups_2d[0]].shape[:-3]
        groups = (*self.obs_groups, *self.obs_groups_2d)
        latent: Tensor = super().get_latent({g: obs[g].flatten(0, len(batch) - 1) for g in groups})
        return latent.unflatten(0, batch)


class RecurrentImageModel(ImageModel):
    """Encoders, then recurrent layers, then hidden ones. rsl-rl has no model with all three."""

    is_recurrent = True

    def __init__(
        self, *args: Any, rnn_type: str, rnn_hidden_dim: int, rnn_num_layers: int, **kwargs: Any
    ) -> None:
        self.latent_dim = rnn_hidden_dim
        super().__init__(*args, **kwargs)
        self.rnn = RNN(super()._get_latent_dim(), rnn_hidden_dim, rnn_num_layers, rnn_type)

    def get_latent(self, obs: Any, masks: Tensor | None = None, hidden_state: Any = None) -> Tensor:
        latent: Tensor = self.rnn(super().get_latent(obs), masks, hidden_state).squeeze(0)
        return latent

    reset = RNNModel.reset
    get_hidden_state = RNNModel.get_hidden_state
    detach_hidden_state = RNNModel.detach_hidden_state
    _get_latent_dim = RNNModel._get_latent_dim


def _network(
    cfg: OnPolicyCfg,
    role: str,
    blank: TensorDict,
    outputs: int,
    hidden: Sequence[int],
    rnn: RnnCfg | None,
    own: ClassCfg | None,
    distribution: Any,
) -> MLPModel:
    # rsl-rl knows only some activations, so its own models get theirs afterwards.
    activation = "identity" if own is None else cfg.activation
    args = blank, {role: list(blank.keys())}, role, outputs
    settings = {
        "hidden_dims": list(hidden),
        "activation": activation,
        "obs_normalization": cfg.obs_normalization,
        "distribution_cfg": distribution,
    }
    if rnn is not None:
        settings |= {f"rnn_{key}": value for key, value in dataclasses.asdict(rnn).items()}
    images = {group: x.shape[1:] for group, x in blank.items() if x.ndim == 4}
    cls = None if own is None else require_subclass(own, MLPModel, f"algo.{role}_model")
    if images and (cls is None or issubclass(cls, CNNModel) or cfg.cnn is not None):
        settings["cnn_cfg"] = dataclasses.asdict(cfg.cnn or CnnCfg()) | {"activation": activation}
        _require_room_for_kernels(settings["cnn_cfg"], images)
    if own is not None and cls is not None:
        try:
            return cls(*args, **settings | own.params)
        except (TypeError, ValueError) as error:
            raise ConfigError(
                f"'algo.{role}_model' cannot be built from the keywords"
                f" {', '.join(settings | own.params)}: {error}"
            ) from error

    if images:
        network = (RecurrentImageModel if rnn else ImageModel)(*args, **settings)
    else:
        network = (RNNModel if rnn else MLPModel)(*args, **settings)
    for layers in (network.mlp, *(network.cnns.values() if images else ())):
        for place, layer in enumerate(layers):
            if isinstance(layer, nn.Identity):
                layers[place] = _activation(cfg.activation)
    # Torch's own weights leave the network nearly linear, and slow to learn products of inputs.
    # A small last layer starts the policy at the default pose, whatever it observes.
    *inner, last = (layer for layer in network.mlp if isinstance(layer, nn.Linear))
    for layer in (*inner, last):
        gain = 2**0.5 if layer is not last else 0.01 if distribution else 0.3
        nn.init.normal_(layer.weight, std=gain / layer.in_features**0.5)
        nn.init.zeros_(layer.bias)
    return network


def _activation(name: str) -> nn.Module:
    layer = ACTIVATIONS[name]()
    if isinstance(layer, nn.ELU | nn.ReLU):
        layer.inplace = True  # Its gradient then comes from its result, with no exponential.
    return layer


def _require_room_for_kernels(settings: dict[str, Any], images: Mapping[str, Any]) -> None:
    """Tries each encoder on tensors with no data, since rsl-rl's fails only once it is used."""
    for group, (channels, *size) in images.items():
        try:
            with torch.device("meta"):
                encoder = CNN(tuple(size), channels, **settings | {"activation": "identity"})
                encoder(torch.empty(1, channels, *size))
        except RuntimeError:
            raise ConfigError(
                f"The image '{group}' is {size[0]} by {size[1]}, too small for the encoder. Lower"
                " algo.cnn.kernel_size or algo.cnn.stride, or give it fewer layers."
            ) from None
        convolutions: list[Any] = [layer for layer in encoder if isinstance(layer, nn.Conv2d)]
        if any(min(layer.padding) < 0 for layer in convolutions):
            raise ConfigError(
                f"The stride is too large for the kernel to pad the image '{group}'. Lower"
                " algo.cnn.stride, or set algo.cnn.padding=none."
            )
