"""What the rows of a trial hold, and how they are measured."""

import pytest
import torch

import unilab
from unilab.evaluation.crosscheck import conditions
from unilab.evaluation.crosscheck.energy import WorkMeter
from unilab.evaluation.crosscheck.trial import Layout, Trial, _make_env, play


def trial(run, episodes=8, seconds=1, seed=0):
    return Trial(run=run, layout=Layout(episodes), seed=seed, seconds=seconds, device="cpu")


def test_the_seed_alone_decides_the_result(balancer):
    first, again, other = (play(trial(balancer(), seed=seed), "mujoco") for seed in (0, 0, 1))
    assert torch.equal(first.returns, again.returns)
    assert not torch.equal(first.returns, other.returns)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("task", "carrier"), [("go1_walk_rough", "trunk"), ("arm_lift_cube", "link_6")]
)
def test_a_sweep_replays_the_same_episodes_and_changes_one_thing(
    task, carrier, untrained, monkeypatch
):
    run, layout = untrained(task), Layout(12)
    with _make_env(trial(run, 12), "mujoco") as env:
        env.reset()
        view, rig = env.sim.backend.get_view, env.cfg.events["/crosscheck"].func.conditions
        rig.apply()
        friction, mass = view("geom_friction"), view("body_mass").sum(1)
        for (sweep, value), rows in layout.points.items():
            factor = value if sweep == "friction" else 1
            added = value * rig.robot_mass if sweep == "payload" else 0
            torch.testing.assert_close(friction[rows], friction[:3] * factor)
            torch.testing.assert_close(mass[rows], mass[:3] + added)
        assert rig.payload_body == f"robot/{carrier}"

    for name, (neutral, _) in conditions.SWEEPS.items():
        monkeypatch.setitem(conditions.SWEEPS, name, (neutral, (neutral,)))
    returns = play(trial(run, 12, seconds=0.3), "mujoco").returns
    assert len(returns[:12].unique()) == 12
    torch.testing.assert_close(returns[12:], returns[:3].repeat(3))


def test_an_action_arrives_late_while_the_policy_sees_its_own(balancer):
    with _make_env(trial(balancer(), 1), "mujoco") as env:
        env.reset()
        env.cfg.events["/crosscheck"].func.conditions.apply()
        seen = []
        for step in (1, 2, 3, 4):
            env.step(torch.full((env.num_envs, 1), step / 10))
            seen.append(env.sim.backend.get_view("ctrl")[[0, -3, -2, -1], 0].round().tolist())
        assert seen == [[1, 0, 0, 0], [2, 1, 0, 0], [3, 2, 1, 0], [4, 3, 2, 1]]
        assert (env.action_manager.action == 0.4).all()


def test_a_sweep_that_the_task_would_undo_is_left_out(balancer):
    event = (
        "{func: dr.body_mass, mode: interval, interval_range_s: [1, 2], params: {ranges: [1, 2]}}"
    )
    outcome = play(trial(balancer(f"env.events.load={event}"), seconds=0.1), "mujoco")
    assert outcome.skipped["payload"] == "The event 'load' sets 'body_mass' during an episode."


@pytest.mark.parametrize("task", ["cartpole", "go1_walk_flat"])
def test_energy_agrees_with_the_engines_own_forces(task):
    cfg = unilab.load_task(
        task, ["env.scene.num_envs=4", "env.decimation=1", "training.device=cpu"]
    )
    cfg.terminations, cfg.sim.num_threads = {}, 1
    with unilab.make_manager_based_rl_env(cfg) as env:
        env.reset()
        view, meter = env.sim.backend.get_view, WorkMeter(env.sim.backend)
        force, estimate, exact = view("qfrc_actuator"), 0, 0
        for step in range(80):
            meter.begin()
            swing = torch.tensor([[0.5], [1], [2], [8]]) * torch.sin(torch.tensor(step / 8))
            env.step(swing.expand_as(env.action_manager.action))
            estimate += meter.measure()
            exact += (force * view("qvel")).abs().sum(1) * env.step_dt
        torch.testing.assert_close(estimate, exact, rtol=0.15, atol=0)
