"""What the adapter translates for Motrix, against the `mujoco` backend or Newton's laws."""

import pytest
import torch

from unisim import (
    CapacityError,
    ContactSensorSpec,
    EntitySpec,
    EntityVariant,
    InitialState,
    ObjectRef,
    SceneSpec,
    SimOptions,
    TerrainSpec,
    UnsupportedError,
    create_backend,
)

pytestmark = pytest.mark.engine(name="motrix")

WEDGE = """<asset><mesh name="wedge"
  vertex="-.1 -.1 0  .2 -.1 0  -.1 .1 0  .2 .1 0  -.1 -.1 .1  -.1 .1 .1"/></asset>"""


def model(bodies, rest=""):
    return f"<mujoco><worldbody>{bodies}</worldbody>{rest}</mujoco>"


def loose(name, geom, pos, rest="", kinematic=False, **state):
    source = model(f'<body name="b"><freejoint/><geom name="g" {geom}/></body>', rest)
    state = InitialState(pos=pos, **state)
    return EntitySpec(name=name, source=source, init_state=state, kinematic=kinematic)


def alone(bodies, rest="", **options):
    entities = [EntitySpec(name="it", source=model(bodies, rest))]
    return SceneSpec(entities=entities, options=SimOptions(**options))


def run_both(scene, steps, fields, ctrl=None, prepare=lambda backend: None):
    """The values of `fields` after each step, on Motrix and on MuJoCo."""
    runs = []
    for name in ("motrix", "mujoco"):
        with create_backend(name, scene, 2) as backend:
            views, history = [backend.get_view(field) for field in fields], []
            backend.materialize()
            prepare(backend)
            for _ in range(steps):
                backend.step(backend.get_default("ctrl") if ctrl is None else ctrl, 4)
                history.append(torch.cat([view.flatten(1) for view in views], dim=1))
            runs.append(torch.stack(history))
    return runs


def commit(backend, field, values, rows=None):
    reset = backend.bind_packed_reset()
    reset.stage(field, rows, values)
    reset.commit()


JOINTS = {
    "reference": ('ref="20"', '<position joint="a" kp="3" kv=".3"/>'),
    "spring": ('ref="20" stiffness="2" springref="-30" damping=".1"', '<motor joint="a"/>'),
    "limit": ('ref="10" range="-5 25"', '<motor joint="a"/>'),
    "slide": ('type="slide" ref=".1" stiffness="9" springref=".3"', '<motor joint="a"/>'),
    "gear": ("", '<position joint="a" kp="1" kv=".1" gear="-2" forcerange="-.3 .3"/>'),
    "velocity": ("", '<velocity joint="a" kv=".1" gear="2" ctrlrange="-.5 .5"/>'),
    "affine": ("", '<general joint="a" gainprm="2" biastype="affine" biasprm=".1 -1 -.2"/>'),
    "joint force": ('actuatorfrcrange="-.2 .2"', '<motor joint="a" gear="2"/>'),
    "friction": ('frictionloss=".2"', '<motor joint="a"/>'),
}


@pytest.mark.parametrize(("joint", "actuator"), JOINTS.values(), ids=JOINTS)
def test_joints_and_actuators_move_as_in_mujoco(joint, actuator):
    body = f"""<body gravcomp=".4"><joint name="a" axis="0 1 .2" pos=".02 0 .05" {joint}/>
      <geom size=".1" pos=".05 0 0" mass="1"/></body>"""
    scene = alone(body, f"<actuator>{actuator}</actuator>", timestep=0.001)
    fields = ("qpos", "body_pos", "qfrc_actuator")
    actual, expected = run_both(scene, 40, fields, torch.tensor([[0.6], [-0.9]]))
    torch.testing.assert_close(actual, expected, atol=0.01, rtol=0)


EQUALITIES = {
    "joint": '<joint joint1="a" joint2="b" polycoef=".1 -.5 .3 0 0"/>',
    "held joint": '<joint joint1="a" polycoef=".2 0 0 0 0"/>',
    "connect": '<connect body1="b" body2="a" anchor=".1 .1 0"/>',
    "connect to the world": '<connect body1="b" anchor=".1 .1 0"/>',
    "connect sites": '<connect site1="b" site2="a"/>',
    "weld": '<weld body1="b" body2="a" anchor=".1 .1 0"/>',
    "weld with a pose": '<weld body1="a" body2="b" relpose=".2 0 .05 .99 0 .14 0"/>',
    "weld sites": '<weld site1="b" site2="a"/>',
}


@pytest.mark.parametrize("equality", EQUALITIES.values(), ids=EQUALITIES)
def test_equality_constraints_hold_as_in_mujoco(equality):
    bodies = """<body><body name="a"><joint name="a" axis="0 1 0" damping=".2"/>
        <geom size=".05" pos=".1 0 0"/><site name="a" pos=".3 0 0"/></body>
      <body name="b" pos=".2 0 0"><joint type="slide" axis="1 0 0" stiffness="50" damping="5"/>
        <joint type="slide" stiffness="50" damping="5"/><joint name="b" axis="0 1 0" damping=".2"/>
        <geom size=".05" pos=".05 0 0" contype="0" conaffinity="0"/><site name="b" pos=".1 0 0"/>
      </body></body>"""
    actual, expected = run_both(alone(bodies, f"<equality>{equality}</equality>"), 25, ["qpos"])
    torch.testing.assert_close(actual[-1], expected[-1], atol=0.02, rtol=0)


def test_welded_and_offset_bodies_have_their_own_velocities_masses_and_wrenches():
    bodies = """<body><freejoint/><geom size=".1" pos=".05 0 0"/>
      <body pos="0 .3 0" euler="20 0 40"><geom size=".1" pos="0 .02 .1"/>
        <body pos=".3 0 0" euler="0 30 0"><joint pos="0 .1 .1" axis="1 0 0"/>
          <joint pos=".1 -.1 0" axis="0 1 0"/><geom size=".1" pos=".1 0 0"/>
          <body pos=".3 0 .1" euler="50 0 0"><geom size=".1" pos="0 .1 0"/>
      </body></body></body></body>"""

    def prepare(backend):
        generator = torch.Generator().manual_seed(0)
        commit(backend, "qvel", torch.randn(2, 8, generator=generator))
        commit(backend, "body_wrench", torch.randn(2, 5, 6, generator=generator))
        for field in ("body_mass", "body_inertia", "body_ipos"):
            default = backend.get_default(field)
            scale = 1 + torch.rand(2, 5, generator=generator)
            commit(backend, field, default * (scale if default.ndim == 2 else scale[..., None]))

    fields = ("qvel", "body_lin_vel", "body_ang_vel")
    actual, expected = run_both(alone(bodies, timestep=0.002), 5, fields, prepare=prepare)
    torch.testing.assert_close(actual, expected, atol=2e-3, rtol=0)


def test_variants_that_differ_in_their_trees_move_each_as_its_own():
    def arm(x):
        return model(
            f'<body><joint axis="0 1 0" pos="{x} 0 0"/><geom size=".1" pos=".3 0 0"/></body>'
        )

    entity = EntitySpec(name="arm", source=arm(0), variants=[EntityVariant(source=arm(0.2))])
    actual, expected = run_both(SceneSpec(entities=[entity]), 5, ("qpos", "body_lin_vel"))
    torch.testing.assert_close(actual, expected, atol=1e-3, rtol=0)


def test_priority_and_condim_decide_how_far_a_body_slides():
    surfaces = ['priority="1" friction=".3"', 'friction=".3"', 'priority="1" condim="1"']
    entities = [
        loose(f"box{i}", f'type="box" size=".1 .1 .02" {surface}', (0, i, 0.02), lin_vel=(1, 0, 0))
        for i, surface in enumerate(surfaces)
    ]
    actual, expected = run_both(SceneSpec(entities=entities, terrain=TerrainSpec()), 20, ["qpos"])
    torch.testing.assert_close(actual[-1, :, ::7], expected[-1, :, ::7], atol=0.01, rtol=0)


@pytest.mark.parametrize(("exclude", "touching"), [("", 1), ('<exclude body1="a" body2="c"/>', 0)])
def test_pairs_are_filtered_as_in_mujoco(exclude, touching):
    """A fixed base touches its child, and so does a grandparent, but a moving parent does not."""
    chain = """<body name="base"><geom size=".1"/>
      <body name="a" pos=".199 0 0"><joint/><geom size=".1"/>
        <body name="b" pos=".1 .15 0"><joint/><geom size=".1"/>
          <body name="c" pos=".099 -.15 0"><joint/><geom size=".1"/></body>
          <body name="welded" pos="-.1 0 .05"><geom size=".1"/></body></body></body></body>"""
    sensors = [
        ContactSensorSpec(name=n, primary=ObjectRef("body", f"chain/{n}"), fields=("found",))
        for n in ("base", "b", "c", "welded")
    ]
    entity = EntitySpec(name="chain", source=model(chain, f"<contact>{exclude}</contact>"))
    scene = SceneSpec(entities=[entity], sensors=sensors, options=SimOptions(timestep=1e-4))
    for run in run_both(scene, 1, [f"sensor:{sensor.name}" for sensor in sensors]):
        assert run[0, 0].tolist() == [1, 0, touching, 0]


def test_height_field_cells_are_split_as_in_mujoco():
    heights = torch.zeros(3, 4)
    heights[1, 1] = 0.3  # Which triangles rise to it depends on the diagonal.
    spots = [(-1.2, -0.6), (-1.3, 0.8), (0.3, -0.8), (-0.1, 0.7)]
    balls = [loose(f"ball{i}", 'size=".05"', (*xy, 0.2)) for i, xy in enumerate(spots)]
    scene = SceneSpec(entities=balls, terrain=TerrainSpec(heights=heights - 0.05, size=(3, 2)))
    actual, expected = run_both(scene, 16, ["body_pos"])
    torch.testing.assert_close(actual[-1], expected[-1], atol=5e-3, rtol=0)


def test_a_mesh_rests_on_the_face_that_it_does_in_mujoco():
    wedge = loose("wedge", 'type="mesh" mesh="wedge" euler="10 0 0"', (0, 0, 0.03), WEDGE)
    actual, expected = run_both(SceneSpec(entities=[wedge], terrain=TerrainSpec()), 25, ["qpos"])
    torch.testing.assert_close(actual[-1], expected[-1], atol=5e-3, rtol=0)


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("other", ["loose", "kinematic", "fixed"])
@pytest.mark.parametrize("shape", ['size=".1"', 'type="box" size=".1 .1 .1"'])
def test_a_contact_sensor_reads_the_force_that_moves_a_body(shape, other, order):
    """Motrix writes friction in a frame whose handedness depends on the order of the geoms."""
    block = 'type="box" size=".1 .1 .1"'
    obstacle = loose("other", block, (0, 0, 0), kinematic=other == "kinematic")
    if other == "fixed":
        obstacle = EntitySpec(name="other", source=model(f"<body><geom {block}/></body>"))
    scene = SceneSpec(
        entities=[loose("it", f'{shape} mass="2"', (0, 0, 1)), obstacle][::order],
        sensors=[
            ContactSensorSpec(name="felt", primary=ObjectRef("body", "it/b"), fields=["force"])
        ],
        options=SimOptions(gravity=(0, 0, 0)),
    )
    with create_backend("motrix", scene, 16) as backend:
        force, acc = backend.get_view("sensor:felt"), backend.get_view("qacc")
        backend.materialize()
        it, generator = backend.info.entity("it"), torch.Generator().manual_seed(0)
        towards = torch.nn.functional.normalize(torch.randn(16, 3, generator=generator))
        qpos, qvel = backend.get_default("qpos").clone(), backend.get_default("qvel").clone()
        qpos[:, it.root_qpos][:, :3] = 0.19 * towards
        qvel[:, it.root_qvel][:, :3] = 0.3 * torch.randn(16, 3, generator=generator)
        backend.set_state_tensor(None, qpos, qvel)
        backend.step(backend.get_default("ctrl"))
        assert force.norm(dim=1).min() > 1
        torch.testing.assert_close(-force, 2 * acc[:, it.root_qvel][:, :3], atol=0.05, rtol=1e-3)


def test_more_contacts_than_a_sensor_has_room_for_raise_until_there_is_more():
    def step(nconmax):
        scene = SceneSpec(
            entities=[loose("slab", 'type="box" size=".9 .9 .05"', (0, 0, 0.049))],
            terrain=TerrainSpec(),
            sensors=[ContactSensorSpec(name="felt", primary=ObjectRef("body", "slab/b"))],
            options=SimOptions(nconmax=nconmax),
        )
        with create_backend("motrix", scene, 1) as backend:
            felt = backend.get_view("sensor:felt")
            backend.materialize()
            backend.step(backend.get_default("ctrl"))
            return felt[0, 0]

    with pytest.raises(CapacityError, match="nconmax"):
        step(3)
    assert step(4) == 4


def test_a_row_that_makes_motrix_panic_leaves_the_others_as_they_would_be(capfd):
    bodies = """<body><freejoint/><geom size=".1"/><body pos=".3 0 0"><joint name="a"/>
      <joint type="slide" axis="1 0 0"/><geom size=".1" pos="0 .1 0"/></body></body>"""
    scene, runs = alone(bodies, '<actuator><position joint="a" kp="5"/></actuator>'), []
    for speed in (0.0, 1e5):
        with create_backend("motrix", scene, 4) as backend:
            qpos = backend.get_view("qpos")
            backend.materialize()
            commit(backend, "body_wrench", torch.ones(4, 3, 6))
            commit(backend, "body_mass", 2 * backend.get_default("body_mass"))
            commit(backend, "qvel", torch.full((1, 8), speed), [1])
            for _ in range(3):
                backend.step(torch.ones(4, 1), 4)
            assert backend.diverged.tolist() == [False, bool(speed), False, False]
            runs.append(qpos[[0, 2, 3]])
    assert "panicked" in capfd.readouterr().err
    assert torch.equal(*runs)


@pytest.mark.parametrize(
    ("field", "values", "message"),
    [
        ("body_inertia", torch.tensor([[0.0, 0, 0], [1, 1, 3]]), "inertia of 'it/b'"),
        ("dof_armature", torch.ones(2, 6), "'dof_armature' on the free joint of 'it'"),
        ("dof_frictionloss", torch.ones(2, 6), "'dof_frictionloss' on the free joint of 'it'"),
    ],
)
def test_a_value_that_motrix_would_ignore_is_refused_and_changes_nothing(field, values, message):
    with create_backend(
        "motrix", SceneSpec(entities=[loose("it", 'size=".1"', (0, 0, 1))]), 2
    ) as b:
        b.materialize()
        reset = b.bind_packed_reset()
        reset.stage("qvel", None, 1.0)
        reset.stage(field, None, values)
        with pytest.raises(UnsupportedError, match=message):
            reset.commit()
        assert torch.equal(b.get_view(field), b.get_default(field))
        b.step(b.get_default("ctrl"))
        assert not b.get_view("qvel")[:, :2].any()


@pytest.mark.parametrize(
    ("body", "rest", "message"),
    [
        ('<joint name="j" type="free" damping="1"/>', "", "on a free joint .joint 'it/j'"),
        ('<joint/><geom name="g" size="1" margin=".1"/>', "", "margin or gap .geom 'it/g'"),
        ('<joint/><geom name="g" size="1" condim="4"/>', "", "condim over 3 .geom 'it/g'"),
        (
            '<joint name="j" actuatorfrcrange="-1 1"/>',
            '<actuator><motor joint="j"/><motor joint="j"/></actuator>',
            "actuatorfrcrange for several actuators .joint 'it/j'",
        ),
        (
            '<joint/><site name="s" type="ellipsoid" size="1 1 1"/>',
            '<sensor><touch site="s"/></sensor>',
            "touch sensor in an ellipsoid .site 'it/s'",
        ),
        (
            '<joint name="j"/>',
            '<actuator><general name="a" joint="j" biastype="affine" biasprm="0 1"/></actuator>',
            "negative stiffness or damping .actuator 'it/a'",
        ),
    ],
)
def test_what_motrix_would_drop_is_refused_by_name(body, rest, message):
    with pytest.raises(UnsupportedError, match=message):
        create_backend("motrix", alone(f'<body>{body}<geom size=".1"/></body>', rest), 1)


def test_a_kinematic_entity_of_several_bodies_is_refused():
    source = model('<body><geom size=".1"/><body name="part"><geom size=".1"/></body></body>')
    entities = [
        EntitySpec(name="k", source=source, kinematic=True),
        loose("it", 'size="1"', (0, 0, 3)),
    ]
    with pytest.raises(UnsupportedError, match=r"several bodies .body 'k/part'"):
        create_backend("motrix", SceneSpec(entities=entities), 1)
