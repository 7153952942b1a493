"""PhysX's points and anchors as contact and touch sensors, against plain MuJoCo."""

import mujoco
import numpy as np
import pytest
from numpy.testing import assert_allclose

from unisim import ContactSensorSpec, EntitySpec, ObjectRef, SceneSpec, SensorSpec, TerrainSpec
from unisim.backend.families.physx.contacts import Contacts, TouchSensor, sensed_pairs
from unisim.backend.families.physx.engine import CapacityError, contact_table
from unisim.backend.isaacgym.contacts import GeomFinder

SLED = """<mujoco><worldbody><body name="sled" pos="0 0 .047" euler="0 0 40"><freejoint/>
  <geom name="ball" size=".05" pos=".3 0 0"/>
  <geom name="rod" type="capsule" size=".05" fromto="-.2 .2 0 0 .3 0"/>
  <geom name="box" type="box" size=".1 .05 .05" pos="-.1 -.2 0" euler="0 0 20"/>
  <site name="sphere" size=".07" pos=".3 0 -.01"/>
  <site name="box" type="box" size=".05 .2 .02" pos="-.18 -.2 -.05" euler="0 0 20"/>
  <site name="below" type="cylinder" size=".3 .01" pos="-.1 .3 -.2"/>
  <site name="above" type="ellipsoid" size=".3 .3 .01" pos="0 0 .2"/>
</body></worldbody></mujoco>"""
LOAD = """<mujoco><worldbody><body name="load" pos=".23 .19 .14"><freejoint/>
  <geom name="load" size=".05"/></body></worldbody></mujoco>"""
SITES = ("sphere", "box", "below", "above")
ORIGINS = np.array([[8.0, -4, 0]])


@pytest.fixture
def backend(make):
    entities = [EntitySpec(name="sled", source=SLED), EntitySpec(name="load", source=LOAD)]
    sensors = [SensorSpec(name=n, kind="touch", obj=ObjectRef("site", f"sled/{n}")) for n in SITES]
    return make("isaacgym", SceneSpec(entities=entities, terrain=TerrainSpec(), sensors=sensors), 1)


@pytest.fixture
def data(backend):
    data = mujoco.MjData(backend.scene.model)
    mujoco.mj_forward(data.model, data)
    return data


def bodies(data):
    return {"body_pos": data.xpos[None], "body_quat": data.xquat[None]}.get


def points_of(data):
    """MuJoCo's contacts as a `World` gives them, with the ground second."""
    points, force = [], np.zeros(6)
    for i, contact in enumerate(data.contact):
        mujoco.mj_contactForce(data.model, data, i, force)
        turn = -1 if contact.geom[0] == data.model.geom("terrain").id else 1
        pos, normal = contact.pos + ORIGINS[0], turn * contact.frame[:3]
        points.append([0, *contact.geom[::turn], *pos, *normal, force[0], contact.dist])
    return np.array(points)


def contacts_of(points):
    return Contacts(contact_table(points, np.zeros((0, 9)), ORIGINS, 16))


def test_touch_is_mujocos_for_each_shape_of_site(backend, data):
    contacts = contacts_of(points_of(data))
    sensors = [TouchSensor(backend.scene, backend.info.sensor(name)) for name in SITES]
    readings = [sensor.read(contacts, bodies(data)).item() for sensor in sensors]
    assert len(set(readings)) == len(SITES)
    assert_allclose(readings, data.sensordata, rtol=1e-5)


def test_friction_keeps_its_force_and_torque_when_the_points_share_it(data):
    points, rng = points_of(data), np.random.default_rng(0)
    pairs = np.unique(points[points[:, 9] > 0, :3], axis=0).repeat(2, axis=0)
    anchors = np.c_[pairs, rng.normal(size=(len(pairs), 6))]
    table = contact_table(points, anchors, ORIGINS, 16)[0]
    for pair in pairs:
        own, theirs = table[(table[:, :2] == pair[1:]).all(1)], anchors[(pairs == pair).all(1)]
        assert_allclose(own[:, 10:13].sum(0), theirs[:, 6:].sum(0), atol=1e-5)
        torque = np.cross(own[:, 2:5] + ORIGINS, own[:, 10:13]) + own[:, 13:]
        assert_allclose(torque.sum(0), np.cross(theirs[:, 3:6], theirs[:, 6:]).sum(0), atol=1e-4)


def test_a_point_with_no_load_is_no_contact_and_too_many_are_an_error(data):
    points = points_of(data)
    points[:, 9] = np.arange(len(points)) < 3
    assert (contacts_of(points).geoms >= 0).all(-1).sum() == 3
    with pytest.raises(CapacityError, match="has 3 contacts .* room for 2. Raise sim.nconmax"):
        contact_table(points, np.zeros((0, 9)), ORIGINS, 2)


def test_only_the_pairs_that_a_sensor_matches_are_reported(make):
    entities = [EntitySpec(name="sled", source=SLED), EntitySpec(name="load", source=LOAD)]
    sensor = ContactSensorSpec(name="rod", primary=ObjectRef("geom", "sled/rod"))
    backend = make("ovphysx", SceneSpec(entities=entities, terrain=TerrainSpec(), sensors=[sensor]))
    names = [[backend.scene.model.geom(geom).name for geom in p] for p in sensed_pairs(backend)]
    assert sorted(names) == [["sled/rod", "load/load"], ["sled/rod", "terrain"]]


def test_a_contact_between_links_finds_its_geoms_and_the_way_of_its_normal(backend, data):
    points, finder = points_of(data), GeomFinder(backend.scene)
    expected = contacts_of(points)
    points[:, 1:3] = finder.first[points[:, 1:3].astype(int)]
    points[::2, 6:9] *= -1
    contacts = contacts_of(points)
    assert len(np.unique(contacts.geoms)) == 3 and len(np.unique(expected.geoms)) == 5
    finder.place(contacts, bodies(data))
    assert_allclose(contacts.geoms, expected.geoms)
    assert_allclose(contacts.normal, expected.normal)
