"""Gates on the source tree. Each is shown to catch a planted violation."""

import ast
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import unisim
import unisim.math
from unisim.backend import toolkit

ROOT = Path(__file__).parents[3]
UNILAB = ROOT / "unilab/src/unilab"
RUNTIME = ("config", "envs", "managers", "scene", "mdp", "tasks", "motion", "fusion", "rows.py")
ENGINES = {"mujoco", "mujoco_warp", "warp", "newton", "genesis", "motrixsim", "pydrake", "superdex"}
ENGINES |= {"isaacsim", "isaacgym", "ovphysx"}
BACKENDS = ENGINES | {"mjwarp", "motrix", "drake"}
# All that model authoring may take from MuJoCo: a spec, its elements, and enums.
AUTHORING = ("MjSpec", "Mjs", "mjt")


def imports(tree):
    """Each imported module, with a name taken from it or None."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from ((alias.name, None) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ((node.module or "", alias.name) for alias in node.names)


def mentions_backend(node):
    return "backend" in ast.unparse(node).lower() or "composer" in ast.unparse(node).lower()


def private_access(path, tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute) and mentions_backend(node.value):
            name = node.attr
        elif isinstance(node, ast.Call) and ast.unparse(node.func) in ("getattr", "setattr"):
            name = getattr(node.args[1], "value", "") if mentions_backend(node.args[0]) else ""
        else:
            continue
        if isinstance(name, str) and name.startswith("_") and not name.startswith("__"):
            yield ast.unparse(node)
    for module, name in imports(tree):
        public = module == "unisim.math" or (module == "unisim" and name in (None, *unisim.__all__))
        if module.split(".")[0] == "unisim" and not public:
            yield f"{module}: {name}"


def branch_on_name(path, tree):
    for node in ast.walk(tree):
        tests_prefix = isinstance(node, ast.Call) and ast.unparse(node.func).endswith("swith")
        if isinstance(node, ast.Compare | ast.MatchValue) or tests_prefix:
            constants = (c.value for c in ast.walk(node) if isinstance(c, ast.Constant))
            if any(value in BACKENDS for value in constants):
                yield ast.unparse(node)


def engine_or_numpy(path, tree):
    if path.parts[0] not in RUNTIME or path.as_posix() == "motion/loader.py":
        return
    authors = path.as_posix() in ("scene/authoring.py", "scene/limits.py")
    for module, name in imports(tree):
        if module.split(".")[0] in ENGINES | {"numpy"} and not (
            authors and (module, name) == ("mujoco", None)
        ):
            yield module
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute):
            from_engine = ast.unparse(node.value) == "mujoco" and not node.attr.startswith(
                AUTHORING
            )
            if from_engine or node.attr in ("numpy", "from_numpy"):
                yield ast.unparse(node)


def env_class_outside_factory(path, tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.Call):
            called = ast.unparse(node.func).rpartition(".")[2]
            arguments = [*node.args, *(keyword.value for keyword in node.keywords)]
            builds = called == "ManagerBasedRlEnv" and path.as_posix() != "envs/factory.py"
            registers = "register" in called and any(
                ast.unparse(a).endswith("Env") for a in arguments
            )
            if builds or registers:
                yield ast.unparse(node)


PLANTED = [
    (private_access, "mdp/x.py", "env.sim.backend._batch.step()"),
    (private_access, "mdp/x.py", "getattr(backend, '_batch')"),
    (private_access, "cli/x.py", "from unisim.backend.mujoco.adapter import MujocoBackend"),
    (branch_on_name, "mdp/x.py", "if backend.name == 'genesis': pass"),
    (branch_on_name, "training/x.py", "x = 1 if name in ('mjwarp', 'newton') else 2"),
    (branch_on_name, "envs/x.py", "match name:\n case 'drake': pass"),
    (engine_or_numpy, "managers/x.py", "import numpy as np"),
    (engine_or_numpy, "mdp/x.py", "def f():\n from mujoco import mj_step"),
    (engine_or_numpy, "envs/x.py", "reward.numpy()"),
    (engine_or_numpy, "scene/authoring.py", "import mujoco\nmujoco.mj_step(m, d)"),
    (env_class_outside_factory, "tasks/x.py", "register_task('walk', WalkEnv)"),
    (env_class_outside_factory, "training/x.py", "env = ManagerBasedRlEnv(cfg)"),
]


@pytest.mark.parametrize("gate", dict.fromkeys(gate for gate, _, _ in PLANTED))
def test_the_source_passes(gate):
    sources = {path.relative_to(UNILAB): path.read_text() for path in UNILAB.rglob("*.py")}
    assert len(sources) > 50
    assert [
        (path, hit) for path, text in sources.items() for hit in gate(path, ast.parse(text))
    ] == []


@pytest.mark.parametrize(("gate", "path", "code"), PLANTED)
def test_a_planted_violation_is_caught(gate, path, code):
    assert list(gate(Path(path), ast.parse(code)))


def borrowed_in_private(adapter, tree):
    public = {"unisim": unisim, "unisim.math": unisim.math, "unisim.backend.toolkit": toolkit}
    own = [f"unisim.backend.{part}." for part in (adapter, "families.warp", "families.physx")]
    for module, name in imports(tree):
        allowed = module.startswith(tuple(own)) or name in getattr(
            public.get(module), "__all__", ()
        )
        if module.split(".")[0] == "unisim" and not allowed and f"{module}." not in own:
            yield f"{module}: {name}"


@pytest.mark.parametrize(
    "adapter", sorted(BACKENDS - {"mujoco_warp", "warp", "pydrake", "motrixsim"})
)
def test_a_built_in_adapter_imports_only_what_an_outside_one_can(adapter):
    paths = list((ROOT / "unisim/src/unisim/backend" / adapter).glob("*.py"))
    trees = [ast.parse(path.read_text()) for path in paths]
    assert trees and [hit for tree in trees for hit in borrowed_in_private(adapter, tree)] == []
    assert list(borrowed_in_private(adapter, ast.parse("from unisim.backend.runtime import x")))


@pytest.mark.slow
def test_import_linter_catches_planted_imports(tmp_path):
    for source in [*ROOT.glob("*/src/*/__init__.py"), *ROOT.glob("unilab/*/src/*/__init__.py")]:
        ignore = shutil.ignore_patterns("*.stl", "__pycache__")
        shutil.copytree(source.parent, tmp_path / source.parent.name, ignore=ignore)
    (tmp_path / "unisim/planted.py").write_text("import unilab.errors\n")
    (tmp_path / "unilab/scene/planted.py").write_text("import unilab.mdp.rewards\n")
    command = [
        Path(sys.executable).parent / "lint-imports",
        ROOT / "pyproject.toml",
        "--no-cache",
    ]
    environment = {**os.environ, "PYTHONPATH": str(tmp_path), "COLUMNS": "200"}
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 1
    assert "unisim.planted -> unilab.errors" in done.stdout
    assert "unilab.scene.planted -> unilab.mdp.rewards" in done.stdout


@pytest.mark.slow
def test_importing_unisim_and_reading_profiles_loads_no_engine():
    script = """import sys, unisim
for name in unisim.list_backends(): unisim.get_profile(name).is_installed()
print(*sys.modules)"""
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "unisim.backend.base" in loaded and not ENGINES & set(loaded)


def test_the_lock_holds_public_addresses_only():
    hosts = {
        word.split("/")[2] for word in (ROOT / "uv.lock").read_text().split('"') if "://" in word
    }
    assert hosts == {"pypi.org", "files.pythonhosted.org"}
