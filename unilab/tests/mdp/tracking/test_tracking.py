"""The motion command and its terms, on a clip of the awkward robot that plain MuJoCo makes."""

import awkward as aw
import mujoco
import numpy as np
import pytest
import torch
import tumbling as tb

import unilab as ul
from unilab import compat, mdp

FRAMES = 100
BODIES = ("base", "left", "shin", "tail", "right")
TRACKED, ANCHOR, SOME = ("shin", "right", "base"), "right", ("base", "shin")
MOTION = {"command_name": "motion"}


@pytest.fixture(scope="module")
def clip():
    """A `Truth` for each frame of two seconds at 50 Hz."""
    model, frames = aw.start(tb.cfg(1)).sim.backend.scene.model, []
    for frame in range(FRAMES):
        t, data = frame / 50, mujoco.MjData(model)
        root = data.joint(model.body("robot/base").jntadr[0])
        root.qpos = [t, -0.4 * t, 1 + 0.2 * t, *tb.quaternion(tb.rotation(0.4 * t, -0.3, 2 * t))]
        root.qvel = [1, -0.4, 0.2, 0.5, t, 2]
        for i, name in enumerate(tb.JOINTS):
            joint = data.joint(f"robot/{name}")
            joint.qpos, joint.qvel = 0.5 * np.sin(3 * t + i), 1.5 * np.cos(3 * t + i)
        mujoco.mj_forward(model, data)
        frames.append(tb.Truth(model, data, frame))
    return frames


@pytest.fixture(scope="module")
def tracking_cfg(clip, tmp_path_factory):
    """Makes a config, given the number of environments and fields of the command."""
    file = tmp_path_factory.mktemp("motion") / "clip.npz"
    bodies = [[frame.body(name) for name in BODIES] for frame in clip]
    np.savez(
        file,
        fps=[50],
        joint_pos=[frame.joint_pos for frame in clip],
        joint_vel=[frame.joint_vel for frame in clip],
        body_pos_w=[[body.pos for body in frame] for frame in bodies],
        body_quat_w=[[tb.quaternion(body.rot) for body in frame] for frame in bodies],
        body_lin_vel_w=[[body.lin_vel for body in frame] for frame in bodies],
        body_ang_vel_w=[[body.ang_vel for body in frame] for frame in bodies],
    )

    def make(num_envs, **fields):
        cfg = tb.cfg(num_envs)
        cfg.commands["motion"] = mdp.MotionCommandCfg(
            entity_name="robot",
            motion_file=file,
            body_names=TRACKED,
            anchor_body_name=ANCHOR,
            **fields,
        )
        return cfg

    return make


def motion_of(env):
    motion = env.command_manager.get_term("motion")
    assert isinstance(motion, mdp.MotionCommand)
    return motion


class Pair:
    """The robot of one environment, and the frame that it should be at."""

    def __init__(self, env, truth, clip):
        self.frame = clip[motion_of(env).time_steps[truth.index]]
        origin = env.scene.env_origins[truth.index].numpy()
        self.own = {name: truth.body(name) for name in TRACKED}
        in_clip = {name: self.frame.body(name) for name in TRACKED}
        self.goal = {name: body._replace(pos=body.pos + origin) for name, body in in_clip.items()}
        self.anchor, self.goal_anchor = self.own[ANCHOR], self.goal[ANCHOR]
        turn = self.anchor.rot @ self.goal_anchor.rot.T
        self._yaw = tb.rotation(0, 0, np.arctan2(turn[1, 0], turn[0, 0]))

    def seen_pos(self, body):
        return self.anchor.rot.T @ (body.pos - self.anchor.pos)

    def seen_axes(self, body):
        return (self.anchor.rot.T @ body.rot)[:, :2].flatten()

    def distance(self, name, part):
        return np.linalg.norm(getattr(self.goal[name], part) - getattr(self.own[name], part))

    def relative_distance(self, name):
        """From the goal, once the clip is moved to the anchor's ground position and heading."""
        centre = np.array([*self.anchor.pos[:2], self.goal_anchor.pos[2]])
        goal = centre + self._yaw @ (self.goal[name].pos - self.goal_anchor.pos)
        return np.linalg.norm(goal - self.own[name].pos)

    def relative_angle(self, name):
        return angle_between(self._yaw @ self.goal[name].rot, self.own[name].rot)

    def height_error(self, name):
        return abs(self.goal[name].pos[2] - self.own[name].pos[2])


def angle_between(a, b):
    return np.arccos((np.trace(a.T @ b) - 1) / 2)


def gaussian(errors, std):
    return np.exp(-np.mean(np.square(errors)) / std**2)


# By the names that the hand-written component reads: a term, its std, and the error of a body.
REWARDS = {
    "anchor_pos": (
        mdp.motion_global_anchor_position_error_exp,
        0.5,
        lambda p, _: p.distance(ANCHOR, "pos"),
    ),
    "anchor_ori": (
        mdp.motion_global_anchor_orientation_error_exp,
        2.0,
        lambda p, _: angle_between(p.anchor.rot, p.goal_anchor.rot),
    ),
    "body_pos": (mdp.motion_relative_body_position_error_exp, 0.4, Pair.relative_distance),
    "body_ori": (mdp.motion_relative_body_orientation_error_exp, 1.8, Pair.relative_angle),
    "body_lin_vel": (
        mdp.motion_global_body_linear_velocity_error_exp,
        2.2,
        lambda p, name: p.distance(name, "lin_vel"),
    ),
    "body_ang_vel": (
        mdp.motion_global_body_angular_velocity_error_exp,
        5.0,
        lambda p, name: p.distance(name, "ang_vel"),
    ),
}


@pytest.fixture(scope="module")
def astray(tracking_cfg):
    """Each robot is far from its own frame of the clip, after one action of (1, 2, 3)."""
    cfg = tracking_cfg(8, sampling_mode="uniform")
    cfg.rewards = {
        name: ul.RewardTermCfg(func=term, weight=1, params=MOTION | {"std": std})
        for name, (term, std, _) in REWARDS.items()
    }
    env = aw.start(cfg)
    env.step(torch.tensor([[1.0, 2, 3]] * 8))
    tb.scatter(env)
    return env


def assert_follows(values, formula, env, clip):
    tb.assert_follows(values, lambda truth: formula(Pair(env, truth, clip)), env)


FORMULAS = [
    (mdp.generated_commands, {}, lambda p: [*p.frame.joint_pos, *p.frame.joint_vel]),
    (mdp.motion_anchor_pos_b, {}, lambda p: p.seen_pos(p.goal_anchor)),
    (mdp.motion_anchor_ori_b, {}, lambda p: p.seen_axes(p.goal_anchor)),
    (mdp.robot_body_pos_b, {}, lambda p: np.concatenate([p.seen_pos(p.own[n]) for n in TRACKED])),
    (mdp.robot_body_ori_b, {}, lambda p: np.concatenate([p.seen_axes(p.own[n]) for n in TRACKED])),
    (mdp.bad_anchor_pos_z_only, {"threshold": 0.2}, lambda p: p.height_error(ANCHOR) > 0.2),
    (
        mdp.bad_anchor_ori,
        {"threshold": 0.8},
        lambda p: abs(p.anchor.rot[2, 2] - p.goal_anchor.rot[2, 2]) > 0.8,
    ),
    (
        mdp.bad_motion_body_pos_z_only,
        {"threshold": 0.3},
        lambda p: max(map(p.height_error, TRACKED)) > 0.3,
    ),
    (
        mdp.bad_motion_body_pos_z_only,
        {"threshold": 0.2, "body_names": ("base",)},
        lambda p: p.height_error("base") > 0.2,
    ),
]


@pytest.mark.parametrize(
    ("term", "params", "formula"), FORMULAS, ids=[term.__name__ for term, _, _ in FORMULAS]
)
def test_an_observation_or_termination_follows_its_formula(astray, clip, term, params, formula):
    assert_follows(term(astray, **MOTION, **params), formula, astray, clip)


@pytest.mark.parametrize("name", REWARDS)
def test_a_reward_is_a_gaussian_of_its_error_whether_plain_or_hand_written(astray, clip, name):
    term, std, error = REWARDS[name]

    def over(bodies):
        return lambda pair: gaussian([error(pair, body) for body in bodies], std)

    assert_follows(term(astray, "motion", std), over(TRACKED), astray, clip)
    fused = mdp.fused_tracking_rewards(astray)[list(REWARDS).index(name)]
    assert_follows(fused, over(TRACKED), astray, clip)
    if name.startswith("body"):
        assert_follows(term(astray, "motion", std, SOME), over(SOME), astray, clip)


def test_the_hand_written_rewards_end_with_the_action_rate_and_the_failure(astray):
    tb.assert_close(torch.stack(mdp.fused_tracking_rewards(astray)[6:]), [[14] * 8, [0] * 8])


def test_an_episode_starts_at_the_frame_before_its_first_goal_plus_the_offsets(tracking_cfg, clip):
    offsets = {
        "pose_range": {"x": (0.3, 0.3), "roll": (0.2, 0.2), "yaw": (1, 1)},
        "velocity_range": {"y": (0.5, 0.5), "pitch": (-2, -2)},
        "joint_position_range": (0.2, 0.2),
    }
    env = aw.start(tracking_cfg(4, sampling_mode="uniform", **offsets))
    for truth, goal in zip(tb.truths(env), motion_of(env).time_steps, strict=True):
        frame, origin = clip[goal - 1], env.scene.env_origins[truth.index].numpy()
        tb.assert_close(truth.root.pos - frame.root.pos - origin, [0.3, 0, 0])
        tb.assert_close(truth.root.rot, tb.rotation(0.2, 0, 1) @ frame.root.rot)
        tb.assert_close(truth.root.lin_vel - frame.root.lin_vel, [0, 0.5, 0])
        tb.assert_close(truth.root.ang_vel - frame.root.ang_vel, [0, -2, 0])
        tb.assert_close(truth.joint_pos, np.minimum(frame.joint_pos + 0.2, tb.SOFT_LIMIT))
        tb.assert_close(truth.joint_vel, frame.joint_vel)


def test_the_clip_plays_one_frame_a_step_and_starts_again_at_its_end(tracking_cfg, clip):
    env = aw.start(tracking_cfg(2, sampling_mode="start"))
    motion = motion_of(env)
    motion.time_steps[1] = FRAMES - 3
    for goals, ended in (([2, 98], [0, 0]), ([3, 99], [0, 1]), ([4, 1], [0, 0])):
        aw.rollout(env, 1)
        assert motion.time_steps.tolist() == goals
        assert mdp.motion_ended(env, "motion").tolist() == ended
    tb.assert_close(tb.truths(env)[1].joint_pos, clip[0].joint_pos)


def test_the_metrics_compare_the_robot_with_the_frame_that_it_aimed_for(tracking_cfg, clip):
    env = aw.start(tracking_cfg(3, sampling_mode="start"))
    tb.scatter(env)
    aw.rollout(env, 1)
    for truth in tb.truths(env):
        anchor, goal = truth.body(ANCHOR), clip[1].body(ANCHOR)
        origin = env.scene.env_origins[truth.index].numpy()
        expected = {
            "error_anchor_pos": np.linalg.norm(goal.pos + origin - anchor.pos),
            "error_anchor_rot": angle_between(goal.rot, anchor.rot),
            "error_joint_pos": np.linalg.norm(clip[1].joint_pos - truth.joint_pos),
        }
        found = {key: float(value[truth.index]) for key, value in motion_of(env).metrics.items()}
        assert found == pytest.approx(expected, rel=1e-4)


def test_an_offset_action_aims_about_the_next_frame(tracking_cfg, clip):
    cfg = tracking_cfg(1, sampling_mode="start")
    cfg.actions["joints"] = mdp.MotionOffsetActionCfg(
        entity_name="robot", actuator_names=(".*",), scale=0.1, offset=0.05, **MOTION
    )
    env = aw.start(cfg)
    for frame in (1, 2):
        env.step(torch.tensor([[1.0, 2, 3]]))
        left, knee, _, right = clip[frame].joint_pos + 0.05
        ctrl = env.sim.backend.get_view("ctrl")[0, -3:]
        tb.assert_close(ctrl, [right + 0.3, knee + 0.2, left + 0.1])


def test_starts_favour_the_second_of_the_clip_in_which_robots_failed(tracking_cfg):
    cfg = tracking_cfg(400, adaptive_alpha=0.01, adaptive_uniform_ratio=1, start_ratio=0.2)
    cfg.terminations = {
        "fail": ul.TerminationTermCfg(func=lambda env: torch.arange(400) < 100),
        "time_out": ul.TerminationTermCfg(func=lambda env: torch.arange(400) > 300, time_out=True),
    }
    env = aw.start(cfg)
    motion = motion_of(env)

    def shares():
        """Of the starts on the first frame, in the rest of the first second, and in the next."""
        starts = []
        for _ in range(4):
            env.reset()
            starts += (motion.time_steps - 1).tolist()
        return np.histogram(starts, [0, 1, 50, FRAMES - 2])[0] / len(starts)

    assert shares() == pytest.approx([0.2, 0.4, 0.4], abs=0.04)
    motion.time_steps[:] = 70
    aw.rollout(env, 1)
    # A hundred failures add 1 to the second's 0.5, which makes it three times as likely. The
    # resets that follow add none.
    assert shares() == pytest.approx([0.2, 0.2, 0.6], abs=0.04)


def test_the_measures_of_tracking_and_the_limits_on_distance(tracking_cfg, clip):
    env = aw.start(tracking_cfg(16))
    tb.scatter(env)
    motion = motion_of(env)

    def speeds(p, t):
        return np.sqrt(np.mean((p.frame.joint_vel - t.joint_vel) ** 2))

    for values, formula in (
        (mdp.compute_mpkpe(motion), lambda p, _: np.mean([p.distance(n, "pos") for n in TRACKED])),
        (
            mdp.compute_root_relative_mpkpe(motion),
            lambda p, _: np.mean([*map(p.relative_distance, TRACKED)]),
        ),
        (mdp.compute_joint_velocity_error(motion), speeds),
        (
            mdp.compute_ee_position_error(motion, SOME),
            lambda p, _: np.mean([*map(p.relative_distance, SOME)]),
        ),
        (
            mdp.compute_ee_orientation_error(motion, SOME),
            lambda p, _: np.mean([*map(p.relative_angle, SOME)]),
        ),
        (mdp.bad_anchor_pos(env, "motion", 0.45), lambda p, _: p.distance(ANCHOR, "pos") > 0.45),
        (
            mdp.bad_motion_body_pos(env, "motion", 0.45, SOME),
            lambda p, _: max(map(p.relative_distance, SOME)) > 0.45,
        ),
    ):
        tb.assert_follows(values, lambda t, of=formula: of(Pair(env, t, clip), t), env, 1e-4)


def test_velocity_errors_and_heights_are_those_of_the_chosen_bodies_and_joints(tracking_cfg, clip):
    env = aw.start(tracking_cfg(4))
    aw.rollout(env, 5)
    joints = ul.SceneEntityCfg("robot", joint_names=tb.JOINTS[1:3])
    joints.resolve(env.scene)

    def errors(part):
        return lambda p, _: np.concatenate(
            [p.anchor.rot.T @ (getattr(p.goal[n], part) - getattr(p.own[n], part)) for n in SOME]
        )

    heights = torch.stack([motion_of(env).robot_body_pos_w[:, TRACKED.index(n), 2] for n in SOME])
    most = heights.mean().item()

    def over_ground(p, _):
        return np.ravel([[min(p.own[n].pos[2], most), *p.own[n].rot[2, :2]] for n in SOME])

    for values, formula in (
        (mdp.motion_body_lin_vel_error_b(env, "motion", SOME), errors("lin_vel")),
        (mdp.motion_body_ang_vel_error_b(env, "motion", SOME), errors("ang_vel")),
        (mdp.robot_body_over_ground(env, "motion", most, SOME), over_ground),
        (mdp.robot_body_pos_b(env, "motion", ("shin",)), lambda p, _: p.seen_pos(p.own["shin"])),
        (
            mdp.motion_joint_state(env, "motion", joints),
            lambda p, _: np.r_[p.frame.joint_pos[1:3], p.frame.joint_vel[1:3]],
        ),
        (
            mdp.motion_joint_pos_error(env, "motion", joints),
            lambda p, t: (p.frame.joint_pos - t.joint_pos)[1:3],
        ),
    ):
        tb.assert_follows(values, lambda t, of=formula: of(Pair(env, t, clip), t), env, 1e-4)


def test_a_failure_also_counts_for_the_seconds_before_it(tracking_cfg):
    settings = {"adaptive_kernel_size": 2, "adaptive_lambda": 0.25, "adaptive_uniform_ratio": 1e-9}
    env = aw.start(tracking_cfg(1000, **settings))
    motion = env.command_manager.get_term("motion")
    bins = len(motion.bin_failed_count)
    motion.bin_failed_count[1] = 1
    env.reset()
    shares = torch.bincount((motion.time_steps - 1) * bins // motion.num_frames, minlength=2) / 1000
    # The last second is followed by itself, so it has the whole weight.
    assert shares.tolist() == pytest.approx([1 / 6, 5 / 6], abs=0.04)


def test_the_joint_error_the_way_ahead_and_the_phase_follow_the_clip(tracking_cfg):
    env = aw.start(tracking_cfg(3))
    motion = motion_of(env)
    aw.rollout(env, 3)
    motion.time_steps[:] = torch.tensor([5, 40, motion.num_frames - 2])
    frames, joints = motion.time_steps.tolist(), env.scene["robot"].data.joint_pos
    torch.testing.assert_close(
        mdp.motion_joint_pos_error(env, "motion"), motion.clip.joint_pos[frames] - joints
    )
    angles = np.outer(frames, [2 * np.pi * env.step_dt / period for period in (0.7, 3)])
    tb.assert_close(
        mdp.motion_phase(env, "motion", (0.7, 3)), np.c_[np.sin(angles), np.cos(angles)]
    )

    last = len(motion.cfg.body_names) - 1
    ways = mdp.motion_body_pos_ahead_b(env, "motion", (0, 0.2), motion.cfg.body_names[last:])
    for row, frame in enumerate(frames):
        clip, actual = motion.motion.body_pos_w, motion.robot_body_pos_w[row]
        drift = (actual - clip[frame])[motion.anchor_index] * torch.tensor([1, 1, 0])
        later = min(frame + round(0.2 / env.step_dt), motion.num_frames - 1)
        wanted = clip[[frame, later], last] + drift - actual[last]
        found = compat.quat_apply(motion.robot_anchor_quat_w[row], ways[row].view(2, 3))
        torch.testing.assert_close(found, wanted)


def test_a_clip_is_put_on_the_ground_by_its_lowest_colliding_point(tracking_cfg):
    env = aw.start(tracking_cfg(1, on_ground=True))
    clip, model = motion_of(env).clip, env.sim.backend.scene.model
    data, lowest, info = mujoco.MjData(model), [], env.scene["robot"].info
    for frame in range(len(clip.joint_pos)):
        root = (clip.body_pos_w[frame, 0], clip.body_quat_w[frame, 0])
        data.qpos[np.r_[info.root_qpos, info.joint_qpos]] = torch.cat(
            [*root, clip.joint_pos[frame]]
        ).numpy()
        mujoco.mj_kinematics(model, data)
        upward = compat.matrix_from_quat(torch.tensor(data.geom_xquat))[:, 2].numpy()
        lowest.append(
            (data.geom_xpos[:, 2] - (abs(upward) * model.geom_aabb[:, 3:]).sum(1))[info.geoms].min()
        )
    assert np.quantile(lowest, 0.25) == pytest.approx(0, abs=1e-5)
    moved = motion_of(aw.start(tracking_cfg(1))).clip.body_pos_w - clip.body_pos_w
    assert not moved[..., :2].any() and moved[..., 2].abs().min() > 0.01


def test_targets_lead_the_clip_by_its_velocity(tracking_cfg):
    cfg = tracking_cfg(2)
    cfg.actions = {
        "follow": mdp.MotionOffsetActionCfg(
            entity_name="robot",
            actuator_names=("left_.*",),
            command_name="motion",
            lead_time={".*hip": 0.1},
        )
    }
    env = aw.start(cfg)
    motion = motion_of(env)
    wanted = motion.joint_pos[:, :2] + motion.joint_vel[:, :2] * torch.tensor([0.1, 0])
    assert motion.joint_vel[:, :2].abs().min() > 0.01
    env.step(torch.zeros(2, 2))
    torch.testing.assert_close(env.scene["robot"].data.joint_pos_target[:, :2], wanted)


def test_replayed_joints_follow_the_clip_and_take_no_action(tracking_cfg):
    cfg, both = tracking_cfg(2), {"entity_name": "robot", "command_name": "motion"}
    cfg.actions = {
        "left": mdp.MotionReplayActionCfg(actuator_names=("left_.*",), lead_time=0.1, **both),
        "right": mdp.MotionOffsetActionCfg(actuator_names=("right_.*",), scale=0.5, **both),
    }
    env = aw.start(cfg)
    motion = motion_of(env)
    ids = [0, 1, *env.action_manager.get_term("right").target_ids]
    changes = torch.cat([0.1 * motion.joint_vel[:, :2], torch.full((2, 1), 0.5)], dim=1)
    wanted = motion.joint_pos[:, ids] + changes
    env.step(torch.ones(2, 1))
    torch.testing.assert_close(env.scene["robot"].data.joint_pos_target[:, ids], wanted)
    cfg.actions["left"].scale = 0.5
    with pytest.raises(ul.ConfigError, match="no action to scale"):
        aw.start(cfg)
