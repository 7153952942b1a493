"""The 3D scene in the browser: the bodies of one environment, and what is drawn over them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import torch
import viser
from viser.transforms import SO3

import unisim
from unilab.viewer import meshes

_COLLIDING, _FADED_OPACITY = (0.95, 0.55, 0.1, 1.0), 0.2

OnDrag = Callable[[int, np.ndarray | None], None]
"""Takes a body, and the way from it to the pointer, which is `None` once it is let go."""


class Stage:
    """The world slides under a floating robot, so that the user's camera stays theirs."""

    def __init__(self, server: viser.ViserServer, on_drag: OnDrag | None) -> None:
        self._server, self._on_drag = server, on_drag
        self._world = server.scene.add_frame("/world", show_axes=False)
        self._figures: dict[object, _Figure] = {}
        self._batches: dict[str, viser.BatchedMeshHandle] = {}
        self._centre = np.zeros(3)

    def remove(self) -> None:
        self._world.remove()

    def show(
        self,
        playback: unisim.Playback,
        followed: int | None,
        markers: Sequence[unisim.Markers],
        ghosts: Sequence[unisim.Ghost],
        collisions: bool,
    ) -> None:
        """Shows `playback` as it is posed, with the body `followed` at the centre."""
        if followed is not None:
            self._follow(playback.data.xpos[followed])
        shown = [self._bodies(playback)]
        shown[0].fade(collisions)
        if collisions:
            geoms = playback.colliding_geoms()
            shown.append(self._figure("collisions", playback.model, geoms, _COLLIDING))
        for figure in shown:
            figure.pose(playback.data)
        for number, ghost in enumerate(ghosts):
            geoms, data = playback.pose_ghost(ghost)
            shown.append(self._figure((number, ghost.entity), playback.model, geoms, ghost.color))
            shown[-1].pose(data)
        for figure in self._figures.values():
            figure.root.visible = figure in shown
        for kind in {*self._batches, *(shapes.kind for shapes in markers)}:
            self._show_markers(kind, [m for m in markers if m.kind == kind and len(m.pos)])

    def _follow(self, target: np.ndarray) -> None:
        if not np.isfinite(target).all():
            return
        # The height follows slowly, or the ground would bob with each stride.
        has_jumped = np.abs(target - self._centre).max() > 0.3
        height = target[2] if has_jumped else 0.97 * self._centre[2] + 0.03 * target[2]
        self._centre = np.array([target[0], target[1], height])
        self._world.position = -self._centre

    def _bodies(self, playback: unisim.Playback) -> _Figure:
        if "bodies" not in self._figures:
            self._figure("bodies", playback.model, playback.visible_geoms(), None)
            if self._on_drag is not None:
                self._figures["bodies"].make_draggable(self._on_drag)
        return self._figures["bodies"]

    def _figure(
        self, key: object, model: Any, geoms: Iterable[int], color: Sequence[float] | None
    ) -> _Figure:
        if key not in self._figures:
            path = f"/world/{key if isinstance(key, str) else f'ghost_{len(self._figures)}'}"
            self._figures[key] = _Figure(self._server.scene, path, model, geoms, color)
        return self._figures[key]

    def _show_markers(self, kind: str, markers: Sequence[unisim.Markers]) -> None:
        if not markers:
            if kind in self._batches:
                self._batches[kind].visible = False
            return
        pos, mat, size = (
            torch.cat([getattr(shapes, part) for shapes in markers]).numpy()
            for part in ("pos", "mat", "size")
        )
        rgba = np.repeat([m.color for m in markers], [len(m.pos) for m in markers], axis=0)
        parts: dict[str, Any] = {
            "batched_positions": pos,
            "batched_wxyzs": SO3.from_matrix(mat).wxyz,
            "batched_scales": size,
            "batched_colors": (255 * rgba[:, :3]).astype(np.uint8),
            "batched_opacities": rgba[:, 3].astype(np.float32),
        }
        if kind not in self._batches:
            mesh = meshes.marker_mesh(kind)
            self._batches[kind] = self._server.scene.add_batched_meshes_simple(
                f"/world/{kind}s",
                mesh.vertices,
                mesh.faces,
                lod="off",
                flat_shading=kind != "ellipsoid",
                cast_shadow=False,
                receive_shadow=False,
                **parts,
            )
        for name, value in (parts | {"visible": True}).items():
            setattr(self._batches[kind], name, value)


class _Figure:
    """Geoms under a frame for each of their bodies. With no `color`, they have their own."""

    def __init__(
        self,
        scene: viser.SceneApi,
        path: str,
        model: Any,
        geoms: Iterable[int],
        color: Sequence[float] | None,
    ) -> None:
        self.root, self._model = scene.add_frame(path, show_axes=False), model
        self._frames: dict[int, viser.FrameHandle] = {}
        self._meshes: dict[int, viser.MeshHandle] = {}
        self._is_faded = False
        for geom in geoms:
            body = int(model.geom_bodyid[geom])
            if body not in self._frames:
                self._frames[body] = scene.add_frame(f"{path}/{body}", show_axes=False)
            name, kind = f"{path}/{body}/{geom}", model.geom_type[geom]
            pose: Any = {"position": model.geom_pos[geom], "wxyz": model.geom_quat[geom]}
            if kind == meshes.PLANE:
                scene.add_grid(name, width=200, height=200, cell_size=0.5, **pose)
                continue
            mesh = (meshes.colliding_mesh if color is _COLLIDING else meshes.geom_mesh)(model, geom)
            rgba = self._rgba(geom) if color is None else color
            self._meshes[geom] = scene.add_mesh_simple(
                name,
                mesh.vertices,
                mesh.faces,
                color=np.asarray(rgba[:3], float),
                opacity=_opacity(rgba[3]),
                flat_shading=kind not in (meshes.SPHERE, meshes.CAPSULE, meshes.ELLIPSOID),
                cast_shadow=color is None and kind != meshes.HFIELD,
                **pose,
            )

    def pose(self, data: Any) -> None:
        for body, frame in self._frames.items():
            frame.position, frame.wxyz = data.xpos[body].copy(), data.xquat[body].copy()

    def fade(self, is_faded: bool) -> None:
        if is_faded != self._is_faded:
            self._is_faded = is_faded
            for geom, mesh in self._meshes.items():
                if self._model.geom_type[geom] != meshes.HFIELD:
                    mesh.opacity = _FADED_OPACITY if is_faded else _opacity(self._rgba(geom)[3])

    def make_draggable(self, on_drag: OnDrag) -> None:
        bodies = {mesh.name: int(self._model.geom_bodyid[g]) for g, mesh in self._meshes.items()}

        # A coroutine, since viser keeps the order of those alone.
        async def dragged(event: viser.SceneNodeDragEvent[Any]) -> None:
            way = np.subtract(event.end_position, event.start_position)
            on_drag(bodies[event.target.name], None if event.phase == "end" else way)

        for mesh in self._meshes.values():
            if self._model.body_weldid[bodies[mesh.name]]:
                mesh.on_drag(dragged)

    def _rgba(self, geom: int) -> Any:
        model, material = self._model, self._model.geom_matid[geom]
        if model.geom_type[geom] == meshes.HFIELD:
            return (0.72, 0.75, 0.78, 1.0)
        return model.mat_rgba[material] if material >= 0 else model.geom_rgba[geom]


def _opacity(alpha: float) -> float | None:
    return None if alpha >= 1 else float(alpha)
