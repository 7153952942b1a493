"""The ways to multiply matrices on a CPU, and which is fastest on this one."""

from __future__ import annotations

from collections.abc import Callable, Collection
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from unilab.errors import ConfigError
from unilab.runs.cfg import MatrixPathName

_BF16_FLAGS = {"avx512_bf16", "amx_bf16"}


class MatrixPath(NamedTuple):
    dtype: torch.dtype
    linear: Callable[[Tensor, Tensor, Tensor | None], Tensor]
    """As `torch.nn.functional.linear`."""


@torch.jit.script_if_tracing  # `without_gil` cannot record this operator in any other way.
def _onednn_linear(inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    result: Tensor = torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")
    return result


MATRIX_PATHS = {
    "fp32": MatrixPath(torch.float32, torch.nn.functional.linear),
    "fp32_onednn": MatrixPath(torch.float32, _onednn_linear),
    "bf16": MatrixPath(torch.bfloat16, torch.nn.functional.linear),
}


def resolve_matrix_path(name: MatrixPathName, device: torch.device) -> MatrixPathName:
    """Replaces `auto`. It never times anything, so one machine always gives one answer."""
    has_choice = device.type == "cpu" and torch.backends.mkldnn.is_available()
    if name == "auto":
        return _fastest(_cpu_features()) if has_choice else "fp32"
    if name != "fp32" and not has_choice:
        raise ConfigError(
            f"algo.matrix_path={name} needs a learner on a CPU and a build of Torch with oneDNN."
            f" This one is on '{device}', with Torch {torch.__version__}. Set it to fp32."
        )
    return name


def is_emulated(name: str) -> bool:
    """Whether this CPU lacks the path's instructions, so that it runs very slowly."""
    return name == "bf16" and _BF16_FLAGS.isdisjoint(_cpu_features())


def _fastest(features: Collection[str]) -> MatrixPathName:
    if not _BF16_FLAGS.isdisjoint(features):
        return "bf16"
    # Torch's default is MKL, which leaves AVX-512 unused on AMD's processors.
    return "fp32_onednn" if "AuthenticAMD" in features and "avx512f" in features else "fp32"


def _cpu_features() -> set[str]:
    """The words of Linux's description of the first core, among them its vendor and flags."""
    try:
        return set(Path("/proc/cpuinfo").read_text().partition("\n\n")[0].split())
    except OSError:
        return set()
