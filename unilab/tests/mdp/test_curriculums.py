import awkward as aw
import numpy as np
import pytest
import torch
import tumbling as tb

import unilab as ul
from unilab import mdp


def test_a_reward_takes_the_weight_and_parameters_of_each_stage_that_has_begun():
    cfg = tb.cfg(2, scale_rewards_by_dt=False)
    params = {"std": {".*": 0.5}}
    cfg.rewards = {"pose": ul.RewardTermCfg(func=mdp.posture, weight=1, params=params)}
    stages = [
        mdp.RewardStage(step=2, params={"std": {"left.*": 0.1, "tail|right.*": 0.2}}),
        mdp.RewardStage(step=1, weight=3),
        mdp.RewardStage(step=3, weight=0.5),
    ]
    cfg.curriculum["pose"] = ul.CurriculumTermCfg(
        func=mdp.reward_curriculum, params={"reward_name": "pose", "stages": stages}
    )
    env, narrow = aw.start(cfg), [0.1, 0.1, 0.2, 0.2]
    for weight, std in ((1, 0.5), (3, 0.5), (3, narrow), (0.5, narrow)):
        reward = env.step(torch.ones(2, 3)).reward
        errors = [(truth.joint_pos - tb.DEFAULT_POS) / std for truth in tb.truths(env)]
        tb.assert_close(reward, weight * np.exp(-np.square(errors).mean(1)))
        env.reset()


def test_a_stage_with_a_parameter_that_the_term_does_not_set_is_refused_before_it_begins():
    cfg = aw.plain_cfg()
    cfg.terminations["tilt"] = ul.TerminationTermCfg(
        func=mdp.bad_orientation, params={"limit_angle": 1}
    )
    stages = [mdp.TerminationStage(step=1000, params={"limit_angel": 0.5})]
    cfg.curriculum["tilt"] = ul.CurriculumTermCfg(
        func=mdp.termination_curriculum, params={"termination_name": "tilt", "stages": stages}
    )
    with pytest.raises(ul.ConfigError, match="no parameter 'limit_angel'.*limit_angle"):
        aw.start(cfg)


def test_a_stage_tightens_a_termination():
    cfg = aw.plain_cfg()
    cfg.terminations["low"] = ul.TerminationTermCfg(
        func=mdp.root_height_below_minimum, params={"minimum_height": 0}
    )
    stages = [{"step": 2, "params": {"minimum_height": 1}}]
    cfg.curriculum["low"] = ul.CurriculumTermCfg(
        func=mdp.termination_curriculum, params={"termination_name": "low", "stages": stages}
    )
    env, ended = aw.start(cfg), []
    for action in aw.actions(env, 3):
        ended.append(bool(env.step(action).terminated.all()))
        env.reset()
    assert ended == [False, False, True]
