"""Every export of `mdp` and `mdp.dr` has a test in this folder, or among those of tasks and tiles.

The gate sees only that a test uses the name. That test should hold it to a value that is worked
out by other means: plain MuJoCo, NumPy or arithmetic by hand.
"""

import ast
import pickle
from pathlib import Path

from unilab import mdp


def untested(sources):
    exports = {f"mdp.{name}" for name in mdp.__all__} | {f"dr.{name}" for name in mdp.dr.__all__}
    used = {
        ".".join(ast.unparse(node).split(".")[-2:])
        for source in sources
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.Attribute)
    }
    return exports - used


def test_every_export_is_in_a_test():
    here = Path(__file__)
    files = [path for path in here.parent.rglob("test_*.py") if path != here]
    files += here.parents[1].glob("tasks/test_*.py")
    files.append(here.parents[1] / "scene" / "test_tiles.py")
    assert untested(path.read_text() for path in files) == set()


def test_a_name_counts_only_where_code_uses_it():
    missing = untested(["mdp.time_out(env), mdp.dr.gravity, 'mdp.is_alive'  # dr.body_mass"])
    assert {"mdp.is_alive", "dr.body_mass"} <= missing
    assert not {"mdp.time_out", "dr.gravity"} & missing


def test_every_export_can_be_sent_to_another_process():
    for home in (mdp, mdp.dr):
        for term in filter(callable, (getattr(home, name) for name in home.__all__)):
            assert pickle.loads(pickle.dumps(term)) is term
