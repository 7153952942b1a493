"""An export must give a plain MuJoCo loop all that the environment had."""

import json
import subprocess
import sys

import awkward as aw
import mujoco
import numpy as np
import onnxruntime
import pytest
import torch

import unilab as ul
from unilab import mdp
from unilab.runs.devices import resolve_placement
from unilab.training.algorithms.ppo import PpoTrainer


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    folder, task = tmp_path_factory.mktemp("export"), aw.plain_cfg(8)
    terms = task.observations["actor"].terms
    terms["joints"].history_length, terms["gyro"].clip = 2, (-0.8, 0.8)
    terms["large"] = aw.obs(aw.about_a_hundred)
    task.actions["joints"].clip = {"left_hip": (0.25, 0.33)}
    task.events["mass"] = aw.event(mdp.dr.body_mass, "startup", ranges=(2, 3))
    training = ul.TrainingCfg(device="cpu", run_dir=str(folder / "run"), max_iterations=2)
    cfg = ul.RunCfg(task="awkward", env=task, training=training)
    ul.train(cfg)
    ul.export(ul.TrainedRun(folder / "run"), folder / "out")
    return folder, cfg


def onnx_policy(folder):
    session = onnxruntime.InferenceSession(folder / "out/policy.onnx")
    assert len(session.get_inputs()) == len(session.get_outputs()) == 1
    return lambda obs: session.run(None, {session.get_inputs()[0].name: obs})[0]


@pytest.mark.slow
def test_onnx_and_a_new_process_give_the_trainers_actions_from_raw_observations(exported):
    folder, cfg = exported
    trainer = PpoTrainer(cfg, resolve_placement(cfg.training, cfg.env.sim))
    trainer.iterate(), trainer.iterate()
    raw, actor = trainer.collector.env.obs_buf["actor"], trainer.learner.actor
    with torch.no_grad():
        expected = actor({"actor": raw}).numpy()
        assert np.abs(actor.mlp(raw).numpy() - expected).max() > 0.5

    np.testing.assert_allclose(onnx_policy(folder)(raw.numpy()), expected, atol=1e-5)
    np.testing.assert_allclose(onnx_policy(folder)(raw.numpy()[:1]), expected[:1], atol=1e-5)
    script = (
        f"import sys; sys.path[:] = {sys.path}; import torch, unilab;"
        "run = unilab.TrainedRun(sys.argv[1]);"
        f"print(run(dict(actor=torch.tensor({raw.tolist()}))).tolist())"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, folder / "run"])
    np.testing.assert_allclose(json.loads(printed), expected, atol=1e-6)


@pytest.mark.slow
def test_a_plain_loop_on_the_export_matches_the_environments_torques(exported):
    folder, _ = exported
    manifest, policy = json.loads((folder / "out/manifest.json").read_text()), onnx_policy(folder)
    (action,) = manifest["actions"]
    assert action["joints"] == ["robot/left_hip", "robot/left_knee", "robot/right_hip"]
    assert action["actuators"] == ["robot/m_left", "robot/m_knee", "robot/m_right"]
    assert (action["stiffness"], action["damping"]) == ([17, 7, 11], [0.5, 0.2, 0.3])
    assert action["effort_limit"] == [3, 1.5, 2.5] and "robot/tail" in manifest["joints"]

    model = mujoco.MjModel.from_xml_path(str(folder / "out/model.xml"))
    data = mujoco.MjData(model)
    mujoco.mj_resetDataKeyframe(model, data, model.key("default").id)
    assert model.opt.timestep == manifest["physics_dt"]
    low, high = np.array(action["clip"], dtype=float).T  # No bound becomes NaN.
    last, frames, torques = np.zeros(3), {}, []
    for _ in range(20):
        mujoco.mj_forward(model, data)
        joints = [data.joint(name) for name in manifest["joints"]]
        offsets = np.hstack([joint.qpos for joint in joints]) - manifest["default_joint_pos"]
        values = {
            "base_ang_vel": data.qvel[3:6].copy(),
            "projected_gravity": -data.body(manifest["root_body"]).xmat[6:],
            "joint_pos_rel": offsets,
            "joint_vel_rel": np.hstack([joint.qvel for joint in joints]),
            "last_action": last,
            "awkward.about_a_hundred": 100 + offsets[:1],
        }
        for term in manifest["observations"]:
            value = (
                np.clip(values[term["func"]], *term["clip"] or (-np.inf, np.inf)) * term["scale"]
            )
            assert len(value) == term["width"]
            older = frames.get(term["name"], [value] * max(1, term["history_length"]))
            frames[term["name"]] = [*older[1:], value]
        last = policy(np.hstack([x for f in frames.values() for x in f]).astype(np.float32)[None])[
            0
        ]
        targets = np.fmin(np.fmax(last * action["scale"] + action["offset"], low), high)
        for name, target in zip(action["actuators"], targets, strict=True):
            data.actuator(name).ctrl = target
        mujoco.mj_step(model, data, manifest["decimation"])
        torques.append(data.actuator_force.copy())

    run = ul.TrainedRun(folder / "run", ["~env.events.mass"])
    with run.make_env(1) as env:
        env.reset()
        assert not env.scene["robot"].data.actuator_force.isnan().any()  # Bound before stepping.
        for expected in torques:
            env.step(run(env.obs_buf))
            np.testing.assert_allclose(
                env.scene["robot"].data.actuator_force[0], expected, atol=2e-3
            )
    assert np.abs(torques).max() > 0.5
