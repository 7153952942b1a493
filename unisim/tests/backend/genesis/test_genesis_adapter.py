"""What the adapter translates for Genesis, against the `mujoco` backend."""

import subprocess
import sys

import pytest
import torch

from unisim import (
    ContactSensorSpec,
    EntitySpec,
    EntityVariant,
    InitialState,
    ObjectRef,
    SceneSpec,
    TerrainSpec,
    UnavailableError,
    UnsupportedError,
    create_backend,
)
from unisim.backend.genesis import runtime

pytestmark = pytest.mark.engine(name="genesis")


def model(bodies, rest=""):
    return f"<mujoco><worldbody>{bodies}</worldbody>{rest}</mujoco>"


def loose(name, geom, pos, rest="", **state):
    source = model(f'<body name="b"><freejoint/><geom name="g" {geom}/></body>', rest)
    return EntitySpec(name=name, source=source, init_state=InitialState(pos=pos, **state))


def run_both(scene, steps, fields, ctrl=None):
    """The values of `fields` after each step, on Genesis and on MuJoCo."""
    runs = []
    for name in ("genesis", "mujoco"):
        with create_backend(name, scene, 2, device="cpu") as backend:
            views, history = [backend.get_view(field) for field in fields], []
            backend.materialize()
            for _ in range(steps):
                backend.step(backend.get_default("ctrl") if ctrl is None else ctrl, 4)
                history.append(torch.cat([view.flatten(1) for view in views], dim=1))
            runs.append(torch.stack(history))
    return runs


def arm(scale):
    return model(
        f"""<body pos="0 0 {scale}" gravcomp=".4">
          <joint name="a" axis="0 1 {scale - 1}" pos=".02 0 {scale / 20}" ref="20"
            stiffness="{scale}" springref="-30" damping=".05" actuatorfrcrange="-1.5 1.5"/>
          <geom size=".03" type="capsule" fromto="0 0 0 {scale / 5} 0 0"/>
          <body pos="{scale / 5} 0 0"><joint name="b" axis="0 1 0" range="-{20 * scale} 9"/>
            <geom size=".04" pos=".1 0 0"/>
            <body pos=".1 .2 0"><joint name="c" type="slide" frictionloss=".2"/><geom size=".03"/>
        </body></body></body>""",
        f"""<equality><joint joint1="c" joint2="b" polycoef="0 {scale / 10} 0 0 0"/></equality>
        <actuator>
          <position joint="b" kp="3" kv=".2" gear="-2" forcerange="-.3 .3"/>
          <position joint="a" kp="{5 * scale}" kv=".1" ctrlrange="-.5 .5"/>
          <velocity joint="a" kv=".3" gear="2"/>
          <general joint="c" gainprm="2" biastype="affine" biasprm=".1 -1 -.2"/>
        </actuator>""",
    )


def test_actuators_springs_and_couplings_move_each_variant_as_in_mujoco():
    entity = EntitySpec(name="arm", source=arm(1.0), variants=[EntityVariant(source=arm(1.3))])
    ctrl = torch.tensor([[0.6, 2.0, -1.0, 0.2], [-0.4, -0.3, 1.0, -0.5]])
    fields = ("qpos", "body_pos", "actuator_force", "qfrc_actuator")
    actual, expected = run_both(SceneSpec(entities=[entity]), 25, fields, ctrl)
    torch.testing.assert_close(actual, expected, atol=1e-3, rtol=0)


def test_priority_and_condim_decide_how_far_a_body_slides():
    surfaces = ['priority="1" friction=".3"', 'friction=".3"', 'priority="1" solref=".05 1"']
    entities = [
        loose(f"box{i}", f'type="box" size=".1 .1 .02" {surface}', (0, i, 0.019), lin_vel=(1, 0, 0))
        for i, surface in enumerate(surfaces)
    ]
    entities.append(
        loose("ice", 'size=".1" priority="1" condim="1"', (0, -1, 0.09999), lin_vel=(1, 0, 0))
    )
    actual, expected = run_both(SceneSpec(entities=entities, terrain=TerrainSpec()), 20, ["qpos"])
    torch.testing.assert_close(actual[..., :21], expected[..., :21], atol=1e-3, rtol=0)
    # Without friction in MuJoCo, and with a coefficient of 0.01 here: 8 mm less in 0.4 s.
    assert (expected - actual)[-1, 0, 21] == pytest.approx(0.008, abs=0.002)


@pytest.mark.parametrize(("exclude", "touching"), [("", 1), ('<exclude body1="a" body2="c"/>', 0)])
def test_pairs_are_filtered_as_in_mujoco(exclude, touching):
    """A fixed base touches its child, and so does a grandparent, but a moving parent does not."""
    chain = """<body name="base"><geom size=".1"/>
      <body name="a" pos=".199 0 0"><joint/><geom size=".1"/>
        <body name="b" pos=".1 .15 0"><joint/><geom size=".1"/>
          <body name="c" pos=".099 -.15 0"><joint/><geom size=".1"/></body></body></body></body>"""
    sensors = [
        ContactSensorSpec(name=n, primary=ObjectRef("body", f"chain/{n}"), fields=("found",))
        for n in ("base", "b", "c")
    ]
    entity = EntitySpec(name="chain", source=model(chain, f"<contact>{exclude}</contact>"))
    fields = [f"sensor:{sensor.name}" for sensor in sensors]
    for run in run_both(SceneSpec(entities=[entity], sensors=sensors), 1, fields):
        assert run[0, 0].tolist() == [1, 0, touching]


def test_height_field_cells_are_split_as_in_mujoco():
    heights = torch.zeros(3, 4)
    heights[1, 1] = 0.3  # Which triangles rise to it depends on the diagonal.
    spots = [(-1.2, -0.6), (-1.3, 0.8), (0.3, -0.8), (-0.1, 0.7)]
    balls = [loose(f"ball{i}", 'size=".05"', (*xy, 0.2)) for i, xy in enumerate(spots)]
    scene = SceneSpec(entities=balls, terrain=TerrainSpec(heights=heights - 0.05, size=(3, 2)))
    actual, expected = run_both(scene, 16, ["body_pos"])
    torch.testing.assert_close(actual[-1], expected[-1], atol=2e-3, rtol=0)


def test_oblong_cells_are_resampled_onto_the_same_slope():
    heights = torch.arange(5) * 0.1 + torch.arange(3)[:, None] * 0.05
    ball = loose("ball", 'size=".05"', (0.4, 0.3, 0.4))
    scene = SceneSpec(entities=[ball], terrain=TerrainSpec(heights=heights, size=(3, 2)))
    actual, expected = run_both(scene, 16, ["body_pos"])
    torch.testing.assert_close(actual[-1], expected[-1], atol=2e-3, rtol=0)


def test_every_shape_rests_as_in_mujoco():
    wedge = '<asset><mesh name="m" vertex="0 0 0 .2 0 0 0 .2 0 .2 .2 0 .1 .1 .1"/></asset>'
    shapes = [
        'type="capsule" size=".04 .1" euler="90 0 0"',
        'type="cylinder" size=".08 .04"',
        'type="ellipsoid" size=".1 .08 .04"',
        'type="box" size=".1 .08 .04"',
        'type="mesh" mesh="m"',
    ]
    table = model('<body><geom type="box" size=".3 3 .1" pos="2 2 .1"/></body>')
    entities = [
        loose(f"shape{i}_{x}", shape, (x, i, z), wedge)
        for i, shape in enumerate(shapes)
        for x, z in ((0, 0.05), (2, 0.25))
    ]
    entities.append(EntitySpec(name="table", source=table))
    scene = SceneSpec(entities=entities, terrain=TerrainSpec())
    actual, expected = run_both(scene, 30, ["body_pos"])
    torch.testing.assert_close(actual[-1], expected[-1], atol=2e-3, rtol=0)


@pytest.mark.parametrize(
    ("geom", "rest", "message"),
    [
        ('margin=".01"', "", r"margin or gap \(geom 'arm/g'\)"),
        ("", '<tendon><fixed><joint joint="j" coef="1"/></fixed></tendon>', "tendons"),
        (
            "",
            '<actuator><general name="slow" joint="j" dyntype="filter"/></actuator>',
            r"activation dynamics \(actuator 'arm/slow'\)",
        ),
    ],
)
def test_a_feature_that_genesis_would_drop_is_refused_by_name(geom, rest, message):
    source = model(f'<body><joint name="j"/><geom name="g" size=".1" {geom}/></body>', rest)
    scene = SceneSpec(entities=[EntitySpec(name="arm", source=source)])
    with pytest.raises(UnsupportedError, match=message):
        create_backend("genesis", scene, 1, device="cpu")


def test_another_gpu_is_refused_and_not_swapped_for_the_first():
    with (
        pytest.raises(UnavailableError, match="CUDA_VISIBLE_DEVICES=1"),
        runtime.started(torch.device("cuda", 1)),
    ):
        pass


FIRST_USE = """
import pickle, random, sys, numpy, torch, unisim

def snapshot():
    draws = random.getstate(), numpy.random.get_state(), torch.get_rng_state().tolist()
    defaults = torch.get_default_dtype(), torch.get_default_device(), torch.get_num_threads()
    return pickle.dumps(draws), defaults, sys.excepthook

before = snapshot()
ball = unisim.EntitySpec(name="ball", source=sys.argv[1])
scene = unisim.SceneSpec(entities=[ball], terrain=unisim.TerrainSpec())
backend = unisim.create_backend("genesis", scene, 2, device="cpu")
assert "genesis" not in sys.modules
backend.materialize()
backend.step(backend.get_default("ctrl"))
assert snapshot() == before
"""


@pytest.mark.slow
def test_starting_genesis_prints_nothing_and_leaves_global_state_alone(tmp_path):
    command = [sys.executable, "-c", FIRST_USE, loose("ball", 'size=".1"', None).source]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, check=False)
    assert (done.returncode, done.stdout) == (0, ""), done.stderr
