"""Scores, verdicts and exit statuses, from real engines that differ in known ways."""

import json
import shutil

import pytest

import unilab
from unilab.cli import main
from unilab.evaluation.crosscheck.process import play_apart
from unilab.evaluation.crosscheck.report import score
from unilab.evaluation.crosscheck.trial import Layout, Trial
from unilab.evaluation.crosscheck.verdict import judge

SMALL = {"episodes": 8, "seconds": 1}
ENOUGH = {"episodes": 32, "seconds": 1}


def test_the_score_falls_with_the_return_whatever_its_sign():
    assert [score(8, 10), score(-12, -10), score(-8, -10), score(0, 0)] == [0.8, 0.8, 1.2, 1]


def test_an_engine_with_the_same_motion_is_not_counted_as_evidence(in_process, balancer):
    report = unilab.crosscheck(balancer(), backends=["twin"], min_score=0.99, **SMALL)
    twin = report["engines"]["twin"]
    assert (twin["score"], twin["same_as"], twin["same_start"]) == (1, "mujoco", True)
    assert twin["falls"] == 0 and twin["fall_rate_interval"] == pytest.approx([0, 0.324], abs=1e-3)
    assert report["passed"] and report["verdict"]["level"] == "unknown"
    assert "mujoco and twin count as one piece of evidence" in report["verdict"]["details"][0]


def test_other_physics_lowers_the_score_and_the_bar_decides(in_process, balancer):
    report = unilab.crosscheck(balancer(), backends=["twin", "sluggish"], min_score=0.99, **ENOUGH)
    own, other = report["engines"]["mujoco"], report["engines"]["sluggish"]
    assert report["score"] == pytest.approx(other["return"]["mean"] / own["return"]["mean"])
    assert other["same_as"] is None and other["early_gap"] > 0.1
    assert sum(other["rewards"].values()) == pytest.approx(other["return"]["mean"], abs=1e-5)
    assert not report["passed"] and report["verdict"]["level"] == "fails"
    assert "on sluggish, under the bar of 0.99" in report["verdict"]["headline"]

    assert judge(report, [], report["score"])["passed"]
    other["fall_rate_interval"] = [0.6, 1]
    assert "falls more often" in judge(report, [], 0.1)["verdict"]["headline"]
    other["fall_rate_interval"] = [0, 0.4]
    verdict = judge(report, [], 0.1)["verdict"]
    assert verdict["level"] == "holds" and "from mujoco to sluggish." in verdict["headline"]

    low, high = other["score_interval"]
    assert low < report["score"] < high and own["score_interval"] == [1, 1]
    verdict = judge(report, [], (low + report["score"]) / 2)["verdict"]
    assert verdict["level"] == "unknown" and "32 episodes are too few" in verdict["headline"]


def test_nothing_is_said_to_hold_from_a_few_episodes(in_process, balancer):
    report = unilab.crosscheck(balancer(), backends=["sluggish"], min_score=0.1, episodes=2)
    verdict = report["verdict"]
    assert verdict["level"] == "unknown" and "2 episodes are too few" in verdict["headline"]
    assert "holds" not in str(verdict) and not report["enough_episodes"]
    assert "too few" in judge(report, [], 2)["verdict"]["details"][-1]


def test_overrides_of_the_seed_and_of_the_length_take_effect(in_process, balancer):
    run = balancer("seed=5", "env.episode_length_s=10.5", "env.decimation=50")
    report = unilab.crosscheck(run, backends=[], episodes=1)
    assert (report["seed"], report["seconds"]) == (5, 10.5)


def test_the_verdict_names_where_a_sweep_first_breaks_the_policy(in_process, balancer):
    report = unilab.crosscheck(balancer(), backends=["twin"], **ENOUGH)
    for point in report["engines"]["twin"]["sweeps"]["delay"][2:]:
        point.update(score=0.5 / point["value"], falls=2)
    assert judge(report, [], None)["verdict"]["details"][-1] == (
        "Action delay: holds from 0 ms to 20 ms; at 40 ms the score is 0.250 on twin, where 2 of 8"
        " episodes fall."
    )


def test_what_cannot_run_is_listed_with_its_reason(in_process, balancer):
    in_process("missing", "gpu_only", "refuses", "fixed_mass")
    report = unilab.crosscheck(balancer(), min_score=0.9, **SMALL)
    found = {name: (e["status"], e.get("reason")) for name, e in report["engines"].items()}
    assert found["missing"][0] == "unavailable" and "pip install it" in found["missing"][1]
    assert found["gpu_only"][0] == "unavailable" and "sim.device=cpu" in found["gpu_only"][1]
    assert found["refuses"] == ("unsupported", "Backend 'refuses' does not support poles.")
    partial = report["engines"]["fixed_mass"]
    assert [*partial["sweeps"]] == ["delay"] and "body_mass" in partial["skipped"]["payload"]
    assert "makes contact" in partial["skipped"]["friction"]
    assert report["passed"] and report["score"] == 1


@pytest.mark.parametrize(
    ("listed", "words", "status"),
    [
        (["twin", "missing"], "--min-score 0.9", 0),
        (["twin"], "--min-score 1.1", 1),
        (["missing"], "", 0),
        (["missing"], "--min-score 0", 1),
        (["twin", "missing"], "--backends twin,missing", 1),
        (["twin", "refuses"], "--backends twin,refuses --min-score 0.9", 1),
        (["twin", "aborts"], "--min-score 0.9", 1),
        (["twin", "refuses"], "backend=refuses --min-score 0", 1),
    ],
)
def test_nothing_passes_silently(in_process, cartpole_run, tmp_path, capsys, listed, words, status):
    in_process(*listed)
    page = tmp_path / "page.html"
    flags = ["--episodes", "2", "--seconds", "0.1", "--out", str(page), *words.split()]
    assert main(["crosscheck", str(cartpole_run), *flags]) == status
    out, err = capsys.readouterr()
    assert ("error: The crosscheck did not pass." in err) == bool(status)
    assert all(name in out and name in page.read_text() for name in ("mujoco", *listed))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--backends mujco", "Did you mean 'mujoco'?"),
        ("--episodes 1000000000", "from 1 to 4096 episodes"),
        ("--out {run}/run_config.json", "ends in .html"),
        ("--out {run}/run_config.json/page.html", "Cannot write"),
    ],
)
def test_bad_arguments_are_refused_before_any_engine_runs(cartpole_run, capsys, words, message):
    assert main(["crosscheck", str(cartpole_run), *words.format(run=cartpole_run).split()]) == 1
    err = capsys.readouterr().err
    assert err.startswith("error: ") and message in err


@pytest.mark.slow
def test_an_engine_that_aborts_loses_no_other_result(engines, cartpole_run, tmp_path, capsys):
    run = shutil.copytree(cartpole_run, tmp_path / "run")
    assert main(["crosscheck", str(run), "--backends", "aborts", "--json"]) == 1
    report = json.loads(capsys.readouterr().out)
    assert (report["format_version"], report["seconds"], report["score"]) == (1, 1, None)
    assert report["engines"]["aborts"] == {
        "status": "failed",
        "reason": "Its process was ended by SIGABRT. Its last output: solver: assertion failed",
    }
    assert report["engines"]["mujoco"]["return"]["mean"] > 0.2
    assert "solver: assertion failed" in (run / "crosscheck.html").read_text()


@pytest.mark.slow
def test_a_panic_is_reported_with_its_place(engines, cartpole_run):
    run = unilab.TrainedRun(cartpole_run)
    trial = Trial(run=run, layout=Layout(1), seed=0, seconds=1, device="cpu")
    with pytest.raises(unilab.RunError, match=r"odd_engines.py.*Panic: index out of bounds"):
        play_apart(trial, "panics", float)
