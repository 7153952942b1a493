import awkward as aw
import pytest
import torch

import unilab as ul
from unisim import UnsupportedError

pytestmark = pytest.mark.parametrize("backend", aw.BACKENDS)


# The joystick tasks share their rough ground, so one of them stands for all.
@pytest.mark.parametrize("choice", [*ul.list_tasks(), "go2_joystick terrain=rough"])
def test_a_task_resets_and_steps_as_it_does_on_mujoco(choice, backend):
    task, *settings = choice.split()
    cfg = ul.load_task(task, [*settings, "env.scene.num_envs=6", "training.device=cpu", "seed=3"])
    # Feet start up to 2 cm in the ground, and SuperDex pushes them out far sooner than MuJoCo.
    if backend == "superdex" and task.startswith(("go1_", "go2_")):
        start = cfg.scene.entities["robot"].init_state
        start.pos = (0, 0, start.pos[2] + 0.02 if task.endswith("_joystick") else 0.31)
    # PhysX's contacts are hard, so it too pushes out at once the feet that start in the ground.
    if backend == "ovphysx" and ("_walk_" in task or task == "g1_joystick"):
        start = cfg.scene.entities["robot"].init_state
        start.pos = (*start.pos[:2], start.pos[2] + 0.05)
    # As one sole lands, each contact model jolts the G1's light pelvis by another 0.2 rad/s or so.
    # This reward alone is steep enough to show that.
    if task == "g1_joystick":
        cfg.rewards["yaw_rate"].weight = 0
    factory = ul.EnvFactory(cfg)
    if (backend, task) == ("ovphysx", "arm_lift_cube"):
        with pytest.raises(UnsupportedError, match="equality constraints"):
            factory(backend, "cpu")
        return
    with factory("mujoco", "cpu") as reference, factory(backend, "cpu") as env:
        torch.testing.assert_close(env.reset()[0], reference.reset()[0], atol=1e-3, rtol=0)
        # Once the G1's soles lie flat, Genesis gives each capsule one contact and MuJoCo two.
        parts_later = backend == "genesis" and task.startswith("g1_")
        for step, action in enumerate(aw.actions(env, 3) * 0.1):
            state, wanted = env.step(action), reference.step(action)
            assert not state.terminated.any()
            if step == 0 or not parts_later:
                atol = 0.02 if step else 0.005
                torch.testing.assert_close(state.reward, wanted.reward, atol=atol, rtol=0)


@pytest.mark.slow
def test_go1_trains_unchanged(backend, tmp_path):
    settings = [f"backend={backend}", "sim.device=cpu", "training.device=cpu"]
    settings += ["env.scene.num_envs=6", "training.max_iterations=3", "training.save_interval=1"]
    ul.train(ul.load_run("go1_walk_flat", [*settings, f"training.run_dir={tmp_path}"]))
    first = tmp_path / "checkpoints" / "iteration_000001.safetensors"
    obs = {"actor": torch.zeros(1, 50)}
    before, after = (ul.TrainedRun(tmp_path, (), saved)(obs) for saved in (first, None))
    assert after.isfinite().all() and not torch.equal(before, after)


def test_a_foot_that_starts_in_the_ground_does_not_launch_the_robot(backend):
    rows = 256 if backend == "superdex" else 6  # Few starts are hard for its solver.
    settings = [f"env.scene.num_envs={rows}", "training.device=cpu", "seed=3"]
    with ul.EnvFactory(ul.load_task("go1_walk_flat", settings))(backend, "cpu") as env:
        env.reset()
        assert env.scene["robot"].data.geom_pos_w[..., 2].min() < 0.005  # Its radius is 0.023.
        assert not env.step(torch.zeros(rows, 12)).terminated.any()
        assert env.scene["robot"].data.joint_vel.abs().max() < 10
