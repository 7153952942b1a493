"""What only the `mjwarp` adapter does."""

import pytest
import torch

from unisim import (
    ContactSensorSpec,
    EntitySpec,
    EntityVariant,
    ObjectRef,
    SceneSpec,
    SensorSpec,
    SimOptions,
    TerrainSpec,
    UnsupportedError,
    create_backend,
)

pytestmark = pytest.mark.engine(name="mjwarp")

PENDULUM = """<mujoco><worldbody><body name="b" pos="0 0 1">
<joint name="j" axis="0 1 0" range="-2 2"/><geom name="g" size=".1" pos=".3 0 0" {geom}/>
<site name="down" zaxis="0 0 -1" size=".5"/></body></worldbody>
<tendon><fixed name="t" range="-.105 .105"><joint joint="j" coef="3"/></fixed></tendon>
<actuator><motor name="m" joint="j" gear="2"/></actuator>
<sensor><rangefinder name="range" site="down"/></sensor></mujoco>"""

GEOM, SITE = ObjectRef("geom", "e/g"), ObjectRef("site", "e/down")
KINEMATIC = {"insidesite": {"obj": GEOM, "ref": SITE}, "clock": {}}
OTHERS = {
    "jointlimitpos": {"obj": ObjectRef("joint", "e/j")},
    "actuatorvel": {"obj": ObjectRef("actuator", "e/m")},
    "geomdist": {"obj": GEOM, "ref": ObjectRef("geom", "terrain"), "cutoff": 5},
    "e_kinetic": {},
    **{
        f"tendon{what}": {"obj": ObjectRef("tendon", "e/t")}
        for what in ("pos", "vel", "limitpos", "limitvel")
    },
}


@pytest.mark.parametrize("kinds", [KINEMATIC, OTHERS], ids=["kinematic", "others"])
def test_sensors_of_the_state_are_current_after_a_step_and_keep_its_forces(kinds):
    kinds = {**kinds, "actuatorfrc": {"obj": ObjectRef("actuator", "e/m")}}
    sensors = [SensorSpec(name=kind, kind=kind, **options) for kind, options in kinds.items()]
    entity = EntitySpec(name="e", source=PENDULUM.format(geom=""))
    scene = SceneSpec(entities=[entity], terrain=TerrainSpec(), sensors=sensors)
    readings = []
    for name in ("mjwarp", "mujoco"):
        backend = create_backend(name, scene, 1, device="cpu")
        readings.append(backend.bind_sensor_data(backend.get_sensor_names()).read())
        backend.materialize()
        backend.step(torch.ones(1, 1), 15)
    assert (readings[1] != 0).all()
    torch.testing.assert_close(*readings, atol=1e-4, rtol=1e-4)


def test_variants_that_differ_in_what_rows_share_are_refused():
    variant = EntityVariant(source=PENDULUM.format(geom='priority="1"'))
    entity = EntitySpec(name="e", source=PENDULUM.format(geom=""), variants=[variant])
    backend = create_backend("mjwarp", SceneSpec(entities=[entity]), 2, device="cpu")
    with pytest.raises(UnsupportedError, match="geom_priority"):
        backend.materialize()


@pytest.mark.parametrize("cone", ["pyramidal", "elliptic"])
@pytest.mark.parametrize("balls", [1, 6], ids=["dense", "sparse"])
def test_a_commit_finds_the_forces_of_its_rows_and_leaves_the_others_alone(cone, balls):
    ball = """<mujoco><worldbody><body pos="{} 0 .099"><freejoint/><geom size=".1"/></body>
    </worldbody></mujoco>"""
    scene = SceneSpec(
        entities=[EntitySpec(name=f"e{i}", source=ball.format(i)) for i in range(balls)],
        terrain=TerrainSpec(),
        sensors=[ContactSensorSpec(name="c", primary=ObjectRef("geom", "terrain"))],
        options=SimOptions(cone=cone),
    )
    backends = [create_backend("mjwarp", scene, 2, device="cpu") for _ in range(2)]
    forces = [backend.bind_sensor_data(["c"]).read() for backend in backends]
    for backend in backends:
        backend.materialize()
    at_start = forces[0].clone()
    for _ in range(5):
        for backend in backends:
            backend.step(torch.zeros(2, 0), 2)
        assert torch.equal(forces[0][1], forces[1][1])
        assert not torch.allclose(forces[0][0], at_start[0])
        backends[0].bind_packed_reset().begin_episode([0])
        backends[0].bind_packed_reset().commit()
        assert torch.equal(forces[0][0], at_start[0])
