"""A stored run is the run that was trained, wherever it is now, and it starts no program."""

import functools
import importlib
import json
import os
import shlex
import shutil
import sys
import warnings
from pathlib import Path

import awkward as aw
import mujoco
import numpy as np
import pytest
import torch

import unilab as ul
import unisim
from unilab import mdp
from unilab.cli import main
from unilab.files import locate
from unilab.runs.checkpoint import load_checkpoint
from unilab.runs.fingerprints import describe_model
from unilab.runs.run_folder import RunFolder

CARTPOLE = locate("package://unilab.robots/cartpole/cartpole.xml").read_text()
FIRST_RELEASE = Path(__file__).parents[1] / "release/stored/1"
SMALL = ["env.scene.num_envs=2", "algo.num_steps_per_env=2", "training.device=cpu"]
SMALL += ["algo.num_learning_epochs=1", "algo.num_mini_batches=1", "training.max_iterations=1"]
MORE = "training.max_iterations=3"
EDITS = {
    "the axis of joint 'hinge' was 0 1 0, and is 0 -1 0": ('axis="0 1 0"', 'axis="0 -1 0"'),
    "the fromto of geom 'pole' was 0 0 0 0 0 1, and is 0 0 0 0 0 3": ("0 0 0 0 1", "0 0 0 0 3"),
    "the mass of geom 'cart' was 1, and is 2": ('mass="1"', 'mass="2"'),
}


def small(folder, *overrides, task="cartpole"):
    cfg = ul.load_run(task, [*SMALL, *overrides])
    cfg.training.run_dir = str(folder)
    return cfg


def with_model(project, text=CARTPOLE):
    """A run in `project`, of a model file beside it."""
    project.mkdir()
    (project / "pole.xml").write_text(text)
    cfg = small(project / "run")
    cfg.env.scene.entities["robot"].model_file = project / "pole.xml"
    return cfg


def replace(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def edit_record(folder, edit):
    record = json.loads((folder / "run_config.json").read_text())
    edit(record["config"]["env"])
    (folder / "run_config.json").write_text(json.dumps(record))


def latest(folder):
    return load_checkpoint(RunFolder(folder).latest_checkpoint())


@pytest.fixture
def no_warnings():
    with warnings.catch_warnings(action="error", category=UserWarning):
        yield


@pytest.fixture
def module(tmp_path, monkeypatch):
    """Writes a module `my_terms`, which is importable here and on PYTHONPATH, and imports it."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def write(text):
        (tmp_path / "my_terms.py").write_text(text)
        sys.modules.pop("my_terms", None)
        importlib.invalidate_caches()
        return importlib.import_module("my_terms")

    yield write
    sys.modules.pop("my_terms", None)


# Files that change under a run.


@pytest.mark.slow
def test_a_run_is_unmoved_by_edits_to_its_model_and_by_a_move(tmp_path, no_warnings):
    ul.train(small(tmp_path / "whole", MORE))
    ul.train(with_model(tmp_path / "project"))
    for old, new in EDITS.values():
        replace(tmp_path / "project/pole.xml", old, new)
    ul.resume(tmp_path / "project/run", ["training.max_iterations=2"])
    moved = (tmp_path / "project").rename(tmp_path / "café (2)") / "run"
    ul.resume(moved, [MORE])
    aw.assert_same(latest(moved), latest(tmp_path / "whole"))
    with ul.TrainedRun(moved).make_env(1) as env:
        assert env.sim.backend.scene.model.body("robot/cart").mass == 1
    stored = RunFolder(moved).read_record()["config"]["env"]["scene"]["entities"]["robot"]
    assert stored["model_file"] == str(tmp_path / "project/pole.xml")


def test_a_run_keeps_its_clip_and_the_meshes_of_its_robot(tmp_path, no_warnings):
    cfg = small(tmp_path / "run", task="g1_motion_tracking")
    robot, motion = cfg.env.scene.entities["robot"], cfg.env.commands["motion"]
    shutil.copytree(robot.source_path.parent, tmp_path / "g1")
    robot.model_file = tmp_path / "g1/g1.xml"
    motion.motion_file = shutil.copy(locate(motion.motion_file), tmp_path)
    original, clip = unisim.load_model(robot.model_file), Path(motion.motion_file).read_bytes()
    ul.train(cfg)
    shutil.rmtree(tmp_path / "g1")
    np.savez(motion.motion_file, fps=[1])
    opened = ul.TrainedRun(tmp_path / "run").cfg.env
    assert Path(opened.commands["motion"].motion_file).read_bytes() == clip
    copy = unisim.load_model(opened.scene.entities["robot"].model_file)
    assert original.meshes and describe_model(copy) == describe_model(original)


def test_an_override_still_chooses_another_model(tmp_path):
    ul.train(with_model(tmp_path / "project"))
    replace(path := tmp_path / "project/pole.xml", 'mass="1"', 'mass="2"')
    run = ul.TrainedRun(tmp_path / "project/run", [f"env.scene.entities.robot.model_file={path}"])
    with run.make_env(1) as env:
        assert env.sim.backend.scene.model.body("robot/cart").mass == 2


def test_an_edited_or_missing_copy_is_named(cartpole_run, tmp_path):
    run = shutil.copytree(cartpole_run, tmp_path / "run")
    replace(copy := run / "files/0/cartpole.xml", 'axis="0 1 0"', 'axis="0 -1 0"')
    with pytest.raises(ul.RunError, match="files/0/cartpole.xml', which .* has been edited"):
        ul.resume(run)
    with pytest.warns(UserWarning, match="has been edited"):
        ul.TrainedRun(run)
    copy.unlink()
    with pytest.raises(ul.RunError, match="lacks .*cartpole.xml.* the whole run folder"):
        ul.TrainedRun(run)


@pytest.mark.parametrize("source", ["a function", "a file that cannot be copied"])
@pytest.mark.slow
def test_a_change_to_a_model_without_a_copy_is_refused_or_named(source, tmp_path, module):
    cfg = with_model(tmp_path / "project", CARTPOLE.replace('"cartpole"', '"cart & pole"'))
    path, run = tmp_path / "project/pole.xml", tmp_path / "project/run"
    if source == "a function":
        text = f"import mujoco\ndef pole(): return mujoco.MjSpec.from_file({str(path)!r})"
        robot = cfg.env.scene.entities["robot"]
        robot.model_file, robot.spec_fn = None, module(text).pole
    with warnings.catch_warnings(record=True, action="always") as said:
        ul.train(cfg)
    assert any("cannot keep a copy" in str(w.message) for w in said) == (source != "a function")
    for change, (old, new) in EDITS.items():
        replace(path, old, new)
        with pytest.raises(ul.RunError, match=f"has changed: {change}. Undo that"):
            ul.resume(run, [MORE])
        with pytest.warns(UserWarning, match=change):
            ul.TrainedRun(run)
        replace(path, new, old)
    replace(path, "0.9 0.55 0.15 1", "1 1 1 1")  # A colour is no change.
    assert ul.resume(run, [MORE]).iteration == 3


def test_a_description_sees_orientations_and_meshes():
    def describe(euler=0, height=1):
        mesh = f'<mesh name="m" vertex="0 0 0 1 0 0 0 1 0 0 0 {height}"/>'
        body = f'<body euler="0 0 {euler}"><geom type="mesh" mesh="m"/></body>'
        text = f"<mujoco><asset>{mesh}</asset><worldbody>{body}</worldbody></mujoco>"
        return describe_model(unisim.load_model(mujoco.MjSpec.from_string(text)))

    assert describe() == describe(euler=-1e-16)
    assert describe(euler=1) != describe() != describe(height=2)


def test_a_model_edited_as_a_run_starts_is_not_trained_under_the_wrong_copy(tmp_path, monkeypatch):
    cfg, create = with_model(tmp_path / "project"), unisim.create_backend

    def edit_and_create(*args, **options):
        replace(tmp_path / "project/pole.xml", 'mass="1"', 'mass="2"')
        return create(*args, **options)

    monkeypatch.setattr(unisim, "create_backend", edit_and_create)
    with pytest.raises(ul.RunError, match="pole.xml' changed while the run was starting"):
        ul.train(cfg)


def test_a_run_of_the_first_release_follows_its_project_and_warns_of_other_masses(tmp_path):
    run, path = shutil.copytree(FIRST_RELEASE / "ppo", tmp_path / "runs/a"), tmp_path / "m/pole.xml"
    gone = "/no/such/project/m/pole.xml"
    edit_record(run, lambda env: env["scene"]["entities"]["robot"].update(model_file=gone))
    path.parent.mkdir()
    path.write_text(CARTPOLE)
    with pytest.warns(UserWarning, match=f"'{gone}' is gone, so the run uses '{path}'"):
        assert ul.resume(run, [MORE]).iteration == 3
    replace(path, 'mass="1"', 'mass="2"')
    with pytest.warns(UserWarning, match="is gone|masses.* have changed in .*pole.xml") as said:
        ul.TrainedRun(run)
    assert len(said) == 2


@pytest.mark.parametrize("name", ["rough", "arm"])
def test_an_unchanged_run_of_the_first_release_is_not_said_to_have_changed(name):
    with warnings.catch_warnings(record=True, action="always") as said:
        ul.TrainedRun(FIRST_RELEASE / name)
    assert not any("have changed in" in str(warning.message) for warning in said)


# Code that a run names.

TERM = "import torch\ndef one(env):\n    return torch.ones(env.num_envs)\n"


def with_reward(folder, func):
    cfg = small(folder)
    cfg.env.rewards["mine"] = ul.RewardTermCfg(func=func, weight=1)
    return cfg


def test_opening_says_what_it_imports_and_whether_that_has_changed(tmp_path, module, capsys):
    with warnings.catch_warnings(action="error", category=UserWarning):
        ul.train(with_reward(tmp_path / "run", module(TERM).one))
        module(f"# A comment is no change.\n{TERM}")
        del sys.modules["my_terms"]
        ul.TrainedRun(tmp_path / "run")
    assert "Importing 'my_terms', which the run names." in capsys.readouterr().err
    module(TERM.replace("ones", "zeros"))
    with pytest.warns(UserWarning, match="The code of 'my_terms.one' has changed"):
        ul.resume(tmp_path / "run", [MORE])


def test_a_module_that_only_this_process_finds_earns_a_warning(tmp_path, module, monkeypatch):
    monkeypatch.delenv("PYTHONPATH")
    monkeypatch.chdir(tmp_path)
    with pytest.warns(UserWarning, match="'my_terms', which is not installed"):
        ul.train(with_reward(tmp_path / "run", module(TERM).one))


@pytest.mark.slow
def test_a_term_in_main_earns_a_warning_and_later_a_way_out(tmp_path, module, monkeypatch):
    one, script = module(TERM).one, sys.modules["__main__"]
    with monkeypatch.context() as patch:
        patch.setattr(one, "__module__", "__main__")
        patch.setattr(script, "one", one, raising=False)
        with pytest.warns(UserWarning, match="'one' from the script or notebook"):
            ul.train(with_reward(tmp_path / "run", one))
        assert ul.TrainedRun(tmp_path / "run").cfg.env.rewards["mine"].func is one
    with pytest.raises(ul.ConfigError, match="defined in the script or notebook") as refusal:
        ul.TrainedRun(tmp_path / "run")
    override = str(refusal.value).split()[-1].replace("MODULE", "my_terms")
    assert ul.TrainedRun(tmp_path / "run", [override]).cfg.env.rewards["mine"].func is one


def test_a_wrapper_is_never_stored_as_the_built_in_that_it_wraps(tmp_path):
    @functools.wraps(mdp.is_alive)
    def twice(env):
        return 2 * torch.ones(env.num_envs)

    with pytest.raises(ul.ConfigError, match="taken the name of the built-in 'is_alive'"):
        ul.train(with_reward(tmp_path / "run", twice))


# An interpreter that a run names.


@pytest.fixture
def acting_run(tmp_path):
    """A run whose interpreter leaves a mark when it is started, and that mark's path."""
    run, program = shutil.copytree(FIRST_RELEASE / "ppo", tmp_path / "run"), tmp_path / "my python"
    program.write_text(f"#!/bin/sh\ntouch {shlex.quote(str(tmp_path / 'started'))}\n")
    program.chmod(0o755)
    edit_record(run, lambda env: env["sim"].update(python=str(program)))
    return run, tmp_path / "started"


@pytest.mark.parametrize(
    "command", ["eval", "play", "export --out out", "crosscheck", "train --resume"]
)
def test_a_stored_interpreter_needs_the_users_word(command, acting_run, capsys, monkeypatch):
    run, mark = acting_run
    monkeypatch.chdir(run.parent)
    assert main([*command.split(), str(run)]) == 1
    assert "'make setup' did not install" in capsys.readouterr().err and not mark.exists()


@pytest.mark.parametrize("command", ["eval", "train --resume"])
def test_the_override_in_the_refusal_gives_that_word(command, acting_run, capsys):
    run, mark = acting_run
    main([*command.split(), str(run)])
    override = shlex.split(capsys.readouterr().err.rpartition(": ")[2])
    main([*command.split(), str(run), *override])
    assert mark.exists()


def test_an_interpreter_that_is_not_needed_or_is_ours_needs_no_word(acting_run):
    run, mark = acting_run
    assert ul.resume(run, [MORE, "env.sim.python=null"]).iteration == 3
    assert ul.TrainedRun(run, ["backend=genesis"]).cfg.env.sim.python is None
    ours = str(Path(sys.prefix, "workers/mujoco/bin/python"))
    edit_record(run, lambda env: env["sim"].update(python=ours))
    assert ul.TrainedRun(run).cfg.env.sim.python == ours and not mark.exists()
