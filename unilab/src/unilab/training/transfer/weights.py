"""`training.init_from`: puts another run's weights and normalizers into a new run's networks."""

from __future__ import annotations

import json
import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from unilab.config import unstructure
from unilab.errors import ConfigError
from unilab.runs.cfg import PpoCfg, critic_groups
from unilab.runs.overrides import leaves
from unilab.training.trainer import Trainer
from unilab.training.transfer.source import Source
from unilab.training.transfer.terms import (
    Interface,
    Term,
    changed_details,
    match_terms,
    require_same_images,
)

_BOTH = ("activation", "obs_normalization", "cnn")
_ARCHITECTURE = {
    "actor": ("actor_hidden_dims", "actor_rnn", "actor_model", *_BOTH),
    "critic": ("critic_hidden_dims", "critic_rnn", "critic_model"),
}
_OF_FLASHSAC = ("actor_width", "critic_width", "num_blocks", "expansion", "action_range")
_FIRST_LAYERS = ("rnn.rnn.weight_ih_l0", "mlp.0.weight")
_STATISTICS = {"obs_normalizer._mean": 0.0, "obs_normalizer._var": 1.0, "obs_normalizer._std": 1.0}
_STD = "distribution.log_std_param"


def take_weights(trainer: Trainer, ours: Interface, source: Source) -> list[str]:
    """Returns a sentence for each thing that did not carry over as it was."""
    algo, old = trainer.cfg.algo, source.cfg.algo
    if algo.on_policy != old.on_policy:
        raise ConfigError(f"Its networks are for algo={old.name}, and do not fit algo={algo.name}.")
    if not algo.on_policy:
        return _take_flashsac(trainer, ours, source)
    if differing := _overrides_to_match(old, algo, _ARCHITECTURE["actor"]):
        raise ConfigError(f"Its actor is built differently. Add {differing} to the command.")
    if getattr(algo, "symmetry", False) and not getattr(old, "symmetry", False):
        raise ConfigError(
            "It was trained without symmetry, so tying its weights would undo what it learned. Add"
            " algo.symmetry=false."
        )

    learner, notes = trainer.learner, []
    networks = {"actor": (old.actor_groups, algo.actor_groups)}
    if learner.critic is not None:
        if "critic_state_dict" not in source.state["learner"]:
            notes.append("It has no critic, so this one starts afresh.")
        elif differing := _overrides_to_match(old, algo, _ARCHITECTURE["critic"]):
            notes.append(f"The critic starts afresh. To take that run's, add {differing}.")
        else:
            networks["critic"] = critic_groups(source.cfg), critic_groups(trainer.cfg)

    unknown = {}
    for role, (old_groups, groups) in networks.items():
        network, weights = getattr(learner, role), source.state["learner"][f"{role}_state_dict"]
        before, now = source.interface.terms(old_groups), ours.terms(groups)
        require_same_images(before, now)
        pairs = match_terms(before, now)
        if role == "actor" and not pairs:
            raise ConfigError(
                f"Its actor reads {_listed(before)}, and this one reads none of those. Give the"
                " terms the same names."
            )
        notes += [*_describe_changes(role, before, now, pairs), *changed_details(pairs)]
        origins, old_width = _origins(before, now, pairs)
        if origins.tolist() != list(range(old_width)):
            if getattr(algo, f"{role}_model", None) is not None:
                raise ConfigError(
                    f"The {role} is a model of your own, so it must read what it read there:"
                    f" {_listed(before)}."
                )
            weights = _rearranged(weights, origins, old_width)
        std = algo.init_from_std if isinstance(algo, PpoCfg) else getattr(algo, "init_std", None)
        if std is not None and _STD in weights:
            weights = {**weights, _STD: torch.full_like(weights[_STD], math.log(std))}
        try:
            network.load_state_dict(weights)
        except RuntimeError:
            raise ConfigError(f"Its checkpoint does not hold a {role} like this run's.") from None
        if network.obs_normalization and (origins < 0).any():
            unknown[network] = (origins < 0).to(learner.device)

    if unknown:
        _measure_new_inputs(trainer, unknown)
    learner.share_weights()
    return list(dict.fromkeys(notes))


def _take_flashsac(trainer: Trainer, ours: Interface, source: Source) -> list[str]:
    cfg, old, notes = trainer.cfg, source.cfg, []
    if differing := _overrides_to_match(old.algo, cfg.algo, _OF_FLASHSAC):
        raise ConfigError(f"Its networks are built differently. Add {differing} to the command.")
    for role, old_groups, groups in (
        ("actor", old.algo.actor_groups, cfg.algo.actor_groups),
        ("critic", critic_groups(old), critic_groups(cfg)),
    ):
        before, now = source.interface.terms(old_groups), ours.terms(groups)
        pairs = match_terms(before, now)
        origins, old_width = _origins(before, now, pairs)
        if origins.tolist() != list(range(old_width)):
            raise ConfigError(
                f"FlashSAC's {role} must read the terms that it read there, in their order and with"
                f" their history: {_listed(before)}. Here it reads {_listed(now)}."
            )
        notes += changed_details(pairs)
    trainer.learner.load(source.state["learner"], {"actor": True, "critic": True}, strict=True)
    return list(dict.fromkeys(notes))


def _overrides_to_match(old: Any, new: Any, keys: Sequence[str]) -> str:
    """What would make the config `new` like `old` in these keys, as it is typed."""
    texts = []
    for key in keys:
        wanted, found = (unstructure(getattr(cfg, key, None)) for cfg in (old, new))
        present = dict(leaves(found, ("algo", key)))
        for path, value in leaves(wanted, ("algo", key)):
            if path[-1] != "_target_" and present.get(path, ...) != value:
                typed = json.dumps(value, separators=(",", ":")).strip('"')
                texts.append(f"{'.'.join(path)}={typed}")
    return " ".join(texts)


def _origins(
    before: Sequence[Term], now: Sequence[Term], pairs: dict[Term, Term]
) -> tuple[Tensor, int]:
    """For each flat input, the old one of the same term and age, or -1. And the old width."""
    stops, old_width = {}, 0
    for old in (term for term in before if not term.in_image):
        old_width += old.frames * old.width
        stops[old] = old_width
    old_of, origins = {new: old for old, new in pairs.items()}, []
    for new in (term for term in now if not term.in_image):
        kept, stop = 0, 0
        if match := old_of.get(new):
            kept, stop = min(match.frames, new.frames) * new.width, stops[match]
        origins += [-1] * (new.frames * new.width - kept) + list(range(stop - kept, stop))
    return torch.tensor(origins, dtype=torch.long), old_width


def _rearranged(weights: dict[str, Tensor], origins: Tensor, old_width: int) -> dict[str, Tensor]:
    """A new input gets no weight, so the network begins as it was. A lost one stays at its mean."""
    first = next(name for name in _FIRST_LAYERS if name in weights)
    changed = dict(weights)
    for name, neutral in {first: 0.0, **_STATISTICS}.items():
        if name in weights:
            flat, encoded = weights[name].tensor_split([old_width], dim=1)
            padded = torch.nn.functional.pad(flat, (0, 1), value=neutral)
            changed[name] = torch.cat([padded[:, origins], encoded], dim=1)
    return changed


@torch.no_grad()
def _measure_new_inputs(trainer: Trainer, unknown: dict[Any, Tensor]) -> None:
    """Fills in their statistics from one rollout, since the old count makes those slow to move."""
    collector, learner, seen = trainer.collector, trainer.learner, []
    obs = learner.pack(collector.env.obs_buf)
    for _ in range(trainer.cfg.algo.num_steps_per_env):
        state = collector.step(learner.clip(learner.actor(obs, stochastic_output=True)))
        learner.actor.reset((state.terminated | state.time_outs).to(learner.device))
        seen.append(obs := learner.pack(state.obs))
    for network, is_new in unknown.items():
        inputs = torch.cat([torch.cat([obs[g] for g in network.obs_groups], 1) for obs in seen])
        normalizer = network.obs_normalizer
        variance, mean = torch.var_mean(inputs[:, is_new], 0, correction=0)
        normalizer._mean[0, is_new], normalizer._var[0, is_new] = mean, variance
        normalizer._std.copy_(normalizer._var.sqrt())


def _describe_changes(
    role: str, before: Sequence[Term], now: Sequence[Term], pairs: dict[Term, Term]
) -> list[str]:
    notes = []
    if added := [term for term in now if term not in pairs.values()]:
        notes.append(f"The {role} also reads {_listed(added)}, with weights that start at zero.")
    if lost := [term for term in before if term not in pairs]:
        notes.append(f"The {role} no longer reads {_listed(lost)}, so it may do worse at first.")
    return notes + [
        f"The observation {new} has {new.frames} frames here, and {old.frames} there."
        for old, new in pairs.items()
        if new.frames != old.frames
    ]


def _listed(terms: Sequence[Term]) -> str:
    return ", ".join(map(str, terms))
