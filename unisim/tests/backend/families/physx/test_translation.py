"""State, forces, filters and friction in PhysX's terms, against plain MuJoCo."""

import copy
import dataclasses
import warnings

import mujoco
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from unisim import EntitySpec, SceneSpec, TerrainSpec
from unisim.backend.families.physx.collisions import Friction, filter_bits, pairs_to_filter
from unisim.backend.families.physx.engine import Coordinates, drive_damping, drive_inputs, order_of
from unisim.backend.families.physx.kinematics import Kinematics
from unisim.backend.families.physx.parameters import Parameters
from unisim.backend.fields import read_mujoco_data
from unisim.backend.toolkit.pairs import collision_pairs
from unisim.scene.compose import ComposedScene


@pytest.fixture
def composed(scene):
    return ComposedScene(scene, 3)


@pytest.fixture
def datas(composed, tumbling):
    return [tumbling(composed.models[number], row) for row, number in enumerate(composed.row_model)]


def stack(datas, name):
    return np.stack([getattr(data, name) for data in datas])


def test_a_root_is_xyzw_with_the_world_velocity_of_its_centre_of_mass(composed, datas):
    d = Parameters(composed).describe()
    coordinates, qpos, qvel = (
        Coordinates(d, d["joints"]),
        stack(datas, "qpos"),
        stack(datas, "qvel"),
    )
    roots, velocity = coordinates.roots(qpos, qvel, d["arrays"]), np.zeros(6)
    for row, data in enumerate(datas):
        for i, name in enumerate(("robot", "ball", "mark"), 1):
            body = composed.info.entity(name).bodies[0]
            mujoco.mj_objectVelocity(data.model, data, mujoco.mjtObj.mjOBJ_BODY, body, velocity, 0)
            pose = [*data.xpos[body] + d["origins"][row], *data.xquat[body][[1, 2, 3, 0]]]
            assert_allclose(roots[row, i], [*pose, *velocity[3:], *velocity[:3]], atol=1e-12)
    back = np.zeros_like(qpos), np.zeros_like(qvel)
    coordinates.take_roots(roots, *back, d["arrays"])
    coordinates.take_joints(coordinates.joints(qpos, qvel), *back)
    assert_allclose(np.hstack(back), np.hstack([qpos, qvel]), atol=1e-12)


def test_joints_are_found_by_name_and_keep_their_whole_turns(composed, datas):
    d, model = Parameters(composed).describe(), composed.model
    breadth_first = [
        model.joint(n) for n in ("door/hinge", "robot/shoulder", "robot/tail", "robot/wrist")
    ]
    coordinates = Coordinates(d, [f"joint{joint.id}" for joint in breadth_first])
    qpos, qvel = stack(datas, "qpos"), stack(datas, "qvel")
    expected = [[qpos[:, j.qposadr[0]] - j.qpos0, qvel[:, j.dofadr[0]]] for j in breadth_first]
    tail = model.joint("robot/tail").qposadr[0]
    qpos[:, tail] += 6 * np.pi
    joints = coordinates.joints(qpos, qvel)
    assert_allclose(joints, np.transpose(expected, (2, 0, 1)), atol=1e-12)
    before = qpos[:, tail].copy()
    joints[:, 2, 0] += 0.5 - 4 * np.pi
    coordinates.take_joints(joints, qpos, qvel)
    assert_allclose(qpos[:, tail], before + 0.5)


def test_an_import_that_lost_a_joint_is_an_error():
    with pytest.raises(RuntimeError, match="joint2"):
        order_of(["joint1"], ["joint1", "joint2"])


def test_body_state_follows_each_variant_and_only_the_rows_that_change(composed, datas, tumbling):
    kinematics = Kinematics(composed, 1)
    for _ in range(2):
        for name in ("qpos", "qvel", "mocap_pos"):
            kinematics.update(name, stack(datas, name))
        for field in ("body_pos", "body_quat", "body_lin_vel", "body_ang_vel"):
            roots = composed.model.body_rootid
            expected = read_mujoco_data(field, lambda name: stack(datas, name), roots)
            assert_allclose(kinematics.read(field), expected, atol=1e-12)
        datas[1] = tumbling(datas[1].model, 9)
        datas[1].mocap_pos += 1
        mujoco.mj_forward(datas[1].model, datas[1])


def _kp(model, values):
    model.actuator_biasprm[:, 1] = -values
    model.actuator_gainprm[1, 0] = values[1]


CHANGES = {
    "ctrl": None,
    "actuator_kp": _kp,
    "actuator_kd": lambda model, values: np.negative(values, out=model.actuator_biasprm[:, 2]),
    "actuator_forcerange": None,
    "dof_damping": None,
    "gravity": lambda model, values: np.copyto(model.opt.gravity, values),
    "body_mass": None,
}


@pytest.mark.parametrize("field", CHANGES)
def test_drives_and_wrenches_move_the_joints_as_the_model_does(composed, tumbling, field):
    """`bare` has only what PhysX is given: dampers, their targets, efforts and wrenches."""
    parameters, model, rows = Parameters(composed), copy.copy(composed.model), np.array([0])
    model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_CONSTRAINT.value
    bare, d = copy.copy(model), parameters.describe()
    arrays = {name: values[rows] for name, values in d["arrays"].items()}
    data, twin = tumbling(model), tumbling(bare)
    data.ctrl = 0.9, 0.42, -0.2
    arrays |= parameters.write("ctrl", rows, data.ctrl[None])
    if field != "ctrl":
        values = 0.6 * parameters.fields[field][rows]
        arrays |= parameters.write(field, rows, values)
        (CHANGES[field] or (lambda m, x: np.copyto(getattr(m, field), x)))(model, values[0])

    adr, dofs = d["joint_qpos"], d["joint_qvel"]
    bodies = [link.body for tree in parameters.trees[0] for link in tree.links]
    bare.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_ACTUATION.value
    bare.jnt_stiffness, bare.body_gravcomp, bare.body_mass = 0, 0, model.body_mass
    bare.dof_damping[dofs] = drive_damping(arrays)[0]
    twin.xfrc_applied[bodies] = arrays["wrench"][0]
    for each in (model, bare):
        mujoco.mj_setConst(each, mujoco.MjData(each))
    for _ in range(60):
        target, effort = drive_inputs(arrays, twin.qpos[None, adr], twin.qvel[None, dofs])
        assert not (target * effort).any()  # Isaac Gym obeys one or the other.
        twin.qfrc_applied[dofs] = bare.dof_damping[dofs] * target[0] + effort[0]
        mujoco.mj_step(model, data)
        mujoco.mj_step(bare, twin)
    assert_allclose(twin.qvel, data.qvel, atol=1e-9)


def test_dry_friction_stops_a_joint_when_mujoco_does():
    rotor = """<mujoco><worldbody><body><joint frictionloss=".2"/><geom size=".1"/></body>
      </worldbody></mujoco>"""
    composed = ComposedScene(SceneSpec(entities=[EntitySpec(name="rotor", source=rotor)]), 1)
    model, arrays = composed.model, Parameters(composed).describe()["arrays"]
    data, speed = mujoco.MjData(model), np.full((1, 1), 3.0)
    data.qvel = 3
    for _ in range(100):
        mujoco.mj_step(model, data)
        speed += drive_inputs(arrays, 0 * speed, speed)[1] / model.dof_M0 * model.opt.timestep
        assert speed == pytest.approx(data.qvel[0], abs=0.06)
    assert 0 <= speed < 1e-6


def heap(*options):
    """Overlapping balls in the ground, as a chain on a fixed base, a mocap body and free ones."""

    def ball(i, inside="", joint="<freejoint/>"):
        geom = f'<geom name="g{i}" size=".1" pos="{i / 100} 0 0" {options[i % len(options)]}/>'
        return f"<body>{joint}{geom}{inside}</body>"

    chain = ball(
        0, ball(1, ball(2, ball(3, ball(4, "", "<joint/>"), ""), "<joint/>"), "<joint/>"), ""
    )
    sources = [
        f"<mujoco><worldbody>{x}</worldbody></mujoco>" for x in (chain, *map(ball, (5, 6, 7)))
    ]
    entities = [EntitySpec(name=f"e{i}", source=x, kinematic=i == 3) for i, x in enumerate(sources)]
    return ComposedScene(SceneSpec(entities=entities, terrain=TerrainSpec(friction=0.5)), 1)


def test_filters_let_through_the_pairs_that_mujoco_collides():
    composed = heap("", 'contype="2" conaffinity="3"', 'conaffinity="0"')
    touches, apart = collision_pairs(composed.model), pairs_to_filter(composed)
    met = {tuple(sorted(c.geom)) for c in composed.default_data(composed.model).contact}
    assert met == set(map(tuple, np.argwhere(np.triu(touches))))
    masks = np.array(filter_bits(apart, touches))
    shared = (masks[:, None] & masks) != 0
    assert apart.any() and shared[apart].all() and not shared[touches].any()


def expect_mujocos_friction(composed):
    friction, model = Friction(composed), composed.model
    with warnings.catch_warnings(action="error"):
        values = friction.coefficients(model.geom_friction[None])[0]
    contacts = composed.default_data(model).contact
    assert len(contacts) and values[model.geom("terrain").id] == friction.ground
    for contact in contacts:
        assert values[contact.geom].mean() == pytest.approx(contact.friction[0] * (contact.dim > 1))


def test_the_mean_friction_on_the_ground_follows_priority_and_condim():
    options = (
        'friction=".2"',
        'friction=".9"',
        'friction=".1" priority="1"',
        'condim="1" priority="2"',
    )
    expect_mujocos_friction(heap(*(f'conaffinity="0" {option}' for option in options)))


def test_one_friction_holds_for_every_pair():
    expect_mujocos_friction(heap('friction=".7"'))


def test_a_pair_that_cannot_have_its_friction_is_named_once():
    composed = heap('friction=".5"', 'friction=".9"')
    friction, values = Friction(composed), composed.model.geom_friction[None]
    with pytest.warns(
        UserWarning, match=r"geoms 'e\d/g\d' and 'e\d/g\d' get 1.3 and not 0.9"
    ) as seen:
        friction.coefficients(values)
        friction.coefficients(values)
    assert len(seen) == 1


def test_rows_on_a_height_field_share_its_origin(scene):
    rough = dataclasses.replace(scene, terrain=TerrainSpec(heights=torch.zeros(2, 2)))
    d = Parameters(ComposedScene(rough, 4)).describe()
    assert d["places"].any() and not d["origins"].any()
