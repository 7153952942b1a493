import math

import awkward as aw
import pytest
import torch

import unilab as ul
from unilab import mdp
from unilab.runs.checkpoint import load_checkpoint
from unilab.runs.devices import resolve_placement
from unilab.training.algorithms.ppo import PpoTrainer


def run_cfg(env, **training):
    return ul.RunCfg(task="test", env=env, training=ul.TrainingCfg(device="cpu", **training))


def trainer_of(env, **algo):
    cfg = run_cfg(env)
    cfg.algo = ul.PpoCfg(**algo)
    return PpoTrainer(cfg, resolve_placement(cfg.training, env.sim))


@pytest.mark.parametrize("finite_horizon", [False, True])
def test_only_a_pure_time_out_bootstraps_and_from_the_final_state(finite_horizon):
    cfg = aw.plain_cfg(
        episode_length_s=0.1, scale_rewards_by_dt=False, is_finite_horizon=finite_horizon
    )
    cfg.observations = {"actor": aw.group(age=aw.obs(aw.age))}
    cfg.rewards = {"one": ul.RewardTermCfg(func=lambda env: torch.ones(4), weight=1)}
    cfg.terminations = {
        "time_out": ul.TerminationTermCfg(func=mdp.time_out, time_out=True),
        "fail": ul.TerminationTermCfg(func=lambda env: torch.tensor([False, True, True, False])),
    }
    linear = {"critic_hidden_dims": (1,), "obs_normalization": False, "matrix_path": "fp32"}
    trainer = trainer_of(cfg, num_steps_per_env=1, **linear)
    env, learner = trainer.collector.env, trainer.learner
    for layer in (learner.critic.mlp[0], learner.critic.mlp[2]):
        torch.nn.init.ones_(layer.weight)  # V(s) = s
    env.episode_length_buf = torch.tensor([4, 2, 4, 2])  # Times out, fails, both, neither.
    trainer.iterate()
    bootstrapped = 1 if finite_horizon else 1 + trainer.cfg.algo.gamma * 5
    assert learner.storage.rewards[0, :, 0].tolist() == pytest.approx([bootstrapped, 1, 1, 1])
    assert learner.storage.dones[0, :, 0].tolist() == [1, 1, 1, 0]


def test_first_time_outs_spread_over_an_episode():
    cfg = aw.plain_cfg(128, episode_length_s=0.48)
    cfg.terminations["time_out"] = ul.TerminationTermCfg(func=mdp.time_out, time_out=True)
    trainer = trainer_of(cfg)
    trainer.iterate()
    ended = trainer.learner.storage.dones[..., 0].long()
    assert (ended.sum(0) == 1).all()
    assert ended.sum(1).max() < 16 and (ended.sum(1) > 0).sum() > 20


def bad_once(env, value: float = 0.0, observation: bool = False):
    out = torch.zeros(env.num_envs)
    if env.common_step_counter == 5:
        out[2] = value
    return out.unsqueeze(1) if observation else out


@pytest.mark.parametrize("value", [math.nan, math.inf, 1e30])
@pytest.mark.parametrize("through", ["observation", "reward"])
@pytest.mark.slow
def test_a_bad_value_never_reaches_the_learner(through, value):
    cfg = aw.plain_cfg()
    if through == "reward":
        cfg.rewards["bad"] = ul.RewardTermCfg(func=lambda env: bad_once(env, value), weight=1)
    else:
        cfg.observations["actor"].terms["bad"] = aw.obs(lambda env: bad_once(env, value, True))
    trainer = trainer_of(cfg)
    assert [trainer.iterate()["Train/diverged_rows"] for _ in range(2)] == [1, 0]
    for network in (trainer.learner.actor, trainer.learner.critic):
        assert all(x.abs().max() < 1e3 for x in network.state_dict().values())


def test_a_run_in_which_many_rows_diverge_stops_with_the_cause(tmp_path):
    settings = ["env.rewards.alive.weight=1e30", f"training.run_dir={tmp_path}"]
    with pytest.raises(ul.RunError, match=r"in environments such as \[0, 1.*Reward 'alive'"):
        ul.train(ul.load_run("cartpole", settings))
    assert load_checkpoint(tmp_path / "diverged.safetensors")["qpos"].shape[1] == 2


@pytest.mark.slow
def test_a_task_written_in_python_resumes_bit_for_bit(tmp_path):
    def train(name, iterations):
        return ul.train(
            run_cfg(aw.busy_cfg(), run_dir=str(tmp_path / name), max_iterations=iterations)
        )

    train("whole", 4)
    train("halves", 2)
    torch.rand(3)
    assert ul.resume(tmp_path / "halves", ["training.max_iterations=4"]).iteration == 4
    last = "checkpoints/iteration_000004.safetensors"
    aw.assert_same(*(load_checkpoint(tmp_path / name / last) for name in ("whole", "halves")))
    with ul.TrainedRun(tmp_path / "whole").make_env(2) as env:
        assert env.reward_manager.get_term_cfg("track").weight == 3


def test_a_run_that_fails_at_its_first_step_leaves_its_folder_free(tmp_path):
    folder = tmp_path / "run"
    settings = ["env.rewards.gait.params.command_name=twst", f"training.run_dir={folder}"]
    with pytest.raises(ul.ConfigError, match="Reward 'gait'.*Did you mean 'twist'"):
        ul.train(ul.load_run("go1_walk_flat", [*settings, "env.scene.num_envs=2"]))
    assert not folder.exists()


def test_a_rollout_that_cannot_fit_is_refused_before_its_rows_are_built(tmp_path, monkeypatch):
    monkeypatch.setattr("unisim.create_backend", None)
    settings = ["env.scene.num_envs=1000000", "algo.num_steps_per_env=16000"]
    with pytest.raises(ul.ConfigError, match="takes at least .* GB.*Lower env.scene.num_envs"):
        ul.train(ul.load_run("cartpole", [*settings, f"training.run_dir={tmp_path}"]))


@pytest.mark.slow
def test_cartpole_learns_to_balance(tmp_path):
    ul.train(
        ul.load_run("cartpole", [f"training.run_dir={tmp_path}", "training.max_iterations=60"])
    )
    score = ul.evaluate(ul.TrainedRun(tmp_path), episodes=16)
    assert score["falls"] == 0 and score["return"] > 9.5


def test_clipped_advantages_are_the_plain_ones_cut_off_and_normalized_again():
    def advantages(*overrides):
        cfg = ul.load_run("cartpole", ["training.device=cpu", *overrides])
        trainer = PpoTrainer(cfg, resolve_placement(cfg.training, cfg.env.sim))
        trainer.iterate()
        return trainer.learner.storage.advantages

    plain = advantages()
    cut = plain.clamp(-0.5, 0.5)
    assert plain.abs().max() > 1
    expected = (cut - cut.mean()) / cut.std()
    torch.testing.assert_close(advantages("algo.advantage_clip=0.5"), expected)


@pytest.mark.slow
def test_updates_shrink_once_a_run_settles():
    def rates(*overrides):
        cfg = ul.load_run("cartpole", ["training.device=cpu", "algo.desired_kl=0.1", *overrides])
        trainer = PpoTrainer(cfg, resolve_placement(cfg.training, cfg.env.sim))
        return [(trainer.iterate(), trainer.learner.learning_rate)[1] for _ in range(5)]

    bold, settled = rates(), rates("algo.settle_iteration=2")
    assert settled[:2] == bold[:2] and sum(settled[2:]) < sum(bold[2:]) / 1.5
    with pytest.raises(ul.ConfigError, match="needs schedule=adaptive"):
        rates("algo.settle_iteration=2", "algo.schedule=fixed")
