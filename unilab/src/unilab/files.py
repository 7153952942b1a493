"""Finds and reads users' files, and writes so as to leave the old content or the new."""

from __future__ import annotations

import codecs
import contextlib
import importlib.resources
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from unilab.errors import ConfigError, RunError

_PACKAGE = "package://"


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A path beside `path` to write a file or folder at. It takes its place if all goes well."""
    draft = path.with_name(f".{path.stem}.{os.getpid()}.partial{path.suffix}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield draft
        if draft.is_file():
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise RunError(f"Cannot write '{path}': {error.strerror or error}.") from None
    finally:
        with contextlib.suppress(OSError):
            shutil.rmtree(draft) if draft.is_dir() else draft.unlink()


def write_atomically(path: Path, content: bytes) -> None:
    with replacing(path) as draft:
        draft.write_bytes(content)


def require_known_version(found: object, newest: int, path: Path) -> None:
    """Raises unless this release can read format version `found`."""
    if not isinstance(found, int) or found < 1:
        raise RunError(f"'{path}' has no format version, so UniLab did not write it.")
    if found > newest:
        raise RunError(
            f"'{path}' has format version {found}, and this UniLab reads up to {newest}."
            " Upgrade UniLab."
        )


def locate(name: str | Path) -> Path:
    """The file at a path, or at `package://my_package/file` for one that is installed."""
    if not str(name).startswith(_PACKAGE):
        return Path(name).expanduser()
    package, _, inside = str(name).removeprefix(_PACKAGE).partition("/")
    try:
        return Path(str(importlib.resources.files(package) / inside))
    except (ImportError, ValueError):
        raise ConfigError(f"'{name}' needs the package '{package}'.") from None


def anchor(name: str | Path) -> str:
    """`name` in a form that holds in any working folder, since runs are reopened elsewhere."""
    return str(name if str(name).startswith(_PACKAGE) else locate(name).absolute())


def read_text(path: Path, what: str) -> str:
    """A file that a user wrote, in UTF-8 or UTF-16, with or without a byte-order mark."""
    try:
        raw = path.read_bytes()
        wide = raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        return raw.decode("utf-16" if wide else "utf-8-sig")
    except OSError as error:
        raise ConfigError(f"Cannot read the {what} '{path}': {error.strerror}.") from None
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise ConfigError(f"'{path}', line {line}, is not UTF-8. Save the file as UTF-8.") from None
