"""What is public stays so, and nothing becomes public by accident."""

import sys
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).parents[3] / "docs" / "tools"))

import reference
import surface

import unilab

PINNED = set(Path(__file__).with_name("public-surface.txt").read_text().splitlines())


def test_nothing_public_is_lost_or_changed():
    lost = sorted(PINNED - set(surface.surface()))
    assert not lost, "Users rely on these. Only a new optional argument may change a line."


def test_nothing_is_public_by_accident():
    new = sorted(set(surface.surface()) - PINNED)
    assert not new, "Make these private, or add them to public-surface.txt for good."


@pytest.mark.parametrize(
    ("owner", "name", "line"),
    [
        (unilab.Entity, "write_ctrl_to_sim", "unilab.Entity.write_ctrl_to_sim("),
        (unilab.mdp, "is_alive", "unilab.mdp.is_alive("),
    ],
)
def test_a_planted_change_is_seen(owner, name, line, monkeypatch):
    monkeypatch.setattr(owner, name, lambda self, renamed: None)
    (lost,) = PINNED - set(surface.surface())
    assert lost.startswith(line)


def test_every_config_key_has_a_description():
    keys = {
        f"{cls.__name__}.{name}": doc
        for cls in reference.config_classes()
        for name, (_, doc) in surface.declared_fields(cls).items()
    }
    assert {"RewardTermCfg.weight", "AlgoCfg.gamma", "VelocityRanges.heading"} <= keys.keys()
    assert not [key for key, doc in keys.items() if not doc], "Put a docstring under the field."


def test_every_function_and_class_of_unilab_has_a_docstring():
    bare = [
        name
        for name, item in surface.exported()
        if callable(item) and item.__module__.startswith("unilab") and not reference.summary(item)
    ]
    assert not bare


def test_the_reference_pages_are_current():
    stale = [path.name for path, text in reference.pages().items() if path.read_text() != text]
    assert not stale, "Run `make reference`."
