"""A composed scene as a folder and a description, for unisim in another interpreter."""

from __future__ import annotations

import dataclasses
from pathlib import Path
from typing import Any

import mujoco
import numpy as np
import torch

from unisim.errors import UnavailableError
from unisim.scene import declarations
from unisim.scene.compose import ComposedScene
from unisim.scene.describe import describe
from unisim.scene.loading import load_model


def write_scene(scene: ComposedScene, folder: Path) -> dict[str, Any]:
    """Models go in binary beside the declaration, since MJCF keeps only six digits."""
    for index, model in enumerate(scene.models):
        mujoco.mj_saveModel(model, str(folder / f"{index}.mjb"))
    return {
        "mujoco": mujoco.__version__,
        "spec": _flatten(scene.spec, folder),
        "mixes": scene._mixes,
        "row_model": scene.row_model,
    }


class SavedScene(ComposedScene):
    """The scene that `write_scene` wrote, with the very numbers of its models."""

    def __init__(self, folder: Path, saved: dict[str, Any]) -> None:
        if saved["mujoco"] != mujoco.__version__:
            raise UnavailableError(
                f"The worker has MuJoCo {mujoco.__version__}, which cannot read the scene. Install"
                f" mujoco=={saved['mujoco']} in its interpreter."
            )
        self.spec, self._mixes = _rebuild(saved["spec"]), saved["mixes"]
        self.row_model, self.num_envs = saved["row_model"].copy(), len(saved["row_model"])
        paths = [folder / f"{index}.mjb" for index in range(len(self._mixes))]
        self.models = tuple(mujoco.MjModel.from_binary_path(str(path)) for path in paths)
        self.info = describe(self.model, [entity.name for entity in self.spec.entities])


def _flatten(value: Any, folder: Path) -> Any:
    if dataclasses.is_dataclass(value):
        kind = next(
            k.__name__ for k in type(value).__mro__ if k.__module__ == declarations.__name__
        )
        names = [field.name for field in dataclasses.fields(getattr(declarations, kind))]
        return {"type": kind, "fields": {n: _flatten(getattr(value, n), folder) for n in names}}
    if isinstance(value, mujoco.MjSpec):
        return str(_write_model(value, folder / f"source_{len(list(folder.iterdir()))}"))
    if isinstance(value, Path):
        return str(value.absolute())
    if isinstance(value, torch.Tensor):
        return {"type": "tensor", "values": value.detach().cpu().numpy()}
    if hasattr(value, "items"):
        return {"type": "mapping", "values": dict(value)}
    if isinstance(value, str) or not np.iterable(value):
        return value
    return [_flatten(item, folder) for item in value]


def _rebuild(value: Any) -> Any:
    if isinstance(value, list):
        return tuple(map(_rebuild, value))
    if not isinstance(value, dict):
        return value
    if "values" in value:
        return torch.tensor(value["values"]) if value["type"] == "tensor" else value["values"]
    fields = {name: _rebuild(item) for name, item in value["fields"].items()}
    return getattr(declarations, value["type"])(**fields)


def _write_model(source: mujoco.MjSpec, folder: Path) -> Path:
    spec = load_model(source)
    (folder / "assets").mkdir(parents=True)
    for name, content in spec.assets.items():
        (folder / name).write_bytes(content)
    path = folder / "model.xml"
    path.write_text(spec.to_xml(), encoding="utf-8")
    return path
