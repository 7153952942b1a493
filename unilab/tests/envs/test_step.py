"""The order of a step, and the promises about what it returns."""

from dataclasses import dataclass

import awkward as aw
import pytest
import torch

import unilab as ul
import unisim
from unilab import managers, mdp


def test_managers_run_in_the_documented_order(monkeypatch):
    calls = []

    def note(name, value=None):
        def term(env, *env_ids):
            calls.append(name)
            return value

        return term

    class Recorder(ul.RecorderTerm):
        def record_pre_reset(self, env_ids):
            calls.append(f"pre_reset {env_ids.tolist()}")

        def record_post_reset(self, env_ids):
            calls.append("post_reset")

        def record_post_step(self):
            calls.append("post_step")

    class Command(ul.CommandTerm):
        command = torch.zeros(2, 1)

        def _update_metrics(self):
            calls.append("command metrics")

        def _resample_command(self, env_ids):
            calls.append(f"resample {env_ids.tolist()}")

        def _update_command(self, env_ids):
            calls.append("command update")

    @dataclass(kw_only=True)
    class CommandCfg(ul.CommandTermCfg):
        def build(self, env):
            return Command(self, env)

    materialize = unisim.SimBackend.materialize
    monkeypatch.setattr(
        unisim.SimBackend,
        "materialize",
        lambda self: (calls.append("materialize"), materialize(self)),
    )
    zeros = torch.zeros(2)
    cfg = aw.plain_cfg(
        2,
        observations={"actor": aw.group(x=aw.obs(note("observation", zeros[:, None])))},
        rewards={
            "r": ul.RewardTermCfg(func=note("reward", zeros), weight=1),
            "off": ul.RewardTermCfg(func=note("weightless", zeros), weight=0),
            "absent": None,
        },
        terminations={
            "t": ul.TerminationTermCfg(func=note("termination", torch.tensor([False, True])))
        },
        metrics={"m": ul.MetricsTermCfg(func=note("metric", zeros))},
        curriculum={"c": ul.CurriculumTermCfg(func=note("curriculum"))},
        commands={"c": CommandCfg(resampling_time_range=(9, 9))},
        recorders={"r": ul.RecorderTermCfg(func=Recorder)},
        events={
            mode: ul.EventTermCfg(func=note(mode), mode=mode, interval_range_s=(0, 0))
            for mode in ("reset", "interval", "step", "startup")
        },
    )
    env = ul.make_manager_based_rl_env(cfg)
    assert calls == ["observation", "materialize", "startup"]
    env.reset()
    calls.clear()
    env.step(torch.zeros(2, 3))
    assert calls == [
        *("termination", "reward", "metric", "step", "interval", "pre_reset [1]"),
        *("curriculum", "reset", "resample [1]", "command metrics", "command update"),
        *("observation", "post_reset", "post_step"),
    ]


def test_a_step_is_one_call_to_the_engine_and_one_commit(monkeypatch):
    env, calls = aw.start(aw.busy_cfg()), []
    for owner, name in ((unisim.SimBackend, "step"), (unisim.PackedReset, "commit")):
        real = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *a, f=real, n=name: (calls.append(n), f(*a)))
    env.episode_length_buf[0] = 99
    aw.rollout(env, 1)
    assert calls == ["step", "commit"]


def test_an_empty_config_gets_null_managers():
    env = aw.start(aw.plain_cfg(actions={}, observations={}, rewards={}, events={}))
    for (
        kind
    ) in "Action Observation Reward Termination Event Command Curriculum Metrics Recorder".split():  # noqa: SIM905
        assert type(getattr(env, f"{kind.lower()}_manager")) is getattr(
            managers, f"Null{kind}Manager"
        )
    obs, reward, terminated, _, _ = env.step(torch.zeros(4, 0))
    assert obs == {} and not reward.any() and not terminated.any()
    assert env.command_manager.get_command("twist") is None
    with pytest.raises(ul.ConfigError, match="no commands"):
        mdp.generated_commands(env, "twist")


@pytest.mark.parametrize("action", [torch.zeros(4, 2), torch.zeros(3), [[0, 0, 0]] * 4])
def test_an_action_of_the_wrong_shape_is_refused_and_changes_nothing(action):
    env = aw.start(aw.busy_cfg())
    before = env.state_dict()
    with pytest.raises(ul.ConfigError, match=r"shape \(4, 3\)"):
        env.step(action)
    aw.assert_same(before, env.state_dict())


def test_results_outlive_later_steps_and_inference_mode():
    env = aw.start(aw.busy_cfg())
    with torch.inference_mode():
        state = env.step(aw.actions(env, 1)[0])
        kept = [state.obs["actor"].clone(), *(x.clone() for x in state[1:4])]
        aw.rollout(env, 30)
    env.reset(env_ids=[0])
    aw.assert_same(kept, [state.obs["actor"], *state[1:4]])
    torch.nn.Linear(kept[0].shape[1], 1)(state.obs["actor"]).sum().backward()


def test_the_callers_config_is_never_changed():
    cfg = aw.busy_cfg()
    env = aw.start(cfg)
    aw.rollout(env, 55)
    assert env.cfg.rewards["track"].weight == 3
    assert cfg == aw.busy_cfg()


def test_final_observations_precede_the_reset_and_leave_history_alone():
    cfg = aw.plain_cfg(episode_length_s=0.1, final_observation_groups=("actor",))
    cfg.observations = {"actor": aw.group(age=aw.obs(aw.age, history_length=2))}
    cfg.terminations["time_out"] = ul.TerminationTermCfg(func=mdp.time_out, time_out=True)
    env = aw.start(cfg)
    aw.rollout(env, 2)
    env.reset(env_ids=[1])
    *_, state = (env.step(action) for action in aw.actions(env, 3))
    assert state.time_outs.tolist() == [True, False, True, True]
    assert state.extras["final_obs"]["actor"][0].tolist() == [4, 5]
    assert state.obs["actor"][:2].tolist() == [[0, 0], [2, 3]]


def test_a_backend_without_a_packed_reset_is_refused_at_the_start(monkeypatch):
    def refuse(self):
        raise self.unsupported("packed_reset")

    monkeypatch.setattr(unisim.SimBackend, "bind_packed_reset", refuse)
    with pytest.raises(NotImplementedError, match=r"mujoco.*packed_reset"):
        ul.make_manager_based_rl_env(aw.plain_cfg())


def test_the_registry_takes_configs_and_never_classes(monkeypatch):
    monkeypatch.setattr("unilab.envs.registry._registered", {})
    with pytest.raises(ul.ConfigError, match="never environment classes"):
        ul.register_task("mine", ul.ManagerBasedRlEnv)
    with pytest.raises(ul.ConfigError, match="exists already"):
        ul.register_task("cartpole", aw.busy_cfg())
    ul.register_task("mine", aw.plain_cfg())
    ul.register_task("mine", aw.busy_cfg())  # As when a notebook's cell is edited and run again.
    loaded = aw.start(ul.load_task("mine", ["training.device=cpu"]))
    assert torch.equal(aw.rollout(loaded, 60), aw.rollout(aw.start(aw.busy_cfg()), 60))
