"""Models as people have them compose to the same physics as tidy ones."""

import codecs

import mujoco
import numpy as np
import pytest

import unisim

CORNERS = np.array([[0, 0, 0], [0.1, 0, 0], [0, 0.2, 0], [0, 0, 0.3]])
FACES = [[0, 2, 1], [0, 1, 3], [0, 3, 2], [1, 2, 3]]
OBJ = "".join(f"v {x} {y} {z}\n" for x, y, z in CORNERS) + "".join(
    f"f {a + 1} {b + 1} {c + 1}\n" for a, b, c in FACES
)
ASCII_STL = (
    "solid part\n"
    + "".join(
        "facet normal 0 0 0\nouter loop\n"
        + "".join("vertex {} {} {}\n".format(*CORNERS[i]) for i in face)
        + "endloop\nendfacet\n"
        for face in FACES
    )
    + "endsolid part\n"
)
# In millimetres, and halved by its node.
DAE = f"""<COLLADA xmlns="http://www.collada.org/2005/11/COLLADASchema" version="1.4.1">
<asset><unit name="mm" meter="0.001"/><up_axis>Z_UP</up_axis></asset>
<library_geometries><geometry id="g"><mesh>
  <source id="p">
    <float_array id="a" count="12">{" ".join(map(str, 2000 * CORNERS.ravel()))}</float_array>
    <technique_common><accessor source="#a" count="4" stride="3"><param name="X" type="float"/>
    <param name="Y" type="float"/><param name="Z" type="float"/></accessor></technique_common>
  </source>
  <vertices id="v"><input semantic="POSITION" source="#p"/></vertices>
  <triangles count="4"><input semantic="VERTEX" source="#v" offset="0"/>
    <p>{" ".join(map(str, np.ravel(FACES)))}</p></triangles>
</mesh></geometry></library_geometries>
<library_visual_scenes><visual_scene id="s">
  <node id="n"><scale>0.5 0.5 0.5</scale><instance_geometry url="#g"/></node>
</visual_scene></library_visual_scenes>
<scene><instance_visual_scene url="#s"/></scene></COLLADA>"""

INERTIAL = """<inertial><mass value="2"/>
  <inertia ixx="0.01" iyy="0.01" izz="0.01" ixy="0" ixz="0" iyz="0"/></inertial>"""
URDF = f"""<robot name="hopper">
  <link name="trunk">{INERTIAL}<collision><geometry><mesh filename="MESH"/></geometry></collision>
  </link>
  <link name="shin">{INERTIAL}<visual><geometry><sphere radius="0.1"/></geometry></visual></link>
  <joint name="knee" type="revolute"><parent link="trunk"/><child link="shin"/>
    <axis xyz="0 1 0"/><limit lower="-1" upper="2" effort="7" velocity="9"/></joint>
</robot>"""
BOXED = URDF.replace('<mesh filename="MESH"/>', '<box size="1 1 1"/>')
BALL = """<body name="ball" pos="0 0 0.3"><freejoint/><geom name="skin" size="0.1" {}/></body>"""
MESHED = """<mujoco><asset><mesh file="gone.stl"/><texture name="t" type="2d" file="gone.png"/>
  <material name="m" texture="t"/></asset><worldbody><body name="ball"><freejoint/>
  <geom size="0.1" material="m"/><geom type="mesh" mesh="gone" {}/></body></worldbody></mujoco>"""


def compose(source, terrain=True):
    entity = unisim.EntitySpec(name="e", source=source)
    ground = unisim.TerrainSpec() if terrain else None
    return unisim.ComposedScene(unisim.SceneSpec(entities=[entity], terrain=ground), 1)


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / next(iter(files))


def corners(model):
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    geom = data.geom(int(np.flatnonzero(model.geom_dataid == 0)[0]))
    return sorted((geom.xpos + model.mesh_vert @ geom.xmat.reshape(3, 3).T).round(5).tolist())


def with_link(link, kind="fixed", inside=""):
    joint = f'<joint name="j" type="{kind}"><parent link="shin"/><child link="more"/>{inside}'
    return BOXED.replace("</robot>", f'<link name="more">{link}</link>{joint}</joint></robot>')


@pytest.mark.parametrize(
    ("name", "files"),
    [
        ("../meshes/part.obj", {"bot/meshes/part.obj": OBJ}),
        ("..\\meshes\\my part.STL", {"bot/meshes/my part.STL": ASCII_STL}),
        ("package://bot/meshes/part.dae", {"bot/meshes/part.dae": DAE}),
        ("package://renamed/meshes/my%20part.obj", {"bot/meshes/my part.obj": OBJ}),
        ("package://other/part.obj", {"other/part.obj": OBJ, "bot/part.obj": "decoy"}),
        ("package://far/part.obj", {"opt/ros/far/part.obj": OBJ}),
        ("file://ROOT/part.obj", {"part.obj": OBJ}),
    ],
)
def test_a_urdf_finds_and_reads_its_mesh(tmp_path, monkeypatch, name, files):
    folder = tmp_path / "my robots é"
    monkeypatch.setenv("ROS_PACKAGE_PATH", str(folder / "opt/ros"))
    text = URDF.replace("MESH", name.replace("ROOT", str(folder)))
    scene = compose(write(folder, {"bot/urdf/bot.urdf": text, **files}))
    assert corners(scene.model) == sorted(CORNERS.tolist())
    written = mujoco.MjModel.from_xml_path(str(scene.write_mjcf(tmp_path / "out", visual=True)))
    assert corners(written) == corners(scene.model)


def test_meshes_of_one_name_in_two_folders_stay_apart(tmp_path):
    text = URDF.replace("MESH", "a/part.obj").replace(
        '<sphere radius="0.1"/>', '<mesh filename="b/part.obj"/>'
    )
    files = {"bot.urdf": text, "a/part.obj": OBJ, "b/part.obj": OBJ.replace("0.3", "3")}
    model = compose(write(tmp_path, files)).build(visual=True)[1]
    assert model.geom_rbound[2] > 5 * model.geom_rbound[1]


def test_a_urdf_floats_unless_it_is_fixed_to_the_world():
    scene = compose(BOXED)
    assert scene.info.entities["e"].mobility == "floating"
    assert scene.info.joints[1].limits == (-1, 2)
    assert scene.info.geoms[1].name == "e/trunk_collision0"
    bolt = '<joint name="b" type="fixed"><parent link="world"/><child link="trunk"/></joint>'
    bolted = BOXED.replace("</robot>", f'<link name="world"/>{bolt}</robot>')
    assert compose(bolted).info.entities["e"].mobility == "fixed"


@pytest.mark.parametrize(
    ("link", "mass"),
    [
        ("", 4),
        ('<collision><geometry><box size="1 1 1"/></geometry></collision>', 4),
        (INERTIAL.replace("0.01", "0"), 6),
        (INERTIAL.replace('izz="0.01"', 'izz="1"'), 6),
    ],
)
def test_a_fixed_link_keeps_its_name_and_weighs_what_it_says(link, mass):
    model = compose(with_link(link)).model
    assert model.body("e/more").parentid == model.body("e/shin").id
    assert model.body_mass[2:].sum() == pytest.approx(mass)


def test_a_mimic_joint_follows():
    mimic = '<mimic joint="knee" multiplier="-2" offset="0.1"/>'
    model = compose(with_link(INERTIAL, "continuous", mimic)).model
    assert (model.eq_obj1id.tolist(), model.eq_obj2id.tolist()) == ([2], [1])
    assert model.eq_data[0, :3].tolist() == [0.1, -2, 0]


@pytest.mark.parametrize("model", [BOXED, f"<mujoco><worldbody>{BALL}</worldbody></mujoco>"])
@pytest.mark.parametrize(
    "save",
    [
        lambda text: codecs.BOM_UTF8 + text.encode(),
        lambda text: text.encode("utf-16"),
        lambda text: f'\n  <?xml version="1.0"?>\n<!-- a -- b -->\n{text}'.encode(),
        lambda text: f'<?xml version="1.0" encoding="latin-1"?><!--é-->{text}'.encode("latin-1"),
    ],
)
def test_a_file_loads_however_it_was_saved(tmp_path, model, save):
    text = model.format("")
    saved = compose(write(tmp_path, {"MODEL.XML": save(text)})).model
    assert saved.names == compose(text).model.names


@pytest.mark.parametrize(
    ("scenery", "skin", "more"),
    [
        ('<light/><geom type="plane" pos="0 0 0.1" size="0 0 1"/>', "", ""),
        ('<geom type="box" size="9 9 0.1"/>', "", ""),
        ('<body name="floor"><geom type="plane" pos="0 0 0.1" size="0 0 1"/></body>', "", ""),
        ('<geom type="plane" size="0 0 1" conaffinity="2"/>', 'contype="2" conaffinity="0"', ""),
        (
            '<geom name="floor" type="plane" size="0 0 1"/>',
            'contype="0" conaffinity="0"',
            '<contact><pair geom1="skin" geom2="floor"/></contact>'
            '<sensor><contact geom1="skin" geom2="floor"/></sensor>',
        ),
    ],
)
def test_a_floor_gives_way_to_the_terrain(scenery, skin, more):
    text = f"<mujoco><worldbody>{scenery}{BALL.format(skin)}</worldbody>{more}</mujoco>"
    model = compose(text).model
    data = mujoco.MjData(model)
    mujoco.mj_step(model, data, 200)
    assert (model.ngeom, data.ncon) == (2, 1)
    assert data.qpos[2] == pytest.approx(0.1, abs=1e-3)


def test_a_floor_stays_where_there_is_no_terrain():
    floor = '<geom type="plane" size="0 0 1"/>'
    text = f"<mujoco><worldbody>{floor}{BALL.format('')}</worldbody></mujoco>"
    assert compose(text, terrain=False).model.ngeom == 2


@pytest.mark.parametrize(
    "scene",
    [
        '<mujoco><include file="my parts/part.xml"/></mujoco>',
        '<mujoco><asset><model name="m" file="my parts/part.xml"/></asset>'
        '<worldbody><attach model="m" body="part" prefix="p_"/></worldbody></mujoco>',
    ],
)
def test_a_part_in_another_folder_brings_its_mesh_and_classes(tmp_path, scene):
    part = """<mujoco><default><default class="solid"><geom type="mesh" mass="3"/></default>
      </default><asset><mesh file="part.obj"/></asset><worldbody>
      <body name="part"><freejoint/><geom class="solid" mesh="part"/></body></worldbody></mujoco>"""
    files = {"scene.xml": scene, "my parts/part.xml": part, "my parts/part.obj": OBJ}
    model = compose(write(tmp_path, files)).model
    assert corners(model) == sorted(CORNERS.tolist())
    assert model.body_mass[2] == 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (URDF.replace("MESH", "gone.stl"), "link 'trunk' needs .*gone.stl"),
        (URDF.replace("MESH", "package://bot/gone.stl"), "link 'trunk'.*package 'bot'"),
        (URDF.replace("MESH", "broken.dae"), "link 'trunk'.*broken.dae', which does not load"),
        (URDF.replace("MESH", "broken.stl"), "link 'trunk'.*broken.stl', which does not load"),
        (with_link("", "continuous"), "mass.*'e/more'"),
        (BOXED.replace('child link="shin"', 'child link="chin"'), "joint|chin"),
        (BOXED.replace("</link>", "", 1), "line [0-9]"),
        (with_link('<xacro:leg xmlns:xacro="http://ros.org/wiki/xacro"/>'), "xacro macros"),
        (MESHED.format('mass="0"'), "mesh 'gone' needs"),
        (MESHED.format('contype="0" conaffinity="0"'), "mesh 'gone' needs"),
        ('<mujoco><include file="gone.xml"/></mujoco>', "gone.xml"),
        ("<mujoco><worldbody><body name='b'><joint/></body></worldbody></mujoco>", "mass.*'e/b'"),
        ("<sdf><model/></sdf>", "sdf"),
        ('<robot name="bot"/>', "has no <link>"),
        ("", "no element"),
    ],
)
def test_what_cannot_work_is_named_with_its_file(tmp_path, text, message):
    path = write(tmp_path, {"bot.xml": text, "broken.dae": "<COLLADA", "broken.stl": "oid sha256"})
    with pytest.raises(unisim.InvalidRequestError, match=f"bot.xml.*(?:{message})"):
        compose(path)


def drawn(geometry, more=""):
    return BOXED.replace('<sphere radius="0.1"/></geometry>', f"{geometry}</geometry>{more}")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("text", "shapes"),
    [
        (drawn('<sphere radius="0.1"/>', '<material name="a"/><material name="b"/>'), 3),
        (drawn('<mesh filename="painted.dae"/>'), 3),
        (drawn('<sphere radius="0"/>'), 2),
    ],
    ids=["two materials", "a broken texture", "no size"],
)
def test_a_flaw_in_how_a_link_looks_changes_nothing_else(tmp_path, text, shapes):
    painted = DAE.replace(
        '<instance_geometry url="#g"/>',
        '<instance_geometry url="#g"><bind_material><technique_common><instance_material'
        ' symbol="m" target="#gone"/></technique_common></bind_material></instance_geometry>',
    )
    scene = compose(write(tmp_path, {"bot.urdf": text, "painted.dae": painted}))
    assert scene.build(visual=True)[1].ngeom == shapes


@pytest.mark.parametrize(
    ("text", "shapes"),
    [
        (drawn('<mesh filename="gone.stl"/>'), 2),
        (drawn('<mesh filename="broken.dae"/>'), 2),
        (MESHED.format('contype="0" conaffinity="0" mass="0"'), 2),
    ],
)
def test_a_file_that_is_only_drawn_is_left_out_with_a_note(tmp_path, text, shapes):
    path = write(tmp_path / "own", {"bot.xml": text, "broken.dae": "<COLLADA"})
    with pytest.warns(UserWarning, match="(gone.stl|broken.dae).*only drawn"):
        copy = write(tmp_path / "copy", unisim.pack_model(path))
        assert [compose(p).build(visual=True)[1].ngeom for p in (path, copy)] == [shapes] * 2


def test_a_point_mass_moves_as_one():
    point = INERTIAL.replace("0.01", "0").replace("<mass", '<origin xyz="0 0.1 0"/><mass')
    with pytest.warns(UserWarning, match="'more' a moment of inertia of zero"):
        model = compose(with_link(point, "continuous")).model
    assert model.dof_M0[-1] == pytest.approx(2 * 0.1**2, rel=1e-6)
