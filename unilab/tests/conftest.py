import sys
from pathlib import Path

import pytest
import torch

sys.path.insert(0, str(Path(__file__).parent))
torch.set_num_threads(1)


@pytest.fixture(scope="session")
def cartpole_run(tmp_path_factory):
    """A short run, which tests must not change."""
    import unilab

    folder = tmp_path_factory.mktemp("runs") / "cartpole"
    settings = ["training.max_iterations=4", "training.save_interval=2", "env.episode_length_s=1"]
    unilab.train(unilab.load_run("cartpole", [*settings, f"training.run_dir={folder}"]))
    return folder
