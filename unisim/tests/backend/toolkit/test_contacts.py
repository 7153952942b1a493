"""Contact sensors made from MuJoCo's list of contacts, against MuJoCo's own sensors."""

import itertools

import mujoco
import numpy as np
import pytest
import torch

from unisim import (
    ContactSensorSpec,
    EntitySpec,
    ObjectRef,
    SceneSpec,
    TerrainSpec,
    UnsupportedError,
    create_backend,
)
from unisim.backend.toolkit.contacts import ContactList, ContactSensor
from unisim.scene.declarations import CONTACT_FIELDS, CONTACT_REDUCTIONS

# The crate leans into the ground and into both balls, which also press on each other.
CRATE = """<mujoco><worldbody><body name="crate" pos="0 0 .094" euler="1 2 20"><freejoint/>
  <geom name="crate" type="box" size=".1 .1 .1"/><site name="zone"/></body></worldbody></mujoco>"""
PAIR = """<mujoco><worldbody><body name="base" pos="0 .15 .048"><freejoint/><geom size=".05"/>
  <body name="link"><joint/><geom size=".005" pos="0 0 .3"/><body name="ball" pos="-.08 -.04 .02">
  <joint axis="1 0 0"/><geom size=".05" condim="4"/></body></body></body></worldbody></mujoco>"""
SIDES = [
    (ObjectRef("geom", "crate/crate"), None),
    (ObjectRef("geom", "terrain"), ObjectRef("body", "crate/crate")),
    (ObjectRef("body", "crate/crate"), ObjectRef("subtree", "pair/base")),
    (ObjectRef("subtree", "pair/base"), None),
    (ObjectRef("subtree", "pair/base"), ObjectRef("subtree", "pair/link")),
    (ObjectRef("body", "pair/link"), None),
]


def make(sensors):
    entities = [EntitySpec(name="crate", source=CRATE), EntitySpec(name="pair", source=PAIR)]
    scene = SceneSpec(entities=entities, terrain=TerrainSpec(), sensors=sensors)
    return create_backend("mujoco", scene, 2, device="cpu")


def listed(model, data):
    """Two rows, each with rubbish in empty slots. The second has every pair turned round."""
    slots = [[-1, -1, *[np.nan] * 13]]
    for i, contact in enumerate(data.contact):
        wrench, frame = np.zeros(6), contact.frame.reshape(3, 3)
        mujoco.mj_contactForce(model, data, i, wrench)
        force, torque = wrench.reshape(2, 3) @ frame
        slots += [[*contact.geom, *contact.pos, contact.dist, *frame[0], *force, *torque], slots[0]]
    row = torch.tensor(slots, dtype=torch.float32)
    turned = torch.cat([row[:, :2].flip(1), row[:, 2:6], -row[:, 6:]], dim=1)
    geoms, pos, dist, normal, force, torque = torch.stack([row, turned]).split(
        [2, 3, 1, 3, 3, 3], 2
    )
    return ContactList(
        geoms=geoms.int(), pos=pos, dist=dist[..., 0], normal=normal, force=force, torque=torque
    )


@pytest.mark.parametrize("reduce", CONTACT_REDUCTIONS)
def test_contact_sensors_read_as_in_mujoco(reduce):
    choices = [tuple(CONTACT_FIELDS), *((field,) for field in CONTACT_FIELDS)]
    backend = make(
        [
            ContactSensorSpec(
                name=str(i), primary=a, secondary=b, fields=fields, reduce=reduce, num_slots=slots
            )
            for i, ((a, b), fields, slots) in enumerate(itertools.product(SIDES, choices, (2, 40)))
        ]
    )
    model = backend.scene.model
    data = mujoco.MjData(model)
    data.qvel = np.random.default_rng(0).normal(size=model.nv) * 0.1
    mujoco.mj_forward(model, data)
    assert len({tuple(geoms) for geoms in data.contact.geom}) == 5
    contacts = listed(model, data)
    for name, sensor in backend.get_sensor_inventory().items():
        for reading in ContactSensor(backend, sensor).read(contacts):
            expected = data.sensor(name).data
            np.testing.assert_allclose(reading, expected, 1e-5, 1e-4, err_msg=str(sensor))


def test_matching_by_site_is_refused():
    backend = make([ContactSensorSpec(name="zone", primary=ObjectRef("site", "crate/zone"))])
    with pytest.raises(UnsupportedError, match="'zone', which matches by site"):
        ContactSensor(backend, backend.info.sensor("zone"))
