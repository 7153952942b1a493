"""The files that Isaac would import, read back by other parsers and compared with the scene."""

import dataclasses

import mujoco
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from unisim import TerrainSpec
from unisim.backend.families.physx.collisions import pairs_to_filter
from unisim.backend.families.physx.layout import ground_mesh, rotation

Geom, Joint = mujoco.mjtGeom, mujoco.mjtJoint
DIRECTIONS = np.random.default_rng(0).normal(size=(40, 3))
DIRECTIONS /= np.linalg.norm(DIRECTIONS, axis=1, keepdims=True)


def reach(model, data, geom, kind=None):
    """How far a geom extends along each of `DIRECTIONS`, which fixes a convex shape."""
    local, size = DIRECTIONS @ data.geom_xmat[geom].reshape(3, 3), model.geom_size[geom]
    kind = Geom(kind or model.geom_type[geom])
    if kind == Geom.mjGEOM_MESH:
        mesh = model.mesh(model.geom_dataid[geom])
        own = (local @ model.mesh_vert[mesh.vertadr[0] :][: mesh.vertnum[0]].T).max(1)
    else:
        along = abs(local[:, 2]) * size[1]
        own = {
            Geom.mjGEOM_SPHERE: size[0],
            Geom.mjGEOM_CAPSULE: size[0] + along,
            Geom.mjGEOM_CYLINDER: size[0] * np.hypot(*local.T[:2]) + along,
            Geom.mjGEOM_ELLIPSOID: np.linalg.norm(local * size, axis=1),
            Geom.mjGEOM_BOX: abs(local) @ size,
        }[kind]
    return DIRECTIONS @ data.geom_xpos[geom] + own


def expect_same_entity(spec, tree, source, data, cylinder=None):
    """`spec` has the tree's root link at the origin. It is posed like `data`, and compared."""
    root = tree.links[0]
    body = spec.body(root.name)
    body.pos, body.quat = data.xpos[root.body], data.xquat[root.body]
    model = spec.compile()
    loaded = mujoco.MjData(model)
    for link in (link for link in tree.links if link.joint):
        was, now = source.joint(source.body_jntadr[link.body]), model.joint(link.joint.name)
        loaded.qpos[now.qposadr] = data.qpos[was.qposadr] - was.qpos0
        assert (now.type, now.limited) == (was.type, was.limited)
        assert_allclose(now.range, (was.range - was.qpos0) * was.limited, atol=1e-6)
    mujoco.mj_forward(model, loaded)

    def tensor(m, d, i):
        return d.ximat[i].reshape(3, 3) * m.body_inertia[i] @ d.ximat[i].reshape(3, 3).T

    for i in tree.entity.bodies:
        j = model.body(f"link{i}").id
        assert_allclose(loaded.xmat[j], data.xmat[i], atol=1e-5)
        assert_allclose(model.body_mass[j], source.body_mass[i], atol=2e-6)
        if source.body_mass[i]:
            assert_allclose(loaded.xipos[j], data.xipos[i], atol=1e-6)
            assert_allclose(tensor(model, loaded, j), tensor(source, data, i), atol=1e-7)
    assert model.ngeom == len(tree.entity.geoms)
    for i in tree.entity.geoms:
        j = model.geom(f"geom{i}").id
        kind = cylinder if model.geom_type[j] == Geom.mjGEOM_CYLINDER.value else None
        # A hull of 62 vertices lies within 7 % of the round shape that it stands for.
        faceted = source.geom_type[i] in (Geom.mjGEOM_CYLINDER.value, Geom.mjGEOM_ELLIPSOID.value)
        slack = 0.07 * source.geom_size[i].max() if faceted else 1e-6
        assert_allclose(reach(model, loaded, j, kind), reach(source, data, i), atol=slack)


def test_each_urdf_has_the_kinematics_inertia_and_shapes_of_its_entity(
    make, scene, tumbling, tmp_path
):
    backend = make("isaacgym", scene)
    files = backend._prepare(tmp_path)["files"]
    assert len(files) == 2
    for source, trees, names in zip(
        backend.scene.models, backend._parameters.trees, files, strict=True
    ):
        for tree, name in zip(trees, names, strict=True):
            spec = mujoco.MjSpec.from_file(str(tmp_path / name))
            spec.compiler.fusestatic = False
            expect_same_entity(spec, tree, source, tumbling(source), Geom.mjGEOM_CAPSULE.value)


def test_the_ground_mesh_lies_where_rays_meet_the_height_field(make, scene):
    heights = torch.rand(4, 6, generator=torch.Generator().manual_seed(0)) - 0.3
    terrain = TerrainSpec(heights=heights, size=(5.0, 2.0))
    composed = make("isaacgym", dataclasses.replace(scene, terrain=terrain)).scene
    vertices, triangles = ground_mesh(composed)
    model, corners = composed.model, vertices[triangles]
    assert len(triangles) == 2 * 3 * 5
    assert (np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])[:, 2] > 0).all()
    for x, y, z in corners.mean(1):
        above, down = np.array([x, y, 5]), np.array([0, 0, -1.0])
        fall = mujoco.mj_rayHfield(model, composed.default_data(model), 0, above, down)
        assert 5 - fall == pytest.approx(z, abs=1e-5)


class Stage:
    """The exported stage, as OpenUSD's physics parser describes it."""

    def __init__(self, backend, folder):
        from pxr import Usd, UsdPhysics

        self.description = backend._prepare(folder)
        self.usd = Usd.Stage.Open(str(folder / self.description["stage"]))
        self.parts = {}
        for kind, (paths, parts) in UsdPhysics.UsdPhysicsLoadStageFromPrimRange(
            self.usd, ["/World"]
        ).items():
            assert all(part.isValid for part in parts)
            self.parts[kind.name] = {
                str(path): part for path, part in zip(paths, parts, strict=True)
            }

    def under(self, prefix, suffix):
        return {
            path: part
            for kind, parts in self.parts.items()
            for path, part in parts.items()
            if kind.endswith(suffix) and path.startswith(prefix)
        }

    def rebuild(self, entity):
        """An entity as a MuJoCo spec, placed by its joints' frames alone."""
        spec = mujoco.MjSpec()
        spec.compiler.degree = True
        joints = {str(j.body1): (p, j) for p, j in self.under(entity, "Joint").items() if j.body0}
        for path in sorted(self.under(entity, "RigidBody"), key=lambda p: (p[-5:] != "chor0", p)):
            name, get = path.rpartition("/")[2], self.usd.GetPrimAtPath(path).GetAttribute
            if path not in joints:
                body = spec.worldbody.add_body(name=name)
            else:
                body = self._add_child(spec, name, *joints[path])
            body.explicitinertial, body.mass = True, get("physics:mass").Get()
            body.ipos, body.inertia = (
                get(f"physics:{x}").Get() for x in ("centerOfMass", "diagonalInertia")
            )
            body.iquat = wxyz(get("physics:principalAxes").Get())
            for where, shape in self.under(f"{path}/", "Shape").items():
                self._add_shape(spec, body, where, shape)
        return spec

    def _add_child(self, spec, name, path, joint):
        quat, inner = np.zeros(4), wxyz(joint.localPose1Orientation)
        mujoco.mju_mulQuat(quat, wxyz(joint.localPose0Orientation), inner * (1, -1, -1, -1))
        pos = joint.localPose0Position - rotation(quat) @ joint.localPose1Position
        body = spec.body(joint.body0.name).add_body(name=name, pos=pos, quat=quat)
        if joint.type.name != "FixedJoint":
            assert joint.drive.enabled and not joint.drive.acceleration
            assert joint.drive.stiffness == 0 and joint.drive.forceLimit > 1e30
            body.add_joint(
                name=path.rpartition("/")[2],
                type=Joint.mjJNT_HINGE if joint.type.name == "RevoluteJoint" else Joint.mjJNT_SLIDE,
                axis=rotation(inner)[:, "XYZ".index(joint.axis.name)],
                range=(joint.limit.lower, joint.limit.upper) if joint.limit.enabled else (0, 0),
            )
        return body

    def _add_shape(self, spec, body, path, shape):
        name, kind = path.rpartition("/")[2], shape.type.name
        geom = body.add_geom(name=name, pos=shape.localPos, quat=wxyz(shape.localRot))
        if kind == "SphereShape":
            geom.size[0] = shape.radius
        elif kind == "CubeShape":
            geom.type, geom.size = Geom.mjGEOM_BOX, shape.halfExtents
        elif kind == "CapsuleShape":
            assert shape.axis.name == "Z"
            geom.type, geom.size = Geom.mjGEOM_CAPSULE, (shape.radius, shape.halfHeight, 0)
        else:
            assert shape.approximation == "convexHull"
            points = self.usd.GetPrimAtPath(path).GetAttribute("points").Get()
            spec.add_mesh(name=name, uservert=np.ravel(points))
            geom.type, geom.meshname = Geom.mjGEOM_MESH, name


def wxyz(quat):
    return np.array([quat.GetReal(), *quat.GetImaginary()])


@pytest.fixture
def staged(make, scene, tmp_path):
    pytest.importorskip("pxr")
    backend = make("isaacsim", scene)
    return backend, Stage(backend, tmp_path)


def test_each_row_of_the_stage_has_the_entities_of_its_variant(staged, tumbling):
    backend, stage = staged
    for row, number in enumerate(backend.scene.row_model):
        source = backend.scene.models[number]
        for tree in backend._parameters.trees[number]:
            spec = stage.rebuild(f"/World/rows/row{row}/{tree.name}/")
            expect_same_entity(spec, tree, source, tumbling(source))


def test_the_stage_starts_with_every_joint_closed_and_each_row_at_its_place(staged):
    backend, stage = staged
    bodies, places = stage.parts["RigidBody"], stage.description["places"]

    def end(body, pos, quat):
        if not body:
            return np.c_[pos, rotation(wxyz(quat))]
        turn = rotation(wxyz(bodies[str(body)].rotation))
        return np.c_[bodies[str(body)].position + turn @ pos, turn @ rotation(wxyz(quat))]

    joints = stage.under("/", "Joint").values()
    assert len(joints) == 3 * 6 and len(np.unique(places, axis=0)) == 3
    for j in joints:
        first = end(j.body0, j.localPose0Position, j.localPose0Orientation)
        assert_allclose(
            first, end(j.body1, j.localPose1Position, j.localPose1Orientation), atol=1e-5
        )
    mark = backend.info.entity("mark").bodies[0]
    kinematic = {path: body.position for path, body in bodies.items() if body.kinematicBody}
    assert list(kinematic) == [f"/World/rows/row{row}/entity3/link{mark}" for row in range(3)]
    assert_allclose(list(kinematic.values()), places + np.array([0, -1, 2]))
    roots = [[root.name for root in a.rootPrims] for a in stage.parts["Articulation"].values()]
    assert (
        sorted(roots)
        == [[f"link{backend.info.index('body', 'robot/trunk')}"]] * 3 + [["mount"]] * 3
    )


def test_the_stage_keeps_rows_apart_and_filters_pairs_within_them(staged):
    backend, stage = staged
    groups, found = stage.parts["CollisionGroup"], set()
    assert stage.usd.GetAttributeAtPath(
        "/World/physics.physxScene:invertCollisionGroupFilter"
    ).Get()
    assert {g.name for g in groups["/World/groups/ground"].filteredGroups} >= {"row0", "row2"}
    for path, shape in stage.under("/World/rows/", "Shape").items():
        row, geom = path.split("/")[3], int(path.rpartition("geom")[2])
        (group,) = shape.collisionGroups
        assert {g.name for g in groups[str(group)].filteredGroups} == {row, "ground"}
        assert stage.parts["RigidBodyMaterial"][str(shape.materials[0])].staticFriction == geom + 1
        for other in shape.filteredCollisions:
            assert str(other).split("/")[3] == row
            found.add((geom, int(other.name.removeprefix("geom"))))
    assert found == set(map(tuple, np.argwhere(np.tril(pairs_to_filter(backend.scene))))) != set()
    (ground,) = stage.parts["PlaneShape"].values()
    assert [group.name for group in ground.collisionGroups] == ["ground"]
