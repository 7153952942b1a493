"""Machines on which a GPU is there, but is not needed or cannot be used."""

import pretend_gpu
import pytest

import unilab as ul
import unisim
from unilab.cli import main


def test_two_gpus_are_no_obstacle_to_an_engine_on_the_cpu(tmp_path):
    short = ["training.max_iterations=1", "env.scene.num_envs=4", "algo.num_steps_per_env=2"]
    with pretend_gpu.installed(gpus=2, warp=False) as gpu:
        assert main(["train", "task=cartpole", *short, f"training.run_dir={tmp_path}"]) == 0
        assert ul.load_task("cartpole").sim.device == "cpu"
        assert not gpu.operations


@pytest.mark.engine(name="mjwarp")
def test_a_gpu_that_warp_does_not_see_is_blamed_on_the_driver(gpu, monkeypatch, capsys):
    monkeypatch.setattr("warp.get_cuda_device_count", lambda: 0)
    with pytest.raises(unisim.UnavailableError, match="Warp .* does not.*driver 580"):
        ul.make_manager_based_rl_env(ul.load_task("cartpole", ["backend=mjwarp"]))
    monkeypatch.setattr(unisim, "list_backends", lambda: ["mjwarp"])
    main(["doctor"])
    (line,) = (line for line in capsys.readouterr().out.splitlines() if " mjwarp " in line)
    assert line.startswith("limited") and "driver 580" in line
