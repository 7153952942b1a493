"""A robot's task file: what `go1_joystick` adds to the recipe, scaled to this robot."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from unilab.scaffold.recipe import Recipe
from unilab.scaffold.reference import (
    RECIPE_FILE,
    ROBOT,
    assign,
    lookup,
    merge,
    reference_layers,
    reference_value,
)
from unilab.scaffold.servos import describe_servos, patterns, short

_GAIT = "env.rewards.gait.params"


def scaled_task(recipe: Recipe) -> dict[str, Any]:
    """The task as plain data. Its `model_file` is still the Go1's."""
    shared, own = reference_layers()
    layers: dict[str, dict[str, Any]] = {"": {}}
    rules = _scaling_rules(recipe)
    for number, (conditions, source) in enumerate([*shared, *own]):
        layer = layers.setdefault(",".join(map("=".join, conditions.items())), {})
        if number >= len(shared):
            merge(layer, source)
        for path, rule in rules.items():
            value = lookup(source, path)
            if value is not None and (scaled := _each(rule, value)) != value:
                assign(layer, path, scaled)
    for layer in layers.values():
        if collisions := lookup(layer, f"{ROBOT}.collisions"):
            _fit_collisions(collisions, recipe)
        _fit_sensors(lookup(layer, "env.scene.sensors") or [], recipe)
    task = layers.pop("")
    _fit_robot(task, recipe)
    # An overlay with more conditions has the last word.
    order = sorted(layers, key=lambda name: name.count(","))
    overlays = {name: layers[name] for name in order if layers[name]}
    return {"defaults": [RECIPE_FILE.name], **task, "overlays": overlays}


def _scaling_rules(recipe: Recipe) -> dict[str, Callable[[float], float]]:
    def times(factor: float) -> Callable[[float], float]:
        return lambda value: short(value * factor)

    def longer(iterations: float) -> float:
        return 10 * round(iterations * min(max(1, size) ** 2, 2.5) / 10)

    size, slower = recipe.size, math.sqrt(recipe.size)
    # A large robot is asked for a Go1's speeds, and a small one for the same Froude number.
    pace, step = times(1 if size > 0.8 else slower), times(min(size, slower))
    taller = recipe.stance.height / reference_value(f"{ROBOT}.init_state.pos")[2]
    longest_step = reference_value("env.sim.timestep") / _refinement(recipe)
    fewest_steps = reference_value("env.decimation") * _refinement(recipe)
    return {
        "env.sim.timestep": lambda timestep: min(timestep, longest_step),
        "env.decimation": lambda steps: max(steps, fewest_steps),
        "env.viewer.distance": times(size),
        "env.commands.twist.ranges.lin_vel_x": pace,
        "env.commands.twist.ranges.lin_vel_y": pace,
        "env.events.push.params.velocity_range": pace,
        "env.events.payload.params.ranges": times(recipe.weight),
        "env.events.centre_of_mass.params.ranges": times(1 if size > 0.8 else size),
        f"{_GAIT}.period": lambda period: round(period * slower * 25) / 25,
        f"{_GAIT}.swing_height": step,
        f"{_GAIT}.std": step,
        "env.rewards.stride.params.std": step,
        "env.terminations.collapsed.params.minimum_height": times(taller),
        "algo.gamma": lambda gamma: short(gamma ** (1 / slower)),
        "algo.settle_iteration": longer,
        "training.max_iterations": longer,
    }


def _refinement(recipe: Recipe) -> int:
    """Physics steps for each of the Go1's.

    A contact can be only as stiff as the time step allows. At the Go1's, the feet of a heavy robot
    sink until its shins drag, and it learns to walk too fast for a firm floor.
    """
    return 2 if recipe.weight > 1.8 else 1


def _each(rule: Callable[[float], float], value: Any) -> Any:
    """`rule` of a number, or of each number in a list or a mapping."""
    if isinstance(value, dict):
        return {key: _each(rule, item) for key, item in value.items()}
    if isinstance(value, list):
        return [_each(rule, item) for item in value]
    return value if isinstance(value, str) else rule(value)


def _fit_robot(task: dict[str, Any], recipe: Recipe) -> None:
    """Puts this robot's names, pose and servos in place of the Go1's."""
    stance, legs, robot = recipe.stance, recipe.legs, lookup(task, ROBOT)
    delay = {k: v for k, v in robot["articulation"]["actuators"][0].items() if "delay" in k}
    robot["root_body"] = recipe.base
    robot["init_state"] = {
        "pos": [0, 0, short(stance.height + 0.005)],
        "joint_pos": dict(zip(patterns(stance.pose), stance.pose.values(), strict=True)),
    }
    robot["articulation"]["actuators"] = [each | delay for each in describe_servos(recipe.servos)]
    assign(task, "env.actions.joint_pos.scale", recipe.action_scale)
    assign(task, "env.events.payload.params.asset_cfg.body_names", patterns([recipe.base]))
    assign(task, f"{_GAIT}.feet.site_names", patterns(leg.site for leg in legs))
    assign(task, f"{_GAIT}.offsets", [leg.offset for leg in legs])
    assign(task, f"{_GAIT}.rest_height", short(stance.foot_height))
    if len(legs) == 2:
        assign(task, "env.expected_warnings.falls_at_rest", "A biped stands only with a policy.")
    if len(recipe.stepping) < sum(map(len, recipe.servos.values())):
        assign(task, "env.actions.joint_pos.actuator_names", patterns(recipe.stepping))
        assign(task, "env.events.hold_other_joints", {"func": "hold_default_pose", "mode": "reset"})
    if recipe.wheels:
        _fit_wheels(task, recipe)


def _fit_wheels(task: dict[str, Any], recipe: Recipe) -> None:
    """An action of one rolls at 0.5 m/s. No term reads a wheel's angle, which is endless."""
    action = {"_target_": "JointVelocityActionCfg", "entity_name": "robot"}
    speeds = {
        "actuator_names": patterns(recipe.wheels),
        "scale": short(0.5 / recipe.stance.foot_height),
    }
    assign(task, "env.actions.wheels", action | speeds)
    others = patterns(name for name in recipe.stance.pose if name not in recipe.wheels)
    for term in ("observations.actor.terms.joint_pos", "observations.critic.terms.joint_pos"):
        assign(task, f"env.{term}.params.asset_cfg", {"name": "robot", "joint_names": others})
    held = [name for servo, joints in recipe.servos.items() if servo.stiffness for name in joints]
    assign(
        task,
        "env.events.gains.params.asset_cfg",
        {"name": "robot", "actuator_names": patterns(held)},
    )
    assign(task, "env.rewards.posture.params.asset_cfg", {"name": "robot", "joint_names": others})


def _fit_collisions(collisions: list[dict[str, Any]], recipe: Recipe) -> None:
    body, feet = collisions
    body["geom_names_expr"] = [".*collision.*"]
    feet["geom_names_expr"] = patterns(geom for leg in recipe.legs for geom in leg.geoms)


def _fit_sensors(sensors: list[dict[str, Any]], recipe: Recipe) -> None:
    for sensor in sensors:
        if sensor["name"] == "feet":
            sensor["frame"] = [sensor["frame"][0] | {"name": leg.site} for leg in recipe.legs]
        if grid := sensor.get("pattern"):
            resolution = round(grid["resolution"] * recipe.size, 3)
            cells = [round(extent / grid["resolution"]) for extent in grid["size"]]
            grid.update(size=[round(n * resolution, 3) for n in cells], resolution=resolution)
