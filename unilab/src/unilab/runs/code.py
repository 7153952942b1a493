"""The user's code that a run names: whether it can be found again, and whether it has changed."""

from __future__ import annotations

import contextlib
import subprocess
import sys
import warnings
from collections.abc import Iterator, Mapping

from unilab.config import structure, unstructure
from unilab.config.names import announcing_imports, resolve_name
from unilab.errors import ConfigError, UnilabWarning
from unilab.fusion.fingerprint import source_of
from unilab.runs.cfg import RunCfg
from unilab.runs.fingerprints import digest

_PRINT_MISSING = """\
import importlib.util, sys
print(*(name for name in sys.argv[1:] if importlib.util.find_spec(name) is None))
"""


def describe_code(cfg: RunCfg) -> dict[str, str | None]:
    """A digest of the source of each function and class from outside UniLab, by its name."""
    names: list[str] = []
    with announcing_imports(lambda name, key: names.append(name)):
        structure(RunCfg, unstructure(cfg))
    return {name: _source_digest(name) for name in dict.fromkeys(names)}


def warn_of_unreachable_code(code: Mapping[str, str | None]) -> None:
    """Warns of code that this process has and another would not find."""
    if own := [f"'{name.partition('.')[2]}'" for name in code if _package(name) == "__main__"]:
        warnings.warn(
            f"The task uses {', '.join(own)} from the script or notebook that is running, so the"
            " run will open only there, and not with 'unilab eval', 'play', 'export' or '--resume'."
            " Define such terms in a module that can be imported.",
            UnilabWarning,
            stacklevel=2,
        )
    if packages := sorted(set(map(_package, code)) - {"__main__"}):
        # With -P, as for the `unilab` command, the working folder is not searched.
        command = [sys.executable, "-P", "-c", _PRINT_MISSING, *packages]
        for package in subprocess.check_output(command, text=True).split():
            warnings.warn(
                f"The task uses '{package}', which is not installed, so the run will not open with"
                " 'unilab eval', 'play', 'export' or '--resume' as things are. Install it, or put"
                " its folder on PYTHONPATH.",
                UnilabWarning,
                stacklevel=2,
            )


@contextlib.contextmanager
def importing() -> Iterator[list[str]]:
    """Says which modules a stored config imports, before it does. Yields the names that it used."""
    names: list[str] = []

    def announce(name: str, key: str) -> None:
        module, _, leaf = name.rpartition(".")
        if module == "__main__" and not hasattr(sys.modules[module], leaf):
            raise ConfigError(
                f"'{key}' names '{leaf}', which was defined in the script or notebook that trained"
                f" the run. Open or resume the run there, or move '{leaf}' to a module and add the"
                f" override {key}=MODULE.{leaf}"
            )
        if module not in sys.modules:
            print(f"Importing '{module}', which the run names.", file=sys.stderr)
        names.append(name)

    with announcing_imports(announce):
        yield names


def changed_code(code: Mapping[str, str | None], names: list[str]) -> list[str]:
    """Those of `names` whose source is not what `describe_code` found."""
    return [n for n in code if n in names and code[n] and _source_digest(n) not in (code[n], None)]


def _package(name: str) -> str:
    return name.partition(".")[0]


def _source_digest(name: str) -> str | None:
    try:
        return digest(source_of(resolve_name(name, name)))
    except ConfigError:  # Python keeps no source of what is typed at its prompt.
        return None
