"""Reads an export's `manifest.json`, of any format so far."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from unilab_robot.errors import RobotError

FORMAT_VERSION = 2


class Manifest:
    """`keys` is the file's content. A key that an older export lacks is absent from it."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder).expanduser().absolute()
        self.path = self.folder / "manifest.json"
        if not self.path.is_file():
            raise RobotError(
                f"'{self.folder}' is not an export, since it has no manifest.json. Make one with"
                " 'unilab export RUN --out FOLDER'."
            )
        with self.reading():
            self.keys: dict[str, Any] = json.loads(self.path.read_bytes())
            if self.keys["format_version"] > FORMAT_VERSION:
                raise RobotError(
                    f"'{self.path}' has format {self.keys['format_version']}, and this release"
                    f" reads up to {FORMAT_VERSION}. Upgrade unilab-robot."
                )
            self.step_dt: float = self.keys["physics_dt"] * self.keys["decimation"]
            if not 0 < self.step_dt < np.inf:
                raise ValueError("physics_dt and decimation must be positive")
            self.robot: str = self.keys["root_body"].partition("/")[0]
            self.joints = self.names(self.keys["joints"])

    @contextlib.contextmanager
    def reading(self) -> Iterator[None]:
        """Blames the file for a key that is missing, or a value of the wrong kind."""
        try:
            yield
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            reason = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise RobotError(f"'{self.path}' is damaged: {reason}. Export the run again.") from None

    def names(self, names: list[str]) -> list[str]:
        """As the robot's maker has them. Those of another entity keep its name before them."""
        prefix = f"{self.robot}/"
        return [name[len(prefix) :] if name.startswith(prefix) else name for name in names]

    def entity(self, name: str) -> dict[str, Any]:
        """The keys that describe an entity. Format 1 describes the robot alone."""
        entity: dict[str, Any] = self.keys if name == self.robot else self.keys["entities"][name]
        return entity


def numbers(values: Any, count: int) -> np.ndarray:
    """One finite number, or a list of `count`, as an array of `count`."""
    array = np.array(values, dtype=float)
    if array.shape not in ((), (1,), (count,)) or not np.isfinite(array).all():
        raise ValueError(f"{values} should be {count} numbers")
    return array * np.ones(count)


def bounds(pairs: Any, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The lows and highs of one pair, or of a list of `count`. `None` is no bound."""
    array = np.broadcast_to(np.array(pairs or [None, None], dtype=float), (count, 2))
    low, high = np.where(np.isnan(array), [-np.inf, np.inf], array).T
    return low, high
