"""Builds the cart-pole task from nothing, and trains it. Arguments are overrides."""

import sys

import unilab
from unilab import mdp


def make_cfg() -> unilab.ManagerBasedRlEnvCfg:
    motor = unilab.BuiltinMotorActuatorCfg(target_names_expr=("slider",), effort_limit=20)
    robot = unilab.EntityCfg(
        model_file="package://unilab.robots/cartpole/cartpole.xml",
        articulation=unilab.EntityArticulationInfoCfg(actuators=(motor,)),
    )
    cart = unilab.SceneEntityCfg("robot", joint_names="slider")
    pole = unilab.SceneEntityCfg("robot", joint_names="hinge")
    return unilab.ManagerBasedRlEnvCfg(
        decimation=4,
        episode_length_s=10,
        scene=unilab.SceneCfg(num_envs=64, entities={"robot": robot}),
        observations={
            "actor": unilab.ObservationGroupCfg(
                terms={
                    "joint_pos": unilab.ObservationTermCfg(func=mdp.joint_pos_rel),
                    "joint_vel": unilab.ObservationTermCfg(func=mdp.joint_vel_rel),
                }
            )
        },
        actions={
            "push": mdp.JointEffortActionCfg(
                entity_name="robot", actuator_names=("slider",), scale=10
            )
        },
        events={
            "reset_joints": unilab.EventTermCfg(
                func=mdp.reset_joints_by_offset,
                mode="reset",
                params={"position_range": (-0.2, 0.2), "velocity_range": (-0.2, 0.2)},
            )
        },
        rewards={
            "alive": unilab.RewardTermCfg(func=mdp.is_alive, weight=1),
            "cart_position": unilab.RewardTermCfg(
                func=mdp.joint_deviation_l2, weight=-0.1, params={"asset_cfg": cart}
            ),
        },
        terminations={
            "time_out": unilab.TerminationTermCfg(func=mdp.time_out, time_out=True),
            "pole_fell": unilab.TerminationTermCfg(
                func=mdp.joint_pos_out_of_bounds, params={"bounds": (-0.8, 0.8), "asset_cfg": pole}
            ),
        },
    )


if __name__ == "__main__":
    unilab.register_task("my_cartpole", make_cfg())
    unilab.train(unilab.load_run("my_cartpole", sys.argv[1:]))
