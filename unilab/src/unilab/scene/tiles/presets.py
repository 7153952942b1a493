"""A ready mix of rough ground."""

from __future__ import annotations

from unilab.scene.tiles.boxes import BoxFlatTerrainCfg
from unilab.scene.tiles.fields import (
    HfPyramidSlopedTerrainCfg,
    HfRandomUniformTerrainCfg,
    HfWaveTerrainCfg,
)
from unilab.scene.tiles.generator import TerrainGeneratorCfg
from unilab.scene.tiles.stairs import (
    BoxInvertedPyramidStairsTerrainCfg,
    BoxPyramidStairsTerrainCfg,
)


def _stairs(kind: type[BoxPyramidStairsTerrainCfg]) -> BoxPyramidStairsTerrainCfg:
    return kind(
        proportion=0.2, step_height_range=(0, 0.1), step_width=0.3, platform_width=3, border_width=1
    )


def _slope(inverted: bool) -> HfPyramidSlopedTerrainCfg:
    return HfPyramidSlopedTerrainCfg(
        proportion=0.1, slope_range=(0, 1), platform_width=2, inverted=inverted
    )


ROUGH_TERRAINS_CFG = TerrainGeneratorCfg(
    border_width=20,
    sub_terrains={
        "flat": BoxFlatTerrainCfg(proportion=0.2),
        "pyramid_stairs": _stairs(BoxPyramidStairsTerrainCfg),
        "pyramid_stairs_inv": _stairs(BoxInvertedPyramidStairsTerrainCfg),
        "hf_pyramid_slope": _slope(inverted=False),
        "hf_pyramid_slope_inv": _slope(inverted=True),
        "random_rough": HfRandomUniformTerrainCfg(
            proportion=0.1, noise_range=(0.02, 0.1), noise_step=0.02
        ),
        "wave_terrain": HfWaveTerrainCfg(proportion=0.1, amplitude_range=(0, 0.2), num_waves=4),
    },
)
"""The kinds and sizes of mjlab's preset of this name. Copy it before you edit it."""
