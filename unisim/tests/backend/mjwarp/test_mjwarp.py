"""What only the `mjwarp` adapter does."""

import pytest
import torch

from unisim import (
    EntitySpec,
    EntityVariant,
    ObjectRef,
    SceneSpec,
    SensorSpec,
    TerrainSpec,
    UnsupportedError,
    create_backend,
)

pytestmark = pytest.mark.engine("mjwarp")

PENDULUM = """<mujoco><worldbody><body name="b" pos="0 0 1">
<joint name="j" axis="0 1 0" range="-5 5"/><geom name="g" size=".1" pos=".3 0 0" {geom}/>
</body></worldbody><actuator><motor name="m" joint="j" gear="2"/></actuator></mujoco>"""


def test_sensors_that_need_more_than_kinematics_are_current_after_a_step():
    sensors = [
        SensorSpec(name="limit", kind="jointlimitpos", obj=ObjectRef("joint", "e/j")),
        SensorSpec(name="speed", kind="actuatorvel", obj=ObjectRef("actuator", "e/m")),
        SensorSpec(name="force", kind="actuatorfrc", obj=ObjectRef("actuator", "e/m")),
        SensorSpec(
            name="gap",
            kind="geomdist",
            obj=ObjectRef("geom", "e/g"),
            ref=ObjectRef("geom", "terrain"),
            cutoff=5,
        ),
    ]
    entity = EntitySpec(name="e", source=PENDULUM.format(geom=""))
    scene = SceneSpec(entities=[entity], terrain=TerrainSpec(), sensors=sensors)
    readings = []
    for name in ("mjwarp", "mujoco"):
        backend = create_backend(name, scene, 1, device="cpu")
        readings.append(backend.bind_sensor_data([sensor.name for sensor in sensors]).read())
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
