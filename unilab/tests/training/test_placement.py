import dataclasses

import pytest
import torch

import unilab as ul
import unisim
from unilab.training.placement import resolve_placement


@pytest.fixture
def machine(monkeypatch):
    def pretend(gpus=0, mps=False, rank=None):
        monkeypatch.setattr(torch.cuda, "is_available", lambda: gpus > 0)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus)
        monkeypatch.setattr(torch.cuda, "current_device", lambda: 0)
        monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)
        monkeypatch.delenv("LOCAL_RANK", raising=False)
        if rank is not None:
            monkeypatch.setenv("LOCAL_RANK", str(rank))

    return pretend


def place(*overrides):
    cfg = ul.load_run("cartpole", overrides)
    placement = resolve_placement(cfg.training, cfg.env.sim)
    return str(placement.learner), str(placement.collector)


KNOB = "training.collector_tensor_device"


@pytest.mark.parametrize(
    ("hardware", "overrides", "expected"),
    [
        ({}, [], ("cpu", "cpu")),
        ({"gpus": 1}, [], ("cuda:0", "cuda:0")),
        ({"gpus": 1}, [f"{KNOB}=cpu"], ("cuda:0", "cpu")),
        ({"gpus": 1}, ["training.device=cpu"], ("cpu", "cpu")),
        ({"gpus": 1}, ["training.device=cpu", f"{KNOB}=cuda"], ("cpu", "cuda:0")),
        ({"gpus": 2, "rank": 1}, [], ("cuda:1", "cuda:1")),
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
        ({"gpus": 2}, [], "Name one"),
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

    def tensors(knob, learner="auto"):
        training = ul.TrainingCfg(device=learner, collector_tensor_device=knob)
        return str(resolve_placement(training, sim).collector)

    machine(gpus=2, rank=1)
    assert [tensors(knob) for knob in ("auto", "cpu", "cuda")] == ["cuda:1", "cpu", "cuda:1"]
    assert [tensors(knob, "cpu") for knob in ("auto", "cpu", "cuda")] == ["cpu", "cpu", "cuda:1"]
    machine()
    assert tensors("auto") == tensors("cpu") == "cpu"
    with pytest.raises(unisim.UnisimError, match="sees no GPU"):
        tensors("cuda")


@pytest.mark.parametrize("lacking", [{"torch_devices": ()}, {"packed": False}])
def test_a_profile_that_does_not_declare_a_route_is_refused(monkeypatch, lacking):
    profile = dataclasses.replace(unisim.get_profile("mujoco"), **lacking)
    monkeypatch.setattr(unisim, "get_profile", lambda *name: profile)
    with pytest.raises(unisim.UnisimError, match="declare"):
        place("training.device=cpu")


def test_defaults_suit_the_machine(machine):
    machine()
    small = ul.load_run("go1_walk_flat")
    machine(gpus=1)
    large = ul.load_run("go1_walk_flat")
    assert (small.env.scene.num_envs, large.env.scene.num_envs) == (256, 4096)
    assert sum(small.algo.actor_hidden_dims) < sum(large.algo.actor_hidden_dims)
