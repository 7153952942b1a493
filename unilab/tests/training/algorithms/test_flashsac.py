import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import awkward as aw
import onnxruntime
import pytest
import torch

import unilab as ul
from unilab import mdp
from unilab.runs.devices import resolve_placement
from unilab.training.algorithms.flashsac import FlashSacTrainer

pytestmark = pytest.mark.slow

SMALL = {"batch_size": 16, "warmup_transitions": 64, "actor_width": 8, "critic_width": 8}
CARTPOLE = ["algo=flashsac", "training.device=cpu", "algo.num_steps_per_env=10"]
CARTPOLE += [f"algo.{key}={value}" for key, value in SMALL.items()]


def trainer_of(env, capacity=10_000, **settings):
    algo = ul.FlashSacCfg(num_steps_per_env=24, replay_capacity=capacity, **SMALL, **settings)
    cfg = ul.RunCfg(task="test", env=env, algo=algo, training=ul.TrainingCfg(device="cpu"))
    return FlashSacTrainer(cfg, resolve_placement(cfg.training, env.sim))


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def named_memory():
    return set(Path("/dev/shm").glob("*"))


def test_the_replay_holds_the_final_state_of_a_time_out_and_they_are_spread():
    cfg = aw.plain_cfg(128, episode_length_s=0.48)
    cfg.observations = {"actor": aw.group(age=aw.obs(aw.age))}
    cfg.terminations = {
        "time_out": ul.TerminationTermCfg(func=mdp.time_out, time_out=True),
        "fail": ul.TerminationTermCfg(func=aw.odd_rows_fail_at_their_limit),
    }
    trainer = trainer_of(cfg)
    try:
        trainer.iterate()
        replay = trainer.learner.storage
        before, after = (
            x["actor"][:24, :, 0] for x in (replay.observations, replay.next_observations)
        )
        ended, failed = replay.dones[:24], replay.terminated[:24]
        assert (ended.sum(0) == 1).all() and ended.sum(1).max() < 16
        assert torch.equal(failed, ended & (torch.arange(128) % 2 == 1))
        assert (after[ended & ~failed] == 24).all()
        assert torch.equal(after[~failed], before[~failed] + 1)
        assert (before[1:][ended[:-1]] == 0).all()
    finally:
        trainer.close()


def test_the_aim_for_entropy_moves_to_the_final_deviation_only_if_there_is_one():
    trainer = trainer_of(aw.plain_cfg(), target_entropy_std=0.6)
    trainer.cfg.training.max_iterations, trainer.cfg.algo.num_steps_per_env = 4, 1

    def aims():
        found, trainer.iteration = [], 0
        for _ in range(4):
            trainer.iterate()
            found.append(trainer.learner.target_entropy)
        return found

    def entropy(std):
        return 3 * float(torch.distributions.Normal(0.0, std).entropy())

    try:
        assert aims() == pytest.approx([entropy(0.6)] * 4)
        trainer.cfg.algo.final_entropy_std = 0.2
        assert aims() == pytest.approx([entropy(std) for std in (0.6, 0.5, 0.4, 0.3)])
    finally:
        trainer.close()


@pytest.mark.parametrize("death", ["raises", "is killed"])
def test_the_learner_stops_with_the_cause_when_the_collector(death):
    cfg, before = aw.plain_cfg(), named_memory()
    cfg.rewards["late"] = ul.RewardTermCfg(func=aw.breaks_at_step_30, weight=1)
    trainer = trainer_of(cfg)
    try:
        trainer.iterate()
        if death == "is killed":
            os.kill(trainer.collector.pid, signal.SIGKILL)
        cause = "SIGKILL" if death == "is killed" else "breaks_at_step_30.*ZeroDivisionError"
        with pytest.raises(ul.RunError, match=cause):
            trainer.iterate()
    finally:
        trainer.close()
    assert not is_running(trainer.collector.pid) and named_memory() <= before


def test_the_collector_ends_when_the_learner_is_killed(tmp_path):
    before, settings = named_memory(), ["training.save_interval=1", "training.max_iterations=9999"]
    command = ["train", "task=cartpole", *CARTPOLE, *settings, f"training.run_dir={tmp_path}"]
    with subprocess.Popen(
        [sys.executable, "-m", "unilab", *command], stderr=subprocess.PIPE, text=True
    ) as learner:
        while not any(tmp_path.glob("checkpoints/*.safetensors")):
            assert learner.poll() is None
            time.sleep(0.1)
        learner.kill()
        # The pipe closes only when every process that inherited it has gone.
        assert "Traceback" not in learner.communicate(timeout=10)[1]
    assert named_memory() <= before


def test_a_buffer_too_large_for_the_machine_is_refused_with_a_size_that_fits():
    with pytest.raises(ul.ConfigError, match="Lower algo.replay_capacity") as refusal:
        trainer_of(aw.plain_cfg(), capacity=10**12)
    assert (
        10_000 < int(re.findall(r"to ([\d,]+) or", str(refusal.value))[0].replace(",", "")) < 1e12
    )


def test_a_run_resumes_evaluates_and_exports(tmp_path):
    settings = [*CARTPOLE, "training.max_iterations=2", f"training.run_dir={tmp_path}/run"]
    ul.train(ul.load_run("cartpole", [*settings, "env.episode_length_s=1"]))
    first = ul.TrainedRun(tmp_path / "run")
    assert ul.resume(tmp_path / "run", ["training.max_iterations=4"]).iteration == 4
    run, obs = ul.TrainedRun(tmp_path / "run"), {"actor": torch.randn(5, 4)}
    assert not torch.equal(first(obs), run(obs))
    assert ul.evaluate(run, episodes=4) == ul.evaluate(run, episodes=4)
    session = onnxruntime.InferenceSession(ul.export(run, tmp_path / "out") / "policy.onnx")
    (exported,) = session.run(None, {"obs": obs["actor"].numpy()})
    torch.testing.assert_close(torch.from_numpy(exported), run(obs))
