"""One task on the kit's scene of four entities, for every backend. It needs all three packages."""

import functools
import importlib
import multiprocessing
import pickle
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import mujoco
import pytest
import torch

import unilab as ul
from unilab import mdp
from unisim_contracts.scenes import entity_scene

ENGINES = ("mjwarp", "newton", "genesis", "motrix", "drake", "superdex")
BACKENDS = ["mujoco", *(pytest.param(n, marks=pytest.mark.engine(name=n)) for n in ENGINES)]


def parse(text):
    return mujoco.MjSpec.from_string(text)


def model(spec):
    start = spec.init_state and ul.InitialStateCfg(pos=spec.init_state.pos)
    return {"spec_fn": functools.partial(parse, spec.source), "init_state": start}


def factory(python=None):
    entities = {
        spec.name: ul.EntityCfg(
            **model(spec),
            kinematic=spec.kinematic,
            collides=spec.collides,
            variants=tuple(ul.EntityVariantCfg(**model(variant)) for variant in spec.variants),
            variant_assignment=spec.variant_assignment,
        )
        for spec in entity_scene().entities
    }
    place = {"object_name": "object"}
    terms = {"object": ul.ObservationTermCfg(func=mdp.object_pose, params=place)}
    return ul.EnvFactory(
        ul.ManagerBasedRlEnvCfg(
            decimation=4,
            seed=0,
            sim=ul.SimulationCfg(python=python),
            scene=ul.SceneCfg(num_envs=5, terrain=ul.TerrainCfg(), entities=entities),
            observations={"actor": ul.ObservationGroupCfg(terms=terms)},
        )
    )


def settled(make, backend):
    """The object's pose in each row, after a fifth of a second on the table."""
    with make(backend, "cpu") as env:
        assert env.scene["mirror"].is_mocap and env.scene["table"].is_fixed_base
        env.reset()
        for _ in range(round(0.2 / env.step_dt)):
            state = env.step(torch.zeros(5, 0))
        return state.obs["actor"]


@pytest.mark.parametrize("backend", BACKENDS)
def test_each_row_rests_at_the_height_of_its_variant(backend):
    spec = entity_scene().entities[1]
    heights = [spec.init_state.pos[2], spec.variants[0].init_state.pos[2]]
    assert abs(heights[0] - heights[1]) > 0.005
    found = settled(pickle.loads(pickle.dumps(factory())), backend)[:, 2]
    assert found.tolist() == pytest.approx([heights[i] for i in (1, 1, 0, 1, 0)], abs=1e-3)


@pytest.mark.slow
def test_another_process_builds_the_same_task(monkeypatch):
    # Pytest's own name for this module cannot be imported there.
    monkeypatch.syspath_prepend(Path(__file__).parent)
    module = importlib.import_module(Path(__file__).stem)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        there = pool.submit(module.settled, module.factory(), "mujoco").result()
    assert torch.equal(there, settled(factory(), "mujoco"))


@pytest.mark.slow
def test_a_worker_runs_the_same_task_and_resumes_its_checkpoint():
    action, make = torch.zeros(5, 0), pickle.loads(pickle.dumps(factory(sys.executable)))
    with factory()() as plain, make() as served:
        assert served.sim.backend.profile.find_python() and not plain.sim.backend.profile.python
        for env in (plain, served):
            env.reset()
            env.step(action)
        saved, expected = served.state_dict(), plain.step(action).obs["actor"]
        for _ in range(2):
            assert torch.equal(served.step(action).obs["actor"], expected)
            served.load_state_dict(saved)
