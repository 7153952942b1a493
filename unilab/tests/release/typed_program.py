"""A user's program, for mypy alone. Each `type: ignore` marks a mistake that it must report."""

from pathlib import Path
from typing import assert_type

import torch

import unilab
import unisim
import unisim_contracts
from unilab import mdp


def train() -> None:
    cfg = unilab.load_task("cartpole")
    assert_type(cfg.scene.entities["robot"].init_state, unilab.InitialStateCfg)
    cfg.rewards["alive"] = unilab.RewardTermCfg(func=unilab.mdp.is_alive, weight=1)
    result = unilab.train(unilab.load_run("cartpole"))
    assert_type(result, unilab.TrainResult)
    assert_type(unilab.export(unilab.TrainedRun(result.run_dir), "out"), Path)

    unilab.RewardTermCfg(func=mdp.is_alive, wieght=1)  # type: ignore[call-arg]
    unilab.RewardTermCfg(func=mdp.is_alive, weight="1")  # type: ignore[arg-type]
    unilab.EventTermCfg(func=mdp.dr.body_mass, mode="rest")  # type: ignore[arg-type]
    mdp.JointPositionActionCfg(entity_name="robot")  # type: ignore[call-arg]
    cfg.scene.num_env = 8  # type: ignore[attr-defined]
    unilab.load_tsak("cartpole")  # type: ignore[attr-defined]
    print(mdp.is_alvie)  # type: ignore[attr-defined]


def step(policy: unilab.TrainedRun) -> None:
    with policy.make_env(4) as env:
        assert_type(env, unilab.ManagerBasedRlEnv)
        obs, _ = env.reset(seed=1)
        assert_type(env.step(policy(obs)).reward, torch.Tensor)
        assert_type(env.step_dt, float)
        assert_type(env.rng.uniform(0, 1), torch.Tensor)
        assert_type(env.reward_manager.get_term_cfg("alive"), unilab.RewardTermCfg)
        assert_type(env.command_manager.get_command("twist"), torch.Tensor)
        robot = env.scene.entity("robot")
        assert_type(robot.data.root_link_pos_w, torch.Tensor)
        assert_type(robot.find_joints(".*"), tuple[list[int], list[str]])

        env.reset(sed=1)  # type: ignore[call-arg]
        env.stpe(policy(obs))  # type: ignore[attr-defined]
        print(robot.data.joint_position)  # type: ignore[attr-defined]


def simulate(scene: unisim.SceneSpec) -> None:
    assert_type(unisim.ComposedScene(scene, 1).info, unisim.SceneInfo)
    assert_type(unisim.create_backend("mujoco", scene, 1).num_envs, int)

    unisim.SimOptions(time_step=0.01)  # type: ignore[call-arg]
    unisim.make_backend("mujoco")  # type: ignore[attr-defined]
    unisim_contracts.Conformance(bakend="mujoco")  # type: ignore[call-arg]
