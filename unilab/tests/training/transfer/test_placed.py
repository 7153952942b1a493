"""Memories, curiosity, students and warm starts, on two ranks and on a pretend GPU."""

import awkward as aw
import jobs
import own_learning as own
import pretend_gpu
import pytest
import torch

import unilab as ul

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::unilab.errors.UnilabWarning")]


@pytest.fixture
def runs(cartpole_run):
    return {
        "curious": [*own.GRU, "algo.rnd.reward_normalization=true"],
        "student": [*own.GRU, "algo=distill", f"algo.teacher={cartpole_run}"],
        "warm": [
            f"training.init_from={cartpole_run}",
            "env.observations.actor.terms.extra.func=joint_vel_rel",
        ],
    }


def test_two_ranks_share_their_weights_and_keep_their_own_memories(runs, tmp_path):
    first, second = jobs.results([tmp_path / "a", tmp_path / "b"], own.iterate_on_ranks, runs)
    for name in runs:
        aw.assert_same(first[name]["learner"], second[name]["learner"])
    for name in ("curious", "student"):
        memory = second[name]["memory"]
        aw.assert_same(first[name]["other_ranks"][0]["memory"], memory)
        assert not torch.equal(first[name]["memory"]["actor"], memory["actor"])


def test_each_trains_resumes_and_acts_on_a_gpu(runs, tmp_path):
    # The pretend GPU loses track of tensors that autograd makes for a reset within a sequence.
    runs["student"] = runs["student"][len(own.GRU) :]
    with pretend_gpu.installed(warp=False):
        for name, overrides in runs.items():
            folder = own.train(tmp_path / name, *overrides, "training.device=cuda", iterations=1)
            assert ul.resume(folder, ["training.max_iterations=2"]).iteration == 2
            run = ul.TrainedRun(folder, ["training.device=cuda"])
            assert ul.evaluate(run, episodes=2)["episode_seconds"] > 0
