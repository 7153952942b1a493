import copy
import math

import mujoco
import pytest

import unilab
import unisim
from unilab.errors import UnilabWarning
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


def compose(tmp_path, text, *actuators, **fields):
    (tmp_path / "model.xml").write_text(text)
    articulation = unilab.EntityArticulationInfoCfg(actuators=actuators)
    entity = unilab.EntityCfg(
        model_file=tmp_path / "model.xml", articulation=articulation, **fields
    )
    declared = declare_scene(unilab.SceneCfg(entities={"e": entity}), unisim.SimOptions(), None)
    scene = unisim.ComposedScene(declared, 1)
    return scene.model, copy.copy(scene.default_data(scene.model))


def hinge(joint="", more=""):
    body = f'<body name="arm"><joint name="a" {joint}/><geom size="0.1"/></body>'
    return f"<mujoco><worldbody>{body}</worldbody>{more}</mujoco>"


def servo(joint="a", **fields):
    return unilab.BuiltinPositionActuatorCfg(
        target_names_expr=(joint,), stiffness=100, damping=5, **fields
    )


def torques(model, data):
    """What acts on the joint, and what `actuator_force` says, far from the target."""
    data.ctrl = 1
    mujoco.mj_forward(model, data)
    return data.qfrc_actuator[0], data.actuator_force[0] * model.actuator_gear[0, 0]


@pytest.mark.parametrize(
    "text",
    [
        hinge('actuatorfrcrange="-5 5"'),
        hinge(more='<actuator><position joint="a" forcerange="-5 5"/></actuator>'),
        hinge(more='<actuator><motor joint="a" gear="10" ctrlrange="-0.5 0.5"/></actuator>'),
    ],
)
@pytest.mark.filterwarnings("error")
def test_the_configured_effort_acts_and_a_lower_one_in_the_model_is_named(tmp_path, text):
    assert torques(*compose(tmp_path, text, servo(effort_limit=5))) == (5, 5)
    for limit, acting in ((20, 20), (None, 100)):
        with pytest.warns(UnilabWarning, match="limits the effort of 'a' to 5"):
            assert torques(*compose(tmp_path, text, servo(effort_limit=limit))) == (acting, acting)


def test_the_force_of_a_model_s_own_actuator_is_what_its_joint_lets_act(tmp_path):
    text = hinge('actuatorfrcrange="-5 5"', '<actuator><motor joint="a" gear="10"/></actuator>')
    assert torques(*compose(tmp_path, text)) == (5, 5)


def test_a_tendon_s_actuator_does_not_fight_a_configured_servo(tmp_path):
    more = """<tendon><fixed name="t"><joint joint="a" coef="1"/></fixed></tendon>
      <actuator><position tendon="t" kp="100"/></actuator><keyframe><key ctrl="1"/></keyframe>"""
    with pytest.warns(UnilabWarning, match="through the tendon 't'"):
        model, data = compose(tmp_path, hinge(more=more), servo())
    mujoco.mj_step(model, data, 200)
    assert data.qpos[0] == pytest.approx(0, abs=1e-6)


def test_a_default_outside_a_joint_s_range_is_refused_or_moved_into_it(tmp_path):
    text, state = hinge('range="-170 -60"'), unilab.InitialStateCfg
    with pytest.warns(UnilabWarning, match="'a', 0, is outside.*starts at -1.047"):
        assert compose(tmp_path, text)[1].qpos[0] == pytest.approx(-math.pi / 3)
    with pytest.raises(unilab.ConfigError, match="'a', -90, is outside.*radians"):
        compose(tmp_path, text, init_state=state(joint_pos={"a": -90}))
    with pytest.warns(UnilabWarning, match="jumps at each reset"):
        kept = state(joint_pos={"a": 2}, enforce_limits=False)
        assert compose(tmp_path, text, init_state=kept)[1].qpos[0] == 2


def test_one_key_bolts_an_arm_down_where_its_keyframe_has_it(tmp_path):
    text = """<mujoco><worldbody><body name="base"><freejoint/><geom size="0.1"/>
      <body name="arm"><joint name="a"/><geom size="0.1" pos="0.05 0 0"/></body></body></worldbody>
      <keyframe><key qpos="0 0 2 1 0 0 0 0.3"/></keyframe></mujoco>"""
    model, data = compose(tmp_path, text, fixed_base=True)
    mujoco.mj_step(model, data, 20)
    assert (data.qpos.tolist(), data.body("e/base").xpos[2], data.ncon) == ([0.3], 2, 0)


def test_a_geom_takes_the_first_collision_value_whose_pattern_matches(tmp_path):
    def model(**fields):
        collisions = (unilab.CollisionCfg(geom_names_expr=(".*",), **fields),)
        return compose(tmp_path, MODEL, collisions=collisions)[0]

    found = model(condim={"hand.*": 6, ".*": 1}, friction={"arm.*": (0.3,)}, margin={"hand.*": 0.1})
    assert found.geom_condim.tolist() == [1, 6]
    assert (found.geom_friction[:, 0].tolist(), found.geom_margin.tolist()) == ([0.3, 1], [0, 0.1])
    with pytest.raises(unilab.ConfigError, match="priority: No pattern matches 'arm_collision0'"):
        model(priority={"hand.*": 1})
    with pytest.raises(unilab.ConfigError, match="friction: No geom .* matches 'hnd'"):
        model(friction={"hnd": (1,)})
