"""All environments as one USD stage. It is written as text, so the parent needs no USD."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import mujoco
import numpy as np

from unisim.backend.families.physx.collisions import ground_geom, pairs_to_filter
from unisim.backend.families.physx.layout import Link, Mesh, Shape, Tree, ground_mesh, rotation
from unisim.backend.families.physx.parameters import Parameters
from unisim.backend.toolkit import collision_pairs
from unisim.scene.compose import ComposedScene

_HEADER = '#usda 1.0\n(\n metersPerUnit = 1\n kilogramsPerUnit = 1\n upAxis = "Z"\n)\n'
_FASTEST = 1000.0
_GPU_BUFFERS = {
    "gpuMaxRigidContactCount": 2**22,
    "gpuMaxRigidPatchCount": 2**19,
    "gpuFoundLostPairsCapacity": 2**21,
    "gpuFoundLostAggregatePairsCapacity": 2**23,
    "gpuTotalAggregatePairsCapacity": 2**21,
    "gpuCollisionStackSize": 2**26,
}


def stage_text(scene: ComposedScene, parameters: Parameters, description: dict[str, Any]) -> str:
    """Rows are `/World/rows/row0` and so on, each inheriting the class of its variant."""
    classes = [
        _Model(scene, parameters, number, description).text() for number in range(len(scene.models))
    ]
    rows = [
        _prim(f'def Xform "row{row}"', _pose(place), meta=f"inherits = </model{number}>")
        for row, (place, number) in enumerate(
            zip(description["places"], scene.row_model, strict=True)
        )
    ]
    # The filter is inverted, so a group collides only with those that it lists.
    shared = [] if scene.spec.terrain is None else ["ground"]
    names = [f"row{row}" for row in range(scene.num_envs)]
    groups = [_group(name, f"/World/rows/{name}", [name, *shared]) for name in names]
    groups += [_group(name, "/World/ground", [name, *names]) for name in shared]
    # A shape's first friction is one more than its geom's number, by which the worker knows it.
    materials = [_material(f"geom{geom}", geom + 1) for geom in range(scene.model.ngeom)]
    world = [
        _physics_scene(description),
        _prim(
            'def Scope "materials"', [*materials, _material("ground", parameters.friction.ground)]
        ),
        *(_ground(ground_mesh(scene)) for _ in shared),
        _prim('def Xform "rows"', rows),
        _prim('def Scope "groups"', groups),
    ]
    return "\n".join([_HEADER, *classes, _prim('def Xform "World"', world), ""])


def geom_paths(scene: ComposedScene, trees: list[Tree]) -> list[str]:
    """The path of each geom within its row, the whole path of the ground, or else nothing."""
    paths = {
        shape.geom: f"{tree.name}/{link.name}/geom{shape.geom}"
        for tree in trees
        for link in tree.links
        for shape in link.shapes
    }
    ground = ground_geom(scene)
    return ["/World/ground" if i == ground else paths.get(i, "") for i in range(scene.model.ngeom)]


class _Model:
    """One variant of a row, with its links side by side, where their joints are at zero."""

    def __init__(
        self, scene: ComposedScene, parameters: Parameters, number: int, description: dict[str, Any]
    ) -> None:
        self._name, self._trees = f"model{number}", parameters.trees[number]
        self._masses, self._iterations = parameters.masses(number), description["iterations"]
        self._touches, self._apart = collision_pairs(scene.model), pairs_to_filter(scene)
        self._paths = [f"/{self._name}/{path}" for path in geom_paths(scene, self._trees)]
        self._sensors = set(description["sensed_pairs"][:, 0])

    def text(self) -> str:
        return _prim(f'class Xform "{self._name}"', map(self._entity, self._trees))

    def _path(self, tree: Tree, link: Link) -> str:
        return f"/{self._name}/{tree.name}/{link.name}"

    def _entity(self, tree: Tree) -> str:
        geoms = np.ix_(tree.entity.geoms, tree.entity.geoms)
        touches_itself, jointed = self._touches[geoms].any(), len(tree.links) > 1
        self._apart[geoms] &= touches_itself
        articulation = ["PhysicsArticulationRootAPI", "PhysxArticulationAPI"] * jointed
        settings = [
            f"bool physxArticulation:enabledSelfCollisions = {int(touches_itself)}",
            *self._solver("physxArticulation"),
        ] * jointed
        parts: list[str] = []
        poses: dict[Link, tuple[np.ndarray, np.ndarray]] = {}
        for link in tree.links:
            pos, quat = link.pos, link.quat
            if link.parent is not None:
                above, turn = poses[link.parent]
                pos, quat = above + rotation(turn) @ pos, _multiply(turn, quat)
                parts.append(self._joint(tree, link, link.parent))
            poses[link] = pos, quat
            lines = [*_pose(pos, quat), *self._link(link, kinematic=not (jointed or tree.floats))]
            schemas = ["PhysicsRigidBodyAPI", "PhysxRigidBodyAPI", "PhysicsMassAPI"]
            # A shape reports its contacts only if its link does.
            if self._sensors.intersection(shape.geom for shape in link.shapes):
                lines.append("float physxContactReport:threshold = 0")
                schemas.append("PhysxContactReportAPI")
            if tree.floats and link.parent is None:
                lines, schemas = lines + settings, schemas + articulation
            parts.append(_prim(f'def Xform "{link.name}"', lines, schemas))
        if tree.floats or not jointed:
            return _prim(f'def Xform "{tree.name}"', parts)
        # The entity is no rigid body, so a joint to it is a joint to the world, in its own row.
        root = tree.links[0]
        ends = _ends(f"/{self._name}/{tree.name}", self._path(tree, root), root, np.eye(4)[0])
        parts.append(_prim('def PhysicsFixedJoint "mount"', ends))
        return _prim(f'def Xform "{tree.name}"', settings + parts, articulation)

    def _solver(self, schema: str) -> list[str]:
        return [
            f"int {schema}:solverPositionIterationCount = {self._iterations}",
            f"int {schema}:solverVelocityIterationCount = 1",
            f"float {schema}:sleepThreshold = 0",
        ]

    def _link(self, link: Link, kinematic: bool) -> list[str]:
        own, principal = self._masses[link.name], np.zeros(4)
        moments, axes = np.linalg.eigh(own["inertia"])
        mujoco.mju_mat2Quat(principal, (axes * np.linalg.det(axes)).ravel())
        return [
            f"bool physics:kinematicEnabled = {int(kinematic)}",
            f"float physics:mass = {own['mass']:.9g}",
            f"point3f physics:centerOfMass = {_tuple(own['com'])}",
            f"float3 physics:diagonalInertia = {_tuple(moments)}",
            f"quatf physics:principalAxes = {_tuple(principal)}",
            "float physxRigidBody:angularDamping = 0",
            f"float physxRigidBody:maxAngularVelocity = {np.degrees(_FASTEST):.9g}",
            *self._solver("physxRigidBody"),
            *map(self._shape, link.shapes),
        ]

    def _shape(self, shape: Shape) -> str:
        size, scale, schemas = shape.size, None, []
        if shape.hull is not None:
            kind, schemas = "Mesh", ["PhysicsMeshCollisionAPI"]
            lines = [*_mesh(shape.hull), 'uniform token physics:approximation = "convexHull"']
        elif shape.kind == "box":
            kind, lines, scale = "Cube", ["double size = 2"], size
        else:
            kind, lines = shape.kind.title(), [f"double radius = {size[0]:.12g}"]
        if shape.kind == "capsule":
            lines += [f"double height = {2 * size[1]:.12g}", 'uniform token axis = "Z"']
        if apart := np.flatnonzero(self._apart[shape.geom, : shape.geom]).tolist():
            schemas.append("PhysicsFilteredPairsAPI")
            lines.append(f"rel physics:filteredPairs = {_targets(self._paths[g] for g in apart)}")
        if shape.geom in self._sensors:
            schemas.append("PhysxContactReportAPI")
        lines += _pose(shape.pos, shape.quat, scale)
        return _collider(kind, f"geom{shape.geom}", lines, schemas)

    def _joint(self, tree: Tree, link: Link, parent: Link) -> str:
        joint, frame = link.joint, np.eye(4)[0]
        if joint is not None:
            mujoco.mju_quatZ2Vec(frame, joint.axis)
        lines = _ends(self._path(tree, parent), self._path(tree, link), link, frame)
        if joint is None:
            return _prim(f'def PhysicsFixedJoint "weld{link.body}"', lines)
        kind, drive = ("Revolute", "angular") if joint.hinge else ("Prismatic", "linear")
        unit = np.degrees(1) if joint.hinge else 1
        lines += [
            'uniform token physics:axis = "Z"',
            f'uniform token drive:{drive}:physics:type = "force"',
            f"float physxJoint:maxJointVelocity = {unit * _FASTEST:.9g}",
        ]
        if joint.limits is not None:
            lines.append(f"float physics:lowerLimit = {unit * joint.limits[0]:.9g}")
            lines.append(f"float physics:upperLimit = {unit * joint.limits[1]:.9g}")
        schemas = [f"PhysicsDriveAPI:{drive}", "PhysxJointAPI"]
        return _prim(f'def Physics{kind}Joint "{joint.name}"', lines, schemas)


def _physics_scene(description: dict[str, Any]) -> str:
    gravity, on_gpu = np.array(description["gravity"]), description["device"] != "cpu"
    strength = np.linalg.norm(gravity)
    down = gravity / strength if strength else (0, 0, -1)
    lines = [
        f"vector3f physics:gravityDirection = {_tuple(down)}",
        f"float physics:gravityMagnitude = {strength:.9g}",
        f"uint physxScene:timeStepsPerSecond = {round(1 / description['timestep'])}",
        'uniform token physxScene:solverType = "PGS"',
        f'uniform token physxScene:broadphaseType = "{"GPU" if on_gpu else "MBP"}"',
        f"bool physxScene:enableGPUDynamics = {int(on_gpu)}",
        # Without it, the last digits of a row depend on what other rows touch.
        f"bool physxScene:enableEnhancedDeterminism = {int(not on_gpu)}",
        "bool physxScene:enableSceneQuerySupport = 0",
        "bool physxScene:invertCollisionGroupFilter = 1",
        *(f"uint physxScene:{n} = {int(x * description['room'])}" for n, x in _GPU_BUFFERS.items()),
    ]
    return _prim('def PhysicsScene "physics"', lines, ["PhysxSceneAPI"])


def _ground(mesh: Mesh | None) -> str:
    if mesh is None:
        return _collider("Plane", "ground", ['uniform token axis = "Z"'], [])
    lines = [*_mesh(mesh), 'uniform token physics:approximation = "none"']
    return _collider("Mesh", "ground", lines, ["PhysicsMeshCollisionAPI"])


def _collider(kind: str, name: str, lines: list[str], schemas: list[str]) -> str:
    lines = [
        *lines,
        'uniform token purpose = "guide"',
        f"rel material:binding:physics = </World/materials/{name}>",
        "float physxCollision:contactOffset = 0.01",
        "float physxCollision:restOffset = 0",
    ]
    schemas = ["PhysicsCollisionAPI", "PhysxCollisionAPI", "MaterialBindingAPI", *schemas]
    return _prim(f'def {kind} "{name}"', lines, schemas)


def _material(name: str, friction: float) -> str:
    lines = [f"float physics:{kind}Friction = {friction:.9g}" for kind in ("static", "dynamic")]
    return _prim(f'def Material "{name}"', lines, ["PhysicsMaterialAPI"])


def _group(name: str, member: str, meets: list[str]) -> str:
    lines = [
        f"rel collection:colliders:includes = <{member}>",
        f"rel physics:filteredGroups = {_targets(f'/World/groups/{other}' for other in meets)}",
    ]
    return _prim(f'def PhysicsCollisionGroup "{name}"', lines, ["CollectionAPI:colliders"])


def _ends(parent: str, child: str, link: Link, frame: np.ndarray) -> list[str]:
    return [
        f"rel physics:body0 = <{parent}>",
        f"rel physics:body1 = <{child}>",
        f"point3f physics:localPos0 = {_tuple(link.pos)}",
        f"quatf physics:localRot0 = {_tuple(_multiply(link.quat, frame))}",
        f"quatf physics:localRot1 = {_tuple(frame)}",
    ]


def _mesh(mesh: Mesh) -> list[str]:
    vertices, triangles = mesh
    return [
        f"point3f[] points = [{', '.join(map(_tuple, vertices.tolist()))}]",
        f"int[] faceVertexCounts = {[3] * len(triangles)}",
        f"int[] faceVertexIndices = {triangles.ravel().tolist()}",
    ]


def _pose(pos: Any, quat: Any = (1, 0, 0, 0), scale: Any = None) -> list[str]:
    return [
        f"double3 xformOp:translate = {_tuple(pos)}",
        f"quatd xformOp:orient = {_tuple(quat)}",
        f"double3 xformOp:scale = {_tuple((1, 1, 1) if scale is None else scale)}",
        'uniform token[] xformOpOrder = ["xformOp:translate", "xformOp:orient", "xformOp:scale"]',
    ]


def _prim(head: str, lines: Iterable[str], schemas: Iterable[str] = (), meta: str = "") -> str:
    if applied := ", ".join(f'"{schema}"' for schema in schemas):
        meta = f"prepend apiSchemas = [{applied}]"
    return "\n".join([f"{head} ({meta})", "{", *lines, "}"])


def _multiply(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    product = np.zeros(4)
    mujoco.mju_mulQuat(product, first, second)
    return product


def _targets(paths: Iterable[str]) -> str:
    return f"[{', '.join(f'<{path}>' for path in paths)}]"


def _tuple(values: Any) -> str:
    return f"({', '.join(f'{value:.12g}' for value in values)})"
