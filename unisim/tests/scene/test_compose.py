from unittest import mock

import mujoco
import numpy as np
import pytest
import torch

import unisim
from unisim import EntitySpec, EntityVariant, InitialState, ObjectRef, SceneSpec, SensorSpec

ARM = """<mujoco><compiler angle="radian"/>
  <worldbody><body name="base"><freejoint/><geom name="hull" size="0.1"/>
    <geom size="0.2" contype="0" conaffinity="0"/>
    <body name="link"><joint name="elbow" type="{}"/><geom size="0.05" pos="0 0 0.3"/></body>
  </body></worldbody>{}</mujoco>"""
KEYED = ARM.format(
    "hinge",
    """<actuator><position name="servo" joint="elbow" kp="5"/></actuator>
    <keyframe><key qpos="1 2 3 0 1 0 0 0.4" ctrl="0.7"/></keyframe>""",
)
PLAIN = ARM.format("hinge", "")
TETRAHEDRON = "v 0 0 0\nv {0} 0 0\nv 0 {0} 0\nv 0 0 {0}\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"


def compose(*entities, rows=2, **fields):
    return unisim.ComposedScene(SceneSpec(entities=entities, **fields), rows)


def test_a_sites_jacobian_is_in_the_frame_of_its_entitys_root():
    source = PLAIN.replace('<geom size="0.05"', '<site name="tip" pos="2 0 0"/><geom size="0.05"')
    scene = compose(EntitySpec(name="a", source=source))
    qpos = torch.tensor([1, 2, 3, 0.6, 0.8, 0, 0, np.pi / 2])
    position, jacobian = scene.site_jacobian("a/tip", qpos)
    assert position.tolist() == pytest.approx([0, 2, 0], abs=1e-6)
    assert jacobian[:, 6].tolist() == pytest.approx([-2, 0, 0, 0, 0, 1], abs=1e-6)


def test_many_poses_give_what_each_gives_alone_from_one_allocation(monkeypatch):
    source = PLAIN.replace('<geom size="0.05"', '<site name="tip" pos="2 0 0"/><geom size="0.05"')
    scene = compose(EntitySpec(name="a", source=source))
    poses = torch.tensor([[1, 2, 3, 0.6, 0.8, 0, 0, 0.3], [0, 0, 1, 0, 0, 0.6, 0.8, -1]])
    alone = [scene.site_jacobian("a/tip", pose) for pose in poses]
    monkeypatch.setattr(mujoco, "MjData", mock.Mock(wraps=mujoco.MjData))
    together = scene.site_jacobian("a/tip", poses)
    assert mujoco.MjData.call_count == 1
    torch.testing.assert_close(together, tuple(map(torch.stack, zip(*alone, strict=True))))


def test_defaults_come_from_the_declaration_then_the_keyframe():
    moved = InitialState(pos=(0, 0, 9), ang_vel=(0, 2, 0), joint_pos={"elbow": -0.2})
    scene = compose(
        EntitySpec(name="a", source=KEYED), EntitySpec(name="b", source=KEYED, init_state=moved)
    )
    key = scene.model.key("default")
    assert key.qpos.tolist() == [1, 2, 3, 0, 1, 0, 0, 0.4, 0, 0, 9, 0, 1, 0, 0, -0.2]
    assert key.qvel[10:13].tolist() == [0, -2, 0]  # The world's spin, in the upturned body's frame.
    assert key.ctrl.tolist() == [0.7, 0.7]
    assert scene.info.entities["b"].joint_qpos == slice(15, 16)


def test_visual_geoms_are_dropped_but_their_mass_stays():
    scene = compose(EntitySpec(name="a", source=PLAIN))
    whole = scene.build(visual=True)[1]
    assert (scene.model.ngeom, whole.ngeom) == (2, 3)
    np.testing.assert_allclose(scene.model.body_mass, whole.body_mass)


def test_entities_with_assets_of_one_name_keep_their_own(tmp_path):
    xml = """<mujoco><compiler meshdir="my meshes"/><asset><mesh file="part.obj"/></asset>
        <worldbody><body><freejoint/><geom type="mesh" mesh="part"/></body></worldbody></mujoco>"""
    for name, size in (("small", 0.1), ("large", 0.2)):
        (tmp_path / name / "my meshes").mkdir(parents=True)
        (tmp_path / name / "my meshes/part.obj").write_text(TETRAHEDRON.format(size))
        (tmp_path / name / "model.xml").write_text(xml)
    scene = compose(
        *(EntitySpec(name=n, source=tmp_path / n / "model.xml") for n in ("small", "large"))
    )
    written = mujoco.MjModel.from_xml_path(str(scene.write_mjcf(tmp_path / "out", visual=True)))
    assert written.body_mass[2] / written.body_mass[1] == pytest.approx(8)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"source": ARM.format("ball", "")}, "'elbow'.*ball joint"),
        ({"kinematic": True}, "must be rigid"),
        ({"source": "/no/model.xml"}, "does not exist"),
        ({"source": "<mujoco><oops/></mujoco>"}, "does not load"),
        ({"source": PLAIN.replace("</worldbody>", "<body/></worldbody>")}, "2 top-level bodies"),
        ({"init_state": InitialState(joint_pos={"elbo": 1})}, "Did you mean 'elbow'"),
        ({"variants": [EntityVariant(source=ARM.format("slide", ""))]}, "joint types"),
        ({"variants": [EntityVariant(source=PLAIN)], "variant_assignment": [0, 2]}, "from 0 to 1"),
        ({"variant_assignment": [0]}, "each of the 2 environments"),
        ({"name": "a/b"}, "no '/'"),
    ],
)
def test_an_entity_that_cannot_work_is_refused_by_name(fields, message):
    with pytest.raises(unisim.InvalidRequestError, match=message):
        compose(EntitySpec(**{"name": "a", "source": PLAIN, **fields}))


@pytest.mark.parametrize(
    ("kind", "body", "message"),
    [("frameposs", "a/link", "'framepos'"), ("framepos", "a/lnk", "'a/link'")],
)
def test_a_misspelt_sensor_gets_the_nearest_choice(kind, body, message):
    sensor = SensorSpec(name="s", kind=kind, obj=ObjectRef("xbody", body))
    with pytest.raises(unisim.InvalidRequestError, match=f"Did you mean {message}"):
        compose(EntitySpec(name="a", source=PLAIN), sensors=[sensor])
