import socket

import awkward as aw
import pytest
import torch

import unilab as ul
from unilab.cli import main
from unilab.motion import convert_csv


def lines(table, mark=","):
    return [mark.join(map(repr, row)) for row in table.tolist()]


@pytest.fixture
def convert(skeleton, tmp_path):
    def call(text, fps=50, **options):
        (tmp_path / "clip.csv").write_bytes(text.encode())
        return convert_csv(tmp_path / "clip.csv", skeleton, fps, 50, **options)

    return call


def test_a_csv_gives_back_the_clip_that_it_was_taken_from(convert, table, arrays):
    clip = convert("\n".join(lines(table)))
    for key in ("joint_pos", "body_pos_w"):
        torch.testing.assert_close(getattr(clip, key), torch.from_numpy(arrays[key][:50]))


def test_velocities_are_in_the_world_and_at_the_csvs_rate(convert, table):
    time = torch.arange(61.0) / 60
    table = table[:1].repeat(61, 1)
    table[:, 0], table[:, 10] = 1.5 * time, 0.3 * time
    table[:, 3:7] = torch.stack([0 * time, 0 * time, time.sin(), time.cos()], dim=1)
    clip = convert("\n".join(lines(table)), fps=60)
    assert len(clip.joint_pos) == 50
    found = [clip.body_lin_vel_w[:, 0], clip.body_ang_vel_w[:, 0], clip.joint_vel[:, 3:4]]
    wanted = torch.tensor([1.5, 0, 0, 0, 0, 2, 0.3]).expand(50, 7)
    torch.testing.assert_close(torch.cat(found, dim=1), wanted, atol=1e-3, rtol=0)


def test_untidy_csvs_load_as_the_clean_one(convert, table, skeleton):
    header = ["x", "y", "z", "qx", "qy", "qz", "qw", *skeleton.joint_names]
    backwards = [*range(7), *range(len(header) - 1, 6, -1)]
    in_words = [name.removesuffix("_joint").replace("_", " ").title() for name in header]
    clean = convert("\n".join(lines(table)))
    for text in (
        "\ufeff" + "\r\n".join([",".join(header), *lines(table), ""]),
        "\n".join([",".join(header[i].upper() for i in backwards), *lines(table[:, backwards])]),
        "\n".join([",".join(in_words[i] for i in backwards), *lines(table[:, backwards])]),
        "\n\n".join(lines(table, ";")) + "\n;;;\n",
        "\n".join(lines(table, ";")).replace(".", ","),
        "\n".join(lines(table)).replace("-", "\N{MINUS SIGN}"),
        "\n".join(["Take one", "", ",".join(header), ",".join(["rad"] * 36), *lines(table)]),
        "\n".join([",".join(header[i] for i in backwards), *lines(table[:, backwards])]),
    ):
        aw.assert_same(vars(convert(text)), vars(clean))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda rows: [], "no rows"),
        (lambda rows: [*rows, rows[0][:40]], "Line 52 has . columns, not 36"),
        (lambda rows: [rows[0], "nan," + rows[1].partition(",")[2]], "Line 2, column 1"),
        (
            lambda rows: ["# A note", rows[0], "#N/A," + rows[1].partition(",")[2]],
            "Line 3, column 1",
        ),
        (lambda rows: rows[:2], "from 3 to"),
    ],
)
def test_a_bad_csv_is_refused_with_its_line(convert, table, spoil, message):
    with pytest.raises(ul.ConfigError, match=message):
        convert("\n".join(spoil(lines(table))))


def test_a_header_with_joints_before_the_root_is_refused(convert, table, skeleton):
    header = [*skeleton.joint_names, "x", "y", "z", "qx", "qy", "qz", "qw"]
    with pytest.raises(ul.ConfigError, match="among the first 7 columns"):
        convert("\n".join([",".join(header), *lines(table.roll(-7, 1))]))


def test_the_wrong_order_is_noticed_in_a_clip_that_turns_around(convert, table):
    half_yaw = torch.linspace(0, torch.pi / 2, len(table))
    table[:, 3:7] = torch.stack([half_yaw.cos(), 0 * half_yaw, 0 * half_yaw, half_yaw.sin()], 1)
    with pytest.raises(ul.ConfigError, match="--quat-order"):
        convert("\n".join(lines(table)))
    assert convert("\n".join(lines(table)), quat_order="wxyz").body_quat_w[0, 0, 0] == 1


def test_the_wrong_order_of_quaternion_is_noticed(convert, table):
    table[:, 3:7] = torch.tensor([1.0, 0, 0, 0])
    with pytest.raises(ul.ConfigError, match="--quat-order"):
        convert("\n".join(lines(table)))
    assert convert("\n".join(lines(table)), quat_order="wxyz").body_quat_w[0, 0, 0] == 1


@pytest.mark.slow
def test_a_local_clip_is_converted_trained_on_and_played_with_no_network(
    table, tmp_path, monkeypatch
):
    attempts = []
    for name in ("connect", "connect_ex", "sendto"):
        monkeypatch.setattr(socket.socket, name, lambda *args: attempts.append(args))
    monkeypatch.setattr(socket, "getaddrinfo", lambda *args, **_: attempts.append(args))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in.csv").write_text("\n".join(lines(table)))
    for command in (
        "motion convert in.csv mine.npz --fps 50 --out-fps 40",
        "train task=g1_motion_tracking env.commands.motion.motion_file=mine.npz"
        " env.scene.num_envs=4 training.max_iterations=1 training.run_dir=run",
        "play run --video out.mp4 --seconds 0.1",
        "motion record run --out again.npz --seconds 0.2",
    ):
        assert main(command.split()) == 0
    with ul.TrainedRun("run").make_env(1) as env:
        assert env.command_manager.get_term("motion").num_frames == 49
    assert (tmp_path / "out.mp4").stat().st_size > 1000 and attempts == []


def test_a_header_whose_names_nearly_match_is_never_read_by_position(convert, table, skeleton):
    root, names = ["x", "y", "z", "qx", "qy", "qz", "qw"], skeleton.joint_names[::-1]
    rows = lines(table[:, [*range(7), *range(35, 6, -1)]])
    with_units = ",".join([*root, *(f"dof_{name} (rad)" for name in names)])
    clean = convert("\n".join(lines(table)))
    aw.assert_same(vars(convert("\n".join([with_units, *rows]))), vars(clean))
    shortened = ",".join([*root, *names]).replace("left", "l").replace("right", "r")
    with pytest.raises(ul.ConfigError, match="Did you mean 'l_hip_pitch_joint'"):
        convert("\n".join([shortened.replace("waist", "w"), *rows]))


@pytest.mark.parametrize(
    ("columns", "factor", "fps", "message"),
    [
        (slice(3), 100, 50, "in metres"),
        (2, 0, 50, "under the ground"),
        (10, -3, 50, "'left_knee_joint' is over 0.5 rad beyond its range"),
        (slice(2), 100, 500, "too fast"),
    ],
)
def test_a_clip_that_cannot_be_physical_is_refused_with_the_likely_cause(
    convert, table, columns, factor, fps, message
):
    table[:, columns] *= factor
    with pytest.raises(ul.ConfigError, match=message):
        convert("\n".join(lines(table)), fps=fps)
