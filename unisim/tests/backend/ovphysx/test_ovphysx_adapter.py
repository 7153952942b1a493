"""What the adapter does on PhysX and the suite does not reach."""

import pytest
import torch

from unisim import (
    CapacityError,
    ContactSensorSpec,
    EntitySpec,
    InitialState,
    ObjectRef,
    SceneSpec,
    SimOptions,
    TerrainSpec,
    create_backend,
)

pytestmark = pytest.mark.engine(name="ovphysx")

BOX = """<mujoco><worldbody><body name="box"><freejoint/>
  <geom name="box" type="box" size=".1 .07 .02" mass="2" friction=".4"/>
</body></worldbody></mujoco>"""


def boxes(count, terrain, **options):
    sensor = ContactSensorSpec(
        name="net",
        primary=ObjectRef("geom", "box/box"),
        fields=("found", "force", "torque", "pos"),
        reduce="netforce",
    )
    box = EntitySpec(name="box", source=BOX, init_state=InitialState(pos=(0, 0, 0.02)))
    scene = SceneSpec(
        entities=[box], terrain=terrain, sensors=[sensor], options=SimOptions(**options)
    )
    return create_backend("ovphysx", scene, count, device="cpu", num_threads=2)


@pytest.mark.parametrize("heights", [None, torch.zeros(5, 5)], ids=["plane", "height field"])
def test_the_contact_wrench_of_a_sliding_spinning_box_is_its_change_of_momentum(heights):
    # So many environments step on two threads.
    with boxes(32, TerrainSpec(friction=0.4, heights=heights)) as backend:
        net, ctrl = backend.bind_sensor_data(["net"]), torch.zeros(32, 0)
        backend.materialize()
        qpos, qvel = backend.get_view("qpos"), backend.get_view("qvel")
        start = torch.zeros(32, 6)
        start[:, 0], start[:, 5] = torch.linspace(-1, 1, 32), 12
        backend.set_state_tensor(None, qpos.clone(), start)
        backend.step(ctrl, 4)
        centre, before = qpos[:, :3].clone(), qvel.clone()
        backend.step(ctrl)
        found, force, torque, pos = net.read().split([1, 3, 3, 3], dim=1)
        rate = (qvel - before) / backend.info.timestep
    assert (found >= 2).all() and force[0, 0] < -3 and force[-1, 0] > 3
    weight = torch.tensor([0, 0, -2 * 9.81])
    torch.testing.assert_close(2 * rate[:, :3], weight - force, atol=0.05, rtol=0)
    about_centre = torque + torch.linalg.cross(pos - centre, force)
    moment = 2 * (0.1**2 + 0.07**2) / 3
    torch.testing.assert_close(moment * rate[:, 5], -about_centre[:, 2], atol=0.01, rtol=0)


def test_too_many_contacts_for_a_sensor_are_an_error():
    with boxes(2, TerrainSpec(), nconmax=2) as backend:
        backend.bind_sensor_data(["net"])
        backend.materialize()
        with pytest.raises(CapacityError, match="sim.nconmax"):
            backend.step(torch.zeros(2, 0), 4)
