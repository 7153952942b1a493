import awkward as aw
import pytest
import torch

import unilab as ul
from unilab import mdp


@pytest.fixture
def env():
    return aw.start(aw.plain_cfg())


def resolved(env, **fields):
    cfg = ul.SceneEntityCfg("robot", **fields)
    cfg.resolve(env.scene)
    return cfg


def test_patterns_resolve_in_the_entitys_order_or_their_own(env):
    patterns = ("right_hip", "left_.*")
    assert resolved(env, joint_names=patterns).joint_ids == [0, 1, 3]
    ordered = resolved(env, joint_names=patterns, preserve_order=True)
    assert (ordered.joint_ids, ordered.joint_names) == (
        [3, 0, 1],
        ("right_hip", "left_hip", "left_knee"),
    )
    assert resolved(env, body_names=".*").body_ids == slice(None)
    assert resolved(env, site_ids=[1]).site_names == ("toe",)
    assert env.scene["robot"].find_actuators("m_(left|knee)") == ([1, 2], ["m_knee", "m_left"])


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"joint_names": "left_nee"}, "Did you mean 'left_knee'"),
        ({"joint_names": "left"}, "No joint of entity 'robot' matches"),
        ({"joint_names": ("left_.*", ".*_hip")}, "matches both"),
        ({"joint_names": "*_hip"}, "not a valid regular expression"),
        ({"joint_names": "tail", "joint_ids": [0]}, r"have the ids \[2\]"),
        ({"body_ids": [9]}, "out of range"),
    ],
)
def test_a_selection_that_cannot_be_meant_is_refused(env, fields, message):
    with pytest.raises(ul.ConfigError, match=message):
        resolved(env, **fields)


def test_a_read_may_be_kept_or_edited(env):
    data = env.scene["robot"].data
    names = [name for name, value in vars(ul.EntityData).items() if isinstance(value, property)]
    kept = {name: getattr(data, name).clone() for name in names}
    for name in names:
        getattr(data, name).add_(1)
    aw.assert_same(kept, {name: getattr(data, name) for name in names})


@pytest.mark.parametrize(
    ("write", "read"),
    [
        ("write_root_link_velocity_to_sim", lambda d: d.body_link_vel_w[:, 0]),
        ("write_root_com_velocity_to_sim", lambda d: d.body_com_vel_w[:, 0]),
        (
            "write_root_link_velocity_b_to_sim",
            lambda d: torch.cat([d.root_link_lin_vel_b, d.root_link_ang_vel_b], 1),
        ),
    ],
)
def test_a_velocity_is_converted_with_the_pose_just_written(env, write, read):
    robot, rows = env.scene["robot"], torch.tensor([3, 1])
    quats = torch.nn.functional.normalize(torch.tensor([[1.0, 2, 3, 4], [4, -3, 1, 2]]))
    velocity = torch.arange(12.0).view(2, 6) / 5 - 1
    robot.write_root_link_pose_to_sim(torch.cat([torch.ones(2, 3), quats], 1), rows)
    getattr(robot, write)(velocity, rows)
    env.sim.forward()
    torch.testing.assert_close(read(robot.data)[rows], velocity)


def test_joint_writes_read_back_at_once_and_bodies_follow_the_commit(env):
    robot = env.scene["robot"]
    before = robot.data.site_pos_w
    robot.write_joint_position_to_sim(torch.tensor([[0.9, -0.7]]), [3, 0], [2])
    assert robot.data.joint_pos[2].tolist() == pytest.approx([-0.7, -0.4, 0.2, 0.9])
    assert torch.equal(robot.data.site_pos_w, before)
    env.sim.forward()
    assert (robot.data.site_pos_w != before).flatten(1).any(1).tolist() == [0, 0, 1, 0]


@pytest.mark.parametrize(("column", "joint"), [(0, "left_hip"), (1, "left_knee"), (2, "right_hip")])
def test_an_action_moves_only_its_own_joint(column, joint):
    cfg = aw.plain_cfg(1)
    cfg.sim.gravity, cfg.scene.terrain = (0, 0, 0), None
    env = aw.start(cfg)
    for _ in range(60):
        env.step(torch.eye(3)[None, column])
    offsets = dict(
        zip(env.scene["robot"].joint_names, mdp.joint_pos_rel(env)[0].tolist(), strict=True)
    )
    assert offsets.pop(joint) == pytest.approx(0.25 if "knee" in joint else 0.4, abs=0.01)
    assert all(abs(offset) < 0.01 for name, offset in offsets.items() if name != "tail")


def test_pd_in_torch_matches_pd_in_the_engine():
    runs = []
    for cls in (ul.BuiltinPositionActuatorCfg, ul.IdealPdActuatorCfg):
        cfg = aw.plain_cfg()
        cfg.sim.integrator = "euler"  # Otherwise the engine treats its own damping implicitly.
        robot = cfg.scene.entities["robot"]
        robot.spec_fn = aw.spec_without_actuators
        actuator = cls(target_names_expr=aw.ACTUATED, stiffness=9, damping=0.3, effort_limit=2)
        robot.articulation.actuators = (actuator,)
        runs.append(aw.rollout(aw.start(cfg), 10))
    torch.testing.assert_close(*runs, atol=1e-4, rtol=0)


def test_an_action_that_its_actuator_would_ignore_is_refused():
    effort = mdp.JointEffortActionCfg(entity_name="robot", actuator_names=(".*",))
    with pytest.raises(ul.ConfigError, match="follows position targets"):
        aw.start(aw.plain_cfg(actions={"joints": effort}))


def test_rows_can_have_origins_of_their_own():
    cfg = aw.plain_cfg()
    cfg.scene.env_spacing = 2
    env = aw.start(cfg)
    data = env.scene["robot"].data
    assert len(env.scene.env_origins.unique(dim=0)) == 4
    torch.testing.assert_close(
        data.root_link_pos_w - env.scene.env_origins, data.default_root_state[:, :3]
    )


def test_a_logical_entity_must_name_its_physical_root():
    cfg = aw.plain_cfg()
    cfg.scene.entities["walker"] = ul.EntityCfg(physical_entity="robot", root_body="base")
    cfg.scene.primary_entity = "walker"
    scene = aw.start(cfg).scene
    assert scene["walker"] is scene["robot"] is scene.primary_entity
    cfg.scene.entities["walker"].root_body = "shin"
    with pytest.raises(ul.ConfigError, match=r"descendant.*'base'"):
        aw.start(cfg)
