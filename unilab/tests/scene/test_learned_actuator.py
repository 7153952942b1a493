import gadget
import pytest
import safetensors.torch
import torch

import unilab as ul
from unilab.runs.copies import make_copies

pytestmark = pytest.mark.filterwarnings("ignore:.*gives no force")


def learned(path, **settings):
    settings = {
        "pos_scale": 2,
        "vel_scale": 0.5,
        "torque_scale": 3,
        "activation": "tanh",
    } | settings
    limits = {"saturation_effort": 50, "velocity_limit": 99}
    return ul.LearnedMlpActuatorCfg(
        target_names_expr=("finger",), network_file=path, **limits, **settings
    )


def saved(path, inputs=4, activation=torch.nn.Tanh):
    torch.manual_seed(0)
    # With over ten modules, the order of their names is not that of their numbers.
    hidden = [module for _ in range(5) for module in (activation(), torch.nn.Linear(6, 6))]
    layers = [torch.nn.Linear(inputs, 6), *hidden, activation(), torch.nn.Linear(6, 1)]
    network = torch.nn.Sequential(*layers)
    safetensors.torch.save_file({k: 3 * x for k, x in network.state_dict().items()}, path)
    network.load_state_dict(safetensors.torch.load_file(path))
    return network


@pytest.mark.parametrize(
    ("order", "activation"), [("pos_vel", torch.nn.Tanh), ("vel_pos", torch.nn.Softsign)]
)
def test_the_torque_is_the_networks_on_the_last_errors_and_velocities(order, activation, tmp_path):
    network = saved(path := tmp_path / "motor.safetensors", activation=activation)
    name = activation.__name__.lower()
    env = gadget.start([learned(path, history_length=2, input_order=order, activation=name)])
    robot, seen = env.scene["robot"], []
    for position, velocity in ((0.01, 0.4), (0.03, -0.6), (0.02, 0.8)):
        if len(seen) == 2:
            env.reset()
            seen.clear()
        robot.write_joint_state_to_sim(torch.tensor([position]), torch.tensor([velocity]), [5])
        robot.set_joint_position_target(torch.tensor([0.3]), [5])
        robot.write_data_to_sim()
        seen.append([2 * (0.3 - position), 0.5 * velocity][:: 1 if order == "pos_vel" else -1])
        wanted = 3 * network(torch.tensor([seen[-1], seen[0]]).T.flatten())
        assert env.scene.ctrl[0, -1] == pytest.approx(wanted.item(), abs=1e-5)
    assert "motor.safetensors" in "".join(make_copies(gadget.task([learned(path)])).contents)


def test_a_file_that_is_no_such_network_is_refused_with_the_way_to_make_one(tmp_path):
    torch.save({"weight": torch.zeros(1)}, pickled := tmp_path / "motor.pt")
    saved(narrow := tmp_path / "narrow.safetensors")
    for cfg, message in (
        (learned(pickled), r"TorchScript is not opened.*save_file"),
        (learned(narrow), "twice history_length"),
        (learned(tmp_path / "gone"), "Cannot read the network"),
        (learned(narrow, stiffness=1), "takes the place of stiffness"),
    ):
        with pytest.raises(ul.ConfigError, match=message):
            gadget.start([cfg])


def test_the_engines_pd_follows_a_velocity_target_with_its_live_gains():
    pd = ul.BuiltinPdActuatorCfg(target_names_expr=("finger",), stiffness=20, damping=2)
    env = gadget.start([pd])
    robot = env.scene["robot"]
    robot.write_joint_state_to_sim(torch.tensor([0.01]), torch.tensor([0.1]), [5])
    robot.set_joint_position_target(torch.tensor([0.03]), [5])
    robot.set_joint_velocity_target(torch.tensor([0.5]), [5])
    env.sim.transaction.write("actuator_kd", [1], 6.0, [6])
    env.sim.forward()
    robot.write_data_to_sim()
    env.sim.transaction.write("ctrl", None, env.scene.ctrl)
    env.sim.forward()
    assert robot.data.actuator_force[:2, 6].tolist() == pytest.approx([0.4 + 0.8, 0.4 + 2.4])
