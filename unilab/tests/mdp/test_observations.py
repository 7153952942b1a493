import awkward as aw
import pytest
import torch

import unilab as ul
from unilab import mdp


def clocked_env(**params):
    cfg = aw.plain_cfg()
    cfg.commands["twist"] = mdp.UniformVelocityCommandCfg(
        entity_name="robot",
        resampling_time_range=(10, 10),
        ranges={"lin_vel_x": (0, 1), "lin_vel_y": (0, 1), "ang_vel_z": (0, 1)},
    )
    cfg.observations["clock"] = aw.group(
        clock=aw.obs(mdp.gait_phase, params={"period": 0.4, **params})
    )
    return aw.start(cfg)


def test_the_clock_is_zero_while_the_norm_of_the_whole_command_is_small():
    env = clocked_env(command_name="twist", still_below=0.1)
    aw.rollout(env, 2)
    commands = [[0, 0, 0], [0.05, -0.05, 0.05], [0.06, -0.06, 0.06], [0, 0, -0.2]]
    env.command_manager.get_command("twist")[:] = torch.tensor(commands)
    running = [0.587785, 0.809017]  # A tenth of a turn.
    torch.testing.assert_close(
        mdp.gait_phase(env, 0.4, "twist", 0.1), torch.tensor([[0, 0], [0, 0], running, running])
    )
    torch.testing.assert_close(mdp.gait_phase(env, 0.4), torch.tensor([running] * 4))


@pytest.mark.parametrize(
    ("params", "missing"),
    [({"still_below": 0.1}, "command_name"), ({"command_name": "twist"}, "still_below")],
)
def test_the_clock_refuses_half_of_its_rule_for_standing_still(params, missing):
    with pytest.raises(ul.ConfigError, match=f"needs `{missing}`"):
        clocked_env(**params)
