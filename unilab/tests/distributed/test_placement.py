import dataclasses
import os
from types import SimpleNamespace
from unittest import mock

import pytest
import torch

import unilab as ul
import unisim
from unilab.cli import main
from unilab.distributed.placement import place_rank
from unilab.distributed.ranks import Ranks
from unilab.runs.devices import resolve_placement
from unilab.runs.run_folder import RunFolder
from unilab.training.algorithms import flashsac, ppo
from unilab.training.collection.collector import Collector, EnvFacts
from unisim.backend.families.worker.bridge import WorkerBackend


@pytest.fixture
def machine(monkeypatch):
    def pretend(gpus=0, mps=False, rank=None):
        monkeypatch.setattr(torch.cuda, "is_available", lambda: gpus > 0)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus)
        current = [0]
        monkeypatch.setattr(torch.cuda, "current_device", lambda: current[-1])
        monkeypatch.setattr(torch.cuda, "set_device", lambda device: current.append(device.index))
        monkeypatch.setattr(torch.cuda, "is_initialized", lambda: len(current) > 1)
        monkeypatch.setattr(
            torch.cuda,
            "get_device_properties",
            lambda device: SimpleNamespace(uuid=f"gpu {device.index}", total_memory=2**35),
        )
        monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device: (2**35, 2**35))
        monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda **options: True)
        monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)
        monkeypatch.delenv("LOCAL_RANK", raising=False)
        if rank is not None:
            monkeypatch.setenv("LOCAL_RANK", str(rank))

    return pretend


def place(*overrides):
    cfg = ul.load_run("cartpole", overrides)
    placement = resolve_placement(cfg.training, cfg.env.sim)
    return str(placement.learner), str(placement.collector)


KNOB, ON_GPU = "training.collector_tensor_device", "training.device=cuda"


@pytest.mark.parametrize(
    ("hardware", "overrides", "expected"),
    [
        ({}, [], ("cpu", "cpu")),
        ({"gpus": 1}, [], ("cpu", "cpu")),
        ({"gpus": 2}, [], ("cpu", "cpu")),
        ({"gpus": 1}, [ON_GPU], ("cuda:0", "cuda:0")),
        ({"gpus": 1}, [ON_GPU, f"{KNOB}=cpu"], ("cuda:0", "cpu")),
        ({"gpus": 1}, [f"{KNOB}=cuda"], ("cuda:0", "cuda:0")),
        ({"gpus": 1}, ["backend=mjwarp"], ("cuda:0", "cuda:0")),
        ({"gpus": 1}, ["backend=isaacsim"], ("cuda:0", "cuda:0")),
        ({"gpus": 2}, ["backend=mjwarp", "sim.device=cpu"], ("cpu", "cpu")),
        ({"gpus": 2}, ["backend=mjwarp", "sim.device=cuda:1"], ("cuda:1", "cuda:1")),
        ({"gpus": 1}, ["training.device=cpu"], ("cpu", "cpu")),
        ({"gpus": 1}, ["training.device=cpu", f"{KNOB}=cuda"], ("cpu", "cuda:0")),
        ({"gpus": 2, "rank": 1}, [ON_GPU], ("cuda:1", "cuda:1")),
        ({"gpus": 2, "rank": 1}, ["backend=mjwarp"], ("cuda:1", "cuda:1")),
        ({"gpus": 2}, ["training.device=cuda:1", "backend=mjwarp"], ("cuda:1", "cuda:1")),
        ({"mps": True}, ["training.device=gpu"], ("mps", "cpu")),
        ({}, ["backend=mjwarp", "sim.device=cpu"], ("cpu", "cpu")),
    ],
)
def test_tensors_go_where_the_knob_and_the_profile_say(machine, hardware, overrides, expected):
    machine(**hardware)
    assert place(*overrides) == expected


@pytest.mark.parametrize(
    ("hardware", "overrides", "message"),
    [
        ({}, ["training.device=cuda"], "training.device=cpu"),
        ({}, ["training.device=gpu"], "sees none"),
        ({}, ["training.device=cdua"], "Did you mean 'cuda'"),
        ({}, [f"{KNOB}=cuda"], "sees no GPU"),
        ({}, ["sim.device=cuda"], "sees no GPU"),
        ({}, ["backend=mjwarp"], "sim.device=cpu"),
        ({"mps": True}, ["training.device=cuda"], "sees none"),
        ({"gpus": 2}, [ON_GPU], "Name one"),
        ({"gpus": 2}, ["backend=mjwarp"], "Name one"),
        ({"gpus": 2, "rank": 2}, [ON_GPU], "nproc-per-node=2"),
        ({"gpus": 1}, ["training.device=cuda:1"], "does not exist"),
        ({"gpus": 1}, ["backend=mjwarp", f"{KNOB}=cpu"], "contradicts"),
    ],
)
def test_a_device_that_cannot_be_had_is_refused(machine, hardware, overrides, message):
    machine(**hardware)
    with pytest.raises(unisim.UnisimError, match=message):
        place(*overrides)


HOST_BRIDGES = [
    name
    for name in unisim.list_backends()
    if unisim.get_profile(name).data_plane is unisim.DataPlane.HOST_BRIDGE
]


@pytest.mark.parametrize("in_process", [True, False])
@pytest.mark.parametrize("backend", HOST_BRIDGES)
def test_every_host_bridge_follows_the_knob(machine, monkeypatch, backend, in_process):
    profile = dataclasses.replace(unisim.get_profile(backend), in_process=in_process)
    monkeypatch.setattr(unisim, "get_profile", lambda *name: profile)
    sim = ul.SimulationCfg(backend=backend)

    def tensors(knob, learner="cuda"):
        training = ul.TrainingCfg(device=learner, collector_tensor_device=knob)
        return str(resolve_placement(training, sim).collector)

    machine(gpus=2, rank=1)
    assert [tensors(knob) for knob in ("auto", "cpu", "cuda")] == ["cuda:1", "cpu", "cuda:1"]
    assert [tensors(knob, "cpu") for knob in ("auto", "cpu", "cuda")] == ["cpu", "cpu", "cuda:1"]
    machine()
    assert tensors("auto", "auto") == tensors("cpu", "auto") == "cpu"
    with pytest.raises(unisim.UnisimError, match="sees no GPU"):
        tensors("cuda", "auto")


@pytest.mark.parametrize("lacking", [{"torch_devices": ()}, {"packed": False}])
def test_a_profile_that_does_not_declare_a_route_is_refused(monkeypatch, lacking):
    profile = dataclasses.replace(unisim.get_profile("mujoco"), **lacking)
    monkeypatch.setattr(unisim, "get_profile", lambda *name: profile)
    with pytest.raises(unisim.UnisimError, match="declare"):
        place("training.device=cpu")


class ReachedError(Exception):
    """The next step would need a real GPU."""


@pytest.mark.parametrize("algo", ["ppo", "flashsac"])
def test_rank_one_gives_its_gpu_to_the_ring_and_the_learner(machine, monkeypatch, algo):
    machine(gpus=2, rank=1)
    cfg = ul.load_run("cartpole", [f"algo={algo}", ON_GPU])
    collector, learner = mock.Mock(), mock.Mock(side_effect=ReachedError)
    collector().facts = EnvFacts({"actor": 4}, {"actor": 4}, 1, 1, "cuda:1", 1, "")
    monkeypatch.setattr(ppo.trainer, "Collector", collector)
    monkeypatch.setattr(ppo.trainer, "PpoLearner", learner)
    monkeypatch.setattr(flashsac, "CollectorProcess", collector)
    monkeypatch.setattr(flashsac, "SharedReplay", mock.Mock())
    monkeypatch.setattr(flashsac, "SAC", learner)
    trainer = ppo.PpoTrainer if algo == "ppo" else flashsac.FlashSacTrainer
    with pytest.raises(ReachedError):
        trainer(cfg, resolve_placement(cfg.training, cfg.env.sim), Ranks(index=1, size=2))
    _, placement, rank = collector.call_args.args
    assert (str(placement.collector), rank, torch.cuda.current_device()) == ("cuda:1", 1, 1)
    if algo == "ppo":
        assert str(learner.call_args.args[3]) == "cuda:1"
    else:
        name, _, device = collector().share.call_args.args
        assert (name, str(device), learner.call_args.kwargs["device"]) == ("ring", *["cuda:1"] * 2)


@pytest.mark.parametrize(("knob", "tensors"), [("auto", "cuda:1"), ("cpu", "cpu")])
@pytest.mark.parametrize("backend", HOST_BRIDGES)
def test_rank_one_gives_its_gpu_to_the_backend(machine, monkeypatch, backend, knob, tensors):
    machine(gpus=2, rank=1)
    cfg = ul.load_run("cartpole", [f"backend={backend}", f"{KNOB}={knob}", ON_GPU])
    monkeypatch.setattr(unisim, "create_backend", create := mock.Mock(side_effect=ReachedError))
    with pytest.raises(ReachedError):
        Collector(cfg, resolve_placement(cfg.training, cfg.env.sim), rank=1)
    assert (create.call_args.kwargs["device"], torch.cuda.current_device()) == (tensors, 1)


@pytest.mark.parametrize("tensors", ["cuda:1", "cpu"])
def test_rank_one_gives_its_gpu_to_a_worker(machine, tensors):
    machine(gpus=2, rank=1)
    cfg = ul.load_run("cartpole", [f"sim.device={tensors}", ON_GPU])
    placement = resolve_placement(cfg.training, cfg.env.sim)
    placement.claim_gpu()
    backend = SimpleNamespace(device=placement.collector)
    assert str(WorkerBackend._engine_device(backend)) == "cuda:1"


@pytest.mark.parametrize(
    ("other", "message"), [(("cuda", "gpu 0"), "share a GPU"), (("cpu", None), "all on CUDA")]
)
def test_ranks_that_nccl_cannot_join_are_refused(machine, other, message):
    cfg, ranks = ul.load_run("cartpole", [ON_GPU]), Ranks(index=1, size=2)
    ranks.exchange = lambda own: [other, own]
    machine(gpus=1, rank=1)
    with pytest.raises(ul.ConfigError, match=message):
        place_rank(cfg, ranks)
    machine(gpus=2, rank=1)
    ranks.exchange = lambda own: [("cuda", "gpu 0"), own]
    assert str(place_rank(cfg, ranks).learner) == "cuda:1"


@pytest.mark.parametrize("algo", ["ppo", "flashsac"])
@pytest.mark.parametrize("gpus", [1, 2])
def test_a_gpu_changes_nothing_for_an_engine_on_the_cpu(machine, gpus, algo):
    def loaded():
        run = ul.load_run("go1_walk_flat", [f"algo={algo}"])
        return run, resolve_placement(run.training, run.env.sim), ul.load_task("go1_walk_flat")

    machine()
    without = loaded()
    machine(gpus=gpus)
    assert loaded() == without


@pytest.mark.parametrize(
    ("overrides", "num_envs"),
    [
        (["backend=mjwarp"], 4096),
        (["backend=mjwarp", "training.device=cpu"], 4096),
        (["backend=isaacsim"], 4096),
        (["backend=isaacsim", "training.device=cpu"], 256),
        (["backend=mjwarp", "sim.device=cpu", ON_GPU], 256),
        ([ON_GPU], 256),
    ],
)
def test_defaults_follow_the_device_of_the_engine(machine, overrides, num_envs):
    machine(gpus=1)
    assert ul.load_run("go1_walk_flat", overrides).env.scene.num_envs == num_envs


@pytest.mark.parametrize(
    ("backend", "listed", "visible"),
    [("genesis", None, "1"), ("genesis", "4,6", "6"), ("mjwarp", "4,6", "4,6")],
)
@pytest.mark.parametrize("resumed", [False, True])
def test_a_rank_sees_only_its_own_gpu_if_the_engine_takes_the_first(
    machine, monkeypatch, backend, listed, visible, resumed
):
    machine(gpus=2, rank=1)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", listed or "")
    if listed is None:
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    record = {"config": {"env": {"sim": {"backend": backend}}}}
    monkeypatch.setattr(RunFolder, "read_record", lambda self: record)
    # Either would fix the list of GPUs for the life of the process.
    monkeypatch.setattr(torch.cuda, "is_available", mock.Mock(side_effect=AssertionError))
    monkeypatch.setattr("unilab.distributed.job.joined", mock.Mock(side_effect=ReachedError))
    words = ["--resume", "run"] if resumed else ["task=cartpole", f"backend={backend}"]
    with pytest.raises(ReachedError):
        main(["train", *words])
    assert os.environ["CUDA_VISIBLE_DEVICES"] == visible
    machine(gpus=len(visible.split(",")), rank=1)
    assert place(f"backend={backend}")[1] == ("cuda:0" if backend == "genesis" else "cuda:1")
