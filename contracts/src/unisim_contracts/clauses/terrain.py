"""The ground: scanning it, and standing on it."""

from __future__ import annotations

import numpy as np

from unisim import ObjectRef, UnsupportedError
from unisim_contracts import models, scenes, states
from unisim_contracts.checks import EXACT, ROUNDING, expect_close, expect_refusal
from unisim_contracts.clause import clause
from unisim_contracts.clauses.contacts import SINKING
from unisim_contracts.rig import Rig, to_array
from unisim_contracts.rotations import matrix, quaternion, unit
from unisim_contracts.subject import Lacks, Subject

_OFFSETS = np.array([[0.0, 0.0], [0.37, 0.0], [-0.11, 0.53], [-0.9, -0.71], [3.1, 2.9]])


def _expect_scans(rig: Rig, frame: ObjectRef, what: str, flat: bool) -> None:
    keys = [f"{frame.type}_pos", f"{frame.type}_quat"]
    index = rig.info.index(frame.type, frame.name)
    pos, quat = (views[:, index] for views in rig.oracle.predict(rig.read(), keys).values())
    for alignment in ("yaw", "world", "base"):
        scan = rig.backend.bind_height_scanner(frame, rig.tensor(_OFFSETS), alignment).scan()
        label = f"{what}, aligned to {alignment}"
        expect_close(f"{label}: the frame", to_array(scan.frame_pos), pos, ROUNDING)
        for row, (points, hit) in enumerate(
            zip(to_array(scan.points), to_array(scan.hit), strict=True)
        ):
            axes = matrix(quat[row])[:2, :2]
            if alignment != "base":
                cos, sin = unit(axes[:, 0]) if alignment == "yaw" else (1, 0)
                axes = np.array([[cos, -sin], [sin, cos]])
            xy = pos[row, :2] + _OFFSETS @ axes.T
            expect_close(f"{label}: the points of environment {row}", points[:, :2], xy, ROUNDING)
            heights = np.array([0.0 if flat else rig.oracle.ground_height(p) for p in xy], float)
            over = ~np.isnan(heights)
            expect_close(f"{label}: the hits of environment {row}", hit, over, EXACT)
            expect_close(
                f"{label}: the heights of environment {row}",
                points[over, 2],
                heights[over],
                ROUNDING,
            )


@clause
def height_scan_plane(subject: Subject) -> None:
    """A scanner follows its frame over a plane, through steps and resets."""
    rig, rng, frame = subject.entities, subject.rng("height scan"), ObjectRef("site", "robot/imu")
    rig.restart(**states.airborne(rig, rng))
    _expect_scans(rig, frame, "After a reset", flat=True)
    rig.step()
    _expect_scans(rig, frame, "After a step", flat=True)
    rig.write([2], **states.airborne(rig, rng, spread=15))
    _expect_scans(rig, frame, "After a teleport", flat=True)


def _height_field(subject: Subject) -> Rig:
    if not subject.declared.get_scene_capabilities().height_field:
        with expect_refusal("An undeclared height field", UnsupportedError, "height"):
            subject.create(scenes.height_field_scene())
        raise Lacks("height fields are not declared")

    def build() -> Rig:
        rig = Rig(subject.create(scenes.height_field_scene()))
        rig.bind("geom_pos")
        rig.backend.materialize()
        return rig

    return subject.shared("height field", build)


@clause
def height_scan_field(subject: Subject) -> None:
    """A scan of a height field matches rays cast by plain MuJoCo, and misses beyond the edge."""
    rig, rng = _height_field(subject), subject.rng("height field")
    for _ in range(2 if subject.quick else 10):
        position = rng.uniform((-2, -1.5, 2), (2, 1.5, 3), (len(rig.rows), 3))
        rig.restart(qpos=np.hstack([position, unit(rng.normal(size=(len(rig.rows), 4)))]))
        _expect_scans(rig, ObjectRef("body", "stool/stool"), "After a reset", flat=False)


@clause
def height_field_contact(subject: Subject) -> None:
    """Bodies rest on the height field where the scanner sees it."""
    rig = _height_field(subject)

    def ground(xy: np.ndarray) -> float:
        return rig.oracle.ground_height(xy) or 0.0

    # Each terrace has the same incline.
    spots = np.array([[-1.1, -0.8], [1.2, -0.7], [-0.9, 0.9], [1.3, 0.85], [0.7, -1.1]])
    rise = [(ground(spots[0] + 0.1 * step) - ground(spots[0])) / 0.1 for step in np.eye(2)]
    forward, normal = unit([1, 0, rise[0]]), unit([-rise[0], -rise[1], 1])
    quat = quaternion(np.stack([forward, np.cross(normal, forward), normal], axis=1))
    lift = (models.STOOL_HEIGHT + 0.005) / normal[2]
    rig.restart(qpos=np.array([[*xy, ground(xy) + lift, *quat] for xy in spots]))
    feet = rig.step(15)["geom_pos"][:, rig.info.entity("stool").geoms]
    gaps = [[(foot[2] - ground(foot[:2])) * normal[2] for foot in row] for row in feet]
    expect_close("The height of each foot's centre", gaps, models.FOOT_RADIUS, SINKING)


@clause
def terrain_boxes(subject: Subject) -> None:
    """A scan sees the tops of boxes as plain MuJoCo's rays do, and bodies rest on them."""
    if not subject.declared.get_scene_capabilities().terrain_boxes:
        with expect_refusal("An undeclared terrain of boxes", UnsupportedError, "boxes"):
            subject.create(scenes.detailed_scene(False, False, boxes=True, visual=False))
        raise Lacks("boxes are not declared")
    rig, rng = subject.detailed, subject.rng("terrain boxes")
    box, half_height = rig.info.entity("object").root_qpos.start, models.OBJECT_SIZES[0][2]
    qpos = rig.default("qpos")
    spots = np.array([[-2.55, 1.75, 0.2], [-3.2, 2.1, 0.45], [-3.0, 3.0, 0.0]])[[0, 1, 2, 1, 0]]
    qpos[:, box : box + 3] = spots + np.array([0, 0, half_height + 0.005])
    rig.restart(qpos=qpos)
    now = rig.step(15)
    rest = now["qpos"][:, box + 2] - half_height
    expect_close("The height at which the object rests", rest, spots[:, 2], SINKING)

    offsets = rig.tensor(rng.uniform((-1, -1), (2, 1), (60, 2)))
    scanner = rig.backend.bind_height_scanner(ObjectRef("body", "object/box"), offsets, "world")
    points = to_array(scanner.scan().points)[1]
    rays = np.array([[(x, y, 5.0), (0.0, 0.0, -1.0)] for x, y, _ in points])
    drops = rig.oracle.cast(now, 1, rays, [0], rig.body("object/box"))[:, 0]
    expect_close("The scanned heights", points[:, 2], 5 - drops, ROUNDING)


CLAUSES = (height_scan_plane, height_scan_field, height_field_contact, terrain_boxes)
