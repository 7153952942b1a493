import awkward as aw
import pytest
import torch

import unilab as ul


def watching(rows=4, **fields):
    cfg = aw.plain_cfg(rows)
    cfg.observations = {"actor": aw.group(age=aw.obs(aw.age, **fields))}
    return cfg


class Nosy(ul.RecorderTerm):
    def record_post_step(self):
        self._env.observation_manager.compute()


def test_lag_and_history_keep_time_however_often_they_are_read():
    cfg = watching(delay_min_lag=2, delay_max_lag=2, history_length=3)
    cfg.recorders["nosy"] = ul.RecorderTermCfg(func=Nosy)
    env = aw.start(cfg)
    for t, action in enumerate(aw.actions(env, 8), start=1):
        seen = env.step(action).obs["actor"]
        env.observation_manager.peek(["actor"], env.mask(None))
        assert seen[1].tolist() == [max(0, t - lag) for lag in (4, 3, 2)]
        assert torch.equal(env.observation_manager.compute()["actor"], seen)
        env.reset(env_ids=[0])


def lags(env, steps=30):
    ages = torch.arange(1, steps + 1).unsqueeze(1)
    return (ages - aw.rollout(env, steps)[..., 0])[5:]


def test_lags_cover_both_bounds_and_differ_between_rows():
    seen = lags(aw.start(watching(delay_min_lag=1, delay_max_lag=3)))
    assert seen.unique().tolist() == [1, 2, 3] and (seen != seen[:, :1]).any()


def test_lags_can_be_shared_held_or_periodic():
    shared = lags(aw.start(watching(delay_max_lag=3, delay_per_env=False)))
    assert (shared == shared[:, :1]).all() and len(shared.unique()) > 1
    held = lags(aw.start(watching(delay_max_lag=3, delay_hold_prob=1)))
    assert (held == held[0]).all()
    cfg = watching(delay_max_lag=3, delay_update_period=5, delay_per_env_phase=False)
    changed_at = lags(aw.start(cfg)).diff(dim=0).any(1).nonzero().flatten() + 7
    assert len(changed_at) and (changed_at % 5 == 0).all()


def test_noise_comes_before_clip_and_clip_before_scale():
    cfg = watching(noise=ul.ConstantNoiseCfg(bias=5), clip=(0, 7), scale=10)
    assert aw.rollout(aw.start(cfg), 3)[:, 0, 0].tolist() == [10, 20, 30]
    cfg.observations["actor"].enable_corruption = True
    assert aw.rollout(aw.start(cfg), 3)[:, 0, 0].tolist() == [60, 70, 70]


def test_a_change_to_a_live_config_takes_effect_in_the_next_step():
    cfg = watching(noise=ul.UniformNoiseCfg(n_min=5, n_max=5))
    env = aw.start(cfg)
    term, seen = env.observation_manager.get_term_cfg("actor", "age"), []
    for owner, key, value in (
        (term, "scale", 10),
        (env.cfg.observations["actor"], "enable_corruption", True),
        (term.noise, "operation", "scale"),
        (term, "clip", (0, 2)),
    ):
        setattr(owner, key, value)
        seen.append(aw.rollout(env, 1)[0, 0, 0].item())
    assert seen == [10, 70, 150, 20]


def test_a_bias_holds_for_an_episode():
    noise = ul.NoiseModelWithAdditiveBiasCfg(
        noise_cfg=ul.ConstantNoiseCfg(operation="abs"), bias_noise_cfg=ul.GaussianNoiseCfg()
    )
    cfg = watching(noise=noise)
    cfg.observations["actor"].enable_corruption = True
    env = aw.start(cfg)
    first, second = aw.rollout(env, 2)
    assert torch.equal(first, second)
    assert (env.reset(env_ids=[1])[0]["actor"] != first).flatten().tolist() == [0, 1, 0, 0]


def test_a_group_can_override_history_and_stay_a_dict():
    cfg = watching(history_length=5)
    actor = cfg.observations["actor"]
    actor.history_length, actor.flatten_history_dim, actor.concatenate_terms = 2, False, False
    env = aw.start(cfg)
    assert env.step(torch.zeros(4, 3)).obs["actor"]["age"].tolist() == [[[0], [1]]] * 4
    assert env.observation_manager.group_obs_dim == {"actor": [(2, 1)]}


def test_a_term_of_the_wrong_shape_is_named():
    cfg = aw.plain_cfg(observations={"actor": aw.group(flat=aw.obs(lambda env: torch.zeros(4)))})
    with pytest.raises(ul.ConfigError, match=r"Observation 'actor/flat'.*\(4, \.\.\.\)"):
        ul.make_manager_based_rl_env(cfg)
