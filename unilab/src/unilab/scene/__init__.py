"""Entities, actuators and sensors, as terms see them."""

from unilab.scene.actuators import (
    ActuatorCfg,
    BuiltinMotorActuatorCfg,
    BuiltinPositionActuatorCfg,
    BuiltinVelocityActuatorCfg,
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
    TerrainCfg,
)
from unilab.scene.contact_sensor import ContactMatch, ContactSensorCfg
from unilab.scene.entity import Entity
from unilab.scene.entity_data import EntityData
from unilab.scene.scene import EntityScene
from unilab.scene.selection import SceneEntityCfg
from unilab.scene.sensors import BuiltinSensorCfg, GridPatternCfg, ObjRef, RayCastSensorCfg
from unilab.scene.simulation import Simulation, SimulationCfg
from unilab.scene.transaction import ResetStateTransaction

__all__ = [
    "ActuatorCfg",
    "BuiltinMotorActuatorCfg",
    "BuiltinPositionActuatorCfg",
    "BuiltinSensorCfg",
    "BuiltinVelocityActuatorCfg",
    "CollisionCfg",
    "ContactMatch",
    "ContactSensorCfg",
    "Entity",
    "EntityArticulationInfoCfg",
    "EntityCfg",
    "EntityData",
    "EntityScene",
    "EntityVariantCfg",
    "GridPatternCfg",
    "IdealPdActuatorCfg",
    "InitialStateCfg",
    "ObjRef",
    "RayCastSensorCfg",
    "ResetStateTransaction",
    "SceneCfg",
    "SceneEntityCfg",
    "Simulation",
    "SimulationCfg",
    "TerrainCfg",
    "XmlActuatorCfg",
]
