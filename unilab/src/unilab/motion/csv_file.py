"""Retargeted CSVs: in each row, the root's position, its quaternion, and the joint positions."""

from __future__ import annotations

import csv
import difflib
import math
import re
from pathlib import Path
from typing import Literal

import torch
from torch import Tensor

from unilab.errors import ConfigError, blaming
from unilab.files import read_text
from unilab.motion.clip import MotionClip, resample
from unilab.motion.plausibility import require_physical
from unilab.motion.skeleton import Skeleton
from unisim import suggest
from unisim.math import matrix_from_quat

_ROOT = 7
_NOT_TEXT = {
    ".npz": "Give an NPZ clip to the task as its motion_file.",
    ".pkl": "A pickle could run code, so it is never read. Save its numbers as a CSV.",
    ".xlsx": "Save the sheet as a CSV.",
}
# A row that starts with a spreadsheet's error, such as #N/A, is no comment.
_REMARK = re.compile(r"\s*(sep=|#(?![A-Z/0]+[!?]?[,;\t]))")


def convert_csv(
    file: str | Path,
    skeleton: Skeleton,
    fps: float,
    out_fps: float,
    quat_order: Literal["xyzw", "wxyz"] = "xyzw",
) -> MotionClip:
    """The clip of a CSV in metres and radians. A header that names the joints may reorder them."""
    path = Path(file).expanduser()
    if path.suffix.lower() in _NOT_TEXT:
        raise ConfigError(f"'{path}' is not a CSV. {_NOT_TEXT[path.suffix.lower()]}")
    text = read_text(path, "CSV")
    with blaming(f"'{path}'"):
        table = _parse(text, skeleton.joint_names)
        pos, quat, joints = table[:, :3], table[:, 3:_ROOT], table[:, _ROOT:]
        lengths = quat.norm(dim=1, keepdim=True)
        if ((lengths - 1).abs() > 0.05).any():
            raise ConfigError("Columns 4 to 7 must be a unit quaternion.")
        quat = quat / lengths
        wxyz, other = (quat.roll(1, 1), quat) if quat_order == "xyzw" else (quat, quat.roll(1, 1))
        # Misread, a robot that stands is on its side or its head, unless it faces along -x.
        if _upright(other) > max(0.5, _upright(wxyz) + 0.3):
            raise ConfigError(
                f"Read as {quat_order}, the robot is far less upright than in the other order. Set"
                " --quat-order."
            )
        if joints.abs().max() > math.tau:
            raise ConfigError(f"A joint reaches {joints.abs().max():.1f}. Give angles in radians.")
        pos, joints = (resample(x, fps, out_fps) for x in (pos, joints))
        clip = skeleton.animate(pos, resample(wxyz, fps, out_fps, True), joints, out_fps)
        require_physical(clip, skeleton)
        return clip


def _upright(quat: Tensor) -> float:
    """The mean height of the root's z axis, from -1 to 1."""
    return matrix_from_quat(quat)[:, 2, 2].mean().item()


def _number(cell: str) -> float | None:
    try:
        return float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return None


def _rows(text: str) -> list[tuple[int, list[str]]]:
    """The line number and the cells of each row that has any."""
    lines = [(n, line) for n, line in enumerate(text.splitlines(), 1) if line.strip(' \t,;"')]
    lines = [(n, line) for n, line in lines if not _REMARK.match(line)]
    last = lines[-1][1] if lines else ""
    mark = next((mark for mark in ";\t," if mark in last.strip()), " ")
    rows = []
    for number, line in lines:
        try:
            cells = next(csv.reader([line.strip(" ")], delimiter=mark, skipinitialspace=True))
        except csv.Error as error:
            raise ConfigError(f"Line {number} does not parse: {error}.") from None
        while cells and not cells[-1].strip():
            cells.pop()
        rows.append((number, [cell.strip() for cell in cells]))
    return rows


def _spelling(name: str) -> str:
    """The same for `left_knee_joint`, `LEFT_KNEE_JOINT` and `Left knee`."""
    return re.sub(r"[\W_]", "", name.casefold()).removesuffix("joint")


def _resembles(name: str, cells: list[str]) -> bool:
    """A header such as `l_knee` means an order of its own, which its positions need not be."""
    spelt = _spelling(name)
    inside = len(spelt) > 3 and any(spelt in cell for cell in cells)
    return inside or bool(difflib.get_close_matches(spelt, cells, cutoff=0.75))


def _joint_columns(header: list[str], joint_names: list[str]) -> list[int] | None:
    """The column of each joint, or `None` if the header names no joint."""
    spelt = [_spelling(cell) for cell in header]
    if not any(name in header or _resembles(name, spelt[_ROOT:]) for name in joint_names):
        return None
    columns: list[int] = []
    for name in joint_names:
        found = [i for i, cell in enumerate(header) if cell == name]
        found = found or [i for i, cell in enumerate(spelt) if cell == _spelling(name)]
        holding = [i for i, cell in enumerate(spelt) if i >= _ROOT and _spelling(name) in cell]
        found = found or (holding if len(holding) == 1 else [])
        if not found or found[0] in columns:
            raise ConfigError(
                f"Its header lacks the joint '{name}'. {suggest(name, header)} Use the robot's"
                " names, or delete the header if the columns are in the robot's order."
            )
        columns.append(found[0])
    if min(columns) < _ROOT:
        raise ConfigError(
            f"Its header has the joint '{header[min(columns)]}' among the first 7 columns, which"
            " must be the root's position and quaternion. Move those there."
        )
    return columns


def _parse(text: str, joint_names: list[str]) -> Tensor:
    rows, width = _rows(text), _ROOT + len(joint_names)
    columns = list(range(width))
    # A title or a row of units may stand beside the header.
    while rows and (
        rows[0][1] == [str(i) for i in range(width)] or all(_number(c) is None for c in rows[0][1])
    ):
        header = rows.pop(0)[1]
        if len(header) == width:
            columns[_ROOT:] = _joint_columns(header, joint_names) or columns[_ROOT:]
    if not rows:
        raise ConfigError("It has no rows of numbers.")
    table = []
    for line, cells in rows:
        if len(cells) != width:
            raise ConfigError(
                f"Line {line} has {len(cells)} columns, not {width}: 3 of position, 4 of quaternion"
                f" and {len(joint_names)} joints."
            )
        table.append([_number(cell) for cell in cells])
        for column, value in enumerate(table[-1]):
            if value is None or not abs(value) < 1e6:
                raise ConfigError(
                    f"Line {line}, column {column + 1}, holds {cells[column]!r}, not a number."
                )
    return torch.tensor(table, dtype=torch.float64)[:, columns]
