"""Builds checked configs from plain data or from other configs, and turns them back."""

from __future__ import annotations

import collections.abc
import copy
import dataclasses
import difflib
import functools
import inspect
import math
import operator
import sys
import types
import typing
from pathlib import Path
from typing import Any, TypeVar

import pydantic

from unilab.config.base import Cfg, refuse_removed_key, unknown_key
from unilab.config.names import name_of, resolve_name
from unilab.errors import ConfigError, blaming

T = TypeVar("T")

TARGET = "_target_"
"""The key that names a config's class, where its place allows several."""

_PLAIN = (type(None), bool, int, float, str, list, tuple, dict)


def structure(cls: type[T], value: Any, path: str = "") -> T:
    """A new, validated `cls` from a mapping or from an instance, which is left as it was."""
    return typing.cast(T, _convert(cls, value, path))


def unstructure(value: Any, path: str = "") -> Any:
    """Data that JSON and YAML can hold, and from which `structure` rebuilds `value`."""
    if _is_config(value):
        fields = {
            field.name: unstructure(item, _join(path, field.name))
            for field in dataclasses.fields(value)
            if field.init and not _is_everything(item := getattr(value, field.name))
        }
        return {TARGET: name_of(type(value), path), **fields}
    if isinstance(value, dict):
        return {key: unstructure(item, _join(path, key)) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [unstructure(item, _join(path, i)) for i, item in enumerate(value)]
    if isinstance(value, _PLAIN):
        return value
    if isinstance(value, Path):
        return str(value)
    if callable(value):
        return name_of(value, path)
    raise ConfigError(
        f"'{path}' holds a {type(value).__name__}, which a run cannot store. Use numbers, strings,"
        " lists, dicts and configs."
    )


def _is_everything(value: Any) -> bool:
    return isinstance(value, slice) and value == slice(None)


def _is_config(value: Any) -> bool:
    return dataclasses.is_dataclass(value) and not isinstance(value, type)


def _is_config_class(hint: Any) -> bool:
    return dataclasses.is_dataclass(hint) and isinstance(hint, type)


def _join(path: str, key: object) -> str:
    return f"{path}.{key}" if path else str(key)


def _options(hint: Any) -> tuple[Any, ...]:
    is_union = typing.get_origin(hint) in (typing.Union, types.UnionType)
    return typing.get_args(hint) if is_union else (hint,)


def _nests(hint: Any) -> bool:
    """Whether `hint` can hold configs or functions, which pydantic is not asked to build."""
    return (
        hint is Any
        or _is_config_class(hint)
        or typing.get_origin(hint) is collections.abc.Callable
        or any(map(_nests, typing.get_args(hint)))
    )


def _convert(hint: Any, value: Any, path: str) -> Any:
    options = _options(hint)
    if Any in options:
        return _convert_untyped(value, path)
    if value is None and type(None) in options:
        return None
    if not _nests(hint):
        return _validate(hint, value, path)
    classes = tuple(option for option in options if _is_config_class(option))
    if classes and (isinstance(value, dict) or _is_config(value)):
        return _build(classes, value, path)
    for option in options:
        origin, args = typing.get_origin(option), typing.get_args(option)
        if origin is collections.abc.Callable and (callable(value) or isinstance(value, str)):
            return resolve_name(value, path) if isinstance(value, str) else value
        if origin is dict and isinstance(value, dict):
            return {key: _convert_entry(args[1], value, key, path) for key in value}
        if origin in (tuple, list) and isinstance(value, list | tuple):
            return origin(_convert(args[0], v, _join(path, i)) for i, v in enumerate(value))
    plain = [option for option in options if not _nests(option) and option is not type(None)]
    if plain:
        return _validate(functools.reduce(operator.or_, plain), value, path)
    first = typing.get_origin(options[0])
    wanted = {tuple: "a list", list: "a list", collections.abc.Callable: "the name of a function"}
    raise ConfigError(f"'{path}' must be {wanted.get(first, 'a mapping')}, not {value!r}.")


def _convert_untyped(value: Any, path: str) -> Any:
    if _is_config(value) or (isinstance(value, dict) and TARGET in value):
        return _build((object,), value, path)
    if isinstance(value, dict):
        return {key: _convert_untyped(item, _join(path, key)) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(_convert_untyped(v, _join(path, i)) for i, v in enumerate(value))
    return value


def _convert_entry(hint: Any, entries: dict[Any, Any], key: Any, path: str) -> Any:
    """One entry of a dict. A misspelt term looks like a new one that lacks its required keys."""
    where = _join(path, key)
    refuse_removed_key(key, where)
    try:
        return _convert(hint, entries[key], where)
    except _IncompleteError as error:
        near = difflib.get_close_matches(str(key), [str(k) for k in entries if k != key], n=1)
        if error.path != where or not near:
            raise
        raise ConfigError(f"Unknown term '{where}'. Did you mean '{near[0]}'?") from None


class _IncompleteError(ConfigError):
    def __init__(self, path: str, key: str) -> None:
        super().__init__(f"'{path or 'The config'}' needs the key '{key}'.")
        self.path = path


def _build(classes: tuple[Any, ...], value: Any, path: str) -> Any:
    if isinstance(value, dict):
        given = dict(value)
        target = given.pop(TARGET, None)
        cls = classes[0] if target is None else resolve_name(str(target), _join(path, TARGET))
    else:
        cls = type(value)
        given = {f.name: getattr(value, f.name) for f in dataclasses.fields(value) if f.init}
    if not (_is_config_class(cls) and issubclass(cls, classes)):
        wanted = " or ".join(c.__name__ for c in classes).replace("object", "config")
        raise ConfigError(f"'{path or 'The config'}' must be a {wanted}, not {cls.__name__}.")
    if inspect.isabstract(cls):
        raise _IncompleteError(path, TARGET)

    fields = {field.name: field for field in dataclasses.fields(cls) if field.init}
    for key in given:
        if key not in fields:
            raise unknown_key(key, _join(path, key), fields)
    for name, field in fields.items():
        if name not in given and field.default_factory is not dataclasses.MISSING:
            given[name] = field.default_factory()
        elif name not in given and field.default is dataclasses.MISSING:
            raise _IncompleteError(path, name)
    hints = _field_hints(cls)
    is_term = "func" in given and "params" in given
    checked = {
        key: _convert(hints[key], item, _join(path, key))
        for key, item in given.items()
        if not (is_term and key == "params")
    }
    if is_term:
        skipped = getattr(cls, "leading_args", 1)
        checked["params"] = _convert_params(checked["func"], skipped, given["params"], path)

    if isinstance(value, dict):
        built = cls(**checked)
    else:
        built = copy.copy(value)
        for key, item in checked.items():
            object.__setattr__(built, key, item)
    if isinstance(built, Cfg):
        with blaming(f"'{path}'" if path else cls.__name__):
            built.validate()
    return built


def _convert_params(func: Any, skipped: int | None, params: Any, term: str) -> dict[str, Any]:
    """A term's `params`, checked against the signature of its function."""
    path = _join(term, "params")
    if not isinstance(params, dict):
        raise ConfigError(f"'{path}' must be a mapping, not {params!r}.")
    if skipped is None:
        return typing.cast(dict[str, Any], _convert_untyped(params, path))
    called = func.__call__ if isinstance(func, type) else func
    every = list(inspect.signature(called).parameters.values())
    is_open = any(p.kind is p.VAR_KEYWORD for p in every)
    named = [p for p in every if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)]
    accepted = {p.name: p for p in named[skipped + isinstance(func, type) :]}
    scope = getattr(inspect.unwrap(called), "__globals__", {})
    checked = {}
    for key, item in params.items():
        if key not in accepted and not is_open:
            raise unknown_key(key, _join(path, key), accepted)
        hint = _evaluate(accepted[key].annotation, scope) if key in accepted else Any
        # A tensor or other object, given in Python, is the term's own business.
        known = isinstance(item, _PLAIN) or _is_config(item)
        checked[key] = _convert(hint, item, _join(path, key)) if known else item
    for name, parameter in accepted.items():
        if name not in checked and parameter.default is parameter.empty:
            raise _IncompleteError(path, name)
    return checked


def _evaluate(annotation: Any, scope: dict[str, Any], local: Any = None) -> Any:
    """An annotation as a type. One that names a type-checking-only import allows anything."""
    if annotation is inspect.Parameter.empty:
        return Any
    holder = types.SimpleNamespace(__annotations__={"hint": annotation})
    try:
        return typing.get_type_hints(holder, scope, local, include_extras=True)["hint"]
    except (NameError, AttributeError, TypeError):
        return Any


@functools.cache
def _field_hints(cls: type) -> dict[str, Any]:
    return {
        name: _evaluate(annotation, vars(sys.modules[base.__module__]), dict(vars(base)))
        for base in reversed(cls.__mro__)
        for name, annotation in inspect.get_annotations(base).items()
    }


@functools.cache
def _adapter(hint: Any) -> pydantic.TypeAdapter[Any]:
    # In a tuple, since pydantic refuses a config for some bare types.
    config = pydantic.ConfigDict(arbitrary_types_allowed=True)
    return pydantic.TypeAdapter(tuple[hint], config=config)


def _mentions(hint: Any, kind: type) -> bool:
    return hint is kind or any(_mentions(arg, kind) for arg in typing.get_args(hint))


def _leaves(value: Any) -> list[Any]:
    items = list(value.values()) if isinstance(value, dict) else value
    return (
        [x for item in items for x in _leaves(item)] if isinstance(items, list | tuple) else [value]
    )


def _validate(hint: Any, value: Any, path: str) -> Any:
    try:
        (checked,) = _adapter(hint).validate_python((value,))
    except pydantic.PydanticUserError:  # A user's annotation that it cannot read asks for nothing.
        return value
    except pydantic.ValidationError as error:
        # Of a union's complaints, the deepest comes from the member that the user meant.
        worst = max(error.errors(), key=lambda e: (e["type"] == "value_error", len(e["loc"])))
        reason = worst["msg"].removeprefix("Value error, ").replace("Input", "it")
        raise ConfigError(f"'{path}' cannot be {value!r}: {reason}.") from None
    # pydantic would read true as 1, and nan as a number.
    if any(isinstance(leaf, bool) for leaf in _leaves(value)) and not (
        _mentions(hint, bool) or any(isinstance(leaf, bool) for leaf in _leaves(checked))
    ):
        raise ConfigError(f"'{path}' cannot be {value!r}: it should be a number.")
    if any(isinstance(leaf, float) and math.isnan(leaf) for leaf in _leaves(checked)):
        raise ConfigError(f"'{path}' cannot be {value!r}: it should be a number.")
    return checked
