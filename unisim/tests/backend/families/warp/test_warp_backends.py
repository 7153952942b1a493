"""What both adapters on MuJoCo Warp must do beyond the conformance suite."""

import gc
import subprocess
import sys
import weakref

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from unisim import (
    CapacityError,
    ContactSensorSpec,
    EntitySpec,
    EntityVariant,
    InitialState,
    InvalidRequestError,
    ObjectRef,
    SceneSpec,
    SensorSpec,
    SimOptions,
    TerrainSpec,
    UnavailableError,
    UnsupportedError,
    create_backend,
)
from unisim.backend.fields import MODEL_FIELDS


@pytest.fixture(
    params=[pytest.param(n, marks=pytest.mark.engine(name=n)) for n in ("mjwarp", "newton")]
)
def name(request):
    return request.param


def mjcf(body, rest=""):
    return f"<mujoco><worldbody>{body}</worldbody>{rest}</mujoco>"


def entity(name, body, rest="", pos=None, **options):
    state = InitialState(pos=pos)
    return EntitySpec(name=name, source=mjcf(body, rest), init_state=state, **options)


def ball(pos=(0, 0, 0.1)):
    return entity("ball", '<body name="b"><freejoint/><geom name="g" size=".1"/></body>', pos=pos)


def start(name, scene, rows=2):
    backend = create_backend(name, scene, rows, device="cpu")
    backend.materialize()
    return backend


ARM = """
<body name="base" pos="0 0 .5" euler="0 0 30"><geom name="base" size=".05"/>
  <site name="top" pos="0 0 .2"/>
  <body name="a" pos=".2 0 0"><joint name="a" axis="0 1 0" pos="-.2 0 0" damping=".1" {a}/>
    <geom name="a" size=".04"/>
    <body name="b" pos=".2 0 0"><joint name="b" axis="0 1 0" pos="-.2 0 0" damping=".1"/>
      <geom name="b" size=".04"/><site name="tip" size=".06"/></body></body></body>
"""
PLAIN_ARM = ARM.format(a="")
TABLE = '<body name="t" pos="0 0 {z}"><geom name="t" type="box" size=".3 .3 .05"/></body>'
WEDGE = '<asset><mesh name="w" vertex="0 0 0 .3 0 0 0 .2 0 .3 .2 0 0 0 .1 0 .2 .1"/></asset>'
SLOPE = torch.tensor([[0.0, 0.1, 0.3], [0.2, 0.3, 0.5]]) - 0.4

FEATURES = {
    "reference and spring": [
        entity("e", ARM.format(a='ref="20" stiffness="3" springref="-10" range="-30 50"'))
    ],
    "tendons": [
        entity(
            "e",
            PLAIN_ARM,
            """<tendon><fixed name="f" stiffness="1"><joint joint="a" coef="1"/>
            <joint joint="b" coef="-2"/></fixed><spatial name="s" range="0 .5"><site site="top"/>
            <site site="tip"/></spatial></tendon>
            <actuator><motor tendon="f" gear=".2"/></actuator>""",
        )
    ],
    "equality": [
        entity(
            "e", PLAIN_ARM, '<equality><joint joint1="b" joint2="a" polycoef="0 -.5"/></equality>'
        )
    ],
    "closed loop": [
        entity(
            "e", PLAIN_ARM, '<equality><connect body1="b" body2="base" anchor="0 0 .1"/></equality>'
        )
    ],
    "actuator dynamics": [
        entity(
            "e",
            PLAIN_ARM,
            """<actuator><position joint="b" kp="3" timeconst=".1"/>
            <intvelocity joint="a" kp="2" actrange="-1 1"/></actuator>""",
        )
    ],
    "several joints in a body": [
        entity(
            "e",
            """<body pos="0 0 1"><joint type="slide" axis="1 0 0"/><joint axis="0 1 0"/>
            <joint axis="1 0 0"/><geom size=".1" pos=".2 .1 -.1"/></body>""",
        )
    ],
    "mesh": [
        entity("e", '<body pos="0 0 .02"><freejoint/><geom type="mesh" mesh="w"/></body>', WEDGE)
    ],
    "fixed base that touches its child and the ground": [
        entity(
            "e",
            """<body><geom type="box" size=".2 .2 .05"/><body pos="0 0 .12">
            <joint type="slide"/><geom size=".05"/></body></body>""",
        )
    ],
    "kinematic table in the ground": [
        entity("t", TABLE.format(z=0), kinematic=True),
        ball((0, 0, 0.16)),
    ],
    "fixed table with variants": [
        entity(
            "t", TABLE.format(z=0.1), variants=[EntityVariant(source=mjcf(TABLE.format(z=0.05)))]
        ),
        ball((0, 0, 0.26)),
    ],
    "excluded and explicit pairs": [
        entity(
            "e",
            """<body name="r" pos="0 0 1"><geom name="r" size=".1" contype="0" conaffinity="0"/>
            <body name="x" pos="0 0 .21"><joint type="slide"/><geom name="x" size=".1"/></body>
            <body name="y" pos="0 0 .42"><joint type="slide"/><geom size=".1"/></body></body>""",
            '<contact><pair geom1="r" geom2="x"/><exclude body1="x" body2="y"/></contact>',
        )
    ],
    "simplified hull": [
        entity(
            "e",
            '<body pos="0 0 .02"><freejoint/><geom type="mesh" mesh="w"/></body>',
            WEDGE.replace("/>", ' maxhullvert="4"/>'),
        )
    ],
    "height field": [ball((0.3, 0.2, 0.0))],
}


@pytest.mark.parametrize("feature", FEATURES)
def test_a_model_feature_moves_as_in_mujoco(name, feature):
    terrain = TerrainSpec(heights=SLOPE if feature == "height field" else None, size=(4, 3))
    ground = ContactSensorSpec(name="ground", primary=ObjectRef("body", "terrain"))
    scene = SceneSpec(entities=FEATURES[feature], terrain=terrain, sensors=[ground])
    results = []
    for backend in (start(name, scene), start("mujoco", scene)):
        views = [backend.get_view(field) for field in ("qpos", "body_pos")]
        force = backend.bind_sensor_data(["ground"]).read()
        for _ in range(15):
            backend.step(backend.get_default("ctrl") + 0.5, 4)
        results.append((views, force))
    torch.testing.assert_close(results[0][0], results[1][0], atol=1e-3, rtol=0)
    torch.testing.assert_close(results[0][1], results[1][1], atol=0.05, rtol=0.01)


def test_sensors_inside_the_step_read_as_in_mujoco_after_a_commit(name):
    sensors = [
        SensorSpec(name=kind, kind=kind, obj=ObjectRef(*obj))
        for kind, obj in {
            "touch": ("site", "e/tip"),
            "force": ("site", "e/tip"),
            "torque": ("site", "e/tip"),
            "jointlimitfrc": ("joint", "e/a"),
            "jointactfrc": ("joint", "e/b"),
        }.items()
    ]
    arm = entity("e", ARM.format(a='range="-30 10"'), '<actuator><motor joint="b"/></actuator>')
    scene = SceneSpec(entities=[entity("t", TABLE.format(z=0.25)), arm], sensors=sensors)
    readings = []
    for backend in (start(name, scene), start("mujoco", scene)):
        readings.append(backend.bind_sensor_data([sensor.name for sensor in sensors]).read())
        backend.step(backend.get_default("ctrl") + 0.1, 400)
        backend.bind_packed_reset().begin_episode([1])
        backend.bind_packed_reset().commit()
        backend.step(backend.get_default("ctrl") + 0.1)
    assert readings[1][0, 0] > 0.1 and readings[1][0, -2] > 0.1
    torch.testing.assert_close(*readings, atol=1e-2, rtol=1e-2)


def test_tendon_forces_read_as_in_mujoco(name):
    rest = """<tendon><fixed name="f" range="-.1 .1"><joint joint="a" coef="1"/></fixed></tendon>
    <actuator><motor tendon="f" gear="2"/></actuator>"""
    kinds = ["tendonactfrc", "tendonlimitfrc"]
    sensors = [SensorSpec(name=kind, kind=kind, obj=ObjectRef("tendon", "e/f")) for kind in kinds]
    scene = SceneSpec(entities=[entity("e", PLAIN_ARM, rest)], sensors=sensors)
    readings = []
    for backend in (start(name, scene), start("mujoco", scene)):
        readings.append(backend.bind_sensor_data(kinds).read())
        backend.step(backend.get_default("ctrl") + 0.5, 100)
    assert (readings[1] != 0).all()
    torch.testing.assert_close(*readings, atol=1e-3, rtol=1e-3)


def test_a_diverged_row_does_not_use_up_the_pool_of_contacts(name):
    beads = "".join(f'<geom size=".01" pos="{i * 0.03} 0 .3"/>' for i in range(12))
    body = f'<body><freejoint/><geom size=".1" mass="10"/>{beads}</body>'
    entities = [entity(f"e{i}", body, pos=(0, i, 0.1)) for i in range(2)]
    scene = SceneSpec(entities=entities, terrain=TerrainSpec(), options=SimOptions(nconmax=4))
    calm, upset = start(name, scene), start(name, scene)
    upset.bind_packed_reset().stage("qvel", [0], 1e30)
    upset.bind_packed_reset().commit()
    for backend in (calm, upset):
        backend.step(backend.get_default("ctrl"), 8)
    assert upset.diverged.tolist() == [True, False]
    assert torch.equal(upset.get_view("qpos")[1], calm.get_view("qpos")[1])


@pytest.mark.parametrize("setting", ["nconmax", "njmax"])
def test_overflow_names_its_setting_even_if_the_row_was_reset_since(name, setting):
    box = '<body pos="0 0 .101"><freejoint/><geom type="box" size=".1 .1 .1"/></body>'
    options = SimOptions(**{setting: 2})
    backend = start(
        name, SceneSpec(entities=[entity("e", box)], terrain=TerrainSpec(), options=options)
    )
    backend._advance(20, True)  # As on CUDA, where a step does not wait to look.
    backend.bind_packed_reset().begin_episode(None)
    backend.bind_packed_reset().commit()
    with pytest.raises(CapacityError, match=f"sim.{setting} is"):
        backend.check_health()


def test_scratch_for_convex_pairs_fits_the_scene_and_can_be_set(name):
    balls = "".join(f'<geom size=".1" pos="{i * 0.3} 0 0"/>' for i in range(3))
    body = f'<body pos="0 0 .09"><freejoint/>{balls}</body>'
    ground = TerrainSpec(heights=torch.rand(8, 8) * 0.01, size=(4, 4))

    def step(**options):
        scene = SceneSpec(
            entities=[entity("e", body)], terrain=ground, options=SimOptions(**options)
        )
        backend = start(name, scene)
        backend.step(backend.get_default("ctrl"))
        return backend._data.naccdmax

    assert step() == 2 * 3
    with pytest.raises(CapacityError, match="sim.nccdmax is 2"):
        step(nccdmax=2)
    with pytest.raises(InvalidRequestError, match="cannot be above sim.nconmax"):
        step(nccdmax=9, nconmax=8)


@pytest.mark.engine(name="mjwarp")
@pytest.mark.parametrize("allocation", ["make_data", "step2"])
def test_running_out_of_memory_names_what_to_lower(monkeypatch, allocation):
    import mujoco_warp
    import warp

    def greedy(*args, **kwargs):
        warp.empty((2**30, 2**28), dtype=float)

    monkeypatch.setattr(mujoco_warp, allocation, greedy)
    with pytest.raises(UnavailableError, match="ran out of memory.*num_envs.*sim.nccdmax"):
        backend = start("mjwarp", SceneSpec(entities=[ball()], terrain=TerrainSpec()))
        backend.step(backend.get_default("ctrl"))


class HostWaits(TorchDispatchMode):
    """Collects the operations that would wait for a GPU."""

    def __init__(self):
        super().__init__()
        self.found = []

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        op = func.__name__.split(".")[0]
        masked = (
            op.startswith("index")
            and isinstance(args[1], list | tuple)
            and any(index is not None and index.dtype == torch.bool for index in args[1])
        )
        if masked or op in (
            "_local_scalar_dense",
            "nonzero",
            "masked_select",
            "lift_fresh",
            "equal",
        ):
            self.found.append(op)
        return func(*args, **(kwargs or {}))


def test_steps_and_commits_never_wait_for_the_device(name):
    arm = entity("e", PLAIN_ARM, '<actuator><position joint="a" kp="3"/></actuator>')
    touch = ContactSensorSpec(name="c", primary=ObjectRef("geom", "e/b"))
    table = entity("t", TABLE.format(z=0), kinematic=True)
    backend = start(name, SceneSpec(entities=[arm, table], sensors=[touch]))
    for field in ("body_lin_vel", "qacc", "actuator_force"):
        backend.get_view(field)
    backend.bind_sensor_data(["c"], 2)
    reset, mask = backend.bind_packed_reset(), torch.tensor([True, False])

    def cycle():
        backend.step(backend.get_default("ctrl"), 2)
        reset.begin_episode(mask)
        for field in (*MODEL_FIELDS, "body_wrench", "mocap_pos", "mocap_quat"):
            reset.stage(field, mask, backend.get_default(field))
        reset.commit(wait=False)

    cycle()
    with HostWaits() as waits:
        cycle()
    assert waits.found == []


def test_a_delayed_sensor_is_refused(name):
    sensor = '<sensor><jointpos name="s" joint="a" delay=".01" nsample="3"/></sensor>'
    with pytest.raises(UnsupportedError, match="e/s"):
        start(name, SceneSpec(entities=[entity("e", PLAIN_ARM, sensor)]))


def test_close_frees_the_engine(name):
    backend = start(name, SceneSpec(entities=[ball()]))
    backend.step(backend.get_default("ctrl"))
    qpos = weakref.ref(backend._data.qpos)
    backend.close()
    gc.collect()
    assert qpos() is None


@pytest.mark.slow
def test_nothing_is_printed(name):
    script = f"""
from unisim import *
source = '<mujoco><worldbody><body><freejoint/><geom size=".1"/></body></worldbody></mujoco>'
scene = SceneSpec(entities=[EntitySpec(name="e", source=source)], terrain=TerrainSpec())
backend = create_backend("{name}", scene, 2, device="cpu")
backend.materialize()
backend.bind_packed_reset().stage("qvel", [0], 1e30)
backend.bind_packed_reset().commit()
backend.step(backend.get_default("ctrl"), 2)
"""
    assert (
        subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout
        == b""
    )
