import awkward as aw
import torch

import unilab as ul
from unilab import compat


class Heading(ul.CommandTerm):
    """In the manner of mjlab: rows come as ids, draws are global, and `compute` is extended."""

    def __init__(self, cfg, env):
        super().__init__(cfg, env)
        self.goal, self.calls = torch.zeros(env.num_envs, 1), 0

    command = property(lambda self: self.goal)

    def compute(self, dt, env_ids=None):
        super().compute(dt, env_ids)
        self.calls += 1

    def _resample_command(self, env_ids):
        self.goal[env_ids] = compat.wrap_to_pi(
            compat.sample_uniform(4, 5, (len(env_ids), 1), "cpu")
        )

    def _update_metrics(self):
        pass

    def _update_command(self, env_ids):
        pass


class HeadingCfg(ul.CommandTermCfg):
    def build(self, env):
        return Heading(self, env)


def test_a_command_in_the_manner_of_mjlab_is_drawn_when_its_time_is_up():
    cfg = aw.plain_cfg()
    cfg.commands["heading"] = HeadingCfg(resampling_time_range=(0.05, 0.05))
    env = aw.start(cfg)
    term, goals = env.command_manager.get_term("heading"), []
    for action in aw.actions(env, 3):
        env.step(action)
        goals.append(term.command.clone())
    assert torch.equal(goals[0], goals[1]) and (goals[1] != goals[2]).all()
    assert term.calls == 3 and (goals[2] < -1).all()
