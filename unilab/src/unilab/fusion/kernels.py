"""Traces a function of tensors into a graph, and compiles that with Torch's Inductor."""

from __future__ import annotations

import os
import shutil
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from unilab.errors import ConfigError
from unisim.math import as_formulas

TURN_OFF = "turn fusion off with env.fusion.mode=plain"

# The engine's threads need every core, and these loops are too short to share out.
_OPTIONS = {"cpp.threads": 1, "compile_threads": 1, "alignment_asserts": False}
# Our rotations and sums are small matmuls, each of which would end a kernel.
_INLINED: dict[Any, Any] = {
    torch.ops.aten.mm.default: lambda a, b: (a.unsqueeze(2) * b).sum(1),
    torch.ops.aten.bmm.default: lambda a, b: (a.unsqueeze(3) * b.unsqueeze(1)).sum(2),
    torch.ops.aten.mv.default: lambda a, b: (a * b).sum(1),
    torch.ops.aten.addmm.default: lambda c, a, b: c + (a.unsqueeze(2) * b).sum(1),
}
_compiled: dict[Any, Callable[..., Any]] = {}


def require_compiler() -> None:
    names = [os.environ["CXX"]] if "CXX" in os.environ else ["g++", "clang++"]
    if not any(map(shutil.which, names)):
        raise ConfigError(
            f"Compiled fusion needs a C++ compiler, and {' or '.join(names)} is not on the path."
            f" Install one, or {TURN_OFF}."
        )


def trace(work: Callable[..., list[Tensor]], args: Sequence[Tensor]) -> tuple[Any, list[Tensor]]:
    """Runs `work`. Returns its graph, and the other tensors that it used, which follow `args`."""
    from torch.fx.experimental.proxy_tensor import make_fx

    with as_formulas():
        module = make_fx(work, decomposition_table=_INLINED)(*args)
    graph, used = module.graph, dict[str, Any]()
    start = next(node for node in graph.nodes if node.op != "placeholder")
    for node in graph.find_nodes(op="get_attr"):
        if node.target not in used:
            with graph.inserting_before(start):
                used[node.target] = graph.placeholder(f"used{len(used)}")
        node.replace_all_uses_with(used[node.target])
    for node in graph.find_nodes(op="get_attr"):
        graph.erase_node(node)
    graph.set_codegen(torch.fx.graph.CodeGen())
    return torch.fx.GraphModule({}, graph), [getattr(module, name) for name in used]


def compile_graph(module: Any, inputs: Sequence[Tensor]) -> Callable[..., Any]:
    """A graph that differs from an earlier one only in its tensors' values costs nothing."""
    from torch import _inductor

    key = (module.code, *((x.shape, x.stride(), x.dtype, x.device) for x in inputs))
    if key not in _compiled:
        _compiled[key] = _inductor.compile(module, list(inputs), _OPTIONS)
    return _compiled[key]
