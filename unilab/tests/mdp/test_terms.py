import math

import awkward as aw
import pytest
import torch

import unilab as ul
from unilab import compat, mdp


def test_posture_weighs_each_chosen_joint_by_its_own_pattern():
    cfg = aw.plain_cfg(scale_rewards_by_dt=False)
    hips = ul.SceneEntityCfg("robot", joint_names=(".*_hip",))
    params = {"std": {"left.*": 0.1, "right.*": 0.4}, "asset_cfg": hips}
    cfg.rewards = {"pose": ul.RewardTermCfg(func=mdp.posture, weight=1, params=params)}
    env = aw.start(cfg)
    reward = env.step(torch.ones(4, 3)).reward[0]
    left, _, _, right = mdp.joint_pos_rel(env)[0].tolist()
    assert reward == pytest.approx(math.exp(-((left / 0.1) ** 2 + (right / 0.4) ** 2) / 2), 1e-4)
    del params["std"]["right.*"]
    with pytest.raises(ul.ConfigError, match="right_hip"):
        aw.start(cfg)


def test_power_counts_only_joints_that_are_driven_the_way_that_they_move():
    env = aw.start(aw.plain_cfg())
    aw.rollout(env, 3)
    data = env.scene["robot"].data
    watts = data.qfrc_actuator * data.joint_vel
    assert watts.min() < 0 < watts.max()
    torch.testing.assert_close(mdp.electrical_power_cost(env), (watts.abs() + watts).sum(1) / 2)


def test_an_up_sensor_gives_the_gravity_that_the_root_does():
    env = aw.start(ul.load_task("g1_walk_flat", ["env.scene.num_envs=2", "training.device=cpu"]))
    aw.rollout(env, 5)
    sensed = mdp.projected_gravity_from_sensor(env, "robot/imu_upvector")
    torch.testing.assert_close(sensed, mdp.projected_gravity(env))


def test_impulses_and_rests_take_turns_and_a_reset_starts_with_a_rest():
    cfg = aw.plain_cfg()
    params = {"force_range": (2, 2), "torque_range": (0, 0), "duration_s": (0.04, 0.04)}
    params |= {
        "cooldown_s": (0.06, 0.06),
        "asset_cfg": ul.SceneEntityCfg("robot", body_names=("base",)),
    }
    cfg.events["gust"] = ul.EventTermCfg(func=mdp.apply_body_impulse, mode="step", params=params)
    env, forces = aw.start(cfg), []
    for step in range(9):
        aw.rollout(env, 1)
        if step == 2:
            env.reset(env_ids=[1])
        forces.append(env.scene["robot"].data.body_external_force[:2, :, 0].sum(1))
    assert torch.stack(forces).T.tolist() == [
        [0, 0, 2, 2, 0, 0, 0, 2, 2],
        [0, 0, 0, 0, 0, 2, 2, 0, 0],
    ]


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


class Heading(ul.CommandTerm):
    """In the manner of mjlab: rows come as ids, draws are global, and `compute` is extended."""

    def __init__(self, cfg, env):
        super().__init__(cfg, env)
        self.goal, self.calls = torch.zeros(env.num_envs, 1), 0

    command = property(lambda self: self.goal)

    def compute(self, dt, env_ids=None):
        super().compute(dt, env_ids)
        self.calls += 1

    def _resample_command(self, env_ids):
        self.goal[env_ids] = compat.wrap_to_pi(
            compat.sample_uniform(4, 5, (len(env_ids), 1), "cpu")
        )

    def _update_metrics(self):
        pass

    def _update_command(self, env_ids):
        pass


class HeadingCfg(ul.CommandTermCfg):
    def build(self, env):
        return Heading(self, env)


def test_a_command_in_the_manner_of_mjlab_is_drawn_when_its_time_is_up():
    cfg = aw.plain_cfg()
    cfg.commands["heading"] = HeadingCfg(resampling_time_range=(0.05, 0.05))
    env = aw.start(cfg)
    term, goals = env.command_manager.get_term("heading"), []
    for action in aw.actions(env, 3):
        env.step(action)
        goals.append(term.command.clone())
    assert torch.equal(goals[0], goals[1]) and (goals[1] != goals[2]).all()
    assert term.calls == 3 and (goals[2] < -1).all()
