"""The panel of plots: rewards, observations and the ends of episodes."""

from __future__ import annotations

import colorsys
import html
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import torch
import viser
from torch import Tensor

from unilab.envs import ManagerBasedRlEnv
from unilab.viewer.history import History

_MOST_CURVES, _LONGEST_LEGEND = 256, 36
_EVERY_TERM, _TOTAL = "(every term)", "(total)"


class Plots:
    def __init__(self, gui: viser.GuiApi, env: ManagerBasedRlEnv) -> None:
        self._reward_names = env.reward_manager.active_terms
        self._observed = {
            f"{group}/{term}": (group, term)
            for group, terms in env.observation_manager.active_terms.items()
            for term in terms
        }
        panel = gui.add_panel()
        with panel.add_tab("Rewards"):
            options = [_EVERY_TERM, _TOTAL, *self._reward_names]
            self._reward_choice = gui.add_dropdown("Reward", options)
            self._rewards, self._reward_table = _Chart(gui), gui.add_html("")
        with panel.add_tab("Observations"):
            self._observed_choice = gui.add_dropdown("Observation", [*self._observed] or ["(none)"])
            self._observations, self._observation_table = _Chart(gui), gui.add_html("")
        with panel.add_tab("Terminations"):
            self._terminations, self._termination_tables = _Chart(gui), gui.add_html("")
        panel.dock_left()
        panel.set_width(340)
        self._shown: tuple[Any, ...] = ()

    def show(self, history: History, index: int) -> None:
        """Sends the curves of the environment `index`, unless nothing has changed."""
        times = history.times()
        choices = (self._reward_choice.value, self._observed_choice.value)
        if (now := (history, times[-1:].tolist(), index, choices)) == self._shown:
            return
        self._shown = now
        if not len(history):
            for chart in (self._rewards, self._observations, self._terminations):
                chart.hide()
            for table in (self._reward_table, self._observation_table, self._termination_tables):
                table.content = paragraph("No step has been taken yet.")
            return
        self._show_rewards(times, history.rewards(index), history.sums[:, index], choices[0])
        if self._observed:
            values = history.observations(index, *self._observed[choices[1]])
            self._show_observations(times, values)
        self._show_terminations(times, history, index)

    def _show_rewards(self, times: Tensor, values: Tensor, sums: Tensor, choice: str) -> None:
        names = [*self._reward_names, _TOTAL]
        values = torch.cat([values, values.sum(0, keepdim=True)])
        every = range(len(self._reward_names))
        chosen = every if choice == _EVERY_TERM else [names.index(choice)]
        self._rewards.show(times, {i: names[i] for i in chosen}, values)
        columns = (values[:, -1], values.mean(1), torch.cat([sums, sums.sum(0, keepdim=True)]))
        rows = zip(names, *(column.tolist() for column in columns), strict=True)
        self._reward_table.content = _table(("Term", "Now", "Mean", "Episode"), rows, keyed=True)

    def _show_observations(self, times: Tensor, values: Tensor) -> None:
        count = min(len(values), _MOST_CURVES)
        self._observations.show(times, {i: str(i) for i in range(count)}, values)
        listed = values[:_LONGEST_LEGEND]
        columns = (listed[:, -1], listed.amin(1), listed.amax(1))
        rows = zip(range(len(listed)), *(column.tolist() for column in columns), strict=True)
        content = _table(("Index", "Now", "Min", "Max"), rows, keyed=True)
        if len(listed) < len(values):
            content += paragraph(
                f"Of {len(values)} values, the first {count} are plotted, and {len(listed)} listed."
            )
        self._observation_table.content = content

    def _show_terminations(self, times: Tensor, history: History, index: int) -> None:
        self._terminations.show(times, dict(enumerate(history.causes)), history.terminations(index))
        counts = zip(history.causes, history.counts.tolist(), strict=True)
        ends = [(", ".join(e.causes), e.env_idx, e.seconds, e.episode_return) for e in history.ends]
        self._termination_tables.content = _table(
            ("Cause", "Ends in all environments"), counts, keyed=True
        ) + _table(("Latest ends", "Env", "Seconds", "Return"), ends)


class _Chart:
    """Curves over time. The table under it is its legend."""

    def __init__(self, gui: viser.GuiApi) -> None:
        self._labels: dict[int, str] = {}
        self._plot = gui.add_uplot(
            (np.zeros(0), np.zeros(0)),
            ({}, {}),
            scales={"x": {"time": False}},
            legend={"show": False},
            height=180,
            padding=(10, 12, 0, 0),
            visible=False,
        )

    def hide(self) -> None:
        self._plot.visible = False

    def show(self, times: Tensor, labels: dict[int, str], values: Tensor) -> None:
        """Plots the rows of `values` that `labels` names."""
        self._plot.visible = bool(labels)
        if labels and labels != self._labels:
            self._labels = labels
            series: Any = ({"label": label, "stroke": _color(i)} for i, label in labels.items())
            self._plot.series = ({"label": "seconds"}, *series)
        if labels:
            self._plot.data = (times.numpy(), *values[list(labels)].double().numpy())


def paragraph(text: str) -> str:
    """HTML that shows `text` as it is."""
    return f'<p style="margin:0 12px 8px;font-size:12px">{html.escape(text)}</p>'


def _table(header: Sequence[str], rows: Iterable[Sequence[Any]], keyed: bool = False) -> str:
    """HTML for a table. With `keyed`, each row starts with the colour of its curve."""
    lines = [_row("th", header, "")]
    for number, row in enumerate(rows):
        key = f'<span style="color:{_color(number)}">&#9632;</span> ' if keyed else ""
        lines.append(_row("td", row, key))
    style = "width:calc(100% - 24px);margin:0 12px 8px;font-size:12px;table-layout:fixed"
    return f'<table style="{style}">{"".join(lines)}</table>'


def _row(tag: str, cells: Sequence[Any], key: str) -> str:
    first, *rest = (html.escape(f"{x:z.3f}" if isinstance(x, float) else str(x)) for x in cells)
    others = "".join(f'<{tag} align="right">{text}</{tag}>' for text in rest)
    return f'<tr><{tag} align="left" width="40%">{key}{first}</{tag}>{others}</tr>'


def _color(number: int) -> str:
    """Hues a golden angle apart, so that neighbours differ however many there are."""
    parts = colorsys.hls_to_rgb((0.6 + 0.382 * number) % 1, (0.42, 0.58, 0.3)[number % 3], 0.75)
    return "#" + bytes(round(255 * part) for part in parts).hex()
