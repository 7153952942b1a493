"""Functions and classes by name, as YAML and stored runs refer to them."""

from __future__ import annotations

import contextlib
import contextvars
import importlib
import pkgutil
from collections.abc import Callable, Iterator
from typing import Any

from unilab._renamed import RENAMED
from unilab.errors import ConfigError
from unisim import suggest

_HOMES = ("unilab.mdp", "unilab")
"""A name is looked up here first, so stored configs do not depend on our file layout."""

Listener = Callable[[str, str], None]
_listener: contextvars.ContextVar[Listener] = contextvars.ContextVar("listener")


@contextlib.contextmanager
def announcing_imports(listener: Listener) -> Iterator[None]:
    """Calls `listener(name, key)` before each name from outside UniLab is imported.

    While a config is being built, `key` is a stand-in, which is filled in only in a `ConfigError`.
    """
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def resolve_name(name: str, where: str) -> Any:
    """The callable named `joint_pos_rel`, `dr.body_mass` or `my_package.terms.my_term`."""
    homes = [importlib.import_module(home) for home in _HOMES]
    owner, _, leaf = name.replace(":", ".").rpartition(".")
    if owner in ("", "unilab") and leaf in RENAMED:
        raise ConfigError(f"'{where}' names mjlab's '{leaf}', which is '{RENAMED[leaf]}' here.")
    if not owner:
        scopes = homes
    elif owner in homes[0].__all__:
        scopes = [getattr(homes[0], owner)]
    else:
        if owner.partition(".")[0] != "unilab" and (listener := _listener.get(None)):
            listener(f"{owner}.{leaf}", where)
        try:
            scopes = [pkgutil.resolve_name(owner)]
        except (ImportError, AttributeError, ValueError) as error:
            raise ConfigError(
                f"'{where}' names '{name}', which cannot be imported ({error}). Check the"
                " spelling, and that its package is installed."
            ) from None
    choices: list[str] = []
    for scope in scopes:
        found = getattr(scope, leaf, None)
        if callable(found):
            return found
        choices += getattr(scope, "__all__", [n for n in dir(scope) if not n.startswith("_")])
    raise ConfigError(f"'{where}' names '{name}', which does not exist. {suggest(leaf, choices)}")


def name_of(target: Any, where: str) -> str:
    """The name under which `resolve_name` finds `target`."""
    module, leaf = getattr(target, "__module__", ""), getattr(target, "__qualname__", "<")
    if "<" in leaf:
        raise ConfigError(
            f"'{where}' is {target!r}, which a run cannot store by name. Use a function or class"
            " defined at the top level of a module."
        )
    if module.startswith("unilab."):
        for name in (leaf, f"dr.{leaf}"):
            try:
                if resolve_name(name, where) is target:
                    return name
            except ConfigError:
                continue
        if hasattr(target, "__wrapped__") and resolve_name(f"{module}.{leaf}", where) is not target:
            raise ConfigError(
                f"'{where}' has taken the name of the built-in '{leaf}', so a run would store that"
                " one in its place. Define it at the top level of a module, under its own name."
            )
    return f"{module}.{leaf}"
