"""PPO with a memory, images, any activation, clipping, curiosity, and a user's own classes."""

import contextlib

import awkward as aw
import own_learning as own
import pytest
import rollouts
import torch

import unilab as ul
from unilab.errors import UnilabWarning
from unilab.runs.devices import resolve_placement
from unilab.runs.networks import ACTIVATIONS
from unilab.training.algorithms.networks import build_actor
from unilab.training.algorithms.ppo import PpoTrainer

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:The task uses")]

CRITIC = ["algo.critic_rnn={type: lstm, hidden_dim: 4}"]
RND = ["algo.rnd={reward_normalization: true, final_iteration: 3, groups: [seen]}"]
RND += ["env.observations.seen.terms.angles.func=joint_pos_rel"]
OWN = ["algo.actor_model={class_name: own_learning.Gated, params: {opening: 0.5}}"]
OWN += ["algo.algorithm={class_name: own_learning.CountingPpo, params: {step: 10}}"]
KINDS = {
    "gru and rnd": own.GRU + RND,
    "lstm for both": own.LSTM + CRITIC,
    "images beside a recurrent critic": own.CAMERA + CRITIC,
    "images with a memory": [*own.CAMERA, *own.GRU, "algo.activation=PReLU"],
    "own classes": [*OWN, "algo.clip_actions=0.5"],
}


@contextlib.contextmanager
def trainer_of(*overrides):
    cfg = ul.load_run("cartpole", [*own.TINY, *overrides])
    trainer = PpoTrainer(cfg, resolve_placement(cfg.training, cfg.env.sim))
    with contextlib.closing(trainer):
        yield trainer


@pytest.mark.parametrize("kind", KINDS)
def test_a_run_resumes_exactly_and_is_scored(kind, tmp_path):
    whole = own.train(tmp_path / "whole", *KINDS[kind], iterations=3)
    half = own.train(tmp_path / "half", *KINDS[kind])
    torch.rand(3)
    ul.resume(half, ["training.max_iterations=3"])
    aw.assert_same(own.last_checkpoint(whole), own.last_checkpoint(half))
    run = ul.TrainedRun(half)
    assert ul.evaluate(run) == ul.evaluate(run)
    assert own.last_checkpoint(half)["learner"].get("count") == (30 if "own" in kind else None)


@pytest.mark.parametrize("kind", [kind for kind in KINDS if "own" not in kind])
def test_an_update_sees_the_actions_and_values_of_the_rollout(kind):
    """It replays whole sequences, so a memory that a time-out had moved on would show."""
    with trainer_of(*KINDS[kind], "algo.obs_normalization=false") as trainer:
        learner, storage = trainer.learner, trainer.learner.storage
        trainer.iterate()
        learner.update = lambda: ({}, {})
        trainer.iterate()
    batch = next(storage.recurrent_mini_batch_generator(1, 1))
    assert storage.dones[:-1].any()
    for network, memory, expected in zip(
        (learner.actor, learner.critic),
        batch.hidden_states,
        (batch.old_distribution_params[0], batch.values),
        strict=True,
    ):
        torch.testing.assert_close(network(batch.observations, batch.masks, memory), expected)


def test_a_policy_forgets_where_an_episode_begins_and_only_there(tmp_path):
    folder = own.train(tmp_path, *own.LSTM, "algo.learning_rate=0.03")
    run, told, fresh = (ul.TrainedRun(folder) for _ in range(3))
    with run.make_env(4) as env:
        env.reset()
        env.episode_length_buf = torch.tensor([0, 3, 5, 7])
        for step in range(14):
            obs = env.obs_buf
            with torch.inference_mode(step % 2 == 0):
                action = run(obs)
            assert torch.equal(action, told(dict(obs)))
            fresh.reset()
            is_same = (action == fresh(dict(obs)))[:, 0]
            assert step == 0 or torch.equal(is_same, env.reset_buf)
            env.step(action)
            told.reset(env.reset_buf)
    with pytest.raises(ul.ConfigError, match="remembers 4 environments, and was given 2"):
        run({"actor": torch.zeros(2, 4)})
    with pytest.raises(ul.ConfigError, match=r"bool tensor of shape \(4,\)"):
        run.reset(torch.tensor([0, 1]))


def test_the_environment_gets_clipped_actions_and_the_learner_keeps_its_samples(tmp_path):
    with trainer_of("algo.clip_actions=0.01") as trainer:
        trainer.iterate()
        assert trainer.collector.env.action_manager.action.abs().max() == pytest.approx(0.01)
        assert trainer.learner.storage.actions.abs().max() > 1
    run = ul.TrainedRun(own.train(tmp_path, "algo.clip_actions=0.01"))
    assert run({"actor": 100 * torch.randn(50, 4)}).abs().max() == pytest.approx(0.01)


def test_curiosity_pays_more_for_states_that_it_has_not_seen():
    rewards = ["env.rewards.pole_angle=null", "env.rewards.cart_position=null"]
    rewards += ["env.rewards.alive=null", "env.is_finite_horizon=true"]
    with trainer_of("algo.rnd.learning_rate=0.003", *rewards) as trainer:
        paid = [trainer.iterate()["Rnd/reward_per_step"] for _ in range(8)]
        assert trainer.learner.storage.rewards.mean() == pytest.approx(paid[-1])
        seen = trainer.collector.env.obs_buf
        usual, new = (
            trainer.learner.rnd.get_intrinsic_reward(obs).mean()
            for obs in (seen, {"actor": seen["actor"] + 3})
        )
    assert paid[-1] < paid[1] / 2 and new > 5 * usual


def test_every_activation_of_torch_is_the_one_in_the_network():
    assert len(ACTIVATIONS) > 20
    for cls in ACTIVATIONS.values():
        cfg = ul.config.structure(ul.PpoCfg, {"activation": cls.__name__})
        actor = build_actor(cfg, {"flat": 3, "image": 16}, 2, {"image": (1, 4, 4)})
        assert {type(actor.mlp[1]), type(actor.mlp[3]), type(actor.cnns["image"][1])} == {cls}


def test_tied_networks_stay_symmetric_with_an_activation_that_has_weights():
    learner = rollouts.learner("general", 32, symmetry=True, activation="prelu")
    rollouts.collect(learner)
    learner.update()
    obs, mirrors = rollouts.observations(8), rollouts.Mirrors
    image = {group: mirrors.observations([group])(x) for group, x in obs.items()}
    torch.testing.assert_close(learner.actor(image), mirrors.actions(learner.actor(obs)))


@pytest.mark.parametrize(
    ("base", "changes"),
    [
        ("actor_rnn.type=gru", "type=lstm hidden_dim=3 num_layers=2"),
        (
            "cnn.stride=1",
            "output_channels=[4] kernel_size=1 stride=[1,2] padding=reflect norm=layer"
            " max_pool=true global_pool=avg",
        ),
        (
            "rnd.final_iteration=2",
            "weight=2 final_weight=5 final_iteration=9 groups=[seen] hidden_dims=[3] num_outputs=2"
            " learning_rate=0.1 reward_normalization=true",
        ),
    ],
    ids=["rnn", "cnn", "rnd"],
)
def test_each_key_of_a_part_changes_what_is_learned(base, changes):
    part, found = base.partition(".")[0], set()
    task = ["algo.num_mini_batches=1", "algo.num_learning_epochs=1"]
    task += own.CAMERA if part == "cnn" else []
    for change in (base, *(f"{part}.{change}" for change in changes.split())):
        group = RND[1:] if "seen" in change else []
        with trainer_of(*task, *group, f"algo.{base}", f"algo.{change}") as trainer:
            found.add([trainer.iterate() for _ in range(2)][-1]["Loss/value"])
    fields = getattr(trainer.cfg.algo, part).__dataclass_fields__
    assert len(found) == len(changes.split()) + 1 == len(fields) + 1


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["algo.activation=gelo"], "not an element-wise activation.*Did you mean 'gelu'"),
        (["algo.activation=softmax"], "not an element-wise activation"),
        ([*own.GRU, "algo.matrix_path=bf16"], "is for plain networks, and not for algo.actor_rnn"),
        ([*own.GRU, "algo.num_mini_batches=16"], "an environment for each"),
        (["algo.cnn.stride=1"], "'algo.cnn' has no effect, since no network reads an image"),
        ([*own.CAMERA, "algo.cnn={padding: none, kernel_size: 5}"], "'camera' is 5 by 6, too"),
        ([*own.CAMERA, "algo.cnn.stride=[1,2,3]"], "stride needs one number, or 2"),
        ([*own.CAMERA, "algo.cnn.kernel_size=1"], "stride is too large for the kernel"),
        ([*own.CAMERA, "algo.rnd.groups=[camera]"], "RND reads no images"),
        (["algo.rnd.groups=[actr]"], "no observation group 'actr'"),
        (["algo.rnd.final_weight=1"], "'algo.rnd.final_weight' has no effect"),
        (["algo.actor_model.class_name=own_learning.picture"], "must be a subclass of .*MLPModel"),
        (["algo.critic_model.class_name=own_learning.Gated"], "critic_model' cannot be.*'opening'"),
        ([*OWN, "algo.algorithm.params.stp=1"], "'algo.algorithm' cannot be built.*'stp'"),
        ([*OWN, "algo.algorithm.params.gamma=1"], "params.gamma' is set from the config"),
        (["algo.algorithm.class_name=own_learning.Idle"], "must call self.reduce_parameters"),
    ],
)
def test_what_cannot_work_is_refused_by_name(overrides, message):
    with pytest.raises(ul.ConfigError, match=message), trainer_of(*overrides) as trainer:
        trainer.iterate()


def test_a_memory_turns_off_the_symmetry_of_a_recipe_and_both_by_name_are_refused(tmp_path):
    with pytest.warns(UnilabWarning, match="Symmetry is off.*algo.actor_rnn"):
        assert not ul.load_run("go2_joystick", own.GRU).algo.symmetry
    with pytest.raises(ul.ConfigError, match="'algo.symmetry' has no effect.*algo.actor_rnn"):
        ul.load_run("go2_joystick", [*own.GRU, "algo.symmetry=true"])
    both = tmp_path / "both.yaml"
    both.write_text("defaults: [cartpole]\nalgo: {symmetry: true, critic_rnn: {type: gru}}")
    with pytest.raises(ul.ConfigError, match="'algo.symmetry' has no effect.*algo.critic_rnn"):
        ul.load_run(str(both))
