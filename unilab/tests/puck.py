"""A box on ice, light enough for a browser with no GPU. Its names are markup, to stay text."""

import numpy as np
import yaml

import unilab as ul

REWARD = "<img src=x onerror=document_title=1>"
ENDING = "<i>too fast"
MODEL = """<mujoco><worldbody><body name="box" pos="0 0 0.1"><freejoint/>
  <geom name="hull" type="box" size="0.3 0.3 0.1" mass="4" condim="1" priority="1" group="3"/>
  <geom type="box" size="0.3 0.3 0.1" mass="0" contype="0" conaffinity="0" rgba="0 0.9 0.9 1"/>
  <body name="wheel"><joint name="spin" damping="0.01"/>
    <geom size="0.05" mass="1" contype="0" conaffinity="0" rgba="0 0.9 0.9 1"/></body>
</body></worldbody></mujoco>"""


class beacon(ul.ManagerTermBase):
    """A magenta ball over the box in odd environments, and a fault in environment 2."""

    def __call__(self, env):
        return env.scene.entity("box").data.root_link_pos_w[:, 2]

    def debug_vis(self, visualizer):
        for index in visualizer.get_env_indices(self.num_envs):
            if index == 2:
                raise KeyError("<u>no ball")
            if index % 2:
                box = self._env.scene.entity("box").data.root_link_pos_w[index].numpy()
                visualizer.add_sphere(box + np.array([0, 0, 0.5]), 0.15, (1, 0, 1, 1))


def is_fast(env):
    return env.scene.entity("box").data.root_link_lin_vel_w.norm(dim=1) > 1.5


def write(folder):
    """Writes the task, and returns the path of its file."""
    (folder / "puck.xml").write_text(MODEL)
    box = {"asset_cfg": {"name": "box"}}
    motor = {"_target_": "BuiltinMotorActuatorCfg", "target_names_expr": ["spin"]}
    entity = {
        "model_file": str(folder / "puck.xml"),
        "init_state": {"pos": [0, 0, 0.1]},
        "articulation": {"actuators": [{**motor, "effort_limit": 0.001}]},
    }
    terms = {
        "velocity": {"func": "base_lin_vel", "params": box},
        "command": {"func": "generated_commands", "params": {"command_name": "twist"}},
        "<b>action": {"func": "last_action", "history_length": 3},
    }
    twist = {
        "_target_": "UniformVelocityCommandCfg",
        "entity_name": "box",
        "resampling_time_range": [100, 100],
        "ranges": {"lin_vel_x": [0.5, 1], "lin_vel_y": [0, 0], "ang_vel_z": [-1, 1]},
    }
    spin = {"_target_": "JointEffortActionCfg", "entity_name": "box", "actuator_names": ["spin"]}
    env = {
        "decimation": 2,
        "sim": {"timestep": 0.01, "num_threads": 1},
        "episode_length_s": 1000,
        "viewer": {"distance": 2.5, "width": 160, "height": 120},
        "scene": {"num_envs": 4, "terrain": {}, "entities": {"box": entity}},
        "observations": {"actor": {"terms": terms}},
        "actions": {"spin": spin},
        "commands": {"twist": twist},
        "rewards": {
            REWARD: {"func": "is_alive", "weight": 2},
            "beacon": {"func": "puck.beacon", "weight": -10},
        },
        "terminations": {
            "time_out": {"func": "time_out", "time_out": True},
            ENDING: {"func": "puck.is_fast"},
        },
    }
    path = folder / "<s>puck.yaml"
    path.write_text(yaml.safe_dump({"env": env}, sort_keys=False))
    return str(path)


def colored(image, color):
    """Which pixels have about this hue, whatever the light."""
    pixels = np.asarray(image)[..., :3].astype(float)
    pixels -= pixels.min(-1, keepdims=True)
    strength = pixels.max(-1, keepdims=True)
    hue = np.subtract(color, min(color)) / np.ptp(color)
    return (strength[..., 0] > 40) & (abs(pixels / strength.clip(1) - hue).max(-1) < 0.25)


MAGENTA, CYAN, ORANGE = (1, 0, 1), (0, 1, 1), (0.95, 0.55, 0.1)
RED, GREEN, BLUE = (1, 0, 0), (0.1, 0.7, 0.2), (0.1, 0.3, 0.9)
