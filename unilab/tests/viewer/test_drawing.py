"""What terms draw, and the images of `render`."""

import math

import numpy as np
import puck
import pytest
import torch
from puck import colored

import unilab as ul
import unisim
from unilab.envs.rendering import Layers
from unilab.viewer.player import Player

WHITE = (1, 1, 1)


def make(task, *overrides):
    return Player(ul.load_task(task, ["training.device=cpu", *overrides]), 4, 0, contacts=True)


def drawn(env, name, index=0):
    layers, visualizer = Layers(env), ul.DebugVisualizer(index)
    layers.draw(layers.choose([name]), visualizer)
    return visualizer


def vectors(markers):
    return markers.mat[..., 2] * markers.size[:, 2:]


def test_an_arrow_ends_where_it_is_told_to_and_one_with_no_length_is_left_out():
    ends = torch.tensor(
        [[0, 0, 2], [0, 0, -2], [1, -2, 3], [1e-4, 0, -1], [0, 0, 0], [math.nan] * 3]
    )
    visualizer = ul.DebugVisualizer()
    visualizer.add_arrow([1, 1, 1], (ends + 1).numpy(), WHITE)
    visualizer.add_cylinder(np.zeros(3), ends[2], 0.1, WHITE)
    arrows, cylinder = visualizer.markers
    torch.testing.assert_close(vectors(arrows), ends[:4], atol=2e-4, rtol=0)
    torch.testing.assert_close(cylinder.pos, ends[2:3] / 2)
    torch.testing.assert_close(vectors(cylinder), ends[2:3] / 2)


def test_a_frame_has_the_columns_of_its_matrix_as_axes():
    visualizer, turn = ul.DebugVisualizer(), torch.tensor([[0.0, -1, 0], [1, 0, 0], [0, 0, 1]])
    visualizer.add_frame([0, 0, 0], turn, scale=2)
    torch.testing.assert_close(torch.cat([*map(vectors, visualizer.markers)]), 2 * turn.T)


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda v: v.add_sphere([0, 0], 1, WHITE, label="goal"), r"'goal' needs vectors.*\(2,\)"),
        (lambda v: v.add_sphere([0, 0, 0], 1, (255, 0, 0)), "from 0 to 1"),
        (lambda v: v.add_box([0, 0, 0], [1, 1, 1], [1, 0, 0, 0], WHITE), "rotation matrix"),
        (lambda v: v.add_arrow(np.zeros((2, 3)), np.ones((3, 3)), WHITE), r"\[2, 3\] shapes"),
        (lambda v: v.add_ghost_mesh(np.zeros(7), "robot"), "of an entity"),
    ],
)
def test_a_shape_that_makes_no_sense_is_refused(draw, message):
    with pytest.raises(ul.ConfigError, match=message):
        draw(ul.DebugVisualizer())


def test_layers_are_chosen_by_name_and_a_command_is_drawn_unasked_only_with_debug_vis(task):
    layers = Layers(make(task).env)
    assert layers.choose(None) == ["rewards/beacon"] and layers.choose(["none"]) == []
    assert layers.choose(["collisions", "commands", "contacts"]) == [
        "commands/twist",
        "sensors/contacts",
        "collisions",
    ]
    with pytest.raises(ul.ConfigError, match="'twst'.*commands/twist"):
        layers.choose(["twst"])
    assert "commands/twist" in Layers(make(task, "env.commands.twist.debug_vis=true").env).default


def test_the_velocity_arrows_are_the_command_and_the_velocity_in_the_world_frame(task):
    env = make(task).env
    env.command_manager.get_command("twist")[1] = torch.tensor([1, 0.4, -2])
    facing_y = [0, 0, 1, 0.5**0.5, 0, 0, 0.5**0.5]
    state = torch.tensor([[*facing_y, 0.6, 0, 5, 0, 0, 1]])
    env.scene.entity("box").write_root_state_to_sim(state, [1])
    env.sim.forward()
    found = torch.cat([*map(vectors, drawn(env, "twist", 1).markers)])
    wanted = torch.tensor([[-0.2, 0.5, 0], [0, 0, -0.5], [0.3, 0, 0], [0, 0, 0.25]])
    torch.testing.assert_close(found, wanted, atol=1e-5, rtol=0)


def test_the_contact_force_on_a_box_at_rest_is_its_weight(task):
    player = make(task)
    for _ in range(25):
        player.step()
    (arrow,) = drawn(player.env, "contacts").markers
    torch.testing.assert_close(vectors(arrow), torch.tensor([[0, 0, 0.5]]), atol=1e-3, rtol=0)
    assert arrow.pos.abs().max() < 1e-3


def test_ray_hits_lie_on_the_ground_under_the_robot(task):
    rays = "{_target_: RayCastSensorCfg, name: scan, frame: {type: body, name: box/box}}"
    env = make(task, f"env.scene.sensors=[{rays}]", "env.scene.env_spacing=5").env
    (dots,) = drawn(env, "scan", 3).markers
    assert len(dots.pos) == 121
    torch.testing.assert_close(dots.pos.mean(0), env.scene.env_origins[3], atol=1e-4, rtol=0)


@pytest.mark.slow
def test_the_ghost_has_the_bodies_of_the_reference_motion():
    env = make("g1_motion_tracking", "env.scene.env_spacing=3").env
    motion, playback = env.command_manager.get_term("motion"), unisim.Playback(env.sim.backend, 2)
    (ghost,) = drawn(env, "motion", 2).ghosts
    geoms, data = playback.pose_ghost(ghost)
    posed = np.stack([data.body(f"robot/{name}").xpos for name in motion.cfg.body_names])
    np.testing.assert_allclose(posed, motion.body_pos_w[2], atol=1e-4)
    assert geoms and playback.model.geom("terrain").id not in geoms


@pytest.mark.slow
def test_an_image_shows_the_environment_the_layers_and_the_caption_that_are_asked_for(task):
    player = make(task)
    player.step()
    with player.env as env:
        plain = env.render()
        assert (plain.shape, plain.dtype) == ((120, 160, 3), np.uint8)
        assert colored(plain, puck.CYAN).sum() > 200
        for color, index, draw in [
            (puck.MAGENTA, 1, None),
            (puck.ORANGE, 0, ["collisions"]),
            (puck.RED, 0, ["contacts"]),
        ]:
            assert colored(env.render(index, draw=draw), color).any()
            assert not colored(env.render(index, draw=[]), color).any()
        changed = (env.render(caption="Hi") != plain).any(-1)
        assert changed[80:].any() and not changed[:80].any()
        assert (env.render() == plain).all()
        for wrong, message in [
            ({"env_idx": 4}, "from 0 to 3"),
            ({"caption": "30°"}, "no '°'"),
            ({"caption": "x" * 201}, "at most 200"),
        ]:
            with pytest.raises(unisim.UnisimError, match=message):
                env.render(**wrong)


@pytest.mark.slow
def test_an_arrow_and_a_ghost_are_drawn_where_they_are(task):
    with make(task).env as env:
        playback = unisim.Playback(env.sim.backend)

        def right_edge(draw, color=puck.RED):
            draw(visualizer := ul.DebugVisualizer())
            shapes = {"markers": visualizer.markers, "ghosts": visualizer.ghosts}
            image = playback.render(160, 120, lookat=(0, 0, 1), elevation=0, **shapes)
            return colored(image, color)[:80].any(0).nonzero()[0].max()

        tip = right_edge(lambda v: v.add_arrow([0, 0, 1], [1, 0, 1], puck.RED, 0.1))
        ball = right_edge(lambda v: v.add_sphere([0.9, 0, 1], 0.1, puck.RED))
        assert abs(tip - ball) <= 3
        box = env.scene.entity("box")
        pose = [0.62, 0, 1, 1, 0, 0, 0, 0]
        ghost = right_edge(lambda v: v.add_ghost_mesh(pose, box, alpha=1), (0.35, 0.75, 0.45))
        assert abs(ghost - ball) <= 3
        playback.close()


@pytest.mark.slow
def test_the_gymnasium_view_renders_every_environment(task):
    envs = ul.GymnasiumVectorEnv(ul.load_task(task, ["env.scene.num_envs=2"]))
    envs.reset()
    assert envs.render_mode in envs.metadata["render_modes"]
    assert [colored(image, puck.MAGENTA).any() for image in envs.render()] == [False, True]
    envs.close()
