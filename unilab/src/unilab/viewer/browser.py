"""Shows a policy in the browser, with sliders for a velocity command."""

from __future__ import annotations

import math
import time
from typing import Any

import numpy as np
import trimesh
import viser
from viser.transforms import SO3

import unisim
from unilab.envs import ManagerBasedRlEnv
from unilab.mdp import UniformVelocityCommand
from unilab.training.trained import TrainedRun

# The values of MuJoCo's geom types.
_PLANE, _HFIELD, _SPHERE, _CAPSULE, _ELLIPSOID, _CYLINDER, _BOX, _MESH = range(8)


def serve(run: TrainedRun, port: int = 8080, seconds: float = math.inf, seed: int = 0) -> None:
    """Plays one row in real time at `http://127.0.0.1:port`, for `seconds` or until Ctrl-C."""
    with run.make_env(1, seed) as env:
        server = viser.ViserServer(host="127.0.0.1", port=port, label=run.cfg.task, verbose=False)
        try:
            view = _View(server, env)
            print(f"Open http://127.0.0.1:{server.get_port()} in a browser.", flush=True)
            env.reset()
            start = due = time.monotonic()
            while due - start < seconds:
                if view.restart:
                    view.restart = False
                    env.reset()
                if not view.paused.value:
                    view.steer()
                    env.step(run(env.obs_buf))
                view.draw()
                now = time.monotonic()
                due = max(due + env.step_dt, now)
                time.sleep(due - now)
        finally:
            server.stop()


class _View:
    def __init__(self, server: viser.ViserServer, env: ManagerBasedRlEnv) -> None:
        self._server, self._entity = server, env.scene.primary_entity
        self._playback = unisim.Playback(env.sim.backend)
        # The world slides under a floating robot, so the user's camera stays theirs.
        self._world = server.scene.add_frame("/world", show_axes=False)
        self._geoms = {geom: self._add(geom) for geom in self._playback.visible_geoms()}
        camera = env.cfg.viewer
        azimuth, elevation = math.radians(camera.azimuth), math.radians(camera.elevation)
        aim = np.array([math.cos(azimuth), math.sin(azimuth), math.tan(elevation)])
        server.initial_camera.look_at = camera.lookat
        server.initial_camera.position = camera.lookat - camera.distance * math.cos(elevation) * aim

        self.restart = False
        self.paused = server.gui.add_checkbox("Pause", False)
        server.gui.add_button("Reset").on_click(lambda _: setattr(self, "restart", True))
        terms = map(env.command_manager.get_term, env.command_manager.active_terms)
        self._command = next((t for t in terms if isinstance(t, UniformVelocityCommand)), None)
        if self._command is not None:
            ranges = self._command.cfg.ranges
            self._manual = server.gui.add_checkbox("Steer by hand", False)
            self._sliders = [
                server.gui.add_slider(label, min(low, 0), max(high, 0), 0.05, 0.0)
                for label, (low, high) in (
                    ("Forward", ranges.lin_vel_x),
                    ("Left", ranges.lin_vel_y),
                    ("Turn", ranges.ang_vel_z),
                )
            ]

    def steer(self) -> None:
        term = self._command
        if term is not None and self._manual.value:
            term.command[0] = term.command.new_tensor([slider.value for slider in self._sliders])
            term.is_heading_env.fill_(False)
            term.time_left.fill_(1.0)

    def draw(self) -> None:
        self._playback.sync()
        data = self._playback.data
        quats = SO3.from_matrix(data.geom_xmat.reshape(-1, 3, 3)).wxyz
        with self._server.atomic():
            if not self._entity.is_fixed_base:
                x, y, _ = self._entity.data.root_link_pos_w[0].tolist()
                self._world.position = (-x, -y, 0.0)
            for geom, handle in self._geoms.items():
                handle.position, handle.wxyz = data.geom_xpos[geom].copy(), quats[geom]

    def _add(self, geom: int) -> Any:
        model, name = self._playback.model, f"/world/{geom}"
        if model.geom_type[geom] == _PLANE:
            return self._server.scene.add_grid(name, width=200, height=200, cell_size=0.5)
        material = model.geom_matid[geom]
        rgba = model.mat_rgba[material] if material >= 0 else model.geom_rgba[geom]
        mesh = _mesh(model, geom)
        return self._server.scene.add_mesh_simple(
            name, mesh.vertices, mesh.faces, color=tuple((rgba[:3] * 255).astype(int).tolist())
        )


def _mesh(model: Any, geom: int) -> Any:
    kind, size, asset = model.geom_type[geom], model.geom_size[geom], model.geom_dataid[geom]
    if kind in (_SPHERE, _ELLIPSOID):
        return trimesh.creation.icosphere(2).apply_scale(size if kind == _ELLIPSOID else size[0])
    if kind == _CAPSULE:
        return trimesh.creation.capsule(2 * size[1], size[0])
    if kind == _CYLINDER:
        return trimesh.creation.cylinder(size[0], 2 * size[1])
    if kind == _BOX:
        return trimesh.creation.box(2 * size)
    if kind == _HFIELD:
        ny, nx = model.hfield_nrow[asset], model.hfield_ncol[asset]
        x, y = np.meshgrid(np.linspace(-1, 1, nx), np.linspace(-1, 1, ny))
        z = model.hfield_data[model.hfield_adr[asset] :][: nx * ny]
        corner = np.arange(nx * ny).reshape(ny, nx)[:-1, :-1].reshape(-1, 1)
        faces = np.concatenate([corner + np.array(f) for f in ([0, 1, nx + 1], [0, nx + 1, nx])])
        vertices = np.stack([x.ravel(), y.ravel(), z], 1) * model.hfield_size[asset, :3]
        return trimesh.Trimesh(vertices, faces, process=False)
    vertices = model.mesh_vert[model.mesh_vertadr[asset] :][: model.mesh_vertnum[asset]]
    faces = model.mesh_face[model.mesh_faceadr[asset] :][: model.mesh_facenum[asset]]
    return trimesh.Trimesh(vertices, faces, process=False)
