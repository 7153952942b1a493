"""Finds what is public: names, arguments, config keys and flags. Run it to print them."""

from __future__ import annotations

import argparse
import ast
import contextlib
import dataclasses
import enum
import functools
import importlib
import inspect
import itertools
import re
import textwrap
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import unilab
import unisim
from unilab import cli, managers
from unilab.config import Cfg
from unilab_robot import cli as robot
from unisim_contracts import cli as conformance
from unisim_contracts import matrix

MODULES = ("unisim", "unisim.math", "unisim.backend.toolkit", "unisim_contracts")
MODULES += ("unilab", "unilab.mdp", "unilab.mdp.dr", "unilab.compat", "unilab_robot")
HOOKS = {"EngineHooks", "CommandTerm"}
"""Classes whose underscored methods are for users' subclasses to fill in."""
WORKER_HOOKS = {"WorkerBackend": ("_engine", "_loaded", "_prepare", "_sources", "_translate")}
MANAGERS = {
    "Action": "action prev_action prev_prev_action action_term_dim total_action_dim get_term",
    "Command": "get_command get_term",
    "Curriculum": "",
    "Event": "apply",
    "Metrics": "",
    "Observation": "compute group_obs_dim group_obs_term_dim",
    "Recorder": "",
    "Reward": "step_rewards",
    "Termination": "dones get_term terminated time_outs",
}
"""What terms may use of an environment's managers, beside `active_terms` and `get_term_cfg`."""
PLUMBING = {
    "Conformance": "subject",
    "CommandTerm": "_resample",
    "Entity": "actuator_of actuators columns drive info rng",
    "EntityData": "shared target",
    "EntityScene": "bind_substeps ctrl delayed_ctrl needs_substeps",
    "ContactSensor": "bind_substeps",
    "ManagerBasedRlEnv": "config_state divergence fusion load_config_state",
    "ManagerRng": "aside begin_reset begin_step given recorded repeat sample scope",
    "PackedReset": "adopt peek raise_deferred stage_root_velocity",
    "ResetStateTransaction": "adopt caches invalidate peek version write_entity",
    "Simulation": "materialize may_wait",
    "UniformVelocityCommand": "compute odometer",
}
"""Members that lack an underscore only because another of our modules calls them."""


def exported() -> Iterator[tuple[str, Any]]:
    for name in MODULES:
        module = importlib.import_module(name)
        yield from ((f"{name}.{item}", getattr(module, item)) for item in module.__all__)


def own_classes(cls: type) -> list[type]:
    """`cls` and those of its bases that are ours, the farthest first."""
    return [base for base in reversed(cls.__mro__) if base.__module__.startswith("uni")]


@functools.cache
def source_of(cls: type) -> ast.ClassDef:
    (tree,) = ast.parse(textwrap.dedent(inspect.getsource(cls))).body
    assert isinstance(tree, ast.ClassDef)
    return tree


def declared_fields(cls: type) -> dict[str, tuple[str, str]]:
    """The annotation of each field that `cls` itself declares, and the docstring under it."""
    found, body = {}, source_of(cls).body
    for node, after in itertools.zip_longest(body, body[1:]):
        if isinstance(node, ast.AnnAssign) and "ClassVar" not in ast.unparse(node.annotation):
            doc = after.value.value if isinstance(after, ast.Expr) else ""
            found[ast.unparse(node.target)] = ast.unparse(node.annotation), doc
    return found


def show(value: Any) -> str:
    """A default, in a form that is the same on every machine."""
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        name = vars(value).get("name", "")
        return f"{type(value).__name__}({name and repr(name)})"
    if isinstance(value, dict):
        return f"{{{', '.join(value)}}}"
    return value.__name__ if callable(value) else repr(value)


def default_of(field: dataclasses.Field[Any]) -> str | None:
    if field.default_factory is not dataclasses.MISSING:
        return show(field.default_factory())
    return None if field.default is dataclasses.MISSING else show(field.default)


def arguments(func: Callable[..., Any], skip: int = 0) -> str:
    parts = []
    for p in list(inspect.signature(func).parameters.values())[skip:]:
        if p.kind is p.KEYWORD_ONLY and not any(part[0] == "*" for part in parts):
            parts.append("*")
        stars = {p.VAR_POSITIONAL: "*", p.VAR_KEYWORD: "**"}.get(p.kind, "")
        parts.append(stars + p.name + ("" if p.default is p.empty else f"={show(p.default)}"))
    return ", ".join(parts)


def parsers() -> Iterator[argparse.ArgumentParser]:
    """Every command's parser, caught as it is about to parse."""
    caught: list[argparse.ArgumentParser] = []
    parse = argparse.ArgumentParser.parse_known_args

    def catch(parser: argparse.ArgumentParser, *words: Any) -> Any:
        if parser.prog == "unilab":
            return parse(parser, *words)
        caught.append(parser)
        raise SystemExit

    mains = [functools.partial(cli.main, [name]) for name in cli._COMMANDS]
    with mock.patch.object(argparse.ArgumentParser, "parse_known_args", catch):
        for main in (*mains, robot.main, conformance.main, matrix.main):
            with contextlib.suppress(SystemExit):
                main()
    for parser in caught:
        nested = [a for a in parser._actions if isinstance(a, argparse._SubParsersAction)]
        yield from nested[0].choices.values() if nested else [parser]


def options(parser: argparse.ArgumentParser) -> Iterator[tuple[str, argparse.Action]]:
    for action in parser._actions[1:]:  # The first is --help.
        yield ", ".join(action.option_strings) or str(action.metavar or action.dest), action


def _class_lines(name: str, cls: type, listed: set[type]) -> Iterator[str]:
    if issubclass(cls, enum.Enum):
        yield from (f"{name}.{member.name}" for member in cls)
        return
    bases = [b for b in cls.__bases__ if b in listed or issubclass(b, Exception | tuple)]
    # That one term is built on another is no promise.
    bases = [base for base in bases if base is tuple or not base.__name__.islower()]
    yield f"{name} < {', '.join(base.__name__ for base in bases)}".rstrip(" <")
    inherited = {b for base in bases for b in base.__mro__}
    is_data = dataclasses.is_dataclass(cls)
    if is_data and not all(field.kw_only for field in dataclasses.fields(cls)):
        ordered = (f.name for f in dataclasses.fields(cls) if not f.kw_only and f.name[0] != "_")
        yield f"{name}({', '.join(ordered)})"
    for base in (base for base in own_classes(cls) if base not in inherited):
        hidden = PLUMBING.get(base.__name__, "").split()
        fields = cls.__dataclass_fields__ if is_data else {}
        attributes = re.findall(r"^\s*(self\.[^=\n(]*)= ", ast.unparse(source_of(base)), re.M)
        members = {
            *declared_fields(base),
            *re.findall(r"self\.(\w+)(?![.\[\w])", " ".join(attributes)),
        }
        for member in members | vars(base).keys():
            value = getattr(base, member, None)
            hook = base.__name__ in HOOKS and inspect.isfunction(value) and member[:2] != "__"
            hook = hook or member in WORKER_HOOKS.get(base.__name__, ())
            if member in hidden or (member[0] == "_" and not hook and member != "__call__"):
                continue
            if member in declared_fields(base) and member in fields:
                default = default_of(fields[member])
                yield f"{name}.{member}" + ("" if default is None else f" = {default}")
            # A config is its keys. Its methods are ours, but for those that a subclass must give.
            elif not issubclass(cls, Cfg) or getattr(value, "__isabstractmethod__", False):
                call = f"({arguments(value, 1)})" if inspect.isfunction(value) else ""
                yield f"{name}.{member}{call}"


def surface() -> list[str]:
    """One line for each thing that users may rely on."""
    items = dict(exported())
    listed = {item for item in items.values() if isinstance(item, type)}
    lines = set()
    for name, item in items.items():
        if isinstance(item, type) and item.__module__.startswith("uni"):
            lines.update(_class_lines(name, item, listed))
        else:
            lines.add(f"{name}({arguments(item)})" if inspect.isroutine(item) else name)
    for kind, members in MANAGERS.items():
        wanted = {"active_terms", "get_term_cfg", *members.split()}
        name, cls = f"env.{kind.lower()}_manager", getattr(managers, f"{kind}Manager")
        found = _class_lines(name, cls, set())
        lines |= {line for line in found if re.split(r"[.(]", f"{line}.")[2] in wanted}
    for made in ("unilab.TrainedRun", "unilab.GymnasiumVectorEnv", "unilab_robot.Policy"):
        lines.add(f"{made}({arguments(items[made])})")
    lines.add(f"unisim_contracts.Conformance({arguments(conformance.Conformance)})")
    lines |= {f"command {p.prog} {flag}" for p in parsers() for flag, _ in options(p)}
    lines |= {f"command {parser.prog}" for parser in parsers()}
    lines |= {
        f"task {path.stem}" for path in Path(unilab.__file__).parent.glob("tasks/*/[!_]*.yaml")
    }
    profiles = map(unisim.get_profile, unisim.list_backends())
    lines |= {f"backend {p.name}" for p in profiles if p.adapter.startswith("unisim.")}
    return sorted(lines)


if __name__ == "__main__":
    print(*surface(), sep="\n")
