"""Entities, actuators and sensors, as terms see them."""

from unilab.scene.actuator_cfg import (
    ActuatorCfg,
    BuiltinMotorActuatorCfg,
    BuiltinMuscleActuatorCfg,
    BuiltinPdActuatorCfg,
    BuiltinPositionActuatorCfg,
    BuiltinVelocityActuatorCfg,
    DcMotorActuatorCfg,
    IdealPdActuatorCfg,
    TransmissionType,
    XmlActuatorCfg,
)
from unilab.scene.actuators import (
    Actuator,
    BuiltinMotorActuator,
    BuiltinMuscleActuator,
    BuiltinPdActuator,
    BuiltinPositionActuator,
    BuiltinVelocityActuator,
    DcMotorActuator,
    IdealPdActuator,
    XmlActuator,
)
from unilab.scene.camera_sensor import CameraSensor, CameraSensorCfg, CameraSensorData
from unilab.scene.cfg import (
    CollisionCfg,
    EntityArticulationInfoCfg,
    EntityCfg,
    EntityVariantCfg,
    InitialStateCfg,
    SceneCfg,
)
from unilab.scene.contact_sensor import ContactData, ContactMatch, ContactSensor, ContactSensorCfg
from unilab.scene.dc_motor import (
    BuiltinDcMotorActuator,
    BuiltinDcMotorActuatorCfg,
    DcMotorDatasheetParams,
    DcMotorInputMode,
    DcMotorPhysicalParams,
)
from unilab.scene.drawing import DebugVisualizer
from unilab.scene.entity import Entity
from unilab.scene.entity_data import EntityData
from unilab.scene.learned_actuator import LearnedMlpActuator, LearnedMlpActuatorCfg
from unilab.scene.ray_patterns import (
    GridPatternCfg,
    LidarPatternCfg,
    PinholeCameraPatternCfg,
    RingCfg,
    RingPatternCfg,
)
from unilab.scene.ray_sensor import (
    RayCastData,
    RayCastSensor,
    RayCastSensorCfg,
    RayVizCfg,
    TerrainHeightData,
    TerrainHeightSensor,
    TerrainHeightSensorCfg,
)
from unilab.scene.scene import EntityScene
from unilab.scene.selection import SceneEntityCfg
from unilab.scene.sensors import BuiltinSensor, BuiltinSensorCfg, ObjRef
from unilab.scene.simulation import Simulation, SimulationCfg
from unilab.scene.terrain import TerrainCfg, TerrainEntityCfg
from unilab.scene.tiles.base import SubTerrainCfg
from unilab.scene.tiles.basic import (
    FlatTerrainCfg,
    NoiseTerrainCfg,
    SlopeTerrainCfg,
    StairsTerrainCfg,
    WaveTerrainCfg,
)
from unilab.scene.tiles.boxes import BoxFlatTerrainCfg
from unilab.scene.tiles.fields import (
    HfDiscreteObstaclesTerrainCfg,
    HfPerlinNoiseTerrainCfg,
    HfPyramidSlopedTerrainCfg,
    HfRandomUniformTerrainCfg,
    HfWaveTerrainCfg,
    MeshTerrainCfg,
)
from unilab.scene.tiles.generator import TerrainGeneratorCfg
from unilab.scene.tiles.obstacles import (
    BoxNarrowBeamsTerrainCfg,
    BoxNestedRingsTerrainCfg,
    BoxRandomGridTerrainCfg,
    BoxRandomSpreadTerrainCfg,
    BoxSteppingStonesTerrainCfg,
    BoxTiltedGridTerrainCfg,
)
from unilab.scene.tiles.patches import FlatPatchSamplingCfg
from unilab.scene.tiles.presets import ROUGH_TERRAINS_CFG
from unilab.scene.tiles.stairs import (
    BoxInvertedPyramidStairsTerrainCfg,
    BoxOpenStairsTerrainCfg,
    BoxPyramidStairsTerrainCfg,
    BoxRandomStairsTerrainCfg,
)
from unilab.scene.transaction import ResetStateTransaction
