"""The viewer in the browser: its controls, and the loop that steps in real time."""

from __future__ import annotations

import collections
import contextlib
import math
import sys
import time
import traceback
import typing
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import viser

import unisim
from unilab.envs.rendering import COLLISIONS, Layers
from unilab.scene import DebugVisualizer
from unilab.training.trainer import torch_threads
from unilab.viewer.checkpoints import CheckpointChoice
from unilab.viewer.hand import Hand
from unilab.viewer.history import History
from unilab.viewer.player import Agent, Player, Subject
from unilab.viewer.plots import Plots, paragraph
from unilab.viewer.server import LOOPBACK, serving
from unilab.viewer.stage import Stage

_SPEEDS = {f"{speed:g}x": speed for speed in (0.05, 0.1, 0.25, 0.5, 1, 2, 4)} | {"Max": math.inf}
_FRAME_SECONDS, _LATE_FRAME_SECONDS, _PLOT_SECONDS = 1 / 60, 1 / 15, 0.2
_LONGEST_LAG = 0.25
"""The seconds of lost time that are made up. Beyond them the simulation just runs slowly."""


def serve(
    run: Subject,
    port: int = 8080,
    seconds: float = math.inf,
    seed: int = 0,
    *,
    title: str | None = None,
    host: str = LOOPBACK,
    num_envs: int = 8,
    agent: Agent | None = None,
    draw: Sequence[str] | None = None,
    overrides: Sequence[str] = (),
    follow: bool = False,
) -> None:
    """Plays in real time at `http://host:port`, for `seconds` or until Ctrl-C."""
    player = Player(run, num_envs, seed, agent, overrides=overrides, contacts=True, holds_ends=True)
    title = title or (player.run.cfg.task if player.run else "UniLab")
    with contextlib.closing(player), serving(host, port, title) as (server, url):
        viewer = Viewer(server, player, draw, follow)
        print(f"Open {url} in a browser.", flush=True)
        viewer.run(seconds)


class Viewer:
    """Only the thread that calls `run` touches the environment. Buttons queue work for it."""

    def __init__(
        self, server: viser.ViserServer, player: Player, draw: Sequence[str] | None, follow: bool
    ) -> None:
        self._server, self._player, gui = server, player, server.gui
        self._queue: collections.deque[Callable[[], None]] = collections.deque()
        self._index, self._variant = 0, -1
        self._stage: Stage | None = None
        self._scene_state: tuple[Any, ...] = ()
        self._bind()
        chosen = self._layers.choose(draw)
        self._aim_camera()

        self._status, self._notice = gui.add_html(""), gui.add_html("")
        self.paused: Any = gui.add_checkbox("Pause", False)
        self._pauses_at_end = gui.add_checkbox("Pause at the end", False, hint="of an episode")
        buttons = gui.add_button_group("Episode", ["Step", "Reset"])
        work = {"Step": self._single_step, "Reset": self._restart}
        buttons.on_click(lambda _: self._queue.append(work[buttons.value]))
        self.speed: Any = gui.add_dropdown("Speed", list(_SPEEDS), initial_value="1x")
        self.environment: Any = gui.add_dropdown(
            "Environment", [*map(str, range(player.env.num_envs))]
        )
        agents = [a for a in typing.get_args(Agent) if player.run or a != "trained"]
        self._agent = gui.add_dropdown("Agent", agents, initial_value=player.agent)
        self._checkpoints = CheckpointChoice(gui, player, follow) if player.run else None
        with gui.add_folder("Draw"):
            self._drawn: dict[str, Any] = {
                name: gui.add_checkbox(name, name in chosen) for name in self._layers.names
            }
        with gui.add_folder("By hand"):
            self._hand = Hand(gui, player.env)
            if self._hand.can_pull:
                gui.add_html(paragraph("Drag a body to pull it."))
        self._plots = Plots(gui, player.env)
        self._paces: collections.deque[tuple[float, int]] = collections.deque(maxlen=10)
        self.steps = 0
        """The number of steps that have been taken."""
        self._show_scene()

    def run(self, seconds: float) -> None:
        """Steps and draws for this long."""
        start = step_due = plot_due = time.monotonic()
        drawn_at = -math.inf
        # Torch's idle threads would spin on the cores of the engine and of the browser.
        with torch_threads(1):
            now = start
            while now - start < seconds:
                self._follow_controls()
                period = self._player.env.step_dt / _SPEEDS[self.speed.value]
                step_due = min(max(step_due, now - _LONGEST_LAG), now + period)
                if self.paused.value:
                    step_due = now + period + _FRAME_SECONDS
                elif now >= step_due:
                    self._step()
                    step_due += period
                # Drawing costs as much as a step, so it gives way when the steps fall behind.
                if now - drawn_at >= (_FRAME_SECONDS if step_due > now else _LATE_FRAME_SECONDS):
                    self._show_scene()
                    drawn_at = now
                if now >= plot_due:
                    self._show_figures()
                    plot_due = now + _PLOT_SECONDS
                # Waking for the next step draws it at once, and buttons still answer in time.
                time.sleep(max(0, min(step_due, now + 0.05) - time.monotonic()))
                now = time.monotonic()

    def _bind(self) -> None:
        """Takes up the player's environment, which is new after some changes of checkpoint."""
        self._env = env = self._player.env
        self._layers, self._history = Layers(env), History(env)
        self._playback = unisim.Playback(env.sim.backend, self._index)

    def _aim_camera(self) -> None:
        camera, initial = self._env.cfg.viewer, self._server.initial_camera
        azimuth, elevation = math.radians(camera.azimuth), math.radians(camera.elevation)
        aim = np.array([math.cos(azimuth), math.sin(azimuth), math.tan(elevation)])
        initial.look_at, initial.fov = camera.lookat, math.radians(45)  # As in a video.
        initial.position = camera.lookat - camera.distance * math.cos(elevation) * aim

    def _follow_controls(self) -> None:
        self._player.agent, self._index = self._agent.value, int(self.environment.value)
        try:
            if self._checkpoints is not None and self._checkpoints.update():
                self._restart(same_episodes=True)
        except (unisim.UnisimError, OSError) as error:
            self._report(str(error))
        while self._queue:
            self._queue.popleft()()

    def _single_step(self) -> None:
        self.paused.value = True
        self._step()

    def _restart(self, same_episodes: bool = False) -> None:
        self._player.restart(same_episodes)
        if self._player.env is not self._env:
            self._bind()
            self._hand.fit_sliders(self._env)
        self._history, self._notice.content = History(self._env), ""

    def _step(self) -> None:
        player = self._player
        if player.is_outdated and self._has_ended():
            self._restart()
        player.begin_episodes()
        self._hand.apply(self._env, self._index)
        player.step()
        self._history.record()
        self.steps += 1
        if self._pauses_at_end.value and self._has_ended():
            self.paused.value = True

    def _has_ended(self) -> bool:
        """Whether the environment that is shown is in the last state of an episode."""
        return bool(len(self._history) and self._env.reset_buf[self._index])

    def _show_scene(self) -> None:
        env, playback = self._env, self._playback
        ticked = [name for name, box in self._drawn.items() if box.value]
        state = (self.steps, self._history, self._index, ticked, self._hand.is_dragging)
        if state == self._scene_state and not self._hand.is_dragging:
            return
        self._scene_state = state
        playback.select(self._index)
        drawn = DebugVisualizer(self._index, playback.model.stat.meansize)
        for name in ticked:
            try:
                self._layers.draw([name], drawn)
            except Exception as error:  # A fault in a user's drawing must not end their session.
                self._drawn[name].value = False
                if not isinstance(error, unisim.UnisimError):
                    traceback.print_exc()
                self._report(f"'{name}' is no longer drawn. {type(error).__name__}: {error}")
        self._hand.debug_vis(drawn, playback.data)
        entity, variant = env.scene.primary_entity, env.sim.backend.scene.row_model[self._index]
        with self._server.atomic():
            if self._stage is None or variant != self._variant:
                if self._stage is not None:
                    self._stage.remove()
                on_drag = self._hand.drag if self._hand.can_pull else None
                self._stage, self._variant = Stage(self._server, on_drag), variant
            followed = None if entity.is_fixed_base else entity.info.bodies[0]
            collisions = COLLISIONS in ticked
            self._stage.show(playback, followed, drawn.markers, drawn.ghosts, collisions)

    def _show_figures(self) -> None:
        env, now = self._env, time.monotonic()
        steps = int(env.episode_length_buf[self._index])
        status = f"Step {steps}, at {steps * env.step_dt:.2f} s."
        self._paces.append((now, self.steps))
        then, before = self._paces[0]
        if self.paused.value:
            self._paces.clear()
            if self._has_ended():
                status += f" Ended by {', '.join(self._history.causes_in(self._index))}."
        elif now > then:
            status += f" {(self.steps - before) * env.step_dt / (now - then):.2f}x real time."
        with self._server.atomic():
            self._status.content = paragraph(status)
            self._plots.show(self._history, self._index)

    def _report(self, message: str) -> None:
        self._notice.content = paragraph(message)
        print(f"warning: {message}", file=sys.stderr)
