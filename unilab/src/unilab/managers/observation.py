"""The observation manager: groups of terms, each a tensor or a dict of them."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar

import torch
from torch import Tensor

from unilab.config.state import FreeForm, load_entry
from unilab.errors import ConfigError, RunError
from unilab.managers.base import Log, ManagerBase
from unilab.managers.observation_cfg import ObservationGroupCfg, ObservationTermCfg
from unilab.managers.observation_pipeline import Advance, GroupPipeline, TermPipeline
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
    _stored_state: ClassVar = {"latest": FreeForm("latest"), "groups": "_group_pipelines"}

    def __init__(
        self, cfg: Mapping[str, ObservationGroupCfg | None], env: ManagerBasedRlEnv
    ) -> None:
        self.groups = {name: group for name, group in cfg.items() if group is not None}
        self._pipelines: dict[str, TermPipeline] = {}
        self.latest: Observations = {}
        """Empty until the first are computed."""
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
        self._group_pipelines = {
            group: GroupPipeline(
                group, self.groups[group], {t: self._pipelines[k] for t, k in members.items()}, env
            )
            for group, members in self._members.items()
        }
        self._labels_of = {
            group: tuple(map(self._label, members.values()))
            for group, members in self._members.items()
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
        if update_history or not self.latest:
            self.latest = {group: self._compute(group, update_history) for group in self.groups}
        return self.latest

    def refresh(self, mask: Tensor) -> Observations:
        """The latest observations, with new ones for the masked environments alone."""
        fresh = {group: self._compute(group, mask, mask) for group in self.groups}
        self.latest = _merge(mask, fresh, self.latest) if self.latest else fresh
        return self.latest

    def peek(self, groups: Iterable[str], mask: Tensor) -> Observations:
        """What the masked environments would observe now. Nothing is remembered."""
        with self._env.rng.aside("peek"):
            return {group: self._compute(group, False, mask) for group in groups}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        super().load_state_dict(state)
        if self.latest:
            blank = {
                group: self._arrange(
                    group, torch.zeros(self.num_envs, sum(pipeline.widths), device=self.device)
                )
                for group, pipeline in self._group_pipelines.items()
            }
            self.latest = load_entry("latest", blank, self.latest, self.device)

    def _end_episode(self, mask: Tensor) -> Log:
        for pipeline in self._group_pipelines.values():
            pipeline.reset(mask)
        return {}

    def _build(self, name: str, cfg: ObservationTermCfg) -> None:
        super()._build(name, cfg)
        sample = self._call(name, cfg)
        if not isinstance(sample, Tensor) or sample.ndim < 2 or len(sample) != self.num_envs:
            got = tuple(sample.shape) if isinstance(sample, Tensor) else type(sample).__name__
            raise ConfigError(
                f"It must return a tensor of shape ({self.num_envs}, ...), not {got}."
            )
        group = self.groups[self._group_of[name]]
        self._pipelines[name] = TermPipeline(cfg, group, sample, self._label(name))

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

    def _evaluate(self, group: str, advance: Advance) -> dict[str, Tensor]:
        """All of a group's values side by side, and their peak."""
        if fused := self._env.fusion.handwritten.get(f"observations/{group}"):
            values = list(fused(self._env))
        else:
            values = self._call_each(self._members[group].values())
        flat = self._group_pipelines[group](values, advance)
        return {"flat": flat, "peak": peak_of(flat)}

    def _compute(self, group: str, advance: Advance, among: Tensor | None = None) -> Any:
        if isinstance(advance, bool):
            work = functools.partial(self._evaluate, group, advance)
            remembers = advance and self._group_pipelines[group].has_memory
            results = self._env.fusion.run("observations", work, variant=(group, remembers))
        else:
            results = self._evaluate(group, advance)
        flat = results["flat"]
        if not self._env.divergence.is_sound(results["peak"]):
            flat.masked_fill_(self._screen(group, flat, among).unsqueeze(1), 0)
        return self._arrange(group, flat)

    def _arrange(self, group: str, flat: Tensor) -> Any:
        """The group in the form that its config asks for."""
        if self.group_obs_dim[group] == (flat.shape[1],):
            return flat
        pipeline = self._group_pipelines[group]
        columns = zip(pipeline.terms.items(), flat.split(pipeline.widths, dim=1), strict=True)
        parts = {name: part.unflatten(1, term.shape) for (name, term), part in columns}
        if self.groups[group].concatenate_terms:
            return self._join(group, list(parts.values()))
        return {name: part.clone() for name, part in parts.items()}

    def _screen(self, group: str, flat: Tensor, among: Tensor | None) -> Tensor:
        """The environments that may hold a value that would wreck a learner."""
        divergence, policy = self._env.divergence, self.groups[group].nan_policy
        widths = self._group_pipelines[group].widths
        unsound = divergence.screen(flat, self._labels_of[group], widths, among)
        if policy in ("warn", "error") and unsound.any():
            rows = unsound.nonzero().flatten()[:8].tolist()
            message = (
                f"{divergence.describe_causes()} gave a value that is not finite, in"
                f" environments {rows}."
            )
            if policy == "error":
                raise RunError(message)
            warnings.warn(message, RuntimeWarning, stacklevel=2)
        return unsound


def _merge(mask: Tensor, new: Any, old: Any) -> Any:
    if isinstance(new, dict):
        return {key: _merge(mask, new[key], old[key]) for key in new}
    return torch.where(row_mask(mask, new), new, old)
