"""Entities, actuators and sensors, as terms see them."""

from unilab.scene.actuators import (
    ActuatorCfg,
    BuiltinMotorActuatorCfg,
    BuiltinPositionActuatorCfg,
    BuiltinVelocityActuatorCfg,
    DcMotorActuatorCfg,
    IdealPdActuatorCfg,
    XmlActuatorCfg,
)
from unilab.scene.cfg import (
    CollisionCfg,
    EntityArticulationInfoCfg,
    EntityCfg,
    EntityVariantCfg,
    InitialStateCfg,
    SceneCfg,
)
from unilab.scene.contact_sensor import ContactMatch, ContactSensor, ContactSensorCfg
from unilab.scene.drawing import DebugVisualizer
from unilab.scene.entity import Entity
from unilab.scene.entity_data import EntityData
from unilab.scene.ray_sensor import (
    GridPatternCfg,
    RayCastSensor,
    RayCastSensorCfg,
    RingPatternCfg,
    TerrainHeightSensor,
    TerrainHeightSensorCfg,
)
from unilab.scene.scene import EntityScene
from unilab.scene.selection import SceneEntityCfg
from unilab.scene.sensors import BuiltinSensor, BuiltinSensorCfg, ObjRef
from unilab.scene.simulation import Simulation, SimulationCfg
from unilab.scene.terrain import TerrainCfg
from unilab.scene.terrain_shapes import (
    FlatTerrainCfg,
    NoiseTerrainCfg,
    SlopeTerrainCfg,
    StairsTerrainCfg,
    SubTerrainCfg,
    TerrainGeneratorCfg,
    WaveTerrainCfg,
)
from unilab.scene.transaction import ResetStateTransaction
