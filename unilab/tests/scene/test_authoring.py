import pytest

import unilab
import unisim
from unilab.scene.authoring import declare_scene

MODEL = """<mujoco><compiler angle="radian"/>
  <default><general ctrlrange="-1 1" gear="30"/></default>
  <worldbody><body name="arm"><joint name="a"/><geom size="0.1"/>
    <body name="hand"><joint name="b"/><geom size="0.1"/></body></body></worldbody>
  <actuator><motor name="first" joint="a"/><motor name="second" joint="b"/></actuator>
  <sensor><actuatorfrc name="torque" actuator="first"/></sensor>
  <keyframe><key qpos="2 0" ctrl="0.3 0.6"/></keyframe></mujoco>"""


def declare(path, **fields):
    path.write_text(MODEL)
    cfg = unilab.SceneCfg(entities={"e": unilab.EntityCfg(model_file=path, **fields)})
    return declare_scene(cfg, unisim.SimOptions(), None)


def test_a_servo_takes_the_place_of_the_model_s_motor(tmp_path):
    servo = unilab.BuiltinPositionActuatorCfg(target_names_expr=("a",), stiffness=5, damping=1)
    articulation = unilab.EntityArticulationInfoCfg(actuators=(servo,))
    scene = unisim.ComposedScene(declare(tmp_path / "arm.xml", articulation=articulation), 1)
    found = [(a.name, a.kind, a.gear, a.default_ctrl) for a in scene.info.actuators]
    assert found == [("e/second", "motor", 30, 0.6), ("e/a", "position", 1, 2)]
    assert scene.default_data(scene.model).actuator_force[1] == pytest.approx(0)
    assert scene.info.sensors["e/torque"].obj.name == "e/a"


def test_an_unnamed_geom_is_found_by_its_body(tmp_path):
    collisions = (unilab.CollisionCfg(geom_names_expr=("hand_collision.*",)),)
    declared = declare(tmp_path / "arm.xml", collisions=collisions)
    assert [g.name for g in unisim.ComposedScene(declared, 1).info.geoms] == ["e/hand_collision0"]
    assert declared.entities[0].origin == str(tmp_path / "arm.xml")
