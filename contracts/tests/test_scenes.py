import pickle

import numpy as np

from unisim import ComposedScene
from unisim_contracts import models
from unisim_contracts.scenes import entity_scene


def test_the_entity_scene_survives_pickling_with_its_entities_and_variants():
    scene = ComposedScene(pickle.loads(pickle.dumps(entity_scene())), 5)
    assert {name: entity.mobility for name, entity in scene.info.entities.items()} == {
        "robot": "floating",
        "object": "floating",
        "table": "fixed",
        "mirror": "kinematic",
    }
    assert scene.row_model.tolist() == [1, 1, 0, 1, 0]


def test_the_robot_is_awkward():
    info = ComposedScene(entity_scene(None), 1).info
    driven = [actuator.joint for actuator in info.actuators]
    assert driven != sorted(driven)
    assert set(info.entity("robot").joints) - set(driven)
    assert len({actuator.stiffness for actuator in info.actuators}) == len(driven)
    for actuator in info.actuators:
        assert actuator.default_ctrl != info.joints[actuator.joint].default_pos[0]


def test_the_stools_loads_are_in_equilibrium():
    assert np.isclose(sum(models.STOOL_LOADS), 1)
    assert np.allclose(np.array(models.STOOL_LOADS) @ models.STOOL_FEET, 0)
