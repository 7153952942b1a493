"""`unilab new`, on one small quadruped that is written in several ways."""

import os
import subprocess
import sys
import tomllib
from pathlib import Path

import mujoco
import numpy as np
import pytest
import torch
import yaml

import unilab
import unisim
from unilab.cli import main
from unilab.scaffold import recipe as recipes
from unilab.scaffold.reference import RECIPE_FILE, ROBOT, reference_value
from unilab.scaffold.servos import Choices
from unilab.training.symmetry import find_mirrors

LEGS = {"hr": (-0.2, -0.1), "fl": (0.2, 0.1), "fr": (0.2, -0.1), "hl": (-0.2, 0.1)}
JOINTS = [f"{leg}_{joint}" for leg in LEGS for joint in ("roll", "hip", "knee")]
OBJ = "v 0 0 0\nv .1 0 0\nv 0 .1 0\nv 0 0 .1\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"
FOOT = '<geom size="0.02" pos="0 0 -0.2"/>'


def mjcf(more="", inside="", knee='range="-2.7 -0.5"', foot=FOOT, root="<freejoint/>"):
    def mass(kg):
        return f'<inertial pos="0 0 0" mass="{kg}" diaginertia="{f"{kg / 100} " * 3}"/>'

    legs = "".join(
        f"""<body name="{n}_hip" pos="{x} {y} 0">{mass(0.5)}<joint name="{n}_roll" axis="1 0 0"/>
        <body name="{n}_thigh">{mass(0.5)}<joint name="{n}_hip" axis="0 1 0"/>
        <body name="{n}_shin" pos="0 0 -0.2">{mass(0.2)}<joint name="{n}_knee" axis="0 1 0" {knee}/>
        <geom type="capsule" size="0.01" fromto="0 0 0 0 0 -0.2"/>{foot}</body></body></body>"""
        for n, (x, y) in LEGS.items()
    )
    return f"""<mujoco><compiler angle="radian"/><worldbody><body name="trunk" pos="0 0 1">{root}
      {mass(7)}<geom type="box" size="0.2 0.1 0.05"/>{legs}{inside}
      </body></worldbody>{more}</mujoco>"""


def urdf():
    def link(name, kg, shape=""):
        moments = " ".join(f'i{a}{a}="{kg / 100}"' for a in "xyz") + ' ixy="0" ixz="0" iyz="0"'
        inertial = f'<inertial><mass value="{kg}"/><inertia {moments}/></inertial>' * bool(kg)
        return f'<link name="{name}">{inertial}{shape}</link>\n'

    def joint(name, kind, parent, child, at="0 0 0", axis="0 1 0", limit=""):
        return f"""<joint name="{name}" type="{kind}"><parent link="{parent}"/><axis xyz="{axis}"/>
          <child link="{child}"/><origin xyz="{at}"/><limit effort="20" {limit}/></joint>\n"""

    shell = '<visual><geometry><mesh filename="package://dog/shell.obj"/></geometry></visual>'
    ball = '<collision><geometry><sphere radius="0.02"/></geometry></collision>'
    parts = [link("footprint", 0), link("trunk", 7, shell)]
    parts.append(joint("lift", "fixed", "footprint", "trunk", "0 0 0.3"))
    for n, (x, y) in LEGS.items():
        hip, thigh, shin, foot = (f"{n}_{part}" for part in ("hip", "thigh", "shin", "foot"))
        bend = 'lower="-2.7" upper="-0.5"'
        parts += [link(hip, 0.5), link(thigh, 0.5), link(shin, 0.2), link(foot, 0, ball)]
        parts.append(joint(f"{n}_roll", "continuous", "trunk", hip, f"{x} {y} 0", "1 0 0"))
        parts.append(joint(f"{n}_hip", "continuous", hip, thigh))
        parts.append(joint(f"{n}_knee", "revolute", thigh, shin, "0 0 -0.2", limit=bend))
        parts.append(joint(f"{n}_ankle", "fixed", shin, foot, "0 0 -0.2"))
    return f'<robot name="dog">\n{"".join(parts)}</robot>'


def work_out(file, chosen):
    return recipes.work_out(unisim.load_model(file), chosen)


def actuators(element):
    return f"<actuator>{''.join(element.format(joint) for joint in JOINTS)}</actuator>"


def keyframe(name, hip, knee):
    return f'<keyframe><key name="{name}" qpos="0 0 1 1 0 0 0{f" 0 {hip} {knee}" * 4}"/></keyframe>'


MOTORS = actuators('<motor joint="{}" gear="10" ctrlrange="-2 2"/>')
SCENE = """<mujoco><include file="dog.xml"/><worldbody><light/><geom type="plane" size="0 0 1"/>
  <body name="toy"><freejoint/><geom size="0.1"/></body></worldbody></mujoco>"""
ARM = """<body name="arm" pos="0.1 0 0.1"><joint name="shoulder"/><geom size="0.02"/>
  <body pos="0.1 0 0"><joint name="wrist (1)" axis="0 1 0"/><geom size="0.02"/></body></body>"""


@pytest.fixture
def save(tmp_path, monkeypatch):
    """Saves a model in a folder of its own, and leaves the working folder empty."""
    models, work = tmp_path / "my models/dog", tmp_path / "work"
    models.mkdir(parents=True)
    work.mkdir()
    monkeypatch.chdir(work)
    (models / "shell.obj").write_text(OBJ)
    (models / "dog.xml").write_text(mjcf(MOTORS))
    (models / "LICENSE.txt").write_text("Ours.")

    def write(text):
        (models / "model.xml").write_text(text)
        return models / "model.xml"

    return write


@pytest.mark.parametrize(
    "text",
    [
        mjcf(MOTORS),
        mjcf(MOTORS, root=""),
        mjcf(actuators('<position joint="{}" kp="900" ctrlrange="-1 1" forcerange="-20 20"/>')),
        mjcf(MOTORS + keyframe("lying", 1.4, -2.7)),
        mjcf(MOTORS + keyframe("begging", 0.6, -1.2).replace("0.6", "3", 2)),
        mjcf(MOTORS + keyframe("prone", 0.6, -1.2).replace("1 1 0 0 0", "1 1 0 1 0")),
        mjcf(MOTORS, knee=""),
        mjcf(MOTORS).replace("<geom", '<geom contype="0" conaffinity="0"'),
        SCENE,
        urdf(),
    ],
    ids=[
        "motors",
        "fixed",
        "servos",
        "lying",
        "begging",
        "prone",
        "no limits",
        "drawn",
        "scene",
        "urdf",
    ],
)
@pytest.mark.slow
def test_every_way_to_write_a_robot_gives_the_same_choices(save, text):
    recipe = work_out(save(text), Choices())
    assert (recipe.base, recipe.mass) == ("trunk", pytest.approx(11.8))
    assert recipe.leg_length == pytest.approx(0.4)
    assert [(leg.joints[0], leg.offset) for leg in recipe.legs] == [
        *(("fl_roll", 0), ("fr_roll", 0.5), ("hl_roll", 0.5), ("hr_roll", 0))
    ]
    hip = np.arccos(0.7)
    pose = [recipe.stance.pose[joint] for joint in JOINTS]
    assert pose == pytest.approx([0, hip, -2 * hip] * 4, abs=2e-3)
    assert (recipe.stance.height, recipe.stance.foot_height) == pytest.approx((0.3, 0.02), abs=1e-3)
    (servo,) = recipe.servos
    (plain,) = work_out(save(mjcf(MOTORS)), Choices()).servos
    assert (servo.stiffness, servo.effort_limit) == (plain.stiffness, 20)
    assert recipe.spec.compile().nbody == 14


def test_the_go1_gets_its_own_stiffness_back():
    recipe = work_out(Path(unilab.__file__).parent / "robots/go1/go1.xml", Choices())
    shipped = reference_value(f"{ROBOT}.articulation.actuators")[0]["stiffness"]
    assert [servo.stiffness for servo in recipe.servos] == [pytest.approx(shipped, rel=0.01)]


@pytest.mark.slow
def test_a_robot_that_would_topple_under_its_load_gets_stiffer_servos(generate):
    task = generate(mjcf(MOTORS))
    scaled = reference_value(f"{ROBOT}.articulation.actuators")[0]["stiffness"] * 0.872
    softer = f"env.scene.entities.robot.articulation.actuators.0.stiffness={scaled}"
    falls = []
    for overrides in ([], [softer]):
        with make(task, "env.scene.num_envs=16", "env.events.push=null", *overrides) as env:
            env.reset()
            falls.append(sum(env.step(torch.zeros(16, 12)).terminated.sum() for _ in range(100)))
    assert falls[0] < 16 / 4 < falls[1]


def test_a_standing_keyframe_is_the_pose(save):
    text = mjcf(keyframe("lying", 1.4, -2.7) + keyframe("ready", 0.6, -1.2))
    stance = work_out(save(text), Choices()).stance
    assert (stance.source, stance.pose["fl_knee"]) == ("keyframe 'ready'", -1.2)
    assert stance.height == pytest.approx(0.4 * np.cos(0.6) + 0.02)


def test_a_shin_with_no_foot_stands_on_its_end(save):
    stance = work_out(save(mjcf(foot="")), Choices()).stance
    assert (stance.height, stance.foot_height) == pytest.approx((0.29, 0.01), abs=1e-3)


@pytest.mark.slow
def test_flags_override_each_choice(save, capsys):
    feet = ["fl_foot", "fr_foot_collision0"]
    flags = ["--base", "footprint", "--feet", *feet, "--pose", ".*_knee=-2.2", "fl_roll=0.1"]
    flags += ["--stiffness", "50", "--damping", "0", "--action-scale", "0.125"]
    text = urdf().replace('xyz="0 0 0.3"', 'xyz="0 0 0.01"')
    assert main(["new", "dog", "--robot", str(save(text)), *flags]) == 0
    task = yaml.safe_load(Path("dog/src/dog/dog.yaml").read_text())["env"]
    robot = task["scene"]["entities"]["robot"]
    assert task["events"]["payload"]["params"]["asset_cfg"]["body_names"] == ["footprint"]
    assert robot["collisions"][1]["geom_names_expr"] == ["fl_foot_collision0", feet[1]]
    assert {"hl_knee": -2.2, "fl_roll": 0.1}.items() <= robot["init_state"]["joint_pos"].items()
    assert {"stiffness": 50, "damping": 0}.items() <= robot["articulation"]["actuators"][0].items()
    assert task["actions"]["joint_pos"]["scale"] == 0.125
    assert "stiffness 50, damping 0," in capsys.readouterr().out


@pytest.fixture
def generate(save, monkeypatch):
    """Runs the command, and gives the path of the task, which can then be loaded."""

    def run(text):
        assert main(["new", "made", "--robot", str(save(text))]) == 0
        monkeypatch.syspath_prepend("made/src")
        return "made/src/made/made.yaml"

    yield run
    for module in ("made", "made.terms"):
        sys.modules.pop(module, None)


def make(task, *overrides):
    cfg = unilab.load_task(task, ["training.device=cpu", "env.scene.num_envs=2", *overrides])
    return unilab.make_manager_based_rl_env(cfg)


@pytest.mark.slow
def test_an_arm_is_held_and_is_no_leg(generate):
    with make(generate(mjcf(inside=ARM))) as env:
        assert (env.action_manager.total_action_dim, env.scene["robot"].num_joints) == (12, 14)
        assert "hold_other_joints" in env.cfg.events


@pytest.mark.parametrize("terrain", ["flat", "rough"])
@pytest.mark.slow
def test_the_task_is_the_shipped_recipe_at_the_robots_own_scale(generate, terrain):
    task = generate(mjcf().replace('mass="7"', 'mass="20.6"').replace("-0.2", "-0.4"))
    assert Path(task).with_name("_joystick.yaml").read_text() == RECIPE_FILE.read_text()
    own, go1 = (unilab.load_run(name, [f"terrain={terrain}"]) for name in (task, "go1_joystick"))
    weights = [{name: term.weight for name, term in run.env.rewards.items()} for run in (own, go1)]
    assert weights[0] == weights[1] | {"height": -2}
    loads = [run.env.events["payload"].params["ranges"] for run in (own, go1)]
    assert loads[0] == pytest.approx([2 * kg for kg in loads[1]], rel=0.01)
    periods = [run.env.rewards["gait"].params["period"] for run in (own, go1)]
    assert periods[0] == pytest.approx(periods[1] * (0.8 / 0.426) ** 0.5, abs=0.02)
    robot = own.env.scene.entities["robot"]
    # It is heavy, so its physics steps are short even on flat ground. The delay is still 20 ms.
    assert (own.env.sim.timestep, own.env.decimation) == (0.005, 4)
    assert robot.articulation.actuators[0].delay_max_lag == 4
    assert robot.collisions[1].solref == go1.env.scene.entities["robot"].collisions[1].solref
    assert own.algo.symmetry

    with make(task, f"terrain={terrain}") as env:
        env.reset()
        find_mirrors(env, ["actor", "critic"])
        for _ in range(10):
            state = env.step(torch.zeros(2, 12))
            assert state.reward.isfinite().all() and not state.terminated.any()
        assert ("heights" in env.observation_manager.active_terms["critic"]) == (terrain == "rough")


@pytest.mark.parametrize(("shift", "symmetric"), [(0.004, True), (0.02, False)])
@pytest.mark.slow
def test_symmetry_is_off_for_a_lopsided_robot_and_the_command_says_so(
    generate, capsys, shift, symmetric
):
    task = generate(mjcf().replace('"fl_shin" pos="0 0 -0.2"', f'"fl_shin" pos="{shift} 0 -0.2"'))
    assert unilab.load_run(task).algo.symmetry == symmetric
    said = "on" if symmetric else "off. Joint 'fl_knee' is 20.0 mm from the mirror image of"
    assert f"symmetry {said}" in " ".join(capsys.readouterr().out.split())


@pytest.mark.slow
def test_the_whole_body_collides_but_for_parts_that_overlap_when_it_stands(generate, capsys):
    # The trunk overlaps each thigh, which is not its child, and the model has the feet sink.
    thighs = mjcf(foot=FOOT.replace("<geom", '<geom solimp="0.01 1 0.04" solref="0.004"')).replace(
        '_hip" axis="0 1 0"/>', '_hip" axis="0 1 0"/><geom size="0.03"/>'
    )
    task = generate(thighs.replace('<geom type="box"', '<geom name="shell" type="box"'))
    assert "do not collide: trunk and hr_thigh, trunk and fl_thigh" in capsys.readouterr().out
    with make(task) as env:
        scene = env.sim.backend.scene
        model, names = scene.model, env.scene["robot"].geom_names
        assert len(names) == 13 and "shell_collision" in names
        assert all("collision" in name for name in names)
        assert model.geom_contype[1:].all() and model.geom_conaffinity[1:].all()
        assert (model.nexclude, scene.default_data(model).ncon) == (4, 0)
        assert (model.geom_solimp == model.geom_solimp[0]).all()
        assert (model.geom_solref[:, 0] == 0.01).sum() == 4


@pytest.mark.parametrize(
    ("name", "text", "flags", "message"),
    [
        ("my dog", mjcf(), [], "cannot name a package"),
        ("../dog", mjcf(), [], "cannot name a package"),
        ("torch", mjcf(), [], "already means something"),
        ("class", mjcf(), [], "already means something"),
        ("cartpole", mjcf(), [], "exists already"),
        (
            "dog",
            urdf().replace("shell.obj", "gone.obj").replace("visual", "collision"),
            [],
            "model.xml': link 'trunk' needs",
        ),
        ("dog", mjcf(inside='<body name="ghost"><joint/></body>'), [], "'ghost'"),
        ("dog", mjcf().replace('axis="1 0 0"', 'type="ball"'), [], "'hr_roll' is a ball joint"),
        ("dog", "<mujoco/>", [], "model.xml': The model has no joints"),
        (
            "dog",
            mjcf()
            .replace("<geom size", "<site size")
            .replace('<geom type="cap', '<site type="cap'),
            [],
            "with --feet",
        ),
        ("dog", mjcf('<actuator><motor joint="fl_hip"/></actuator>'), [], "none on fr_roll"),
        ("dog", mjcf(), ["--base", "trnk"], "Did you mean 'trunk'"),
        ("dog", mjcf(), ["--base", "fl_shin"], "a joint lies between"),
        ("dog", mjcf(), ["--feet", "fl_shn", "fr_shin"], "Did you mean 'fl_shin'"),
        ("dog", mjcf(), ["--feet", "trunk", "fr_shin"], "fixed to the base"),
        ("dog", mjcf(), ["--feet", "fr_shin", "fr_shin"], "two are on"),
        ("dog", mjcf(), ["--hand", "trunk"], "No joint with an actuator moves the hand"),
        ("dog", mjcf(), ["--hand", "fl_shin", "--base", "trunk"], "--hand is for an arm"),
        ("dog", mjcf(), ["--up", "x"], "Set --forward and --up apart"),
        ("dog", mjcf(), ["--pose", "knee=1"], "No joint matches 'knee'"),
        ("dog", mjcf(), ["--pose", "fl_knee=-90"], "outside the range of 'fl_knee'"),
    ],
    ids=lambda value: value if len(value) < 50 and isinstance(value, str) else "",
)
def test_a_refusal_names_the_cause_and_leaves_nothing(save, capsys, name, text, flags, message):
    assert main(["new", name, "--robot", str(save(text)), *flags]) == 1
    assert message in capsys.readouterr().err
    assert list(Path().iterdir()) == []


def test_a_folder_is_never_overwritten(save, capsys):
    Path("dog").mkdir()
    assert main(["new", "dog", "--robot", str(save(mjcf()))]) == 1
    assert "exists already" in capsys.readouterr().err
    assert [path.name for path in Path().rglob("*")] == ["dog"]


def test_a_full_disk_leaves_nothing(save, capsys, monkeypatch):
    def full(*args):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("shutil.copyfile", full)
    assert main(["new", "dog", "--robot", str(save(mjcf()))]) == 1
    assert "No space left" in capsys.readouterr().err
    assert list(Path().iterdir()) == []


@pytest.mark.slow
def test_the_package_installs_is_listed_and_passes_its_own_test(save):
    model = save(urdf())
    assert main(["new", "my-dog", "--robot", str(model)]) == 0
    project = tomllib.loads(Path("my-dog/pyproject.toml").read_text())["project"]
    assert project["dependencies"] == [f"unilab=={unilab.__version__}"]
    assert "+" in unilab.__version__
    (model.parent / "shell.obj").unlink()

    install = [Path(sys.executable).with_name("uv"), "pip", "install", "--python", sys.executable]
    subprocess.run([*install, "-q", "--no-deps", "--target", "site", "./my-dog"], check=True)
    assert Path("site/my_dog/robot/LICENSE.txt").read_text() == "Ours."
    assert mujoco.MjModel.from_xml_path("site/my_dog/robot/robot.xml").nmesh == 1
    script = """import pytest, unilab
assert "my-dog" in unilab.list_tasks()
raise SystemExit(pytest.main(["my-dog"]))"""
    paths = [str(Path("site").absolute()), *filter(None, [os.environ.get("PYTHONPATH")])]
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(paths)}
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True)
    assert b"1 passed" in done.stdout, (done.stdout + done.stderr).decode()


def test_a_robot_that_faces_y_is_turned_and_the_command_says_so(save):
    # A quarter turn to the left: what was (x, y) is (-y, x).
    text = (
        mjcf(MOTORS)
        .replace('axis="0 1 0"', 'axis="-1 0 0"')
        .replace('roll" axis="1 0 0"', 'roll" axis="0 1 0"')
    )
    for leg, (x, y) in LEGS.items():
        text = text.replace(f'{leg}_hip" pos="{x} {y} 0"', f'{leg}_hip" pos="{-y} {x} 0"')
    turned = work_out(save(text), Choices())
    assert "give --forward=-y" in turned.notes[-1]
    assert work_out(save(text), Choices(forward="-y")).legs[0].joints[0] == "hr_roll"
    plain = work_out(save(mjcf(MOTORS)), Choices())
    assert turned.stance.pose == pytest.approx(plain.stance.pose, abs=2e-3)
    assert [leg.joints for leg in turned.legs] == [leg.joints for leg in plain.legs]


def biped(knee_range):
    def leg(side, y):
        joints = [("yaw", "0 0 1", 0), ("roll", "1 0 0", 0), ("hip", "0 1 0", 0)]
        joints += [("knee", "0 1 0", -0.4), ("ankle", "0 1 0", -0.4)]
        text = '<geom type="box" size="0.12 0.04 0.02" pos="0.08 0 -0.04"/>'
        for name, axis, drop in reversed(joints):
            text = f"""<body pos="0 {y * (name == "yaw")} {drop}">{text}
              <joint name="{side}_{name}" axis="{axis}" {knee_range * (name == "knee")}/>
              <inertial pos="0 0 0" mass="2" diaginertia="0.02 0.02 0.02"/></body>"""
        return text

    trunk = f'<body name="pelvis"><freejoint/><geom size="0.1"/>{leg("l", 0.1)}{leg("r", -0.1)}'
    return f"<mujoco><worldbody>{trunk}</body></worldbody></mujoco>"


def test_a_biped_with_long_feet_bends_its_knees_forward_or_the_command_says_that_it_cannot(save):
    recipe, half = work_out(save(biped("")), Choices()), np.arccos(0.95)
    pose = [recipe.stance.pose[f"l_{joint}"] for joint in ("hip", "knee", "ankle")]
    assert pose == pytest.approx([-half, 2 * half, -half], abs=0.01)
    assert not recipe.stance.faults
    stiff = work_out(save(biped('range="0 1"')), Choices())
    assert any("its knees are not bent" in note for note in stiff.notes)


@pytest.mark.slow
def test_the_policy_sets_the_speed_of_a_wheel_and_never_reads_its_angle(generate):
    wheel = """<body pos="0 0 -0.2"><joint axis="0 1 0"/>
      <geom type="cylinder" size="0.05 0.02" zaxis="0 1 0"/></body>"""
    task = generate(mjcf(foot=wheel))
    with make(
        task, "env.events.push=null", "env.events.reset_base.params.pose_range.yaw=[0,0]"
    ) as env:
        assert env.action_manager.action_term_dim == [12, 4]
        env.reset()
        for _ in range(100):
            state = env.step(torch.tensor([[0.0] * 12 + [1.0] * 4] * 2))
        speed = env.scene["robot"].data.root_link_lin_vel_b[:, 0]
        assert speed.tolist() == pytest.approx([0.5, 0.5], abs=0.1)
        assert env.scene["robot"].data.joint_pos.max() > 15 > state.obs["actor"].max()


def arm():
    def link(name, kg):
        moments = 'ixx="0.01" iyy="0.01" izz="0.01" ixy="0" ixz="0" iyz="0"'
        mass = f'<origin xyz="0 0 0.15"/><mass value="{kg}"/><inertia {moments}/>'
        return f'<link name="{name}"><inertial>{mass}</inertial></link>'

    parts = [link("link0", 0)]
    for i, (axis, low, high) in enumerate(
        [("0 0 1", -3, 3), ("0 1 0", -2, 2), ("0 1 0", -3, -0.1)]
    ):
        parts.append(f"""{link(f"link{i + 1}", 2)}<joint name="j{i}" type="revolute">
          <parent link="link{i}"/><child link="link{i + 1}"/><origin xyz="0 0 0.3"/>
          <axis xyz="{axis}"/><limit effort="50" lower="{low}" upper="{high}"/></joint>""")
    return f'<robot name="arm">{"".join(parts)}</robot>'


@pytest.mark.slow
def test_an_arm_gets_a_reaching_task_that_it_learns(generate, capsys, tmp_path):
    task = generate(arm())
    assert "j0=0 j1=0 j2=-1.55" in capsys.readouterr().out
    assert main(["check", task]) == 0
    assert "No warnings" in capsys.readouterr().out
    errors = []
    for iterations in (1, 30):
        folder = tmp_path / f"run{iterations}"
        settings = [f"training.run_dir={folder}", f"training.max_iterations={iterations}"]
        unilab.train(unilab.load_run(task, [*settings, "training.device=cpu"]))
        score = unilab.evaluate(unilab.TrainedRun(folder), episodes=64)
        errors.append(score["tracking_error"]["error_distance"])
    assert errors[1] < errors[0] / 3
