"""What is not carried over to PhysX is refused by name, before any engine starts."""

import ast
import dataclasses
import sys
from pathlib import Path

import pytest

import unisim.backend
from unisim import (
    ContactSensorSpec,
    EntitySpec,
    ObjectRef,
    SceneSpec,
    TerrainSpec,
    UnavailableError,
    UnsupportedError,
    create_backend,
    get_profile,
)

NAMES = ("isaacgym", "isaacsim", "ovphysx")
WORKER_FILES = ["families/physx/tensor_world", *(f"{n}/engine" for n in ("families/physx", *NAMES))]
CHILD = '<body name="b"><joint name="j" {}/><geom name="h" size=".1"/></body>'
ARM = CHILD.format("")
FREE = "<freejoint/>"


@pytest.mark.parametrize(
    ("inside", "rest", "message"),
    [
        (FREE + '<geom name="c" size=".1" condim="4"/>', "", "condim over 3 .geom 'e/c'"),
        ('<joint name="f" type="free" damping="1"/>', "", "on a free joint .joint 'e/f'"),
        ('<joint/><joint axis="1 0 0"/>', "", "several joints on one body .body 'e/a'"),
        (FREE + CHILD.format('range="0 400"'), "", "beyond a whole turn .joint 'e/j'"),
        (ARM, "", "across a joint that has no <exclude> .geom 'e/g'"),
        ('<geom name="p" type="plane" size="1 1 1"/>' + ARM, "", "terrain .geom 'e/p'"),
        (FREE + ARM, '<equality><joint name="q" joint1="j"/></equality>', "equality 'e/q'"),
        (
            FREE + ARM,
            '<actuator><motor joint="j"/><motor joint="j"/></actuator>',
            "several actuators on one joint .joint 'e/j'",
        ),
        (
            FREE + '<geom name="c" size=".1" contype="2" conaffinity="2"/>'
            '<body><joint/><geom size=".1"/>'
            '<body><joint/><geom size=".1" contype="3"/></body></body>',
            "",
            "not with the terrain .geom 'e/c'",
        ),
    ],
)
def test_a_feature_that_would_be_dropped_is_refused(make, inside, rest, message):
    body = f'<body name="a"><geom name="g" size=".1"/>{inside}</body>'
    entity = EntitySpec(name="e", source=f"<mujoco><worldbody>{body}</worldbody>{rest}</mujoco>")
    with pytest.raises(UnsupportedError, match=message):
        make("isaacsim", SceneSpec(entities=[entity], terrain=TerrainSpec()))


def test_isaac_gym_refuses_the_force_of_a_contact_when_it_is_bound(make, scene):
    ground = ObjectRef("geom", "terrain")
    sensor = ContactSensorSpec(name="feet", primary=ground, fields=("found", "force"))
    backend = make("isaacgym", dataclasses.replace(scene, sensors=[sensor]))
    with pytest.raises(UnsupportedError, match="force in contact sensor 'feet'"):
        backend.bind_sensor_data(["feet"])


def test_damping_is_not_written_to_a_free_joint(make, scene):
    reset = make("isaacgym", scene).bind_packed_reset()
    reset.randomize("dof_damping", None, 0.1, "add")
    with pytest.raises(UnsupportedError, match="'dof_damping' on the free joint"):
        reset.commit()
    assert not reset.pending


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_an_interpreter_without_the_engine_is_named(make, scene, name, monkeypatch):
    monkeypatch.setenv(f"UNISIM_{name.upper()}_PYTHON", sys.executable)
    if get_profile(name).is_installed():
        pytest.skip(f"{name} is installed")
    with pytest.raises(UnavailableError, match=f"UNISIM_{name.upper()}_PYTHON"):
        create_backend(name, scene, 1)
    # Past that check, the whole description crosses to a real worker before its import fails.
    with pytest.raises(UnavailableError, match=f"No module named '{name}'"):
        make(name, scene).materialize()


@pytest.mark.parametrize("file", WORKER_FILES)
def test_what_the_worker_loads_suits_python_3_8_and_needs_no_unisim(file):
    text = (Path(unisim.backend.__file__).parent / f"{file}.py").read_text()
    nodes = ast.walk(ast.parse(text, feature_version=(3, 8)))
    imports = [ast.unparse(node) for node in nodes if isinstance(node, ast.Import | ast.ImportFrom)]
    assert imports and not [line for line in imports if "unisim" in line or "from ." in line]
