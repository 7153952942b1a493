import numpy as np
import pytest
import torch

import unilab as ul
from unilab.files import locate


@pytest.fixture(scope="package")
def skeleton():
    cfg = ul.load_task("g1_motion_tracking", ["env.scene.num_envs=1", "training.device=cpu"])
    with ul.make_manager_based_rl_env(cfg) as env:
        return ul.Skeleton(env.sim.backend.scene.spec, "robot")


@pytest.fixture
def arrays():
    """The clip that we ship."""
    return dict(np.load(locate("package://unilab.tasks/tracking/g1_walk.npz")))


@pytest.fixture
def table(arrays):
    """The first second of that clip, as a retargeted CSV holds it."""
    root = arrays["body_pos_w"][:, 0], np.roll(arrays["body_quat_w"][:, 0], -1, axis=1)
    return torch.from_numpy(np.hstack([*root, arrays["joint_pos"]])[:51])
