"""`unilab play` with no browser: what it runs, what it plots, and what it refuses."""

import errno
import shutil
import socket
import threading
import urllib.request

import imageio_ffmpeg
import mujoco
import numpy as np
import puck
import pytest
import torch

import unilab as ul
import unisim
from unilab.cli import main
from unilab.errors import UnilabWarning
from unilab.viewer import meshes
from unilab.viewer.browser import Viewer
from unilab.viewer.history import History
from unilab.viewer.player import Player
from unilab.viewer.server import serving
from unisim.backend.mujoco.adapter import MujocoBackend


def recorded(player, steps):
    history = History(player.env)
    for _ in range(steps):
        player.step()
        history.record()
    return history


def test_the_history_has_each_term_of_each_step_and_the_cause_of_each_end(task):
    cfg = ul.load_task(task, ["env.episode_length_s=0.1"])
    player = Player(cfg, 3, 0, "random", holds_ends=True)
    history = recorded(player, 5)
    assert history.causes_in(1) == ["time_out"] and history.counts.tolist() == [3, 0, 0]
    assert history.terminations(1)[0].tolist() == [False] * 4 + [True]
    # Alive at a weight of 2, and 0.1 m high at a weight of -10.
    wanted = torch.tensor([[2.0] * 5, [-1.0] * 5])
    torch.testing.assert_close(history.rewards(1), wanted, atol=0.01, rtol=0)
    assert history.ends[0][:3] == pytest.approx((2, 0.1, 0.1), abs=1e-3)
    actions = history.observations(2, "actor", "<b>action")
    assert actions.shape == (1, 5) and actions[0, -1] == player.env.action_manager.action[2, 0]
    assert len(actions.unique()) == 5 and actions.abs().max() <= 1

    player.step()
    history.record()
    assert history.causes_in(1) == [] and history.sums[0].tolist() == pytest.approx([0.04] * 3)


@pytest.mark.parametrize("layout", ["concatenate_terms=false", "history_length=2"])
def test_an_observation_is_found_in_any_layout_of_its_group(task, layout):
    flat = [] if "concat" in layout else ["env.observations.actor.flatten_history_dim=false"]
    cfg = ul.load_task(task, [f"env.observations.actor.{layout}", *flat])
    player = Player(cfg, 2, 0)
    found = recorded(player, 3).observations(1, "actor", "command")
    assert torch.equal(found[:, -1], player.env.command_manager.get_command("twist")[1])


@pytest.mark.slow
def test_the_episodes_are_those_of_eval_and_a_checkpoint_brings_its_curricula(
    puck_run,
):
    run = ul.TrainedRun(puck_run)
    player = Player(run, 3, 7, contacts=True, holds_ends=True)
    with run.make_env(3, 7) as env:
        env.reset()
        for _ in range(4):
            player.step()
            assert torch.equal(env.step(run(env.obs_buf)).obs["actor"], player.env.obs_buf["actor"])

    def forward():
        return player.env.command_manager.get_command("twist")[:, 0].clone()

    latest = forward()
    player.load(player.checkpoints()[1])
    player.restart()
    assert player.run.iteration == 1 and forward().max() <= 1 and latest.min() >= 2
    player.load(player.checkpoints()[3])
    player.restart()
    assert torch.equal(forward(), latest)


def test_an_engine_with_no_contact_sensors_is_played_without_them(task, monkeypatch):
    monkeypatch.setattr(
        MujocoBackend,
        "get_scene_capabilities",
        lambda _: unisim.SceneCapabilities(fields=frozenset(), sensor_kinds=frozenset()),
    )
    with pytest.warns(UnilabWarning, match="Contact forces cannot be drawn"):
        assert not Player(ul.load_task(task), 1, 0, contacts=True).env.scene.sensors


@pytest.mark.slow
def test_a_task_is_filmed_with_its_arrows_and_a_caption(task, tmp_path):
    def last_frame(*words):
        path, size = tmp_path / "out.mp4", ["env.viewer.width=480", "env.viewer.height=360"]
        assert main(["play", task, *size, "--video", str(path), "--seconds", "0.1", *words]) == 0
        *_, frame = imageio_ffmpeg.read_frames(path)
        return np.frombuffer(frame, np.uint8).reshape(360, 480, 3).astype(int)

    plain, marked = last_frame(), last_frame("--draw", "twist, contacts", "--caption", "Hello")
    for color in (puck.BLUE, puck.RED):
        new = puck.colored(marked, color) & (abs(marked - plain).max(-1) > 60)
        assert new[:300].sum() > 10
    assert (abs(marked - plain)[320:, :60].max(-1) > 40).sum() > 200


@pytest.mark.slow
def test_the_scene_has_the_variant_of_the_environment_that_is_shown():
    player = Player(ul.load_task("arm_lift_cube"), 3, 0, contacts=True, holds_ends=True)
    (cube,) = player.env.scene.entity("cube").info.bodies
    scene = player.env.sim.backend.scene
    with serving("127.0.0.1", int(free_port()), "") as (server, _):
        viewer, sizes = Viewer(server, player, ["all"], follow=False), set()
        for index in range(3):
            viewer.environment.value = str(index)
            viewer.run(1e-3)
            model = scene.build(scene.row_model[index], visual=True)[1]
            geom = model.body_geomadr[cube]
            shown = server.scene.get_handle_by_name(f"/world/bodies/{cube}/{geom}")
            assert shown.vertices.max(0) == pytest.approx(model.geom_size[geom])
            sizes.add(shown.vertices.max())
    assert len(sizes) > 1


def test_a_mesh_collides_as_its_convex_hull():
    model = mujoco.MjModel.from_xml_string(
        """<mujoco><asset><mesh name="dented" vertex="0 0 0 1 0 0 0 1 0 0 0 1 .2 .2 .2"
        face="0 2 1 0 1 3 0 3 2 1 2 4 2 3 4 3 1 4"/></asset>
        <worldbody><geom type="mesh" mesh="dented"/></worldbody></mujoco>"""
    )
    assert meshes.geom_mesh(model, 0).volume == pytest.approx(0.1)
    assert meshes.colliding_mesh(model, 0).volume == pytest.approx(1 / 6)


@pytest.mark.slow
def test_follow_waits_for_the_first_checkpoint(puck_run, tmp_path, capsys):
    run = shutil.copytree(puck_run, tmp_path / "run")
    (run / "checkpoints").rename(tmp_path / "later")
    saves = threading.Timer(1, (tmp_path / "later").rename, [run / "checkpoints"])
    saves.start()
    assert main(["play", str(run), "--follow", "--seconds", "0.1", "--port", free_port()]) == 0
    saves.join()
    assert "Waiting for the run's first checkpoint" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("cartpol", "not a run folder or a task. Did you mean 'cartpole'"),
        ("cartpole --agent trained", "A task has no policy"),
        ("cartpole --follow", "no checkpoints"),
        ("cartpole --caption Hi", "--caption is for a video"),
        ("cartpole --video a.mp4 --port 9", "--port is for the browser"),
        ("cartpole --seed 1 seed=2", "Give one of them"),
        ("cartpole algo.gamma=0.9", "'algo.gamma' has no effect"),
        ("cartpole env.scene.num_envs=4", "--num-envs"),
        ("cartpole --draw rays", "nothing named 'rays'"),
        ("cartpole --host=", "--host must be an IP address"),
    ],
)
def test_a_mistake_is_named_in_one_line(words, message, capsys):
    assert main(["play", *words.split(), "--seconds", "0.1"]) == 1
    error = capsys.readouterr().err
    assert message in error and error.count("\n") == 1


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return str(probe.getsockname()[1])


@pytest.mark.slow
def test_the_server_listens_on_loopback_alone_unless_told_otherwise(task, monkeypatch):
    listening, listen = [], socket.socket.listen

    def note(self, *args):
        listening.append(self.getsockname()[0])
        listen(self, *args)

    monkeypatch.setattr(socket.socket, "listen", note)
    for words, host in (([], "127.0.0.1"), (["--host", "127.0.0.2"], "127.0.0.2")):
        port = free_port()
        listening.clear()
        assert main(["play", task, "--seconds", "0.01", "--port", port, *words]) == 0
        assert set(listening) == {host}


@pytest.mark.slow
def test_a_port_in_use_is_passed_over_and_no_tunnel_is_opened(monkeypatch):
    monkeypatch.setattr("viser._viser.ViserTunnel", lambda *_: pytest.fail("It made a tunnel."))
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.warns(UnilabWarning, match="in use"), serving("localhost", port, "") as found:
            server, url = found
            assert server.get_port() > port and b"<html" in urllib.request.urlopen(url).read()
            assert server.request_share_url() is None


def test_an_address_that_cannot_be_used_is_an_error_and_not_a_wait(monkeypatch):
    def refuse(*args, **more):
        raise OSError(errno.EADDRNOTAVAIL, "Cannot assign requested address")

    monkeypatch.setattr(socket, "create_server", refuse)
    with pytest.raises(ul.ConfigError, match="Cannot assign"), serving("127.0.0.1", 8080, ""):
        pass
