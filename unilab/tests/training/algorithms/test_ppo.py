import copy
import json
import os
import shutil
import sys
import threading

import awkward as aw
import pytest
import rollouts
import torch
from rollouts import Mirrors
from rsl_rl.algorithms import PPO

import unilab as ul
from unilab.training.algorithms.ppo import matrix_paths
from unilab.training.algorithms.ppo.threads import Backlog, Threads, spare_threads, without_gil
from unilab.training.trainer import torch_threads

CPU = torch.device("cpu")


def update_alike(*learners):
    """Each shuffles its samples in the same way."""
    found, generator = [], torch.get_rng_state()
    for learner in learners:
        torch.set_rng_state(generator)
        found.append(learner.update())
    return found


def assert_same_state(one, other):
    one, other = one.save(), other.save()
    adam, other_adam = (state.pop("optimizer_state_dict") for state in (one, other))
    assert adam["param_groups"] == other_adam["param_groups"]
    torch.testing.assert_close(one, other, rtol=1e-5, atol=2e-5)
    torch.testing.assert_close(adam["state"], other_adam["state"], rtol=1e-3, atol=2e-5)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"activation": "relu", "obs_normalization": False, "critic_learning_rate": 0.02},
        {"activation": "tanh", "schedule": "fixed", "learning_rate": 0.02, "clip_param": 0.05},
        {"activation": "swish", "max_grad_norm": 0.05, "value_loss_coef": 0.01, "lam": 0.5},
        {"matrix_path": "fp32_onednn", "init_std": 0.3, "entropy_coef": 0.2, "desired_kl": 1e-3},
        {"symmetry": True, "gamma": 0.8},
    ],
    ids=lambda settings: "-".join(settings) or "defaults",
)
def test_the_cpu_learner_learns_what_autograd_does(settings):
    settings = {"num_learning_epochs": 3, "num_mini_batches": 2} | settings
    fast, general = (rollouts.learner(kind, 175, **settings) for kind in ("cpu", "general"))
    for _ in range(2):
        rollouts.replay(general, rollouts.collect(fast))
        for name in ("values", "returns", "advantages"):
            found, expected = (getattr(learner.storage, name) for learner in (fast, general))
            torch.testing.assert_close(found, expected, rtol=1e-4, atol=1e-4)
        (losses, figures), (expected_losses, expected_figures) = update_alike(fast, general)
        assert figures.keys() == expected_figures.keys()
        for name in ("surrogate", "entropy"):
            assert losses[name] == pytest.approx(expected_losses[name], abs=1e-5)
        assert_same_state(fast, general)


def test_the_general_learner_learns_what_rsl_rl_does():
    ours, theirs = (rollouts.learner("general", 32, desired_kl=1e-3) for _ in range(2))
    plain = PPO(theirs.actor, theirs.critic, theirs.storage, 4, 4, desired_kl=1e-3)
    rollouts.replay(theirs, rollout := rollouts.collect(ours))
    plain.compute_returns(rollout[1][-1][1])
    update_alike(ours, plain)
    assert ours.learning_rate == plain.learning_rate != 1e-3
    for network in ("actor", "critic"):
        found, expected = (getattr(learner, network).state_dict() for learner in (ours, plain))
        torch.testing.assert_close(found, expected)


@pytest.mark.parametrize("kinds", [("general", "cpu"), ("cpu", "general")])
def test_each_learner_goes_on_from_the_checkpoint_of_the_other(kinds):
    learners = {kind: rollouts.learner(kind, 32) for kind in kinds}
    writer, reader = learners.values()
    rollouts.collect(writer)
    writer.update()
    reader.load(copy.deepcopy(writer.save()), None, strict=True)
    rollouts.replay(learners["general"], rollouts.collect(learners["cpu"]))
    update_alike(writer, reader)
    assert_same_state(writer, reader)


def test_an_optimizer_state_of_other_shapes_is_refused():
    learner = rollouts.learner("cpu", 4)
    state = learner.save()
    moments = state["optimizer_state_dict"]["state"][1]
    moments["exp_avg_sq"] = moments["exp_avg_sq"].T
    with pytest.raises(ValueError, match="other shapes"):
        learner.load(state, None, strict=True)


@pytest.mark.parametrize("kind", ["general", "cpu"])
def test_tied_networks_stay_symmetric_as_they_learn(kind):
    learner = rollouts.learner(kind, 32, symmetry=True)
    for _ in range(2):
        rollouts.collect(learner)
        learner.update()
    learner.save()
    obs = rollouts.observations(8)
    image = {group: Mirrors.observations([group])(x) for group, x in obs.items()}
    assert learner.actor(obs).abs().max() > 0.05
    torch.testing.assert_close(learner.actor(image), Mirrors.actions(learner.actor(obs)))
    torch.testing.assert_close(learner.critic(image), learner.critic(obs))


def test_bf16_starts_from_a_ratio_of_one_and_moves_fp32_weights_as_fp32_does():
    settings = {"num_learning_epochs": 1, "num_mini_batches": 1, "init_std": 0.1}
    found = []
    for path in ("fp32", "bf16"):
        learner = rollouts.learner("cpu", 100, matrix_path=path, **settings)
        torch.nn.init.normal_(learner.actor.mlp[-1].weight, std=0.3)
        rollouts.collect(learner)
        # The advantages' mean is zero, so the loss is zero if every ratio is one.
        assert abs(learner.update()[0]["surrogate"]) < 1e-6
        state = learner.save()["optimizer_state_dict"]["state"].values()
        found.append([moments["exp_avg"] for moments in state])
        assert {weight.dtype for weight in learner.actor.parameters()} == {torch.float32}
    for exact, rounded in zip(*found, strict=True):
        assert 0 < (exact - rounded).norm() < 0.05 * exact.norm()


@pytest.mark.parametrize("path", matrix_paths.MATRIX_PATHS)
def test_one_seed_gives_one_result_whoever_updates_the_critic(path, monkeypatch):
    def train(saving):
        settings = {"matrix_path": path, "num_mini_batches": 1, "symmetry": True}
        learner = rollouts.learner("cpu", 130, threads=3, **settings)
        for _ in range(3):
            rollouts.collect(learner)
            learner.update()
            if saving:  # It leaves the spare threads nothing, and goes on in a new learner.
                state, generator = learner.save(), torch.get_rng_state()
                learner = rollouts.learner("cpu", 130, threads=3, **settings)
                learner.load(state, None, strict=True)
                torch.set_rng_state(generator)
        return learner.save()

    def begin_and_wait(backlog, spare, begin=Backlog.begin):
        begin(backlog, one := Threads(1))
        one.pool.shutdown()

    racing = train(saving=False)
    aw.assert_same(racing, train(saving=True))
    monkeypatch.setattr(Backlog, "begin", begin_and_wait)
    aw.assert_same(racing, train(saving=False))


@pytest.mark.slow
def test_bf16_learns_as_well_as_fp32():
    def final_reward(path):
        learner = rollouts.learner("cpu", 64, matrix_path=path, gamma=0.5, init_std=0.5)
        for _ in range(30):
            _, steps = rollouts.collect(learner)
            learner.update()
        return float(torch.cat([reward for _, _, reward, *_ in steps]).mean())

    exact, rounded = final_reward("fp32"), final_reward("bf16")
    assert exact > -0.4 and rounded == pytest.approx(exact, abs=0.05)  # They start at -1.5.


def test_a_backlog_is_finished_without_waiting_for_the_thread_that_began_it():
    spare, own = Threads(1), Threads(1)
    stuck, released = threading.Event(), threading.Event()

    def step(done, threads):
        if threads is spare and len(done) == 2:
            stuck.set()
            released.wait(30)
        assert torch.get_num_threads() == 1
        return (*done, threads)

    backlog = Backlog((), [step] * 4)
    backlog.begin(spare)
    assert stuck.wait(30)
    with torch_threads(2):
        assert backlog.finish(own) == (spare, spare, own, own)
    released.set()


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux has this priority.")
def test_only_spare_threads_have_the_lowest_priority():
    assert spare_threads(1).pool.submit(os.sched_getscheduler, 0).result() == os.SCHED_IDLE
    assert Threads(1).pool.submit(os.sched_getscheduler, 0).result() == os.sched_getscheduler(0)


def test_a_replay_runs_no_python_and_never_changes_its_rounding():
    calls = []

    def function(x):
        calls.append(x)
        return (x * 1.1 + 0.3).exp().tanh() * x / x.size(0)

    replay, x = without_gil(function, torch.ones(2)), torch.linspace(-2, 2, 999)
    found = [replay(x) for _ in range(5)]
    assert len(calls) == 1
    assert all(torch.equal(result, function(x)) for result in found)


def test_threads_work_at_once_and_give_results_in_order():
    together = threading.Barrier(3, timeout=30)
    assert Threads(3).map(lambda x: (together.wait(), x)[1], range(6)) == list(range(6))


def test_an_error_on_another_thread_reaches_the_caller():
    together = threading.Barrier(2, timeout=30)

    def work(part):
        together.wait()
        return 1 / (threading.current_thread() is threading.main_thread())

    with pytest.raises(ZeroDivisionError):
        Threads(2).map(work, range(2))


@pytest.mark.parametrize(
    ("features", "expected"),
    [
        ("AuthenticAMD avx2", "fp32"),
        ("AuthenticAMD avx512f", "fp32_onednn"),
        ("AuthenticAMD avx512f avx512_bf16", "bf16"),
        ("GenuineIntel avx512f", "fp32"),
        ("GenuineIntel avx512f amx_bf16", "bf16"),
        ("", "fp32"),
    ],
)
def test_the_matrix_path_follows_the_cpu(monkeypatch, features, expected):
    monkeypatch.setattr(matrix_paths, "_cpu_features", features.split)
    assert matrix_paths.resolve_matrix_path("auto", CPU) == expected
    assert matrix_paths.resolve_matrix_path("auto", torch.device("cuda")) == "fp32"


def test_a_gpu_refuses_a_matrix_path_of_cpus():
    with pytest.raises(ul.ConfigError, match="algo.matrix_path=bf16 needs a learner on a CPU"):
        matrix_paths.resolve_matrix_path("bf16", torch.device("cuda"))


def test_a_run_keeps_its_matrix_path_on_another_cpu_until_told(tmp_path, monkeypatch, capsys):
    def stored():
        return json.loads((tmp_path / "run_config.json").read_text())["config"]["algo"]

    settings = ["env.scene.num_envs=2", "algo.num_steps_per_env=2", "training.device=cpu"]
    settings += ["training.max_iterations=1", f"training.run_dir={tmp_path}"]
    monkeypatch.setattr(matrix_paths, "_cpu_features", lambda: {"avx512_bf16"})
    ul.train(ul.load_run("cartpole", settings))
    assert "no bf16" not in capsys.readouterr().err
    monkeypatch.setattr(matrix_paths, "_cpu_features", set)
    ul.resume(tmp_path, ["training.max_iterations=2"])
    assert stored()["matrix_path"] == "bf16" and "no bf16" in capsys.readouterr().err
    ul.resume(tmp_path, ["training.max_iterations=3", "algo.matrix_path=auto"])
    assert stored()["matrix_path"] == "fp32"


def test_a_run_from_before_matrix_paths_goes_on_in_fp32(cartpole_run, tmp_path, monkeypatch):
    path = shutil.copytree(cartpole_run, tmp_path / "run") / "run_config.json"
    record = json.loads(path.read_text())
    del record["config"]["algo"]["matrix_path"]
    path.write_text(json.dumps(record))
    monkeypatch.setattr(matrix_paths, "_cpu_features", lambda: {"avx512_bf16"})
    ul.resume(path.parent, ["training.max_iterations=4"])
    assert json.loads(path.read_text())["config"]["algo"]["matrix_path"] == "fp32"
