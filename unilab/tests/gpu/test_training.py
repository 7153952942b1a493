"""Training on a pretend GPU. `UNILAB_EVERY_CASE=1` runs each task on every learner and engine."""

import itertools
import os

import onnxruntime
import pretend_gpu
import pytest
import torch

import unilab as ul
from unilab.runs.devices import resolve_placement
from unilab.runs.run_folder import RunFolder
from unilab.training.algorithms import flashsac

pytestmark = pytest.mark.slow

SMALL = {
    "ppo": ["algo.actor_hidden_dims=[8]", "algo.critic_hidden_dims=[8]"],
    "flashsac": ["algo.actor_width=8", "algo.critic_width=8", "algo.num_blocks=1"],
}
SMALL["ppo"] += ["algo.num_learning_epochs=1", "algo.num_mini_batches=1"]
SMALL["flashsac"] += ["algo.batch_size=8", "algo.warmup_transitions=8", "algo.replay_capacity=400"]
SMALL["flashsac"] += ["algo.updates_per_step=2"]


def small_run(task, algo, *settings):
    common = ["env.scene.num_envs=4", "algo.num_steps_per_env=3", "env.episode_length_s=0.1"]
    common += ["training.device=cuda", "training.max_iterations=1", "sim.num_threads=1"]
    return ul.load_run(task, [f"algo={algo}", *common, *SMALL[algo], *settings])


@pytest.fixture
def one_process(monkeypatch):
    monkeypatch.setattr(flashsac, "CollectorProcess", pretend_gpu.collector_in_process())


def cases():
    """Every task once, with the pairs of a learner and an engine in turn."""
    pairs = list(itertools.product(SMALL, ("mujoco", "mjwarp")))
    for turn, task in enumerate([*ul.list_tasks(), "go2_joystick terrain=rough"]):
        chosen = pairs if os.environ.get("UNILAB_EVERY_CASE") else [pairs[turn % len(pairs)]]
        for algo, backend in chosen:
            marks = [pytest.mark.engine(name=backend)] * (backend != "mujoco")
            yield pytest.param(task, algo, backend, marks=marks)


@pytest.mark.filterwarnings("ignore:2 episodes are too few")
@pytest.mark.parametrize(("choice", "algo", "backend"), [*cases()])
def test_a_task_trains_resumes_evaluates_and_exports(one_process, tmp_path, choice, algo, backend):
    task, *settings = choice.split()
    settings += [f"backend={backend}", f"training.run_dir={tmp_path / 'run'}"]
    with pretend_gpu.installed(warp=backend != "mujoco"):
        ul.train(small_run(task, algo, *settings))
        devices = RunFolder(tmp_path / "run").read_record()["devices"]
        assert [devices[role]["resolved"] for role in ("learner", "collector")] == ["cuda:0"] * 2
        first = ul.TrainedRun(tmp_path / "run")
        assert ul.resume(tmp_path / "run", ["training.max_iterations=2"]).iteration == 2
        run = ul.TrainedRun(tmp_path / "run", ["sim.device=cuda"])
        assert ul.evaluate(run, episodes=2)
        with run.make_env(2) as env:
            obs, _ = env.reset()
            action = run(obs)
            assert action.is_cuda and not torch.equal(action, first(obs))
            seen = torch.cat([obs[group] for group in run.cfg.algo.actor_groups], 1).cpu().numpy()
            action = action.cpu()
    # An export needs no GPU.
    session = onnxruntime.InferenceSession(ul.export(run, tmp_path / "out") / "policy.onnx")
    (exported,) = session.run(None, {"obs": seen})
    torch.testing.assert_close(torch.from_numpy(exported), action, atol=1e-4, rtol=1e-4)


def trainer_of(*settings):
    cfg = small_run("cartpole", "flashsac", "training.max_iterations=4", *settings)
    return flashsac.FlashSacTrainer(cfg, resolve_placement(cfg.training, cfg.env.sim))


def test_the_collectors_process_fills_a_replay_on_the_gpu(gpu):
    trainer = trainer_of()
    try:
        trainer.iterate()
        seen = trainer.learner.storage.observations["actor"]
        assert seen.is_cuda and seen[:3].any(2).all() and not seen[3:].any()
    finally:
        trainer.close()


def test_flashsac_resumes_without_graphs_too(gpu, one_process, tmp_path):
    settings = ["algo.cuda_graphs=false", f"training.run_dir={tmp_path}"]
    settings.append("training.collector_tensor_device=cpu")
    ul.train(small_run("cartpole", "flashsac", *settings))
    assert ul.resume(tmp_path, ["training.max_iterations=2"]).iteration == 2


def test_flashsacs_graphs_learn_as_its_eager_updates_do_with_one_wait(gpu, one_process):
    def learned(graphs):
        trainer = trainer_of(f"algo.cuda_graphs={graphs}", "algo.final_entropy_std=0.01")
        losses = [trainer.iterate() for _ in range(4)][-1]
        gpu.clear()
        trainer.learner.update()
        counts = gpu.operations, gpu.launches, gpu.waits.total()
        trainer.close()
        return [losses[f"Loss/{name}"] for name in ("actor", "critic", "alpha")], counts

    (eager, (many, no_launch, waits)), (replayed, (few, *rest)) = learned(False), learned("null")
    assert replayed == pytest.approx(eager, rel=1e-3)
    assert (no_launch, waits) == (0, 1) and rest == [1, 1] and few < many / 20


def test_graphs_are_refused_where_there_are_none():
    with pytest.raises(ul.ConfigError, match="cuda_graphs=true needs one rank, on CUDA"):
        trainer_of("training.device=cpu", "algo.cuda_graphs=true")


def test_a_replay_too_large_for_the_gpu_is_refused(gpu, one_process):
    with pytest.raises(ul.ConfigError, match="'cuda:0' can spare.*Lower algo.replay_capacity"):
        trainer_of("algo.replay_capacity=10000000000")


def test_a_run_whose_learner_took_the_gpu_by_default_resumes_there(gpu, tmp_path):
    ul.train(small_run("cartpole", "ppo", f"training.run_dir={tmp_path}"))
    folder = RunFolder(tmp_path)
    record = folder.read_record()
    record["config"]["training"]["device"] = "auto"
    folder.write_record(record)
    assert ul.resume(tmp_path, ["training.max_iterations=2"]).iteration == 2
