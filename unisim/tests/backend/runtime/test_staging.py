"""The two ways of staging a transaction, and the strictness of saved state."""

import pytest
import torch

import unisim

ARM = """<mujoco><worldbody><body name="base" pos="0 0 0.12"><freejoint/>
    <geom size="0.1"/><site name="s"/>
    <body><joint name="j" axis="0 1 0"/><geom size="0.05" pos="0.2 0 0"/></body></body></worldbody>
    <actuator><position joint="j" kp="9" kv="0.5"/></actuator>
    <sensor><accelerometer name="acc" site="s"/></sensor></mujoco>"""
SCENE = unisim.SceneSpec(
    entities=[unisim.EntitySpec(name="arm", source=ARM)], terrain=unisim.TerrainSpec()
)


@pytest.fixture
def backend():
    with unisim.create_backend("mujoco", SCENE, 4) as backend:
        backend.bind_sensor_data(["arm/acc"], substeps=2)
        backend.declare_model_fields(["body_mass"], "reset")
        backend.materialize()
        backend.step(torch.linspace(-1, 1, 4).view(4, 1), 2)
        yield backend


def stage_everything(backend):
    reset, arm = backend.bind_packed_reset(), backend.info.entity("arm")
    odd, values = torch.tensor([False, True, False, True]), torch.arange(8.0).view(4, 2)
    reset.stage("qvel", odd, values, [6, 1])
    reset.begin_episode([1])
    reset.begin_episode([2])
    reset.stage("qvel", [3, 0], values[:2], slice(2, 4))
    reset.stage("qvel", odd, reset.read("qvel")[:, 1:3], slice(0, 2))
    reset.randomize("body_mass", ~odd, 2.0, "scale", [2])
    pose, velocity = torch.tensor([0, 0, 1, 0.1, 0.5, -0.5, 0.7]), torch.arange(6.0)
    state = unisim.EntityState(root_pose=pose, root_velocity=velocity)
    unisim.stage_entity_state(reset, arm, [0], state)
    return {key: staged.clone() for key, staged in reset.peek().items()}


def test_staging_in_buffers_equals_staging_that_can_be_traced(backend):
    reset = backend.bind_packed_reset()
    reset.begin_episode(None)  # A discarded transaction must leave nothing in the buffers.
    reset.stage("qvel", None, 9.0)
    reset.discard()
    buffered = stage_everything(backend)
    reset.adopt({})
    torch.testing.assert_close(buffered, stage_everything(backend))


def test_a_control_for_each_substep_equals_single_substeps():
    controls = torch.linspace(-1, 1, 12).view(4, 3, 1)
    with (
        unisim.create_backend("mujoco", SCENE, 4) as whole,
        unisim.create_backend("mujoco", SCENE, 4) as parts,
    ):
        fields = ("qpos", "ctrl", "site_pos", "body_lin_vel", "actuator_force", "sensor:arm/acc")
        views = [[each.get_view(field) for field in fields] for each in (whole, parts)]
        whole.materialize()
        parts.materialize()
        whole.step(controls, 3)
        for ctrl in controls.unbind(1):
            parts.step(ctrl, 1)
        torch.testing.assert_close(*views, rtol=0, atol=0)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda state: state.pop("diverged"), "lacks .'diverged'"),
        (lambda state: state.update(extra=1), "unknown .'extra'"),
        (lambda state: state["engine"].clear(), "lacks .'state'"),
        (lambda state: state["engine"].update(extra=1), "unknown .'extra'"),
        (lambda state: state["fields"].pop("qvel"), "lacks .'qvel'"),
        (lambda state: state["fields"].pop("body_mass"), "lacks .'body_mass'"),
        (lambda state: state["fields"].update(qpoz=torch.zeros(4)), "no field 'qpoz'"),
        (lambda state: state["records"].clear(), "has 0 sensors"),
        (lambda state: state.update(records=[torch.zeros(4, 1, 3)]), "arm/acc' has shape"),
    ],
)
def test_damaged_state_is_refused_by_name_and_changes_nothing(backend, damage, message):
    state = backend.state_dict()
    backend.step(torch.ones(4, 1), 2)
    before = backend.state_dict()
    damage(state)
    with pytest.raises(unisim.InvalidRequestError, match=message):
        backend.load_state_dict(state)
    torch.testing.assert_close(backend.state_dict(), before, rtol=0, atol=0)
