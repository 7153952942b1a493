"""Settings that only some terms or some engines read."""

import dataclasses
import inspect
import re
from pathlib import Path

import pytest

import unilab as ul
import unisim
from unilab.fusion.fingerprint import source_of
from unilab.mdp.locomotion.legs import leg_motions
from unilab.runs.selections import KINDS, TERMS_BY_KIND

FRICTION = """
defaults: [cartpole]
env:
  events:
    grip: {mode: startup, func: dr.geom_friction, params: {ranges: [0, 1], asset_cfg: %s}}
"""


def load(tmp_path, text, *overrides):
    (tmp_path / "task.yaml").write_text(text)
    return ul.load_run(str(tmp_path / "task.yaml"), overrides)


def test_parts_of_a_kind_that_a_term_does_not_read_are_refused(tmp_path):
    with pytest.raises(ul.ConfigError, match="asset_cfg.body_names' has no effect.*only geom_n"):
        load(tmp_path, FRICTION % "{name: robot, body_names: cart}")
    params = "{asset_cfg: {name: robot, body_ids: [1]}}"
    tilt = f"{{func: flat_orientation_l2, weight: 1, params: {params}}}"
    with pytest.raises(ul.ConfigError, match="asset_cfg.body_ids' has no effect.*entity's root"):
        ul.load_run("cartpole", [f"env.rewards.tilt={tilt}"])


def test_a_selection_that_terms_share_may_name_other_kinds_too(tmp_path):
    cfg = load(tmp_path, FRICTION % "{name: robot, body_names: cart, geom_names: cart}")
    assert cfg.env.events["grip"].params["asset_cfg"].geom_names == "cart"


@pytest.mark.parametrize("kind", TERMS_BY_KIND)
def test_each_term_reads_the_kind_that_it_is_listed_under(kind):
    for term in TERMS_BY_KIND[kind]:
        if term is ul.mdp.actions_follow_gait:
            read = inspect.getsource(leg_motions)
        elif inspect.isclass(term):
            read = str([source_of(base) for base in term.__mro__[:-1]])
        elif made_for := inspect.getclosurevars(term).nonlocals.get("kind"):
            read = ".joint_ids" if made_for in ("dof", "coordinate") else f".{made_for}_ids"
        else:
            read = re.sub(r"asset_cfg, '(\w+)'\)", r".\1_ids", " ".join(source_of(term)))
        assert {k for k in KINDS if re.search(rf"\.{k}_ids", read)} == {kind} - {None}, term


def test_a_solver_setting_that_the_engine_lacks_is_refused_only_as_an_override(tmp_path):
    with pytest.raises(ul.ConfigError, match="'env.sim.cone' has no effect.*solver of 'drake'"):
        ul.load_run("cartpole", ["backend=drake", "sim.cone=elliptic"])
    assert ul.load_run("cartpole", ["backend=motrix", "sim.nconmax=9"]).env.sim.nconmax == 9
    task = "defaults: [cartpole]\nenv: {sim: {cone: elliptic}}"
    assert load(tmp_path, task, "backend=drake").env.sim.cone == "elliptic"


@pytest.mark.parametrize("backend", ["drake", "genesis", "motrix", "superdex"])
def test_an_adapter_reads_no_option_that_its_profile_calls_unused(backend):
    folder = Path(unisim.__file__).parent / "backend" / backend
    source = "".join(path.read_text() for path in folder.glob("*.py"))
    options = {field.name for field in dataclasses.fields(unisim.SimOptions)}
    unread = {name for name in options if not re.search(rf"\b(opt|options)\.{name}\b", source)}
    assert set() < {*unisim.get_profile(backend).unused_options} <= unread
