"""The viewer's choice of checkpoint, by hand or by following a run as it trains."""

from __future__ import annotations

import time
from pathlib import Path
from typing import Any

import viser

from unilab.viewer.player import Player

_SECONDS_BETWEEN_LOOKS = 1.0


class CheckpointChoice:
    def __init__(self, gui: viser.GuiApi, player: Player, follow: bool) -> None:
        assert player.run is not None
        self._player, self._loaded = player, str(player.run.iteration)
        self._menu: Any = gui.add_dropdown("Checkpoint", [self._loaded])
        self._follows: Any = gui.add_checkbox("Follow training", follow)
        self._paths: dict[int, Path] = {}
        self._unusable: Path | None = None
        self._next_look = 0.0

    def update(self) -> bool:
        """Loads the checkpoint that is wanted now. Returns whether the user has chosen it.

        Raises:
            UnisimError: If it does not open. The one before it then goes on.
        """
        if (chosen := self._menu.value) != self._loaded:
            self._follows.value = False
            self._load(int(chosen))
            return True
        if time.monotonic() >= self._next_look:
            self._next_look = time.monotonic() + _SECONDS_BETWEEN_LOOKS
            self._paths = self._player.checkpoints()
            iterations = sorted({*self._paths, int(self._loaded)}, reverse=True)
            if (options := tuple(map(str, iterations))) != self._menu.options:
                self._menu.options = options
            is_new = options[0] != self._loaded and self._paths[iterations[0]] != self._unusable
            if self._follows.value and is_new:
                self._load(iterations[0])
        return False

    def _load(self, iteration: int) -> None:
        try:
            if path := self._paths.get(iteration):
                self._unusable = path
                self._player.load(path)
                self._loaded, self._unusable = str(iteration), None
        finally:
            self._menu.value = self._loaded
