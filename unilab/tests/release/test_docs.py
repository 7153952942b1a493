"""The manual's examples run, and its links lead somewhere."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import unilab
import unisim
from unilab import cli

ROOT = Path(__file__).parents[3]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)


def files(page):
    return dict(re.findall(r"^`(\S+)`:\n\n```\w+\n(.*?)^```", page.read_text(), re.M | re.S))


def commands(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()
    return [shlex.split(line, comments=True) for line in lines]


def each(pages):
    return pytest.mark.parametrize("page", list(pages), ids=lambda page: page.stem)


@each(PAGES)
def test_every_link_leads_to_a_file_and_a_heading(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


@each(PAGES)
def test_every_make_target_and_script_exists(page):
    text, makefile = page.read_text(), (ROOT / "Makefile").read_text()
    for target in re.findall(r"(?:^|`)make ([a-z-]+)", text, re.M):
        assert re.search(f"^{target}:", makefile, re.M), target
    for script in re.findall(r"benchmarks/\w+\.py", text):
        assert (ROOT / script).is_file(), script


# The kit's own tests build the package of `writing-a-backend`.
@pytest.mark.slow
@each(page for page in PAGES if files(page) and page.stem != "writing-a-backend")
def test_a_walk_through_runs_as_written(page, tmp_path):
    for name, content in files(page).items():
        (tmp_path / name).write_text(content)
    env = {**os.environ, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    script = "".join(blocks(page, "sh"))
    done = subprocess.run(["sh", "-ec", script], cwd=tmp_path, env=env, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    trained = list(tmp_path.glob("runs/**/iteration_000003.safetensors"))
    assert len(trained) == page.read_text().count("max_iterations=3")


# Other pages' examples run for moments. One that needs an optional engine, or a file of the
# reader's own, has its arguments checked and no more.

SHORTER = {
    "train": "training.max_iterations=2 env.scene.num_envs=4 training.device=cpu",
    "train --resume": "training.max_iterations=3",
    "eval": "--episodes 2 env.episode_length_s=0.1",
    "play": "--seconds 0.1 --video clip.mp4",
    "crosscheck": "--episodes 2 --seconds 0.1 --backends mujoco",
    "motion record": "--seconds 0.2",
}
ELSEWHERE = "|".join([*unisim.list_backends()[1:], r"\w\.(csv|urdf|xml|yaml)", "=dance.npz"])


@pytest.fixture(scope="module")
def short_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("short") / "run"
    settings = [*SHORTER["train"].split(), f"training.run_dir={folder}"]
    unilab.train(unilab.load_run("go1_walk_flat", settings))
    return folder


@pytest.mark.slow
@each(p for p in PAGES if not files(p) and any(words[:1] == ["unilab"] for words in commands(p)))
def test_the_commands_of_a_page_run(page, short_run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    own = {words[2] for words in commands(page) if words[:2] == ["unilab", "new"]}
    for words in (words[1:] for words in commands(page) if words[:1] == ["unilab"]):
        line = " ".join(words)
        if re.search("|".join([ELSEWHERE, "algo=flashsac", *own]), line):
            with monkeypatch.context() as patch:
                patch.setattr(f"unilab.cli.{words[0]}.run", lambda args: 0)
                assert cli.main(words) == 0, line
            continue
        for word in words:
            if re.fullmatch(r"RUN|runs/\S+", word) and not Path(word).exists():
                shutil.copytree(short_run, word)
        more = SHORTER.get(" ".join(words[:2])) or SHORTER.get(words[0], "")
        assert cli.main([*words, *more.split()]) == 0, line


@each(p for p in PAGES if not files(p) and blocks(p, "python"))
def test_the_python_of_a_page_runs(page):
    for code in blocks(page, "python"):
        compiled = compile(code, page.name, "exec")
        if not re.search(ELSEWHERE, code):
            exec(compiled, {})
