"""What an adapter may borrow, for what its engine lacks. Importing it loads MuJoCo."""

from unisim.backend.capabilities import randomizes_all
from unisim.backend.fields import (
    MUJOCO_ARRAYS,
    mujoco_model_array,
    read_mujoco_data,
    read_mujoco_model,
)
from unisim.backend.photography import POSE_FIELDS, model_to_draw
from unisim.backend.rays import cast_in_batch
from unisim.backend.runtime.derived_sensors import ACCELERATION_KINDS, ACTUATION_KINDS
from unisim.backend.runtime.reset import STATE_LIMIT
from unisim.backend.toolkit.contacts import ContactList, ContactSensor, matched_geoms
from unisim.backend.toolkit.features import (
    FeatureUse,
    free_joint_fields,
    is_driven_twice,
    nonlinear_couplings,
    refuse_features,
    refuse_on_free_joints,
    shared_force_ranges,
    twisting_friction,
)
from unisim.backend.toolkit.force_sensors import (
    FORCE_SENSOR_KINDS,
    ForceSensors,
    HostForceSensors,
    LastSubstep,
    host_contacts,
)
from unisim.backend.toolkit.pairs import collision_pairs, may_collide
from unisim.backend.toolkit.servos import ACTUATOR_FIELDS, Servos
from unisim.backend.toolkit.thread_pool import ThreadPool
from unisim.backend.toolkit.vectors import cross, point_velocities, rotate
from unisim.scene.sensors import SENSOR_KINDS
from unisim.scene.terrain import height_at

__all__ = [
    "ACCELERATION_KINDS",
    "ACTUATION_KINDS",
    "ACTUATOR_FIELDS",
    "FORCE_SENSOR_KINDS",
    "MUJOCO_ARRAYS",
    "POSE_FIELDS",
    "SENSOR_KINDS",
    "STATE_LIMIT",
    "ContactList",
    "ContactSensor",
    "FeatureUse",
    "ForceSensors",
    "HostForceSensors",
    "LastSubstep",
    "Servos",
    "ThreadPool",
    "cast_in_batch",
    "collision_pairs",
    "cross",
    "free_joint_fields",
    "height_at",
    "host_contacts",
    "is_driven_twice",
    "matched_geoms",
    "may_collide",
    "model_to_draw",
    "mujoco_model_array",
    "nonlinear_couplings",
    "point_velocities",
    "randomizes_all",
    "read_mujoco_data",
    "read_mujoco_model",
    "refuse_features",
    "refuse_on_free_joints",
    "rotate",
    "shared_force_ranges",
    "twisting_friction",
]
