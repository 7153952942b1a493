"""The observation manager: groups of terms, each a tensor or a dict of them."""

from __future__ import annotations

import functools
import math
import warnings
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from unilab.errors import ConfigError, RunError
from unilab.managers.base import ManagerBase
from unilab.managers.observation_cfg import ObservationGroupCfg, ObservationTermCfg
from unilab.managers.observation_pipeline import TermPipeline
from unilab.rows import peak_of
from unisim import row_mask, suggest

if TYPE_CHECKING:
    from unilab.envs import ManagerBasedRlEnv

Observations = dict[str, Any]
"""By group: a tensor, or a dict of tensors if the group does not concatenate."""


class ObservationManager(ManagerBase[ObservationTermCfg]):
    """Terms go by `group/term`. Every result is a new tensor, which outlives later steps."""

    kind = "Observation"
    _columns = ("clip", "scale", "history_length")

    def __init__(
        self, cfg: Mapping[str, ObservationGroupCfg | None], env: ManagerBasedRlEnv
    ) -> None:
        self.groups = {name: group for name, group in cfg.items() if group is not None}
        self._pipelines: dict[str, TermPipeline] = {}
        self._latest: Observations | None = None
        self._members = {
            name: {term: f"{name}/{term}" for term, c in group.terms.items() if c is not None}
            for name, group in self.groups.items()
        }
        terms = {
            key: self.groups[group].terms[term]
            for group, members in self._members.items()
            for term, key in members.items()
        }
        self._group_of = {
            key: g for g, members in self._members.items() for key in members.values()
        }
        super().__init__(terms, env)
        self.group_obs_term_dim = {
            group: [self._pipelines[key].shape for key in members.values()]
            for group, members in self._members.items()
        }
        self.group_obs_dim = {group: self._group_shape(group) for group in self.groups}
        self._columns_of = {
            group: (
                tuple(map(self._label, self._members[group].values())),
                tuple(map(math.prod, shapes)),
            )
            for group, shapes in self.group_obs_term_dim.items()
        }
        self._remembering = {
            self._group_of[key] for key, p in self._pipelines.items() if p.has_memory
        }

    @property
    def active_terms(self) -> Any:
        """The names of the terms, by group."""
        return {group: list(members) for group, members in self._members.items()}

    def get_term_cfg(self, name: str, term_name: str | None = None) -> ObservationTermCfg:
        """The live config of `name`, which is a group if `term_name` is given."""
        return super().get_term_cfg(name if term_name is None else f"{name}/{term_name}")

    def get_pipeline(self, group: str, term: str) -> TermPipeline:
        return self._pipelines[self._members[group][term]]

    def check_groups(self, groups: Iterable[str]) -> None:
        for name in groups:
            if name not in self.groups:
                hint = suggest(name, self.groups)
                raise ConfigError(f"There is no observation group '{name}'. {hint}")

    def compute(self, update_history: bool = False) -> Observations:
        """The latest observations. Only `update_history`, which steps pass, makes new ones."""
        if update_history or self._latest is None:
            self._latest = {group: self._compute(group, update_history) for group in self.groups}
        return self._latest

    def refresh(self, mask: Tensor) -> Observations:
        """The latest observations, with new ones for the masked rows alone."""
        fresh = {group: self._compute(group, mask, mask) for group in self.groups}
        self._latest = fresh if self._latest is None else _merge(mask, fresh, self._latest)
        return self._latest

    def peek(self, groups: Iterable[str], mask: Tensor) -> Observations:
        """What the masked rows would observe now. Nothing is remembered."""
        with self._env.rng.aside("peek"):
            return {group: self._compute(group, False, mask) for group in groups}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._latest = None  # The caller may hold it, so it is replaced and not overwritten.
        super().load_state_dict(state)

    def _build(self, name: str, cfg: ObservationTermCfg) -> None:
        super()._build(name, cfg)
        sample = self._call(name, cfg)
        if not isinstance(sample, Tensor) or sample.ndim < 2 or len(sample) != self.num_envs:
            got = tuple(sample.shape) if isinstance(sample, Tensor) else type(sample).__name__
            raise ConfigError(
                f"It must return a tensor of shape ({self.num_envs}, ...), not {got}."
            )
        pipeline = TermPipeline(cfg, self.groups[self._group_of[name]], sample, self._env.rng)
        self._pipelines[name] = self._objects[f"{name} pipeline"] = pipeline

    def _group_shape(self, group: str) -> Any:
        shapes = self.group_obs_term_dim[group]
        if not self.groups[group].concatenate_terms:
            return shapes
        try:
            return tuple(self._join(group, [torch.zeros(0, *shape) for shape in shapes]).shape[1:])
        except (RuntimeError, IndexError):
            raise ConfigError(
                f"The terms of observation group '{group}' have shapes {shapes}, which do not"
                " concatenate. Flatten their history, or set concatenate_terms to false."
            ) from None

    def _join(self, group: str, parts: list[Tensor]) -> Tensor:
        dim = self.groups[group].concatenate_dim
        return torch.cat(parts, dim=dim + 1 if dim >= 0 else dim)

    def _evaluate(self, group: str, advance: Tensor | bool) -> dict[str, Tensor]:
        """The joined group or its terms, with all its values side by side and their peak."""
        members = self._members[group]
        if fused := self._env.fusion.handwritten.get(f"observations/{group}"):
            raw = iter(fused(self._env))
        else:
            raw = (self._call(key, self._cfgs[key]) for key in members.values())
        parts = {}
        for (term, key), value in zip(members.items(), raw, strict=True):
            self._env.rng.scope = self._label(key)
            parts[term] = self._pipelines[key](value, advance)
        if self.groups[group].concatenate_terms:
            results = {"/joined": self._join(group, list(parts.values()))}
        else:
            results = {term: part.clone() for term, part in parts.items()}
        if "/joined" not in results or results["/joined"].ndim != 2:
            results["/flat"] = torch.cat([part.flatten(1) for part in parts.values()], dim=1)
        return results | {"/peak": peak_of(results.get("/flat", results.get("/joined")))}

    def _compute(self, group: str, advance: Tensor | bool, among: Tensor | None = None) -> Any:
        if isinstance(advance, bool):
            work = functools.partial(self._evaluate, group, advance)
            remembers = advance and group in self._remembering
            results = self._env.fusion.run("observations", work, variant=(group, remembers))
        else:
            results = self._evaluate(group, advance)
        peak, flat = results.pop("/peak"), results.pop("/flat", results.get("/joined"))
        if (unsound := self._screen(group, flat, peak, among)) is not None:
            for values in results.values():
                values.masked_fill_(row_mask(unsound, values), 0)
        return results.get("/joined", results)

    def _screen(self, group: str, flat: Any, peak: Tensor, among: Tensor | None) -> Tensor | None:
        """The rows that may hold a value that would wreck a learner."""
        divergence, policy = self._env.divergence, self.groups[group].nan_policy
        unsound = divergence.screen(flat, peak, *self._columns_of[group], among)
        if unsound is not None and policy in ("warn", "error") and unsound.any():
            rows = unsound.nonzero().flatten()[:8].tolist()
            message = (
                f"{divergence.describe_causes()} gave a value that is not finite, in rows {rows}."
            )
            if policy == "error":
                raise RunError(message)
            warnings.warn(message, RuntimeWarning, stacklevel=2)
        return unsound


def _merge(mask: Tensor, new: Any, old: Any) -> Any:
    if isinstance(new, dict):
        return {key: _merge(mask, new[key], old[key]) for key in new}
    return torch.where(row_mask(mask, new), new, old)
