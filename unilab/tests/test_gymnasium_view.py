import gymnasium
import numpy as np
import pytest
import torch

import unilab as ul


def task(name="cartpole", *overrides):
    return ul.load_task(name, ["env.scene.num_envs=4", "training.device=cpu", *overrides])


@pytest.mark.parametrize("name", ul.list_tasks())
def test_every_task_keeps_to_its_spaces(name):
    envs = ul.GymnasiumVectorEnv(task(name), group=None)
    assert envs.reset(seed=1)[0] in envs.observation_space
    obs, reward, terminated, truncated, _ = envs.step(envs.action_space.sample())
    assert obs in envs.observation_space
    assert [a.shape for a in (reward, terminated, truncated)] == [(4,)] * 3
    envs.close()


def test_a_row_that_falls_shows_its_last_observation_and_its_next_first():
    cfg = task()
    envs, twin = ul.GymnasiumVectorEnv(cfg), ul.make_manager_based_rl_env(cfg)
    envs.reset(seed=2), twin.reset(seed=2)
    action, terminated = np.array([[2.0], [0], [0], [0]]), np.zeros(4, bool)
    while not terminated.any():
        obs, reward, terminated, truncated, info = envs.step(action)
        wanted = twin.step(torch.tensor(action))
        np.testing.assert_array_equal(reward, wanted.reward)
    assert terminated.tolist() == info["_final_obs"].tolist() == [True, False, False, False]
    assert not truncated.any() and info["final_obs"][1] is None
    assert abs(info["final_obs"][0][1]) > 0.8 and abs(obs[0, 1]) <= 0.2
    np.testing.assert_array_equal(obs[1:], wanted.obs["actor"][1:])


@pytest.mark.parametrize("finite", [False, True])
def test_a_time_limit_truncates_unless_it_is_part_of_the_task(finite):
    cfg = task("cartpole", "env.episode_length_s=0.06", f"env.is_finite_horizon={finite}")
    envs = gymnasium.wrappers.vector.RecordEpisodeStatistics(ul.GymnasiumVectorEnv(cfg))
    envs.reset()
    for _ in range(6):
        _, _, terminated, truncated, info = envs.step(np.zeros((4, 1)))
    assert (terminated == finite).all() and (truncated != finite).all()
    assert info["episode"]["l"].tolist() == [3] * 4


def test_a_seed_repeats_and_a_mask_spares_other_rows():
    envs = ul.GymnasiumVectorEnv(task("cartpole", "env.observations.actor.concatenate_terms=false"))
    first, other, again = (envs.reset(seed=seed)[0]["joint_pos"] for seed in (5, 6, 5))
    assert (first == again).all() and (first != other).all()
    some, _ = envs.reset(options={"reset_mask": np.array([False, True, False, False])})
    assert (some["joint_pos"] != first).all(1).tolist() == [False, True, False, False]
    assert some in envs.observation_space


def test_what_it_cannot_do_is_named():
    with pytest.raises(ul.ConfigError, match="Did you mean 'actor'"):
        ul.GymnasiumVectorEnv(task(), group="actr")
    with pytest.raises(ul.ConfigError, match="call unilab.load_task"):
        ul.GymnasiumVectorEnv("cartpole")
    with pytest.raises(ul.ConfigError, match="no option 'low'"):
        ul.GymnasiumVectorEnv(task()).reset(options={"low": 0})
