"""Writes that leave either the old content or the new, never a part."""

from __future__ import annotations

import contextlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from unilab.errors import RunError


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
