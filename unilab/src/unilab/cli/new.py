"""`unilab new`."""

from __future__ import annotations

import argparse
import math
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING

from unilab.cli.common import number
from unilab.errors import ConfigError, blaming

if TYPE_CHECKING:
    from unilab.scaffold.arm import Arm
    from unilab.scaffold.recipe import Recipe
    from unilab.scaffold.servos import Servo

_AXES = ("x", "y", "z", "-x", "-y", "-z")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="of the task, and of the folder to make here")
    parser.add_argument("--robot", metavar="FILE", required=True, help="an MJCF or URDF file")
    add = parser.add_argument_group("choices, which are worked out from the model").add_argument
    add("--base", metavar="BODY", help="the body whose velocity is commanded")
    add("--feet", metavar="NAME", nargs="+", help="a body or a geom for each foot")
    add(
        "--forward", choices=_AXES, help="the root link's axis that points forward, as --forward=-y"
    )
    add("--up", choices=_AXES, help="the root link's axis that points up")
    add(
        "--hand", metavar="BODY", help="the body of an arm that reaches, in place of a walking task"
    )
    add("--pose", metavar="JOINT=RAD", nargs="+", type=_angle, help="JOINT may be a pattern")
    add("--stiffness", metavar="KP", type=number(float, 1e-6), help="of the servos, in N m/rad")
    add("--damping", metavar="KD", type=number(float, 0), help="of the servos, in N m s/rad")
    add("--action-scale", metavar="RAD", type=number(float, 1e-6), help="for an action of one")


def _angle(text: str) -> tuple[str, float]:
    joint, _, value = text.rpartition("=")
    try:
        if joint and math.isfinite(float(value)):
            return joint, float(value)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"'{text}' must be like '.*_knee=-1.5'")


def run(args: argparse.Namespace) -> int:
    from unilab.scaffold.package import check_name, module_of, write_package

    name, file = args.name, Path(args.robot).expanduser()
    check_name(name)
    recipe = _work_out(file, args)
    written = write_package(name, recipe, file)
    rows = [
        *_describe(recipe, written.asymmetry),
        ("licence", ", ".join(map(str, written.licences)) or "none found"),
    ]
    for label, text in rows:
        wrapped = textwrap.wrap(text, 84, break_long_words=False, break_on_hyphens=False)
        print(f"{label:16}" + ("\n" + " " * 16).join(wrapped))
    print("", *recipe.notes, sep="\n")
    print(
        f"Wrote {name}/. These choices are in {name}/src/{module_of(name)}/{name}.yaml. Next:",
        f"  pip install -e ./{name}",
        f"  unilab check {name}",
        f"  unilab train task={name}",
        sep="\n",
    )
    return 0


def _work_out(file: Path, args: argparse.Namespace) -> Recipe | Arm:
    import unisim
    from unilab.scaffold.arm import find_hand, work_out_arm
    from unilab.scaffold.recipe import work_out
    from unilab.scaffold.servos import Choices

    of_legs = {flag: vars(args)[flag] for flag in ("base", "feet", "forward", "up")}
    given = [f"--{flag}" for flag, value in of_legs.items() if value]
    if args.hand and given:
        raise ConfigError(f"--hand is for an arm, and {given[0]} for a robot that walks. Drop one.")
    gains = {flag: vars(args)[flag] for flag in ("stiffness", "damping", "action_scale")}
    chosen, spec = Choices(pose=dict(args.pose or ()), **of_legs, **gains), unisim.load_model(file)
    with blaming(f"'{file}'"):
        hand = None if given else args.hand or find_hand(spec)
        return work_out_arm(spec, hand, chosen) if hand else work_out(spec, chosen)


def _describe(recipe: Recipe | Arm, asymmetry: str | None) -> list[tuple[str, str]]:
    from unilab.scaffold.arm import Arm

    if isinstance(recipe, Arm):
        scales = " ".join(f"{joint}={scale:g}" for joint, scale in recipe.scales.items())
        return [
            ("robot", f"{recipe.mass:.3g} kg, an arm of {recipe.length:.3g} m, bolted down"),
            ("hand", f"{recipe.hand}, at the site {recipe.site}"),
            *_describe_joints(recipe.source, recipe.pose, recipe.servos),
            ("action scale", scales),
        ]
    stance = recipe.stance
    return [
        ("robot", f"{recipe.mass:.3g} kg, {len(recipe.legs)} legs of {recipe.leg_length:.3g} m"),
        ("base", f"{recipe.base}, {stance.height:.3g} m above the ground"),
        ("feet", ", ".join("+".join(leg.geoms) for leg in recipe.legs)),
        *_describe_joints(stance.source, stance.pose, recipe.servos),
        ("action scale", f"{recipe.action_scale:g} rad"),
        ("symmetry", f"off. {asymmetry}" if asymmetry else "on"),
    ]


def _describe_joints(
    source: str, pose: dict[str, float], servos: dict[Servo, list[str]]
) -> list[tuple[str, str]]:
    rows = [("pose", f"{source}:"), ("", " ".join(f"{j}={angle:g}" for j, angle in pose.items()))]
    for servo, joints in servos.items():
        numbers = (f"{k.replace('_', ' ')} {v:g}" for k, v in vars(servo).items() if v is not None)
        label = "wheels" if servo.stiffness is None else "gains"
        rows += [(label, f"{', '.join(numbers)}:"), ("", " ".join(joints))]
    return rows
