"""`unilab new`."""

from __future__ import annotations

import argparse
import math
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING

from unilab.cli.common import number

if TYPE_CHECKING:
    from unilab.scaffold.recipe import Recipe


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="of the task, and of the folder to make here")
    parser.add_argument("--robot", metavar="FILE", required=True, help="an MJCF or URDF file")
    add = parser.add_argument_group("choices, which are worked out from the model").add_argument
    add("--base", metavar="BODY", help="the body whose velocity is commanded")
    add("--feet", metavar="NAME", nargs="+", help="a body or a geom for each foot")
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
    from unilab.scaffold.recipe import Choices, work_out

    name, file = args.name, Path(args.robot).expanduser()
    check_name(name)
    pose = dict(args.pose or ())
    chosen = Choices(args.base, args.feet, pose, args.stiffness, args.damping, args.action_scale)
    recipe = work_out(file, chosen)
    written = write_package(name, recipe, file)
    rows = [
        *_describe(recipe),
        ("symmetry", f"off. {written.asymmetry}" if written.asymmetry else "on"),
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


def _describe(recipe: Recipe) -> list[tuple[str, str]]:
    stance = recipe.stance
    rows = [
        ("robot", f"{recipe.mass:.3g} kg, {len(recipe.legs)} legs of {recipe.leg_length:.3g} m"),
        ("base", f"{recipe.base}, {stance.height:.3g} m above the ground"),
        ("feet", ", ".join("+".join(leg.geoms) for leg in recipe.legs)),
        ("pose", f"{stance.source}:"),
        ("", " ".join(f"{joint}={angle:g}" for joint, angle in stance.pose.items())),
    ]
    for servo, joints in recipe.servos.items():
        numbers = (f"{k.replace('_', ' ')} {v:g}" for k, v in vars(servo).items() if v is not None)
        rows += [("gains", f"{', '.join(numbers)}:"), ("", " ".join(joints))]
    return [*rows, ("action scale", f"{recipe.action_scale:g} rad")]
