"""What the adapter translates for SuperDex, beyond what the conformance suite asks."""

import gc
import os
import subprocess
import sys

import pytest
import torch

from unisim import (
    ContactSensorSpec,
    EntitySpec,
    EntityVariant,
    InitialState,
    InvalidRequestError,
    ObjectRef,
    SceneSpec,
    SensorSpec,
    TerrainSpec,
    UnsupportedError,
    create_backend,
)
from unisim.scene.terrain import height_at

pytestmark = pytest.mark.engine(name="superdex")

WEDGE = """<asset><mesh name="m" vertex="-.1 -.05 -.03  .1 -.05 -.03  .1 .05 -.03  -.1 .05 -.03
    -.07 -.04 .03  .04 -.04 .03  .04 .04 .03  -.07 .04 .03"/></asset>"""
# Each lies flat, 3 cm above and below its origin.
SHAPES = [
    'size=".03"',
    'type="box" size=".08 .05 .03"',
    'type="capsule" size=".03 .08" euler="0 90 0"',
    'type="cylinder" size=".07 .03"',
    'type="ellipsoid" size=".08 .06 .03"',
    'type="mesh" mesh="m"',
]


def model(bodies, rest=""):
    return f"<mujoco><worldbody>{bodies}</worldbody>{rest}</mujoco>"


def loose(name, geom, pos, **state):
    source = model(f'<body name="b"><freejoint/><geom name="g" {geom}/></body>', WEDGE)
    return EntitySpec(name=name, source=source, init_state=InitialState(pos=pos, **state))


def run(scene, steps, fields, ctrl=None, name="superdex", rows=2, **options):
    """The values of `fields` after each step."""
    with create_backend(name, scene, rows, device="cpu", **options) as backend:
        views, history = [backend.get_view(field) for field in fields], []
        backend.materialize()
        for _ in range(steps):
            backend.step(backend.get_default("ctrl") if ctrl is None else ctrl, 4)
            history.append(torch.cat([view.flatten(1) for view in views], dim=1))
        assert not backend.diverged.any()
        return torch.stack(history)


def arm(scale):
    return model(
        f"""<body pos="0 0 {scale}" euler="10 0 20"><geom size=".02"/>
        <body pos=".1 0 0" euler="0 0 30">
          <joint name="a" axis="0 1 {scale - 1}" pos=".02 0 {scale / 20}" ref="20"
            stiffness="{scale}" springref="-30" damping="1.5" actuatorfrcrange="-1.5 1.5"/>
          <joint name="d" type="slide" axis="0 1 1" stiffness="200" damping="9" ref=".1"
            springref=".1"/>
          <geom size=".03" type="capsule" fromto="0 0 0 {scale / 5} 0 0"/>
          <body pos="{scale / 5} 0 0"><joint name="b" axis="0 -.6 -.8" range="-{20 * scale} 9"/>
            <geom size=".04" pos=".1 0 0"/>
            <body pos=".1 .2 0"><joint name="c" type="slide" damping=".2"/><geom size=".03"/>
              <body pos="0 0 .1" euler="40 0 0"><geom size=".02"/><site name="imu"/>
        </body></body></body></body></body>""",
        f"""<equality><joint joint1="c" joint2="b" polycoef="0 {scale / 10} 0 0 0"/></equality>
        <actuator>
          <position joint="b" kp="3" kv=".2" gear="-2" forcerange="-.3 .3"/>
          <position joint="a" kp="{5 * scale}" kv=".1" ctrlrange="-.5 .5"/>
          <velocity joint="a" kv=".3" gear="2"/>
          <general joint="c" gainprm="2" biastype="affine" biasprm=".1 -1 -.2"/>
        </actuator>""",
    )


ARMS = SceneSpec(
    entities=[EntitySpec(name="arm", source=arm(1.0), variants=[EntityVariant(source=arm(1.3))])]
)
ARM_CTRL = torch.tensor([[0.6, 2.0, -1.0, 0.2], [-0.4, -0.3, 1.0, -0.5]])


def test_actuators_springs_limits_and_couplings_settle_each_variant_as_in_mujoco():
    fields = ("qpos", "body_pos", "actuator_force", "qfrc_actuator")
    actual, expected = (run(ARMS, 100, fields, ARM_CTRL, name) for name in ("superdex", "mujoco"))
    torch.testing.assert_close(actual[-1], expected[-1], atol=0.01, rtol=0)


def test_bodies_with_several_joints_or_none_have_the_poses_and_velocities_of_mujoco():
    qpos, qvel = torch.rand(2, 2, 4, generator=torch.Generator().manual_seed(0))
    states = []
    for name in ("superdex", "mujoco"):
        with create_backend(name, ARMS, 2, device="cpu") as backend:
            backend.materialize()
            backend.set_state_tensor([0, 1], qpos, qvel)
            states.append(backend.get_body_state("arm").clone())
    torch.testing.assert_close(*states, atol=1e-5, rtol=0)


def test_a_wheel_keeps_its_speed_and_an_imu_on_its_rim_feels_the_whirl():
    wheel = '<body><joint name="axle"/><geom size=".1"/><site name="imu" pos=".1 0 0"/></body>'
    spinning = InitialState(joint_vel={"axle": 10.0})
    scene = SceneSpec(
        entities=[EntitySpec(name="wheel", source=model(wheel), init_state=spinning)],
        sensors=[SensorSpec(name="imu", kind="accelerometer", obj=ObjectRef("site", "wheel/imu"))],
    )
    end = run(scene, 50, ["qpos", "qvel", "sensor:imu"])[-1, 0]
    assert end.tolist() == pytest.approx([10, 10, -10, 0, 9.81], abs=0.02)


def test_every_shape_rests_on_the_ground_and_carries_a_ball_at_its_true_height():
    entities = []
    for i, shape in enumerate(SHAPES):
        base = model(f"<body><geom {shape}/></body>", WEDGE)
        ball = model('<body><joint type="slide"/><geom size=".01"/></body>')
        entities += [
            loose(f"loose{i}", shape, (i, 0, 0.035)),
            EntitySpec(name=f"base{i}", source=base, init_state=InitialState(pos=(i, 1, 1))),
            EntitySpec(name=f"ball{i}", source=ball, init_state=InitialState(pos=(i, 1, 1.045))),
        ]
    end = run(SceneSpec(entities=entities, terrain=TerrainSpec()), 15, ["qpos"], rows=1)[-1, 0]
    assert end[2::8].tolist() == pytest.approx([0.03] * 6, abs=1e-3)
    assert end[7::8].tolist() == pytest.approx([-0.005] * 6, abs=1e-3)


def test_a_stack_has_one_contact_for_each_pair_which_carries_the_weight_above():
    box = 'type="box" size=".05 .05 .05" mass="1"'
    top, bottom = ObjectRef("geom", "top/g"), ObjectRef("geom", "bottom/g")
    scene = SceneSpec(
        entities=[loose("top", box, (0, 0, 0.15)), loose("bottom", box, (0, 0, 0.05))],
        terrain=TerrainSpec(),
        sensors=[
            ContactSensorSpec(name="between", primary=top, secondary=bottom),
            ContactSensorSpec(name="ground", primary=ObjectRef("geom", "terrain")),
        ],
    )
    end = run(scene, 15, ["sensor:between", "sensor:ground"], rows=1)[-1, 0]
    assert end.tolist() == pytest.approx([1, 0, 0, -9.81, 1, 0, 0, 19.62], abs=0.1)


def test_priority_and_condim_decide_how_far_a_body_slides():
    surfaces = {'priority="1" friction=".3"': 0.3, 'friction=".3"': 1.0}
    entities = [
        loose(f"box{i}", f'type="box" size=".1 .1 .01" {surface}', (0, i, 0.01), lin_vel=(1, 0, 0))
        for i, surface in enumerate([*surfaces, 'priority="1" condim="1"'])
    ]
    end = run(SceneSpec(entities=entities, terrain=TerrainSpec()), 20, ["qpos"], rows=1)[-1, 0]
    expected = [1 / (2 * friction * 9.81) for friction in surfaces.values()]
    assert end[::7].tolist() == pytest.approx([*expected, 0.4], abs=0.005)


def test_a_height_field_has_the_triangles_that_a_scan_sees_and_ends_at_its_edge():
    heights, size = torch.tensor([[0.0, 0.1, 0.0], [0.1, 0.0, 0.2]]), (4.0, 1.0)
    spots = torch.tensor([[-1.2, 0.1], [-0.7, -0.2], [0.8, 0.1], [1.2, -0.1], [2.02, 0.45]])
    ground = height_at(heights, size, spots)[0]
    ball = model('<body><joint type="slide"/><geom size=".01"/></body>')
    entities = [
        EntitySpec(name=f"ball{i}", source=ball, init_state=InitialState(pos=(*xy, z + 0.02)))
        for i, (xy, z) in enumerate(zip(spots.tolist(), ground.tolist(), strict=True))
    ]
    scene = SceneSpec(entities=entities, terrain=TerrainSpec(heights=heights, size=size))
    *resting, beyond = run(scene, 10, ["qpos"], rows=1)[-1, 0].tolist()
    assert resting == pytest.approx([-0.01] * 4, abs=1e-3)
    assert beyond == pytest.approx(-9.81 * 0.2 * 0.205 / 2, abs=1e-3)


def test_the_number_of_threads_changes_nothing():
    ctrl = ARM_CTRL.repeat(3, 1)[:5] * torch.linspace(0.5, 1, 5)[:, None]
    one, three = (run(ARMS, 5, ["qpos"], ctrl, rows=5, num_threads=n) for n in (1, 3))
    assert torch.equal(one, three)


@pytest.mark.parametrize(
    ("bodies", "rest", "named"),
    [
        ('<freejoint/><geom name="g" size=".1" condim="4"/>', "", "rolling friction.*'e/g'"),
        ('<joint name="j" type="free" damping="1"/><geom size=".1"/>', "", "free joint .*'e/j'"),
        ('<body name="c" gravcomp="1"><joint/><geom size=".1"/></body>', "", "gravcomp .*'e/c'"),
        (
            '<freejoint/><geom size=".1"/>',
            '<equality><connect name="pin" body1="b" anchor="0 0 1"/></equality>',
            "connect or weld .*'e/pin'",
        ),
        (
            '<joint name="j"/><joint name="k" type="slide"/><geom size=".1"/>',
            '<equality><joint joint1="j" joint2="k" polycoef="0 1 1 0 0"/></equality>',
            "nonlinear coupling",
        ),
    ],
)
def test_what_the_engine_would_drop_is_refused_by_name(bodies, rest, named):
    entity = EntitySpec(name="e", source=model(f'<body name="b">{bodies}</body>', rest))
    with pytest.raises(UnsupportedError, match=named):
        create_backend("superdex", SceneSpec(entities=[entity]), 1, device="cpu")


BALL = SceneSpec(entities=[loose("ball", SHAPES[0], (0, 0, 1))])


def test_damping_written_to_a_free_joint_is_refused_and_changes_nothing():
    with create_backend("superdex", BALL, 2, device="cpu") as backend:
        backend.materialize()
        reset = backend.bind_packed_reset()
        reset.stage("qvel", [0], torch.ones(1, 6))
        reset.randomize("dof_damping", [1], 0.1, "add")
        with pytest.raises(UnsupportedError, match="'dof_damping' on the free joint"):
            reset.commit()
        backend.step(backend.get_default("ctrl"))
        assert torch.equal(*backend.get_view("qvel"))
        assert not backend.get_view("dof_damping").any()


def test_a_damaged_checkpoint_is_refused_and_the_backend_steps_on():
    with create_backend("superdex", BALL, 2, device="cpu") as backend:
        backend.materialize()
        state = backend.state_dict()
        state["engine"]["scenes"].zero_()
        with pytest.raises(InvalidRequestError, match="saved state"):
            backend.load_state_dict(state)
        backend.step(backend.get_default("ctrl"))
        assert backend.get_view("qvel")[:, 2].tolist() == pytest.approx([-9.81 * 0.005] * 2)


in_process = pytest.mark.skipif(sys.version_info < (3, 12), reason="A worker holds the engine.")


@in_process
def test_a_backend_that_is_dropped_frees_its_scenes():
    from unisim.backend.superdex.runtime import sdp

    backend = create_backend("superdex", BALL, 1, device="cpu")
    backend.materialize()
    handle = backend._engine.rows[0].scene.get_handle()
    assert sdp.get_scene(handle) is not None
    del backend
    gc.collect()
    assert sdp.get_scene(handle) is None


@in_process
@pytest.mark.slow
def test_an_engine_already_imported_in_single_precision_is_refused():
    code = "import superdex.physics, unisim.backend.superdex.runtime"
    env = {**os.environ, "SUPERDEX_PRECISION": "fp32"}
    done = subprocess.run([sys.executable, "-c", code], env=env, capture_output=True, text=True)
    assert "UnavailableError: Backend 'superdex' needs double precision" in done.stderr
