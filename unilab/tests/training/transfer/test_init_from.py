import json
import shutil
import warnings
from pathlib import Path

import awkward as aw
import own_learning as own
import pytest
import torch

import unilab as ul
from unilab.errors import UnilabWarning

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:The task uses")]

TERMS = "env.observations.actor.terms"


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    folder = tmp_path_factory.mktemp("source") / "run"
    return own.train(folder, f"{TERMS}.joint_pos.history_length=2", "algo.learning_rate=0.03")


def start_from(source, folder, *overrides):
    """The networks as the first iteration finds them, and what was said of them."""
    found = {}

    def keep(trainer, folder):
        found.update(learner=trainer.learner, actor=trainer.learner.actor)
        return ul.TrainResult(folder.path, 0, 0, None)

    with pytest.MonkeyPatch.context() as patch, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        patch.setattr("unilab.training.train.run_loop", keep)
        history = f"{TERMS}.joint_pos.history_length=2"
        own.train(folder, f"training.init_from={source}", history, *overrides)
    return found["learner"], " ".join(str(w.message) for w in caught if w.category is UnilabWarning)


def test_a_run_takes_both_networks_and_their_normalizers_but_not_the_optimizer(source, tmp_path):
    learner, said = start_from(source, tmp_path, "env.rewards.alive.weight=3", "seed=5")
    found, expected = learner.save(), own.last_checkpoint(source)["learner"]
    for key in ("actor_state_dict", "critic_state_dict"):
        aw.assert_same(dict(found[key]), dict(expected[key]))
    assert found["optimizer_state_dict"]["state"][0]["step"] == 0 and not said
    record = json.loads((tmp_path / "run_config.json").read_text())
    assert record["sources"]["training.init_from"]["iteration"] == 2


def test_terms_are_found_by_name_whatever_their_group_order_and_history(source, tmp_path):
    learner, said = start_from(
        source,
        tmp_path,
        "env.observations.other.terms={extra: {func: joint_pos_rel, scale: 100},"
        " joint_vel: {func: joint_vel_rel}, joint_pos: {func: joint_pos_rel, history_length: 3}}",
        "algo.actor_groups=[other]",
        "algo.critic_groups=[actor]",
    )
    pos, vel, extra = torch.randn(5, 6), torch.randn(5, 2), torch.randn(5, 2)
    expected = ul.TrainedRun(source)({"actor": torch.cat([pos[:, 2:], vel], 1)})
    torch.testing.assert_close(learner.actor({"other": torch.cat([extra, vel, pos], 1)}), expected)
    assert expected.std() > 0.01
    assert "also reads 'other/extra'" in said and "'other/joint_pos' has 3 frames" in said
    assert (learner.actor.obs_normalizer.std[:2] > 5).all()  # Measured, and not left at 1.


def test_a_term_that_is_gone_is_named_and_stays_at_its_mean(source, tmp_path):
    learner, said = start_from(source, tmp_path, f"{TERMS}.joint_vel=null")
    before, pos = ul.TrainedRun(source), torch.randn(5, 4)
    mean = before.actor.obs_normalizer.mean[4:].expand(5, 2)
    expected = before({"actor": torch.cat([pos, mean], 1)})
    torch.testing.assert_close(learner.actor({"actor": pos}), expected)
    assert "The actor no longer reads 'actor/joint_vel'" in said


def test_the_noise_may_start_afresh(source, tmp_path):
    learner, _ = start_from(source, tmp_path, "algo.init_from_std=0.25")
    assert learner.actor.distribution.log_std_param.exp().item() == pytest.approx(0.25)


def test_a_critic_of_another_size_starts_afresh_and_says_so(source, tmp_path):
    _, said = start_from(source, tmp_path, "algo.critic_hidden_dims=[5]")
    assert "critic starts afresh" in said and "algo.critic_hidden_dims=[32,32]" in said


@pytest.mark.parametrize(
    ("override", "message"),
    [
        (f"{TERMS}.joint_vel.func=joint_pos_rel", "'actor/joint_vel' has the func joint_pos_rel"),
        (f"{TERMS}.joint_vel.scale=2", "'actor/joint_vel' has the scale 2"),
        (f"{TERMS}.joint_vel.params.asset_cfg={{name: robot, joint_names: [hinge]}}", "the shape"),
        ("algo.actor_hidden_dims=[8]", r"Add algo.actor_hidden_dims=\[32,32\] to"),
        ("algo.actor_rnn.type=gru", "Add algo.actor_rnn=null to"),
        ("algo.init_std=0.3", "'algo.init_std' has no effect.*algo.init_from_std"),
        ("training.init_from=nowhere", "init_from=nowhere: 'nowhere' is not a run folder"),
        (
            "env.actions.more={_target_: JointEffortActionCfg, entity_name: robot,"
            " actuator_names: [slider]}",
            "actions have the widths",
        ),
    ],
)
def test_a_mismatch_is_named_and_leaves_no_folder(source, tmp_path, override, message):
    with pytest.raises(ul.UnilabError, match=message):
        start_from(source, tmp_path / "run", override)
    assert not (tmp_path / "run").exists()


def test_an_image_encoder_and_a_memory_carry_over_beside_a_new_term(tmp_path):
    history = f"{TERMS}.joint_pos.history_length=2"
    for name, parts in {"images": own.CAMERA, "both": own.CAMERA + own.LSTM}.items():
        first = own.train(tmp_path / name, *parts, history, "algo.learning_rate=0.03")
        added = f"{TERMS}.extra.func=joint_vel_rel"
        learner, _ = start_from(first, tmp_path / f"{name}2", *parts, added)
        obs = {"camera": torch.randn(3, 2, 5, 6), "actor": torch.randn(3, 8)}
        learner.actor.reset()
        expected = ul.TrainedRun(first)(obs | {"actor": obs["actor"][:, :6]})
        torch.testing.assert_close(learner.actor(obs), expected)


def test_it_resumes_exactly_once_its_source_is_gone(source, tmp_path):
    copy = shutil.copytree(source, tmp_path / "copy")
    checkpoint = copy / "checkpoints/iteration_000002.safetensors"
    settings = [f"training.init_from={checkpoint}", f"{TERMS}.extra.func=joint_vel_rel"]
    with pytest.warns(UnilabWarning, match="'actor/extra'"):
        whole = own.train(tmp_path / "whole", *settings)
        half = own.train(tmp_path / "half", *settings, iterations=1)
    shutil.rmtree(copy)
    ul.resume(half, ["training.max_iterations=2"])
    aw.assert_same(own.last_checkpoint(whole), own.last_checkpoint(half))


def test_rough_ground_starts_from_a_flat_run_and_stays_symmetric(tmp_path):
    flat = own.train(tmp_path / "flat", task="go2_joystick")
    rough = ["terrain=rough", "env.scene.terrain.terrain_generator.num_rows=1"]
    rough += [f"training.init_from={flat}", "algo.actor_groups=[actor,critic]"]
    with pytest.warns(UnilabWarning, match="critic also reads 'critic/heights'"):
        folder = own.train(tmp_path / "rough", *rough, task="go2_joystick", iterations=1)
    first = own.last_checkpoint(folder)["learner"]["actor_state_dict"]["mlp.0.weight"]
    left, right = first.abs().sum(1).chunk(2)
    torch.testing.assert_close(left, right)
    with pytest.raises(ul.ConfigError, match="trained without symmetry.*algo.symmetry=false"):
        loose = own.train(tmp_path / "loose", "algo.symmetry=false", task="go2_joystick")
        own.train(tmp_path / "tied", f"training.init_from={loose}", task="go2_joystick")


def test_flashsac_starts_from_its_own_kind(tmp_path):
    first = Path(__file__).parents[2] / "release/stored/1/flashsac"
    stored = json.loads((first / "run_config.json").read_text())["config"]["algo"]
    second = ["algo=flashsac", f"training.init_from={first}", "seed=2"]
    second += [f"algo.{key}={stored[key]}" for key in ("actor_width", "critic_width", "expansion")]
    found, expected = (
        dict(own.last_checkpoint(run)["learner"]["actor_state_dict"])
        for run in (own.train(tmp_path / "second", *second, iterations=1), first)
    )
    aw.assert_same(found, expected)  # The run ends before its first update.
    with pytest.raises(ul.ConfigError, match="for algo=flashsac, and do not fit algo=ppo"):
        own.train(tmp_path / "third", f"training.init_from={first}")
