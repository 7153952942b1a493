"""What the adapter translates for Drake and the suite does not reach."""

import pytest
import torch

from unisim import (
    ContactSensorSpec,
    EntitySpec,
    InitialState,
    ObjectRef,
    SceneSpec,
    TerrainSpec,
    UnsupportedError,
    create_backend,
)

pytestmark = pytest.mark.engine(name="drake")

BOX = 'type="box" size="0.1 0.1 0.02"'
MASS = '<inertial pos="0.1 0 0.02" mass="1" diaginertia="0.01 0.02 0.02"/>'


def model(bodies, rest=""):
    return f"<mujoco><worldbody>{bodies}</worldbody>{rest}</mujoco>"


def loose(name, geom, pos, rest="", **state):
    source = model(f'<body name="b"><freejoint/><geom name="g" {geom}/></body>', rest)
    return EntitySpec(name=name, source=source, init_state=InitialState(pos=pos, **state))


def mechanism(bodies, rest=""):
    source = model(f'<body name="base">{bodies}</body>', rest)
    return SceneSpec(entities=[EntitySpec(name="m", source=source)])


def run(name, scene, steps, field):
    with create_backend(name, scene, 1) as backend:
        view = backend.get_view(field)
        backend.materialize()
        backend.step(backend.get_default("ctrl"), steps)
        assert not backend.diverged.any()
        return view[0].clone()


def assert_like_mujoco(scene, steps, field, atol):
    actual, expected = (run(name, scene, steps, field) for name in ("drake", "mujoco"))
    torch.testing.assert_close(actual, expected, atol=atol, rtol=0)
    return actual


def arm(name, joint="", pos="0 0 0", body=""):
    return (
        f'<body name="{name}" pos="{pos}" {body}>'
        f'<joint name="{name}" axis="0 1 0" damping="0.1" {joint}/>{MASS}</body>'
    )


MECHANISMS = {
    "several joints in a body, with references": mechanism(
        '<body pos="0 0.1 0" euler="10 20 30"><joint axis="0 1 0" pos="0.02 0 0.1" ref="20"/>'
        '<joint type="slide" axis="1 0 1" ref="0.1" damping="9"/>'
        f'<joint axis="1 0 0" pos="0 0.1 0" ref="-40"/>{MASS}</body>'
    ),
    "a spring": mechanism(arm("a", 'stiffness="2" springref="-50" ref="10"')),
    "gravity compensation": mechanism(arm("a", body='gravcomp="0.7"')),
    "two motors on a joint": mechanism(
        arm("a"),
        '<actuator><motor joint="a" gear="-2" forcerange="0 0.2"/><motor joint="a"/></actuator>'
        '<keyframe><key ctrl="1 -0.9"/></keyframe>',
    ),
    "a velocity servo under the joint's limit": mechanism(
        arm("a", 'actuatorfrcrange="-1.4 3"'),
        '<actuator><velocity joint="a" kv="1" gear="2"/></actuator>'
        '<keyframe><key ctrl="-9"/></keyframe>',
    ),
    "coupled joints": mechanism(
        arm("a", 'ref="10"') + arm("b", 'ref="-20"', "0 1 0"),
        '<equality><joint joint1="a" joint2="b" polycoef="0 -0.5 0 0 0"/></equality>',
    ),
    "a connection": mechanism(
        '<body name="a"><joint type="slide" axis="1 0 0"/><joint type="slide" axis="0 0 1"/>'
        f'<joint axis="0 1 0" damping="1"/>{MASS}</body>',
        '<equality><connect body1="a" body2="base" anchor="0.3 0 0"/></equality>',
    ),
    "a weld": mechanism(
        arm("a") + arm("b", 'stiffness="5"', "0 1 0", 'euler="0 40 0"'),
        '<equality><weld body1="a" body2="b" anchor="0.1 0.2 0.3"/></equality>',
    ),
}


@pytest.mark.parametrize("scene", MECHANISMS.values(), ids=MECHANISMS)
def test_a_mechanism_moves_as_in_mujoco(scene):
    moved = assert_like_mujoco(scene, 30, "qpos", 0.01) - run("mujoco", scene, 1, "qpos")
    assert moved.abs().max() > 0.04
    assert_like_mujoco(scene, 30, "body_pos", 0.005)


def test_each_shape_rests_at_its_size():
    wedge = '<asset><mesh name="m" vertex="0 0 0  .2 0 0  0 .2 0  .05 .05 .05"/></asset>'
    shapes = {
        'type="capsule" size="0.03 0.1" euler="0 90 0"': 0.03,
        'type="cylinder" size="0.1 0.04"': 0.04,
        'type="ellipsoid" size="0.1 0.08 0.05"': 0.05,
        'type="mesh" mesh="m" pos="0 0 -0.06"': 0.06,
    }
    entities = [loose(f"e{i}", geom, (i, 0, 0.07), wedge) for i, geom in enumerate(shapes)]
    heights = run("drake", SceneSpec(entities=entities, terrain=TerrainSpec()), 60, "qpos")[2::7]
    assert heights.tolist() == pytest.approx(list(shapes.values()), abs=0.002)


def slowing(backend):
    """Each row's impulse of friction over 0.3 s, as a share of the normal impulse."""
    before = backend.get_view("qvel").clone()
    backend.step(backend.get_default("ctrl"), 60)
    change = backend.get_view("qvel") - before
    return (-change[:, 0] / (change[:, 2] + 9.81 * 0.3)).tolist()


@pytest.mark.parametrize(
    ("geom", "expected"),
    [
        ('friction="0.05"', 0.2),
        ('friction="0.4"', 0.4),
        ('friction="0.05" priority="1"', 0.05),
        ('condim="1" friction="0.1"', 0.2),
        ('condim="1" priority="1"', 0.0),
    ],
)
def test_a_pair_takes_the_friction_of_the_higher_priority_or_else_the_larger(geom, expected):
    slider = loose("box", f"{BOX} {geom}", (0, 0, 0.02), lin_vel=(4, 0, 0))
    scene = SceneSpec(entities=[slider], terrain=TerrainSpec(friction=0.2))
    with create_backend("drake", scene, 1) as backend:
        backend.materialize()
        assert slowing(backend) == pytest.approx([expected], rel=0.05, abs=1e-3)


@pytest.mark.parametrize("heights", [None, torch.zeros(9, 9)], ids=["plane", "height field"])
def test_randomized_friction_can_change_which_geom_of_a_pair_decides(heights):
    slider = loose("box", f'{BOX} friction="0.1"', (0, 0, 0.02), lin_vel=(2, 0, 0))
    scene = SceneSpec(entities=[slider], terrain=TerrainSpec(heights=heights, friction=0.05))
    with create_backend("drake", scene, 2) as backend:
        backend.materialize()
        reset = backend.bind_packed_reset()
        reset.randomize("geom_friction", [1], 4.0, "scale", [backend.info.index("geom", "terrain")])
        reset.commit()
        assert slowing(backend) == pytest.approx([0.1, 0.2], rel=0.05)


def landing_on_ice(speed):
    """A box's height over the ice, and its linear velocity, in each substep from 0.25 to 0.6 s."""
    slider = loose("box", f'{BOX} friction="0.05"', (0, 0, 0.1), lin_vel=(speed, 0, 0))
    scene = SceneSpec(entities=[slider], terrain=TerrainSpec(friction=0.05))
    with create_backend("drake", scene, 1) as backend:
        qpos, qvel = backend.get_view("qpos")[0], backend.get_view("qvel")[0]
        backend.materialize()
        states = []
        for _ in range(120):
            backend.step(backend.get_default("ctrl"))
            states.append(torch.cat([qpos[2:3] - 0.02, qvel[:3]]))
    return torch.stack(states[50:]).T


def test_a_body_that_lands_without_sliding_comes_to_rest():
    height, *velocity = landing_on_ice(0)
    assert height[20:].abs().max() < 1e-4 and torch.stack(velocity)[:, 20:].abs().max() < 0.02


def test_a_body_that_lands_on_ice_keeps_sliding_and_does_not_bounce():
    height, forward, sideways, upward = landing_on_ice(2)
    fall = 9.81 * 0.005 * torch.arange(51, 121)
    torch.testing.assert_close(forward, 2 - 0.05 * fall, atol=0.02, rtol=0)
    assert sideways.abs().max() < 0.02
    # Drake's convex contact lifts a sliding body by friction * timestep * speed, and the box skips
    # at that height. So its upward speed is not zero, but it accounts for all of the error above.
    torch.testing.assert_close(forward, 2 - 0.05 * (fall + upward), atol=1e-3, rtol=0)
    torch.testing.assert_close(height.mean(), 0.05 * 0.005 * forward.mean(), atol=2e-4, rtol=0)
    assert height.max() < 0.002


def test_only_geoms_whose_masks_match_collide():
    entities = [
        loose("solid", 'size="0.1" contype="3" conaffinity="0"', (0, 0, 0.1)),
        loose("ghost", 'size="0.1" contype="2" conaffinity="4"', (0.05, 0, 0.1)),
    ]
    qpos = assert_like_mujoco(SceneSpec(entities=entities, terrain=TerrainSpec()), 40, "qpos", 2e-3)
    assert qpos[9] < 0 < qpos[2]


def test_a_patch_is_one_contact_with_its_normal_and_depth():
    fields = ("found", "force", "dist", "pos", "normal")
    sensor = ContactSensorSpec(
        name="c", primary=ObjectRef("geom", "box/g"), fields=fields, reduce="mindist"
    )
    box = loose("box", f'{BOX} mass="40"', (1, 2, 0.02))
    scene = SceneSpec(entities=[box], terrain=TerrainSpec(), sensors=[sensor])
    depth = 0.02 - run("drake", scene, 100, "body_pos")[-1, 2].item()
    found, force, dist, pos, normal = run("drake", scene, 100, "sensor:c").split([1, 3, 1, 3, 3])
    assert found == 1
    assert force.tolist() == pytest.approx([40 * 9.81, 0, 0], abs=1)
    assert depth > 1e-5 and dist.item() == pytest.approx(-depth, rel=0.05)
    assert [*pos, *normal] == pytest.approx([1, 2, 0, 0, 0, -1], abs=1e-3)


def test_a_ball_rolls_across_a_height_field_and_resumes_from_a_checkpoint():
    heights = 0.05 * torch.linspace(0, 8, 41).square().expand(11, -1) / 8
    ball = loose("ball", 'size="0.1"', (-3, 0, 0.11), lin_vel=(3, 0, 0), ang_vel=(0, 30, 0))
    scene = SceneSpec(entities=[ball], terrain=TerrainSpec(heights=heights, size=(8, 2)))
    with create_backend("drake", scene, 1) as backend:
        backend.materialize()
        qpos, ctrl = backend.get_view("qpos")[0], backend.get_default("ctrl")
        backend.step(ctrl, 100)
        saved = backend.state_dict()
        backend.step(ctrl, 150)
        end = qpos.tolist()
        # It has left its first patch far behind, and is still on the ground.
        assert end[0] > -0.5
        assert end[2] == pytest.approx(0.1 + 0.05 * (end[0] + 4) ** 2 / 8, abs=0.02)
        backend.load_state_dict(saved)
        backend.step(ctrl, 150)
        assert qpos.tolist() == end


@pytest.mark.parametrize(
    ("scene", "named"),
    [
        (SceneSpec(entities=[loose("e", 'size="1" condim="4"', (0, 0, 0))]), "torsional.*'e/g'"),
        (
            mechanism(arm("a"), '<equality><joint name="e" joint1="a"/></equality>'),
            "held to a constant.*'m/e'",
        ),
        (
            mechanism(arm("a"), '<tendon><fixed><joint joint="a" coef="1"/></fixed></tendon>'),
            "tendons",
        ),
    ],
)
def test_what_drake_would_drop_is_refused_by_name(scene, named):
    with pytest.raises(UnsupportedError, match=named):
        create_backend("drake", scene, 1)


def test_armature_on_a_free_joint_is_refused_and_changes_nothing():
    scene = SceneSpec(entities=[loose("ball", 'size="0.1"', (0, 0, 1))])
    with create_backend("drake", scene, 1) as backend:
        backend.materialize()
        reset = backend.bind_packed_reset()
        reset.randomize("gravity", None, 0.0, "scale")
        reset.randomize("dof_armature", None, 1.0, "add")
        with pytest.raises(UnsupportedError, match="'dof_armature' on the free joint"):
            reset.commit()
        backend.step(backend.get_default("ctrl"), 20)
        assert not backend.get_view("dof_armature").any()
        assert backend.get_view("qvel")[0, 2] == pytest.approx(-0.981)


def test_a_row_in_which_drake_fails_diverges_alone_with_a_reason_and_recovers(caplog):
    scene = SceneSpec(entities=[loose("box", BOX, (0, 0, 0.019))], terrain=TerrainSpec())
    with create_backend("drake", scene, 2) as backend:
        backend.materialize()
        reset, ctrl = backend.bind_packed_reset(), backend.get_default("ctrl")
        reset.stage("body_wrench", [1], torch.tensor([1e38, 0, -1e38, 1e38, 1e38, 1e38]))
        reset.commit()
        backend.step(ctrl, 20)
        assert backend.diverged.tolist() == [False, True]
        assert "Drake failed in environment 1" in caplog.text
        healthy = backend.get_view("qpos")[0].clone()
        reset.begin_episode([1])
        reset.commit()
        backend.step(ctrl, 20)
        assert not backend.diverged.any()
        assert torch.equal(backend.get_view("qpos")[1], healthy)
