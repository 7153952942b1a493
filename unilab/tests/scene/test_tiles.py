"""Tiles under mjlab's names, a user's mesh, mixed grids and flat patches."""

import contextlib
import copy
import dataclasses
import itertools
import typing

import awkward as aw
import pytest
import torch
import trimesh

import unilab as ul
import unisim
from unilab import mdp
from unilab.config import structure

RISE = {"step_height_range": (0.05, 0.1), "step_width": 0.5, "border_width": 0.25}
TILES = [
    ul.HfPyramidSlopedTerrainCfg(slope_range=(0.1, 0.4)),
    ul.HfRandomUniformTerrainCfg(noise_range=(0, 0.1), downsampled_scale=0.4),
    ul.HfWaveTerrainCfg(amplitude_range=(0.1, 0.2)),
    ul.HfDiscreteObstaclesTerrainCfg(
        obstacle_width_range=(0.3, 1), obstacle_height_range=(0.1, 0.2), num_obstacles=9
    ),
    ul.HfPerlinNoiseTerrainCfg(height_range=(0.1, 0.3), scale=3),
    ul.BoxPyramidStairsTerrainCfg(**RISE),
    ul.BoxInvertedPyramidStairsTerrainCfg(**RISE),
    ul.BoxRandomGridTerrainCfg(grid_width=0.7, grid_height_range=(0.05, 0.1)),
    ul.BoxRandomSpreadTerrainCfg(num_boxes=20),
    ul.BoxOpenStairsTerrainCfg(),
    ul.BoxRandomStairsTerrainCfg(),
    ul.BoxSteppingStonesTerrainCfg(),
    ul.BoxNarrowBeamsTerrainCfg(),
    ul.BoxTiltedGridTerrainCfg(),
    ul.BoxNestedRingsTerrainCfg(num_rings=3),
]
RAISED = (ul.BoxSteppingStonesTerrainCfg, ul.BoxNarrowBeamsTerrainCfg, ul.BoxNestedRingsTerrainCfg)
each_tile = pytest.mark.parametrize("tile", TILES, ids=lambda tile: type(tile).__name__)


def generator(*tiles, **settings):
    named = {f"tile{i}": tile for i, tile in enumerate(tiles)}
    settings = {"size": (6, 6), "num_rows": 1, "difficulty_range": (0.6, 0.6)} | settings
    return structure(ul.TerrainGeneratorCfg, {"sub_terrains": named, "border_width": 0} | settings)


def declared(*tiles, **settings):
    terrain = ul.TerrainCfg(terrain_generator=generator(*tiles, **settings))
    return terrain.declare(torch.manual_seed(0))


def heights(spec, points):
    return unisim.Ground(spec, torch.device("cpu")).at(torch.as_tensor(points).float().T)[0]


@each_tile
def test_a_tile_has_a_level_platform_at_its_origin_and_a_level_edge(tile):
    spec, centres = declared(tile)
    platform = heights(spec, list(itertools.product((-0.39, 0, 0.39), repeat=2)))
    torch.testing.assert_close(platform, centres[0, 0, 2].expand(9))
    edge = heights(spec, [(2.97, 0.4), (-2.97, -2), (1.3, 2.97), (-2.97, -2.97)])
    has_raised_edge = isinstance(tile, RAISED)
    torch.testing.assert_close(edge, platform[:4] if has_raised_edge else torch.zeros(4))
    assert heights(spec, torch.rand(500, 2) * 5 - 2.5).std() > 0.005


@each_tile
def test_each_key_of_a_tile_changes_it(tile):
    def shape(cfg):
        spec, _ = declared(cfg)
        return spec.heights.tolist(), None if spec.boxes is None else spec.boxes.tolist()

    before, hints = shape(tile), typing.get_type_hints(type(tile))
    for key, value in vars(tile).items():
        if key in ("proportion", "flat_patch_sampling"):
            continue
        if typing.get_origin(hints[key]) is typing.Literal:
            other = next(x for x in typing.get_args(hints[key]) if x != value)
        elif isinstance(value, tuple):
            other = (value[0] * 1.3, value[1] * 1.3)
        else:
            other = {bool: not value, int: value + 1}.get(
                type(value), value * (3.5 if key == "platform_width" else 2)
            )
        assert shape(dataclasses.replace(tile, **{key: other})) != before, key


def test_stairs_of_boxes_have_upright_risers_and_holes_if_asked():
    points = [(2.76, 0), (2.74, 0), (2.26, 0), (2.24, 0), (0, -1.5), (0, 0), (2, 2)]
    steps = torch.tensor([0, 1, 1, 2, 3, 5, 2])
    for cfg_class, rise in (
        (ul.BoxPyramidStairsTerrainCfg, 0.08),
        (ul.BoxInvertedPyramidStairsTerrainCfg, -0.08),
    ):
        torch.testing.assert_close(heights(declared(cfg_class(**RISE))[0], points), rise * steps)
        holed = heights(declared(cfg_class(holes=True, **RISE))[0], points)
        torch.testing.assert_close(holed[:-1], rise * steps[:-1])
        assert holed[-1] <= -2


def test_gaps_between_stones_are_as_deep_as_the_pit_and_widen_with_the_level():
    tile, points = ul.BoxSteppingStonesTerrainCfg(floor_depth=1.5), torch.rand(2000, 2) * 5 - 2.5
    easy, hard = (heights(declared(tile, difficulty_range=(x, x))[0], points) for x in (0, 1))
    assert easy.min() == hard.min() == -1.5
    assert (hard < 0).sum() > 1.5 * (easy < 0).sum()


@pytest.mark.parametrize("name", ["ramp.stl", "RAMP.OBJ"])
def test_a_mesh_gives_its_heights_as_seen_from_above(name, tmp_path):
    corners = [[0, -100, 0], [200, -100, 50], [200, 100, 50], [0, 100, 0], [100, 0, -30]]
    faces = [[0, 1, 2], [0, 2, 3], [0, 4, 1]]
    trimesh.Trimesh(corners, faces).export(tmp_path / name)
    tile = ul.MeshTerrainCfg(mesh_file=tmp_path / name, scale=0.01, height_scale_range=(2, 2))
    found = heights(declared(tile)[0], [(1, 0.5), (2, -1), (0.4, 0), (-1, 0), (1, 2)])
    assert found.tolist() == pytest.approx([0.5, 1, 0.2, 0, 0], abs=1e-4)


def test_every_object_of_a_mesh_file_counts(tmp_path):
    square = "v -1 -1 {0}\nv {1} -1 {0}\nv {1} 1 {0}\nv -1 1 {0}\n"
    text = f"o low\n{square.format(0.2, 1)}f 1 2 3 4\no high\n{square.format(0.5, 0)}f 5 6 7 8\n"
    (tmp_path / "two.obj").write_text(text)
    found = heights(
        declared(ul.MeshTerrainCfg(mesh_file=tmp_path / "two.obj"))[0], [(0.5, 0), (-0.5, 0)]
    )
    assert found.tolist() == pytest.approx([0.2, 0.5])


@pytest.mark.parametrize(
    ("name", "message"), [("gone.stl", "does not exist"), ("empty.obj", "does not load")]
)
def test_a_mesh_that_cannot_be_read_is_named(name, message, tmp_path):
    (tmp_path / "empty.obj").touch()
    with pytest.raises(unisim.UnisimError, match=f"tile0.*{name}.*{message}"):
        declared(ul.MeshTerrainCfg(mesh_file=tmp_path / name))


def test_with_no_curriculum_kinds_and_difficulties_are_mixed_by_proportion():
    up = ul.HfPyramidSlopedTerrainCfg(slope_range=(0.1, 0.5), proportion=3)
    down = dataclasses.replace(up, inverted=True, proportion=1)
    grid = {"curriculum": False, "num_rows": 8, "num_cols": 5, "difficulty_range": (0, 1)}
    tops = declared(up, down, **grid)[1][..., 2]
    assert tops.shape == (8, 5) and (tops < 0).sum() == pytest.approx(10, abs=1)
    assert (tops.abs().amax(1) - tops.abs().amin(1)).min() > 0.5


def walker(tiles, **events):
    cfg = aw.plain_cfg(16)
    cfg.scene.terrain = ul.TerrainEntityCfg(
        terrain_type="generator", terrain_generator=tiles, max_init_terrain_level=99
    )
    cfg.events = events
    return aw.start(cfg)


def test_a_robot_starts_on_a_level_patch_of_its_own_tile():
    patch = ul.FlatPatchSamplingCfg(
        num_patches=6,
        patch_radius=0.15,
        max_height_diff=0,
        x_range=(4, 6),
        y_range=(2, 4),
        z_range=(0.1, 9),
    )
    stairs = ul.BoxPyramidStairsTerrainCfg(flat_patch_sampling={"spawn": patch}, **RISE)
    tiles = generator(stairs, ul.BoxFlatTerrainCfg(), num_rows=2)
    env = walker(tiles, place=aw.event(mdp.reset_root_state_from_flat_patches))
    terrain, data = env.scene.terrain, env.scene["robot"].data
    assert terrain.flat_patches["spawn"].shape == (2, 2, 6, 3)
    offset = data.root_link_pos_w - env.scene.env_origins
    on_stairs = terrain.terrain_types == 0
    assert not offset[~on_stairs, :2].any() and len(offset[on_stairs, 0].unique()) > 2
    assert (offset[on_stairs, 0] >= 1).all() and (offset[on_stairs, 1].abs() <= 1).all()
    ground = data.root_link_pos_w[on_stairs, 2] - data.default_root_state[on_stairs, 2]
    assert ground.min() > 0.1
    for nudge in ((0.14, 0), (-0.14, 0)):
        beside = data.root_link_pos_w[on_stairs, :2] + torch.tensor(nudge)
        torch.testing.assert_close(heights(env.sim.backend.scene.spec.terrain, beside), ground)

    stairs.flat_patch_sampling["spawn"].patch_radius = 0.6
    with pytest.raises(ul.ConfigError, match=r"'spawn' of the tile 'tile0'.*patch_radius"):
        walker(generator(stairs))
    with pytest.raises(ul.ConfigError, match="no flat patches named 'spawn'"):
        walker(generator(TILES[0]), place=aw.event(mdp.reset_root_state_from_flat_patches))


def test_a_robot_stands_on_the_preset():
    tiles = dataclasses.replace(copy.deepcopy(ul.ROUGH_TERRAINS_CFG), num_rows=2, border_width=1)
    with contextlib.closing(walker(tiles, place=aw.event(mdp.reset_scene_to_default))) as env:
        for _ in range(40):
            env.step(torch.zeros_like(env.action_manager.action))
        height = env.scene["robot"].data.root_link_pos_w[:, 2] - env.scene.env_origins[:, 2]
    assert env.scene.env_origins[:, 2].std() > 0.3 and 0.03 < height.min() < height.max() < 0.3


def test_mjlabs_terrain_type_must_agree_with_the_generator():
    with pytest.raises(ul.ConfigError, match="terrain_type='generator'"):
        structure(ul.TerrainEntityCfg, {"terrain_type": "generator"})
