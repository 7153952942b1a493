"""A scene in free fall, and plain MuJoCo's account of it, to which the terms are held."""

from typing import NamedTuple

import awkward as aw
import mujoco
import numpy as np
import torch

import unilab as ul

JOINTS = ("left_hip", "left_knee", "tail", "right_hip")
DEFAULT_POS = np.array([0.3, -0.4, 0.2, 0.1])
DEFAULT_VEL = np.array([0.5, 0, -0.7, 0])
SOFT_LIMIT = 0.6
SOME_JOINTS = ul.SceneEntityCfg("robot", joint_ids=[3, 0])

ROOT_POS, ROOT_RPY = np.array([0.1, -0.2, 1]), (0.2, -0.3, 0.4)
ROOT_VEL = np.array([0.2, 0.1, -0.4, 0.3, -0.5, 1])


def rotation(roll, pitch, yaw):
    """The matrix of turns about the fixed x, y and z axes, in that order."""
    c, s = np.cos([roll, pitch, yaw]), np.sin([roll, pitch, yaw])
    about_x = np.array([[1, 0, 0], [0, c[0], -s[0]], [0, s[0], c[0]]])
    about_y = np.array([[c[1], 0, s[1]], [0, 1, 0], [-s[1], 0, c[1]]])
    about_z = np.array([[c[2], -s[2], 0], [s[2], c[2], 0], [0, 0, 1]])
    return about_z @ about_y @ about_x


def quaternion(matrix):
    quat = np.zeros(4)
    mujoco.mju_mat2Quat(quat, matrix.flatten())
    return quat


def cfg(num_envs=6, **fields):
    """Each environment has its own origin, and `robot` comes after `other` in every array."""
    cfg = aw.plain_cfg(num_envs, **fields)
    robot = cfg.scene.entities["robot"]
    robot.articulation.soft_joint_pos_limit_factor = SOFT_LIMIT / 1.2
    robot.init_state = ul.InitialStateCfg(
        pos=ROOT_POS.tolist(),
        rot=quaternion(rotation(*ROOT_RPY)).tolist(),
        lin_vel=ROOT_VEL[:3].tolist(),
        ang_vel=ROOT_VEL[3:].tolist(),
        joint_pos=dict(zip(JOINTS, DEFAULT_POS.tolist(), strict=True)),
        joint_vel=dict(zip(JOINTS, DEFAULT_VEL.tolist(), strict=True)),
    )
    elsewhere = ul.InitialStateCfg(pos=(0.5, 0.3, 1.2), rot=(0.5, -0.1, 0.7, 0.5))
    other = ul.EntityCfg(spec_fn=aw.spec, init_state=elsewhere, collides=False)
    cfg.scene.entities = {"other": other, "robot": robot}
    cfg.scene.terrain, cfg.scene.env_spacing = None, 2
    return cfg


def scatter(env, seed=0):
    """Gives every body and joint a random state, some beyond the soft limits."""
    rng = np.random.default_rng(seed)

    def sample(size, width):
        return torch.from_numpy(rng.uniform(-size, size, (env.num_envs, width))).float()

    for entity in env.scene.entities.values():
        entity.write_joint_state_to_sim(sample(1, entity.num_joints), sample(3, entity.num_joints))
        if not entity.is_fixed_base:
            pos = entity.data.root_link_pos_w + sample(0.4, 3)
            quat = torch.nn.functional.normalize(sample(1, 4))
            entity.write_root_state_to_sim(torch.cat([pos, quat, sample(1.5, 6)], dim=1))
    env.sim.forward()


class Body(NamedTuple):
    """The origin of a body, in the world frame."""

    pos: np.ndarray
    rot: np.ndarray
    lin_vel: np.ndarray
    ang_vel: np.ndarray

    @property
    def lin_vel_b(self):
        return self.rot.T @ self.lin_vel

    @property
    def ang_vel_b(self):
        return self.rot.T @ self.ang_vel

    @property
    def heading(self):
        return np.arctan2(self.rot[1, 0], self.rot[0, 0])


class Truth:
    """Reads an `MjData` by name, after a forward pass."""

    def __init__(self, model, data, index):
        self.model, self.data, self.index = model, data, index
        self.root = self.body("base")
        self.joint_pos = np.concatenate([data.joint(f"robot/{name}").qpos for name in JOINTS])
        self.joint_vel = np.concatenate([data.joint(f"robot/{name}").qvel for name in JOINTS])

    def body(self, name, entity="robot"):
        body, velocity = self.data.body(f"{entity}/{name}"), np.zeros(6)
        kind = mujoco.mjtObj.mjOBJ_XBODY
        mujoco.mj_objectVelocity(self.model, self.data, kind, body.id, velocity, False)
        return Body(body.xpos.copy(), body.xmat.reshape(3, 3).copy(), velocity[3:], velocity[:3])

    def site(self, name):
        return self.data.site(f"robot/{name}").xpos


def truths(env):
    return [Truth(*aw.oracle(env, index), index) for index in range(env.num_envs)]


def assert_close(values, expected, tolerance=2e-5):
    expected = np.array(expected, dtype=float)
    assert np.shape(values) == expected.shape
    np.testing.assert_allclose(values, expected, rtol=tolerance, atol=tolerance)


def assert_follows(values, formula, env, tolerance=2e-5):
    """Holds a term's `values` to `formula(truth)`, which must tell the environments apart."""
    expected = np.array([formula(truth) for truth in truths(env)])
    assert np.ptp(expected.astype(float), axis=0).max() > 0.01
    assert values.dtype == (torch.bool if expected.dtype == bool else torch.float32)
    assert_close(values.float(), expected, tolerance)


def assert_uniform(samples, low, high):
    """The columns of `samples` fill their ranges evenly, and independently of each other."""
    shares = (np.asarray(samples) - low) / (np.asarray(high) - low)
    assert shares.min() > -1e-4 and shares.max() < 1 + 1e-4
    assert np.abs(np.sort(shares, axis=0).T - np.linspace(0, 1, len(shares))).max() < 0.15
    assert np.abs(np.corrcoef(shares.T) - np.eye(shares.shape[1])).max() < 0.3
