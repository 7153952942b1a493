"""A packed model loads as the same model, with none of the original files left."""

import shutil

import mujoco
import numpy as np
import pytest

import unisim

FACES = "f 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"
INERTIAL = (
    '<inertial><mass value="1"/><inertia ixx="1" iyy="1" izz="1" ixy="0" ixz="0" iyz="0"/>'
    "</inertial>"
)


def tetrahedron(size):
    return f"v 0 0 0\nv {size} 0 0\nv 0 {size} 0\nv 0 0 {size}\n{FACES}"


def body(name, mesh):
    return f'<body name="{name}"><joint/><geom type="mesh" mesh="{mesh}"/></body>'


def link(name, mesh):
    shape = f'<collision><geometry><mesh filename="{mesh}"/></geometry></collision>'
    return f'<link name="{name}">{INERTIAL}{shape}</link>'


PROJECTS = {
    "includes and an absolute mesh folder": {
        "robot/main.xml": """<mujoco><!-- a -- b --><compiler meshdir="HOME/meshes"/>
            <asset><mesh file="a.obj"/></asset><include file="parts/leg.xml"/>
            <worldbody><body name="b" pos="0.123456789012 0 0"><joint/>
            <geom type="mesh" mesh="a"/><include file="HOME/shared/toe.xml"/></body></worldbody>
            </mujoco>""",
        "robot/parts/leg.xml": '<mujoco><include file="assets.xml"/></mujoco>',
        "robot/parts/assets.xml": '<mujoco><asset><mesh name="toe" file="HOME/other/a.obj"/>'
        "</asset></mujoco>",
        "shared/toe.xml": f"<mujocoinclude>{body('toe', 'toe')}</mujocoinclude>",
        "meshes/a.obj": tetrahedron(1),
        "other/a.obj": tetrahedron(2),
    },
    "an attached model": {
        "arm/main.xml": """<mujoco><asset><mesh file="a.obj"/>
            <model name="hand" file="../hand/main.xml"/></asset>
            <worldbody><body name="b"><joint/><geom type="mesh" mesh="a"/>
            <attach model="hand" body="palm" prefix="hand/"/></body></worldbody></mujoco>""",
        "arm/a.obj": tetrahedron(1),
        "hand/main.xml": '<mujoco><compiler meshdir="m"/><asset><mesh file="a.obj"/></asset>'
        f"<worldbody>{body('palm', 'a')}</worldbody></mujoco>",
        "hand/m/a.obj": tetrahedron(2),
    },
    "a ROS package": {
        "dog/urdf/café (2).urdf": f"""<robot name="dog">{link("a", "package://dog/m/a.obj")}
            {link("b", "file://HOME/other/a.obj")}<joint name="j" type="continuous">
            <parent link="a"/><child link="b"/></joint></robot>""",
        "dog/m/a.obj": tetrahedron(1),
        "other/a.obj": tetrahedron(2),
    },
}


def write(folder, files):
    """Returns the path of the first."""
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str):
            content = content.replace("HOME", str(folder)).encode()
        (folder / name).write_bytes(content)
    return folder / next(iter(files))


@pytest.mark.parametrize("project", PROJECTS)
def test_a_packed_model_is_the_same_without_its_original_files(project, tmp_path):
    path = write(tmp_path / "project", PROJECTS[project])
    original, files = unisim.load_model(path).compile(), unisim.pack_model(path)
    shutil.rmtree(tmp_path / "project")
    copy = unisim.load_model(write(tmp_path / "copy", files)).compile()
    assert original.nmesh == 2 and copy.names == original.names
    for field in ("mesh_vert", "geom_dataid", "geom_size", "body_pos", "body_mass", "body_inertia"):
        np.testing.assert_array_equal(getattr(copy, field), getattr(original, field))


def test_a_model_that_names_no_file_is_kept_byte_for_byte(tmp_path):
    text = b"<mujoco> <!-- By me. --> <worldbody/></mujoco>"
    assert unisim.pack_model(write(tmp_path, {"m.xml": text})) == {"m.xml": text}


def test_text_that_only_mujoco_can_parse_is_refused(tmp_path):
    path = write(tmp_path, {"m.xml": '<mujoco model="a & b"><worldbody/></mujoco>'})
    assert isinstance(unisim.load_model(path), mujoco.MjSpec)
    with pytest.raises(unisim.UnsupportedError, match="m.xml' cannot be copied"):
        unisim.pack_model(path)
