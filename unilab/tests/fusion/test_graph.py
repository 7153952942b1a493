"""The mode `graph`. With no GPU, a replay goes through the record that a GPU would capture."""

import random

import awkward as aw
import gadget
import pretend_gpu
import pytest
import torch

import unilab as ul
from unilab import mdp
from unilab.fusion import graph
from unisim import InvalidRequestError, UnisimError

on_mjwarp = pytest.mark.engine(name="mjwarp")
STEPS_TO_CAPTURE = graph.WARM_UP_STEPS + 2


def task(choice, *overrides):
    name, *settings = choice.split()
    settings += ["backend=mjwarp", "sim.device=cpu", "env.scene.num_envs=4"]
    cfg = ul.load_task(name, [*settings, "env.episode_length_s=0.4", *overrides])
    cfg.final_observation_groups = tuple(cfg.observations)
    return cfg


def twins(cfg):
    """A plain environment on the path that a GPU takes, and one that has captured its graph."""
    plain = ul.make_manager_based_rl_env(cfg)
    plain.sim.may_wait = False
    plain.reset()
    cfg.fusion.mode = "graph"
    replayed = aw.start(cfg)
    for env in (plain, replayed):
        env.episode_length_buf = torch.arange(4, device=env.device) * 5
    assert_agree(plain, replayed, STEPS_TO_CAPTURE)
    return plain, replayed


def assert_agree(plain, replayed, steps):
    """Each runs on by itself, so any difference would grow. Returns the number of resets."""
    resets, results = 0, []
    for action in aw.actions(plain, steps, seed=plain.common_step_counter):
        results.append([env.step(action.to(env.device)) for env in (replayed, plain)])
        resets += int(plain.reset_buf.sum())
    for pair in results:  # Afterwards, since the caller may keep them.
        torch.testing.assert_close(*pair, atol=1e-5, rtol=0, equal_nan=True)
    return resets


def forbid_python(env, monkeypatch):
    for part in (env.sim, env.action_manager, env.observation_manager, env.command_manager):
        for name in ("step", "process_action", "compute"):
            monkeypatch.setattr(part, name, None, raising=False)
    monkeypatch.setattr(env.reward_manager, "compute", None)
    monkeypatch.setattr(env.event_manager, "apply", None)


@on_mjwarp
def test_one_record_replays_200_steps_with_resets_and_curricula(monkeypatch):
    cfg = task("go1_walk_flat", "env.events.push.interval_range_s=[0.1,0.3]")
    cfg.curriculum["speed"].params["velocity_stages"] = [{"step": 60, "lin_vel_x": (2.0, 3.0)}]
    stages = {"reward_name": "action_rate", "stages": [{"step": 120, "weight": -3.0}]}
    cfg.curriculum["calm"] = ul.CurriculumTermCfg(func=mdp.reward_curriculum, params=stages)
    plain, replayed = twins(cfg)
    forbid_python(replayed, monkeypatch)
    assert assert_agree(plain, replayed, 200) >= 40
    assert replayed.fusion.graph.replays == 200
    assert replayed.command_manager.get_command("twist")[:, 0].max() >= 2
    assert replayed.extras["log"]["Curriculum/calm/weight"] == -3
    aw.assert_same(replayed.state_dict(), plain.state_dict())


@on_mjwarp
def test_a_graph_follows_what_happens_between_steps(monkeypatch):
    monkeypatch.setattr(graph, "SETTLING_STEPS", 3)
    monkeypatch.setattr(graph, "FIRST_AUDIT", 6)
    cfg = aw.busy_cfg()  # It has terms of a user's, and changes a reward's parameter at step 30.
    cfg.sim.backend, cfg.sim.device = "mjwarp", "cpu"
    envs = plain, replayed = twins(cfg)
    assert_agree(plain, replayed, 2)  # Its rewards bind views in the first step.
    saved = plain.state_dict()
    for meddle in (
        lambda env: env.reset(env_ids=[1]),
        lambda env: env.sim.transaction.write("qvel", [2], 1e30),
        lambda env: env.sim.backend.get_view("site_pos"),
        lambda env: env.cfg.events["wind"].params.update(force_range=(5, 9)),
        lambda env: setattr(env.cfg.rewards["rate"], "weight", 0),
        lambda env: env.load_state_dict(saved),
    ):
        before = replayed.fusion.graph.replays
        for env in envs:
            meddle(env)
        assert_agree(plain, replayed, 12)
        assert replayed.fusion.graph.replays > before
        aw.assert_same(*(env.sim.backend.state_dict()["fields"] for env in envs))
        aw.assert_same(*(env.divergence.state_dict() for env in envs))


@on_mjwarp
def test_a_graph_replays_tendons_inverse_kinematics_and_a_structure_that_resets_change():
    def on_reset(event, ranges, **part):
        params = {"ranges": ranges, "operation": "add", "asset_cfg": gadget.parts(**part)}
        return ul.EventTermCfg(func=event, mode="reset", params=params)

    grip = ul.XmlActuatorCfg(target_names_expr=("grip",), transmission_type="tendon")
    hand = {"frame_type": "site", "frame_name": "tip", "actuator_names": gadget.ARM}
    cfg = gadget.task(
        [grip],
        episode_length_s=0.4,
        actions={
            "hand": mdp.DifferentialIKActionCfg(entity_name="robot", **hand),
            "grip": mdp.TendonLengthActionCfg(
                entity_name="robot", actuator_names=("grip",), scale=0.01
            ),
        },
        observations={"actor": aw.group(joints=aw.obs(mdp.joint_pos_rel))},
        terminations={"time_out": ul.TerminationTermCfg(func=mdp.time_out, time_out=True)},
        events={
            "link": on_reset(mdp.dr.body_pos, (-0.02, 0.02), body="lower"),
            "size": on_reset(mdp.dr.geom_size, (0, 0.01), geom="lower"),
            "limits": on_reset(mdp.dr.joint_limits, (-0.1, 0.1), joint="elbow"),
        },
        seed=0,
    )
    cfg.scene.num_envs, cfg.sim = 4, ul.SimulationCfg(backend="mjwarp", device="cpu")
    plain, replayed = twins(cfg)
    assert assert_agree(plain, replayed, 40) >= 8
    assert replayed.fusion.graph.replays == 40
    aw.assert_same(replayed.state_dict(), plain.state_dict())


def rises_with_the_step_count(env):
    return torch.ones(env.num_envs) * (env.common_step_counter > 1000)


def samples_in_python(env):
    return torch.full((env.num_envs,), random.random())


def samples_in_torch(env):
    return torch.rand(env.num_envs)


def branches_on_a_value(env):
    return env.reward_buf * 0 if env.reset_terminated.any() else torch.ones(env.num_envs)


def goes_through_numpy(env):
    return torch.from_numpy(env.episode_length_buf.numpy() * 1.0)


def logs_a_python_number(env):
    env.extras["log"]["chance"] = random.random()
    return torch.ones(env.num_envs)


class counts_its_calls:
    def __init__(self, cfg, env):
        self.calls = 0

    def __call__(self, env):
        self.calls += 1
        return torch.ones(env.num_envs) * (self.calls > 1000)


class replaces_its_state:
    def __init__(self, cfg, env):
        self.total = torch.zeros(env.num_envs)

    def __call__(self, env):
        self.total = self.total + (env.episode_length_buf > 1000)
        return self.total


class writes_behind_torchs_back:
    def __init__(self, cfg, env):
        self.value = torch.zeros(env.num_envs)
        self._arrays = self.value.numpy(), env.episode_length_buf.numpy()

    def __call__(self, env):
        self._arrays[0][:] = self._arrays[1]
        return self.value


def with_reward(func):
    cfg = task("cartpole", "env.fusion.mode=graph")
    cfg.rewards = {"mine": ul.RewardTermCfg(func=func, weight=1), **cfg.rewards}
    return aw.start(cfg)


@on_mjwarp
@pytest.mark.parametrize(
    ("planted", "message"),
    [
        (rises_with_the_step_count, r"Reward 'mine' \(.*test_graph.py:\d+\).*common_step_counter"),
        (samples_in_python, "Reward 'mine'.*depends on a value on the host"),
        (samples_in_torch, "Reward 'mine'.*Sample from env.rng"),
        (branches_on_a_value, "Reward 'mine'.*reads a tensor's values"),
        (goes_through_numpy, "Reward 'mine'.*reads a tensor's values"),
        (logs_a_python_number, "logs a Python number"),
        (counts_its_calls, "Reward 'mine'.*attribute 'calls'"),
        (replaces_its_state, "Reward 'mine'.*replaces a tensor"),
        (writes_behind_torchs_back, "rewards/.*/mine.*outside Torch"),
    ],
)
def test_a_term_that_depends_on_the_host_is_named_at_the_start(planted, message):
    env = with_reward(planted)
    with pytest.raises(UnisimError, match=f"{message}.*fusion.mode=plain"):
        aw.rollout(env, STEPS_TO_CAPTURE)


@on_mjwarp
def test_a_value_on_the_host_that_changes_later_is_caught_by_an_audit(monkeypatch):
    monkeypatch.setattr(graph, "FIRST_AUDIT", 3)
    hidden = [1.0]
    env = with_reward(lambda env: torch.full((4,), hidden[0]))
    aw.rollout(env, STEPS_TO_CAPTURE + 4)
    hidden[0] = 2.0
    with pytest.raises(ul.ConfigError, match="Reward 'mine'.*value on the host"):
        aw.rollout(env, 4)


@on_mjwarp
def test_errors_that_a_replay_puts_off_are_raised_by_check_health():
    height = torch.ones(4, 1)

    @ul.accepts_mask
    def move(env, env_ids):
        env.sim.transaction.write("qpos", env_ids, height, [2])

    cfg = task("go1_walk_flat", "env.fusion.mode=graph")
    cfg.events["move"] = aw.event(move)
    env = aw.start(cfg)
    aw.rollout(env, STEPS_TO_CAPTURE)
    env.sim.backend.check_health()
    height.fill_(torch.nan)
    env.episode_length_buf[0] = 99
    aw.rollout(env, 1)
    with pytest.raises(InvalidRequestError, match="'qpos' is not finite"):
        env.sim.backend.check_health()
    env.sim.backend.check_health()


def by_indices(env, env_ids):
    pass


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        pytest.param(edit, message, marks=[on_mjwarp] * ("engine" not in message))
        for edit, message in [
            (lambda cfg: setattr(cfg.sim, "backend", "mujoco"), "needs an engine whose step"),
            (lambda cfg: setattr(cfg, "auto_reset", False), "auto_reset=false"),
            (lambda cfg: cfg.events.update(mine=aw.event(by_indices)), "Event 'mine'.*as indices"),
            (
                lambda cfg: cfg.recorders.update(mine=ul.RecorderTermCfg(func=ul.RecorderTerm)),
                "Recorder 'mine'",
            ),
        ]
    ],
)
def test_what_the_config_shows_is_refused_before_any_step(edit, message):
    cfg = task("cartpole", "env.fusion.mode=graph")
    edit(cfg)
    with pytest.raises(ul.ConfigError, match=f"{message}.*fusion.mode=plain"):
        ul.make_manager_based_rl_env(cfg)


@on_mjwarp
def test_on_a_pretend_gpu_a_replay_is_one_launch_and_a_few_copies():
    with pretend_gpu.installed() as gpu:
        cfg = task("go1_walk_flat")
        cfg.sim.device = "cuda"
        plain, replayed = twins(cfg)
        assert_agree(plain, replayed, 3)
        action, counts = torch.zeros(4, 12, device="cuda"), []
        for env in (plain, replayed):
            gpu.clear()
            env.step(action)
            counts.append((gpu.operations, gpu.launches, gpu.waits.total()))
    (many, _, _), (few, launches, waits) = counts
    assert (launches, waits) == (1, 0) and few < many / 10


@on_mjwarp
def test_a_run_trains_and_resumes_as_a_plain_one_does_and_opens_on_any_engine(tmp_path):
    small = ["backend=mjwarp", "env.scene.num_envs=4", "algo.num_steps_per_env=6"]
    small += ["algo.num_learning_epochs=1", "algo.num_mini_batches=1", "training.max_iterations=1"]
    with pretend_gpu.installed():
        for mode in ("plain", "graph"):
            settings = [*small, f"env.fusion.mode={mode}", f"training.run_dir={tmp_path / mode}"]
            ul.train(ul.load_run("cartpole", settings))
            ul.resume(tmp_path / mode, ["training.max_iterations=2"])
    plain, replayed = (ul.TrainedRun(tmp_path / m, ["backend=mujoco"]) for m in ("plain", "graph"))
    aw.assert_same(replayed.actor.state_dict(), plain.actor.state_dict())
    replayed.make_env(1).close()
