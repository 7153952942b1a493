import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import awkward as aw
import jobs
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import unilab as ul
import unisim
from unilab.runs.checkpoint import load_checkpoint
from unilab.runs.run_folder import RunFolder

pytestmark = pytest.mark.slow

CARTPOLE = ["task=cartpole", "training.device=cpu", "env.scene.num_envs=4"]
CARTPOLE += ["algo.num_steps_per_env=8", "training.save_interval=2", "training.max_iterations=6"]
CARTPOLE += ["algo.num_learning_epochs=1"]
RUN = [*CARTPOLE, "training.run_dir=run"]


@pytest.fixture
def homes(tmp_path):
    """The working folders of two machines, neither of which sees the other's."""
    return [tmp_path / "first", tmp_path / "second"]


def mishap(kind, step, once=False):
    params = f"{{kind: {kind}, step: {step}, once: {once}}}"
    return f"env.rewards.mishap={{func: 'jobs:mishap', weight: 1, params: {params}}}"


def latest(folder):
    return load_checkpoint(RunFolder(folder).latest_checkpoint())


def logged_iterations(folder):
    return [event.step for event in EventAccumulator(str(folder)).Reload().Scalars("Loss/value")]


def test_ranks_with_unlike_data_end_with_equal_state_and_pooled_statistics(homes):
    first, second = ranks = jobs.results(homes, jobs.iterate, jobs.BRIEF, 5)
    for part in ("learner", "policy", "figures"):
        aw.assert_same(first[part], second[part])
    assert first["figures"][-1]["Optimizer/learning_rate"] != jobs.BRIEF.learning_rate
    assert first["policy"]["config_changes"]["rewards"]["flat"]["weight"] < -1

    seen = [torch.cat(rank["seen"]) for rank in ranks]
    assert seen[1][:, -1].mean() - seen[0][:, -1].mean() > 50
    assert not torch.equal(seen[0][0, :-1], seen[1][0, :-1])
    for network in ("actor", "critic"):
        state, pooled = first["learner"][f"{network}_state_dict"], torch.cat(seen)
        assert state["obs_normalizer.count"] == len(pooled)
        torch.testing.assert_close(state["obs_normalizer._mean"][0], pooled.mean(0))
        torch.testing.assert_close(
            state["obs_normalizer._var"][0], pooled.var(0, correction=0), rtol=1e-4, atol=1e-5
        )

    figures, ends = first["figures"][-1], first["ends"][-1] + second["ends"][-1]
    assert figures["Train/episodes"] == ends
    assert figures["Episode_Termination/fell"] == second["ends"][-1]
    length = (25 * first["ends"][-1] + 5 * second["ends"][-1]) / ends
    assert figures["Train/mean_episode_length"] == pytest.approx(length)
    assert first["threads"] == second["threads"] == max(1, unisim.available_cores() // 2)


@pytest.mark.parametrize("kind", ["general", "cpu"])
def test_two_ranks_learn_what_one_would_from_all_of_their_rows(homes, kind):
    found = jobs.results(homes, jobs.learn_apart_and_as_one, kind)[1]
    apart, one = (found[name].pop("optimizer_state_dict") for name in ("apart", "one"))
    assert apart["param_groups"][0]["lr"] == one["param_groups"][0]["lr"] != 1e-3
    torch.testing.assert_close(found["apart"], found["one"], rtol=0, atol=2e-5)


def test_flashsac_ranks_with_unlike_data_end_with_equal_state(homes):
    sizes = {"batch_size": 16, "warmup_transitions": 32, "actor_width": 8, "critic_width": 8}
    algo = ul.FlashSacCfg(num_steps_per_env=12, replay_capacity=1000, **sizes)
    first, second = jobs.results(homes, jobs.iterate, algo, 2)
    assert first["learner"]["num_critic_updates"] > 0
    aw.assert_same(first["learner"], second["learner"])
    assert not torch.equal(first["seen"][0][0, :-1], second["seen"][0][0, :-1])
    assert not torch.equal(first["generators"]["cpu"], second["generators"]["cpu"])


def test_a_job_resumes_bit_for_bit_on_whichever_rank_has_the_folder(homes):
    jobs.results(homes, jobs.train, "whole", 4)
    jobs.results(homes, jobs.train, "halves", 2)
    jobs.results(homes[::-1], jobs.command, "--resume", "halves", "training.max_iterations=4")
    aw.assert_same(latest(homes[0] / "whole"), latest(homes[0] / "halves"))
    assert logged_iterations(homes[0] / "halves") == [1, 2, 3, 4]
    assert list(homes[1].iterdir()) == []


def test_a_run_goes_on_with_another_number_of_ranks_and_opens_in_one_process(homes, capsys):
    folder, three = homes[0] / "run", [*homes, homes[1]]
    jobs.results(homes, jobs.command, *RUN)
    assert ul.evaluate(run := ul.TrainedRun(folder), episodes=2)["return"] > 0
    assert (ul.export(run, homes[0] / "out") / "policy.onnx").is_file()

    statuses, outputs = jobs.launch(
        three, jobs.command, "--resume=run", "training.max_iterations=8"
    )
    assert statuses == [0, 0, 0] and "ranks was 2, and is 3" in outputs[0]
    state = latest(folder)
    ranks = (state, *state["other_ranks"])
    seen = [rank["env"]["observations"]["latest"]["actor"] for rank in ranks]
    assert len(torch.stack(seen).unique(dim=0)) == 3
    assert len(json.loads((folder / "run_config.json").read_text())["ranks"]) == 3

    assert ul.resume(folder, ["training.max_iterations=9"]).iteration == 9
    assert "ranks was 3, and is 1" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("setting", "expected", "message"),
    [
        (mishap("divide", 20), [1, 1], "error: Rank 1 failed: ZeroDivisionError: by nothing"),
        (mishap("SIGKILL", 20), [1, -signal.SIGKILL], "error: Another rank has died"),
        (mishap("SIGTERM", 20), [143, 143], "Saved iteration 3."),
        ("seed={rank}", [1, 1], "error: Ranks 0 and 1 differ in 'env.seed'"),
        ("algo.gamma={rank}.5", [1, 1], "error: Rank 1 failed: 'algo.gamma'"),
    ],
    ids=["error", "kill", "stop", "other config", "bad config"],
)
def test_what_stops_one_rank_stops_the_other(homes, setting, expected, message):
    statuses, outputs = jobs.launch(homes, jobs.command, *RUN, setting)
    assert statuses == expected and message in outputs[0] and "Traceback" not in outputs[0]


def test_the_writer_keeps_the_rows_that_diverged_on_another_rank(homes):
    statuses, outputs = jobs.launch(homes, jobs.command, *RUN, mishap("diverge", 3))
    assert statuses == [1, 1] and "On rank 1, 4 of the 32 samples" in outputs[0]
    rows = load_checkpoint(homes[0] / "run" / "diverged.safetensors")
    assert rows["counts"].tolist() == [0] * 4 + [1] * 4 and len(rows["qpos"]) == 8


def test_a_restart_takes_up_only_a_folder_of_its_own_config(homes):
    jobs.results(homes, jobs.command, *RUN)
    whole = latest(homes[0] / "run")
    for restarts, settings, reason in ((0, [], "--resume run"), (1, ["seed=2"], "'env.seed'")):
        statuses, outputs = jobs.launch(homes, jobs.command, *RUN, *settings, restarts=restarts)
        assert statuses == [1, 1] and all("in use" in text and reason in text for text in outputs)
    # As if the writer had been killed during its first checkpoint.
    first, *later = RunFolder(homes[0] / "run").checkpoints()
    draft = first.rename(first.with_name(f".{first.stem}.1.partial.safetensors"))
    for path in later:
        path.unlink()
    jobs.results(homes, jobs.command, *RUN, restarts=1)
    aw.assert_same(latest(homes[0] / "run"), whole)
    assert not draft.exists() and logged_iterations(homes[0] / "run") == [1, 2, 3, 4, 5, 6]


def test_torchrun_takes_a_job_with_a_killed_rank_to_the_same_end(homes):
    words, home = [*CARTPOLE, mishap("SIGKILL", 28, once=True)], homes[0]
    home.mkdir()
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    torchrun += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    done = subprocess.run(
        [*torchrun, "--max-restarts=1", "-m", "unilab", "train", *words],
        cwd=home,
        env={**os.environ, **jobs.LOOPBACK, "PYTHONPATH": str(Path(jobs.__file__).parent)},
        capture_output=True,
        text=True,
        timeout=600,
    )
    # Iteration 2 was on disk. The rank that is left may also have had iteration 3 in memory.
    assert done.returncode == 0 and re.search("on from iteration [23]", done.stderr), done.stderr
    (folder,) = home.glob("runs/cartpole/*")
    jobs.results([home, home], jobs.command, *words, "training.run_dir=unbroken")
    aw.assert_same(latest(folder), latest(home / "unbroken"))
    assert logged_iterations(folder) == [1, 2, 3, 4, 5, 6]
