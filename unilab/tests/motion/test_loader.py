import awkward as aw
import numpy as np
import pytest
import torch

import unilab as ul


@pytest.fixture
def load(skeleton, tmp_path):
    def call(arrays, fps=None):
        np.savez(tmp_path / "clip.npz", **arrays)
        return ul.MotionLoader(skeleton).load(tmp_path / "clip.npz", fps)

    return call


def shuffled(arrays, kind):
    """The root stays first, as it does in a breadth-first order."""
    order = [0, *1 + np.random.default_rng(0).permutation(len(arrays[f"{kind}_names"]) - 1)]
    return {k: x.take(order, min(1, x.ndim - 1)) if kind in k else x for k, x in arrays.items()}


def nameless(arrays):
    return {k: x for k, x in arrays.items() if not k.endswith(("_names", "_version"))}


@pytest.mark.parametrize("kind", ["body", "joint"])
def test_another_order_is_matched_by_name_or_else_refused(load, arrays, kind):
    aw.assert_same(vars(load(shuffled(arrays, kind))), vars(load(nameless(arrays))))
    with pytest.raises(ul.ConfigError, match="another order"):
        load(nameless(shuffled(arrays, kind)))


def test_another_rate_is_resampled(load, arrays):
    slow = {k: x[::2] if x.ndim > 1 else x for k, x in arrays.items()} | {"fps": np.array([25])}
    truth, clip = load(arrays), load(slow, fps=50)
    assert clip.fps == 50 and 0 < len(truth.joint_pos) - len(clip.joint_pos) <= 2
    for key in ("joint_pos", "body_pos_w", "body_quat_w"):
        found = getattr(clip, key)
        torch.testing.assert_close(found[::2], getattr(truth, key)[: len(found) : 2])
    kept = clip.joint_pos[::2]
    torch.testing.assert_close(clip.joint_pos[1:-1:2], (kept[:-1] + kept[1:]) / 2)


def with_nan(values):
    values[7, 3] = np.nan
    return values


@pytest.mark.parametrize(
    ("key", "spoil", "message"),
    [
        ("joint_vel", None, "has no 'joint_vel'"),
        ("body_pos_w", with_nan, "'body_pos_w' is NaN or infinite in frame 7"),
        ("joint_pos", lambda x: x.astype(object), "'joint_pos' is a pickled array"),
        ("joint_vel", lambda x: x[1:], "'joint_vel' has shape"),
        ("body_quat_w", lambda x: np.roll(x, -1, -1), "not wxyz"),
        ("fps", lambda x: x * 0, "one positive number"),
        ("format_version", lambda x: x + 1, "version 2.*Upgrade"),
    ],
)
def test_a_bad_clip_is_refused_with_the_cause(load, arrays, key, spoil, message):
    values = arrays.pop(key)
    with pytest.raises(ul.UnilabError, match=message):
        load(arrays if spoil is None else {**arrays, key: spoil(values)})


@pytest.mark.parametrize("share", [0, 0.5, 0.999])
def test_a_cut_off_clip_is_refused(load, arrays, skeleton, tmp_path, share):
    load(arrays)
    path = tmp_path / "clip.npz"
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(ul.ConfigError, match="cut off"):
        ul.MotionLoader(skeleton).load(path)


def test_a_clip_with_damaged_bytes_is_refused_or_loads_whole(load, arrays, skeleton, tmp_path):
    arrays = {key: x[:3] if x.ndim > 1 else x for key, x in arrays.items()}
    clean, path = load(arrays), tmp_path / "clip.npz"
    content, refusals = path.read_bytes(), 0
    directory = content.index(b"PK\x01\x02")
    for place in (*range(0, 160, 3), *range(directory, directory + 12)):
        path.write_bytes(content[:place] + bytes([content[place] ^ 0x41]) + content[place + 1 :])
        try:
            aw.assert_same(vars(ul.MotionLoader(skeleton).load(path)), vars(clean))
        except ul.ConfigError as error:
            refusals += "clip.npz" in str(error)
    assert refusals > 40


def test_a_clip_whose_joints_start_with_the_root_loads(load, arrays):
    clean = load(arrays)
    for key, width in (("joint_pos", 7), ("joint_vel", 6)):
        arrays[key] = np.pad(arrays[key], ((0, 0), (width, 0)))
    aw.assert_same(vars(load(arrays)), vars(clean))


def test_a_pickle_is_refused_as_one(skeleton, tmp_path):
    (tmp_path / "clip.PKL").write_bytes(b"\x80\x04N.")
    with pytest.raises(ul.ConfigError, match="is a pickle"):
        ul.MotionLoader(skeleton).load(tmp_path / "clip.PKL")


def test_a_clip_under_the_ground_is_refused_unless_the_task_allows_it(load, arrays, tmp_path):
    with pytest.raises(ul.ConfigError, match="under the ground"):
        load(arrays | {"body_pos_w": arrays["body_pos_w"] - [0, 0, 0.7]})
    file = f"env.commands.motion.motion_file={tmp_path / 'clip.npz'}"
    with pytest.raises(ul.ConfigError, match="under the ground"):
        tracking(file)
    env = tracking(file, "env.commands.motion.require_physical=false")
    assert env.command_manager.get_term("motion").motion.body_pos_w[..., 2].min() < -0.5


def tracking(*settings):
    settings = ["env.scene.num_envs=4", "training.device=cpu", *settings]
    return aw.start(ul.load_task("g1_motion_tracking", settings))


def test_a_reset_puts_the_robot_on_its_targets():
    still = ("pose_range", "velocity_range")
    cfg = ul.load_task("g1_motion_tracking", ["env.scene.num_envs=4", "training.device=cpu"])
    vars(cfg.commands["motion"]).update({key: {} for key in still}, joint_position_range=(0, 0))
    motion = aw.start(cfg).command_manager.get_term("motion")
    assert len(motion.time_steps.unique()) > 2
    # Targets are those of the next frame.
    assert (motion.body_pos_relative_w - motion.robot_body_pos_w).norm(dim=2).max() < 0.08


def test_resetting_one_row_does_not_advance_the_clip_of_the_others():
    calm, disturbed = (tracking("env.commands.motion.sampling_mode=start") for _ in range(2))
    for action in aw.actions(calm, 8) * 0.1:
        seen = calm.step(action).obs["actor"]
        disturbed.step(action)
        assert torch.equal(seen[1:], disturbed.reset(env_ids=torch.tensor([0]))[0]["actor"][1:])
    assert disturbed.command_manager.get_term("motion").time_steps.tolist() == [1, 9, 9, 9]


def test_a_share_of_the_rows_start_on_the_first_frame():
    env = tracking("env.scene.num_envs=200", "env.commands.motion.start_ratio=0.3")
    frames = env.command_manager.get_term("motion").time_steps
    assert 40 < (frames == 1).sum() < 80 and len(frames.unique()) > 80
