import puck
import pytest

import unilab as ul
from unilab.errors import UnilabWarning


@pytest.fixture(scope="package")
def task(tmp_path_factory):
    return puck.write(tmp_path_factory.mktemp("puck"))


@pytest.fixture(scope="package")
def puck_run(task, tmp_path_factory):
    """It has checkpoints 1 to 3, between which a curriculum widens the command."""
    folder = tmp_path_factory.mktemp("runs") / "puck"
    stages = "[{step: 30, lin_vel_x: [2, 3]}]"
    settings = [
        "training.max_iterations=3",
        "training.save_interval=1",
        "training.device=cpu",
        "algo.num_steps_per_env=20",
        "env.episode_length_s=0.1",
        "env.curriculum.faster.func=commands_vel",
        f"env.curriculum.faster.params={{command_name: twist, velocity_stages: {stages}}}",
        f"training.run_dir={folder}",
    ]
    with pytest.warns(UnilabWarning, match="not installed"):
        ul.train(ul.load_run(task, settings))
    return folder
