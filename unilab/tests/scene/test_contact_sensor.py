import awkward as aw
import mujoco
import pytest
import torch

import unilab as ul

BALL = """<mujoco><worldbody><body name="ball" pos="0 0 0.3"><freejoint/>
    <geom name="ball" size="0.1" mass="2"/></body></worldbody></mujoco>"""


def dropped(decimation):
    sensor = ul.ContactSensorCfg(
        name="touch",
        primary=ul.ContactMatch("body", "ball", "robot"),
        secondary=ul.ContactMatch("body", "terrain"),
        reduce="netforce",
        track_air_time=True,
        history_length=6,
    )
    ball = ul.EntityCfg(spec_fn=lambda: mujoco.MjSpec.from_string(BALL))
    scene = ul.SceneCfg(terrain=ul.TerrainCfg(), entities={"robot": ball}, sensors=(sensor,))
    env = aw.start(ul.ManagerBasedRlEnvCfg(decimation=decimation, scene=scene))
    while True:
        env.step(torch.zeros(1, 0))
        yield env.scene["touch"]


def test_air_time_is_that_of_a_free_fall_and_the_force_becomes_the_weight():
    steps = dropped(4)
    sensor = next(s for s in steps if s.compute_first_contact(0.02).item())
    assert sensor.data.last_air_time.item() == pytest.approx((2 * 0.2 / 9.81) ** 0.5, abs=0.008)
    assert not next(steps).compute_first_contact(0.02).item()
    for _ in range(60):
        next(steps)
    assert sensor.data.force[0, 0].tolist() == pytest.approx([0, 0, -2 * 9.81], abs=1e-2)
    assert sensor.primary_names == ["ball"]


def test_history_holds_each_substep_newest_first():
    fine, coarse = dropped(1), dropped(4)
    forces = [next(fine).data.force[0, 0] for _ in range(48)]
    history = [next(coarse).data.force_history[0, 0] for _ in range(12)][-1]
    assert len(history[:, 2].unique()) == 6
    assert torch.equal(history, torch.stack(forces[:-7:-1]))
