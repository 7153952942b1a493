"""Builds checked configs from plain data or from other configs, and turns them back.

pydantic walks the data, checks each value and says where a fault lies. This module gives it the
schema: a config is chosen by `_target_`, a function by its name, and a term's `params` are checked
against its signature.
"""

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
from pydantic_core import CoreSchema, SchemaValidator, core_schema

from unilab.config.base import Cfg, refuse_removed_key, unknown_key
from unilab.config.names import name_of, resolve_name
from unilab.errors import ConfigError
from unisim import UnisimError

T = TypeVar("T")

TARGET = "_target_"
"""The key that names a config's class, where its place allows several."""

_PLAIN = (type(None), bool, int, float, str, list, tuple, dict)
_HERE = "<here>"
"""Stands for a key in a message, until pydantic has said where the value lies."""
_MEMBER = "<member>"
"""What pydantic calls a member of a union. It is no part of a key."""
_WANTED = {"dict_type": "a mapping", "list_type": "a list", "tuple_type": "a list"}
_REASONS = {
    "missing": "it needs more items",
    "too_long": "it has too many items",
    **{fault: f"it should be {wanted}" for fault, wanted in _WANTED.items()},
}


def structure(cls: type[T], value: Any, path: str = "") -> T:
    """A new, validated `cls` from a mapping or from an instance, which is left as it was."""
    try:
        return typing.cast(T, SchemaValidator(_schema(cls)).validate_python(value))
    except pydantic.ValidationError as error:
        # The deepest fault is in the member of a union that the user meant.
        fault = max(error.errors(), key=lambda fault: len(fault["loc"]))
    keys = [key for key in fault["loc"] if key != _MEMBER]
    message = fault["msg"].removeprefix("Value error, ")
    if fault["type"] == "missing":
        message = f"'{_HERE}' needs the key '{keys.pop()}'."
    elif fault["type"] in _WANTED:
        message = f"'{_HERE}' must be {_WANTED[fault['type']]}, not {fault['input']!r}."
    elif _HERE not in message:
        message = f"'{_HERE}': {message}"
    where = functools.reduce(_join, keys, path)
    if not where:
        message = message.replace(f"'{_HERE}':", f"{cls.__name__}:").replace(f"{_HERE}.", "")
    raise ConfigError(message.replace(_HERE, where or "The config"))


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


def _nests(hint: Any) -> bool:
    """Whether `hint` can hold configs or functions."""
    return (
        hint is Any
        or _is_config_class(hint)
        or typing.get_origin(hint) is collections.abc.Callable
        or any(map(_nests, typing.get_args(hint)))
    )


def _by(check: collections.abc.Callable[..., Any], *leading: Any) -> CoreSchema:
    return core_schema.no_info_plain_validator_function(functools.partial(check, *leading))


def _schema(hint: Any) -> CoreSchema:
    origin, args = typing.get_origin(hint), typing.get_args(hint)
    if not _nests(hint):
        return _by(_plain, hint)
    if _is_config_class(hint):
        return _by(_config, (hint,))
    if origin is collections.abc.Callable:
        return _by(_function)
    if origin is dict:
        entries = core_schema.dict_schema(values_schema=_schema(args[1]))
        return core_schema.no_info_wrap_validator_function(_entries, entries)
    if origin is list:
        return core_schema.list_schema(_schema(args[0]))
    if origin is tuple:
        items = [_schema(arg) for arg in args if arg is not ...]
        return core_schema.tuple_schema(items, variadic_item_index=0 if ... in args else None)
    if origin in (typing.Union, types.UnionType) and Any not in args:
        return _union(args)
    return _by(_untyped)


def _union(options: tuple[Any, ...]) -> CoreSchema:
    classes = tuple(filter(_is_config_class, options))
    plain = [option for option in options if not _nests(option) and option is not type(None)]
    members = [_by(_config, classes)] if classes else []
    members += [_schema(option) for option in options if _nests(option) and option not in classes]
    members += [_schema(functools.reduce(operator.or_, plain))] if plain else []
    union = core_schema.union_schema([(one, _MEMBER) for one in members], mode="left_to_right")
    return core_schema.nullable_schema(union) if type(None) in options else union


def _record(schemas: dict[str, CoreSchema], required: collections.abc.Container[str]) -> CoreSchema:
    return core_schema.typed_dict_schema(
        {
            key: core_schema.typed_dict_field(schema, required=key in required)
            for key, schema in schemas.items()
        }
    )


def _function(value: Any) -> Any:
    if not (callable(value) or isinstance(value, str)):
        raise ConfigError(f"'{_HERE}' must be the name of a function, not {value!r}.")
    return resolve_name(value, _HERE) if isinstance(value, str) else value


def _untyped(value: Any) -> Any:
    """Anything, with the configs inside it built."""
    if _is_config(value) or (isinstance(value, dict) and TARGET in value):
        return _config((object,), value)
    if isinstance(value, dict):
        return _ANY_DICT.validate_python(value)
    if type(value) in (list, tuple):
        return type(value)(_ANY_LIST.validate_python(value))
    return value


_ANY_DICT = SchemaValidator(core_schema.dict_schema(values_schema=_by(_untyped)))
_ANY_LIST = SchemaValidator(core_schema.list_schema(_by(_untyped)))


def _entries(entries: Any, check: collections.abc.Callable[[Any], Any]) -> Any:
    """A dict of terms. A misspelt term looks like a new one that lacks its required keys."""
    for key in entries if isinstance(entries, dict) else ():
        refuse_removed_key(key, _join(_HERE, key))
    try:
        return check(entries)
    except pydantic.ValidationError as error:
        for fault in error.errors():
            keys = [key for key in fault["loc"] if key != _MEMBER]
            if fault["type"] == "missing" and len(keys) == 2:
                others = [str(key) for key in entries if key != keys[0]]
                for near in difflib.get_close_matches(str(keys[0]), others, n=1):
                    where = _join(_HERE, keys[0])
                    raise ConfigError(f"Unknown term '{where}'. Did you mean '{near}'?") from None
                if others and keys[1] in (TARGET, "func"):
                    raise ConfigError(
                        f"'{_join(_HERE, keys[0])}' needs the key '{keys[1]}', if it is new. The"
                        f" others there are {', '.join(others)}."
                    ) from None
        raise


def _config(classes: tuple[Any, ...], value: Any) -> Any:
    if isinstance(value, dict):
        given = dict(value)
        target = given.pop(TARGET, None)
        cls = classes[0] if target is None else resolve_name(str(target), _join(_HERE, TARGET))
    elif _is_config(value):
        cls = type(value)
        given = {f.name: getattr(value, f.name) for f in dataclasses.fields(value) if f.init}
    else:
        raise ConfigError(f"'{_HERE}' must be a mapping, not {value!r}.")
    if not (_is_config_class(cls) and issubclass(cls, classes)):
        wanted = " or ".join(c.__name__ for c in classes).replace("object", "config")
        raise ConfigError(f"'{_HERE}' must be a {wanted}, not {cls.__name__}.")
    if inspect.isabstract(cls):
        raise pydantic.ValidationError.from_exception_data(
            cls.__name__, [{"type": "missing", "loc": (TARGET,), "input": value}]
        )

    fields = {field.name: field for field in dataclasses.fields(cls) if field.init}
    for key in given:
        if key not in fields:
            raise unknown_key(key, _join(_HERE, key), fields)
    for name, field in fields.items():
        if name not in given and field.default_factory is not dataclasses.MISSING:
            given[name] = field.default_factory()
    checked = _fields_validator(cls).validate_python(given)
    if "func" in given and "params" in given:
        schema = _params(checked["func"], getattr(cls, "leading_args", 1), given["params"])
        checked |= SchemaValidator(_record({"params": schema}, ())).validate_python(given)

    if isinstance(value, dict):
        built = cls(**checked)
    else:
        built = copy.copy(value)
        for key, item in checked.items():
            object.__setattr__(built, key, item)
    if isinstance(built, Cfg):
        try:
            built.validate()
        except UnisimError as error:
            raise ConfigError(f"'{_HERE}': {error}") from None
    return built


@functools.cache
def _fields_validator(cls: type) -> SchemaValidator:
    hints = {
        name: _evaluate(annotation, vars(sys.modules[base.__module__]), dict(vars(base)))
        for base in reversed(cls.__mro__)
        for name, annotation in inspect.get_annotations(base).items()
    }
    fields = [field for field in dataclasses.fields(cls) if field.init]
    schemas = {field.name: _schema(hints[field.name]) for field in fields}
    if "func" in schemas and "params" in schemas:
        schemas["params"] = core_schema.any_schema()  # Its schema depends on the function.
    required = [field.name for field in fields if field.default is dataclasses.MISSING]
    return SchemaValidator(_record(schemas, required))


def _params(func: Any, skipped: int | None, params: Any) -> CoreSchema:
    """The schema of a term's `params`, from the signature of its function."""
    if skipped is None or not isinstance(params, dict):
        return core_schema.dict_schema(values_schema=_by(_untyped))
    called = func.__call__ if isinstance(func, type) else func
    every = list(inspect.signature(called).parameters.values())
    is_open = any(p.kind is p.VAR_KEYWORD for p in every)
    named = [p for p in every if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)]
    accepted = {p.name: p for p in named[skipped + isinstance(func, type) :]}
    required = [name for name, p in accepted.items() if p.default is p.empty]
    scope = getattr(inspect.unwrap(called), "__globals__", {})
    schemas = {}
    for key in (*params, *required):
        if not isinstance(key, str) or (key not in accepted and not is_open):
            raise unknown_key(key, f"{_HERE}.params.{key}", accepted)
        hint = _evaluate(accepted[key].annotation, scope) if key in accepted else Any
        # A tensor or other object, given in Python, is the term's own business.
        known = isinstance(params.get(key), _PLAIN) or _is_config(params[key])
        schemas[key] = _schema(hint) if known else core_schema.any_schema()
    return _record(schemas, required)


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


def _plain(hint: Any, value: Any) -> Any:
    try:
        (checked,) = _adapter(hint).validate_python((value,))
    except pydantic.PydanticUserError:  # A user's annotation that it cannot read asks for nothing.
        return value
    except pydantic.ValidationError as error:
        # Of a union's complaints, the deepest comes from the member that the user meant.
        worst = max(error.errors(), key=lambda e: (e["type"] == "value_error", len(e["loc"])))
        reason = worst["msg"].removeprefix("Value error, ").replace("Input", "it")
        reason = _REASONS.get(worst["type"], reason)
        raise ConfigError(f"'{_HERE}' cannot be {value!r}: {reason}.") from None
    # pydantic would read true as 1, and nan as a number.
    if any(isinstance(leaf, bool) for leaf in _leaves(value)) and not (
        _mentions(hint, bool) or any(isinstance(leaf, bool) for leaf in _leaves(checked))
    ):
        raise ConfigError(f"'{_HERE}' cannot be {value!r}: it should be a number.")
    if any(isinstance(leaf, float) and math.isnan(leaf) for leaf in _leaves(checked)):
        raise ConfigError(f"'{_HERE}' cannot be {value!r}: it should be a number.")
    return checked
