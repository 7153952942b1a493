"""From YAML and overrides to a checked config."""

import json
import typing
from pathlib import Path

import pytest

import unilab as ul
import unisim
from unilab.config import structure, unstructure

CARTPOLE = (Path(ul.__file__).parent / "tasks/cartpole/cartpole.yaml").read_text()
REMOVED = [
    "env.tensor_runtime",
    "env.tensor_runtime_device",
    "env.manager_torch_device",
    "env.sim_carrier_device",
    "training.sim_carrier_device",
    "training.inference_transport",
]


def load(tmp_path, text, *overrides, encoding="utf-8"):
    path = tmp_path / "cartpole.yaml"
    path.write_bytes(text.encode(encoding))
    return ul.load_run(str(path), overrides)


def test_overrides_reach_keys_that_the_yaml_leaves_at_their_defaults():
    cfg = ul.load_run(
        "go1_walk_flat",
        [
            *(
                "seed=7",
                "backend=mujoco",
                "algo=ppo",
                "sim.iterations=3",
                "algo.learning_rate=1e-4",
            ),
            *("env.scene.env_spacing=3", "env.rewards.tilt=null", "~env.events.push"),
            "env.scene.entities.robot.articulation.actuators.1.stiffness=20",
            "+env.rewards.speed={func: joint_vel_l2, weight: -1e-3}",
            "env.rewards.gait.params.period=0.5",
        ],
    )
    env = cfg.env
    assert (env.seed, env.sim.iterations, cfg.algo.learning_rate) == (7, 3, 1e-4)
    assert env.scene.env_spacing == 3 and env.rewards["tilt"] is None and "push" not in env.events
    assert [a.stiffness for a in env.scene.entities["robot"].articulation.actuators] == [35, 20]
    assert env.rewards["speed"] == ul.RewardTermCfg(func=ul.mdp.joint_vel_l2, weight=-1e-3)
    assert env.observations["actor"].terms["clock"].params["period"] == 0.5


@pytest.mark.parametrize("folder", ["a b/c=d,e", "données", "007", "it's", "C:\\runs\\"])
def test_a_run_folder_is_taken_as_typed(folder):
    assert ul.load_run("cartpole", [f"training.run_dir={folder}"]).training.run_dir == folder


@pytest.mark.parametrize("name", ["café (2)", "[old], new", "'tis 50% #1", "a=b;c{d}"])
def test_the_path_of_a_model_or_a_clip_is_taken_as_typed(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / f"{name}.xml").touch()
    paths = [f"env.scene.entities.robot.model_file={name}.xml", f"sim.python={name}"]
    cfg = ul.load_run("g1_motion_tracking", [*paths, f"env.commands.motion.motion_file={name}.npz"])
    assert cfg.env.scene.source_paths == (tmp_path / f"{name}.xml",)
    assert cfg.env.commands["motion"].motion_file == str(tmp_path / f"{name}.npz")
    assert cfg.env.sim.python == name


def test_a_name_that_looks_like_a_reference_is_one_only_if_nothing_has_it(tmp_path, monkeypatch):
    def folder(text):
        return ul.load_run("cartpole", [f"training.run_dir={text}"]).training.run_dir

    monkeypatch.chdir(tmp_path)
    (tmp_path / "a${b}").mkdir()
    assert folder("a${b}/run") == "a${b}/run" and folder("runs/${env.seed}") == "runs/1"
    with pytest.raises(ul.ConfigError, match=r"'c' not found.*run_dir.*write it as '\\\$\{'"):
        folder("a${c}/run")
    assert folder(r"a\${c}/run") == "a${c}/run"


def test_a_backend_that_is_given_by_a_reference_chooses_its_overlay(tmp_path, monkeypatch):
    monkeypatch.setenv("ENGINE", "drake")
    task = CARTPOLE + "  backend=drake:\n    env: {decimation: 7}\n"
    (tmp_path / "task.yaml").write_text(task)
    for overrides, decimation in (([], 2), (["backend=${oc.env:ENGINE}"], 7)):
        assert ul.load_run(str(tmp_path / "task.yaml"), overrides).env.decimation == decimation


def test_a_config_from_python_has_no_references(tmp_path, monkeypatch):
    monkeypatch.setattr("unilab.envs.registry._registered", {})
    cfg, path = ul.load_task("cartpole"), tmp_path / "${pole}.xml"
    path.touch()
    cfg.scene.entities["robot"].model_file = path
    ul.register_task("mine", cfg)
    assert ul.load_task("mine").scene.source_paths == (path,)


def test_plain_text_needs_no_quotes():
    cfg = ul.load_task("cartpole", ["env.expected_warnings.diverged=It is a café's (old) cart"])
    assert cfg.expected_warnings["diverged"] == "It is a café's (old) cart"


def test_an_end_may_be_infinite_only_where_nothing_is_sampled():
    never = "env.commands.twist.resampling_time_range=[inf,inf]"
    open_ended = "env.observations.actor.terms.gyro.clip=[0,inf]"
    cfg = ul.load_task("go1_walk_flat", [never, open_ended, "env.scene.num_envs=2"])
    with ul.make_manager_based_rl_env(cfg) as env:
        assert env.reset()[0]["actor"][:, 3:6].min() >= 0
        assert env.command_manager.get_term("twist").time_left.isinf().all()


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("task=go1_walk_flt", "Did you mean 'go1_walk_flat'"),
        ("backend=mujocco", "Did you mean 'mujoco'"),
        ("algo=pp0", "Did you mean 'ppo'"),
        ("sead=1", "Did you mean 'seed'"),
        ("env.scene.num_env=4", "Unknown key 'env.scene.num_env'. Did you mean 'num_envs'"),
        ("+env.scene.num_env=4", "Did you mean 'num_envs'"),
        ("++training.max_iteration=4", "Did you mean 'max_iterations'"),
        ("~env.events.shove", "shove"),
        ("env.rewards.tlit.weight=1", "Unknown term 'env.rewards.tlit'. Did you mean 'tilt'"),
        ("env.rewards.tilt.func=flat_orientaton_l2", "Did you mean 'flat_orientation_l2'"),
        ("env.events.payload.func=dr.body_mas", "Did you mean 'body_mass'"),
        ("env.rewards.tilt.func=no_such_package.term", "cannot be imported"),
        ("env.rewards.gait.params.stdd=1", "Did you mean 'std'"),
        ("~env.rewards.gait.params.std", "needs the key 'std'"),
        ("env.rewards.gait.params.feet.site_names=[hed]", "Reward 'gait'.*Did you mean 'head'"),
        ("env.actions.joint_pos.actuator_names=[FR_hip_jont]", "Did you mean 'FR_hip_joint'"),
        ("env.actions.joint_pos.entity_name=robo", "Did you mean 'robot'"),
        ("env.observations.actor.terms.command.params.command_name=twst", "Did you mean 'twist'"),
        (
            "+env.observations.actor.terms.imu="
            "{func: builtin_sensor, params: {sensor_name: robot/imu_angvel}}",
            "Observation 'actor/imu'.*Did you mean 'robot/imu_ang_vel'",
        ),
        ("env.scene.num_envs=many", "'env.scene.num_envs' cannot be 'many'.*integer"),
        ("env.scene.num_envs=0", "greater than or equal to 1"),
        ("env.scene.num_envs=2.5", "integer"),
        ("env.scene.num_envs=true", "should be a number"),
        ("env.rewards.tilt.weight=nan", "finite"),
        ("env.viewer=4", "must be a mapping"),
        ("env.sim=4", "must be a mapping"),
        ("env.sim.integrator=rk", "'implicitfast' or 'euler'"),
        ("env.commands.twist.ranges.lin_vel_x=[1,-1]", "lin_vel_x.*range is empty"),
        ("env.events.push.params.velocity_range.x=[1,0]", "range is empty"),
        ("env.events.push.params.velocity_range.q=[0,1]", "'x', 'y', 'z'"),
        ("env.events.foot_friction.params.ranges=[1,0.5]", "Event 'foot_friction'.*is empty"),
        ("env.observations.actor.terms.gyro.noise.n_min=1", "is empty"),
        ("env.scene.entities.robot.model_file=/no/robot.xml", "does not exist"),
        ("env.scene.num_envs", "key=value"),
        ("env.scene.num_envs=[1", "cannot be used"),
        ("seed=1,2", "cannot be used"),
        ("env.events.reset_joints.params.position_range=[-inf,inf]", "position_range.*be finite"),
        ("env.events.push.interval_range_s=[1,inf]", "interval_range_s.*be finite"),
        ("env.commands.twist.ranges.lin_vel_x=[-3e38,3e38]", "lin_vel_x.*be finite"),
        ("env.commands.twist.ranges.lin_vel_x=[nan,1]", "lin_vel_x.*should be a number"),
        ("env.commands.twist.ranges.lin_vel_x=[1]", "lin_vel_x.*needs more items"),
        ("env.commands.twist.ranges.lin_vel_x=[1,2,3]", "lin_vel_x.*too many items"),
        ("env.commands.twist.ranges.lin_vel_x=1", "lin_vel_x.*should be a list"),
        ("env.actions.legs.scale=1", "legs' needs the key '_target_'.*are joint_pos"),
        ("env.rewards.gait.params.feet.body_names=[trunk]", "no effect.*only site_names"),
        ("env.rewards.tilt.weight=1e39", "weight.*32-bit"),
        ("env.events.pushes=null", "no 'env.events.pushes' for null.*Did you mean 'push'"),
        ("env.observations.actor.terms={giro: null}", "Did you mean 'gyro'"),
        ("env.events.push.params.velocity_range={}", "no effect.*merged"),
        ("env.scene.terrain.friction=0.2", "no effect.*Set env.events.foot_friction.params.ranges"),
        ("env.actions.joint_pos.offset=0.1", "offset' has no effect.*use_default_offset"),
    ],
)
def test_bad_input_gets_one_line_with_the_cause_and_the_way_out(override, message):
    with pytest.raises(unisim.UnisimError, match=message) as caught:
        ul.make_manager_based_rl_env(
            ul.load_task("go1_walk_flat", ["env.scene.num_envs=2", override])
        )
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize("key", REMOVED)
def test_a_removed_key_is_refused_wherever_it_appears(key, tmp_path):
    section, leaf = key.split(".")
    hint = "no replacement" if leaf == "tensor_runtime" else "collector_tensor_device"
    for attempt in (
        lambda: ul.load_run("cartpole", [f"{key}=cpu"]),
        lambda: ul.load_run("cartpole", [f"+{key}=cpu"]),
        lambda: ul.load_run("cartpole", [f"+{section}={{{leaf}: cpu}}"]),
        lambda: load(tmp_path, f"{CARTPOLE}  backend=drake:\n    {section}: {{{leaf}: cpu}}\n"),
        lambda: setattr(getattr(ul.load_run("cartpole"), section), leaf, "cpu"),
    ):
        with pytest.raises(ul.ConfigError, match=f"{leaf}' was removed.*{hint}"):
            attempt()


def test_python_configs_are_checked_like_yaml():
    cfg = ul.load_task("cartpole")
    with pytest.raises(ul.ConfigError, match="Did you mean 'num_envs'"):
        cfg.scene.num_env = 4
    with pytest.raises(ul.ConfigError, match="Did you mean 'weight'"):
        ul.RewardTermCfg(func=ul.mdp.is_alive, wieght=1)
    cfg.rewards["alive"].weight = "high"
    with pytest.raises(ul.ConfigError, match="env.rewards.alive.weight"):
        ul.make_manager_based_rl_env(cfg)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (CARTPOLE, "utf-8-sig"),
        (CARTPOLE, "utf-16"),
        (CARTPOLE.replace("\n", "\r\n"), "utf-8-sig"),
        (CARTPOLE.replace("0.01", "1e-2").replace("-0.2", "-2e-1"), "utf-8"),
        (CARTPOLE.replace(" ", "\N{NO-BREAK SPACE}"), "utf-8"),
        (CARTPOLE.replace("decimation: 2", "decimation: '2'"), "utf-8"),
    ],
    ids=["bom", "utf-16", "crlf", "exponents", "no-break spaces", "numbers as text"],
)
def test_yaml_as_editors_save_it_loads_as_the_clean_one(text, encoding, tmp_path):
    assert load(tmp_path, text, encoding=encoding) == ul.load_run("cartpole")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("env:\n  decimation: 2\n   seed: 1\n", "line 3"),
        ("env:\n\tdecimation: 2\n", "line 2"),
        ("env:\n  seed: 1\n  seed: 2\n", "line 3.*duplicate key"),
        ("- env\n", "must hold a mapping"),
        ("", "needs the key"),
        ("evn: {}\n", "Did you mean 'env'"),
        ("defaults: [cartpole.yaml]\n", "its own defaults"),
        ("overlays: {bakend=x: {}}\n", "Did you mean 'backend'"),
        ("overlays: {algo=PPO: {}}\n", "'algo=PPO' never applies.*Did you mean 'ppo'"),
        ("overlays: {device=gpu: {}}\n", "'device=gpu' never applies"),
        ("overlays: {backend=MuJoCo: {}}\n", "never applies.*Did you mean 'mujoco'"),
        ("overlays: {'algo=ppo,algo=flashsac': {}}\n", "never applies, since a run has one algo"),
        ("defaults: [go2_joystick]\noverlays: {terrain=Rough: {}}\n", "Did you mean 'rough'"),
        ("defaults: [cartpole]\nenv: {rewards: {aliv: null}}\n", "Did you mean 'alive'"),
        ("defaults: [cartpole]\nalgo: {schedule: fixed, desired_kl: 1}\n", "kl' has no effect"),
        ("defaults: [go2_joystick]\nenv: {scene: {terrain: {friction: 2}}}\n", "has no effect"),
        ("defaults: [cartpole]\nenv: {decimation: '${nowhere}'}\n", "nowhere"),
        ("env: !!python/object/apply:os.getcwd []\n", "line 1"),
    ],
)
def test_a_yaml_that_cannot_be_used_says_where(text, message, tmp_path):
    with pytest.raises(ul.ConfigError, match=message):
        load(tmp_path, text)


def test_what_a_task_has_set_up_may_be_switched_off_later(tmp_path):
    fixed = "defaults: [go1_walk_flat]\nalgo: {schedule: fixed}\n"
    cfg = load(tmp_path, fixed, "env.observations.actor.enable_corruption=false")
    assert (cfg.algo.schedule, cfg.algo.desired_kl) == ("fixed", 0.1)
    flat = "defaults: [go2_joystick]\nenv: {curriculum: {terrain_level: null}}\n"
    assert load(tmp_path, flat).env.curriculum["terrain_level"] is None


def test_what_may_have_less_effect_than_was_meant_gets_a_warning(tmp_path):
    with pytest.warns(UserWarning, match="lin_vel_x' holds only until control step 600"):
        ul.load_run("go1_walk_flat", ["env.commands.twist.ranges.lin_vel_x=[3,3]"])
    with pytest.warns(UserWarning, match="'backend=elsewhere' never applies"):
        load(tmp_path, "defaults: [cartpole]\noverlays: {backend=elsewhere: {}}\n")


def test_a_task_wins_over_its_defaults_and_an_overlay_over_its_task(tmp_path):
    text = """
defaults: [cartpole]
training: {max_iterations: 7}
overlays:
  backend=genesis: {env: {decimation: 5}, training: {max_iterations: 8}}
  backend=genesis,device=cuda: {env: {decimation: 6}}
"""
    plain = load(tmp_path, text, "training.device=cpu")
    assert (plain.training.max_iterations, plain.env.decimation, plain.algo.num_steps_per_env) == (
        7,
        2,
        32,
    )
    other = load(
        tmp_path, text, "training.device=cpu", "backend=genesis", "training.max_iterations=9"
    )
    assert (other.training.max_iterations, other.env.decimation) == (9, 5)


@pytest.mark.parametrize("task", ul.list_tasks())
def test_a_config_survives_json(task):
    cfg = ul.load_run(task)
    assert structure(ul.RunCfg, json.loads(json.dumps(unstructure(cfg)))) == cfg


class Stage(typing.TypedDict):
    step: int


def staged(env, env_ids, stages: list[Stage]):
    return stages[0]["step"]


def test_a_parameter_may_be_annotated_with_the_standard_typed_dict():
    cfg = ul.load_task("cartpole")
    cfg.curriculum["stage"] = ul.CurriculumTermCfg(func=staged, params={"stages": [{"step": 7}]})
    with ul.make_manager_based_rl_env(cfg) as env:
        assert env.reset()[1]["log"]["Curriculum/stage"] == 7
