"""Tells our `unisim` from the one that holds its name on the public index."""

from __future__ import annotations

import importlib.util
import sys
from pathlib import Path


def require_own_unisim() -> None:
    """Raises unless the `unisim` that Python would import is ours. It is not imported."""
    spec = importlib.util.find_spec("unisim")
    origin = Path(spec.origin) if spec is not None and spec.origin else None
    if origin is not None and b'+core"' in origin.read_bytes():
        return
    found = "no 'unisim'" if origin is None else f"another project's 'unisim', in {origin.parent}"
    message = (
        f"UniLab found {found}. It needs its own unisim-core, whose version ends in '+core'."
        " Run 'pip uninstall unisim-core unisim', then 'pip install ./unisim' in the checkout."
    )
    # The command line imports this package before it can catch anything.
    if Path(sys.argv[0]).stem == "unilab" or sys.orig_argv[1:3] == ["-m", "unilab"]:
        raise SystemExit(f"error: {message}")
    raise ImportError(message)
