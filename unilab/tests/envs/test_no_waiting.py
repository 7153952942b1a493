"""The code path that a GPU takes, held on a CPU: no step may make the host wait."""

import collections

import awkward as aw
import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

import unilab as ul
import unisim

# Each reads a value, or has an output whose size depends on values.
WAITING_OPS = {"_local_scalar_dense", "nonzero", "masked_select", "equal", "is_nonzero", "bincount"}
WAITING_OPS |= {"_unique2", "unique_consecutive", "unique_dim", "repeat_interleave"}
# A tensor made from Python values is a blocking copy to the device.
WAITING_OPS |= {"lift_fresh"}
WAITING_METHODS = {
    "item",
    "tolist",
    "numpy",
    "cpu",
    "__bool__",
    "__int__",
    "__float__",
    "__array__",
}


class Operations(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.counts, self.waits = collections.Counter(), []

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        name = func.overloadpacket.__name__
        self.counts[name] += 1
        by_mask = name in ("index", "index_put", "index_put_") and any(
            index is not None and index.dtype == torch.bool for index in args[1]
        )
        # A scalar assigned to a slice is lifted too, but stays on the host.
        if by_mask or (name in WAITING_OPS and (name != "lift_fresh" or args[0].ndim)):
            self.waits.append(name)
        return func(*args, **(kwargs or {}))


class Methods(TorchFunctionMode):
    def __init__(self, waits):
        super().__init__()
        self.waits = waits

    def __torch_function__(self, func, types, args=(), kwargs=None):
        if getattr(func, "__name__", "") in WAITING_METHODS:
            self.waits.append(func.__name__)
        return func(*args, **(kwargs or {}))


def watch(work):
    with Operations() as operations, Methods(operations.waits):
        work()
    return operations


def watched_step(backend, rows, monkeypatch):
    settings = [f"backend={backend}", "sim.device=cpu", f"env.scene.num_envs={rows}"]
    cfg = ul.load_task("go1_walk_flat", [*settings, "env.final_observation_groups=[actor]"])
    with aw.start(cfg) as env:
        env.sim.may_wait = False
        # On a GPU, only check_health() looks for overflow.
        monkeypatch.setattr(env.sim.backend, "_check_capacity", lambda: None)
        aw.rollout(env, 2)
        env.episode_length_buf[1] = env.max_episode_length
        action = aw.actions(env, 1)[0]
        operations = watch(lambda: env.step(action))
        assert env.reset_buf[1] and not env.reset_buf[0]
    return operations


@pytest.mark.parametrize(
    "waiting",
    [
        lambda x: x.sum().item(),
        lambda x: bool(x.any()),
        lambda x: x.nonzero(),
        lambda x: x[x > 0],
        lambda x: x.cpu(),
        lambda x: x.tolist(),
        lambda x: x[[0, 1]],
    ],
)
def test_each_way_to_wait_is_noticed(waiting):
    x = torch.ones(3)
    assert watch(lambda: waiting(x)).waits


@pytest.mark.parametrize("backend", aw.ENGINES)
def test_a_step_with_resets_never_waits_and_does_not_grow_with_the_rows(backend, monkeypatch):
    few, many = (watched_step(backend, rows, monkeypatch) for rows in (4, 16))
    assert few.waits == []
    assert few.counts == many.counts


def test_a_host_bridge_waits_only_for_its_packed_crossings(monkeypatch):
    make_link = unisim.HostBridge._make_link
    links = []

    def unshared(self, size, device):
        links.append(type(make_link(self, size, device))(size, device, shared=False))
        return links[-1]

    monkeypatch.setattr(unisim.HostBridge, "_make_link", unshared)
    few, many = (watched_step("mujoco", rows, monkeypatch) for rows in (4, 16))
    assert [wait for wait in few.waits if wait != "numpy"] == ["cpu", "cpu"]
    assert few.counts == many.counts
    assert [len(link._device_arena.used) for link in links] == [1, 1]


def test_the_path_that_never_waits_gives_the_same_numbers():
    cfg = aw.busy_cfg()
    cfg.curriculum = {}  # It runs in every step on that path, and so takes effect sooner.
    waiting, never = aw.start(cfg), aw.start(cfg)
    never.sim.may_wait = False
    for action in aw.actions(waiting, 60):
        aw.assert_same(waiting.step(action)[:4], never.step(action)[:4])
