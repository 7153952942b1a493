"""Stored state has names of its own, and loads strictly."""

import inspect
from dataclasses import dataclass

import awkward as aw
import pytest
import torch

import unilab as ul
from unilab import mdp
from unilab.config.state import capture


@pytest.fixture(scope="module")
def env():
    env = aw.start(aw.busy_cfg())
    aw.rollout(env, 3)
    return env


def places(tree, path=()):
    """The keys that lead to each entry, but for those whose layout is free or the backend's."""
    for key, item in tree.items():
        yield (*path, key)
        free = key in ("config", "sim", "calls", "replay") or path == ("curriculum",)
        if isinstance(item, dict) and not free:
            yield from places(item, (*path, key))


def spoiled(state, path):
    """A copy of `state`, and the dict in it that `path` leads to."""
    copy = owner = capture(state)
    for key in path:
        owner = owner[key]
    return copy, owner


def test_any_missing_key_or_wrong_shape_is_refused_by_name(env):
    state = env.state_dict()
    paths = [path for path in places(state) if path != ("observations", "latest", "actor")]
    assert len(paths) > 100
    for path in paths:
        name = "/".join(map(str, path))
        broken, owner = spoiled(state, path[:-1])
        value = owner.pop(path[-1])
        with pytest.raises(ul.RunError, match=f"'{name}' is missing"):
            env.load_state_dict(broken)
        if isinstance(value, torch.Tensor):
            owner[path[-1]] = value[None]  # It would broadcast.
            with pytest.raises(ul.RunError, match=f"'{name}' is a .* tensor of shape"):
                env.load_state_dict(broken)


@pytest.mark.parametrize(
    "path",
    [(), ("rewards", "episode_sums"), ("commands", "terms", "twist"), ("observations", "latest")],
)
def test_an_unknown_key_is_refused_by_name(env, path):
    broken, owner = spoiled(env.state_dict(), path)
    owner["extra"] = torch.zeros(4)
    with pytest.raises(ul.RunError, match=f"'{'/'.join((*path, 'extra'))}' is unknown"):
        env.load_state_dict(broken)


def test_state_of_a_later_release_is_refused(env):
    with pytest.raises(ul.RunError, match="Upgrade"):
        env.load_state_dict(env.state_dict() | {"format_version": 99})


def test_every_built_in_class_term_lists_its_state():
    classes = [getattr(mdp, name) for name in mdp.__all__ if name[0].islower()]
    classes = [term for term in classes if inspect.isclass(term)]
    assert classes and [term for term in classes if not hasattr(term, "_stored_state")] == []


class Drifting(mdp.UniformVelocityCommand):
    """It makes its own state at its first step."""

    __module__ = "a_users_package"

    def _update_metrics(self):
        self.drift = getattr(self, "drift", 0) + self.vel_command_b
        self.metrics["drift"] = self.drift.norm(dim=1)


@dataclass(kw_only=True)
class DriftingCfg(mdp.UniformVelocityCommandCfg):
    def build(self, env):
        return Drifting(self, env)


def test_a_users_subclass_of_a_built_in_term_keeps_its_own_attributes_too():
    cfg = aw.busy_cfg()
    cfg.commands["twist"] = DriftingCfg(**vars(cfg.commands["twist"]))
    first, second = aw.start(cfg), ul.make_manager_based_rl_env(cfg)
    aw.rollout(first, 3)
    second.load_state_dict(first.state_dict())
    a, b = (env.command_manager.get_term("twist") for env in (first, second))
    aw.assert_same((a.drift, a.command, a.metrics), (b.drift, b.command, b.metrics))
