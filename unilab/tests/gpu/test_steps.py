import pytest
import torch

import unilab as ul


@pytest.mark.engine(name="mjwarp")
@pytest.mark.parametrize("choice", [*ul.list_tasks(), "go2_joystick terrain=rough"])
def test_a_step_never_waits_and_can_be_one_graph(gpu, choice):
    """The first two steps are plain. A later one raises unless its graph agrees with them."""
    task, *settings = choice.split()
    settings += ["backend=mjwarp", "env.scene.num_envs=4", "env.fusion.mode=graph"]
    cfg = ul.load_task(task, settings)
    cfg.final_observation_groups = tuple(cfg.observations)
    with ul.make_manager_based_rl_env(cfg) as env:
        action, counts = torch.zeros_like(env.action_manager.action), []
        env.common_step_counter = 10**9  # Every stage of a curriculum has begun.
        env.reset()
        for _ in range(7):
            env.episode_length_buf[1] = env.max_episode_length
            gpu.clear()
            env.step(action)
            counts.append((gpu.launches, dict(gpu.waits)))
            assert env.reset_buf[1]
    (launches, waits), replayed = counts[1], counts[-1]
    assert launches > 1 and not waits
    assert replayed == (1, {})
