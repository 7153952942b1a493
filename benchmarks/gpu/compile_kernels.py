"""Compiles every Warp module that the tasks would use on a GPU. It needs no GPU, and runs none.

    python benchmarks/gpu/compile_kernels.py [--arch 90] [--backend mjwarp] [--task NAME ...]

Each task takes a step in which every launch is noted and dropped. MuJoCo Warp is told that it is
on a GPU with a large batch, so that it selects the kernels that it would there. Block sizes that
depend on a GPU's occupancy may differ on a real one.
"""

from __future__ import annotations

import argparse
import contextlib
import sys
from collections.abc import Iterator
from typing import Any
from unittest import mock

import torch
import warp as wp
from warp._src import context

import unilab

NUM_ENVS, BLOCK_SIZE = 4, 256


@contextlib.contextmanager
def noting_launches(used: dict[tuple[Any, int], None]) -> Iterator[None]:
    def is_gpu_for_caller() -> bool:
        caller = sys._getframe(2)
        in_engine = caller.f_globals["__name__"].startswith("mujoco_warp.")
        return in_engine and caller.f_code.co_name != "side_stream"

    def note(module: Any, device: Any, block_dim: int | None = None) -> None:
        used[module, block_dim or module.options["block_dim"]] = None

    with (
        mock.patch.object(context.Module, "load", note),
        mock.patch.object(context.Device, "is_cuda", property(lambda _: is_gpu_for_caller())),
        mock.patch.object(context.Device, "is_cpu", property(lambda _: not is_gpu_for_caller())),
        mock.patch.object(wp.get_device("cpu"), "sm_count", 1),
        mock.patch.object(context, "_resolve_launch_block_dim", lambda _, n, **k: n or BLOCK_SIZE),
        mock.patch.object(wp, "get_suggested_block_size", lambda *_: (BLOCK_SIZE, 1)),
        mock.patch.object(wp, "is_conditional_graph_supported", lambda: True),
    ):
        yield


def modules_of(choice: str, backend: str) -> list[tuple[Any, int]]:
    """Each module that a step of the task launches, with each of its block sizes."""
    task, *settings = choice.split()
    settings += [f"backend={backend}", "sim.device=cpu", f"env.scene.num_envs={NUM_ENVS}"]
    used: dict[tuple[Any, int], None] = {}
    cfg = unilab.load_task(task, settings)
    # Newton reads the results of its launches as it builds, so it is built on the CPU, unnoted.
    with noting_launches(used) if backend == "mjwarp" else contextlib.nullcontext():
        env = unilab.make_manager_based_rl_env(cfg)
    with env, noting_launches(used):
        env.reset()
        env.step(torch.zeros_like(env.action_manager.action))
    return list(used)


def main() -> int:
    every_task = [*unilab.list_tasks(), "go2_joystick terrain=rough"]
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--arch", type=int, default=90)
    parser.add_argument("--backend", default="mjwarp", choices=("mjwarp", "newton"))
    parser.add_argument("--task", nargs="+", default=every_task)
    args = parser.parse_args()
    wp.config.log_level = wp.LOG_WARNING
    compiled, failed = set(), set()
    for choice in args.task:
        modules = modules_of(choice, args.backend)
        for module, block_dim in modules:
            name = module.get_module_identifier(block_dim)
            options = module.resolve_options(wp.config, block_dim=block_dim)
            try:
                module._compile(output_arch=args.arch, use_ptx=False, options=options)
                compiled.add(name)
            except Exception as error:
                failed.add(name)
                print(f"{name} does not compile: {error}")
        print(f"{choice}: {len(modules)} modules", flush=True)
    print(f"{len(compiled)} distinct modules compile for sm_{args.arch}, and {len(failed)} do not.")
    return int(bool(failed) or not compiled)


if __name__ == "__main__":
    sys.exit(main())
