import itertools
from importlib.resources import files

import mujoco
import numpy as np
import pytest

ROBOTS = files("unilab.robots")
STANDING = np.array([0, 0.9, -1.8])


def load(name):
    return mujoco.MjModel.from_xml_path(str(ROBOTS / name / f"{name}.xml"))


def posed(model, joint_pos):
    data = mujoco.MjData(model)
    data.qpos[7:] = np.ravel(joint_pos)
    mujoco.mj_forward(model, data)
    return data


def test_go2_has_the_mass_and_joints_of_unitrees_description():
    model = load("go2")
    assert model.body_mass.sum() == pytest.approx(15.019)
    legs, parts = ("FR", "FL", "RR", "RL"), ("hip", "thigh", "calf")
    names = [f"{leg}_{part}_joint" for leg in legs for part in parts]
    assert [model.joint(i).name for i in range(1, model.njnt)] == names
    assert model.joint("FL_thigh_joint").range == pytest.approx([-1.5708, 3.4907])
    assert model.joint("RL_thigh_joint").range == pytest.approx([-0.5236, 4.5379])


def test_go2_collides_by_named_primitives_alone():
    model = load("go2")
    kinds = mujoco.mjtGeom
    primitives = (kinds.mjGEOM_SPHERE, kinds.mjGEOM_CAPSULE, kinds.mjGEOM_BOX)
    for geom in map(model.geom, range(model.ngeom)):
        assert bool(geom.contype[0]) == ("collision" in geom.name)
        if geom.contype[0]:
            assert kinds(geom.type[0]) in primitives


def test_go2_does_not_touch_itself_in_a_stance_or_a_trot():
    model = load("go2")
    assert posed(model, [STANDING] * 4).ncon == 0
    for swing in itertools.product((-0.15, 0, 0.15), (-0.5, 0, 0.5), (-0.5, 0, 0.5)):
        ahead, behind = STANDING + swing, STANDING - swing
        assert posed(model, [ahead, behind, behind, ahead]).ncon == 0, swing
    crossed = [np.add(STANDING, (side * 0.5, 0, 0)) for side in (1, -1, 1, -1)]
    assert posed(model, crossed).ncon > 0


def test_the_left_legs_of_go2_mirror_the_right():
    model, flip = load("go2"), np.array([1, -1, 1])
    right = np.array([0.2, 0.7, -1.5])
    data = posed(model, [right, right * (-1, 1, 1)] * 2)

    def inertia(body):
        axes = data.body(body).ximat.reshape(3, 3)
        return axes @ np.diag(model.body(body).inertia) @ axes.T

    for end, part in itertools.product("FR", ("hip", "thigh", "calf")):
        left, right = f"{end}L_{part}", f"{end}R_{part}"
        assert model.body(left).mass == model.body(right).mass
        np.testing.assert_allclose(data.body(left).xipos, data.body(right).xipos * flip)
        np.testing.assert_allclose(inertia(left), inertia(right) * np.outer(flip, flip), atol=1e-8)
    for left in (model.geom(i).name for i in range(model.ngeom)):
        if left.startswith(("FL", "RL")):
            right = left.replace("L_", "R_")
            np.testing.assert_allclose(data.geom(left).xpos, data.geom(right).xpos * flip)
            np.testing.assert_allclose(model.geom(left).size, model.geom(right).size)


@pytest.mark.parametrize("name", ["go1", "go2", "g1"])
def test_meshes_are_small_and_come_with_their_licence(name):
    assert sum(len(mesh.read_bytes()) for mesh in (ROBOTS / name / "assets").iterdir()) < 3e6
    assert "Unitree Robotics" in (ROBOTS / name / "LICENSE").read_text()
