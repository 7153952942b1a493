"""An actuator whose torque comes from a small network, fitted to a real motor."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Literal

import safetensors
import safetensors.torch
import torch
from torch import Tensor

from unilab.config import Finite, NonNegative, Size
from unilab.errors import ConfigError
from unilab.files import anchor, locate
from unilab.scene.actuator_cfg import DcMotorActuatorCfg
from unilab.scene.actuators import Actuator, DcMotorActuator

if TYPE_CHECKING:
    from unilab.scene.entity import Entity

_HOW_TO_SAVE = (
    "Save the layers of your network with safetensors.torch.save_file(network.state_dict(),"
    " 'motor.safetensors')."
)


@dataclass(kw_only=True)
class LearnedMlpActuatorCfg(DcMotorActuatorCfg):
    """A network that gives each joint's torque from its last position errors and velocities.

    It runs before each physics step. Its torque is then bounded as a DC motor's is.
    """

    network_file: str | Path
    """A safetensors file with the weight and bias of each linear layer, numbered in order."""
    activation: Literal["softsign", "tanh", "relu", "elu"]
    """The function between the layers, which the file does not hold."""
    pos_scale: Finite
    """The factor of the position errors that the network reads."""
    vel_scale: Finite
    """The factor of the velocities that it reads."""
    torque_scale: Finite
    """The torque for an output of 1, in N m."""
    input_order: Literal["pos_vel", "vel_pos"] = "pos_vel"
    """Whether the position errors or the velocities come first. Each has the newest first."""
    history_length: Size = 3
    """The number of physics steps that it reads."""
    stiffness: NonNegative = 0.0
    """It must be zero, since the network takes its place."""
    damping: NonNegative = 0.0
    """It must be zero too."""

    def validate(self) -> None:
        super().validate()
        if self.stiffness or self.damping:
            raise ConfigError(
                "The network takes the place of stiffness and damping. Leave them out."
            )
        self.network_file = anchor(self.network_file)

    def build(self, entity: Entity, joint_ids: list[int]) -> list[Actuator]:
        return [LearnedMlpActuator(self, entity, joint_ids)]


class LearnedMlpActuator(DcMotorActuator):
    """What a `LearnedMlpActuatorCfg` makes. An episode's first reading fills its history."""

    cfg: LearnedMlpActuatorCfg
    also_follows = ()
    _stored_state: ClassVar = {"history": "_history", "fresh": "_is_fresh"}

    def __init__(
        self, cfg: LearnedMlpActuatorCfg, entity: Entity, joint_ids: Sequence[int]
    ) -> None:
        super().__init__(cfg, entity, joint_ids)
        layers = _load_layers(locate(cfg.network_file), 2 * cfg.history_length)
        self._layers = [[x.to(entity.device, torch.float32) for x in layer] for layer in layers]
        shape = (entity.num_envs, len(joint_ids), 2, cfg.history_length)
        self._history = torch.zeros(shape, device=entity.device)
        self._is_fresh = torch.ones(entity.num_envs, dtype=torch.bool, device=entity.device)

    def reset(self, mask: Tensor) -> None:
        self._is_fresh |= mask

    def compute(self) -> Tensor:
        cfg, data, joints = self.cfg, self._entity.data, self._joints
        error = self._delayed_targets()[0] - data.joint_pos[:, joints]
        inputs = [error * cfg.pos_scale, data.joint_vel[:, joints] * cfg.vel_scale]
        newest = torch.stack(inputs[:: 1 if cfg.input_order == "pos_vel" else -1], -1).unsqueeze(-1)
        history = torch.cat([newest, self._history[..., :-1]], dim=-1)
        torch.where(self._is_fresh.view(-1, 1, 1, 1), newest, history, out=self._history)
        self._is_fresh.fill_(False)
        values, activate = self._history.flatten(2), getattr(torch.nn.functional, cfg.activation)
        for depth, (weight, bias) in enumerate(self._layers):
            values = torch.nn.functional.linear(activate(values) if depth else values, weight, bias)
        return self._saturate(values.squeeze(-1) * cfg.torque_scale)


def _load_layers(path: Path, width: int) -> list[tuple[Tensor, Tensor]]:
    try:
        tensors = safetensors.torch.load(path.read_bytes())
    except OSError as error:
        raise ConfigError(f"Cannot read the network '{path}': {error.strerror}.") from None
    except safetensors.SafetensorError:
        raise ConfigError(
            f"'{path}' is not a safetensors file. TorchScript is not opened, since that can run"
            f" code. {_HOW_TO_SAVE}"
        ) from None
    names = [key.removesuffix("weight") for key in tensors if key.endswith("weight")]
    names.sort(key=lambda name: [int(number) for number in re.findall(r"\d+", name)])
    if not names or tensors.keys() != {name + end for name in names for end in ("weight", "bias")}:
        raise ConfigError(f"'{path}' must hold linear layers alone, with biases. {_HOW_TO_SAVE}")
    layers = [(tensors[name + "weight"], tensors[name + "bias"]) for name in names]
    for name, (weight, bias) in zip(names, layers, strict=True):
        if weight.shape != (*bias.shape, width):
            raise ConfigError(
                f"'{name}weight' of '{path}' has the shape {tuple(weight.shape)}, but gets {width}"
                " numbers. The first layer gets twice history_length."
            )
        width = len(bias)
    if width != 1:
        raise ConfigError(f"The network '{path}' gives {width} numbers, and must give one torque.")
    return layers
