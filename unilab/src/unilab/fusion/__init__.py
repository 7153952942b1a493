"""Faster ways to get the numbers that the plain terms give."""

from unilab.fusion.cfg import FusedComponentCfg, FusionCfg, fusable
from unilab.fusion.graph import StepGraph
from unilab.fusion.runtime import Fusion
