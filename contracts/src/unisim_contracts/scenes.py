"""The suite's five scenes. They are few because some engines compile for minutes for each one."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Sequence

import torch

from unisim import (
    CONTACT_FIELDS,
    ContactSensorSpec,
    EntitySpec,
    EntityVariant,
    InitialState,
    ObjectRef,
    SceneSpec,
    SensorSpec,
    SimOptions,
    TerrainSpec,
)
from unisim_contracts import models

VARIANT_ASSIGNMENT = (1, 1, 0, 1, 0)
NUM_ROWS = len(VARIANT_ASSIGNMENT)
TIMESTEP = SimOptions().timestep
GRAVITY = -SimOptions().gravity[2]

TABLE_CENTRE = (1.2, 0.0)
GRIP_POSITION, GRIP_YAW = (-2.0, 0.0, 1.0), 0.5
PENDULUM_AMPLITUDE = 0.2
CONTACT_SLOTS = {"none": 4, "mindist": 2, "maxforce": 2, "netforce": 1}

_PLANE = TerrainSpec(friction=models.FRICTION)
_TERRAIN = ObjectRef("geom", "terrain")


def entity_scene(assignment: Sequence[int] | None = VARIANT_ASSIGNMENT) -> SceneSpec:
    """A `robot`, a passive `object` on a fixed `table`, and a kinematic `mirror` of the object.

    The robot is awkward on purpose, and starts tilted and spinning just above a plane. The mirror
    collides with nothing. The scene holds only text and numbers, so it can be pickled.

    Args:
        assignment: The object's variant, 0 or 1, in each environment. `None` leaves the variants
            out, which suits any backend and any number of environments.
    """
    sources = list(map(models.box, models.OBJECT_SIZES, models.OBJECT_MASSES))
    resting = [
        InitialState(pos=(*TABLE_CENTRE, models.TABLE_HEIGHT + size[2] - 1e-4))
        for size in models.OBJECT_SIZES
    ]
    larger = EntityVariant(source=sources[1], init_state=resting[1])
    spinning = InitialState(lin_vel=(0.2, -0.1, -0.3), ang_vel=(0.5, -0.8, 1.1))
    return SceneSpec(
        entities=[
            EntitySpec(name="robot", source=models.AWKWARD_ROBOT, init_state=spinning),
            EntitySpec(
                name="object",
                source=sources[0],
                init_state=resting[0],
                variants=() if assignment is None else (larger,),
                variant_assignment=assignment,
            ),
            _placed("table", models.TABLE, (*TABLE_CENTRE, 0.0)),
            EntitySpec(
                name="mirror",
                source=sources[0],
                init_state=InitialState(pos=(1.2, 0.2, 0.6)),
                kinematic=True,
                collides=False,
            ),
        ],
        terrain=_PLANE,
        sensors=[
            ContactSensorSpec(name="object_contact", primary=ObjectRef("body", "object/box")),
            ContactSensorSpec(
                name="robot_contact",
                primary=ObjectRef("subtree", "robot/trunk"),
                secondary=_TERRAIN,
            ),
            SensorSpec(name="gyro", kind="gyro", obj=ObjectRef("site", "robot/imu")),
        ],
    )


TERRAIN_BOXES = (
    (-3.0, 2.0, 0.1, 1.0, 0.0, 0.0, 0.0, 0.6, 0.4, 0.1),
    (-3.2, 2.1, 0.3, 0.9239, 0.0, 0.0, 0.3827, 0.3, 0.2, 0.15),
    (-1.8, 2.0, 0.2, 0.9848, 0.1228, 0.1228, 0.0, 0.4, 0.5, 0.05),
)
"""A step, a turned box on it, and a tilted slab."""


def detailed_scene(tendons: bool, pair: bool, boxes: bool, visual: bool) -> SceneSpec:
    """The entity scene with those optional parts. It has the same sizes, to compile little anew."""
    scene = entity_scene(None)
    robot = dataclasses.replace(scene.entities[0], source=models.detailed_robot(tendons, pair))
    terrain = dataclasses.replace(_PLANE, boxes=torch.tensor(TERRAIN_BOXES) if boxes else None)
    entities = [robot, *scene.entities[1:]]
    return dataclasses.replace(scene, entities=entities, terrain=terrain, visual=visual)


def probe_sensors() -> list[SensorSpec]:
    """Sensors for `entity_scene`, of every kind that the suite checks against plain MuJoCo."""
    imu, tip = ObjectRef("site", "robot/imu"), ObjectRef("site", "robot/tip")
    frame_kinds = ("framepos", "framequat", "framelinvel", "frameangvel")
    placed = (
        (imu, ("accelerometer", "velocimeter", "magnetometer")),
        (tip, (*frame_kinds, "framexaxis", "frameyaxis", "framezaxis")),
        (tip, ("framelinacc", "frameangacc", "force", "torque")),
        (ObjectRef("joint", "robot/hip"), ("jointpos", "jointvel", "jointactfrc")),
        (ObjectRef("actuator", "robot/hip"), ("actuatorpos", "actuatorvel", "actuatorfrc")),
        (ObjectRef("body", "robot/trunk"), ("subtreecom", "subtreelinvel", "subtreeangmom")),
    )
    sensors = [SensorSpec(name=kind, kind=kind, obj=obj) for obj, kinds in placed for kind in kinds]
    # `body` is the inertial frame and `xbody` the link's, which the robot keeps apart.
    for label, obj, ref in (
        ("relative", tip, imu),
        ("inertial", ObjectRef("body", "robot/trunk"), None),
        ("link", ObjectRef("xbody", "robot/shin"), None),
    ):
        sensors += [SensorSpec(name=f"{label}_{k}", kind=k, obj=obj, ref=ref) for k in frame_kinds]
    hand, foot = ObjectRef("geom", "robot/hand"), ObjectRef("geom", "robot/foot")
    return [
        *sensors,
        *(
            SensorSpec(name=kind, kind=kind, obj=hand, ref=foot, cutoff=1.0)
            for kind in ("geomdist", "geomnormal", "geomfromto")
        ),
        SensorSpec(name="e_potential", kind="e_potential"),
        SensorSpec(name="e_kinetic", kind="e_kinetic"),
        SensorSpec(name="clipped_gyro", kind="gyro", obj=imu, cutoff=0.6),
    ]


def physics_scene(contact_fields: Sequence[str] = tuple(CONTACT_FIELDS)) -> SceneSpec:
    """Experiments with closed forms, side by side. The stool's sensors have `contact_fields`."""
    yaw = (math.cos(GRIP_YAW / 2), 0.0, 0.0, math.sin(GRIP_YAW / 2))
    grip = dict.fromkeys(("left", "right"), models.GRIP_TARGET)
    stool, cube = ObjectRef("body", "stool/stool"), ObjectRef("geom", "cube/box")
    imu = ObjectRef("site", "block/imu")
    fields = [name for name in CONTACT_FIELDS if name in contact_fields] or ["found"]

    def force(name: str, primary: ObjectRef, other: ObjectRef | None = None) -> ContactSensorSpec:
        return ContactSensorSpec(name=name, primary=primary, secondary=other, fields=("force",))

    return SceneSpec(
        entities=[
            EntitySpec(
                name="mechanisms",
                source=models.MECHANISMS,
                init_state=InitialState(pos=(2, 0, 1), joint_pos={"pendulum": PENDULUM_AMPLITUDE}),
            ),
            _placed("stool", models.stool(), (0, 0, models.STOOL_HEIGHT)),
            _placed("heavy_stool", models.stool(3), (0, -1, models.STOOL_HEIGHT)),
            _placed("ramps", models.RAMPS, (0, 0, 0)),
            _placed(
                "block",
                models.box(models.BLOCK_SIZE, models.BLOCK_MASS),
                (1, -2, models.BLOCK_SIZE[2]),
            ),
            EntitySpec(
                name="gripper",
                source=models.GRIPPER,
                init_state=InitialState(pos=GRIP_POSITION, rot=yaw, ctrl=grip),
            ),
            EntitySpec(
                name="cube",
                source=models.box((models.CUBE_HALF_SIZE,) * 3, models.CUBE_MASS),
                init_state=InitialState(pos=GRIP_POSITION, rot=yaw),
            ),
            EntitySpec(
                name="tray",
                source=models.TRAY,
                init_state=InitialState(pos=(-2, -2, 1)),
                kinematic=True,
            ),
        ],
        terrain=_PLANE,
        sensors=[
            force("stool_on_ground", stool, _TERRAIN),
            force("ground_on_stool", _TERRAIN, stool),
            force("foot_on_any", ObjectRef("geom", "stool/foot2")),
            force("stool_on_tray", stool, ObjectRef("geom", "tray/tray")),
            force("block_on_any", ObjectRef("body", "block/box")),
            force("cube_on_gripper", cube, ObjectRef("subtree", "gripper/palm")),
            force("cube_on_left", cube, ObjectRef("body", "gripper/left")),
            *(
                ContactSensorSpec(
                    name=reduce, primary=stool, fields=fields, reduce=reduce, num_slots=slots
                )
                for reduce, slots in CONTACT_SLOTS.items()
            ),
            SensorSpec(name="gyro", kind="gyro", obj=imu),
            SensorSpec(name="accelerometer", kind="accelerometer", obj=imu),
            SensorSpec(name="touch", kind="touch", obj=ObjectRef("site", "stool/sole")),
            *(
                SensorSpec(name=kind, kind=kind, obj=ObjectRef("joint", "mechanisms/motor"))
                for kind in ("jointlimitpos", "jointlimitvel", "jointlimitfrc")
            ),
            SensorSpec(name="late_velocimeter", kind="velocimeter", obj=imu),
            force("late_contact", ObjectRef("body", "heavy_stool/stool")),
        ],
    )


def height_field_scene() -> SceneSpec:
    """A stool over four terraces on an incline, so that a flipped or transposed grid shows."""
    y, x = torch.meshgrid(torch.linspace(-1.5, 1.5, 13), torch.linspace(-2, 2, 17), indexing="ij")
    heights = 0.08 * x - 0.05 * y + 0.3 * (x > 0) - 0.12 * (y > 0)
    return SceneSpec(
        entities=[_placed("stool", models.stool(), (0, 0, 1))],
        terrain=TerrainSpec(heights=heights, size=(4.0, 3.0), friction=models.FRICTION),
    )


def overflow_scene() -> SceneSpec:
    """Five balls about to land, and room for two contacts."""
    height = models.BALL_RADIUS + 0.005
    return SceneSpec(
        entities=[_placed(f"ball{i}", models.BALL, (0.3 * i, 0, height)) for i in range(5)],
        terrain=_PLANE,
        options=SimOptions(nconmax=2),
    )


def _placed(name: str, source: str, pos: tuple[float, float, float]) -> EntitySpec:
    return EntitySpec(name=name, source=source, init_state=InitialState(pos=pos))
