import json
import re
import shutil
from html import escape
from pathlib import Path

import pytest

from unilab.cli import main
from unilab.experiments.compare.groups import differences
from unilab.runs.run_folder import RunFolder
from unilab.training.logs.events import EventFile, event_files


@pytest.fixture
def make_run(cartpole_run, tmp_path, monkeypatch):
    """A copy of a run of four iterations, whose return ends at `score`."""
    monkeypatch.chdir(tmp_path)

    def make(name, seed, score, edit=lambda config: None, tag="Loss/value"):
        folder = RunFolder(shutil.copytree(cartpole_run, name))
        record = folder.read_record()
        record["seed"] = record["config"]["env"]["seed"] = seed
        record["config"]["training"] |= {"run_dir": name, "torch_threads": seed}
        edit(record["config"])
        folder.write_record(record)
        event_files(folder.path)[0].unlink()
        events = EventFile(folder.path, 0)
        for step in range(1, 5):
            events.add(step, {"Train/mean_return": score * step / 4, tag: 1})
        return folder

    return make


@pytest.fixture
def compare(capsys):
    def call(*words):
        status, (out, err) = main(["compare", *map(str, words)]), capsys.readouterr()
        return err if status else json.loads(out) if "--json" in words else out

    return call


def other_gamma(config):
    config["algo"]["gamma"] = 0.5


def test_seeds_are_grouped_and_only_what_differs_is_shown(make_run, compare):
    for seed, score in enumerate((1, 2, 6), 1):
        make_run(f"s/a{seed}", seed, score)
    make_run("s/b", 1, 9, other_gamma)
    lines = [line.split() for line in compare("s").splitlines()]
    assert ["group", "algo.gamma", "runs", "iterations", "return"] in [words[:5] for words in lines]
    assert "A 0.99 3 4 3.00 +- 2.65 1.00 6.00" in [" ".join(words[:9]) for words in lines]
    assert "B 0.5 1 4 9.00 9.00 9.00" in [" ".join(words[:7]) for words in lines]

    whole = compare("s", "--json")
    assert [group["config"] for group in whole["groups"]] == [
        {"algo.gamma": g} for g in (0.99, 0.5)
    ]
    assert compare(*sorted(Path("s").iterdir()), "s/a1", "--json")["groups"] == whole["groups"]

    chart = re.search("<figure>.*?</figure>", Path("s/compare.html").read_text())[0]
    heights = {text: y for y, text in re.findall(r'class="y" x="\d+" y="([\d.]+)">(\d+)<', chart)}
    band = re.search(r'<polygon class="s0" points="(.*?)"', chart)[1].split()
    mean = re.search(r'<g class="s0">.*?points="(.*?)"', chart)[1].split()
    assert band[4].endswith(f",{heights['6']}") and chart.count("<polygon") == 1
    halfway = (float(heights["2"]) + float(heights["4"])) / 2
    assert float(mean[-1].split(",")[1]) == pytest.approx(halfway, abs=0.1)


def test_what_would_mislead_is_left_out_or_noted(make_run, compare):
    make_run("s/a", 1, 4)
    make_run("s/again", 1, 4)
    make_run("s/killed", 2, 100).checkpoints()[-1].unlink()
    make_run("s/richer", 1, 8, lambda config: config["env"]["rewards"]["alive"].update(weight=2))
    found = compare("s", "--json")
    assert found["groups"][0]["scores"]["return"]["mean"] == 4
    for text in ("not on one scale", "killed' is unfinished", "2 runs of A have seed 1"):
        assert text in " ".join(found["notes"])


def test_a_model_that_was_edited_between_two_runs_is_a_difference(make_run, compare):
    make_run("s/a", 1, 1)
    folder = make_run("s/b", 2, 1)
    record = folder.read_record()
    (entry,) = record["files"].values()
    entry["digests"] = dict.fromkeys(entry["digests"], "other")
    folder.write_record(record)
    _, second = compare("s", "--json")["groups"]
    assert list(second["config"]) == ["env.scene.entities.robot.model_file"]


def test_a_section_that_some_lack_is_one_difference():
    configs = [{"a": None, "b": [1]}, {"a": {"x": 1, "y": 2}, "b": [1]}, {"a": {"x": 1, "y": 3}}]
    assert dict(differences(configs)) == {
        "a": ["absent", "present", "present"],
        "a.y": ["absent", 2, 3],
        "b": [[1], [1], "absent"],
    }


def test_episodes_give_the_scores_of_eval(cartpole_run, compare, capsys, tmp_path):
    flags = ["--episodes", "30", "--seed", "4", "--json"]
    (group,) = compare(cartpole_run, *flags, "--out", tmp_path / "page.html")["groups"]
    assert main(["eval", str(cartpole_run), *flags]) == 0
    alone, scores = json.loads(capsys.readouterr().out), group["runs"][0]["scores"]
    assert (scores["return"], scores["fall_rate"]) == (alone["return"], alone["falls"] / 30)


def test_the_page_shows_names_as_text(make_run, compare):
    name = '"><b>x'
    make_run(f"{name}/{name}", 1, 1, lambda config: config.update(task=name), f"{name}/{name}")
    make_run(f"{name}/plain", 1, float("nan"))
    compare(name)
    html = Path(name, "compare.html").read_text()
    assert "<b>" not in html and not re.search(r"\bnan\b", html)
    assert all(f"<{tag}>{escape(name)}<" in html for tag in ("h1", "h2", "strong"))


def test_runs_of_the_first_release_are_compared(compare, tmp_path):
    stored = Path(__file__).parents[1] / "release/stored/1"
    output = compare(stored / "ppo", stored / "flashsac", "--out", tmp_path / "page.html")
    assert "what differs" in output and "algo._target_" in output


def test_a_mistake_is_named(make_run, compare):
    folder = make_run("s/first", 1, 1)
    assert "Did you mean 's/first'" in compare("s/frist")
    assert "Add --episodes" in compare("s", "--seed", 1)
    assert "ends in .html" in compare("s", "--out", "s/first/run_config.json")
    record = folder.read_record()
    folder.write_record(record | {"config": {"env": 1}})
    assert "is damaged" in compare("s")
