import pytest

import unilab as ul
from unilab.cli import main


def ladder(rung, first="[1, 1]"):
    """Thirty keys, each twice the one before."""
    return f"env:\n  k0: &k0 {first}\n" + "".join(
        f"  k{i + 1}: &k{i + 1} {rung.replace('#', str(i))}\n" for i in range(30)
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (ladder("[*k#, *k#]"), "limit of 20,000 values"),
        (ladder("{<<: [*k#, *k#]}", "{a: 1}"), "limit of 20,000 values"),
        (ladder("['${env.k#}', '${env.k#}']"), "past the limit of"),
        (ladder("'${.k#}${.k#}'", "x"), "past the limit of"),
        ("env: &me {again: *me}", "inside its own anchor"),
        ("env: {again: '${env}'}", "limit of 32 levels"),
        ("env: " + "[" * 5000 + "]" * 5000, "limit of 32 levels"),
        ("#" * 2_000_000, "limit of 1,000,000 characters"),
    ],
    ids="aliases merges references strings own-alias own-reference depth length".split(),  # noqa: SIM905
)
def test_a_yaml_that_expands_without_end_is_refused(text, message, tmp_path):
    (tmp_path / "task.yaml").write_text(text)
    with pytest.raises(ul.ConfigError, match=message):
        ul.load_task(str(tmp_path / "task.yaml"))


def test_defaults_that_double_without_end_are_refused(tmp_path):
    for i in range(40):
        (tmp_path / f"{i}.yaml").write_text(f"defaults: [{i + 1}.yaml, {i + 1}.yaml]")
    (tmp_path / "40.yaml").write_text("env: {}")
    with pytest.raises(ul.ConfigError, match="limit of 100 files"):
        ul.load_task(str(tmp_path / "0.yaml"))


@pytest.mark.parametrize(
    ("key", "limit"),
    [
        ("env.scene.num_envs", "1,048,576"),
        ("env.decimation", "16,384"),
        ("env.observations.actor.history_length", "1,024"),
        ("env.observations.actor.terms.joint_pos.delay_max_lag", "1,024"),
    ],
)
def test_a_billion_is_refused_before_anything_is_written(key, limit, tmp_path, capsys):
    words = ["train", "task=cartpole", f"{key}=1000000000", f"training.run_dir={tmp_path}/run"]
    assert main(words) == 1
    assert f"'{key}' cannot be 1000000000: the limit is {limit}" in capsys.readouterr().err
    assert not any(tmp_path.iterdir())


def test_a_scan_of_too_many_rays_is_refused():
    with pytest.raises(ul.ConfigError, match="limit of 16,384 rays"):
        ul.GridPatternCfg(resolution=1e-5).validate()


def test_running_out_of_memory_shows_no_traceback(monkeypatch, capsys):
    import torch

    monkeypatch.setattr("unilab.cli.list.run", lambda args: torch.empty(2**50))
    assert main(["list"]) == 1
    assert "Out of memory. Lower env.scene.num_envs" in capsys.readouterr().err
