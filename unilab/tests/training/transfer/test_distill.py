import shutil

import awkward as aw
import own_learning as own
import pytest
import torch

import unilab as ul
from unilab.errors import UnilabWarning
from unilab.runs.devices import resolve_placement
from unilab.training.algorithms.distill import DistillTrainer
from unilab.training.transfer.begin import take_from_other_runs

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:The task uses")]

TERMS = "env.observations.actor.terms"
BLIND = ["env.observations.student.terms.angles.func=joint_pos_rel", "algo.actor_groups=[student]"]
HISTORY = f"{TERMS}.joint_pos.history_length=2"


@pytest.fixture(scope="module")
def teacher(tmp_path_factory):
    """With a memory, an image, a history and a clip, all of which a lesson must follow."""
    settings = [*own.LSTM, *own.CAMERA, HISTORY, "algo.clip_actions=0.2", "algo.learning_rate=0.03"]
    return own.train(tmp_path_factory.mktemp("teacher") / "run", *settings)


def lesson(teacher):
    return ["algo=distill", f"algo.teacher={teacher}", *own.CAMERA, HISTORY, *BLIND]


def test_the_targets_are_what_the_teacher_would_do(teacher):
    moved = [f"{TERMS}.joint_vel=null", "env.observations.more.terms.joint_vel.func=joint_vel_rel"]
    moved += [f"{TERMS}.joint_pos.history_length=3"]
    cfg = ul.load_run("cartpole", [*own.TINY, *lesson(teacher), *moved])
    trainer = DistillTrainer(cfg, resolve_placement(cfg.training, cfg.env.sim))
    take_from_other_runs(trainer)
    policy, env, step, expected = (
        ul.TrainedRun(teacher),
        trainer.collector.env,
        trainer.collector.step,
        [],
    )

    def watched(action):
        obs = env.obs_buf
        expected.append(policy(obs | {"actor": torch.cat([obs["actor"][:, 2:], obs["more"]], 1)}))
        state = step(action)
        policy.reset(env.reset_buf)
        return state

    trainer.collector.step = watched
    for _ in range(2):
        trainer.iterate()
    storage = trainer.learner.storage
    torch.testing.assert_close(storage.privileged_actions, torch.stack(expected[8:]))
    assert storage.dones.any() and storage.privileged_actions.std() > 0
    assert list(storage.observations.keys()) == ["student"]


@pytest.mark.parametrize(
    "student",
    [own.LSTM, ["algo.algorithm.class_name=own_learning.CountingDistillation"]],
    ids=["lstm", "own algorithm"],
)
def test_a_student_resumes_exactly_once_its_teacher_is_gone(teacher, tmp_path, student):
    copy = shutil.copytree(teacher, tmp_path / "teacher")
    settings = [*lesson(copy), *student, "algo.settle_iteration=1"]
    whole = own.train(tmp_path / "whole", *settings, iterations=3)
    half = own.train(tmp_path / "half", *settings)
    shutil.rmtree(copy)
    ul.resume(half, ["training.max_iterations=3"])
    aw.assert_same(own.last_checkpoint(whole), own.last_checkpoint(half))
    assert ul.evaluate(ul.TrainedRun(half))["episode_seconds"] > 0


def test_ppo_goes_on_from_a_student(teacher, tmp_path):
    student = own.train(tmp_path / "student", *lesson(teacher), *own.GRU)
    settings = [
        *BLIND,
        *own.GRU,
        f"training.init_from={student}",
        "algo.actor_hidden_dims=[128,128]",
    ]
    with pytest.warns(UnilabWarning, match="no critic"):
        tuned = own.train(tmp_path / "tuned", *settings, "algo.learning_rate=1e-9", iterations=1)
    before, after = (ul.TrainedRun(run).actor.rnn.state_dict() for run in (student, tuned))
    torch.testing.assert_close(before, after, atol=1e-3, rtol=0)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        (f"{TERMS}.joint_vel=null", "teacher reads the observation 'actor/joint_vel', which"),
        (f"{TERMS}.joint_pos.history_length=0", "teacher reads 2 frames of 'actor/joint_pos'"),
        ("env.observations.camera.terms.right=null", "images are not the same"),
        ("algo.symmetry=true", "'algo.symmetry' has no effect, since a student's"),
        ("algo.gamma=0.5", "'algo.gamma' has no effect"),
        ("algo.gradient_length=3", "must divide"),
        ("algo.algorithm.class_name=own_learning.CountingPpo", "must be a subclass of .*Distill"),
    ],
)
def test_a_lesson_that_cannot_work_is_refused(teacher, tmp_path, override, message):
    with pytest.raises(ul.ConfigError, match=message):
        own.train(tmp_path, *lesson(teacher), override)


def test_a_student_needs_a_teacher_and_goes_without_the_symmetry_of_the_recipe():
    with pytest.raises(ul.ConfigError, match="'algo' needs the key 'teacher'"):
        ul.load_run("cartpole", ["algo=distill"])
    with pytest.warns(UnilabWarning, match="Symmetry is off for this run, since a student"):
        assert not ul.load_run("go2_joystick", ["algo=distill", "algo.teacher=x"]).algo.symmetry


def test_each_key_changes_what_a_student_learns(cartpole_run, tmp_path):
    changes = ["num_learning_epochs=1", "gradient_length=4", "loss_type=huber", "init_std=0.5"]
    changes += ["learning_rate=0.1", "settle_iteration=1", "max_grad_norm=1e-4", "max_grad_norm=1"]
    settings, found = ["algo=distill", f"algo.teacher={cartpole_run}"], set()
    for change in changes:
        run = own.train(tmp_path / change, *settings, f"algo.{change}")
        weights = own.last_checkpoint(run)["learner"]["actor_state_dict"]["mlp.0.weight"]
        found.add(weights.numpy().tobytes())
    assert len(found) == len(changes)


def test_a_recurrent_student_balances_without_seeing_a_velocity(tmp_path):
    """One with no memory earns about 6."""

    def trained(name, iterations, *overrides):
        settings = [f"training.max_iterations={iterations}", f"training.run_dir={tmp_path / name}"]
        settings += ["sim.num_threads=1", "training.torch_threads=1"]
        return ul.TrainedRun(ul.train(ul.load_run("cartpole", [*settings, *overrides])).run_dir)

    student = ["algo=distill", f"algo.teacher={trained('teacher', 60).run_dir}", *BLIND]
    student += ["algo.actor_hidden_dims=[32]", "algo.learning_rate=0.01"]
    remembers = trained("gru", 60, *student, "algo.actor_rnn.hidden_dim=32")
    assert ul.evaluate(remembers)["return"] > 9
